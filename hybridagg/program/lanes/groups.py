"""The registers, links and order of work of each large group, as columns for the engine's records.

A batch is the lanes of one template whose inputs are equally deep, an input's depth being the
number of outputs that pass it on directly. A group's registers are `ORDER + 2` planes, one for
each term, and after those the values that stand still. A plane begins with the states and rates.

An input that is the same in all lanes, as a mean field is, is summed for the first and copied to
the others. A population is a batch with lanes to spare, whose inputs are all of that sort. Its
members' outputs are gathered into one total each.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...conventions import CLOCK, COPY, FORMULAS, GATHER, ORDER, SLOPE, SUM
from ...model.contacts import COUNT
from ...structure.levels import Indices
from ...structure.routes import Numbers
from ..algebra.graph import TIME, slot_of
from ..algebra.pulses import EXPONENT, ROOT
from ..algebra.recurrences import ONES, Register
from ..passes.links import in_order
from .sorts import Sort, Sorts
from .template import ZEROS, Template, Watch

Row = dict[str, Any]
"""The fields of a record."""
Rows = list[Row]
UNRANKED = -1e9
"""Plus its depth, when a member whose outputs hold switches is looked at. Others come at -1."""


class BatchPlan(NamedTuple):
    sort_number: int
    sort: Sort
    template: Template
    leaves: Indices
    depths: dict[str, int]
    """By input."""
    places: dict[Register, int]
    size: int
    """The lanes that it has room for."""
    is_population: bool

    def depth_after(self, inputs: Iterable[str]) -> int:
        """Of what reads these inputs."""
        return 1 + max((self.depths[name] for name in inputs), default=-1)


def input_depths(sorts: Sorts) -> Indices:
    """By port. Raises for an algebraic loop."""
    wiring, reads = sorts.wiring, {}
    for sort in sorts.sorts:
        firsts = wiring.flat.first_ports[sort.leaves]
        for name in sort.ends.linked.outputs:
            read = [sort.input(x) for x in sort.ends.passed_on(name) if not x.endswith(COUNT)]
            for first in firsts.tolist() if read else ():
                reads[first + sort.output(name)] = [first + number for number in read]
    passing = sorts.links.taken(np.isin(sorts.links.origins, list(reads)))
    needs: dict[int, list[int]] = {}
    for origin, target in zip(passing.origins.tolist(), passing.targets.tolist(), strict=True):
        needs.setdefault(target, []).extend(reads[origin])
    depths = [0] * len(wiring.leaf_of)
    for port in in_order(needs, wiring.flat.level.port_path):
        depths[port] = 1 + max((depths[each] for each in needs.get(port, ())), default=-1)
    return np.array(depths)


def plan_groups(
    sorts: Sorts, templates: dict[int, Template], heads: Indices, compiled: bool
) -> list[GroupPlan]:
    """`templates` are by sort, and `heads` give each leaf's group, or -1 if it is not in lanes."""
    wiring, depths = sorts.wiring, input_depths(sorts)
    batches: dict[int, list[BatchPlan]] = {}
    for k, template in templates.items():
        sort = sorts.sorts[k]
        leaves = sort.leaves[heads[sort.leaves] >= 0]
        inputs = [name for name in template.inputs if not name.endswith(COUNT)]
        contacts = [*map(sort.input, inputs)]
        ports = np.add.outer(wiring.flat.first_ports[leaves], np.array(contacts, np.int64))
        crowds = np.where(np.isin(leaves, list(wiring.flat.level.populations)), leaves, -1)
        keys = np.column_stack([heads[leaves], crowds, depths[ports]])
        order = np.lexsort(keys.T)
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1):
            head, crowd, *own = keys[rows[0]].tolist()
            deep = dict.fromkeys(template.inputs, -1) | dict(zip(inputs, own, strict=True))
            batch = BatchPlan(k, sort, template, leaves[rows], deep, {}, len(rows), crowd >= 0)
            batches.setdefault(head, []).append(batch)
    shared = _Shared(sorts, templates, compiled)
    return [GroupPlan(shared, own) for _, own in sorted(batches.items())]


