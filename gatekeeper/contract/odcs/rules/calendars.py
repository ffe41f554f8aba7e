"""A window rule's calendar, from its settings and its `schedule`."""

from dataclasses import replace

from gatekeeper.contract.model.calendars import ALWAYS, DAY_MS, Calendar, Deadline, LocalTime, Schedule
from gatekeeper.contract.model.findings import Code, NotEnforceableError
from gatekeeper.contract.odcs.custom import CustomProperties
from gatekeeper.contract.values import calendars
from gatekeeper.contract.yaml.node import Node


def read_schedule(entry: Node) -> Schedule:
    """Raises NotEnforceableError."""
    if (scheduler := entry["scheduler"].prose()).lower() not in ("", "cron"):
        raise NotEnforceableError(f"Gatekeeper follows the scheduler cron, and not {scheduler}")
    if not entry["schedule"].prose():
        raise NotEnforceableError("it has no schedule")
    try:
        return calendars.schedule(entry["schedule"].prose())
    except ValueError as fault:
        raise NotEnforceableError(fault) from None


def read_calendar(custom: CustomProperties, length_ms: int, deadline: Deadline | None = None) -> Calendar:
    zone, entry = custom.setting("timezone", ""), custom.owner
    edges = deadline or _schedule(entry) or _local_time(custom, length_ms, zone)
    calendar = Calendar(edges, custom.setting("activeHours", ALWAYS))
    if calendar.uses_zone and not zone:
        message = "no time zone is stated, so this rule's times of day are in UTC"
        entry.warn(Code.ASSUMED_TIMEZONE, message, "set the custom property gatekeeper.timezone on the contract")
    return replace(calendar, zone=zone) if calendar.uses_zone and zone else calendar


def _schedule(entry: Node) -> Schedule | None:
    """One that can't be followed is listed as only written, and the rule keeps its usual windows."""
    try:
        return read_schedule(entry) if entry["schedule"].unless_blank() else None
    except NotEnforceableError as reason:
        if entry["scheduler"].prose().lower() in ("", "cron"):
            entry["schedule"].warn(Code.NOT_ENFORCED, f"this is only written, not enforced: {reason}")
        return None


def _local_time(custom: CustomProperties, length_ms: int, zone: str) -> LocalTime | None:
    """None where it would move no edge, so that the rule keeps its stored windows."""
    months = calendars.months(custom.nearest("gatekeeper.window").text())
    is_plain = zone == "UTC" and not months and length_ms % (7 * DAY_MS)
    return LocalTime(months) if zone and length_ms >= DAY_MS and not is_plain else None
