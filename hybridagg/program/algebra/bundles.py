"""Sorts the operations of a large model into bundles of like ones, which a loop does at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .graph import Node, Value, bundle, lane, walk
from .series import Expansion


class Bundler:
    """Turns each value into a lane of a bundle. `moves` tells those that have a series."""

    def __init__(self, moves: Callable[[Value], bool] = lambda value: False) -> None:
        self.moves = moves
        self._lanes: dict[Value, Value] = {}
        self._wholes: dict[tuple[Value, ...], Value] = {}
        self._turns: dict[Value, int] = {}

    def stands_for(self, whole: Value, values: list[Node]) -> None:
        lanes = tuple(lane(whole, i) for i in range(len(values)))
        self._lanes.update(zip(values, lanes, strict=True))
        self._wholes[lanes] = whole

    def joined(self, values: Iterable[Value]) -> Value:
        """The bundle of values that have been sorted."""
        lanes = tuple(self._lanes.get(value, value) for value in values)
        return self._wholes.get(lanes) or bundle(lanes)

    def sort(self, values: list[Value]) -> list[Value]:
        """Operations are alike if they are of one sort and equally deep, so independent."""
        depths: dict[Value, int] = {}
        groups: dict[tuple[Any, ...], list[Node]] = {}
        for node in walk(values, lambda node: node in self._lanes or node.op in ("read", "lane")):
            moving = [self.moves(arg) for arg in node.args]
            depths[node] = 1 + max(depths.get(arg, 0) for arg in self._leading(node))
            likeness = any(moving), depths[node], node.op, node.args[0] is node.args[-1], *moving
            groups.setdefault(likeness, []).append(node)
        for (has_series, *_), nodes in sorted(groups.items(), key=lambda group: group[0]):
            # Series stay in the order of their states, and the rest take that of their operands.
            # Either way, few lanes need to be gathered.
            if not has_series:
                nodes.sort(key=lambda node: sorted(map(self._place, node.args)))
            operands = map(self.joined, zip(*(node.args for node in nodes), strict=True))
            self.stands_for(Node(nodes[0].op, tuple(operands)), nodes)
        return [self._lanes.get(value, value) for value in values]

    def _leading(self, node: Node) -> Iterable[Value]:
        return [*filter(self.moves, node.args)] or node.args

    def _place(self, value: Value) -> tuple[int, int]:
        value = self._lanes.get(value, value)
        if not isinstance(value, Node) or value.op != "lane":
            return -1, 0
        return self._turns.setdefault(value.args[0], len(self._turns)), value.detail


class BundledExpansion(Expansion):
    """Gives the same series, as lanes of bundles. So each recurrence is written out just once."""

    def __init__(self, rates: Mapping[Node, Value], unit: Value, formulas: list[Value]) -> None:
        super().__init__(rates, unit)
        *leaves, time = rates
        states = [state for state in leaves if self.degree(state) > 0]
        self._bundler = bundler = Bundler(lambda value: self.degree(value) > 0)
        whole = Node("bundle", tuple(states))
        bundler.stands_for(whole, states)
        bundler.sort([*rates.values(), *formulas])
        flow = {whole: bundler.joined(rates[state] for state in states)} if states else {}
        self._bundled = Expansion(flow | {time: rates[time]}, unit)

    def series(self, values: Iterable[Value], order: int) -> list[list[Value]]:
        values = list(values)
        rows = self._bundled.series(self._bundler.sort(values), order)
        return [
            [term if k <= self.degree(value) else 0.0 for k, term in enumerate(row)]
            for value, row in zip(values, rows, strict=True)
        ]
