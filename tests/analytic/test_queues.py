"""Stations and networks."""

import itertools
import math

import pytest
import sympy

import hybridagg as ha
from hybridagg import parts
from hybridagg.analytic import stationary


def same(a, b):
    return sympy.simplify(a - b) == 0


def line(*makers, lam=1, mu=2):
    """A source, then what each maker makes of μ, and a sink."""
    shop = ha.Scheme("shop")
    lam, mu = shop.parameter("lam", lam, positive=True), shop.parameter("mu", mu, positive=True)
    elements = [shop.add(parts.source(ha.exponential(lam), {"size": ha.uniform(0, 1)}))]
    elements += [shop.add(make(mu), f"s{k}") for k, make in enumerate(makers)]
    for a, b in itertools.pairwise([*elements, shop.add(parts.sink())]):
        shop.connect(a["out"], b["in"])
    return shop, lam, mu


def markov(**options):
    return lambda mu: parts.server(ha.exponential(mu), **options)


def clerk(time, batch=1, key=False):
    desk = ha.Aggregate("clerk")
    job, out = desk.input("in", ["born"]), desk.output("out", ["born"])
    jobs = desk.queue("jobs", ["born"])
    desk.modes("idle", "busy")
    desk.on(job, jump={jobs: jobs.push(job, key=-ha.t if key else None)})
    desk.when(jobs.length >= batch, mode="idle", goto="busy")
    desk.after(time, mode="busy", goto="idle", jump={jobs: jobs.pop()}, emit={out: jobs.front})
    return desk


def test_single_server():
    shop, lam, mu = line(markov())
    law = stationary(shop)
    assert law.measures["s0.L"] == lam / (mu - lam)
    assert law.measures["sink.sojourn"] == 1 / (mu - lam)
    assert same(law.variance("s0.present"), lam * mu / (mu - lam) ** 2)
    assert (lam < mu) in law.conditions
    with pytest.raises(ha.NotSolvable, match="unstable"):
        stationary(shop, parameters={"lam": 2})


def test_erlang_formulas():
    law = stationary(line(markov(servers=10, capacity=10), lam=8, mu=1)[0])
    assert law.numeric(law.measures["s0.loss"]) == pytest.approx(0.1216611, abs=1e-7)
    law = stationary(line(markov(servers=10), lam=8, mu=1)[0])
    waits = law.probability(law.symbol("s0.present") >= 10)
    assert law.numeric(waits) == pytest.approx(0.4091802, abs=1e-7)
    assert law.numeric(law.measures["s0.wait"]) == pytest.approx(0.4091802 / 2, abs=1e-7)


def test_finite_room_agrees_with_simulation():
    shop, lam, mu = line(markov(servers=2, capacity=4))
    law, a = stationary(shop), lam / mu
    assert same(law.measures["s0.loss"], a**4 / 8 / (1 + a + a**2 / 2 + a**3 / 4 + a**4 / 8))
    run = ha.simulate(shop, 3000, parameters={"lam": 5}, seed=1, record=False)
    assert set(law.measures) == set(run.measures)
    for path, formula in law.measures.items():
        # Over 15,000 jobs that are correlated over about five, the standard error is under 2%.
        assert run.measures[path] == pytest.approx(float(formula.subs({lam: 5, mu: 2})), rel=0.08)


@pytest.mark.parametrize("make", [parts.server, clerk])
def test_pollaczek_khinchine(make):
    shop, lam, mu = line(lambda mu: make(ha.uniform(0, 2 / mu)))
    sojourn = 1 / mu + lam * 4 / (3 * mu**2) / (2 * (1 - lam / mu))
    low = {shop.symbol("s0.service_low"): 0} if make is parts.server else {}
    assert same(stationary(shop).measures["sink.sojourn"].subs(low), sojourn)


def test_service_time_from_a_field_of_the_job():
    shop, lam, _ = line(lambda mu: parts.server(lambda job: job["size"]))
    a, b = shop.symbol("source.size_low"), shop.symbol("source.size_high")
    wait = lam * (a**2 + a * b + b**2) / 3 / (2 - lam * (a + b))
    assert same(stationary(shop).measures["s0.wait"], wait)


def test_tandem_with_a_delay():
    shop, lam, mu = line(markov(), lambda mu: parts.delay(3 / mu), markov())
    law = stationary(shop)
    assert same(law.measures["sink.sojourn"], 2 / (mu - lam) + 3 / mu)
    assert law.variance("s1.held") == 3 * lam / mu
    both = law.symbol("s0.present") + law.symbol("s2.present")
    assert same(law.variance(both), 2 * lam * mu / (mu - lam) ** 2)


def test_feedback():
    shop = ha.Scheme("shop")
    lam, mu, p = (shop.parameter(*x, positive=True) for x in [("lam", 1), ("mu", 4), ("p", 0.4)])
    door, desk = shop.add(parts.source(ha.exponential(lam))), shop.add(markov()(mu))
    router, sink = shop.add(parts.router([p, 1 - p])), shop.add(parts.sink())
    shop.connect(door["out"], desk["in"])
    shop.connect(desk["out"], router["in"])
    shop.connect(router["out0"], sink["in"])
    shop.connect(router["out1"], desk["in"])
    law = stationary(shop)
    assert same(law.measures["sink.sojourn"], 1 / (mu * p - lam))
    assert law.measures["sink.throughput"] == lam
    assert (lam < mu * p) in law.conditions


