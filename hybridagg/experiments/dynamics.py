"""`lyapunov` and `bifurcation`: what a motion settles into."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..engine.options import Options
from ..engine.progress import Bar
from ..engine.recording import Vector
from ..engine.settings import Settings
from ..engine.tangents import Tangents
from ..errors import ModelError, NotSolvable, SimulationError, unknown
from ..model.aggregate import Aggregate
from ..model.numbers import as_floats, as_within
from ..model.scheme import Scheme
from ..model.sizes import POINTS, VALUES
from ..results.run import Run
from ..simulation import Simulation, check_until
from .orbits import has_delay, numeric_paths

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

COLLAPSE = 1e-13
"""A direction that shrinks to this between two renewals was removed by a jump."""
SILENCE = 100_000
"""The work without a firing after which an event has died out."""


def lyapunov(
    model: Aggregate | Scheme, until: float, n: int = 1, **options: Unpack[Options]
) -> Vector:
    """The `n` largest Lyapunov exponents, through jumps, as means from `warmup` to `until`.

    States that only count, or never change, have none. A direction that a jump removes has -inf.
    The other keywords are those of `simulate`.

    >>> import hybridagg as ha
    >>> logistic = ha.Aggregate("logistic")
    >>> x = logistic.state("x", 0.3)
    >>> logistic.every(1, jump={x: 4 * x * (1 - x)})
    >>> ha.lyapunov(logistic, until=1000).round(2)
    array([0.69])
    """
    settings = replace(Settings.of(options, "lyapunov", ["n"]), record=False)
    horizon = check_until(until, settings.t0) - settings.t0
    if not horizon > settings.warmup:
        raise ModelError(f"until={until} leaves no time after the warm-up. Give a later one.")
    plain = Simulation.of(model, replace(settings, progress=False))
    if has_delay(model, plain) or settings.inputs is not None:
        raise NotSolvable(
            f"{model.name!r} has ha.past, a delay on a channel or inputs=, so its state alone does "
            "not decide its motion, and lyapunov cannot follow it."
        )
    paths = numeric_paths(plain)
    wrt = paths[:1] * _count(n, "n", 1, len(paths))
    simulation = Simulation.of(model, replace(settings, wrt=wrt, progress=False))
    tangents = Tangents(simulation._driver)
    is_state = np.array([timer is None for _, _, timer in tangents.rows], bool)
    _count(n, "n", 1, int(is_state.sum()))
    # Any fixed directions will do, but for those that a symmetry of the model singles out.
    start = np.random.default_rng(0).normal(size=(len(is_state), n)) * is_state[:, None]
    tangents.write(np.linalg.qr(start)[0])
    total, elapsed, interval = np.zeros(n), 0.0, 1e-9 * horizon
    with Bar(settings.progress, total=100, unit="%") as bar, np.errstate(divide="ignore"):
        while elapsed < horizon:
            is_counted = elapsed >= settings.warmup
            elapsed = min(elapsed + interval, horizon if is_counted else settings.warmup)
            simulation.advance(settings.t0 + elapsed)
            if simulation._driver.world.stopped:
                raise NotSolvable(f"the run stops at t={simulation.t:g}. Take out stop=True.")
            basis, triangle = np.linalg.qr(tangents.read(simulation._elapsed))
            lives = abs(triangle.diagonal()) > COLLAPSE
            growth = np.log(abs(triangle.diagonal()) * lives)
            tangents.write(basis * lives)
            total += growth if is_counted else 0.0
            # Directions are renewed before the weakest is lost in the errors of the strongest.
            most = abs(growth[lives]).max(initial=0.0)
            interval *= 2.0 if most < 2.0 else 0.5 if most > 6.0 else 1.0
            bar.show(int(100 * elapsed / horizon))
    return -np.sort(-total) / (horizon - settings.warmup)


def _count(value: int, name: str, least: int, most: float = np.inf) -> int:
    if not (isinstance(value, numbers.Integral) and least <= value <= most):
        limit = f", and at most the {most} states that move the model" * (most < np.inf)
        raise ModelError(f"{name} must be a whole number, {least} or more{limit}, not {value!r}.")
    return int(value)


@dataclass(frozen=True, repr=False)
class Bifurcation:
    """The states at an event, for each value of one path."""

    frame: pd.DataFrame
    """A row for each firing that was kept: the value, `t`, and the states and definitions."""
    name: str
    event: str

    def __repr__(self) -> str:
        return f"<Bifurcation of {self.name!r}: {len(self.frame):,} firings of {self.event!r}>"

    def plot(self, path: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw a dot for each firing, of the first state unless `path` names another."""
        from ..results.plots.axes import add_title, axes, literal

        varied, _, *paths = self.frame.columns
        if (path := path or paths[0]) not in paths:
            raise unknown("state or definition", path, paths, repr(self.name))
        ax, area = axes(ax, 7, 4.2), np.clip(30_000 / max(len(self.frame), 1), 0.5, 9)
        ax.scatter(self.frame[varied], self.frame[path], area, "k", lw=0, rasterized=True)
        ax.set(xlabel=literal(varied), ylabel=literal(f"{path} at {self.event}"), xmargin=0)
        add_title(ax, self.name)
        return ax


