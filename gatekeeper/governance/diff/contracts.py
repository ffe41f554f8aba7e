"""Two versions of a contract compared by their models, not by their text or only their Avro."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import TIMES, Field, Path, show_path
from gatekeeper.contract.model.literals import show_duration
from gatekeeper.contract.model.references import as_before
from gatekeeper.contract.odcs.event_types import unscoped
from gatekeeper.contract.values.time_formats import stated_format
from gatekeeper.formats.avro.schema.compatibility import conflicts
from gatekeeper.formats.avro.schema.compiler import illegal_names, same_wire_shape, schema_text
from gatekeeper.governance.changes import Bump, Change, ChangeCode, required_bump
from gatekeeper.governance.diff.avro import avro_changes
from gatekeeper.governance.diff.delivery import delivery_changes, record_key_changes
from gatekeeper.governance.diff.promises import classification_change, service_level_changes
from gatekeeper.governance.diff.protobuf import protobuf_changes
from gatekeeper.governance.diff.rules import rule_changes, rule_labels
from gatekeeper.governance.lint.registrable import clashing_aliases

_ENDING = ("deprecated", "retired")


def diff(old: DataContract, new: DataContract) -> list[Change]:
    """The largest bump comes first. No changes means the same meaning."""
    changes: list[Change] = []
    new = as_before(new, old)
    added = [topic for topic in new.topics if not old.topic(topic.name)]
    for before in old.topics:
        moved = next((topic for topic in added if _names(topic) & _names(before)), None)
        if after := new.topic(before.name) or moved:
            added = [topic for topic in added if topic is not after]
            prefix = f"{after.name}: " if len(new.topics) > 1 else ""
            found = _topic_changes(before, after)
            changes += [replace(each, message=prefix + each.message, topic=before.name) for each in found]
        else:
            message = f"the topic {before.name} was removed"
            changes.append(Change(ChangeCode.OBJECT_REMOVED, new.position("schema"), message, topic=before.name))
    changes += _contract_changes(old, new, [each.code for each in changes])
    changes += [Change(ChangeCode.OBJECT_ADDED, topic.position, f"the topic {topic.name} was added") for topic in added]
    return sorted(dict.fromkeys(changes), key=lambda change: (-change.code.bump, change.position, change.message))


def _contract_changes(old: DataContract, new: DataContract, reported: list[ChangeCode]) -> Iterator[Change]:
    if old.id != new.id:
        yield Change(ChangeCode.ID_CHANGED, new.position("id"), f"the id changed from {old.id} to {new.id}")
    if old.status != new.status:
        code = ChangeCode.DEPRECATED if new.status in _ENDING else ChangeCode.STATUS_CHANGED
        yield Change(code, new.position("status"), f"the status changed from {old.status} to {new.status}")
    if old.notice_ms != new.notice_ms:
        code = ChangeCode.NOTICE_SHORTENED if new.notice_ms < old.notice_ms else ChangeCode.DOCUMENTATION_CHANGED
        message = f"the notice period changed from {show_duration(old.notice_ms)} to {show_duration(new.notice_ms)}"
        yield Change(code, new.position("gatekeeper.noticePeriod"), message)
    if old.effective_from_ms != new.effective_from_ms:
        setting = "gatekeeper.effectiveFrom"
        yield Change(ChangeCode.DOCUMENTATION_CHANGED, new.position(setting), f"{setting} changed")
    is_relabelled = rule_labels(old.promises) != rule_labels(new.promises)
    if (old.owner, old.notes) != (new.owner, new.notes) or (
        is_relabelled and ChangeCode.SERVICE_LEVEL_WEAKENED not in reported
    ):
        message = "the contract's description, team, servers or unenforced service levels changed"
        yield Change(ChangeCode.DOCUMENTATION_CHANGED, new.position("id"), message)


def _names(topic: Topic) -> set[str]:
    return {each.record.type_name for each in topic.objects}


def _topic_changes(old: Topic, new: Topic) -> list[Change]:
    changes = list(delivery_changes(old, new))
    if not (old.event_types or new.event_types or old.event_type_field):
        return _object_changes(old, new, changes)
    before, after = ({each.record.label: each for each in topic.objects} for topic in (old, new))
    for name in before.keys() - after.keys():
        message = f"the event type {name} was removed"
        changes.append(Change(ChangeCode.EVENT_TYPE_REMOVED, new.position, message, event_type=name))
    for name in after.keys() - before.keys():
        changes.append(Change(ChangeCode.EVENT_TYPE_ADDED, after[name].position, f"the event type {name} was added"))
    if before.keys() == after.keys() and list(before) != list(after) and new.format != "json":
        changes.append(Change(ChangeCode.SCHEMA_ADJUSTED, new.position, "the event types changed their order"))
    for name in before.keys() & after.keys():
        found = _object_changes(unscoped(before[name]), unscoped(after[name]), [])
        changes += [replace(each, message=f"{name}: {each.message}", event_type=name) for each in found]
    return changes


def _object_changes(old: Topic, new: Topic, reported: list[Change]) -> list[Change]:
    changes = [
        *reported,
        *record_key_changes(old, new),
        *_field_changes(_usable_aliases(old, old.record), _usable_aliases(new, new.record)),
        *rule_changes(old, new),
        *service_level_changes(old, new),
    ]

    def add(code: ChangeCode, message: str, *paths: Path) -> None:
        changes.append(Change(code, new.position, message, paths))

    if new.format == "json":
        changes += _time_format_changes(old, new)
    if old.format == new.format == "protobuf":
        changes += protobuf_changes(old, new)
    if old.primary_key != new.primary_key:
        before, after = (", ".join(map(show_path, topic.primary_key)) or "none" for topic in (old, new))
        add(ChangeCode.KEY_CHANGED, f"the primary key changed from {before} to {after}", *old.primary_key)
    if required_bump(changes) < Bump.MAJOR and not same_wire_shape(old, new):
        is_avro = new.uses_avro and not any(illegal_names(new)) and not any(illegal_names(old))
        if is_avro and (reasons := conflicts("FULL", schema_text(new), [schema_text(old)])):
            add(ChangeCode.SCHEMA_INCOMPATIBLE, f"the schema changed, and {reasons[0]}")
        elif required_bump(changes) < Bump.MINOR:
            add(ChangeCode.SCHEMA_ADJUSTED, "the schema's order, aliases or defaults changed")
    if not changes and _labels(old) != _labels(new):
        add(
            ChangeCode.DOCUMENTATION_CHANGED,
            "a rule's description or labels changed, or a promise that judges no record did",
        )
    return changes


def _labels(topic: Topic) -> object:
    return rule_labels(topic.rules), topic.changelog, topic.is_unique_by_partition


def _field_changes(old: Field, new: Field, *, is_declassified: bool = False) -> Iterator[Change]:
    name, found = show_path(new.path) or "the record", [*_shape_changes(old, new), *_prose_changes(old, new)]
    if weakened := classification_change(old, new, is_inherited=is_declassified):
        found = [weakened, *(each for each in found if each[0] is not ChangeCode.DOCUMENTATION_CHANGED)]
    for code, message in found:
        yield Change(code, new.position, f"{name} {message}", (old.path,))
    if old.type.kind is not new.type.kind:
        return
    added = _AddedFields(old, new)
    for index, before in enumerate(old.children):
        if after := new.by_name.get(before.name):
            yield from _field_changes(before, after, is_declassified=old.hidden and not new.hidden)
        elif renamed := added.take_successor(before, index):
            message = f"{show_path(before.path)} was renamed to {renamed.name}"
            yield Change(ChangeCode.FIELD_RENAMED, renamed.position, message, (before.path,))
        else:
            yield Change(
                ChangeCode.FIELD_REMOVED, new.position, f"{show_path(before.path)} was removed", (before.path,)
            )
    for child in added.by_place.values():
        if child.may_be_absent:
            yield Change(ChangeCode.FIELD_ADDED, child.position, f"{show_path(child.path)} was added")
        else:
            message = f"{show_path(child.path)} was added as required, with no default"
            yield Change(ChangeCode.REQUIRED_FIELD_ADDED, child.position, message)


def _time_format_changes(old: Topic, new: Topic) -> Iterator[Change]:
    for field in (each for each in new.record.walk() if each.type.kind in TIMES):
        if (before := old.record.find(field.path)) and before.type == field.type:
            formats = {stated_format(each.time_format, each.type.kind) for each in (before, field)}
            if len(formats) > 1:
                message = f"{show_path(field.path)} changed its format to {field.time_format or 'RFC 3339'}"
                yield Change(ChangeCode.MEANING_CHANGED, field.position, message, (field.path,))


def _usable_aliases(topic: Topic, field: Field) -> Field:
    """An alias that clashes never worked in Avro, so to remove it breaks nobody."""
    if not any(each.aliases for each in field.walk()):
        return field
    clashes = {(each.name, alias) for each, alias, _ in clashing_aliases(field) if topic.uses_avro}
    children = (
        replace(_usable_aliases(topic, each), aliases=tuple(a for a in each.aliases if (each.name, a) not in clashes))
        for each in field.children
    )
    return replace(field, children=tuple(children))


class _AddedFields:
    """A record's new fields, indexed so that a removed field needn't be compared with them all."""

    def __init__(self, old: Field, new: Field) -> None:
        self.by_place = {place: each for place, each in enumerate(new.children) if each.name not in old.by_name}
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, field in self.by_place.items():
            for name in (field.label, *field.aliases):
                self._places[name].append(place)

    def take_successor(self, removed: Field, its_place: int) -> Field | None:
        for place in sorted({its_place, *self._places[removed.name], *self._places[removed.label]}):
            if field := self.by_place.get(place):
                alike = place == its_place and (field.type, field.required) == (removed.type, removed.required)
                if alike or removed.name in field.aliases or removed.label == field.label:
                    return self.by_place.pop(place)
        return None


def _shape_changes(old: Field, new: Field) -> Iterator[tuple[ChangeCode, str]]:
    before, after = (field.epoch.unit if field.epoch else "none" for field in (old, new))
    if before != after:  # Its type follows from its unit.
        yield ChangeCode.EPOCH_UNIT_CHANGED, f"changed its gatekeeper.epochUnit from {before} to {after}"
    elif str(old.type) != str(new.type):  # An enum's symbols are compared as its allowed values.
        yield ChangeCode.TYPE_CHANGED, f"changed from {old.type} to {new.type}"
    elif old.epoch and new.epoch and old.epoch != new.epoch:
        yield ChangeCode.TYPE_CHANGED, f"changed its number from {old.epoch.number} to {new.epoch.number}"
    else:
        yield from avro_changes(old, new)
    is_named = old.type.kind is new.type.kind and old.has_type_name and new.has_type_name
    if is_named and (old.namespace, old.type_name) != (new.namespace, new.type_name):
        before, after = (f"{field.namespace}.{field.type_name}".lstrip(".") for field in (old, new))
        code = ChangeCode.TYPE_RENAMED if new.path else ChangeCode.OBJECT_RENAMED
        yield code, f"changed its type's name from {before} to {after}"
    if old.required != new.required:
        code = ChangeCode.FIELD_MADE_REQUIRED if new.required else ChangeCode.FIELD_MADE_OPTIONAL
        yield code, f"became {'required' if new.required else 'optional'}"
    elif old.default_json != new.default_json and old.may_be_absent and new.avro.has_default:
        yield ChangeCode.DEFAULT_CHANGED, "changed its default"
    if lost := sorted(set(old.aliases) - set(new.aliases)):
        yield ChangeCode.ALIAS_REMOVED, f"lost the alias {lost[0]}"
    if old.timezone != new.timezone:
        yield ChangeCode.MEANING_CHANGED, f"changed its time zone from {old.timezone} to {new.timezone}"
    if old.zoneless != new.zoneless:
        yield ChangeCode.MEANING_CHANGED, f"{'no longer' if new.zoneless else 'now'} allows a UTC offset"


def _prose_changes(old: Field, new: Field) -> Iterator[tuple[ChangeCode, str]]:
    if old.meaning and old.meaning != new.meaning:
        yield ChangeCode.MEANING_CHANGED, f"changed its meaning from {old.meaning!r} to {new.meaning!r}"
    elif old.meaning != new.meaning:
        yield ChangeCode.MEANING_STATED, f"now states its meaning: {new.meaning!r}"
    before, after = old.description, new.description
    if before and after and before != after:
        yield ChangeCode.DESCRIPTION_CHANGED, f"changed its description from {before!r} to {after!r}"
    elif before != after:
        yield ChangeCode.DESCRIPTION_CHANGED, f"{'gained' if after else 'lost'} the description {after or before!r}"
    if new.deprecated and not old.deprecated:
        yield ChangeCode.DEPRECATED, "was deprecated"
    elif old.deprecated and not new.deprecated:
        yield ChangeCode.STATUS_CHANGED, "is no longer deprecated"
    renames_type = new.has_type_name and old.type_name != new.type_name
    if old.notes != new.notes and not renames_type:  # Notes hold the name too.
        yield ChangeCode.DOCUMENTATION_CHANGED, "changed its tags, examples or notes"
