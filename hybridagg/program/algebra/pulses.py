"""Where a formula can change suddenly, after a stretch in which no solver would notice it.

exp(-((t - 7) / 0.01)**2) is zero to any solver that does not land near t = 7. Its argument is no
such thing, so steps are limited by how far that moves. Likewise a denominator may not shrink
much within a step, and neither may a root, which a Taylor series would carry on below zero.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .functions import FUNCTIONS, call
from .graph import Node, Value, any_of, compare, largest, select, walk
from .series import Expansion

ZONE = 40.0
"""Beyond plus and minus this, an exponent no longer shows beside other terms."""
STRIDE = 6.0
"""The most that an exponent moves in a step, within the zone."""
TINY = 1e-150
"""Added to a denominator whose pole does no harm, as in exp(-1 / x). Its square is a float."""

EXPONENT, DENOMINATOR, ROOT = "exponent", "denominator", "root"

_SATURATING = {name: function.pulse for name, function in FUNCTIONS.items() if function.pulse}
_TRANSCENDENTAL = {*FUNCTIONS, "python"} - {"pow", "atan2", "abs", "share"}
_HIGH_POWER = 64
"""Beyond it, a power of a value near 1 is a narrow pulse."""


class Pulse(NamedTuple):
    sort: str
    value: Value

    @property
    def room(self) -> Value:
        """How far its value may move in a step."""
        size = abs(self.value)
        return largest([0.0, size - ZONE]) + STRIDE if self.sort == EXPONENT else size


def find_pulses(formulas: Iterable[tuple[Value, Value]], expansion: Expansion) -> list[Pulse]:
    """`formulas` pairs each with whether it is in use."""
    found: dict[Pulse, None] = {}
    by_use: dict[Value, list[Value]] = {}
    for formula, used in formulas:
        by_use.setdefault(used, []).append(formula)
    for used, alike in by_use.items():
        for node in walk(alike):
            for sort, value in _pulses(node, expansion):
                if expansion.degree(value) > 0:
                    found[Pulse(sort, select(used, value, 1.0))] = None
    return list(found)


def may_be_steep(node: Node) -> bool:
    """Whether it is a power whose slope may be infinite at 0, where it has a value."""
    if node.op != "pow":
        return node.op == "sqrt"
    return isinstance(node.args[1], Node) or 0.0 < node.args[1] < 1.0


def _has_valley(value: Value) -> bool:
    """Whether it is a sum with a square in it. A denominator that can change sign is left alone,
    since its zero may cancel, as in sin(x) / x."""
    if not isinstance(value, Node):
        return False
    if value.op == "+":
        return any(map(_is_square, value.args)) or any(map(_has_valley, value.args))
    return value.op in ("*", "sqrt", "pow") and any(map(_has_valley, value.args))


def _is_square(value: Value) -> bool:
    if not isinstance(value, Node) or value.op not in ("*", "/"):
        return False
    return value.args[0] is value.args[1] or any(map(_is_square, value.args))


def _is_bare_pole(quotient: Node, expansion: Expansion) -> bool:
    """Whether nothing hidden can cancel a zero below it, as sin(x) does in sin(x) / x.

    An exponential has a pulse of its own.
    """
    above, below = quotient.args
    algebraic = all(
        node.op not in _TRANSCENDENTAL or expansion.degree(node) == 0 for node in walk([quotient])
    )
    return algebraic or (
        expansion.degree(above) == 0 and all(node.op not in _SATURATING for node in walk([below]))
    )


def _is_off(product: Value, expansion: Expansion) -> Value:
    """Whether a factor that does not move is 0, as one is that switches a term off."""
    if expansion.degree(product) == 0:
        return compare(product, "==", 0.0)
    factors = product.args if product.op in ("*", "neg") else ()
    return any_of(_is_off(factor, expansion) for factor in factors)


def _pulses(node: Node, expansion: Expansion) -> Iterable[Pulse]:
    u: Value = node.args[0] if node.args else 0.0
    if node.op in _SATURATING:
        yield Pulse(EXPONENT, u * _SATURATING[node.op])
    elif node.op == "/" and any(TINY in part.args for part in walk([node.args[1]])):
        return
    elif node.op == "/" and (_has_valley(node.args[1]) or _is_bare_pole(node, expansion)):
        yield Pulse(DENOMINATOR, select(_is_off(u, expansion), 1.0, node.args[1]))
    elif node.op == "tan":
        yield Pulse(DENOMINATOR, call("cos", u))
    elif node.op in ("sqrt", "pow") and isinstance(u, Node) and u.op == "clip":
        return  # a switch ends the segment at its zero
    elif node.op == "inverse" and u.op == "clip":
        # The slope of such a root. What it is at the zero shows only on the way there.
        yield Pulse(ROOT, select(compare(0.0, "<", u), u, 1.0))
    elif node.op == "sqrt":
        yield Pulse(ROOT, node)
    elif node.op in ("asin", "acos", "acosh"):
        yield Pulse(ROOT, call("sqrt", u * u - 1.0 if node.op == "acosh" else 1.0 - u * u))
    elif node.op == "pow" and not isinstance(u, Node):
        yield Pulse(EXPONENT, node.args[1] * call("log", abs(u) or 1.0))
    elif node.op == "pow":
        power = node.args[1]
        if isinstance(power, Node) or power != int(power):
            # A high power underflows, and then has no room to tell of.
            yield Pulse(ROOT, select(compare(node, "<", 1e-200), u, node))
        if u.op in ("sin", "cos") if isinstance(power, Node) else power > _HIGH_POWER:
            yield Pulse(EXPONENT, 0.5 * power * (u * u - 1.0))
