"""The generated functions for an aggregate's events: Z^Y, V, W and G."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from ...model.symbols import ModelSymbol, New
from ..algebra.functions import can_fail
from ..algebra.graph import (
    AGGREGATE,
    Node,
    Value,
    all_of,
    check,
    compare,
    integer,
    invoke,
    read,
    select,
)
from ..form.actions import Action, serve
from ..form.cells import Cells, Regime
from ..form.conditions import Conditions, GuardSpec, visits
from ..form.form import Rule
from ..form.leaves import Leaf
from .motion import Motion, Motions
from .writer import Writer

MOST_IN_LINE = 8
"""More guards get a function each, since a long function is slow to compile."""
JUST_FIRED = read("name", field="JUST_FIRED")


class EventSource:
    def __init__(
        self, writer: Writer, cells: Cells, conditions: Conditions, regimes: list[Regime]
    ) -> None:
        self.out, self.cells, self.conditions, self.regimes = writer, cells, conditions, regimes
        self.form, self.value = cells.form, cells.value
        self.guards = list(conditions.guards.values())
        self.flow_reads = set(self.form.rates).union(
            *(r.free_symbols for r in self.form.rates.values()),
            *(regime.known for regime in regimes),  # a solver holds its regime's guards too
        )
        self.trigger_reads = set().union(
            *(guard.residual.free_symbols for guard in self.guards),
            *(
                (rule.urgent & rule.condition).free_symbols
                for rule in self.form.rules
                if rule.input is None
            ),
        )

        motions = Motions(writer, cells)
        self.levels = {guard: motions.level(guard.residual) for guard in self.guards}
        self.motions = {
            guard: [(each.condition, motions.of(guard.residual, each)) for each in regimes]
            for guard in self.guards
        }

    def write(self) -> None:
        self._start()
        self._choose()
        self._accept()
        self._fire()
        self._land()

    def _start(self) -> None:
        out = self.out
        with out.routine(
            "start(world, a, _)", "The initial state, where the run has not given it."
        ):
            for variable, initial in (self.form.parameters | self.form.states).items():
                if not initial.is_number:
                    cell = self.cells.leaves[variable]
                    with out.branch(compare(cell, "!=", cell)):
                        out.statement("{} = finite({})", cell, self.value(initial))
            self._act(self.form.start)
            out.line("return 0")

    def _choose(self) -> None:
        """A guard is looked at only once the switches inside its formula are settled."""
        out, rules = self.out, self.form.rules
        for guard in self.guards if len(self.guards) > MOST_IN_LINE else ():
            with out.routine(f"sense_{guard.number}(world, a)", "Look at one guard."):
                self._look_at(guard)
        with out.routine("choose(world, a, _)", "Z^Y: the first rule that is due."):
            unseen = dict.fromkeys(self.guards)
            for number in [n for n, rule in enumerate(rules) if rule.settles]:
                for guard in dict.fromkeys(self.conditions.read_by[number]):
                    if unseen.pop(guard, False) is None:
                        self._sense(guard)
                self._offer(number)
            for guard in unseen:
                self._sense(guard)
            self._remember()
            for number in [
                n for n, rule in enumerate(rules) if not rule.settles and rule.input is None
            ]:
                self._offer(number)
            out.line("return -1")

    def _offer(self, number: int) -> None:
        due = self.conditions.is_due(self.cells, number)
        if due is not False:
            with self.out.branch(due):
                self.out.line(f"return {number}")

    def _remember(self) -> None:
        out, conditions = self.out, self.conditions
        for cell, number in {m.cell: n for n, m in conditions.crossings.items()}.items():
            memory, last = conditions.crossings[number], self.cells.leaves[cell]
            now, direction = memory.guards[0].field("side"), float(memory.direction)
            side = invoke("crossed", last, now, direction)
            seen = self.value(self.form.rules[number].urgent)
            out.statement("{} = {}", last, select(seen, side, 0.0))
        for memory in conditions.spent.values():
            fired = self.cells.leaves[memory.cell]
            with out.branch(compare(fired, "==", JUST_FIRED)):
                out.statement("{} = {}", fired, visits(memory))

    def _sense(self, guard: GuardSpec) -> None:
        out = self.out
        watched = self.conditions.is_watched(self.cells, guard)
        with out.branch(watched), out.branch(guard.field("stale")):
            if len(self.guards) > MOST_IN_LINE:
                out.line(f"sense_{guard.number}(world, a)")
            else:
                self._look_at(guard)
        if watched is not True:
            with out.block(f"elif {out.text(guard.field('watched'))}"):
                out.do(invoke("ignore", guard.field()))

    def _look_at(self, guard: GuardSpec) -> None:
        with self.out.branch(invoke("sense", AGGREGATE, guard.field(), *self.levels[guard])):
            for motion in self.out.cases(self.motions[guard]):
                self._write_motion(guard, motion)

    def _write_motion(self, guard: GuardSpec, motion: Motion) -> None:
        out, side = self.out, guard.field("side")
        out.statement(
            "{} = heading({}, {})", side, motion.slope, motion.noise + guard.field("slack")
        )
        with out.branch(compare(side, "==", 0.0)):
            out.statement(
                "{}, {} = {}, {}", side, guard.field("drift"), motion.otherwise, motion.noise
            )

    def _accept(self) -> None:
        out = self.out
        with out.routine("accept(world, a, contact)", "The first rule that takes a signal."):
            for number, rule in enumerate(self.form.rules):
                if rule.input is not None:
                    with out.block(f"if contact == {rule.input}"):
                        self._act(rule.offered)
                        with out.branch(self.value(rule.condition)):
                            out.line(f"return {number}")
            out.line("return -1")

    def _fire(self) -> None:
        with self.out.routine("fire(world, a, rule)", "W or V, and G."):
            self._dispatch(range(len(self.form.rules)))

    def _dispatch(self, numbers: range) -> None:
        if len(numbers) > 1:
            half = len(numbers) // 2
            with self.out.block(f"if rule < {numbers[half]}"):
                self._dispatch(numbers[:half])
            self._dispatch(numbers[half:])
        elif numbers:
            self._firing(numbers[0], self.form.rules[numbers[0]])
        else:
            self.out.line("return 0")

    def _firing(self, number: int, rule: Rule) -> None:
        """Everything is read first, then written. Only `ha.new` is read afterwards."""
        out, leaves, writes = self.out, self.cells.leaves, rule.writes
        out.line(f"# rule {number}")
        signals = [value for values in rule.emit.values() for value in values]
        early = [value for value in signals if not value.has(New)]
        arguments = [arg for call in rule.calls for arg in call.formulas]
        kept = sorted(
            writes & set().union(*(x.free_symbols for x in signals if x.has(New))), key=str
        )
        formulas = list(dict.fromkeys([*rule.jump.values(), *early, *arguments, *kept]))
        held = dict(
            zip(formulas, out.hold([self._checked(self.value(x)) for x in formulas]), strict=True)
        )
        new = {cell: held[value] for cell, value in rule.jump.items()}

        self._warn_guards(number, rule, new)
        for cell, value in new.items():
            out.statement("{} = {}", leaves[cell], value)
        for call in rule.calls:
            for effect in call.effects(held.__getitem__):
                out.do(*effect)
        for cell, source in rule.mirrors.items():
            out.statement("{} = {}", leaves[cell], self.value(source))

        news = {each: self.value(each.args[0]) for value in signals for each in value.atoms(New)}
        mixed = self.cells.translator({cell: held[cell] for cell in kept} | news)
        for output, values in rule.emit.items():
            for j, value in enumerate(values):
                sent = held[value] if value in held else self._checked(mixed(value))
                out.do(sent, read("outgoing", j))
            tally = self.form.tallies.get(output, {})
            for cell, value in zip(tally, out.hold(map(self.value, tally.values())), strict=True):
                out.statement("{} = {}", leaves[cell], value)
            out.do(*serve("emit", integer(output)))
        turns = not self.flow_reads.isdisjoint(writes)
        if turns:
            out.line("turn_flow(a)")
        self._act(rule.actions)
        recheck = (
            (turns and self.guards)
            or rule.actions
            or self.trigger_reads & writes
            or self.form.zeno_timers
        )
        out.line(f"return {int(bool(recheck))}")

    def _warn_guards(self, number: int, rule: Rule, new: dict[ModelSymbol, Value]) -> None:
        out, leaves, conditions = self.out, self.cells.leaves, self.conditions
        for guard in self.guards:
            if not guard.residual.free_symbols.isdisjoint(rule.writes):
                before = self.levels[guard][0]
                before = select(guard.field("watched"), before, 0.0) if can_fail(before) else before
                out.do(invoke("disturb", guard.field(), before))
        if number in conditions.crossings:
            out.statement("{} = 0.0", leaves[conditions.crossings[number].cell])
        if number in conditions.spent:
            out.statement("{} = JUST_FIRED", leaves[conditions.spent[number].cell])
        for other, changed in conditions.renewals(self.cells, rule, new).items():
            with out.branch(changed):
                out.statement("{} = 0.0", leaves[conditions.spent[other].cell])

    def _checked(self, value: Value) -> Value:
        return check("finite", value) if isinstance(value, Node) and value.args else value

    def _act(self, actions: Iterable[Action]) -> None:
        for condition, group in itertools.groupby(actions, lambda action: action.condition):
            with self.out.branch(self.value(condition)):
                for action in group:
                    for effect in action.effects(self.value):
                        self.out.do(*effect)

    def _land(self) -> None:
        out = self.out
        with out.routine("land(world, a, guard)", "Take out the rounding error of a root."):
            for residual, actions in self.form.arrivals.items():
                number = integer(self.conditions.guard(residual)[0].number)
                with out.branch(compare(read("name", field="guard"), "==", number)):
                    self._act(actions)
            for guard in self.guards:
                moving = [
                    symbol for symbol in guard.residual.free_symbols if self.form.moves(symbol)
                ]
                if len(moving) != 1 or moving[0] not in self.form.rates:
                    continue
                level, term = guard.residual.as_independent(moving[0], as_Add=True)
                factor, state = term.as_independent(moving[0], as_Add=False)
                if state == moving[0] and not level.has(Leaf):
                    sound = compare(self.value(factor), "!=", 0.0)
                    with out.branch(
                        all_of(
                            [
                                compare(read("name", field="guard"), "==", integer(guard.number)),
                                sound,
                            ]
                        )
                    ):
                        number, rest = factor.as_coeff_Mul()
                        target = self.value(-level / number) / self.value(rest)
                        out.statement("{} = {}", self.value(state), target)
            out.line("return 0")
