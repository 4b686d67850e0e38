"""Where there is no closed form, `verify` integrates in high precision."""

import math

import pytest
import sympy
from pytest import approx
from scipy.integrate import RK45

import hybridagg as ha
from hybridagg.analytic.deterministic.reference import integrated
from hybridagg.analytic.system import System


def flow(rates, **initial):
    model = ha.Aggregate("model")
    states = [model.state(name, value) for name, value in initial.items()]
    model.flow(dict(zip(states, rates(*states), strict=True)))
    return model, *states


def pendulum():
    return flow(lambda x, v: (v, -sympy.sin(x)), x=1, v=0)


def lorenz():
    return flow(lambda x, y, z: (10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3), x=1, y=1, z=1)


def reference(model, until):
    return integrated(System(model), 0, until, None, until, 1e5, 100).path


class Drifting(RK45):
    def __init__(self, fun, t0, y0, t_bound, **options):
        super().__init__(lambda t, y: [1.00001 * f for f in fun(t, y)], t0, y0, t_bound, **options)


def test_pendulum_has_its_elliptic_period_and_its_measures_to_eighteen_digits():
    model, x, v = pendulum()
    model.crossing(x, name="low")
    model.measure("fastest", v, "max")
    model.measure("way", abs(v), "sum")
    path = reference(model, 6)
    sine = sympy.sin(sympy.S.Half).evalf(30)
    quarter = sympy.elliptic_k(sine**2)
    exact = [quarter, 3 * quarter, 2 * sine]
    found = [*path.event_times("low"), path.measures["fastest"]]
    assert all(abs(a - b) < 1e-18 for a, b in zip(found, exact, strict=True))
    assert abs(path.measures["way"] - 3 - path.final["x"]) < 1e-18


def test_report_names_its_reference_and_counts_the_digits(compiled):
    model, x, v = pendulum()
    model.when((x <= -0.5) & (v < 0), jump={v: -0.95 * v}, name="hit")
    report = ha.verify(model, 4, compiled=compiled)
    report.assert_passed()
    assert "an integration to 20 digits" in repr(report)
    assert report.digits >= 7 and report.until == 4


def test_wrong_solver_is_caught_and_loses_digits():
    report = ha.verify(pendulum()[0], 3, method=Drifting)
    assert not report.passed and report.digits == 4


def test_chaos_is_compared_until_errors_have_grown_and_excuses_no_wrong_solver():
    """Errors double at each step, so 10⁴ takes 13 of them, after a few in exact fractions."""
    model = ha.Aggregate("logistic")
    x = model.state("x", 0.1)
    model.every(1, jump={x: 4 * x * (1 - x)})
    for until in (60, 1000):
        report = ha.verify(model, until)
        assert report.passed and 13 < report.until < 30 and "magnified" in report.basis
    report = ha.verify(lorenz()[0], 100, rtol=1e-6, method=RK45)
    assert report.passed and 10 < report.until < 30
    assert not ha.verify(lorenz()[0], 3, method=Drifting).passed


def test_stiff_kinetics_reach_the_published_values():
    """Robertson's problem at t = 40, from Hairer and Wanner."""

    def rates(a, b, c):
        return -0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b

    final = reference(flow(rates, a=1, b=0, c=0)[0], 40).final
    assert [float(final[x]) for x in "abc"] == approx([0.7158270687, 9.185534765e-6, 0.2841637457])


def test_accumulating_bounces_end_in_their_limit():
    ball = ha.Aggregate("ball")
    h, v = ball.state("h", 5), ball.state("v", 0)
    ball.modes("flying", "resting")
    ball.flow({h: v, v: -10}, mode="flying")
    ball.when(h <= 0, mode="flying", jump={v: -v / 2})
    ball.on_zeno(jump={v: 0}, goto="resting", name="rest")
    report = ha.verify(ball, 4)
    report.assert_passed()
    assert report.frame.set_index("quantity").loc["rest, time of firing 1", "exact"] == approx(3)


