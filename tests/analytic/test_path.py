"""Exact trajectories against formulas, and against simulation."""

import math

import pytest
import sympy
from pytest import approx
from sympy import Rational

import hybridagg as ha


def assert_simulated(model, until, **options):
    exact, run = ha.analytic.path(model, until, **options), ha.simulate(model, until, **options)
    for event in exact.events:
        times = [exact.numeric(time) for time in exact.event_times(event)]
        assert times == approx(list(run.event_times(event)), abs=1e-6), event
    for ours, theirs in [(exact.final, run.final), (exact.measures, run.measures)]:
        for path, x in ours.items():
            assert (x if isinstance(x, str) else approx(exact.numeric(x), abs=1e-6)) == theirs[path]
    return exact


def test_impacts_of_the_ball_stay_symbolic(ball):
    g, e = ball.symbol("g"), ball.symbol("e")
    exact = ha.analytic.path(ball, until=2.6)
    for n, time in enumerate(exact.event_times("bounce"), 1):
        assert sympy.simplify(time - sympy.sqrt(10 / g) * (1 + e - 2 * e**n) / (1 - e)) == 0
    assert exact.numeric(exact.at(1)["v"]) == 5
    assert exact.numeric(exact.piecewise("h").subs(ha.t, 1.5)) == approx(1.25)
    holds = sympy.And(*exact.conditions)
    assert holds.subs({g: 10, e: 0.51}) and not holds.subs({g: 10, e: 0.9})
    assert "bounce" in exact._repr_latex_()
    assert_simulated(ball, 3, parameters={"e": 0.7}, initial={"h": 0, "v": 6})


def test_hundreds_of_events_of_a_sawtooth_are_exact_fractions(sawtooth):
    exact = ha.analytic.path(sawtooth, until=100, parameters={"rate": 0.3, "top": 0.1})
    assert exact.event_times("reset")[-2:] == [Rational(299, 3), 100]


def test_thermostat_switches_at_logarithms(heater):
    exact = assert_simulated(heater, 5, t0=1)
    assert exact.event_times("too cold")[0] == 1 + 2 * sympy.log(Rational(3, 2))


def test_first_of_two_close_roots_is_bracketed_to_thirty_digits():
    wave = ha.Aggregate("wave")
    wave.when(sympy.sin(ha.t) + ha.t / 1000 >= 1.00157, stop=True)
    end = ha.analytic.path(wave, until=100).t_end
    assert end < math.pi / 2 + 0.001
    assert abs(sympy.sin(end) + end / 1000 - Rational(100157, 100000)) < 1e-30


def test_touch_fires_a_closed_comparison_only():
    wave = ha.Aggregate("wave")
    wave.when(sympy.sin(ha.t) >= 1, name="touch")
    wave.when(sympy.sin(ha.t) > 1, name="exceed")
    exact = ha.analytic.path(wave, until=9)
    assert exact.event_times("touch") == [sympy.pi / 2, 5 * sympy.pi / 2]
    assert exact.event_times("exceed") == []


def test_inputs_restart_and_cancel_a_delay(alarm):
    inputs = {"arm": [(1, 3), (2, 0.1), (5, 1)], "disarm": [(5.5, 0)]}
    assert assert_simulated(alarm, 9, inputs=inputs).event_times("ring") == [Rational(21, 10)]


def test_signals_are_taken_in_rounds(clock, relay, log):
    scheme = ha.Scheme("scheme")
    source, book = scheme.add(clock, "c"), scheme.add(log, "book")
    double, treble = scheme.add(relay, "b", gain=2), scheme.add(relay, "a", gain=3)
    scheme.connect(source["out"], double["in"])
    scheme.connect(double["out"], treble["in"], delay=1)
    for sender in (treble, double, source):
        scheme.connect(sender["out"], book["in"])
    assert_simulated(scheme, 3)


def test_queue_of_parts_with_its_measures():
    shop = ha.Scheme("shop")
    source, server = shop.add(ha.parts.source(1)), shop.add(ha.parts.server(2.5, 2, capacity=3))
    shop.connect(source["out"], server["in"])
    shop.connect(server["out"], shop.add(ha.parts.sink())["in"], delay=0.1)
    assert len(assert_simulated(shop, 20).measures) == 6


def test_links_and_held_inputs(clock):
    lag = ha.Aggregate("lag")
    x, u = lag.state("x", 0), lag.input("u", continuous=True)
    lag.flow({x: sympy.Min(u - x, 1)})
    lag.output("y", value=x)
    lag.crossing(x - 1, name="half")
    chain = ha.Scheme("chain")
    first, second = chain.add_many(lag, 2, "lag")
    chain.connect(chain.add(clock, value=2)["out"], first["u"])
    chain.connect(first["y"], second["u"])
    assert len(assert_simulated(chain, 6).event_times("lag[1].half")) == 1


