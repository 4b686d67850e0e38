"""States at events, orbits of several laps, Lyapunov exponents and bifurcation diagrams."""

import math

import numpy as np
import pytest

import hybridagg as ha

TWO_CYCLE = [0.51304451, 0.79945549]


@pytest.fixture(scope="module")
def logistic():
    logistic = ha.Aggregate("logistic")
    years, x = logistic.state("years", 0), logistic.state("x", 0.3)
    r = logistic.parameter("r", 3.2)
    logistic.every(1, jump={x: r * x * (1 - x), years: years + 1}, name="year")
    return logistic


def test_state_at_each_firing(simulate, ball):
    run = simulate(ball, until=2.6)
    assert run.at_events("bounce")["v"].to_dict() == {1: 5, 2: 2.5, 2.5: 1.25}
    assert run.at_events("bounce", side="left")["v"].tolist() == [-10, -5, -2.5]
    assert simulate(ball, until=0.5).at_events("bounce").empty


@pytest.mark.parametrize("start", [0.3, 0.5, 0.68])
def test_orbit_of_two_laps(logistic, start):
    orbit = ha.periodic_orbit(logistic, "year", laps=2, initial={"x": start})
    assert sorted(state["x"] for state in orbit.states) == pytest.approx(TWO_CYCLE)
    assert (orbit.period, *orbit.multipliers) == pytest.approx((2, 0.16))


def test_orbit_of_one_lap_does_not_pass_for_two(logistic):
    with pytest.raises(ha.NotSolvable, match="fewer laps"):
        ha.periodic_orbit(logistic, "year", laps=2, parameters={"r": 2.5})


def test_exponent_of_the_logistic_map(compiled, logistic):
    chaotic = ha.lyapunov(logistic, 2000, parameters={"r": 4}, compiled=compiled)
    assert chaotic == pytest.approx([math.log(2)], abs=3e-3)
    settled = ha.lyapunov(logistic, 300, warmup=100, compiled=compiled)
    assert settled == pytest.approx([math.log(0.16) / 2])


def test_exponents_of_lorenz():
    air = ha.Aggregate("air")
    x, y, z = air.state("x", 1), air.state("y", 1), air.state("z", 20)
    air.flow({x: 10 * (y - x), y: x * (28 - z) - y, z: x * y - 8 * z / 3})
    found = ha.lyapunov(air, 1000, n=3, warmup=20, compiled=True)
    assert found == pytest.approx([0.906, 0, -14.572], abs=0.02)
    assert found.sum() == pytest.approx(-41 / 3)


def test_exponents_pass_through_a_reset_and_a_timer(compiled):
    """The phase is neutral, y decays at its own rate, and the reset forgets w."""
    cell = ha.Aggregate("cell")
    v, y, w = cell.state("v", 0), cell.state("y", 1), cell.state("w", 1)
    cell.modes("rising", "resting")
    cell.flow({v: 2 - v}, mode="rising")
    cell.flow({y: (v + w - y) / 2, w: -w})
    cell.when(v >= 1, mode="rising", jump={v: 0, w: 1}, goto="resting")
    cell.after(0.5, mode="resting", goto="rising")
    found = ha.lyapunov(cell, 100, n=3, compiled=compiled)
    assert found == pytest.approx([0, -0.5, -math.inf], abs=0.03)


def test_diagram_shows_the_doubling(logistic):
    diagram = ha.bifurcation(logistic, {"r": [2.5, 3.2, 3.5]}, "year", skip=300, keep=8)
    values = diagram.frame.round(8).groupby("r")["x"].unique()
    assert [len(each) for each in values] == [1, 2, 4]
    assert sorted(values[3.2]) == TWO_CYCLE
    assert diagram.frame["t"].tolist() == [*range(301, 309)] * 3
    ax = diagram.plot("x")
    assert np.array_equal(ax.collections[0].get_offsets(), diagram.frame[["r", "x"]])


def test_diagram_keeps_its_other_values_if_one_is_silent_or_fails(sawtooth):
    with pytest.warns(UserWarning, match=r"2 runs were cut short.*top=1e\+09"):
        diagram = ha.bifurcation(sawtooth, {"top": [1, 1e9, -1, 50]}, "reset", skip=2000, keep=2)
    assert diagram.frame.query("top > 0")["t"].tolist() == [2001, 2002, 100_050, 100_100]


def test_mistakes_are_named(logistic):
    with pytest.raises(ha.ModelError, match="at most the 1 states"):
        ha.lyapunov(logistic, 10, n=2)
    with pytest.raises(ha.ModelError, match="one path"):
        ha.bifurcation(logistic, {"r": [3], "x": [0.1]}, "year")
    with pytest.raises(ha.ModelError, match="yaer"):
        ha.bifurcation(logistic, {"r": [3]}, "yaer")
    late = ha.Aggregate("late")
    x = late.state("x", 1)
    late.every(1, jump={x: ha.past(x, 2) / 2}, name="tick")
    with pytest.raises(ha.NotSolvable, match=r"ha.past"):
        ha.lyapunov(late, 10)
    with pytest.raises(ha.NotSolvable, match=r"ha.past"):
        ha.periodic_orbit(late, "tick")


def test_diagram_waits_for_an_event_that_also_fires_at_the_start():
    body = ha.Aggregate("body")
    x = body.state("x", 0)
    body.flow({x: -x / 500})
    body.every(body.parameter("period", 1), start=0, jump={x: x + 1}, name="dose")
    frame = ha.bifurcation(body, {"period": [500, 5000]}, "dose", keep=1, skip=50).frame
    assert frame["x"].tolist() == pytest.approx([1 / (1 - math.exp(-k)) for k in (1, 10)])


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_diagram_has_modes_and_definitions_on_either_side(side, n_jobs, compiled):
    body = ha.Aggregate("body")
    x = body.state("x", 0)
    body.modes("odd", "even")
    body.flow({x: body.parameter("k", 1) * (2 - x)})
    body.define("late", x + ha.t)
    body.when(x >= 1, jump={x: 0}, goto="even", name="reset")
    options = {"side": side, "n_jobs": n_jobs, "compiled": compiled, "t0": 5}
    frame = ha.bifurcation(body, {"k": [1, 2]}, "reset", skip=0, keep=2, **options).frame
    times, is_left = 5 + math.log(2) * np.array([1, 2, 0.5, 1]), side == "left"
    assert frame["t"].tolist() == pytest.approx(times)
    assert frame["late"].tolist() == pytest.approx(times + is_left)
    assert frame["mode"].tolist() == ["odd" if is_left else "even", "even"] * 2


def test_ctrl_c_keeps_the_values_of_a_diagram(compiled):
    def look(z):
        if z["r"] == 3:
            raise KeyboardInterrupt

    body = ha.Aggregate("body")
    body.every(1, jump={body.state("x", 0): body.parameter("r", 1)}, name="year")
    body.at(0.5, do=look)
    with pytest.raises(ha.Interrupted) as caught:
        ha.bifurcation(body, {"r": [1, 2, 3, 4]}, "year", skip=1, keep=1, compiled=compiled)
    assert caught.value.diagram.frame.to_numpy().tolist() == [[1, 2, 1], [2, 2, 2]]
