"""What the pages share."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

from flask import abort, flash, render_template, request

from gatekeeper.console.sources import sources
from gatekeeper.console.wording import sentence
from gatekeeper.service.monitoring.page_text import visible

T = TypeVar("T")

UPLOAD_BYTES = 20 * 2**20
ROWS_PER_PAGE = 50
_FLASHED_CHARACTERS = 400
"""A cookie carries them."""


class Paged(NamedTuple, Generic[T]):
    rows: Sequence[T]
    number: int
    last: int
    total: int


def page(template: str, **values: Any) -> str:
    return visible(render_template(template, **values))


def paged(rows: Sequence[T]) -> Paged[T]:
    last = max(1, -(-len(rows) // ROWS_PER_PAGE))
    number = min(max(request.args.get("page", 1, type=int), 1), last)
    return Paged(rows[(number - 1) * ROWS_PER_PAGE : number * ROWS_PER_PAGE], number, last, len(rows))


def url_with(**changes: object) -> str:
    """This page, with some of its query changed. None takes a value out."""
    kept = [pair for pair in request.args.items(multi=True) if pair[0] not in changes]
    return "?" + urlencode([*kept, *((name, value) for name, value in changes.items() if value is not None)])


def require_live() -> None:
    if not sources().is_live:
        abort(
            404, "This needs a cluster and a registry. Start the console with --bootstrap-servers and --registry-url."
        )


def announce(text: str) -> None:
    """On the next page."""
    flash(sentence(text[:_FLASHED_CHARACTERS]), "good")


def warn(text: str) -> None:
    flash(sentence(text[:_FLASHED_CHARACTERS]), "warning")


def typed_text(text: str) -> str:
    """A browser sends each line end as CRLF."""
    return text.replace("\r\n", "\n")
