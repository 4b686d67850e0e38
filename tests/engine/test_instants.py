"""What happens within one instant: own events, then signals, in rounds, and late events last."""

import itertools

import pytest

import hybridagg as ha


def test_own_events_fire_by_priority_then_declaration_and_are_checked_anew(simulate):
    desk = ha.Aggregate("desk")
    flag, ticket = desk.state("flag", 0), desk.state("ticket", 1)
    desk.at(1, priority=9, late=True, name="late")
    desk.at(1, priority=-1, name="humble")
    desk.at(1, jump={flag: 1, ticket: 0}, name="first")
    desk.at(1, only_if=ticket > 0, name="overtaken")
    desk.at(1, name="second")
    desk.when(flag > 0, jump={flag: 0}, priority=1, name="provoked")
    desk.at(1, priority=2, name="urgent")
    order = list(simulate(desk, until=2).events["event"])
    assert order == ["urgent", "first", "provoked", "second", "humble", "late"]


@pytest.fixture
def fibonacci():
    pair = ha.Aggregate("fibonacci")
    a, b = pair.state("a", 1), pair.state("b", 2)
    before, after = pair.output("before"), pair.output("after")
    pair.every(1, jump={a: b, b: a + b}, emit={before: b, after: ha.new(b)})
    return pair


def test_every_right_hand_side_reads_the_state_before_the_jump(simulate, fibonacci):
    run = simulate(fibonacci, until=4)
    assert (run.final["a"], run.final["b"]) == (8, 13)


def test_output_reads_the_state_before_the_jump_unless_it_asks_for_new(simulate, fibonacci):
    run = simulate(fibonacci, until=4)
    assert list(run.signals("before")["value"]) == [2, 3, 5, 8]
    assert list(run.signals("after")["value"]) == [3, 5, 8, 13]


def test_receiver_fires_what_becomes_due_after_each_of_five_signals(simulate, clock):
    counter = ha.Aggregate("counter")
    n = counter.state("n", 0)
    counter.on(counter.input("tick", many=True), jump={n: n + 1}, name="count")
    counter.when(n >= 3, jump={n: 0}, name="wrap")
    scheme = ha.Scheme("scheme")
    receiver = scheme.add(counter, "counter")
    for sender in scheme.add_many(clock, 5, "clock"):
        scheme.connect(sender["out"], receiver["tick"])
    run = simulate(scheme, until=1)
    assert run.final["counter.n"] == 2
    fired = run.events[run.events["aggregate"] == "counter"]
    assert list(fired["event"]) == ["count", "count", "count", "wrap", "count", "count"]


def test_signals_are_taken_in_the_order_of_the_input_contacts(simulate, clock, alarm):
    scheme = ha.Scheme("scheme")
    bell = scheme.add(alarm, "bell")
    for sender, contact in [("a", "adjust"), ("b", "disarm"), ("c", "arm")]:
        scheme.connect(scheme.add(clock, sender)["out"], bell[contact])
    events = simulate(scheme, until=1).events
    assert list(events[events["aggregate"] == "bell"]["event"]) == ["set", "cancel", "change"]


def test_fan_in_follows_the_senders_paths_whatever_the_order_of_add_and_connect(
    simulate, clock, log
):
    values = {"a": 3, "b": 1, "c": 2}
    for added, connected in itertools.product(itertools.permutations(values), ["abc", "cab"]):
        scheme = ha.Scheme("scheme")
        senders = {name: scheme.add(clock, name, value=values[name]) for name in added}
        book = scheme.add(log, "book")
        for name in connected:
            scheme.connect(senders[name]["out"], book["in"])
        assert simulate(scheme, until=1).final["book.digits"] == 312, (added, connected)


def test_signals_on_one_channel_keep_the_order_of_emission(simulate, relay, log):
    scheme = ha.Scheme("scheme")
    wire, book = scheme.add(relay, "wire"), scheme.add(log, "book")
    scheme.connect(scheme.input("keys"), wire["in"])
    scheme.connect(wire["out"], book["in"])
    run = simulate(scheme, until=1, inputs={"keys": [(1, 3), (1, 1), (1, 2)]})
    assert run.final["book.digits"] == 312


def test_what_a_receiver_emits_belongs_to_the_next_round(simulate, clock, relay, log):
    scheme = ha.Scheme("scheme")
    source, book = scheme.add(clock, "c"), scheme.add(log, "book")
    double, treble = scheme.add(relay, "b", gain=2), scheme.add(relay, "a", gain=3)
    scheme.connect(source["out"], double["in"])
    scheme.connect(double["out"], treble["in"])
    for sender in (treble, double, source):
        scheme.connect(sender["out"], book["in"])
    run = simulate(scheme, until=2)
    assert run.final["book.digits"] == 126126
    events = run.events
    assert list(events[events["event"] == "tick"]["round"]) == [0, 0]
    assert list(events[events["event"] == "write"]["round"]) == [0, 1, 2, 0, 1, 2]


def test_inputs_arrive_in_the_first_round_after_the_receivers_own_events(simulate, alarm):
    run = simulate(alarm, until=10, inputs={"arm": [(1, 2), (3, 4)]})
    tie = run.events[run.events["t"] == 3]
    assert list(tie["event"]) == ["ring", "set"]
    assert list(tie["round"]) == [0, 0]


def test_late_event_sees_every_signal_of_the_instant_and_the_rounds_go_on(
    simulate, clock, relay, log
):
    sampler = ha.Aggregate("sampler")
    held = sampler.state("held", 1)
    signal, out = sampler.input("in"), sampler.output("out")
    sampler.on(signal, jump={held: signal})
    sampler.at(1, emit={out: held}, late=True)
    sampler.at(1, emit={out: held})
    scheme = ha.Scheme("scheme")
    chain = [
        scheme.add(clock, "source", value=7),
        *scheme.add_many(relay, 3, "wire"),
        scheme.add(sampler, "sampler"),
        scheme.add(log, "book"),
    ]
    for sender, receiver in itertools.pairwise(chain):
        scheme.connect(sender["out"], receiver["in"])
    assert simulate(scheme, until=1).final["book.digits"] == 17


def test_stop_lets_the_instant_finish(simulate, fuse, clock, relay, log):
    scheme = ha.Scheme("scheme")
    chain = [scheme.add(fuse, "fuse"), scheme.add(relay, "wire"), scheme.add(log, "book")]
    for sender, receiver in itertools.pairwise(chain):
        scheme.connect(sender["out"], receiver["in"])
    scheme.add(clock, "witness", period=0.5)
    run = simulate(scheme, until=5)
    assert (run.status, run.t_end) == ("stopped", 1)
    assert run.final["book.digits"] == 7
    assert list(run.event_times("witness.tick")) == [0.5, 1]


def test_relays_that_answer_each_other_for_ever_raise_zeno_error(simulate, relay):
    scheme = ha.Scheme("scheme")
    ping, pong = scheme.add(relay, "ping"), scheme.add(relay, "pong")
    scheme.connect(scheme.input("serve"), ping["in"])
    scheme.connect(ping["out"], pong["in"])
    scheme.connect(pong["out"], ping["in"])
    with pytest.raises(ha.ZenoError, match="forward") as error:
        simulate(scheme, until=2, inputs={"serve": [(1, 1)]}, record=False)
    assert error.value.time == 1
