"""How the group is doing, and one topic in full."""

from collections import Counter
from typing import Any

from flask import Blueprint, abort, request

from gatekeeper.clock import now_ms
from gatekeeper.console.background import Outcome
from gatekeeper.console.bars import BARS, bar_starts
from gatekeeper.console.health import HealthState, Runs, failing_topics, is_found_by, topic_healths, window_charts
from gatekeeper.console.pages.common import page, paged, require_live
from gatekeeper.console.sources import Sources, sources
from gatekeeper.contract.model.literals import duration_ms
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.summary import letters_over_time
from gatekeeper.kafka.arrivals import Arrivals, arrivals
from gatekeeper.kafka.reader import TopicReader
from gatekeeper.kafka.scan import Progress
from gatekeeper.status.report import control_report, fleet_report
from gatekeeper.status.verdict_runs import read_verdicts, verdict_runs

pages = Blueprint("health", __name__)

RANGES = {"15min": "15 minutes", "1h": "hour", "6h": "6 hours", "24h": "24 hours"}


@pages.get("/health")
def index() -> str:
    known = sources()
    if not known.is_live:
        return page("offline.html", title="Health", section="health")
    reading, values = known.fleet(), dict[str, Any]()
    search, standing = request.args.get("q", ""), request.args.get("state", "")
    if fleet := reading.value:
        failing = failing_topics(fleet)
        healths = topic_healths(fleet, (_runs(known, failing).value if failing else None) or {})
        shown = [
            each
            for each in healths
            if standing in ("", each.standing.name.lower()) and is_found_by(search, each.contract, each.status)
        ]
        counts = Counter(each.standing for each in healths)
        values = {"found": paged(shown), "counts": {each: counts[each] for each in HealthState}}
        values["report"] = fleet_report(fleet, [], is_detailed=False)
    return page("health.html", reading=reading, search=search, standing=standing, **values)


@pages.get("/health/<topic:topic>")
def show(topic: str) -> str:
    require_live()
    known, period = sources(), request.args.get("last", next(iter(RANGES)))
    if period not in RANGES:
        abort(404)
    reading, runs = known.fleet(), _runs(known, frozenset([topic]))
    values: dict[str, Any] = {
        "traffic": known.ask(("traffic", topic, period), lambda it: _traffic(known, topic, period, it), fresh=10),
        "rejections": known.ask(("letters", topic, period), lambda it: _rejections(known, topic, period, it), fresh=10),
    }
    if fleet := reading.value:
        healths = (each for each in topic_healths(fleet, runs.value or {}, topic) if each.status.topic == topic)
        health = next(healths, None) or abort(404, f"{topic} is not the topic of a registered contract.")
        in_files = known.ask(
            ("classified", topic), lambda _: known.classified_in_files(topic), fresh=2, usable=15
        ).value
        windows = [] if in_files is None else window_charts(fleet, topic, runs.value or {}, in_files)
        values |= {"health": health, "windows": windows}
        values["history"] = [(each, control_report(each)) for each in reversed(health.status.controls.history)]
    return page("topic.html", topic=topic, reading=reading, runs=runs, period=period, ranges=RANGES, **values)


def _runs(known: Sources, topics: frozenset[str]) -> Outcome[Runs]:
    def read(progress: Progress) -> Runs:
        return verdict_runs(
            read_verdicts(TopicReader(known.settings.connect_kafka(), known.settings), topics, progress)
        )

    return known.ask(("verdicts", topics), read, fresh=10)


def _starts(period: str) -> range:
    return bar_starts(now_ms(), duration_ms(period) // BARS)


def _traffic(known: Sources, topic: str, period: str, progress: Progress) -> tuple[range, Arrivals]:
    starts = _starts(period)
    return starts, arrivals(TopicReader(known.settings.connect_kafka(), known.settings), topic, starts, progress)


def _rejections(known: Sources, topic: str, period: str, progress: Progress) -> tuple[range, list[int] | None]:
    starts = _starts(period)
    reader = DeadLetterReader(known.settings.connect_kafka(), known.settings, topic)
    return starts, letters_over_time(reader, starts, progress)
