"""What every importer returns."""

from dataclasses import dataclass, field
from typing import Any

Element = dict[str, Any]
"""One mapping of an ODCS document, as plain data. A number that must stay exact is a `Decimal`."""


class Remarked(dict[str, Any]):
    """An element that is written with a comment above it."""

    def __init__(self, element: Element, remark: str) -> None:
        super().__init__(element)
        self.remark = remark


class Templated(str):
    """Text whose `${NAME}` are meant as variables. In any other text they are written so that they stay text."""


class AboutTopic(str):
    """An assumption about the topic's name, which is void once the user gives one."""


@dataclass
class Draft:
    name: str
    """The contract's id, unless the user gives one."""
    objects: list[Element]
    """The entries of `schema`: one for each topic."""
    header: Element = field(default_factory=dict)
    """Other top-level keys, such as `description`, `team`, `roles`, `servers` and `slaProperties`."""
    left_out: list[str] = field(default_factory=list)
    """One sentence for each thing in the source that has no meaning on a topic, or that ODCS can't express."""
    assumed: list[str] = field(default_factory=list)
    """One sentence for each choice that the source left open."""
