"""The points of a sweep: every combination of some values, or the rows of a table."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..errors import ModelError
from ..lazy import pd
from ..model.numbers import as_typed, refuse_dates
from ..model.sizes import POINTS
from ..program.catalog import Catalog
from ..results.sweeps import Design, as_column
from .tables import spelled, tidy

Values = Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]


def design_of(values: Values | pd.DataFrame, catalog: Catalog) -> Design:
    if isinstance(values, Mapping) and all(
        isinstance(path, str) and isinstance(each, Iterable) and not isinstance(each, str)
        for path, each in values.items()
    ):
        design = _grid({path: POINTS.listed(each, "the sweep") for path, each in values.items()})
    else:
        design = by_row(_table(values), catalog, "the sweep")
    if not design or not all(map(len, design.values())):
        raise ModelError("sweep has no values to try. Give each path at least one.")
    return design


def _grid(axes: dict[str, list[Any]]) -> Design:
    for path, values in axes.items():
        refuse_dates(np.fromiter(values, object, len(values)), f"the sweep over {path!r}")
    shape = [len(each) for each in axes.values()]
    POINTS.check(math.prod(shape), "the sweep")
    places = np.unravel_index(np.arange(math.prod(shape)), shape) if axes and all(shape) else []
    return {path: as_column(axes[path])[each] for path, each in zip(axes, places, strict=False)}


def _table(values: object) -> pd.DataFrame:
    if isinstance(values, pd.DataFrame):
        POINTS.check(len(values), "the sweep")
        return tidy(values)
    if isinstance(values, Iterable) and not isinstance(values, Mapping | str):
        rows = POINTS.listed(values, "the sweep")
        if all(isinstance(row, Mapping) for row in rows):
            return tidy(pd.DataFrame(rows))
    raise ModelError(
        "sweep takes a dict, {path: [value, ...]}, for every combination; or a point for each row "
        "of a DataFrame, or for each dict of a list."
    )


def by_row(table: pd.DataFrame, catalog: Catalog, what: str) -> Design:
    """Of a tidy table, whose headers are paths of parameters and initial states."""
    design: Design = {}
    for header, column in table.items():
        try:
            path = _path(header, table, catalog, what)
        except ModelError:
            if len(column) and column.isna().all():
                continue
            raise
        if path in design:
            raise ModelError(f"{what} has two columns for {path!r}. Keep one.")
        for label in column.index[column.isna()]:
            raise ModelError(f"row {label!r} of {what} has no value for {path!r}. Give it one.")
        refuse_dates(column, f"the column {path!r} of {what}")
        if column.dtype.kind in "biuf":
            design[path] = column.to_numpy(None if isinstance(column.dtype, np.dtype) else float)
            continue
        cells = column.tolist() if path.endswith("mode") else [*map(as_typed, column)]
        for label, cell in zip(column.index, cells, strict=True):
            if isinstance(cell, str) and not path.endswith("mode"):
                raise ModelError(
                    f"in row {label!r} of {what}, {path!r} is {cell!r}. Give a number. Drop a row "
                    "of units, and read a decimal comma with pandas.read_csv(..., decimal=',')."
                )
        design[path] = as_column(cells)
    return {path: column.copy() for path, column in design.items()}


def _path(header: Hashable, table: pd.DataFrame, catalog: Catalog, what: str) -> str:
    """A pattern or a vector must be spelled as declared. It is checked with its values."""
    path = str(header).strip()
    with contextlib.suppress(ModelError):
        found = catalog.level.locate(path)
        level = found.level
        if str(found.last).removesuffix("[*]") in chain(
            level.components, level.shared, *level.settable.values()
        ):
            return path
    if "*" in path or ":" in path[path.find("[") :]:
        return path
    known = catalog.labels(catalog.everything("parameter") + catalog.everything("state"))[0]
    known += catalog.level.shared_paths()
    return spelled(header, table, known, f"parameter or state for this column of {what}:")
