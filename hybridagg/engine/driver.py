"""Drives the loop in batches, between which Python can show progress and answer Ctrl-C."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..program.program import Program
from ..structure.levels import Indices
from ..structure.message import Arrival
from .compiled.memory import NativeMemory
from .core import clock, journal, linked, loop, signals
from .core.records import Kind, World
from .equipment import bind_equipment
from .initial import has_drawn_overrides, initial_cells
from .interpreted.memory import Memory
from .interpreted.namespace import routines
from .interrupts import Interrupts
from .noise_step import default_dt
from .recording import Matrix, Recording, what_to_keep
from .services import SOLVER_STEP, Services
from .settings import Settings
from .tiers import Tier, building_work, constants_of, tier_of
from .world import WorldParts

BATCH_SECONDS = 0.05


class Driver:
    def __init__(self, program: Program, settings: Settings) -> None:
        self.program, self.settings = program, settings
        self.kept = what_to_keep(program.catalog, settings.record)
        program.work += building_work(program)
        self.tier, self._left = tier_of(program, settings)
        self.memory = NativeMemory(program.compiled) if self.tier else Memory()
        self.parts = WorldParts(self.memory, program, settings, self.kept)
        self.services = Services(program, self.memory, settings)
        self.sent: list[list[float]] = []
        """The x-message, as rows of the signal log."""
        self.midway = False
        """Whether the loop was left by an exception, and so cannot be resumed."""
        self.is_noisy = any(kind.form.noise for kind in program.kinds)
        self.dt: float | None = settings.dt if self.is_noisy else None
        self._budget, self._is_new, self.work = 1000, True, 0
        self._random_start = has_drawn_overrides(program)
        self._bind()

    def _move_to_machine_code(self) -> None:
        """The run goes on in native memory, to the very numbers that CPython would reach."""
        memory = NativeMemory(may_fuse=False)
        parts = WorldParts(memory, self.program, self.settings, self.kept)
        memory.adopt(memory.view(World, parts.world), self.world, set())
        parts.shared, self.midway = self.parts.shared, True
        self.memory, self.parts = memory, parts
        self.services.move_to(memory)
        self._bind()
        self.midway = False

    def _bind(self) -> None:
        self.world: World = self.memory.view(World, self.parts.world)
        self.memory.bind(self.world, {"run": loop.run, "emit": signals.emit})
        for reference, kind in zip(self.parts.kinds, self.program.kinds, strict=True):
            record = self.memory.view(Kind, reference)
            self.memory.bind(record, routines(kind.source))
            bind_equipment(self.memory, self.world, record, kind)
        if self.program.groups:
            self.memory.bind(self.world, {"link": linked.serve})
        self.services.bind(self.world)
        self._bind_as_one()

    def _bind_as_one(self) -> None:
        if self.tier is Tier.AS_ONE and isinstance(self.memory, NativeMemory):
            self.memory.bind(self.world, {"run": loop.run}, constants_of(self.program))

    def _move_up(self) -> None:
        tier, self._left = tier_of(self.program, self.settings)
        before, self.tier = self.tier, tier
        if before is Tier.INTERPRETED and tier:
            self._move_to_machine_code()
        elif tier > before:
            self._bind_as_one()
            self.memory.forget_state()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "world"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if isinstance(self.memory, NativeMemory):
            self.parts.follow(self.memory)
        self._bind()

    def rewind(self, replication: int) -> None:
        """Go back to before `begin`, for another replication. The first call must precede that."""
        if not self._is_new and self.memory.restore_state():
            self.services.reset()
            self.sent, self.midway = [], False
            self.world.key = key = self.settings.key_of(replication)
            if self._random_start:
                cells = initial_cells(self.program, self.settings, key)[0]
                for instances, matrix in zip(self.program.instances, cells, strict=True):
                    self.memory.write(self.world.aggregates[instances[0]].z, matrix)
        else:
            if not self._is_new:
                Driver.__init__(self, self.program, replace(self.settings, replication=replication))
            self.memory.keep_state()
        self._is_new = False

    def begin(self, message: list[Arrival]) -> None:
        world = self.world
        self._run(loop.BEGIN)
        if self.is_noisy:
            with np.errstate(all="ignore"):
                self.dt = self.dt or default_dt(
                    self.program, self.cells(), world.t0, self.settings.horizon or math.inf
                )
            world.dt, world.dt_low = self.dt, clock.residue(self.dt)
        for signal in message:
            self.send(signal)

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
        latest = min(world.agenda[0].due, signals.next_arrival(world), world.until)
        return world.now if world.stopped or world.n_active else max(world.now, latest)

    def send(self, arrival: Arrival) -> None:
        """Have A0 emit a signal."""
        world, port = self.world, self.program.catalog.entry_port(arrival.contact)
        values = [float(each) for each in arrival.values.values()]
        high, low = clock.elapsed(world, float(arrival.time))
        self.sent.append([high, low, port, *values, *[0.0] * (world.width - len(values))])
        channels = world.ports[port]
        if channels.first < channels.end:
            for buffer in (world.delayed, world.arrivals):  # Python cannot call `world.grow`
                needed = buffer.size + signals.VALUES + world.width
                if needed > buffer.capacity:
                    self.services.grow(world, buffer, needed)
            self.memory.write(world.outgoing, np.array(self.sent[-1][3:]))
            world.serial += 1
            signals.delay_signal(
                world, high, low, channels.first, channels.end, float(world.serial)
            )

    def advance(self, until: float, report: Callable[[], None], one_instant: bool = False) -> bool:
        """Run to the elapsed time `until`. False if `one_instant` ended it, by firing something."""
        firings = self.world.firings
        self.world.until, self.world.stopped = until, False
        with Interrupts(self.end_batch) as interrupts, np.errstate(all="ignore"):
            while not self._batch(1 if one_instant else self._budget):
                if one_instant and self.world.firings > firings:
                    return False
                interrupts.check()
                report()
        return True

    def run_to(self, until: float, between: Callable[[], None]) -> float:
        """A bare `advance` and `observe`, which stays at a stop. Returns the time reached."""
        self.world.until = until
        while not self._batch(self._budget):
            between()
        reached = self.world.now if self.world.stopped else until
        self.observe(reached)
        return reached

    def end_batch(self) -> None:
        self.world.budget = 0

    def _batch(self, budget: int) -> int:
        if self._left <= 0:
            self._move_up()
        budget = int(min(budget, self._left))
        began, self.world.budget, steps = time.perf_counter(), budget, self.services.solver_steps
        done = self._run(loop.ADVANCE)
        work, steps = budget - self.world.budget, self.services.solver_steps - steps
        self.work += work
        work -= steps * SOLVER_STEP * 9 // 10  # most of a solver's step stays in SciPy
        self.program.work += work
        self._left -= work
        if not done and budget == self._budget:
            pace = BATCH_SECONDS / (time.perf_counter() - began + 1e-9)
            self._budget = min(max(int(budget * min(pace, 10.0)), 2), 1_000_000)
        return done

    def observe(self, elapsed: float) -> None:
        """Bring the cells to this time, which no aggregate's segment may end before."""
        self.world.until = elapsed
        self.memory.run(self.world, loop.OBSERVE)

    def cells(self) -> list[Matrix]:
        return [self.memory.read(rows) for rows in self.parts.cells]

    def firsts(self) -> list[Matrix]:
        return [self.memory.read(rows) for rows in self.parts.firsts]

    def counts(self) -> list[Indices]:
        return [self.memory.read(rows).astype(np.int64) for rows in self.parts.counts]

    def stiff(self) -> list[int]:
        """The aggregates that have gone over to an implicit method at some time."""
        services, kinds = self.services, (self.memory.view(Kind, x) for x in self.parts.kinds)
        is_tested = any(kind.has_tape or kind.reviewed > kind.collocates for kind in kinds)
        if services.segments is services.groups is None and not is_tested:
            return []
        return [
            number for number in range(self.world.size) if self.world.aggregates[number].was_stiff
        ]

    def recording(self) -> Recording:
        memory, world = self.memory, self.world
        traces = []
        for reference, shape in zip(self.parts.kinds, self.program.catalog.shapes, strict=True):
            width = len(journal.TRACE_COLUMNS) + shape.n_traced + shape.n_flowing * shape.terms
            traces.append(memory.contents(memory.view(Kind, reference).trace).reshape(-1, width))
        width = len(journal.SIGNAL_COLUMNS) + world.width
        log = memory.contents(world.signal_log)
        if self.sent:
            log = np.concatenate([np.ravel(self.sent), log])
        return Recording(
            kept=self.kept,
            counts=self.counts(),
            traces=traces,
            events=memory.contents(world.event_log).reshape(-1, len(journal.EVENT_COLUMNS)),
            signals=log.reshape(-1, width),
            dropped=world.dropped,
            stiff=self.stiff(),
        )
