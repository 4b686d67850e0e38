"""The generated source, as `ha.source` shows it."""

import hybridagg as ha


def test_legend_names_the_cells_the_guards_and_the_rules(ball):
    ball.every(2, name="sample")
    legend = [line for line in ha.source(ball).splitlines() if line.startswith("#")]
    assert legend[:2] == ["# z[0]: state h, flowing", "# z[1]: state v, flowing"]
    assert any(line.endswith(": parameter g") for line in legend)
    assert "# g0: the guard of z[0]" in legend
    assert legend[-2:] == ["# rule 0: event bounce", "# rule 1: event sample, on timer 0"]
