"""`gatekeeper.key` and `gatekeeper.keyFormat` to the rule on a record's Kafka key."""

from collections.abc import Iterator

from gatekeeper.contract.model.fields import INTEGERS, TEXTS, Field, Kind, is_repeated, show_path
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.rules import KeyFormat, RecordKey, Rule
from gatekeeper.contract.odcs.fields.properties import listed
from gatekeeper.contract.odcs.rules.conditions import implied_rule
from gatekeeper.contract.odcs.rules.entries import SchemaObject
from gatekeeper.contract.yaml.node import Node, suggestion

_BARE_KINDS = {KeyFormat.STRING: TEXTS | INTEGERS, KeyFormat.LONG: INTEGERS}


def record_key_rule(owner: SchemaObject) -> Iterator[Rule]:
    place, stated = owner.custom["gatekeeper.key"], owner.custom.nearest("gatekeeper.keyFormat")
    if not place:
        is_own = "gatekeeper.keyFormat" in owner.custom.own
        if stated and (is_own or not any(each.custom["gatekeeper.key"] for each in owner.siblings)):
            stated.error(Code.MISSING_KEY, "gatekeeper.keyFormat has no effect without gatekeeper.key", "add that")
        return
    fields = [_field(owner, place, name) for name in _names(place)]
    if not fields:
        place.error(Code.MISSING_KEY, "gatekeeper.key names no field", "name one, or remove the setting")
    elif not stated:
        fix = f"set gatekeeper.keyFormat to one of {', '.join(KeyFormat)}"
        place.error(Code.MISSING_KEY, "nothing says how the key is written", fix)
    elif all(fields) and (format_ := owner.custom.setting("keyFormat", None)):
        found = [field for field in fields if field]
        if cause := _misuse(found, format_):
            place.error(Code.INVALID_VALUE, cause, "name other fields, or change gatekeeper.keyFormat")
        else:
            test = RecordKey(tuple(sorted(field.path for field in found)), format_)
            yield implied_rule(place, (), "recordKey", test, "consistency")


def _names(place: Node) -> list[str]:
    is_listed = place.is_list or place.prose().startswith("[")
    names = [each.text() for each in listed(place)] if is_listed else place.text().split(",")
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def _field(owner: SchemaObject, place: Node, name: str) -> Field | None:
    if not (field := owner.record.lookup(name)):
        fix = suggestion(name, owner.record.by_name) or "name one of its properties"
        place.error(Code.UNKNOWN_FIELD, f"{owner.record.label or owner.topic} has no field {name!r}", fix)
    return field


def _misuse(fields: list[Field], format_: KeyFormat) -> str:
    for field in fields:
        name, kind = show_path(field.path), field.type.kind
        if is_repeated(field.path) or not (field.type.comparable or kind is Kind.BYTES):
            return f"{name} can't be in a key, as it doesn't hold one plain value"
        if format_ in _BARE_KINDS and kind not in _BARE_KINDS[format_]:
            return f"{name} is a {field.type}, which a {format_} key can't equal"
    if format_ in _BARE_KINDS and len(fields) > 1:
        return f"a {format_} key holds one value, and can't equal {len(fields)} fields"
    if len({field.name for field in fields}) < len(fields):
        return "two of these fields have one name, so a key can't hold both"
    return ""
