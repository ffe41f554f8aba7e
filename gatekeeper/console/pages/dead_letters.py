"""Dead letters: by topic, by rule and time, and one by one."""

import re

from flask import Blueprint, request

from gatekeeper.clock import now_ms
from gatekeeper.console.health import is_found_by
from gatekeeper.console.letters import MOST_LINES, show_letter, summarise
from gatekeeper.console.pages.common import page, paged, require_live
from gatekeeper.console.sources import sources
from gatekeeper.contract.model.literals import point_in_time, rfc3339
from gatekeeper.dlq.selection import Filter
from gatekeeper.dlq.states import LetterState
from gatekeeper.errors import UsageError
from gatekeeper.status.contracts import contract_statuses

pages = Blueprint("dead_letters", __name__)

SELECTORS = ("rule", "since", "until", "partition", "offset")


@pages.get("/dead-letters")
def index() -> str:
    if not sources().is_live:
        return page("offline.html", title="Dead letters", section="dead_letters")
    reading, search = sources().fleet(), request.args.get("q", "")
    rows = [
        (contract, status, sum(each.rejected for each in status.totals) if status.totals else None)
        for contract in (contract_statuses(reading.value) if reading.value else ())
        for status in contract.topics
        if is_found_by(search, contract, status)
    ]
    rows.sort(key=lambda row: (-(row[2] or 0), row[1].topic))
    return page("dead_letter_topics.html", reading=reading, search=search, found=paged(rows))


@pages.get("/dead-letters/<topic:topic>")
def show(topic: str) -> str:
    require_live()
    known, chosen = sources(), selection(*SELECTORS, "state")
    try:
        wanted = chosen_filter(chosen)
    except UsageError as fault:
        return page("dead_letters.html", topic=topic, chosen=chosen, reading=None, problem=str(fault))
    reading = known.ask(("summary", topic, *chosen.items()), lambda it: summarise(known, topic, wanted, it), usable=15)
    return page("dead_letters.html", topic=topic, chosen=chosen, reading=reading, problem="")


@pages.get("/dead-letters/<topic:topic>/<int:partition>/<int:offset>")
def letter(topic: str, partition: int, offset: int) -> str:
    require_live()
    known, wanted = sources(), Filter(partition=partition, offsets=range(offset, offset + 1))
    reading = known.ask(
        ("letter", topic, partition, offset), lambda it: show_letter(known, topic, wanted, it), usable=15
    )
    values = {"topic": topic, "partition": partition, "offset": offset, "most_lines": MOST_LINES}
    return page("dead_letter.html", reading=reading, **values)


def selection(*names: str) -> dict[str, str]:
    return {name: text for name in names if (text := request.args.get(name, "").strip())}


def chosen_filter(chosen: dict[str, str]) -> Filter:
    """Raises UsageError."""
    try:
        since, until = (_time_ms(chosen[it]) if it in chosen else None for it in ("since", "until"))
        partition, offset = (int(chosen[it]) if it in chosen else None for it in ("partition", "offset"))
        state = LetterState(chosen["state"]) if "state" in chosen else None
    except ValueError as fault:
        raise UsageError(str(fault)) from None
    offsets = None if offset is None else range(offset, offset + 1)
    return Filter([chosen["rule"]] if "rule" in chosen else (), since, until, partition, offsets, state)


def _time_ms(text: str) -> int:
    """The pages show today's times without their date, so they are taken so too."""
    today = rfc3339(now_ms()).partition("T")[0]
    return point_in_time(f"{today}T{text}" if re.fullmatch(r"\d\d:\d\d(:\d\d)?", text) else text, now_ms())
