"""Each example runs as a script, saves its picture, and agrees with theory."""

import heapq
import math
import random
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx
from scipy.integrate import solve_ivp

import hybridagg as ha

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Runs an example in an empty directory, and returns its globals."""
    monkeypatch.chdir(tmp_path)

    def run_example(name):
        result = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert plt.imread(tmp_path / f"{name}.png").std() > 0
        assert f"wrote {name}.png" in capsys.readouterr().out
        return result

    return run_example


def test_ball_lands_at_the_sums_of_a_geometric_series(run_example):
    impacts = run_example("ball")["impacts"]
    fall = math.sqrt(20 / 9.81)
    expected = [fall * (1 + 2 * sum(0.8**k for k in range(1, n))) for n in range(1, 8)]
    assert impacts == approx(expected, rel=1e-12)


def test_meter_hears_every_thermostat_through_two_levels(run_example):
    final = run_example("thermostats")["run"].final
    switches, hours_on = 0, 0.0
    for leak in (0.10, 0.15, 0.20, 0.25):
        half = math.log(1.5) / leak
        switches += math.floor(24 / half)
        hours_on += sum(max(min(half, 24 - k * half), 0) for k in range(1, 30, 2))
    assert final["meter.switches"] == 3 * switches
    assert final["meter.energy"] == approx((1 + 1.5 + 2) * hours_on, rel=1e-6)


def test_protein_level_has_the_moments_of_the_beta_law(run_example):
    levels = run_example("gene")["levels"]
    # Beta(2, 3). Over 1,500 time units the standard errors are 0.008 and under 0.002.
    assert levels.mean() == approx(0.4, abs=0.04)
    assert levels.var() == approx(0.04, abs=0.01)


def test_reactor_follows_a_loop_around_solve_ivp(run_example):
    run = run_example("reactor")["run"]
    failures, repairs = run.event_times("pump.fail"), run.event_times("pump.repair")
    assert len(repairs) > 0

    def rates(t, y, coolant):
        reaction = 0.015 * math.exp((y[1] - 60) / 30) * y[0]
        return -reaction, 150 * reaction - 0.1 * coolant * (y[1] - 20)

    def done(t, y, coolant):
        return y[0] - 0.2

    done.terminal = True
    t, y, integral, command, error = 0, [1, 55], 0, 0, 0
    for end in sorted([*np.arange(1, 300, 0.5), *failures, *repairs]):
        coolant = command * (sum(failures <= t) == sum(repairs <= t))
        part = solve_ivp(rates, (t, end), y, events=done, args=(coolant,), rtol=1e-11, atol=1e-13)
        t, y = part.t[-1], part.y[:, -1]
        if part.status == 1:
            break
        if t % 1 == 0:
            error = y[1] - 60
        elif t % 1 == 0.5:
            integral = np.clip(integral + 0.02 * error, 0, 1)
            command = np.clip(0.12 * error + integral, 0, 1)
    assert run.status == "stopped"
    assert (run.t_end, run.final["vessel.T"]) == approx((t, y[1]), rel=1e-7)


def test_ingots_leave_the_furnace_by_lindleys_recursion(run_example):
    example = run_example("furnace")
    run = example["run"]
    free, waits, departures = 0, [], []
    for ingot in run.signals("caster.out")["value"]:
        start = max(free, ingot["born"])
        free = start + math.log((1200 - ingot["T"]) / 200) / 2
        waits += [start - ingot["born"]] * (start <= run.t_end)
        departures += [free] * (free <= run.t_end)
    assert run.event_times("furnace.unload") == approx(departures, abs=1e-7)
    assert run.measures["furnace.wait"] == approx(np.mean(waits), rel=1e-7)
    assert np.mean(waits) == approx(example["wait"], rel=0.3)


def test_soaking_pit_follows_a_loop_around_solve_ivp(run_example):
    run = run_example("soaking")["run"]
    members, y, inside, t, left = run.members("ingot"), [2400.0], [], 0.0, {}
    cast = run.signals("caster.out")["t"].tolist()

    def rates(t, y):
        uptake = np.array([run.final[f"ingot[{k}].C"] for k in inside]) * (y[0] - y[1:])
        return [0.2 * (2600 - y[0]) - 0.05 * uptake.sum(), *uptake]

    def ready(t, y):
        return max(y[1:], default=0) - 2200

    ready.terminal = True
    while t < 100:
        k = len(inside) + len(left)
        if k < len(cast) and cast[k] <= t and len(inside) < 4:
            inside, y = [*inside, k], [*y, 900 * math.exp(-0.02 * (t - cast[k]))]
            continue
        end = min([each for each in cast if each > t], default=100)
        part = solve_ivp(rates, (t, end), y, "DOP853", events=ready, rtol=1e-11)
        t, y = part.t[-1], list(part.y[:, -1])
        if part.status == 1:
            hottest = np.argmax(y[1:])
            left[inside.pop(hottest)], _ = t, y.pop(1 + hottest)
    assert members["removed"].dropna().to_dict() == approx(left, abs=1e-5)
    assert len(left) > 10 and run.trajectory("yard.row").max() > 0


def test_cars_get_all_the_energy_that_the_bank_gives(run_example):
    run = run_example("chargers")["run"]
    first = [run.trajectory(f"car[{k}].charge").iloc[0] for k in run.members("car").index]
    gained = (run.final["car[0:].charge"].to_numpy() - first) @ run.final["car[0:].battery"]
    assert gained == approx(run.final["bank.energy"], rel=1e-7)
    assert run.trajectory("bank.power").max() == approx(150)


def test_colony_keeps_its_mass(run_example):
    example = run_example("colony")
    assert example["mass"] == approx(61, rel=1e-9)
    assert example["run"].counts["cell.die"] > 0 and example["run"].final["cell.count"] > 20


def long_run(model, until):
    """Long enough to tell an error of 3% from chance, which the examples' own runs are not."""
    return ha.simulate(model, until, seed=2, record=False, compiled=True, progress=False).measures


