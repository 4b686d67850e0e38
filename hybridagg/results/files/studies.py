"""Ensembles and sweeps, which are tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..ensemble import Ensemble, Sweep
from ..options import plain
from .archive import Arrays, Json, require
from .data import read_data, write_data

if TYPE_CHECKING:
    import pandas as pd


def write_ensemble(ensemble: Ensemble, arrays: Arrays) -> Json:
    over_time = None
    if ensemble.paths is not None:
        over_time = {
            "t": arrays.put(ensemble.mean_path.index),
            "mean": _write_table(ensemble.mean_path, arrays),
            "sd": _write_table(ensemble.sd_path, arrays),
        }
    return {
        "name": ensemble.name,
        "seed": ensemble.seed,
        "frame": _write_table(ensemble.frame, arrays),
        "first_times": _write_table(ensemble.firsts, arrays),
        "failures": _write_table(ensemble.failures, arrays),
        "over_time": over_time,
    }


def read_ensemble(stored: Json, arrays: Arrays) -> Ensemble:
    import pandas as pd

    frame, firsts = (
        _read_table(stored[name], arrays).rename_axis("replication")
        for name in ("frame", "first_times")
    )
    require(len(frame) == len(firsts) and "status" in frame, "its tables do not match")
    paths = None
    if (over_time := stored["over_time"]) is not None:
        times = pd.Index(arrays.get(over_time["t"], float, None), name="t")
        mean, sd = (_read_table(over_time[name], arrays).set_axis(times) for name in ("mean", "sd"))
        paths = mean, sd
    return Ensemble(
        name=stored["name"],
        seed=stored["seed"],
        frame=frame,
        firsts=firsts,
        failures=_read_table(stored["failures"], arrays),
        paths=paths,
        replay=None,
    )


def write_sweep(sweep: Sweep, arrays: Arrays) -> Json:
    return {
        "varied": sweep.varied,
        "points": [write_data(plain(list(point)), arrays, True) for point in sweep.points],
        "ensembles": [write_ensemble(each, arrays) for each in sweep.ensembles],
    }


def read_sweep(stored: Json, arrays: Arrays) -> Sweep:
    points = [tuple(read_data(point, arrays)) for point in stored["points"]]
    require(len(points) == len(stored["ensembles"]), "its points do not match its ensembles")
    ensembles = [read_ensemble(each, arrays) for each in stored["ensembles"]]
    return Sweep(stored["varied"], points, ensembles)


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
    import pandas as pd

    floats = [name for name in stored["columns"] if name not in stored["coded"]]
    numbers = arrays.get(stored["numbers"], float, None, len(floats))
    columns: dict[str, Any] = dict(zip(floats, numbers.T, strict=True))
    for name, coded in stored["coded"].items():
        labels = np.array([None, *read_data(coded["labels"], arrays)], object)
        values = labels[arrays.indices(coded["codes"], len(labels), len(numbers))]
        columns[name] = values.tolist() or values
    return pd.DataFrame({name: columns[name] for name in stored["columns"]}, range(len(numbers)))
