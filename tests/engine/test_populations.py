"""Members that are created and removed: alone, and joined by sums."""

import copy
import math

import cloudpickle
import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.integrate import solve_ivp

import hybridagg as ha
from hybridagg.program.program import program_for


def colony(count=1, **overrides):
    cell = ha.Aggregate("cell")
    V = cell.state("V", 1)
    cell.flow({V: cell.parameter("k", math.log(2)) * V})
    cell.when(V >= 2, jump={V: 1}, emit={cell.output("daughter", ["V"]): {"V": 1}}, name="divide")
    dish = ha.Scheme("dish")
    cells = dish.add_population(cell, count, "cell", **overrides)
    dish.connect(cells["daughter"], cells.new)
    return dish


def birth_and_death(count, judge=None):
    animal = ha.Aggregate("animal")
    animal.at_rate(1, emit={animal.output("young"): 1}, name="birth")
    animal.at_rate(0.4, remove=True, name="death")
    land = ha.Scheme("land")
    animals = land.add_population(animal, count)
    land.connect(animals["young"], animals.new)
    if judge:
        land.connect(animals.count, land.add(judge)["n"])
    return land


def open_scheme(model, fields=None, count=0, **overrides):
    """Its input "in" makes members."""
    scheme = ha.Scheme("open")
    members = scheme.add_population(model, count, **overrides)
    scheme.connect(scheme.input("in", fields), members.new)
    return scheme, members


def soaking_pit():
    ingot = ha.Aggregate("ingot")
    T, C = ingot.state("T", 400), ingot.parameter("C", 0.15)
    uptake = C * (ingot.input("F", continuous=True) - T)
    ingot.flow({T: uptake})
    ingot.output("uptake", value=uptake)
    ingot.when(T >= 2200, remove=True, name="ready")
    pit = ha.Aggregate("pit")
    F = pit.state("F", 1650)
    pit.flow({F: 0.2 * (2600 - F) - 0.5 * pit.input("load", continuous=True, many=True)})
    pit.output("F", value=F)
    shop, ingots = open_scheme(ingot, ["T", "C"])
    furnace = shop.add(pit)
    shop.connect(furnace["F"], ingots["F"])
    shop.connect(ingots["uptake"], furnace["load"])
    return shop


def feeding_colony():
    cell = ha.Aggregate("cell")
    m, food = cell.state("m", 1), cell.input("food", continuous=True)
    growth = cell.parameter("k", 1) * m * food / (20 + food)
    cell.flow({m: growth})
    cell.output("uptake", value=growth)
    cell.when(m >= 2, jump={m: m / 2}, emit={cell.output("half", ["m"]): {"m": m / 2}})
    broth = ha.Aggregate("broth")
    S = broth.state("S", 60)
    broth.flow({S: -broth.input("uptake", continuous=True, many=True)})
    broth.output("S", value=S)
    dish = ha.Scheme("dish")
    cells, medium = dish.add_population(cell, 1, k=ha.uniform(0.8, 1.2)), dish.add(broth)
    dish.connect(cells["half"], cells.new)
    dish.connect(medium["S"], cells["food"])
    dish.connect(cells["uptake"], medium["uptake"])
    return dish


def shared_processor(work, by_count=False):
    job = ha.Aggregate("job")
    left, born = job.state("left", work), job.parameter("born", 0)
    others = job.input("others", continuous=True, many=True)
    job.output("here", value=1)
    job.flow({left: -1 / (others if by_count else others.count)})
    job.when(left <= 0, emit={job.output("out", ["born"]): {"born": born}}, remove=True, name="end")
    shop = ha.Scheme("shop")
    jobs = shop.add_population(job)
    shop.connect(jobs.count if by_count else jobs["here"], jobs["others"])
    return shop, jobs


def test_dividing_cells_double_in_each_unit_of_time(simulate):
    run = simulate(colony(), 7.5)
    assert run.at(np.arange(8) + 0.5, paths="cell.count")["cell.count"].tolist() == [
        2**k for k in range(8)
    ]
    assert run.final["cell[*].V"].tolist() == approx([math.sqrt(2)] * 128, rel=1e-7)
    assert run.counts["cell.divide"] == run.n_events == 127


