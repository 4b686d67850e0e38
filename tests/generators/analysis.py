"""The analysis against the engine, on random models of the classes that it solves.

A deterministic model's exact path must be the run's. A Markov model's moments must be those of its
Kolmogorov equations, which are solved here with SciPy, and so must the means of its replications.
Without a closed form, the run must pass `verify`. A station made of parts must be the chain that is
written out here by hand.
"""

import math
import random
from functools import partial

import numpy as np
import pytest
import sympy
from scipy import linalg, stats

import hybridagg as ha

UNLIKELY = 1e-8
"""The chance that a right result fails one comparison."""


def check(seed, compiled=False):
    """Make the model of this seed, and raise unless the analysis and the engine agree."""
    rng = random.Random(seed)
    kinds = [
        check_path,
        check_integration,
        check_members,
        check_station,
        partial(check_chain, seed=seed),
    ]
    rng.choices(kinds, [10, 2, 1, 4, 6])[0](rng, compiled=compiled)


def _tenths(rng, low, high):
    """Such numbers make events coincide, and are not exact as floats."""
    return rng.randint(round(10 * low), round(10 * high)) / 10


def _relay(rng, model, x):
    """Goes back and forth between two levels, by a different law each way."""
    model.modes("up", "down")
    for mode, sign in [("up", 1), ("down", -1)]:
        k, goal = model.parameter(f"k_{mode}", _tenths(rng, 0.5, 2)), _tenths(rng, 1.5, 3)
        laws = [sign * k, k * (sign * goal - x), sign * k * ha.t / 2, sign * k * (1 + x**2) / 2]
        model.flow({x: rng.choice(laws)}, mode=mode)
    model.when(x >= _tenths(rng, 0.5, 1.4), mode="up", goto="down", name="top")
    if rng.random() < 0.7:
        model.when(x <= -_tenths(rng, 0, 1.4), mode="down", goto="up", name="bottom")
    else:
        model.after(_tenths(rng, 0.1, 0.6), mode="down", goto="up", name="bottom")


def _body(rng, model, x):
    """Falls or swings, and bounces off a floor that kicks."""
    v, e = model.state("v", _tenths(rng, -1, 1)), model.parameter("e", _tenths(rng, 0.3, 1))
    model.flow({x: v, v: rng.choice([-2, -2 - v / 2, -4 * x, -x - v / 2 - 1])})
    model.when((x <= -_tenths(rng, 0.1, 0.6)) & (v < 0), jump={v: 1 - e * v}, name="bounce")


def _store(rng, model, x):
    """Fills or drains through a switch, and is reset when full."""
    k, level = model.parameter("k", _tenths(rng, 0.3, 2)), _tenths(rng, 0.1, 1)
    laws = [
        k,
        k * sympy.Max(level, x),
        k * sympy.Min(1, 2 - x),
        sympy.Piecewise((k, x < level), (2 * k, True)),
        sympy.Piecewise((k, x < level), (-k, True)),
        ha.table([0, 1, 2], [level, 2 - level, 1], rng.choice(["linear", "step"]))(ha.t),
    ]
    model.flow({x: rng.choice(laws)})
    model.when(x >= _tenths(rng, 1, 1.8), jump={x: rng.choice([0, x / 2, x - 1])}, name="spill")


def check_path(rng, compiled):
    model = ha.Aggregate("model")
    x, n = model.state("x", _tenths(rng, 0, 0.4)), model.state("n", 0)
    rng.choice([_relay, _body, _store])(rng, model, x)
    if rng.random() < 0.5:
        step = rng.choice([x + _tenths(rng, -0.3, 0.3), x / 2])
        model.every(_tenths(rng, 0.5, 1.5), jump={x: step}, late=rng.random() < 0.3, name="tick")
    if rng.random() < 0.5:
        model.crossing(x - _tenths(rng, -0.5, 1), rng.randint(-1, 1), jump={n: n + 1}, name="pass")
    if rng.random() < 0.3:
        model.at(_tenths(rng, 0.5, 3), only_if=x > 0.25, stop=True, name="halt")
    model.measure("m", x, rng.choice(["mean", "sum", "min", "max", "rate"]))
    until, t0 = _tenths(rng, 2, 4), rng.choice([0, 0, 0.3])
    if rng.random() < 0.4:  # a reading that often falls on one of its steps
        u, seen = rng.choice([x, ha.t]) - _tenths(rng, 0, 1), model.state("seen", 0)
        steps = [sympy.floor(u / 0.1), sympy.ceiling(5 * u), sympy.sign(u), sympy.Mod(u, 0.3)]
        reading = rng.choice([*steps, sympy.Piecewise((1, u >= 0), (0, True))])
        model.every(_tenths(rng, 0.3, 0.7), jump={seen: seen + reading}, name="look")

    run = ha.simulate(model, until, t0=t0, compiled=compiled)
    try:
        exact = ha.analytic.path(model, until, t0=t0).in_numbers()
    except ha.NotSolvable as reason:
        assert "slid" in str(reason), reason
        return

    def close(value):
        return value if isinstance(value, str) else pytest.approx(float(value), abs=1e-6)

    for event in exact.events:
        assert list(run.event_times(event)) == [*map(close, exact.event_times(event))], event
    for found, known in [(run.final, exact.final), (run.measures, exact.measures)]:
        for path in known:
            assert found[path] == close(known[path]), path
    time = t0 + (run.t_end - t0) / math.pi
    assert run.at(time)["x"] == close(exact.at(time)["x"])


