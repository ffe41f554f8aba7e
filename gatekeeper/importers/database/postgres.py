"""A PostgreSQL table and its types as SQL, in the server's own words. Any login may read these catalogs."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, text

_TABLE = """
    SELECT oid, quote_ident(relname) AS name, obj_description(oid, 'pg_class') AS comment FROM pg_class
    WHERE oid = to_regclass(concat_ws('.', quote_ident(CAST(:schema AS text)), quote_ident(CAST(:table AS text))))
"""
_COLUMNS = """
    SELECT quote_ident(attname) AS name, atttypid AS type, col_description(attrelid, attnum) AS comment,
        concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
            (SELECT 'COLLATE ' || quote_ident(collname) FROM pg_collation
                WHERE oid = attcollation AND collname <> 'default'),
            CASE attgenerated WHEN '' THEN 'DEFAULT ' || pg_get_expr(adbin, adrelid)
                ELSE 'GENERATED ALWAYS AS (' || pg_get_expr(adbin, adrelid) || ') STORED' END,
            CASE WHEN attnotnull THEN 'NOT NULL' END) AS definition
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = :oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
# A foreign key to a partitioned table has a copy for each partition, whose parent is on the same table.
_CONSTRAINTS = """
    SELECT 'CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(oid) AS definition
    FROM pg_constraint own WHERE :oid IN (conrelid, contypid) AND contype IN ('p', 'u', 'c', 'f', 'x')
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE oid = own.conparentid AND conrelid = own.conrelid)
    ORDER BY oid
"""
_UNIQUE_INDEXES = """
    SELECT pg_get_indexdef(indexrelid) AS definition FROM pg_index
    WHERE indrelid = :oid AND indisunique AND indisvalid
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u'))
    ORDER BY indexrelid
"""
_TYPE = """
    SELECT format_type(oid, NULL) AS name, CAST(typtype AS text) AS kind, typrelid AS fields,
        CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END AS inner_type,
        concat_ws(' ', format_type(typbasetype, typtypmod), 'DEFAULT ' || typdefault,
            CASE WHEN typnotnull THEN 'NOT NULL' END) AS base
    FROM pg_type WHERE oid = :oid
"""
_MASKS = """
    SELECT quote_ident(attname) AS name, label FROM pg_seclabel
        JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
    WHERE objoid = :oid AND classoid = to_regclass('pg_class') AND label ILIKE 'MASKED%' ORDER BY attnum
"""
_LABELS = "SELECT enumlabel AS label FROM pg_enum WHERE enumtypid = :oid ORDER BY enumsortorder"


def statements(connection: Connection, schema: str | None, table: str) -> list[str]:
    catalog = _PostgresCatalog(connection)
    (found,) = catalog.rows(_TABLE, schema=schema, table=table)
    columns = catalog.columns(found.oid)
    masks = catalog.rows(_MASKS, oid=found.oid)
    comments = {f"TABLE {found.name}": found.comment} | {f"COLUMN {found.name}.{c.name}": c.comment for c in columns}
    return [
        *filter(None, catalog.types.values()),
        f"CREATE TABLE {found.name} ({', '.join(each.definition for each in columns)})",
        *(f"ALTER TABLE {found.name} ADD {each.definition}" for each in catalog.rows(_CONSTRAINTS, oid=found.oid)),
        *(each.definition for each in catalog.rows(_UNIQUE_INDEXES, oid=found.oid)),
        *(f"COMMENT ON {what} IS {_literal(comment)}" for what, comment in comments.items() if comment),
        *(f"SECURITY LABEL ON COLUMN {found.name}.{each.name} IS {_literal(each.label)}" for each in masks),
    ]


class _PostgresCatalog:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.types: dict[int, str] = {}
        """The statement for each type that a column has needed. Empty for one that needs none."""

    def rows(self, query: str, **parameters: object) -> Sequence[Any]:
        return self._connection.execute(text(query), parameters).all()

    def columns(self, oid: int) -> Sequence[Any]:
        columns = self.rows(_COLUMNS, oid=oid)
        for column in columns:
            self._define(column.type)
        return columns

    def _define(self, oid: int) -> None:
        if not oid or oid in self.types:
            return
        (found,) = self.rows(_TYPE, oid=oid)
        self._define(found.inner_type)
        self.types[oid] = ""
        if found.kind == "e":
            labels = ", ".join(_literal(each.label) for each in self.rows(_LABELS, oid=oid))
            self.types[oid] = f"CREATE TYPE {found.name} AS ENUM ({labels})"
        elif found.kind == "c":
            fields = ", ".join(each.definition for each in self.columns(found.fields))
            self.types[oid] = f"CREATE TYPE {found.name} AS ({fields})"
        elif found.kind == "d":
            checks = " ".join(each.definition for each in self.rows(_CONSTRAINTS, oid=oid))
            self.types[oid] = f"CREATE DOMAIN {found.name} AS {found.base} {checks}"


def _literal(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
