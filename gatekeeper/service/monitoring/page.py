"""The status page as HTML. It holds no script and loads nothing, and its policy makes the browser hold to that."""

import base64
import hashlib
from collections import Counter
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template

from gatekeeper import __version__
from gatekeeper.controls.wording import waived, ways_out
from gatekeeper.governance.coverage import Enforcement, gaps, matrix
from gatekeeper.service.monitoring import chart
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.page_text import moment, number, span, visible
from gatekeeper.service.monitoring.summary import is_current, summaries

DETAILED_TOPICS = 10
"""The rest get a row and a link, since rendering takes its time from the worker."""

_STYLE = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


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
    return visible(html)


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"moment": moment, "span": span, "number": number}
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
