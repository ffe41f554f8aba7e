"""Which fields are classified. A field that any version classifies is classified in all of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from gatekeeper.contract.model.change_events import AFTER, OPERATION, PAYLOAD
from gatekeeper.contract.model.contract import DataContract, Envelope, Topic
from gatekeeper.contract.model.fields import Field, Kind

Versions = Sequence[tuple[str, Topic]]
"""Each version's number and its definition of a topic, oldest first. One that judges other records has no number."""


def versions_of(topic: str, contracts: Sequence[DataContract]) -> Versions:
    """Takes one contract's versions. Those that moved the object to another topic still describe its fields."""
    holders = [contract for contract in contracts if contract.topic(topic)]
    siblings = {each.name for contract in holders for each in contract.topics}
    objects = {each.record.type_name for contract in holders for each in contract.objects if each.name == topic}
    versions = []
    for contract in contracts if holders else ():
        if own := contract.topic(topic):
            versions.append((str(contract.version), own))
        else:
            same_object = [each for each in contract.objects if each.record.type_name in objects]
            moved = same_object or [each for each in contract.topics if each.name not in siblings]
            versions += [("", each) for each in moved]
    return versions


@dataclass(frozen=True)
class Place:
    """One position in a record, with each version's field for it."""

    fields: Sequence[Field]
    is_guarded: bool
    """Whether the topic has anything to hide. If so, what no version describes may be a classified value, moved."""

    def child(self, name: str) -> "Place":
        return self._children.get(name) or Place((), self.is_guarded)

    @property
    def is_map(self) -> bool:
        return any(field.type.kind is Kind.MAP for field in self.fields)

    @cached_property
    def is_hidden(self) -> bool:
        return self.is_guarded and (not self.fields or any(field.hidden for field in self.fields))

    @cached_property
    def holds_hidden(self) -> bool:
        return self.is_hidden or (self.is_guarded and any(map(_holds_hidden, self.fields)))

    @cached_property
    def _children(self) -> dict[str, "Place"]:
        """By every name that each has had."""
        children = [child for field in self.fields for child in field.children]
        links = [(child.name, name) for child in children for name in (child.name, *child.aliases)]
        links += [link for old, new in pairwise(self.fields) for link in _renames(old, new)]
        synonyms: dict[str, frozenset[str]] = {}
        for link in links:
            names = frozenset(link).union(*(synonyms.get(name, ()) for name in link))
            synonyms |= dict.fromkeys(names, names)
        fields = defaultdict(list)
        for child in children:
            # What lies within a classified field is classified, even if only another version has it.
            fields[synonyms[child.name]].append(replace(child, hidden=True) if self.is_hidden else child)
        return {name: Place(fields[names], self.is_guarded) for name, names in synonyms.items()}


def root(versions: Versions, event_type: str = "") -> Place:
    """Of one event type's records, or else of any. With no versions, nothing is known to be public."""
    objects = [each for _, topic in versions for each in topic.objects]
    is_guarded = not objects or any(_holds_hidden(each.record) for each in objects)
    # A type that never stood beside this one may be the same, renamed.
    groups = ({each.record.label for each in topic.event_types} for _, topic in versions)
    siblings = {name for names in groups if event_type in names for name in names} - {event_type}
    records = [each.record for each in objects if each.record.label not in siblings]
    if any(each.envelope is not Envelope.NONE for each in objects):
        records = [each.record if each.envelope is not Envelope.NONE else _unwrapped(each.record) for each in objects]
    return Place(records, is_guarded)


def classified(topic: Topic, versions: Versions) -> Topic:
    """The topic with every version's classifications, so that judging by it quotes no hidden value."""
    if topic.event_types:
        return replace(topic, event_types=tuple(classified(each, versions) for each in topic.event_types))
    place = root(versions, topic.event_type)
    return replace(topic, record=_classified(topic.record, place)) if place.is_guarded else topic


def only_classified(topic: Topic) -> Topic:
    """Less its public fields. Among other versions it adds its classifications, and describes nothing."""

    def pruned(field: Field) -> Field:
        return replace(field, children=tuple(pruned(each) for each in field.children if _holds_hidden(each)))

    return replace(topic, record=pruned(topic.record), event_types=tuple(map(only_classified, topic.event_types)))


def _unwrapped(record: Field) -> Field:
    """The row, in a version that describes the envelope as fields of its own."""
    value = (
        record.by_name[PAYLOAD] if record.by_name.keys() <= {PAYLOAD, "schema"} and record.find((PAYLOAD,)) else record
    )
    return value.by_name[AFTER] if value.by_name.keys() >= {AFTER, OPERATION} else value


def _classified(field: Field, place: Place) -> Field:
    children = tuple(_classified(child, place.child(child.name)) for child in field.children)
    return replace(field, children=children, hidden=place.is_hidden if children else place.holds_hidden)


def _renames(old: Field, new: Field) -> Iterator[tuple[str, str]]:
    """A field that goes may be one that comes, if that has its `name`, or its position and its kind of type."""
    added = [(index, child) for index, child in enumerate(new.children) if child.name not in old.by_name]
    for position, before in enumerate(old.children):
        if before.name not in new.by_name:
            for index, after in added:
                if before.label == after.label or (position, before.type.kind) == (index, after.type.kind):
                    yield before.name, after.name


def _holds_hidden(field: Field) -> bool:
    return any(each.hidden for each in field.walk())
