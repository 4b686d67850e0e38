"""`verify` passes what is right, fails what is slightly wrong, and never passes by default."""

import math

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
    pendulum.flow({x: v, v: -ha.function(math.sin)(x)})
    with pytest.raises(ha.NotSolvable, match="Python function"):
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


def failed(report):
    return [check.quantity for check in report.checks if not check.passed]


@pytest.mark.parametrize(("period", "until"), [(0.1, 0.7), (0.7, 7), (1 / 3, 7 / 3), (1e-7, 7e-7)])
def test_tick_at_a_decimal_time_has_happened(period, until):
    coin = ha.Aggregate("coin")
    heads = coin.state("heads", 0)
    coin.every(coin.parameter("period", period), jump={heads: heads + ha.bernoulli(0.5)})
    for against in (None, {"heads": sympy.floor(ha.t / coin.symbol("period")) / 2}):
        report = ha.verify(coin, until, against, n=300, seed=1, false_alarm=1e-4)
        report.assert_passed()
        exact = report.frame.set_index("quantity")["exact"]
        assert exact[f"mean of heads at t={until:.6g}"] == round(until / period) / 2


@pytest.mark.parametrize("start", [0, 2])
@pytest.mark.parametrize(("rate", "verdict"), [(1000, True), (1030, False), (1e9, False)])
def test_fast_transient_is_compared_wherever_it_is(start, rate, verdict):
    lag = ha.Aggregate("lag")
    x, u = lag.state("x", 0), lag.state("u", 0)
    lag.flow({x: 1000 * (u - x)})
    lag.at(start, jump={u: 1})
    rise = sympy.Piecewise((1 - sympy.exp(-rate * (ha.t - start)), ha.t > start), (0, True))
    assert ha.verify(lag, until=5, against={"x": rise}).passed is verdict


def test_formula_that_is_wrong_only_at_the_start_fails(decay):
    against = {"x": 3 * sympy.exp(-ha.t / 2) + sympy.exp(-1e6 * ha.t)}
    assert not ha.verify(decay, until=4, against=against).passed


def test_fast_transient_after_a_located_event_passes():
    lag = ha.Aggregate("lag")
    x, y = lag.state("x", 1), lag.state("y", 0)
    lag.flow({x: -x, y: -3000 * y})
    lag.when(x <= 0.5, jump={x: 1, y: 1})
    ha.verify(lag, until=3).assert_passed()


def test_early_mean_of_a_random_model_is_compared(colony):
    """By t = 20 the mean has settled at 4, but it starts from 0."""
    report = ha.verify(colony, until=200, against={"n": 4}, n=100, seed=1)
    assert {"mean of n at t=0", "mean of n at t=0.2"} <= set(failed(report))


@pytest.mark.parametrize(("mean", "verdict"), [(293, True), (293.1, False)])
def test_bound_for_noise_does_not_grow_with_the_level(mean, verdict):
    room = ha.Aggregate("room")
    T = room.state("T", 293)
    room.flow({T: 293 - T}, noise={T: 0.1})
    room.measure("average", T)
    options = {"n": 50, "seed": 1, "compiled": False}
    for against in ({"T": mean + (293 - mean) * sympy.exp(-ha.t)}, {"average": mean}):
        assert ha.verify(room, 5, against, **options).passed is verdict


def test_quantities_that_cancel_to_zero_pass_and_a_small_offset_fails():
    twins = ha.Aggregate("twins")
    x, z, gap = twins.state("x", 0), twins.state("z", 0), twins.state("gap", 0)
    v = twins.state("v", 1)
    twins.flow({x: v, v: -x, z: sympy.cos(ha.t), gap: x - z})
    twins.define("drift", x**2 + v**2 - 1)
    twins.measure("dc", x)
    twins.measure("square", (x - z) ** 2)
    ha.verify(twins, until=4 * math.pi).assert_passed()
    for path in ("gap", "drift", "dc", "square"):
        assert ha.verify(twins, 4 * math.pi, against={path: 0}).passed
        assert not ha.verify(twins, 4 * math.pi, against={path: 1e-4}).passed


