"""Builds the records of a run's populations, and gives them more slots as they grow."""

from __future__ import annotations

import math

import numpy as np

from ..conventions import timer_layout
from ..model.symbols import ID
from ..model.values import check_assumptions
from ..program.populations import PopulationPlan
from ..program.program import Program
from ..structure.overrides import read_overrides
from .core.records import AgendaEntry, Aggregate, Buffer, Life, Population, Route, World
from .interpreted.memory import Memory
from .lanes import widen
from .recording import Kept
from .settings import Settings
from .world import blank_parts

FEWEST = 16
"""Slots at the start."""
SLAB = 2**15
"""They double up to so many. Then they grow by that, or by a sixteenth, unless they are lanes."""


class Overcrowded(Exception):
    """A population would pass `max_members`."""


class Pools:
    """The slots of all populations. How they grow depends on nothing but the run itself."""

    def __init__(self, program: Program, settings: Settings, kept: Kept) -> None:
        self.program, self.settings, self.kept = program, settings, kept
        self.plans = list(program.groups)
        """Of the groups, with as many lanes as their populations have slots."""
        self.history: list[int] = []
        """The population that each enlargement of this run was for."""
        self._first_plans = self.plans

    def open(self, memory: Memory, world: World) -> None:
        """Add to a new world what its routes and its populations need."""
        program, size = self.program, world.size
        if not program.channels.routes:
            return
        routes = memory.table(Route, world.n_channels, **program.channels.routes)
        memory.attach(world, "routes", routes)
        memory.attach(world, "lives", memory.table(Life, size))
        world.next_label, world.n_populations = size, len(program.populations)
        # A rank is below the number of channels, so a float has these bits left for an id.
        world.id_unit = 2.0 ** (world.n_channels.bit_length() - 52)
        self.plans = list(program.groups)
        memory.attach(world, "populations", memory.table(Population, world.n_populations))
        for number, plan in enumerate(program.populations):
            self._describe(memory, world, world.populations[number], plan)
            self._add_slots(memory, world, number, max(plan.founders, FEWEST))
        self._first_plans = list(self.plans)

    def _describe(
        self, memory: Memory, world: World, population: Population, plan: PopulationPlan
    ) -> None:
        catalog, settings = self.program.catalog, self.settings
        layout = catalog.layouts[catalog.layout_of[plan.leaf]]
        form, given = self.program.kinds[layout.kind].form, dict(plan.given)
        for each in read_overrides(catalog.level, settings.parameters, settings.initial, True):
            if each.assumptions is None and plan.leaf in each.targets:
                given.pop(each.name, None)
        for name, values in given.items():
            check_assumptions(name, layout.assumptions.get(name, {}), values)
        keeper, prototype = catalog.aggregate_of[[plan.leaf - 1, plan.leaf]].tolist()
        world.aggregates[prototype].absent = True
        numbers = {
            "keeper": keeper,
            "prototype": prototype,
            "exit_port": plan.exit_port,
            "founders": plan.founders,
            "key": int(self.program.keys[plan.leaf]),
            "n_given": len(given),
            "n_cells": len(self.program.kinds[layout.kind].defaults),
            "n_dues": sum(timer_layout(form.n_timers)),
            "n_queues": form.n_queues,
            "n_events": len(form.events),
            "id_cell": layout.borrowed.get(ID, -1),
            "is_kept": bool(self.kept.traced[prototype] or self.kept.logged[prototype]),
        }
        for name, value in numbers.items():
            setattr(population, name, value)
        lists = {
            "totals": np.zeros(len(form.events), np.int64),
            "given_cells": np.array([layout.settable()[name] for name in given], np.int64),
            "given": np.concatenate([np.zeros(0), *given.values()]),
        }
        for name, values in lists.items():
            memory.attach(population, name, memory.vector(values))
        for name in ("roll", "living", "departed"):
            memory.attach(population, name, memory.record(Buffer, is_log=name == "departed"))

    def enlarge(self, memory: Memory, world: World, number: int) -> None:
        slots = world.populations[number].slots
        if slots >= self.settings.max_members:
            raise Overcrowded
        is_linked = world.aggregates[world.populations[number].prototype].kind.linked
        more = slots if is_linked else min(slots, max(SLAB, slots // 16))
        with memory.until_rewound():
            self._add_slots(memory, world, number, min(more, self.settings.max_members - slots))
        self.history.append(number)

    def repeat(self, memory: Memory, world: World) -> None:
        """Enlarge another world in the same way."""
        history, self.history = self.history, []
        for number in history:
            self.enlarge(memory, world, number)

    def rewind(self, memory: Memory, world: World) -> None:
        if self.history:
            memory.rewind(world)
            memory.forget_growth()
            self.history, self.plans = [], list(self._first_plans)

    def _add_slots(self, memory: Memory, world: World, number: int, count: int) -> None:
        population, catalog = world.populations[number], self.program.catalog
        prototype, slots = np.array([population.prototype]), world.size + np.arange(count)
        kind = int(catalog.kind_of[population.prototype])
        parts = dict(blank_parts(memory, self.program.kinds[kind], count)) | {
            "kind": memory.reference(world.aggregates[population.prototype], "kind"),
            "z": memory.numbers(np.zeros((count, population.n_cells))),
            "streams": memory.numbers(self.program.streams[kind][:1].repeat(count, axis=0)),
            "logged": memory.numbers(self.kept.events_of(kind, prototype, population.n_events)),
        }
        parts["logged"] = parts["logged"].repeat(count)
        own = {"number": slots, "place": slots, "origin": population.prototype, "absent": True}
        chain = np.append(slots[1:], -1)
        more = {
            "aggregates": memory.table(Aggregate, count, **parts, **own),
            "lives": memory.table(Life, count, population=number, next_vacant=chain),
            "agenda": memory.table(AgendaEntry, count, due=math.inf, aggregate=slots + 1),
            "active": memory.vector(np.zeros(count, np.int64)),
        }
        for name, reference in more.items():
            memory.extend(world, name, reference)
        population.vacant, population.slots = world.size, population.slots + count
        world.size += count
        if (lane := world.aggregates[population.prototype].lane) >= 0:
            widen(memory, world, self.plans, world.lanes[lane].batch, population)


def path_of(program: Program, world: World, number: int, member: int = 0) -> str:
    """Of one of the aggregates that are fused into this one, or of a population's member."""
    origin = world.aggregates[number].origin
    path = program.catalog.aggregate_path(program.leaf(origin, member))
    return path if origin == number else f"{path}[{world.lives[number].id:.0f}]"
