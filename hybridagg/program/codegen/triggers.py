"""The generated function `choose`, Z^Y: it looks at the guards, and finds the rule that is due."""

from __future__ import annotations

from ...conventions import FEW_TIMERS, timer_layout
from ..algebra.graph import (
    AGGREGATE,
    WORLD,
    Value,
    all_of,
    any_of,
    compare,
    integer,
    invoke,
    read,
    select,
)
from ..algebra.rounding import magnitude
from ..form.conditions import Conditions, GuardSpec, visits
from ..form.linear import Unknown
from ..form.operations import is_root
from ..form.parts import find
from .motion import Motions
from .tables import FEW
from .writer import Block

JUST_FIRED = read("name", field="JUST_FIRED")
RUNG = read("aggregate", field="rung")


class Triggers:
    def __init__(self, motions: Motions, conditions: Conditions) -> None:
        self.tables, self.out, self.cells = motions.tables, motions.out, motions.cells
        self.form, self.motions, self.conditions = conditions.form, motions, conditions
        self.has_many_timers = self.form.n_timers > FEW_TIMERS
        """Then the first that is due is found among their times, and only its rules are asked."""

    def write(self) -> None:
        out, blocks = self.out, self._blocks()
        self.motions.write_shared()
        refusable = self.has_many_timers and self._write_timed()
        with out.routine("choose(world, a, _)", "Z^Y: the first rule that is due."):
            if self.has_many_timers:
                self._find_rung()
            if len(blocks) <= 2 * FEW:
                for block in blocks:
                    out.paste(block)
            else:
                out.statement("rule = {}", self.tables.sequence(blocks))
                with out.block("if rule >= 0"):
                    out.line("return rule")
            if self.has_many_timers:
                with out.block(f"if a.rung < {len(self.form.rules)}"):
                    if refusable:
                        with out.block("while not allows(world, a, a.rung)"):
                            out.line("a.rung += 1")
                    out.line("return a.rung")
            out.line("return -1")

    def _blocks(self) -> list[Block]:
        """A guard is looked at only once the switches inside its formula are settled."""
        capture, rules, blocks = self.out.capture, self.form.rules, []
        unseen = dict.fromkeys(self.conditions.guards.values())
        for number in [n for n, rule in enumerate(rules) if rule.settles]:
            for guard in dict.fromkeys(self.conditions.read_by[number]):
                if unseen.pop(guard, False) is None:
                    blocks.append(capture(self._sense, guard))
            blocks.append(capture(self._offer, number))
        blocks += [capture(self._sense, guard) for guard in unseen]
        crossings = {latch.cell: number for number, latch in self.conditions.crossings.items()}
        blocks += [capture(self._remember_side, number) for number in crossings.values()]
        blocks += [capture(self._remember_visit, number) for number in self.conditions.spent]
        rivals: dict[tuple[int, bool], list[int]] = {}
        for number in [n for n, rule in enumerate(rules) if rule.rank]:
            rivals.setdefault((rules[number].member, rules[number].late), []).append(number)
        ballots = {numbers[0]: numbers for numbers in rivals.values()}
        for number, rule in enumerate(rules):
            is_found_by_timer = self.has_many_timers and rule.timer is not None
            if number in ballots:
                blocks += self._ballot(ballots[number])
            elif not (rule.settles or rule.rank or is_found_by_timer) and rule.input is None:
                blocks.append(capture(self._offer, number))
        return [block for block in blocks if block.lines]

    def _ballot(self, numbers: list[int]) -> list[Block]:
        """Of these rules, the one that is due with the highest rank, and the first of equals."""
        out, (winner, *best) = self.out, (self.cells.leaves[x] for x in self.form.ballot)

        def vie(number: int) -> None:
            with out.branch(self.conditions.is_due(self.cells, number)):
                rank = out.hold(map(self.cells.value, self.form.rules[number].rank))
                above, ahead = map(compare, best, "<<", rank)
                breaks_tie = all_of([compare(best[0], "==", rank[0]), ahead])
                with out.branch(any_of([compare(winner, "<", 0.0), above, breaks_tie])):
                    for value, cell in zip([float(number), *rank], [winner, *best], strict=True):
                        out.do(value, cell)

        def announce() -> None:
            in_turn = not self.has_many_timers or compare(integer(numbers[0]), "<=", RUNG)
            with out.branch(all_of([compare(0.0, "<=", winner), in_turn])):
                out.statement("return int({})", winner)

        votes = [out.capture(vie, number) for number in numbers]
        return [out.capture(out.do, -1.0, winner), *votes, out.capture(announce)]

    def _offer(self, number: int) -> None:
        due = self.conditions.is_due(self.cells, number)
        if self.has_many_timers:
            due = all_of([compare(integer(number), "<", RUNG), due])
        if due is not False:
            with self.out.branch(due):
                self.out.statement("return {}", integer(number))

    def _find_rung(self) -> None:
        """Timers are numbered in the order of their rules, so the first that is due goes first."""
        out, rules = self.out, self.form.rules
        firsts = {rule.timer: number for number, rule in reversed([*enumerate(rules)])}
        start = self.tables.add([firsts[timer] for timer in range(self.form.n_timers)])
        count, blocks = timer_layout(self.form.n_timers)
        with out.block("while a.soonest < 0"):
            if blocks:
                out.line(f"a.soonest = soonest_in(a, first_least(a.dues, {count}, {blocks}))")
            else:
                out.line(f"a.soonest = first_least(a.dues, 0, {count})")
        out.line(f"a.rung = {len(rules)}")
        with out.block("if a.dues[a.soonest] <= world.now"):
            out.line(f"a.rung = a.kind.table[{start} + a.soonest]")

    def _write_timed(self) -> bool:
        """`allows`, if any rule with a timer has a condition too. A timer's last rule has none."""
        truths: list[Value] = [
            rule.timer is None or self.cells.value(rule.condition) for rule in self.form.rules
        ]
        if all(truth is True for truth in truths):
            return False
        blocks = [self.out.capture(self.out.statement, "return {}", truth) for truth in truths]
        self.tables.dispatch("allows", "rule", "Whether it takes the tick of its timer.", blocks)
        return True

    def _remember_side(self, number: int) -> None:
        latch = self.conditions.crossings[number]
        last, now = self.cells.leaves[latch.cell], latch.guards[0].field("side")
        side = invoke("crossed", last, now, float(latch.direction))
        self.out.do(select(self.cells.value(self.form.rules[number].urgent), side, 0.0), last)

    def _remember_visit(self, number: int) -> None:
        latch = self.conditions.spent[number]
        fired = self.cells.leaves[latch.cell]
        with self.out.branch(compare(fired, "==", JUST_FIRED)):
            self.out.do(visits(latch), fired)

    def _sense(self, guard: GuardSpec) -> None:
        out, watched = self.out, self.conditions.is_watched(self.cells, guard)
        with out.branch(watched), out.branch(guard.field("stale")):
            self._look_at(guard)
        if watched is not True:
            with out.block(f"elif {out.text(guard.field('watched'))}"):
                out.do(invoke("ignore", guard.field()))

    def _look_at(self, guard: GuardSpec) -> None:
        level, is_load = self.cells.value(guard.residual), guard.residual.has(Unknown)
        is_steep = bool(find(guard.residual, is_root))
        arguments = WORLD, AGGREGATE, guard.field(), level, magnitude(level), is_load, is_steep
        with self.out.branch(invoke("sense", *arguments)):
            self.motions.write(guard)
