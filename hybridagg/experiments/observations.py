"""A table of observations, as people type it."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import TYPE_CHECKING

import numpy as np

from ..errors import ModelError, unknown
from ..model.numbers import refuse_dates

if TYPE_CHECKING:
    import pandas as pd


def read_observations(data: pd.DataFrame, paths: list[str]) -> pd.DataFrame:
    """Numbers, in order of time, with the column `t` and one for each path that is observed.

    The index is each row's position in `data`.
    """
    import pandas as pd

    table = pd.DataFrame(data)
    columns = [_path(name, ["t", *paths]) for name in table.columns if _folded(name) == "t"]
    if "t" not in columns and _folded(table.index.name) == "t":
        table = table.rename_axis("t").reset_index()
    labels, table = table.index, table.reset_index(drop=True)
    table = table.map(lambda cell: cell.strip() or None if isinstance(cell, str) else cell)
    unnamed = [str(name).startswith("Unnamed:") or not str(name).strip() for name in table.columns]
    table = table.loc[:, ~(np.array(unnamed, bool) & table.isna().all().to_numpy())].dropna(
        how="all"
    )
    names = [_path(name, ["t", *paths]) for name in table.columns]
    if "t" not in names or len(names) < 2:
        raise ModelError("the data need a column 't', and one for each observed path.")
    for name in names:
        if names.count(name) > 1:
            raise ModelError(
                f"the data have two columns for {name!r}. Keep one, and give repeats as rows."
            )
    for name, (_, column) in zip(names, table.items(), strict=True):
        refuse_dates(column, repr(name))
    if table.empty:
        raise ModelError("the data have no rows.")
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float).set_axis(names, axis=1)
    bad = ~np.isfinite(numbers.to_numpy()) & (table.notna().to_numpy() | (numbers.columns == "t"))
    for row, column in zip(*bad.nonzero(), strict=True):
        raise ModelError(
            f"in row {labels[table.index[row]]} of the data, {names[column]!r} is "
            f"{table.iat[row, column]!r}. "
            "Give a number; an observation that is missing may be left empty. Drop a row of units."
        )
    return numbers.sort_values("t", kind="stable")


def entry_for(path: str, names: Collection[Hashable]) -> Hashable:
    """Which of `names` stands for `path`, spelled as a column may be."""
    alike = [name for name in names if _folded(name) == _folded(path)]
    if path not in alike and len(alike) != 1:
        raise unknown("entry", path, map(str, names), "sigma")
    return path if path in alike else alike[0]


def _folded(name: Hashable) -> str:
    return str(name).strip().casefold()


def _path(name: Hashable, known: list[str]) -> str:
    for spelling in (name, str(name).strip()):
        if spelling in known:
            return spelling
    alike = [path for path in known if _folded(path) == _folded(name)]
    if len(alike) != 1:
        raise unknown("state or definition for the column", name, known, "the model")
    return alike[0]
