"""A fork has the state of its parent, and a future of its own with the right law."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import hybridagg as ha


def first_after(simulation, event, until):
    start = simulation.t
    simulation.advance(until)
    return next(t for t in simulation.result().event_times(event) if t > start) - start


@pytest.mark.parametrize("time", [None, 1.5])
def test_next_click_of_a_poisson_process_is_drawn_anew(geiger, compiled, time):
    parent = ha.Simulation(geiger, seed=1, compiled=compiled)
    if time:
        parent.advance(time)
    waits = [first_after(parent.fork(seed), "click", 15) for seed in range(150)]
    assert stats.kstest(waits, "expon").pvalue > 0.01


def test_hazard_that_flows_goes_on_from_its_present_age(compiled):
    """With the hazard t, the square of the time rises by twice an Exp(1) draw."""
    model = ha.Aggregate("part")
    age = model.state("age", 0)
    model.flow({age: 1})
    model.at_rate(age, name="crack")
    parent = ha.Simulation(model, seed=1, compiled=compiled)
    parent.advance(2)
    ends = 2 + np.array([first_after(parent.fork(seed), "crack", 6) for seed in range(100)])
    assert stats.kstest((ends**2 - 4) / 2, "expon").pvalue > 0.01


def test_each_of_many_hazards_is_drawn_anew(compiled):
    model = ha.Aggregate("many")
    for k in range(20):
        model.at_rate(0.05, name=f"e{k}")
    parent = ha.Simulation(model, seed=1, compiled=compiled)
    parent.advance(3)
    waits = []
    for seed in range(100):
        child = parent.fork(seed)
        assert child.step()
        waits.append(child.t - 3)
    assert stats.kstest(waits, "expon").pvalue > 0.01


def test_fork_keeps_the_past_and_what_is_under_way_and_leaves_its_parent_alone(compiled):
    model = ha.Aggregate("job")
    x, u = model.state("x", 1), model.state("u", 0)
    model.memory("seen", list)
    model.flow({x: -x})
    model.after(ha.uniform(3, 4), name="done")
    model.every(1, jump={u: ha.uniform()}, do=lambda z: z["seen"].append(z.rng.random()))
    model.at_rate(2, name="click")
    whole = ha.simulate(model, 5, seed=1, compiled=compiled)
    parent = ha.Simulation(model, seed=1, compiled=compiled)
    parent.advance(2.5)
    children = [parent.fork(seed) for seed in (1, 1, 2)]
    assert dict(children[0].state) == dict(parent.state)
    assert children[0].result().events.equals(parent.result().events)
    for each in (parent, *children):
        each.advance(5)
    assert parent.result().events.equals(whole.events)
    one, same, other = (each.result() for each in children)
    assert one.events.equals(same.events) and one.final["seen"] == same.final["seen"]
    assert len({run.final["u"] for run in (whole, one, other)}) == 3
    assert len({run.final["seen"][2] for run in (whole, one, other)}) == 3
    assert one.final["seen"][:2] == whole.final["seen"][:2]
    assert one.event_times("done") == whole.event_times("done")
    assert one.final["x"] == approx(math.exp(-5), rel=1e-7)


def test_members_of_a_large_linked_group_get_new_thresholds():
    """Each has the hazard x, and x = t while all are alike."""
    cell = ha.Aggregate("cell")
    x, others = cell.state("x", 0), cell.input("others", continuous=True, many=True)
    cell.flow({x: 1 + (others - x) / 10})
    cell.output("x", value=x)
    cell.at_rate(x, name="fire")
    ring = ha.Scheme("ring")
    cells = ring.add_many(cell, 60, "cell")
    ring.connect_many(cells["x"], cells["others"], i=np.arange(60), j=np.roll(np.arange(60), 1))
    parent = ha.Simulation(ring, seed=1, compiled=True)
    parent.advance(1)
    assert parent.program.groups
    firsts = []
    for seed in (1, 2):
        child = parent.fork(seed)
        child.advance(5)
        events = child.result().events.query("t > 1")
        firsts.append(events.groupby("aggregate")["t"].min())
    assert (firsts[0] != firsts[1]).all()
    assert stats.kstest((np.concatenate(firsts) ** 2 - 1) / 2, "expon").pvalue > 0.01


def test_noise_goes_on_from_the_middle_of_its_step(compiled):
    walk = ha.Aggregate("walk")
    x = walk.state("x", 0)
    walk.flow({x: 0}, noise={x: 1})
    parent = ha.Simulation(walk, seed=1, compiled=compiled)
    parent.advance(10)
    moves = []
    for seed in range(100):
        child = parent.fork(seed)
        assert child.state["x"] == approx(parent.state["x"])
        child.advance(10.25)
        moves.append(child.state["x"] - parent.state["x"])
    assert stats.kstest(moves, stats.norm(0, 0.5).cdf).pvalue > 0.01
