"""`do=`: Python that may write any state, enter any mode, and emit any number of signals."""

from __future__ import annotations

from collections.abc import Callable

import sympy

from ...model.contacts import Input
from ..form.actions import Serve
from ..form.form import FIRST, Rule, Script
from .member import Participant


class Scripts:
    """The signals that a script emits wait in Python. Internal rules fetch them one by one."""

    def __init__(self, member: Participant) -> None:
        self.member = member
        self.senders: list[Rule] = []
        self.entered = sympy.false
        """Whether the script just run named a mode to go to."""
        self._first: Script | None = None

    def add(self, rule: Rule, function: Callable[..., object], signal: Input | None) -> None:
        member, form = self.member, self.member.form
        self._first = self._first or self._open(rule)
        fields = () if signal is None else member.carried(signal.fields)
        rule.actions.append(Serve("perform", len(form.scripts)))
        form.scripts.append(self._first._replace(function=function, signal=fields))
        rule.touches |= {member.own[state] for state in member.aggregate.states}
        rule.touches |= {self._first.sending, *[member.mode] * bool(member.aggregate.mode_names)}

    def _open(self, rule: Rule) -> Script:
        member, form = self.member, self.member.form
        outputs = {
            name: (member.outputs[name], member.carried(output.fields))
            for name, output in member.aggregate.outputs.items()
            if output.value is None
        }
        sending, entered = form.cell(-1), form.cell()
        width = max((len(fields) for _, fields in outputs.values()), default=0)
        values = [form.cell() for _ in range(width)]
        fetch = Serve("perform", len(form.scripts))
        form.scripts.append(Script(None, member.number, (), outputs, sending, values, entered))
        self.entered = sympy.Eq(entered, 1)
        for number, fields in outputs.values():
            is_next = sympy.Eq(sending, number)
            sender = Rule(rule.label, condition=is_next, priority=FIRST, member=member.number)
            sender.emit, sender.actions = {number: tuple(values[: len(fields)])}, [fetch]
            self.senders.append(sender)
        return form.scripts[-1]
