"""An error names the state or the formula at fault, as the user wrote it."""

import pytest
import sympy

import hybridagg as ha
from hybridagg.engine.scipy.segments import SolverSegments

MISTAKES = {
    "rate of 'y' reaches the edge of its domain, in sqrt(x - 1) at x = 1": (
        lambda a, x, y: a.flow({y: sympy.sqrt(x - 1) + y})
    ),
    "rate of 'y' blows up, in 1/(x - 1)": lambda a, x, y: a.flow({y: 3 + 1 / (x - 1)}),
    "rate of 'y' blows up, in y**2": lambda a, x, y: a.flow({y: y**2}),
    "rate of 'y' has no finite value, since there is none for log(-y) at y = 1": (
        lambda a, x, y: a.flow({y: sympy.Max(x, 1) * sympy.log(-y)})
    ),
    "jump of 'y' has no finite value, since there is none for 1/(y - 1) at y = 1": (
        lambda a, x, y: a.at(1, jump={y: x / (y - 1)})
    ),
    "jump of 'y' has no finite value, since no branch": (
        lambda a, x, y: a.at(1, jump={y: sympy.Piecewise((1, x > 5))})
    ),
    "value to emit has no finite value, since there is none for asin(y + 1)": (
        lambda a, x, y: a.at(1, emit={a.output("out"): sympy.asin(y + 1)})
    ),
    "condition of 'high' reaches the edge of its domain, in sqrt(x)": (
        lambda a, x, y: a.when(sympy.sqrt(x) > 5, stop=True, name="high")
    ),
    "condition of 'high' has no finite value, since there is none for log(y - 1)": (
        lambda a, x, y: a.at(1, only_if=sympy.log(y - 1) > 5, name="high")
    ),
    "rate of the event 'fail' reaches the edge of its domain, in sqrt(x)": (
        lambda a, x, y: a.at_rate(sympy.sqrt(x), name="fail")
    ),
    "initial value of 'z' has no finite value, since there is none for log(p) at p = 0": (
        lambda a, x, y: a.state("z", sympy.log(a.parameter("p", 0)))
    ),
    "there is none for 1/(y - 1) at y = 1": lambda a, x, y: a.every(1 / (y - 1)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_error_shows_the_part_at_fault(simulate, message):
    a = ha.Aggregate("a")
    x, y = a.state("x", 2), a.state("y", 1)
    a.flow({x: -1})
    MISTAKES[message](a, x, y)
    with pytest.raises(ha.SimulationError) as caught:
        simulate(a, until=3, seed=1)
    assert message in str(caught.value)


def test_error_names_the_linked_aggregate_that_is_at_fault(simulate):
    source, sink = ha.Aggregate("source"), ha.Aggregate("sink")
    x = source.state("x", 1)
    source.flow({x: -1})
    source.output("out", value=x)
    sink.flow({sink.state("y", 0): sympy.sqrt(sink.input("in", continuous=True))})
    pair = ha.Scheme("pair")
    pair.connect(pair.add(source, "first")["out"], pair.add(sink, "second")["in"])
    with pytest.raises(ha.SimulationError, match=r"in 'second': .* rate of 'y'"):
        simulate(pair, until=2)


def test_fault_of_our_own_is_not_blamed_on_a_formula(simulate, decay, monkeypatch):
    monkeypatch.setattr(SolverSegments, "_covering", lambda *_: ())
    with pytest.raises(ha.SimulationError, match=r"ValueError.* fault of hybridagg"):
        simulate(decay, until=1, method="RK45")


@pytest.mark.parametrize(
    "formula",
    [
        lambda n, m: 1 if n == 0 else 0,
        lambda n, m: n != 0 and m < 5,
        lambda n, m: 2 if n == m else 1,
        lambda n, m: 1 if n in (0, 1) else 0,
        lambda n, m: int(n == 0),
        lambda n, m: not n == 0,  # noqa: SIM201
    ],
)
def test_truth_of_an_equality_is_refused(formula):
    a = ha.Aggregate("a")
    with pytest.raises(ha.ModelError, match=r"sympy\.Eq"):
        formula(a.state("n", 0), a.state("m", 0))


def test_symbols_are_still_found_in_containers():
    a = ha.Aggregate("a")
    n, m = a.state("n", 0), a.state("m", 0)
    assert m in [n, m]
    assert [n, m].index(m) == 1


def test_direction_of_a_vector_that_vanishes_is_not_said_to_blow_up(simulate):
    a = ha.Aggregate("a")
    u, v = a.state("u", 3), a.state("v", 4)
    a.flow({each: -each / sympy.sqrt(u**2 + v**2) for each in (u, v)})
    with pytest.raises(ha.SimulationError, match=r"rate of '[uv]' has no limit at 0") as caught:
        simulate(a, until=6)
    assert caught.value.time == pytest.approx(5)
