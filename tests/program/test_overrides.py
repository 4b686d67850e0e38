"""Vectors, the parameters of schemes, overrides by formula or draw, and wildcards."""

import numpy as np
import pytest
from pytest import approx
from scipy import linalg, stats

import hybridagg as ha

A = np.array([[-1, 2], [-3, -0.5]])


@pytest.fixture(scope="module")
def linear():
    linear = ha.Aggregate("linear")
    x, matrix = linear.state("x", [1, 2]), linear.parameter("A", A)
    linear.flow({x: matrix * x})
    linear.at(1, jump={x: [x[1], x[0]]})
    linear.define("twice", 2 * x)
    return linear


def swapped_at_one(matrix, x):
    return linalg.expm(matrix) @ (linalg.expm(matrix) @ x)[::-1]


def test_vector_flows_and_jumps(simulate, linear):
    final, expected = simulate(linear, until=2).final, swapped_at_one(A, [1, 2])
    assert np.array(final["x"]) == approx(expected, rel=1e-6)
    assert (final["x[1]"], final["twice[0]"]) == approx((expected[1], 2 * expected[0]), rel=1e-6)


def test_run_overrides_a_whole_array_or_one_component(simulate, linear):
    run = simulate(linear, until=2, parameters={"A": A.T}, initial={"x[1]": 5})
    assert np.array(run.final["x"]) == approx(swapped_at_one(A.T, [1, 5]), rel=1e-6)


def test_each_instance_takes_its_own_vector(simulate, linear):
    many = ha.Scheme("many")
    many.add_many(linear, 3, "s", x=[[1, 0], [0, 1], [3, 4]], A=A / 2)
    run = simulate(many, until=2)
    assert np.array(run.final["s[2].x"]) == approx(swapped_at_one(A / 2, [3, 4]), rel=1e-6)


def test_vector_of_a_scheme_can_be_passed_down_and_read(simulate, linear):
    rig = ha.Scheme("rig")
    rig.add(linear, x=2 * rig.parameter("start", [0, 0]))
    final = simulate(rig, until=0, parameters={"start": [3, 4]}).final
    assert (list(final["start"]), list(final["linear.x"])) == ([3, 4], [6, 8])


def test_array_of_the_wrong_shape_is_refused(linear):
    with pytest.raises(ha.ModelError, match="2 components"):
        ha.simulate(linear, until=1, initial={"x": [1, 2, 3]})


@pytest.fixture
def town(sawtooth):
    """Two mills, whose saws run at 3 and 6 times the town's power."""
    mill, town = ha.Scheme("mill"), ha.Scheme("town")
    speed = mill.parameter("speed", 1, positive=True)
    mill.add(sawtooth, "slow", rate=speed, top=100)
    mill.add(sawtooth, "fast", rate=2 * speed, top=100)
    town.add_many(mill, 2, "mill", speed=3 * town.parameter("power", 1))
    return town


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, [6, 6]),
        ({"power": 2}, [12, 12]),
        ({"mill[1].speed": 5}, [6, 10]),
        ({"mill[*].speed": [1, 2]}, [2, 4]),
        ({"power": 2, "mill[0].fast.rate": 1}, [1, 12]),
    ],
)
def test_parameter_of_a_scheme_reaches_down_the_levels(simulate, town, parameters, expected):
    assert list(simulate(town, until=1, parameters=parameters).final["mill[*].fast.x"]) == expected


def test_formula_is_checked_against_assumptions(town):
    with pytest.raises(ha.ModelError, match="positive"):
        ha.simulate(town, until=1, parameters={"power": -1})


def test_draw_is_made_once_for_each_instance_and_run(simulate, sawtooth):
    mill, rate = ha.Scheme("mill"), ha.uniform(1, 3)
    mill.add_many(sawtooth, 500, "saw", rate=rate, x=-rate, top=100)
    first, again, other = (
        np.array(simulate(mill, until=2, seed=seed).final["saw[*].x"]) for seed in (1, 1, 2)
    )
    assert stats.kstest(first, stats.uniform(1, 2).cdf).pvalue > 0.001
    assert (first == again).all()
    assert (first != other).all()
