"""Extracted + target + policy -> lowering. Plain values and pure functions; no MLIR."""
