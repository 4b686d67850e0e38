"""Continuous links: a linked input reads the sum of the formulas that feed it."""

from __future__ import annotations

import graphlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import sympy

from ...errors import ModelError
from .member import Participant

Port = TypeVar("Port")
MOST_TERMS = 20_000
"""In all inputs of a fused group. So many take minutes to lower, and a mean field has N²."""


class Link(NamedTuple):
    """A continuous input of one member, and a continuous output that feeds it."""

    receiver: int
    input: str
    sender: int
    output: str
    weight: float


def in_order(needs: dict[Port, list[Port]], path: Callable[[Port], str]) -> list[Port]:
    """The inputs, each after those that the outputs which feed it read."""
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        names = [*map(path, error.args[1])]
        loop = " → ".join(names if len(names) < 9 else [*names[:4], "…", *names[-2:]])
        raise ModelError(
            f"the continuous inputs {loop} form an algebraic loop: each is fed by an output that "
            "depends directly on the one before. Put a state in it, such as a lag."
        ) from None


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
    order = in_order(needs, lambda key: f"{paths[key[0]]}.{key[1]}")
    sizes: dict[tuple[int, str], int] = {}
    for key in order:
        sizes[key] = len(feeding[key]) + sum(sizes[each] for each in needs[key])
    if sum(sizes.values()) > MOST_TERMS:
        raise ModelError(
            f"the {len(members):,} aggregates linked with {paths[0]!r} must be written out as one, "
            "since they have noise, sensitivities, or a switch that could slide across a link. "
            f"That takes more than {MOST_TERMS:,} terms. Link fewer, or give the switch modes."
        )
    for number, name in order:
        terms = [
            (1 if link.weight == 1 else link.weight) * members[link.sender].formula(shown(link))
            for link in feeding[number, name]
        ]
        members[number].links[members[number].aggregate.inputs[name]] = sympy.Add(*terms)
