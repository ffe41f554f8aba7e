"""The parent's contract cut down to a target, so that no other field of a record can keep it from being a parent."""

from collections.abc import Sequence
from dataclasses import replace

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Kind, Path, Type
from gatekeeper.contract.model.protobuf import ProtobufDetail
from gatekeeper.contract.model.references import SPELLED
from gatekeeper.contract.model.rules import Check, Target


def readings(versions: Sequence[Topic], target: Target) -> dict[str, Topic]:
    """The distinct ways to read a record, by what tells them apart, in the order to try them.

    The last are for a producer who sends a number where the contract has text, or the reverse.
    """
    types = [Type(Kind.STRING), Type(Kind.LONG)] * (set(target.kinds) == {SPELLED})
    found = [*(_reduced(each, target) for each in versions), *(_reduced(versions[0], target, each) for each in types)]
    distinct: dict[str, Topic] = {}
    for each in found:
        distinct.setdefault(_shape(each, target), each)
    return distinct


def is_row_key(topic: Topic, target: Target) -> bool:
    """Whether the value names its row, and so no update changes it."""
    owner = topic.object_named(target.event_type)
    return {*target.paths} in ({*owner.primary_key}, *({*key.reads} for key in owner.record_keys))


def _reduced(topic: Topic, target: Target, type_: Type | None = None) -> Topic:
    if topic.event_types:
        own = topic.object_named(target.event_type)
        types = tuple(_reduced(each, target, type_) if each is own else each for each in topic.event_types)
        return replace(topic, event_types=types, rules=())

    def pruned(field: Field) -> Field:
        if type_ and field.path in target.paths:
            detail = ProtobufDetail(field.protobuf.number, "string" if type_.kind is Kind.STRING else "int64")
            return Field(field.path, type_, field.required, aliases=field.aliases, protobuf=detail)
        needed = (each for each in field.children if _leads_to(each.path, (*target.paths, topic.event_type_field)))
        return replace(field, children=tuple(map(pruned, needed)))

    # Their bounds say how wide a JSON document's integers are.
    rules = (rule for rule in topic.rules if isinstance(rule.test, Check) and rule.test.path in target.paths)
    kept = () if type_ else tuple(rules)
    return replace(topic, record=pruned(topic.record), rules=kept, primary_key=(), rejects_unknown_fields=False)


def _leads_to(path: Path, paths: Sequence[Path]) -> bool:
    return any(each[: len(path)] == path for each in paths)


def _shape(topic: Topic, target: Target) -> str:
    owner = topic.object_named(target.event_type)
    fields = [(str(it.type), it.aliases, it.epoch, it.time_format, it.protobuf.number) for it in owner.record.walk()]
    return repr((owner.format, owner.envelope.value, owner.encoding, owner.event_type, owner.event_type_field, fields))
