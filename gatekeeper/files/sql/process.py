"""Runs a contract's SQL in a process of its own, which ends itself when a query takes too long.

Tables and queries come pickled on standard input, from the parent. Each answer is a line of JSON.
"""

import faulthandler
import json
import pickle
import sys
from decimal import Decimal
from typing import Any

import duckdb
import polars as pl

_LOCKED_DOWN = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "4GB",
}
_ERRORS_WITHOUT_DATA = (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException)
# When clocks go back, a local time occurs twice. DuckDB takes the second and the service the first, as these do.
_MACROS = """
    CREATE MACRO gatekeeper_as_before(zone, wall) AS timezone(zone, wall - INTERVAL 24 HOUR) + INTERVAL 24 HOUR;
    CREATE MACRO gatekeeper_to_utc(zone, wall) AS CASE
        WHEN timezone(zone, gatekeeper_as_before(zone, wall::TIMESTAMP)) = wall::TIMESTAMP
        THEN gatekeeper_as_before(zone, wall::TIMESTAMP)
        ELSE timezone(zone, wall::TIMESTAMP)
    END
"""


class _ArrowStream:
    """Given the frame itself, DuckDB would ask for pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__()


def locked_down(tables: dict[str, pl.DataFrame]) -> duckdb.DuckDBPyConnection:
    """It can reach no file, host or extension, and no query can change that."""
    connection = duckdb.connect(config=dict[str, Any](_LOCKED_DOWN))
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    connection.execute(_MACROS)
    for name, frame in tables.items():
        given = connection.from_arrow(_ArrowStream(frame))
        given.select(*map(_with_times, given.columns, given.types)).create(name)
    connection.execute("SET lock_configuration = true")
    return connection


def _with_times(name: str, type_: Any) -> duckdb.Expression:
    """Times of day come as intervals, since polars has no 24:00. DuckDB turns one into the other by way of text."""
    value = duckdb.SQLExpression('"{}"'.format(name.replace('"', '""')))
    return value.cast(_replaced(type_, "VARCHAR")).cast(_replaced(type_, "TIME")).alias(name)


def _replaced(type_: Any, interval: str) -> Any:
    if type_.id not in ("struct", "list", "map"):
        return duckdb.sqltype(interval) if type_.id == "interval" else type_
    inner = {name: _replaced(each, interval) for name, each in type_.children}
    if type_.id == "struct":
        return duckdb.struct_type(inner)
    return duckdb.list_type(*inner.values()) if type_.id == "list" else duckdb.map_type(*inner.values())


def answer(connection: duckdb.DuckDBPyConnection, readings: list[str]) -> dict[str, Any]:
    faults = []
    for text in readings:
        try:
            return _number(connection, text)
        except duckdb.OutOfMemoryException:
            return {"out_of_memory": True}
        except duckdb.Error as fault:
            faults.append(fault)
    why = str(faults[0]).splitlines()[0][:300]
    return {"fault": why, "may_quote_data": not isinstance(faults[0], _ERRORS_WITHOUT_DATA)}


def _number(connection: duckdb.DuckDBPyConnection, text: str) -> dict[str, Any]:
    if [statement.type for statement in connection.extract_statements(text)] != [duckdb.StatementType.SELECT]:
        return {"fault": "the query must be a single SELECT"}
    rows = connection.sql(text).limit(2).fetchall()
    if len(rows) > 1 or (rows and len(rows[0]) > 1):
        return {"fault": "the query must return one number, but returned several values"}
    if not rows or (value := rows[0][0]) is None:
        return {"fault": "the query must return one number, but returned no row or a null"}
    if not isinstance(value, int | float | Decimal):
        return {"fault": "the query must return one number, but returned a value of another type"}
    return {"number": str(int(value) if isinstance(value, bool) else value)}


def main() -> None:
    limit_seconds, jobs = pickle.load(sys.stdin.buffer)
    for tables, readings in jobs:
        with locked_down(tables) as connection:
            # DuckDB ignores its own interrupt during a function call, so end the whole process instead.
            faulthandler.dump_traceback_later(limit_seconds, exit=True)
            print(json.dumps(answer(connection, readings)), flush=True)
            faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
