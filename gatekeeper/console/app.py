"""The web application: its pages, its limits, and what every response shares."""

import secrets
from urllib.parse import quote, unquote

from flask import Flask, Response, g, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.routing import BaseConverter

from gatekeeper import __version__
from gatekeeper.clock import now_ms
from gatekeeper.console import wording
from gatekeeper.console.access import HEADERS, Access
from gatekeeper.console.background import EXPECTED_FAULTS, explained
from gatekeeper.console.pages import actions, builder, catalogue, contract, dead_letters, health, new_contract
from gatekeeper.console.pages.common import UPLOAD_BYTES, page, url_with
from gatekeeper.console.sources import Sources
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.literals import counted, first_few, show_percent
from gatekeeper.contract.model.names import TOPIC_NAME
from gatekeeper.service.monitoring import chart, page_text

_FORM_BYTES = 2**20
"""Beside an upload."""


class _AnyText(BaseConverter):
    """A contract's id or a file's path as one step of a URL. A server decodes %2F, and a browser drops `..`."""

    def to_url(self, value: str) -> str:
        once = quote(value, safe="", errors="surrogateescape")
        return (once if value.strip(".") else once.replace(".", "%2E")).replace("%", "%25")

    def to_python(self, value: str) -> str:
        return unquote(value, errors="surrogateescape")


class _TopicName(BaseConverter):
    regex = TOPIC_NAME.pattern


def create_app(sources: Sources, access: Access) -> Flask:
    app = Flask("gatekeeper.console")
    app.extensions["gatekeeper"] = sources
    app.url_map.converters |= {"text": _AnyText, "topic": _TopicName}
    app.config.update(
        SECRET_KEY=secrets.token_bytes(32),  # So a cookie is void once the console stops.
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=access.public_url.startswith("https://"),
        MAX_CONTENT_LENGTH=UPLOAD_BYTES + _FORM_BYTES,
        MAX_FORM_MEMORY_SIZE=UPLOAD_BYTES,
    )
    app.jinja_options = {
        "undefined": StrictUndefined,
        "extensions": ["jinja2.ext.do"],
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters |= {
        "moment": page_text.moment,
        "span": page_text.span,
        "number": page_text.number,
        "counted": counted,
        "first_few": first_few,
        "path": show_path,
        "sentence": wording.sentence,
        "percent": show_percent,
    }
    app.jinja_env.globals |= {
        "release": __version__,
        "read_only": access.is_read_only,
        "sources": sources,
        "upload_bytes": UPLOAD_BYTES,
        "url_with": url_with,
        "wording": wording,
        "chart": chart,
        "now_ms": now_ms,
    }
    app.before_request(access.check)
    app.after_request(_finished)
    app.register_error_handler(Exception, _error_page)
    for module in (catalogue, contract, health, dead_letters, actions, builder, new_contract):
        app.register_blueprint(module.pages)
    return app


def _finished(response: Response) -> Response:
    response.headers.update(HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def _error_page(fault: Exception) -> tuple[str, int]:
    g.is_loading = False
    if isinstance(fault, RequestEntityTooLarge):
        status, title, message = 413, "Too large", f"An upload may have at most {UPLOAD_BYTES // 2**20} MiB."
    elif isinstance(fault, HTTPException):
        status, title, message = fault.code or 500, fault.name, fault.description or ""
    else:
        status, title = (400, "That can't be done") if isinstance(fault, EXPECTED_FAULTS) else (500, "Something broke")
        message = wording.sentence(explained(fault))
    return page("error.html", title=title, message=message, status=status), status
