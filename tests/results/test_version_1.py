"""Files of format version 1 open whole. They are never to be written anew.

`run_v1.npz` is a scheme "lab", run to t = 2.25 with seed 7 and `parameters={"проба[*].k": [1, 2]}`:

- "ball" falls from 5 under g = 10 and keeps half its speed. It defines "energy", and emits the
  field "speed" to the scheme's output "impacts" by a channel with delay 0.125 that attaches
  "floor" = 3.
- "проба[0]" and "проба[1]" decay as x = 2 exp(-kt), go from mode "high" to "low" at x = 1, and
  measure the mean of x. They define "tabled" = 10 x by a table, and "python" = cos(x) in Python.
- "log" adds up the scheme's input "feed", which got 4 at t = 0.5, and lists it in a memory.

`sweep_v1.npz` is a cart at speeds 1 and 2, twice each to t = 4, which passes x = 6 if it can.
"""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import hybridagg as ha

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def run():
    return ha.load(DATA / "run_v1.npz")


def test_run_knows_how_it_was_made(run):
    assert (run.t0, run.t_end, run.status, run.seed, run.n_events) == (0, 2.25, "finished", 7, 4)
    assert run.options["parameters"] == {"проба[*].k": [1, 2]}
    assert run.options["inputs"] == {"feed": [(0.5, 4)]}
    assert (run.methods["ball"], run.methods["проба[1]"]) == ("exact", "DOP853")


def test_dense_output_is_the_closed_form(run):
    t = np.linspace(0, 1, 9)
    assert run.at(t, paths="ball.h")["ball.h"].tolist() == approx(5 - 5 * t**2)
    assert run.at(1, "left", paths="ball.v").item() == approx(-10)
    assert run.at(1.5, paths="ball.energy").item() == approx(12.5)
    curve = run.trajectory("проба[1].tabled")
    assert curve.tolist() == approx(20 * np.exp(-2 * curve.index.to_numpy()), rel=1e-7)
    assert run.at([0.6, 0.7], paths="проба[0].mode").squeeze().tolist() == ["high", "low"]


def test_final_values_are_the_closed_form(run):
    k = np.array([1, 2])
    x = 2 * np.exp(-2.25 * k)
    assert run.final["проба[*].x"].tolist() == approx(x)
    assert run.final["проба[*].python"].tolist() == approx(np.cos(x))
    assert run.measures["проба[*].mean"].tolist() == approx((2 - x) / k / 2.25)
    assert (run.final["log.sum"], run.final["log.seen"]) == (4, [(0.5, 4)])
    assert run.counts["ball.bounce"] == 2


def test_tables_are_the_closed_form(run):
    assert run.events["t"].tolist() == approx([np.log(2) / 2, 0.5, np.log(2), 1, 2])
    assert run.events["event"].tolist() == ["fall", "add", "fall", "bounce", "bounce"]
    assert run.inputs.to_numpy().tolist() == [[0.5, "feed", 4]]
    assert run.outputs["t"].tolist() == approx([1.125, 2.125])
    assert run.outputs["value"][1] == approx({"speed": 5, "floor": 3})


def test_run_can_be_plotted(run):
    assert [text.get_text() for text in run.plot("ball.v").get_legend().texts][-1] == "bounce"


def test_sweep_is_the_closed_form():
    sweep = ha.load(DATA / "sweep_v1.npz")
    assert (sweep.seed, sweep.varied, sweep.points) == (7, ["speed"], [(1,), (2,)])
    assert sweep.frame["x"].tolist() == [4, 4, 8, 8]
    assert sweep[2].mean_path["x"].to_dict() == {0: 0, 2: 4, 4: 8}
    assert sweep[1].first_passage("pass")["censored"].all()
    assert sweep[2].first_passage("pass")["t"].tolist() == approx([3, 3])
