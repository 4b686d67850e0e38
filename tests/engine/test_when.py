"""`when` is urgent: it fires as soon as, and for as long as, its condition holds."""

import math

import pytest
import sympy
from pytest import approx

import hybridagg as ha


def test_condition_true_at_the_start_fires_at_once(simulate, heater):
    run = simulate(heater, until=0.1, initial={"T": 25})
    assert list(run.event_times("too warm")) == [0]
    assert run.final["mode"] == "off"
    assert run.final["T"] == approx(10 + 15 * math.exp(-0.1), rel=1e-8)


def test_flow_of_a_mode_takes_the_place_of_the_general_one(simulate, heater):
    half = math.log(1.5)
    run = simulate(heater, until=4.5 * half)
    assert run.event_times("too warm") == approx([half, 3 * half], abs=1e-7)
    assert run.event_times("too cold") == approx([2 * half, 4 * half], abs=1e-7)
    assert run.final["mode"] == "on"


def test_jump_that_makes_another_condition_true_fires_it_at_the_same_time(simulate):
    chain = ha.Aggregate("chain")
    x, z = chain.state("x", 0), chain.state("z", 0)
    chain.flow({x: 1})
    chain.when(x >= 1, jump={x: -10, z: z + 5}, name="cause")
    chain.when(z >= 4, jump={z: 0}, name="effect")
    run = simulate(chain, until=3)
    assert list(run.events["event"]) == ["cause", "effect"]
    assert list(run.events["t"]) == [1, 1]
    assert (run.final["x"], run.final["z"]) == approx((-8, 0))


@pytest.fixture
def shop():
    """Opens at t = 1, and starts as many of the waiting jobs as it has free hands."""
    shop = ha.Aggregate("shop")
    hands = shop.parameter("hands", 10)
    waiting, busy = shop.state("waiting", 5), shop.state("busy", 0)
    done = shop.input("done")
    shop.modes("closed", "open")
    shop.at(1, goto="open", name="unlock")
    shop.on(done, jump={busy: busy - done}, name="release")
    shop.when(
        sympy.Ne(waiting, 0),
        only_if=busy < hands,
        mode="open",
        jump={waiting: waiting - 1, busy: busy + 1},
        name="start",
    )
    return shop


def test_condition_true_on_entering_a_mode_fires_while_it_stays_true(simulate, shop):
    run = simulate(shop, until=2)
    assert list(run.event_times("start")) == [1] * 5
    assert run.final["waiting"] == 0


def test_only_if_is_part_of_the_condition(simulate, shop):
    run = simulate(shop, until=4, parameters={"hands": 2}, inputs={"done": [(2, 1), (3, 2)]})
    assert list(run.event_times("start")) == [1, 1, 2, 3, 3]


def test_long_drain_in_one_instant_is_not_zeno(simulate, shop):
    jobs = 20_000
    run = simulate(
        shop, until=2, parameters={"hands": jobs}, initial={"waiting": jobs}, record=False
    )
    assert run.counts["start"] == jobs


def test_compound_condition_fires_when_the_whole_becomes_true(simulate):
    race = ha.Aggregate("race")
    x, y = race.state("x", 0), race.state("y", 0)
    both, either = race.state("both", 0), race.state("either", 0)
    race.modes("running", "over")
    race.flow({x: 1, y: 2})
    race.when(((x >= 3) | (y >= 2)) & sympy.Eq(either, 0), jump={either: ha.t})
    race.when((x >= 3) & (y >= 2) & race.in_mode("running"), jump={both: ha.t}, goto="over")
    run = simulate(race, until=5)
    assert (run.final["either"], run.final["both"]) == approx((1, 3))
    assert run.n_events == 2


def test_stopping_event_fires_once_though_its_condition_stays_true(simulate, fuse):
    run = simulate(fuse, until=5)
    assert (run.status, run.t_end, run.n_events) == ("stopped", 1, 1)
    assert run.final["x"] == approx(1)


def test_firing_that_changes_nothing_is_an_error_that_suggests_crossing(simulate):
    gauge = ha.Aggregate("gauge")
    x = gauge.state("x", 0)
    gauge.flow({x: 1})
    gauge.when(x >= 1, name="overflow")
    with pytest.raises(ha.ZenoError, match="overflow") as error:
        simulate(gauge, until=2, record=False)
    error.match("crossing")
    assert error.value.time == approx(1)
    assert isinstance(error.value, ha.SimulationError)


def test_comparison_that_sympy_would_turn_round_for_ever(simulate):
    a = ha.Aggregate("a")
    x, q = a.state("x", 0), a.parameter("q", 1)
    a.flow({x: 1})
    a.becomes(x - q >= q - ha.t, name="rise")
    a.measure("share", x - q >= q - ha.t)
    run = simulate(a, until=4)
    assert (run.event_times("rise").tolist(), run.measures["share"]) == ([1], 0.75)