def test_block_sticks_until_the_force_overcomes_friction():
    block = ha.Aggregate("block")
    v = block.state("v", 0.5)
    block.flow({v: ha.t / 4 - sympy.sign(v)})
    exact = assert_simulated(block, 6)
    assert (exact.at(3)["v"], exact.final["v"]) == (0, Rational(1, 2))


def test_zeno_and_chance_are_refused(ball, geiger):
    with pytest.raises(ha.NotSolvable, match="accumulate at t = 3 "):
        ha.analytic.path(ball, until=4)
    with pytest.raises(ha.NotSolvable, match="at random"):
        ha.analytic.path(geiger, until=1)


def test_chaos_is_refused_once_the_digits_are_lost():
    chaos = ha.Aggregate("chaos")
    x = chaos.state("x", 0.1)
    chaos.every(1, jump={x: 4 * x * (1 - x)})
    with pytest.raises(ha.NotSolvable, match="sensitive"):
        ha.analytic.path(chaos, until=300)


def test_deadline_ends_a_long_search(sawtooth):
    with pytest.raises(ha.NotSolvable, match="deadline"):
        ha.analytic.path(sawtooth, until=1e9, deadline=0.2)


def test_bounce_ends_the_arrival_for_other_events_on_that_boundary(ball):
    h, v = ball.symbol("h"), ball.symbol("v")
    ball.when(h <= 0, only_if=v > -1, priority=1, stop=True, name="rest")
    assert len(assert_simulated(ball, 2.9).event_times("rest")) == 1


def test_throw_with_quadratic_drag_rises_and_falls():
    g, k, speed = 9.81, 0.02, 30
    stone = ha.Aggregate("stone")
    v, h = stone.state("v", speed), stone.state("h", 0)
    stone.flow({v: -g - k * v * abs(v), h: v})
    w = math.sqrt(g * k)
    top, rise = math.log(1 + k * speed**2 / g) / (2 * k), math.atan(speed * k / w) / w
    exact = ha.analytic.path(stone, 6)
    assert exact.numeric(exact.final["h"]) == approx(top - math.log(math.cosh(w * (6 - rise))) / k)


def test_doses_absorbed_as_fast_as_they_are_cleared_are_read_at_any_time():
    body = ha.Aggregate("body")
    gut, c = body.state("gut", 100), body.state("c", 0)
    ka, ke = body.parameter("ka", 0.5), body.parameter("ke", 0.5)
    body.flow({gut: -ka * gut, c: ka * gut - ke * c})
    body.every(12, jump={gut: gut + 100})
    exact, time = ha.analytic.path(body, 50), 30.2875
    level = sum(50 * (time - dose) * math.exp((dose - time) / 2) for dose in (0, 12, 24))
    assert exact.numeric(exact.at(time)["c"]) == approx(level)
    assert isinstance(number := exact.in_numbers().at(time)["c"], sympy.Float)
    assert float(number) == approx(level)


def test_measures_blend_the_two_sides_while_sliding():
    room = ha.Aggregate("room")
    x = room.state("x", 0)
    power = sympy.Piecewise((2, x < 1), (0, True))
    room.flow({x: power - 1})
    room.measure("mean", power)
    room.measure("variance", power, "variance")
    room.measure("cold", x < 1)
    # It is on for the first second, and for half of the other three.
    expected = {"mean": 5 / 4, "variance": 4 * (5 / 8) * (3 / 8), "cold": 1 / 4}
    for measures in ha.analytic.path(room, 4).measures, ha.simulate(room, 4).measures:
        assert {name: float(measures[name]) for name in expected} == pytest.approx(expected)


def test_formula_as_written_decides_the_way_off_a_repelling_surface():
    ridge = ha.Aggregate("ridge")
    x = ridge.state("x", 0)
    ridge.flow({x: sympy.Piecewise((1, x > 0), (-1, True))})
    assert assert_simulated(ridge, 1).final["x"] == -1


@pytest.mark.parametrize(("speed", "last"), [(1, 3), (-1, -3)])
def test_quantiser_follows_its_input_both_ways(speed, last):
    meter = ha.Aggregate("meter")
    x, shown = meter.state("x", 0.5), meter.state("shown", 0)
    meter.flow({x: speed})
    level, out = sympy.floor(x), meter.output("out")
    meter.when(sympy.Ne(level, shown), jump={shown: level}, emit={out: level}, name="tick")
    meter.measure("total", out, "sum")
    exact = assert_simulated(meter, 3)
    assert (exact.final["shown"], exact.measures["total"]) == (last, 2 * last)


def test_remainder_of_a_shifted_time_is_zero_at_its_steps():
    """SymPy reduces the shift to 0.09999999999999998. The remainders are 0, 0.2, 0.1 and 0."""
    model = ha.Aggregate("model")
    total = model.state("total", 0)
    model.every(0.5, jump={total: total + sympy.Mod(ha.t - 0.5, 0.3)})
    assert ha.analytic.path(model, 2).final["total"] == Rational(3, 10)
