"""Models that are large in one way each, for the time to the first result.

Each function takes the size, and returns a model, an end time so near that running costs little,
and a check of the run against a closed form.
"""

import itertools
import math

import numpy as np
import sympy

import hybridagg as ha

from . import linked
from .growth import clock
from .reactions import events_per_time, network
from .reactions import model as reacting

RISING = [
    lambda u: sympy.sqrt(1 + u),
    lambda u: sympy.log(1 + u),
    lambda u: u / (1 + u),
    lambda u: u + u**2,
    lambda u: sympy.exp(u / 4),
]


def close(found, right):
    return np.allclose(found, right, rtol=0, atol=1e-6)


def logistic(resets):
    """A small model: it grows from 1/4 to 3/4 in the time log 9, and is cut back."""
    a = ha.Aggregate("a")
    x = a.state("x", 0.25)
    a.flow({x: x * (1 - x)})
    a.when(x >= 0.75, jump={x: 0.25})
    until = (resets + 0.5) * math.log(9)
    return a, until, lambda run: run.n_events == resets and close(run.final["x"], 0.5)


def reactions(n):
    start, table = network(n)
    mean = events_per_time(table)

    def is_right(run):
        kept = sum(run.final[name] - amount for name, amount in start.items()) == 0
        return kept and abs(run.n_events - mean) < 5 * math.sqrt(mean)

    return reacting(start, table), 1, is_right


def events(n):
    """Up to 125 guards and timers, no two with formulas of one shape."""
    a = ha.Aggregate("a")
    x, total, right = a.state("x", 0), a.state("total", 0), 0.0
    a.flow({x: 1})
    for k, (f, g, h) in enumerate(itertools.islice(itertools.product(RISING, repeat=3), n)):
        formula, due = f(g(h(x))), (k + 1) / (n + 1)
        value, jump = float(f(g(h(due)))), {total: total + formula}
        if k % 3 == 0:
            a.crossing(formula - value, jump=jump)
        else:
            (a.at if k % 3 == 1 else a.after)(due, jump=jump)
        right += value
    return a, 1, lambda run: run.n_events == n and close(run.final["total"] / right, 1)


def pieces(n):
    """The rate is k + 1 + x between k and k + 1, and the run ends when x is n."""
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: sympy.Piecewise(*((k + x, x < k) for k in range(1, n)), (n + x, True))})
    until = sum(math.log(2 * k / (2 * k - 1)) for k in range(1, n + 1))
    return a, until, lambda run: close(run.final["x"], n)


def states(n):
    """Each tank drains into the next, so the contents follow Poisson's law."""
    a = ha.Aggregate("a")
    x = [a.state(f"x{i}", int(i == 0)) for i in range(n)]
    a.flow({own: above - own for above, own in itertools.pairwise([0, *x])})
    right = [math.exp(-1 - math.lgamma(i + 1)) for i in range(n)]
    return a, 1, lambda run: close([run.final[f"x{i}"] for i in range(n)], right)


def guards(n):
    """In half a period, a cosine falls through each level once."""
    a, levels = ha.Aggregate("a"), np.linspace(-0.9, 0.9, n)
    x, v, total = a.state("x", 1), a.state("v", 0), a.state("total", 0)
    a.flow({x: v, v: -x})
    for level in levels.tolist():
        a.crossing(x - level, jump={total: total + ha.t / n})
    return a, math.pi, lambda run: close(run.final["total"], np.arccos(levels).mean())


def modes(n):
    """Each mode has its own rate of decay, and lasts until the state has halved."""
    a, rates = ha.Aggregate("a"), np.linspace(1, 2, n)
    x, names = a.state("x", 1), [f"m{k}" for k in range(n)]
    a.modes(*names)
    for name, following, rate in zip(names, [*names[1:], "m0"], rates.tolist(), strict=True):
        a.flow({x: -rate * x}, mode=name)
        a.when(x <= 0.5, mode=name, jump={x: 1}, goto=following)
    until = math.log(2) * (1 / rates).sum() + 0.5
    return a, until, lambda run: run.n_events == n and close(run.final["x"], math.exp(-0.5))


def links(n):
    """Heat spreads round a ring of cells with two links each, from a wave of four cells' length."""
    cell, size = ha.Aggregate("cell"), n // 2
    x = cell.state("x", 0)
    cell.flow({x: cell.input("beside", continuous=True, many=True) - 2 * x})
    cell.output("shown", value=x)
    ring, i = ha.Scheme("ring"), np.arange(size)
    wave = np.cos(np.pi * i / 2)
    cells = ring.add_many(cell, size, "cell", x=wave)
    for step in -1, 1:
        ring.connect_many(cells["shown"], cells["beside"], i, (i + step) % size)
    return ring, 1, lambda run: close(run.final["cell[*].x"], wave * math.exp(-2))


def wall(n):
    return linked.wall(n), linked.WALL_UNTIL, lambda x: x.n_events == linked.wall_answer(n).events


def kuramoto(n):
    model, answer = linked.kuramoto(n), linked.kuramoto_answer
    return model, linked.KURAMOTO_UNTIL, lambda run: run.n_events == answer(n).events


def instances(n):
    """Each decays at its own rate, and is doubled once."""
    a, rates = ha.Aggregate("a"), np.linspace(0.8, 1.2, n)
    x = a.state("x", 1)
    a.flow({x: -a.parameter("rate", 1) * x})
    a.when(x <= 0.5, jump={x: 1})
    top = ha.Scheme("top")
    top.add_many(a, n, "a", rate=rates)
    return top, 1, lambda run: close(run.final["a[*].x"], 2 * np.exp(-rates))


def channels(n):
    """A thousand clocks tick once, and n channels join them at random to as many counters."""
    end = ha.Aggregate("end")
    count = end.state("n", 0)
    end.on(end.input("in", many=True), jump={count: count + 1})
    top, size = ha.Scheme("top"), 1000
    i, j = np.divmod(np.random.default_rng(1).choice(size**2, n, replace=False), size)
    clocks, ends = top.add_many(clock(), size, "clock"), top.add_many(end, size, "end")
    top.connect_many(clocks["out"], ends["in"], i, j, delay=0.1)
    return top, 1.5, lambda run: close(run.final["end[*].n"], np.bincount(j, minlength=size))
