"""What each path of a model names, as plain data that outlives the model."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError, unknown
from ..model.paths import components_of
from ..model.probes import OWN
from ..structure.levels import NOBODY, Indices, Level, Socket
from ..structure.routes import Routes
from .algebra.graph import Value

MOST_REMEMBERED = 4096


@dataclass
class Layout:
    """The names in one aggregate, and where its kind keeps what they name."""

    kind: int
    first_input: int
    states: dict[str, int]
    parameters: dict[str, int]
    borrowed: dict[str, int]
    aliases: dict[str, str]
    """A queue's name stands for its length."""
    components: dict[str, list[str]]
    assumptions: dict[str, dict[str, bool]]
    definitions: dict[str, Value]
    measures: dict[str, Value]
    slopes: dict[str, Value]
    """These three hold values of the graph."""
    modes: tuple[str, ...]
    events: dict[str, int]
    own_events: list[int]
    """Those that no input triggers."""
    classes: dict[str, int]
    """For each measure by class, the queue that holds its results."""
    stats: dict[str, str]

    def settable(self) -> dict[str, int]:
        """The cells that can be given a value."""
        lengths = self.aliases.values()
        return {
            name: slot for name, slot in self.states.items() if name not in lengths
        } | self.parameters

    def names(self, what: str) -> Mapping[str, Value]:
        match what:
            case "state":
                return self.states
            case "parameter":
                return self.parameters
            case "result":
                return ChainMap(self.measures, self.definitions, self.states)
            case "measure":
                return self.measures
            case "statistic":
                return ChainMap(self.classes, self.measures)
            case "event":
                return self.events
            case "variable":
                return ChainMap(self.definitions, self.states)
        return ChainMap(self.parameters, self.definitions, self.states)


class Shape(NamedTuple):
    """Of a kind's rows in a recording."""

    n_flowing: int
    n_traced: int
    terms: int


class Selection(NamedTuple):
    """One name in some instances that share a layout."""

    layout: Layout
    name: str
    leaves: Indices


@dataclass
class Catalog:
    level: Level
    layouts: list[Layout]
    layout_of: Indices
    aggregate_of: Indices
    """By leaf: the aggregate of the engine that runs it."""
    kind_of: Indices
    row_of: Indices
    """By aggregate: its row among those of its kind."""
    shapes: list[Shape]
    sockets: list[Socket]
    socket_of: Indices
    senders: Indices
    """By port of the engine: the port of the model."""
    routes: Routes

    def __deepcopy__(self, memo: dict[int, object]) -> Catalog:
        return self  # nothing changes it

    def select(self, path: str, what: str) -> tuple[list[Selection], bool]:
        """All that `path` names, and whether it is a pattern. `what` is as `Layout.names` takes."""
        if not isinstance(path, str):
            return self._select(path, what)
        if (found := self._selected.get((path, what))) is None:
            if len(self._selected) >= MOST_REMEMBERED:
                self._selected.clear()
            found = self._selected[path, what] = self._select(path, what)
        return [*found[0]], found[1]

    @functools.cached_property
    def _selected(self) -> dict[tuple[str, str], tuple[list[Selection], bool]]:
        """Many runs of one model are asked for the same paths."""
        return {}

    def _select(self, path: str, what: str) -> tuple[list[Selection], bool]:
        found = self.level.locate(path)
        label = "state or definition" if what in ("variable", "value") else what
        label = "measure" if what == "statistic" else label
        layouts = self.by_layout(found.leaves if found.level.is_leaf else found.leaves[:0])
        is_probe = found.last is None and any(
            OWN in each.names(what) or OWN in each.classes for each, _ in layouts
        )
        name = OWN if is_probe else found.name(label)
        if what == "event" and found.leaves.size and found.leaves[0] + 1 in self.level.populations:
            members = self.layouts[self.layout_of[found.leaves[0] + 1]]
            if name in members.events:  # the prototype counts for all members
                found = found._replace(leaves=found.leaves + 1)
        names = components_of(name, found.level.components)
        selections = []
        groups = list(self.by_layout(found.leaves))
        if found.picked and not groups:  # the name is checked even where there is no member
            prototype = replace(self.level, roster=NOBODY).locate(path).leaves[0]
            groups = [(self.layouts[self.layout_of[prototype]], found.leaves)]
        for layout, leaves in groups:
            known = layout.names(what)
            for each in names or [layout.aliases.get(name, name)]:
                if each not in known and each in layout.classes:
                    raise ModelError(
                        f"{path!r} has a value for each class, which only run.measures and "
                        "steady_state give. For one class, put its condition in weight=."
                    )
                if each not in known:
                    raise unknown(label, name, known, repr(found.level.name))
                selections.append(Selection(layout, each, leaves))
        return selections, found.is_wild or names is not None

    def everything(self, what: str, among: Indices | None = None) -> list[Selection]:
        """A prototype has only events, which count for all its members."""
        leaves = np.arange(len(self.layout_of)) if among is None else among
        if self.level.populations:
            leaves = np.union1d(
                self.with_members(leaves), leaves if what == "event" else leaves[:0]
            )
        groups = self.by_layout(leaves)
        return [
            Selection(layout, name, leaves)
            for layout, leaves in groups
            for name in layout.names(what)
        ]

    def with_members(self, leaves: Indices) -> Indices:
        """With the known members of each prototype in its place."""
        level = self.level
        members = level.n_leaves + np.flatnonzero(np.isin(level.roster.prototypes, leaves))
        return np.append(leaves[~np.isin(leaves, list(level.populations))], members)

    def spans(self, leaves: Indices) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """When each was created and removed. Either is NaN where that does not apply."""
        roster, rows = self.level.roster, leaves - self.level.n_leaves
        spans = np.full((2, len(leaves)), np.nan)
        spans[:, rows >= 0] = roster.created[rows[rows >= 0]], roster.removed[rows[rows >= 0]]
        return spans[0], spans[1]

    def by_layout(self, leaves: Indices) -> Iterator[tuple[Layout, Indices]]:
        numbers = self.layout_of[leaves]
        for number in np.flatnonzero(np.bincount(numbers)):
            yield self.layouts[number], leaves[numbers == number]

    def rows(self, leaves: Indices) -> Indices:
        return self.row_of[self.aggregate_of[leaves]]

    def leaf_paths(self, leaves: Indices) -> list[str]:
        if 10 * len(leaves) < len(self.layout_of):
            return [self.level.leaf_path(leaf) for leaf in leaves.tolist()]
        paths = self.level.leaf_paths()
        return [paths[leaf] for leaf in leaves.tolist()]

    def labels(self, selections: list[Selection]) -> tuple[list[str], Indices]:
        """The paths of selections, aggregate by aggregate, and the order that puts them so."""
        leaves = np.concatenate([np.zeros(0, np.int64), *(each.leaves for each in selections)])
        names = [each.name for each in selections for _ in each.leaves]
        order = np.argsort(leaves, kind="stable")
        heads = self.leaf_paths(leaves[order])
        pairs = zip(heads, order.tolist(), strict=True)
        return [f"{x}.{names[i]}" if x and names[i] else x + names[i] for x, i in pairs], order

    def entry_port(self, contact: str) -> int:
        """The engine's port for an input of the whole model. They are the last of its ports."""
        names = self.level.input_names()
        return len(self.senders) - len(names) + names.index(contact)

    def aggregate_path(self, leaf: int) -> str:
        return self.level.leaf_path(leaf) or self.level.name
