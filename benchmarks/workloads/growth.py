"""Shapes with no natural peer: the cost of an event at one size and at ten times that size.

Each function takes the size, and returns a model, an end time, the number of events to divide by,
and a check of the run against a closed form.
"""

import math
from functools import partial

import sympy

import hybridagg as ha

from ..contenders import simulate
from ..harness import Figure, best_time, require


def clock():
    a = ha.Aggregate("clock")
    a.every(1, emit={a.output("out"): 1})
    return a


def counter():
    a = ha.Aggregate("counter")
    n, signal = a.state("n", 0), a.input("in")
    a.on(signal, jump={n: n + 1}, emit={a.output("out"): signal})
    return a


def nesting(depth):
    """A signal passes down through every level to one counter, and up again to another."""
    kind = inner = counter()
    for level in range(depth):
        outer = ha.Scheme(f"level{level}")
        part = outer.add(inner, "inner")
        outer.connect(outer.input("in"), part["in"])
        outer.connect(part["out"], outer.output("out"))
        inner = outer
    top, ticks = ha.Scheme("top"), 200_000
    nest = top.add(inner, "nest")
    top.connect(top.add(clock(), "clock")["out"], nest["in"])
    top.connect(nest["out"], top.add(kind, "end")["in"])
    return top, ticks, ticks, lambda run: run.final["end.n"] == ticks


def fan_out(n):
    """Its events are the deliveries from one clock to n counters."""
    top, ticks = ha.Scheme("top"), 2_000_000 // n
    top.connect_many(top.add(clock(), "clock")["out"], top.add_many(counter(), n, "end")["in"])
    return top, ticks, ticks * n, lambda run: (run.final["end[*].n"] == ticks).all()


def long_queue(length):
    """Two jobs arrive for each that is served, until `length` of them wait."""
    shop = ha.Scheme("shop")
    till = shop.add(ha.parts.server(2), "till")
    shop.connect(shop.add(ha.parts.source(1), "door")["out"], till["in"])
    shop.connect(till["out"], shop.add(ha.parts.sink(), "street")["in"])
    return shop, 2 * length, 3 * length, lambda run: abs(run.measures["till.L"] - length / 2) < 1


def sliding(periods):
    """A forced block sticks at zero twice in each period, and leaves when sin t = ±0.75."""
    a = ha.Aggregate("block")
    x = a.state("x", 0)
    a.flow({x: 2 * sympy.sin(ha.t) - 1.5 * sympy.sign(x)})
    leaves = math.asin(0.75)
    right = 2 * math.cos(leaves) - 1.5 * (math.pi / 2 - leaves)
    until = (2 * periods + 0.5) * math.pi
    return a, until, periods, lambda run: abs(run.final["x"] - right) < 1e-6


def noise(passages):
    """Brownian motion with unit drift is reset at 1."""
    a = ha.Aggregate("walker")
    x = a.state("x", 0)
    a.flow({x: 1}, noise={x: 0.5})
    a.when(x >= 1, jump={x: 0})
    spread = 0.5 * math.sqrt(passages)
    return a, passages, passages, lambda run: abs(run.n_events - passages) < 4 * spread


def figures():
    for shape, small, unit, options in [
        (nesting, 9, "signal", {}),
        (fan_out, 1000, "delivery", {}),
        (long_queue, 50_000, "event", {}),
        (sliding, 200, "period", {}),
        (noise, 1000, "passage", {"dt": 0.01}),
    ]:
        name, costs = shape.__name__.replace("_", " "), []
        for size in small, 10 * small:
            model, until, events, is_right = shape(size)
            run, seconds = best_time(partial(simulate, model, until, **options))
            require(is_right(run), f"{name} is wrong at size {size}")
            costs.append(1e6 * seconds / events)
        label = f"{name}, µs/{unit}: {costs[1]:.3g} at {size:,} over {costs[0]:.3g} at {small:,}"
        yield Figure(label, costs[1] / costs[0])
