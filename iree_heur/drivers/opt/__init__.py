"""The `iree-heur-opt` driver."""
