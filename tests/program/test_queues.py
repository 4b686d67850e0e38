"""Queues keep their order, grow as needed, and have no front while they are empty."""

import numpy as np
import pytest

import hybridagg as ha


@pytest.fixture(scope="module")
def desk():
    """A plain queue and a keyed one, worked by inputs."""
    desk = ha.Aggregate("desk")
    line, ranked = desk.queue("line"), desk.queue("ranked", ["id", "rank"])
    out, best = desk.output("out"), desk.output("best", ["id", "rank"])
    put, enter = desk.input("put"), desk.input("enter", ["id", "rank"])
    desk.on(put, jump={line: line.push(put)})
    desk.on(desk.input("take"), jump={line: line.pop()}, emit={out: line.front})
    desk.on(desk.input("rotate"), jump={line: line.pop().push(line.front)})
    desk.on(desk.input("drop"), jump={line: line.pop()})
    desk.on(desk.input("peek"), emit={out: line.front})
    ask = desk.input("ask")
    desk.on(ask, only_if=line.front >= 0, emit={out: 1})
    desk.on(ask, only_if=line.front < 0, emit={out: -1})
    desk.on(ask, emit={out: 0})
    desk.on(enter, jump={ranked: ranked.push(enter, key=enter["rank"])})
    desk.on(desk.input("call"), jump={ranked: ranked.pop()}, emit={best: ranked.front})
    desk.measure("L", line)
    return desk


def ones(*times):
    return [(time, 1) for time in times]


def sent(run):
    return run.outputs["value"].tolist()


def test_first_in_is_first_out(simulate, desk):
    inputs = {"put": [(1, 30), (2, 10), (4, 20)], "take": ones(3, 5, 6)}
    run = simulate(desk, until=7, inputs=inputs)
    assert sent(run) == [30, 10, 20]
    assert run.at([0.5, 2, 3, 4, 6])["line.length"].tolist() == [0, 2, 1, 2, 0]
    assert run.measures["L"] == 1


def test_pop_and_push_in_one_jump_read_the_old_front(simulate, desk):
    inputs = {"put": [(0, 1), (0, 2), (0, 3)], "rotate": ones(1), "take": ones(2, 3, 4)}
    assert sent(simulate(desk, until=5, inputs=inputs)) == [2, 3, 1]


def test_long_queue_keeps_its_order_while_it_grows_and_wraps(simulate, desk):
    inputs = {"put": [(k // 3, k) for k in range(1500)], "take": ones(*np.arange(1500) + 0.5)}
    assert sent(simulate(desk, until=1500, inputs=inputs)) == list(range(1500))


def test_least_key_comes_first_and_equal_keys_keep_their_order(simulate, desk):
    ranks = np.random.default_rng(1).integers(-5, 5, 300).tolist()
    jobs = [{"id": k, "rank": rank} for k, rank in enumerate(ranks)]
    waiting, expected = [], []
    for time in range(300):
        waiting = sorted(waiting + jobs[2 * time : 2 * time + 2], key=lambda job: job["rank"])
        expected.append(waiting.pop(0))
    inputs = {
        "enter": [(job["id"] // 2, job) for job in jobs],
        "call": ones(*np.arange(300) + 0.5),
    }
    assert sent(simulate(desk, until=300, inputs=inputs)) == expected


def test_every_comparison_on_an_empty_front_is_false(simulate, desk):
    inputs = {"put": [(2, 5), (2, -5)], "drop": ones(4, 6), "ask": ones(1, 3, 5, 7)}
    assert sent(simulate(desk, until=8, inputs=inputs)) == [0, 1, -1, 0]


@pytest.mark.parametrize("contact", ["drop", "peek", "call"])
def test_empty_queue_can_be_neither_popped_nor_read(simulate, desk, contact):
    with pytest.raises(ha.SimulationError, match="empty") as caught:
        simulate(desk, until=5, inputs={"put": ones(1), "take": ones(2), contact: ones(3)})
    assert caught.value.time == 3


def test_pushes_with_and_without_a_key_are_refused():
    desk = ha.Aggregate("desk")
    line = desk.queue("line")
    desk.at(1, jump={line: line.push(1)})
    with pytest.raises(ha.ModelError, match="all or to none"):
        desk.at(2, jump={line: line.push(1, key=2)})


def test_entry_must_give_every_field():
    line = ha.Aggregate("desk").queue("line", ["size", "due"])
    with pytest.raises(ha.ModelError, match="each field"):
        line.push({"size": 1})
    with pytest.raises(ha.ModelError, match="size"):
        line.front["sise"]
