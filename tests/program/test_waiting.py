"""`becomes`, `delay=`, `ha.at_trigger` and priorities that are formulas."""

import math
import pickle

import cloudpickle
import pytest
import sympy

import hybridagg as ha


def ramp(start=0, slope=1):
    a = ha.Aggregate("ramp")
    x, n = a.state("x", start), a.state("n", 0)
    a.flow({x: a.parameter("slope", slope)})
    return a, x, n


def story(run):
    return [*zip(run.events["t"], run.events["event"], strict=True)]


def test_becomes_fires_once_for_each_rise_by_flow_or_by_jump(simulate):
    a, x, _ = ramp()
    a.becomes((x > 1) & (x < 10), name="rise")
    a.at(3, jump={x: 0})
    a.at(5, jump={x: 20})
    a.at(6, jump={x: 2})
    a.at(7, jump={x: 3})
    assert simulate(a, 9).event_times("rise").tolist() == [1, 4, 6]


@pytest.mark.parametrize(
    ("relation", "slope", "at_start", "times"),
    [
        (sympy.Ge, 1, False, []),
        (sympy.Ge, -1, False, []),
        (sympy.Ge, -1, True, [0]),
        (sympy.Ge, 0, True, [0]),
        (sympy.Gt, 1, False, [0]),
        (sympy.Gt, -1, True, []),
        (sympy.Eq, 1, True, [0]),
        (sympy.Eq, 1, False, []),
    ],
)
def test_the_start_reads_the_condition_as_written(relation, slope, at_start, times):
    a, x, _ = ramp(1, slope)
    a.becomes(relation(x, 1), at_start=at_start, name="rise")
    assert ha.simulate(a, 2).event_times("rise").tolist() == times


@pytest.mark.parametrize("persistent", [True, False])
def test_a_condition_that_holds_for_one_instant_fires_once(simulate, persistent):
    a, x, _ = ramp(0, -1)
    a.at(1, jump={x: 1})
    a.becomes(x >= 1, persistent=persistent, name="landed")
    a.becomes(sympy.Eq(ha.t, 2), persistent=persistent, name="met")
    assert story(simulate(a, 3)) == [(1, "at"), (1, "landed"), (2, "met")]


def test_a_rise_that_mode_or_only_if_refuses_is_lost(simulate):
    a, _, n = ramp()
    a.modes("deaf", "awake")
    a.at(1.5, goto="awake")
    a.at(3.5, jump={n: 1})
    a.becomes(ha.t % 2 >= 1, mode="awake", only_if=n > 0, name="rise")
    assert simulate(a, 6).event_times("rise").tolist() == [5]


def test_a_delayed_effect_is_dropped_only_if_it_is_not_persistent(simulate):
    a, x, _ = ramp()
    a.at(2, jump={x: 0})
    a.becomes(x >= 1, delay=2.5, name="sure")
    a.becomes(x >= 1, delay=2.5, persistent=False, name="lasting")
    run = simulate(a, 9)
    assert run.event_times("sure").tolist() == [3.5, 5.5]
    assert run.event_times("lasting").tolist() == [5.5]


@pytest.mark.parametrize(
    ("declare", "times"),
    [
        (lambda a, x, **options: a.at([1, 1.25], **options), [1.5, 1.75]),
        (lambda a, x, **options: a.every(1, **options), [1.5, 2.5]),
        (lambda a, x, **options: a.after(1, **options), [1.5]),
        (lambda a, x, **options: a.crossing(x - 1, **options), [1.5]),
        (lambda a, x, **options: a.when(x >= 1, **options), [1.5, 2, 2.5, 3]),
    ],
    ids=["at", "every", "after", "crossing", "when"],
)
def test_each_trigger_takes_a_delay(simulate, declare, times):
    a, x, n = ramp()
    declare(a, x, delay=0.5, jump={n: n + x}, name="effect")
    run = simulate(a, 3)
    assert (run.event_times("effect").tolist(), run.final["n"]) == (times, sum(times))


def test_after_still_takes_its_time_by_keyword():
    a, _, _ = ramp()
    a.after(delay=2, name="ring")
    assert ha.simulate(a, 5).event_times("ring").tolist() == [2]


