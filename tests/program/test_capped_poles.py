"""A pole that `Min` or `Max` cuts off does no harm."""

from math import e, log

import pytest
import sympy
from pytest import approx
from sympy import Max, Min

import hybridagg as ha

CAPPED = {
    # A function of x, where x starts and ends, and the integral.
    "quotient": (lambda x: Min(1, 1 / x), 0, 2, 1 + log(2)),
    "size": (lambda x: Min(1, 1 / abs(x)), -2, 2, 2 + 2 * log(2)),
    "closing gap": (lambda x: Min(4, 1 / (1 - x) ** 2), 0, 2, 6),
    "root": (lambda x: Min(2, 1 / sympy.sqrt(x)), 0, 1, 1.5),
    "both bounds": (lambda x: Min(1, Max(-1, 1 / x)), -2, 3, log(1.5)),
    "logarithm": (lambda x: Max(-1, sympy.log(x)), 0, 1, 1 / e - 1),
}


@pytest.mark.parametrize("name", CAPPED)
def test_flow_passes_a_capped_pole(simulate, name):
    shape, start, end, area = CAPPED[name]
    a = ha.Aggregate("a")
    x = a.state("x", start)
    a.flow({x: 1, a.state("q", 0): shape(x)})
    assert simulate(a, until=end - start).final["q"] == approx(area, rel=1e-7)


def test_share_of_a_demand_that_runs_out_and_rests(simulate):
    a = ha.Aggregate("a")
    demand = a.state("demand", 2)
    a.flow({demand: -sympy.Heaviside(demand, 0), a.state("q", 0): Min(1, 1 / demand)})
    assert simulate(a, until=3).final["q"] == approx(2 + log(2))


def test_pole_that_is_not_cut_off_is_an_error(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: 1, a.state("q", 0): Max(1, 1 / x)})
    with pytest.raises(ha.SimulationError, match=r"rate of 'q' has no finite value"):
        simulate(a, until=1)


def test_jump_reads_a_capped_pole(simulate):
    a = ha.Aggregate("a")
    n, share, level = a.state("n", 0), a.state("share", 0), a.state("level", 0)
    a.at(1, jump={share: Min(1, 3 / n), level: Max(-5, sympy.log(n))})
    assert [*simulate(a, until=1).final.values()] == [0, 1, -5]


def test_removable_point_is_not_taken_for_a_pole(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    capped = Min(2, sympy.sin(x) / x)
    a.flow({x: -x, a.state("q", 0): capped})
    a.at(1, jump={a.state("seen", 0): capped})
    assert [*simulate(a, until=1).final.values()] == approx([0, 1, 1])
