"""What a `do=` function gets."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import ModelError, unknown
from ..model.contacts import PLAIN
from ..model.numbers import as_finite
from ..model.values import as_numbers, mode_number
from ..program.algebra.evaluation import evaluate
from ..program.form.form import Script
from ..program.program import Program
from .core.clock import present
from .core.records import Aggregate, World
from .recording import Matrix


class ScriptRunner:
    """Runs each `do=`, and keeps their memories, generators, and signals yet to be sent."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.memories: dict[tuple[int, str], Any] = {
            (leaf, name): factory()
            for kind, leaves in zip(program.kinds, program.leaves, strict=True)
            for member, memories in enumerate(kind.memories)
            for name, factory in memories.items()
            for leaf in leaves[:, member].tolist()
            if leaf not in program.catalog.level.populations
        }
        """By leaf or, for a member of a population, by minus its label; and then by name."""
        self.labels: dict[int, int] = {}
        """Of the member that last ran a script in each slot."""
        self.is_used = any(kind.form.scripts for kind in program.kinds)
        self.generators: dict[int, np.random.Generator] = {}
        self.signals: deque[tuple[int, list[float]]] = deque()

    def perform(self, world: World, a: Aggregate, number: int) -> None:
        """Run a script, and put the next of its signals where the loop will find it."""
        kind = self.program.kinds[self.program.catalog.kind_of[a.origin]]
        if a.origin != a.number and self.labels.get(a.number) != a.label:
            before, self.labels[a.number] = self.labels.get(a.number, a.label), a.label
            self.generators.pop(-before, None)
            for name, factory in kind.memories[0].items():
                self.memories.pop((-before, name), None)
                self.memories[-a.label, name] = factory()
        script, slots = kind.form.scripts[number], kind.cells.slots
        if script.function is not None:
            handle = Handle(self, world, a, script)
            script.function(handle)
            handle._write_back()
            a.z[slots[script.entered]] = float(handle._entered)
        output, values = self.signals.popleft() if self.signals else (-1, [])
        a.z[slots[script.sending]] = float(output)
        for cell, value in zip(script.values, values, strict=False):
            a.z[slots[cell]] = value


