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
from .core.streams import scramble
from .options import Options, Record, RunOptions, ShowProgress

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
    warmup: float = 0.0
    record: Record = True
    max_firings: int = 5_000_000
    max_record: float = 4e9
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

    def key_of(self, replication: int) -> int:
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

    @classmethod
    def of(
        cls, options: Mapping[str, Any], caller: str = "simulate", own: Iterable[str] = ()
    ) -> Settings:
        """`own` are the other keywords of the `caller`."""
        for name in options.keys() - Options.__annotations__.keys():
            if name in _ELSEWHERE:
                raise ModelError(f"{caller} has no option {name!r}. {_ELSEWHERE[name]}")
            # The message lists only the first few, and a stray keyword is often a parameter.
            raise unknown("option", name, [*own, "parameters", *RunOptions.__annotations__], caller)
        return cls(**{key: value for key, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        self.t0 = as_finite(self.t0, "t0")
        self.rtol = as_within(self.rtol, "rtol", 2.3e-14, 0.5)
        self.atol = as_within(self.atol, "atol", 0.0, 1e300)
        self.max_step = as_within(self.max_step, "max_step", 1e-300, math.inf)
        self.warmup = as_within(self.warmup, "warmup", 0.0, 1e300)
        self.dt = self.dt if self.dt is None else as_within(self.dt, "dt", 1e-300, 1e300)
        self.max_firings = int(as_within(self.max_firings, "max_firings", 1, 1e18))
        self.max_record = as_within(self.max_record, "max_record", 1e4, 1e18)
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise ModelError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")
        self.replication = int(as_within(self.replication, "replication", 0, 1e18))
        self.seed = int(self.seed)
        if self.compiled not in (True, False, "auto"):
            raise ModelError(f"compiled is True, False or 'auto', not {self.compiled!r}.")
        self.compiled = "auto" if self.compiled == "auto" else bool(self.compiled)
        self.parameters = by_path(self.parameters, "parameters")
        self.initial = by_path(self.initial, "initial")
        if self.warmup >= self.horizon and self.warmup:
            raise ModelError(
                f"warmup={self.warmup:g} leaves nothing to measure in a run of length "
                f"{self.horizon:g}. It counts from t0; shorten it, or give a later until."
            )
        if isinstance(self.record, Iterable) and not isinstance(self.record, str):
            self.record = list(self.record)
        elif self.record not in (True, False, "events"):
            raise ModelError(
                f"record is True, False, 'events' or a list of paths, not {self.record!r}."
            )
        if self.progress not in (True, False, "auto"):
            raise ModelError(f"progress is True, False or 'auto', not {self.progress!r}.")


@functools.lru_cache(16)
def _seed_key(seed: int) -> int:
    return int.from_bytes(hashlib.blake2b(str(seed).encode(), digest_size=8).digest(), "little")
