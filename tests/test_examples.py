"""Each example runs as a script, saves its picture, and agrees with theory."""

import math
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from pytest import approx

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Runs an example in an empty directory, and returns its globals."""
    monkeypatch.chdir(tmp_path)

    def run_example(name):
        result = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert plt.imread(tmp_path / f"{name}.png").std() > 0
        assert "exact" in capsys.readouterr().out
        return result

    return run_example


def test_ball_lands_at_the_sums_of_a_geometric_series(run_example):
    impacts = run_example("ball")["impacts"]
    fall = math.sqrt(20 / 9.81)
    expected = [fall * (1 + 2 * sum(0.8**k for k in range(1, n))) for n in range(1, 8)]
    assert impacts == approx(expected, rel=1e-12)


def test_meter_hears_every_thermostat_through_two_levels(run_example):
    final = run_example("thermostats")["run"].final
    switches, hours_on = 0, 0.0
    for leak in (0.10, 0.15, 0.20, 0.25):
        half = math.log(1.5) / leak
        switches += math.floor(24 / half)
        hours_on += sum(max(min(half, 24 - k * half), 0) for k in range(1, 30, 2))
    assert final["meter.switches"] == 3 * switches
    assert final["meter.energy"] == approx((1 + 1.5 + 2) * hours_on, rel=1e-6)


def test_protein_level_has_the_moments_of_the_beta_law(run_example):
    levels = run_example("gene")["levels"]
    # Beta(2, 3). Over 1,500 time units the standard errors are 0.008 and under 0.002.
    assert levels.mean() == approx(0.4, abs=0.04)
    assert levels.var() == approx(0.04, abs=0.01)
