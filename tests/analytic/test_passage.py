"""First passages, and the equations of a law."""

import functools
import math

import pytest
import sympy
from pytest import approx
from sympy import Derivative, Eq, Function, exp

import hybridagg as ha
from hybridagg.analytic import equations, first_passage


def same(a, b):
    return sympy.simplify(a - b) == 0


def walk(top, up=0.3, down=0.7, start=1):
    model = ha.Aggregate("walk")
    p, q, n = model.parameter("p", up), model.parameter("q", down), model.state("n", start)
    model.at_rate(p, jump={n: n + 1})
    model.at_rate(q, jump={n: n - 1})
    model.when(n <= 0, stop=True, name="ruin")
    if top:
        model.when(n >= top, stop=True, name="top")
    return model, p, q


def noisy(drift, noise, start, **levels):
    model = ha.Aggregate("model")
    x = model.state("x", start)
    mu, sigma = model.parameter("mu", 0.5), model.parameter("sigma", 0.8)
    model.flow({x: drift(x, mu)}, noise={x: noise(x, sigma)})
    for name, level in levels.items():
        model.when(x >= level if level > start else x <= level, stop=True, name=name)
    return model, x, mu, sigma


def test_rare_walk_has_the_gamblers_formula():
    model, p, q = walk(20)
    passage = first_passage(model, "top")
    assert same(passage.probability, (q / p - 1) / ((q / p) ** 20 - 1))
    assert passage.numeric(passage.probability) == approx(5.826437e-8, 1e-6)


def test_mean_is_among_the_runs_in_which_the_event_fires():
    """A fair walk from k that does reach N takes (N² − k²)/3 steps."""
    passage = first_passage(walk(6, 1, 1, start=2)[0], "top")
    assert [passage.numeric(x) for x in (passage.probability, passage.mean)] == approx(
        [1 / 3, 16 / 3]
    )


def test_long_and_endless_walks_give_numbers():
    far = first_passage(walk(300)[0], "top")
    assert far.numeric(far.probability) == approx((7 / 3 - 1) / ((7 / 3) ** 300 - 1), 1e-8, 0)
    endless = first_passage(walk(None)[0], "ruin")
    assert [float(endless.probability), float(endless.mean)] == approx([1, 1 / 0.4])
    with pytest.raises(ha.NotSolvable, match="wander off"):
        first_passage(walk(None, 1, 0.4)[0], "ruin", deadline=100)


def test_two_machines_with_one_repairer():
    shop = ha.Aggregate("shop")
    f, r, down = shop.parameter("f", 1), shop.parameter("r", 4), shop.state("down", 0)
    shop.at_rate((2 - down) * f, jump={down: down + 1})
    shop.at_rate(r, only_if=down > 0, jump={down: down - 1})
    shop.when(down >= 2, stop=True, name="both")
    passage = first_passage(shop, "both")
    assert passage.probability == 1 and same(passage.mean, (3 * f + r) / (2 * f**2))
    assert "mean = " in repr(passage)
    with pytest.raises(ha.ModelError, match="Did you mean 'both'"):
        first_passage(shop, "boht")


def test_first_loss_at_a_station():
    shop = ha.Scheme("shop")
    door = shop.add(ha.parts.source(rate=1), "door")
    shop.connect(door["out"], shop.add(ha.parts.server(ha.exponential(2), 1, 1), "desk")["in"])
    lam, mu = shop.symbol("door.rate"), shop.symbol("desk.service_rate")
    assert same(first_passage(shop, "desk.refuse").mean, (2 * lam + mu) / lam**2)


def test_chain_on_a_clock_counts_from_its_first_tick():
    die = ha.Aggregate("die")
    die.every(2, start=0.5, only_if=ha.uniform() < sympy.Rational(1, 6), name="six")
    assert first_passage(die, "six").mean == sympy.Rational(21, 2)


def test_ornstein_uhlenbeck_reaches_one():
    passage = first_passage(noisy(lambda x, _: -x, lambda *_: 1, 0, hit=1)[0], "hit")
    assert passage.probability == 1 and float(passage.mean) == approx(4.0377283, 1e-7)


def test_drift_away_from_the_level():
    model, _, mu, sigma = noisy(lambda x, mu: -mu, lambda x, sigma: sigma, 0, hit=2)
    passage = first_passage(model, "hit")
    assert same(passage.probability, exp(-4 * mu / sigma**2)) and same(passage.mean, 2 / mu)
    assert (mu > 0) in passage.conditions


def test_without_drift_between_two_levels_at_a_wall_and_in_the_open():
    still = (lambda *_: 0), (lambda x, sigma: sigma)
    model, _, _, sigma = noisy(*still, 1, top=3, ruin=0)
    passage = first_passage(model, "top")
    assert same(passage.probability, sympy.S(1) / 3) and same(passage.mean, 8 / (3 * sigma**2))
    model, x, _, sigma = noisy(*still, 1, top=3)
    assert first_passage(model, "top").mean == sympy.oo
    model.when(x <= 0, jump={x: 0})
    assert same(first_passage(model, "top").mean, 8 / sigma**2)


