"""Times in the state of a chain, which knows of each only that it is past, or exponentially far."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn
from weakref import WeakValueDictionary

import sympy

from ...errors import NotSolvable


class Untracked(NotSolvable):
    """It asks more of a time than a chain keeps. The argument follows the name of what does so."""

    def __str__(self) -> str:
        return self.of("the question")

    def of(self, name: str) -> str:
        return f"{name} {self.args[0]}."


class Span(NamedTuple):
    """A positive length: exponential with `rate`, or else the age of a reading of `clock`."""

    number: int
    rate: Any = None
    clock: sympy.Symbol | None = None
    group: tuple[Any, ...] | None = None
    """Of the ages in one group, that with the lower number is the greater."""


Terms = dict[sympy.Symbol | Span | None, Any]


class Time:
    """A sum of multiples of clocks, of spans and (under None) of 1. Equal sums are one object."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.clocks = [x for x in terms if isinstance(x, sympy.Symbol)]
        self.spans = [x for x in terms if type(x) is Span]
        self.rate = self.spans[0].rate if self.clocks and self.spans else None
        """At which it comes due, if it lies ahead."""

    def __add__(self, other: Any) -> Any:
        return _sum(self, other)

    def __mul__(self, other: Any) -> Any:
        return _product(self, other)

    def __sub__(self, other: Any) -> Any:
        return self + other * -1

    def __rsub__(self, other: Any) -> Any:
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__

    def refuse(self, *_: object) -> NoReturn:
        raise Untracked("needs the value of a time, where a chain knows only its mean")

    __lt__ = refuse

    def sign(self, sign_of: Callable[[Any], Any]) -> int:
        if self.clocks:
            raise Untracked(
                f"depends on {'the time' if self.clocks[0].name == 't' else self.clocks[0]} itself"
            )
        signs = {sign_of(c) > 0 for c in self.terms.values()}
        if len(signs) == 1:
            return 1 if signs.pop() else -1
        first, last = self.spans[0], self.spans[-1]
        is_gap = len(self.terms) == len(self.spans) == 2 and sum(self.terms.values()) == 0
        if is_gap and first.group is not None and first[1:] == last[1:]:
            return sign_of(self.terms[min(first, last)])
        raise Untracked(
            "compares times whose order is not kept: a fixed time is not exponential"
            if None in self.terms
            else "compares times whose order a chain does not keep"
        )


_made: WeakValueDictionary[frozenset[Any], Time] = WeakValueDictionary()


def time_of(terms: Terms) -> Any:
    """A plain value, if that is all that is left."""
    terms = {x: c for x, c in terms.items() if c != 0}
    if terms.keys() <= {None}:
        return terms.get(None, 0)
    return _made.setdefault(frozenset(terms.items()), Time(terms))


@lru_cache(50_000)
def _sum(a: Time, b: Any) -> Any:
    others = b.terms if type(b) is Time else {None: b}
    return time_of(a.terms | {x: a.terms.get(x, 0) + c for x, c in others.items()})


@lru_cache(50_000)
def _product(a: Time, factor: Any) -> Any:
    if type(factor) is Time:
        a.refuse()
    return time_of({x: c * factor for x, c in a.terms.items()})


def is_ahead(value: Any) -> bool:
    return type(value) is Time and value.rate is not None
