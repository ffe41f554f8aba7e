"""Whether a rule about new fields passes every record that was written without them."""

from collections.abc import Sequence
from dataclasses import replace

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import ITEM, MAP_VALUE, Field, Kind, Path, Type
from gatekeeper.contract.model.rules import Check, Never, Present, Rule
from gatekeeper.contract.model.terms import Term
from gatekeeper.engine.plan import Plan
from gatekeeper.formats.avro.decoder import AvroReader
from gatekeeper.formats.avro.writer import WriterShape
from gatekeeper.formats.records import Records

_ANY = frozenset({True, False, None})
# SQL can ask the time, and a default must pass whenever it is asked: 1970 and 2200.
_CLOCKS_MS = (0, 7_258_118_400_000)
_SEE_NULLS = ("eq_missing", "ne_missing", "coalesce", "if")


def passes_old_records(rule: Rule, old: Topic, new: Topic) -> bool:
    test = rule.test
    added = {path: added_ancestor(path, old.record, new.record) for path in test.reads}
    if any(field and _takes_old_values(field, old.record) for field in added.values()):
        return False
    nulls = {path for path, field in added.items() if field and field.default_json is None}
    if not isinstance(test, Check):
        return bool(nulls)  # A key with a null part is never a duplicate.
    kept = [field.path if field else path for path, field in added.items()]
    if isinstance(sql := test.conditions[0], Never):
        if True not in _outcomes(sql.predicate, nulls):
            return True
        reads = [added[path] for path in sql.predicate.reads]
        return all(field and len(field.path) == 1 for field in reads) and _passes(rule, _with_only(kept, new, rule), ())
    if not (field := added[test.path]):
        return False
    if test.path in nulls:
        return field.path != test.path or not any(isinstance(each, Present) for each in test.conditions)
    return _passes(rule, _with_only(kept, new, rule), field.path[:-1])


def added_ancestor(path: Path, old: Field, new: Field) -> Field | None:
    """The outermost field on the path that the old version lacks."""
    prefixes = (path[:length] for length in range(1, len(path) + 1))
    return next((new.at(prefix) for prefix in prefixes if not old.find(prefix)), None)


def _takes_old_values(field: Field, old: Field) -> bool:
    """Whether an alias has the field read from one that old records hold."""
    return any(old.find((*field.path[:-1], alias)) for alias in field.aliases)


def _passes(rule: Rule, topic: Topic, parent: Path) -> bool:
    """Runs the rule on a record that holds nothing but an empty object at `parent`."""
    shape, body = WriterShape(Type(Kind.RECORD)), b""
    for step in reversed(parent):
        if step in (ITEM, MAP_VALUE):
            shape = WriterShape(Type(Kind.ARRAY if step == ITEM else Kind.MAP), {"": shape})
            body = b"\x02" + (b"" if step == ITEM else b"\x00") + body + b"\x00"
        else:
            shape = WriterShape(Type(Kind.RECORD), {step: shape})
    records = Records()
    records.append(0, 0, None, bytes(5) + body, None)
    plan = Plan(AvroReader(topic, shape), [rule], {})
    return not any(plan.run(records, [0], now_ms).failures for now_ms in _CLOCKS_MS)


def _with_only(paths: Sequence[Path], topic: Topic, rule: Rule) -> Topic:
    """With the other fields, each new rule would cost as much as the whole contract."""
    record = _narrowed(topic.record, paths)
    may_name_others = any(field.type.kind is Kind.OPAQUE for field in record.walk())
    return topic if may_name_others else replace(topic, record=record, rules=(rule,))


def _narrowed(field: Field, paths: Sequence[Path]) -> Field:
    """The paths start at the field."""
    if not paths or () in paths:
        return field
    names = dict.fromkeys(path[0] for path in paths) if field.type.kind is Kind.RECORD else field.by_name
    children = (_narrowed(field.by_name[name], [path[1:] for path in paths if path[0] == name]) for name in names)
    return replace(field, children=tuple(children))


def _outcomes(term: Term, nulls: set[Path]) -> frozenset[bool | None]:
    """What a term can come to in SQL's three-valued logic. For other types, True and False are any value."""
    if term.path in nulls:
        return frozenset({None})
    inner = [_outcomes(argument, nulls) for argument in term.arguments]
    match term.operation:
        case "is_null":
            return frozenset(value is None for value in inner[0])
        case "not":
            return frozenset(None if value is None else not value for value in inner[0])
        case "and" | "or":
            decisive = term.operation == "or"
            possible = {
                decisive: any(decisive in each for each in inner),
                not decisive: all((not decisive) in each for each in inner),
            }
            return frozenset({None, *(value for value, can in possible.items() if can)})
    return frozenset({None}) if {None} in inner and term.operation not in _SEE_NULLS else _ANY
