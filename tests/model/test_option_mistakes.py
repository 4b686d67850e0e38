"""Options that do not fit the model are refused before the run starts."""

import math

import pytest

import hybridagg as ha


def test_until_cannot_precede_the_start(simulate, ball):
    with pytest.raises(ha.ModelError, match=r"until.*t0|t0.*until"):
        simulate(ball, until=1, t0=2)


def test_until_cannot_be_nan(simulate, ball):
    with pytest.raises(ha.ModelError, match="until"):
        simulate(ball, until=math.nan)


@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize(("option", "path"), [("parameters", "top"), ("initial", "x")])
def test_override_must_be_finite(simulate, sawtooth, option, path, value):
    with pytest.raises(ha.ModelError, match=rf"\b{path}\b"):
        simulate(sawtooth, until=1, **{option: {path: value}})


def test_override_is_checked_against_the_assumptions(simulate, ball):
    with pytest.raises(ha.ModelError, match="positive"):
        simulate(ball, until=1, parameters={"g": -10})


def test_unknown_parameter_suggests_the_nearest(simulate, clock):
    with pytest.raises(ha.ModelError, match="period"):
        simulate(clock, until=1, parameters={"perod": 2})


def test_unknown_initial_state_suggests_the_nearest(simulate, log):
    with pytest.raises(ha.ModelError, match="digits"):
        simulate(log, until=1, initial={"digts": 2})


def test_unknown_element_in_a_path_suggests_the_nearest(simulate, clock):
    plant = ha.Scheme("plant")
    plant.add(clock, "metronome")
    with pytest.raises(ha.ModelError, match="metronome"):
        simulate(plant, until=1, parameters={"metronom.period": 2})


def test_unknown_input_suggests_the_nearest(simulate, alarm):
    with pytest.raises(ha.ModelError, match="disarm"):
        simulate(alarm, until=1, inputs={"dissarm": [(0.5, 1)]})


def test_input_time_cannot_be_nan(simulate, alarm):
    with pytest.raises(ha.ModelError, match="arm"):
        simulate(alarm, until=1, inputs={"arm": [(math.nan, 1)]})


def test_unknown_method_suggests_the_nearest(simulate, decay):
    with pytest.raises(ha.ModelError, match="Radau"):
        simulate(decay, until=1, method="Radua")
