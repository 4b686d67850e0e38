"""Parts that talk with several stations. Each function adds one to a scheme, and wires it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import sympy

from ..model.aggregate import Aggregate
from ..model.elements import Element
from ..model.numbers import Formula
from ..model.scheme import Scheme
from .stations import ASK


def share(
    scheme: Scheme,
    stations: Iterable[Element],
    units: Formula = 1,
    role: Literal["crew", "operator"] | None = None,
    name: str = "crew",
) -> Element:
    """Add a resource of `units`, which `stations` get in the order in which they ask.

    They are servers with `crew=True` or `operator=True`. The resource serves both of those, or
    only the `role` given. Its measures are `utilization`, and `L`, the calls that wait.
    """
    stations, roles = list(stations), ["crew", "operator"] if role is None else [role]
    users = [
        (station, each)
        for station in stations
        # One that has no such contact is asked for it all the same, and so named in an error.
        for each in [x for x in roles if x in station.member.model.inputs] or roles
    ]
    return _lend(scheme, _resource(units), users, name)


def block(
    scheme: Scheme, senders: Element | Iterable[Element], station: Element, capacity: Formula
) -> Element:
    """Connect `senders` to `station`. They hold their finished jobs while it has `capacity` jobs.

    They are servers with `blocking=True`. `capacity` counts the jobs in service too, and is the
    parameter `units` of the element that this adds, which is called like "drill places".
    """
    senders = [senders] if isinstance(senders, Element) else list(senders)
    part = _resource(capacity)
    promised = _follow(part, part.symbol("taken"), 0)
    name = station.member.path(station.position).translate(str.maketrans("[.", "  ", "]"))
    places = _lend(scheme, part, [(each, "place") for each in senders], f"{name} places", promised)
    _report(scheme, station, places, 0)
    for sender in senders:
        scheme.connect(sender["out"], station["in"])
    return places


def shortest(scheme: Scheme, stations: Iterable[Element], name: str = "shortest") -> Element:
    """Add a part that sends each job on its input "in" to the first server with the fewest jobs."""
    part, stations = Aggregate("shortest"), list(stations)
    counts = [part.state(f"jobs{k}", 0) for k in range(len(stations))]
    promises = [_follow(part, count, k) for k, count in enumerate(counts)]
    job = part.input("in", ..., many=True)
    for k, (count, promised) in enumerate(zip(counts, promises, strict=True)):
        part.on(
            job,
            only_if=sympy.And(*(count <= x for x in counts[k + 1 :])) if counts[k + 1 :] else None,
            jump={count: count + 1, promised: promised + 1},
            emit={part.output(f"out{k}", ...): job},
            name=f"route{k}",
        )
    element = scheme.add(part, name)
    for k, station in enumerate(stations):
        scheme.connect(element[f"out{k}"], station["in"])
        _report(scheme, station, element, k)
    return element


def _resource(units: Formula) -> Aggregate:
    """It takes calls, which say who sends them. `_lend` has it answer them."""
    part = Aggregate("resource")
    total, taken = part.parameter("units", units, nonnegative=True), part.state("taken", 0)
    call, calls = part.input("call", ["value", "user"], many=True), part.queue("calls")
    asks = sympy.Eq(call["value"], ASK)
    part.on(call, only_if=asks, jump={calls: calls.push(call["user"])}, name="ask")
    part.on(call, jump={taken: taken - 1}, name="release")
    part.measure("utilization", taken / total)
    part.measure("L", calls)
    return part


def _lend(
    scheme: Scheme,
    part: Aggregate,
    users: list[tuple[Element, str]],
    name: str,
    *counts: sympy.Symbol,
) -> Element:
    """Each user is a station and its input. A grant adds one to `counts` too."""
    calls, taken = part.queues["calls"], part.symbol("taken")
    jump = {calls: calls.pop()} | {count: count + 1 for count in (taken, *counts)}
    for k in range(len(users)):
        is_due = sympy.Eq(calls.front, k) & (taken + 1 <= part.symbol("units"))
        part.when(is_due, jump=jump, emit={part.output(f"grant{k}"): 1}, name=f"grant{k}")
    resource = scheme.add(part, name)
    for k, (station, contact) in enumerate(users):
        scheme.connect(station[f"call {contact}"], resource["call"], attach={"user": k})
        scheme.connect(resource[f"grant{k}"], station[contact])
    return resource


def _follow(part: Aggregate, count: sympy.Symbol, k: int) -> sympy.Symbol:
    """Keep `count` at the jobs in a station. Returns the state for those of them still to come."""
    promised = part.state(f"promised{k}", 0)
    refused, known = part.input(f"came{k}"), sympy.Min(promised, 1)
    came = {count: count + 1 - refused - known, promised: promised - known}
    part.on(refused, jump=came, name=f"come{k}")
    part.on(part.input(f"left{k}", many=True), jump={count: count - 1}, name=f"leave{k}")
    return promised


def _report(scheme: Scheme, station: Element, follower: Element, k: int) -> None:
    scheme.connect(station["refused"], follower[f"came{k}"])
    for way in ("out", "reneged"):
        if way in station.member.model.outputs:
            scheme.connect(station[way], follower[f"left{k}"])
