"""Segments of a flow from SciPy's solvers."""