def test_network_with_feedback_obeys_jacksons_theorem(run_example):
    example = run_example("jackson")
    # The loads are 1/2, 5/12 and 1/3. The standard errors of the long run are at most 0.4%.
    lengths = [1, 5 / 7, 1 / 2]
    measures = long_run(example["shop"], 1e6)
    found = [measures[f"{name}.L"] for name in ("machine", "inspect", "rework")]
    assert found == approx(lengths, rel=0.015)
    assert measures["store.sojourn"] == approx(sum(lengths), rel=0.015)
    assert example["exact"] == approx(lengths)
    assert example["present"] == approx(lengths, rel=0.04)


def test_stock_is_a_uniform_position_less_a_poisson_demand(run_example):
    example = run_example("inventory")
    measures, exact = long_run(example["chain"], 2e6), example["exact"]
    assert exact["on hand"] - exact["backlog"] == approx((9 + 25) / 2 - 4 * 2)
    assert {name: measures[f"store.{name}"] for name in exact} == approx(exact, rel=0.02)
    assert example["run"].measures["store.on hand"] == approx(exact["on hand"], rel=0.03)


def test_every_spike_is_where_the_closed_form_puts_it(run_example):
    example = run_example("spiking")
    drives, pre, post = example["drives"], example["pre"], example["post"]
    # Each potential is known at the time `since`, which lies ahead while the neuron is deaf.
    v, since = example["potentials"].copy(), np.zeros(len(drives))
    mail, trains = [(math.inf, 0)], [[] for _ in drives]
    while True:
        due = since + 20 * np.log(np.maximum((drives - v) / (drives - 1), 1))
        i = due.argmin()
        if min(due[i], mail[0][0]) > example["DURATION"]:
            break
        if due[i] <= mail[0][0]:
            trains[i].append(due[i])
            v[i], since[i] = 0, due[i] + 2
            for k in np.flatnonzero(pre == i):
                heapq.heappush(mail, (due[i] + example["delays"][k], k))
            continue
        t, k = heapq.heappop(mail)
        j = post[k]
        if t >= since[j]:
            relaxed = drives[j] + (v[j] - drives[j]) * math.exp((since[j] - t) / 20)
            v[j], since[j] = relaxed + example["weights"][k], t
    for found, train in zip(example["trains"], trains, strict=True):
        assert found == approx(train, abs=1e-5)


def test_petri_net_keeps_its_tokens_and_has_the_law_of_its_chain(run_example):
    example = run_example("petri")
    final = example["run"].final
    assert final["working"] + final["broken"] + final["in repair"] == 4
    assert final["mechanic"] + final["in repair"] == 1
    law = np.array([32, 32, 24, 12, 3]) / 103
    measures = long_run(example["net"], 2e6)
    assert [measures[f"{k} down"] for k in range(5)] == approx(law, rel=0.02)
    assert example["shares"] == approx(law, abs=0.02)