def check_integration(rng, compiled):
    model = ha.Aggregate("model")
    x, v = model.state("x", _tenths(rng, 0, 1)), model.state("v", _tenths(rng, -1, 1))
    late = ha.past(x, rng.choice([0.7, 0.7 + x**2 / 4, 0.7 + ha.t / 5]))
    spring = rng.choice([x**3 + x, sympy.sin(x), x * abs(x), x**3 + late])
    friction = rng.choice([0, v * (x**2 - 1), sympy.sign(v) / 5, v * abs(v)])
    model.flow({x: v, v: rng.choice([0.3, ha.t / 4]) - spring - friction})
    match rng.randrange(5):
        case 0:
            model.when((x <= -0.05) & (v < 0), jump={v: 0.5 - v / 2})
        case 1:
            model.becomes(x * v > 0.013, delay=_tenths(rng, 0, 0.5), jump={v: v - 0.3})
        case 2:
            model.every(0.7, jump={v: v + x})
        case 3:
            load = model.state("load", 0)  # it rides on top, held by friction
            model.flow({load: _tenths(rng, 0.2, 1) * sympy.sign(v - load)})
    model.measure("m", x * v, rng.choice(["mean", "variance", "min", "max"]))
    ha.verify(model, _tenths(rng, 1, 2) + 0.03, compiled=compiled).assert_passed()


def check_members(rng, compiled):
    """Cells that grow, divide and die, alone or on a shared store."""
    cell, store, dish = ha.Aggregate("cell"), ha.Aggregate("store"), ha.Scheme("dish")
    size, stock = cell.state("size", 1), store.state("stock", _tenths(rng, 0.6, 1))
    growth = cell.parameter("k", 1) * size * cell.input("food", continuous=True, initial=0.8)
    cell.flow({size: growth})
    cell.output("uptake", value=growth)
    cell.when(size >= 2, jump={size: 0.87}, emit={cell.output("bud", ["size"]): {"size": 1.13}})
    cell.after(_tenths(rng, 0.5, 2) + 0.01, remove=True)
    cell.measure("m", size, rng.choice(["mean", "max", "rate"]))
    store.flow({stock: 0.3 - stock * store.input("uptake", continuous=True, many=True) / 9})
    store.output("stock", value=stock)
    cells, shared = dish.add_population(cell, 2, k=[0.93, _tenths(rng, 0.5, 1.5)]), dish.add(store)
    dish.connect(cells["bud"], cells.new, delay=rng.choice([0, 0.23]))
    if rng.random() < 0.6:
        dish.connect(cells["uptake"], shared["uptake"])
    if rng.random() < 0.6:
        dish.connect(shared["stock"], cells["food"])
    ha.verify(dish, _tenths(rng, 0.8, 1.4) + 0.03, compiled=compiled).assert_passed()


def check_station(rng, compiled):
    """Whatever the order of service, the number present is a birth-death chain."""
    lam, mu, theta = (rng.randint(1, 6) / 2 for _ in range(3))
    servers, theta = rng.randint(1, 2), rng.choice([0, theta])
    room, options = servers + rng.randint(0, 2), {"discipline": rng.choice(["fifo", "lifo"])}
    if theta:
        options["patience"] = ha.exponential(theta)
    else:
        options |= rng.choice([{}, {"preempt": "resume"}, {"discipline": "shared"}])
    if options["discipline"] == "fifo" and rng.random() < 0.5:
        options["priority"] = lambda job: job["rank"]
    shop = ha.Scheme("shop")
    door = shop.add(ha.parts.source(rate=lam, fields={"rank": ha.bernoulli(0.5)}))
    desk = shop.add(ha.parts.server(ha.exponential(mu), servers, room, **options), "desk")
    end = shop.add(ha.parts.sink(), "end")
    shop.connect(door["out"], desk["in"])
    for way in ["out", "reneged"][: 1 + bool(theta)]:
        shop.connect(desk[way], end["in"])

    n = np.arange(room + 1)
    leaving = mu * n.clip(max=servers) + theta * (n - servers).clip(min=0)
    rates = np.diag([lam] * room, 1) + np.diag(leaving[1:], -1)
    rates -= np.diag(rates.sum(axis=1))
    chances = linalg.null_space(rates.T).ravel()
    chances /= chances.sum()
    match rng.choice(["stay", "course", "passage"]):
        case "stay":  # by Little's law
            law = ha.analytic.stationary(shop, deadline=50)
            found, known = law.measures["end.sojourn"], chances @ n / (lam * (1 - chances[-1]))
        case "course":
            law = ha.analytic.transient(shop, deadline=50)
            found, known = law.mean("desk.present").subs(ha.t, 0.8), linalg.expm(0.8 * rates)[0] @ n
        case "passage":
            law = ha.analytic.first_passage(shop, "desk.refuse", deadline=50)
            rates[-1, -1] -= lam
            found, known = law.mean, linalg.solve(-rates, np.ones(room + 1))[0]
    assert law.numeric(found) == pytest.approx(known, 1e-7)


