"""Mappings by path that make no object for an instance until it is asked for."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, ValuesView
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.recording import Vector
from ..errors import ModelError, UnknownPath
from ..lazy import pd
from ..program.algebra.evaluation import evaluate
from ..program.algebra.graph import Value, read
from ..program.catalog import Catalog, Layout, Selection
from ..structure.levels import Indices, Location
from .unsaved import UnsavedMemory, unsaved_call

Callables = list[list[Callable[..., float]]]
Finals = dict[tuple[str, int, str], tuple[Indices, NDArray[np.float64]]]
"""By "definitions" or "measures", layout and name: the layout's leaves, and a value for each."""


class Snapshot(NamedTuple):
    """A model's whole state at one time."""

    catalog: Catalog
    cells: list[NDArray[np.float64]]
    """By kind."""
    shared: NDArray[np.float64]
    """The parameters of the schemes."""
    memories: dict[tuple[int, str], Any]
    """By leaf and name. Each measure by class is there too, as its classes and values in turn."""
    callables: Callables
    t: float
    elapsed: float
    finals: Finals | None = None
    """Of a loaded run, whose formulas may call functions that are gone."""

    def times(self, leaves: Indices) -> tuple[float | Vector, float | Vector]:
        """`t` and `elapsed` for these leaves. A member that has left stays as it was then."""
        level = self.catalog.level
        if not (leaves >= level.n_leaves).any():
            return self.t, self.elapsed
        removed = self.catalog.spans(leaves)[1]
        elapsed = level.roster.elapsed[np.maximum(leaves - level.n_leaves, 0)]
        return np.fmin(removed, self.t), np.where(np.isnan(removed), self.elapsed, elapsed)

    def saved(self, group: str, selection: Selection) -> NDArray[np.float64] | None:
        _, name, wanted = selection
        key = group, int(self.catalog.layout_of[wanted[0]]), name
        if self.finals is None or key not in self.finals:
            return None
        leaves, values = self.finals[key]
        return values[leaves.searchsorted(wanted)]


def listed(paths: Iterable[str | Iterable[str]]) -> list[str]:
    """Paths may be given one by one, or in lists."""
    return [
        each
        for path in paths
        for each in (path if isinstance(path, Iterable) and not isinstance(path, str) else [path])
    ]


def formula_of(layout: Layout, name: str, callables: Callables) -> Value:
    """Of a state, parameter or definition, in the cells."""
    if name not in layout.definitions:
        return read("cell", (layout.states if name in layout.states else layout.parameters)[name])
    if function := unsaved_call(layout.definitions[name], callables[layout.kind]):
        raise ModelError(
            f"{name!r} calls the Python function {function!r}, which a file cannot hold. "
            "Compute it from the states, or repeat the run with "
            "simulate(model, run.t_end, **run.options)."
        )
    return layout.definitions[name]


def as_shown(layout: Layout, name: str, values: NDArray[np.float64]) -> NDArray[Any]:
    """A mode comes by name."""
    if name == "mode" and layout.modes:
        return np.array(layout.modes, object)[values.astype(int)]
    return values


