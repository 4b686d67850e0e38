"""What the loop asks of Python: memory, a segment from SciPy, a function's value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..program.program import Program
from .core.clock import present
from .core.faults import Fault
from .core.records import Aggregate, Buffer, World
from .formulas import formulas_for
from .handle import Stage
from .memory import Memory
from .namespace import UserError, call_user

if TYPE_CHECKING:
    from .solvers import Integration

MOST_FIRINGS = 100_000


class EndlessInstant(Exception):
    """An aggregate keeps firing while time stands still."""


class Services:
    def __init__(self, program: Program, memory: Memory) -> None:
        self.program, self.memory = program, memory
        self.stage = Stage(program)
        self.integrations: dict[int, tuple[Integration, float, float]] = {}
        """By aggregate, with the time at which each began."""

    def bind(self, world: World) -> None:
        self.memory.bind_service(world, "grow", Buffer, self.grow)
        for name in ("solve", "call", "perform", "inspect"):
            self.memory.bind_service(world, name, Aggregate, getattr(self, name))

    def _kind(self, a: Aggregate) -> Any:
        return self.program.kinds[self.program.catalog.kind_of[a.number]]

    def grow(self, world: World, buffer: Buffer, needed: int) -> int:
        self.memory.resize(buffer, max(2 * buffer.capacity, needed, 64))
        return 0

    def call(self, world: World, a: Aggregate, number: int) -> int:
        kind = self._kind(a)
        arguments = world.arguments[: kind.arities[number]]
        world.arguments[0] = call_user(kind.callables[number], arguments)
        return 0

    def perform(self, world: World, a: Aggregate, number: int) -> int:
        try:
            self.stage.perform(world, a, number)
        except Exception as error:
            raise UserError from error
        return 0

    def inspect(self, world: World, a: Aggregate, rule: int) -> int:
        if a.firings > MOST_FIRINGS:
            raise EndlessInstant
        a.checkpoint = MOST_FIRINGS + 1
        return 0

    def solve(self, world: World, a: Aggregate, _: int) -> int:
        from .solvers import DEGREE, Integration

        kind = self._kind(a)
        if kind.terms <= DEGREE:
            raise Fault  # an exact flow gets here only if its formula has no value
        z = a.z[: len(kind.defaults)]
        last = self.integrations.get(a.number)
        if a.restart or last is None:
            tolerances = world.rtol, world.atol, world.max_step
            integration = Integration(formulas_for(kind, z), z, present(world, a), tolerances)
            method = "DOP853" if kind.method in ("auto", "taylor") else kind.method
            integration.begin(method, last[0].next_step(a.time - last[1]) if last else None)
            self.integrations[a.number] = integration, a.time, a.time_low
            time, a.restart = 0.0, False
        else:
            integration, began, low = last
            integration.z, time = z, (a.time - began) + (a.time_low - low)
        guards = a.guards[: len(kind.conditions.guards)]
        length, states, curves, sizes = integration.piece(time, [each.watched for each in guards])
        a.unit, a.span, a.degree = float(length), 1.0, DEGREE
        for target, rows in ((a.series, states), (world.curves, curves)):
            padded = np.zeros((len(rows), kind.terms))
            padded[:, : rows.shape[1]] = rows
            self.memory.write(target, padded)
        for guard, size in zip(guards, sizes, strict=False):
            guard.scale = size
        return 0
