import gzip
import random
from decimal import Decimal as D  # noqa: N817

import cramjam
import duckdb
import polars as pl
import pytest

from gatekeeper.files.readers.any_file import read_table
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.formats.avro.walker import varint
from tests.files import samples
from tests.support.contracts import document, model, prop

COUNTS = {"key": {"logicalType": "string"}, "value": {"logicalType": "integer", "logicalTypeOptions": {"minimum": 0}}}
CONTRACT = document(
    prop("id", "integer", primaryKey=True),
    prop("state", enum=[{"value": "SENT"}]),
    prop("day", "time"),
    prop("counts", "map", map=COUNTS),
)
TOPIC = model(CONTRACT).topics[0]
SYNC = b"0123456789abcdef"


def writer(**changed):
    types = {
        "own": ["null", "Own"],
        "counts": {"type": "map", "values": "int"},
        "state": {"type": "enum", "name": "State", "symbols": ["SENT", "LOST"]},
        "day": {"type": "int", "logicalType": "time-millis"},
        "id": "long",
    }
    return {"type": "record", "name": "Own", "fields": [{"name": k, "type": v} for k, v in (types | changed).items()]}


def record(number, **changed):
    return {"own": None, "counts": {"a": 1}, "state": "SENT", "day": 1, "id": number} | changed


RECORDS = [record(1), record(2, state="LOST"), record(3, day=2**30), record(2**40, counts={"a": -1}), record(5)]
FOUND = [(2, "state.enum", "state"), (3, "malformed", "day"), (4, "counts{}.minimum", "counts{}"), (4, "schema", "id")]


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "snappy"])
def test_avro_is_read_in_any_common_codec_with_a_producers_own_schema(check, codec):
    assert check(CONTRACT, a_avro=samples.avro(writer(), RECORDS, codec=codec)).found == FOUND


def test_avro_in_zstandard(check):
    header, block, _ = samples.avro(writer(), RECORDS, sync_marker=SYNC).split(SYNC)
    stored = bytes(cramjam.zstd.compress(block[2:]))
    header = header.replace(b"codec\x08null", b"codec\x12zstandard")

    assert check(CONTRACT, a_avro=header + SYNC + varint(5) + varint(len(stored)) + stored + SYNC).found == FOUND


def test_a_damaged_avro_block_costs_only_its_own_rows(check):
    records = [record(1), record(2), record(3, state="LOST"), record(4)]
    parts = samples.avro(writer(), records, sync_marker=SYNC, sync_interval=1).split(SYNC)
    parts[2] = parts[2][:2] + b"\x7f" + parts[2][3:]

    result = check(CONTRACT, a_avro=SYNC.join(parts)[:-20])

    assert result.found == [(2, "malformed", ""), (3, "state.enum", "state"), (4, "malformed", "")]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy"])
def test_no_damage_to_an_avro_file_crashes_the_reader(codec):
    data, chance = samples.avro(writer(), RECORDS[:1] * 9, codec=codec, sync_interval=20), random.Random(1)
    faulty = 0
    for _ in range(50):
        at = chance.randrange(len(data))
        damaged = (
            data[:at] + chance.choice([b"", b"\xff" * 9, chance.randbytes(1)]) + data[at + chance.choice([1, 999]) :]
        )
        faulty += bool(read_table("a.avro", damaged, TOPIC, TextOptions()).faults.height)

    assert faulty > 40


def test_an_avro_field_of_another_type_is_one_finding(check):
    result = check(CONTRACT, a_avro=samples.avro(writer(id="string"), [record("1"), record("1", state="LOST")]))

    assert result.found == [(0, "schema", "id"), (2, "state.enum", "state")]


def test_parquet_is_never_cast_to_fit(check):
    contract = document(
        prop("n", "integer"), prop("m", "integer"), prop("price", "number", physicalType="decimal(9,2)"), prop("s")
    )
    frame = pl.DataFrame({"n": [1.0, 2.5], "m": [1, 2**31], "price": [D("1.001"), D(1)], "s": [1, 2]})

    assert check(contract, a_parquet=samples.parquet(frame)).found == [
        (0, "schema", "s"),
        (1, "schema", "price"),
        (2, "schema", "m"),
        (2, "schema", "n"),
    ]


