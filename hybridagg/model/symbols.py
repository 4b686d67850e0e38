"""The SymPy symbols that formulas are written in."""

from __future__ import annotations

import dis
import re
import sys
import uuid
from typing import Any, Literal, NamedTuple, NoReturn, Self

import sympy

from ..errors import ModelError
from .sympy_internals import LatexPrinter, StrPrinter, declared_assumptions, uncached_symbol

Role = Literal[
    "time",
    "state",
    "parameter",
    "shared",
    "signal",
    "front",
    "each",
    "search",
    "sent",
    "mode",
    "internal",
]
"""A "shared" symbol is a parameter of a scheme. "front" and "each" are fields of entries,
and a "search" is a sum over a queue. An input receives a "signal", and an output has "sent" one."""
CONSTANT = frozenset({"parameter", "shared"})
"""The roles of the symbols that no run changes."""

USE_EQ = "Write sympy.Eq(a, b) for a == b, sympy.Ne(a, b) for a != b, and in_mode(name) for a mode."

_LIBRARIES = sys.stdlib_module_names | {"hybridagg", "sympy", "mpmath", "numpy", "scipy", "pandas"}


class Owner(NamedTuple):
    """Tells the symbols of one model from those of another that have the same name."""

    name: str
    token: str

    @classmethod
    def new(cls, name: str) -> Owner:
        return cls(name, uuid.uuid4().hex)


class Sameness:
    """The result of `symbol == number`: a truth value that refuses to be part of a condition.

    A plain bool would vanish silently from `(n != 0) & (x > 1)`, and from `1 if n == 0 else 0`.
    But SymPy and Python's containers compare symbols all the time, and they must get an answer.
    """

    def __init__(self, value: bool, is_same: bool, to_symbol: bool) -> None:
        self.value, self.is_same, self.to_symbol = value, is_same, to_symbol

    def __bool__(self) -> bool:
        asker = sys._getframe(1)
        if self.is_same or asker.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
            return self.value
        operation = dis.opname[asker.f_code.co_code[asker.f_lasti]]
        if self.to_symbol and not re.search("JUMP.*IF|TO_BOOL|UNARY_NOT|COMPARE_OP", operation):
            return self.value  # a container is looking for it
        self._refuse()

    def __repr__(self) -> str:
        return repr(self.value)

    def _refuse(self, *_: object) -> NoReturn:
        raise ModelError(
            f"== and != compare symbols themselves, not their values. {USE_EQ} Choose with "
            "sympy.Piecewise, and join conditions with & and |. To tell symbols apart, use `is`."
        )

    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = _sympy_ = _refuse
    __int__ = __float__ = _refuse


class ModelSymbol(sympy.Symbol):
    """A real symbol that belongs to one model: a state, a parameter or a received value."""

    __slots__ = ("owner", "role")
    owner: Owner
    role: Role

    def __new__(cls, name: str, owner: Owner, role: Role, **assumptions: bool) -> Self:
        self = uncached_symbol(cls, name, **{"real": True, **assumptions})
        self.owner, self.role = owner, role
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[object, ...], dict[str, bool]]:
        return (self.name, self.owner, self.role), declared_assumptions(self)

    def _hashable_content(self) -> tuple[object, ...]:
        return (self.name, self.role, self.owner)

    def __eq__(self, other: object) -> Any:
        same = super().__eq__(other)
        is_value = isinstance(other, int | float | str | ModelSymbol)
        is_same = same is True
        return Sameness(is_same, is_same, isinstance(other, ModelSymbol)) if is_value else same

    def __ne__(self, other: object) -> Any:
        same = self == other
        if isinstance(same, Sameness):
            return Sameness(not same.is_same, same.is_same, same.to_symbol)
        return not same

    __hash__ = sympy.Symbol.__hash__

    def __float__(self) -> NoReturn:
        raise TypeError(
            f"{self.name!r} is a symbol, and has no value outside a run. In a formula, write "
            "sympy.sin for math.sin and so on, or wrap a Python function in ha.function."
        )


def roles_in(formula: sympy.Basic) -> set[Role]:
    """A plain SymPy symbol counts as time, and is left for the model to refuse."""
    return {getattr(symbol, "role", "time") for symbol in formula.free_symbols}


ID = "self.id"
"""The name of the symbol that `Aggregate.id` gives."""


def borrowed_name(symbol: ModelSymbol) -> str:
    """For a scheme's parameter that an aggregate uses. No user's name holds a `*`."""
    return ID if symbol.name == ID else f"{symbol.owner.token}*{symbol.name}"


t = ModelSymbol("t", Owner("", ""), "time")
"""Time, T."""


class New(sympy.Function):
    """The value of its argument after the jump."""

    is_real = True

    def _sympystr(self, printer: StrPrinter) -> str:
        return f"new({printer.doprint(self.args[0])})"

    def _latex(self, printer: LatexPrinter) -> str:
        return rf"\left({printer._print(self.args[0])}\right)^{{+}}"


def new(expr: sympy.Expr) -> sympy.Expr:
    """In `emit`, the value of `expr` after the jump. Outputs otherwise read the state before it.

    >>> import hybridagg as ha
    >>> counter = ha.Aggregate("counter")
    >>> n, total = counter.state("n", 0), counter.output("total")
    >>> counter.every(1, jump={n: n + 1}, emit={total: ha.new(n)})
    >>> ha.simulate(counter, until=2).outputs["value"].tolist()
    [1.0, 2.0]
    """
    return New(expr)


class AtTrigger(sympy.Function):
    """The value that its argument had when the event was triggered."""

    is_real = True

    @classmethod
    def eval(cls, value: sympy.Expr) -> sympy.Expr | None:
        return value if roles_in(value) <= CONSTANT else None

    def _sympystr(self, printer: StrPrinter) -> str:
        return f"at_trigger({printer.doprint(self.args[0])})"

    def _latex(self, printer: LatexPrinter) -> str:
        return rf"\left.{printer._print(self.args[0])}\right|_{{\text{{trigger}}}}"


def at_trigger(expr: sympy.Expr) -> sympy.Expr:
    """In a jump or a signal, the value that `expr` had when the event was triggered.

    That is before its `delay`, and before any event that goes first at that instant.

    >>> import hybridagg as ha
    >>> post = ha.Aggregate("post")
    >>> sent = post.state("sent", 0)
    >>> post.at(1, delay=2, jump={sent: ha.at_trigger(ha.t)})
    >>> ha.simulate(post, until=3).final["sent"]
    1.0
    """
    return AtTrigger(expr)


class Duration(sympy.Function):
    """Its argument, which the engine checks."""

    is_nonnegative = True

    @classmethod
    def eval(cls, value: sympy.Expr) -> sympy.Expr | None:
        return value if value.is_nonnegative else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.One


def duration(expr: sympy.Expr) -> sympy.Expr:
    """`expr`, as a length of time: should it ever be negative, the run ends with an error.

    `after` and `every` check that themselves. Use this for a time that is stored, as in
    `ha.t + ha.duration(ha.normal(5, 1))`.
    """
    return Duration(expr)