def test_birth_and_death_grows_at_the_difference_of_its_rates():
    study = ha.replicate(birth_and_death(10), 6000, 1, seed=1, compiled=True, t_eval=[0.5, 1])
    assert study.frame["animal.count"].mean() == approx(10 * math.exp(0.6), rel=0.015)
    assert study.at(0.5)["animal.count"].mean() == approx(10 * math.exp(0.3), rel=0.015)
    balance = 10 + study.frame["animal.birth"] - study.frame["animal.death"]
    assert (balance == study.frame["animal.count"]).all()


def test_line_dies_out_with_the_ratio_of_the_rates():
    judge = ha.Aggregate("judge")
    judge.when(judge.input("n", continuous=True) >= 12, stop=True)  # 0.4 ** 12 is negligible
    land = birth_and_death(1, judge)
    frame = ha.replicate(land, 20_000, 1000, seed=1, compiled=True).frame
    assert (frame["animal.count"] == 0).mean() == approx(0.4, rel=0.025)


@pytest.mark.parametrize("method", ["auto", "Radau"])
def test_soaking_pit(simulate, method):
    ingots = [(1, 400, 0.15), (2, 500, 0.13), (4, 450, 0.3)]
    inputs = {"in": [(t, {"T": T, "C": C}) for t, T, C in ingots]}
    run = simulate(soaking_pit(), 30, inputs=inputs, method=method, rtol=1e-11)
    assert run.event_times("ingot.ready")[:2] == approx([24.3610370432, 28.5863894578], abs=1e-8)
    assert run.final["pit.F"] == approx(2415.04916105, abs=1e-6)


@pytest.mark.parametrize("by_count", [False, True])
def test_jobs_share_a_processor(simulate, by_count):
    shop, jobs = shared_processor(1, by_count)
    shop.connect(shop.input("in", ["left"]), jobs.new)
    works = [(0, 3), (1, 1), (2, 2), (9, 1)]
    run = simulate(shop, 12, inputs={"in": [(t, {"left": work}) for t, work in works]})
    assert run.members("job")["removed"].tolist() == approx([5.5, 3.5, 6, 10])


@pytest.mark.parametrize("work", [1, ha.exponential(1)])
def test_sojourn_on_a_shared_processor_depends_only_on_the_mean_work(work):
    shop, jobs = shared_processor(work)
    shop.connect(shop.add(ha.parts.source(ha.exponential(0.7)))["out"], jobs.new)
    shop.connect(jobs["out"], shop.add(ha.parts.sink(), "sink")["in"])
    run = ha.simulate(shop, 6e5, seed=1, record=False, compiled=True, progress=False)
    assert run.measures["sink.sojourn"] == approx(10 / 3, rel=0.025)


def test_cells_on_a_shared_nutrient_conserve_mass(simulate):
    run = simulate(feeding_colony(), 14, seed=1)
    assert run.final["cell.count"] > 32
    states = run.at(np.linspace(0, 14, 15), paths=["cell[*].m", "broth.S"])
    assert states.sum(axis=1).tolist() == approx([61] * 15, rel=1e-9)


def test_stiff_population_follows_an_implicit_solver(simulate):
    probe = ha.Aggregate("probe")
    x = probe.state("x", 0)
    probe.flow({x: 1e5 * (probe.input("u", continuous=True) - x)})
    probe.output("x", value=x)
    tank = ha.Aggregate("tank")
    u = tank.state("u", 1)
    tank.flow({u: -tank.input("drain", continuous=True, many=True)})
    tank.output("u", value=u)
    scheme, probes = open_scheme(probe, count=1)
    held = scheme.add(tank)
    scheme.connect(held["u"], probes["u"])
    scheme.connect(probes["x"], held["drain"])
    run = simulate(scheme, 2, inputs={"in": [(1, 1)]}, rtol=1e-7)

    def rates(t, y):
        return [-y[1:].sum(), *(1e5 * (y[0] - y[1:]))]

    y = solve_ivp(rates, (0, 1), [1, 0], "LSODA", rtol=1e-10, atol=1e-13).y[:, -1]
    y = solve_ivp(rates, (1, 2), [*y, 0], "LSODA", rtol=1e-10, atol=1e-13).y[:, -1]
    assert run.final["tank.u"] == approx(y[0], rel=1e-6)
    assert run.methods["probe"] == "Radau"


