import math

import pytest
import sympy

import hybridagg as ha


def flask(first=1):
    a = ha.Aggregate("flask")
    return a, a.state("A", first), a.state("B", 0)


def test_reactions_add_to_the_flow_of_every_mode(simulate):
    a, A, B = flask()
    a.modes("open", "closed")
    a.reaction(2 * A, B, 3, name="pairing")
    a.flow({B: 1}, mode="open")
    a.at(1, goto="closed")
    a.reaction(0, B, rate=ha.t)
    final, left = simulate(a, 2).final, 1 / (1 + 2 * 3 * 2)
    expected = {"A": left, "B": (1 - left) / 2 + 1 + 2, "pairing": 3 * left**2}
    assert {name: final[name] for name in expected} == pytest.approx(expected, rel=1e-7)


def test_a_catalyst_and_a_yield_that_is_a_parameter():
    a, A, B = flask(2)
    a.reaction(A, A + a.parameter("burst", 5) * B, 1.5)
    assert dict(ha.simulate(a, 2).final) == {"A": 2, "B": 30}


def test_a_jump_has_the_combinatorial_hazard():
    a, A, B = flask(5)
    a.reaction(3 * A, B, 0.2, kind="jump", name="triple")
    assert ha.simulate(a, 0).final["triple"] == pytest.approx(0.2 * math.comb(5, 3))
    law = ha.analytic.transient(a)
    assert float(law.mean("B").subs(ha.t, 1)) == pytest.approx(1 - math.exp(-2))


@pytest.mark.parametrize("kind", ["jump", "noise"])
def test_births_and_deaths_have_the_poisson_variance(kind):
    a, A, _ = flask(100)
    a.reaction(0, A, 100, kind=kind)
    a.reaction(A, 0, 1, kind=kind)
    a.measure("mean", A)
    a.measure("variance", A, "variance")
    measures = ha.simulate(a, 1000, seed=1, record=False, dt=0.02).measures
    assert measures["mean"] == pytest.approx(100, abs=4 * (200 / 1000) ** 0.5)
    assert measures["variance"] == pytest.approx(100, rel=4 * (2 / 1000) ** 0.5)


def test_noise_conserves_what_the_reaction_does():
    a, A, B = flask(1000)
    a.reaction(2 * A, B, 0.001, kind="noise")
    final = ha.simulate(a, 1, seed=1, dt=0.01).final
    assert final["A"] + 2 * final["B"] == pytest.approx(1000)
    assert 0.01 < abs(final["A"] - 500) < 80


def test_the_description_names_the_reactions():
    a, A, B = flask()
    a.reaction(2 * A, B, a.parameter("k", 1), name="pairing")
    assert "dA/dt = -2*pairing" in str(a.describe())


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda a, A, B: a.reaction(A, B), "either k"),
        (lambda a, A, B: a.reaction(A, B, 1, rate=A), "not both"),
        (lambda a, A, B: a.reaction(A * B, 0, 1), "sum of its states"),
        (lambda a, A, B: a.reaction(A, 1, 1), "sum of its states"),
        (lambda a, A, B: a.reaction(A - B, 0, 1), "other side"),
        (lambda a, A, B: a.reaction(sympy.sqrt(A), B, 1), "sum of its states"),
        (lambda a, A, B: a.reaction(A / 2, B, 1, kind="jump"), "whole molecules"),
        (lambda a, A, B: a.reaction(A, B, 1, kind="jumps"), "Did you mean 'jump'"),
        (lambda a, A, B: a.reaction(A, B, 1, name="A"), "already uses the name"),
    ],
)
def test_mistakes_are_named(declare, message):
    with pytest.raises(ha.ModelError, match=message):
        declare(*flask())
