"""The simulator and the analyses read a model's structure alike."""

import pandas as pd
import pytest
import sympy

import hybridagg as ha


@pytest.mark.parametrize("second, digits", [("late", 123), ("urgent", 123), ("answer", 132)])
def test_late_events_that_are_due_fire_before_their_signals_are_answered(simulate, second, digits):
    """Event 1 is answered by 3. Event 2 is due with it, or by its jump, or only by the answer."""
    asker, echo = ha.Aggregate("asker"), ha.Aggregate("echo")
    n = asker.state("n", 0)
    asker.at(1, only_if=n < 1, jump={n: 1}, emit={asker.output("y"): 3}, late=True)
    if second == "late":
        asker.at(1, only_if=n < 100, jump={n: 10 * n + 2}, late=True)
    else:
        due = sympy.Eq(n, 1 if second == "urgent" else 13)
        asker.when(due, jump={n: 10 * n + 2}, late=second == "answer")
    answer, question = asker.input("x"), echo.input("x")
    asker.on(answer, jump={n: 10 * n + answer})
    echo.on(question, emit={echo.output("y"): question})
    pair = ha.Scheme("pair")
    a, b = pair.add(asker), pair.add(echo)
    pair.connect(a["y"], b["x"])
    pair.connect(b["y"], a["x"])
    assert simulate(pair, 2).final["asker.n"] == digits
    assert ha.analytic.path(pair, 2).final["asker.n"] == digits
    assert ha.analytic.transient(pair).mean("asker.n").subs(ha.t, 2) == digits


@pytest.fixture
def inner():
    """In each of two cells, x grows at the rate v·k + w[1]."""
    inner, cell = ha.Scheme("inner"), ha.Aggregate("cell")
    k, w = inner.parameter("k", 1, positive=True), inner.parameter("w", [0, 0])
    cell.flow({cell.state("x", 0): cell.parameter("v", 1, positive=True) * k + w[1]})
    inner.add_many(cell, 2, "c")
    return inner


def all_finals(simulate, model, **given):
    """By the simulator and by the analysis, before and after `flatten`."""
    for form in model, model.flatten():
        yield list(simulate(form, 1, **given).final.values())
        exact = ha.analytic.path(form, 1, **given)
        yield [exact.numeric(value) for value in exact.final.values()]


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(
    "path, expected", [("c[1].v", [1, 5]), ("c[*].v", [5, 5]), ("c[0].x", [6, 1]), ("k", [5, 5])]
)
def test_override_by_path_holds_after_flatten(simulate, inner, symbolic, path, expected):
    outer = ha.Scheme("outer")
    outer.add(inner, "a", **{path: outer.parameter("p", 5) if symbolic else 5})
    assert list(all_finals(simulate, outer)) == [expected] * 4


@pytest.mark.parametrize(
    "path, value, expected",
    [
        ("a[*].k", 3, [3, 3, 3, 3]),
        ("a[*].k", [2, 3], [2, 2, 3, 3]),
        ("a[1].k", 3, [1, 1, 3, 3]),
        ("a[1].w", [9, 4], [1, 1, 5, 5]),
        ("a[*].w[1]", 4, [5, 5, 5, 5]),
        ("a[*].w[*]", [[9, 1], [9, 2]], [2, 2, 3, 3]),
    ],
)
def test_path_to_a_schemes_parameter_holds_after_flatten(simulate, inner, path, value, expected):
    outer = ha.Scheme("outer")
    outer.add_many(inner, 2, "a")
    assert list(all_finals(simulate, outer, parameters={path: value})) == [expected] * 4


@pytest.mark.parametrize("path", ["a[*].k", "a[*].w"])
def test_flattened_scheme_takes_a_wildcard_override_when_it_is_added(simulate, inner, path):
    middle, outer = ha.Scheme("middle"), ha.Scheme("outer")
    middle.add_many(inner, 2, "a")
    outer.add(middle.flatten(), "m", **{path: 3})
    assert list(all_finals(simulate, outer)) == [[3 if path.endswith("k") else 4] * 4] * 4


@pytest.mark.parametrize(
    "given, message",
    [
        ({"parameters": {"c[7].v": 3}}, "has 2 instances"),
        ({"parameters": {"c.v": 3}}, "has 2 instances"),
        ({"parameters": {"c[0].v": -1}}, "positive=True"),
        ({"parameters": {"c[*].v": -1}}, "positive=True"),
        ({"parameters": {"k": -1}}, "positive=True"),
        ({"parameters": {"c[*].v": [1, 2, 3]}}, "2 of them"),
        ({"parameters": {"c[0].v": float("nan")}}, "finite"),
        ({"parameters": {"c[0].x": 1}}, "parameter"),
        ({"initial": {"c[0].v": 1}}, "state"),
    ],
)
def test_bad_values_are_refused_by_all(simulate, inner, given, message):
    for study in simulate, ha.analytic.path:
        with pytest.raises(ha.ModelError, match=message):
            study(inner, 1, **given)
    for study in ha.analytic.stationary, ha.analytic.transient:
        with pytest.raises(ha.ModelError, match=message):
            study(inner, **given)


@pytest.fixture
def adder():
    adder = ha.Aggregate("adder")
    n, x = adder.state("n", 0), adder.input("x")
    adder.on(x, jump={n: 10 * n + x}, name="add")
    return adder


@pytest.mark.parametrize(
    "inputs",
    [
        {"x": pd.Series([1, 2], index=[0.5, 1])},
        pd.DataFrame({"T": [0.5, 1], "Contact": "x", "Value": [1, 2]}),
        pd.DataFrame({" t": ["1", None, "0.5"], "contact": ["X ", "", "x"], "value": [2, None, 1]}),
        pd.DataFrame({"contact": "x", "value": [1, 2]}, index=pd.Index([0.5, 1], name="t")),
    ],
)
def test_message_is_read_alike(simulate, adder, inputs):
    assert simulate(adder, 2, inputs=inputs).final["n"] == 12
    assert ha.analytic.path(adder, 2, inputs).final["n"] == 12


def test_exact_numbers_stay_exact_in_the_analysis(adder):
    exact = ha.analytic.path(adder, 2, {"x": [(sympy.Rational(1, 10**7 + 1), sympy.pi)]})
    assert exact.event_times("add") == [sympy.Rational(1, 10**7 + 1)]
    assert exact.final["n"] == sympy.pi
    scheme = ha.Scheme("scheme")
    scheme.add(adder, n=2 * scheme.parameter("p", sympy.sqrt(2)))
    assert abs(ha.analytic.path(scheme, 1).in_numbers().final["adder.n"] ** 2 - 8) < 1e-25
