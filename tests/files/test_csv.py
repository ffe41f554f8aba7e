from datetime import UTC, date, datetime, timedelta
from decimal import Decimal as D  # noqa: N817

import pytest

from gatekeeper.files.readers.any_file import read_table
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.files.table import ROW
from tests.support.contracts import document, model, prop

CONTRACT = document(
    prop("Parcel number", "integer", physicalName="parcel_id", primaryKey=True),
    prop("town", logicalTypeOptions={"maxLength": 8}),
    prop("price", "number", physicalType="decimal(9,2)", logicalTypeOptions={"minimum": 0}),
    prop("sent", "date"),
    prop("paid", "boolean"),
    prop("box", "object", properties=[prop("kg", "integer", required=True)]),
)
TOPIC = model(CONTRACT).topics[0]
CLEAN = "parcel_id,town,price,sent,paid,box.kg\n1,Århus,1234.50,2030-01-31,true,2\n2,,0.25,2030-02-01,false,\n"
ROWS = [
    (1, "Århus", D("1234.50"), date(2030, 1, 31), True, {"kg": 2}),
    (2, None, D("0.25"), date(2030, 2, 1), False, None),
]
GERMAN = CLEAN.replace(",", ";").replace("1234.50", "1.234,50").replace("0.25", "0,25")
SAVED = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "thousands": CLEAN.replace("1234.50", '"1,234.50"'),
    "spaced thousands": GERMAN.replace("1.234", "1\u202f234"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,,,,\n,,,,,\n\n",
    "title": f"Parcels by town\ntown,Århus\n\n{CLEAN}",
    "sep line": f"sep=;\n{GERMAN}",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace("parcel_id,town", " Parcel ID ,TOWN"),
    "name as header": CLEAN.replace("parcel_id", "Parcel number"),
    "TRUE": CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
    "JSON cell": CLEAN.replace("box.kg", "box").replace(",2\n", ',"{""kg"": 2}"\n'),
    "day first": CLEAN.replace("2030-01-31", "31.01.2030").replace("2030-02-01", "1.2.2030"),
    "month first": CLEAN.replace("2030-01-31", "1/31/2030 0:00").replace("2030-02-01", "2/1/2030"),
    "month names": CLEAN.replace("2030-01-31", "31-Jan-2030").replace("2030-02-01", '"February 1, 2030"'),
    "integers by way of floats": CLEAN.replace(",2\n", ",2.0\n"),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_csv_as_people_save_it_reads_as_a_clean_file(saved):
    table = read_table("a.csv", saved.encode() if isinstance(saved, str) else saved, TOPIC, TextOptions())

    assert (table.frame.drop(ROW).rows(), table.faults.rows(), table.rows) == (ROWS, [], 2)


@pytest.mark.parametrize(
    ("field", "cell", "value"),
    [
        (prop("v", "timestamp"), "1/31/2030 1:05 PM", datetime(2030, 1, 31, 13, 5, tzinfo=UTC)),
        (prop("v", "timestamp"), "2030-01-31 13:05:00 +01:00", datetime(2030, 1, 31, 12, 5, tzinfo=UTC)),
        (prop("v", "timestamp"), "2030/01/31 12:05:00 AM UTC", datetime(2030, 1, 31, 0, 5, tzinfo=UTC)),
        (prop("v", "timestamp"), "1/31/30 13:05", None),
        (prop("v", "date"), "2030-01-31 13:05", None),
        (prop("v", physicalType="bytea"), r"\x00ff", b"\0\xff"),
        (prop("v", "time"), "9:30", timedelta(hours=9, minutes=30)),
        (prop("v", "integer"), "1.5", None),
        (prop("v", "integer", physicalType="long"), "1.23457E+11", None),
        (prop("v", "integer"), "2147483648", None),
        (prop("v", "number"), "1e999", None),
        (prop("v", "number", physicalType="decimal(9,2)"), "1.005", None),
        (prop("v", "number", physicalType="decimal(9,2)"), "1.500", D("1.5")),
        (prop("v", "number", physicalType="decimal(9,2)"), "15E-2", D("0.15")),
        (prop("v"), " NULL", " NULL"),
    ],
)
def test_a_cell_is_read_exactly_or_refused(field, cell, value):
    table = read_table("a.csv", f"v\n{cell}\n".encode(), model(document(field)).topics[0], TextOptions())

    assert (table.frame["v"].to_list(), table.faults.height) == ([value], value is None)


@pytest.mark.parametrize(
    ("text", "words", "option", "rejected"),
    [
        ("parcel_id;price\n1;1.234\n", "line 2, price is '1.234'", ("--decimal-mark", "comma"), 0),
        ("parcel_id;price\n1;1.234\n", "--decimal-mark", ("--decimal-mark", "point"), 1),
        ("parcel_id,sent\n1,01/02/2024\n", "line 2, sent is '01/02/2024'", ("--date-order", "dmy"), 0),
        ("parcel_id,town\n1,、\n".encode("shift-jis"), "line 2 is not", ("--encoding", "shift-jis"), 0),
    ],
)
def test_a_file_with_two_readings_is_not_guessed_at(check, text, words, option, rejected):
    refused = check(CONTRACT, a_csv=text)

    assert (refused.code, words in refused.err) == (2, True)
    assert check(CONTRACT, *option, a_csv=text).document["rejected"] == rejected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("cell", ["25°C", "Zürich", "±3 ©"])
def test_a_short_file_is_not_taken_for_another_encoding(cell, encoding):
    table = read_table("a.csv", f"town\n{cell}\n".encode(encoding), TOPIC, TextOptions())

    assert table.frame["town"].to_list() == [cell]
    assert [note.partition(",")[0] for note in table.notes] == ["line 2 is not UTF-8"] * (encoding == "cp1252")


def test_a_stated_encoding_wins_and_still_drops_the_byte_order_mark():
    def towns(data, encoding):
        return read_table("a.csv", data, TOPIC, TextOptions(encoding)).frame["town"].to_list()

    assert towns('"town"\né\n'.encode("utf-8-sig"), "utf-8") == ["é"]
    assert towns("town\né\n".encode(), "latin-1") == ["Ã©"]


def test_each_fault_stays_with_its_line_and_the_rows_other_rules_still_run(check):
    lines = [
        "Parcels",
        "parcel_id,town,price,box",
        '1,"two\nlines",1,',
        "",
        "x,Copenhagen,-1,",
        "3,a",
        "4,a,1,,5,6",
        '5,"open,1,',
        "6,a,-2,{",
        '7,a,1,"{""kg"": ""2""}"',
        "7,a,1,",
        "7,a,1,",
    ]

    result = check(CONTRACT, a_csv="\n".join(lines))

    assert result.found == [
        (3, "town.maxLength", "town"),
        (6, "price.minimum", "price"),
        (6, "schema", "parcel_id"),
        (6, "town.maxLength", "town"),
        (7, "malformed", ""),
        (8, "malformed", ""),
        (9, "malformed", ""),
        (10, "price.minimum", "price"),
        (10, "schema", "box"),
        (11, "schema", "box.kg"),
        (13, "parcel_id.primaryKey", "parcel_id"),
    ]
    assert (result.document["rows"], result.document["rejected"]) == (9, 8)


def test_lines_are_counted_past_a_wrapped_cell_in_a_long_file(check):
    lines = [f"{number},a" for number in range(2, 16_000)]
    lines[4999:5001] = ['5001,"far too', 'long"']
    lines[14_000] = "14002,Copenhagen"

    result = check(CONTRACT, a_csv="parcel_id,town\r\n" + "\r\n".join(lines) + "\r\n")

    assert result.found == [(5001, "town.maxLength", "town"), (14_002, "town.maxLength", "town")]


def test_a_missing_required_column_is_one_finding_and_its_rules_are_not_run(check):
    result = check(CONTRACT, a_csv="parcel,price\n" + "1,2\n" * 50 + "1,-1\n")

    assert result.found == [(0, "schema", "parcel_id"), (52, "price.minimum", "price")]
    assert result.status("parcel_id.required") == result.status("parcel_id.primaryKey") == ("not run", None)
    assert "not checked: parcel" in result.err


def test_a_file_with_no_header_or_a_repeated_one_says_so(check):
    assert "no header" in check(CONTRACT, a_csv="1,a\n").violations[0]["message"]
    assert "columns 2 and 3" in check(CONTRACT, a_csv="parcel_id,town,town\n1,a,b\n").violations[0]["message"]


def test_a_header_is_not_quoted_where_it_may_be_a_row_of_classified_data(check):
    for setting in ("allow", "reject"):
        contract = document(prop("tier"), prop("email", classification="secret"), settings={"unknownFields": setting})

        result = check(contract, a_csv="tier,ann@example.org\n")

        assert "column 2" in result.out + result.err
        assert "ann@" not in result.out + result.err


def test_a_column_without_a_name_is_unknown_unless_it_is_empty(check):
    contract = document(prop("v"), settings={"unknownFields": "reject"})

    assert check(contract, a_csv=",,v\n,0,a\n").found == [(0, "schema", "column 2")]


def test_rows_are_numbered_from_the_end_of_a_wrapped_header(check):
    assert check(CONTRACT, a_csv='"Parcel\nnumber",price\n1,-1\n').found == [(3, "price.minimum", "price")]


def test_an_empty_file_says_so_and_leaves_no_rule_out(check):
    result = check(CONTRACT, a_csv="\n")

    assert "it is empty" in result.violations[0]["message"]
    assert (result.code, result.status("schema")) == (1, ("not run", None))
