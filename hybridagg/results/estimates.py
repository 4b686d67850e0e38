"""Means and probabilities with their intervals, for each point of a study."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from ..engine.recording import Flags, Matrix
from ..errors import ModelError
from ..lazy import pd
from ..model.sympy_internals import Boolean
from ..structure.arrays import enumerated
from ..structure.levels import Indices

Modes = dict[str, list[str]]
"""By path, the names of the modes."""


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise ModelError(f"confidence is between 0 and 1, such as 0.95, not {confidence!r}.")


def did_not_fail(frame: pd.DataFrame) -> Flags:
    return (frame["status"] != "failed").to_numpy()


def binomial(hits: ArrayLike, runs: ArrayLike, confidence: float) -> tuple[Matrix, Matrix, Matrix]:
    """The share, and Jeffreys's interval, whose coverage is the nearest to what it says.

    That is too narrow with no hit or one, or with all or all but one. There it is the exact one.
    """
    from scipy.special import betaincinv

    check_confidence(confidence)
    hits, runs, tail = np.asarray(hits, float), np.asarray(runs, float), (1 - confidence) / 2

    def lowest(k: Matrix) -> Matrix:
        half = np.where((k > 1) & (k < runs), 0.5, 0.0)
        return np.where(k > 0, betaincinv(k + half, runs - k + 1 - half, tail), 0.0)

    with np.errstate(all="ignore"):
        return hits / runs, lowest(hits), 1 - lowest(runs - hits)


def kaplan_meier(passage: pd.DataFrame) -> pd.DataFrame:
    """By time: the `chance` of no event yet, its 95% interval, and the runs `censored` then.

    The interval is Greenwood's, taken on the scale log(-log), so that it stays within 0 and 1.
    """
    from scipy.special import ndtri

    times, position, leaving = np.unique(passage["t"], return_inverse=True, return_counts=True)
    fired = np.bincount(position[~passage["censored"].to_numpy()], minlength=len(times))
    at_risk = len(passage) - np.cumsum(leaving) + leaving
    chance = np.cumprod(1 - fired / at_risk)
    with np.errstate(all="ignore"):
        spread = np.sqrt(np.cumsum(fired / at_risk / (at_risk - fired))) / -np.log(chance)
        power = np.exp(ndtri(0.975) * np.nan_to_num(spread))
    columns = {"chance": chance, "low": chance**power, "high": chance ** (1 / power)}
    return pd.DataFrame(columns | {"censored": leaving - fired}, pd.Index(times, name="t"))


def summarise(
    frame: pd.DataFrame, modes: Modes, sizes: Indices, confidence: float
) -> tuple[list[str], dict[str, NDArray[Any]]]:
    """The paths, and the columns of a summary, each by point and path."""
    from scipy.special import stdtrit

    check_confidence(confidence)
    points, sound = enumerated(sizes)[0], did_not_fail(frame)
    runs = np.bincount(points[sound], minlength=len(sizes))[:, None]
    numbers = frame.drop(columns=list(modes), errors="ignore").select_dtypes("number")
    groups = numbers[sound].groupby(points[sound])
    mean, sd, n = (
        each.reindex(range(len(sizes))).to_numpy(float)
        for each in (groups.mean(), groups.std(), groups.count())
    )
    n = np.nan_to_num(n).astype(np.int64)
    shares = [(path, name) for path in modes if path in frame for name in modes[path]]
    hits = np.zeros((len(sizes), len(shares)))
    for k, (path, name) in enumerate(shares):
        hits[:, k] = np.bincount(points, frame[path] == name, len(sizes))
    share, low, high = binomial(hits, runs, confidence)
    with np.errstate(all="ignore"):
        reach = stdtrit(n - 1, (1 + confidence) / 2) * sd / np.sqrt(n)
        columns: dict[str, tuple[ArrayLike, ArrayLike]] = {
            "mean": (mean, share),
            "sd": (sd, np.sqrt(share * (1 - share) * runs / (runs - 1))),
            "low": (mean - reach, low),
            "high": (mean + reach, high),
            "n": (n, runs.repeat(len(shares), axis=1)),
        }
    paths = [*numbers.columns, *(f"{path}={name}" for path, name in shares)]
    failed = (sizes[:, None] - runs).repeat(len(paths), axis=1)
    return paths, {name: np.hstack(parts) for name, parts in columns.items()} | {"failed": failed}


def holds(condition: Any, frame: pd.DataFrame, modes: Modes) -> Flags:
    """By run: a condition in the model's symbols, a function of the frame, or the flags as such."""
    if isinstance(condition, Boolean) and not isinstance(condition, sympy.Expr):
        symbols = sorted(condition.free_symbols, key=str)
        test: Callable[..., Flags] = sympy.lambdify(symbols, condition, "scipy", dummify=True)
        with np.errstate(all="ignore"):
            found = test(*(_column(symbol, frame, modes) for symbol in symbols))
        return np.broadcast_to(found, len(frame))
    given = condition(frame) if callable(condition) else condition
    if hasattr(given, "reindex"):
        given = given.reindex(frame.index).where(did_not_fail(frame), False).tolist()
    flags = np.asarray(given)
    if flags.dtype != bool or flags.shape != (len(frame),):
        raise ModelError(
            "probability takes the path of an event, a condition such as x > 3, or True or False "
            f"for each of the {len(frame):,} runs, such as frame['x'] > 3."
        )
    return flags


def _column(symbol: sympy.Symbol, frame: pd.DataFrame, modes: Modes) -> Matrix:
    name = "t_end" if getattr(symbol, "role", "") == "time" else symbol.name
    found = [
        path
        for path in frame.columns
        if path in (name, f"final {name}") or path.endswith(f".{name}")
    ]
    found = [path for path in found if not path.startswith(("initial ", "count "))]
    if len(found) != 1:
        raise ModelError(
            f"{name!r} stands for {len(found) or 'none'} of the columns of the frame. Write the "
            "condition on the frame itself, as in probability(ensemble.frame['tank.h'] > 10)."
        )
    column = frame[found[0]]
    if found[0] in modes:
        column = column.map({mode: k for k, mode in enumerate(modes[found[0]])})
    return column.to_numpy(float)
