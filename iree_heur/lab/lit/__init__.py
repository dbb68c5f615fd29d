"""Judges IREE's lit tests under a policy, check by check, and brings their checks up to date."""
