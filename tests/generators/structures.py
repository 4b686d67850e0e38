"""Random nested schemes, on which the simulator and the analyses must agree.

Each cell folds all that happens to it into one whole number, so that number shows any difference
in the order of events, in a signal or in a parameter. Times are few, so that events coincide.
"""

import random

import pytest
import sympy

import hybridagg as ha

UNTIL = 4
SORTS = ["delayed", "immediate", "drawn"]
"""The stochastic analysis takes no delays and no x-message, and neither takes drawn overrides."""


def check(seed, compiled=False):
    """Make the model of this seed, and raise if two ways to run it differ."""
    rng = random.Random(seed)
    sort = rng.choice(SORTS)
    model, parameters, states = make(rng, sort)
    given = {
        "parameters": {path: rng.randint(1, 9) for path in _some(rng, parameters)},
        "initial": {path: rng.randint(1, 9) for path in _some(rng, states)},
    }
    inputs = {
        "x": [
            (rng.randint(0, 3), rng.randint(1, 9)) for _ in range(0 if sort == "immediate" else 3)
        ]
    }
    options = {"inputs": inputs, "compiled": compiled, "seed": seed, **given}
    run = ha.simulate(model, UNTIL, **options)
    final = {path: value for path, value in run.final.items() if path.endswith(".n")}
    assert final
    assert dict(ha.simulate(model.flatten(), UNTIL, **options).final) == dict(run.final), seed
    for form in [] if sort == "drawn" else [model, model.flatten()]:
        exact = ha.analytic.path(form, UNTIL, inputs, **given).in_numbers()
        assert {path: float(exact.final[path]) for path in final} == final, seed
        for event in exact.events:
            assert len(exact.event_times(event)) == run.counts[event], (seed, event)
    if sort == "immediate":
        law, path = ha.analytic.transient(model, **given), rng.choice(sorted(final))
        assert law.numeric(law.mean(path).subs(ha.t, UNTIL)) == pytest.approx(final[path]), seed


def make(rng, sort):
    """A scheme, with paths to some of its parameters and to some of its states."""
    top = ha.Scheme("top")
    return _fill(rng, top, [top.parameter("p", _number(rng, sort))], rng.randint(0, 2), sort)


def _number(rng, sort):
    return ha.poisson(20) if sort == "drawn" and rng.random() < 0.6 else rng.randint(1, 9)


def _some(rng, paths):
    return rng.sample(paths, rng.randint(0, min(2, len(paths))))


def _cell(rng, shared):
    cell = ha.Aggregate("cell")
    v = cell.parameter("v", rng.choice([rng.randint(1, 9), *shared]))
    n, fuel, ready = cell.state("n", v), cell.state("fuel", 2), cell.state("ready", 0)
    x, y = cell.input("x", many=True), cell.output("y")

    def folded(value):
        return sympy.Mod(3 * n + value + rng.randint(0, 9), 101)

    def order():
        return {"priority": rng.randint(0, 1), "late": rng.random() < 0.5}

    for k in range(rng.randint(1, 3)):
        # The stochastic analysis tries a timer in every state, so only this keeps the states few.
        unused = cell.state(f"unused{k}", 1)
        jump = {n: folded(rng.choice([v, *shared])), unused: 0}
        cell.at(rng.randint(1, 2), only_if=unused > 0, jump=jump, emit={y: n}, **order())
    cell.on(x, only_if=fuel > 0, jump={n: folded(x), fuel: fuel - 1, ready: 1}, emit={y: n + v})
    cell.on(x, jump={n: folded(x)})
    cell.when(ready > 0, jump={n: folded(v), ready: 0}, emit={y: n}, name="follow", **order())
    return cell, ["v"], ["n"]


def _fill(rng, scheme, shared, depth, sort):
    """`shared` holds the parameters of the schemes around, and last that of this one."""
    parameters, states, elements = ["p"], [], []
    for name in rng.sample("abc", rng.randint(1, 2)):
        if depth and rng.random() < 0.7:
            inner = ha.Scheme("inner")
            p = inner.parameter("p", _number(rng, sort))
            model, *paths = _fill(rng, inner, [*shared, p], depth - 1, sort)
            model = model.flatten() if rng.random() < 0.3 else model
        else:
            model, *paths = _cell(rng, shared)
        count = rng.choice([None, 1, 2])
        values = [
            _number(rng, sort),
            shared[-1] + _number(rng, sort),
            *([[3, 7]] if count == 2 else []),
        ]
        overrides = {path: rng.choice(values) for path in _some(rng, paths[0] + paths[1])}
        if count is None:
            elements.append(scheme.add(model, name, **overrides))
        else:
            elements += scheme.add_many(model, count, name, **overrides)
        heads = [name] if count is None else [f"{name}[*]", f"{name}[{count - 1}]"]
        for known, inside in zip((parameters, states), paths, strict=True):
            known += [f"{head}.{path}" for head in heads for path in inside]
    x, y = scheme.input("x", many=True), scheme.output("y", many=True)
    channels = [(a["y"], b["x"]) for a in elements for b in elements if rng.random() < 0.5]
    channels += [(x, rng.choice(elements)["x"]), (rng.choice(elements)["y"], y)]
    for source, target in rng.sample(channels, len(channels)):
        attach = {"value": rng.randint(1, 9)} if rng.random() < 0.2 else None
        scheme.connect(source, target, rng.choice([0, 0, 0.5, 1]) * (sort != "immediate"), attach)
    return scheme, parameters, states
