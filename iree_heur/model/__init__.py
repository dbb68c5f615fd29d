"""Frozen values: what is computed, on what, and the answer."""
