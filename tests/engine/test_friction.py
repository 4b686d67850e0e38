"""Sliding on several surfaces that act on each other, as with dry friction between bodies."""

import math

import pytest
import sympy
from pytest import approx
from sympy import Heaviside, sign, sin

import hybridagg as ha
from tests.generators import sliding


def test_stacked_blocks_move_together_and_then_rest(simulate):
    stack = ha.Aggregate("stack")
    u, v = stack.state("u", 3), stack.state("v", 0)
    stack.flow({u: -2 * sign(u - v), v: 2 * sign(u - v) - sign(v)})
    run = simulate(stack, until=4)
    assert run.at([0.5, 1, 2, 3, 4]).to_numpy().T.tolist() == [
        approx([2, 1, 0.5, 0, 0], abs=1e-12),
        approx([0.5, 1, 0.5, 0, 0], abs=1e-12),
    ]


@pytest.fixture(scope="module")
def pulled():
    """Three unit blocks, held by 1 to the ground and by 2 to each other. A ramp pulls the top."""
    stack = ha.Aggregate("stack")
    a, b, c = (stack.state(name, 0) for name in "abc")
    low, middle = stack.parameter("ground", 1) * sign(a), 2 * sign(b - a)
    high = 2 * sign(c - b)
    stack.flow({a: middle - low, b: high - middle, c: ha.t - high})
    return stack


def test_contacts_of_a_stack_break_one_after_another(simulate, pulled):
    # All go at t = 1. The top needs 1 + 2(t - 1)/3 to drag the others, which is 2 at t = 2.5.
    run = simulate(pulled, until=4)
    assert run.at(0.9).tolist() == approx([0, 0, 0], abs=1e-12)
    assert run.at(2.5).tolist() == approx([0.375] * 3)
    assert [*run.final.values()] == approx([1.125, 1.125, 0.375 + (4 - 0.25) / 2])


def test_derivative_goes_through_the_forces_of_a_stack(pulled):
    # Together they have the speed (t - ground)² / 6.
    found = ha.sensitivity(pulled, 2, ["ground"]).final["ground"]
    assert list(found) == approx([-1 / 3] * 3)


def test_clutch_shares_a_load_with_two_brakes_until_both_give_way(simulate):
    shafts = ha.Aggregate("shafts")
    u, v = shafts.state("u", 0), shafts.state("v", 0)
    clutch = 5 * sign(u - v)
    shafts.flow({u: -4 * sin(ha.t) - clutch - sign(u), v: clutch - sign(v)})
    run = simulate(shafts, until=1)
    # No law says how the three share the load, but it takes 2 to move anything.
    start = math.pi / 6
    assert run.at(start - 0.01).tolist() == approx([0, 0], abs=1e-12)
    assert [*run.final.values()] == approx([1 - start + 2 * (math.cos(1) - math.cos(start))] * 2)


def test_third_buffer_in_a_line_sees_what_two_empty_ones_pass_on(simulate):
    line = ha.Aggregate("line")
    x, y, z = (line.state(name, 0) for name in "xyz")
    first, second, third = 5 * Heaviside(x, 0), 4 * Heaviside(y, 0), Heaviside(z, 0)
    line.flow({x: ha.t - first, y: first - second, z: second - third})
    assert [*simulate(line, until=3).final.values()] == approx([0, 0, 2])


def test_states_rest_at_a_corner_whose_switches_multiply_until_one_is_pulled_off(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", 1), a.state("y", 2)
    pull = sympy.Max(ha.t - 2, 0)
    a.flow({x: pull - sign(x) * (2 + sign(y)), y: -sign(y) * (2 + sign(x))})
    run = simulate(a, until=6)
    # Above x = 0, y slides with equal weights, so x is held by a force of 2 until t = 4.
    assert run.at([1, 3.99]).to_numpy().tolist() == [[0, 0], [0, 0]]
    assert [*run.final.values()] == approx([2, 0])


def test_corner_that_a_state_could_spiral_out_of_is_an_error(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", 0), a.state("y", 0)
    both = sign(x) * sign(y) / 10
    a.flow({x: both - sign(x) / 5 + 2 * sign(y), y: both - sign(y) / 5 - 2 * sign(x)})
    with pytest.raises(ha.SimulationError, match="not be unique"):
        simulate(a, until=1)


def test_sliding_that_is_not_unique_is_an_error(simulate):
    a = ha.Aggregate("a")
    x, y, z = a.state("x", 1), a.state("y", 1), a.state("z", 0)
    both = sign(x) * sign(y)
    a.flow({x: both / 2 - 2 * sign(x), y: both / 2 - 2 * sign(y), z: both})
    with pytest.raises(ha.SimulationError, match="not be unique") as caught:
        simulate(a, until=3)
    assert caught.value.time == approx(2 / 3)


def test_redundant_contacts_reach_their_limits_together(compiled):
    sliding.check(337, compiled)


def test_friction_of_size_zero_holds_no_neighbouring_run(compiled):
    a = ha.Aggregate("a")
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({x: y - a.parameter("k", 0) * sign(x), y: -x})
    slopes = ha.sensitivity(a, 1, ["y"], compiled=compiled).final["y"]
    assert [slopes["x"], slopes["y"]] == approx([math.sin(1), math.cos(1)])


def test_six_relays_on_one_value_are_not_multiplied_out(compiled):
    sliding.check(5113, compiled)
