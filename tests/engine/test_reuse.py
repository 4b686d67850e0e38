"""A run in the memory of an earlier one is as a first run, and changes no earlier result."""

import numpy as np
import pytest

import hybridagg as ha
from hybridagg.engine import driver, tiers


def works():
    """Has a queue, delayed signals, a stiff flow, drawn overrides and a shared parameter."""
    tank = ha.Aggregate("tank")
    x, y, job = tank.state("x", 1), tank.state("y", 0), tank.input("in", ["born"], many=True)
    tank.flow({x: -(x**2), y: tank.parameter("k", 1, positive=True) * (x - y)})
    tank.on(job, jump={x: x + 1})
    tank.memory("notes", list)
    shop = ha.Scheme("shop")
    pace = shop.parameter("pace", 1)
    source = shop.add(ha.parts.source(ha.exponential(pace)), "source")
    server = shop.add(ha.parts.server(0.9), "server", service=ha.uniform(0.5, 1) / pace)
    shop.connect(source["out"], server["in"], delay=0.7)
    shop.connect(server["out"], shop.add(tank, "tank")["in"])
    return shop


def essence(run):
    times = np.linspace(0, run.t_end, 7)
    tables = run.events, run.at(times), run.signals("server.out")
    values = run.final, run.measures, run.counts, run.options, run.methods
    return repr([*(x.to_dict() for x in tables), *map(dict, values), run.final["pace"]])


@pytest.mark.parametrize("compiled", [False, True, "auto"])
def test_later_runs_are_as_first_ones_and_leave_the_earlier_alone(compiled, monkeypatch):
    monkeypatch.setattr(tiers, "LONG", 900)
    model, runs, calls, built = works(), [], [], []
    build = driver.WorldParts
    monkeypatch.setattr(driver, "WorldParts", lambda *given: built.append(1) or build(*given))
    for seed, (pace, k) in enumerate([(1, 1), (3, 2), (1, 1e5), (4, 1), (0.5, 1e5), (2, 3)]):
        options = {"parameters": {"pace": pace, "tank.k": k}, "initial": {"tank.y": seed}}
        calls.append(options | {"seed": seed, "compiled": compiled})
        runs.append(ha.simulate(model, 4, **calls[-1]))
        runs[-1].final["tank.notes"].append(seed)
    assert len(built) <= 3
    for seed, (run, options) in enumerate(zip(runs, calls, strict=True)):
        fresh = ha.Simulation(model, **options)
        fresh.advance(4)
        assert essence(run) == essence(fresh.result())
        assert run.final["tank.notes"] == [seed]


def test_later_run_checks_its_values_and_takes_any_form_of_them(ball, simulate):
    for _ in range(3):
        simulate(ball, 0.5, parameters={"g": 8})
    for bad, message in [(-1, "positive=True"), (np.nan, "finite"), ("9", "finite")]:
        simulate(ball, 0.5, parameters={"g": 8})
        with pytest.raises(ha.ModelError, match=message):
            simulate(ball, 0.5, parameters={"g": bad})
    for given in (8, np.array([2.0]), ha.uniform(4, 4), np.int64(6), 2.5):
        run = simulate(ball, 0.5, parameters={"g": given})
        assert run.final["v"] == -run.final["g"] / 2
    assert run.final["g"] == 2.5


def test_long_recording_is_not_overwritten(sawtooth):
    runs = [
        ha.simulate(sawtooth, until, parameters={"top": top}, compiled=True)
        for until, top in [(2, 1), (2, 1), (40_000, 1), (40_000, 2), (9, 3)]
    ]
    assert [run.event_times("reset")[:2].tolist() for run in runs[2:]] == [[1, 2], [2, 4], [3, 6]]
