"""Exact results, derived from a model with SymPy and mpmath. Nothing here uses the engine."""

from .deterministic import Cycle, Flow, Path, cycle, flow, path
from .stochastic import equations, first_passage, stationary, transient
from .system import value

__all__ = [
    "Cycle",
    "Flow",
    "Path",
    "cycle",
    "equations",
    "first_passage",
    "flow",
    "path",
    "stationary",
    "transient",
    "value",
]
