"""Ready parts against queueing theory, and against Lindley's recursion."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import hybridagg as ha


def chain(scheme, **parts):
    elements = [scheme.add(part, name) for name, part in parts.items()]
    for sender, receiver in itertools.pairwise(elements):
        scheme.connect(sender["out"], receiver["in"])
    return elements


@pytest.fixture(scope="module")
def shop():
    """Each time is a constant plus an exponential, so one structure is D/D, M/D or M/M."""
    shop = ha.Scheme("shop")
    gap, mean_gap = shop.parameter("gap", 0), shop.parameter("mean gap", 0)
    work, mean_work = shop.parameter("work", 0), shop.parameter("mean work", 0)
    size = work + mean_work * ha.exponential(1)
    chain(
        shop,
        door=ha.parts.source(gap + mean_gap * ha.exponential(1), {"size": size}),
        till=ha.parts.server(lambda job: job["size"], capacity=1e9),
        street=ha.parts.sink(),
    )
    return shop


@pytest.fixture(scope="module")
def rework():
    """A Jackson network: a quarter of the jobs come back to the station after a delay."""
    plant = ha.Scheme("plant")
    _, station, check = chain(
        plant,
        door=ha.parts.source(ha.exponential(1)),
        station=ha.parts.server(ha.exponential(plant.parameter("speed", 4))),
        check=ha.parts.router([0.25, 0.75]),
    )
    belt, street = plant.add(ha.parts.delay(0.6), "belt"), plant.add(ha.parts.sink(), "street")
    plant.connect(check["out0"], belt["in"])
    plant.connect(belt["out"], station["in"])
    plant.connect(check["out1"], street["in"])
    return plant


def long_run(model, until, parameters):
    options = {"seed": 1, "record": False, "warmup": 100, "compiled": True}
    return ha.simulate(model, until, parameters=parameters, **options).measures


def test_job_that_arrives_as_another_leaves_is_never_lost(simulate, shop):
    run = simulate(shop, until=200, parameters={"gap": 0.1, "work": 0.1, "till.capacity": 1})
    assert (run.measures["till.loss"], run.measures["till.wait"]) == (0, 0)
    assert run.counts["street.leave"] == 1999


def test_jobs_stay_in_step_when_the_run_starts_late(simulate):
    line = ha.Scheme("line")
    till = ha.parts.server(0.1, capacity=1)
    chain(line, door=ha.parts.source(0.1), belt=ha.parts.delay(0.7), till=till)
    assert simulate(line, t0=100, until=120).measures["till.loss"] == 0


def test_full_station_turns_jobs_away(simulate, shop):
    parameters = {"gap": 1, "work": 2.5, "till.capacity": 1}
    run = simulate(shop, until=9.5, parameters=parameters)
    assert [job["born"] for job in run.signals("till.lost")["value"]] == [2, 3, 5, 6, 8, 9]
    assert run.measures["till.loss"] == approx(2 / 3)
    assert run.measures["till.utilization"] == approx(7.5 / 9.5)


def test_two_servers_follow_lindleys_recursion(simulate, shop):
    parameters = {"mean gap": 1, "mean work": 1.8, "till.servers": 2}
    run = simulate(shop, until=300, parameters=parameters, seed=2)
    free, departures, waits = [0, 0], [], []
    for job in run.signals("door.out")["value"]:
        start = max(job["born"], min(free))
        free = [max(free), start + job["size"]]
        departures.append((free[1], job))
        waits += [start - job["born"]] * (start <= 300)
    departures = sorted(each for each in departures if each[0] <= 300)
    left = run.signals("till.out")
    assert left["t"].tolist() == approx([time for time, _ in departures])
    assert left["value"].tolist() == [job for _, job in departures]
    assert run.measures["till.wait"] == approx(np.mean(waits))


def test_md1_waits_as_pollaczek_and_khinchine_say(shop):
    # The standard error of the wait is 0.5%.
    measures = long_run(shop, 4e6, {"mean gap": 1.25, "work": 1})
    assert measures["till.wait"] == approx(2, rel=0.02)
    assert measures["till.L"] == approx(2.4, rel=0.02)
    assert measures["till.utilization"] == approx(0.8, rel=0.003)


TEN_SERVERS = {"mean gap": 1 / 8, "mean work": 1, "till.servers": 10}


def test_ten_lines_lose_calls_as_erlang_b_says(shop):
    measures = long_run(shop, 1.5e5, TEN_SERVERS | {"till.capacity": 10})
    assert measures["till.loss"] == approx(0.1216611, rel=0.02)


def test_ten_servers_keep_jobs_waiting_as_erlang_c_says(shop):
    measures = long_run(shop, 8e5, TEN_SERVERS)
    assert measures["till.wait"] == approx(0.4091802 / (10 - 8), rel=0.025)


def test_feedback_network_has_jacksons_product_form(rework):
    # 4/3 visits to an M/M/1 station at load 1/3, and a third of a ride on the belt.
    measures = long_run(rework, 4e5, {})
    assert measures["station.L"] == approx(0.5, rel=0.015)
    assert measures["street.sojourn"] == approx(0.5 + 0.2, rel=0.015)
    assert measures["street.throughput"] == approx(1, rel=0.007)


def test_long_runs_stand_for_interpreted_ones(shop, rework):
    for model, parameters in ((shop, TEN_SERVERS | {"till.capacity": 11}), (rework, {})):
        slow, fast = (
            ha.simulate(model, until=100, parameters=parameters, seed=1, compiled=compiled)
            for compiled in (False, True)
        )
        pd.testing.assert_frame_equal(slow.events, fast.events)
        assert dict(slow.measures) == approx(dict(fast.measures), rel=1e-12)


def test_numbers_given_to_parts_are_parameters(simulate, rework):
    run = simulate(rework, until=50, parameters={"check.p0": 0.5, "belt.time": 2}, seed=1)
    entered, left = run.signals("belt.in"), run.signals("belt.out")
    assert left["t"].tolist() == approx((entered["t"] + 2)[: len(left)].tolist())
    run = simulate(rework, until=50, parameters={"check.p0": 0}, seed=1)
    assert run.counts["check.route0"] == 0


def test_router_gives_each_of_three_outputs_its_share():
    fork = ha.Scheme("fork")
    chain(fork, door=ha.parts.source(1), router=ha.parts.router([0.2, 0.3, 0.5]))
    counts = ha.simulate(fork, until=1e6, seed=1, record=False, compiled=True).counts
    assert [counts[f"router.route{k}"] for k in range(3)] == approx([2e5, 3e5, 5e5], rel=0.008)


def test_negative_service_time_is_a_fault(simulate, shop):
    with pytest.raises(ha.SimulationError, match="negative") as caught:
        simulate(shop, until=5, parameters={"gap": 1, "work": -1})
    assert (caught.value.time, caught.value.aggregate) == (1, "till")


def test_field_that_no_job_carries_is_named():
    shop = ha.Scheme("shop")
    chain(shop, door=ha.parts.source(1), till=ha.parts.server(lambda job: job["size"]))
    with pytest.raises(ha.ModelError, match="'size'"):
        ha.simulate(shop, until=1)


def test_impossible_parts_are_refused():
    with pytest.raises(ha.ModelError):
        ha.parts.router([0.5, 0.6])
    with pytest.raises(ha.ModelError, match="servers"):
        ha.parts.server(1, servers=-1)
