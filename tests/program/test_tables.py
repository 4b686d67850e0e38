"""Like rules share one function over a table."""

from pytest import approx

import hybridagg as ha


def test_guards_that_differ_in_a_cell_for_a_constant_land_on_their_own_levels(simulate):
    a = ha.Aggregate("a")
    level = a.parameter("level", 0.25)
    for k in range(30):
        x = a.state(f"x{k}", 0)
        a.flow({x: 1})
        a.crossing(x - (level if k % 2 else k + 0.5), name=f"passed{k}")
    assert list(simulate(a, until=31).final.values()) == approx([31] * 30)
