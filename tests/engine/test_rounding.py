"""Rounding decides neither a release from contact nor a count."""

import math

import pytest
import sympy
from pytest import approx
from sympy import cos, sin

import hybridagg as ha


@pytest.mark.parametrize("release", ["crossing", "when"])
def test_stuck_body_leaves_the_wall_when_the_force_turns(simulate, release):
    body = ha.Aggregate("body")
    x, v, force = body.state("x", 0), body.state("v", 0), -sin(ha.t / 2)
    body.modes("stuck", "fly")
    body.flow({x: v, v: force - x}, mode="fly")
    body.when(x <= 0, mode="fly", jump={v: -v / 2})
    body.on_zeno(jump={x: 0, v: 0}, goto="stuck")
    if release == "when":
        body.when(force > 0, mode="stuck", goto="fly")
    else:
        body.crossing(force, +1, mode="stuck", goto="fly")
    exact = (4 * math.sin(0.25) - 2 * math.sin(0.5)) / 3
    assert simulate(body, until=2 * math.pi + 0.5).final["x"] == approx(exact, rel=1e-7)


@pytest.mark.parametrize("amplitude", [1.3, 2, 3.7])
def test_ball_that_rides_a_table_takes_off_despite_the_drift(simulate, amplitude):
    ball = ha.Aggregate("ball")
    size = ball.parameter("size", amplitude)
    table, speed = 2 * size - size * cos(ha.t), size * sin(ha.t)
    x, v = ball.state("x", amplitude), ball.state("v", 0)
    ball.modes("riding", "flying")
    ball.flow({x: v, v: size * cos(ha.t)}, mode="riding")
    ball.flow({x: v, v: -1}, mode="flying")
    ball.when(size * cos(ha.t) < -1, mode="riding", goto="flying")
    ball.when(x <= table, mode="flying", jump={v: speed - (v - speed) / 2}, name="bounce")
    start = math.acos(-1 / amplitude)
    run = simulate(ball, until=start + 0.5)
    assert run.counts["bounce"] == 0
    assert run.final["x"] == approx(2 * amplitude + 1 + amplitude * math.sin(start) / 2 - 1 / 8)


@pytest.mark.parametrize("leak", [None, 0], ids=["still", "flowing"])
@pytest.mark.parametrize(
    ("start", "step", "goal", "ticks"),
    [
        (0, 0.1, 1, 10),
        (0, 0.1, 100, 1000),
        (0, 1 / 3, 2, 6),
        (-1, 0.1, 0, 10),
        (-2, 1 / 7, 0, 14),
        (0, 1e-7, 7e-6, 70),
        (1e6, 0.01, 1e6 + 1, 100),
        (0, 0.1, 1 + 1e-12, 11),
    ],
)
def test_count_reaches_its_goal_at_the_exact_tick(simulate, start, step, goal, ticks, leak):
    counter = ha.Aggregate("counter")
    x = counter.state("x", 0)
    if leak is not None:
        counter.flow({x: counter.parameter("leak", leak)})
    counter.every(1, jump={x: x + counter.parameter("step", 1)})
    counter.when(x >= counter.parameter("goal", 1), stop=True)
    run = simulate(counter, 2000, initial={"x": start}, parameters={"step": step, "goal": goal})
    assert run.t_end == ticks


@pytest.mark.parametrize(
    ("condition", "ticks"),
    [
        (lambda n, x: x > 0.3, 4),
        (lambda n, x: sympy.Eq(x, 0.8), 8),
        (lambda n, x: n * 0.1 > 0.3, 4),
        (lambda n, x: x + 0.7 >= 0.8, 1),
        (lambda n, x: sympy.floor(x * 100) >= 230, 23),
    ],
)
def test_conditions_on_tenths_hold_as_they_do_in_fractions(simulate, condition, ticks):
    counter = ha.Aggregate("counter")
    n, x = counter.state("n", 0), counter.state("x", 0)
    counter.every(1, jump={n: n + 1, x: x + 0.1})
    counter.when(condition(n, x), stop=True)
    assert simulate(counter, until=50).t_end == ticks


def test_five_dilutions_by_ten_reach_their_level(simulate):
    a = ha.Aggregate("a")
    c = a.state("c", 1)
    a.every(1, jump={c: 0.1 * c})
    a.when(c <= 1e-5, stop=True)
    assert simulate(a, until=10).t_end == 5


