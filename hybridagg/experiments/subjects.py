"""Splits the long tables of a fit by the column that names the subject or the experiment."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from ..errors import ModelError, unknown
from ..lazy import pd
from ..model.numbers import as_typed
from ..program.catalog import Catalog
from ..structure.message import OWN_COLUMNS
from .designs import by_row
from .tables import alike, folded, misread, tidy, with_column


def labelled(table: pd.DataFrame, by: str, what: str) -> tuple[pd.DataFrame, list[Hashable]]:
    """A tidy table without that column, and the label of each row. 1, 1.0 and "1" are one label."""
    found = alike(by, table.columns)
    if len(found) != 1:
        error = misread(unknown("column", by, map(str, table), f"the table of {what}"), table)
        raise ModelError(f"{what} have two columns {by!r}. Keep one.") if found else error
    for row in table.index[table[found[0]].isna()]:
        raise ModelError(f"row {row!r} of {what} has no {by!r}. Fill that column in every row.")
    labels = [*map(as_typed, table[found[0]].tolist())]
    return table.drop(columns=found), [
        int(x) if isinstance(x, float) and x.is_integer() else x for x in labels
    ]


class Subjects:
    """Those of the data, in an order that does not depend on that of its rows."""

    def __init__(self, by: str, labels: list[Hashable]) -> None:
        self.by = by
        numbers = {label for label in labels if isinstance(label, int | float)}
        self.labels: list[Hashable] = [*sorted(numbers), *sorted(set(labels) - numbers, key=str)]
        self._known = {folded(label): label for label in self.labels}
        for label in self.labels:
            if (other := self._known[folded(label)]) != label:
                raise ModelError(
                    f"the column {by!r} of the data has both {label!r} and {other!r}. Spell them "
                    "alike if they are one, and otherwise more differently."
                )

    def _split(self, table: pd.DataFrame, what: str) -> dict[Hashable, pd.DataFrame]:
        """Rows for others than those of the data are left out, unless they may be misspelt."""
        table, labels = labelled(table, self.by, what)
        rows: dict[Hashable, list[int]] = {label: [] for label in self.labels}
        for k, label in enumerate(labels):
            rows.setdefault(self._known.get(folded(label), label), []).append(k)
        strangers = list(rows)[len(self.labels) :]
        for label in [each for each in self.labels if strangers and not rows[each]]:
            raise ModelError(
                f"{what} have rows for {self.by} {strangers[0]!r}, of which there are no data, and "
                f"none for {label!r}. Spell them alike, or drop those rows."
            )
        return {label: table.iloc[rows[label]] for label in self.labels}

    def inputs(self, given: Any, fields: set[str], what: str = "the inputs") -> dict[Hashable, Any]:
        """What has no such column goes to all of them. `fields` are those of the model's inputs."""
        if isinstance(given, Mapping) and what == "the inputs":
            parts = {
                name: self.inputs(x, fields, f"the inputs {name!r}") for name, x in given.items()
            }
            return {label: {name: x[label] for name, x in parts.items()} for label in self.labels}
        if isinstance(given, pd.DataFrame):
            table = with_column(given, self.by)
            if folded(self.by) in map(folded, table.columns):
                return self._split(tidy(table), what)
            known = {*OWN_COLUMNS, *map(folded, fields), *(f"value.{folded(x)}" for x in fields)}
            table = tidy(with_column(table, "t")).dropna(axis=1, how="all")
            for name in [x for x in table.columns if folded(x) not in known]:
                error = ModelError(
                    f"{what} have a column {name!r}, but none {self.by!r}. Rename it if it names "
                    f"the {self.by}, or drop it to give every {self.by} all these signals."
                )
                raise misread(error, table)
            if table[[x for x in table if folded(x) in ("t", "contact")]].duplicated().any():
                raise ModelError(
                    f"{what} repeat a time, but have no column {self.by!r}. Add it; or, if every "
                    f"{self.by} gets all these signals, give them as a list of pairs (t, value)."
                )
        return dict.fromkeys(self.labels, given)

    def conditions(self, given: Any, catalog: Catalog) -> dict[Hashable, dict[str, Any]]:
        what = "the conditions"
        if isinstance(given, Mapping):
            by_label = all(isinstance(each, Mapping) for each in given.values())
            given = pd.DataFrame.from_dict(dict(given), "index" if by_label else "columns")
        if not isinstance(given, pd.DataFrame):
            raise ModelError(f"conditions takes a table with a row for each {self.by}.")
        table = with_column(given, self.by)
        if folded(self.by) not in map(folded, table.columns) and self._names(table.index):
            table = table.rename_axis(self.by).reset_index()
        found = {}
        for label, rows in self._split(tidy(table), what).items():
            design = by_row(rows, catalog, what)
            if not len(rows) or any(len({*map(str, x.tolist())}) > 1 for x in design.values()):
                raise ModelError(f"{what} need one row for {self.by} {label!r}, not {len(rows)}.")
            found[label] = {path: values.item(0) for path, values in design.items()}
        return found

    def _names(self, index: pd.Index[Any]) -> bool:
        """Whether it holds subjects, and does not just number the rows."""
        is_counted = isinstance(index, pd.RangeIndex) and index.start == 0
        return not is_counted and any(folded(each) in self._known for each in index)
