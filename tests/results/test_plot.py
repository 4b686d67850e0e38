"""`plot` draws states over time, with jumps as jumps."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from pytest import approx

import hybridagg as ha


def curves(ax):
    """The points of each line, by its label."""
    return {line.get_label(): line.get_xydata() for line in ax.get_lines()}


def test_plot_shows_every_state_on_labelled_axes(simulate, ball):
    ax = simulate(ball, until=2.25).plot()
    assert isinstance(ax, Axes)
    assert {"h", "v"} <= set(curves(ax))
    assert ax.get_xlabel()
    assert ax.get_ylabel()


def test_plot_draws_only_the_paths_asked_on_the_axes_given(simulate, ball):
    _, (left, right) = plt.subplots(1, 2)
    assert simulate(ball, until=2.25).plot("h", ax=left) is left
    assert "h" in curves(left)
    assert "v" not in curves(left)
    assert not curves(right)


def test_jump_is_drawn_from_one_side_to_the_other_at_one_time(simulate, ball):
    t, v = curves(simulate(ball, until=1.5).plot("v"))["v"].T
    at_impact = v[np.isclose(t, 1, rtol=0, atol=1e-12)]
    assert (np.nanmin(at_impact), np.nanmax(at_impact)) == approx((-10, 5))


def test_parabola_solved_in_one_segment_is_drawn_as_a_curve(simulate, ball):
    t, h = curves(simulate(ball, until=0.9).plot("h"))["h"].T
    grid = np.linspace(0, 0.9, 50)
    assert np.interp(grid, t, h) == approx(5 - 5 * grid**2, abs=0.02)


def test_star_plots_a_curve_for_each_instance(simulate, decay):
    lab = ha.Scheme("lab")
    lab.add_many(decay, 3, "sample", k=[1, 2, 3])
    drawn = curves(simulate(lab, until=1).plot("sample[*].x"))
    ends = [drawn[f"sample[{i}].x"][-1, 1] for i in range(3)]
    assert ends == approx([2 * np.exp(-k) for k in (1, 2, 3)], rel=1e-6)


def test_name_is_not_parsed_as_mathtext(simulate):
    till = ha.Aggregate("till")
    name = r"$\undefined$"
    till.flow({till.state(name, 0): 1})
    ax = simulate(till, until=1).plot(name)
    ax.figure.canvas.draw()
    assert any("undefined" in label for label in curves(ax))