def test_swept_queue_waits_as_pollaczek_and_khinchine_say(run_example):
    example = run_example("waiting")
    loads = np.array(example["LOADS"])
    exact = loads / (2 * (1 - loads))
    assert example["exact"](loads) == approx(exact)
    waits = example["sweep"].summary(confidence=0.999).loc["till.wait"]
    assert ((waits["low"] < exact) & (exact < waits["high"])).all()
    assert waits["mean"].is_monotonic_increasing


def test_cracks_survive_by_the_reflection_principle(run_example):
    example = run_example("crack")
    mu, sigma, a = example["GROWTH"], example["NOISE"], example["CRITICAL"]

    def whole(t):
        spread = sigma * math.sqrt(2 * t)
        reflected = math.exp(2 * mu * a / sigma**2) * math.erfc((a + mu * t) / spread)
        return (math.erfc((mu * t - a) / spread) - reflected) / 2

    survival = example["survival"]
    exact = [whole(t) for t in survival.index]
    assert example["law"].sf(survival.index) == approx(exact)
    # By the Dvoretzky-Kiefer-Wolfowitz inequality, this is exceeded less than once in 1,000.
    bound = math.sqrt(math.log(2000) / (2 * example["PARTS"]))
    assert survival.tolist() == approx(exact, abs=bound)
    assert example["passage"]["censored"].mean() == approx(whole(example["DURATION"]), abs=bound)


def test_automata_accept_as_the_product_of_their_matrices_says(run_example):
    example = run_example("automaton")
    law, chances = np.array([1, 0]), []
    for letter in example["WORD"]:
        law = law @ example["MATRICES"][letter]
        chances.append(law[1])
    assert example["exact"] == approx(chances)
    standard_error = 0.5 / math.sqrt(example["COPIES"])
    assert example["shares"].tolist() == approx(chances, abs=3.5 * standard_error)


def test_dosing_fit_finds_the_true_rates_within_its_standard_errors(run_example):
    fit = run_example("dosing")["fit"]
    assert (abs(fit.values - [1.2, 0.2]) < 2.5 * fit.standard_errors).all()
    assert (fit.standard_errors < 0.05 * fit.values).all()


def test_patients_follow_the_closed_form_of_their_own_draws(run_example):
    example = run_example("patients")
    patients, times = example["patients"], example["times"]
    V = patients.frame["V"].to_numpy()[:, None]
    k = patients.frame["CL"].to_numpy()[:, None] / V
    since = [np.maximum(times - dose, 0) for dose in range(0, 72, 12)]
    levels = sum(100 / V / (1 - k) * (np.exp(-k * s) - np.exp(-s)) for s in since)
    assert patients.quantile_path(0.95)["C"].tolist() == approx(np.quantile(levels, 0.95, axis=0))
    assert example["risk"]["p"] == approx((levels.max(axis=1) > 8).mean(), abs=0.001)
    assert np.corrcoef(np.log(k * V).T, np.log(V).T)[0, 1] == approx(0.15 / 0.1125**0.5, abs=0.05)


def test_subjects_fit_finds_the_values_that_made_the_data(run_example):
    example = run_example("subjects")
    fit, profile = example["fit"], example["profile"]
    assert (abs(fit.values - [2, 0.15, *example["VOLUMES"]]) < 2.5 * fit.standard_errors).all()
    assert profile.low < 2 < profile.high < 2.5


def weight_of_running_dry(rng, until):
    """One run of the tank, in which half of the offers of a failure are taken, all the wrong way.

    The weight makes up for both. Between offers the flow has a closed form.
    """
    t, h, theta, on, sound, weight = 0.0, 7.0, 30.9261, [1, 0, 1], [0, 1, 2], 1.0
    while True:
        inflow, rise = 1.5 * (on[0] + on[1]), 1.5 * (on[0] + on[1] - on[2])
        ahead = [x for x in (4, 6, 8, 10) if (x - h) * rise > 0]
        level = min(ahead, key=lambda x: abs(x - h), default=None)
        offer = rng.expovariate(0.3 * len(sound)) if sound else math.inf
        waits = [until - t, (level - h) / rise if ahead else math.inf, offer]
        wait = min(waits)
        exposure = math.log(1 + rise * wait / h) / rise if rise else wait / h
        if inflow:
            steady = 15 + 23.88915 / inflow
            theta = steady + (theta - steady) * math.exp(-inflow * exposure)
        else:
            theta += 23.88915 * exposure
        t, h = t + wait, level if wait == waits[1] else h + rise * wait
        if theta >= 100 or wait == waits[0] or h in (4, 10):
            return weight * (h == 4 and theta < 100)
        if wait == waits[1] and (h == 6) == (rise < 0):
            for unit in sound:
                on[unit] = int((unit == 2) == (h == 8))
        elif wait == offer:
            unit, x = rng.choice(sound), theta - 20
            strain = (3.0295 * math.exp(0.05756 * x) + 0.7578 * math.exp(-0.2301 * x)) / 3.7873
            chance = 2 * (2.2831e-3, 2.8571e-3, 1.5625e-3)[unit] * strain / 0.3
            is_taken = rng.random() < 0.5
            weight *= chance if is_taken else 2 * (1 - chance)
            if is_taken:
                on[unit], sound = int(unit == 2), [x for x in sound if x != unit]


