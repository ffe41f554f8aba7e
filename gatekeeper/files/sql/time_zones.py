"""A query's dates and times, rewritten to mean in DuckDB what they mean on a topic.

DuckDB has one zone for a whole session, which stays UTC. Each comparison has its own, as in `contract.sql.time_zones`.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from sqlglot import exp

from gatekeeper.contract.model.fields import INSTANTS, Field, Kind, Type
from gatekeeper.contract.sql import time_zones
from gatekeeper.contract.values import times
from gatekeeper.contract.values.parse import clock_seconds

Clock = str | None
"""The zone whose wall clock a value is on, or None if it is not known to be a date or a timestamp."""

TO_UTC = "gatekeeper_to_utc"
"""A macro of the session that runs the query."""

_INSTANT = ""
_INSTANTS = (exp.CurrentTimestamp, exp.UnixToTime)
_KEEPING = (
    *(exp.Paren, exp.Alias, exp.Window, exp.Filter, exp.IgnoreNulls, exp.Min, exp.Max, exp.Median, exp.AnyValue),
    *(exp.Lag, exp.Lead, exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.ArgMin, exp.ArgMax, exp.Nullif),
    *(exp.DateAdd, exp.DateSub, exp.TsOrDsAdd),
)
_CHOOSING = (exp.Coalesce, exp.Greatest, exp.Least, exp.Case)
_TRUNCATING = (exp.Date, exp.TsOrDsToDate, exp.DateTrunc, exp.TimestampTrunc)
_READING_PARTS = (
    *(exp.Extract, exp.TimeToStr, exp.Year, exp.Quarter, exp.Month, exp.Week, exp.Day, exp.DayOfWeek),
    *(exp.Hour, exp.Minute, exp.DayOfMonth, exp.DayOfYear, exp.DayOfWeekIso, exp.WeekOfYear, exp.LastDay),
    *(exp.Dayname, exp.Monthname, exp.ToChar),
)
_READING_CALLS = "strftime date_format datepart date_part isodow isoyear weekday yearweek dayname monthname".split()
_COMPARING = (exp.Predicate, exp.Sub, exp.DateDiff, exp.TimestampDiff, exp.Nullif, *_CHOOSING)


def with_zones(tree: exp.Query, field_of: Callable[[exp.Column], Field | None]) -> None:
    rewriter = _ZoneRewriter(tree, field_of)
    # Each step is planned on the tree as it was written, and inner nodes change first.
    for step in [step for node in reversed(list(tree.walk())) for step in rewriter.steps(node)]:
        step()


class _ZoneRewriter:
    def __init__(self, tree: exp.Query, field_of: Callable[[exp.Column], Field | None]) -> None:
        self._field_of = field_of
        self._aliases = {each.alias.lower(): each for each in tree.find_all(exp.Alias)}
        self._clocks: dict[tuple[int, str], Clock] = {}
        self._zones: dict[int, str] = {}

    def steps(self, node: Any) -> Iterator[Callable[[], None]]:
        if isinstance(node, exp.CurrentDate):
            today = exp.cast(_on_wall(exp.CurrentTimestamp(), self._zone_at(node)), "date", copy=False)
            yield _wrapping(node, lambda _: today)
        elif _counts_from_epoch(node):
            yield from self._aligned(_operands(node), self._zone_at(node), {_INSTANT})
        elif _truncates(node) or isinstance(node, _READING_PARTS) or _is_call(node, *_READING_CALLS):
            zone = self._zone_at(node)
            for each in _operands(node) if zone != "UTC" else ():
                if self._clock(each, zone) == _INSTANT:
                    yield _wrapping(each, lambda instant: _on_wall(instant, zone))
        elif isinstance(node, _COMPARING) or _is_call(node, "age"):
            yield from self._aligned(_operands(node), self._zone_at(node), set())
            if isinstance(node, exp.Case) and node.this:
                tests = [node.this, *(each.this for each in node.args["ifs"])]
                yield from self._aligned(tests, self._zone_at(node), set())

    def _aligned(self, operands: list[Any], zone: str, clocks: set[Clock]) -> Iterator[Callable[[], None]]:
        """Wall-clock times are compared as they stand, and moved to UTC only beside another clock."""
        found = [self._clock(each, zone) for each in operands]
        if not ({*found, *clocks} - {None}):
            yield from self._times_of_day(operands, zone)
            return
        found = [
            _literal_clock(each, zone) if each.is_string else clock for each, clock in zip(operands, found, strict=True)
        ]
        differ = len({*found, *clocks} - {None}) > 1
        for each, clock in zip(operands, found, strict=True):
            if each.is_string and clock is not None:
                # Beside a date, DuckDB would cut it to one.
                type_ = "timestamp" if clock else "timestamptz"
                yield _wrapping(each, lambda text, type_=type_: exp.cast(text, type_, copy=False))
            if differ and clock and clock != "UTC":
                yield _wrapping(each, lambda wall, clock=clock: _call(TO_UTC, exp.Literal.string(clock), wall))

    def _times_of_day(self, operands: list[Any], zone: str) -> Iterator[Callable[[], None]]:
        """DuckDB would drop a literal's offset."""
        fields = (self._field_of(each) for each in operands if isinstance(each, exp.Column))
        if any(field and field.type.kind is Kind.TIME for field in fields):
            for each in (each for each in operands if each.is_string):
                with suppress(ValueError):
                    text = times.show(Type(Kind.TIME, 6), int(clock_seconds(each.name, zone) * 10**6))
                    yield _wrapping(each, lambda _, text=text: exp.Literal.string(text))

    def _zone_at(self, node: Any) -> str:
        comparison = node if isinstance(node, exp.Predicate) else node.find_ancestor(exp.Predicate, exp.Select)
        return self._zone_in(comparison if isinstance(comparison, exp.Predicate) else node)

    def _zone_in(self, node: Any) -> str:
        """That of its first field that states one."""
        return self._stated_in(node) or "UTC"

    def _stated_in(self, node: Any) -> str:
        if id(node) not in self._zones:
            self._zones[id(node)] = ""  # An alias may be defined by way of itself.
            sources = map(self._source, node.find_all(exp.Column, bfs=False))
            zones = (each.stated_zone if isinstance(each, Field) else self._stated_in(each) for each in sources if each)
            self._zones[id(node)] = next(filter(None, zones), "")
        return self._zones[id(node)]

    def _source(self, column: exp.Column) -> Field | exp.Alias | None:
        alias, field = self._aliases.get(column.name.lower()), self._field_of(column)
        # Within the SELECT that defines an alias, and those that it reads, a field of that name comes first.
        is_outside = alias and not any(each is column for each in (alias.parent_select or alias).find_all(exp.Column))
        return alias if is_outside else field or alias

    def _clock(self, node: Any, zone: str) -> Clock:
        if (key := (id(node), zone)) not in self._clocks:
            self._clocks[key] = None
            self._clocks[key] = self._new_clock(node, zone)
        return self._clocks[key]

    def _new_clock(self, node: Any, zone: str) -> Clock:
        if isinstance(node, exp.Column):
            source = self._source(node)
            return _field_clock(source, zone) if isinstance(source, Field) else self._clock(source, zone)
        if isinstance(node, _INSTANTS):
            return _INSTANT
        if isinstance(node, exp.CurrentDate):
            return self._zone_at(node)
        if isinstance(node, exp.Subquery):
            return self._clock(node.selects[0], zone) if node.selects else None
        if isinstance(node, exp.AtTimeZone) and node.args["zone"].is_string:
            return node.args["zone"].name if self._clock(node.this, zone) == _INSTANT else _INSTANT
        is_cast = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
        if (is_cast and not node.to.is_type("time", "timetz")) or isinstance(node, _TRUNCATING):
            inner = _literal_clock(node.this, zone) if node.this.is_string else self._clock(node.this, zone)
            return self._zone_at(node) if inner == _INSTANT and _truncates(node) else inner
        if isinstance(node, _KEEPING):
            return self._clock(node.this, zone)
        if isinstance(node, (*_CHOOSING, exp.Add, exp.Sub)):
            found = [clock for each in _operands(node) if (clock := self._clock(each, zone)) is not None]
            if found and not (isinstance(node, exp.Sub) and len(found) > 1):
                return found[0] if len(set(found)) == 1 else _INSTANT
        return None


