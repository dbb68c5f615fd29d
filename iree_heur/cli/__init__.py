"""The `iree-heur` command."""
