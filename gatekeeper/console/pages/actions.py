"""All that changes something in Kafka. A GET says what would happen, and a POST confirms it."""

from typing import NamedTuple

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue

from gatekeeper.clock import now_ms
from gatekeeper.console.background import EXPECTED_FAULTS, explained
from gatekeeper.console.health import live_rules
from gatekeeper.console.pages.common import announce, page, require_live, typed_text, warn
from gatekeeper.console.pages.dead_letters import SELECTORS, chosen_filter, selection
from gatekeeper.console.sources import Sources, as_bar, sources
from gatekeeper.contract.model.literals import REASON_CHARACTERS, counted, duration_ms, rfc3339
from gatekeeper.controls.log import read_controls
from gatekeeper.dlq.context import waived_rules
from gatekeeper.dlq.dismiss import Dismisser
from gatekeeper.dlq.policy import NOT_SENT, ReplayResult
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.replay import Replay
from gatekeeper.dlq.selection import Filter
from gatekeeper.dlq.states import Dismissal, LetterState
from gatekeeper.kafka.scan import ProgressBar
from gatekeeper.registry.lookup import ContractLookup
from gatekeeper.service.controls.operations import ControlOperations

pages = Blueprint("actions", __name__)
pages.before_request(require_live)

WAIVER_LENGTHS = {"15min": "15 minutes", "1h": "1 hour", "4h": "4 hours", "24h": "1 day", "7d": "7 days"}


class LetterWork(NamedTuple):
    done: int
    total: int
    left: dict[str, int]
    """By the reason."""
    notes: list[str]


@pages.route("/health/<topic:topic>/<any(pause,resume,waive,withdraw):action>", methods=["GET", "POST"])
def control(topic: str, action: str) -> ResponseReturnValue:
    known, settings, problems = sources(), sources().settings, {}
    if request.method == "POST" and not (problems := _reason_problems() | _waiver_problems(action)):
        try:
            _give(ControlOperations(settings, topic, announce, warn), action)
            return redirect(url_for("health.show", topic=topic), 303)
        except EXPECTED_FAULTS as fault:
            problems[""] = explained(fault)
        finally:
            known.reads.forget()
    # It reads no contract unless it must, as an incident can't wait for the registry.
    controls = known.ask(
        ("controls", topic), lambda _: read_controls(settings.connect_kafka(), settings).of(topic), fresh=5, usable=5
    )
    fleet = known.fleet() if action == "waive" else None
    rules = live_rules(fleet.value, topic) if fleet and fleet.value else {}
    values = {"controls": controls, "fleet": fleet, "rules": [name for name, rule in rules.items() if rule.blocks]}
    shown = page("control.html", topic=topic, action=action, problems=problems, lengths=WAIVER_LENGTHS, **values)
    return shown, 400 if problems else 200


@pages.route("/dead-letters/<topic:topic>/<any(replay,dismiss):action>", methods=["GET", "POST"])
def letters(topic: str, action: str) -> ResponseReturnValue:
    known, chosen, problems = sources(), selection(*SELECTORS), {}
    wanted = chosen_filter(chosen)
    # What is confirmed must be what the dry run counted, and not also the letters that have come since.
    times = {"since": wanted.since_ms, "until": min(now_ms(), now_ms() if wanted.until_ms is None else wanted.until_ms)}
    fixed = chosen | {name: rfc3339(max(time_ms, 0)) for name, time_ms in times.items() if time_ms is not None}
    if fixed != chosen:
        return redirect(url_for(".letters", topic=topic, action=action, **fixed), 303)  # type: ignore[arg-type]
    if request.method == "POST" and not (problems := _reason_problems() if action == "dismiss" else {}):
        try:
            work = _work(known, topic, action, wanted, as_bar(), _reason(), dry_run=False)
            verb = "Sent" if action == "replay" else "Dismissed"
            announce(f"{verb} {work.done:,} of {counted(work.total, 'dead letter')}")
            for note in work.notes[:3]:
                warn(note)
            return redirect(url_for("dead_letters.show", topic=topic, rule=chosen.get("rule")), 303)
        except EXPECTED_FAULTS as fault:
            problems[""] = f"it stopped, perhaps partway, and is safe to repeat: {explained(fault)}"
        finally:
            known.reads.forget()
    dry_run = known.ask(
        (action, topic, *chosen.items()),
        lambda progress: _work(known, topic, action, wanted, as_bar(progress), "", dry_run=True),
        usable=15,
    )
    shown = page("dry_run.html", topic=topic, action=action, chosen=chosen, dry_run=dry_run, problems=problems)
    return shown, 400 if problems else 200


def _reason() -> str:
    return typed_text(request.form.get("reason", "")).strip()


def _reason_problems() -> dict[str, str]:
    is_given = 0 < len(_reason()) <= REASON_CHARACTERS
    return {} if is_given else {"reason": f"Say why, in at most {REASON_CHARACTERS} characters."}


def _waiver_problems(action: str) -> dict[str, str]:
    if action in ("waive", "withdraw") and not request.form.get("rule", "").strip():
        return {"rule": "Choose the rule."}
    if action == "waive" and request.form.get("length") not in WAIVER_LENGTHS:
        return {"length": "Choose how long."}
    return {}


def _give(operations: ControlOperations, action: str) -> None:
    if action == "pause":
        operations.pause(_reason())
    elif action == "resume":
        operations.resume(_reason(), request.form.get("seen", 0, type=int))
    else:
        length_ms = duration_ms(request.form["length"]) if action == "waive" else 0
        operations.waive([request.form["rule"].strip()], length_ms, _reason())


def _work(
    known: Sources, topic: str, action: str, wanted: Filter, bar: ProgressBar, reason: str, *, dry_run: bool
) -> LetterWork:
    settings, notes = known.settings, list[str]()
    reader = DeadLetterReader(settings.connect_kafka(), settings, topic)
    if action == "dismiss":
        dismisser = Dismisser(reader, Dismissal(settings.operator, now_ms(), reason), dry_run=dry_run)
        dismisser.run(wanted, bar)
        found = dismisser.found
        closed = {f"already {state}": count for state, count in found.items() if state is not LetterState.OPEN}
        return LetterWork(found[LetterState.OPEN], found.total(), closed, notes)
    lookup = ContractLookup(settings.connect_registry(), topic)
    replay = Replay(reader, lookup, (), waived_rules(reader, notes.append), dry_run=dry_run)
    replay.run(wanted, bar)
    if replay.behind_newer != 0:
        many = "an unknown number" if replay.behind_newer is None else counted(replay.behind_newer, "record")
        notes.append(f"{many} {'would' if dry_run else 'will'} arrive behind a newer record with the same key")
    left = {why: replay.results[result] for result, why in NOT_SENT.items() if replay.results[result]}
    return LetterWork(replay.results[ReplayResult.SENT], replay.results.total(), left, notes)
