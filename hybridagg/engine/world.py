"""Builds the records of a run from a program, in either kind of memory."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ..conventions import ORDER, TAYLOR, timer_layout
from ..program.form.form import Form
from ..program.kind import KindCode
from ..program.lanes.template import Template
from ..program.program import Program
from .compiled.memory import NativeMemory
from .core.clock import EPSILON, residue
from .core.records import (
    AgendaEntry,
    Aggregate,
    Buffer,
    Channel,
    Fanout,
    Guard,
    Kind,
    Pace,
    Timer,
    World,
)
from .equipment import equip_as_before
from .histories import lag_records
from .interpreted.memory import Memory, Reference, References
from .lanes import group_records, lane_numbers
from .recording import Kept, Matrix
from .settings import Settings

_AS_SET = ("key", "t0", "warmup", "noise_tol", "rtol", "atol", "max_step")
"""The settings that the world holds as they are."""


def _patience(form: Form, settings: Settings) -> int:
    """With an `on_zeno`, few firings may be wasted before it is called."""
    return min(3 if form.zeno_timers else 1000, settings.max_firings + 1)


def kind_fields(kind: KindCode) -> dict[str, int]:
    """The numbers in a kind's record that follow from its code."""
    form = kind.form
    n_dues, n_bounds = timer_layout(form.n_timers)
    return {
        "reviewed": kind.method == "auto" and any(flow.method == TAYLOR for flow in kind.flows),
        "collocates": kind.collocates,
        "has_root": any(flow.has_root for flow in kind.flows),
        "defers": kind.defers,
        "first_late": kind.first_late,
        "linked": isinstance(kind, Template),
        "noisy": bool(form.noise),
        "has_curved": any(kind.curved),
        "n_flowing": len(form.rates),
        "n_traced": kind.cells.n_traced,
        "n_guards": len(kind.conditions.guards),
        "n_timers": form.n_timers,
        "n_lags": len(form.lags),
        "first_bound": n_dues if n_bounds else 0,
        "n_streams": len(form.streams),
        "terms": kind.terms,
    }


def distinct_kinds(program: Program) -> tuple[list[KindCode], list[int]]:
    """One of each set of kinds that differ only in their data, and for each kind its set."""
    keys = [(kind.source, *kind_fields(kind).values()) for kind in program.kinds]
    kinds = dict(zip(keys, program.kinds, strict=True))
    numbers = {key: number for number, key in enumerate(kinds)}
    return [*kinds.values()], [numbers[key] for key in keys]


def blank_parts(memory: Memory, kind: KindCode, count: int) -> Iterator[tuple[str, References]]:
    """The lists that all instances of a kind begin with. `populations._take_slot` renews them."""
    form, curved = kind.form, np.tile(kind.curved, count)
    yield "series", memory.numbers(np.zeros((count, len(form.rates) * kind.terms)))
    yield "scales", memory.numbers(np.zeros((count, 2 * len(form.rates) * kind.collocates)))
    yield "guards", memory.records(Guard, count, len(kind.curved), curved=curved)
    yield "dues", memory.numbers(np.full((count, sum(timer_layout(form.n_timers))), math.inf))
    yield "timers", memory.records(Timer, count, form.n_timers)
    yield "queues", memory.records(Buffer, count, form.n_queues)
    yield "counts", memory.numbers(np.zeros((count, len(form.events)), np.int64))
    yield "firsts", memory.numbers(np.full((count, len(form.events)), np.nan))
    yield "pace", memory.singles(Pace, count)


def _kind_record(memory: Memory, kind: KindCode, number: int, settings: Settings) -> Reference:
    record = memory.record(
        Kind,
        events=memory.vector([rule.event for rule in kind.form.rules], np.int64),
        constants=memory.vector(kind.tables.constants, float),
        table=memory.vector(kind.tables.words, np.int64),
        tape=memory.vector(kind.tape.words, np.int64),
        registers=memory.vector(kind.tape.registers, float),
        trace=memory.record(Buffer, is_log=True),
        number=number,
        patience=_patience(kind.form, settings),
        **kind_fields(kind),
        **lag_records(memory, kind),
    )
    equip_as_before(memory, memory.view(Kind, record), kind)
    return record