class ByPath(Mapping[str, Any]):
    """A path gives a value. One with `[*]` gives a pandas Series of them."""

    listed: str
    found: str
    """What it iterates over and what it can look up, as `Layout.names` takes them."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    @abstractmethod
    def _values(self, selection: Selection) -> NDArray[Any]:
        """One for each of its leaves."""

    def __getitem__(self, path: str) -> Any:
        try:
            selections, is_pattern = self._catalog.select(path, self.found)
        except ModelError as error:
            raise UnknownPath(str(error)) from None
        if not is_pattern:
            return self._values(selections[0]).tolist()[0]
        selections = self._living(selections) if "[*]" in path else selections
        paths, values = self._listed([each for each in selections if len(each.leaves)])
        return pd.Series(values, paths, None if values else float, path)

    def _living(self, selections: list[Selection]) -> list[Selection]:
        if not self._catalog.level.populations:
            return selections
        spans = self._catalog.spans
        living = (x._replace(leaves=x.leaves[np.isnan(spans(x.leaves)[1])]) for x in selections)
        return [each for each in living if len(each.leaves)]

    def _everything(self) -> list[Selection]:
        return self._living(self._catalog.everything(self.listed))

    def _listed(self, selections: list[Selection]) -> tuple[list[str], list[Any]]:
        paths, order = self._catalog.labels(selections)
        values = [value for each in selections for value in self._values(each).tolist()]
        return paths, [values[i] for i in order.tolist()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._catalog.labels(self._everything())[0])

    def __len__(self) -> int:
        return sum(len(each.leaves) for each in self._everything())

    def items(self) -> ItemsView[str, Any]:
        return dict(zip(*self._listed(self._everything()), strict=True)).items()

    def values(self) -> ValuesView[Any]:
        return dict(self.items()).values()

    def __repr__(self) -> str:
        return repr(dict(self.items())) if len(self) <= 30 else f"<{len(self):,} values by path>"


class _OfSnapshot(ByPath):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.catalog)
        self._snapshot = snapshot


class States(_OfSnapshot):
    """States and definitions at one time. Parameters and memories can be looked up too."""

    listed, found = "variable", "value"

    def __getitem__(self, path: str) -> Any:
        try:
            return super().__getitem__(path)
        except UnknownPath:
            try:
                found = self._catalog.level.locate(path)
                values = self._outside_cells(found)
            except (ModelError, KeyError):
                values = None
            if values is None:
                raise
        if isinstance(values, dict):
            return pd.Series(values, name=path)
        for value in values:
            if isinstance(value, UnsavedMemory):
                raise ModelError(
                    f"the memory {path!r} held {value.held}, which a file cannot. "
                    "Keep numbers, text, arrays, lists and dicts in a memory that is to be saved."
                )
        return values if found.is_wild else values[0]

    def _outside_cells(self, found: Location) -> list[object] | dict[str, object]:
        """A memory or a scheme's parameter, by instance, or a vector of the latter, by path."""
        name = str(found.last)
        if found.level.is_leaf and found.leaves.size:
            return [self._snapshot.memories[leaf, name] for leaf in found.leaves.tolist()]
        if name in found.level.components:
            stem = found.path.removesuffix(name)
            return {stem + each: self[stem + each] for each in found.level.components[name]}
        return self._snapshot.shared[found.slots(name)].tolist()

    def _values(self, selection: Selection) -> NDArray[Any]:
        (layout, name, leaves), snapshot = selection, self._snapshot
        if (saved := snapshot.saved("definitions", selection)) is not None:
            return saved
        cells, rows = snapshot.cells[layout.kind], self._catalog.rows(leaves)
        t = snapshot.times(leaves)[0]
        formula = formula_of(layout, name, snapshot.callables)
        values = evaluate(formula, lambda k: cells[rows, k], t, snapshot.callables[layout.kind])
        return as_shown(layout, name, np.broadcast_to(values, leaves.shape))


class Measures(_OfSnapshot):
    """The statistics. One that has had nothing to measure is NaN, and one by class a Series."""

    listed = found = "statistic"

    def _values(self, selection: Selection) -> NDArray[Any]:
        (layout, name, leaves), snapshot = selection, self._snapshot
        if name in layout.classes:
            found = np.empty(len(leaves), object)
            for k, leaf in enumerate(leaves.tolist()):
                classes, results = snapshot.memories[leaf, name].reshape(-1, 2).T
                index = classes if (classes % 1).any() else classes.astype(np.int64)
                found[k] = pd.Series(results, index, name=name or None)
            return found
        if (saved := snapshot.saved("measures", selection)) is not None:
            return saved
        cells, rows = snapshot.cells[layout.kind], self._catalog.rows(leaves)
        callables = snapshot.callables[layout.kind]
        t, elapsed = snapshot.times(leaves)
        values = evaluate(layout.measures[name], lambda k: cells[rows, k], t, callables, elapsed)
        return np.broadcast_to(values, leaves.shape)


class Counts(ByPath):
    """How often each event has fired."""

    listed = found = "event"

    def __init__(self, catalog: Catalog, counts: list[NDArray[np.int64]]) -> None:
        super().__init__(catalog)
        self._counts = counts

    def _values(self, selection: Selection) -> NDArray[Any]:
        layout, name, leaves = selection
        return self._counts[layout.kind][self._catalog.rows(leaves), layout.events[name]]