@pytest.mark.parametrize(
    "makers",
    [
        [lambda mu: clerk(1 / mu, batch=2)],
        [lambda mu: clerk(1 / mu, key=True)],
        [lambda mu: parts.server(1 / mu, servers=2)],
        [lambda mu: parts.server(1 / mu), markov()],
    ],
    ids=["waits for two", "last in first out", "M/D/2", "after M/D/1"],
)
def test_look_alikes_are_refused(makers):
    with pytest.raises(ha.NotSolvable):
        stationary(line(*makers)[0])


def test_lone_station_with_its_own_arrivals():
    desk = ha.Aggregate("desk")
    lam, n = desk.parameter("lam", 0.8), desk.state("n", 0)
    desk.modes("idle", "busy")
    desk.at_rate(lam, jump={n: n + 1})
    desk.when(n > 0, mode="idle", goto="busy")
    desk.after(1, mode="busy", goto="idle", jump={n: n - 1})
    law = stationary(desk)
    assert same(law.mean(n), lam + lam**2 / (2 * (1 - lam)))
    assert law.probability(desk.in_mode("idle")) == 1 - lam


def furnace(rate, start):
    shop = ha.Scheme("shop")
    oven = ha.Aggregate("oven")
    job, yard, waited = (
        oven.input("in", ["born", "T"]),
        oven.queue("yard", ["born", "T"]),
        oven.output("waited"),
    )
    T = oven.state("T", 0)
    oven.modes("empty", "heating")
    oven.flow({T: rate(T)}, mode="heating")
    oven.on(job, jump={yard: yard.push(job)})
    loaded, wait = {T: yard.front["T"], yard: yard.pop()}, ha.t - yard.front["born"]
    oven.when(yard.length > 0, mode="empty", goto="heating", jump=loaded, emit={waited: wait})
    oven.when(T >= 2, mode="heating", goto="empty")
    oven.measure("wait", waited)
    door = shop.add(parts.source(rate=0.5, fields={"T": start}))
    shop.connect(door["out"], shop.add(oven)["in"])
    return shop


@pytest.mark.parametrize(
    ("rate", "start", "first", "second"),
    [
        (lambda T: T, 1, math.log(2), math.log(2) ** 2),
        (lambda T: T, ha.uniform(1, 2), 1 - math.log(2), 2 - 2 * math.log(2) - math.log(2) ** 2),
        (lambda T: T**2, ha.uniform(1, 2), math.log(2) - 0.5, 0.75 - math.log(2)),
    ],
)
def test_service_that_is_a_flow_gives_pollaczek_khinchine(rate, start, first, second):
    law = stationary(furnace(rate, start))
    assert law.numeric(law.measures["oven.wait"]) == pytest.approx(second / (4 - 2 * first))


@pytest.mark.parametrize(("top", "hottest"), [(2, 1), (3, 2.5)])
def test_flow_that_may_not_reach_its_level_from_below_is_refused(top, hottest):
    with pytest.raises(ha.NotSolvable, match="take each job to its level"):
        stationary(furnace(lambda T: top - T, ha.uniform(0, hottest)))


def test_station_after_losses_is_no_jackson_node():
    """Jobs leave a station without a waiting room as a renewal stream, so the next is GI/M/1."""
    law = stationary(line(markov(capacity=1), markov(), lam=1, mu=2)[0])
    sigma = (5 - math.sqrt(17)) / 4  # solves σ = 1/(1 + s) · 2/(2 + s), with s = 2 − 2σ
    assert law.numeric(law.measures["s1.L"]) == pytest.approx(1 / 3 / (1 - sigma))


def test_station_that_picks_the_shortest_job_is_no_m_g_1():
    desk = ha.Aggregate("desk")
    job, jobs, size = (
        desk.input("in", ["size"]),
        desk.queue("jobs", ["size"]),
        desk.state("size", 0),
    )
    desk.output("out", ["born"])
    desk.modes("idle", "busy")
    desk.on(job, jump={jobs: jobs.push(job)})
    least = jobs.first(by=jobs.each["size"])
    taken = {jobs: jobs.remove(least), size: least["size"]}
    desk.when(jobs.length > 0, mode="idle", goto="busy", jump=taken)
    desk.after(size, mode="busy", goto="idle")
    with pytest.raises(ha.NotSolvable, match="not plainly exponential"):
        stationary(line(lambda mu: desk)[0])


def test_what_the_formulas_of_a_network_leave_open_comes_from_its_chain():
    """A second station without a waiting room picks jobs by how long they were at the first.

    Everything that enters leaves by one way or the other, so Little's law holds for the whole.
    """
    shop = ha.Scheme("shop")
    door, first = shop.add(parts.source(rate=1)), shop.add(markov()(4), "first")
    second = shop.add(markov(capacity=1)(4), "second")
    shop.connect(door["out"], first["in"])
    shop.connect(first["out"], second["in"])
    for way, name in [("out", "sink"), ("lost", "lost")]:
        shop.connect(second[way], shop.add(parts.sink(), name)["in"])
    law = stationary(shop)
    kept, away = (law.numeric(law.measures[f"{x}.sojourn"]) for x in ("sink", "lost"))
    assert 0.8 * kept + 0.2 * away == pytest.approx(1 / 3 + 0.2, 1e-6)


@pytest.mark.parametrize(("capacity", "waits"), [(2, 1 / 3), (math.inf, 1 / 2)])
def test_variance_of_the_wait(capacity, waits):
    """A share `waits` of the jobs that are let in wait for an exponential time."""
    desk = parts.server(ha.exponential(2), capacity=capacity)
    desk.measure("spread", desk.outputs["waited"], "variance")
    law, rate = stationary(line(lambda mu: desk)[0]), 2 if capacity == 2 else 1
    assert law.numeric(law.measures["s0.spread"]) == pytest.approx(waits * (2 - waits) / rate**2)
