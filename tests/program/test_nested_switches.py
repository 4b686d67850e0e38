"""Switches inside switches, branches with a limited domain, and switches that are continuous."""

import math

import pytest
import sympy
from pytest import approx
from scipy.integrate import quad
from scipy.optimize import brentq
from sympy import Abs, Heaviside, Max, Min, Ne, Piecewise, floor, log, sign, sin

import hybridagg as ha


def model(**initial):
    a = ha.Aggregate("a")
    return a, *(a.state(name, value) for name, value in initial.items())


def test_jump_out_of_the_domain_of_a_branch_changes_the_branch_first(simulate):
    a, x, d = model(x=0, d=200)
    share = Min(1, 100 / Max(d, 1))
    a.flow({x: share, d: -1})
    a.at(1, jump={d: 0})
    a.measure("least", 100 / Max(d, 1), "min")
    run = simulate(a, until=2)
    assert run.final["x"] == approx(1 + 100 * math.log(200 / 199), rel=1e-9)
    assert run.measures["least"] == approx(0.5)


def test_motion_on_a_boundary_does_not_read_a_branch_that_a_jump_has_left(simulate):
    a, y, d = model(y=1, d=4)
    a.flow({y: Abs(y) + Piecewise((1 / d, d > 1), (1, True)), d: -1})
    a.at(1, jump={y: 0, d: 0})
    assert simulate(a, until=2).final["y"] == approx(math.e - 1)


@pytest.mark.parametrize(
    ("rate", "total"),
    [
        (lambda u: Heaviside(u - 1) * log(u), 2 * math.log(2) - 1),
        (lambda u: Piecewise((1, (u > 0) & (log(u) < 0)), (0, True)), 1),
        (lambda u: Piecewise((sympy.sqrt(1 - u**2), Abs(u) < 1), (0, True)), math.pi / 2),
        (lambda u: Piecewise((sympy.sqrt(1 - u**2), u**4 < 1), (0, True)), math.pi / 2),
        (lambda u: 1 / Max(1, u * Heaviside(u)), 3 + math.log(2)),
    ],
)
def test_branch_is_evaluated_only_where_its_guard_holds(simulate, rate, total):
    a, u, x = model(u=-2, x=0)
    a.flow({u: 1, x: rate(u)})
    assert simulate(a, until=4).final["x"] == approx(total, rel=1e-6)


def test_root_that_turns_negative_inside_its_branch_is_a_fault(simulate):
    a, u, x = model(u=0, x=0)
    a.flow({u: 1, x: Piecewise((sympy.sqrt(1 - u**2), u < 2), (0, True))})
    with pytest.raises(ha.SimulationError) as caught:
        simulate(a, until=3)
    assert caught.value.time == approx(1, rel=1e-5)


def test_hertz_contact_with_backlash_keeps_its_energy(simulate):
    a, x, v = model(x=0, v=1)
    d = Abs(x) - 0.5
    a.flow({x: v, v: -1e4 * sign(x) * Piecewise((d**1.5, d > 0), (0, True))})
    x, v = simulate(a, until=20).final.values()
    assert v**2 / 2 + 4e3 * max(abs(x) - 0.5, 0) ** 2.5 == approx(0.5, rel=1e-5)


@pytest.mark.parametrize(
    "saturated",
    [lambda u, s, m: Ne(u, s), lambda u, s, m: Abs(s) >= m, lambda u, s, m: Abs(u - s) > 0],
    ids=["ne", "at", "by"],
)
@pytest.mark.parametrize("spelling", ["numbers", "parameter", "pieces"])
def test_anti_windup_slides_along_the_limit(simulate, saturated, spelling):
    a, x, i = model(x=0, i=0)
    e = 10 - x
    u, m = e + i, a.parameter("limit", 1) if spelling == "parameter" else 1
    s = (
        Piecewise((m, u > m), (-m, u < -m), (u, True))
        if spelling == "pieces"
        else Max(-m, Min(m, u))
    )
    a.flow({x: s, i: Piecewise((0, saturated(u, s, m)), (4 * e, True))})
    # It slides until 4e = 1, at t = 9.75, and then e'' + e' + 4e = 0 from e = 1/4 and e' = -1.
    w, t = math.sqrt(15) / 2, 2.25
    error = math.exp(-t / 2) * (math.cos(w * t) / 4 - 7 / 8 * math.sin(w * t) / w)
    assert simulate(a, until=12).final["x"] == approx(10 - error, rel=1e-9)


@pytest.mark.parametrize("conductance", [1e8, 1e10, 1e12])
@pytest.mark.parametrize("diode", [lambda u: Max(u, 0), lambda u: Piecewise((u, u > 0), (0, True))])
def test_stiff_diode_stops_conducting_when_its_current_ends(simulate, diode, conductance):
    a, v = model(v=0)
    a.flow(
        {
            v: a.parameter("k", conductance) * diode(Abs(10 * sin(100 * sympy.pi * ha.t)) - v)
            - 10 * v
        }
    )
    # An ideal diode lets go where the source falls as fast as the load would.
    phase = math.pi - math.atan(10 * math.pi)
    ideal = 10 * math.sin(phase) * math.exp(-(math.pi - phase) / (10 * math.pi))
    assert simulate(a, until=0.1).final["v"] == approx(ideal, rel=1e-8)


