"""Compiles kernels one by one, with a cache, and mends the unhealthy."""
