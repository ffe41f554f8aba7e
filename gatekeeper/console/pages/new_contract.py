"""A new contract, drafted as `import` drafts it."""

import re
from pathlib import PurePosixPath

from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue

from gatekeeper.console.background import EXPECTED_FAULTS, explained
from gatekeeper.console.pages.common import announce, page, typed_text
from gatekeeper.console.sources import Sources, sources
from gatekeeper.contract.model.names import TOPIC_NAME
from gatekeeper.contract.yaml.source import MAX_FILE_BYTES
from gatekeeper.edit.document import EditError
from gatekeeper.errors import UsageError
from gatekeeper.governance.coverage import promises
from gatekeeper.governance.lint.linter import lint
from gatekeeper.importers.draft import Draft
from gatekeeper.importers.live.topic import topic_draft
from gatekeeper.importers.render import render
from gatekeeper.importers.source import rename, source_draft
from gatekeeper.importers.subject import subject_draft
from gatekeeper.kafka.clients import REQUEST_SECONDS

pages = Blueprint("new_contract", __name__)

_SOURCES = ("topic", "subject", "file")


@pages.before_request
def _require_folder() -> None:
    if not sources().folder.takes_new_files:
        abort(404, "The console was given one file. To add contracts, start it with their folder.")


@pages.route("/new", methods=["GET", "POST"])
def start() -> ResponseReturnValue:
    known = sources()
    source = request.args.get("from") or ("topic" if known.is_live else "file")
    if source not in _SOURCES:
        abort(404)
    if request.method == "POST":
        try:
            draft = _draft(known, source)
            rename(draft, request.form.get("id", "").strip() or None, request.form.get("topic", "").strip() or None)
            if owner := request.form.get("owner", "").strip():
                draft.header["team"] = {"name": owner}
            if taken := _taken(draft.name, "1"):
                return _ask_for_source(source, id_problem=taken)
            name = re.sub(r"[^\w.-]+", "-", draft.name).strip(".-") or "contract"
            return _review(render(draft), f"{name}.odcs.yaml")
        except EXPECTED_FAULTS as fault:
            return _ask_for_source(source, problem=explained(fault))
    return _ask_for_source(source)


def _ask_for_source(source: str, *, problem: str = "", id_problem: str = "") -> ResponseReturnValue:
    known = sources()
    is_possible = {"topic": known.is_live, "subject": bool(known.settings.registry_url), "file": True}[source]
    names = known.ask(("names", source), lambda _: _names(known, source)) if is_possible and source != "file" else None
    values = {"source": source, "is_possible": is_possible, "names": names, "most_bytes": MAX_FILE_BYTES}
    status = 400 if problem or id_problem else 200
    return page("new_contract.html", problem=problem, id_problem=id_problem, **values), status


@pages.post("/new/save")
def save() -> ResponseReturnValue:
    known, text = sources(), typed_text(request.form["text"])
    name = PurePosixPath(request.form["name"].strip()).as_posix()
    if not (contract := lint(text.encode(), known.folder.variables).contract):
        return _review(text, name, text_problem="Nothing was saved, as the draft has errors."), 400
    if taken := _taken(contract.id, contract.major):
        return _review(text, name, text_problem=taken), 409
    if PurePosixPath(name).suffix.lower() not in (".yaml", ".yml"):
        name += ".odcs.yaml"
    try:
        known.folder.create(name, text.encode())
    except (UsageError, EditError) as fault:
        return _review(text, name, name_problem=str(fault)), 409
    announce(f"Saved {name}. Next, add rules to it. It takes effect once it is registered")
    return redirect(url_for("contract.show", contract_id=contract.id, file=name), 303)


def _taken(contract_id: str, major: str) -> str:
    """Each major of a contract has one file."""
    entry = sources().catalogue().catalogue.entries.get(contract_id)
    files = [name for name, it in entry.files.items() if it.contract and it.contract.major == major] if entry else []
    return f"{files[0]} already has the id {contract_id}; choose another." if files else ""


def _draft(known: Sources, source: str) -> Draft:
    settings, name = known.settings, request.form.get("name", "").strip()
    if source == "file":
        if not (upload := request.files.get("file")) or not upload.filename:
            raise UsageError("choose a file first")
        return source_draft(
            upload.read(MAX_FILE_BYTES + 1),
            PurePosixPath(upload.filename),
            request.form.get("dialect", "").strip() or None,
            is_on_disk=False,
        )
    if not name or (source == "topic" and not TOPIC_NAME.fullmatch(name)):
        raise UsageError(f"{name!r} is not the name of a {source}")
    if source == "subject":
        return subject_draft(settings.connect_registry(), name)
    return topic_draft(settings.connect_kafka(), settings, settings.connect_registry(), name)


def _names(known: Sources, source: str) -> list[str]:
    """To choose from."""
    if source == "subject":
        names = known.settings.connect_registry().subjects()
    else:
        names = [*known.settings.connect_kafka().admin().list_topics(timeout=REQUEST_SECONDS).topics]
    return sorted(each for each in names if not each.startswith(("_", "gatekeeper.")))


def _review(text: str, name: str, *, text_problem: str = "", name_problem: str = "") -> str:
    linted = lint(text.encode(), sources().folder.variables)
    found = promises(linted.contract) if linted.contract else []
    return page(
        "draft.html",
        found=found,
        text=text,
        name=name,
        linted=linted,
        text_problem=text_problem,
        name_problem=name_problem,
    )
