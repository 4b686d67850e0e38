"""Finite chains and birth-death chains, against textbook formulas and simulation."""

import math

import pytest
import sympy

import hybridagg as ha
from hybridagg.analytic import stationary, transient


def same(a, b):
    return sympy.simplify(a - b) == 0


def counter(up, down, start=0, **values):
    model = ha.Aggregate("counter")
    symbols = [model.parameter(name, value, positive=True) for name, value in values.items()]
    n = model.state("n", start)
    model.at_rate(up(n, *symbols), jump={n: n + 1})
    model.at_rate(down(n, *symbols), only_if=n > 0, jump={n: n - 1}, emit={model.output("out"): n})
    model.measure("served", model.outputs["out"], "rate")
    model.measure("found", model.outputs["out"])
    model.measure("L", n)
    model.measure("peak", n, "max")
    return model, n, *symbols


@pytest.fixture
def machine():
    machine = ha.Aggregate("machine")
    f, r = machine.parameter("f", 1, positive=True), machine.parameter("r", 4, positive=True)
    machine.modes("up", "down")
    machine.at_rate(f, mode="up", goto="down", emit={machine.output("failed"): 1})
    machine.after(ha.exponential(r), mode="down", goto="up")
    return machine, f, r


def test_two_modes_in_the_long_run_and_in_time(machine):
    model, f, r = machine
    assert stationary(model).probability(model.in_mode("up")) == r / (f + r)
    down = transient(model).probability(model.in_mode("down"))
    assert same(down, f / (f + r) * (1 - sympy.exp(-(f + r) * ha.t)))


def test_signals_and_urgent_events_join_aggregates_into_one_chain(machine):
    model, f, r = machine
    log = ha.Aggregate("log")
    n = log.state("n", 0)
    log.on(log.input("in", many=True), jump={n: n + ha.bernoulli(0.5)})
    log.when(n >= 3, jump={n: 0}, emit={log.output("alarm"): 1})
    log.measure("alarms", log.outputs["alarm"], "rate")
    plant = ha.Scheme("plant")
    plant.connect_many(plant.add_many(model, 2, "m")["failed"], plant.add(log)["in"])
    law = stationary(plant)
    assert law.mean("log.n") == 1
    assert same(law.measures["log.alarms"], f * r / (f + r) / 3)
    with pytest.raises(ha.ModelError, match="2 instances"):
        law.probability(model.in_mode("up"))
    assert same(law.mean(law.symbol("m[0].mode") * law.symbol("m[1].mode")), (f / (f + r)) ** 2)


def test_chain_on_a_clock():
    sky = ha.Aggregate("sky")
    p, q = sky.parameter("p", 0.1), sky.parameter("q", 0.5)
    sky.modes("dry", "wet")
    sky.every(2, mode="dry", goto=ha.choice(["dry", "wet"], [1 - p, p]))
    sky.every(2, mode="wet", goto=ha.choice(["dry", "wet"], [q, 1 - q]))
    assert stationary(sky).probability(sky.in_mode("wet")) == p / (p + q)
    wet = transient(sky).probability(sky.in_mode("wet"))
    assert same(wet.subs(ha.t, 7), p / (p + q) * (1 - (1 - p - q) ** 3))


def test_exponential_timer_reads_its_rate_once():
    model = ha.Aggregate("latched")
    k = model.state("k", 1)
    model.at_rate(5, jump={k: 3 - k})
    model.every(ha.exponential(k**3), emit={model.output("tick"): 1})
    model.measure("ticks", model.outputs["tick"], "rate")
    exact = float(stationary(model).measures["ticks"])
    simulated = ha.simulate(model, 3000, seed=1, record=False).measures["ticks"]
    assert exact < 3 and simulated == pytest.approx(exact, rel=0.1)


def test_large_chain_is_solved_in_numbers():
    model = ha.Aggregate("grid")
    x, y = model.state("x", 0), model.state("y", 0)
    for z, up in ((x, 1), (y, 0.9)):
        model.at_rate(up, only_if=z < 99, jump={z: z + 1})
        model.at_rate(1, only_if=z > 0, jump={z: z - 1})
    weights = [0.9**k for k in range(100)]
    mean = sum(k * w for k, w in enumerate(weights)) / sum(weights)
    assert float(stationary(model).mean(x * y)) == pytest.approx(49.5 * mean, rel=1e-9)


