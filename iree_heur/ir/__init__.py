"""Reads MLIR into core values, writes decisions back, and holds the passes."""
