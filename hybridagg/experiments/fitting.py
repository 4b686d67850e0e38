"""`fit`: the most likely values for observed states, in one experiment or several."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args

import numpy as np

from ..engine.options import RunOptions
from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import Interrupted, ModelError, NotSolvable, unknown
from ..lazy import pd
from ..model.aggregate import Aggregate
from ..model.numbers import as_finite, as_within
from ..model.scheme import Scheme
from ..model.values import by_path
from ..program.catalog import Catalog
from ..program.program import program_for
from ..results.options import inputs_of
from ..results.run import Run
from ..results.values import listed
from ..structure.message import read_message
from ..structure.overrides import has_draws
from .misfit import Error, Experiment, Misfit, gave_up
from .observations import read_observations, read_spreads
from .profiles import Profile, Profiler
from .search import Squares
from .sensitivities import differentiable
from .subjects import Subjects

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Fit:
    """The values that fit best, and how well the data fix them."""

    values: pd.Series[float]
    """By path. One that is fitted for each experiment is named as in `V[3]`."""
    standard_errors: pd.Series[float]
    """Infinite for a value that the data do not determine."""
    covariance: pd.DataFrame
    individual: pd.DataFrame
    """By experiment, the value of each fitted path."""
    log_likelihood: float
    """Without `sigma`, it is at the most likely size of the errors."""
    data: pd.DataFrame
    residuals: pd.DataFrame
    """The data less the model. Both are indexed by time or, with `by`, by experiment and time."""
    runs: dict[Hashable, Run]
    """By experiment, at the fitted values."""
    _misfit: Misfit

    @property
    def run(self) -> Run:
        """Of a fit to one experiment."""
        if len(self.runs) > 1:
            raise ModelError("this fit has a run for each experiment. Take one from .runs.")
        return next(iter(self.runs.values()))

    def profile(self, path: str, confidence: float = 0.95) -> Profile:
        """The likelihood as one value moves and the others are fitted anew, and its interval."""
        names = self.values.index.tolist()
        if path not in names:
            raise unknown("value", path, names, "the fit")
        with np.errstate(all="ignore"):
            profiler = Profiler(self._misfit, np.array(self.values), names.index(path), confidence)
            return profiler.profile(names, self.standard_errors[path])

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

        return plot_fit(self.runs, self.data, self.residuals, paths, ax)


def fit(
    model: Aggregate | Scheme,
    data: pd.DataFrame,
    parameters: Mapping[str, float],
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    sigma: Any = None,
    side: Literal["left", "right"] = "right",
    fixed: Mapping[str, Any] | None = None,
    by: str | None = None,
    conditions: pd.DataFrame | Mapping[Any, Any] | None = None,
    each: str | Iterable[str] = (),
    error: Error = "additive",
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
    fixed
        Values for other parameters and initial states, by path.
    by
        The column that names the experiment or subject, in the data and in tables of `inputs`.
    conditions
        A table with that column, and one for each path that has a known value in each experiment.
    each
        Those of `parameters` that are fitted for each experiment. The others are shared.
    error
        How an observation differs from the model's value f: by `sigma` ("additive"), by `sigma`
        times f ("proportional"), or in its logarithm by `sigma` ("log").

    The other keywords are those of `simulate`. Empty cells are missing values.

    >>> import hybridagg as ha
    >>> sample = ha.Aggregate("sample")
    >>> x = sample.state("x", 8)
    >>> sample.flow({x: -sample.parameter("k", 1) * x})
    >>> data = {"t": [1, 2, 3], "x": [4, 2, 1]}
    >>> float(ha.fit(sample, data, {"k": 1}).values["k"].round(6))
    0.693147
    """
    if isinstance(parameters, pd.Series):
        parameters = by_path(parameters, "parameters")
    if not isinstance(parameters, Mapping) or not parameters:
        raise ModelError("fit needs a first guess for each value. Give parameters={path: guess}.")
    if side not in ("left", "right"):
        raise ModelError(f"side is 'left' or 'right', not {side!r}.")
    if error not in get_args(Error):
        raise unknown("error", error, get_args(Error), "fit")
    own, fixed = listed([each]), by_path(fixed, "fixed")
    if by is None and (own or conditions is not None):
        raise ModelError("each and conditions need by=, the column that names the experiment.")
    paths = tuple(dict.fromkeys(_path_of(name, own) for name in parameters))
    for path in set(own) - set(paths):
        raise unknown("guess for", path, paths, "parameters")
    settings = Settings.of(options, "fit", _KEYWORDS).with_values(model, fixed)
    settings, catalog, observable = _prepared(model, settings, paths)
    try:
        given = pd.DataFrame(data)
    except ValueError as cause:
        raise ModelError(
            f"the data must be a table, such as pandas.read_csv(file) gives: {cause}"
        ) from None
    table, labels = read_observations(given, observable, by)
    times, observed = table["t"].to_numpy(), table.drop(columns="t")
    _check_times(times, settings.t0, options.get("t0") is not None)
    numbers, spreads = observed.to_numpy(), read_spreads(sigma, len(given), observed)

    variants = _variants(model, settings, catalog, by, labels, conditions, [*fixed], paths)
    names = {(x, k): f"{x}[{k}]" if x in own else x for x in paths for k in variants}
    starts = {name: parameters.get(name, parameters.get(x)) for (x, _), name in names.items()}
    places = {name: k for k, name in enumerate(starts)}
    for name in parameters.keys() - places.keys() - set(paths):
        raise unknown("value", name, places, "the fit")
    if (count := int((~np.isnan(numbers)).sum())) < len(places):
        raise ModelError(f"{count} observations cannot fix {len(places)} values. Fit fewer.")
    guess = np.array([as_finite(x, f"the guess for {name!r}") for name, x in starts.items()])
    limits = _limits(model, {name: x for (x, _), name in names.items()}, guess, bounds)
    rows: dict[Hashable, list[int]] = {label: [] for label in variants}
    for k, label in enumerate(labels):
        rows[label].append(k)
    experiments = [
        Experiment(
            label,
            variants[label],
            {path: places[names[path, label]] for path in paths},
            times[some],
            numbers[some].T,
            spreads[some].T,
        )
        for label, some in rows.items()
    ]
    columns = {str(path): catalog.select(str(path), "variable")[0][0] for path in observed}
    with np.errstate(all="ignore"):  # a step that overflows is refused by its residuals
        misfit = Misfit(model, experiments, columns, guess, limits, side, error, sigma is not None)
        return _solved(misfit, list(places), by)


