"""Models with noise whose laws are known exactly. `benchmarks.noise_laws` runs them for longer.

Each has one measure, whose value over a long run is the exact one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import sympy
from scipy import integrate, special

import hybridagg as ha


class Law(NamedTuple):
    build: Callable
    exact: float
    length: float
    """Of a run whose standard error is about 2%."""

    def model(self):
        model = ha.Aggregate(self.build.__name__)
        self.build(model)
        return model

    def estimate(self, model, length, seed, **options):
        options = {"record": False, "compiled": True, "warmup": min(length / 20, 20)} | options
        return ha.simulate(model, length, seed=seed, **options).measures["value"]


LAWS = {}


def law(exact, length):
    return lambda build: LAWS.setdefault(build.__name__, Law(build, exact, length))


def quad(f, low, high):
    return integrate.quad(f, low, high, limit=200)[0]


def stationary(f, log_density, low=-12, high=12):
    def weight(x):
        return math.exp(log_density(x))

    return quad(lambda x: f(x) * weight(x), low, high) / quad(weight, low, high)


def sampled(a, period, value, start, stat="mean"):
    """Measure a value after each period, and start over."""
    out = a.output("out")
    a.every(period, jump=start, emit={out: value})
    a.measure("value", out, stat)


def passages(a, condition, start, value=lambda took: took, trigger="when", stat="mean"):
    """Measure something of each passage, by default its time, and start over."""
    since, out = a.state("since", 0), a.output("out")
    getattr(a, trigger)(condition, jump=start | {since: ha.t}, emit={out: value(ha.t - since)})
    a.measure("value", out, stat)


@law(quad(lambda y: math.sqrt(math.pi) * special.erfcx(-y), 0, 1), 15_000)
def spring_passage(a):
    x = a.state("x", 0)
    a.flow({x: -x}, noise={x: 1})
    passages(a, x >= 1, {x: 0})


@law(stationary(lambda x: x * x, lambda x: (x**2 - x**4 / 2) / 0.49), 2000)
def double_well(a):
    x = a.state("x", 1)
    a.flow({x: x - x**3}, noise={x: 0.7})
    a.measure("value", x**2)


@law(math.e, 4000)
def growth(a):
    x = a.state("x", 1)
    a.flow({x: x}, noise={x: x})
    sampled(a, 1, x, {x: 1})


@law(0.64, 30_000)
def passage_variance(a):
    x = a.state("x", 0)
    a.flow({x: 1}, noise={x: 0.8})
    passages(a, x >= 1, {x: 0}, stat="variance")


@law(math.log(2) / 0.125, 15_000)
def price_passage(a):
    """Its logarithm drifts at 1/4 - 1/8."""
    x = a.state("x", 1)
    a.flow({x: x / 4}, noise={x: x / 2})
    passages(a, x >= 2, {x: 1})


@law(0.5, 700)
def disc_exit(a):
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({}, noise={x: 1, y: 1})
    passages(a, x**2 + y**2 >= 1, {x: 0, y: 0})


@law(2, 4000)
def interval_exit(a):
    x = a.state("x", 0)
    a.flow({}, noise={x: 1})
    passages(a, (x >= 2) | (x <= -1), {x: 0})


@law(0.2, 12_000)
def square_root(a):
    """It reaches zero, and its law is a gamma law of shape 0.4."""
    x = a.state("x", 0.2)
    a.flow({x: 0.2 - x}, noise={x: sympy.sqrt(x)})
    a.measure("value", x)


@law(2 * math.log(2), 2500)
def fixation(a):
    """Wright and Fisher's frequency, from a half until it is lost or fixed."""
    x = a.state("x", 0.5)
    a.flow({}, noise={x: sympy.sqrt(x * (1 - x))})
    passages(a, (x <= 0) | (x >= 1), {x: 0.5})


@law(0.5, 5000)
def queue(a):
    x = a.state("x", 0)
    a.flow({x: -1}, noise={x: 1})
    a.when(x <= 0, jump={x: 0})
    a.measure("value", x)


@law(1 / math.sqrt(math.pi), 2000)
def spring_at_a_wall(a):
    x = a.state("x", 0)
    a.flow({x: -x}, noise={x: 1})
    a.when(x <= 0, jump={x: 0})
    a.measure("value", x)


@law(stationary(lambda x: x * x, lambda x: -(x**4) / 2), 4000)
def duffing(a):
    x, v = a.state("x", 1), a.state("v", 0)
    a.flow({x: v, v: -v - x**3}, noise={v: 1})
    a.measure("value", x**2)


@law(0.5, 15_000)
def dry_friction(a):
    x = a.state("x", 0)
    a.flow({x: -sympy.sign(x)}, noise={x: 1})
    a.measure("value", x**2)


@law(quad(lambda s: math.cosh(s * 2**0.5) ** -0.5, 0, 80), 2500)
def killing(a):
    """Cameron and Martin's chance to survive a hazard of W²."""
    x = a.state("x", 0)
    a.flow({}, noise={x: 1})
    passages(a, x**2, {x: 0}, trigger="at_rate")


@law(1 / 3, 5000)
def area(a):
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({y: x}, noise={x: 1})
    sampled(a, 1, y**2, {x: 0, y: 0})


@law(0.5 / 101, 60)
def fast_filter(a):
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({x: -x, y: 100 * (x - y)}, noise={x: 1})
    a.measure("value", (x - y) ** 2)


@law(0.875, 1000)
def logistic(a):
    x = a.state("x", 1)
    a.flow({x: x * (1 - x)}, noise={x: x / 2})
    a.measure("value", x)


@law(1 / 3, 500)
def bessel_passage(a):
    """The distance from the origin in three dimensions, from near 0 to 1."""
    x = a.state("x", 0.01)
    a.flow({x: 1 / x}, noise={x: 1})
    passages(a, x >= 1, {x: 0.01}, lambda took: took + 0.01**2 / 3)


@law(math.sinh(1), 20_000)
def twisted(a):
    """Two sources that do not commute. Each mean square grows at the rate of the other."""
    x, y = a.state("x", 1), a.state("y", 0)
    a.flow({}, noise={x: y, y: x})
    sampled(a, 1, y**2, {x: 1, y: 0})
