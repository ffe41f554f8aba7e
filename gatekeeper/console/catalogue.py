"""Every contract, from the folder and the registry together, and finding one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.references import resolved
from gatekeeper.contract.model.rules import OnlyWritten, Reference, Rule
from gatekeeper.governance.lint.linter import LintResult
from gatekeeper.registry.entries import ContractHistory, Entry


@dataclass
class CatalogueEntry:
    id: str
    files: dict[str, LintResult] = field(default_factory=dict)
    """The highest version first."""
    history: ContractHistory | None = None

    @property
    def release(self) -> Entry | None:
        return current_release(self.history) if self.history else None

    @property
    def is_live(self) -> bool:
        return bool(self.history and self.history.live_majors)

    @property
    def contract(self) -> DataContract | None:
        """Its file's, as that is what can be edited. None if only the registry has it, in a form that won't load."""
        return next(self.known_versions(), None)

    @property
    def is_ahead(self) -> bool:
        """Whether a file of it has text that was never registered."""
        texts = {each.source.text for each in self.history.releases} if self.history else set()
        return any(each.source.text not in texts for each in self.files.values())

    def registered_versions(self) -> list[DataContract]:
        """Those that load."""
        found = []
        for release in self.history.releases if self.history else ():
            with suppress(RefusalError):
                found.append(release.contract)
        return found

    def known_versions(self) -> Iterator[DataContract]:
        yield from (each.contract for each in self.files.values() if each.contract)
        with suppress(RefusalError):
            if self.release:
                yield self.release.contract


class Found(NamedTuple):
    entry: CatalogueEntry
    fields: list[str]
    """Those that hold a word of the search."""


class Link(NamedTuple):
    """A reference, with the contract that states it."""

    contract: DataContract
    owner: Topic
    rule: Rule
    reference: Reference

    @property
    def target_id(self) -> str:
        return self.reference.contract_id or self.contract.id


class Catalogue:
    def __init__(self, files: Mapping[str, LintResult], histories: Iterable[ContractHistory]) -> None:
        by_id: dict[str, list[tuple[DataContract, str]]] = defaultdict(list)
        for name, contract in ((name, each.contract) for name, each in files.items() if each.contract):
            by_id[contract.id].append((contract, name))
        self.entries: dict[str, CatalogueEntry] = {}
        for contract_id, versions in by_id.items():
            versions.sort(key=lambda each: (each[0].status != "retired", each[0].version), reverse=True)
            self.entries[contract_id] = CatalogueEntry(contract_id, {name: files[name] for _, name in versions})
        for history in (each for each in histories if each.releases):
            contract_id = history.releases[0].id
            self.entries.setdefault(contract_id, CatalogueEntry(contract_id)).history = history
        self.broken = {name: each for name, each in files.items() if not each.contract}

    def search(self, text: str) -> list[Found]:
        """Each word must be in a name, the owner or a field. Those found by their own names come first."""
        words, found = text.casefold().split(), []
        for entry in self.entries.values():
            own, fields = entry.id, []
            if words and (contract := entry.contract):
                own = " ".join((own, contract.name, contract.owner, *(each.title for each in contract.objects)))
                names = (show_path(it.path) for each in contract.objects for it in each.record.walk())
                fields = [name for name in dict.fromkeys(names) if any(word in name.casefold() for word in words)]
            lacking = [word for word in words if word not in own.casefold()]
            if all(any(word in name.casefold() for name in fields) for word in lacking):
                found.append((bool(lacking), entry.id.casefold(), Found(entry, fields)))
        return [each for *_, each in sorted(found, key=lambda each: each[:2])]

    def with_references(self, contract: DataContract) -> DataContract:
        """As `coverage` would see it, given every contract that is known here."""
        return resolved(contract, lambda name: [*self.entries[name].known_versions()] if name in self.entries else [])

    def links_to(self, contract_id: str) -> list[Link]:
        others = (each.contract for each in self.entries.values() if each.id != contract_id)
        return [link for each in filter(None, others) for link in links_of(each) if link.target_id == contract_id]

    def unique_fields(self) -> list[str]:
        """As a reference names them."""
        return sorted(
            f"{contract.id}#{each.event_type or each.name}.{show_path(each.primary_key[0])}"
            for contract in filter(None, (entry.contract for entry in self.entries.values()))
            for each in contract.objects
            if len(each.primary_key) == 1
        )


def current_release(history: ContractHistory) -> Entry:
    return ([releases[-1] for releases in history.live_majors.values()] or history.standing or history.releases)[-1]


def links_of(contract: DataContract) -> Iterator[Link]:
    for owner in contract.objects:
        for rule in owner.rules:
            test = rule.foreign_key.written if rule.foreign_key else rule.test
            if isinstance(test, OnlyWritten) and isinstance(test.on_files, Reference):
                yield Link(contract, owner, rule, test.on_files)