_KEYWORDS = ("bounds", "sigma", "side", "fixed", "by", "conditions", "each", "error")


def _path_of(name: str, own: list[str]) -> str:
    """A guess may be for one experiment, under its name in `Fit.values`."""
    return next((path for path in own if str(name).startswith(f"{path}[")), name)


def _prepared(
    model: Aggregate | Scheme, settings: Settings, paths: tuple[str, ...]
) -> tuple[Settings, Catalog, list[str]]:
    """With the paths that can be observed. What has no sensitivities is fitted by differences."""
    if any(map(has_draws, [*settings.parameters.values(), *settings.initial.values()])):
        raise ModelError("a value that is drawn makes the model random. Give fit numbers.")
    settings = replace(settings, wrt=paths, record=True, progress=False)
    try:
        catalog = program_for(model, settings.method, settings.compiled, paths).catalog
        return settings, catalog, catalog.labels(differentiable(catalog))[0]
    except ModelError:
        program = program_for(model, settings.method, settings.compiled)
        if program.is_random:
            raise
    catalog = program.catalog
    numbers = [x for x in catalog.everything("variable") if x.name != "mode" or not x.layout.modes]
    return replace(settings, wrt=()), catalog, catalog.labels(numbers)[0]


def _variants(
    model: Aggregate | Scheme,
    settings: Settings,
    catalog: Catalog,
    by: str | None,
    labels: list[Hashable],
    conditions: object,
    fixed: list[str],
    paths: tuple[str, ...],
) -> dict[Hashable, Settings]:
    """By experiment, with its own inputs and conditions."""
    inputs: dict[Hashable, Any] = {None: settings.inputs}
    values: dict[Hashable, dict[str, Any]] = {}
    if by is not None:
        subjects, sockets = Subjects(by, labels), catalog.level.sockets.values()
        inputs = subjects.inputs(
            settings.inputs, {x for each in sockets for x in each.fields.names}
        )
        values = {} if conditions is None else subjects.conditions(conditions, catalog)
    for path in {*fixed, *next(iter(values.values()), ())} & {*paths}:
        raise ModelError(f"{path!r} is to be fitted, and is also given a value. Choose one.")
    return {
        label: replace(
            settings.with_values(model, values.get(label, {}) | dict.fromkeys(paths, 0.0)),
            inputs=inputs_of(catalog, list(read_message(catalog.level, own, settings.t0))),
        )
        for label, own in inputs.items()
    }


