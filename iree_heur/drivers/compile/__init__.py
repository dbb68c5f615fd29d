"""Whole-program compilation with a policy, in a worker process."""
