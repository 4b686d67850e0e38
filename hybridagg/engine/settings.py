"""The options of a run, checked."""

from __future__ import annotations

import functools
import hashlib
import math
import numbers
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..errors import ModelError, unknown
from ..model.aggregate import Aggregate
from ..model.numbers import as_finite, as_within
from ..model.scheme import Scheme
from ..model.values import by_path
from ..words import scramble
from .options import Options, Record, RunOptions, ShowProgress

_ELSEWHERE = {
    "t_eval": "Read the run at any times afterwards, with run.at(times).",
    "dense_output": "Read the run at any times afterwards, with run.at(times).",
    "y0": "Write initial={path: value}.",
    "args": "Write parameters={path: value}.",
    "events": "Declare events on the aggregate, with when or crossing.",
}
"""What stands for the keywords of `solve_ivp`."""
_RANGES: dict[str, tuple[float, float]] = {
    "rtol": (2.3e-14, 0.5),
    "atol": (0.0, 1e300),
    "max_step": (1e-300, math.inf),
    "warmup": (0.0, 1e300),
    "dt": (1e-300, 1e300),
    "noise_tol": (1e-6, 0.5),
    "max_firings": (1, 1e18),
    "max_record": (1e4, 1e18),
    "max_members": (16, 1e18),
    "replication": (0, 1e18),
}
"""An option has the type of its lower end."""


@dataclass
class Settings:
    t0: float = 0.0
    seed: int = field(default_factory=lambda: secrets.randbits(63))
    replication: int = 0
    parameters: Mapping[str, Any] = field(default_factory=dict)
    initial: Mapping[str, Any] = field(default_factory=dict)
    inputs: Any = None
    method: Any = "auto"
    rtol: float = 1e-9
    atol: float = 0.0
    max_step: float = math.inf
    dt: float | None = None
    noise_tol: float = 0.002
    warmup: float = 0.0
    record: Record = True
    max_firings: int = 5_000_000
    max_record: float = 4e9
    max_members: int = 4_000_000
    compiled: bool | Literal["auto"] = "auto"
    progress: ShowProgress = "auto"
    horizon: float = math.inf
    """How long the run will be, if that is known."""
    wrt: tuple[str, ...] = ()
    """The paths to differentiate by."""

    @property
    def key(self) -> int:
        """Of all the run's random streams."""
        return self.key_of(self.replication)

    def key_of(self, replication: Any) -> Any:
        """For a number, or an array of words."""
        return _seed_key(self.seed) ^ scramble(replication)

    def with_values(self, model: Aggregate | Scheme, values: Mapping[str, Any]) -> Settings:
        """With these values, by path, for parameters and initial states."""
        parameters, initial = dict(self.parameters), dict(self.initial)
        for path, value in values.items():
            symbol = model.symbol(path.removesuffix("[*]"))
            role = getattr(symbol[0] if symbol.is_Matrix else symbol, "role", "")
            chosen = parameters if role in ("parameter", "shared") else initial
            chosen.pop(path, None)
            chosen[path] = value
        return replace(self, parameters=parameters, initial=initial)

    def lasting(self, until: float) -> Settings:
        """For a run that is known to end then."""
        if self.warmup >= until - self.t0 and self.warmup:
            raise ModelError(
                f"warmup={self.warmup:g} leaves nothing to measure in a run of length "
                f"{until - self.t0:g}. It counts from t0; shorten it, or give a later until."
            )
        settings = object.__new__(Settings)  # `replace` takes as long as a short run
        vars(settings).update(vars(self), horizon=until - self.t0)
        return settings

    @classmethod
    def of(
        cls, options: Mapping[str, Any], caller: str = "simulate", own: Iterable[str] = ()
    ) -> Settings:
        """`own` are the other keywords of the `caller`."""
        checked = {}
        for name, value in options.items():
            if name in _ELSEWHERE:
                raise ModelError(f"{caller} has no option {name!r}. {_ELSEWHERE[name]}")
            if name not in Options.__annotations__:
                # The message lists only the first few, and a stray keyword is often a parameter.
                known = [*own, "parameters", *RunOptions.__annotations__]
                raise unknown("option", name, known, caller)
            if value is not None:
                checked[name] = _checked(name, value)
        return cls(**checked)


def _checked(name: str, value: Any) -> Any:
    if name in _RANGES:
        low, high = _RANGES[name]
        return type(low)(as_within(value, name, low, high))
    match name:
        case "parameters" | "initial":
            return by_path(value, name)
        case "compiled" | "progress":
            if value not in (True, False, "auto"):
                raise ModelError(f"{name} is True, False or 'auto', not {value!r}.")
            return "auto" if value == "auto" else bool(value)
        case "record":
            if not isinstance(value, bool | str) and isinstance(value, Iterable):
                return list(value)
            if value not in (True, False, "events"):
                raise ModelError(
                    f"record is True, False, 'events' or a list of paths, not {value!r}."
                )
        case "seed":
            if not isinstance(value, int | numbers.Integral) or value < 0:
                raise ModelError(f"seed must be a whole number, 0 or more, not {value!r}.")
            return int(value)
        case "t0":
            return as_finite(value, name)
    return value


@functools.lru_cache(16)
def _seed_key(seed: int) -> int:
    return int.from_bytes(hashlib.blake2b(str(seed).encode(), digest_size=8).digest(), "little")
