"""Ensembles and sweeps, which are tables."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...lazy import pd
from ..courses import Courses
from ..ensemble import Ensemble
from ..estimates import Modes
from ..options import plain
from ..sweeps import Sweep, as_column
from .archive import Arrays, Json, require
from .data import read_data, write_data


def write_ensemble(ensemble: Ensemble, arrays: Arrays) -> Json:
    over_time: Json | None = None
    if courses := ensemble.courses:
        over_time = {"t": arrays.put(courses.times), "paths": courses.paths}
        for name, kept in ("values", courses.values), ("moments", courses.moments):
            over_time[name] = None if kept is None else arrays.put(kept)
    return {
        "name": ensemble.name,
        "seed": ensemble.seed,
        "frame": _write_table(ensemble.frame, arrays),
        "first_times": _write_table(ensemble.firsts, arrays),
        "failures": _write_table(ensemble.failures, arrays),
        "modes": ensemble.modes,
        "over_time": over_time,
    }


def read_ensemble(stored: Json, arrays: Arrays) -> Ensemble:
    frame, firsts = (
        _read_table(stored[name], arrays).rename_axis("replication")
        for name in ("frame", "first_times")
    )
    failures = _read_table(stored["failures"], arrays)
    is_whole = len(frame) == len(firsts) and (frame["status"] == "failed").sum() == len(failures)
    require(is_whole, "its tables do not match")
    return Ensemble(
        name=stored["name"],
        seed=stored["seed"],
        frame=frame,
        firsts=firsts,
        failures=failures,
        modes=stored["modes"] if "modes" in stored else _modes_seen(frame),
        courses=stored["over_time"] and _read_courses(stored["over_time"], arrays, len(frame)),
    )


def _modes_seen(frame: pd.DataFrame) -> Modes:
    """Version 1 did not name the modes that no run ended in."""
    paths = [path for path in frame.columns if path.rpartition(".")[2] == "mode"]
    return {x: frame[x].dropna().unique().tolist() for x in paths if frame[x].dtype != np.float64}


def _read_courses(stored: Json, arrays: Arrays, n_runs: int) -> Courses:
    times = arrays.get(stored["t"], float, None)
    if "mean" in stored:  # version 1
        mean, sd = (_read_table(stored[name], arrays) for name in ("mean", "sd"))
        return Courses(times, mean.columns.tolist(), None, np.array([[mean, sd]], float))
    paths, shape = stored["paths"], (len(times), len(stored["paths"]))
    if stored["values"] is None:
        return Courses(times, paths, None, arrays.get(stored["moments"], float, None, 2, *shape))
    return Courses(times, paths, arrays.get(stored["values"], float, n_runs, *shape), None)


def write_sweep(sweep: Sweep, arrays: Arrays) -> Json:
    columns = [x if x.dtype != object else plain(list(x)) for x in sweep._design.values()]
    return {
        "varied": sweep.varied,
        "values": write_data(columns, arrays, True),
        "sizes": arrays.put(sweep._sizes, "int64"),
        "runs": write_ensemble(sweep._runs, arrays),
    }


def read_sweep(stored: Json, arrays: Arrays) -> Sweep:
    if "ensembles" in stored:  # version 1
        ensembles = [read_ensemble(each, arrays) for each in stored["ensembles"]]
        columns = list(zip(*read_data(stored["points"], arrays), strict=True))
        runs, sizes = _pooled(ensembles), np.array([*map(len, ensembles)])
    else:
        columns, runs = read_data(stored["values"], arrays), read_ensemble(stored["runs"], arrays)
        sizes = arrays.indices(stored["sizes"], len(runs) + 1)
    is_whole = sizes.sum() == len(runs) and all(len(each) == len(sizes) for each in columns)
    require(is_whole, "its points do not match its ensembles")
    return Sweep(dict(zip(stored["varied"], map(as_column, columns), strict=True)), runs, sizes)


def _pooled(ensembles: list[Ensemble]) -> Ensemble:
    def stacked(name: str) -> pd.DataFrame:
        tables = [getattr(each, name) for each in ensembles]
        return pd.concat([x for x in tables if len(x)] or tables[:1], ignore_index=True)

    frame, firsts = (stacked(name).rename_axis("replication") for name in ("frame", "firsts"))
    moments = [np.asarray(each.courses.moments) for each in ensembles if each.courses]
    courses = ensembles[0].courses
    return replace(
        ensembles[0],
        frame=frame,
        firsts=firsts,
        failures=stacked("failures"),
        modes=_modes_seen(frame),
        courses=courses and courses._replace(moments=np.concatenate(moments)),
    )


def _write_table(table: pd.DataFrame, arrays: Arrays) -> Json:
    """The columns of floats share one array, as there may be one for each of many instances."""
    is_float = np.array([dtype == np.float64 for dtype in table.dtypes], bool)
    coded = {}
    for name in table.columns[~is_float]:
        codes, labels = table[name].factorize()
        coded[name] = {
            "labels": write_data(labels.tolist(), arrays),
            "codes": arrays.put(codes + 1, "int64"),
        }
    return {
        "columns": table.columns.tolist(),
        "numbers": arrays.put(table.loc[:, is_float]),
        "coded": coded,
    }


def _read_table(stored: Json, arrays: Arrays) -> pd.DataFrame:
    floats = [name for name in stored["columns"] if name not in stored["coded"]]
    numbers = arrays.get(stored["numbers"], float, None, len(floats))
    columns: dict[str, Any] = dict(zip(floats, numbers.T, strict=True))
    for name, coded in stored["coded"].items():
        labels = np.array([None, *read_data(coded["labels"], arrays)], object)
        values = labels[arrays.indices(coded["codes"], len(labels), len(numbers))]
        columns[name] = values.tolist() or values
    return pd.DataFrame({name: columns[name] for name in stored["columns"]}, range(len(numbers)))
