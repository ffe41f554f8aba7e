"""A contract's SQL on whole files. It is another team's text, so it is given nothing but the tables that it names."""

import json
import pickle
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import polars as pl
from sqlglot import exp
from sqlglot.errors import SqlglotError

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import Field, Kind
from gatekeeper.contract.model.rules import Query
from gatekeeper.contract.sql.query import OBJECT, read_only_trees
from gatekeeper.contract.values import times
from gatekeeper.engine.rules.columns import Transform, column
from gatekeeper.files.columns.dtypes import on_leaves
from gatekeeper.files.columns.layout import dtype_of
from gatekeeper.files.columns.number_casts import as_written
from gatekeeper.files.columns.time_casts import type_of
from gatekeeper.files.not_run import NotRunError
from gatekeeper.files.sql.patterns import with_patterns
from gatekeeper.files.sql.time_zones import with_zones
from gatekeeper.files.table import ROW
from gatekeeper.files.topic_data import DataByTopic, TopicData, topic_named
from gatekeeper.files.verdicts import FileVerdict, verdict_on

LIMIT_SECONDS: float = 60
_OUT_OF_MEMORY = "the query needs more memory than is free, or than DuckDB's limit of 4 GB"
_KILLED = -9  # As by the kernel, when memory runs out.
_WITHHELD = "the query failed, and DuckDB's error is not shown because it may quote a classified value"


@dataclass(frozen=True)
class _QueryJob:
    query: Query
    tables: dict[str, pl.DataFrame]
    readings: list[str]
    """The query in DuckDB's SQL, once for each dialect that it parses in. The first that runs counts."""
    hidden: bool
    """Whether it may read a classified field."""
    counts: bool
    """Whether all that it gives is a count."""


def run_queries(
    queries: Mapping[str, Query], own: TopicData, objects: DataByTopic, contract: DataContract, rows: int
) -> dict[str, FileVerdict | NotRunError]:
    """By rule id. A percentage is of `rows`."""
    results: dict[str, FileVerdict | NotRunError] = {}
    jobs = {}
    for name, query in queries.items():
        try:
            jobs[name] = _job(query, own, objects, contract)
        except NotRunError as reason:
            results[name] = reason
        except (SqlglotError, RecursionError):
            results[name] = NotRunError("the query can't be translated to DuckDB's SQL")
    for (name, job), answer in zip(jobs.items(), _answers(list(jobs.values())), strict=True):
        results[name] = _verdict(job, answer, rows)
    return results


def columns_read(query: Query, own: Topic, contract: DataContract) -> Iterator[tuple[str, set[str]]]:
    """With the name of their topic. A query that can't be run is reported when its turn comes."""
    with suppress(NotRunError, SqlglotError, RecursionError):
        trees = read_only_trees(query.text)
        for table in (table for tree in trees for table in _tables(tree)):
            topic = _topic(table, own, contract)
            yield topic.name, {field.path[0] for tree in trees for field in _fields_read(tree, topic.record, table)}


def _job(query: Query, own: TopicData, objects: DataByTopic, contract: DataContract) -> _QueryJob:
    trees = read_only_trees(query.text)
    tables, hidden, readings = {}, False, []
    written = [tree.copy() for tree in trees]
    for tree in trees:
        records = []
        for table in _tables(tree):
            topic = _topic(table, own.topic, contract)
            source = own if topic is own.topic else objects.get(topic.name)
            if not source:
                raise NotRunError(f"it needs another object's data: pass --with {topic.name}=FILE")
            name = f"object_{contract.topics.index(topic)}"
            fields = list(dict.fromkeys(field for each in written for field in _fields_read(each, topic.record, table)))
            if source is not own:  # The own object's rows that can't be read fail `schema` or `malformed`.
                source.require_all_rows([field.path for field in fields if len(field.path) == 1])
            records.append((table.alias_or_name, topic.record))
            tables[name] = _columns(source, fields)
            hidden |= any(field.hidden for field in fields)
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
            table.set("catalog", None)
            table.set("db", None)
            table.set("this", exp.to_identifier(name))
        readings.append(_with_topic_meaning(tree, records))
    selected = [each.unalias() for each in trees[0].selects] if isinstance(trees[0], exp.Select) else []
    counts = len(selected) == 1 and isinstance(selected[0], exp.Count)
    return _QueryJob(query, tables, readings, hidden, counts)


def _tables(tree: exp.Query) -> list[exp.Table]:
    """The tables that are not CTEs. Inside a CTE that is not recursive, its own name still means the topic."""

    def is_cte(table: exp.Table) -> bool:
        inside = table.find_ancestor(exp.CTE)
        same = (each for each in tree.find_all(exp.CTE) if each.alias.lower() == table.name.lower())
        return not table.db and any(each is not inside or each.parent.recursive for each in same)  # type: ignore[union-attr]

    return [each for each in tree.find_all(exp.Table) if isinstance(each.this, exp.Identifier) and not is_cte(each)]


def _topic(table: exp.Table, own: Topic, contract: DataContract) -> Topic:
    dotted = ".".join(part.name for part in table.parts)
    topic = (
        own
        if table.name == OBJECT
        else topic_named(contract.topics, dotted) or topic_named(contract.topics, table.name)
    )
    if not topic:
        raise NotRunError(f"it reads {dotted[:100]!r}, which is not an object of the contract")
    return topic


