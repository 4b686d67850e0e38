"""The times of the firings, as sums of the lengths of laps."""

from __future__ import annotations

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from ..forms import factored
from .orbits import MapOrbit
from .values import Value, derive


def limit(orbit: MapOrbit, duration: sympy.Expr, event: str) -> sympy.Expr:
    """The Zeno time."""
    symbols = orbit.reads([duration])
    never = f"the firings of {event!r} do not accumulate"
    if not symbols:
        raise NotSolvable(f"{never}: each lap takes {duration}.")
    weights = sympy.Matrix([[duration.diff(x) for x in symbols]])
    if weights.has(*symbols) or orbit.jacobian(symbols).has(*symbols):
        if orbit.ledger.peek(orbit.at_fixed_point(duration)):
            raise NotSolvable(f"{never} at the fixed point, where a lap takes time.")
        raise NotSolvable("the sum of the lengths of the laps has no closed form.")
    symbols = [x for x in symbols if orbit.step[x] != x]
    if not symbols or not orbit.contracts(symbols):
        raise NotSolvable(f"{never}: the laps do not shrink.")
    rest = sympy.eye(len(symbols)) - orbit.jacobian(symbols)
    change = rest.LUsolve(sympy.Matrix([orbit.step[x] - x for x in symbols]))
    weights = sympy.Matrix([[duration.diff(x) for x in symbols]])
    last = (duration + (weights * change)[0]).xreplace(orbit.first)
    if orbit.ledger.peek(last):
        raise NotSolvable(f"{never}: the laps tend to the length {factored(last)}.")
    orbit.sign(factored(last))
    total = -(weights * rest.LUsolve(change))[0]
    return (t + total).xreplace(orbit.first)


def elapsed(orbit: MapOrbit, duration: sympy.Expr, laps: sympy.Expr) -> sympy.Expr | None:
    """The length of so many laps, where it is a sum of geometric or arithmetic series."""
    total = laps * duration.xreplace(orbit.first)
    symbols = orbit.reads([duration])
    for x in symbols:
        weight, ratio = duration.diff(x), factored(orbit.step[x].diff(x))
        if weight.has(*symbols) or ratio.has(*symbols) or orbit.reads([orbit.step[x]]) != [x]:
            return None
        change = weight * (orbit.step[x] - x).xreplace(orbit.first)
        if orbit.ledger.peek(1 - ratio):
            total += change * (laps - (1 - ratio**laps) / (1 - ratio)) / (1 - ratio)
        else:
            total += change * laps * (laps - 1) / 2
    return total


def iterated(orbit: MapOrbit, laps: int) -> Value:
    """The time after so many laps, taken one by one."""
    step, known = orbit.step, orbit.ledger.point
    state = {x: Value.of(x, known) for x in orbit.ledger.values}
    state |= {x: Value.of(y, known) for x, y in orbit.first.items()}
    for _ in range(laps):
        state |= {x: derive(y, state) for x, y in step.items()}
    return state[t]
