"""Random small files with every kind of fault, for a contract with every kind of rule."""

import csv
import gzip
import io
from datetime import UTC, date, datetime, timedelta

import polars as pl

from tests.files import samples
from tests.support.contracts import document, prop

NOW = datetime(2030, 6, 1, tzinfo=UTC)
TOWNS = "code\na\nb\nÅ\n"

_AVRO_TYPES = {
    "id": "long",
    "tag": "string",
    "town": "string",
    "price": "double",
    "day": {"type": "int", "logicalType": "date"},
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "boss": "long",
    "sizes": {"type": "array", "items": "long"},
}


def contract(chance, *, with_duckdb=False):
    def sql(name, select):
        return {"id": name, "type": "sql", "query": f"SELECT {select} FROM {{object}}", "mustBeLessThan": 9}

    def sometimes(*entries):
        return list(entries) if chance.random() < 0.6 else []

    tolerant = {"mustBeLessThan": 20, "unit": "percent"}
    has_keys = chance.random() < 0.7
    settings = {"changelog": has_keys and chance.random() < 0.3, "unknownFields": chance.choice(["allow", "reject"])}
    return document(
        prop("id", "integer", required=True, primaryKey=has_keys),
        prop("tag", unique=has_keys, quality=[{"id": "nulls", "metric": "nullValues", **tolerant}]),
        prop(
            "town",
            relationships=sometimes({"to": "towns.code"}),
            quality=[{"id": "repeats", "metric": "duplicateValues", **tolerant}] * has_keys,
        ),
        prop("price", "number", logicalTypeOptions={"minimum": 0}),
        prop("day", "date", logicalTypeOptions={"maximum": "2030-05-01"}),
        prop("at", "timestamp"),
        prop("boss", "integer", relationships=sometimes({"to": "parcels.id"})),
        prop("sizes", "array", items={"logicalType": "integer", "logicalTypeOptions": {"minimum": 1}}),
        quality=[
            {"id": "rows", "metric": "rowCount", "mustBeGreaterThan": 0},
            *(sql(name, f"{name}(price)") for name in ("sum", "min", "avg")),
            *[sql("distinct", "COUNT(DISTINCT price)")] * with_duckdb,
        ],
        sla=[{"property": "freshness", "value": "1h", "element": "at"}],
        settings=settings,
    )


def records(chance, count):
    def one():
        record = {
            "id": chance.choice([*range(20), 2**31]),
            "tag": f"t{chance.randrange(20)}",
            "town": chance.choice(["a", "a", "b", "Å", "x", 'two\n"lines"']),
            "price": chance.choice([0.1, 0.7, 1.234, 1e15, 3.0, 3.0, -1.5]),
            "day": date(2030, chance.choice([1, 2, 2, 6]), chance.choice([1, 3, 7, 9, 25])),
            "at": NOW + timedelta(minutes=chance.randrange(-200, 60)),
            "boss": chance.randrange(20),
            "sizes": [chance.choice([0, 2**31, *range(1, 20)]) for _ in range(chance.randrange(3))],
        }
        return {name: None if chance.random() < 0.1 else value for name, value in record.items()}

    return [one() for _ in range(count)]


def file(chance, suffix, count):
    """Its name and its bytes."""
    data = _WRITERS[suffix](chance, records(chance, count))
    if chance.random() < 0.75:
        return f"a.{suffix}", data
    return f"a.{suffix}.gz", gzip.compress(data, mtime=0)[: chance.choice([None, None, None, -5])]


def _avro(chance, rows):
    fields = [{"name": name, "type": ["null", type_]} for name, type_ in _AVRO_TYPES.items()]
    schema = {"type": "record", "name": "R", "fields": fields[chance.random() < 0.1 :]}
    data = samples.avro(schema, rows, sync_marker=b"0123456789abcdef", sync_interval=chance.choice([1, 100, 9999]))
    at = chance.randrange(data.index(b"0123456789abcdef"), len(data))
    return data[:at] + chance.choice([b"\xff", b"\x7f", data[at : at + 1]]) + data[at + 1 :]


def _parquet(chance, rows):
    types = {"id": pl.Int64, "tag": chance.choice([pl.String, pl.Categorical]), "town": pl.String, "price": pl.Float64}
    types |= {"day": pl.Date, "at": pl.Datetime("us", "UTC"), "boss": pl.Int64, "sizes": pl.List(pl.Int64)}
    frame, output = pl.DataFrame(rows, types), io.BytesIO()
    if chance.random() < 0.3:  # A column of another type, whose first value comes late.
        frame = frame.with_columns(price=pl.when(pl.int_range(pl.len()) > chance.randrange(len(rows) + 3)).then("town"))
    frame.write_parquet(output, row_group_size=chance.choice([1, 4, 100]))
    return output.getvalue()


def _json_lines(chance, rows):
    def line(row):
        fault = chance.choice([{}] * 8 + [{"id": "1"}, {"price": "x", "sizes": [1, "2"]}, {"more": 1}])
        return chance.choice([samples.json_text(row | fault)] * 12 + ["", " ", '{"id": 1', '{"id": 1, "id": 2}'])

    text = chance.choice(["\n", "\r\n", "\r"]).join(map(line, rows))
    return text.encode(chance.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))


def _csv(chance, rows):
    delimiter, mark = chance.choice([",.", ",.", ";,", ";."])
    layout, end = chance.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"]), chance.choice(["\n", "\n", "\r\n", "\r"])
    unnamed = [""] * (chance.random() < 0.2)

    def line(cells):
        csv.writer(output := io.StringIO(), delimiter=delimiter).writerow(cells)
        return output.getvalue().removesuffix("\r\n")

    def row_line(row):
        cells = row | {
            "price": row["price"] and str(row["price"]).replace(".", mark),
            "day": row["day"] and row["day"].strftime(layout),
            "sizes": row["sizes"] and str(row["sizes"]),
        }
        cells |= chance.choice([{}] * 12 + [{"id": "x"}, {"sizes": "[1"}, {"sizes": '["a"]'}, {"day": "13/01/2030"}])
        text = line([*(chance.choice([""] * 9 + ["x"]) for _ in unnamed), *cells.values()])
        return chance.choice([text] * 15 + ["", delimiter * 7, f'"{text}', text + delimiter, "1"])

    lines = [line([*unnamed, *_AVRO_TYPES]), *map(row_line, rows), *[delimiter * 7] * chance.choice([0, 0, 3]), ""]
    return end.join(lines).encode(chance.choice(["utf-8", "utf-8", "cp1252", "utf-16", "utf-8-sig"]))


_WRITERS = {"avro": _avro, "parquet": _parquet, "jsonl": _json_lines, "csv": _csv}
SUFFIXES = list(_WRITERS)


def csv_text(chance):
    """Two columns or one, in no order that a program would write."""
    header = chance.choice(["a,b\n", "a,b\r\n", "a\n", "a\r\r\n", "a, b\n", "a,b,\n", 'title\n"a\n",b\n'])
    pieces = ["x,y\n", "x,y\r\n", '"x,""",é\n', '"",y\n', "\ufeffx,\n"] * 3 + [*'x,,"" \n\n\r\x1a', '"x\ny",', ",\n"]
    return header + "".join(chance.choices(pieces, k=chance.randrange(12)))
