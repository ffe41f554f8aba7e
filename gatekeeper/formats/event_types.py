"""Which of a topic's event types a record is: by its schema's name, or by what a JSON document says."""

from collections.abc import Mapping

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, show_path
from gatekeeper.contract.model.literals import escape_unprintable, first_few
from gatekeeper.formats.protocol import WriterSchema

_SHOWN_CHARACTERS = 100


def named_object(topic: Topic, branch: WriterSchema) -> Topic | None:
    """The namespace only decides between types of one name, so a contract need not state it. Aliases come last."""
    exact = [each for each in topic.objects if each.record.full_type_name == branch.full_name]
    loose = [each for each in topic.objects if each.record.type_name == branch.name]
    aliased = [each for each in loose or topic.objects if {branch.full_name, branch.name} & {*each.record.aliases}]
    return next((found[0] for found in (exact, loose, aliased) if len(found) == 1), None)


def stated_type(document: object, path: Path) -> str | None:
    for step in path:
        document = document.get(step) if isinstance(document, Mapping) else None
    return document if isinstance(document, str) else None


def stated_object(topic: Topic, name: str | None) -> tuple[Topic | None, list[tuple[str, str]]]:
    if found := next((each for each in topic.objects if each.record.label == name), None):
        return found, []
    field = show_path(topic.event_type_field)
    if not name:
        return None, [(field, f"{field} must be text that names its event type")]
    is_hidden = any(each.record.at(topic.event_type_field).hidden for each in topic.objects)
    return None, [(field, lacks_type(topic, "" if is_hidden else name))]


def lacks_type(topic: Topic, name: str) -> str:
    """With no name, where that is a classified value."""
    known = first_few([each.record.label for each in topic.objects])
    named = f"the event type {escape_unprintable(name[:_SHOWN_CHARACTERS])}" if name else "its event type"
    return f"the contract lacks {named}; it has {known}"
