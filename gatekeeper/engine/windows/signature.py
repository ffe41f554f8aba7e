"""The name under which a window rule's state is stored: a hash of what the rule measures.

This is a stored format. If a rule's signature changed, its open windows would never get a verdict. So each
part is spelled out here, and nothing depends on what the model's classes and fields are called.
"""

import hashlib
import json
from typing import assert_never

from gatekeeper.contract.model import calendars, rules
from gatekeeper.contract.model.fields import Field, Kind, Type
from gatekeeper.contract.model.terms import Family, Term

Part = rules.Measure | rules.Condition | rules.Check | rules.Key | rules.ForeignKey | rules.Threshold

_FAMILIES = {
    Family.TEXT: "text",
    Family.TRUTH: "truth value",
    Family.EXACT: "number",
    Family.FLOAT: "floating-point number",
    Family.INSTANT: "date or timestamp",
    Family.CLOCK: "time of day",
    Family.INTERVAL: "interval",
    Family.NULL: "null",
    Family.OTHER: "structure",
}
_DEFAULT_HORIZON_TAG = 3_600_000
_TIME_UNITS = {3: "millis", 6: "micros", 9: "nanos"}


def signature(window: rules.Window, record: Field) -> str:
    thresholds = [_tagged(each) for each in window.thresholds]
    definition = _list("Window", _tagged(window.measure), thresholds, window.length_ms, window.grace_ms)
    fields = [(_type(field.type), field.timezone) for field in map(record.at, window.reads)]
    scope = [window.scope] if window.scope else []
    calendar = [_calendar(window.calendar)] if window.calendar != calendars.Calendar() else []
    return hashlib.sha256(json.dumps([definition, fields, *scope, *calendar]).encode()).hexdigest()[:16]


def _tagged(part: Part) -> list[object]:
    """A field that is added to a part must be left out while it has its default, or old signatures change."""
    match part:
        case rules.RowCount():
            return _list("RowCount", part.reads)
        case rules.Age():
            return _list("Age", part.reads)
        case rules.Offenders():
            return _list("Offenders", _tagged(part.of), part.percent)
        case rules.ErrorRate():
            return _list("ErrorRate", part.reads)
        case rules.Throughput():
            return _list("Throughput", part.per_ms, part.reads)
        case rules.ForeignKey():
            target = part.target
            return _list(
                "ForeignKey", part.reads, part.grace_ms, target and (target.topic, target.event_type, target.paths)
            )
        case rules.Aggregate():
            return _list("Aggregate", part.function, _term(part.argument), part.where and _term(part.where))
        case rules.Threshold():
            return _list("Threshold", part.operator.value, part.limits)
        case rules.Key():
            return _list("Key", part.reads, part.horizon_ms or _DEFAULT_HORIZON_TAG, *filter(None, [part.scope]))
        case rules.Check():
            return _list("Check", part.path, [_tagged(each) for each in part.conditions])
        case rules.Present():
            return _list("Present", sorted(map(str, part.missing)))
        case rules.OneOf():
            return _list("OneOf", sorted(map(str, part.values)))
        case rules.Matches():
            return _list("Matches", part.pattern)
        case rules.HasFormat():
            return _list("HasFormat", part.name)
        case rules.Bound():
            return _list("Bound", part.of, part.side, part.limit, part.inclusive, part.day_start)
        case rules.MultipleOf():
            return _list("MultipleOf", part.step)
        case rules.FitsPrecision():
            return _list("FitsPrecision", part.digits)
        case rules.UniqueItems():
            return _list("UniqueItems")
        case rules.Never():
            return _list("Never", _term(part.predicate))
        case _:
            assert_never(part)


def _calendar(calendar: calendars.Calendar) -> list[object]:
    match edges := calendar.edges:
        case calendars.LocalTime():
            tagged = _list("LocalTime", edges.months)
        case calendars.Schedule():
            tagged = _list("Schedule", edges.cron)
        case calendars.Deadline():
            tagged = _list("Deadline", edges.second, edges.offset_seconds)
        case None:
            tagged = []
    return _list("Calendar", tagged, calendar.hours.spans, calendar.zone)


def _term(term: Term) -> list[object]:
    arguments = [_term(each) for each in term.arguments]
    return _list("Term", term.operation, _FAMILIES[term.family], arguments, term.scale, term.constant, term.path)


def _type(type_: Type) -> str:
    match type_.kind:
        case Kind.DECIMAL:
            return f"decimal({type_.precision},{type_.scale})"
        case Kind.TIME | Kind.TIMESTAMP:
            return f"{'local-' * type_.local}{type_.kind.value}-{_TIME_UNITS[type_.scale]}"
        case Kind.UNION:
            return f"union of {', '.join(type_.symbols)}"
        case Kind.OPAQUE:
            return "verbatim Avro type"
    return "uuid" if type_.uuid else "string holding JSON" if type_.json else type_.kind.value


def _list(*parts: object) -> list[object]:
    return [_list(*each) if isinstance(each, list | tuple) else str(each) for each in parts]