def _work_space(memory: Memory, program: Program) -> dict[str, Reference]:
    """The world's lists and buffers that begin empty."""
    kinds = program.kinds
    lengths = {
        "curves": max(len(kind.conditions.guards) * kind.terms for kind in kinds),
        "work": 3 * (ORDER + 1),
        "signal": program.width,
        "outgoing": program.width,
        "arguments": max(max(kind.arities, default=1) for kind in kinds) + 1,
    }
    buffers = ("signals", "values", "delayed", "arrivals", "event_log", "signal_log")
    return {
        "active": memory.vector(np.zeros(len(program.catalog.kind_of), np.int64)),
        **{name: memory.vector(np.zeros(length)) for name, length in lengths.items()},
        **{name: memory.record(Buffer, is_log=name.endswith("log")) for name in buffers},
    }


class WorldParts:
    """References to the parts of a world that Python comes back to."""

    def __init__(
        self, memory: Memory, program: Program, settings: Settings, kept: Kept, cells: list[Matrix]
    ) -> None:
        """A later run may get other `cells` and another key, so nothing else here follows those."""
        self.kinds = memory.references(len(program.kinds))
        for number, code in enumerate(distinct_kinds(program)[1]):
            self.kinds[number] = _kind_record(memory, program.kinds[number], code, settings)
        self.cells = [memory.numbers(each.copy()) for each in cells]
        self.counts: list[References] = []
        size, channels = len(kept.traced), program.channels
        n_channels = len(channels.channels["rank"])
        stores_times = any(kind.stores_times for kind in program.kinds)
        due = np.append(np.zeros(size), math.inf)
        self.world = memory.record(
            World,
            aggregates=self._aggregates(memory, program, kept),
            agenda=memory.table(AgendaEntry, size + 1, due=due, aggregate=np.arange(size + 1)),
            ports=memory.table(Fanout, len(kept.ports), **channels.ports, logged=kept.ports),
            channels=memory.table(Channel, n_channels, **channels.channels),
            field_maps=memory.vector(channels.field_maps, np.int64),
            attachments=memory.vector(channels.attachments, float),
            **group_records(memory, program, kept.traced),
            **_work_space(memory, program),
            **{name: getattr(settings, name) for name in _AS_SET},
            patience=min(_patience(kind.form, settings) for kind in program.kinds),
            log_rtol=math.log2(settings.rtol) - 1.0,
            log_atol=math.log2(max(settings.atol, 2.0**-900)),
            time_error=4.0 * EPSILON * abs(settings.t0) if stores_times else 0.0,
            t0_low=residue(settings.t0),
            dt=settings.dt or math.inf,
            n_channels=n_channels,
            size=size,
            width=program.width,
        )

    def _aggregates(self, memory: Memory, program: Program, kept: Kept) -> Reference:
        """It is filled field by field, since with a million instances each column is large."""
        table = memory.table(
            Aggregate,
            len(kept.traced),
            **dict.fromkeys(("number", "origin", "label", "place"), np.arange(len(kept.traced))),
            lane=lane_numbers(program) if program.groups else -1,
            first_port=program.first_ports,
            traced=kept.traced,
        )
        for k, (kind, instances) in enumerate(zip(program.kinds, program.instances, strict=True)):
            logged = kept.events_of(k, instances, len(kind.form.events))
            memory.assign(table, "kind", instances, self.kinds[k : k + 1])
            memory.assign(table, "z", instances, self.cells[k])
            memory.assign(table, "streams", instances, memory.numbers(program.streams[k].copy()))
            memory.assign(table, "logged", instances, memory.numbers(logged))
            for name, part in blank_parts(memory, kind, len(instances)):
                memory.assign(table, name, instances, part)
                self.counts += [part] * (name == "counts")
        return table

    def follow(self, memory: NativeMemory) -> None:
        """After native memory was copied, point into the copy."""
        self.world, self.kinds = memory.moved(self.world), memory.moved(self.kinds)
        for rows in (self.cells, self.counts):
            rows[:] = map(memory.moved, rows)
