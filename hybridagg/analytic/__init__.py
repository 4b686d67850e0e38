"""Exact results, derived from a model with SymPy and mpmath. Nothing here uses the engine."""

from .system import value

__all__ = ["value"]
