"""The commands that need no device: each makes a report."""