class _Shared:
    """What is the same for all groups."""

    def __init__(self, sorts: Sorts, templates: dict[int, Template], compiled: bool) -> None:
        self.sorts, self.wiring = sorts, sorts.wiring
        self.links = sorts.links.taken(np.lexsort((sorts.links.origins, sorts.links.targets)))
        self.weights = self.links.weights
        self.starts = self.links.targets.searchsorted(np.arange(len(self.wiring.leaf_of) + 1))
        self.places = np.zeros(len(self.wiring.leaf_of), np.int64)
        """By port of an output: its register, ..."""
        self.tallies = np.zeros_like(self.places)
        """... and for a population, that of the number of its members."""
        is_exact = all(x.is_polynomial for x in templates.values()) and not sorts.has_feedback()
        self.prefers_series = compiled or is_exact
        rules = {k: template.form.rules for k, template in templates.items()}
        turns = sorted({(x.late, -x.priority) for own in rules.values() for x in own})
        self.first_late = 1 + sum(not late for late, _ in turns)
        self.ranks = {
            k: [0 if x.settles else 1 + turns.index((x.late, -x.priority)) for x in own]
            for k, own in rules.items()
        }
        self.spreads = {k: [sorts.spread(k, rule) for rule in own] for k, own in rules.items()}

    def are_alike(self, rows: Indices, counts: Indices) -> bool:
        """Whether several inputs, with so many of these links each, all get the same sum."""
        if len(counts) < 2 or (counts != counts[0]).any():
            return False
        columns = (x[rows].reshape(len(counts), -1) for x in (self.links.origins, self.weights))
        return all((each == each[0]).all() for each in columns)


