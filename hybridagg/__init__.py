"""Simulate and analyse hybrid systems as Buslenko's aggregate systems (A-schemes)."""

from . import analytic, parts
from .engine.handle import Handle
from .engine.settings import Options
from .errors import Interrupted, ModelError, NotSolvable, SimulationError, ZenoError
from .model.aggregate import Aggregate
from .model.draws import (
    bernoulli,
    choice,
    draw,
    exponential,
    gamma,
    lognormal,
    normal,
    poisson,
    triangular,
    uniform,
    weibull,
)
from .model.events import EventOptions
from .model.python import function, table
from .model.scheme import Scheme
from .model.symbols import duration, new, t
from .results.run import Run
from .simulation import Simulation, simulate, source

__version__ = "0.1.0"

__all__ = [
    "Aggregate",
    "EventOptions",
    "Handle",
    "Interrupted",
    "ModelError",
    "NotSolvable",
    "Options",
    "Run",
    "Scheme",
    "Simulation",
    "SimulationError",
    "ZenoError",
    "analytic",
    "bernoulli",
    "choice",
    "draw",
    "duration",
    "exponential",
    "function",
    "gamma",
    "lognormal",
    "new",
    "normal",
    "parts",
    "poisson",
    "simulate",
    "source",
    "t",
    "table",
    "triangular",
    "uniform",
    "weibull",
]
