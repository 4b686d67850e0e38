"""The generated source, as `ha.source` shows it."""

import math

import pytest
import sympy

import hybridagg as ha


def test_legend_names_the_cells_the_guards_and_the_rules(ball):
    ball.every(2, name="sample")
    legend = [line for line in ha.source(ball).splitlines() if line.startswith("#")]
    assert legend[:2] == ["# z[0]: state h, flowing", "# z[1]: state v, flowing"]
    assert any(line.endswith(": parameter g") for line in legend)
    assert "# g0: the guard of z[0]" in legend
    assert legend[-2:] == ["# rule 0: event bounce", "# rule 1: event sample, on timer 0"]


def test_long_value_that_may_fail_is_written_once_and_only_in_its_branch(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", 0), a.state("y", 0)
    u, expected = x, 0.5
    for k in range(1, 9):
        u, expected = sympy.log(u + k) / u, math.log(expected + k) / expected
    a.every(1, jump={x: x + 0.5, y: sympy.Piecewise((u, x > 0), (-1, True))})
    assert ha.source(a).count("log(") < 100
    final = [simulate(a, until=until).final["y"] for until in (1.5, 2.5)]
    assert final == pytest.approx([-1, expected])