def test_geometric_growth_doubles():
    model, _, mu, sigma = noisy(lambda x, mu: mu * x, lambda x, sigma: sigma * x, 1, double=2)
    assert same(first_passage(model, "double").mean, sympy.log(2) / (mu - sigma**2 / 2))


def test_neutral_allele_is_fixed_after_kimuras_time():
    model = noisy(lambda *_: 0, lambda x, _: sympy.sqrt(x * (1 - x)), 0.2, fixed=1)[0]
    passage = first_passage(model, "fixed")
    assert [float(passage.probability), float(passage.mean)] == approx([0.2, -8 * math.log(0.8)])


def test_second_flow_is_refused_by_name():
    model, x, *_ = noisy(lambda x, mu: mu, lambda *_: 1, 0)
    y = model.state("y", 0)
    model.flow({y: x})
    model.when(y >= 1, name="full")
    with pytest.raises(ha.NotSolvable, match="depends on x, y"):
        first_passage(model, "full")


def test_kolmogorov_equations_leave_out_a_counter():
    machine = ha.Aggregate("machine")
    f, r, n = machine.parameter("f", 1), machine.parameter("r", 4), machine.state("n", 0)
    machine.modes("up", "down")
    machine.at_rate(f, mode="up", goto="down", jump={n: n + 1})
    machine.at_rate(r, mode="down", goto="up")
    up, down = (Function(f"P[mode={name}]")(ha.t) for name in ("up", "down"))
    assert equations(machine) == [
        Eq(Derivative(up, ha.t), r * down - f * up),
        Eq(Derivative(down, ha.t), f * up - r * down),
    ]


def test_moment_equations_close_or_are_refused():
    model, _, mu, sigma = noisy(lambda x, mu: -mu * x, lambda x, sigma: sigma, 0)
    first, second = Function("E[x]")(ha.t), Function("E[x**2]")(ha.t)
    assert equations(model) == [
        Eq(Derivative(first, ha.t), -mu * first),
        Eq(Derivative(second, ha.t), sigma**2 - 2 * mu * second),
    ]
    with pytest.raises(ha.NotSolvable, match="do not close"):
        equations(noisy(lambda x, _: x - x**3, lambda *_: 1, 0)[0])


def test_verify_compares_first_passages(monkeypatch):
    model, options = walk(4, 1, 1)[0], {"n": 2000, "seed": 1, "compiled": False}
    report = ha.verify(model, 40, **options)
    report.assert_passed()
    exact = report.frame.set_index("quantity")["exact"]
    assert [exact["probability of top"], exact["mean time to top"]] == approx([1 / 4, 5 / 2])
    with pytest.raises(ha.NotSolvable, match="later until"):
        ha.verify(model, 2, **options)
    monkeypatch.setattr(
        ha.analytic, "first_passage", lambda _, *x, **y: first_passage(walk(4, 1.2, 1)[0], *x, **y)
    )
    assert not ha.verify(model, 40, **options).passed


def test_epidemic_whose_formula_grows_long_gives_a_number():
    model = ha.Aggregate("town")
    b, g = model.parameter("b", 0.2), model.parameter("g", 1)
    healthy, ill = model.state("healthy", 8), model.state("ill", 2)
    model.at_rate(b * healthy * ill, jump={healthy: healthy - 1, ill: ill + 1})
    model.at_rate(g * ill, jump={ill: ill - 1})
    model.when(ill <= 0, stop=True, name="over")

    @functools.cache
    def left(s, i):
        return i and (1 / i + (s and 0.2 * s * left(s - 1, i + 1)) + left(s, i - 1)) / (0.2 * s + 1)

    passage = first_passage(model, "over")
    assert passage.numeric(passage.mean) == approx(left(8, 2))


def test_states_in_which_the_run_has_stopped_absorb():
    model, p, q = walk(2)
    low, middle, high = (Function(f"P[n={n}]")(ha.t) for n in range(3))
    assert set(equations(model)) == {
        Eq(Derivative(low, ha.t), q * middle),
        Eq(Derivative(middle, ha.t), (-p - q) * middle),
        Eq(Derivative(high, ha.t), p * middle),
    }


def test_verify_compares_the_first_firing_where_nothing_else_is_known():
    model = ha.Aggregate("array")
    model.modes("whole", "degraded", "lost")
    model.at_rate(3, mode="whole", goto="degraded")
    model.at_rate(2, mode="degraded", goto="lost", name="loss")
    model.at_rate(1, mode="degraded", goto="whole")
    report = ha.verify(model, 10, n=300, seed=1, compiled=False)
    report.assert_passed()
    assert report.frame.set_index("quantity").loc["mean time to loss", "exact"] == approx(1)
    with pytest.raises(ha.NotSolvable, match="sure to fire so soon"):
        ha.verify(model, 1)
