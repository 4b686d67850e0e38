"""The growth of a tally that may add up the ages of time stamps: waits, or sojourns.

Run backwards, a stamp passes from state to state until the instant that made it. That is a chain
too, and the age is the time until it ends.
"""

from __future__ import annotations

from typing import Any

import sympy

from ...model.symbols import t
from .balance import visits
from .draws import expectation
from .laws import FiniteLaw
from .times import Span, Time


def growth(law: FiniteLaw, tally: sympy.Symbol) -> sympy.Expr:
    """Each edge of the chain ends with the tallies and the origins of the spans."""
    chain, slot = law.chain, law.instants.free.index(tally)
    weights = dict(zip(law.members, law.weights, strict=True))
    nodes: dict[tuple[int, int], int] = {}
    backwards: list[tuple[int, int, Any]] = []
    gains = []

    def node(state: int, stamp: int) -> int:
        return 0 if stamp < 0 else nodes.setdefault((state, stamp), len(nodes) + 1)

    moves = [(i, *edge) for i in law.members if i not in chain.open for edge in chain.edges[i]]
    for i, _, rate, after in moves:
        flux, gain = weights[i] * rate, after[slot] - tally
        for part, c in (gain.terms if type(gain) is Time else {None: gain}).items():
            if part is None or (type(part) is Span and part.rate is not None):
                gains += [flux * expectation(c) / (part.rate if part else 1)] if c != 0 else []
            elif type(part) is Span and part.clock is t:
                backwards.append((0, node(i, part.number), flux * c))
            else:
                gain.refuse()
    if backwards:
        for i, j, rate, after in moves:
            flux, stamps = weights[i] * rate, [x for x in enumerate(after[-1]) if x[1].clock is t]
            backwards += [(node(j, new), node(i, old.number), flux) for new, old in stamps]
        # A rate backwards is the flux over the weight of the state, which is made up for here.
        stays = visits(len(nodes) + 1, backwards, law.instants.givens)
        ages = [stays[k] * weights[state] for (state, _), k in nodes.items()]
        gains += [sum(ages)] if law.instants.evaluator.numeric else ages
    return sympy.Add(*gains) / sympy.Add(*law.weights)
