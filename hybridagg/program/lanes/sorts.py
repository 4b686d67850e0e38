"""Sorts the members of large groups, and follows what a jump of one sort can change in others."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import sympy

from ...conventions import ALARMS, INFORMS, TURNS
from ...model.contacts import COUNT
from ...model.symbols import t
from ...structure.levels import Indices
from ...structure.wiring import Wiring
from ..form.actions import REMOVE
from ..form.flows import Method
from ..form.form import Form, Rule
from ..form.parts import Parts, reach
from ..passes.ends import Ends, Linked
from ..passes.lowering import Recipe, lower
from ..passes.member import Participant, flowing_states
from ..passes.sensitivities import Differentiation

Quantity = tuple[Any, ...]
"""A sort's number and one of its cells or names; and then "rate", if it is the rate of that."""
Graph = dict[Quantity, list[Quantity]]


class Sort(NamedTuple):
    """Leaves that share a template."""

    leaves: Indices
    method: Method
    form: Form
    member: Participant
    ends: Ends

    def output(self, name: str) -> int:
        """Its place among the ports of a leaf."""
        return self.member.outputs[name]

    def input(self, name: str) -> int:
        return len(self.member.outputs) + self.member.inputs[name.removesuffix(COUNT)]


def _reach(graph: Graph, start: Iterable[Quantity]) -> set[Quantity]:
    return reach(start, lambda node: graph.get(node, ()))


