"""How a run's code is executed, which follows the work that its program has done so far.

It may begin in CPython, go on as machine code in which the loop and each kind are compiled apart,
and end with all of them compiled as one. No step changes a number.
"""

from __future__ import annotations

import math
from enum import IntEnum

from ..program.kind import KindCode
from ..program.program import Program
from .compiled.machine import Constants
from .core import populations, signals
from .core.records import Kind, World
from .interpreted.namespace import ROUTINES, routines
from .populations import FEWEST
from .settings import Settings
from .world import distinct_kinds, kind_fields


class Tier(IntEnum):
    INTERPRETED, APART, AS_ONE = range(3)


LONG = 50_000
"""The work after which `compiled="auto"` compiles. CPython takes about as long over it as LLVM."""
VERY_LONG = {True: 3_000_000, "auto": 20_000_000}
"""The work after which the loop is compiled anew, for just this program."""
LARGEST = 3000
"""Lines of code for events. More would take longer to compile again than is likely to be won."""


def building_work(program: Program) -> int:
    """What it costs CPython to build the records of a run, in the loop's units of work."""
    size = len(program.catalog.kind_of) + sum(
        each.founders + FEWEST for each in program.populations
    )
    return 20 + 10 * size + len(program.channels.channels["rank"]) // 2


def tier_of(program: Program, settings: Settings) -> tuple[Tier, float]:
    """The tier that its work has earned, and the work that is left until the next."""
    compiled, work = settings.compiled, program.work
    if compiled is False or (compiled == "auto" and work < LONG):
        return Tier.INTERPRETED, LONG - work if compiled else math.inf
    if program.groups:  # whose time goes into loops over lanes, which would gain nothing
        return Tier.APART, math.inf
    if work < VERY_LONG[compiled]:
        return Tier.APART, VERY_LONG[compiled] - work
    if sum(kind.event_lines for kind in distinct_kinds(program)[0]) > LARGEST:
        return Tier.APART, math.inf
    return Tier.AS_ONE, math.inf


def _is_short(kind: KindCode) -> bool:
    return kind.series_lines < 100 and not kind.defers


def constants_of(program: Program) -> Constants:
    """All that the loop reads and that no run of this program can change."""
    kinds = distinct_kinds(program)[0]
    # A long series gains nothing from being inlined.
    names = [x for x in ROUTINES if x != "expand" or all(map(_is_short, kinds))]
    fields = [kind_fields(kind) | routines(kind.source, tuple(names)) for kind in kinds]
    columns = {name: tuple(each[name] for each in fields) for name in fields[0]}
    known = {name: each if len(set(each)) > 1 else each[0] for name, each in columns.items()}
    whole = {"width": program.width, "emit": populations.emit}
    if not program.channels.routes:
        whole |= {"emit": signals.emit, "id_unit": 0.0, "n_populations": 0}
    if len(program.catalog.kind_of) == 1:  # any other number of instances stays data
        whole["size"] = 1
    return (
        *(((Kind, name), value) for name, value in known.items()),
        *(((World, name), value) for name, value in whole.items()),
    )
