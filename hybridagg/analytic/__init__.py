"""Exact results, derived from a model with SymPy and mpmath. Nothing here uses the engine."""

from .stochastic import stationary, transient
from .system import value

__all__ = ["stationary", "transient", "value"]
