"""Where `plot` marks events, and how it shares a figure."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import PathCollection
from pytest import approx

import hybridagg as ha


def marks(ax):
    return [each for each in ax.collections if isinstance(each, PathCollection)]


def points(ax):
    return sorted(tuple(point) for each in marks(ax) for point in each.get_offsets().tolist())


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts] if ax.get_legend() else []


@pytest.fixture
def counters():
    """At t = 2, two events add to `b` and a third to `a`."""
    counters = ha.Aggregate("counters")
    a, b = counters.state("a", 0), counters.state("b", 0)
    counters.every(counters.parameter("period", 1), jump={a: a + 1}, name="often")
    counters.at(2, jump={b: b + 1}, name="first")
    counters.at(2, jump={b: b + 1}, name="second")
    return counters


def test_event_is_marked_only_on_the_curves_that_it_changes(ball, counters):
    assert np.array(points(ha.simulate(ball, until=1.5).plot("h", "v"))) == approx(
        np.array([[1, -10]])
    )
    assert legend(ha.simulate(counters, until=3).plot("a")) == ["a", "often"]


def test_marks_can_be_turned_off_or_named(ball):
    run = ha.simulate(ball, until=1.5)
    assert not marks(run.plot(events=False))
    assert points(run.plot("h", events="bounce")) == [approx((1, 0))]


def test_marks_of_one_instant_do_not_overlap(counters):
    lower, upper = marks(ha.simulate(counters, until=3).plot("b"))
    assert lower.get_paths()[0].get_extents().y1 < upper.get_paths()[0].get_extents().y0


def test_rare_event_keeps_its_marks_and_a_frequent_one_leaves_the_legend(counters):
    ax = ha.simulate(counters, until=4, parameters={"period": 0.01}).plot()
    assert legend(ax) == ["a", "b", "first", "second"]
    assert points(ax) == [(2, 0), (2, 0)]


def test_mark_at_the_end_is_whole_and_one_outside_a_zoom_is_hidden(sawtooth):
    ax = ha.simulate(sawtooth, until=2).plot()
    (dots,) = marks(ax)
    assert not dots.get_clip_on()
    ax.set_xlim(0, 1.5)
    assert (dots.get_sizes() > 0).tolist() == [True, False]


def test_stacked_panels_have_one_title_and_one_time_label(ball):
    run, (_, panels) = ha.simulate(ball, until=2), plt.subplots(2, sharex=True)
    run.plot("v", ax=panels[1])
    run.plot("h", ax=panels[0])
    assert [(ax.get_title(), ax.get_xlabel()) for ax in panels] == [("ball", ""), ("", "t")]


def test_count_has_whole_ticks_and_a_ramp_has_not(counters, sawtooth):
    assert not (ha.simulate(counters, until=1).plot("a").get_yticks() % 1).any()
    assert (ha.simulate(sawtooth, until=2).plot("x").get_yticks() % 1).any()


def test_long_curve_is_thinned_but_keeps_a_spike_and_shows_detail_in_a_zoom(sawtooth):
    sawtooth.at(4000.25, jump={sawtooth.symbol("x"): -2})
    ax = ha.simulate(sawtooth, until=6000).plot("x")
    (line,) = ax.get_lines()
    assert len(line.get_xdata()) < 9000
    assert line.get_ydata().min() == -2
    ax.set_xlim(10.5, 11.5)
    assert line.get_xydata().tolist() == [[10, 0], [11, 1], [11, 0], [12, 1]]


@pytest.mark.parametrize("stem", ["e", "a long name for the event number "])
@pytest.mark.parametrize("own_figure", [True, False])
def test_legend_of_many_states_and_events_leaves_room_for_the_curves(stem, own_figure):
    busy = ha.Aggregate("busy")
    states = [busy.state(f"x{k}", k) for k in range(10)]
    busy.flow({x: -x / 10 for x in states})
    for k in range(20):
        busy.at(k + 1, jump={states[k % 10]: states[k % 10] + 2}, name=f"{stem}{k}")
    given = None if own_figure else plt.subplots(2, figsize=(8, 5), layout="constrained")[1][0]
    ax = ha.simulate(busy, until=21).plot(ax=given)
    ax.figure.canvas.draw()
    width, height = ax.get_window_extent().size / ax.figure.dpi
    assert width > 4 and height > (3 if own_figure else 1.8)
    legend = ax.get_legend()
    assert all(ax.figure.bbox.contains(*corner) for corner in legend.get_window_extent().corners())
    if own_figure:
        keys = {(key.get_marker(), key.get_markerfacecolor()) for key in legend.legend_handles[10:]}
        assert len(keys) == 20
