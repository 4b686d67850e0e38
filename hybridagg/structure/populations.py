"""A population as two leaves: a keeper, which counts, and a prototype, which stands for members."""

from __future__ import annotations

import copy

import sympy

from ..errors import ModelError
from ..model.aggregate import Aggregate
from ..model.draws import Draw
from ..model.elements import Member

KEEPER_CONTACTS = ("left", "count", "gone", "new")
"""In the order of their ports."""


def keeper_of(member: Member) -> Aggregate:
    """The engine makes a member for each signal on "new", and emits on "left" for each removal."""
    for name in {"new", "count"} & {*member.model.inputs, *member.model.outputs}:
        raise ModelError(
            f"the population {member.name!r} has a contact {name!r} of its own. "
            f"Give that of {member.model.name!r} another name."
        )
    assert isinstance(member.model, Aggregate)
    for name, measure in member.model.measures.items():
        if measure.by is not None:
            raise ModelError(
                f"members of {member.name!r} cannot keep {name!r}, a measure with by=. "
                "Send the value on an output, and measure that in the scheme."
            )
    keeper = Aggregate(member.model.name)
    count = keeper.state("count", member.count)
    keeper.output("left")
    keeper.output("count", value=count)
    keeper.on(keeper.input("gone"), jump={count: count - 1})
    keeper.on(keeper.input("new", many=True), jump={count: count + 1})
    return keeper


def prototype_of(member: Member) -> Aggregate:
    """Overrides with draws become its own initial values, so that each member draws them anew."""
    assert isinstance(member.model, Aggregate)
    prototype = copy.copy(member.model)
    prototype.is_prototype = True
    drawn = {k: x for k, x in member.overrides.items() if isinstance(x, sympy.Expr) and x.has(Draw)}
    for table in ("parameters", "states", "held"):
        values = getattr(prototype, table).items()
        setattr(prototype, table, {symbol: drawn.get(symbol.name, x) for symbol, x in values})
    read = sorted(sympy.Tuple(*drawn.values()).free_symbols, key=str)
    prototype.borrowed = prototype.borrowed | dict.fromkeys(read)
    return prototype