def bifurcation(
    model: Aggregate | Scheme,
    values: Mapping[str, ArrayLike],
    event: str,
    *,
    skip: int = 200,
    keep: int = 100,
    side: Literal["left", "right"] = "right",
    within: float = 1e6,
    **options: Unpack[Options],
) -> Bifurcation:
    """For each value of one path, the state at `keep` firings of `event`, after the first `skip`.

    Each run starts from the initial state. A warning tells of those that fail, or whose event
    dies out or takes longer than `within`. The other keywords are those of `simulate`, but
    `compiled` defaults to True.

    >>> import hybridagg as ha
    >>> logistic = ha.Aggregate("logistic")
    >>> x, r = logistic.state("x", 0.3), logistic.parameter("r", 3)
    >>> logistic.every(1, jump={x: r * x * (1 - x)}, name="year")
    >>> ha.bifurcation(logistic, {"r": [2.5, 3.2]}, "year", keep=2).frame["x"].round(3).tolist()
    [0.6, 0.6, 0.513, 0.799]
    """
    import pandas as pd

    if not isinstance(values, Mapping) or len(values) != 1:
        raise ModelError("bifurcation varies one path. Give it a dict, {path: [value, ...]}.")
    ((path, given),) = values.items()
    points = np.atleast_1d(as_floats(given, f"the values of {path!r}", POINTS)).tolist()
    if not points or "[*]" in event or side not in ("left", "right"):
        raise ModelError("bifurcation needs some values, one event, and side 'left' or 'right'.")
    count = _count(skip, "skip", 0) + _count(keep, "keep", 1)
    VALUES.check(len(points) * keep, "that diagram")
    own = ["skip", "keep", "side", "within"]
    base = Settings.of({"compiled": True, **options}, "bifurcation", own)
    settings = replace(base, progress=False, record=True)
    within = as_within(within, "within", 1e-300, 1e300)
    blocks, failures, span = [], [], 1e-12 * within
    with Bar(base.progress, total=len(points), unit="value") as bar:
        for point in points:
            simulation = Simulation.of(model, settings.with_values(model, {path: point}))
            try:
                run, cause = _run_for(simulation, event, count, span, within), "the event died out"
            except SimulationError as error:
                run, cause = error.run, str(error)
            times, shown = run.event_times(event)[skip:count], run._recorded()
            if run.status == "failed" or len(times) < keep:
                failures.append(f"{path}={point:g}, where {cause} (t={run.t_end:g})")
            else:
                span = times[-1] - settings.t0
            rows = [row for block in run._dense.at(shown, times, side) for row in block]
            blocks.append([np.full(len(times), point), times, *rows])
            bar.show(len(blocks))
    if failures:
        message = f"{len(failures):,} runs were cut short. The first has {failures[0]}"
        warnings.warn(message, stacklevel=2)
    labels, order = run._catalog.labels(shown)
    varied, times, *columns = map(np.concatenate, zip(*blocks, strict=True))
    table = {f"initial {path}" if path in labels else path: varied, "t": times}
    table |= {label: columns[i] for label, i in zip(labels, order, strict=True)}
    return Bifurcation(pd.DataFrame(table), model.name, event)


def _run_for(simulation: Simulation, event: str, count: int, span: float, within: float) -> Run:
    """Until it has fired `count` times, which may take about `span`."""
    t0, elapsed, fired, heard = simulation.t, max(0.5 * span, 1e-12 * within), 0, 0
    while fired < count and simulation.work - heard < SILENCE:
        simulation.advance(t0 + min(elapsed, within))
        if simulation._driver.world.stopped or elapsed >= within:
            break
        before, fired = fired, simulation.counts[event]
        heard = simulation.work if fired > before else heard
        elapsed *= min((count + 1) / fired, 4.0) if fired > before else 2.0
    return simulation.close()
