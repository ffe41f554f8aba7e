"""A data product, as far as it says which contracts it relies on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dependency:
    contract_id: str
    major: str = ""
    """Empty if it names no version, and so may need any."""
    fields: tuple[str, ...] = ()
    """As written. With none, it may read all."""


@dataclass(frozen=True)
class Product:
    name: str
    team: str
    dependencies: tuple[Dependency, ...]

    def __str__(self) -> str:
        return f"{self.name} (team {self.team})" if self.team else f"{self.name} (no team named)"
