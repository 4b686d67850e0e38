"""Drives the loop in batches, between which Python can show progress and answer Ctrl-C."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable

import numpy as np

from ..conventions import CENSUS
from ..program.program import Program
from ..structure.levels import Indices
from ..structure.message import Arrival
from ..structure.overrides import has_draws
from .compiled.memory import NativeMemory
from .core import clock, journal, linked, loop, populations, signals, windows
from .core.records import Kind, Routine, World
from .equipment import bind_equipment
from .initial import Starts
from .interpreted.memory import Memory
from .interpreted.namespace import routines
from .interrupts import Interrupts
from .populations import Pools
from .recording import Matrix, Recording, what_to_keep
from .services import SOLVER_STEP, Services
from .settings import Settings
from .tiers import Tier, building_work, constants_of, tier_of
from .world import WorldParts

BATCH_SECONDS = 0.05
LARGEST = 20_000
"""A world that takes more work to build is too large to keep for another run."""
SHORT = 500
"""The work of a run that is over before a handler for Ctrl-C could be set up."""


class Driver:
    """One world, with all that Python holds for it. `reuse` may hand it on to another run."""

    def __init__(self, program: Program, settings: Settings, starts: Starts | None = None) -> None:
        """With `starts` it is for a batch, whose runs bring their own cells."""
        self.program, self.kept = program, what_to_keep(program.catalog, settings.record)
        self._budget, self._cost = 1000, building_work(program)
        self.adopt_settings(settings)
        self.tier, left = tier_of(program, settings)
        self._next_tier = program.work + left
        self._starts = starts or Starts(program, settings, bool(self.tier))
        row = starts.base if starts else self._starts.row(settings, {})
        self.shared = row[: self._starts.bounds[0]].copy()
        """The parameters of the schemes."""
        cells, self.is_small = self._starts.by_kind(row), self._cost <= LARGEST
        if not self.is_small:  # it will never restart, and the world can use the room
            del self._starts
        self.memory = NativeMemory(program.compiled) if self.tier else Memory()
        self.parts = WorldParts(self.memory, program, settings, self.kept, cells)
        self.pools = Pools(program, settings, self.kept)
        self.pools.open(self.memory, self.memory.view(World, self.parts.world))
        self.services = Services(program, self.memory, settings, self.pools)
        self.shape: Hashable = None
        """If it may serve another run: what that must have in common with this one."""
        self._bind()

    def adopt_settings(self, settings: Settings) -> None:
        self.settings, self.work = settings, 0
        self.program.work += self._cost
        self.sent: list[list[float]] = []
        """The x-message, as rows of the signal log."""
        self.midway = False
        """Whether the loop was left by an exception, and so cannot be resumed."""

    def keep_image(self, shape: Hashable) -> None:
        """It must not have begun."""
        self.memory.keep_image(self.world)
        self.shape = shape

    def restart(self, settings: Settings) -> None:
        """Go back to before `begin`, with other values for the same paths, and another key."""
        self.adopt_settings(settings)
        starts, memory = self._starts, self.memory
        given = {**settings.parameters, **settings.initial}
        if starts.draws or any(map(has_draws, given.values())):
            self._starts = starts = Starts(self.program, settings, bool(self.tier))
            given = {}
        row = starts.row(settings, {path: starts.read(path, x) for path, x in given.items()})
        self.shared = row[: starts.bounds[0]]
        self.forget_run()
        memory.rewind(self.world)
        if self.program.is_random:
            self.world.key = settings.key
        for rows, cells in zip(self.parts.cells, starts.by_kind(row), strict=True):
            memory.fill(rows, cells)

    def forget_run(self) -> None:
        """Clear what Python holds of the last run."""
        if self.memory.image.served or self.services.scripts.memories:
            self.services.reset()
        self.pools.rewind(self.memory, self.world)

    def _move_to_machine_code(self) -> None:
        """The run goes on in native memory, to the very numbers that CPython would reach."""
        memory = NativeMemory()
        parts = WorldParts(memory, self.program, self.settings, self.kept, self.cells())
        world = memory.view(World, parts.world)
        self.pools.open(memory, world)
        if self.memory.image is not None:
            memory.keep_image(world)
        self.pools.repeat(memory, world)
        memory.adopt(world, self.world, set())
        self.memory, self.parts, self.midway = memory, parts, True
        self.services.move_to(memory)
        self._bind()
        self.midway = False

    def _bind(self) -> None:
        self.world: World = self.memory.view(World, self.parts.world)
        self.memory.bind(self.world, {"run": loop.run, "emit": signals.emit})
        self._kinds = [self.memory.view(Kind, reference) for reference in self.parts.kinds]
        for record, kind in zip(self._kinds, self.program.kinds, strict=True):
            self.memory.bind(record, routines(kind.source))
            bind_equipment(self.memory, self.world, record, kind)
        if self.program.groups:
            self.memory.bind(self.world, {"link": linked.serve})
        if self.program.channels.routes:
            self.memory.bind(self.world, {"populate": populations.serve, "emit": populations.emit})
        if any(kind.form.lags for kind in self.program.kinds):
            self.memory.bind(self.world, {"recall": windows.recall})
        self.services.bind(self.world)
        self._traces = [
            (x.trace, journal.CELLS + x.n_traced + x.n_flowing * x.terms) for x in self._kinds
        ]
        self._no_logs = (
            [np.zeros((0, width)) for _, width in self._traces],
            np.zeros((0, len(journal.EVENT_COLUMNS))),
            np.zeros((0, len(journal.SIGNAL_COLUMNS) + self.world.width)),
        )
        self._bind_as_one()

    def _bind_as_one(self) -> None:
        if self.tier is Tier.AS_ONE and isinstance(self.memory, NativeMemory):
            self.memory.bind(self.world, {"run": loop.run}, constants_of(self.program))

    def _move_up(self) -> None:
        tier, left = tier_of(self.program, self.settings)
        before, self.tier, self._next_tier = self.tier, tier, self.program.work + left
        if before is Tier.INTERPRETED and tier:
            self._move_to_machine_code()
        elif tier > before:
            self._bind_as_one()

    def __getstate__(self) -> dict[str, object]:
        """A copy has no image, and so serves no other run."""
        return vars(self) | dict.fromkeys(("world", "_kinds", "_traces", "_starts", "shape"))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if isinstance(self.memory, NativeMemory):
            self.parts.follow(self.memory)
        self._bind()

    def begin(self, message: list[Arrival]) -> None:
        self.call(self.world.run, self.world, loop.BEGIN)
        for signal in message:
            self.send(signal)

    def call(self, routine: Routine, record: object, number: int) -> int:
        self.midway = True
        done = self.memory.call(routine, self.world, record, number)
        self.midway = False
        return done

    def elapsed(self, t: float) -> float:
        return clock.elapsed(self.world, t)[0] if self.settings.t0 else t

    def reached(self) -> float:
        """The elapsed time up to which the state is known."""
        world = self.world
        latest = min(world.agenda[0].due, signals.next_arrival(world), world.until)
        return world.now if world.stopped or world.n_active else max(world.now, latest)

    def row_of(self, arrival: Arrival) -> list[float]:
        """As the signal log has it."""
        world, port = self.world, self.program.catalog.entry_port(arrival.contact)
        values = [float(each) for each in arrival.values.values()]
        high, low = clock.elapsed(world, float(arrival.time))
        return [high, low, port, *values, *[0.0] * (world.width - len(values))]

    def send(self, arrival: Arrival) -> None:
        """Have A0 emit a signal."""
        world, row = self.world, self.row_of(arrival)
        self.sent.append(row)
        for buffer in (world.delayed, world.arrivals):  # Python cannot call `world.grow`
            needed = buffer.size + signals.VALUES + world.width
            if needed > buffer.capacity:
                self.services.grow(world, buffer, needed)
        self.memory.write(world.outgoing, np.array(row[3:]))
        signals.enter(world, row[0], row[1], int(row[2]))

    def dash(self, until: float) -> bool:
        """One batch, in which a short run ends. Machine code holds Ctrl-C back by itself."""
        if not self.tier or self.program.calls_python:
            return False
        before, self.world.until = self.world.until, until
        with np.errstate(all="ignore"):
            if self.spend(self._advance, SHORT):
                return True
        self.world.until = before
        return False

    def advance(self, until: float, report: Callable[[], None], one_instant: bool = False) -> bool:
        """Run to the elapsed time `until`. False if `one_instant` ended it, by firing something."""
        firings = self.world.firings
        self.world.until, self.world.stopped = until, False
        with Interrupts(self.end_batch) as interrupts, np.errstate(all="ignore"):
            while not self.spend(self._advance, 1 if one_instant else None):
                if one_instant and self.world.firings > firings:
                    return False
                interrupts.check()
                report()
        return True

    def _advance(self) -> int:
        return self.call(self.world.run, self.world, loop.ADVANCE)

    def end_batch(self) -> None:
        self.world.budget = 0

    def spend(self, task: Callable[[], int], budget: int | None = None) -> int:
        """Give a task of the loop its budget of work: by default, some `BATCH_SECONDS` of it."""
        if self.program.work >= self._next_tier:
            self._move_up()
        budget = int(min(budget or self._budget, max(self._next_tier - self.program.work, 1)))
        began, self.world.budget, steps = time.perf_counter(), budget, self.services.solver_steps
        done = task()
        work, steps = budget - self.world.budget, self.services.solver_steps - steps
        self.work += work
        work -= steps * SOLVER_STEP * 9 // 10  # most of a solver's step stays in SciPy
        self.program.work += work
        if not done and budget == self._budget and self.world.budget <= 0:
            pace = BATCH_SECONDS / (time.perf_counter() - began + 1e-9)
            self._budget = min(max(int(budget * min(pace, 10.0)), 2), 1_000_000)
        return done

    def observe(self, elapsed: float) -> None:
        """Bring the cells to this time, which no aggregate's segment may end before."""
        self.world.until = elapsed
        self.memory.run(self.world, loop.OBSERVE)

    def cells(self) -> list[Matrix]:
        return [self.memory.read(rows) for rows in self.parts.cells]

    def classes(self) -> dict[tuple[int, str], Matrix]:
        """By leaf and name, the results of each measure by class, as last observed."""
        catalog, aggregates = self.program.catalog, self.world.aggregates
        return {
            (leaf, name): self.memory.contents(
                aggregates[int(catalog.aggregate_of[leaf])].queues[queue]
            ).copy()
            for number, layout in enumerate(catalog.layouts)
            for name, queue in layout.classes.items()
            for leaf in np.flatnonzero(catalog.layout_of == number).tolist()
        }

    def counts(self) -> list[Indices]:
        return [self.memory.read(rows).astype(np.int64, copy=False) for rows in self.parts.counts]

    def census(self) -> list[Matrix]:
        """By population and id, the rows of `core.populations` for all members that are known."""
        world, memory, tables = self.world, self.memory, []
        memory.call(world.populate, world, world.aggregates[0], CENSUS)
        for each in (world.populations[k] for k in range(world.n_populations)):
            rows = np.concatenate([memory.contents(each.departed), memory.contents(each.living)])
            rows = rows.reshape(-1, populations.HEAD + each.n_cells + each.n_events)
            tables.append(rows[np.argsort(rows[:, 0])] if each.departed.size else rows)
        return tables

    def stiff(self) -> list[int]:
        """The aggregates that have gone over to an implicit method at some time."""
        services, kinds = self.services, self._kinds
        is_tested = any(kind.has_tape or kind.reviewed > kind.collocates for kind in kinds)
        if services.segments is services.groups is None and not is_tested:
            return []
        aggregates = (self.world.aggregates[number] for number in range(self.world.size))
        return sorted({a.origin for a in aggregates if a.was_stiff})

    def recording(self) -> Recording:
        memory, world = self.memory, self.world
        if self.settings.record is False and not self.sent:
            return Recording(self.kept, self.counts(), *self._no_logs, world.dropped, self.stiff())
        traces = [memory.contents(trace).reshape(-1, width) for trace, width in self._traces]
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
