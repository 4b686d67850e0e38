"""Gives a kind the code that is made only once a run needs it, as the implicit method is."""

from __future__ import annotations

import numpy as np

from ..conventions import BENDS, COLLOCATION, SERIES, SLOPES, TAPE
from ..program.codegen.tables import Tables
from ..program.kind import KindCode
from .core.implicit import radau, stiffness
from .core.implicit.records import Collocation, StageTape
from .core.records import Kind, World
from .interpreted.memory import Memory
from .interpreted.namespace import routines


def give_tape(memory: Memory, kind: Kind, code: KindCode) -> None:
    stages = code.stages
    lists = stages.lists | {
        "jacobian": np.zeros(len(stages.pattern) + 1),
        "vectors": np.zeros(2 * stages.n),
    }
    fields = {name: memory.vector(each) for name, each in lists.items()}
    fields |= stages.numbers | {"registers": memory.lanes(stages.constants)}
    memory.attach(kind, "stage_tape", memory.record(StageTape, **fields))
    kind.has_tape = True


def give_collocation(memory: Memory, kind: Kind, code: KindCode) -> None:
    lists, n = code.stages.collocation[0], code.stages.n
    lists = lists | {"floors": np.zeros(n)}
    fields = {name: memory.vector(each) for name, each in lists.items()}
    counts = {"factors": len(lists["columns"]), "stages": n, "unknowns": n}
    fields |= {name: memory.lanes(np.zeros(count)) for name, count in counts.items()}
    memory.attach(kind, "collocation", memory.record(Collocation, **fields))
    kind.has_collocation = True


def give_series(memory: Memory, kind: Kind, code: KindCode) -> None:
    tape = code.series[1]
    memory.attach(kind, "tape", memory.vector(tape.words, np.int64))
    memory.attach(kind, "registers", memory.vector(tape.registers, float))
    kind.has_series = True


def give_slopes(memory: Memory, kind: Kind, code: KindCode) -> None:
    _lengthen_tables(memory, kind, code.by_slope[1])
    kind.has_slopes = True


def give_bends(memory: Memory, kind: Kind, code: KindCode) -> None:
    _lengthen_tables(memory, kind, code.by_bend[1])
    kind.has_bends = True


def _lengthen_tables(memory: Memory, kind: Kind, tables: Tables) -> None:
    memory.attach(kind, "table", memory.vector(tables.words, np.int64))
    memory.attach(kind, "constants", memory.vector(tables.constants, float))


GIVERS = {TAPE: give_tape, COLLOCATION: give_collocation, SERIES: give_series}
GIVERS |= {SLOPES: give_slopes, BENDS: give_bends}


def equip_as_before(memory: Memory, kind: Kind, code: KindCode) -> None:
    """With all that earlier runs have needed. Having it changes no step."""
    parts = {"series": SERIES, "by_slope": SLOPES, "by_bend": BENDS, "stages": TAPE}
    for name in [name for name in parts if name in vars(code)]:
        GIVERS[parts[name]](memory, kind, code)
    if "stages" in vars(code) and "collocation" in vars(code.stages):
        give_collocation(memory, kind, code)


def bind_equipment(memory: Memory, world: World, kind: Kind, code: KindCode) -> None:
    if kind.has_series:
        memory.bind(kind, routines(code.series[0], ("expand",)))
    if kind.has_slopes:
        memory.bind(kind, routines(code.by_slope[0], ("by_slope",)))
    if kind.has_bends:
        memory.bind(kind, routines(code.by_bend[0], ("by_bend",)))
    if kind.has_tape:
        memory.bind(world, {"review": stiffness.review})
        memory.bind(kind, routines(code.stages.source, ("function",)))
    if kind.has_collocation:
        memory.bind(world, {"collocate": radau.collocate})
        memory.bind(kind, routines(code.stages.collocation[1], ("along",)))