class Sorts:
    """Of some whole groups. Leaves with different `labels` cannot share code.

    A label's remainder by the number of `methods` is its method.
    """

    def __init__(
        self,
        wiring: Wiring,
        leaves: Indices,
        labels: Indices,
        methods: list[Method],
        removable: Parts,
    ) -> None:
        self.wiring = wiring
        links = wiring.links.taken(np.isin(wiring.leaf_of[wiring.links.targets], leaves))
        self.links = links
        senders, receivers = wiring.leaf_of[links.origins], wiring.leaf_of[links.targets]
        # A held input takes signals where it has no link. A sum without any is simply 0.
        is_held = np.zeros((len(labels), wiring.contact_of.max() + 1), bool)
        is_open = np.isin(np.arange(len(wiring.leaf_of)), wiring.sum_ports)
        is_open[wiring.channels.targets], is_open[links.targets] = False, True
        ports = np.flatnonzero(is_open)
        is_held[wiring.leaf_of[ports], wiring.contact_of[ports]] = True
        keys = np.column_stack([labels, is_held])[leaves]
        keys, numbers = np.unique(keys, axis=0, return_inverse=True)
        self.sort_of = np.full(len(labels), -1)
        self.sort_of[leaves] = numbers.ravel()
        groups = [leaves[numbers.ravel() == k] for k in range(len(keys))]
        self._models = [wiring.aggregates[wiring.flat.models[own[0]]] for own in groups]
        names = [[*model.outputs, *model.inputs] for model in self._models]
        ends = self.sort_of[senders], links.origins, self.sort_of[receivers], links.targets
        columns = [wiring.contact_of[x] if k % 2 else x for k, x in enumerate(ends)]
        self.joins = [
            (i, names[i][output], j, names[j][contact])
            for i, output, j, contact in np.unique(np.column_stack(columns), axis=0).tolist()
        ]
        """A sender's sort and output, and a receiver's sort and input."""
        self._self_linked = set(self.sort_of[senders[senders == receivers]].tolist())
        moving, shown = self._moving(), {join[:2] for join in self.joins}
        crowds = self.sort_of[wiring.leaf_of[wiring.crowd_ports]]
        counted = {(j, contact) for i, _, j, contact in self.joins if i in crowds}
        self.sorts: list[Sort] = []
        for k, (own, key, model) in enumerate(zip(groups, keys, self._models, strict=True)):
            inputs = tuple(names[k][contact] for contact in np.flatnonzero(key[1:]))
            inputs += tuple(name + COUNT for name in inputs if (k, name) in counted)
            outputs = tuple(name for name in model.outputs if (k, name) in shown)
            linked = Ends(Linked(inputs, tuple(x for x in inputs if (k, x) in moving), outputs))
            method = methods[key[0] % len(methods)]
            recipe = Recipe(
                ((model, wiring.passed[wiring.passed_of[own[0]]]),), (), method, removable
            )
            form, (member,) = lower(recipe, [], Differentiation(0, frozenset(), 1), linked)
            self.sorts.append(Sort(own, method, form, member, linked))
        self.turnover = ALARMS if any(sort.ends.notices for sort in self.sorts) else INFORMS
        """How far a birth or a removal reaches."""
        self._affects = self._graph()
        self._read = [_read_by_rules(sort) for sort in self.sorts]

    def _moving(self) -> set[Quantity]:
        """By sort and name, all that can change between jumps."""
        graph: Graph = {}
        for i, output, j, contact in self.joins:
            for symbol in self._models[i].outputs[output].value.free_symbols:
                graph.setdefault((t,) if symbol is t else (i, symbol.name), []).append((j, contact))
        flowing = [(k, x.name) for k, each in enumerate(self._models) for x in flowing_states(each)]
        return _reach(graph, [(t,), *flowing])

    def _slope(self, k: int, cell: sympy.Symbol) -> Quantity:
        cells = [own for own in self.sorts[k].ends.inputs.values() if cell in own[:-1]]
        return (k, cells[0][cells[0].index(cell) + 1]) if cells else (k, cell, "rate")

    def _graph(self) -> Graph:
        """From each cell and each rate, to the inputs, slopes and rates that jump when it does."""
        graph: Graph = {}
        for k, sort in enumerate(self.sorts):
            for state, rate in sort.form.rates.items():
                for symbol in rate.free_symbols:
                    graph.setdefault((k, symbol), []).append((k, state, "rate"))
        for i, output, j, contact in self.joins:
            value, *slopes = [(j, cell) for cell in self.sorts[j].ends.inputs[contact][:2]]
            for symbol in self.sorts[i].ends.shown[output].free_symbols:
                graph.setdefault((i, symbol), []).extend([value, *slopes])
                graph.setdefault(self._slope(i, symbol), []).extend(slopes)
        return graph

    def spread(self, k: int, rule: Rule) -> int:
        """How far a firing reaches, as one of the levels in `conventions`."""
        sort, reached = self.sorts[k], _reach(self._affects, [(k, x) for x in rule.writes])
        if REMOVE in rule.actions:
            return self.turnover
        cells = [node for node in reached if len(node) == 2]
        if any(cell in self.sorts[j].ends.notices for j, cell in cells):
            return ALARMS
        if any(cell in self._read[j] for j, cell in cells):
            return INFORMS
        turns = len(reached) > len(rule.writes) or not rule.writes.isdisjoint(sort.form.rates)
        return TURNS * turns

    def _comes_back(self, k: int, cell: sympy.Symbol) -> set[Quantity]:
        """What a jump of a cell may change in the same instance, by way of links.

        That takes two links, or one that leads from an instance to itself.
        """
        reached = [(k, cell)]
        for _ in range(1 if k in self._self_linked else 2):
            own = [node for each in reached for node in self._affects.get(each, ()) if node[2:]]
            onward = [node for each in reached + own for node in self._affects.get(each, ())]
            reached = list({node for node in onward if not node[2:]})
        return _reach(self._affects, reached)

    def needs_one_form(self, k: int) -> bool:
        """Noise and `ha.past` do, and so does sliding that involves a link."""
        form, ends = self.sorts[k].form, self.sorts[k].ends
        fed = ends.cells
        for surface in [each for each in ends.surfaces if each.jumps]:
            reached = self._comes_back(k, surface.selector)
            read = surface.residual.free_symbols
            rates = sympy.Tuple(*(form.rates[x] for x in read & form.rates.keys()))
            if any((k, cell) in reached for cell in fed & (read | rates.free_symbols)):
                return True
            is_shown = any(value.has(surface.selector) for value in ends.shown.values())
            if rates.has(surface.selector) and (is_shown or fed & read & form.rates.keys()):
                return True
        return bool(form.noise or form.lags)

    def has_feedback(self) -> bool:
        """Whether some state's rate depends on that state, by whatever way."""
        graph = {node: list(onward) for node, onward in self._affects.items()}
        for k, sort in enumerate(self.sorts):
            for state in sort.form.rates.keys() - sort.ends.cells:
                graph.setdefault((k, state, "rate"), []).append((k, state))
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError:
            return True
        return False


def _read_by_rules(sort: Sort) -> set[sympy.Symbol]:
    """The inputs that a firing may read."""
    inputs = {cells[0] for cells in sort.ends.inputs.values()}
    formulas = []
    for rule in sort.form.rules:
        formulas += [rule.condition, *rule.jump.values(), *rule.sent]
        for action in [*rule.offered, *rule.calls, *rule.actions]:
            formulas += [action.condition, *action.formulas]
    return inputs if sort.form.scripts else inputs & sympy.Tuple(*formulas).free_symbols
