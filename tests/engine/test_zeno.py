"""Infinitely many events end in an error or in `on_zeno`, and many events in neither."""

import math

import pytest
import sympy
from pytest import approx

import hybridagg as ha


def zeno_error(simulate, model, until, **options):
    with pytest.raises(ha.ZenoError) as caught:
        simulate(model, until=until, **options)
    return caught.value


def test_ball_does_not_fall_through_the_floor(simulate, ball):
    error = zeno_error(simulate, ball, 4)
    assert error.time == approx(3, rel=1e-12)
    assert error.aggregate == "ball"
    assert "on_zeno" in str(error)
    assert error.run.event_times("bounce")[:20] == approx([3 - 2 ** (1 - n) for n in range(20)])


@pytest.mark.parametrize("e", [0, 1e-3, 0.3, 0.98])
def test_accumulation_point_is_the_sum_of_the_flights(simulate, ball, e):
    error = zeno_error(simulate, ball, 200, parameters={"e": e})
    assert error.time == approx((1 + e) / (1 - e), rel=1e-9)


def test_argesim_ball_has_its_published_zeno_time(simulate, ball):
    error = zeno_error(simulate, ball, 30, parameters={"g": 9.81, "e": 0.9}, initial={"h": 10})
    assert error.time == approx(27.129019335614, abs=1e-9)


@pytest.mark.parametrize("floor", [10, 1000])
def test_last_bounces_on_a_high_floor_are_not_lost_in_rounding(simulate, floor):
    ball = ha.Aggregate("ball")
    level = ball.parameter("floor", floor)
    h, v = ball.state("h", level + 5), ball.state("v", 0)
    ball.flow({h: v, v: -10 - 1e-9 * v})  # a little drag, so that a solver is needed
    ball.crossing(h - level, direction=-1, jump={v: -v / 2})
    assert zeno_error(simulate, ball, 4).time == approx(3, rel=1e-5)


def test_accumulation_just_beyond_the_end_is_no_error(simulate, ball):
    assert simulate(ball, until=2.999).counts["bounce"] == 11


@pytest.fixture
def settling():
    """The ball, whose `on_zeno` may be refused, or may leave it in flight."""
    ball = ha.Aggregate("ball")
    e, allowed = ball.parameter("e", 0.5), ball.parameter("allowed", 1)
    works, flying = ball.parameter("works", 1), ball.state("flying", 1)
    h, v = ball.state("h", 5), ball.state("v", 0)
    ball.flow({h: v, v: -10 * flying})
    ball.when(h <= 0, only_if=flying > 0, jump={v: -e * v}, name="bounce")
    ball.on_zeno(only_if=allowed > 0, jump={v: 0, flying: 1 - works}, name="rest")
    return ball


@pytest.mark.parametrize("e", [0, 0.5, 0.9])
def test_on_zeno_lays_the_ball_to_rest(simulate, settling, e):
    run = simulate(settling, until=20, parameters={"e": e})
    assert run.event_times("rest") == approx([(1 + e) / (1 - e)], rel=1e-9)
    assert (run.final["h"], run.final["v"]) == (0, 0)


@pytest.mark.parametrize("flaw", ["allowed", "works"])
def test_on_zeno_that_is_refused_or_does_not_help_leaves_the_error(simulate, settling, flaw):
    assert zeno_error(simulate, settling, 4, parameters={flaw: 0}).time == approx(3, rel=1e-9)


def test_one_hose_cannot_keep_two_tanks_from_running_dry(simulate):
    tanks = ha.Aggregate("tanks")
    x, y, hose = tanks.state("x", 2), tanks.state("y", 1), tanks.state("hose", 1)
    tanks.flow({x: 0.75 * hose - 0.5, y: 0.75 * (1 - hose) - 0.5})
    tanks.when(y <= 0, only_if=hose > 0, jump={hose: 0})
    tanks.when(x <= 0, only_if=hose < 1, jump={hose: 1})
    assert zeno_error(simulate, tanks, 20).time == approx(3 / 0.25, rel=1e-9)


def rally(gives_up):
    """Two players return a ball, each in `ratio` times the time that the other took."""
    player = ha.Aggregate("player")
    ratio, wait = player.parameter("ratio", 0.5), player.state("wait", 1)
    ball, out = player.input("in", many=True), player.output("out")
    player.modes("idle", "holding", "done")
    player.on(ball, mode=["idle", "holding"], jump={wait: ratio * ball}, goto="holding")
    player.after(wait, mode="holding", emit={out: wait}, goto="idle", name="hit")
    if gives_up:
        player.on_zeno(goto="done", name="give up")
    court = ha.Scheme("court")
    left, right = court.add(player, "left"), court.add(player, "right")
    court.connect(court.input("serve"), left["in"])
    court.connect(left["out"], right["in"])
    court.connect(right["out"], left["in"])
    return court


SERVE = {"serve": [(0, 2)]}


def test_events_accumulate_across_aggregates(simulate):
    error = zeno_error(simulate, rally(gives_up=False), 5, inputs=SERVE)
    assert error.time == approx(2, rel=1e-9)
    assert "'left'" in str(error) and "'right'" in str(error)


def test_on_zeno_fires_in_each_aggregate_of_the_accumulation(simulate):
    run = simulate(rally(gives_up=True), until=5, inputs=SERVE)
    assert run.event_times("left.give up") == approx([2], rel=1e-9)
    assert run.final["left.mode"] == run.final["right.mode"] == "done"


def test_answers_without_delay_are_an_error_that_names_the_loop(simulate):
    error = zeno_error(simulate, rally(gives_up=False), 5, inputs={"serve": [(1, 0)]})
    assert error.time == 1
    assert "'left.on_in'" in str(error) and "'right.on_in'" in str(error)


@pytest.fixture
def hurrying():
    """The gap after tick n is ratio**n / (n + 1)**power, but at least `shortest`."""
    clock = ha.Aggregate("clock")
    ratio, power = clock.parameter("ratio", 1), clock.parameter("power", 0)
    shortest, n = clock.parameter("shortest", 0), clock.state("n", 0)
    clock.every(sympy.Max(ratio**n / (n + 1) ** power, shortest), jump={n: n + 1})
    return clock


def test_gaps_that_halve_accumulate(simulate, hurrying):
    assert zeno_error(simulate, hurrying, 3, parameters={"ratio": 0.5}).time == approx(2)


def test_gaps_of_one_over_n_are_not_zeno(simulate, hurrying):
    until = math.fsum(1 / n for n in range(1, 5001)) + 1e-4
    assert simulate(hurrying, until=until, parameters={"power": 1}).final["n"] == 5000


def test_gaps_that_halve_and_then_level_off_are_not_zeno(simulate, hurrying):
    run = simulate(hurrying, until=2 + 2**-12, parameters={"ratio": 0.5, "shortest": 2**-20})
    assert run.final["n"] == 21 + 1 + 2**8


def test_fast_switching_after_a_long_calm_is_not_zeno(simulate, sawtooth):
    options = {"parameters": {"top": 1e-6}, "initial": {"x": -1000}}
    assert simulate(sawtooth, until=1000.0005005, **options).counts["reset"] == 500
