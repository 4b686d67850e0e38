"""Tables of points, drawn parameters, and what a study keeps of each run."""

import io
import math
import threading

import numpy as np
import pandas as pd
import pytest
import sympy
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import hybridagg as ha
from hybridagg.experiments.job import Job


def test_each_row_of_a_table_is_a_point_however_it_was_saved(decay, compiled):
    rows = [{"k": 2, "x": 3}, {"k": 0.5, "x": 4}, {"k": 2, "x": 1.5}]
    saved = pd.read_csv(io.StringIO(" K ,x ,\n2, 3,\n,,\n 0.5 ,4,\n2,1.5,\n"), dtype=str)
    for table in (rows, pd.DataFrame(rows), saved):
        sweep = ha.sweep(decay, table, until=1, compiled=compiled)
        assert (sweep.varied, sweep.points) == (["k", "x"], [(2, 3), (0.5, 4), (2, 1.5)])
        assert sweep.frame["x"].tolist() == approx([x["x"] * math.exp(-x["k"]) for x in rows])
        assert sweep.frame["fall"].tolist() == [1, 0, 1]
        assert sweep[0.5, 4].run(0).final["x"] == sweep.frame["x"][1]


def test_points_may_hold_modes_and_a_value_for_each_instance(heater, tmp_path):
    pair = ha.Scheme("pair")
    pair.add_many(heater, 2, "room")
    points = [
        {"room[*].T": [19, 20], "room[0].mode": "off"},
        {"room[*].T": 21, "room[0].mode": "on"},
    ]
    sweep = ha.sweep(pair, points, until=0.1)
    start, aim = np.array([[19, 20], [21, 21]]), np.array([[10, 30], [30, 30]])
    found = sweep.frame[["room[0].T", "room[1].T"]].to_numpy()
    assert found == approx(aim + (start - aim) * math.exp(-0.1))
    assert sweep.summary().loc["room[0].mode=off", "mean"].tolist() == [1, 0]
    sweep.save(tmp_path / "sweep.npz")
    assert_frame_equal(ha.load(tmp_path / "sweep.npz").summary(), sweep.summary())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([{"g": 1, "e": 1}, {"g": 2}], "row 1 of the sweep has no value for 'e'"),
        (pd.DataFrame({"g": ["m/s²", "9.8"]}), "in row 0 .* 'g' is 'm/s²'"),
        (pd.DataFrame({"gg": [1]}), "'gg'. Did you mean 'g'"),
        (pd.DataFrame({"g": [1], "G": [2]}), "two columns for 'g'"),
        (pd.DataFrame({"g": [1, 2, -1]}), "positive=True, but is given -1"),
        (pd.DataFrame({"g": [1, math.inf]}), "finite number"),
        (pd.DataFrame({"g": []}), "no values"),
        (pd.DataFrame({"g": [1], "e": [None]}), "no value for 'e'"),
        (pd.read_csv(io.StringIO("g;e\n1;2")), "sep="),
        (pd.read_csv(io.StringIO(",g\n0,2")), "index_col=0"),
    ],
)
def test_bad_tables_are_refused_before_any_run(ball, table, message):
    with pytest.raises(ha.ModelError, match=message):
        ha.sweep(ball, table, until=1)


def test_drawn_values_have_their_law_and_are_the_ones_that_were_run(decay):
    draws = {"parameters": {"k": ha.lognormal(0, 0.3)}, "initial": {"x": ha.uniform(2, 4)}}
    options = {"seed": 1, "compiled": True, **draws}
    ensemble = ha.replicate(decay, 4000, 1, t_eval=[0.5, 1], **options)
    frame = ensemble.frame
    assert list(frame) == ["x", "n", "t_end", "status", "initial x", "k", "fall"]
    assert stats.kstest(np.log(frame["k"]), stats.norm(0, 0.3).cdf).pvalue > 0.01
    assert stats.kstest(frame["initial x"], stats.uniform(2, 2).cdf).pvalue > 0.01
    assert abs(frame["k"].corr(frame["initial x"])) < 0.05
    halfway = frame["initial x"] * np.exp(-frame["k"] / 2)
    assert ensemble.at(0.5)["x"].to_numpy() == approx(halfway, rel=1e-8)
    assert ensemble.quantile_path(0.9).loc[0.5, "x"] == approx(halfway.quantile(0.9))
    assert ensemble.quantile_path([0.1, 0.5]).loc[(0.5, 0.5), "x"] == approx(halfway.median())
    for run in (ha.simulate(decay, 1, replication=3999, **options), ensemble.run(3999)):
        assert (run.final["k"], run.final["x"]) == (frame["k"][3999], frame["x"][3999])


def test_one_draw_has_one_value_and_another_path_leaves_it_alone(ball):
    earlier, eta = ha.normal(), ha.normal()
    draws = {"g": sympy.exp(eta), "e": eta / 10}
    frame = ha.replicate(ball, 9, 0, seed=1, parameters=draws).frame
    assert frame["e"].tolist() == approx(np.log(frame["g"]) / 10)
    wider = ha.replicate(ball, 9, 0, seed=1, parameters=draws, initial={"v": earlier}).frame
    assert wider["g"].equals(frame["g"]) and wider["initial v"].nunique() == 9


