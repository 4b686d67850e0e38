"""What the loop asks of Python."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..conventions import TAPE
from ..garbage import uncollected
from ..program.algebra.slopes import SLOPED, numbered
from ..program.kind import KindCode
from ..program.program import Program
from .core.clock import present
from .core.implicit.stiffness import is_stiff
from .core.records import Aggregate, Buffer, World
from .equipment import GIVERS, bind_equipment
from .handle import ScriptRunner
from .interpreted.memory import LONG_LOG, Memory
from .interpreted.namespace import UserError, call_user
from .populations import Pools
from .scipy.system import OdeSystem
from .settings import Settings
from .zeno import Inspector

if TYPE_CHECKING:
    from .scipy.groups import GroupSegments
    from .scipy.segments import SolverSegments

SOLVER_STEP = 100
"""The work that a step of SciPy counts as."""


class RecordingFull(Exception):
    """The recording would pass `max_record`."""


class Services:
    """The methods that `bind` lists are the routines of `World` with those names."""

    def __init__(self, program: Program, memory: Memory, settings: Settings, pools: Pools) -> None:
        self.program, self.memory, self.pools = program, memory, pools
        self.scripts = ScriptRunner(program)
        self.inspector = Inspector(program, settings.max_firings)
        self.segments: SolverSegments | None = None
        self.groups: GroupSegments | None = None
        self.room = int(settings.max_record) // 8
        """How many more numbers may be recorded."""
        self.solver_steps = 0

    def move_to(self, memory: Memory) -> None:
        self.memory = memory
        if self.segments is not None:
            self.segments.memory = memory

    def reset(self) -> None:
        """Forget the run, for another in the same memory."""
        if self.scripts.is_used or self.scripts.memories:
            self.scripts = ScriptRunner(self.program)
        self.segments = self.groups = self.inspector.window = self.inspector.called = None

    def bind(self, world: World) -> None:
        names = ("grow", "enlarge", "solve", "fill_in", "equip", "call", "perform")
        services = {name: getattr(self, name) for name in names}
        self.memory.serve(world, services | {"inspect": self.inspector.inspect})

    def _kind(self, a: Aggregate) -> KindCode:
        return self.program.kinds[self.program.catalog.kind_of[a.origin]]

    def enlarge(self, world: World, _: Aggregate, number: int) -> int:
        self.pools.enlarge(self.memory, world, number)
        return 0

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
        arguments = world.arguments[: kind.arities[number % SLOPED]]
        world.arguments[0] = call_user(numbered(kind.callables, number, len(arguments)), arguments)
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
            return self.groups.solve(self.memory, world, a, self.pools.plans, task)
        if self.segments is None:
            from .scipy.segments import SolverSegments  # SciPy takes a third of a second to import

            self.segments = SolverSegments(self.memory)
        world.budget -= SOLVER_STEP + a.kind.n_flowing
        self.solver_steps += 1
        made = self.segments.solve(world, a, self._kind(a))
        a.stride = a.unit
        return made

    @uncollected()
    def equip(self, world: World, a: Aggregate, part: int) -> int:
        kind = self._kind(a)
        if part == TAPE and not kind.collocates:
            # Its Taylor steps can give way only to SciPy's Radau.
            system = OdeSystem(kind, a.z[: len(kind.defaults)], present(world, a))
            a.stiff = is_stiff(a.stride, system.decay_rate(0.0, system.state()), False)
            a.was_stiff |= a.stiff
            return 0
        GIVERS[part](self.memory, a.kind, kind)
        bind_equipment(self.memory, world, a.kind, kind)
        return 0
