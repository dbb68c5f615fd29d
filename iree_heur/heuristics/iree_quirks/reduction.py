"""Faults in IREE's configs for reductions. Each names the releases that have it."""

# 3.12 to 3.14: a reduction of length zero gets no threads, and so a step of zero.
THREADS_FOR_NOTHING = 0