def make_chain(rng):
    """A model whose modes form a chain, and whose `x` relaxes to a level set by the mode.

    Also its moves, as (from, to, rate, step of x), and the levels.
    """
    model, size = ha.Aggregate("model"), rng.randint(2, 4)
    names, levels = [f"m{k}" for k in range(size)], [rng.randint(0, 3) for _ in range(size)]
    x, moves = model.state("x", 1), []
    model.modes(*names)
    for k, name in enumerate(names):
        model.flow({x: levels[k] - x}, mode=name)
        for target in [(k + 1) % size, *rng.sample(range(size), rng.randint(0, 1))]:
            rate, step, p = rng.randint(1, 6) / 2, rng.choice([0, 0, 1]), _tenths(rng, 0.2, 0.8)
            effect = {"mode": name, "goto": names[target], "jump": {x: x + step}}
            match rng.choice(["hazard", "timer", "thinned", "choice"]):
                case "hazard":
                    model.at_rate(rate, **effect)
                case "timer":
                    model.after(ha.exponential(rate), **effect)
                case "thinned":
                    model.at_rate(rate, only_if=ha.uniform() < p, **effect)
                    rate *= p
                case "choice":
                    other = rng.randrange(size)
                    effect["goto"] = ha.choice([names[target], names[other]], [p, 1 - p])
                    model.at_rate(rate, **effect)
                    moves.append((k, other, rate * (1 - p), step))
                    rate *= p
            moves.append((k, target, rate, step))
    return model, moves, levels


def moments(moves, levels, time):
    """E[x**power; mode] at `time`, by power from 0 to 2 and by mode."""
    size = len(levels)
    rates = np.zeros((3, size, 3, size))
    for power in range(3):
        for k, level in enumerate(levels):
            rates[power, k, power, k] -= power
            rates[power, k, max(power - 1, 0), k] += power * level
        for source, target, rate, step in moves:
            rates[power, source, power, source] -= rate
            for lower in range(power + 1):
                share = math.comb(power, lower) * step ** (power - lower)
                rates[power, target, lower, source] += rate * share
    start = np.tile(np.eye(size)[0], 3)
    return (linalg.expm(time * rates.reshape(3 * size, -1)) @ start).reshape(3, size)


def check_chain(rng, seed, compiled):
    model, moves, levels = make_chain(rng)
    is_lasting = rng.random() < 0.5
    time = 400 if is_lasting else _tenths(rng, 0.3, 2)
    chances, first, second = moments(moves, levels, time)
    mean, variance = first.sum(), second.sum() - first.sum() ** 2
    law = (ha.analytic.stationary if is_lasting else ha.analytic.transient)(model)
    formula, known = rng.choice(
        [
            (lambda: law.probability(model.in_mode("m1")), chances[1]),
            (lambda: law.mean("x"), mean),
            (lambda: law.variance("x"), variance),
        ]
    )
    assert law.numeric(formula().subs(ha.t, time)) == pytest.approx(known, 1e-7, 1e-9)

    time, n = min(time, 2), 20_000 if compiled else 200
    chances, first, second = moments(moves, levels, time)
    frame = ha.replicate(model, n, time, seed=seed, compiled=compiled).frame
    for k, chance in enumerate(chances.clip(0, 1)):
        assert stats.binomtest(sum(frame["mode"] == f"m{k}"), n, chance).pvalue > UNLIKELY, k
    spread = math.sqrt(max(second.sum() - first.sum() ** 2, 0) / n)
    # Bernstein's second term allows for steps of x too rare to be normal.
    assert frame["x"].mean() == pytest.approx(first.sum(), abs=6 * spread + 12 / n)
