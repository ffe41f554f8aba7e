"""What `status` says, as plain data. `--format json` prints it as it is."""

from typing import Any

from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.controls.stored import Control, Hold, Pause, Waiver
from gatekeeper.controls.wording import ways_out
from gatekeeper.status.contracts import ContractStatus
from gatekeeper.status.fleet import Fleet
from gatekeeper.status.topics import TopicStatus, milestones, recent_verdicts

Report = dict[str, Any]


def fleet_report(fleet: Fleet, contracts: list[ContractStatus], *, is_detailed: bool) -> Report:
    running = [each for each in fleet.workers if each.is_fresh(fleet.now_ms)]
    unsure = ", or those that are have stopped reporting" * bool(fleet.workers)
    notes = [] if running else [f"no worker of the group {fleet.group} is running{unsure}"]
    notes += [
        f"{each.subject} has an entry that this release can't read" for each in fleet.histories if each.unreadable
    ]
    return {
        "group": fleet.group,
        "time": rfc3339(fleet.now_ms),
        "workers": [{"worker": each.title, "reported": rfc3339(each.time_ms)} for each in running],
        "notes": notes,
        "contracts": [
            {
                "id": each.id,
                "owner": each.owner,
                "live_versions": each.live_versions,
                "topics": [_summary(fleet, it) | (_details(fleet, it) if is_detailed else {}) for it in each.topics],
            }
            for each in contracts
        ],
    }


def _summary(fleet: Fleet, status: TopicStatus) -> Report:
    hold, waivers = status.hold, status.controls.waivers(fleet.now_ms)
    ways = ways_out(fleet.group, status.topic, hold) if hold and not status.is_hold_outdated else {}
    # A hold's rule comes first, though its violations are not counted until they are committed.
    failing: dict[str, int | None] = {hold.rule: None} if hold else {}
    failing |= dict(status.violations.most_common()) | dict.fromkeys(status.failing_windows)
    return {
        "topic": status.topic,
        "mode": status.mode,
        "state": status.state,
        "cause": status.cause,
        "lag": status.lag,
        "rejection_rate": status.rejection_rate,
        "failing_rules": [
            {"rule": rule, "violations": count, "waived": rule in waivers} for rule, count in failing.items()
        ],
        "hold": hold and control_report(hold) | {"used": status.hold_used, "ways_out": ways},
        "waivers": [control_report(each) for each in waivers.values()],
        "notes": status.notes,
    }


def _details(fleet: Fleet, status: TopicStatus) -> Report:
    totals = status.totals
    sums = {name: sum(getattr(each, name) for each in totals) for name in ("valid", "rejected", "tombstones")}
    drifted_ms = max((each.drifted_ms for each in totals if each.drifted), default=None)
    return {
        "totals": sums | {"since": rfc3339(min(each.since_ms for each in totals))} if totals else None,
        "drift": {"records": sum(each.drifted for each in totals), "last": drifted_ms and rfc3339(drifted_ms)},
        "milestones": [
            {"major": major, "name": name, "time": rfc3339(time_ms)}
            for major, name, time_ms in milestones(fleet, status.topic)
        ],
        "controls": [control_report(each) for each in status.controls.history],
        "verdicts": [
            {"rule": each.rule, "window_end": rfc3339(each.end_ms), "value": each.value, "passed": each.passed}
            for each in recent_verdicts(fleet, status.topic)
        ],
    }


def control_report(control: Control) -> Report:
    match control:
        case Pause(is_paused=is_paused):
            own: Report = {"action": "paused" if is_paused else "resumed"}
        case Waiver(rule=rule, until_ms=until_ms):
            action = "withdrawn" if until_ms <= control.time_ms else "waived"
            own = {"action": action, "rule": rule, "until": rfc3339(until_ms)}
        case Hold(rule=rule, major=major):
            action = "lifted" if control.is_lifted else "held"
            own = {"action": action, "rule": rule, "major": major or None}
        case _:
            own = {"action": "accepted"}
    return own | {"by": control.by, "time": rfc3339(control.time_ms), "reason": control.reason}
