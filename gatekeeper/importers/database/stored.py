"""Databases that can give the statements which would make a table."""

from sqlalchemy import Connection, text

_SQLITE_STATEMENTS = text("""
    SELECT sql FROM sqlite_master
    WHERE tbl_name = :table COLLATE NOCASE AND (type = 'table' OR sql LIKE 'CREATE UNIQUE INDEX%')
    ORDER BY type DESC, name
""")


def sqlite_statements(connection: Connection, table: str) -> list[str]:
    return list(connection.scalars(_SQLITE_STATEMENTS, {"table": table}))


def mysql_statements(connection: Connection, schema: str | None, table: str) -> list[str]:
    name = ".".join(map(connection.dialect.identifier_preparer.quote_identifier, filter(None, (schema, table))))
    connection.exec_driver_sql("SET SESSION sql_mode = ''")  # Some modes change its quotes, or leave clauses out.
    return [connection.exec_driver_sql(f"SHOW CREATE TABLE {name}").one()[1]]
