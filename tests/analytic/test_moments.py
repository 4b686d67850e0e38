"""Moment equations and densities."""

import math

import pytest
import sympy

import hybridagg as ha
from hybridagg.analytic import stationary, transient


def same(a, b):
    return sympy.simplify(a - b) == 0


def model_with(**values):
    model = ha.Aggregate("model")
    return model, *(model.parameter(name, x, positive=True) for name, x in values.items())


def telegraph(off, on, start=0):
    model, a, b = model_with(a=2, b=3)
    x = model.state("x", start)
    model.modes("off", "on")
    model.flow({x: off(x)}, mode="off")
    model.flow({x: on(x)}, mode="on")
    model.at_rate(a, mode="off", goto="on")
    model.at_rate(b, mode="on", goto="off")
    model.measure("level", x)
    return model, x, a, b


def test_shot_noise_follows_campbell():
    model, rate, k, top = model_with(rate=3, k=2, top=1)
    v = model.state("v", 0)
    model.flow({v: -k * v})
    model.at_rate(rate, jump={v: v + ha.uniform(0, top)})
    assert stationary(model).mean(v) == rate * top / (2 * k)
    variance = rate * top**2 / (6 * k) * (1 - sympy.exp(-2 * k * ha.t))
    assert same(transient(model).variance(v), variance)


def test_births_and_deaths_with_a_reset():
    model, birth, death = model_with(birth=1, death=0.1)
    x = model.state("X", 0)
    model.at_rate(birth, jump={x: x + 1})
    model.at_rate(death * x, jump={x: x - 1})
    model.at(25, jump={x: 50})
    law = transient(model)
    for time, mean, sd in [(10, 6.321206, 2.514201), (50, 13.283400, 3.598125)]:
        assert law.numeric(law.mean("X").subs(ha.t, time)) == pytest.approx(mean)
        assert law.numeric(law.variance("X").subs(ha.t, time)) == pytest.approx(sd**2)


def test_conserved_total_gives_a_binomial():
    model, f, b, total = model_with(f=1, b=2, total=1000)
    x, y = model.state("x", total), model.state("y", 0)
    model.at_rate(f * x, jump={x: x - 1, y: y + 1})
    model.at_rate(b * y, jump={x: x + 1, y: y - 1})
    assert same(stationary(model).variance(y), total * f * b / (f + b) ** 2)


def test_protein_noise_and_equal_decay_rates():
    model, k, g, s, d = model_with(k=2, g=1, s=5, d=1)
    m, p = model.state("m", 0), model.state("p", 0)
    for rate, x, step in [(k, m, 1), (g * m, m, -1), (s * m, p, 1), (d * p, p, -1)]:
        model.at_rate(rate, jump={x: x + step})
    assert same(stationary(model).variance(p), k * s / (g * d) * (1 + s / (g + d)))
    law = transient(model)
    assert law.numeric(law.mean(p).subs(ha.t, 1)) == pytest.approx(10 * (1 - 2 / math.e))


def test_linear_diffusions():
    model, theta, sigma = model_with(theta=1, sigma=2)
    x, y = model.state("x", 0), model.state("y", 3)
    model.flow({x: -theta * x, y: theta * y}, noise={x: sigma, y: sigma * y})
    law = stationary(model)
    assert law.variance(x) == sigma**2 / (2 * theta) and law.paths == ["x"]
    assert law.numeric(law.probability(x > 2)) == pytest.approx(math.erfc(1) / 2)
    assert transient(model).mean(y) == 3 * sympy.exp(theta * ha.t)


def test_damped_oscillator_rings():
    model, c = model_with(c=1)
    x, v = model.state("x", 1), model.state("v", 0)
    model.flow({x: v, v: -x - c * v}, noise={v: 1})
    assert stationary(model).variance(x) == 1 / (2 * c)
    mean = transient(model).mean(x)
    assert same(mean.diff(ha.t, 2) + c * mean.diff(ha.t), -mean) and mean.subs(ha.t, 0) == 1


def test_mean_that_settles_only_by_cancelling_is_refused():
    model = ha.Aggregate("wild")
    x = model.state("x", 1)
    model.at_rate(1, jump={x: 1 + x * ha.choice([-10, 10])})
    with pytest.raises(ha.NotSolvable, match="does not settle"):
        stationary(model)


def test_autoregression_on_a_clock():
    model = ha.Aggregate("ar")
    a, x = model.parameter("a", -0.5), model.state("x", 0)
    model.every(1, jump={x: a * x + ha.normal()})
    assert same(stationary(model).variance(x), 1 / (1 - a**2))
    with pytest.raises(ha.NotSolvable):
        stationary(model, parameters={"a": -2})


def test_nonlinear_moments_do_not_close():
    model = ha.Aggregate("well")
    x = model.state("x", 0)
    model.flow({x: x - x**3}, noise={x: 1})
    with pytest.raises(ha.NotSolvable, match="do not close"):
        transient(model)


def test_telegraph_gene_is_beta():
    model, x, a, b = telegraph(lambda x: -x, lambda x: 1 - x)
    law = stationary(model)
    assert law.variance(x) == a * b / ((a + b) ** 2 * (a + b + 1))
    beta = sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b)
    assert law.density("x") == x ** (a - 1) * (1 - x) ** (b - 1) / beta
    assert law.numeric(law.probability(x < 0.5)) == pytest.approx(11 / 16)
    run = ha.simulate(model, 1000, parameters={"a": 1, "b": 1}, seed=1, record=False)
    assert abs(run.measures["level"] - 0.5) < 4 * math.sqrt(0.25 / 1000)


@pytest.mark.parametrize("on", [lambda x: 5 - 2 * x, lambda x: 2], ids=["beta", "gamma"])
def test_density_agrees_with_the_moments(on):
    model, x, a, b = telegraph(lambda x: 1 - 3 * x, on)
    law = stationary(model, parameters={"a": 6, "b": 4})
    density = law.density("x").subs({a: 6, b: 4})
    for k in range(3):
        moment = sympy.Integral(x**k * density, (x, *law.support("x")))
        assert law.numeric(moment) == pytest.approx(law.numeric(law.mean(x**k)))


def test_switched_logistic_growth_has_a_density():
    model, x, _, _ = telegraph(lambda x: x * (1 - x), lambda x: x * (2 - x), start=1.5)
    law = stationary(model)
    assert law.numeric(law.mean(x)) == pytest.approx(1 + 2 / 5)


@pytest.mark.parametrize("as_parameter", [False, True])
def test_rates_that_differ_only_by_rounding_count_as_equal(as_parameter):
    """The mean solves x' = exp(-t/5) - x/5."""
    model = ha.Aggregate("model")
    x, on = model.state("x", 0), model.state("on", 1)
    model.flow({x: on - x / 5})
    rate = model.parameter("rate", 1 - 0.8) if as_parameter else 1 - 0.8
    model.at_rate(rate, jump={on: 0})
    law = transient(model)
    assert law.numeric(law.mean("x").subs(ha.t, 1.9)) == pytest.approx(1.9 * math.exp(-0.38))
