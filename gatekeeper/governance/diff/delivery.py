"""Changes to how a topic's records are written and told apart, whatever their fields."""

from collections.abc import Iterator

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import show_path
from gatekeeper.governance.changes import Change, ChangeCode


def delivery_changes(old: Topic, new: Topic) -> Iterator[Change]:
    settings = (
        (ChangeCode.TOPIC_CHANGED, "topic", old.name, new.name),
        (ChangeCode.FORMAT_CHANGED, "format", old.format, new.format),
        (ChangeCode.FORMAT_CHANGED, "encoding", _encoding(old), _encoding(new)),
        (ChangeCode.ENVELOPE_CHANGED, "envelope", old.envelope, new.envelope),
        (ChangeCode.SUBJECT_STRATEGY_CHANGED, "subject strategy", old.subject_strategy, new.subject_strategy),
        (ChangeCode.EVENT_TYPE_FIELD_CHANGED, "field that names the event type", _type_field(old), _type_field(new)),
    )
    for code, name, before, after in settings:
        if before != after:
            yield Change(code, new.position, f"the {name} changed from {before} to {after}")


def record_key_changes(old: Topic, new: Topic) -> Iterator[Change]:
    """For two versions of one object."""
    match old.record_keys, new.record_keys:
        case [], [now]:
            yield Change(ChangeCode.RULE_ADDED, new.position, f"new rule: the record key must equal {now.fields}")
        case [was], []:
            yield Change(ChangeCode.RULE_REMOVED, new.position, f"rule removed: the record key must equal {was.fields}")
        case [was], [now]:
            if was.reads != now.reads:
                message = f"the record key changed from {was.fields} to {now.fields}"
                yield Change(ChangeCode.RECORD_KEY_CHANGED, new.position, message)
            if was.format != now.format:
                message = f"the record key's format changed from {was.format} to {now.format}"
                yield Change(ChangeCode.KEY_FORMAT_CHANGED, new.position, message)


def _encoding(topic: Topic) -> str:
    return (topic.encoding or "utf-8").upper()


def _type_field(topic: Topic) -> str:
    return show_path(topic.event_type_field) or "none"
