"""The table of R, and the scheme that a table stands for."""

import io
import itertools

import pandas as pd
import pytest

import hybridagg as ha

LINE = {(0, 1): (2, 1), (2, 1): (1, 1), (2, 2): (0, 1)}


def cells(table):
    return {(n, i): cell for n, row in table.iterrows() for i, cell in row.items() if cell}


@pytest.fixture
def valve():
    valve = ha.Aggregate("valve")
    valve.on(valve.input("flow"), emit={valve.output("out"): 1})
    valve.input("shut")
    return valve


@pytest.fixture
def shop(clock, relay):
    shop = ha.Scheme("shop")
    hub, clocks = shop.add(relay, "hub"), shop.add_many(clock, 2)
    shop.connect_many(clocks["out"], hub["in"], delay=[0, 0.1])
    shop.connect(shop.input("extra"), hub["in"])
    shop.connect(hub["out"], shop.output("total", ["value", "w"]), attach={"w": 2})
    return shop


def test_cell_names_the_output_that_feeds_an_input(clock, valve):
    line = ha.Scheme("line")
    first, second = line.add(clock), line.add(valve)
    line.connect(first["out"], second["flow"])
    line.connect(line.input("stop"), second["shut"])
    line.connect(second["out"], line.output("done"))
    table = line.coupling()
    assert (list(table.index), list(table.columns)) == ([0, 1, 2], [1, 2])
    assert cells(table) == LINE


@pytest.mark.parametrize("order", list(itertools.permutations("abc")))
def test_fan_in_is_numbered_by_path_whatever_the_order_of_connect(order, clock):
    meter = ha.Aggregate("meter")
    meter.input("tick", many=True), meter.input("reset")
    scheme = ha.Scheme("scheme")
    clocks, target = {name: scheme.add(clock, name) for name in "cab"}, scheme.add(meter)
    for name in order:
        scheme.connect(clocks[name]["out"], target["tick"])
    assert scheme.coupling().loc[4].tolist() == [(2, 1), None, (3, 1), None, (1, 1)]


def test_delay_and_attachment_stand_in_the_cell(shop):
    assert cells(shop.coupling()) == {
        (0, 1): (1, 1, {"attach": {"w": 2}}),
        (1, 1): (0, 1),
        (1, 2): (2, 1),
        (1, 3): (3, 1, {"delay": 0.1}),
    }


def test_table_and_models_give_the_scheme_back(shop, clock, relay):
    for elements in [{"clock": clock, "hub": relay}, [relay, clock], shop]:
        again = ha.Scheme.from_coupling(elements, shop.coupling())
        assert str(again.describe()) == str(shop.describe())
        run = ha.simulate(again, until=1.5, inputs={"extra": [(0.5, 1)]})
        assert run.outputs["t"].tolist() == [0.5, 1, 1.1]


@pytest.mark.parametrize("options", [{}, {"index_col": 0}, {"dtype": str}])
def test_table_survives_a_csv_file(shop, clock, relay, options):
    table = pd.read_csv(io.StringIO(shop.coupling().to_csv()), **options)
    again = ha.Scheme.from_coupling([relay, (clock, 2)], table, inputs=["extra"])
    assert cells(again.coupling()) == cells(shop.coupling())
    assert (list(again.inputs), list(again.outputs)) == (["extra"], ["y1"])


def test_scheme_wired_anew_keeps_its_overrides(clock, log):
    scheme = ha.Scheme("scheme")
    scheme.add(clock, value=scheme.parameter("digit", 7))
    scheme.add(log)
    wired = ha.Scheme.from_coupling(scheme, {"log": [(1, 1)]})
    assert ha.simulate(wired, until=2).final["log.digits"] == 77
    assert len(scheme.channels) == 0


def csv(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    "table",
    [
        [[(2, 1)], [], [(1, 1), (0, 1)]],
        [["2,1", "-"], ["—", ""], [" 1 ; 1 ", "0.1"]],
        {2: {2: [0, 1], 1: (1.0, 1.0)}, 0: {1: "(2, 1)"}},
        {" VALVE ": ["1 1", "(A0, 1)"], "a0": ["[2,1]"]},
        pd.DataFrame([[(2, 1), None], [None, None], [(1, 1), (0, 1)]]),
        csv('N, X2 ,x1,\nA2,"0,1","( 1, 1 )",\n,,,\n a0 ,,"2,1",\n'),
        {"\u04102": {"\u04251": "\u04301,1", 2: "0,1"}, "\u0410 0": ["2,1"]},  # Cyrillic
        csv('n,1,2\n2,"1,1","0,1"\n,,\n0,"2,1",\n'),
    ],
)
def test_table_as_people_type_it(table, clock, valve):
    assert cells(ha.Scheme.from_coupling([clock, valve], table).coupling()) == LINE


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({2: ["one"]}, "row 2, column 1 .* 'one' is not a pair"),
        ({2: [1.1]}, "row 2, column 1 .* 1.1 is not a pair"),
        (csv("n,1\n2,1.1"), "row 2, column 1 .* decimal number.*dtype=str"),
        ({2: [(1, 1, {"wait": 1})]}, "row 2, column 1 .* not a pair"),
        ({2: [(1, 1, {"delay": -1})]}, "row 2, column 1 .* negative"),
        ({2: [(3, 1)]}, "row 2, column 1 .* no element 3"),
        ({2: [(1, 0)]}, "row 2, column 1 .* 'clock', has no output 0"),
        ({2: {3: (1, 1)}}, "row 2, column 3 .* 'valve', has no input 3"),
        ({2: [(1, 1), (1, 1)]}, "row 2, column 2 .* already leads to"),
        ({2: [(1, 1)], "A2": [(0, 1)]}, "row 2, column 1 .* twice"),
        ({"pump": [(1, 1)]}, "row 'pump'"),
        ({2: {0: (1, 1), 1: (0, 1)}}, "column 0"),
        ([[], [(1, 1)]], "row of A0"),
        ("table.csv", "read_csv"),
    ],
)
def test_mistake_is_named_by_its_cell(table, message, clock, valve):
    with pytest.raises(ha.ModelError, match=message):
        ha.Scheme.from_coupling([clock, valve], table)


def test_repeated_model_is_named_by_its_row(clock, log):
    scheme = ha.Scheme.from_coupling([clock, clock, log], {3: [(1, 1), (2, 1)]})
    assert list(scheme.members) == ["clock1", "clock2", "log"]


def test_environment_takes_the_fields_of_its_partners():
    table = {0: [(1, 1)], 1: [(0, 1)], 2: [(0, 1)]}
    scheme = ha.Scheme.from_coupling([ha.parts.delay(1), ha.parts.sink()], table)
    run = ha.simulate(scheme, until=4, inputs={"x1": [(2, {"born": 0.5})]})
    assert run.outputs["t"].tolist() == [3]
    assert run.measures["sink.sojourn"] == 1.5


def test_table_too_large_to_hold_is_refused(clock, log):
    scheme = ha.Scheme("scheme")
    scheme.connect_many(scheme.add_many(clock, 10_000)["out"], scheme.add(log)["in"])
    with pytest.raises(ha.ModelError, match="10,002 rows and 10,000 columns"):
        scheme.coupling()