@pytest.mark.parametrize(
    "rates",
    [
        lambda x, y: (y, -sympy.sin(x) - 0.3 * sympy.sign(y)),
        lambda x, y: (1 + y**2 / 10, -2 * sympy.sign(y - sympy.sin(x))),
        lambda x, y: (sympy.besselj(0, x), sympy.exp(-(((ha.t - 2) / 0.01) ** 2))),
        lambda x, y: (-sympy.sqrt(x) * (2 + sympy.sin(y)), x),
        lambda x, y: (3 + y / 9, sympy.sign(sympy.besselj(0, x))),
        lambda x, y: (ha.t**2 - y, x - 1 - abs(x - 1) * abs(y) ** 1.5),
    ],
    ids=["sticks", "slides on a curve", "pulse", "runs dry", "special switch", "power of 0"],
)
def test_rough_flows(rates):
    report = ha.verify(flow(rates, x=1, y=0)[0], 2.5)
    report.assert_passed()
    assert "integration" in report.basis


@pytest.mark.parametrize("persistent", [True, False])
@pytest.mark.parametrize("at_start", [True, False])
def test_effects_that_wait(persistent, at_start):
    model = ha.Aggregate("model")
    x, a, b = model.state("x", 1), model.state("a", 1), model.state("b", 0)
    model.flow({x: -sympy.sin(ha.t)})
    options = {"persistent": persistent, "at_start": at_start}
    model.becomes(x >= 0.5, delay=1.5, jump={b: b + x - ha.at_trigger(x)}, **options)
    model.becomes(x < 0, jump={a: 2 * a}, priority=b, **options)
    model.becomes(x < 0, jump={a: a + 1}, priority=-0.25, **options)
    model.when(a > 5, delay=0.5, jump={a: a - 3})
    model.every(1, delay=2.5 - ha.t % 2, jump={b: b + ha.at_trigger(a) / 100})
    ha.verify(model, 14.1).assert_passed()


@pytest.mark.parametrize(
    "options",
    [
        {"priority": lambda job: job["born"] % 3, "preempt": "resume", "patience": 4},
        {"discipline": "lifo", "fails": 2.5, "repair": 0.7},
        {"discipline": "shared"},
    ],
)
def test_deterministic_stations_with_searches(options):
    shop = ha.Scheme("shop")
    door, desk = shop.add(ha.parts.source(1)), shop.add(ha.parts.server(1.3, **options))
    shop.connect(door["out"], desk["in"])
    shop.connect(desk["out"], shop.add(ha.parts.batch(2, timeout=1.5))["in"])
    ha.verify(shop, 12.05).assert_passed()


def test_delay_equation_has_its_exact_values_and_a_late_relay_passes():
    model, x = flow(lambda x: [-ha.past(x, 1)], x=1)
    path = reference(model, 4)
    assert abs(path.final["x"] - sympy.Rational(5, 24)) < 1e-18
    relay, x = flow(lambda x: [-sympy.sign(ha.past(x, 1, before=0.5 + ha.t))], x=0.5)
    relay.when(ha.past(x, 0.25) > 0.5, jump={x: x / 2}, delay=2)
    ha.verify(relay, 7.1).assert_passed()


def test_delay_that_grows_with_time_has_its_exact_values():
    """x' = -x(t/2 - 1) reads the past up to t = 2, and then x = 1 - t, up to t = 6."""
    model, _ = flow(lambda x: [-ha.past(x, 1 + ha.t / 2)], x=1)
    assert abs(reference(model, 5).final["x"] + sympy.Rational(7, 4)) < 1e-18


@pytest.mark.parametrize(
    "delay",
    [
        lambda x: 1 + x**2,
        lambda x: 1 + sympy.sin(3 * ha.t) / 2,
        lambda x: sympy.Min(0.7, 0.4 + ha.past(x, 1) ** 2),
        lambda x: sympy.Piecewise((1, x > 0.2), (0.3, True)),
    ],
    ids=["by the state", "turns back", "nested", "switched"],
)
def test_delays_that_vary(delay):
    before = sympy.Piecewise((1, ha.t < -0.3), (0.5, True))
    model, _ = flow(lambda x: [-ha.past(x, delay(x), before)], x=1)
    assert ha.verify(model, 2.1).digits >= 7