def test_sum_jumps_at_a_birth_and_at_a_removal(simulate):
    guest = ha.Aggregate("guest")
    guest.output("weight", value=guest.parameter("weight_", 80))
    guest.after(3, remove=True)
    lift = ha.Aggregate("lift")
    load = lift.input("load", continuous=True, many=True)
    lift.crossing(load - 200, name="limit")
    lift.becomes(sympy.Eq(load.count, 0), name="empty")
    lift.measure("guests", load.count)
    hotel, guests = open_scheme(guest)
    hotel.connect(guests["weight"], hotel.add(lift)["load"])
    run = simulate(hotel, 10, inputs={"in": [(1, 1), (2, 1), (3, 1)]})
    assert run.event_times("lift.limit").tolist() == [3, 4]
    assert run.event_times("lift.empty").tolist() == [6]
    assert run.measures["lift.guests"] == approx(0.9)


def test_clocks_of_a_member_skip_what_is_before_its_birth(simulate):
    clock = ha.Aggregate("clock")
    x = clock.state("x", 0)
    clock.flow({x: 1})
    clock.at([1, 3, 5], name="listed")
    clock.at(clock.parameter("early", 2), name="missed")
    clock.every(2, start=0, name="phased")
    clock.every(2, name="own")
    clock.after(1.5, name="once")
    clock.measure("mean", x)
    run = simulate(open_scheme(clock)[0], 7, inputs={"in": [(3, 1)]}, warmup=1)
    times = {name: run.event_times(f"clock[0].{name}").tolist() for name in clock.events}
    assert times == {"listed": [3, 5], "missed": [], "phased": [4, 6], "own": [5, 7], "once": [4.5]}
    assert run.measures["clock[0].mean"] == approx(2)


def test_signal_finds_its_member_by_id_or_is_dropped(simulate):
    box = ha.Aggregate("box")
    total, mail = box.state("total", 0), box.input("mail", ["id", "x"])
    box.on(mail, jump={total: total + mail["x"] + 100 * box.id})
    street = ha.Scheme("street")
    street.connect(
        street.input("a", ["id", "x"]), street.add_many(box, 3, "fixed")["mail"], to="id"
    )
    box = copy.deepcopy(box)
    box.at(2, only_if=sympy.Eq(box.id, 1), remove=True)
    boxes = street.add_population(box, 3)
    street.connect(street.input("b", ["id", "x"]), boxes["mail"], delay=0.5, to="id")
    letters = [(t, {"id": k, "x": t}) for t, k in [(1, 1), (3, 1), (4, 2), (5, 7), (6, 0.5)]]
    run = simulate(street, 9, inputs={"a": letters, "b": letters})
    assert run.final["fixed[*].total"].tolist() == [0, 204, 204]
    assert run.final["box[*].total"].to_dict() == {"box[0].total": 0, "box[2].total": 204}
    assert (run.final["box[1].total"], run.dropped) == (101, 5)
    assert run.signals("fixed[1].mail")["t"].tolist() == [1, 3]


def test_members_are_heard_in_the_order_of_their_ids_whatever_their_slots(simulate, log):
    voice = ha.Aggregate("voice")
    voice.after(voice.parameter("life", 9), remove=True)
    voice.at(5, emit={voice.output("out"): voice.id})
    choir, voices = open_scheme(voice, count=3, life=[1, 9, 2])
    choir.connect(voices["out"], choir.add(log)["in"])
    run = simulate(choir, 5, inputs={"in": [(3, 1), (3, 1), (4, 1)]})
    assert run.final["log.digits"] == 1345


def test_member_starts_afresh_in_a_used_slot(simulate):
    clerk = ha.Aggregate("clerk")
    tray, out = clerk.queue("tray"), clerk.output("out")
    clerk.memory("notes", list)
    clerk.modes("new", "old")
    clerk.every(1, jump={tray: tray.push(1)}, goto="old", do=lambda z: z["notes"].append(z.t))

    def report(z):
        z.emit("out", 10 * z["tray"] + len(z["notes"]))
        z.emit("out", z["id"])

    clerk.after(2.5, remove=True, do=report)
    office, clerks = open_scheme(clerk)
    office.connect(clerks[out.name], office.output("out"))
    run = simulate(office, 11.5, inputs={"in": [(0, 1), (5, 1), (10, 1)]})
    assert run.outputs["value"].tolist() == [22, 0, 22, 1]
    assert run.final["clerk[2].notes"] == [11]
    assert run.at(5.5)["clerk[1].mode"] == "new"


