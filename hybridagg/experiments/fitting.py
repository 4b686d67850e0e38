"""`fit`: least squares on observed states, with exact derivatives."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from ..engine.options import RunOptions
from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import Interrupted, ModelError, NotSolvable, SimulationError, unknown
from ..model.aggregate import Aggregate
from ..model.numbers import as_finite
from ..model.scheme import Scheme
from ..model.values import by_path
from ..program.program import program_for
from ..results.run import Run
from ..simulation import run_with
from .observations import entry_for, read_observations
from .search import Squares
from .sensitivities import Sensitivity, differentiable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Fit:
    """The values that fit best, and how well the data fix them."""

    values: pd.Series[float]
    standard_errors: pd.Series[float]
    """Infinite for a value that the data do not determine."""
    covariance: pd.DataFrame
    data: pd.DataFrame
    residuals: pd.DataFrame
    """The data less the model. Both tables are indexed by time."""
    run: Run
    """At the fitted values."""

    def __repr__(self) -> str:
        parts = [
            f"{path} = {value:.6g} ± {self.standard_errors[str(path)]:.2g}"
            for path, value in self.values.items()
        ]
        return f"<Fit: {', '.join(parts)}>"

    def plot(self, *paths: str, ax: Axes | tuple[Axes, Axes] | None = None) -> Axes:
        """Draw the data and the fitted curves, with the residuals in a panel below.

        One `ax` gives up its lower part to that panel; a pair is used as it is. The upper axes are
        returned. `paths` picks some of the observed columns.

        >>> import hybridagg as ha
        >>> cart = ha.Aggregate("cart")
        >>> cart.flow({cart.state("x", 0): cart.parameter("speed", 1)})
        >>> data = {"t": [1, 2, 3], "x": [2.1, 3.9, 6.0]}
        >>> ha.fit(cart, data, {"speed": 1}).plot().get_ylabel()
        'x'
        """
        from ..results.plots.fits import plot_fit

        return plot_fit(self.run, self.data, self.residuals, paths, ax)


def fit(
    model: Aggregate | Scheme,
    data: pd.DataFrame,
    parameters: Mapping[str, float],
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    sigma: Any = None,
    side: Literal["left", "right"] = "right",
    **options: Unpack[RunOptions],
) -> Fit:
    """Fit a deterministic model to a DataFrame with a column `t` and one per observed path.

    Parameters
    ----------
    parameters
        A first guess for each parameter or initial state to fit, by path.
    bounds
        `{path: (low, high)}`. A parameter declared positive stays so without one.
    sigma
        The standard deviation of the observations: a number, or by column a number or one for each
        row. Without it all weigh the same, and it is estimated from the residuals.
    side
        Whether an observation at the time of a jump was made before it ("left") or after.

    The other keywords are those of `simulate`. Empty cells are missing values.

    >>> import hybridagg as ha
    >>> sample = ha.Aggregate("sample")
    >>> x = sample.state("x", 8)
    >>> sample.flow({x: -sample.parameter("k", 1) * x})
    >>> data = {"t": [1, 2, 3], "x": [4, 2, 1]}
    >>> float(ha.fit(sample, data, {"k": 1}).values["k"].round(6))
    0.693147
    """
    import pandas as pd

    if isinstance(parameters, pd.Series):
        parameters = by_path(parameters, "parameters")
    if not isinstance(parameters, Mapping) or not parameters:
        raise ModelError("fit needs a first guess for each value. Give parameters={path: guess}.")
    if side not in ("left", "right"):
        raise ModelError(f"side is 'left' or 'right', not {side!r}.")
    paths = tuple(parameters)
    settings = Settings.of(options, "fit", ["bounds", "sigma", "side"])
    settings = replace(settings, wrt=paths, record=True, progress=False)
    catalog = program_for(model, settings.method, settings.compiled, paths).catalog
    try:
        given = pd.DataFrame(data)
    except ValueError as error:
        raise ModelError(
            f"the data must be a table, such as pandas.read_csv(file) gives: {error}"
        ) from None
    table = read_observations(given, catalog.labels(differentiable(catalog))[0])
    times, observed = table["t"].to_numpy(), table.drop(columns="t")
    known = observed.notna().to_numpy().T
    if known.sum() < len(paths):
        raise ModelError(f"{known.sum()} observations cannot fix {len(paths)} values. Fit fewer.")
    if times[0] < settings.t0:
        raise ModelError(
            f"the data begin at t={times[0]:g}, before the run does. Give t0={times[0]:g}."
        )
    if options.get("t0") is None and _are_dates(times):
        raise NotSolvable(
            f"the data run from t={times[0]:g} to {times[-1]:g}, long after the start at t=0. "
            f"Say when the initial state holds: give t0={times[0]:g}, or t0=0 if that is meant."
        )
    weights = 1 / _spreads(sigma, given.index, observed).T[known]
    columns = [catalog.select(str(path), "variable")[0][0] for path in observed]

    end = times[-1] + _reach(times[-1], settings.t0)

    @functools.lru_cache(2)
    def run_at(values: tuple[float, ...]) -> Run:
        return run_with(
            model, end, settings.with_values(model, dict(zip(paths, values, strict=True)))
        )

    def misses(run: Run) -> Matrix:
        when = _at_events(times, run)
        values = np.concatenate(run._dense.at(columns, np.minimum(when, run.t_end), side))
        if when[-1] > run.t_end:  # a run that has stopped keeps its state
            last = np.concatenate(run._dense.at(columns, np.array([run.t_end]), "right"))
            values[:, when > run.t_end] = last
        return observed.to_numpy().T - values

    def gave_up(reason: str) -> NotSolvable:
        return NotSolvable(f"{reason}. Start nearer, or give bounds.")

    def check(numbers: Matrix, what: str, values: Vector) -> None:
        for column, row in zip(*(known & ~np.isfinite(numbers)).nonzero(), strict=True):
            raise ModelError(
                f"{observed.columns[column]!r} has no finite {what} at t={times[row]:g}, with "
                f"{dict(zip(paths, values.tolist(), strict=True))}. Leave that observation out, "
                "or give a guess and bounds within which it has one."
            )

    def residuals(values: Vector) -> Vector:
        if not np.isfinite(values).all():
            raise gave_up("the fit has no direction, as the values hardly change the observations")
        try:
            return -misses(run_at(tuple(values)))[known] * weights
        except SimulationError:
            return np.full(len(weights), np.nan)  # the search then takes a shorter step

    def jacobian(values: Vector) -> Matrix:
        nonlocal best
        run, best = run_at(tuple(values)), values  # the search asks only where it has improved
        slopes = Sensitivity(run, paths).held(columns, _at_events(times, run), side)
        check(slopes.sum(axis=-1), "derivative", values)
        return slopes[known] * weights[:, None]

    best = guess = np.array(
        [as_finite(parameters[path], f"the guess for {path!r}") for path in paths]
    )
    limits = _limits(model, paths, guess, bounds or {})
    with np.errstate(all="ignore"):  # a step that overflows is refused by residuals
        check(misses(run_at(tuple(guess))), "value", guess)  # a fault there is the user's to see
        try:
            best, settled = Squares(residuals, jacobian, *limits).minimise(guess)
        except KeyboardInterrupt:
            interrupted = Interrupted("`.values` of this exception holds the best values so far")
            interrupted.values = dict(zip(paths, best.tolist(), strict=True))
            raise interrupted from None
    if not settled:
        reached = dict(zip(paths, best.tolist(), strict=True))
        raise gave_up(f"the fit did not settle, and stopped at {reached}")
    freedom, squares = len(weights) - len(paths), (residuals(best) ** 2).sum()
    scale = 1.0 if sigma is not None else squares / freedom if freedom else np.nan
    covariance, run = _covariance(jacobian(best), scale), run_at(tuple(best))
    index = pd.Index(times, name="t")
    return Fit(
        values=pd.Series(best, paths),
        standard_errors=pd.Series(np.sqrt(covariance.diagonal()), paths),
        covariance=pd.DataFrame(covariance, list(paths), list(paths)),
        data=observed.set_axis(index),
        residuals=pd.DataFrame(misses(run).T, index, observed.columns),
        run=run,
    )


def _are_dates(times: Vector) -> bool:
    """Whether they look like years, or are so far from 0 that it is hardly the start."""
    first, span = times[0], times[-1] - times[0]
    are_years = first >= 1500 and times[-1] <= 2200
    return bool(are_years or (len(set(times)) > 2 and first > 10 * span))


def _reach(times: Vector, t0: float) -> Vector:
    """How far rounding may have moved the time of an observation."""
    return 8 * np.finfo(float).eps * np.maximum(abs(times), abs(t0))


def _at_events(times: Vector, run: Run) -> Vector:
    """A time within rounding of an event is that event's time: 3 * 0.1 is the third tick of 0.1."""
    events, reach = np.append(run.events["t"], np.inf), _reach(times, run.t0)
    nearest = events[events.searchsorted(times - reach)]
    return np.where(nearest <= times + reach, nearest, times)


