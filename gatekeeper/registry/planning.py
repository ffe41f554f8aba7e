"""Whether a contract may be registered, and what that takes. Decided before anything is written."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import Code, Finding, Position, RefusalError, error
from gatekeeper.contract.model.literals import rfc3339, show_duration
from gatekeeper.contract.yaml.source import ContractFile
from gatekeeper.governance.bump import next_version, version_error
from gatekeeper.governance.changes import Bump, Change
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.governance.lint.registrable import design_errors, kafka_name_errors
from gatekeeper.registry.entries import ContractHistory, Entry, value_subject
from gatekeeper.registry.majors import timing
from gatekeeper.registry.restoring import held_back, restoring
from gatekeeper.registry.schemas import Subject
from gatekeeper.registry.stages import check_stage
from gatekeeper.registry.subjects import SubjectPlan, plan_subject, unchanged

MAX_STORED_BYTES = 900_000

_SERVICE_PREFIXES = ("gatekeeper.", "__")
_SERVICE_SUFFIXES = (".valid", ".dlq")


@dataclass(frozen=True)
class Submission:
    contract: DataContract
    source: ContractFile
    variables: dict[str, str]
    adopt_breaking: bool = False
    has_successor: bool = False
    """The same run holds a later version of its major, so this file is history and not a step back."""


@dataclass(frozen=True)
class Registration:
    action: Literal["registered", "unchanged", "published", "restored", "retired", "skipped"]
    entry: Entry | None = None
    """The commit point, written last. It lacks the ids of schemas that are yet to be written."""
    subjects: list[SubjectPlan] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    is_indexed: bool = True
    """False if the login may not write the index, so that workers are slow to find the change."""
    notes: list[str] = field(default_factory=list)
    """What became of the schemas of majors that are rolled back, or have yet to take effect."""
    history: ContractHistory = field(default=ContractHistory(""), repr=False)
    """As it stands afterwards."""


class VersionError(RefusalError):
    """A refusal that the changes explain."""

    changes: list[Change]


def plan_registration(
    submission: Submission,
    history: ContractHistory,
    subjects: Mapping[str, Subject],
    owners: Mapping[str, str],
    now_ms: int,
) -> Registration:
    """`subjects` and `owners` are by topic. Raises RefusalError if the contract may not be registered."""
    contract = submission.contract
    history.check_readable()
    baseline = history.baseline(contract.version)
    if submission.has_successor:
        baseline = next((each for each in history.releases if each.semver == contract.version), baseline)
    if contract.status == "retired" and contract.major not in history.majors:
        return Registration("skipped")  # A folder with its old contracts must go into a new registry too.
    if baseline and baseline.major in history.live_majors:
        check_stage(contract, submission.source.text, submission.variables, baseline)
    if contract.status == "retired":
        return plan_retirement(history, contract.major, now_ms, force=False, position=contract.position("status"))
    changes = diff(baseline.contract, contract) if baseline else []
    if baseline and baseline.semver == contract.version and not changes:
        return _repeated(baseline, history, subjects, now_ms)
    if baseline and (finding := registered_version_error(history, baseline.contract, contract, changes)):
        refusal = VersionError.of(finding)
        refusal.changes = changes
        raise refusal
    for finding in (*kafka_name_errors(contract), *design_errors(contract)):
        raise RefusalError.of(finding)
    _check_topics(contract, owners)
    plans = [
        plan_subject(contract, topic, subjects[topic.name], history, now_ms, adopt_breaking=submission.adopt_breaking)
        for topic in contract.topics
    ]
    entry = Entry(
        kind="release",
        id=contract.id,
        version=str(contract.version),
        after=history.last_number,
        time_ms=now_ms,
        effective_ms=_effective_ms(contract, history, now_ms),
        text=submission.source.exact_text,
        encoding=submission.source.encoding,
        variables=submission.variables,
        schema_ids={plan.topic: plan.schema_id for plan in plans},
        adopted=[plan.topic for plan in plans if plan.adopted],
    )
    plans = [_timed(plan, entry, history, subjects[plan.topic]) for plan in plans]
    for text in (entry.to_schema(), *(plan.text for plan in plans)):
        if (size := len(json.dumps(text))) > MAX_STORED_BYTES:
            message = (
                f"the contract or its schema takes {size:,} bytes to store, over the limit of {MAX_STORED_BYTES:,}"
            )
            raise RefusalError(Position(), Code.ENTRY_TOO_LARGE, message, "split it, or shorten its descriptions")
    return Registration("registered", entry, plans, changes)


def registered_version_error(
    history: ContractHistory, old: DataContract, new: DataContract, changes: list[Change]
) -> Finding | None:
    """Its advice never names a major whose number is taken."""
    highest = history.releases[-1].semver
    if new.major in history.retirements and new.status != "retired" and (changes or old.version != new.version):
        message, fix = f"major {new.major} is retired", f"set version: {next_version(highest, Bump.MAJOR)}"
        return error(new.position("version"), Code.VERSION_BEHIND, message, fix)
    return version_error(old, new, changes, highest)


def _repeated(release: Entry, history: ContractHistory, subjects: Mapping[str, Subject], now_ms: int) -> Registration:
    plans = [unchanged(topic, each, subjects[topic], history, now_ms) for topic, each in release.schema_ids.items()]
    plans = [restoring(each, release, history, subjects[each.topic], now_ms) for each in plans]
    if any(each.is_due for each in plans):
        return Registration("published", subjects=plans)
    return Registration("restored" if any(each.missing for each in plans) else "unchanged", subjects=plans)


def _timed(plan: SubjectPlan, entry: Entry, history: ContractHistory, subject: Subject) -> SubjectPlan:
    """During the notice, a new schema is held back. After it, those that were held back go first."""
    if entry not in timing(history.followed_by(entry), plan.topic, entry.time_ms).waiting:
        return replace(plan, missing=held_back(history.majors.get(entry.major, []), plan.topic, subject))
    if not plan.text or not subject.schemas:
        return replace(plan, final_level=None)
    note = (
        f"{plan.topic}: its schema stays out of {value_subject(plan.topic)} during the notice; "
        f"run `gatekeeper register` again on or after {rfc3339(entry.effective_ms)} to publish it"
    )
    return replace(plan, held_for=entry.major, notes=[*plan.notes, note])


def plan_retirement(
    history: ContractHistory, major: str, now_ms: int, *, force: bool, position: Position
) -> Registration:
    history.check_readable()
    if major not in history.majors:
        registered = ", ".join(history.majors) or "none"
        raise RefusalError(position, Code.NOT_REGISTERED, f"major {major} is not registered (registered: {registered})")
    if major not in history.live_majors:
        return Registration("unchanged")
    newest = history.majors[major][-1]
    others = [releases[-1] for each, releases in history.live_majors.items() if each != major]
    if not others and not force:
        message = f"major {major} is the last live one, so retiring it would let every record pass unchecked"
        raise RefusalError(position, Code.LAST_MAJOR, message, forcing(newest))
    entry = Entry(kind="retirement", id=newest.id, version=newest.version, after=history.last_number, time_ms=now_ms)
    if not force and (hastened := _hastened(history, entry, others)):
        coming = min(hastened, key=lambda each: each.effective_ms)
        message = (
            f"major {coming.major} is under notice until {rfc3339(coming.effective_ms)}, "
            f"and retiring major {major} would put it into effect now"
        )
        raise RefusalError(position, Code.NOTICE_RUNNING, message, forcing(newest))
    return Registration("retired", entry)


def _hastened(history: ContractHistory, retirement: Entry, others: list[Entry]) -> list[Entry]:
    """The majors under notice that would be the oldest left, in the contract or on one of their topics."""
    now_ms, after = retirement.time_ms, history.followed_by(retirement)
    if all(each.semver > retirement.semver and each.effective_ms > now_ms for each in others):
        return others
    waiting = ((each, topic) for topic in history.live_topics for each in timing(history, topic, now_ms).waiting)
    return [each for each, topic in waiting if each in timing(after, topic, now_ms).in_effect]


def retire_command(release: Entry | DataContract) -> str:
    return f"gatekeeper retire {shlex.quote(release.id)} --major {release.major}"


def forcing(release: Entry) -> str:
    return f"to retire it anyway, run: {retire_command(release)} --force"


def topic_taken(topic: Topic, owner: str) -> RefusalError:
    message = f"{topic.name} belongs to the contract {owner}"
    return RefusalError(topic.position, Code.TOPIC_TAKEN, message, "change that contract, or retire it first")


def _check_topics(contract: DataContract, owners: Mapping[str, str]) -> None:
    for topic in contract.topics:
        if topic.name.startswith(_SERVICE_PREFIXES) or topic.name.endswith(_SERVICE_SUFFIXES):
            message = f"the name {topic.name} is reserved for Gatekeeper's or Kafka's own topics"
            raise RefusalError(topic.position, Code.TOPIC_TAKEN, message, "describe the topic that producers write to")
        if owners.get(topic.name, contract.id) != contract.id:
            raise topic_taken(topic, owners[topic.name])


def _effective_ms(contract: DataContract, history: ContractHistory, now_ms: int) -> int:
    stated = contract.effective_from_ms
    if releases := history.majors.get(contract.major):
        if stated is None or stated == releases[-1].contract.effective_from_ms:
            return releases[-1].effective_ms
        if releases[-1].effective_ms <= now_ms < stated:
            message = f"major {contract.major} is in effect, so to put off its start would reject those who have moved"
            fix = f"leave gatekeeper.effectiveFrom as it was, or take the major back: {retire_command(contract)}"
            raise RefusalError(contract.position("gatekeeper.effectiveFrom"), Code.ALREADY_IN_EFFECT, message, fix)
        # A later version of a major may move its start, within the notice that its first one owed.
        now_ms, opening = releases[0].time_ms, releases[0].contract
    else:
        opening = contract
    notice_ms, promiser = _notice_owed(opening, history, now_ms)
    if stated is not None and notice_ms and stated < now_ms + notice_ms:
        message = f"{rfc3339(stated)} is too soon, as version {promiser} promises {show_duration(notice_ms)} of notice"
        fix = f"set it to {rfc3339(now_ms + notice_ms)} or later, or leave it out"
        raise RefusalError(contract.position("gatekeeper.effectiveFrom"), Code.NOTICE_TOO_SHORT, message, fix)
    return now_ms + notice_ms if stated is None else stated


def _notice_owed(opening: DataContract, history: ContractHistory, now_ms: int) -> tuple[int, str]:
    """The longest notice promised by the major in force or one that is waiting, and the version that promises it."""
    owed = [(0, "")]
    for major, (*_, release) in reversed(history.live_majors.items()):
        if major == opening.major or release.semver > opening.version:
            continue
        if release.contract.notice_ms:
            owed.append((release.contract.notice_ms, release.version))
        if release.effective_ms <= now_ms:
            break
    return max(owed)
