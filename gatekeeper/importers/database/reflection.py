"""Any database's table as SQL, from what SQLAlchemy reflects."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from sqlalchemy import Inspector
from sqlalchemy.exc import CompileError, SAWarning
from sqlglot import exp


def statements(inspector: Inspector, schema: str | None, table: str, dialect: str) -> tuple[list[str], list[str]]:
    """Also returns the kinds of constraint that can't be read from this database."""
    unknown: list[str] = []

    def reflected(read: Callable[[str, str | None], Any], kind: str = "") -> Any:
        with warnings.catch_warnings(action="ignore", category=SAWarning), suppress(NotImplementedError):
            return read(table, schema)
        unknown.extend([kind] * bool(kind))
        return {}

    def names(*each: str) -> str:
        return _names(each, dialect)

    columns = reflected(inspector.get_columns)
    entries = [f"{names(each['name'])} {_definition(each, inspector)}" for each in columns]
    if key := reflected(inspector.get_pk_constraint, "primary keys").get("constrained_columns"):
        entries.append(f"PRIMARY KEY ({names(*key)})")
    uniques = [each["column_names"] for each in reflected(inspector.get_unique_constraints, "unique constraints")]
    entries += [f"UNIQUE ({names(*each)})" for each in uniques]
    entries += [f"CHECK ({each['sqltext']})" for each in reflected(inspector.get_check_constraints, "checks")]
    for each in reflected(inspector.get_foreign_keys, "foreign keys"):
        target = f"{names(each['referred_table'])} ({names(*each['referred_columns'])})"
        entries.append(f"FOREIGN KEY ({names(*each['constrained_columns'])}) REFERENCES {target}")
    found = [f"CREATE TABLE {names(table)} ({', '.join(entries)})"]
    for each in reflected(inspector.get_indexes, "unique indexes"):
        if each["unique"] and each["column_names"] not in uniques:
            parts = ", ".join(each["expressions"]) if None in each["column_names"] else names(*each["column_names"])
            filters = (value for name, value in each.get("dialect_options", {}).items() if name.endswith("_where"))
            where = "".join(f" WHERE {condition}" for condition in filters if condition is not None)
            found.append(f"CREATE UNIQUE INDEX {names(each['name'])} ON {names(table)} ({parts}){where}")
    comments = {f"TABLE {names(table)}": reflected(inspector.get_table_comment).get("text")}
    comments |= {f"COLUMN {names(table)}.{names(each['name'])}": each.get("comment") for each in columns}
    found += [
        f"COMMENT ON {what} IS {exp.Literal.string(text).sql(dialect)}" for what, text in comments.items() if text
    ]
    return found, unknown


def _names(names: Iterable[str], dialect: str) -> str:
    return ", ".join(exp.to_identifier(each, quoted=True).sql(dialect) for each in names)


def _definition(column: Any, inspector: Inspector) -> str:
    try:
        type_ = column["type"].compile(inspector.dialect)
    except CompileError:
        type_ = "unknown_type"
    default = f" DEFAULT ({column['default']})" if column.get("default") is not None else ""
    return f"{type_}{default}{'' if column['nullable'] else ' NOT NULL'}"
