"""Formulas whose parts do not behave as their shape suggests."""

import numpy as np
import pytest
import sympy

import hybridagg as ha


def test_history_is_kept_for_a_delay_that_is_a_power_of_a_fraction(simulate):
    a = ha.Aggregate("a")
    x, seen = a.state("x", 0), a.state("seen", 0)
    a.flow({x: sympy.cos(ha.t)})
    delay = 50 * 0.01 ** (sympy.Rational(1, 9) + abs(sympy.tanh(ha.t - 47)))
    a.at(47, jump={seen: ha.past(x, delay)})
    then = 47 - float(delay.subs(ha.t, 47))
    assert simulate(a, 47).final["seen"] == pytest.approx(np.sin(then), abs=1e-7)


def test_power_of_a_switch_that_is_zero_on_its_other_side(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: (1 + sympy.sign(x)) ** (1 + ha.t)})
    assert simulate(a, 1).final["x"] == pytest.approx(1 + 2 / np.log(2))


def test_switch_with_no_real_value_on_one_side_is_refused():
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: (sympy.sign(x) + 0.5) ** 1.5})
    with pytest.raises(ha.ModelError, match="not a real number"):
        ha.simulate(a, 1)


@pytest.mark.parametrize(
    ("condition", "share"),
    [
        (lambda v: 1 / v > 2, 4 / 3),
        (lambda v: (v > 0.5) & (sympy.log(v) < np.log(0.75) / 2), 1 / 3),
    ],
)
def test_condition_on_a_part_that_is_zero_for_a_while(simulate, condition, share):
    a = ha.Aggregate("a")
    holds = condition(sympy.Max(sympy.sin(ha.t), 0))
    a.flow({a.state("time", 0): sympy.Piecewise((1, holds), (0, True))})
    assert simulate(a, 2 * np.pi).final["time"] == pytest.approx(share * np.pi)


@pytest.mark.parametrize(("is_state", "cause"), [(True, "branch that is 0"), (False, r"log\(0\)")])
def test_condition_fails_only_once_it_has_no_value(simulate, is_state, cause):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    left = 1 - (x if is_state else ha.t)
    a.flow({x: sympy.Piecewise((1, sympy.log(sympy.Max(left, 0)) < 1), (2, True))})
    assert simulate(a, 0.9).final["x"] == pytest.approx(0.9)
    with pytest.raises(ha.SimulationError, match=rf"t=2 .* {cause}"):
        simulate(a, 3, t0=2, initial={"x": 2})