class Handle:
    """One aggregate, just after the jump of the event whose `do=` is running.

    `z["x"]` reads a state, a vector, a parameter or a memory, and can write any but a parameter.
    A vector or a matrix comes as an array, which can also be changed in place.

    >>> import hybridagg as ha
    >>> diary = ha.Aggregate("diary")
    >>> diary.memory("times", list)
    >>> diary.every(1, do=lambda z: z["times"].append(z.t))
    >>> ha.simulate(diary, until=2).final["times"]
    [1.0, 2.0]
    """

    def __init__(self, scripts: ScriptRunner, world: World, a: Aggregate, script: Script) -> None:
        self._scripts, self._world, self._a, self._script = scripts, world, a, script
        leaf, catalog = scripts.program.leaf(a.origin, script.member), scripts.program.catalog
        self._leaf = leaf if a.origin == a.number else -a.label
        self._layout = catalog.layouts[catalog.layout_of[leaf]]
        self._entered = False
        self._lent: dict[str, tuple[Matrix, Matrix]] = {}
        """The arrays handed out, each with the values that it was last known to have."""

    @property
    def t(self) -> float:
        return present(self._world, self._a)

    @property
    def rng(self) -> np.random.Generator:
        """A generator of this instance's own, seeded by the run's seed and the instance's path."""
        generators = self._scripts.generators
        if self._leaf not in generators:
            world, keys = self._world, self._scripts.program.keys
            own = keys[self._leaf] if self._leaf >= 0 else world.lives[self._a.number].key
            entropy = [world.key, int(own)]
            generators[self._leaf] = np.random.default_rng(entropy)
        return generators[self._leaf]

    @property
    def signal(self) -> Any:
        """In an `on`, the value received, or a dict of its fields. Otherwise None."""
        fields = self._script.signal
        received = dict(zip(fields, self._world.signal[: len(fields)], strict=True))
        return received[PLAIN] if fields == (PLAIN,) else received or None

    def __getitem__(self, name: str) -> Any:
        layout = self._layout
        name = layout.aliases.get(name, name)
        self._write_back()
        if (self._leaf, name) in self._scripts.memories:
            return self._scripts.memories[self._leaf, name]
        if name in layout.components:
            return self._lend(name)
        if name in layout.definitions:
            callables = self._scripts.program.kinds[layout.kind].callables
            return float(
                evaluate(layout.definitions[name], self._a.z.__getitem__, self.t, callables)
            )
        slots = layout.states | layout.parameters
        if name == "id" and name not in slots and self._leaf < 0:
            return self._world.lives[self._a.number].id
        if name not in slots:
            raise unknown(
                "state, parameter or memory", name, [*slots, *self._memories()], "the aggregate"
            )
        value = self._a.z[slots[name]]
        return layout.modes[int(value)] if name == "mode" and layout.modes else value

    def __setitem__(self, name: str, value: Any) -> None:
        self._write_back()
        self._write(name, value)

    def _lend(self, name: str) -> Matrix:
        """A vector or a matrix as an array. `z["x"][0] = 1` must not be lost with a mere copy."""
        names = self._layout.components[name]
        last = names[-1].removeprefix(name).strip("[]")
        shape = [int(index) + 1 for index in last.split(",")]
        values = np.reshape([self[each] for each in names], shape)
        if name not in self._lent or not np.array_equal(self._lent[name][0], values):
            self._lent[name] = values, values.copy()
        return self._lent[name][0]

    def _write_back(self) -> None:
        for name, (array, known) in self._lent.items():
            for k in np.flatnonzero((array != known) & ~np.isnan(known)):
                self._write(self._layout.components[name][k], array.flat[k])
            known[...] = array

    def _write(self, name: str, value: Any) -> None:
        layout = self._layout
        if (self._leaf, name) in self._scripts.memories:
            self._scripts.memories[self._leaf, name] = value
        elif name in layout.components:
            names = layout.components[name]
            parts = as_numbers(np.ravel(value).squeeze(), len(names), repr(name))
            for each, part in zip(names, parts, strict=True):
                self._write(each, part)
        elif name == "mode" and layout.modes:
            self.goto(value)
        elif name in layout.parameters:
            raise ModelError(
                f"{name!r} is a parameter, and cannot change. Declare it with state()."
            )
        elif name in layout.aliases:
            raise ModelError(f"{name!r} is a queue. Change it in a jump, with push() or pop().")
        elif name in layout.settable():
            self._a.z[layout.states[name]] = as_finite(value, f"the new value of {name!r}")
        else:
            raise unknown(
                "state or memory", name, [*layout.settable(), *self._memories()], "the aggregate"
            )

    def _memories(self) -> list[str]:
        return list(self._scripts.program.kinds[self._layout.kind].memories[self._script.member])

    def emit(self, name: str, value: Any = 1.0) -> None:
        """Send a signal on an output: a value, or a dict of its fields."""
        if name not in self._script.outputs:
            raise unknown("output", name, self._script.outputs, "the aggregate")
        number, fields = self._script.outputs[name]
        given = {PLAIN: value} if fields == (PLAIN,) and not isinstance(value, Mapping) else value
        if not isinstance(given, Mapping) or not set(fields) <= set(given):
            raise ModelError(
                f"the signal on {name!r} must be a dict with the fields {fields}, not {value!r}."
            )
        self._scripts.signals.append(
            (number, [as_finite(given[field], f"the signal on {name!r}") for field in fields])
        )

    def goto(self, mode: str) -> None:
        """Enter a mode."""
        number = mode_number(self._layout.modes, mode)
        self._a.z[self._layout.states["mode"]], self._entered = float(number), True