def test_heated_tank_overflows_and_runs_dry_as_weighted_runs_do(run_example):
    example, rng = run_example("tank"), random.Random(1)
    assert example["plain"].probability("overflow")["p"] == approx(0.49, rel=0.03)
    dry = np.mean([weight_of_running_dry(rng, 10) for _ in range(20_000)])
    assert example["rare"][10].p == approx(dry, rel=0.25)


def test_dead_time(run_example):
    runs = run_example("dead_time")["runs"]
    # Until the first reading arrives, the power is 40 + 4 t, and so the rise is 4 t.
    assert runs[5].at(5)["heater.rise"] == approx(20)
    swings = {d: np.ptp(run.at(np.linspace(90, 120))["heater.rise"]) for d, run in runs.items()}
    assert swings[2] < 1e-6 < swings[5] < 0.2 and swings[8.5] > 20


def test_buck(run_example):
    found = run_example("buck")
    periods = found["diagram"].frame.round({"v": 4}).groupby("supply")["v"].nunique()
    assert [periods.asof(supply) for supply in (24, 25, 29, 31.6)] == [1, 2, 2, 4]
    assert periods.asof(33) > 50
    exponents = dict(zip(found["supplies"], found["exponents"], strict=True))
    assert exponents[22] == approx(-1 / (2 * found["R"] * found["C"]), abs=0.02)
    assert exponents[32] < 0 < exponents[33]


def test_calls_follow_the_demand_and_more_agents_answer_sooner(run_example):
    result = run_example("calls")
    demand = np.interp(
        np.arange(24) + 0.5, [0, 6, 10, 13, 15, 20, 24], [0.3, 0.4, 3, 2.2, 2.8, 0.8, 0.3]
    )
    assert result["run"].measures["offered"].tolist() == approx(demand, abs=0.15)
    assert result["urgent"] < result["ordinary"]
    assert result["level"]["mean"].is_monotonic_increasing


def test_line_balances_its_work_and_its_repairs(run_example):
    result = run_example("line")
    mean, times = result["summary"]["mean"], result["TIMES"]
    for name, time in times.items():
        assert mean[f"{name}.utilization"] == approx(mean["throughput"] * time, rel=0.015)
    failures = mean["throughput"] * sum(times.values()) / (40 * math.gamma(1.5))
    assert mean["crew.utilization"] == approx(4 * failures, rel=0.08)


@pytest.mark.parametrize(
    ("name", "model", "until", "options"),
    [
        ("ball", "ball", 10, {}),
        ("thermostats", "building", 24, {}),
        ("spiking", "network", 60, {}),
        ("dosing", "body", 39.5, {}),
        ("subjects", "body", 24, {"inputs": {"dose": [(0, 100), (8, 50)]}}),
        ("buck", "buck", 8.1, {"parameters": {"supply": 28}}),
        ("dead_time", "shower", 120, {"parameters": {"dead_time": 8.5}}),
    ],
)
def test_deterministic_example_is_verified(name, model, until, options):
    ha.verify(declared(name)[model], until, **options).assert_passed()


def declared(name):
    """The globals of an example, up to its first run."""
    source, names = (EXAMPLES / f"{name}.py").read_text(), {}
    first_run = re.search(r"^\w+ = .*ha\.(simulate|fit|bifurcation)\(", source, re.MULTILINE)
    exec(source[: first_run.start()], names)
    return names


def test_furnace_is_analysed_as_m_g_1():
    """The moments of log(u / 200) / 2, for u uniform from 400 to 1,180, by parts."""
    low, high = 2, 5.9
    first = np.diff([u * (math.log(u) - 1) for u in (low, high)])[0] / (high - low) / 2
    second = np.diff([u * ((math.log(u) - 1) ** 2 + 1) for u in (low, high)])[0] / (high - low) / 4
    law = ha.analytic.stationary(declared("furnace")["shop"])
    assert law.numeric(law.measures["furnace.wait"]) == approx(0.35 * second / (1 - 0.7 * first))
