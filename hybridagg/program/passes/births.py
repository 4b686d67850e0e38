"""A new member's parameters come from signals and draws, so only the run can check them."""

from __future__ import annotations

import sympy

from ..form.actions import Fail
from ..form.leaves import Either
from .member import Participant

_BREACHES = {
    "positive": lambda x: x <= 0,
    "nonnegative": lambda x: x < 0,
    "negative": lambda x: x >= 0,
    "nonpositive": lambda x: x > 0,
    "nonzero": lambda x: sympy.Eq(x, 0),
    "integer": lambda x: sympy.floor(x) < x,
}


def check_parameters(member: Participant) -> None:
    aggregate = member.aggregate
    for symbol in aggregate.parameters if aggregate.is_prototype else ():
        for name, breach in _BREACHES.items():
            if aggregate.assumptions[symbol.name].get(name):
                fault = Fail("BAD_MEMBER", symbol)
                value = Either(sympy.true, symbol, symbol)  # SymPy must not see the assumptions
                member.form.start.append(fault.provided(breach(value)))
