"""Portraits, rasters and timelines of a run, and the plots of studies."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import hybridagg as ha


def texts(labels):
    return [label.get_text() for label in labels]


def drawn(ax):
    return {line.get_label(): line.get_xydata() for line in ax.get_lines()}


@pytest.fixture
def counter():
    counter = ha.Aggregate("counter")
    n, step = counter.state("n", 0), counter.parameter("step", 1)
    counter.define("square", n**2)
    counter.at_rate(counter.parameter("rate", 1), jump={n: n + step}, name="click")
    return counter


def test_portrait_keeps_the_flow_apart_from_the_jump(ball):
    flow, jump, _, _ = ha.simulate(ball, until=1.9).plot_phase("h", "v").get_lines()
    h, v = flow.get_xydata().T
    (gap,) = np.flatnonzero(np.isnan(h))
    energy = 10 * h + v**2 / 2
    assert (energy[:gap], energy[gap + 1 :]) == (approx(50), approx(12.5))
    assert jump.get_xydata()[:2] == approx(np.array([[0, -10], [0, 5]]))


def test_long_portrait_is_a_cloud_on_the_path(sawtooth):
    sawtooth.define("square", sawtooth.symbol("x") ** 2)
    ax = ha.simulate(sawtooth, until=9000).plot_phase("x", "square")
    cloud = ax.get_lines()[0]
    assert len(cloud.get_xdata()) < 2000
    x, square = cloud.get_xydata().T
    assert np.allclose(square, x**2, equal_nan=True)
    assert "jump (300 of 9,000 shown)" in texts(ax.get_legend().texts)


def test_raster_has_a_row_for_each_instance(clock):
    shop = ha.Scheme("shop")
    shop.add_many(clock, 2, "clock", period=[2, 3])
    ax = ha.simulate(shop, until=6).plot_events("clock[*]")
    assert texts(ax.get_yticklabels()) == ["clock[0].tick", "clock[1].tick"]
    assert sorted(ax.get_lines()[0].get_xydata().tolist()) == [
        [2, 0],
        [3, 1],
        [4, 0],
        [6, 0],
        [6, 1],
    ]


def test_crowded_raster_is_thinned_until_a_zoom(clock):
    ax = ha.simulate(clock, until=6000).plot_events()
    (line,) = ax.get_lines()
    assert line.get_rasterized()
    assert len(line.get_xdata()) < 2000
    ax.set_xlim(10, 12)
    assert line.get_xdata().tolist() == [10, 11, 12]


def test_timeline_changes_colour_at_each_switch(heater):
    ax = ha.simulate(heater, until=1).plot_modes()
    (bars,) = ax.collections
    assert [bar.get_extents().x0 for bar in bars.get_paths()] == approx(np.log(1.5) * np.arange(3))
    on, off = (list(patch.get_facecolor()) for patch in ax.get_legend().get_patches())
    assert bars.get_facecolors().tolist() == [on, off, on]
    assert texts(ax.get_legend().texts) == ["on", "off"]


def test_crowded_timeline_mixes_colours_by_time():
    lamp = ha.Aggregate("lamp")
    lamp.modes("on", "off")
    lamp.after(3, mode="on", goto="off")
    lamp.after(1, mode="off", goto="on")
    ax = ha.simulate(lamp, until=9600).plot_modes("mode")
    on, off = (np.array(patch.get_facecolor()) for patch in ax.get_legend().get_patches())
    assert np.allclose(ax.images[0].get_array()[5], 0.75 * on + 0.25 * off)


def test_mistakes_are_named(ball, heater):
    run = ha.simulate(ball, until=1, record=False)
    with pytest.raises(ha.ModelError, match="has no modes"):
        run.plot_modes()
    with pytest.raises(ha.ModelError, match="not recorded"):
        run.plot_events()
    with pytest.raises(ha.ModelError, match="is a mode, not a number"):
        ha.simulate(heater, until=1).plot_phase("T", "mode")
    assert not plt.get_fignums()


def test_run_of_no_length_can_be_drawn(heater):
    run = ha.simulate(heater, until=0)
    for ax in (run.plot(), run.plot_phase("T", "T"), run.plot_events(), run.plot_modes()):
        assert ax.get_title() == "heater"


def test_band_is_the_mean_and_one_standard_deviation(counter):
    ensemble = ha.replicate(counter, 30, until=2, seed=1, t_eval=[0, 1, 2])
    ax, mean, sd = ensemble.plot("n"), ensemble.mean_path["n"], ensemble.sd_path["n"]
    assert drawn(ax)["n"][:, 1].tolist() == mean.tolist()
    assert ax.collections[0].get_paths()[0].get_extents().y1 == approx((mean + sd).max())


def test_histogram_of_a_count_has_a_bar_on_each_number(counter):
    ensemble = ha.replicate(counter, 30, until=2, seed=1)
    bars = {bar.get_center()[0]: bar.get_height() for bar in ensemble.histogram("n").patches}
    assert {n: bars[n] for n in bars if bars[n]} == ensemble.frame["n"].value_counts().to_dict()
    assert [ax.get_xlabel() for ax in ensemble.plot().figure.axes] == ["n", "square"]


def test_survival_and_its_band_agree_with_scipy(counter):
    ensemble = ha.replicate(counter, 30, until=1, seed=1)
    ax, passage = ensemble.plot_survival("click"), ensemble.first_passage("click")
    assert drawn(ax)["click"][:, 1] == approx([1, *ensemble.survival("click")])
    sample = stats.CensoredData.right_censored(passage["t"], passage["censored"])
    low = stats.ecdf(sample).sf.confidence_interval(method="log-log").low.probabilities
    assert ax.collections[0].get_paths()[0].get_extents().y0 == approx(low[-1])


def test_second_varied_path_makes_a_family_of_curves(counter):
    sweep = ha.sweep(counter, {"rate": [2, 1], "step": [1, 3]}, until=2, n=5, seed=1)
    ax, summary = sweep.plot("n", confidence=0.9), sweep[1, 3].summary(0.9).loc["n"]
    assert texts(ax.get_legend().texts) == ["step = 1", "step = 3"]
    assert drawn(ax)["step = 3"][0] == approx([1, summary["mean"]])
    assert ax.collections[1].get_segments()[0][:, 1] == approx([summary["low"], summary["high"]])
    assert texts(sweep.plot("n", x="step").get_legend().texts) == ["rate = 2", "rate = 1"]


def test_fit_shows_its_residuals_below_the_axes_given(decay):
    fit = ha.fit(decay, {"t": [0.5, 1, 1.5, 2], "x": [1.2, np.nan, 0.5, 0.25]}, {"k": 1})
    figure, ax = plt.subplots()
    assert fit.plot(ax=ax) is ax
    assert ax.get_lines()[1].get_ydata().tolist() == [1.2, 0.5, 0.25]
    assert figure.axes[1].get_lines()[0].get_ydata() == approx(fit.residuals["x"].dropna())


def test_names_stay_text_in_every_plot():
    name = r"_$\undefined$"
    odd = ha.Aggregate(name)
    odd.modes(name)
    x = odd.state(name, 0)
    odd.flow({x: odd.parameter(name + "k", 1)})
    odd.at(0.5, jump={x: 0}, name=name)
    run, ensemble = ha.simulate(odd, until=1), ha.replicate(odd, 2, until=1, t_eval=[0, 1])
    figure, grid = plt.subplots(3, 3)
    panels = iter(grid.flat)
    run.plot(ax=next(panels))
    run.plot_phase(name, name, ax=next(panels))
    run.plot_events(ax=next(panels))
    run.plot_modes(ax=next(panels))
    ensemble.plot(ax=next(panels))
    ensemble.histogram("mode", ax=next(panels))
    ensemble.plot_survival(name, ax=next(panels))
    ha.sweep(odd, {name + "k": [1, 2], name: [0, 1]}, until=1).plot(name, ax=next(panels))
    ha.fit(odd, {"t": [0.2, 1], name: [0.2, 0.6]}, {name + "k": 1}).plot(ax=next(panels))
    figure.canvas.draw()
