"""Shapes, lists, suites and programs, as people bring them."""
