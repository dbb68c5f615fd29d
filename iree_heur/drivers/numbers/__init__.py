"""Runs a dispatch's kernel on the emulator, and compares what it stores with a reference."""
