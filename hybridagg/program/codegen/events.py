"""The generated functions for what an aggregate's events do: V, W and G."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import sympy

from ...conventions import FEW_TIMERS
from ...model.symbols import ModelSymbol, New
from ..algebra.functions import can_fail
from ..algebra.graph import (
    Node,
    Value,
    all_of,
    check,
    compare,
    integer,
    invoke,
    negate,
    read,
    select,
)
from ..form.actions import Action, Assign, QueueAction, Serve
from ..form.cells import Cells, Regime
from ..form.conditions import Conditions, GuardSpec
from ..form.form import Rule
from ..form.leaves import Leaf
from ..form.steps import Nested
from .motion import Motions
from .scans import write_scans
from .tables import FEW, Tables
from .triggers import JUST_FIRED, Triggers
from .writer import Block

LONG = 32
"""A cell with more followers keeps them in a sequence of its own, which all rules share."""
Followers = dict[ModelSymbol, list[Block]]
"""By cell, what must be done whenever a jump writes it."""


class EventSource:
    def __init__(
        self, tables: Tables, cells: Cells, conditions: Conditions, regimes: list[Regime]
    ) -> None:
        self.tables, self.out, self.cells, self.conditions = tables, tables.out, cells, conditions
        self.form, self.value, form = cells.form, cells.value, cells.form
        self.guards = list(conditions.guards.values())
        self.motions = Motions(tables, cells, regimes, self.guards)
        self.flow_reads = set(form.rates).union(
            *(rate.free_symbols for rate in form.rates.values()),
            *(regime.known for regime in regimes),  # a solver holds its regime's guards too
        )
        own = [rule for rule in form.rules if rule.input is None]
        self.trigger_reads = set().union(
            *(guard.residual.free_symbols for guard in self.guards),
            *(rule.urgent.free_symbols | rule.condition.free_symbols for rule in own),
        )
        capture = self.out.capture
        self.disturbances = _by_cell(
            (guard.residual.free_symbols, capture(self._disturb, guard)) for guard in self.guards
        )
        self.renewals = _by_cell(
            (reads, capture(self._renew, latch.cell, condition))
            for reads, latch, condition in conditions.renewals()
        )
        self.upkeep = {action: capture(self._act, [action]) for action in form.upkeep}
        self.upkeep_of = _by_cell((action.reads, block) for action, block in self.upkeep.items())
        self._long: dict[int, Node] = {}

    def write(self) -> None:
        tables, capture, rules = self.tables, self.out.capture, self.form.rules
        write_scans(self.out, self.cells)
        self._start()
        Triggers(self.motions, self.conditions).write()
        takers: list[list[int]] = [[] for _ in range(self.form.n_inputs)]
        for number, rule in enumerate(rules):
            if rule.input is not None:
                takers[rule.input].append(number)
        blocks = [capture(self._accept, numbers) for numbers in takers]
        tables.dispatch("accept", "contact", "The first rule that takes a signal.", blocks)
        blocks = [capture(self._fire, number, rule) for number, rule in enumerate(rules)]
        tables.dispatch("fire", "rule", "W or V, and G.", blocks)
        arrivals: dict[GuardSpec, list[Action]] = {guard: [] for guard in self.guards}
        for residual, actions in self.form.arrivals.items():
            arrivals[self.conditions.guard(residual)[0]] += actions
        blocks = [capture(self._land, guard.residual, each) for guard, each in arrivals.items()]
        tables.dispatch("land", "guard", "Take out the rounding error of a root.", blocks)
        tables.finish()

    def _start(self) -> None:
        out, form = self.out, self.form
        initial = (form.parameters | form.states).items()
        blocks = [out.capture(self._initialise, *each) for each in initial if not each[1].is_number]
        blocks += [out.capture(self._act, [action]) for action in form.start]
        blocks += self.upkeep.values()
        about = "The initial state, where the run has not given it; or else the reports."
        with out.routine("start(world, a, is_report)", about):
            with out.block("if is_report"):
                self._act(Assign(*each) for each in form.reports.items())
                out.line("return 0")
            if len(blocks) > 2 * FEW:
                out.do(self.tables.sequence(blocks))
            else:
                for block in blocks:
                    out.paste(block)
            out.line("return 0")

    def _initialise(self, variable: ModelSymbol, initial: sympy.Expr) -> None:
        cell = self.cells.leaves[variable]
        with self.out.branch(compare(cell, "!=", cell)):
            self.out.do(check("finite", self.value(initial)), cell)

    def _accept(self, numbers: list[int]) -> None:
        for number in numbers:
            rule = self.form.rules[number]
            self._act(rule.offered)
            with self.out.branch(self.value(rule.condition)):
                self.out.statement("return {}", integer(number))
        self.out.line("return -1")

    def _fire(self, number: int, rule: Rule) -> None:
        """Everything is read first, then written. Only `ha.new` is read afterwards."""
        out, leaves = self.out, self.cells.leaves
        writes = sorted(rule.writes, key=self.cells.slots.__getitem__)
        early = [value for value in rule.sent if not value.has(New)]
        arguments = [arg for call in rule.calls for arg in call.formulas]
        kept = [x for x in writes if any(value.has(New) and value.has(x) for value in rule.sent)]
        formulas = list(dict.fromkeys([*rule.jump.values(), *early, *arguments, *kept]))
        values = out.hold([_checked(self.value(formula)) for formula in formulas])
        held = dict(zip(formulas, values, strict=True))
        new = {cell: held[value] for cell, value in rule.jump.items()}
        self._warn_guards(number, rule, writes, new)
        for cell, value in new.items():
            out.do(value, leaves[cell])
        for call in rule.calls:
            taken = held[call.taken] if isinstance(call, QueueAction) else 1.0
            with out.branch(compare(taken, "!=", 0.0)):
                for effect in call.effects(held.__getitem__):
                    out.do(*effect)
        for cell, source in rule.mirrors.items():
            out.do(self.value(source), leaves[cell])
        self._emit(rule, held, {cell: held[cell] for cell in kept})

        turns = not self.flow_reads.isdisjoint(writes)
        if turns:
            out.line("turn_flow(a)")
        self._act(rule.actions)
        done = [self.upkeep[action] for action in rule.actions if action in self.upkeep]
        acted = self._follow(self.upkeep_of, writes, done) or bool(rule.actions)
        if acted and self.form.n_timers > FEW_TIMERS:
            out.line("a.soonest = -1")
        triggers = (turns and self.guards) or not self.trigger_reads.isdisjoint(writes)
        out.line(f"return {int(bool(triggers or acted or self.form.zeno_timers))}")

    def _emit(
        self, rule: Rule, held: dict[sympy.Expr, Value], before: dict[ModelSymbol, Value]
    ) -> None:
        out, signals = self.out, sympy.Tuple(*rule.sent)
        news = {each: self.value(each.args[0]) for each in signals.atoms(New)}
        mixed = self.cells.translator(before | news)
        for output, values in rule.emit.items():
            for j, value in enumerate(values):
                sent = held[value] if value in held else _checked(mixed(value))
                out.do(sent, read("outgoing", j))
            tally = self.form.tallies.get(output, {})
            for cell, value in zip(tally, out.hold(map(self.value, tally.values())), strict=True):
                out.do(value, self.cells.leaves[cell])
            self._act([Serve("emit", output)])

    def _warn_guards(
        self, number: int, rule: Rule, writes: list[ModelSymbol], new: dict[ModelSymbol, Value]
    ) -> None:
        out, leaves, conditions = self.out, self.cells.leaves, self.conditions
        self._follow(self.disturbances, writes)
        if number in conditions.crossings:
            out.do(0.0, leaves[conditions.crossings[number].cell])
        if number in conditions.spent:
            out.do(JUST_FIRED, leaves[conditions.spent[number].cell])
        for cell in writes:
            if cell in self.renewals and (cell in new or cell in rule.mirrors):
                with out.branch(cell not in new or compare(new[cell], "!=", leaves[cell])):
                    self._follow(self.renewals, [cell])

    def _follow(
        self, followers: Followers, cells: list[ModelSymbol], done: Iterable[Block] = ()
    ) -> bool:
        """Write what these cells need done, and return whether that is anything.

        Each block can be done twice with no harm, and in any order.
        """
        out, lists = self.out, [followers[cell] for cell in cells if cell in followers]
        for blocks in [blocks for blocks in lists if len(blocks) > LONG]:
            if id(blocks) not in self._long:
                self._long[id(blocks)] = self.tables.sequence(blocks, in_order=False)
            out.do(self._long[id(blocks)])
        short = (block for blocks in lists if len(blocks) <= LONG for block in blocks)
        merged = [block for block in dict.fromkeys(short) if block not in done]
        if len(self.form.rules) <= FEW or len(merged) < 2:
            for block in merged:
                out.paste(block)
        else:
            out.do(self.tables.sequence(merged, in_order=False))
        return bool(lists)

    def _disturb(self, guard: GuardSpec) -> None:
        before = self.value(guard.residual)
        if can_fail(before):  # once it has moved, a switch inside it may be on the wrong branch
            is_sound = all_of([guard.field("watched"), negate(guard.field("moved"))])
            before = select(is_sound, before, 0.0)
        self.out.do(invoke("disturb", guard.field(), before))

    def _renew(self, latch: ModelSymbol, condition: Value) -> None:
        with self.out.branch(condition):
            self.out.do(0.0, self.cells.leaves[latch])

    def _act(self, actions: Iterable[Action]) -> None:
        for condition, group in itertools.groupby(actions, lambda action: action.condition):
            with self.out.branch(self.value(condition)):
                for action in group:
                    if isinstance(action, Nested):
                        self._nest(action)
                    else:
                        for effect in action.effects(self.value):
                            self.out.do(*effect)

    def _nest(self, nested: Nested) -> None:
        if nested.repeats is None:
            self._act(nested.body)
        else:
            with self.out.block(f"while {self.out.text(self.value(nested.repeats))}"):
                self._act(nested.body)

    def _land(self, residual: sympy.Expr, actions: list[Action]) -> None:
        self._act(actions)
        moving = list(self.form.moving_in(residual))
        if len(moving) == 1 and moving[0] in self.form.rates:
            level, term = residual.as_independent(moving[0], as_Add=True)
            factor, state = term.as_independent(moving[0], as_Add=False)
            if state == moving[0] and not level.has(Leaf):
                with self.out.branch(compare(self.value(factor), "!=", 0.0)):
                    number, rest = factor.as_coeff_Mul()
                    self.out.do(self.value(-level / number) / self.value(rest), self.value(state))
        self.out.line("return 0")


def _by_cell(blocks: Iterable[tuple[set[ModelSymbol], Block]]) -> Followers:
    followers: Followers = {}
    for cells, block in blocks:
        for cell in cells:
            followers.setdefault(cell, []).append(block)
    return followers


def _checked(value: Value) -> Value:
    return check("finite", value) if isinstance(value, Node) and value.args else value
