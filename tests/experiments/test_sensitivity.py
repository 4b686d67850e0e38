"""Derivatives through jumps, against closed forms and finite differences."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx

import hybridagg as ha


def test_ball_has_the_derivatives_of_its_closed_form(compiled):
    ball = ha.Aggregate("ball")
    g, e = ball.parameter("g", 10), ball.parameter("e", 0.5)
    h, v = ball.state("h", 5), ball.state("v", 0)
    ball.flow({h: v, v: -g})
    ball.when(h <= 0, jump={v: -e * v}, name="bounce")
    found = ha.sensitivity(ball, 2.2, wrt=["g", "e", "h"], compiled=compiled)

    first = sympy.sqrt(2 * h / g)
    second = first * (1 + 2 * e)
    flight = sympy.Rational(11, 5) - second
    height = e**2 * g * first * flight - g * flight**2 / 2

    def slopes(formula):
        return [float(formula.diff(p).subs({g: 10, e: 0.5, h: 5})) for p in (g, e, h)]

    assert found.event_times("bounce").to_numpy() == approx(
        np.array([slopes(first), slopes(second)])
    )
    assert found.final.loc["h"].tolist() == approx(slopes(height))


def test_thermostat_switches_move_as_their_logarithms_do(compiled):
    room = ha.Aggregate("room")
    a, top, T = room.parameter("a", 0.1), room.parameter("top", 22), room.state("T", 20)
    room.modes("on", "off")
    room.flow({T: a * (40 - T)}, mode="on")
    room.flow({T: a * (10 - T)}, mode="off")
    room.when(top <= T, mode="on", goto="off")
    room.when(T <= 18, mode="off", goto="on", name="start")
    found = ha.sensitivity(room, 6, wrt=["a", "top"], compiled=compiled)
    # The heater starts again at (log(20 / (40 - top)) + log((top - 10) / 8)) / a.
    expected = [-(math.log(20 / 18) + math.log(12 / 8)) / 0.01, (1 / 18 + 1 / 12) / 0.1]
    assert found.event_times("start").iloc[0].tolist() == approx(expected, rel=1e-6)


def test_ring_of_neurons_agrees_with_finite_differences(compiled):
    cell = ha.Aggregate("cell")
    drive, weight = cell.parameter("I", 10), cell.parameter("w", 0.5)
    v, u, kick = cell.state("v", -65), cell.state("u", -13), cell.input("in")
    cell.flow({v: 0.04 * v**2 + 5 * v + 140 - u + drive, u: 0.02 * (0.2 * v - u)})
    cell.when(v >= 30, jump={v: -65, u: u + 8}, emit={cell.output("out"): weight}, name="spike")
    cell.on(kick, jump={v: v + kick})
    cell.every(cell.parameter("period", 7), jump={u: u + 0.1})
    ring = ha.Scheme("ring")
    cells = ring.add_many(cell, 3, "cell", I=[10, 11, 12], w=ring.parameter("k", 0.7) ** 2)
    ring.connect_many(cells["out"], cells["in"], [0, 1, 2], [1, 2, 0], delay=[0, 0.3, 0])
    values = {"cell[0].I": 10, "k": 0.7, "cell[1].period": 7}
    found = ha.sensitivity(ring, 30, wrt=list(values), compiled=compiled)

    def observed(path, value):
        run = ha.simulate(ring, 30, parameters={path: value}, method="taylor", rtol=1e-13)
        return np.array([run.final["cell[1].v"], run.event_times("cell[2].spike")[-1]])

    for path, value in values.items():
        expected = (observed(path, value + 1e-5) - observed(path, value - 1e-5)) / 2e-5
        slopes = (
            found.final.loc["cell[1].v", path],
            found.event_times("cell[2].spike")[path].iloc[-1],
        )
        assert slopes == approx(expected, rel=1e-4, abs=1e-6)


def test_block_under_dry_friction_rests_four_times_the_friction_back(compiled):
    block = ha.Aggregate("block")
    x, v = block.state("x", 3.5), block.state("v", 0)
    block.flow({x: v, v: -x - block.parameter("f", 1) * sympy.sign(v)})
    # Each of its two swings loses 2f, so it rests at x0 - 4f.
    final = ha.sensitivity(block, 20, wrt=["f", "x"], compiled=compiled).final
    assert final.loc["x"].tolist() == approx([-4, 1])


def test_grazing_event_has_no_derivative(compiled):
    stone = ha.Aggregate("stone")
    y, v = stone.state("y", 0), stone.state("v", 2)
    stone.flow({y: v, v: -2})
    stone.when(y >= 1, jump={v: -v})
    with pytest.raises(ha.SimulationError, match="grazes") as caught:
        ha.sensitivity(stone, 3, wrt="v", compiled=compiled)
    assert caught.value.time == approx(1)


def test_random_model_is_refused():
    atom = ha.Aggregate("atom")
    atom.at_rate(atom.parameter("rate", 1))
    with pytest.raises(ha.ModelError, match="random"):
        ha.sensitivity(atom, 1, wrt="rate")
