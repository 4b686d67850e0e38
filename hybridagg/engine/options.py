"""The options of a run, as users write them. `settings` checks them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

Record = bool | Literal["events"] | Iterable[str]
ShowProgress = bool | Literal["auto"]


class RunOptions(TypedDict, total=False):
    """All of `Options` but `parameters`, which `fit` takes in a sense of its own."""

    t0: float
    seed: int | None
    replication: int
    initial: Mapping[str, Any]
    inputs: Any
    method: Any
    rtol: float
    atol: float | None
    max_step: float
    dt: float | None
    noise_tol: float
    warmup: float
    record: bool | Literal["events"] | Iterable[str]
    max_firings: int
    max_record: float
    max_members: int
    compiled: bool | Literal["auto"]
    progress: bool | Literal["auto"]


class Options(RunOptions, total=False):
    """The keywords of `simulate` and `Simulation`, which studies and fits take too.

    Parameters
    ----------
    parameters
        Values for parameters, by path: a dict or a Series. A value may be a draw.
    initial
        Initial states, likewise.
    inputs
        The signals that enter the model: `{contact: [(t, value), ...]}`, or a DataFrame of `t`,
        `contact` and `value`.
    t0
        The time at which the run starts. The default is 0.
    seed
        Makes a random run repeatable. By default a new one, which `Run.seed` reports.
    replication
        Which of the independent runs that the seed stands for. The default is 0.
    method
        "auto", "taylor", the name of a SciPy solver, an `OdeSolver` class, or `{path: method}`.
    rtol
        Bounds each step's error, relative to each state's own size. The default is 1e-9.
    atol
        An error that is negligible in every state. By default there is none.
    max_step
        The longest step of a solver. By default there is none.
    dt
        The longest step of `noise`. By default there is none.
    noise_tol
        The relative bias of means that the steps of `noise` may cause. The default is 0.002.
    warmup
        How long after the start the measures begin. The default is 0. It must end before `until`.
    record
        What to keep of the course of a run: True for all (the default), "events" for events and
        signals, False for nothing, or a list of paths. Final states, counts and measures are always
        kept.
    max_firings
        The most firings of one aggregate, and rounds, at one time. The default is 5,000,000.
    max_record
        The most bytes to record. The default is 4e9.
    max_members
        The most members that a population has at one time. The default is 4,000,000.
    compiled
        By default, "auto", a run moves to machine code once it has proved long, which changes no
        number. True starts there, with its own solvers in place of SciPy's, and is the fastest for
        flows. False stays in CPython.
    progress
        Whether to show a bar. By default, "auto", it appears after two seconds, in a terminal or a
        notebook.
    """

    parameters: Mapping[str, Any]