@pytest.mark.parametrize(
    "square", [lambda u: u**2, lambda u: sympy.expand(u**2), lambda u: 1 - sympy.cos(u)]
)
def test_state_passes_a_surface_that_has_only_one_side(simulate, square):
    a, x = model(x=0)
    a.flow({x: 1 + sign(square(x - 1))})
    assert simulate(a, until=2).final["x"] == approx(4)


def test_formula_that_only_touches_a_jump_does_not_take_its_other_value(simulate):
    a, x = model(x=-1)
    a.flow({x: 1})
    a.measure("wave", floor(sin(5 * x) ** 2), "min")
    a.measure("square", floor(x**2), "min")
    for start in (-1.2, -1.1, -1.04, -1.02, -1):  # each gives other steps
        run = simulate(a, until=1.5, initial={"x": start})
        assert dict(run.measures) == {"wave": 0, "square": 0}


def test_state_leaves_a_switch_by_a_derivative_of_high_order(simulate):
    a, x, y = model(x=0, y=0)
    a.flow({x: sin(ha.t) ** 5, y: sign(x)})
    assert simulate(a, until=1).final["y"] == approx(1)


def test_continuous_piecewise_takes_no_more_code_than_max():
    def size(positive_part):
        a, *states = model(**{f"x{k}": 2 for k in range(16)})
        excess = positive_part(sum(map(log, states)))
        a.flow({x: -excess * k for k, x in enumerate(states, 1)})
        return len(ha.source(a))

    assert size(lambda g: Piecewise((g, g >= 0), (0, True))) < 1.1 * size(lambda g: Max(g, 0))


def staircase(count, width):
    a, x = model(x=0.5)
    width = a.parameter("width", 1) if width is None else width
    pieces = [(k + 1 + sin(x) / 2, x < (k + 1) * width) for k in range(count)]
    a.flow({x: Piecewise(*pieces, (-1, True))})
    return a


@pytest.mark.parametrize("width", [1, None], ids=["numbers", "parameters"])
def test_state_climbs_ten_pieces_and_slides_at_the_last(simulate, width):
    def time_to(end):
        return quad(lambda x: 1 / (x // 1 + 1 + math.sin(x) / 2), 0.5, end, points=range(1, 10))[0]

    run = simulate(staircase(10, width), until=5)
    assert run.at(2)["x"] == approx(brentq(lambda end: time_to(end) - 2, 1, 10), rel=1e-7)
    assert run.final["x"] == 10


def test_code_grows_no_faster_than_the_pieces():
    assert len(ha.source(staircase(40, 1))) < 4 * len(ha.source(staircase(10, 1)))


def hub(count):
    """Each cell discharges into a common one through a diode."""
    a, common, *cells = model(common=0, **{f"x{k}": 1 for k in range(count)})
    currents = [Piecewise((x - common, x > common), (0, True)) for x in cells]
    a.flow({common: sum(currents) / count} | {x: -i for x, i in zip(cells, currents, strict=True)})
    return a


def test_code_grows_no_faster_than_the_switches_that_share_a_state():
    assert len(ha.source(hub(60))) < 3 * len(ha.source(hub(20)))


def test_switches_that_share_a_state_start_from_their_surfaces(simulate):
    a = hub(30)
    a.at(0, jump={state: 0 for state in a.states})
    a.at(1, jump={state: -1 for state in a.states if state.name == "common"})
    assert simulate(a, until=2).final["common"] == approx(-(1 + math.exp(-2)) / 2)


def test_derivative_sees_the_levels_of_many_pieces_move():
    a, x = model(x=0)
    p = a.parameter("p", 1)
    a.flow({x: Piecewise(*((k, x < k * p) for k in range(1, 6)), (6, True))})
    # x(T) = 5p + 6 (T - p (1 + 1/2 + ... + 1/5)).
    assert ha.sensitivity(a, 4, ["p"]).final.loc["x", "p"] == approx(5 - 6 * 137 / 60)


def test_level_that_a_contact_force_cannot_reach_is_no_surface(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", -1)
    a.flow({x: Piecewise((3 * sign(x**1.5 + 2), x > 0), (1, True))})
    assert simulate(a, until=2).final["x"] == approx(3)
    assert ha.source(a).count("the guard of") == 1


def test_state_passes_a_touch_that_a_fitted_curve_shows_as_a_crossing(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", -1)
    a.flow({x: 1 + sympy.sign(1 - sympy.cos(x))})
    assert simulate(a, until=5).final["x"] == approx(9)
