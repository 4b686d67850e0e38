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
