"""A mistake in an aggregate is refused where it is made, with the way to mend it."""

import math

import pytest
import sympy

import hybridagg as ha


@pytest.fixture
def tank():
    return ha.Aggregate("tank")


def test_python_equality_is_refused_in_favour_of_eq(tank):
    n = tank.state("n", 0)
    with pytest.raises(ha.ModelError, match="Eq"):
        tank.when(n == 0, jump={n: 1})


def test_python_inequality_cannot_vanish_from_a_conjunction(tank):
    n, x = tank.state("n", 0), tank.state("x", 0)
    with pytest.raises(ha.ModelError, match="Ne"):
        tank.when((n != 0) & (x > 1), jump={x: 0})


def test_python_equality_is_refused_in_only_if(tank):
    n = tank.state("n", 0)
    with pytest.raises(ha.ModelError, match="Eq"):
        tank.every(1, only_if=n == 0, jump={n: 1})


def test_symbol_of_another_aggregate_is_refused_though_its_name_fits(tank):
    level = tank.state("level", 0)
    foreign = ha.Aggregate("cistern").state("level", 0)
    with pytest.raises(ha.ModelError, match="cistern"):
        tank.flow({level: -foreign})


def test_stray_sympy_symbol_is_refused(tank):
    level = tank.state("level", 0)
    with pytest.raises(ha.ModelError, match="leak") as error:
        tank.flow({level: -sympy.Symbol("leak") * level})
    error.match("parameter|state")


def test_parameter_cannot_jump(tank):
    area = tank.parameter("area", 1)
    with pytest.raises(ha.ModelError, match="area") as error:
        tank.at(1, jump={area: 2})
    error.match("state")


def test_parameter_cannot_flow(tank):
    area = tank.parameter("area", 1)
    with pytest.raises(ha.ModelError, match="area"):
        tank.flow({area: 1})


@pytest.mark.parametrize("option", ["mode", "goto"])
def test_unknown_mode_of_an_event_suggests_the_nearest(tank, option):
    tank.modes("filling", "draining")
    with pytest.raises(ha.ModelError, match="draining"):
        tank.at(1, **{option: "drainig"})


def test_unknown_mode_of_a_flow_suggests_the_nearest(tank):
    level = tank.state("level", 0)
    tank.modes("filling", "draining")
    with pytest.raises(ha.ModelError, match="draining"):
        tank.flow({level: -1}, mode="drainig")


@pytest.mark.parametrize(
    "declare",
    [
        lambda tank: tank.state("level", 1),
        lambda tank: tank.parameter("level", 1),
        lambda tank: tank.define("level", 2 * ha.t),
    ],
    ids=["state", "parameter", "define"],
)
def test_name_cannot_be_used_twice(tank, declare):
    tank.state("level", 0)
    with pytest.raises(ha.ModelError, match="level"):
        declare(tank)


def test_two_events_cannot_share_a_name(tank):
    level = tank.state("level", 0)
    tank.at(1, jump={level: 1}, name="refill")
    with pytest.raises(ha.ModelError, match="refill"):
        tank.at(2, jump={level: 2}, name="refill")


@pytest.mark.parametrize("name", ["a.b", "a[", "a]", "a*"])
def test_name_cannot_hold_the_punctuation_of_paths(tank, name):
    with pytest.raises(ha.ModelError):
        tank.state(name, 0)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda tank, level, pour: tank.flow({level: pour}),
        lambda tank, level, pour: tank.when(level <= pour, jump={level: 1}),
        lambda tank, level, pour: tank.every(1, jump={level: pour}),
        lambda tank, level, pour: tank.on(tank.input("other"), jump={level: pour}),
    ],
    ids=["flow", "condition", "timer", "another input"],
)
def test_input_cannot_be_read_outside_its_on(tank, misuse):
    level, pour = tank.state("level", 0), tank.input("pour")
    with pytest.raises(ha.ModelError, match="pour") as error:
        misuse(tank, level, pour)
    error.match(r"\bon\b")


def test_unknown_field_suggests_the_nearest(tank):
    delivery = tank.input("delivery", fields=["volume", "price"])
    with pytest.raises(ha.ModelError, match="volume"):
        delivery["volme"]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda tank, level: tank.flow({level: ha.normal(0, 1)}),
        lambda tank, level: tank.at_rate(ha.uniform(1, 2), jump={level: 0}),
        lambda tank, level: tank.when(level >= ha.uniform(1, 2), jump={level: 0}),
    ],
    ids=["flow", "rate", "when"],
)
def test_draw_is_refused_where_it_has_no_moment_to_be_drawn(tank, misuse):
    level = tank.state("level", 0)
    with pytest.raises(ha.ModelError, match=r"draw|random"):
        misuse(tank, level)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("kind", ["parameter", "state"])
def test_declared_value_must_be_finite(tank, kind, value):
    with pytest.raises(ha.ModelError, match="level"):
        getattr(tank, kind)("level", value)
