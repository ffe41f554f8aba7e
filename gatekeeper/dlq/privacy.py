"""What may be shown of a topic's dead letters."""

from dataclasses import replace
from functools import reduce

from gatekeeper.contract.model.change_events import AFTER, BEFORE, OPERATION, PAYLOAD, holding, row_as, text_field
from gatekeeper.contract.model.classification import Place, Versions, root
from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import Field, Kind, Path, Type
from gatekeeper.contract.model.rules import Check

_TIMES = ("ts_ms", "ts_us", "ts_ns")
# Not all of it: MySQL's connector can put the statement there, with its values.
_SOURCE = ("version", "connector", "name", "snapshot", "db", "sequence", "schema", "table", "txId", "lsn", *_TIMES)
_METADATA = (
    *map(text_field, (OPERATION, *_TIMES, "transaction")),
    Field(("source",), Type(Kind.RECORD), children=tuple(map(text_field, _SOURCE))),
)


class Privacy:
    def __init__(self, versions: Versions, *, reveal: bool) -> None:
        self.is_guarded = root(versions).is_guarded and not reveal
        self.formats = {topic.format for number, topic in versions if number}
        self._versions = versions

    def judge(self, version: str) -> Topic | None:
        """The version that rejected a letter, or else the newest."""
        numbered = {number: topic for number, topic in self._versions if number}
        return numbered.get(version) or next(reversed(numbered.values()), None)

    def place(self, described: Topic | None) -> Place:
        """For a whole value, of this object's type. Nothing is known to be public in a type that has no object."""
        records = root(self._versions, described.event_type).fields if described else ()
        if described and described.envelope is Envelope.DEBEZIUM:
            # A row that came without its envelope has its columns where the metadata would be.
            columns = Place(records, self.is_guarded)
            clashing = (each for each in _METADATA if columns.child(each.name).fields)
            hidden = [replace(each, hidden=True) for each in clashing if columns.child(each.name).holds_hidden]
            records = [holding(row, row_as(BEFORE, row), row_as(AFTER, row), *_METADATA, *hidden) for row in records]
        if described and described.envelope is not Envelope.NONE:
            records = [replace(each, children=(*each.children, row_as(PAYLOAD, each))) for each in records]
        return Place(records, self.is_guarded)

    def hides_message(self, version: str, rule_id: str) -> bool:
        """A message may quote a value that the judging version left public, and a later one classified."""
        objects = [each for number, topic in self._versions if number == version for each in topic.objects]
        return self.is_guarded and (not objects or any(self._may_quote_hidden(each, rule_id) for each in objects))

    def _may_quote_hidden(self, topic: Topic, rule_id: str) -> bool:
        checks = [rule.test for rule in topic.rules if rule.id == rule_id and isinstance(rule.test, Check)]
        # The built-in rule quotes any number that is too wide for its field.
        paths: list[Path] = [()] if rule_id == "schema" else [path for check in checks for path in check.reads]
        top = root(self._versions, topic.event_type)
        places = (
            (field, reduce(Place.child, field.path, top)) for path in paths for field in topic.record.at(path).walk()
        )
        return any(
            not field.hidden and (place.is_hidden if field.children else place.holds_hidden) for field, place in places
        )
