"""A population beside the same model with a fixed slot for each member, which a flag switches on.

Members arrive, flow, reset, talk to a hub and leave. Links run to them, from them, both ways, among
them, or not at all.
"""

import functools
from typing import NamedTuple

import numpy as np
import sympy
from pytest import approx

import hybridagg as ha

UNTIL, SLOTS = 4.0, 20


class Case(NamedTuple):
    flow: int
    links: tuple[str, ...]


def member_of(case, is_slot):
    member = ha.Aggregate("member")
    x, k, life = member.state("x", 0), member.state("k", 1), member.state("life", 1)
    u = member.input("u", continuous=True)
    crowd = member.input("crowd", continuous=True, many=True)
    kick, gift = member.input("kick"), member.input("gift", ["id", "x"])
    member.modes(*["unborn"] * is_slot, "alive", *["gone"] * is_slot)
    here = member.state("here", int(not is_slot))
    present = member.input("present", continuous=True, many=True) if is_slot else crowd.count
    mean = crowd / sympy.Max(present, 1)
    drive = [u - x, sympy.sin(u) - x**3 / 9, sympy.Max(u - x, 0.2)][case.flow]
    member.flow({x: k * (2 + drive + 0.5 * (mean - x))}, mode="alive")
    member.output("share", value=here * (x if case.flow == 0 else k * (x - u)))
    member.output("shown", value=here * x)
    member.output("here", value=here)
    told = {member.output("told"): x + member.id}
    member.when(
        x >= member.parameter("top", 2), mode="alive", jump={x: x / 4}, emit=told, name="reset"
    )
    member.on(kick, mode="alive", jump={x: x + kick})
    member.on(gift, mode="alive", jump={x: x - gift["x"]})
    leave = {"goto": "gone", "jump": {here: 0}} if is_slot else {"remove": True}
    member.after(life, mode="alive", name="expire", **leave)
    member.when(x + u / 10 <= -0.3, mode="alive", name="fail", **leave)
    if is_slot:
        born = member.input("born", ["slot", "x", "k", "life"])
        jump = {x: born["x"], k: born["k"], life: born["life"], here: 1}
        member.on(born, jump=jump, goto="alive")
    return member


def hub_of(is_slot):
    hub = ha.Aggregate("hub")
    u, heard = hub.state("u", 1), hub.state("heard", 0)
    load, told = hub.input("load", continuous=True, many=True), hub.input("told", many=True)
    present = hub.input("present", continuous=True, many=True) if is_slot else load.count
    hub.flow({u: 1 - u - 0.1 * load + 0.05 * present})
    hub.output("u", value=u)
    hub.on(told, jump={heard: 0.9 * heard + told})
    hub.every(hub.parameter("period", 1), emit={hub.output("kick"): 0.1})
    hub.crossing(load - 1.234, name="cross")
    return hub


@functools.cache
def scheme_of(case, is_slot):
    """There are few structures, so most seeds find theirs already lowered."""
    scheme, links = ha.Scheme("scheme"), case.links
    hub, member = scheme.add(hub_of(is_slot)), member_of(case, is_slot)
    if is_slot:
        members = scheme.add_many(member, SLOTS)
        scheme.connect(scheme.input("in", ["slot", "x", "k", "life"]), members["born"], to="slot")
    else:
        members = scheme.add_population(member)
        scheme.connect(scheme.input("in", ["x", "k", "life"]), members.new)
    pairs = np.divmod(np.arange(SLOTS**2), SLOTS) if is_slot else ()
    if "down" in links:
        scheme.connect_many(hub["u"], members["u"])
    if "up" in links:
        scheme.connect_many(members["share"], hub["load"], weight=0.8)
        if is_slot:
            scheme.connect_many(members["here"], hub["present"])
    if "among" in links:
        scheme.connect_many(members["shown"], members["crowd"], *pairs)
        if is_slot:
            scheme.connect_many(members["here"], members["present"], *pairs)
    scheme.connect_many(hub["kick"], members["kick"], delay=0.25 * (case.flow == 1))
    scheme.connect_many(members["told"], hub["told"], delay=0.25 * (case.flow == 1))
    scheme.connect(scheme.input("gift", ["id", "x"]), members["gift"], to="id")
    return scheme


def check(seed, compiled=False):
    rng = np.random.default_rng(seed)
    links = tuple(name for name in ("down", "up", "among") if rng.random() < 0.55)
    case, count = Case(int(rng.integers(3)), links), 8 if rng.random() < 0.8 else SLOTS
    parameters = {"member[*].top": rng.uniform(1.2, 2.5), "hub.period": rng.uniform(1, 3)}
    times = np.sort(rng.integers(0, 8 if count < 16 else 3, count)) / 2
    lives = rng.choice(
        [0, 0.5, 1, 2.5, 9], count, p=None if count < 16 else [0, 0, 0.05, 0.5, 0.45]
    )
    arrivals = [
        (t, {"x": rng.uniform(0, 1), "k": rng.uniform(0.2, 0.8), "life": life})
        for t, life in zip(times, lives, strict=True)
    ]
    gifts = [(t, {"id": int(rng.integers(count)), "x": 1.5}) for t in rng.uniform(0, UNTIL, 6)]
    numbered = [(t, fields | {"slot": k}) for k, (t, fields) in enumerate(arrivals)]
    run, slots = (
        ha.simulate(
            scheme_of(case, is_slot),
            UNTIL,
            inputs={"in": numbered if is_slot else arrivals, "gift": gifts},
            parameters=parameters,
            compiled=compiled,
            record="events",
            rtol=1e-10,
        )
        for is_slot in (False, True)
    )
    for path in ("hub.u", "hub.heard", *(f"member[{k}].x" for k in range(count))):
        assert run.final[path] == approx(slots.final[path], rel=1e-6, abs=1e-6), path
    assert run.final["member.count"] == slots.final["member[*].here"].sum()
    for name in ("reset", "expire", "fail"):
        path = f"member[*].{name}"
        assert run.event_times(path) == approx(slots.event_times(path), abs=1e-6), path
    # Where several come and go at once, the sum passes through values that depend on their order.
    crossed, expected = (each.event_times("hub.cross") for each in (run, slots))
    assert crossed[2 * crossed % 1 > 0] == approx(expected[2 * expected % 1 > 0], abs=1e-6)