@pytest.mark.parametrize("halvings", [4, 7, 10])
def test_event_within_tolerance_of_the_end_may_fall_on_either_side(halvings):
    body = ha.Aggregate("body")
    x = body.state("x", 1)
    body.flow({x: -body.parameter("k", 1) * x})
    body.when(x <= 0.5, jump={x: 1})
    until, saw = halvings * math.log(2), sympy.exp(-sympy.Mod(ha.t, sympy.log(2)))
    ha.verify(body, until).assert_passed()
    ha.verify(body, until, against={"x": saw}).assert_passed()
    assert not ha.verify(body, until, against={"x": 1.0001 * saw}).passed


def test_state_without_chance_in_a_random_model_has_no_variance():
    pair = ha.Aggregate("pair")
    x, y = pair.state("x", 1), pair.state("y", 1)
    pair.flow({x: -x, y: -y})
    pair.at_rate(1, jump={x: x + 1})
    options = {"n": 200, "seed": 1, "compiled": False}
    report = ha.verify(pair, until=4, **options)
    report.assert_passed()
    assert report.frame.set_index("quantity").loc["mean of y at t=4", "bound"] < 1e-5
    assert not ha.verify(pair, 4, against={"y": 1.1 * sympy.exp(-ha.t)}, **options).passed


@pytest.mark.parametrize("until", [1e-4, 30])
def test_events_too_rare_to_be_seen_do_not_fail_a_model(until):
    """Of 20 atoms, hardly ever has one decayed by the first time, or is one left by the second."""
    sample = ha.Aggregate("sample")
    n = sample.state("n", 20)
    sample.at_rate(n, jump={n: n - 1})
    options = {"n": 300, "seed": 1, "compiled": False}
    ha.verify(sample, until, **options).assert_passed()
    assert not ha.verify(sample, until, against={"n": 20.6 * sympy.exp(-ha.t)}, **options).passed


@pytest.mark.parametrize(("variance", "verdict"), [(2, True), (1.94, False), (2.06, False)])
def test_variance_measure_is_freed_of_the_bias_of_its_window(variance, verdict):
    """The law is Poisson(2). A window of 75 shows a variance that is 2/75 of itself too low."""
    colony = ha.Aggregate("colony")
    n = colony.state("n", 0)
    colony.at_rate(2, jump={n: n + 1})
    colony.at_rate(n, jump={n: n - 1})
    colony.measure("spread", n, "variance")
    assert ha.verify(colony, 100, {"spread": variance}, n=10_000, seed=1).passed is verdict


def test_noise_needs_no_allowance_for_its_steps():
    """The integral of W² has the mean t²/2."""
    walk = ha.Aggregate("walk")
    w, area = walk.state("w", 0), walk.state("area", 0)
    walk.flow({w: 0, area: w**2}, noise={w: 1})
    options = {"n": 40_000, "seed": 1}
    assert ha.verify(walk, 1, {"area": ha.t**2 / 2}, **options).passed
    assert not ha.verify(walk, 1, {"area": 0.515 * ha.t**2}, **options).passed


def test_one_small_rare_event_is_not_taken_for_the_size_of_all():
    """About one claim is seen in all the replications, and it is often far below their mean."""
    fund = ha.Aggregate("fund")
    paid = fund.state("paid", 0)
    fund.at_rate(0.01, jump={paid: paid + ha.exponential(1) ** 2 / 20})
    options = {"against": {"paid": ha.t / 1000}, "n": 100, "compiled": False}
    alarms = sum(not ha.verify(fund, 1, seed=seed, **options).passed for seed in range(100))
    assert alarms <= stats.binom.ppf(0.99, 100, 0.01)
