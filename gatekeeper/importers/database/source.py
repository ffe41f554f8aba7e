"""`import table:NAME`. It reads the catalog alone, and no row."""

import re
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Draft
from gatekeeper.importers.sql.clients import Script
from gatekeeper.importers.sql.dialects import STANDARD, named_dialect
from gatekeeper.importers.sql.script import script_draft

if TYPE_CHECKING:
    from sqlalchemy import Inspector

_NAME = re.compile(r'(?:(?:"([^"]+)"|([^".]+))\.)?(?:"([^"]+)"|([^"]+))')


def table_draft(address: str, name: str) -> Draft:
    """`name` is TABLE or SCHEMA.TABLE, either of them in double quotes if it holds a dot."""
    if not (parts := _NAME.fullmatch(name.strip())):
        raise UsageError(f"{name!r} is not the name of a table: write table:NAME or table:SCHEMA.NAME")
    if not find_spec("sqlalchemy"):
        raise UsageError("table:NAME needs SQLAlchemy; install Gatekeeper with its extra, odcs-gatekeeper[sql]")
    from sqlalchemy import inspect

    from gatekeeper.importers.database import postgres, reflection, stored
    from gatekeeper.importers.database.connection import connected

    with connected(address) as connection:
        inspector, backend, dialect = inspect(connection), connection.dialect.name, STANDARD
        with suppress(UsageError):
            dialect = named_dialect(backend)
        schema = parts[1] or parts[2]
        schema = schema and _chosen(schema, inspector.get_schema_names(), "the database has no schema")
        views = _views(inspector, schema)
        lack = f"the schema {schema or inspector.default_schema_name} has no table"
        table = _chosen(parts[3] or parts[4], [*inspector.get_table_names(schema), *views], lack)
        # Their own catalogs say more than SQLAlchemy passes on, such as a domain's checks or a column's collation.
        unknown: list[str] = []
        if backend == "postgresql":
            statements = postgres.statements(connection, schema, table)
        elif backend == "sqlite" and table not in views:
            statements = stored.sqlite_statements(connection, table)
        elif dialect == "mysql" and table not in views:
            statements = stored.mysql_statements(connection, schema, table)
        else:
            statements, unknown = reflection.statements(inspector, schema, table, dialect)
    try:
        draft = script_draft(Script("\n;\n".join(statements)), table, dialect)
    except UsageError as fault:
        raise UsageError(f"can't import the definition of {table}: {fault}") from None
    draft.left_out += [f"{table}: any {what}, because SQLAlchemy can't read them from {backend}" for what in unknown]
    return draft


def _views(inspector: "Inspector", schema: str | None) -> list[str]:
    names: list[str] = []
    listing: Callable[[str | None], list[str]]
    for listing in (inspector.get_view_names, inspector.get_materialized_view_names):
        with suppress(NotImplementedError):
            names += listing(schema)
    return names


def _chosen(wanted: str, names: list[str], lack: str) -> str:
    """In any letter case, as SQL takes a name, unless that leaves a choice."""
    alike = [each for each in names if each == wanted] or [each for each in names if each.lower() == wanted.lower()]
    if len(alike) != 1:
        raise UsageError(f"{lack} {wanted!r}; {suggestion(wanted, names)}".rstrip("; "))
    return alike[0]