def test_noisy_members_diffuse_from_their_births():
    walker = ha.Aggregate("walker")
    x = walker.state("x", 0)
    walker.flow({x: 1}, noise={x: 2})
    inputs = {"in": [(3, 1)] * 2000}
    final = ha.simulate(
        open_scheme(walker)[0], 4, inputs=inputs, seed=1, dt=0.1, record=False
    ).final
    assert (final["walker[*].x"].mean(), final["walker[*].x"].std()) == approx((1, 2), abs=0.1)


def test_each_member_draws_its_own_overrides(simulate):
    dish = colony(2, k=ha.uniform(0.6, 0.8), V=[1, 1.5])
    run = simulate(dish, 3.5, seed=1)
    rates = run.final["cell[*].k"]
    assert rates.nunique() == len(rates) > 12 and rates.between(0.6, 0.8).all()
    assert run.at(0, paths="cell[*].V").tolist() == [1, 1.5]
    given = simulate(dish, 1.5, parameters={"cell[*].k": 0.5}, initial={"cell[*].V": 1.2})
    assert given.final["cell[*].k"].tolist() == [0.5] * 4
    assert given.at(0, paths="cell[*].V").tolist() == [1.2, 1.2]


def test_lineage_draws_the_same_whatever_other_lineages_do(simulate):
    def first_family(count):
        members = simulate(birth_and_death(count), 4, seed=5).members("animal")
        family = {0}
        for child, parent in members["parent"].dropna().items():
            family |= {child} if parent in family else set()
        return members.loc[sorted(family), "created"].tolist()

    assert len(first_family(1)) > 3
    assert first_family(1) == first_family(4)


@pytest.mark.parametrize("model", [birth_and_death(10), feeding_colony()], ids=["alone", "linked"])
def test_copy_resumes_exactly_and_a_study_repeats_single_runs(model, compiled):
    until = 3 if "animal" in model.members else 9
    options = {"seed": 2, "compiled": compiled, "rtol": 1e-6}
    whole, simulation = ha.simulate(model, until, **options), ha.Simulation(model, **options)
    simulation.advance(until / 2)
    for other in (copy.deepcopy(simulation), cloudpickle.loads(cloudpickle.dumps(simulation))):
        other.advance(until)
        assert dict(other.state) == dict(whole.final)
    frame = ha.replicate(model, 3, until, **options).frame
    path = f"{next(iter(model.members))}.count"
    alone = [ha.simulate(model, until, replication=k, **options).final[path] for k in range(3)]
    assert frame[path].tolist() == alone and max(alone) > 16


@pytest.mark.parametrize("build", [lambda: birth_and_death(10), feeding_colony])
def test_moving_to_machine_code_changes_no_number(build, monkeypatch):
    until = 9 if build is feeding_colony else 4
    expected = ha.simulate(build(), until, seed=2, compiled=False, rtol=1e-6)
    simulation = ha.Simulation(build(), seed=2, rtol=1e-6)
    simulation.advance(0.9 * until)
    monkeypatch.setattr(ha.engine.tiers, "LONG", 0)
    simulation._driver._next_tier = 0
    simulation.advance(until)
    assert simulation._driver.tier
    assert dict(simulation.state) == dict(expected.final)
    assert simulation.result().events.equals(expected.events)


@pytest.mark.parametrize("ages", [False, True], ids=["steady", "flowing"])
def test_fork_gives_each_member_another_future(compiled, ages):
    bulb = ha.Aggregate("bulb")
    bulb.parameter("watts", 40)
    bulb.at_rate(ha.t if ages else 1.5, remove=True)
    hall = ha.Scheme("hall")
    hall.add_population(bulb, 600)
    simulation = ha.Simulation(hall, seed=1, compiled=compiled, record=False, method="taylor")
    simulation.advance(1)
    before, lit = simulation.state["bulb.count"], []
    for seed in (1, 1, 2):
        future = simulation.fork(seed)
        future.advance(2)
        lit.append(set(future.state["bulb[*].watts"].index))
    assert lit[0] == lit[1]
    assert len(lit[0] & lit[2]) < 0.5 * len(lit[0])  # of those lit, e ** -1.5 would be in both
    assert len(lit[2]) == approx(before * math.exp(-1.5), rel=0.4)


