"""A contract's objects and fields, as far as they can be read even when it has errors."""

from dataclasses import dataclass

from semver import Version

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.fields import Field, show_path
from gatekeeper.contract.odcs.custom import read_custom
from gatekeeper.contract.odcs.rules.service_levels import read_service_levels
from gatekeeper.contract.odcs.topics import TopicShape, read_shapes, read_topic
from gatekeeper.contract.yaml.node import Node, suggestion
from gatekeeper.errors import UsageError

_MAX_LISTED = 12


@dataclass(frozen=True)
class Outline:
    root: Node
    shapes: list[TopicShape]

    @classmethod
    def of(cls, root: Node) -> "Outline":
        return cls(root, read_shapes(root, read_custom(root, "contract", None)))

    def shape(self, name: str | None) -> TopicShape:
        """By its topic, its name or its id. Raises UsageError unless exactly one is meant."""
        names = [shape.scope.record.label or shape.topic for shape in self.shapes]
        found = [shape for shape in self.shapes if shape.topic == name] or [
            shape for shape in self.shapes if name is None or name.lower() in shape.scope.names
        ]
        if len(found) == 1:
            return found[0]
        if found:
            choices = names if name is None else [shape.topic for shape in found]
            raise UsageError(f"there are several objects: pass --object with one of {_listed(choices)}")
        if name is None or not names:
            raise UsageError("the contract has no object under schema to add a rule to")
        raise UsageError(f"there is no object {name!r}; {suggestion(name, names) or f'it has {_listed(names)}'}")

    def alone(self, shape: TopicShape) -> DataContract:
        """A contract of this one object, which is enough to say what a new rule does and what bump it needs."""
        levels, promises = read_service_levels(self.root, read_custom(self.root, "contract", None))
        topic = read_topic(shape, [each.scope for each in self.shapes], levels)
        return DataContract("", "", Version(0), "active", "", (topic,), tuple(promises))


def find_field(record: Field, name: str | None) -> Field:
    """The record itself for no name. Raises UsageError."""
    if name is None:
        return record
    fields = {show_path(each.path): each for each in record.walk() if each.path}
    if found := fields.get(name) or (name and record.lookup(name)):
        return found
    deeper = [f"did you mean {path!r}?" for path, each in fields.items() if each.name.lower() == name.lower()]
    hint = deeper[0] if deeper else suggestion(name, fields) or f"it has {_listed(list(fields))}"
    raise UsageError(f"{record.label or 'the object'} has no field {name!r}; {hint}")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return (", ".join(names[:_MAX_LISTED]) or "none") + more
