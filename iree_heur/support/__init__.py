"""Errors, files, limits and cleaning up, for every layer."""
