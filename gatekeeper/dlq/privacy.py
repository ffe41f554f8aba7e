"""What may be shown of a topic's dead letters."""

from functools import reduce

from gatekeeper.contract.model.classification import Place, Versions, root
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path
from gatekeeper.contract.model.rules import Check


class Privacy:
    def __init__(self, versions: Versions, *, reveal: bool) -> None:
        self.root = Place(root(versions).fields, is_guarded=False) if reveal else root(versions)
        self.is_guarded = self.root.is_guarded
        self.formats = {topic.format for number, topic in versions if number}
        self._versions = versions

    def hides_message(self, version: str, rule_id: str) -> bool:
        """A message may quote a value that the judging version left public, and a later one classified."""
        topics = [topic for number, topic in self._versions if number == version]
        return self.is_guarded and (not topics or any(self._may_quote_hidden(topic, rule_id) for topic in topics))

    def encoding(self, version: str) -> str:
        return next((topic.encoding for number, topic in self._versions if number == version), "") or "utf-8"

    def _may_quote_hidden(self, topic: Topic, rule_id: str) -> bool:
        checks = [rule.test for rule in topic.rules if rule.id == rule_id and isinstance(rule.test, Check)]
        # The built-in rule quotes any number that is too wide for its field.
        paths: list[Path] = [()] if rule_id == "schema" else [path for check in checks for path in check.reads]
        places = (
            (field, reduce(Place.child, field.path, self.root))
            for path in paths
            for field in topic.record.at(path).walk()
        )
        return any(
            not field.hidden and (place.is_hidden if field.children else place.holds_hidden) for field, place in places
        )