def test_forked_lineages_have_other_children(compiled):
    simulation = ha.Simulation(colony(k=ha.uniform(0.6, 0.8)), seed=1, compiled=compiled)
    simulation.advance(0.5)
    futures = [simulation.fork(seed) for seed in (1, 2)]
    for future in futures:
        future.advance(1.5)
    first, second = (future.state["cell[*].k"].tolist() for future in futures)
    assert first[0] == second[0] and first[1] != second[1]


def test_scheme_measures_the_count_the_sum_and_the_signals_of_members(simulate):
    guest = ha.Aggregate("guest")
    stay, x = guest.parameter("stay", 1), guest.state("x", 0)
    guest.flow({x: 1})
    guest.output("x", value=x)
    guest.after(stay, emit={guest.output("left"): stay}, remove=True)
    guest.measure("median", sympy.floor(x), ha.quantile(0.55))
    inn, guests = open_scheme(guest, ["stay"])
    inn.measure("present", guests.count)
    inn.measure("ages", guests["x"], "max")
    inn.measure("stay", guests["left"])
    run = simulate(inn, 10, inputs={"in": [(1, {"stay": 4}), (2, {"stay": 2}), (6, {"stay": 3})]})
    assert [run.measures[name] for name in ("present", "ages", "stay")] == approx([0.9, 5, 3])
    assert run.measures["guest[0:].median"].tolist() == approx([2, 1, 1], rel=0.02)


def test_past_of_a_member_begins_at_its_birth(simulate):
    lag = ha.Aggregate("lag")
    x = lag.state("x", 1)
    lag.flow({x: -ha.past(x, 1)})
    lag.after(2.5, remove=True)
    run = simulate(open_scheme(lag)[0], 9, inputs={"in": [(3, 1), (7, 1)]})
    assert [run.at(5)["lag[0].x"], run.final["lag[1].x"]] == approx([-0.5, -0.5])


def test_rare_growth_of_a_population_has_the_gamblers_chance():
    germ, judge = ha.Aggregate("germ"), ha.Aggregate("judge")
    germ.at_rate(1, emit={germ.output("young"): 1})
    germ.at_rate(2, remove=True)
    judge.when(judge.input("n", continuous=True) >= 10, name="outbreak", stop=True)
    host = ha.Scheme("host")
    germs = host.add_population(germ, 1)
    host.connect(germs["young"], germs.new)
    host.connect(germs.count, host.add(judge)["n"])
    options = {"importance": "germ.count", "seed": 1, "compiled": True}
    assert ha.rare_event(host, "judge.outbreak", 100, **options).p == approx(1 / 1023, rel=0.2)
    with pytest.raises(ha.ModelError, match="come and go"):
        ha.rare_event(host, "germ.at_rate", 100, **options)


def test_memory_follows_the_living(compiled):
    visitor = ha.Aggregate("visitor")
    visitor.after(2.5, remove=True, name="leave")
    museum = ha.Scheme("museum")
    door = museum.add(ha.parts.source(1))
    museum.connect(door["out"], museum.add_population(visitor).new)
    simulation = ha.Simulation(museum, record=False, compiled=compiled)
    simulation.advance(2000.25)
    population = simulation._driver.world.populations[0]
    assert max(population.slots, population.roll.capacity, population.departed.capacity) <= 64
    assert simulation.counts["visitor.leave"] == simulation.counts["visitor.on_new"] - 3 > 1990


def test_study_frees_the_slots_that_each_run_has_added():
    land, blocks = birth_and_death(10), []
    for runs in (20, 200):
        assert ha.replicate(land, runs, 3, seed=1, compiled=True).frame["animal.count"].max() > 64
        ((driver,),) = program_for(land, "auto", True).spares.values()
        driver.forget_run()
        blocks.append(len(driver.memory._blocks))
    assert blocks[0] == blocks[1]


def test_growth_past_the_limit_ends_the_run_and_keeps_it(simulate):
    with pytest.raises(ha.SimulationError, match=r"in 'cell'.*max_members, 50") as caught:
        simulate(colony(), 30, max_members=50)
    assert caught.value.run.at(5.5)["cell.count"] == 32


