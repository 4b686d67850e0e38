"""The ends of links in a template, which is lowered alone and runs as lanes of a large group.

A linked input is a cell that the engine sets. If it moves, so are its first two derivatives,
which tell a guard on its boundary which way it goes.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import sympy

from ...model.contacts import COUNT, Part
from ...model.symbols import ModelSymbol
from ..form.form import Rule
from .member import Participant
from .surfaces import Surface
from .switches import Switches

STARTING = 1.5e308
"""The priority of a start that waits for its inputs: after the switches, and before all else."""


class Linked(NamedTuple):
    """The names of an aggregate's contacts that have links.

    Where a population feeds a sum, its `.count` is one more input.
    """

    inputs: tuple[str, ...]
    moving: tuple[str, ...]
    """Those of the inputs that can change between jumps."""
    outputs: tuple[str, ...]


class Ends:
    def __init__(self, linked: Linked) -> None:
        self.linked = linked
        self.inputs: dict[str, list[ModelSymbol]] = {}
        """The cells of each, and of its derivatives."""
        self.shown: dict[str, sympy.Expr] = {}
        self.surfaces: list[Surface] = []
        self.notices: dict[ModelSymbol, tuple[Rule, ModelSymbol]] = {}
        """For a cell whose jumps must be noticed at once: a rule that copies it from another."""

    @property
    def cells(self) -> set[ModelSymbol]:
        return {cell for cells in self.inputs.values() for cell in cells}

    def open(self, member: Participant) -> None:
        self.member, self.form = member, member.form
        for name in self.linked.inputs:
            count = 3 if name in self.linked.moving else 1
            cells = self.inputs[name] = [self.form.cell() for _ in range(count)]
            contact = member.aggregate.inputs[name.removesuffix(COUNT)]
            count_symbol = Part(contact.owner, "parameter", contact.name, COUNT)
            member.links[count_symbol if name.endswith(COUNT) else contact] = cells[0]
            for cell, slope in itertools.pairwise(cells):
                self.form.flow(cell, slope)

    def passed_on(self, output: str) -> list[str]:
        """The linked inputs that an output reads."""
        value = sympy.S(self.member.aggregate.outputs[output].value)
        names = {symbol.name for symbol in value.free_symbols}
        return [name for name in self.linked.inputs if name in names]

    def show(self, switches: Switches) -> None:
        for name in self.linked.outputs:
            value = self.member.formula(self.member.aggregate.outputs[name].value)
            self.shown[name] = switches.rewrite(value, name, 0, literal=True)

    def heed(self, switches: Switches) -> None:
        form, self.surfaces = self.form, list(switches.surfaces.all.values())
        self.shown = {name: switches.surfaces.plain(value) for name, value in self.shown.items()}
        heeded = set().union(
            *(_trigger(rule).free_symbols for rule in form.rules if rule.input is None),
            *(cells for cells, _ in form.joint_jumps),
            *(action.reads | action.condition.free_symbols for action in form.upkeep),
        )
        for name, cells in self.inputs.items():
            if heeded.isdisjoint(cells) and len(cells) > 1:
                del form.rates[cells[1]], form.flowing[cells[1]]
            for cell in [cell for cell in cells if cell in heeded]:
                incoming = form.cell()
                contact = self.member.inputs[name.removesuffix(COUNT)]
                form.rules.append(Rule(name, input=contact, jump={cell: incoming}))
                self.notices[cell] = form.rules[-1], incoming
        self._delay_start()

    def _delay_start(self) -> None:
        """Inputs have their values only once the switches of all their senders are settled."""
        form, cells = self.form, self.cells
        crossings = [rule for rule in form.rules if rule.crossing and rule.crossing[0].has(*cells)]
        actions = form.start + form.upkeep
        if crossings or any(not action.reads.isdisjoint(cells) for action in actions):
            started = form.cell()
            start = Rule("", condition=sympy.Eq(started, 0), priority=STARTING)
            start.jump, start.actions, form.start = {started: sympy.S.One}, actions, []
            form.upkeep = [x.provided(x.condition & sympy.Eq(started, 1)) for x in form.upkeep]
            form.rules.append(start)
            for rule in crossings:
                rule.urgent &= sympy.Eq(started, 1)


def _trigger(rule: Rule) -> sympy.Tuple:
    """A condition that comes with a timer or a crossing is read only when that is due."""
    waits = rule.timer is not None or rule.crossing is not None
    return sympy.Tuple(rule.urgent, *(rule.crossing or ())[:1], *[rule.condition] * (not waits))
