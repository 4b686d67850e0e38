"""`crossing` remembers its last non-zero side, and fires when the value gets to the other."""

import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture
def crossings(simulate):
    """The times at which a puck, moved and steered by the given inputs, crosses x = 0."""
    puck = ha.Aggregate("puck")
    x, v = puck.state("x", 0), puck.state("v", 0)
    place, steer = puck.input("place"), puck.input("steer")
    puck.modes("watched", "hidden")
    puck.flow({x: v})
    puck.on(place, jump={x: place})
    puck.on(steer, jump={v: steer})
    puck.on(puck.input("hide"), goto="hidden")
    puck.on(puck.input("show"), goto="watched")
    puck.crossing(x, mode="watched", name="zero")

    def crossings(x, v, **inputs):
        run = simulate(puck, until=10, initial={"x": x, "v": v}, inputs=inputs)
        return list(run.event_times("zero"))

    return crossings


def test_flow_across_zero_fires_each_time(crossings):
    assert crossings(x=-1, v=1, steer=[(3, -1)]) == approx([1, 5])


def test_another_events_jump_across_zero_fires(crossings):
    assert crossings(x=-1, v=0, place=[(1, 5), (2, 3), (3, -2)]) == [1, 3]


@pytest.mark.parametrize("v", [-1, 1])
def test_leaving_zero_at_the_start_does_not_fire(crossings, v):
    assert crossings(x=0, v=v, steer=[(2, -v)]) == approx([4])


def test_visit_to_zero_and_back_does_not_fire(crossings):
    assert crossings(x=-1, v=0, place=[(1, 0), (2, -1)]) == []


def test_side_is_remembered_through_a_stay_at_zero(crossings):
    assert crossings(x=-1, v=0, place=[(1, 0), (2, 1)]) == [2]


def test_flow_out_of_a_stay_at_zero_fires_only_towards_the_other_side(crossings):
    assert crossings(x=-1, v=0, place=[(1, 0)], steer=[(2, +1)]) == approx([2])
    assert crossings(x=-1, v=0, place=[(1, 0)], steer=[(2, -1)]) == []


def test_entering_its_mode_sets_the_side_without_firing(crossings):
    assert crossings(x=-2, v=1, hide=[(1, 0)], show=[(3, 0)], steer=[(4, -1)]) == approx([6])


def test_own_jump_sets_the_side_without_firing(simulate):
    saw = ha.Aggregate("saw")
    x = saw.state("x", 0)
    saw.flow({x: 1})
    saw.crossing(x - 1, jump={x: 0}, name="wrap")
    assert simulate(saw, until=3.5).event_times("wrap") == approx([1, 2, 3])
