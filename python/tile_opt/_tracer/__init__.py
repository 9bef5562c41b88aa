"""Runs the Python of a kernel: constants are computed, and run-time values write IR."""
