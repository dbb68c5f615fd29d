"""Data-tiled layouts: drawing them, and proving them with no GPU."""
