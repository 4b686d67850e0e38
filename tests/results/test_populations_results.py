"""What a run, a file, a plot and a description show of a population."""

import math

import numpy as np
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture(scope="module")
def family():
    """Each has a child at the age of 2 and dies at 3, so member k lives from 2k to 2k + 3."""
    person = ha.Aggregate("person")
    age = person.state("age", 0)
    person.flow({age: 1})
    person.modes("young", "old")
    person.define("year", ha.t)
    person.measure("mean age", age)
    person.after(2, emit={person.output("child"): 1}, goto="old", name="bear")
    person.when(age >= 3, remove=True, name="die")
    town = ha.Scheme("town")
    people = town.add_population(person, 1)
    town.connect(people["child"], people.new)
    return town


@pytest.fixture(params=["fresh", "loaded"])
def run(request, family, tmp_path):
    run = ha.simulate(family, 6.5)
    run.save(tmp_path / "run.npz")
    return run if request.param == "fresh" else ha.load(tmp_path / "run.npz")


def test_members_are_listed_with_their_lives_and_parents(run):
    members = run.members("person")
    assert members["created"].tolist() == [0, 2, 4, 6]
    assert members["removed"].fillna(-1).tolist() == [3, 5, -1, -1]
    assert members["parent"].fillna(-1).tolist() == [-1, 0, 1, 2]


def test_star_is_for_the_living_and_an_id_for_anyone(run):
    assert run.final["person[*].age"].to_dict() == {"person[2].age": 2.5, "person[3].age": 0.5}
    assert (run.final["person[1].age"], run.final["person[1].year"]) == (3, 5)
    assert run.measures["person[0:].mean age"].tolist() == approx([1.5, 1.5, 1.25, 0.25])
    assert "person[3].age" in list(run.final) and "person[0].age" not in list(run.final)
    assert (run.counts["person.bear"], run.counts["person[3].bear"], run.n_events) == (3, 0, 5)


def test_state_exists_only_during_a_life(run):
    assert run.at(4.5, paths="person[*].age").to_dict() == {
        "person[1].age": 2.5,
        "person[2].age": 0.5,
    }
    ages = run.at([1, 2, 4, 5], paths="person[1].age")["person[1].age"]
    assert ages.tolist() == approx([math.nan, 0, 2, math.nan], nan_ok=True)
    assert run.at(5, "left")["person[1].age"] == 3
    path = run.trajectory("person[1].age")
    assert (path.index[0], path.index[-1]) == (2, 5) and np.allclose(path, path.index - 2)


def test_events_and_signals_name_their_members(run):
    deaths = run.events[run.events["event"] == "die"]
    assert deaths["aggregate"].tolist() == ["person[0]", "person[1]"]
    assert run.event_times("person.die").tolist() == run.event_times("person[*].die").tolist()
    assert run.event_times("person[1].die").tolist() == [5]
    assert run.signals("person[*].child")["contact"].tolist() == [
        f"person[{k}].child" for k in range(3)
    ]
    assert run.signals("person.new")["t"].tolist() == [2, 4, 6]


def test_plots_draw_each_member_over_its_life(run):
    lines = run.plot("person[*].age", events=False).get_lines()
    assert [(np.nanmin(x.get_xdata()), np.nanmax(x.get_xdata())) for x in lines] == [
        (0, 3),
        (2, 5),
        (4, 6.5),
        (6, 6.5),
    ]
    lives = run.plot_lineage("person").collections[0].get_segments()
    assert [each[:, 0].tolist() for each in lives] == [[0, 3], [2, 5], [4, 6.5], [6, 6.5]]
    assert len(run.plot_modes().get_yticks()) == 4
    assert run.plot_events("person.die").get_lines()[0].get_xdata().tolist() == [3, 5]
    assert run.plot().has_data() and run.plot_events().has_data()


def test_without_a_record_only_the_living_and_the_totals_are_known(family):
    run = ha.simulate(family, 6.5, record=False)
    assert (run.final["person[2].age"], run.counts["person.die"]) == (2.5, 2)
    with pytest.raises(KeyError, match="has left and was not recorded"):
        run.final["person[0].age"]
    with pytest.raises(ha.ModelError, match="record=True"):
        run.members("person")


@pytest.mark.parametrize("record", ["events", ["person"], ["person.die"], ["person[*].age"]])
def test_partial_record_keeps_the_members(family, record):
    run = ha.simulate(family, 6.5, record=record)
    assert run.event_times("person.die").tolist() == [3, 5]
    assert len(run.members("person")) == 4


def test_population_that_never_had_a_member_is_empty_but_checks_names(family):
    town = ha.Scheme("town")
    town.add_population(family.members["person"].model)
    run = ha.simulate(town, 1)
    assert run.final["person[*].age"].sum() == len(run.members("person")) == 0
    assert run.at(1, paths="person[*].age").empty and not len(run.event_times("person[*].die"))
    with pytest.raises(KeyError, match="Did you mean 'age'"):
        run.final["person[*].agee"]


def test_description_and_diagram_show_the_population(family):
    text = str(family.describe())
    assert "a population, at first 1 × person" in text and "leaves its population" in text
    assert "person.new ← person[*].child" in text
    assert "person × count" in family.draw().source
    with pytest.raises(ha.ModelError, match="describe"):
        family.coupling()
