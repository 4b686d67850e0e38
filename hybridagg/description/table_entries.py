"""Reads a table of R as people type it, or as it comes back from a file."""

from __future__ import annotations

import ast
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import ModelError

_BLANKS = {"", "-", "–", "—", "−", "none", "nan", "null", "na", "n/a"}
# The second letter in each of [aа] and [xх] is Cyrillic, and looks the same.
_PAIR = re.compile(
    r"[(\[]?\s*(?:[aа]\s*)?(\d+)\s*[,;. ]\s*(\d+)\s*(?:,\s*(\{.*\})\s*)?[)\]]?", re.I
)
_ROW = re.compile(r"(?:[aа][ _]?)?(\d+)(?:\.0+)?", re.I)
_COLUMN = re.compile(r"(?:(?:[xх]|i|in|input)[ _]?)?(\d+)(?:\.0+)?", re.I)


class TableEntry(NamedTuple):
    """R(n, i) = (k, l), with the keywords of its `connect`."""

    n: int
    i: int
    k: int
    output: int
    delay: Any
    attach: Mapping[str, Any]
    weight: Any = None

    def error(self, problem: object) -> ModelError:
        return ModelError(f"in row {self.n}, column {self.i} of the table: {problem}")


def read_entries(table: object, names: list[str]) -> list[TableEntry]:
    """The cells that are not empty, in order. `names` are the elements' paths, A0 first."""
    frame = _labelled(_as_frame(table), len(names))
    values = frame.to_numpy(object)
    filled = [
        (row, column)
        for row, column in np.argwhere(pd.notna(values)).tolist()
        if not _is_blank(values[row, column])
    ]
    heads, tops = frame.index.tolist(), frame.columns.tolist()
    rows = {row: _row_number(heads[row], names) for row in sorted({row for row, _ in filled})}
    columns = {each: _column_number(tops[each]) for each in sorted({each for _, each in filled})}
    entries: dict[tuple[int, int], TableEntry] = {}
    for row, column in filled:
        entry = _entry(rows[row], columns[column], values[row, column])
        if entries.setdefault((entry.n, entry.i), entry) is not entry:
            raise entry.error("the cell is given twice. Keep one.")
    return [entries[place] for place in sorted(entries)]


def _as_frame(table: object) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, Mapping):
        rows = [_as_row(row, label) for label, row in table.items()]
        return pd.DataFrame(rows, pd.Index(list(table), name="element"), dtype=object)
    if isinstance(table, Sequence | np.ndarray) and not isinstance(table, str | bytes):
        return pd.DataFrame([_as_row(row, n) for n, row in enumerate(table)], dtype=object)
    raise ModelError(
        f"the table must be a DataFrame, a list of rows or a dict of rows, not {table!r}. "
        "Read a file with pandas.read_csv."
    )


def _as_row(row: object, label: object) -> dict[object, object]:
    if isinstance(row, Mapping):
        return dict(row)
    if isinstance(row, list | tuple | np.ndarray):
        return dict(enumerate(row, 1))
    if _is_blank(row):
        return {}
    raise ModelError(f"row {label!r} of the table must be a list of cells, not {row!r}.")


def _labelled(frame: pd.DataFrame, height: int) -> pd.DataFrame:
    """With the labels that it lacks, or that it holds in a column."""
    if isinstance(frame.columns, pd.RangeIndex) and frame.columns.start == 0:
        frame = frame.set_axis(frame.columns + 1, axis=1)
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        return frame
    for place, label in enumerate(frame.columns):
        if not _COLUMN.fullmatch(_text(label)) and frame.iloc[:, place].notna().any():
            others = [k for k in range(frame.shape[1]) if k != place]
            return frame.iloc[:, others].set_axis(pd.Index(frame.iloc[:, place]), axis=0)
    if len(frame) < height:
        raise ModelError(
            f"the table has {len(frame)} rows without labels, but A0 and the elements need "
            f"{height}. Start with the row of A0, even if it is empty, or label the rows."
        )
    return frame


def _text(value: object) -> str:
    return " ".join(str(value).split())


def _is_blank(value: object) -> bool:
    if isinstance(value, str):
        return _text(value).casefold() in _BLANKS
    return value is None or (isinstance(value, tuple | list) and not value)


def _row_number(label: object, names: list[str]) -> int:
    text = _text(label)
    match = _ROW.fullmatch(text)
    # Elements may be called "a1" and "a2", in any order, so a name goes before a number.
    if not (match and text[0].isdigit()):
        if label in names:
            return names.index(label)
        alike = [n for n, name in enumerate(names) if _text(name).casefold() == text.casefold()]
        if len(alike) == 1:
            return alike[0]
    if match and int(match[1]) < len(names):
        return int(match[1])
    raise ModelError(
        f"the table has a row {label!r}, which is no element. "
        f"Label each row with a number from 0 to {len(names) - 1}, or with an element's name."
    )


def _column_number(label: object) -> int:
    match = _COLUMN.fullmatch(_text(label))
    if not match or int(match[1]) == 0:
        raise ModelError(
            f"the table has a column {label!r}, which is no input contact. "
            "Label the columns 1, 2, ..., in the first line."
        )
    return int(match[1])


def _entry(n: int, i: int, cell: object) -> TableEntry:
    parts: Any = _parsed(cell) if isinstance(cell, str) else cell
    if isinstance(parts, tuple | list | np.ndarray) and np.iterable(parts) and len(parts) in (2, 3):
        k, output, keywords = parts[0], parts[1], parts[2] if len(parts) == 3 else {}
        known = isinstance(keywords, dict) and keywords.keys() <= {"delay", "attach", "weight"}
        if _is_whole(k) and _is_whole(output) and known:
            delay, attach = keywords.get("delay", 0), keywords.get("attach", {})
            if isinstance(attach, dict) and all(isinstance(name, str) for name in attach):
                return TableEntry(n, i, int(k), int(output), delay, attach, keywords.get("weight"))
    place = TableEntry(n, i, 0, 0, 0, {})
    if isinstance(cell, float):
        raise place.error(
            f"{cell} is not a pair but a decimal number, in which 1.1 and 1.10 are the same. "
            "Read the file as text, with pandas.read_csv(..., dtype=str), or write (k, l)."
        )
    raise place.error(
        f"{cell!r} is not a pair of whole numbers. Write (k, l) for output l of element k, or "
        "(k, l, {'delay': 2, 'attach': {'weight': 1}}), or leave the cell empty."
    )


def _parsed(text: str) -> tuple[int, int, Any] | None:
    match = _PAIR.fullmatch(text.strip()) or _PAIR.fullmatch(_text(text))
    if not match:
        return None
    try:
        return int(match[1]), int(match[2]), ast.literal_eval(match[3]) if match[3] else {}
    except (SyntaxError, TypeError, ValueError):
        return None


def _is_whole(value: object) -> bool:
    return type(value) is int or (isinstance(value, numbers.Real) and float(value).is_integer())
