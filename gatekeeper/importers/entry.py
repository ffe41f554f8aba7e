"""A YAML or JSON source, read so that whatever no importer took can be listed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.findings import Code, Position, RefusalError
from gatekeeper.contract.yaml.tree import Mapping, Scalar, Sequence, Tree
from gatekeeper.importers.draft import number


@dataclass
class SourceEntry:
    """A place in the source. It is false when nothing, or null, stands there. A wrong shape raises RefusalError."""

    tree: Tree | None
    key: str
    position: Position
    taken: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return self.tree is not None and not (isinstance(self.tree, Scalar) and self.tree.is_null)

    def __getitem__(self, key: str) -> "SourceEntry":
        self.taken.add(key)
        child = self._values().get(key)
        return SourceEntry(child, key, child.position if child else self.position)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.tree, Mapping)

    @property
    def is_list(self) -> bool:
        return isinstance(self.tree, Sequence)

    def refusal(self, message: str) -> RefusalError:
        return RefusalError(self.position, Code.INVALID_VALUE, message)

    def pairs(self) -> Iterator[tuple[str, "SourceEntry"]]:
        return ((key, self[key]) for key in self._values())

    def rest(self) -> list[str]:
        """The keys that were never asked for."""
        return [key for key in self._values() if key not in self.taken]

    def over(self, base: "SourceEntry") -> "SourceEntry":
        """This mapping, with the base's keys where it has none."""
        merged = Mapping(self.position, base._values() | self._values(), {})
        return SourceEntry(merged, self.key, self.position, set(self.taken))

    def items(self) -> list["SourceEntry"]:
        if isinstance(self.tree, Sequence):
            return [SourceEntry(item, f"each entry of {self.key}", item.position) for item in self.tree.items]
        if self:
            raise self.refusal(f"{self.key} must be a list")
        return []

    def text(self) -> str:
        """As written, so that `NO` and `1.10` stay what they look like."""
        if not self:
            return ""
        if not isinstance(self.tree, Scalar):
            raise self.refusal(f"{self.key} must be a single value; quote it if it is text")
        return self.tree.text

    def word(self) -> str:
        return self.text().strip()

    def needed(self) -> str:
        if not self.word():
            raise self.refusal(f"{self.key} is missing")
        return self.word()

    def texts(self) -> list[str]:
        """A list, or one value in its place."""
        return [each.text() for each in (self.items() if self.is_list else [self]) if each]

    def flag(self) -> bool | None:
        if self.word() in ("0", "1"):
            return self.word() == "1"
        try:
            return literals.flag(self.word()) if self.word() else None
        except ValueError as fault:
            raise self.refusal(f"{self.key}: {fault}") from None

    def number(self) -> Decimal:
        try:
            return number(self.needed())
        except ValueError as fault:
            raise self.refusal(f"{self.key}: {fault}") from None

    def data(self) -> object:
        """For what is carried over without being understood."""
        if self.is_mapping:
            return {key: value.data() for key, value in self.pairs()}
        if self.is_list:
            return [each.data() for each in self.items()]
        if not self or not isinstance(self.tree, Scalar):
            return None
        if not self.tree.quoted and re.fullmatch(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?", self.tree.text):
            return Decimal(self.tree.text)
        return self.tree.text if self.tree.quoted else {"true": True, "false": False}.get(self.word(), self.word())

    def _values(self) -> dict[str, Tree]:
        if isinstance(self.tree, Mapping):
            return self.tree.values
        if self:
            raise self.refusal(f"{self.key} must hold key: value lines")
        return {}