class GroupPlan:
    def __init__(self, shared: _Shared, batches: list[BatchPlan]) -> None:
        self.batches, templates = batches, list(dict.fromkeys(x.template for x in batches))
        self.method, self.first_late = templates[0].method, shared.first_late
        self.by_series = self.method == "taylor" or (
            self.method == "auto" and shared.prefers_series and all(x.is_smooth for x in templates)
        )
        for template in templates:
            template.by_series &= self.by_series
        self.least = max(template.least for template in templates)
        self.turnover = shared.sorts.turnover
        self._shared = shared if any(batch.is_population for batch in batches) else None
        self._resized: dict[tuple[int, int], GroupPlan] = {}
        self.is_opaque = any(template.is_opaque for template in templates)
        self.has_sizes = any(template.has_sizes for template in templates)
        self._allot()
        self.sources: list[Indices] = []
        self.weights: list[Numbers] = []
        self.counts: list[Indices] = []
        """Of the links into each input, in each lane."""
        self._n_sums = 0
        self.flows, self.watches = self._schedule(shared)
        self.curves: Rows = []
        self.batch_rows = [self._batch(shared, k, batch) for k, batch in enumerate(batches)]

    def __deepcopy__(self, memo: dict[int, object]) -> GroupPlan:
        return self  # no run changes it

    def resized(self, number: int, size: int) -> GroupPlan:
        """With room for so many lanes in one batch."""
        if (number, size) not in self._resized:
            assert self._shared is not None
            shared, batches = copy.copy(self._shared), [x._replace(places={}) for x in self.batches]
            shared.places, shared.tallies = shared.places.copy(), shared.tallies.copy()
            batches[number] = batches[number]._replace(size=size)
            self._resized[number, size] = GroupPlan(shared, batches)
        return self._resized[number, size]

    def _allot(self) -> None:
        self.size = 0

        def allot(chosen: Callable[[Template], Iterable[Register]]) -> int:
            for batch in self.batches:
                for register in chosen(batch.template):
                    if register not in batch.places:
                        batch.places[register] = self.size
                        self.size += batch.size
            return self.size

        self.n_states = allot(lambda template: template.states)
        allot(lambda template: template.rates)
        self._totals = allot(lambda template: [x for x in template.numbers if x.moves])
        totals = sum(1 + len(x.template.outputs) for x in self.batches if x.is_population)
        self.plane = self._totals + totals
        self.size = self.plane * (ORDER + 2)
        self.rate_sizes = self.size
        allot(lambda template: template.sizes)
        self.widest = max(batch.size for batch in self.batches)
        self.ones, zeros, self.scratch, self.size = (self.size + k * self.widest for k in range(4))
        for batch in self.batches:
            batch.places.update({ONES: self.ones, ZEROS: zeros})
        allot(lambda template: template.numbers)

    def _schedule(self, shared: _Shared) -> tuple[Rows, Rows]:
        """The operations that give the outputs, inputs and rates, and those for the guards."""
        wiring, turns, watches = shared.wiring, [], []
        for batch in self.batches:
            for name, register in batch.template.outputs.items():
                ports = wiring.flat.first_ports[batch.leaves] + batch.sort.output(name)
                shared.places[ports] = batch.places[register] + np.arange(len(ports))
        for number, batch in enumerate(self.batches):
            turns += self._gather(shared, number) if batch.is_population else []
        for number, batch in enumerate(self.batches):
            template, places = batch.template, batch.places
            if (clock := places.get(Register(TIME, True))) is not None:
                turns.append(((-1, 0), [self._operation(CLOCK, number, clock)]))
            for name, (leaf, *slopes) in template.inputs.items():
                turns.append(((batch.depths[name], 1), self._sum(shared, number, name)))
                if slopes and (slope := places.get(Register(slopes[0], True))) is not None:
                    watches.append(
                        self._operation(SLOPE, number, slope, 0, places[Register(leaf, True)])
                    )
            for k, stage in enumerate(template.phases[:-2]):
                turns.append(((batch.depth_after(stage.inputs), 0), self._stage(number, k)))
            watches += self._stage(number, len(template.phases) - 2)
        return [row for _, rows in sorted(turns, key=lambda x: x[0]) for row in rows], watches

    def _gather(self, shared: _Shared, number: int) -> list[tuple[tuple[int, int], Rows]]:
        """Each total, with its turn: after the stage that makes its output, and before the sums."""
        batch, first_ports = self.batches[number], shared.wiring.flat.first_ports
        sort, leaf, size = batch.sort, batch.leaves[0], self._totals
        # The keeper's own count lags by a round, so links read this one in place of its output.
        shared.places[first_ports[leaf - 1] + 1] = size
        turns = [((-1, 0), [self._operation(GATHER, number, size, 0, self.ones)])]
        for total, (name, register) in enumerate(batch.template.outputs.items(), size + 1):
            port = first_ports[leaf] + sort.output(name)
            shared.places[port], shared.tallies[port] = total, size
            depth = batch.depth_after(sort.ends.passed_on(name))
            row = self._operation(GATHER, number, total, 0, batch.places[register])
            turns.append(((depth, 1), [row]))
        self._totals += len(turns)
        return turns

    def _sum(self, shared: _Shared, number: int, name: str) -> Rows:
        batch = self.batches[number]
        ports = shared.wiring.flat.first_ports[batch.leaves] + batch.sort.input(name)
        firsts, counts = shared.starts[ports], shared.starts[ports + 1] - shared.starts[ports]
        rows = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        is_shared = batch.is_population or shared.are_alike(rows, counts)
        if is_shared:
            rows, counts = rows[: counts[0]], counts[:1]
        origins = shared.links.origins[rows]
        tallies = np.where(shared.tallies[origins] > 0, shared.tallies[origins], self.ones)
        self.sources.append(tallies if name.endswith(COUNT) else shared.places[origins])
        self.weights.append(np.ones(len(rows)) if name.endswith(COUNT) else shared.weights[rows])
        self.counts.append(counts)
        register = batch.template.register(batch.template.inputs[name][0])
        total = self._operation(SUM, number, batch.places[register], self._n_sums)
        self._n_sums += len(counts)
        copies = [self._operation(COPY, number, batch.places[register])] * is_shared
        return [total | {"count": len(counts), "batch": -1}, *copies]

    def _operation(self, sort: int, number: int, target: int, left: int = 0, right: int = 0) -> Row:
        lanes = {"batch": number, "count": self.batches[number].size}
        places = {"target": target, "left": left, "right": right}
        return {"sort": sort, **lanes, **places, "factor": 1.0, "adds": False}

    def _stage(self, number: int, k: int) -> Rows:
        batch = self.batches[number]
        places, steps = batch.places, batch.template.phases[k].steps
        return [self._operation(FORMULAS, number, 0, number, k)] * bool(steps) + [
            self._operation(x.sort, number, places[target], places[x.left], places[x.right])
            | {"factor": x.factor, "adds": j > 0}
            for target, own in steps.items()
            for j, x in enumerate(own)
        ]

    def _curve(self, batch: BatchPlan, watch: Watch, **more: object) -> None:
        fields = {k: batch.places.get(x, x) for k, x in watch._asdict().items()}
        flags = dict.fromkeys(("is_state", "is_guard", "is_pulse", "is_root", "is_exponent"), False)
        self.curves.append(fields | flags | {"count": batch.size, "flag": 0} | more)

    def _batch(self, shared: _Shared, number: int, batch: BatchPlan) -> Row:
        template, places, ends = batch.template, batch.places, batch.sort.ends
        first_guard, slots = len(self.curves), template.cells.slots
        for watch, flag in zip(template.guards, template.flags, strict=True):
            self._curve(batch, watch, is_guard=True, flag=places[flag])
        for state in template.states:
            self._curve(batch, Watch(state, state), is_state=True)
        for watch in template.shapes:
            self._curve(batch, watch)
        for sort, watch in template.pulses:
            sorts = {"is_root": sort == ROOT, "is_exponent": sort == EXPONENT}
            self._curve(batch, watch, is_pulse=True, **sorts)
        for row in self.curves[first_guard:]:
            row["batch"] = number
        feeds, owned = [], [at for x, at in places.items() if x not in (ONES, ZEROS)]
        for name, own in ends.inputs.items():
            register = template.register(template.inputs[name][0])
            for term, cell in enumerate(own):
                feed = {"cell": slots[cell], "at": places[register], "term": term}
                feed |= {"moves": register.moves, "rule": -1, "incoming": 0, "seen": 0}
                if cell in ends.notices:
                    rule, incoming = ends.notices[cell]
                    feed["rule"] = template.form.rules.index(rule)
                    feed |= {"incoming": slots[incoming], "seen": self.size}
                    owned.append(self.size)
                    self.size += batch.size
                feeds.append(feed)
        cells = np.full(len(slots), -1)
        for register in template.given:
            if register not in (ONES, ZEROS) and (slot := slot_of(register.value)) is not None:
                cells[slot] = places[register]
        polynomials = cells.copy()
        polynomials[[feed["cell"] for feed in feeds if feed["term"]]] = -1
        cells[[feed["cell"] for feed in feeds]] = -1
        selectors = [surface.selector for surface in ends.surfaces]
        switching = [
            batch.depth_after(ends.passed_on(name))
            for name, value in ends.shown.items()
            if value.has(*selectors)
        ]
        return {
            "count": batch.size,
            "owned": owned,
            "n_owned": len(owned),
            "places": [places[register] for register in template.numbers],
            "cells": cells,
            "polynomials": polynomials,
            "n_cells": len(cells),
            "feeds": feeds,
            "n_feeds": len(feeds),
            "ranks": shared.ranks[batch.sort_number],
            "spreads": shared.spreads[batch.sort_number],
            "first_guard": first_guard,
            "sizes_stage": len(template.phases) - 1,
            "turn": UNRANKED + min(switching) if switching else -1.0,
        }
