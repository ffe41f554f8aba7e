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

_SEALED = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "4GB",
}
_WORDED_FROM_THE_QUERY = (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException)


class _Arrow:
    """Given the frame itself, DuckDB would ask for pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__()


def sealed(tables: dict[str, pl.DataFrame]) -> duckdb.DuckDBPyConnection:
    """It can reach no file, host or extension, and no query can change that."""
    connection = duckdb.connect(config=dict[str, Any](_SEALED))
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    for name, frame in tables.items():
        connection.from_arrow(_Arrow(frame)).create(name)
    connection.execute("SET lock_configuration = true")
    return connection


def answer(connection: duckdb.DuckDBPyConnection, readings: list[str]) -> dict[str, Any]:
    faults = []
    for text in readings:
        try:
            return _number(connection, text)
        except duckdb.Error as fault:
            faults.append(fault)
    why = str(faults[0]).splitlines()[0][:300]
    return {"fault": why, "may_quote_data": not isinstance(faults[0], _WORDED_FROM_THE_QUERY)}


def _number(connection: duckdb.DuckDBPyConnection, text: str) -> dict[str, Any]:
    if [statement.type for statement in connection.extract_statements(text)] != [duckdb.StatementType.SELECT]:
        return {"fault": "only one SELECT can be run"}
    rows = connection.sql(text).limit(2).fetchall()
    if len(rows) > 1 or (rows and len(rows[0]) > 1):
        return {"fault": "it gives more than one value"}
    if not rows or (value := rows[0][0]) is None:
        return {"fault": "it gives no value"}
    if not isinstance(value, int | float | Decimal):
        return {"fault": "its value is not a number"}
    return {"number": str(int(value) if isinstance(value, bool) else value)}


def main() -> None:
    limit_seconds, jobs = pickle.load(sys.stdin.buffer)
    for tables, readings in jobs:
        with sealed(tables) as connection:
            # DuckDB's own interrupt is not heeded within a function call. This needs no help from the query.
            faulthandler.dump_traceback_later(limit_seconds, exit=True)
            print(json.dumps(answer(connection, readings)), flush=True)
            faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
