"""Problem + Target + Policy -> Decision. Plain values and pure functions; no MLIR."""
