"""Declarations that meet an earlier one, or come in the wrong shape."""

import pytest

import hybridagg as ha


def test_unnamed_reaction_shares_its_noise_with_no_named_one():
    flask = ha.Aggregate("flask")
    a, b = flask.state("a", 0), flask.state("b", 0)
    flask.reaction(0, a, 1, kind="noise")
    flask.reaction(0, b, 1, kind="noise", name="reaction_1")
    final = ha.simulate(flask, until=1, seed=1).final
    assert abs(final["a"] - final["b"]) > 1e-6


def test_refused_reaction_leaves_its_name_free():
    flask = ha.Aggregate("flask")
    a = flask.state("a", 0)
    flask.at(1, name="birth")
    with pytest.raises(ha.ModelError, match="already uses the name 'birth' for an event"):
        flask.reaction(0, a, 1, kind="jump", name="birth")
    assert flask.define("birth", a) is a


def test_noise_that_is_no_dict_is_shown_the_form():
    drift = ha.Aggregate("drift")
    with pytest.raises(ha.ModelError, match=r"give each noise in a dict, \{state: formula\}"):
        drift.flow({drift.state("x", 0): 1}, noise=0.3)


def test_continuous_output_with_the_name_of_a_measure_is_a_clash():
    tank = ha.Aggregate("tank")
    level = tank.state("level", 0)
    tank.measure("mean", level)
    with pytest.raises(ha.ModelError, match="already uses the name 'mean' for its measure"):
        tank.output("mean", value=level)
