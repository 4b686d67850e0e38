"""The options of a run, checked."""

from __future__ import annotations

import functools
import hashlib
import math
import numbers
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict

from ..errors import ModelError, unknown
from .core.streams import scramble


class RunOptions(TypedDict, total=False):
    """All of `Options` but `parameters`, which `fit` takes in a sense of its own."""

    t0: float
    """The time at which the run starts. The default is 0."""
    seed: int | None
    """By default a new one, which `Run.seed` reports."""
    replication: int
    """Which of the independent runs that the seed stands for. The default is 0."""
    initial: Mapping[str, Any]
    """Initial states, by path."""
    inputs: Any
    """The x-message: `{contact: [(t, value), ...]}`, or a DataFrame of `t`, `contact`, `value`."""
    method: Any
    """"auto", "taylor", the name of a SciPy solver, an `OdeSolver` class, or `{path: method}`."""
    rtol: float
    """Bounds each step's error, relative to each state's own size. The default is 1e-9."""
    atol: float | None
    """An error that is negligible in every state. By default there is none."""
    max_step: float
    """The longest step of a solver."""
    dt: float | None
    """The step of `noise`. By default it is chosen from the model, and `Run.dt` reports it."""
    warmup: float
    """How long after the start the measures begin."""
    record: bool | Literal["events"] | Iterable[str]
    """Keep everything (the default), events and signals, nothing, or the paths listed."""
    max_firings: int
    """The most firings of one aggregate, and rounds, at one time. The default is 5,000,000."""
    max_record: float
    """The most bytes to record. The default is 4e9."""
    compiled: bool
    """Run the loop and the model as machine code."""
    progress: bool | Literal["auto"]
    """Show a bar. By default it appears once a run has taken two seconds."""


class Options(RunOptions, total=False):
    """The keywords of `simulate` and `Simulation`."""

    parameters: Mapping[str, Any]
    """Values for parameters, by path."""


_ELSEWHERE = {
    "t_eval": "Read the run at any times afterwards, with run.at(times).",
    "dense_output": "Read the run at any times afterwards, with run.at(times).",
    "y0": "Write initial={path: value}.",
    "args": "Write parameters={path: value}.",
    "events": "Declare events on the aggregate, with when or crossing.",
}
"""What stands for the keywords of `solve_ivp`."""


@dataclass
class Settings:
    t0: float = 0.0
    seed: Any = None
    replication: int = 0
    parameters: Mapping[str, Any] = field(default_factory=dict)
    initial: Mapping[str, Any] = field(default_factory=dict)
    inputs: Any = None
    method: Any = "auto"
    rtol: float = 1e-9
    atol: float = 0.0
    max_step: float = math.inf
    dt: Any = None
    warmup: float = 0.0
    record: Any = True
    max_firings: int = 5_000_000
    max_record: float = 4e9
    compiled: bool = False
    progress: Any = "auto"
    horizon: float = math.inf
    """How long the run will be, if that is known."""
    wrt: tuple[str, ...] = ()
    """The paths to differentiate by."""

    @property
    def key(self) -> int:
        """Of all the run's random streams."""
        return seed_key(self.seed) ^ scramble(self.replication)

    def with_values(self, model: Any, values: Mapping[str, Any]) -> Settings:
        """With these values, by path, for parameters and initial states."""
        parameters, initial = dict(self.parameters), dict(self.initial)
        for path, value in values.items():
            symbol = model.symbol(path.removesuffix("[*]"))
            role = getattr(symbol[0] if symbol.is_Matrix else symbol, "role", "")
            chosen = parameters if role in ("parameter", "shared") else initial
            chosen.pop(path, None)
            chosen[path] = value
        return replace(self, parameters=parameters, initial=initial)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Settings:
        for name in options.keys() - Options.__annotations__.keys():
            if name in _ELSEWHERE:
                raise ModelError(f"simulate has no option {name!r}. {_ELSEWHERE[name]}")
            # The message lists only the first few, and a stray keyword is often a parameter.
            raise unknown("option", name, ["parameters", *RunOptions.__annotations__], "simulate")
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        return cls(**given)

    def __post_init__(self) -> None:
        self.t0 = as_finite(self.t0, "t0")
        self.rtol = _within(self.rtol, "rtol", 2.3e-14, 0.5)
        self.atol = _within(self.atol, "atol", 0.0, 1e300)
        self.max_step = _within(self.max_step, "max_step", 1e-300, math.inf)
        self.warmup = _within(self.warmup, "warmup", 0.0, 1e300)
        self.dt = self.dt if self.dt is None else _within(self.dt, "dt", 1e-300, 1e300)
        self.max_firings = int(_within(self.max_firings, "max_firings", 1, 1e18))
        self.max_record = _within(self.max_record, "max_record", 1e4, 1e18)
        if self.seed is None:
            self.seed = secrets.randbits(63)
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise ModelError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")
        self.replication = int(_within(self.replication, "replication", 0, 1e18))
        self.seed, self.compiled = int(self.seed), bool(self.compiled)
        for name in ("parameters", "initial"):
            if not isinstance(getattr(self, name), Mapping):
                raise ModelError(f"{name} takes a dict, {{path: value}}.")
        if isinstance(self.record, Iterable) and not isinstance(self.record, str):
            self.record = list(self.record)
        elif self.record not in (True, False, "events"):
            raise ModelError(
                f"record is True, False, 'events' or a list of paths, not {self.record!r}."
            )
        if self.progress not in (True, False, "auto"):
            raise ModelError(f"progress is True, False or 'auto', not {self.progress!r}.")


@functools.lru_cache(16)
def seed_key(seed: int) -> int:
    return int.from_bytes(hashlib.blake2b(str(seed).encode(), digest_size=8).digest(), "little")


def _as_float(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError):
        return math.nan


def as_finite(value: Any, name: str) -> float:
    if not math.isfinite(_as_float(value)):
        raise ModelError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def _within(value: Any, name: str, low: float, high: float) -> float:
    if not low <= _as_float(value) <= high:
        raise ModelError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)
