"""How far a set of Taylor series can be trusted, as a formula in their terms.

The rule works on logarithms, so it holds at any scale of time or state, and takes no root.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from ...conventions import ORDER, ROUNDING
from .graph import Node, Value, all_of, compare, largest, read, select, smallest, walk
from .pulses import ROOT, Pulse
from .rounding import magnitude
from .series import Expansion

LONGEST = 12.0
"""The log of the longest step, in units."""
ROUGHLY = 1e-3
"""The series of a pulse only has to tell how far that moves, to this share of its room."""

_LOG_RTOL, _LOG_ATOL = read("world", field="log_rtol"), read("world", field="log_atol")
_FRESH, _SPAN = read("aggregate", field="fresh"), read("aggregate", field="span")


def _log(value: Value) -> Node:
    """Of the absolute value, to base 2, and only roughly: machine code reads it off the bits."""
    return Node("log2", (value,))


def least(values: Iterable[Value]) -> Value:
    """As a tree, whose comparisons need not wait for each other."""
    values = list(dict.fromkeys(values))
    if len(values) > 2:
        values = [least(values[::2]), least(values[1::2])]
    return smallest(values[::-1])


def by_last_terms(terms: list[Value], floor: Value = None, count: int = 2) -> Value:
    """The log of the step at which the last terms are negligible beside the first two.

    Where the last two vanish, as those of sin(t**2) do at 0, two before them tell the size of what
    was cut off. They need only be as small as a steady decline would make them.
    """
    tail = [(k, _log(terms[k])) for k in range(ORDER + 1 - count, ORDER + 1) if terms[k] != 0.0]
    if not tail:
        return LONGEST
    absolute = _LOG_ATOL if floor is None else largest([_LOG_ATOL, _log(floor)])
    allowed = [largest([absolute, _log(terms[0]) + _LOG_RTOL]), _log(terms[1]) + _LOG_RTOL]
    steps = [
        least((allowed[j] - size) * (1 / (k - j)) + _leeway(k, j) for k, size in tail)
        for j in (0, 1)
    ]
    return largest(steps[::-1])


def _leeway(k: int, j: int) -> Value:
    """By how much an earlier term may exceed the tolerance, if the terms decline steadily."""
    return 0.0 if k >= ORDER - 1 else _LOG_RTOL * (1 / (ORDER + 1 - j) - 1 / (k - j)) + 0.1


def by_growth(terms: list[Value]) -> Value:
    """For a series that may have long gaps, as that of exp(t**7) has at 0.

    Its last terms must not be growing. Where they vanish, it gets a short step to show itself.
    """
    if terms[ORDER] == 0.0 and terms[ORDER - 1] == 0.0:
        return LONGEST
    last = _log(terms[ORDER])
    falls = [(_log(terms[ORDER - k]) - last) * (1 / k) for k in range(1, 5)]
    falling = functools.reduce(lambda x, y: largest([y, x]), falls) + 1.0
    vanish = all_of(compare(term, "==", 0.0) for term in terms[-2:])
    probe = select(_FRESH, -20.0, _log(_SPAN) + 3.0)  # a millionth, or 8 times the last step
    return select(vanish, probe, select(compare(last, "<", _LOG_ATOL), LONGEST, falling))


def by_pulse(pulse: Pulse, terms: list[Value]) -> Value:
    room = pulse._replace(value=terms[0]).room
    if pulse.sort == ROOT:  # a step that rounding undoes would be taken again and again
        room = largest([room, ROUNDING * magnitude(terms[0])])
    # The moves of a root must add up to less than its room: past zero its series would not notice.
    margin = 1.0 if pulse.sort == ROOT else 0.5
    moves = [
        (_log(room) - _log(terms[k])) * (1 / k) - margin for k in range(1, 5) if terms[k] != 0.0
    ]
    return least([*moves, by_last_terms(terms, ROUGHLY * room, 4)])


def may_have_long_gaps(formulas: Iterable[Value], expansion: Expansion) -> bool:
    """Whether three or more moving factors are ever multiplied together. A parabola is two."""
    degrees = {leaf: expansion.degree(leaf) for leaf in expansion.rates}
    factors: dict[Value, float] = {leaf: n if n <= ORDER else 1 for leaf, n in degrees.items()}
    for node in walk(formulas):
        if node.args:
            parts = [factors.get(arg, 0) for arg in node.args]
            factors[node] = (
                sum(parts) if node.op == "*" else max(parts) * (3 if node.op == "pow" else 1)
            )
    return max(factors.values()) >= 3
