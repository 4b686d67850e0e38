"""A table of observations, as people type it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..engine.recording import Matrix
from ..errors import ModelError, unknown
from ..lazy import pd
from ..model.numbers import refuse_dates
from .subjects import labelled
from .tables import alike, folded, spelled, tidy, with_column


def read_observations(
    data: pd.DataFrame, paths: list[str], by: str | None
) -> tuple[pd.DataFrame, list[Hashable]]:
    """Numbers in order of time, with the column `t` and one for each path; and each row's label.

    The index is each row's position in `data`.
    """
    table = with_column(data if by is None else with_column(data, by), "t")
    labels, table = table.index, tidy(table.reset_index(drop=True))
    subjects: list[Hashable] = [None] * len(table)
    if by is not None:
        rest, subjects = labelled(table.set_axis(labels[table.index]), by, "the data")
        table = rest.set_axis(table.index)
    known = ["t", *paths]
    is_blank = table.isna().all() & ~table.columns.map(folded).isin([*map(folded, known)])
    table = table.loc[:, ~is_blank.to_numpy(bool)]
    names = [spelled(x, table, known, "state or definition for the column") for x in table.columns]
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
    order = np.argsort(numbers["t"].to_numpy(), kind="stable")
    return numbers.iloc[order], [subjects[k] for k in order]


def read_spreads(sigma: Any, n_rows: int, observed: pd.DataFrame) -> Matrix:
    """Arrays go with the rows as they were given."""
    is_by_column = isinstance(sigma, pd.Series) and alike(observed.columns[0], sigma.index)
    if is_by_column or isinstance(sigma, Mapping | pd.DataFrame):
        by_column = dict(sigma.items())
    else:
        by_column = dict.fromkeys(observed, 1.0 if sigma is None else sigma)
    spreads = np.ones(observed.shape)
    for k, name in enumerate(observed):
        if len(found := alike(name, by_column)) != 1:
            raise unknown("entry", name, map(str, by_column), "sigma")
        entry = by_column[found[0]]
        values = np.asarray(pd.to_numeric(entry, errors="coerce"), float)
        if values.shape not in ((), (n_rows,)):
            raise ModelError(f"sigma for {name!r} needs one number, or {n_rows}: one for each row.")
        spreads[:, k] = np.broadcast_to(values, n_rows)[observed.index]
    used = spreads[observed.notna().to_numpy()]
    if not ((used > 0) & np.isfinite(used)).all():
        raise ModelError("sigma must be a positive, finite number for every observation.")
    return spreads
