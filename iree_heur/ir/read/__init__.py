"""Reads MLIR into the model's values."""
