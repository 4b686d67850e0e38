"""Tables as people type and save them."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterable

import numpy as np

from ..errors import ModelError, unknown
from ..lazy import pd
from ..structure.message import READING


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """Without spaces around text, empty rows, and empty columns that have no name."""
    if not all(dtype.kind in "biuf" for dtype in table.dtypes):
        table = table.map(lambda cell: cell.strip() or None if isinstance(cell, str) else cell)
    unnamed = [str(name).startswith("Unnamed:") or not str(name).strip() for name in table.columns]
    is_empty = np.array(unnamed, bool) & table.isna().all().to_numpy(bool)
    return table.loc[:, ~is_empty].dropna(how="all")


def misread(error: ModelError, names: Iterable[Hashable]) -> ModelError:
    """With a hint, where the headers show that the file was not read as it was meant."""
    names = [*map(str, names)]
    is_odd = len(names) == 1 or any(re.search(r"[;\t]|^Unnamed:|^#", name) for name in names)
    return (
        ModelError(f"{error} {READING} index_col=0 takes a column of row numbers.")
        if is_odd
        else error
    )


def with_column(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """A level of the index counts as the column of that name, if there is none."""
    levels = [level for level in table.index.names if level and folded(level) == folded(name)]
    is_missing = folded(name) not in map(folded, table.columns)
    return table.reset_index(levels) if levels and is_missing else table


def folded(name: Hashable) -> str:
    return str(name).strip().casefold()


def alike(name: Hashable, known: Collection[Hashable]) -> list[Hashable]:
    """Those that it may stand for. Spaces, and then letter case, are ignored as a last resort."""
    matches = ([x for x in known if x == spelling] for spelling in (name, str(name).strip()))
    return next(filter(None, matches), [x for x in known if folded(x) == folded(name)])


def spelled(name: Hashable, headers: Iterable[Hashable], known: list[str], what: str) -> str:
    """Which of the model's names a header stands for."""
    if len(found := alike(name, list(dict.fromkeys(known)))) != 1:
        raise misread(unknown(what, name, known, "the model"), headers)
    return str(found[0])
