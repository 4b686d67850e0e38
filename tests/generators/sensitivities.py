"""Random hybrid models, whose derivatives must match differences of plain, tight runs.

The models have switches, some idle, sliding, starts on a surface, modes, timers that coincide,
signals and measures. The reference uses none of the code for derivatives.
"""

import random
import re

import numpy as np
import sympy

import hybridagg as ha

UNTIL = 2.3
TIMES = UNTIL * np.geomspace(1e-3, 0.99, 60)
STEP = 1e-6
TIGHT = 1e-13


def check(seed, compiled=False):
    """Raise if a derivative is wrong, is given where there is none, or is refused where it is."""
    rng = random.Random(seed)
    model, values = make(rng)
    wrt = [rng.choice(["a.p", "a.p", "a.k"]), rng.choice(["a.x", "a.x", "a.y"])]
    try:
        run = ha.simulate(model, UNTIL, rtol=TIGHT)
    except ha.SimulationError:
        return  # the model has no run to differentiate
    middle = _outcome(run)
    try:
        found = ha.sensitivity(model, UNTIL, wrt, compiled=compiled)
        slopes, refusal = {event: found.event_times(event) for event in found.run.counts}, None
        slopes |= {path: found.final.loc[path] for path in found.final.index}
    except ha.SimulationError as error:
        slopes, refusal = {}, error
    smooth = True
    for path in wrt:
        sides = [_slopes(model, path, values[path], step, middle) for step in (STEP, -STEP)]
        if None in sides or not all(_agree(sides[0][key], sides[1][key]) for key in middle):
            smooth = False  # a coincidence, where each side has a derivative of its own, or none
        for key in () if None in sides else middle.keys() & slopes.keys():
            above, below, slope = sides[0][key], sides[1][key], np.asarray(slopes[key][path])
            assert np.allclose(above, below, 0.02, 0.02), (seed, path, key, "kink", above, below)
            if _agree(above, below) and not _agree(slope, (above + below) / 2):
                # The two sides may bend differently. A second step takes one side's bend out.
                straight = 2 * above - _slopes(model, path, values[path], 2 * STEP, middle)[key]
                assert _agree(slope, straight), (seed, path, key, slope, above)
    if refusal is None or (not smooth and re.search("no derivative|grazes", str(refusal))):
        return
    if not ("grazes" in str(refusal) and _turns_at(run, refusal.time)):
        raise refusal


def _turns_at(run, time):
    """A touch that is one for all values of a parameter is refused too, though it is smooth."""
    before = run.at([time - 2e-5, time - 1e-5], paths=["a.x", "a.y"]).to_numpy()
    return (abs(before[1] - before[0]) < 1e-8).any()


def _outcome(run):
    states = {path: value for path, value in run.final.items() if path[-2:] in (".x", ".y", ".z")}
    course = run.at(np.minimum(TIMES, run.t_end), paths=list(states)).to_numpy()
    return states | {event: run.event_times(event) for event in run.counts} | {"course": course}


def _slopes(model, path, value, step, middle):
    """Differences to one side. None if the events there are not the same, or a result jumps."""
    keyword = "initial" if path[-1] in "xy" else "parameters"
    try:
        moved = _outcome(ha.simulate(model, UNTIL, rtol=TIGHT, **{keyword: {path: value + step}}))
    except ha.SimulationError:
        return None
    if any(np.shape(moved[key]) != np.shape(middle[key]) for key in middle):
        return None
    if any(np.any(abs(moved[key] - middle[key]) > 1e-2) for key in middle):
        return None
    return {key: (moved[key] - middle[key]) / step for key in middle}


def _agree(first, second):
    return np.allclose(first, second, rtol=2e-4, atol=2e-5)


