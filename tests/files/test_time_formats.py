"""A field's stated format tells how its CSV cells are read."""

from dataclasses import replace

import pytest

from gatekeeper.contract.values import times
from gatekeeper.files.readers.any_file import read_table
from gatekeeper.files.readers.csv.conventions import TextOptions
from tests.support.contracts import document, model, prop


def formatted(kind, layout, **more):
    return prop("v", kind, logicalTypeOptions={"format": layout, **more})


@pytest.mark.parametrize(
    ("kind", "layout", "cell", "meant"),
    [
        *(
            ("date", each, "01/02/2024", "2024-02-01")
            for each in ("dd/MM/yyyy", "DD/MM/YYYY", "dd/mm/yyyy", "%d/%m/%Y")
        ),
        *(("date", each, "01/02/2024", "2024-01-02") for each in ("MM/dd/yyyy", "M/d/uuuu", "%-m/%-d/%Y")),
        ("date", "dd/MM/yyyy", "1.2.2024", "2024-02-01"),
        ("date", "dd/MM/yyyy", "2024-02-01", "2024-02-01"),
        ("date", "dd/MM/yyyy", "infinity", "infinity"),
        ("date", "dd/MM/yyyy", "01/13/2024", None),
        ("date", "dd/MM/yyyy", "30/02/2024", None),
        ("date", "yyyy-dd-MM", "2024-01-02", "2024-02-01"),
        ("date", "yyyy-dd-MM", "2024-01-13", None),
        ("date", "ddMMyyyy", "20111999", "1999-11-20"),
        ("date", "dd.MM.yy", "01.02.99", "2099-02-01"),
        ("date", "%d.%m.%y", "01.02.99", "1999-02-01"),
        ("date", "DD-MON-RR", "01-Feb-99", "1999-02-01"),
        ("date", "EEEE, MMMM d, yyyy", "Thursday, February 1, 2024", "2024-02-01"),
        ("date", "yyyy-DDD", "2024-032", "2024-02-01"),
        ("date", "yyyy-MM", "2024-02", "2024-02-01"),
        ("date", "yyyy年M月d日", "2024年2月1日", "2024-02-01"),
        ("date", "yyyy-MM-dd", "0000-12-30", "0000-12-30"),
        *(("date", each, "2024-02-01", "2024-02-01") for each in ("ISO 8601", "date", "(", "]yyyy-MM", "dd dd", "%Q")),
        ("time", "HHmmss", "130509", "13:05:09"),
        ("time", "h.mm a", "1.05 pm", "13:05:00"),
        ("time", "HH:MM:SS", "13:05:09", "13:05:09"),
        ("time", "HH:mm", "24:00", "24:00:00"),
        ("time", "HH:mmXXX", "13:05+01:00", "12:05:00"),
        ("timestamp", "dd/MM/yyyy HH:mm:ss.SSS", "01/02/2024 13:05:09.250", "2024-02-01T13:05:09.25"),
        ("timestamp", "dd/MM/yyyy hh:mm:ss", "1/2/2024 13:05", "2024-02-01T13:05:00"),
        ("timestamp", "DD/MM/YYYY HH24:MI:SS.FF3", "01/02/2024 13:05:09.250", "2024-02-01T13:05:09.25"),
        ("timestamp", "yyyyMMdd'T'HHmmssZ", "20240201T130509+0100", "2024-02-01T12:05:09Z"),
        ("timestamp", "yyyyMMddHHmmssSSS", "20240201130509250", "2024-02-01T13:05:09.25"),
        ("timestamp", "dd/MM/yy[ HH:mm]", "01/02/24", "2024-02-01T00:00:00"),
        ("timestamp", "%d/%b/%Y:%T %z", "01/Feb/2024:13:05:09 -0700", "2024-02-01T20:05:09Z"),
        ("timestamp", "yyyy-MM-dd HH:mm:ss", "2024-02-01 23:59:60", "2024-02-01T23:59:60"),
    ],
)
def test_a_cell_is_read_by_the_format_first(kind, layout, cell, meant):
    topic = model(document(formatted(kind, layout))).topics[0]

    table = read_table("a.csv", f'v\n"{cell}"\n'.encode(), topic, TextOptions())

    plain = replace(topic.record.children[0], time_format="")
    assert table.frame["v"].to_physical().to_list() == [meant and times.ticks(plain, meant)]
    assert (table.faults.height, table.notes) == (meant is None, ())


def test_a_fixed_z_means_utc_in_any_zone(check):
    field = formatted("timestamp", "dd/MM/yyyy HH:mm'Z'", defaultTimezone="Asia/Tokyo", minimum="2024-02-01T12:00:00Z")

    assert check(document(field), a_csv="v\n01/02/2024 12:00Z\n01/02/2024 11:59Z\n").found == [(3, "v.minimum", "v")]


@pytest.mark.parametrize("options", [(), ("--date-order", "mdy")])
def test_the_format_outranks_other_cells_and_the_option(check, options):
    contract = document(formatted("date", "dd/MM/yyyy", maximum="2024-03-01"))

    result = check(contract, *options, a_csv="v\n01/13/2024\n02/05/2024\n01/02/2024\n")

    assert result.found == [(2, "schema", "v"), (3, "v.maximum", "v")]
    assert result.violations[0]["message"] == "must be a date in the format dd/MM/yyyy, found '01/13/2024'"


def test_a_format_that_starts_with_the_year_settles_no_other_spelling(check):
    assert check(document(formatted("date", "yyyy-MM-dd")), a_csv="v\n01/02/2024\n").code == 2
