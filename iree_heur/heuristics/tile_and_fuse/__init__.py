"""The strategies of the TileAndFuse pipeline."""
