"""The service levels that are about a topic as a whole, and not about the age of its data."""

import re
from contextlib import suppress
from typing import NamedTuple

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.calendars import Deadline
from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.rules import ErrorRate, Milestone, Operator, Retention, Test, Threshold, Throughput
from gatekeeper.contract.model.service_levels import Amount
from gatekeeper.contract.odcs.custom import CustomProperties
from gatekeeper.contract.odcs.rules.entries import SchemaObject, deadline_window, with_unit
from gatekeeper.contract.values import calendars, service_levels

_MILESTONES = {name.lower(): name for name in ("generalAvailability", "endOfSupport", "endOfLife")}
TOPIC_LEVELS = ("errorrate", "throughput", "timeofavailability", "retention", *_MILESTONES)
_END_OF_CALENDAR_MS = literals.epoch_ms("9999-12-31T23:59:59Z")
UNOBSERVABLE = {
    "availability": "a topic's records don't show whether its consumers could reach it",
    **dict.fromkeys(
        ("timetodetect", "timetonotify", "timetorepair"),
        "it is about how people handle an incident, which no topic shows",
    ),
}


class Limit(NamedTuple):
    measure: ErrorRate | Throughput
    threshold: Threshold


Promise = Limit | Deadline | Retention | Milestone


def level_text(kind: str, value: str, unit: str) -> str:
    if kind == "timeofavailability" or (kind == "throughput" and not re.search(r"/|per|[rte]p[sm]", value.lower())):
        return f"{value} {unit}".strip()
    return with_unit(value, unit * ("%" not in value and kind not in _MILESTONES))


def promised_amount(kind: str, text: str) -> Amount | None:
    """What two versions are compared by. A bare error rate is taken for the weaker of its readings."""
    for reading in (text, f"{text} ratio") if kind in TOPIC_LEVELS else ():
        with suppress(NotEnforceableError):
            match read_promise(kind, reading):
                case Limit(Throughput(per_ms), threshold):
                    return Amount(threshold.limits[0] / per_ms, kind)
                case Limit(_, threshold):
                    return Amount(threshold.limits[0], kind)
                case Milestone(_, time_ms):
                    return Amount(time_ms, kind)
                case Deadline(second, offset_seconds):
                    return Amount(second - (offset_seconds or 0), kind)
    return None


def read_promise(kind: str, text: str) -> Promise:
    """Raises NotEnforceableError, and is never an error: registered contracts have these with any value."""
    try:
        match kind:
            case "errorrate":
                return Limit(ErrorRate(), Threshold(Operator.AT_MOST, (service_levels.error_percent(text),)))
            case "throughput":
                records, per_ms = service_levels.throughput(text)
                return Limit(Throughput(per_ms), Threshold(Operator.AT_LEAST, (records,)))
            case "timeofavailability":
                return calendars.deadline(text)
            case "retention":
                return Retention(service_levels.retention_ms(text))
        return Milestone(_MILESTONES[kind], min(max(0, service_levels.date_ms(text)), _END_OF_CALENDAR_MS))
    except ValueError as fault:
        raise NotEnforceableError(fault) from None


def level_test(promise: Promise, owner: SchemaObject, custom: CustomProperties) -> Test:
    if isinstance(promise, Limit):
        return owner.window(custom, promise.measure, (promise.threshold,))
    return deadline_window(custom, promise) if isinstance(promise, Deadline) else promise