def make(rng):
    """A scheme, and by path the values to differentiate by."""
    scheme = ha.Scheme("top")
    body, values = _body(rng)
    element = scheme.add(body, "a")
    if rng.random() < 0.4:
        relay = ha.Aggregate("relay")
        z, signal, out = relay.state("z", 0.5), relay.input("in"), relay.output("out")
        relay.modes("idle", "busy")
        relay.flow({z: 1 - z}, mode="busy")
        relay.on(signal, mode="idle", jump={z: z * sympy.cos(signal)}, goto="busy")
        relay.after(0.13 + z**2 / 3, mode="busy", goto="idle", emit={out: z})
        other = scheme.add(relay, "b")
        scheme.connect(element["out"], other["in"], delay=rng.choice([0, 0.17]))
        scheme.connect(other["out"], element["in"])
    return scheme, {f"a.{name}": value for name, value in values.items()}


def _body(rng):
    def number(low=0.3, high=1.5):
        return round(rng.uniform(low, high), 3)

    values = {"p": number(0.1, 0.9), "k": rng.choice([0, number(), number(2, 4)])}
    values["y"] = rng.choice([0, values["p"], number(-1, 1)])
    starts = [0, values["p"], values["y"], values["p"] - values["y"] / 2, 0]
    shape = rng.randrange(len(starts))  # each of those is on the surface of that number
    values["x"] = rng.choice([starts[shape], starts[shape] + 0.2, number(-1, 1)])
    a = ha.Aggregate("body")
    p, k = (a.parameter(name, values[name]) for name in "pk")
    x, y, z = a.state("x", values["x"]), a.state("y", values["y"]), a.state("z", 0)
    surface = [x, x - p, x - y, x + y / 2 - p, x - p * sympy.sin(ha.t)][shape]
    other = rng.choice([surface, surface, surface, y, y - p, x - number(-1, 1), ha.t - 2 * p])
    push = rng.choice([sympy.sign(surface), sympy.Heaviside(surface), sympy.Max(surface, 0)])
    rates = {
        x: rng.choice([y, number() - x, sympy.cos(2 * ha.t), -number()]) - k * push,
        y: rng.choice([-x, number() - p * y, k * push / 2 - y, -y * sympy.sqrt(x**2 + y**2) + p]),
        z: _switch(rng, other, x + y, p),
    }
    a.modes("on", "off")
    a.flow(rates)
    a.flow({x: rates[x] + number(-1, 1), z: p}, mode="off")
    out, signal = a.output("out"), a.input("in")
    a.on(signal, jump={x: x + signal / 2})
    jumps = [{}, {x: p - x / 2}, {y: y + k * x / 4}, {x: p}, {x: 0}, {z: z * x + ha.t}]
    for _ in range(rng.randint(0, 3)):
        effects = {"jump": rng.choice(jumps), "emit": {out: x * y + p}}
        level = rng.choice([p, number(-0.5, 1)])
        match rng.randrange(6):
            case 0:
                a.every(rng.choice([0.5, p + 0.4]), **effects, goto=rng.choice(["on", "off"]))
            case 1:
                a.at(rng.choice([1, 2 * p]), **effects, goto="off")
            case 2:
                a.after(0.2 + y**2, mode="off", goto="on", **effects)
            case 3:
                a.crossing(rng.choice([y, z]) - level, emit=effects["emit"], jump={x: x + 0.1})
            case 4:
                reached = rng.choice([x >= level, (x <= level) | (y > 0.7), abs(x) + y > level])
                a.when(reached, mode="on", goto="off", **effects)
            case 5:
                a.when(z >= level + 1, stop=True)
    if rng.random() < 0.3:
        a.measure("seen", rng.choice([x, abs(y - 0.2), sympy.sign(surface)]), "max")
    return a, values


def _switch(rng, u, value, p):
    return rng.choice(
        [
            sympy.sign(u),
            sympy.Piecewise((value, u > 0), (p, True)),
            sympy.Min(u, p) * value,
            sympy.floor(2 * u),
            sympy.sign(abs(u) - p / 2),
            ha.table([-1, 0, 0.4, 2], [1, 0, 2, 1])(u),
            sympy.Piecewise((sympy.log(u), u > 0.2), (0, True)),
        ]
    )
