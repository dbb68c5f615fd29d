"""Experiments over many problems: explain, diff, check, tune, fit, and their reports."""