def _fields_read(tree: exp.Query, record: Field, table: exp.Table) -> list[Field]:
    """When in doubt, a field is included."""
    words = {each.name.lower() for each in tree.find_all(exp.Identifier)}
    whole_rows = {each.alias_or_name.lower() for each in tree.find_all(exp.Table, exp.Subquery)}
    reads_all = (
        any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
        or any(each.name.lower() in whole_rows for each in tree.find_all(exp.Column))
        or any(join.method for join in tree.find_all(exp.Join))
        or bool(tree.find(exp.Columns, exp.PositionalColumn) or table.alias_column_names)
    )
    mentioned = [child for child in record.children if reads_all or {child.name.lower(), child.label.lower()} & words]
    return [field for child in mentioned for field in child.walk()]


def _columns(source: TopicData, fields: list[Field]) -> pl.DataFrame:
    source.require_exact(fields, "SQL")
    top = [field for field in fields if len(field.path) == 1]
    columns = {field.name.lower(): _for_sql(field).alias(field.name) for field in top}
    for field in top:
        columns.setdefault((field.label or field.name).lower(), _for_sql(field).alias(field.label))
    return source.rows_with([field.path for field in top]).select(list(columns.values()) or ROW)


def _for_sql(field: Field) -> pl.Expr:
    change = on_leaves(dtype_of(field), _as_duckdb_holds)
    value = change(column(field.path)) if change else column(field.path)
    return value.list.to_map() if field.type.kind is Kind.MAP else value


def _as_duckdb_holds(dtype: pl.DataType) -> Transform | None:
    if dtype == pl.Float32:
        return partial(as_written, dtype=dtype)
    if not isinstance(dtype, pl.Date | pl.Datetime):
        return None
    low, high = times.limits(type_of(dtype))
    # It can't compare milliseconds until they are microseconds, and fails on an infinity that isn't its own.
    is_coarse = isinstance(dtype, pl.Datetime) and dtype.time_unit == "ms"
    factor, target = (1000, pl.Datetime("us", getattr(dtype, "time_zone", None))) if is_coarse else (1, dtype)

    def convert(value: pl.Expr) -> pl.Expr:
        ticks = value.to_physical().cast(pl.Int128)
        return (ticks * factor).clip(low + 1, high).cast(pl.Int64).cast(target)

    return convert


def _with_topic_meaning(tree: exp.Query, records: list[tuple[str, Field]]) -> str:
    """Takes the name and the record of each object that it reads."""

    def field_of(reference: exp.Column) -> Field | None:
        first, *rest = (part.name for part in reference.parts)
        places = [(record, rest) for name, record in records if rest and name.lower() == first.lower()]
        places += [(record, steps) for steps in ([first, *rest], rest) if steps for _, record in records]
        return next(filter(None, (record.lookup(".".join(steps)) for record, steps in places)), None)

    clocks = (field for each in tree.find_all(exp.Column) if (field := field_of(each)) and field.type.kind is Kind.TIME)
    if len({field.stated_zone for field in clocks} - {""}) > 1:
        raise NotRunError("it reads times of day in different zones, which only a rule on single records can compare")
    with_zones(tree, field_of)
    with_patterns(tree)
    for node in reversed(list(tree.find_all(exp.Div, exp.Mod, exp.ArraySize, exp.Length))):
        if isinstance(node, exp.Div | exp.Mod):
            node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))
        elif isinstance(node.this, exp.Column) and (field := field_of(node.this)) and field.type.kind is Kind.MAP:
            node.replace(exp.Anonymous(this="len" if len(field.path) > 1 else "cardinality", expressions=[node.this]))
    return tree.sql("duckdb", comments=False)


def _answers(jobs: list[_QueryJob]) -> Iterator[dict[str, Any]]:
    while jobs:
        work = pickle.dumps((LIMIT_SECONDS, [(job.tables, job.readings) for job in jobs]))
        # -P keeps the working folder, which may be the other team's, off the import path.
        command = [sys.executable, "-P", "-m", "gatekeeper.files.sql.process"]
        done = subprocess.run(command, input=work, capture_output=True, check=False)
        answers = [json.loads(line) for line in done.stdout.splitlines()]
        if len(answers) < len(jobs):
            answers.append({"fault": _why_it_ended(done)})
        yield from answers
        jobs = jobs[len(answers) :]


def _why_it_ended(process: subprocess.CompletedProcess[bytes]) -> str:
    if b"Timeout (" in process.stderr:
        return f"the query was stopped after {LIMIT_SECONDS:g} s"
    if process.returncode == _KILLED or re.search(rb"OutOfMemory|MemoryError|memory allocation of", process.stderr):
        return _OUT_OF_MEMORY
    return "DuckDB crashed on the query"


def _verdict(job: _QueryJob, answer: dict[str, Any], rows: int) -> FileVerdict | NotRunError:
    if answer.get("out_of_memory"):
        return NotRunError(_OUT_OF_MEMORY)
    if "fault" in answer:
        conceals = job.hidden and answer.get("may_quote_data")
        return NotRunError(_WITHHELD if conceals else answer["fault"])
    number = Decimal(answer["number"])
    value = Fraction(number) if number.is_finite() else None
    if job.query.percent and job.counts and value is not None:
        if not rows:
            return FileVerdict(0, passed=True)
        value *= Fraction(100, rows)
    return verdict_on(value, job.query.thresholds, hidden=job.hidden and not job.counts)
