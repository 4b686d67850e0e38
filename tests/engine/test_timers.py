"""`at`, `every` and `after`, and the arithmetic of time."""

import numpy as np
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture
def diary():
    diary = ha.Aggregate("diary")
    diary.at([0, 2.5, 4, 11], name="listed")
    diary.every(2, name="periodic")
    diary.every(2, start=0.5, name="offset")
    diary.after(1.5, name="delayed")
    return diary


def test_timers_fire_on_schedule_from_the_start_to_the_end_inclusive(simulate, diary):
    run = simulate(diary, until=4)
    assert list(run.event_times("listed")) == [0, 2.5, 4]
    assert list(run.event_times("periodic")) == [2, 4]
    assert list(run.event_times("offset")) == [0.5, 2.5]
    assert list(run.event_times("delayed")) == [1.5]


def test_periods_and_delays_count_from_t0_and_listed_times_do_not(simulate, diary):
    run = simulate(diary, until=4, t0=-1)
    assert list(run.event_times("listed")) == [0, 2.5, 4]
    assert list(run.event_times("periodic")) == [1, 3]
    assert list(run.event_times("delayed")) == [0.5]


@pytest.fixture
def kiosk():
    """Open from 2 to 4.5 and from 6.5 on; out of stock until it first closes."""
    kiosk = ha.Aggregate("kiosk")
    stock = kiosk.state("stock", 0)
    kiosk.modes("closed", "open")
    kiosk.at([2, 6.5], goto="open", name="unlock")
    kiosk.at(4.5, goto="closed", jump={stock: 1}, name="lock")
    kiosk.every(1, start=0.25, mode="open", name="sweep")
    kiosk.at([1, 3.5, 5, 7], mode="open", name="visit")
    kiosk.every(3, only_if=stock > 0, name="sale")
    kiosk.every(2, mode="open", name="chime")
    return kiosk


def test_timers_keep_their_schedule_outside_their_mode(simulate, kiosk):
    run = simulate(kiosk, until=9)
    assert list(run.event_times("sweep")) == [2.25, 3.25, 4.25, 7.25, 8.25]
    assert list(run.event_times("visit")) == [3.5, 7]


def test_tick_that_only_if_refuses_is_lost(simulate, kiosk):
    assert list(simulate(kiosk, until=9).event_times("sale")) == [6, 9]


def test_tick_due_just_as_another_tick_enters_its_mode_is_lost(simulate, kiosk):
    assert list(simulate(kiosk, until=9).event_times("chime")) == [4, 8]


def test_period_is_read_anew_after_each_jump_and_only_then(simulate):
    retry = ha.Aggregate("retry")
    pause = retry.state("pause", 1)
    retry.every(pause, jump={pause: 2 * pause}, name="attempt")
    retry.at(4, jump={pause: 0.5})
    assert list(simulate(retry, until=10).event_times("attempt")) == [1, 3, 7, 8, 10]


def test_delay_reads_the_state_after_the_jump_that_enters_its_mode(simulate, alarm):
    run = simulate(alarm, until=10, inputs={"arm": [(1, 3), (5, 0.5)]})
    assert list(run.event_times("ring")) == [4, 5.5]


def test_delay_is_read_once(simulate, alarm):
    run = simulate(alarm, until=10, inputs={"arm": [(1, 3)], "adjust": [(2, 5)]})
    assert list(run.event_times("ring")) == [4]


def test_leaving_the_mode_cancels_the_delay(simulate, alarm):
    run = simulate(alarm, until=10, inputs={"arm": [(1, 3), (6, 3)], "disarm": [(2, 0)]})
    assert list(run.event_times("ring")) == [9]


def test_goto_the_current_mode_restarts_the_delay(simulate, alarm):
    run = simulate(alarm, until=10, inputs={"arm": [(1, 3), (2, 3), (4, 3)]})
    assert list(run.event_times("ring")) == [7]


def test_zero_delay_fires_in_the_same_instant(simulate, alarm):
    assert list(simulate(alarm, until=1, inputs={"arm": [(1, 0)]}).event_times("ring")) == [1]


def test_ticks_of_a_tenth_do_not_drift(simulate, clock):
    run = simulate(clock, until=2.3, parameters={"period": 0.1})
    assert list(run.event_times("tick")) == [k / 10 for k in range(1, 24)]


def test_every_third_tick_of_a_third_is_a_whole_number(simulate, clock):
    ticks = simulate(clock, until=10_000, parameters={"period": 1 / 3}).event_times("tick")
    assert len(ticks) == 30_000
    assert np.array_equal(ticks[2::3], np.arange(1, 10_001))


def test_clocks_of_a_tenth_and_three_tenths_meet(simulate, clock):
    pair = ha.Scheme("pair")
    pair.add(clock, "fast", period=0.1)
    pair.add(clock, "slow", period=0.3)
    run = simulate(pair, until=30)
    meetings = [3 * k / 10 for k in range(1, 101)]
    assert list(run.event_times("fast.tick")[2::3]) == meetings
    assert list(run.event_times("slow.tick")) == meetings


def test_sample_delayed_by_two_tenths_arrives_with_the_next_tick(simulate):
    sampler = ha.Aggregate("sampler")
    sampler.modes("idle", "holding")
    sampler.every(0.3, start=0.1, goto="holding", name="sample")
    sampler.after(0.2, mode="holding", goto="idle", name="arrive")
    sampler.every(0.3, name="tick")
    run = simulate(sampler, until=30)
    meetings = [3 * k / 10 for k in range(1, 101)]
    assert list(run.event_times("arrive")) == meetings
    assert list(run.event_times("tick")) == meetings


def test_root_an_ulp_from_a_scheduled_time_takes_that_time(simulate):
    tank = ha.Aggregate("tank")
    x = tank.state("x", 0)
    tank.flow({x: 0.1})
    tank.when(x >= 0.07, jump={x: 0}, name="full")  # 0.07 / 0.1 is 0.7000000000000001
    tank.at(0.7, name="inspect")
    run = simulate(tank, until=1)
    assert list(run.events["event"]) == ["full", "inspect"]
    assert list(run.events["t"]) == [0.7, 0.7]


def test_root_an_ulp_beyond_the_end_is_due_and_keeps_its_own_time(simulate, sawtooth):
    parameters = {"rate": 0.1, "top": 0.07}
    short = simulate(sawtooth, until=0.7, parameters=parameters).event_times("reset")
    longer = simulate(sawtooth, until=1, parameters=parameters).event_times("reset")
    assert short == approx([0.7], abs=1e-15)
    assert list(short) == list(longer)


def test_event_at_the_end_fires(simulate, sawtooth):
    run = simulate(sawtooth, until=3)
    assert list(run.event_times("reset")) == [1, 2, 3]
    assert run.final["x"] == 0


def test_flow_is_integrated_in_elapsed_time(simulate, decay):
    run = simulate(decay, until=2.0**40 + 1, t0=2.0**40)
    assert run.final["x"] == approx(2 / np.e, rel=1e-7)