def test_delay_may_be_zero_throughout_but_not_for_a_moment():
    model = ha.Aggregate("model")
    x = model.state("x", 1)
    model.flow({x: -ha.past(x, model.parameter("lag", 0))})
    assert abs(reference(model, 1).final["x"] - 1 / sympy.E) < 1e-18
    with pytest.raises(ha.NotSolvable, match=r"delay of ha\.past is 0 at t = 0"):
        ha.verify(flow(lambda x: [-ha.past(x, ha.t / 2)], x=1)[0], 2)


def test_surface_that_is_reached_just_as_the_past_comes_back():
    def rates(x, y):
        return -sympy.sign(x) + ha.past(y, 0.7) / 2, ha.past(sympy.sign(x), 0.5) - y

    ha.verify(flow(rates, x=0.5, y=0)[0], 1.3).assert_passed()


def test_stacked_blocks_break_loose_one_after_the_other():
    """The pull t moves both blocks from t = 1, and the upper one slips from t = 3."""
    sign = sympy.sign
    model, *_ = flow(lambda u, v: (ha.t - 2 * sign(u - v), 2 * sign(u - v) - sign(v)), u=0, v=0)
    assert dict(ha.analytic.path(model, 4).final) == {"u": sympy.Rational(5, 2), "v": 2}


@pytest.mark.parametrize(
    "rates",
    [
        lambda x, y, sign: (ha.t - sign(x) - 0.7 * sign(x - y), 0.7 * sign(x - y) - 0.5 * sign(y)),
        lambda x, y, sign: (ha.t**2 / 4 - sign(x), (x * y + 0.5) - sign(y) * (2 + sign(x))),
        lambda x, y, sign: (ha.t - sign(x) * (2 + sign(y)), 0.2 - sign(y) * (2 + sign(x))),
    ],
    ids=["clutch between brakes", "one way, through a product", "corner"],
)
def test_sliding_on_several_surfaces(rates):
    model, *_ = flow(lambda x, y: rates(x, y, sympy.sign), x=0.1, y=0.05)
    ha.verify(model, 3).assert_passed()


def test_load_that_rides_along_passes_a_switch_of_its_carrier():
    def rates(x, v, load):
        return [v, 0.3 - x - x**3 - sympy.sign(v) / 5, 0.7 * sympy.sign(v - load)]

    ha.verify(flow(rates, x=0.2, v=-0.3, load=0)[0], 1.03).assert_passed()


@pytest.mark.parametrize(
    "rate",
    [
        lambda x: x / (1 - sympy.exp(-x)),
        lambda x: -x * sympy.log(x) + sympy.sin(x),
        lambda x: 1 / (1 + sympy.exp(-1e4 * (ha.t - 0.5))) - sympy.sin(x),
    ],
    ids=["starts on 0/0", "rests on 0 log 0", "steep"],
)
def test_formulas_as_the_paper_has_them(rate):
    ha.verify(flow(lambda x: [rate(x)], x=0)[0], 1).assert_passed()


def test_refusal_says_how_far_the_reference_came():
    model, x = flow(lambda x: [(1 - x) * (2 + sympy.sin(x))], x=0)
    model.when(x >= 1, stop=True)
    with pytest.raises(ha.NotSolvable, match=r"too near to zero.*had come to t = 2\d\."):
        ha.verify(model, 100)


def test_search_of_a_queue_after_the_jump():
    model = ha.Aggregate("model")
    row, total = model.queue("row", ["size"]), model.output("total")
    after = ha.new(row.sum(row.each["size"]))
    model.every(1, jump={row: row.push({"size": ha.t})}, emit={total: after})
    model.define("first", row.front["size"])
    model.measure("largest", total, "max")
    assert ha.analytic.path(model, 4.5).measures["largest"] == 10
    ha.verify(model, 4.5).assert_passed()


