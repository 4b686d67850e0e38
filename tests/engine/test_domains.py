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
