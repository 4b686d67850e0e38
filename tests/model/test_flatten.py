"""A flattened scheme has one level, the same paths and the same runs."""

import numpy as np
import pandas as pd
import pytest

import hybridagg as ha


@pytest.fixture
def town():
    """Three levels, with a draw in every place that can hold one."""
    town, house, floor = ha.Scheme("town"), ha.Scheme("house"), ha.Scheme("floor")
    climate = town.parameter("climate", ha.uniform(1, 2))
    size = house.parameter("size", ha.uniform(1, 2))
    base = floor.parameter("base", ha.uniform(1, 2))
    power = floor.parameter("power", base + ha.uniform(1, 2), positive=True)
    gains = floor.parameter("gains", [1, ha.uniform()])

    room = ha.Aggregate("room")
    a = room.parameter("a", ha.uniform(1, 2))
    x, y = room.state("x", 0), room.state("y", a)
    room.flow({x: a * power + climate * size + gains[1]})
    room.every(ha.exponential(3), jump={y: y + ha.normal()}, emit={room.output("out"): x})

    shared = ha.uniform()
    rooms = floor.add_many(room, 3, x=ha.normal() + shared, y=shared * base)
    floor.add(room, "hall")
    floor.connect_many(rooms["out"], floor.output("out", many=True), delay=[0, 0.1, 0.2])
    given = {"room[1].a": size * ha.uniform(), "room[*].x": ha.normal(), "room[2].y": [4, 5]}
    floors = house.add_many(floor, 2, base=size + ha.uniform(), **given)
    house.connect_many(floors["out"], house.output("out", many=True), delay=0.2)
    given = {"floor[*].power": ha.uniform(3, 4), "floor[*].room[0].a": ha.uniform(), "size": [2, 3]}
    houses = town.add_many(house, 2, **given)
    town.add(house, "inn", **{"floor[0].room[*].a": 7})
    town.connect_many(houses["out"], town.output("out", many=True))
    return town


def assert_same_runs(first, second, simulate=ha.simulate, **options):
    one, other = (simulate(model, until=2, seed=5, **options) for model in (first, second))
    pd.testing.assert_series_equal(one.at(2), other.at(2), check_exact=True)
    pd.testing.assert_frame_equal(one.events, other.events, check_exact=True)
    pd.testing.assert_frame_equal(one.outputs, other.outputs, check_exact=True)


def test_only_aggregates_are_left(town):
    members = town.flatten().members
    assert all(isinstance(member.model, ha.Aggregate) for member in members.values())
    assert list(members)[:3] == [
        "house[0].floor[0].room",
        "house[0].floor[0].hall",
        "house[0].floor[1].room",
    ]


def test_every_draw_keeps_its_value(town, simulate):
    assert_same_runs(town, town.flatten(), simulate)


def test_flattening_twice_changes_nothing(town):
    assert_same_runs(town, town.flatten().flatten())


def test_flattened_scheme_is_an_element_like_the_original(town):
    lands = [ha.Scheme("land"), ha.Scheme("land")]
    for land, inner in zip(lands, [town, town.flatten()], strict=True):
        land.add_many(inner, 2, "town", **{"inn.floor[1].room[2].x": ha.normal(), "inn.size": 4})
    assert_same_runs(*lands)
    assert_same_runs(lands[0], lands[1].flatten())


def test_run_sets_inner_parameters_by_the_same_paths(town):
    parameters = {"climate": 3, "inn.floor[1].base": 9, "house[*].floor[*].room[*].a": 2}
    assert_same_runs(town, town.flatten(), parameters=parameters)


def test_original_is_left_alone(town, clock):
    before = str(town.describe())
    flat = town.flatten()
    flat.add(clock)
    flat.parameter("more", 1)
    assert str(town.describe()) == before
    assert flat.symbol("climate") == town.symbol("climate")


def test_contact_of_the_original_is_refused(clock, log):
    inner, outer = ha.Scheme("inner"), ha.Scheme("outer")
    inner.connect(inner.add(clock)["out"], inner.output("out"))
    element, flat = outer.add(inner), outer.flatten()
    with pytest.raises(ha.ModelError, match="not in this copy"):
        flat.connect(element["out"], flat.add(log)["in"])


def test_delays_add_as_fractions_and_the_later_attachment_wins(clock):
    inner, outer = ha.Scheme("inner"), ha.Scheme("outer")
    inner.connect(inner.add(clock)["out"], inner.output("out"), 0.1, {"u": 1, "w": 2})
    outer.connect(outer.add(inner)["out"], outer.output("out"), 0.2, {"w": 3})
    keywords = {"delay": 0.3, "attach": {"u": 1, "w": 3}}
    assert outer.flatten().coupling().loc[0, 1] == (1, 1, keywords)


def test_two_ways_from_one_output_to_one_element_both_stay(clock, log):
    inner, outer = ha.Scheme("inner"), ha.Scheme("outer")
    source = inner.add(clock)
    for name in "ab":
        inner.connect(source["out"], inner.output(name))
    element, reader = outer.add(inner), outer.add(log)
    for name in "ab":
        outer.connect(element[name], reader["in"])
    assert ha.simulate(outer.flatten(), until=1).final["log.digits"] == 11


def test_continuous_link_through_levels_still_links():
    ramp, tank = ha.Aggregate("ramp"), ha.Aggregate("tank")
    ramp.output("y", value=ha.t)
    tank.flow({tank.state("x", 0): tank.input("u", continuous=True)})
    inner, outer = ha.Scheme("inner"), ha.Scheme("outer")
    inner.connect(inner.input("u"), inner.add(tank)["u"])
    outer.connect(outer.add(ramp)["y"], outer.add(inner)["u"])
    assert ha.simulate(outer.flatten(), until=2).final["inner.tank.x"] == pytest.approx(2)


def test_many_instances_and_channels_stay_arrays(relay):
    inner, outer = ha.Scheme("inner"), ha.Scheme("outer")
    cells, i = inner.add_many(relay, 50_000), np.arange(50_000)
    inner.connect_many(cells["out"], cells["in"], i, i[::-1], delay=1)
    outer.add_many(inner, 2)
    flat = outer.flatten()
    assert (len(flat.members), len(flat.channels.bundles()), len(flat.channels)) == (2, 2, 100_000)


def test_empty_scheme_flattens():
    assert ha.Scheme("void").flatten().members == {}
