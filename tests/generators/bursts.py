"""A state rises as a power of time, in a burst that ends long before the step that the flow allows.

Its rate is the derivative of a chosen course, so the reference is that course.
"""

import math
import random
from unittest import mock

import sympy

import hybridagg as ha
from hybridagg.program.lanes import choice
from tests.generators.manufactured import ring

BACKGROUNDS = [
    lambda y, now: 0,
    lambda y, now: -y / 10,
    lambda y, now: sympy.cos(now),
    lambda y, now: -1e5 * (y - 2 - sympy.sin(now / 10)),
]


def check(seed, compiled=False):
    rng = random.Random(seed)
    unit, begins = rng.choice([1, 10 ** rng.uniform(-6, 6)]), rng.choice([0, 5, 5])
    width, start = 10 ** rng.uniform(-7, -1), rng.choice([0, 0, 1, 1e-12])
    power = rng.choice([1.5, 2, 3, 4, 7, rng.randint(5, 16), round(rng.uniform(1, 12), 2)])
    ending = rng.choice(["timer", "clock", "level", "signal", "until"])

    a = ha.Aggregate("a")
    q, y = a.state("q", start), a.state("y", 1)
    clock, on = a.state("clock", 0), a.state("on", int(not begins))
    # No step's polynomial holds the fade exactly.
    course = clock**power * rng.choice([1, 1, sympy.exp(-width * clock)])
    speed = on / (width * unit)
    if power < 9 and seed % 3 == 0:  # a steeper end of a chain is held to the size that it foresees
        gains = a.state("gains", [1, 1, 1])
        a.flow({gains[i]: ((gains[i - 1] if i else 1) - gains[i]) / unit for i in range(3)})
        speed *= gains[2]
    a.flow({clock: speed, q: speed * course.diff(clock)})
    a.flow({y: rng.choice(BACKGROUNDS)(y, ha.t / unit) / unit})
    if begins and ending != "signal":
        a.at(begins * unit, jump={on: 1})

    ends, model, name = (begins + width) * unit, a, ""
    if ending == "timer":
        a.at(ends, jump={on: 0})
    elif ending in ("clock", "level"):
        a.when(clock >= 1 if ending == "clock" else q >= start + 1, jump={on: 0})
    elif ending == "signal":
        sender, model, name = ha.Aggregate("sender"), ha.Scheme("pair"), "a."
        out, order = sender.output("out"), a.input("in")
        sender.at(begins * unit, emit={out: 1})
        sender.at(ends, emit={out: 0})
        a.on(order, jump={on: order})
        model.connect(model.add(sender)["out"], model.add(a)["in"])
    if model is a and rng.random() < 0.3:
        a.flow({a.state("sum", 0): a.input("in", continuous=True) / unit})
        a.output("out", value=q)
        model, name = ring(a), "a[0]."
    with mock.patch.object(choice, "FEWEST", 1):
        run = ha.simulate(model, ends if ending == "until" else 6 * unit, compiled=compiled)

    reached, found = run.final[f"{name}clock"], run.final[f"{name}q"]
    expected = start + float(course.subs(clock, reached))
    assert ending == "level" or math.isclose(reached, 1, rel_tol=1e-6), reached
    assert math.isclose(found, expected, rel_tol=1e-6), f"{course}: {found} is not {expected}"