def test_transient_without_a_closed_form_is_a_numeric_function():
    model, n = counter(lambda n: 30 - n, lambda n: 2 * n)[:2]
    empty = transient(model).probability(sympy.Eq(n, 0))
    assert float(empty.subs(ha.t, 0.1)) == pytest.approx((1 - (1 - math.exp(-0.3)) / 3) ** 30)


def test_chain_with_two_ends_has_only_a_transient():
    coin = ha.Aggregate("coin")
    coin.modes("up", "heads", "tails")
    coin.at_rate(1, mode="up", goto=ha.choice(["heads", "tails"]))
    with pytest.raises(ha.NotSolvable, match="reducible"):
        stationary(coin)
    assert same(transient(coin).probability(coin.in_mode("heads")), (1 - sympy.exp(-ha.t)) / 2)


def test_single_server_as_a_count():
    model, n, lam, mu = counter(lambda n, a, b: a, lambda n, a, b: b, lam=1, mu=2)
    law = stationary(model)
    assert same(law.variance(n), lam * mu / (mu - lam) ** 2)
    assert law.probability(n >= 3) == (lam / mu) ** 3
    assert law.measures["served"] == lam
    assert list(law.measures) == ["served", "found", "L"] and law.paths == ["n"]
    assert law.conditions == (lam < mu,)
    run = ha.simulate(model, 20_000, parameters={"mu": 4}, seed=1, record=False)
    error = math.sqrt(2 * 0.25 * 1.25 / 0.75**4 / 4 / 20_000)
    assert abs(run.measures["L"] - law.mean(n).subs({lam: 1, mu: 4})) < 4 * error
    with pytest.raises(ha.NotSolvable, match="unstable"):
        stationary(model, parameters={"lam": 2})


def test_immigration_and_death_is_poisson():
    model, n, a, b = counter(lambda n, a, b: a, lambda n, a, b: b * n, a=3, b=2)
    assert same(stationary(model).probability(sympy.Eq(n, 2)), (a / b) ** 2 / 2 * sympy.exp(-a / b))


def test_erlang_c_from_a_count():
    model, n = counter(lambda n: 8, lambda n: sympy.Min(n, 10))[:2]
    assert float(stationary(model).probability(n >= 10)) == pytest.approx(0.4091802, abs=1e-7)


def test_deadline_ends_a_long_search():
    model = ha.Aggregate("walk")
    x, y = model.state("x", 0), model.state("y", 0)
    model.at_rate(1, only_if=x + y >= 0, jump={x: x + 1})
    model.at_rate(1, only_if=x + y >= 0, jump={y: y + 1})
    with pytest.raises(ha.NotSolvable, match="deadline"):
        stationary(model, deadline=0.01)


def test_names_are_escaped_in_a_notebook():
    model = counter(lambda n, a: a, lambda n, a: 2, **{"50% & $": 1})[0]
    assert r"\text{50}\%\text{ }\&\text{ }\$" in stationary(model)._repr_latex_()


def test_stock_with_backorders_is_its_target_less_a_queue():
    """The shortfall from 5 is an M/M/1 queue."""
    shop = ha.Aggregate("shop")
    made, asked = shop.parameter("made", 2), shop.parameter("asked", 1)
    stock = shop.state("stock", 5)
    shop.at_rate(made, only_if=stock < 5, jump={stock: stock + 1})
    shop.at_rate(asked, jump={stock: stock - 1})
    law, load = stationary(shop), asked / made
    assert same(law.mean("stock"), 5 - load / (1 - load))
    assert same(law.probability(stock < -3), load**9)
    with pytest.raises(ha.NotSolvable, match="unstable"):
        stationary(shop, parameters={"asked": 3})


def test_count_without_a_bound_is_followed_in_time():
    """M/M/1 with both rates 1 is empty again at t with the chance e^(-2t) (I₀ + I₁)(2t)."""
    model, n = counter(lambda n: 1, lambda n: 1)
    empty = transient(model).probability(sympy.Eq(n, 0)).subs(ha.t, 1.5)
    known = (sympy.besseli(0, 3) + sympy.besseli(1, 3)) / sympy.exp(3)
    assert float(empty) == pytest.approx(float(known), 1e-8)
