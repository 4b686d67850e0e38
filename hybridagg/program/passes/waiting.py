"""Events whose effect waits after the trigger: `becomes`, `delay=` and `ha.at_trigger`.

Such an event is two rules. One notes the trigger, before any event can fire, and holds in cells
what the effect must remember. The other has the effect, and the event's priority.
"""

from __future__ import annotations

from collections.abc import Callable

import sympy

from ...model.events import After, At, Becomes, Event, On, When
from ...model.symbols import AtTrigger, ModelSymbol, t
from ..form.actions import Pop, Push, SetDelay, SetDue, SetExactly
from ..form.draws import Stream
from ..form.form import FIRST, Rule
from ..form.leaves import (
    NOW,
    SIGNAL_INDEX,
    DueAfter,
    Fraction,
    Front,
    QueueSlot,
    Residue,
    Sample,
    Signal,
)
from ..form.parts import varying
from .member import Participant

ZERO, ONE = sympy.S.Zero, sympy.S.One
ORDERS = (sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)
HOLDS, ARMED, UNREAD = range(3)
"""What a `becomes` knows of its condition: it is true, it is false, or the run has just begun."""


class Waiting:
    """Makes the rule of an event its `effect`, and adds `note`, which still needs its trigger.

    `is_exposed` says whether another event may change a formula.
    """

    def __init__(
        self,
        member: Participant,
        event: Event,
        effect: Rule,
        stream: Stream,
        is_exposed: Callable[[sympy.Basic], bool],
    ) -> None:
        self.member, self.event, self.effect, self.stream = member, event, effect, stream
        self.form = form = member.form
        trigger, delay = event.trigger, event.delay
        signal = trigger.input if isinstance(trigger, On) else None
        delay = None if delay is None else stream.bind(member.formula(delay, signal))
        self.count = count = form.cell()
        """Of the effects that wait."""
        self.note = Rule(effect.label, condition=effect.condition, member=effect.member)
        self.note.priority = FIRST if signal is None else effect.priority
        self.note.jump[count] = count + 1
        if isinstance(trigger, When):  # or it would be noted for ever
            self.note.condition &= sympy.Eq(count, 0)
        is_single = _waits_singly(event)
        held = self._hold(delay, is_exposed)
        effect.condition, effect.jump[count] = sympy.true, count - 1
        effect.actions += stream.turn()
        if is_single:
            self.note.jump[count] = ONE
        # Without a delay, a second trigger can only come of what another event does meanwhile.
        rise = trigger.condition if isinstance(trigger, Becomes) else None
        may_overlap = rise is None or is_exposed(member.formula(rise))
        if not is_single and (delay is not None or (held and may_overlap)):
            self._queue(held, ZERO if delay is None else delay)
            return
        self.note.jump |= held
        if delay is None:
            effect.condition = count > 0
        else:
            effect.timer = form.timer()
            effect.actions.append(SetDue(effect.timer))
            self.note.actions.append(SetDelay(effect.timer, delay, Residue(delay)))

    def _hold(
        self, delay: sympy.Expr | None, is_exposed: Callable[[sympy.Basic], bool]
    ) -> dict[ModelSymbol, sympy.Expr]:
        """Have the effect read cells for what will be gone, and return what to put in those."""
        form, effect = self.form, self.effect
        early = sympy.Tuple(effect.condition, delay or ZERO).atoms(Sample, Fraction)
        cells: dict[sympy.Expr, ModelSymbol] = {}

        def kept(formula: sympy.Basic) -> sympy.Basic:
            if isinstance(formula, AtTrigger):
                formula = formula.replace(AtTrigger, lambda value: value)
                if delay is None and not is_exposed(formula):
                    return kept(formula)
            elif not (isinstance(formula, Signal) or formula in early or formula == SIGNAL_INDEX):
                args = tuple(map(kept, formula.args))
                return formula if args == formula.args else formula.func(*args)
            if formula not in cells:
                cells[formula] = form.cell(role="state")  # so that it has a sensitivity
            return cells[formula]

        effect.rewrite_effects(kept)
        return {cell: formula for formula, cell in cells.items()}

    def _queue(self, held: dict[ModelSymbol, sympy.Expr], delay: sympy.Expr) -> None:
        """Any number can wait, in order of their times. The cells mirror the first."""
        form, due = self.form, DueAfter(delay)
        slot = QueueSlot(form.n_queues, 1 + len(held), keyed=True)
        form.n_queues, form.width = form.n_queues + 1, max(form.width, slot.width)
        self.effect.timer = form.timer()
        self.note.calls.append(Push(slot, sympy.Tuple(due, *held.values()), due))
        self.effect.calls.append(Pop(slot))
        first, *fields = (Front(*map(int, slot), k) for k in range(slot.width))
        for rule in (self.note, self.effect):
            rule.mirrors |= dict(zip(held, fields, strict=True))
            rule.touches |= {*held, self.count}
            rule.actions.append(SetExactly(self.effect.timer, first))

    def on_rise(self, trigger: Becomes) -> list[Rule]:
        """The rules of a `becomes`. At the start its condition is read as written."""
        note, condition = self.note, self.member.formula(trigger.condition)
        note.condition &= self.member.in_modes(self.event.modes)
        note.actions += self.stream.turn()
        state = self.form.cell(UNREAD)
        is_new, is_armed = sympy.Eq(state, UNREAD), sympy.Eq(state, ARMED)
        rise = note.copy(jump=note.jump | {state: sympy.S(HOLDS)})
        fall = note.internal(urgent=~condition, condition=sympy.Eq(state, HOLDS))
        fall.jump[state] = sympy.S(ARMED)
        if self.event.rearms:
            self.effect.jump[state] = sympy.S(ARMED)
        first = sympy.Piecewise((HOLDS, condition), (ARMED, True))
        rules = [rise.copy(condition=is_new & condition & note.condition)] * trigger.at_start
        rules.append(note.internal(condition=is_new, jump={state: first}))
        may_rise = is_armed
        if any(map(self.form.moves, condition.atoms(sympy.Eq))):
            # An equality that holds at the start is left at once, and that is no second arrival.
            begun = self.form.cell(0)
            for rule in (rules[-1], fall):
                rule.jump[begun] = sympy.Piecewise((begun, condition), (-1, True))
            may_rise &= sympy.Ne(begun, NOW, evaluate=False)
        if not trigger.persistent:
            # On its boundary the condition holds for this instant, and spares an effect due now.
            lapsed, timer = is_armed & (self.count > 0), self.effect.timer
            cancel = note.internal(condition=lapsed & ~condition, jump={self.count: ZERO})
            cancel.actions += [] if timer is None else [SetDue(timer)]
            rules += [cancel, cancel.copy(condition=lapsed, priority=-FIRST, late=True)]
        # The state is no part of `urgent`, where a change of it would let one touch count twice.
        rules.append(rise.copy(urgent=condition, condition=may_rise & note.condition))
        if note.condition != sympy.true:
            passed = note.internal(urgent=condition, condition=may_rise)
            passed.jump[state] = sympy.S(HOLDS)
            passed.actions += self.stream.turn()
            rules.append(passed)
        return [*rules, fall]


def _waits_singly(event: Event) -> bool:
    """Whether its trigger cannot come again while an effect waits."""
    match event.trigger:
        case Becomes(condition, _, persistent):
            moving = varying(condition)
            is_date = isinstance(condition, ORDERS) and moving == {t} and t in condition.args
            return not persistent or (is_date and condition.count(t) == 1)
        case At(times):
            return len(times) == 1
        case After():
            return event.modes is None
    return isinstance(event.trigger, When)
