"""The catalogue, and a file that doesn't load."""

from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue

from gatekeeper.console.pages.common import page, paged
from gatekeeper.console.sources import sources
from gatekeeper.contract.yaml.source import LINE_END

pages = Blueprint("catalogue", __name__)


@pages.get("/")
def index() -> str:
    view, search = sources().catalogue(), request.args.get("q", "")
    return page("catalogue.html", view=view, search=search, found=paged(view.catalogue.search(search)))


@pages.get("/files/<text:name>")
def file(name: str) -> ResponseReturnValue:
    view = sources().catalogue()
    if linted := view.catalogue.broken.get(name):
        return page("broken_file.html", name=name, linted=linted, lines=LINE_END.split(linted.source.text))
    if entry := next((each for each in view.catalogue.entries.values() if name in each.files), None):
        return redirect(url_for("contract.show", contract_id=entry.id, file=name))
    if not view.unread_files:
        abort(404, f"The console's folder has no contract file {name}.")
    return page("loading.html", title=name, view=view)
