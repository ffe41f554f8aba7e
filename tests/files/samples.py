"""Records written in each of the formats that `check` reads."""

import base64
import csv
import io
import json
import re
from datetime import date, time
from decimal import Decimal

import fastavro
import polars as pl

from gatekeeper.contract.model.fields import Kind
from gatekeeper.files.columns.layout import dtype_of


def json_text(value):
    def spelled(each):
        return f"\0{each}\0" if isinstance(each, Decimal) else _cell(each)

    return re.sub(r'"\\u0000(.*?)\\u0000"', r"\1", json.dumps(value, default=spelled))


def json_lines(records):
    return "".join(f"{json_text(record)}\n" for record in records).encode()


def avro(schema, records, **options):
    output = io.BytesIO()
    fastavro.writer(output, schema, records, **options)
    return output.getvalue()


def parquet(frame):
    output = io.BytesIO()
    frame.write_parquet(output)
    return output.getvalue()


def frame_of(record, records):
    def paired(field, value):
        if value is None or not field.children:
            return value
        if field.type.kind is Kind.RECORD:
            return {child.name: paired(child, value.get(child.name)) for child in field.children}
        if field.type.kind is Kind.MAP:
            return [{"key": key, "value": paired(field.children[1], each)} for key, each in value.items()]
        return [paired(field.children[0], each) for each in value]

    rows = [paired(record, each) for each in records]
    return pl.DataFrame(
        pl.Series(each.name, [row[each.name] for row in rows], _with_times(dtype_of(each))) for each in record.children
    )


def _with_times(dtype):
    if isinstance(dtype, pl.Struct):
        return pl.Struct({name: _with_times(inner) for name, inner in dtype})
    if isinstance(dtype, pl.List):
        return pl.List(_with_times(dtype.inner))
    return pl.Time if dtype == pl.Duration else dtype


def csv_file(records):
    output = io.StringIO()
    writer = csv.DictWriter(output, list(dict.fromkeys(name for record in records for name in record)))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in record.items()} for record in records)
    return output.getvalue().encode()


def _cell(value):
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return json_text(value) if isinstance(value, dict | list) else value
