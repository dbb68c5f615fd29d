"""The strategies of the VectorDistribute pipeline."""