def _field_clock(field: Field, zone: str) -> Clock:
    if field.type.kind not in INSTANTS:
        return None
    if field.type.is_wall_clock:
        return field.stated_zone or zone
    return _INSTANT


def _literal_clock(literal: Any, zone: str) -> Clock:
    try:
        return time_zones.literal(literal.name, zone)[1] or _INSTANT
    except ValueError:
        return None


def _operands(node: Any) -> list[Any]:
    if isinstance(node, exp.Case):
        return [*(each.args["true"] for each in node.args["ifs"]), *filter(None, [node.args.get("default")])]
    if isinstance(node, exp.In) and (query := node.args.get("query")):
        return [node.this, *(each.unalias() for each in query.selects[:1])]
    return list(node.iter_expressions())


def _truncates(node: Any) -> bool:
    return isinstance(node, _TRUNCATING) or (isinstance(node, exp.Cast) and node.to.is_type("date", "time"))


def _counts_from_epoch(node: Any) -> bool:
    is_extracted = isinstance(node, exp.Extract) and node.name.lower() == "epoch"
    return is_extracted or isinstance(node, exp.TimeToUnix) or _is_call(node, "epoch", "epoch_us", "epoch_ns")


def _is_call(node: Any, *names: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in names


def _call(name: str, *arguments: Any) -> Any:
    return exp.Anonymous(this=name, expressions=list(arguments))


def _on_wall(instant: Any, zone: str) -> Any:
    return _call("timezone", exp.Literal.string(zone), exp.cast(instant, "timestamptz", copy=False))


def _wrapping(node: Any, wrap: Callable[..., Any]) -> Callable[[], None]:
    """Wraps whatever stands in the node's place by then."""
    parent, key, index = node.parent, node.arg_key, node.index

    def step() -> None:
        current = parent.args[key] if index is None else parent.args[key][index]
        parent.set(key, wrap(current), index)

    return step
