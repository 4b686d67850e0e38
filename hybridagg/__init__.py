"""Simulate and analyse hybrid systems as Buslenko's aggregate systems (A-schemes)."""

from . import analytic, parts
from .engine.handle import Handle
from .engine.options import Options
from .errors import Interrupted, ModelError, NotSolvable, SimulationError, ZenoError
from .experiments.bifurcations import Bifurcation, bifurcation
from .experiments.exponents import lyapunov
from .experiments.fitting import Fit, fit
from .experiments.orbits import Orbit, periodic_orbit
from .experiments.replication import replicate, sweep
from .experiments.sensitivities import Sensitivity, sensitivity
from .experiments.splitting import RareEvent, rare_event
from .experiments.steady import steady_state
from .experiments.verification import verify
from .formats.sbml import read_sbml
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
from .model.measures import quantile
from .model.past import past
from .model.python import function, table
from .model.scheme import Scheme
from .model.symbols import at_trigger, duration, new, t
from .results.ensemble import Ensemble
from .results.files import load
from .results.report import Report
from .results.run import Run
from .results.sweeps import Sweep
from .simulation import Simulation, simulate, source

__version__ = "0.2.0"

__all__ = [
    "Aggregate",
    "Bifurcation",
    "Ensemble",
    "EventOptions",
    "Fit",
    "Handle",
    "Interrupted",
    "ModelError",
    "NotSolvable",
    "Options",
    "Orbit",
    "RareEvent",
    "Report",
    "Run",
    "Scheme",
    "Sensitivity",
    "Simulation",
    "SimulationError",
    "Sweep",
    "ZenoError",
    "analytic",
    "at_trigger",
    "bernoulli",
    "bifurcation",
    "choice",
    "draw",
    "duration",
    "exponential",
    "fit",
    "function",
    "gamma",
    "load",
    "lognormal",
    "lyapunov",
    "new",
    "normal",
    "parts",
    "past",
    "periodic_orbit",
    "poisson",
    "quantile",
    "rare_event",
    "read_sbml",
    "replicate",
    "sensitivity",
    "simulate",
    "source",
    "steady_state",
    "sweep",
    "t",
    "table",
    "triangular",
    "uniform",
    "verify",
    "weibull",
]
