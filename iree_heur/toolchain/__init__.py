"""Runs the stock IREE tools in subprocesses."""
