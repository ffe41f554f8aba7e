"""What changed in a warning or a window rule that both versions have."""

from collections.abc import Hashable, Iterator

from gatekeeper.contract.model.calendars import Deadline, Schedule
from gatekeeper.contract.model.rules import Rule, Throughput, Window
from gatekeeper.governance.changes import Change, ChangeCode


def watched(rule: Rule) -> Hashable:
    """What it watches, if that is no record's test. It stays the same when a limit or a unit changes."""
    measure = rule.test.measure if isinstance(rule.test, Window) and not rule.record_test else None
    return Throughput if isinstance(measure, Throughput) else measure


def watch_adjustments(was: Rule, now: Rule) -> Iterator[Change]:
    found = []
    if isinstance(old := was.test, Window) and isinstance(new := now.test, Window):
        found = [
            (code, f"the {name} of {now.id} went from {before} to {after}")
            for code, name, before, after in _calendar_changes(old, new)
        ]
        is_resized = bool(old.length_ms and new.length_ms) and _lengths(old) != _lengths(new)
        if found and not is_resized and (old.measure, old.thresholds) == (new.measure, new.thresholds):
            return (Change(code, now.position, message) for code, message in found)
    found.append((ChangeCode.THRESHOLD_MOVED, f"{now.id} changed its limit or its window"))
    return (Change(code, now.position, message) for code, message in found)


def _calendar_changes(old: Window, new: Window) -> Iterator[tuple[ChangeCode, str, str, str]]:
    before, after = old.calendar, new.calendar
    if before.zone != after.zone:
        yield ChangeCode.TIMEZONE_CHANGED, "time zone", before.zone, after.zone
    if before.hours != after.hours:
        yield ChangeCode.ACTIVE_HOURS_CHANGED, "active hours", before.hours.shown, after.hours.shown
    if _times(old) != _times(new):
        yield (
            ChangeCode.SCHEDULE_CHANGED,
            "deadline" if isinstance(after.edges, Deadline) else "schedule",
            _times(old),
            _times(new),
        )


def _times(window: Window) -> str:
    edges = window.calendar.edges
    return edges.cron if isinstance(edges, Schedule) else str(edges) if isinstance(edges, Deadline) else "none"


def _lengths(window: Window) -> tuple[int, int]:
    return window.length_ms, window.grace_ms