def _spreads(sigma: Any, rows: pd.Index[int], observed: pd.DataFrame) -> Matrix:
    """Arrays go with the rows as they were given."""
    import pandas as pd

    by_column = (
        sigma
        if isinstance(sigma, Mapping | pd.DataFrame)
        else dict.fromkeys(observed, 1.0 if sigma is None else sigma)
    )
    spreads = np.ones(observed.shape)
    for k, name in enumerate(observed):
        entry = by_column[entry_for(str(name), list(by_column))]
        values = np.asarray(pd.to_numeric(entry, errors="coerce"), float)
        if values.shape not in ((), (len(rows),)):
            raise ModelError(
                f"sigma for {name!r} needs one number, or {len(rows)}: one for each row."
            )
        spreads[:, k] = np.broadcast_to(values, len(rows))[observed.index]
    used = spreads[observed.notna().to_numpy()]
    if not ((used > 0) & np.isfinite(used)).all():
        raise ModelError("sigma must be a positive, finite number for every observation.")
    return spreads


def _limits(
    model: Aggregate | Scheme,
    paths: tuple[str, ...],
    guess: Vector,
    bounds: Mapping[str, Any],
) -> tuple[Vector, Vector]:
    for path in bounds.keys() - set(paths):
        raise unknown("guess for", path, paths, "parameters")
    limits = []
    for path, value in zip(paths, guess, strict=True):
        if np.shape(bounds.get(path, (None, None))) != (2,):
            raise ModelError(f"the bounds of {path!r} are (low, high), not {bounds[path]!r}.")
        symbol, (low, high) = model.symbol(path), bounds.get(path, (None, None))
        low = (0.0 if symbol.is_nonnegative else -np.inf) if low is None else low
        high = (0.0 if symbol.is_nonpositive else np.inf) if high is None else high
        if not low <= value <= high or low == high:
            raise ModelError(
                f"the guess for {path!r}, {value:g}, must lie between its bounds, {low:g} and "
                f"{high:g}."
            )
        limits.append((low, high))
    lows, highs = np.array(limits, float).T
    return lows, highs


def _covariance(jacobian: Matrix, scale: float) -> Matrix:
    norms = np.linalg.norm(jacobian, axis=0)
    norms[norms == 0] = 1.0
    _, sizes, directions = np.linalg.svd(jacobian / norms, full_matrices=False)
    seen = sizes > 1e-7 * sizes[0]
    covariance = (
        (directions[seen].T / sizes[seen] ** 2) @ directions[seen] * scale / np.outer(norms, norms)
    )
    (unseen,) = (abs(directions[~seen]) > 1e-4).any(axis=0).nonzero()
    covariance[unseen, unseen] = np.inf
    return covariance
