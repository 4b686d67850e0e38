"""The part of a form that makes the model's motion, as against what only keeps up its measures."""

from __future__ import annotations

from typing import NamedTuple

import sympy

from .actions import SetDue, SetTimer
from .form import Form, Rule


class Essentials(NamedTuple):
    rules: list[Rule]
    reads: set[sympy.Basic]
    """The cells, and time, on which the flows of the states and those rules depend."""


def essentials(form: Form) -> Essentials:
    reads = set().union(
        *(rate.free_symbols for state, rate in form.rates.items() if state.role != "internal")
    )
    reads.update(*(lag.taps for lag in form.lags))
    found = [
        rule
        for rule in form.rules
        if rule.event >= 0
        or rule.input is not None
        or any(rule is lag.rule for lag in form.lags)
        or any(isinstance(each, SetTimer) and not isinstance(each, SetDue) for each in rule.actions)
    ]
    kept: set[Rule] = set()
    while True:
        kept.update(found)
        reads.update(*(rule.trigger_reads for rule in found))
        reads.update(*(form.meanings[cell].free_symbols for cell in reads & form.meanings.keys()))
        found = [rule for rule in form.rules if rule not in kept and rule.writes & reads]
        if not found:
            return Essentials([rule for rule in form.rules if rule in kept], reads)
