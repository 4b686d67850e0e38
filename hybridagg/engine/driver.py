"""Drives the loop in batches, between which Python can show progress and answer Ctrl-C."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..program.program import Program
from .core import clock, journal, loop, mail
from .core.records import Kind, World
from .interrupts import Interrupts
from .memory import Memory
from .native import NativeMemory
from .noise_step import default_dt
from .recording import Recording, what_to_keep
from .services import Services
from .settings import Settings
from .world import Built

BATCH_SECONDS = 0.05


class Driver:
    def __init__(self, program: Program, settings: Settings) -> None:
        self.program = program
        self.kept = what_to_keep(program.catalog, settings.record)
        self.memory = NativeMemory() if settings.compiled else Memory()
        self.built = Built(self.memory, program, settings, self.kept)
        self.services = Services(program, self.memory, settings)
        self.sent: list[list[float]] = []
        """The x-message, as rows of the signal log."""
        self.midway = False
        """Whether the loop was left by an exception, and so cannot be resumed."""
        self._bind()
        self.dt: float | None = (
            settings.dt if any(kind.form.noise for kind in program.kinds) else None
        )

    def _bind(self) -> None:
        self.world: World = self.memory.view(World, self.built.world)
        for reference, kind in zip(self.built.kinds, self.program.kinds, strict=True):
            self.memory.bind_kind(self.memory.view(Kind, reference), kind.source)
        self.services.bind(self.world)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "world"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self.memory, NativeMemory):
            self.built.follow(self.memory)
        self._bind()

    def begin(self) -> None:
        self._run(loop.BEGIN)

    def _run(self, task: int) -> int:
        self.midway = True
        done = self.memory.run(self.world, task)
        self.midway = False
        return done

    def elapsed(self, t: float) -> float:
        return clock.elapsed(self.world, t)[0]

    def reached(self) -> float:
        """The elapsed time up to which the state is known."""
        world = self.world
        latest = min(world.agenda[0].due, mail.next_parcel(world), world.until)
        return world.now if world.stopped or world.n_active else max(world.now, latest)

    def send(self, port: int, t: float, values: list[float]) -> None:
        """Have A0 emit on one of its ports at time `t`."""
        world = self.world
        high, low = clock.elapsed(world, t)
        self.sent.append([high, low, port, *values, *[0.0] * (world.width - len(values))])
        channels = world.ports[port]
        if channels.first < channels.end:
            needed = world.parcels.size + mail.PARCEL + world.width
            if needed > world.parcels.capacity:
                self.services.grow(world, world.parcels, needed)
            self.memory.write(world.outgoing, np.array(values))
            world.serial += 1
            mail.post(world, high, low, channels.first, channels.end, float(world.serial))

    def advance(self, until: float, report: Callable[[], None], one_instant: bool = False) -> bool:
        """Run to the elapsed time `until`. False if `one_instant` ended it, by firing something."""
        world, firings = self.world, self.world.firings
        world.until, world.stopped = until, False
        if not world.dt and any(kind.form.noise for kind in self.program.kinds):
            with np.errstate(all="ignore"):
                self.dt = self.dt or default_dt(
                    self.program, self.cells(), world.t0, until or math.inf
                )
            world.dt, world.dt_low = self.dt, clock.residue(self.dt)
        budget = 1 if one_instant else 1000
        with Interrupts(world, self.memory) as interrupts, np.errstate(all="ignore"):
            while True:
                began, world.budget = time.perf_counter(), budget
                done = self._run(loop.ADVANCE)
                if one_instant and world.firings > firings:
                    return False
                if done:
                    return True
                interrupts.check()
                report()
                if not one_instant:
                    pace = BATCH_SECONDS / (time.perf_counter() - began + 1e-9)
                    budget = min(max(int(budget * min(pace, 10.0)), 1), 1_000_000)

    def observe(self, elapsed: float) -> None:
        """Bring the cells to this time, which no aggregate's segment may end before."""
        self.world.until = elapsed
        self.memory.run(self.world, loop.OBSERVE)

    def cells(self) -> list[Any]:
        return [self.memory.read(rows) for rows in self.built.cells]

    def stiff(self) -> list[int]:
        """The aggregates that have gone over to an implicit method at some time."""
        services = self.services
        if services.segments is None and not services.stiff_kinds:
            return []
        return [
            number for number in range(self.world.size) if self.world.aggregates[number].was_stiff
        ]

    def recording(self) -> Recording:
        memory, world = self.memory, self.world
        traces = []
        for reference, shape in zip(self.built.kinds, self.program.catalog.shapes, strict=True):
            width = len(journal.TRACE_COLUMNS) + shape.n_traced + shape.n_flowing * shape.terms
            traces.append(memory.contents(memory.view(Kind, reference).trace).reshape(-1, width))
        width = len(journal.SIGNAL_COLUMNS) + world.width
        signals = np.concatenate([np.ravel(self.sent), memory.contents(world.signal_log)])
        return Recording(
            kept=self.kept,
            counts=[memory.read(rows).astype(np.int64) for rows in self.built.counts],
            traces=traces,
            events=memory.contents(world.event_log).reshape(-1, len(journal.EVENT_COLUMNS)),
            signals=signals.reshape(-1, width),
            dropped=world.dropped,
            stiff=self.stiff(),
        )