def test_frame_shows_every_draw_at_any_level_also_of_a_run_that_failed(compiled):
    cell = ha.Aggregate("cell")
    cell.state("x", ha.normal(5, 1))
    cell.parameter("own", ha.uniform())
    cell.parameter("tick", 1, positive=True)
    cell.every(1, name="tick")
    dish = ha.Scheme("dish")
    dish.parameter("warmth", ha.uniform(30, 40))
    dish.add_many(cell, 2, "cell", tick=ha.normal(1, 1))
    options = {"seed": 1, "parameters": {"cell[1].own": 3}, "compiled": compiled}
    with pytest.warns(UserWarning, match="positive=True"):
        ensemble = ha.replicate(dish, 20, 2, **options)
    frame = ensemble.frame
    drawn = ["warmth", "initial cell[0].x", "cell[0].own", "cell[0].tick", "initial cell[1].x"]
    assert list(frame)[4:] == [*drawn, "cell[1].tick", "count cell[0].tick", "count cell[1].tick"]
    is_bad = (frame[["cell[0].tick", "cell[1].tick"]] < 0).any(axis=1)
    assert is_bad.equals(frame["status"] == "failed")
    good = frame.index[~is_bad][-1]
    final = ensemble.run(good).final
    assert frame.loc[good, drawn].tolist() == [final[x.removeprefix("initial ")] for x in drawn]


def test_only_simulations_take_draws(decay):
    draw = {"k": ha.uniform()}
    with pytest.raises(ha.ModelError, match="is random"):
        ha.sensitivity(decay, 1, "x", parameters=draw)
    with pytest.raises(ha.ModelError, match="Only simulations"):
        ha.analytic.path(decay, until=1, parameters=draw)
    with pytest.raises(ha.ModelError, match="must be numbers"):
        ha.simulate(decay, 1, parameters={"k": ha.normal(decay.symbol("x"))})


def test_values_past_max_record_leave_their_moments(geiger, tmp_path):
    n = geiger.state("n", 0)
    geiger.at_rate(3, jump={n: n + 1})
    options = {"until": 2, "seed": 1, "t_eval": np.linspace(0, 2, 9), "precision": {"n": 0.3}}
    whole, lean = (
        ha.sweep(geiger, {"n": [0, 5]}, compiled=True, max_record=room, **options)
        for room in (1e9, 1e4)
    )
    for sweep in (whole, lean):
        sweep.save(tmp_path / "sweep.npz")
        for each in (sweep[5], ha.load(tmp_path / "sweep.npz")[5]):
            assert each.mean_path.loc[2, "n"] == approx(each.frame["n"].mean())
            assert_frame_equal(each.sd_path, whole[5].sd_path, check_exact=True)
    assert whole.at(2)["n"].equals(whole.frame["n"])
    with pytest.raises(ha.ModelError, match="max_record"):
        lean[5].at(2)
    with pytest.raises(ha.ModelError, match=r"nearest time is 0\.25"):
        whole[5].at(0.3)


def test_every_run_of_a_study_gets_the_inputs(log, compiled):
    inputs = {"in": [(2, 2), (1, 1)]}
    sweep = ha.sweep(log, {"digits": [3, 4]}, 3, 2, inputs=inputs, t0=0.5, compiled=compiled)
    assert sweep.frame["digits"].tolist() == [312, 312, 412, 412]


def test_machine_code_is_shared_out_to_threads_with_the_same_results(decay, monkeypatch):
    options = {"seed": 1, "parameters": {"k": ha.uniform(0, 2)}, "compiled": True, "t_eval": [0.5]}
    alone, threads, run = ha.replicate(decay, 3000, 1, **options), set(), Job.run

    def watched(*arguments):
        threads.add(threading.get_ident())
        return run(*arguments)

    monkeypatch.setattr(Job, "run", watched)
    shared = ha.replicate(decay, 3000, 1, n_jobs=2, **options)
    assert threads and threading.get_ident() not in threads
    assert_frame_equal(shared.frame, alone.frame, check_exact=True)
    assert_frame_equal(shared.at(0.5), alone.at(0.5), check_exact=True)


def test_two_wide_axes_make_a_heat_map_and_scattered_points_dots(decay):
    k, x = np.array([3, 1, 2, 4]), np.array([1, 2, 5])
    sweep = ha.sweep(decay, {"k": k, "x": x}, until=1)
    ax = sweep.plot("x")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("k", "initial x")
    assert np.asarray(ax.collections[0].get_array()) == approx(np.outer(x, np.exp(-np.sort(k))))
    assert len(sweep.plot("x", x="k").get_legend().texts) == 3
    points = pd.DataFrame(np.random.default_rng(1).random((9, 2)), columns=["k", "x"])
    dots = ha.sweep(decay, points, until=1).plot("x").collections[0]
    assert np.asarray(dots.get_offsets()) == approx(points.to_numpy())


def test_bands_are_the_quantiles_and_a_histogram_can_be_of_an_earlier_time(decay):
    ensemble = ha.replicate(decay, 21, 1, t_eval=[0, 1], initial={"x": ha.uniform()}, seed=1)
    starts = np.sort(ensemble.frame["initial x"])
    ax = ensemble.plot("x", quantiles=(0.05, 0.25, 0.75, 0.95))
    assert ax.get_lines()[0].get_ydata()[0] == starts[10]
    for band, ends in zip(ax.collections, ([1, 19], [5, 15]), strict=True):
        t, height = band.get_paths()[0].vertices.T
        assert np.unique(height[t == 0]) == approx(starts[ends])
    assert ensemble.histogram("x", t=0).get_lines()[0].get_xdata()[0] == approx(starts.mean())
