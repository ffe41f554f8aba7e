"""The status page as HTML. It holds no script and loads nothing, and its policy makes the browser hold to that."""

import base64
import hashlib
import re
from collections import Counter
from decimal import Decimal
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

from gatekeeper import __version__
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.controls.wording import waived, ways_out
from gatekeeper.governance.coverage import Enforcement, gaps, matrix
from gatekeeper.service.monitoring import chart
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.summary import is_current, summaries

DETAILED_TOPICS = 10
"""The rest get a row and a link, since rendering takes its time from the worker."""

_STYLE = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

# Controls, characters that reorder the text around them, and halves of a surrogate pair.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def render(board: StatusBoard, now_ms: int, *, topic: str = "", notice: str = "") -> str | None:
    """Every topic, or only the one named. None if this worker doesn't serve that one."""
    topics = summaries((each for each in board.snapshots() if topic in ("", each.topic)), now_ms)
    if topic and not topics:
        return None
    html = _template().render(
        board=board,
        now_ms=now_ms,
        only=topic,
        notice=notice,
        summaries=topics,
        detailed=topics[:DETAILED_TOPICS],
        states=Counter(summary.state for summary in topics),
        with_problems=sum(bool(summary.problems) for summary in topics),
    )
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], html)


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"moment": _moment, "span": _span, "number": _number}
    return environment.from_string(
        files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8"),
        globals={
            "style": _STYLE,
            "release": __version__,
            "chart": chart,
            "is_current": is_current,
            "matrix": matrix,
            "gaps": gaps,
            "waived": waived,
            "ways_out": ways_out,
            "enforcements": list(Enforcement),
        },
    )


def _moment(time_ms: int, now_ms: int | None = None) -> str:
    """Without the date, if that is the date of `now_ms`. A record's timestamp can be absent, or any number."""
    if time_ms < 0:
        return "no time"
    try:
        day, _, clock = rfc3339(time_ms).partition("T")
    except OverflowError:
        return f"{time_ms} ms"
    return clock[:8] if now_ms is not None and rfc3339(now_ms).startswith(day) else f"{day} {clock[:8]}"


def _span(milliseconds: int) -> str:
    seconds = max(0, milliseconds // 1000)
    return next((f"{seconds // size} {unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds} s")


def _number(value: float | None) -> str:
    if value is None:
        return "no value"
    return f"{Decimal(value):.3e}" if abs(value) >= 10**15 else f"{value:,.15g}" if value % 1 == 0 else f"{value:,.7g}"
