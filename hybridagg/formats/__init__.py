"""Readers of the files that other programs write, on the public API alone."""
