"""The SQL of a rule, checked and reduced to what can be judged on a stream.

On a stream queries are translated, never run. Only the operations in `translator.py` exist, so a contract's SQL
can't read a file, a host or another table. `check` runs the rest, if `read_only_trees` admits it.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.rules import Aggregate, Check, Never, RowCount
from gatekeeper.contract.model.terms import Family
from gatekeeper.contract.sql.translator import Translator
from gatekeeper.contract.yaml.node import Node

# It warns of statements that it can't parse, which a finding already says.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

OBJECT = "__object__"
_FIELD = "__field__"
_DIALECTS = ("postgres", "duckdb", "spark", "tsql")
_AGGREGATES = {exp.Sum: "sum", exp.Min: "min", exp.Max: "max", exp.Avg: "avg"}
_SHAPES = "only COUNT(*), SUM, MIN, MAX or AVG over the object, with an optional WHERE, can be judged on a stream"
_SOURCES = (exp.Identifier, exp.Query, exp.Table, exp.Values, exp.Unnest, exp.Explode, exp.GenerateSeries)


@contextmanager
def _within_stack() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise NotEnforceableError("the query nests too deeply") from None


@_within_stack()
def read_query(
    text: str, place: Node, record: Field, names: frozenset[str], field: Path
) -> RowCount | Check | Aggregate:
    _, statements = next(_parses(filled_in(text, field)))
    if len(statements) != 1 or not isinstance(select := statements[0], exp.Select):
        raise NotEnforceableError(_SHAPES)
    names |= {OBJECT}
    clauses = _clauses(select)
    source = select.find(exp.From)
    if clauses - {"expressions", "from", "where"} or len(select.expressions) != 1 or not source:
        raise NotEnforceableError(_SHAPES)
    table = source.this
    is_plain = isinstance(table, exp.Table) and _clauses(table) <= {"this", "db", "catalog", "alias"}
    if not is_plain or not {table.name.lower(), ".".join(part.name for part in table.parts).lower()} & names:
        raise NotEnforceableError("its FROM names something other than the rule's own object")
    translator = Translator(record, names | {table.alias.lower()}, place)
    where = select.args["where"].this if "where" in clauses else None
    measure = select.expressions[0].unalias()
    if isinstance(measure, exp.Count) and isinstance(measure.this, exp.Star | exp.Literal):
        if where is None:
            return RowCount()
        return Check(field, (Never(translator.predicate(where), where.sql(comments=False).replace(f"{OBJECT}.", "")),))
    if type(measure) not in _AGGREGATES or measure.expressions:
        raise NotEnforceableError(_SHAPES)
    argument = translator.term(measure.this)
    if argument.family not in (Family.EXACT, Family.FLOAT):
        raise NotEnforceableError(f"{measure.key.upper()} of a {argument.family} is not a number")
    return Aggregate(_AGGREGATES[type(measure)], argument, translator.predicate(where) if where else None)


def filled_in(text: str, field: Path) -> str:
    """Dialects disagree on quotes, so the field goes in as a plain word, which `_parses` turns into its column."""
    text = re.sub(r"(?<!\$)\{(project|catalog|database|dataset|schema)\}\.", "", text)
    text = re.sub(r"\$?\{(object|model|table)\}", OBJECT, text)
    word = _FIELD + "_".join(step.encode().hex() for step in field)
    return re.sub(r"\$?\{(property|field|column)\}", word, text) if field else text


@_within_stack()
def read_only_trees(text: str) -> list[exp.Query]:
    """The ways to read a query that `check` may run, likeliest first. Raises NotEnforceableError for any other SQL."""
    parses = list(_parses(text))
    # To Spark a quoted column is a string, so it can't be a second try: a misspelled column would pass.
    tried = parses[:1] + [each for each in parses[1:] if each[0] == "duckdb"]
    return [_read_only(statements) for _, statements in tried]


def _read_only(statements: list[Any]) -> exp.Query:
    query = statements[0] if len(statements) == 1 else None
    if not isinstance(query, exp.Query) or query.find(exp.DML, exp.DDL, exp.Into, exp.Command, exp.Lock):
        raise NotEnforceableError("only one SELECT can be run")
    sources = (node.this for node in query.find_all(exp.Table, exp.Lateral))
    if not all(isinstance(source, _SOURCES) for source in sources):
        raise NotEnforceableError("it reads something other than the contract's objects")
    return query


def _parses(text: str) -> Iterator[tuple[str, list[Any]]]:
    """The statements by each dialect that can read them. Raises NotEnforceableError if none can."""
    is_parsed = False
    for dialect in _DIALECTS:
        try:
            statements = [
                each for each in sqlglot.parse(text, read=dialect) if each and not isinstance(each, exp.Semicolon)
            ]
        except SqlglotError:
            continue
        if not any(_misreads_brackets(each, text) for each in statements):
            is_parsed = True
            yield dialect, [_with_columns(each, text) for each in statements]
    if not is_parsed:
        raise NotEnforceableError("the query can't be parsed as SQL")


def _misreads_brackets(statement: Any, text: str) -> bool:
    """SQL Server's [name] is a list of one value to the other dialects."""
    items = (each.expressions for each in statement.find_all(exp.Array))
    return "array" not in text.lower() and any(len(each) == 1 and isinstance(each[0], exp.Column) for each in items)


def _with_columns(statement: Any, text: str) -> Any:
    """Restores the columns that a dialect reads as text, with which a rule would pass or fail for every row."""
    for node in list(statement.find_all(exp.Column, exp.Literal)):
        if re.fullmatch(f"{_FIELD}([0-9a-f]{{2}}|_)+", node.name):
            steps = [bytes.fromhex(each).decode(errors="replace") for each in node.name.removeprefix(_FIELD).split("_")]
            outer = [part.name for part in node.parts[:-1]] if isinstance(node, exp.Column) else []
            node.replace(_column([*outer, *steps]))
    for predicate in list(statement.find_all(exp.Predicate, exp.RegexpLike)):
        texts = (each for each in predicate.find_all(exp.Literal, bfs=False) if each.is_string)
        quoted = next((each for each in texts if text[each.meta.get("start", 0)] == '"'), None)
        if quoted and not predicate.find(exp.Column):
            quoted.replace(_column([quoted.name]))
    return statement


def _column(steps: list[str]) -> exp.Expr:
    names = [exp.to_identifier(step, quoted=True) for step in steps]
    column = exp.Column(**dict(zip(("this", "table", "db", "catalog"), reversed(names[:4]), strict=False)))
    return exp.Dot.build([column, *names[4:]]) if names[4:] else column


def _clauses(node: exp.Expr) -> set[str]:
    return {name.rstrip("_") for name, value in node.args.items() if value}
