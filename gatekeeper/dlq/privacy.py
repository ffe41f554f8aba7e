"""What may be shown of a topic's records. A field that any version classifies is classified in all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from gatekeeper.contract.fields import Field, Kind, Path
from gatekeeper.contract.model import Topic
from gatekeeper.contract.rules import Check

HIDDEN = "(hidden)"

Versions = Sequence[tuple[str, Topic]]
"""Each registered version's number, with its definition of the topic."""


@dataclass(frozen=True)
class Place:
    """One position in a record, with each version's field for it."""

    fields: Sequence[Field]
    is_guarded: bool
    """Whether the topic has anything to hide. If so, what no version describes may be a classified value, moved."""

    def child(self, name: str) -> "Place":
        children = [(child, {child.name, *child.aliases}) for field in self.fields for child in field.children]
        names = {name}.union(*(known_as for _, known_as in children if name in known_as))
        return Place([child for child, known_as in children if names & known_as], self.is_guarded)

    @property
    def is_map(self) -> bool:
        return any(field.type.kind is Kind.MAP for field in self.fields)

    @property
    def is_hidden(self) -> bool:
        return self.is_guarded and (not self.fields or any(field.hidden for field in self.fields))

    @property
    def holds_hidden(self) -> bool:
        return self.is_hidden or (self.is_guarded and any(map(_holds_hidden, self.fields)))


class Privacy:
    def __init__(self, versions: Versions, *, reveal: bool) -> None:
        """With no versions, nothing is known to be public."""
        records = [topic.record for _, topic in versions]
        self.is_guarded = not reveal and (not records or any(map(_holds_hidden, records)))
        self.root = Place(records, self.is_guarded)
        self.formats = {topic.format for _, topic in versions}
        self._versions = versions

    def hides_message(self, version: str, rule_id: str) -> bool:
        """A message may quote a value that the judging version left public, and another classifies."""
        topics = [topic for number, topic in self._versions if number == version]
        return self.is_guarded and (not topics or any(self._may_quote_hidden(topic, rule_id) for topic in topics))

    def classified(self, topic: Topic) -> Topic:
        """The topic with every version's classifications, so that judging by it quotes no hidden value."""
        return replace(topic, record=_classified(topic.record, self.root))

    def _may_quote_hidden(self, topic: Topic, rule_id: str) -> bool:
        checks = [rule.test for rule in topic.rules if rule.id == rule_id and isinstance(rule.test, Check)]
        # The built-in rule quotes any number that is too wide for its field.
        paths: list[Path] = [()] if rule_id == "schema" else [path for check in checks for path in check.reads]
        return any(
            not field.hidden and reduce(Place.child, field.path, self.root).is_hidden
            for path in paths
            for field in topic.record.at(path).walk()
        )


def _classified(field: Field, place: Place) -> Field:
    children = tuple(_classified(child, place.child(child.name)) for child in field.children)
    return replace(field, children=children, hidden=place.is_hidden if children else place.holds_hidden)


def _holds_hidden(field: Field) -> bool:
    return any(each.hidden for each in field.walk())
