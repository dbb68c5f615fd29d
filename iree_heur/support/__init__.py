"""Errors and files, for every layer."""
