"""Contacts, fields and channels, and the messages exchanged with the environment."""

import math

import pandas as pd
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture
def till():
    """Charges for each order, at half price from ten units up, and ignores empty ones."""
    till = ha.Aggregate("till")
    takings = till.state("takings", 0)
    order = till.input("order", fields=["units", "price"])
    receipt = till.output("receipt", fields=["paid", "total"])
    for name, least, share in [("wholesale", 10, 0.5), ("retail", 1, 1)]:
        paid = share * order["units"] * order["price"]
        till.on(
            order,
            only_if=order["units"] >= least,
            jump={takings: takings + paid},
            emit={receipt: {"total": ha.new(takings), "paid": paid}},
            name=name,
        )
    return till


def orders(*units):
    return {"order": [(t, {"price": 3, "units": n}) for t, n in enumerate(units, start=1)]}


def test_first_on_that_applies_takes_the_signal(simulate, till):
    run = simulate(till, until=5, inputs=orders(2, 20))
    assert list(run.events["event"]) == ["retail", "wholesale"]
    assert list(run.outputs["value"]) == [{"paid": 6, "total": 6}, {"paid": 30, "total": 36}]
    assert run.dropped == 0


def test_signal_that_no_on_takes_is_counted_as_dropped(simulate, till):
    run = simulate(till, until=5, inputs=orders(0, 2, 0))
    assert run.dropped == 2
    assert run.final["takings"] == 6


def test_signal_outside_the_mode_of_its_on_is_dropped(simulate, alarm):
    run = simulate(alarm, until=5, inputs={"disarm": [(1, 0), (3, 0)], "arm": [(2, 9)]})
    assert run.dropped == 1
    assert list(run.event_times("cancel")) == [3]


def test_fields_are_matched_by_name_along_a_channel(simulate, till):
    buyer = ha.Aggregate("buyer")
    order = buyer.output("order", fields=["price", "units"])
    buyer.every(1, emit={order: {"price": 20, "units": ha.t}})
    market = ha.Scheme("market")
    market.connect(market.add(buyer, "buyer")["order"], market.add(till, "till")["order"])
    run = simulate(market, until=3)
    assert (run.counts["till.retail"], run.counts["till.wholesale"]) == (3, 0)
    assert run.final["till.takings"] == 120


def test_index_numbers_the_channels_of_a_many_input_by_their_senders_paths(simulate, clock):
    board = ha.Aggregate("board")
    call = board.input("call", many=True)
    board.on(call, emit={board.output("line"): call.index})
    hotel = ha.Scheme("hotel")
    desk = hotel.add(board, "desk")
    for room in reversed(list(hotel.add_many(clock, 3, "room", period=[4, 5, 3]))):
        hotel.connect(room["out"], desk["call"])
    hotel.connect(desk["line"], hotel.output("line"))
    assert list(simulate(hotel, until=5).outputs["value"]) == [2, 0, 1]


def test_output_reaches_every_element_it_is_wired_to(simulate, clock, log):
    scheme = ha.Scheme("scheme")
    source = scheme.add(clock, "source", value=4)
    for book in scheme.add_many(log, 3, "book"):
        scheme.connect(source["out"], book["in"])
    run = simulate(scheme, until=2)
    assert [run.final[f"book[{i}].digits"] for i in range(3)] == [44, 44, 44]


def test_input_cuts_a_flow_short_and_moves_the_next_event(simulate):
    body = ha.Aggregate("body")
    x = body.state("x", 2)
    dose = body.input("dose")
    body.flow({x: -x})
    body.on(dose, jump={x: x + dose})
    body.crossing(x - 1, direction=-1, name="worn off")
    run = simulate(body, until=3, inputs={"dose": [(0.5, 1)]})
    peak = 2 * math.exp(-0.5) + 1
    assert run.event_times("worn off") == approx([0.5 + math.log(peak)], abs=1e-7)
    assert run.final["x"] == approx(peak * math.exp(-2.5), rel=1e-7)


def test_x_message_comes_in_and_y_message_goes_out(simulate, relay):
    run = simulate(relay, until=3, parameters={"gain": 2}, inputs={"in": [(0, 5), (3, 6), (4, 7)]})
    assert run.inputs.to_dict("list") == {"t": [0, 3], "contact": ["in", "in"], "value": [5, 6]}
    assert run.outputs.to_dict("list") == {
        "t": [0, 3],
        "contact": ["out", "out"],
        "value": [10, 12],
    }


def test_x_message_can_be_a_table(simulate, alarm):
    table = pd.DataFrame({"t": [1, 2, 5], "contact": ["arm", "disarm", "arm"], "value": [3, 0, 2]})
    assert list(simulate(alarm, until=10, inputs=table).event_times("ring")) == [7]


def test_recorded_x_message_replays_the_run(simulate, till):
    recorded = simulate(till, until=5, inputs=orders(2, 20)).inputs
    assert simulate(till, until=5, inputs=recorded).final["takings"] == 36
