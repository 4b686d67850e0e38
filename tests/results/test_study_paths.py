"""The paths and points by which the tables of a study are read."""

import numpy as np
import pytest
from scipy import stats

import hybridagg as ha


def fuses(times):
    fuse = ha.Aggregate("fuse")
    fuse.at(fuse.parameter("life", 1), name="blow")
    box = ha.Scheme("box")
    box.add_many(fuse, len(times), life=times)
    return box


@pytest.mark.parametrize(("picked", "first"), [("*", 1), ("1:", 2), ("2:11", 3), ("10::1", 11)])
def test_event_of_a_study_takes_a_slice_of_instances(picked, first):
    ensemble = ha.replicate(fuses(range(1, 13)), 2, until=20, seed=1)
    assert ensemble.first_passage(f"fuse[{picked}].blow")["t"].tolist() == [first, first]


def test_symbol_in_place_of_a_path_is_told_to_be_text():
    cart = ha.Aggregate("cart")
    x = cart.state("x", 0)
    with pytest.raises(ha.ModelError, match="Write 'x', in quotes"):
        ha.replicate(cart, 2, until=1).first_passage(x)


def test_sweep_finds_a_point_that_holds_an_array():
    lives = [np.array([1.0, 2.0]), np.array([4.0, 3.0])]
    sweep = ha.sweep(fuses([1, 1]), {"fuse[*].life": lives}, until=5)
    for point in (lives[1], [4, 3]):
        assert sweep[point].first_passage("fuse[*].blow")["t"].tolist() == [3]


def test_survival_is_kaplan_and_meiers():
    part = ha.Aggregate("part")
    part.at_rate(1, stop=True, name="fail")
    part.at_rate(0.5, stop=True)
    ensemble = ha.replicate(part, 40, until=1, seed=1)
    t, censored = ensemble.first_passage("fail").to_dict("list").values()
    expected = stats.ecdf(stats.CensoredData.right_censored(t, censored)).sf
    assert ensemble.survival("fail").index.tolist() == expected.quantiles.tolist()
    assert np.allclose(ensemble.survival("fail"), expected.probabilities)
