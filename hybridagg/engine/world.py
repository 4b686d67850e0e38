"""Builds the records of a run from a program, in either kind of memory."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ..conventions import ORDER, TAYLOR, timer_layout
from ..program.form.form import Form
from ..program.kind import Kind as KindCode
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


def _patience(form: Form) -> int:
    """With an `on_zeno`, few firings may be wasted before it is called."""
    return 3 if form.zeno_timers else 1000


def kind_fields(kind: KindCode) -> dict[str, int]:
    """The numbers in a kind's record that follow from its code."""
    form = kind.form
    n_dues, n_bounds = timer_layout(form.n_timers)
    return {
        "reviewed": kind.method == "auto" and any(flow.method == TAYLOR for flow in kind.flows),
        "collocates": kind.collocates,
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


def blank_parts(memory: Memory, kind: KindCode, count: int) -> dict[str, References]:
    """The lists that all instances of a kind begin with. `populations._take_slot` renews them."""
    form = kind.form
    return {
        "series": memory.numbers(np.zeros((count, len(form.rates) * kind.terms))),
        "scales": memory.numbers(np.zeros((count, 2 * len(form.rates) * kind.collocates))),
        "guards": memory.records(
            Guard, count, len(kind.curved), curved=np.tile(kind.curved, count)
        ),
        "dues": memory.numbers(np.full((count, sum(timer_layout(form.n_timers))), math.inf)),
        "timers": memory.records(Timer, count, form.n_timers),
        "queues": memory.records(Buffer, count, form.n_queues),
        "counts": memory.numbers(np.zeros((count, len(form.events)), np.int64)),
        "firsts": memory.numbers(np.full((count, len(form.events)), np.nan)),
    }


class WorldParts:
    """References to the parts of a world that Python comes back to."""

    def __init__(
        self, memory: Memory, program: Program, settings: Settings, kept: Kept, cells: list[Matrix]
    ) -> None:
        """A later run may get other `cells` and another key, so nothing else here follows those."""
        self.kinds = memory.references(len(program.kinds))
        self.cells: list[References] = []
        self.counts: list[References] = []
        self.firsts: list[References] = []
        aggregates = self._aggregates(memory, program, settings, cells, kept)
        size, channels = len(kept.traced), program.channels

        def numbers(values: ArrayLike, dtype: type = float) -> Reference:
            return memory.numbers(np.array([values], dtype))[0]

        def room(count: int, dtype: type = float) -> Reference:
            return memory.numbers(np.zeros((1, count), dtype))[0]

        due = np.zeros(size + 1)
        due[size] = math.inf
        buffers = ("signals", "values", "delayed", "arrivals", "event_log", "signal_log")
        stores_times = any(kind.stores_times for kind in program.kinds)
        self.world = memory.record(
            World,
            aggregates=aggregates,
            **group_records(memory, program, kept.traced),
            agenda=memory.records(AgendaEntry, 1, size + 1, due=due, aggregate=np.arange(size + 1))[
                0
            ],
            active=room(size, int),
            ports=memory.records(Fanout, 1, len(kept.ports), **channels.ports, logged=kept.ports)[
                0
            ],
            channels=memory.records(
                Channel, 1, len(channels.channels["rank"]), **channels.channels
            )[0],
            field_maps=numbers(channels.field_maps, int),
            attachments=numbers(channels.attachments),
            curves=room(max(len(kind.conditions.guards) * kind.terms for kind in program.kinds)),
            work=room(3 * (ORDER + 1)),
            signal=room(program.width),
            outgoing=room(program.width),
            arguments=room(max(max(kind.arities, default=1) for kind in program.kinds) + 1),
            **{name: memory.record(Buffer, is_log=name.endswith("log")) for name in buffers},
            patience=min(
                *(_patience(kind.form) for kind in program.kinds), settings.max_firings + 1
            ),
            log_rtol=math.log2(settings.rtol) - 1.0,
            log_atol=math.log2(max(settings.atol, 2.0**-900)),
            key=settings.key,
            time_error=4.0 * EPSILON * abs(settings.t0) if stores_times else 0.0,
            warmup=settings.warmup,
            n_channels=len(channels.channels["rank"]),
            t0=settings.t0,
            t0_low=residue(settings.t0),
            dt=settings.dt or math.inf,
            noise_tol=settings.noise_tol,
            rtol=settings.rtol,
            atol=settings.atol,
            max_step=settings.max_step,
            size=size,
            width=program.width,
        )

    def _aggregates(
        self, memory: Memory, program: Program, settings: Settings, cells: list[Matrix], kept: Kept
    ) -> Reference:
        size = len(kept.traced)
        names = (
            "kind",
            "z",
            "series",
            "scales",
            "guards",
            "dues",
            "timers",
            "queues",
            "streams",
            "counts",
            "firsts",
            "logged",
        )
        codes = distinct_kinds(program)[1]
        columns = {name: memory.references(size) for name in names}
        for number, (kind, instances) in enumerate(
            zip(program.kinds, program.instances, strict=True)
        ):
            form, count = kind.form, len(instances)
            self.kinds[number] = memory.record(
                Kind,
                events=memory.numbers(np.array([[rule.event for rule in form.rules]], np.int64))[0],
                constants=memory.numbers(np.array([kind.tables.constants], float))[0],
                table=memory.numbers(np.array([kind.tables.words], np.int64))[0],
                number=codes[number],
                tape=memory.numbers(np.array([kind.tape.words], np.int64))[0],
                registers=memory.numbers(np.array([kind.tape.registers], float))[0],
                trace=memory.record(Buffer, is_log=True),
                patience=min(_patience(form), settings.max_firings + 1),
                **kind_fields(kind),
                **lag_records(memory, kind),
            )
            equip_as_before(memory, memory.view(Kind, self.kinds[number]), kind)
            self.cells.append(memory.numbers(cells[number].copy()))
            parts = blank_parts(memory, kind, count)
            self.counts.append(parts["counts"])
            self.firsts.append(parts["firsts"])
            parts |= {
                "kind": self.kinds[number],
                "z": self.cells[-1],
                "streams": memory.numbers(program.streams[number].copy()),
                "logged": memory.numbers(kept.events_of(number, instances, len(form.events))),
            }
            while parts:  # each is let go at once, since with a million instances they are large
                name, part = parts.popitem()
                columns[name][instances] = part
        order = np.arange(size)
        return memory.records(
            Aggregate,
            1,
            size,
            **columns,
            pace=memory.singles(Pace, size),
            number=order,
            origin=order,
            label=order,
            place=order,
            lane=lane_numbers(program) if program.groups else -1,
            first_port=program.first_ports,
            traced=kept.traced,
        )[0]

    def follow(self, memory: NativeMemory) -> None:
        """After native memory was copied, point into the copy."""
        self.world, self.kinds = memory.moved(self.world), memory.moved(self.kinds)
        for rows in (self.cells, self.counts, self.firsts):
            rows[:] = map(memory.moved, rows)
