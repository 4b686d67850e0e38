"""Runs a lowered model: the event loop in `core`, and the Python that serves it."""
