"""What the loop asks of Python."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..program.kind import Kind
from ..program.program import Program
from .core import implicit
from .core.clock import present
from .core.records import Aggregate, Buffer, World
from .handle import ScriptRunner
from .interpreted.memory import Memory
from .interpreted.namespace import IMPLICIT_ROUTINES, UserError, call_user, routines
from .scipy.system import OdeSystem
from .settings import Settings
from .zeno import Inspector

if TYPE_CHECKING:
    from .scipy.groups import GroupSegments
    from .scipy.segments import SolverSegments

SOLVER_STEP = 100
"""The work that a step of SciPy counts as."""
LONG_LOG = 2**17
"""Numbers. A longer log grows by a quarter at a time, and so wastes little."""


class RecordingFull(Exception):
    """The recording would pass `max_record`."""


class Services:
    def __init__(self, program: Program, memory: Memory, settings: Settings) -> None:
        self.program, self.memory = program, memory
        self.scripts = ScriptRunner(program)
        self.inspector = Inspector(program, settings.max_firings)
        self.segments: SolverSegments | None = None
        self.groups: GroupSegments | None = None
        self.room = int(settings.max_record) // 8
        """How many more numbers may be recorded."""
        self.stiff_kinds: set[int] = set()
        self.solver_steps = 0

    def move_to(self, memory: Memory) -> None:
        self.memory = memory
        if self.segments is not None:
            self.segments.memory = memory

    def reset(self) -> None:
        """Forget the run, for another in the same memory."""
        if self.scripts.is_used:
            self.scripts = ScriptRunner(self.program)
        self.segments = self.groups = self.inspector.window = self.inspector.called = None
        self.stiff_kinds.clear()

    def bind(self, world: World) -> None:
        names = ("grow", "solve", "fill_in", "review", "call", "perform")
        services = {name: getattr(self, name) for name in names}
        self.memory.serve(world, services | {"inspect": self.inspector.inspect})
        for number in self.stiff_kinds:
            self._bind_implicit(world, world.aggregates[int(self.program.instances[number][0])])

    def _kind(self, a: Aggregate) -> Kind:
        return self.program.kinds[self.program.catalog.kind_of[a.number]]

    def grow(self, world: World, buffer: Buffer, needed: int) -> int:
        capacity = max(2 * buffer.capacity, needed, 512 if buffer.is_log else 64)
        if buffer.is_log:
            step = min(max(buffer.capacity // 4, LONG_LOG), self.room // 4)
            capacity = max(min(capacity, buffer.capacity + step), needed)
            self.room -= capacity - buffer.capacity
            if self.room < 0:
                raise RecordingFull
        self.memory.resize(buffer, capacity)
        return 0

    def call(self, world: World, a: Aggregate, number: int) -> int:
        kind = self._kind(a)
        world.arguments[0] = call_user(
            kind.callables[number], world.arguments[: kind.arities[number]]
        )
        return 0

    def perform(self, world: World, a: Aggregate, number: int) -> int:
        try:
            self.scripts.perform(world, a, number)
        except Exception as error:
            raise UserError from error
        return 0

    def fill_in(self, world: World, a: Aggregate, _: int) -> int:
        assert self.segments is not None
        self.segments.fill_in(world, a, self._kind(a))
        return 0

    def solve(self, world: World, a: Aggregate, task: int) -> int:
        if a.lane >= 0:
            from .scipy.groups import GroupSegments

            self.groups = self.groups or GroupSegments()
            world.budget -= SOLVER_STEP + a.kind.n_flowing
            return self.groups.solve(self.memory, world, a, self.program.groups, task)
        if self.segments is None:
            from .scipy.segments import SolverSegments  # SciPy takes a third of a second to import

            self.segments = SolverSegments(self.memory)
        world.budget -= SOLVER_STEP + a.kind.n_flowing
        self.solver_steps += 1
        made = self.segments.solve(world, a, self._kind(a))
        if a.stiff and not a.kind.has_implicit:
            self._offer_implicit(world, a)
        a.stride = a.unit
        return made

    def review(self, world: World, a: Aggregate, _: int) -> int:
        """See whether stability holds back the Taylor steps, and if so get an implicit method."""
        kind = self._kind(a)
        system = OdeSystem(kind, a.z[: len(kind.defaults)], present(world, a))
        if a.unit * a.span * system.decay_rate(0.0, system.state()) > implicit.STIFF:
            a.was_stiff = a.restart = True
            self._offer_implicit(world, a)
            a.stiff = not a.kind.has_implicit
        return 0

    def _offer_implicit(self, world: World, a: Aggregate) -> None:
        """Our own is the quicker for few states. Otherwise SciPy's Radau takes the flow."""
        kind = self._kind(a)
        most = implicit.MOST_STATES if self.program.compiled else implicit.MOST_INTERPRETED
        if len(kind.form.rates) <= most and all(flow.is_smooth for flow in kind.flows):
            self.stiff_kinds.add(int(self.program.catalog.kind_of[a.number]))
            self._bind_implicit(world, a)

    def _bind_implicit(self, world: World, a: Aggregate) -> None:
        self.memory.bind(world, {"collocate": implicit.implicit_segment})
        self.memory.bind(a.kind, routines(self._kind(a).implicit_source, IMPLICIT_ROUTINES))
        a.kind.has_implicit = True