def _solved(misfit: Misfit, names: list[str], by: str | None) -> Fit:
    try:
        squares = Squares(misfit.residuals, misfit.jacobian, *misfit.limits)
        best, settled = squares.minimise_past_plateaus(misfit.guess)
    except KeyboardInterrupt:
        values = dict(zip(names, misfit.best.tolist(), strict=True))
        raise Interrupted("the best values so far", values=values) from None
    if not settled:
        reached = dict(zip(names, best.tolist(), strict=True))
        raise gave_up(f"the fit did not settle, and stopped at {reached}")
    errors, experiments = misfit.errors(misfit.predicted(best)), misfit.experiments
    freedom = len(errors) - len(names)
    scale = 1.0 if misfit.has_sigma else float(errors @ errors) / freedom if freedom else np.nan
    covariance = _covariance(misfit.information(best), scale)
    outcomes = {each.label: misfit.outcome(each, best) for each in experiments}
    labels = pd.Index([each.label for each in experiments], name=by)
    index = pd.Index(np.concatenate([each.times for each in experiments]), name="t")
    if by is not None:
        index = pd.MultiIndex.from_arrays(
            [labels.repeat([len(x.times) for x in experiments]), index]
        )
    data = pd.DataFrame(np.hstack([x.observed for x in experiments]).T, index, list(misfit.columns))
    own = [best[list(each.places.values())] for each in experiments]
    return Fit(
        values=pd.Series(best, names),
        standard_errors=pd.Series(np.sqrt(covariance.diagonal()), names),
        covariance=pd.DataFrame(covariance, names, names),
        individual=pd.DataFrame(own, labels, list(experiments[0].places)),
        log_likelihood=misfit.log_likelihood(best),
        data=data,
        residuals=data - np.hstack([each.predicted for each in outcomes.values()]).T,
        runs={label: each.run for label, each in outcomes.items()},
        _misfit=misfit,
    )


def _check_times(times: Vector, t0: float, is_given: bool) -> None:
    """Times that look like years, or are far from 0, make 0 an unlikely start."""
    first, span = times[0], times[-1] - times[0]
    if first < t0:
        raise ModelError(f"the data begin at t={first:g}, before the run does. Give t0={first:g}.")
    are_years = first >= 1500 and times[-1] <= 2200
    if not is_given and (
        are_years or (len(set(times)) > 2 - (first >= 1500) and first > 10 * span)
    ):
        raise NotSolvable(
            f"the data run from t={first:g} to {times[-1]:g}, long after the start at t=0. "
            f"Say when the initial state holds: give t0={first:g}, or t0=0 if that is meant."
        )


def _limits(
    model: Aggregate | Scheme,
    paths: dict[str, str],
    guess: Vector,
    given: object,
) -> tuple[Vector, Vector]:
    """`paths` are by the name of each value."""
    bounds = dict(given.items()) if hasattr(given, "items") else by_path(given, "bounds")
    for path in bounds.keys() - set(paths.values()):
        raise unknown("guess for", path, paths.values(), "parameters")
    limits = []
    for path, value in zip(paths.values(), guess, strict=True):
        if np.shape(bounds.get(path, (None, None))) != (2,):
            raise ModelError(f"the bounds of {path!r} are (low, high), not {bounds[path]!r}.")
        symbol, (low, high) = model.symbol(path), bounds.get(path, (None, None))
        low = (0.0 if symbol.is_nonnegative else -np.inf) if low is None else low
        high = (0.0 if symbol.is_nonpositive else np.inf) if high is None else high
        low, high = (as_within(x, f"a bound of {path!r}", -np.inf, np.inf) for x in (low, high))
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
