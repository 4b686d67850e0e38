"""Continuous links: a linked input reads the sum of the formulas that feed it."""

from __future__ import annotations

import graphlib
from typing import NamedTuple

import sympy

from ...errors import ModelError
from .member import Participant


class Link(NamedTuple):
    """A continuous input of one member, and a continuous output that feeds it."""

    receiver: int
    input: str
    sender: int
    output: str
    weight: float


def resolve_links(links: tuple[Link, ...], members: list[Participant], paths: list[str]) -> None:
    """An input gets its formula once those that its sources read have theirs."""
    feeding: dict[tuple[int, str], list[Link]] = {}
    for link in links:
        feeding.setdefault((link.receiver, link.input), []).append(link)

    def shown(link: Link) -> sympy.Expr:
        return members[link.sender].aggregate.outputs[link.output].value

    def reads(link: Link) -> list[tuple[int, str]]:
        read = sorted((link.sender, symbol.name) for symbol in shown(link).free_symbols)
        return [each for each in read if each in feeding]

    needs = {key: [each for link in own for each in reads(link)] for key, own in feeding.items()}
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        loop = " → ".join(f"{paths[number]}.{name}" for number, name in error.args[1])
        raise ModelError(
            f"the continuous inputs {loop} form an algebraic loop: each is fed by an output that "
            "depends directly on the one before. Put a state in it, such as a lag."
        ) from None
    for number, name in order:
        terms = [
            (1 if link.weight == 1 else link.weight) * members[link.sender].formula(shown(link))
            for link in feeding[number, name]
        ]
        members[number].links[members[number].aggregate.inputs[name]] = sympy.Add(*terms)
