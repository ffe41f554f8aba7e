"""The SQL of a rule, checked and reduced to what can be judged on a stream.

Queries are translated, never run. Only the operations in `sql_terms` exist, so a contract's SQL
can't read a file, a host or another table.
"""

import logging
import re

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from gatekeeper.contract.conditions import NotEnforceableError
from gatekeeper.contract.fields import Field, Path
from gatekeeper.contract.node import Node
from gatekeeper.contract.rules import Aggregate, Check, Never, RowCount
from gatekeeper.contract.sql_terms import Translator
from gatekeeper.contract.terms import Family

# It warns of statements that it can't parse, which a finding already says.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_OBJECT = "__object__"
_DIALECTS = ("postgres", "duckdb", "spark", "tsql")
_AGGREGATES = {exp.Sum: "sum", exp.Min: "min", exp.Max: "max", exp.Avg: "avg"}
_SHAPES = "only COUNT(*), SUM, MIN, MAX or AVG over the object, with an optional WHERE, can be judged on a stream"


def read_query(
    text: str, place: Node, record: Field, names: frozenset[str], field: Path
) -> RowCount | Check | Aggregate:
    text = re.sub(r"\$?\{(object|model|table)\}", _OBJECT, text)
    if field:
        text = re.sub(r"\$?\{(property|field|column)\}", ".".join(f'"{step}"' for step in field), text)
    try:
        return _reduce(_parse(text), place, record, names | {_OBJECT}, field)
    except RecursionError:
        raise NotEnforceableError("the query nests too deeply") from None


def _parse(text: str) -> exp.Select:
    for dialect in _DIALECTS:
        try:
            statements = [
                each for each in sqlglot.parse(text, read=dialect) if each and not isinstance(each, exp.Semicolon)
            ]
        except SqlglotError:
            continue
        if len(statements) != 1 or not isinstance(statements[0], exp.Select):
            raise NotEnforceableError(_SHAPES)
        return statements[0]
    raise NotEnforceableError("the query can't be parsed as SQL")


def _reduce(
    select: exp.Select, place: Node, record: Field, names: frozenset[str], field: Path
) -> RowCount | Check | Aggregate:
    clauses = {name.rstrip("_") for name, value in select.args.items() if value}
    source = select.find(exp.From)
    if clauses - {"expressions", "from", "where"} or len(select.expressions) != 1 or not source:
        raise NotEnforceableError(_SHAPES)
    table = source.this
    is_plain = isinstance(table, exp.Table) and {name for name, value in table.args.items() if value} <= {
        "this",
        "db",
        "catalog",
        "alias",
    }
    if not is_plain or not {table.name.lower(), ".".join(part.name for part in table.parts).lower()} & names:
        raise NotEnforceableError("it reads something other than its own object")
    translator = Translator(record, names | {table.alias.lower()}, place)
    where = select.args["where"].this if "where" in clauses else None
    measure = select.expressions[0].unalias()
    if isinstance(measure, exp.Count) and isinstance(measure.this, exp.Star | exp.Literal):
        if where is None:
            return RowCount()
        return Check(field, (Never(translator.predicate(where), where.sql(comments=False).replace(f"{_OBJECT}.", "")),))
    if type(measure) not in _AGGREGATES or measure.expressions:
        raise NotEnforceableError(_SHAPES)
    argument = translator.term(measure.this)
    if argument.family not in (Family.EXACT, Family.FLOAT):
        raise NotEnforceableError(f"{measure.key.upper()} of a {argument.family} is not a number")
    return Aggregate(_AGGREGATES[type(measure)], argument, translator.predicate(where) if where else None)
