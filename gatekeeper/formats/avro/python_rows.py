"""A Python record as the row that an Avro topic would get."""

from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any

from gatekeeper.contract.model.fields import FLOATS, INTEGERS, TEXTS, TIMES, Epoch, Field, Kind
from gatekeeper.contract.values import epochs, times
from gatekeeper.formats import rows
from gatekeeper.formats.avro.python_values import for_avro
from gatekeeper.formats.json.encoder import exact_ticks
from gatekeeper.formats.rows import Read, RowBuilder, doubt, exactly


class PythonRows(RowBuilder):
    """The usual values take a short cut, and `for_avro` converts the others.

    So a row is also what `for_avro` gives for the whole record, unless a time is written as a plain number.
    """

    def scalar(self, field: Field) -> Read:
        kind, converted = field.type.kind, partial(for_avro, field)
        if field.avro.time_text or field.type.is_variable:
            return doubt
        if field.epoch:
            return _counted(field, field.epoch, converted)
        if kind in TEXTS:
            return rows.text(field.type, converted)
        if kind in INTEGERS:
            return rows.integer(rows.integer_limits_of(kind), converted)
        if kind in TIMES:
            return _ticks(field, rows.integer(times.limits(field.type), converted))
        if kind in FLOATS:
            return lambda value: exactly(float, converted(value))
        if kind is Kind.DECIMAL:
            return _decimal(field, converted)
        if kind in (Kind.BOOLEAN, Kind.BYTES):
            return partial(exactly, bool if kind is Kind.BOOLEAN else bytes)
        return rows.union(field.type) if kind is Kind.UNION else doubt


def _ticks(field: Field, other: Read) -> Read:
    return lambda value: exact_ticks(field, value) if type(value) is datetime else other(value)


def _counted(field: Field, epoch: Epoch, converted: Read) -> Read:
    if epoch.number is Kind.DOUBLE:
        return lambda value: epochs.float_ticks(field.type, epoch.unit, exactly(float, converted(value)))
    count = rows.integer(rows.integer_limits_of(epoch.number), converted)
    return lambda value: epochs.ticks(field.type, epoch.unit, count(value))


def _decimal(field: Field, converted: Read) -> Read:
    fitting, quantum = rows.decimal(field.type), Decimal(f"1e{-field.type.scale}")

    def read(value: Any) -> Any:
        is_exact = type(value) is Decimal and value.same_quantum(quantum) and value
        return fitting(value if is_exact else exactly(Decimal, converted(value)))

    return read
