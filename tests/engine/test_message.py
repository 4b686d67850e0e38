"""The x-message as a DataFrame, in the shapes that spreadsheets give it."""

import io

import pandas as pd
import pytest

import hybridagg as ha


def table(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        "t,contact,value\n1,in,3\n2,in,1\n2,in,2",
        " T ,Contact , VALUE\n1, in ,3\n2,In,1\n2,in, 2",
        "value,note,t,contact\n1,late,2,in\n2,,2,in\n3,early,1,in",
        "t,contact,value\n,,\n1,in,3\n , , \n2,in,1\n2,in,2\n,,",
    ],
    ids=["plain", "case and spaces", "unsorted", "empty rows"],
)
def test_untidy_table_gives_the_same_signals(simulate, log, text):
    assert simulate(log, until=3, inputs=table(text)).final["digits"] == 312


def test_inputs_of_one_run_can_drive_another(simulate, log):
    first = simulate(log, until=3, inputs={"in": [(1, 3), (2, 1)]})
    pd.testing.assert_frame_equal(simulate(log, until=3, inputs=first.inputs).inputs, first.inputs)


def test_times_may_be_the_index(simulate, log):
    frame = table("t,contact,value\n1,in,3\n2,in,1", index_col="t")
    for inputs in (frame, {"in": frame["value"]}):
        assert simulate(log, until=3, inputs=inputs).final["digits"] == 31


def test_fields_come_as_columns_or_as_dicts():
    till = ha.Aggregate("till")
    total, sale = till.state("total", 0), till.input("sale", ["price", "count"])
    till.on(sale, jump={total: total + sale["price"] * sale["count"]})
    run = ha.simulate(till, until=3, inputs=table("t,contact,Price,Count\n1,sale,2,3\n2,sale,5,1"))
    assert run.final["total"] == ha.simulate(till, until=3, inputs=run.inputs).final["total"] == 11


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,inn,1", "row 1.*'inn'"),
        ("2,in,much", "row 1.*'much'"),
        ("2,in,", "row 1.*value"),
        (",in,1", "row 1.*time"),
        ("-1,in,1", "row 1.*before"),
    ],
)
def test_mistake_names_its_row(log, row, message):
    with pytest.raises(ha.ModelError, match=message):
        ha.simulate(log, until=3, inputs=table(f"t,contact,value\n1,in,3\n{row}"))


def test_missing_column_is_named(log):
    with pytest.raises(ha.ModelError, match="column 't'"):
        ha.simulate(log, until=3, inputs=table("time,contact,value\n1,in,3"))


@pytest.fixture
def oven():
    """Adds up time × `T` over its signals."""
    oven = ha.Aggregate("oven")
    total, setting = oven.state("total", 0), oven.input("set", ["T"])
    oven.on(setting, jump={total: total + ha.t * setting["T"]})
    return oven


@pytest.mark.parametrize(
    "inputs",
    [
        table("t,contact,T\n1,set,5\n2,set,7", index_col="t"),
        table("t,contact,T\n1,set,5\n2,set,7", index_col=["contact", "t"]),
        table(" T, t ,Contact\n5,1,set\n7,2,SET"),
        {"set": table("t,T\n1,5\n,\n2,7")},
        {"set": table("t,T\n2,7\n1,5", index_col="t")},
    ],
)
def test_exact_name_wins_over_one_in_other_letters(simulate, oven, inputs):
    assert simulate(oven, until=9, inputs=inputs).final["total"] == 1 * 5 + 2 * 7
    assert ha.analytic.path(oven, 9, inputs).final["total"] == 19


def test_field_is_not_taken_for_a_missing_time(oven):
    with pytest.raises(ha.ModelError, match="no column 't'"):
        ha.simulate(oven, until=9, inputs=table("contact,T\nset,5"))


def test_each_contact_may_have_its_own_table(simulate, alarm):
    inputs = {"arm": table("t,value\n1,2\n4,2"), "disarm": table("T,Value\n5,0", index_col=0)}
    assert simulate(alarm, until=9, inputs=inputs).event_times("ring").tolist() == [3]


@pytest.mark.parametrize("fields", [["a", "b"], ["T", "t"], ["value", "contact"], ["A", "a"]])
def test_signals_with_fields_read_back_from_a_file(simulate, fields):
    till = ha.Aggregate("till")
    total, sale, tip = till.state("total", 0), till.input("sale", fields), till.input("tip")
    sold = {till.output("sold", fields): sale}
    till.on(sale, jump={total: total + 10 * sale[fields[0]] + sale[fields[1]]}, emit=sold)
    till.on(tip, jump={total: total + tip})
    inputs = {"sale": [(1, dict(zip(fields, [4, 5], strict=True)))], "tip": [(2, 300)]}
    run = simulate(till, until=3, inputs=inputs)
    assert run.signals("sold").iloc[:, 3:].to_numpy().tolist() == [[4, 5]]
    assert list(simulate(till, until=0).outputs) == list(run.outputs)
    for again in (run.inputs, table(run.inputs.to_csv()), table(run.inputs.to_csv(index=False))):
        assert simulate(till, until=3, inputs=again).final["total"] == 345


def test_field_that_is_changed_in_one_of_its_two_places_is_refused(oven):
    inputs = ha.simulate(oven, until=2, inputs={"set": [(1, {"T": 5})]}).inputs.assign(T=6)
    with pytest.raises(ha.ModelError, match=r"'T' is 6.*5.*Drop one"):
        ha.simulate(oven, until=2, inputs=inputs)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,contact,value\ns,-,kg\n1,in,3", "row 0.*'s'.*row of units"),
        ("t;contact;value\n1;in;3", "sep="),
        ("Deliveries,,\nt,contact,value\n1,in,3", "title"),
    ],
)
def test_table_that_was_read_amiss_gets_the_remedy(log, text, cause):
    with pytest.raises(ha.ModelError, match=cause):
        ha.simulate(log, until=3, inputs=table(text))