def test_delayed_signals_overtake_each_other_and_keep_their_values(simulate):
    a, x, n = ramp()
    job, out = a.input("in", ["size", "tag"]), a.output("out", ["tag", "sent", "count"])
    signal = {"tag": job["tag"], "sent": ha.at_trigger(x), "count": ha.new(n) + job["tag"]}
    a.on(job, delay=job["size"], jump={n: n + 1}, emit={out: signal})
    jobs = [(0, {"size": 5, "tag": 10}), (1, {"size": 1, "tag": 20})]
    outputs = simulate(a, 9, inputs={"in": jobs}).outputs
    assert outputs[["t", "tag", "sent", "count"]].values.tolist() == [
        [2, 20, 1, 21],
        [5, 10, 0, 12],
    ]


def test_a_draw_in_both_the_delay_and_the_effect_has_one_value(simulate):
    a, _, n = ramp()
    wait = ha.uniform(0, 5)
    a.every(1, delay=wait, jump={n: n + abs(ha.t - ha.at_trigger(ha.t) - wait)}, name="done")
    run = simulate(a, 30, seed=1)
    assert run.final["n"] < 1e-12 and len(set(run.event_times("done") % 1)) > 20


def test_delayed_hazards_are_an_infinite_server_queue(simulate):
    a, _, n = ramp()
    a.at_rate(1000, delay=ha.exponential(1), jump={n: n + 1})
    mean = 1000 * (2 - 1 + math.exp(-2))
    assert abs(simulate(a, 2, seed=1).final["n"] - mean) < 4 * mean**0.5


def test_delays_add_as_fractions(simulate):
    a, _, _ = ramp()
    a.at([0.1, 5], delay=0.2, priority=1, name="delayed")
    a.at(0.3, name="plain")
    assert story(simulate(a, 1)) == [(0.3, "delayed"), (0.3, "plain")]


def test_a_delayed_goto_cancels_the_delays_of_the_mode_that_it_finds(simulate):
    a, _, _ = ramp()
    a.modes("first", "second", "third")
    a.at(1, mode="first", delay=2, goto="third", name="late")
    a.at(2, goto="second", name="move")
    a.after(2, mode="second", name="stale")
    assert story(simulate(a, 9)) == [(2, "move"), (3, "late")]


def test_at_trigger_reads_the_state_before_the_events_that_go_first(simulate):
    a = ha.Aggregate("swap")
    x, y = a.state("x", 1), a.state("y", 2)
    a.becomes(ha.t >= 1, jump={x: ha.at_trigger(y)})
    a.becomes(ha.t >= 1, jump={y: ha.at_trigger(x)})
    assert dict(simulate(a, 2).final) == {"x": 2, "y": 1}


def test_waiting_effects_survive_a_checkpoint(compiled):
    a, x, n = ramp()
    a.every(1, delay=2.5, jump={n: n + ha.at_trigger(x)})
    simulation = ha.Simulation(a, compiled=compiled)
    simulation.advance(3)
    resumed = pickle.loads(cloudpickle.dumps(simulation))
    resumed.advance(6)
    assert resumed.state["n"] == 1 + 2 + 3


@pytest.mark.parametrize("count", [2, 12], ids=["fused", "lanes"])
def test_becomes_reads_a_continuous_input(simulate, count):
    source, watcher = ha.Aggregate("source"), ha.Aggregate("watcher")
    x, u, n = source.state("x", 0), watcher.input("u", continuous=True), watcher.state("n", 0)
    source.flow({x: 1})
    source.output("y", value=x)
    watcher.becomes(u >= 1, delay=0.5, priority=u, jump={n: ha.at_trigger(u) + 10 * u})
    scheme = ha.Scheme("scheme")
    scheme.connect_many(scheme.add(source)["y"], scheme.add_many(watcher, count)["u"])
    assert simulate(scheme, 3).final["watcher[*].n"].tolist() == [16] * count


@pytest.mark.parametrize("others", [0, 40])
def test_a_priority_is_read_anew_after_each_firing(simulate, others):
    a, x, n = ramp()
    a.at(1, priority=n, name="rising")
    a.when((x >= 1) & (n < 1), priority=3 * x, jump={n: 5}, name="first")
    a.at(1, priority=2, name="constant")
    a.at(1, priority=2.5 - n, name="falling")
    a.at(1, priority=9, only_if=n < 0, name="refused")
    a.at(1, priority=9 + n, late=True, name="late")
    for k in range(others):
        a.after(2 + k)
    order = [event for _, event in story(simulate(a, 1.5))]
    assert order == ["first", "rising", "constant", "falling", "late"]


