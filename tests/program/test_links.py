"""Continuous links fuse elements, which keep their paths, modes, timers and signals."""

import math

import numpy as np
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture(scope="module")
def plant():
    """An integrator."""
    plant = ha.Aggregate("plant")
    x = plant.state("x", 1)
    plant.flow({x: plant.input("u", continuous=True, initial=2)})
    plant.output("y", value=x)
    plant.measure("area", x, "sum")
    return plant


@pytest.fixture(scope="module")
def control():
    """u = -gain y, but for one unit of time after each `pause`. Reports when y is down to 1/2."""
    control = ha.Aggregate("control")
    y, gain = control.input("y", continuous=True), control.parameter("gain", 1)
    on = control.state("on", 1)
    control.modes("active", "paused")
    control.output("u", value=-gain * on * y)
    control.on(control.input("pause"), jump={on: 0}, goto="paused")
    control.after(1, mode="paused", jump={on: 1}, goto="active", name="resume")
    control.crossing(y - 0.5, emit={control.output("half"): y}, name="halved")
    return control


@pytest.fixture(scope="module")
def loop(plant, control):
    """The controller is a level down, so that both links pass the contacts of a scheme."""
    box = ha.Scheme("box")
    inner = box.add(control, "control")
    for name in ("y", "pause"):
        box.connect(box.input(name), inner[name])
    box.connect(inner["u"], box.output("u"))
    loop = ha.Scheme("loop")
    p, c = loop.add(plant, "plant"), loop.add(box, "box")
    loop.connect(p["y"], c["y"])
    loop.connect(c["u"], p["u"])
    loop.connect(loop.input("pause"), c["pause"])
    return loop


def test_closed_loop_decays_and_keeps_its_paths(simulate, loop):
    run = simulate(loop, until=1, parameters={"box.control.gain": 2})
    x = math.exp(-2)
    paths = ["plant.x", "plant.y", "plant.u", "box.control.y", "box.control.u"]
    assert [run.final[path] for path in paths] == approx([x, x, -2 * x, x, -2 * x], rel=1e-7)
    assert run.measures["plant.area"] == approx((1 - x) / 2, rel=1e-7)
    assert run.signals("box.control.half")["t"].tolist() == approx([math.log(2) / 2])


def test_signals_modes_and_timers_work_in_a_fused_member(simulate, loop):
    run = simulate(loop, until=3, inputs={"pause": [(0.5, 1)]})
    assert run.at([1, 2])["box.control.mode"].tolist() == ["paused", "active"]
    assert run.events["aggregate"].unique().tolist() == ["box.control"]
    assert run.event_times("box.control.halved") == approx([1 + math.log(2)])
    assert run.final["plant.x"] == approx(math.exp(-2), rel=1e-7)


def test_many_fused_copies_keep_their_own_values(simulate, loop):
    gains = np.linspace(0.5, 2, 12)
    farm = ha.Scheme("farm")
    loops = farm.add_many(loop, 12, "loop", **{"box.control.gain": gains})
    farm.connect(farm.input("pause"), loops[10]["pause"])
    run = simulate(farm, until=2, inputs={"pause": [(0.5, 1)]})
    active = np.where(np.arange(12) == 10, 1, 2)
    assert np.array(run.final["loop[*].plant.x"]) == approx(np.exp(-gains * active), rel=1e-7)


def test_two_copies_of_one_aggregate_can_be_linked(simulate, plant):
    cascade = ha.Scheme("cascade")
    first, second = cascade.add(plant, "first"), cascade.add(plant, "second", x=5)
    cascade.connect(cascade.input("u"), first["u"])
    cascade.connect(first["y"], second["u"])
    # The first input holds its initial 2, and from t = 1 the -1 that it is sent.
    run = simulate(cascade, until=3, inputs={"u": [(1, -1)]})
    assert (run.final["first.x"], run.final["second.x"]) == approx((1, 5 + 2 + 4))
    assert run.dropped == 0


def test_algebraic_loop_is_refused_by_name(control):
    ring = ha.Scheme("ring")
    left, right = ring.add(control, "left"), ring.add(control, "right")
    ring.connect(left["u"], right["y"])
    ring.connect(right["u"], left["y"])
    with pytest.raises(ha.ModelError, match=r"(?s)(?=.*left\.)(?=.*right\.).*algebraic loop"):
        ha.simulate(ring, until=1)


def test_link_cannot_feed_an_input_that_waits_for_signals(plant, control):
    loop = ha.Scheme("loop")
    with pytest.raises(ha.ModelError, match="continuous=True"):
        loop.connect(loop.add(plant)["y"], loop.add(control)["pause"])


def test_link_takes_no_fields(plant, control):
    loop = ha.Scheme("loop")
    loop.connect(loop.add(plant)["y"], loop.add(control)["y"], attach={"size": 1})
    with pytest.raises(ha.ModelError, match="takes no fields"):
        ha.simulate(loop, until=1)
