"""The options of a server, and the parts that serve several, against theory and short stories."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

import hybridagg as ha
from hybridagg import exponential, parts


def chain(**named):
    scheme = ha.Scheme("line")
    elements = [scheme.add(part, name) for name, part in named.items()]
    for sender, receiver in itertools.pairwise(elements):
        scheme.connect(sender["out"], receiver["in"])
    return scheme


def long_run(model, until, **options):
    """After checking that CPython begins it in the same way."""
    slow, fast = (ha.simulate(model, 60, seed=1, compiled=each) for each in (False, True))
    assert slow.events["event"].tolist() == fast.events["event"].tolist()
    assert slow.events["t"].tolist() == approx(fast.events["t"].tolist())
    return ha.simulate(model, until, seed=1, record=False, compiled=True, **options).measures


def departures(simulate, jobs, contact="out", **options):
    """Of a lone server, as (time, job's number). A job is its time, its work and its rank."""
    scheme = ha.Scheme("shop")
    desk = scheme.add(parts.server(lambda job: job["work"], **options), "desk")
    scheme.connect(scheme.input("in", ["n", "work", "rank"]), desk["in"])
    rows = [(t, {"n": n, "work": work, "rank": rank}) for n, (t, work, rank) in enumerate(jobs)]
    left = simulate(scheme, 100, inputs={"in": rows}).signals(f"desk.{contact}")
    return [(approx(t), job["n"]) for t, job in zip(left["t"], left["value"], strict=True)]


def rank(job):
    return job["rank"]


def test_impatient_callers_follow_erlang_a():
    agents = parts.server(exponential(1), 10, patience=exponential(0.25))
    measures = long_run(chain(calls=parts.source(rate=10), agents=agents), 2e5)
    assert measures["agents.abandonment"] == approx(0.0837698, rel=0.02)
    waiting = measures["agents.L"] - 10 * measures["agents.utilization"]
    assert waiting == approx(3.350793, rel=0.02)


def test_failures_in_service_lengthen_the_sojourn():
    machine = parts.server(exponential(1), fails=exponential(0.1), repair=exponential(0.5))
    measures = long_run(chain(door=parts.source(rate=0.5), machine=machine, end=parts.sink()), 2e6)
    assert measures["end.sojourn"] == approx(3.5, rel=0.02)
    assert measures["machine.down"] == approx(0.1, rel=0.02)


def test_shared_processor_is_insensitive_to_the_law_of_work():
    cpu = parts.server(ha.uniform(0, 2), discipline="shared")
    measures = long_run(chain(door=parts.source(rate=0.7), cpu=cpu, end=parts.sink()), 1e6)
    assert measures["end.sojourn"] == approx(10 / 3, rel=0.02)


def test_blocking_limits_the_throughput():
    line = ha.Scheme("line")
    stock = line.add(parts.source(0, limit=10), "stock")
    first = line.add(parts.server(exponential(1), blocking=True), "first")
    second, end = line.add(parts.server(exponential(1)), "second"), line.add(parts.sink(), "end")
    line.connect(stock["out"], first["in"])
    parts.block(line, first, second, capacity=1)
    line.connect(second["out"], first["in"])
    line.connect(second["out"], end["in"])
    for places in (0, 2):
        measures = long_run(line, 1e5, parameters={"second places.units": places + 1})
        assert measures["end.throughput"] == approx((places + 2) / (places + 3), rel=0.01)


def test_five_machines_wait_for_one_crew():
    shop = ha.Scheme("shop")
    machine = parts.server(1e9, fails=exponential(0.1), repair=exponential(0.5), crew=True)
    stock, machines = shop.add(parts.source(0, limit=1)), shop.add_many(machine, 5, "machine")
    shop.connect_many(stock["out"], machines["in"])
    parts.share(shop, machines)
    assert long_run(shop, 5e5)["machine[*].down"].sum() == approx(1.424339, rel=0.02)


@pytest.mark.parametrize("preempt", [None, "resume", "restart"])
def test_job_that_ends_with_its_shift_is_finished(simulate, preempt):
    shifts = ha.table([0, 0.3], [1, 0], "step", period=1.1)(ha.t)
    jobs = [(1.1 * day + 0.1, 0.2, 0) for day in range(40)]
    expected = [(1.1 * day + 0.3, day) for day in range(40)]
    assert departures(simulate, jobs, servers=shifts, preempt=preempt) == expected


def test_job_that_outlasts_its_shift(simulate):
    shifts = ha.table([0, 2, 5], [1, 0, 1], "step")(ha.t)
    jobs = [(1, 3, 0), (1.5, 1, 0)]
    for preempt, ends in {None: (4, 6), "resume": (7, 8), "restart": (8, 9)}.items():
        left = departures(simulate, jobs, servers=shifts, preempt=preempt)
        assert left == [(ends[0], 0), (ends[1], 1)]


def test_interrupted_job_goes_before_its_class_and_does_not_renege(simulate):
    jobs = [(0, 4, 0), (0.5, 1, 0), (1, 3, 1), (3, 1, 0)]
    options = {"priority": rank, "preempt": "resume", "patience": 5}
    assert departures(simulate, jobs, **options) == [(4, 2), (7, 0), (8, 3)]
    assert departures(simulate, jobs, "reneged", **options) == [(5.5, 1)]


def test_last_to_come_is_served_first(simulate):
    jobs = [(0, 3, 0), (1, 1, 0), (1, 1, 0)]
    assert departures(simulate, jobs, discipline="lifo") == [(3, 0), (4, 2), (5, 1)]
    left = departures(simulate, jobs, discipline="lifo", preempt="resume")
    assert left == [(2, 2), (3, 1), (5, 0)]


def test_only_time_in_service_wears_a_server(simulate):
    jobs = [(0, 2, 0), (10, 2, 0)]
    for discipline in ("fifo", "shared"):
        left = departures(simulate, jobs, fails=3, repair=5, discipline=discipline)
        assert left == [(2, 0), (17, 1)]


def test_jobs_balk_at_a_long_queue(simulate):
    jobs = [(0, 9, 0), (1, 1, 0), (2, 1, 0)]
    assert departures(simulate, jobs, "lost", balk=lambda present: present >= 2) == [(2, 2)]


def test_line_in_step_loses_no_job(simulate):
    line = ha.Scheme("line")
    door = line.add(parts.source(2))
    first = line.add(parts.server(2, capacity=1, blocking=True), "first")
    second = line.add(parts.server(2, capacity=1), "second")
    line.connect(door["out"], first["in"])
    parts.block(line, first, second, 1)
    assert simulate(line, 21).counts["second.finish"] == 8
    assert simulate(line, 21, parameters={"second.service": 4}).measures["first.loss"] == 0.4


def test_rate_follows_a_table_and_a_drawn_interval_cannot(simulate):
    rate = ha.table([0, 10, 20], [0.02, 5, 0.02], "step", period=30)(ha.t)
    times = simulate(parts.source(rate=rate), 30 * 200, seed=1).event_times("arrive")
    assert len(times) / 200 == approx(50.4, rel=0.03)
    assert np.mean((times % 30) // 10 != 1) == approx(0.4 / 50.4, rel=0.4)
    with pytest.raises(ha.ModelError, match="rate="):
        parts.source(exponential(rate))


def test_table_with_a_period_closes_its_line(simulate):
    tank = ha.Aggregate("tank")
    tank.flow({tank.state("level", 0): ha.table([1, 2], [0, 2], period=4)(ha.t)})
    assert simulate(tank, 41).final["level"] == approx(40 + 1 / 3)


def test_server_without_servers_keeps_its_jobs(simulate):
    run = simulate(chain(door=parts.source(1, limit=3), desk=parts.server(1, 0)), 1e9)
    assert run.final["desk.present"] == 3
    assert math.isnan(run.measures["desk.utilization"])


def test_numbers_in_draws_are_parameters():
    shop = chain(door=parts.source(exponential(1)), till=parts.server(exponential(2)))
    law = ha.analytic.stationary(shop)
    a, s = shop.symbol("door.interval_rate"), shop.symbol("till.service_rate")
    assert (law.measures["till.L"] - a / (s - a)).simplify() == 0


def test_jobs_go_to_the_shortest_queue(simulate):
    bank = ha.Scheme("bank")
    door, crowd = bank.add(parts.source(4), "door"), bank.add(parts.split(3))
    desks = bank.add_many(parts.server(1), 2, "desk", service=[100, 1])
    bank.connect(door["out"], crowd["in"])
    bank.connect(crowd["out"], parts.shortest(bank, desks)["in"])
    counts = simulate(bank, 13).counts
    assert (counts["desk[0].admit"], counts["desk[1].admit"]) == (3, 6)


def test_pieces_are_joined_when_the_slower_arrives(simulate):
    shop = ha.Scheme("shop")
    door = shop.add(parts.source(1, {"far": ha.uniform(0, 9), "near": ha.uniform(0, 9)}, limit=20))
    join = shop.add(parts.join(2), "join")
    for way in ("far", "near"):
        road = shop.add(parts.delay(lambda job, way=way: job[way]), way)
        shop.connect(door["out"], road["in"])
        shop.connect(road["out"], join["in"])
    left = simulate(shop, 40, seed=1).signals("join.out")
    assert sorted(left["born"]) == [*range(1, 21)]
    assert left["t"].tolist() == approx((left["born"] + left[["far", "near"]].max(axis=1)).tolist())


def test_batch_leaves_when_full_or_overdue(simulate):
    sorter = parts.sorter(lambda job: job["born"] > 4)
    shop = ha.Scheme("shop")
    door, gate = shop.add(parts.source(1, limit=9)), shop.add(sorter)
    shop.connect(door["out"], gate["in"])
    shop.connect(gate["out0"], shop.add(parts.batch(3, timeout=2))["in"])
    left = simulate(shop, 20).signals("batch.out")
    assert left[["t", "born", "count"]].values.tolist() == [[7, 5, 3], [10, 8, 2]]


@pytest.mark.parametrize(
    ("preempt", "measure", "exact"),
    [("resume", "stay", [100 / 21, 10 / 7]), (None, "wait", [10 / 3, 1])],
)
def test_higher_class_goes_first(preempt, measure, exact):
    shop = ha.Scheme("shop")
    door = shop.add(parts.source(rate=0.7, fields={"rank": ha.bernoulli(3 / 7)}))
    desk = shop.add(parts.server(exponential(1), priority=rank, preempt=preempt))
    shop.connect(door["out"], desk["in"])
    shop.measure("stay", ha.t - desk["out"]["born"], by=desk["out"]["rank"])
    shop.measure("wait", desk["started"]["wait"], by=desk["started"]["rank"])
    assert long_run(shop, 1e6)[measure].tolist() == approx(exact, rel=0.02)


def test_utilization_is_the_share_of_staffed_time(simulate):
    desk = parts.server(3, ha.table([0, 2, 6], [1, 0, 3], "step")(ha.t))
    shop = chain(door=parts.source(1, limit=1), desk=desk)
    assert simulate(shop, 8).measures["desk.utilization"] == approx(3 / (4 + 3 * 2))


def test_step_table_with_a_period_holds_from_any_start(simulate):
    tank = ha.Aggregate("tank")
    tariff = tank.define("tariff", ha.table([8, 18], [3, 1], "step", period=24)(ha.t))
    tank.flow({tank.state("bill", 0): tank.parameter("use", 1) * tariff})
    run = simulate(tank, 50, t0=-6)
    assert run.final["bill"] == approx(2 * 30 + 36)
    assert run.at([-6, 7, 8, 42])["tariff"].tolist() == [1, 1, 3, 1]


def test_member_born_later_follows_the_same_timetable(simulate):
    guest = ha.Aggregate("guest")
    guest.flow({guest.state("bill", 0): ha.table([0, 1], [1, 0], "step", period=2)(ha.t)})
    inn = ha.Scheme("inn")
    inn.connect(inn.add(parts.source(1.5))["out"], inn.add_population(guest).new)
    assert simulate(inn, 5.5).final["guest[*].bill"].tolist() == approx([2, 1, 0.5])


def test_measure_of_the_scheme_leaves_a_network_solvable():
    shop = ha.Scheme("shop")
    door, till = shop.add(parts.source(rate=1)), shop.add(parts.server(2 / 3), "till")
    shop.connect(door["out"], till["in"])
    shop.measure("quick", till["waited"] <= 1)
    law = ha.analytic.stationary(shop)
    assert law.numeric(law.measures["till.wait"]) == approx(2 / 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fails": 1, "repair": 1, "crew": True}, r"'desk\[1\].crew' has no channel.*parts.share"),
        ({"operator": True}, r"'desk\[1\].operator' has no channel.*parts.share"),
        ({"blocking": True}, r"'desk\[1\].place' has no channel.*parts.block"),
    ],
)
def test_server_that_would_wait_for_ever_is_refused(options, message, simulate):
    shop, server = ha.Scheme("shop"), ha.parts.server(1, **options)
    first = shop.add_many(server, 2, "desk")[0]
    if "blocking" in options:
        ha.parts.block(shop, first, shop.add(ha.parts.server(1), "next"), 1)
    else:
        ha.parts.share(shop, [first])
    with pytest.raises(ha.ModelError, match=message):
        simulate(shop, 5)
    with pytest.raises(ha.ModelError, match="has no channel"):
        simulate(server, 5)
