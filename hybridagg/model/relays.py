"""The element that a channel's delay stands for, where that is a formula or the link continuous."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from .aggregate import Aggregate
from .contacts import Output
from .elements import Contact
from .past import past


class Relay(Aggregate):
    """Passes on all that it gets, after the time `delay`."""

    def prompt(self) -> Relay:
        """Without the wait, which the engine can leave to the signals themselves."""
        made = copy.copy(self)
        made.events = {name: replace(each, delay=None) for name, each in self.events.items()}
        return made


@cache
def relay(continuous: bool) -> Relay:
    part = Relay("delay")
    delay = part.parameter("delay", 0, nonnegative=True)
    if continuous:
        part.output("out", value=past(part.input("in", many=True, continuous=True), delay))
    else:
        job = part.input("in", ..., many=True)
        part.on(job, emit={part.output("out", ...): job}, delay=delay, name="pass")
    return part


def shows(source: Contact) -> bool | None:
    """Whether it is continuous. None if that depends on what feeds the scheme."""
    if isinstance(source.declared, Output):
        return source.declared.continuous
    if source.member is None or isinstance(source.member.model, Aggregate):
        return None
    inner = source.member.model.channels.bundles()
    feeding = [x.source for x in inner if not x.target.member and x.target.name == source.name]
    return shows(feeding[0]) if feeding else None


def relay_for(source: Contact, target: Contact, delay: ArrayLike) -> Relay | None:
    """None if the channel can keep the delay itself."""
    if getattr(delay, "free_symbols", None):
        return relay(target.declared.continuous if (known := shows(source)) is None else known)
    return relay(True) if np.any(delay) and shows(source) else None
