"""Runs, their tables and their plots."""