def soaking_pit():
    ingot, pit, shop = ha.Aggregate("ingot"), ha.Aggregate("pit"), ha.Scheme("shop")
    T, F = ingot.state("T", 400), pit.state("F", 1650)
    uptake = ingot.parameter("C", 0.15) * (ingot.input("F", continuous=True) - T)
    ingot.flow({T: uptake})
    ingot.output("uptake", value=uptake)
    ingot.when(T >= 2200, remove=True, name="ready")
    ingot.measure("warmth", T)
    load = pit.input("load", continuous=True, many=True)
    pit.flow({F: 0.2 * (2600 - F) - 0.5 * load})
    pit.output("F", value=F)
    pit.measure("inside", load.count)
    ingots, furnace = shop.add_population(ingot), shop.add(pit)
    shop.connect(shop.input("cast", ["T", "C"]), ingots.new)
    shop.connect(furnace["F"], ingots["F"])
    shop.connect(ingots["uptake"], furnace["load"])
    cast = [(1, {"T": 400, "C": 0.15}), (2, {"T": 500, "C": 0.13}), (4, {"T": 450, "C": 0.3})]
    return shop, {"cast": cast}


def test_population_that_is_joined_by_a_sum(compiled):
    shop, inputs = soaking_pit()
    report = ha.verify(shop, 30, inputs=inputs, compiled=compiled)
    report.assert_passed()
    exact = report.frame.set_index("quantity")["exact"]
    times = [exact[f"ingot[{k}].ready, time of firing 1"] for k in (2, 0)]
    assert times == approx([24.3610370432, 28.5863894578], abs=1e-9)
    assert exact["pit.inside"] == approx((sum(times) + 30 - 7) / 30)


def test_wrong_solver_is_caught_in_the_members():
    cell, dish = ha.Aggregate("cell"), ha.Scheme("dish")
    size = cell.state("size", 1)
    cell.flow({size: size})
    cell.when(size >= 2, jump={size: 0.9}, emit={cell.output("bud", ["size"]): {"size": 1.1}})
    cells = dish.add_population(cell, 1)
    dish.connect(cells["bud"], cells.new)
    assert ha.verify(dish, 1.8).passed
    failed = ha.verify(dish, 1.8, method=Drifting).frame.query("not passed")["quantity"]
    assert failed.str.startswith("cell[3].size").any()


def test_members_get_their_own_values_and_signals():
    job, office = ha.Aggregate("job"), ha.Scheme("office")
    work = job.parameter("work", 1)
    left, ask = job.state("left", 2 * work + job.id), job.output("ask", ["id"])
    job.modes("waiting", "served")
    job.flow({left: -ha.past(left, 0.5) / 9})
    job.after(work, emit={ask: {"id": job.id}})
    job.on(job.input("answer", ["id"]), goto="served")
    job.after(1.25, mode="served", remove=True)
    jobs = office.add_population(job, 2, work=[0.5, 0.75])
    office.connect(office.input("new", ["work"]), jobs.new)
    office.connect(jobs["ask"], jobs["answer"], delay=0.3, to="id")
    ha.verify(office, 3, inputs={"new": [(1, {"work": 1.5})]}).assert_passed()


def test_newcomer_is_counted_from_its_start():
    guest, room = ha.Aggregate("guest"), ha.Scheme("room")
    guest.crossing(guest.input("crowd", continuous=True) - 1.5, name="joined")
    guests = room.add_population(guest, 1)
    room.connect(room.input("door"), guests.new)
    room.connect(guests.count, guests["crowd"])
    report = ha.verify(room, 2, inputs={"door": [(1, 0)]})
    report.assert_passed()
    exact = report.frame.set_index("quantity")["exact"]
    assert [exact[f"guest[{k}].joined, count"] for k in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (lambda u: sympy.exp(-(u**2)), math.sqrt(math.pi)),
        (lambda u: 1 / (1 + u**2) ** 2, math.pi / 2),
    ],
)
def test_reference_finds_a_pulse_of_any_width(shape, area):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: 1e6 * shape((ha.t - 7) / 1e-6) - 1e-6 * sympy.sin(x) ** 3})
    report = ha.verify(a, until=10)
    assert report.passed and report.frame["exact"].iloc[0] == pytest.approx(area, rel=1e-4)
