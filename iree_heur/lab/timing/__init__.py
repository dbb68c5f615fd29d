"""Timing on a device, and learning from the times."""
