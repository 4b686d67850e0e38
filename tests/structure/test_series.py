"""Values by path may come as a Series."""

import pandas as pd
import pytest

import hybridagg as ha


def test_series_give_parameters_and_initial_states(compiled, sawtooth):
    start = ha.simulate(sawtooth, until=1).at(0.5)
    given = {
        "parameters": pd.Series({" rate ": "2", None: None, " ": " ", "top": 9}),
        "initial": start,
    }
    assert ha.simulate(sawtooth, 2, compiled=compiled, **given).final["x"] == 4.5
    assert ha.sweep(sawtooth, {"top": [7]}, 2, compiled=compiled, **given).frame["x"][0] == 4.5
    assert ha.analytic.path(sawtooth, 2, **given).in_numbers().final["x"] * 2 == 9
    flow = ha.analytic.flow(sawtooth, **given)
    assert ha.analytic.value(flow["x"].subs(ha.t, 2), sawtooth, given["parameters"]) == 4.5


def test_series_with_a_path_twice_is_refused(sawtooth):
    with pytest.raises(ha.ModelError, match="two values for 'rate'"):
        ha.simulate(sawtooth, 2, parameters=pd.Series([1, 2], ["rate", "rate"]))
