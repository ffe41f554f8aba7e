"""One contract: its fields, promises, coverage, references, versions and text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, abort, request

from gatekeeper.clock import now_ms
from gatekeeper.console import wording
from gatekeeper.console.builder.advice import version_advice
from gatekeeper.console.builder.proposal import fingerprint
from gatekeeper.console.catalogue import Catalogue, CatalogueEntry, links_of
from gatekeeper.console.pages.common import page
from gatekeeper.console.sources import sources
from gatekeeper.contract.model.classification import classified, versions_of
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import Path
from gatekeeper.contract.model.findings import Finding
from gatekeeper.contract.model.rules import DIMENSIONS
from gatekeeper.contract.yaml.source import LINE_END, ContractFile
from gatekeeper.governance.changes import required_bump
from gatekeeper.governance.coverage import Enforcement, Promise, caveats, gaps, promises
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.registry.version_states import version_rows
from gatekeeper.workspace.saving import changed_lines

pages = Blueprint("contract", __name__)

TABS = ("fields", "promises", "coverage", "references", "versions", "yaml")


@dataclass(frozen=True)
class Edition:
    """One text of a contract: a file's, or a registered version's."""

    contract: DataContract
    source: ContractFile
    file: str | None = None
    findings: Sequence[Finding] = ()

    @property
    def key(self) -> str:
        return f"file:{self.file}" if self.file else str(self.contract.version)


@dataclass(frozen=True)
class ObjectView:
    topic: Topic
    promises: list[Promise]
    by_field: dict[Path, list[Promise]]
    """A promise is under each field that it reads."""

    @property
    def name(self) -> str:
        return self.topic.event_type or self.topic.name


@pages.get("/contracts/<text:contract_id>", defaults={"tab": TABS[0]})
@pages.get(f"/contracts/<text:contract_id>/<any({','.join(TABS)}):tab>")
def show(contract_id: str, tab: str) -> str:
    view = sources().catalogue()
    entry, file = view.catalogue.entries.get(contract_id), request.args.get("file")
    edition = entry and _edition(entry, f"file:{file}" if file else request.args.get("version"))
    if not entry or not edition:
        if view.is_loading or (view.registry and view.registry.problem):
            return page("loading.html", title=contract_id, view=view)
        abort(404, f"Neither the folder nor the registry has {'that version of ' * bool(entry)}{contract_id}.")
    contract = view.catalogue.with_references(edition.contract) if edition.file else edition.contract
    found = promises(contract)
    values: dict[str, Any] = {
        "objects": _objects(contract, entry, found),
        "found": found,
        "purpose": wording.purpose(contract),
    }
    if tab == "promises":
        values |= {"caveats": caveats(contract), "enforcements": [*Enforcement]}
    elif tab == "coverage":
        values |= {"dimensions": DIMENSIONS, "gaps": gaps(found), "enforcements": [*Enforcement]}
    elif tab == "references":
        values |= _references(view.catalogue, contract, found)
    elif tab == "versions":
        values |= _versions(entry, edition)
    elif tab == "yaml":
        values |= {"lines": LINE_END.split(edition.source.text.rstrip("\r\n"))}
    pin = {name: request.args[name] for name in ("file", "version") if name in request.args}
    return page(f"contract/{tab}.html", view=view, entry=entry, edition=edition, tab=tab, tabs=TABS, pin=pin, **values)


def _edition(entry: CatalogueEntry, key: str | None) -> Edition | None:
    """With no key, its first file, or else the version that is live. Raises RefusalError."""
    for name, linted in entry.files.items():
        if key in (None, f"file:{name}") and linted.contract:
            return Edition(linted.contract, linted.source, name, linted.findings)
    releases = entry.history.releases if entry.history else []
    release = next((each for each in releases if each.version == key), None) if key else entry.release
    return Edition(release.contract, release.source) if release else None


def _objects(contract: DataContract, entry: CatalogueEntry, found: list[Promise]) -> list[ObjectView]:
    views, versions = [], [*entry.registered_versions(), contract]
    for topic in contract.topics:
        for each in classified(topic, versions_of(topic.name, versions)).objects:
            ids = {rule.id for rule in each.rules}
            others = {rule.id for rule in topic.rules} - ids  # Those of the topic's other event types.
            own = [it for it in found if it.topic == topic.name and it.rule.id not in others]
            by_field = defaultdict(list)
            for promise in own:
                for path in dict.fromkeys(promise.rule.test.reads or [promise.rule.path]):
                    by_field[path].append(promise)
            views.append(ObjectView(each, own, dict(by_field)))
    return views


def _references(catalogue: Catalogue, contract: DataContract, found: list[Promise]) -> dict[str, Any]:
    enforcement = {(each.topic, each.rule.id): each for each in found}
    outgoing = [(link, enforcement[link.owner.name, link.rule.id]) for link in links_of(contract)]
    return {"outgoing": outgoing, "incoming": catalogue.links_to(contract.id)}


def _versions(entry: CatalogueEntry, edition: Edition) -> dict[str, Any]:
    rows = version_rows(entry.history, now_ms()) if entry.history else []
    keys = [*(row["version"] for row in rows), *(f"file:{name}" for name in reversed(entry.files))]
    later = request.args.get("to", edition.key)
    baseline = entry.history.baseline(edition.contract.version) if entry.history and edition.file else None
    previous = baseline.version if baseline else keys[max(0, keys.index(edition.key) - 1)]
    earlier = request.args.get("from", previous)
    values: dict[str, Any] = {"rows": rows[::-1], "keys": keys, "earlier": earlier, "later": later, "advice": None}
    old, new = _edition(entry, earlier), _edition(entry, later)
    if not old or not new:
        abort(404, f"{entry.id} has no version {later if old else earlier}.")
    changes = sorted(diff(old.contract, new.contract), key=lambda each: -each.code.bump)
    values |= {
        "changes": changes,
        "bump": required_bump(changes),
        "lines": [*changed_lines(old.source, new.source, "")],
    }
    if name := edition.file:
        known, document = sources(), sources().folder.open(name)
        values["seen"] = seen = fingerprint(document)
        values["advice"] = known.ask(("advice", name, seen), lambda _: version_advice(known, name, document))
    return values
