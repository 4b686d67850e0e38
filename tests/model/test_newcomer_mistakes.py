"""Habits from plain Python and from `solve_ivp` are answered with what to write instead."""

import math

import pytest
import sympy

import hybridagg as ha


def test_math_function_of_a_symbol_points_to_sympy(decay):
    with pytest.raises(TypeError, match=r"sympy\.sin"):
        math.sin(decay.symbol("x"))


def test_mode_compared_with_its_name_cannot_vanish_from_a_conjunction(decay):
    decay.modes("on", "off")
    with pytest.raises(ha.ModelError, match="in_mode"):
        decay.when((decay.mode != "on") & (decay.symbol("x") > 1))


def test_text_as_a_state_points_to_modes(decay):
    with pytest.raises(ha.ModelError, match=r"modes\(\)"):
        decay.state("valve", "open")


def test_text_as_a_measure_points_to_symbols(decay):
    with pytest.raises(ha.ModelError, match="symbols"):
        decay.measure("mean", "x")


def test_function_as_a_formula_points_to_ha_function(decay):
    with pytest.raises(ha.ModelError, match=r"ha\.function"):
        decay.flow({decay.symbol("n"): lambda t: 1})


def test_equation_as_a_jump_points_to_a_dict(decay):
    with pytest.raises(ha.ModelError, match="dict"):
        decay.at(1, jump=sympy.Eq(decay.symbol("x"), 0))


def test_output_is_shown_by_its_name(decay):
    with pytest.raises(ha.ModelError, match="not <Output 'alarm' of 'decay'>"):
        decay.at(1, emit=decay.output("alarm"))


def test_symbol_as_a_path_is_shown_in_quotes(decay):
    with pytest.raises(ha.ModelError, match="'k', in quotes"):
        ha.simulate(decay, until=1, parameters={decay.symbol("k"): 2})


@pytest.mark.parametrize(
    ("keyword", "remedy"), [("t_eval", r"run\.at"), ("y0", "initial="), ("k", "'parameters'")]
)
def test_stray_keyword_points_to_its_place(decay, keyword, remedy):
    with pytest.raises(ha.ModelError, match=remedy):
        ha.simulate(decay, until=1, **{keyword: 1})