@pytest.mark.parametrize("rtol", [1e-6, 1e-9, 1e-12])
@pytest.mark.parametrize(("wall", "hits"), [(-0.5, 0), (-0.499, 1)])
def test_body_that_only_touches_a_wall_does_not_move_into_it(simulate, rtol, wall, hits):
    body = ha.Aggregate("body")
    x, v = body.state("x", 0.4), body.state("v", -0.6)  # it swings out to 0.5
    body.modes("free", "held")
    body.flow({x: v, v: -4 * x}, mode="free")
    reaches = x <= body.parameter("wall", wall)
    body.when(reaches & (v < 0), mode="free", jump={v: 1}, name="hit")
    assert simulate(body, 2, rtol=rtol).counts["hit"] == hits


@pytest.mark.parametrize("rate", [0.1, 0.7, 3])
def test_ticks_read_a_level_that_is_just_on_its_mark(simulate, rate):
    """At each of the 300 ticks x is level with a mark. The wave makes the steps uneven."""
    model = ha.Aggregate("model")
    x, wave, k = model.state("x", 0), model.state("wave", 1), model.state("k", 1)
    model.flow({x: rate, wave: sin(7 * ha.t) - wave * x / (1 + x)})
    mark, sent = rate * k / 10, model.output("sent")
    model.every(0.1, only_if=x >= mark, name="reached")
    model.every(0.1, only_if=x > mark, name="passed")
    model.every(0.1, emit={sent: sympy.sign(x - mark)}, jump={k: k + 1})
    run = simulate(model, 30.05)
    assert (len(run.event_times("reached")), len(run.event_times("passed"))) == (300, 0)
    assert set(run.signals("sent")["value"]) == {0}


def test_ticks_read_the_steps_of_the_time_exactly(simulate):
    model = ha.Aggregate("model")
    readings = {
        "floor": (sympy.floor(ha.t / model.parameter("tick", 0.1)), 465),
        "table": (ha.table([0, 0.07, 0.14, 0.21], [0, 1, 2, 3], "step")(0.7 * ha.t), 87),
        "ceiling": (sympy.ceiling(ha.t / 0.3), 165),
        "rest": (sympy.Mod(ha.t, 0.3), 3),
        "fraction": (sympy.frac(ha.t / 0.2), 7.5),
        "thirds": (sympy.Piecewise((1, sympy.Eq(sympy.Mod(ha.t, 0.3), 0)), (0, True)), 10),
    }
    sums = {model.state(name, 0): each for name, (each, _) in readings.items()}
    model.every(0.1, jump={total: total + each for total, each in sums.items()})
    final = simulate(model, 3.05).final
    assert [final[name] for name in readings] == approx([known for _, known in readings.values()])


def test_reading_keeps_a_millisecond_of_a_date(simulate):
    model = ha.Aggregate("model")
    x, start = model.state("x", 0), model.state("start", 2e9)
    model.flow({x: 0.5})
    model.after(0.001, only_if=ha.t - start > x, name="look")
    assert len(simulate(model, 2e9 + 1, t0=2e9).event_times("look")) == 1


def test_delay_reads_the_step_of_a_tick(simulate):
    model = ha.Aggregate("model")
    model.every(0.1, delay=sympy.floor(ha.t / model.parameter("tick", 0.1)), name="late")
    assert list(simulate(model, 8).event_times("late")) == approx([1.1 * k for k in range(1, 8)])


def test_count_in_tenths_is_exact_in_a_remainder_and_in_a_signal(simulate):
    model = ha.Aggregate("model")
    k, other, total = (model.state(name, 0) for name in ("k", "other", "total"))
    model.flow({total: sympy.Mod(k, 0.3) + sympy.Mod(k, model.parameter("period", 0.2))})
    model.every(0.1, jump={k: k + 0.1, other: other + 0.1})
    model.every(0.1, late=True, emit={model.output("full"): other >= 0.8})
    run = simulate(model, 3)
    assert run.final["total"] == approx(0.3 + 0.15)
    assert run.signals("full")["value"].sum() == 23


def test_remainder_of_large_whole_numbers_stays_exact(simulate):
    model = ha.Aggregate("model")
    n, period = model.state("n", 2**52 - 1), model.parameter("period", 2**31)
    model.at(1, jump={n: sympy.Mod(n, period)})
    assert simulate(model, 2).final["n"] == 2**31 - 1


@pytest.mark.parametrize("rate", [0.57, 0.792, 3])
def test_root_that_falls_on_a_timer_takes_its_turn_with_it(simulate, rate):
    """Each fill takes a time of 1. The wave makes the steps uneven, so that rounding gathers."""
    model = ha.Aggregate("model")
    x, wave = model.state("x", 0), model.state("wave", 1)
    model.flow({x: rate, wave: sin(31 * ha.t) - wave * x / (1 + x)})
    model.every(1, name="tick")
    model.when(x >= rate, jump={x: 0}, name="full")
    run = simulate(model, 20.5)
    assert list(run.event_times("full")) == list(range(1, 21))
    assert list(run.events["event"]) == ["tick", "full"] * 20
