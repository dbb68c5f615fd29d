"""Rows, tables, pages and plots."""
