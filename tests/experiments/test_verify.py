"""`verify` passes what is right, fails what is slightly wrong, and never passes by default."""

import pytest
import sympy
from pytest import approx
from scipy import stats

import hybridagg as ha


@pytest.fixture(scope="module")
def decay():
    sample = ha.Aggregate("sample")
    x = sample.state("x", 3)
    sample.flow({x: -sample.parameter("k", 0.5) * x})
    sample.measure("area", x, "sum")
    return sample


@pytest.fixture(scope="module")
def colony():
    """Births at rate b and deaths at rate n: n(t) is Poisson, with mean b(1 - exp(-t))."""
    colony = ha.Aggregate("colony")
    n = colony.state("n", 0)
    colony.at_rate(colony.parameter("b", 4), jump={n: n + 1})
    colony.at_rate(n, jump={n: n - 1})
    return colony


def test_ball_agrees_with_its_exact_path(compiled):
    ball = ha.Aggregate("ball")
    h, v = ball.state("h", 5), ball.state("v", 0)
    ball.flow({h: v, v: -ball.parameter("g", 9.81)})
    ball.when(h <= 0, jump={v: -v / 2}, name="bounce")
    report = ha.verify(ball, until=2.8, parameters={"g": 10}, compiled=compiled)
    report.assert_passed()
    # Impacts at 1, 2, 2.5 and 2.75.
    assert report.frame.set_index("quantity").loc["bounce, count", "exact"] == 4


def test_a_solver_that_is_wrong_is_caught(decay):
    from scipy.integrate import RK45

    class Drifting(RK45):
        def __init__(self, fun, t0, y0, t_bound, **options):
            super().__init__(
                lambda t, y: [1.0001 * f for f in fun(t, y)], t0, y0, t_bound, **options
            )

    assert ha.verify(decay, until=4, method=RK45).passed
    assert not ha.verify(decay, until=4, method=Drifting).passed


@pytest.mark.parametrize(("factor", "verdict"), [(1, True), (1.0001, False)])
def test_formula_that_is_off_by_a_ten_thousandth_fails(decay, factor, verdict):
    k = decay.symbol("k")
    for against in (
        {"x": factor * 3 * sympy.exp(-k * ha.t)},
        {"area": factor * 6 * (1 - sympy.exp(-2))},
    ):
        assert ha.verify(decay, until=4, against=against).passed is verdict


def test_failed_report_raises_with_its_table_and_plots(decay):
    report = ha.verify(decay, until=4, against={"x": 3 * sympy.exp(-ha.t)})
    with pytest.raises(AssertionError, match="x at t="):
        report.assert_passed()
    assert report.plot().get_title() == "sample: failed"


def test_nothing_to_compare_is_an_error(decay):
    pendulum = ha.Aggregate("pendulum")
    x, v = pendulum.state("x", 1), pendulum.state("v", 0)
    pendulum.flow({x: v, v: -sympy.sin(x)})
    with pytest.raises(ha.NotSolvable):
        ha.verify(pendulum, until=1)
    with pytest.raises(ha.NotSolvable):
        ha.verify(decay, until=1, against={})
    with pytest.raises(ha.ModelError, match="Did you mean 'area'"):
        ha.verify(decay, until=1, against={"aera": 1})


def test_random_model_agrees_with_its_moments(colony):
    report = ha.verify(colony, until=2, seed=1, n=4000)
    report.assert_passed()
    exact = report.frame.set_index("quantity")["exact"]
    assert exact["variance of n at t=2"] == approx(4 * (1 - float(sympy.exp(-2))))


def test_rate_that_is_off_by_three_percent_fails(colony):
    against = {"n": 4 * (1 - sympy.exp(-ha.t))}
    assert not ha.verify(colony, until=2, against=against, seed=1, parameters={"b": 4.12}).passed


def test_queue_agrees_with_its_long_run():
    shop = ha.Scheme("shop")
    door = shop.add(ha.parts.source(ha.exponential(0.5)), "door")
    till = shop.add(ha.parts.server(ha.exponential(1)), "till")
    shop.connect(door["out"], till["in"])
    report = ha.verify(shop, until=1000, seed=1, n=200)
    report.assert_passed()
    assert report.frame.set_index("quantity").loc["till.L", "exact"] == approx(1)


def test_false_alarms_over_two_hundred_seeds_keep_to_the_stated_rate(colony):
    options = {"against": {"n": 4 * (1 - sympy.exp(-ha.t))}, "n": 60, "false_alarm": 0.1}
    alarms = sum(not ha.verify(colony, until=2, seed=seed, **options).passed for seed in range(200))
    assert 0 < alarms <= stats.binom.ppf(0.99, 200, 0.1)
