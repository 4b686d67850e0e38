"""Files of format version 2 open whole. They are never to be written anew.

`run_v2.npz` is a scheme "lab", run to t = 2.5 with seed 7:

- the population "cell" starts from one with V = 1. V doubles in a unit of time; then it divides.
- "clock" sends the sizes 1, 2, ... every 0.25. It measures their 85th percentile, "top", and their
  mean for odd and for even ones, "sizes".
- "walk" has dx = dW and dy = 3 dt + 2 dW, with one W.

`sweep_v2.npz` is a cart with x' = v k, at v = 1 and 2, three times each to t = 4, with k drawn from
U(1, 2). It ticks every 1, and its state is kept at the times 1 and 2.
"""

from pathlib import Path

import pytest
from pytest import approx

import hybridagg as ha

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def run():
    return ha.load(DATA / "run_v2.npz")


def test_members_keep_their_lives_and_their_states(run):
    assert run.members("cell")["created"].tolist() == approx([0, 1, 2, 2])
    assert (run.final["cell.count"], run.counts["cell.divide"]) == (4, 3)
    assert run.at(1.5)["cell[1].V"] == approx(2**0.5)


def test_quantiles_and_measures_by_class(run):
    assert run.measures["clock.top"] == approx(9, rel=0.01)
    assert run.measures["clock.sizes"].tolist() == approx([6, 5])


def test_noise_is_read_between_its_steps(run):
    for t in (0.123, 1.3, 2.499):
        state = run.at(t)
        assert state["walk.x"] != 0
        assert state["walk.y"] == approx(3 * t + 2 * state["walk.x"])


def test_sweep_keeps_its_draws_its_counts_and_its_paths():
    sweep = ha.load(DATA / "sweep_v2.npz")
    for speed, ensemble in zip((1, 2), sweep.ensembles, strict=True):
        frame = ensemble.frame
        assert frame["k"].between(1, 2).all() and frame["k"].nunique() == 3
        assert frame["x"].tolist() == approx((4 * speed * frame["k"]).tolist())
        assert frame["tick"].tolist() == [4, 4, 4]
        assert ensemble.at(2)["x"].tolist() == approx((2 * speed * frame["k"]).tolist())
