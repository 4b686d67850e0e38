"""Wiring that breaks the rules of an A-scheme is refused when it is made."""

import pytest

import hybridagg as ha


@pytest.fixture
def plant():
    return ha.Scheme("plant")


def test_second_channel_into_an_input_suggests_many(plant, clock, alarm):
    first, second = plant.add(clock, "first"), plant.add(clock, "second")
    bell = plant.add(alarm, "bell")
    plant.connect(first["out"], bell["arm"])
    with pytest.raises(ha.ModelError, match="many=True") as error:
        plant.connect(second["out"], bell["arm"])
    error.match(r"bell\.arm")
    error.match(r"first\.out")


def test_output_cannot_feed_two_inputs_of_one_element(plant, clock, alarm):
    source, bell = plant.add(clock, "source"), plant.add(alarm, "bell")
    plant.connect(source["out"], bell["arm"])
    with pytest.raises(ha.ModelError, match=r"source\.out"):
        plant.connect(source["out"], bell["adjust"])


def test_output_cannot_feed_a_many_input_twice(plant, clock, log):
    source, book = plant.add(clock, "source"), plant.add(log, "book")
    plant.connect(source["out"], book["in"])
    with pytest.raises(ha.ModelError, match=r"source\.out"):
        plant.connect(source["out"], book["in"])


def test_channel_cannot_run_from_an_input_to_an_output(plant, clock, log):
    source, book = plant.add(clock, "source"), plant.add(log, "book")
    with pytest.raises(ha.ModelError, match=r"input|output"):
        plant.connect(book["in"], source["out"])


def test_channel_cannot_reach_into_another_scheme(plant, clock, log):
    source = plant.add(clock, "source")
    book = ha.Scheme("office").add(log, "book")
    with pytest.raises(ha.ModelError, match="book"):
        plant.connect(source["out"], book["in"])


def test_contacts_whose_fields_do_not_fit_are_refused(plant):
    shop, scales = ha.Aggregate("shop"), ha.Aggregate("scales")
    shop.output("parcel", fields=["price"])
    scales.input("parcel", fields=["weight"])
    sender, receiver = plant.add(shop, "shop"), plant.add(scales, "scales")
    with pytest.raises(ha.ModelError, match="weight"):
        plant.connect(sender["parcel"], receiver["parcel"])


def test_unknown_contact_suggests_the_nearest(plant, alarm):
    bell = plant.add(alarm, "bell")
    with pytest.raises(ha.ModelError, match="disarm"):
        bell["dissarm"]


def test_unknown_override_suggests_the_nearest(plant, clock):
    with pytest.raises(ha.ModelError, match="period"):
        plant.add(clock, "source", perod=2)


def test_override_needs_one_value_for_each_instance(plant, clock):
    with pytest.raises(ha.ModelError, match="period"):
        plant.add_many(clock, 3, "source", period=[1, 2])


def test_two_elements_cannot_share_a_name(plant, clock, log):
    plant.add(clock, "unit")
    with pytest.raises(ha.ModelError, match="unit"):
        plant.add(log, "unit")


def test_scheme_cannot_contain_itself(plant):
    with pytest.raises(ha.ModelError, match="itself"):
        plant.add(plant, "inner")


def test_scheme_cannot_contain_itself_through_others(plant):
    shop, cell = ha.Scheme("shop"), ha.Scheme("cell")
    plant.add(shop, "shop")
    shop.add(cell, "cell")
    with pytest.raises(ha.ModelError, match="itself"):
        cell.add(plant, "plant")