def test_fault_names_the_member(simulate):
    item = ha.Aggregate("item")
    item.after(item.parameter("life", 1), remove=True)
    inputs = {"in": [(1, {"life": 5}), (2, {"life": -1})]}
    with pytest.raises(ha.SimulationError, match=r"t=2 in 'item\[1\]'.*negative") as caught:
        simulate(open_scheme(item, ["life"])[0], 3, inputs=inputs)
    assert caught.value.run.members("item").index.tolist() == [0]


@pytest.mark.parametrize("bad", [0, 1.5])
def test_value_from_a_signal_is_checked_against_the_assumptions(simulate, bad):
    crate = ha.Aggregate("crate")
    crate.state("x", abs(crate.parameter("size", 1, positive=True, integer=True)))
    inputs = {"in": [(1, {"size": 2}), (2, {"size": bad})]}
    with pytest.raises(ha.SimulationError, match=rf"'crate\[1\]'.* is {bad}, against"):
        simulate(open_scheme(crate, ["size"])[0], 3, inputs=inputs)


def test_id_is_the_number_in_the_nearest_add_many():
    lamp = ha.Aggregate("lamp")
    lamp.flow({lamp.state("x", 0): 1 + lamp.id})
    room, house = ha.Scheme("room"), ha.Scheme("house")
    room.add(lamp)
    room.add_many(lamp, 2, "spot")
    house.add_many(room, 3)
    for model in (house, house.flatten()):
        final = ha.simulate(model, 1).final
        assert final["room[*].lamp.x"].tolist() == [1, 2, 3]
        assert final["room[*].spot[*].x"].tolist() == [1, 2] * 3
    assert ha.simulate(lamp, 1).final["x"] == 1
    assert ha.verify(house, 1) and ha.verify(lamp, 1)


def test_members_that_replace_themselves_at_once_are_zeno(simulate):
    flash = ha.Aggregate("flash")
    flash.after(0, emit={flash.output("next"): 1}, remove=True)
    scheme, flashes = open_scheme(flash, count=1)
    scheme.connect(flashes["next"], flashes.new)
    with pytest.raises(ha.ZenoError):
        simulate(scheme, 1, max_firings=2000, record=False)


def test_populations_inside_copies_of_a_scheme_are_apart_and_survive_flatten(simulate):
    lab = ha.Scheme("lab")
    lab.add_many(colony(2, V=[1, 1.5], k=ha.uniform(0.6, 0.8)), 2, "dish")
    run, flat = simulate(lab, 2.5, seed=1), simulate(lab.flatten(), 2.5, seed=1)
    assert dict(run.final) == dict(flat.final)
    assert run.final["dish[1].cell[0].k"] != run.final["dish[0].cell[0].k"]
    assert len(run.final["dish[*].cell[*].V"]) == run.final["dish[*].cell.count"].sum() > 12


def test_mistakes_are_named():
    item = ha.Aggregate("item")
    item.output("size", value=item.state("x", 0))
    item.after(1, remove=True)
    with pytest.raises(ha.ModelError, match="add_population"):
        ha.simulate(item, 1)
    with pytest.raises(ha.ModelError, match="'in' makes members with the field 'y'"):
        ha.simulate(open_scheme(item, ["x", "y"])[0], 1)
    scheme, items = open_scheme(item, count=2)
    with pytest.raises(ha.ModelError, match="one value to all members"):
        ha.simulate(scheme, 1, initial={"item[1].x": 3})
    with pytest.raises(ha.ModelError, match="no column of a study"):
        ha.replicate(scheme, 2, 1, record=["item[*].x"])
    with pytest.raises(ha.NotSolvable, match="population"):
        ha.analytic.path(scheme, 1)
    with pytest.raises(ha.ModelError, match="population"):
        ha.sensitivity(scheme, 1, wrt=["item[*].x"])
    with pytest.raises(ha.ModelError, match="to='field'"):
        items[0]
    reader = ha.Aggregate("reader")
    reader.input("size", continuous=True)
    scheme.connect(items["size"], scheme.add(reader)["size"])
    with pytest.raises(ha.ModelError, match="many=True"):
        ha.simulate(scheme, 1)
