"""Continuous links: a linked input reads the formula of the output that feeds it."""

from __future__ import annotations

from typing import NamedTuple

from ...errors import ModelError
from .member import Participant


class Link(NamedTuple):
    """A continuous input of one member, and the continuous output of another that feeds it."""

    receiver: int
    input: str
    sender: int
    output: str


def resolve_links(links: tuple[Link, ...], members: list[Participant], paths: list[str]) -> None:
    for link in links:
        _follow(link, links, members, paths, [])


def _follow(
    link: Link,
    links: tuple[Link, ...],
    members: list[Participant],
    paths: list[str],
    trail: list[Link],
) -> None:
    """Give a linked input the formula of its source, once that source's own inputs have theirs."""
    receiver, sender = members[link.receiver], members[link.sender]
    contact, shown = (
        receiver.aggregate.inputs[link.input],
        sender.aggregate.outputs[link.output].value,
    )
    if contact in receiver.links or shown is None:
        return
    if link in trail:
        loop = [
            f"{paths[each.sender]}.{each.output} → {paths[each.receiver]}.{each.input}"
            for each in trail[trail.index(link) :]
        ]
        raise ModelError(
            f"the continuous links {', '.join(reversed(loop))} form an algebraic loop: each output "
            "depends directly on an input that the next feeds. Put a state in it, such as a lag."
        )
    for other in links:
        if other.receiver == link.sender and shown.has(sender.aggregate.inputs[other.input]):
            _follow(other, links, members, paths, [*trail, link])
    receiver.links[contact] = sender.formula(shown)