def test_a_draw_breaks_ties_fairly(simulate):
    a, _, n = ramp()
    taken = a.state("taken", 0)
    for step in (0, 1):
        options = {"only_if": taken < ha.t, "jump": {taken: ha.t, n: n + step}}
        a.every(1, priority=(0, ha.uniform()), **options)
    assert abs(simulate(a, 1000, seed=1).final["n"] - 500) < 4 * 250**0.5


def test_sensitivity_follows_a_trigger_its_held_value_and_its_delay():
    a, x, n = ramp()
    wait = a.parameter("wait", 2)
    a.becomes(x >= 3, persistent=False, delay=wait, jump={n: x + ha.at_trigger(ha.t)}, name="note")
    slopes = ha.sensitivity(a, 9, wrt=["slope", "wait"])  # n = 3 + slope wait + 3 / slope
    assert slopes.final.loc["n"].tolist() == pytest.approx([2 - 3, 1])
    assert slopes.event_times("note").to_numpy().tolist() == [pytest.approx([-3, 1])]


def test_sensitivity_follows_a_delay_that_can_only_begin_once():
    a, x, n = ramp()
    a.becomes(ha.t > a.parameter("begin", 1), delay=a.parameter("wait", 2), jump={n: x**2})
    assert ha.sensitivity(a, 9, wrt=["begin", "wait"]).final.loc["n"].tolist() == [6, 6]


def test_what_cannot_be_analysed_is_refused_by_name():
    a, x, n = ramp()
    a.becomes(x > 1, delay=1, jump={n: 1})
    with pytest.raises(ha.ModelError, match="delay="):
        ha.sensitivity(a, 3, wrt=["slope"])
    with pytest.raises(ha.NotSolvable, match="becomes"):
        ha.analytic.cycle(a, "becomes")


def test_the_description_has_the_whole_event():
    a, x, n = ramp()
    a.becomes(x > 1, persistent=False, delay=2, priority=n, jump={n: ha.at_trigger(x)})
    text = str(a.describe())
    assert "x > 1 turns true and stays so, with the delay 2, priority n" in text
    assert "n := at_trigger(x)" in text


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda a, x: a.at(1, delay=-1), "cannot be negative"),
        (lambda a, x: a.on_zeno(delay=1), "cannot be late or delayed"),
        (lambda a, x: a.on(a.input("in"), priority=x), "must be a number"),
        (lambda a, x: a.on(a.input("in"), delay=1, do=print), "both do= and delay="),
        (lambda a, x: a.define("old", ha.at_trigger(x)), "only jump= and emit="),
        (lambda a, x: a.becomes(x), "must be a comparison"),
    ],
)
def test_mistakes_are_named(declare, message):
    with pytest.raises(ha.ModelError, match=message):
        declare(*ramp()[:2])


def test_a_delay_that_turns_out_negative_ends_the_run(simulate):
    a, x, _ = ramp()
    a.every(1, delay=1.5 - x)
    with pytest.raises(ha.SimulationError, match="negative") as error:
        simulate(a, 5)
    assert error.value.time == 2


def test_state_is_not_let_through_a_floor_that_a_jump_puts_it_on(simulate):
    a, x, _ = ramp(start=1, slope=-1)
    floor = a.parameter("floor", 0.25)
    a.becomes(x < floor, jump={x: ha.at_trigger(floor)}, name="clamp")
    with pytest.raises(ha.ZenoError, match="clamp") as caught:
        simulate(a, until=2)
    assert caught.value.run.t_end == pytest.approx(0.75)


def test_delayed_jump_back_onto_the_level_triggers_again(simulate):
    a, x, _ = ramp(start=1, slope=-1)
    a.becomes(x < 0, delay=0.5, jump={x: 0}, name="back")
    assert simulate(a, until=2.7).event_times("back") == pytest.approx([1.5, 2, 2.5])
    assert ha.verify(a, until=2.7).passed
