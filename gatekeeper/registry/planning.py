"""Whether a contract may be registered, and what that takes. Decided before anything is written."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import Code, Finding, Position, RefusalError, error
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.contract.yaml.source import ContractFile
from gatekeeper.governance.bump import next_version, version_error
from gatekeeper.governance.changes import Bump, Change
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.governance.lint.registrable import design_errors, kafka_name_errors
from gatekeeper.registry.entries import ContractHistory, Entry, value_subject
from gatekeeper.registry.majors import timing
from gatekeeper.registry.notice import effective_ms, forcing, hastened_by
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
    baseline = baseline_of(contract, history)
    if submission.has_successor:
        baseline = next((each for each in history.releases if each.semver == contract.version), baseline)
    if contract.status == "retired" and contract.major not in history.majors:
        return Registration("skipped")  # A folder with its old contracts must go into a new registry too.
    check_stage(contract, submission.source.text, submission.variables, baseline, history)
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
        effective_ms=effective_ms(contract, history, now_ms),
        text=submission.source.exact_text,
        encoding=submission.source.encoding,
        variables=submission.variables,
        schema_ids={plan.topic: plan.schema_id for plan in plans},
        adopted=[plan.topic for plan in plans if plan.adopted],
        owner=contract.owner,
    )
    plans = [_timed(plan, entry, history, subjects[plan.topic]) for plan in plans]
    for text in (entry.to_schema(), *(plan.text for plan in plans)):
        if (size := len(json.dumps(text))) > MAX_STORED_BYTES:
            message = (
                f"the contract or its schema takes {size:,} bytes to store, over the limit of {MAX_STORED_BYTES:,}"
            )
            raise RefusalError(Position(), Code.ENTRY_TOO_LARGE, message, "split it, or shorten its descriptions")
    return Registration("registered", entry, plans, changes)


def baseline_of(contract: DataContract, history: ContractHistory) -> Entry | None:
    """A file that goes on from a rolled-back major is compared with what is in effect, as that is what it changes."""
    own = history.baseline(contract.version)
    if not own or own.major not in history.rolled_back or contract.status == "retired":
        return own
    return own if own.semver == contract.version and not diff(own.contract, contract) else history.standing[-1]


def registered_version_error(
    history: ContractHistory, old: DataContract, new: DataContract, changes: list[Change]
) -> Finding | None:
    """Its advice never names a major whose number is taken."""
    highest = history.releases[-1].semver
    if new.major in history.retirements and new.status != "retired" and (changes or old.version != new.version):
        message, fix = f"major {new.major} is retired", f"set version: {next_version(highest, Bump.MAJOR)}"
        if new.major in history.rolled_back:
            message = f"major {new.major} was rolled back, and its number is spent"
            fix = f"go on from {history.standing[-1].version}, which `gatekeeper pull` gives, or to try again, {fix}"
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
    if not force and (hastened := hastened_by(history, entry, others)):
        coming = min(hastened, key=lambda each: each.effective_ms)
        message = (
            f"major {coming.major} is under notice until {rfc3339(coming.effective_ms)}, "
            f"and retiring major {major} would put it into effect now"
        )
        raise RefusalError(position, Code.NOTICE_RUNNING, message, forcing(newest))
    return Registration("retired", entry)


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
