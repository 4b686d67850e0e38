"""Queues that are searched and removed from, against Python's lists."""

import copy
import random

import pytest
import sympy

import hybridagg as ha

TAKE = ["front", "back", "least", "least even", "nearest", "above level"]


@pytest.fixture(scope="module", params=["plain", "keyed"])
def store(request):
    """Takes entries in, and gives one out in each of the ways of `TAKE`."""
    store = ha.Aggregate(request.param)
    q, level = store.queue("q", ["id", "a", "b"]), store.state("level", 0)
    put, out = store.input("put", ["id", "a", "b"]), store.output("out")
    a, b = q.each["a"], q.each["b"]
    key = (put["b"], -put["a"]) if request.param == "keyed" else None
    store.on(put, jump={q: q.push(put, key=key)})
    store.on(new := store.input("set"), jump={level: new})
    store.on(store.input("clear"), jump={q: q.clear()})
    inputs = {name: store.input(name) for name in TAKE}
    entries = [q.front, q.back, q.first(by=a), q.first(sympy.Eq(a % 2, 0), by=(b, -a))]
    entries += [q.first(by=abs(a - inputs["nearest"])), q.first(where=a > level)]
    for contact, entry in zip(inputs.values(), entries, strict=True):
        change = q.pop() if contact is inputs["front"] else q.remove(entry)
        store.on(contact, only_if=entry["id"] >= 0, jump={q: change}, emit={out: entry["id"]})
    store.define("high", q.count(a > level))
    store.define("total", q.sum(a * b))
    return store


def fitting(way, entries, level, value):
    return {
        "front": entries,
        "back": entries[::-1],
        "least": sorted(entries, key=lambda x: x["a"]),
        "least even": sorted(
            [x for x in entries if x["a"] % 2 == 0], key=lambda x: (x["b"], -x["a"])
        ),
        "nearest": sorted(entries, key=lambda x: abs(x["a"] - value)),
        "above level": [x for x in entries if x["a"] > level],
    }[way]


def test_searches_agree_with_a_list(store, compiled):
    rng, entries, level, taken = random.Random(1), [], 0, []
    simulation = ha.Simulation(store, compiled=compiled)
    for step in range(700):
        way, value = rng.choice(["put"] * 8 + ["set", *TAKE]), rng.randrange(9)
        if step == 500:
            way, entries, simulation = "clear", [], copy.copy(simulation)
        if way == "put":
            entries.append(value := {"id": step, "a": value, "b": rng.randrange(3)})
            entries.sort(key=lambda x: (x["b"], -x["a"]) if store.name == "keyed" else 0)
        level = value if way == "set" else level
        for entry in fitting(way, entries, level, value)[:1] if way in TAKE else ():
            entries.remove(entry)
            taken.append(entry["id"])
        simulation.send(way, value)
        assert simulation.state["high"] == sum(x["a"] > level for x in entries)
        assert simulation.state["total"] == sum(x["a"] * x["b"] for x in entries)
    assert simulation.result().outputs["value"].tolist() == taken


def test_piecewise_takes_one_change_and_reads_no_other(simulate):
    box = ha.Aggregate("box")
    q, x = box.queue("q"), box.input("x")
    cases = (q.push(x), x > 0), (q.pop().push(2 * q.front), x < 0), (q, True)
    box.on(x, jump={q: sympy.Piecewise(*cases)})
    box.at(9, emit={box.output("front"): q.front})
    run = simulate(box, 9, inputs={"x": [(1, 0), (2, 3), (3, -1), (4, 5), (5, 0)]})
    assert (run.final["q"], run.outputs["value"].tolist()) == (2, [6])
    assert "if x > 0" in str(box.describe())


def test_search_by_time_is_read_at_events_and_refused_between():
    box = ha.Aggregate("box")
    q = box.queue("q")
    box.at([1, 2, 3], jump={q: q.push(ha.t)})
    old = q.count(ha.t - q.each > 1.5)
    box.at(4, emit={box.output("old"): old})
    assert ha.simulate(box, 5).outputs["value"].tolist() == [2]
    box.measure("found", box.outputs["old"])
    assert ha.analytic.path(box, 5).measures["found"] == 2
    box.when(old > 2, stop=True)
    with pytest.raises(ha.ModelError, match="changes between events"):
        ha.simulate(box, 5)


def test_removing_what_is_not_there_is_a_fault(simulate):
    box = ha.Aggregate("box")
    q = box.queue("q")
    box.at([1, 2], jump={q: q.push(ha.t)})
    box.at(3, jump={q: q.remove(q.front).remove(q.first(by=q.each))})
    with pytest.raises(ha.SimulationError, match="not there"):
        simulate(box, 5)


def test_each_outside_a_search_is_refused():
    box = ha.Aggregate("box")
    q = box.queue("q")
    with pytest.raises(ha.ModelError, match="outside first"):
        box.when(q.each > 1)