def test_parquet_from_another_writer_with_maps_uuids_and_json(check):
    contract = document(prop("counts", "map", map=COUNTS), prop("id", physicalType="uuid"), prop("more", "object"))
    duckdb.connect().execute("COPY (SELECT MAP {'a': -1} counts, uuid() id, '{}'::JSON more) TO 'b.parquet'")

    assert check(contract, "b.parquet").found == [(1, "counts{}.minimum", "counts{}")]


def test_a_damaged_file_is_a_finding_and_the_others_are_still_checked(check):
    cut = samples.parquet(pl.DataFrame({"id": [1]}))[:-9]

    result = check(CONTRACT, a_parquet=cut, b_avro="id\n1", c_csv_gz=gzip.compress(b"id,state\n1,x"))

    assert [(each["file"], each["row"], each["rule"]) for each in result.violations] == [
        ("a.parquet", None, "malformed"),
        ("b.avro", None, "malformed"),
        ("c.csv.gz", 2, "state.enum"),
    ]
    assert result.status("id.required") == ("not run", None)


def test_json_lines_are_typed_strictly_and_each_stands_alone(check):
    lines = [
        b'\xef\xbb\xbf{"id": 1}',
        b"",
        b'{"id": "2", "state": "x"}',
        b'{"id": 3',
        b'{"id": 4, "id": 5}',
        b"\xff",
        b"{}",
    ]

    result = check(CONTRACT, a_jsonl=b"\r\n".join([*lines, b"[" * 999]))

    assert result.found == [
        (3, "schema", "id"),
        (3, "state.enum", "state"),
        *((row, "malformed", "") for row in (4, 5, 6)),
        (7, "id.required", "id"),
        (8, "malformed", ""),
    ]


def test_unknown_fields_are_refused_in_every_format_on_request(check):
    contract = document(prop("id", "integer"), settings={"unknownFields": "reject"})
    rows = [{"id": 1, "x": 2}]
    schema = {"type": "record", "name": "A", "fields": [{"name": name, "type": "int"} for name in rows[0]]}

    result = check(
        contract,
        a_avro=samples.avro(schema, rows),
        a_parquet=samples.parquet(pl.DataFrame(rows)),
        a_csv=samples.csv_file(rows),
        a_jsonl=samples.json_lines(rows),
    )

    assert result.found == [(0, "schema", "x")] * 3 + [(1, "schema", "x")]
    assert result.document["rejected"] == 4


@pytest.mark.parametrize(
    ("name", "content", "words"), [("a_xlsx", b"PK\x03\x04", "save it as CSV"), ("a_json", '[{"id": 1}]', "JSON Lines")]
)
def test_another_format_is_named(check, name, content, words):
    result = check(CONTRACT, **{name: content})

    assert (result.code, words in result.err) == (2, True)


def test_outside_avro_a_verbatim_type_is_only_asked_whether_it_is_null(check):
    either = [{"property": "avroSchema", "value": ["string", {"type": "array", "items": "int"}]}]
    default = [{"property": "avroFieldAttributes", "value": {"default": "none"}}]
    contract = document(
        prop("n", "integer"),
        prop("v", "object", required=True, customProperties=either),
        prop("w", "object", required=True, customProperties=either + default),
    )
    records = [{"n": 1, "v": "a b"}, {"n": "x", "v": [1]}, {"n": 3, "v": None}]
    writer = {"type": "record", "name": "R", "fields": [{"name": "v", "type": "string"}]}

    lines, cells = (
        check(contract, a_jsonl=samples.json_lines(records)),
        check(contract, a_csv=samples.csv_file(records)),
    )
    avro = check(contract, a_avro=samples.avro(writer, records[:1]))

    assert lines.found == [(2, "schema", "n"), (3, "v.required", "v")]
    assert cells.found == [(3, "schema", "n"), (4, "v.required", "v")]
    not_run = [
        [r["field"] for r in each.document["rules"] if r["status"] == "not run"] for each in (lines, cells, avro)
    ]
    assert not_run == [["v", "w"], ["v", "w"], []]


def test_a_parquet_column_that_is_not_checked_is_remarked_on(check):
    assert "not checked: V" in check(document(prop("v")), a_parquet=samples.parquet(pl.DataFrame({"V": ["a"]}))).err


@pytest.mark.parametrize(("name", "content"), [("a_txt", '[{"id": 1}]'), ("a_json", '{ \r\n"id": 1}')])
def test_one_json_document_is_not_taken_for_lines(check, name, content):
    result = check(CONTRACT, **{name: content})

    assert (result.code, "one JSON document" in result.err) == (2, True)
