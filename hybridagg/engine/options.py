"""The options of a run, as users write them. `settings` checks them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

Record = bool | Literal["events"] | Iterable[str]
ShowProgress = bool | Literal["auto"]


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
    """The longest step of `noise`. By default there is none."""
    noise_tol: float
    """The relative bias of means that the steps of `noise` may cause. The default is 0.002."""
    warmup: float
    """How long after the start the measures begin. It must end before `until`."""
    record: bool | Literal["events"] | Iterable[str]
    """Keep everything (the default), events and signals, nothing, or the paths listed."""
    max_firings: int
    """The most firings of one aggregate, and rounds, at one time. The default is 5,000,000."""
    max_record: float
    """The most bytes to record. The default is 4e9."""
    max_members: int
    """The most members that a population has at one time. The default is 4,000,000."""
    compiled: bool | Literal["auto"]
    """By default a run moves to machine code once it has proved long, which changes no number.
    True starts there, with Taylor series in place of SciPy, and False stays in CPython."""
    progress: bool | Literal["auto"]
    """Show a bar. By default, after two seconds, in a terminal or a notebook."""


class Options(RunOptions, total=False):
    """The keywords of `simulate` and `Simulation`."""

    parameters: Mapping[str, Any]
    """Values for parameters, by path."""
