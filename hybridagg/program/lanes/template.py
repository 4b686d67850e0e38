"""A kind whose instances are lanes: its flow is a list of stages over registers."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from ...conventions import CHAIN, ORDER, SCALE
from ..algebra.graph import TIME, Node, Value, select, walk
from ..algebra.pulses import EXPONENT, find_pulses
from ..algebra.recurrences import ONES, Convolution, Recurrences, Register
from ..algebra.rounding import magnitude
from ..algebra.series import Expansion
from ..algebra.step_rule import may_have_long_gaps
from ..codegen.lanes import write_stages
from ..codegen.writer import Writer
from ..form.cells import Regime
from ..form.flows import Method, RegimeFlow
from ..form.form import Form
from ..form.relevance import Relevance
from ..kind import KindCode
from ..methods import solver_name
from ..passes.ends import Ends

ZEROS = Register(0.0, False)
SHORT_OF_ZERO = 0.9
"""The share of its size by which a root or a denominator may shrink in a step."""
FEWEST_TERMS, FEWEST_IF_CURVED = 4, 5
"""The least order. The step rule looks at the last two terms, or else at the last four."""


class Phase(NamedTuple):
    inputs: frozenset[str]
    """Those that it must wait for."""
    steps: dict[Register, list[Convolution]]


class Watch(NamedTuple):
    """A value whose series limits the step. `factor` times `terms` are its later terms."""

    level: Register
    terms: Register
    factor: float = 1.0
    size: Register = ZEROS
    """Of its rounding error, or for a pulse how far it may move in a step."""
    side: Register = ZEROS
    """For a guard: 0 on its boundary, and NaN while it is not watched."""


class Template(KindCode):
    """Its stages are the outputs, then the rates, then the guards, and last the rates' sizes."""

    def __init__(self, form: Form, ends: Ends, method: Method) -> None:
        self.ends, self.by_series = ends, True
        super().__init__(form, method, compiled=False)

    def _write_flow(self, out: Writer) -> None:
        self.terms, ends, method = ORDER + 1, self.ends, self.method
        cells, guards = self.cells, list(self.conditions.guards.values())
        self.flow = flow = RegimeFlow(
            cells, self.conditions, Regime(True, {}), method, compiled=False
        )
        self.inputs = {name: [cells.leaves[x] for x in own] for name, own in ends.inputs.items()}
        fed = {leaf for leaves in self.inputs.values() for leaf in leaves}
        self.recurrences = series = Recurrences(flow.rates)
        self.states = [Register(leaf, True) for leaf in flow.states if leaf not in fed]
        self.rates = [Register(flow.rates[x.value], True, x) for x in self.states]
        self.sizes = [Register(magnitude(rate.value), False, rate) for rate in self.rates]
        shown = {name: cells.translator(eager=True)(x) for name, x in ends.shown.items()}
        self.outputs = {name: Register(value, True) for name, value in shown.items()}
        for name, value in shown.items():
            if not series.moves(value):
                self.outputs[name] = Register(value, True, "output")
        moving = fed & flow.rates.keys()
        for k, residual in enumerate(flow.residuals):
            self.curved[k] |= not moving.isdisjoint(walk([residual]))

        self.sides = [Register(guard.field("side"), False) for guard in guards]
        self.flags = [Register(guard.field("watched"), False) for guard in guards]
        self.guards = list(map(self._guard, flow.residuals, flow.watched, self.sides))
        curved = [value for value in shown.values() if not flow.is_affine(value)]
        self.shapes = [self._watch(value, magnitude(value)) for value in curved]
        more = find_pulses(((value, True) for value in shown.values()), Expansion(flow.rates))
        pulses = dict.fromkeys([*flow.pulses, *more])
        rooms = {x: x.room if x.sort == EXPONENT else SHORT_OF_ZERO * x.room for x in pulses}
        self.pulses = [(x.sort, self._watch(x.value, room)) for x, room in rooms.items()]
        self.phases: list[Phase] = []
        self._stage(ends)
        self._write(out)

        formulas = [*flow.formulas, *shown.values()]
        endless = Expansion({leaf: 1.0 if leaf is TIME else leaf for leaf in flow.rates})
        sorts = {x.sort for stage in self.phases for steps in stage.steps.values() for x in steps}
        self.is_opaque, self.has_sizes = flow.is_opaque(formulas), flow.has_sizes
        self.is_smooth = flow.is_smooth and not any(endless.rough_nodes(shown.values()))
        self.is_polynomial = CHAIN not in sorts and self.is_smooth
        self.least = FEWEST_TERMS if sorts <= {SCALE} else FEWEST_IF_CURVED
        self.least = ORDER if may_have_long_gaps(formulas, endless) else self.least

    @functools.cached_property
    def relevance(self) -> Relevance:
        return Relevance(self.cells, self.ends.shown.values())

    @property
    def method_name(self) -> str:
        return "taylor" if self.by_series else solver_name(self.method)

    def _watch(self, value: Value, size: Value) -> Watch:
        return Watch(Register(value, False), *self.recurrences.curve(value), Register(size, False))

    def _guard(self, residual: Value, watched: Value, side: Register) -> Watch:
        return self._watch(residual, select(watched, magnitude(residual), inf))._replace(side=side)

    def _stage(self, ends: Ends) -> None:
        everything = frozenset(self.inputs)
        by_inputs: dict[frozenset[str], list[Register]] = {}
        for name, register in self.outputs.items():
            by_inputs.setdefault(frozenset(ends.passed_on(name)), []).append(register)
        watches = [*self.guards, *self.shapes, *(watch for _, watch in self.pulses)]
        watched = [x for watch in watches for x in (watch.level, watch.terms, watch.size)]
        last = [(everything, wanted) for wanted in (self.rates, watched, self.sizes)]
        roots = [x.value for x in (*self.outputs.values(), *self.rates, *watched, *self.sizes)]
        leaves = [node for node in walk(roots) if node.op == "read"]
        self.given = dict.fromkeys([ONES, ZEROS, *self.states, *self.sides, *self.flags])
        """The registers that no stage fills."""
        self.given |= {self.register(x): None for x in leaves if x.detail.store in ("cell", "time")}
        self.given |= {self.register(leaves[0]): None for leaves in self.inputs.values()}
        for inputs, wanted in [*sorted(by_inputs.items(), key=lambda x: len(x[0])), *last]:
            known = {*self.given, *self._before(inputs)}
            self.phases.append(Phase(inputs, self.recurrences.steps(wanted, known)))

    def register(self, leaf: Node) -> Register:
        return Register(leaf, self.recurrences.moves(leaf))

    def _before(self, inputs: frozenset[str], count: int | None = None) -> Iterable[Register]:
        """What the first stages have surely filled, when one with these inputs has its turn."""
        return [x for stage in self.phases[:count] if stage.inputs <= inputs for x in stage.steps]

    def _write(self, out: Writer) -> None:
        registers = [*self.given, *(x for stage in self.phases for x in stage.steps)]
        self.numbers = {register: k for k, register in enumerate(dict.fromkeys(registers))}
        stages = []
        for number, stage in enumerate(self.phases):
            known = [*self.given, *self._before(stage.inputs, number)]
            given = {x.value: x for x in known if isinstance(x.value, Node)}
            stages.append((list(stage.steps), given))
        write_stages(out, self.numbers, stages)
