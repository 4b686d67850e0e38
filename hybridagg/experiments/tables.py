"""Tables as people type and save them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from ..errors import unknown

if TYPE_CHECKING:
    import pandas as pd


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """Without spaces around text, empty rows, and empty columns that have no name."""
    if all(dtype.kind in "biuf" for dtype in table.dtypes) and not table.isna().to_numpy().any():
        return table
    table = table.map(lambda cell: cell.strip() or None if isinstance(cell, str) else cell)
    unnamed = [str(name).startswith("Unnamed:") or not str(name).strip() for name in table.columns]
    is_empty = np.array(unnamed, bool) & table.isna().all().to_numpy(bool)
    return table.loc[:, ~is_empty].dropna(how="all")


def with_column(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """A level of the index counts as the column of that name, if there is none."""
    levels = [level for level in table.index.names if level and folded(level) == folded(name)]
    is_missing = folded(name) not in map(folded, table.columns)
    return table.reset_index(levels) if levels and is_missing else table


def folded(name: Hashable) -> str:
    return str(name).strip().casefold()


def spelled(name: Hashable, known: list[str], what: str) -> str:
    """Which of the model's names a header stands for. Letter case is ignored as a last resort."""
    for spelling in (name, str(name).strip()):
        if spelling in known:
            return str(spelling)
    alike = [path for path in known if folded(path) == folded(name)]
    if len(alike) != 1:
        raise unknown(what, name, known, "the model")
    return alike[0]
