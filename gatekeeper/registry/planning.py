"""Whether a contract may be registered, and what that takes. Decided before anything is written."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import Code, Position, RefusalError
from gatekeeper.contract.model.literals import rfc3339, show_duration
from gatekeeper.contract.yaml.source import ContractFile
from gatekeeper.governance.bump import version_error
from gatekeeper.governance.changes import Change
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.governance.lint.registrable import design_errors, kafka_name_errors
from gatekeeper.registry.entries import ContractHistory, Entry
from gatekeeper.registry.restoring import restoring
from gatekeeper.registry.store import Subject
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
    action: Literal["registered", "unchanged", "restored", "retired", "skipped"]
    entry: Entry | None = None
    """The commit point, written last. It lacks the ids of schemas that are yet to be written."""
    subjects: list[SubjectPlan] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    is_indexed: bool = True
    """False if the login may not write the index, so that workers are slow to find the change."""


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
    if contract.status == "retired":
        if contract.major not in history.majors:
            return Registration("skipped")  # A folder with its old contracts must go into a new registry too.
        return plan_retirement(history, contract.major, now_ms, force=False, position=contract.position("status"))
    baseline = history.baseline(contract.version)
    if submission.has_successor:
        baseline = next((each for each in history.releases if each.semver == contract.version), baseline)
    changes = diff(baseline.contract, contract) if baseline else []
    if baseline and (finding := version_error(baseline.contract, contract, changes)):
        refusal = VersionError.of(finding)
        refusal.changes = changes
        raise refusal
    if baseline and baseline.semver == contract.version:
        plans = [
            unchanged(topic, schema_id, subjects[topic], history) for topic, schema_id in baseline.schema_ids.items()
        ]
        plans = [restoring(each, baseline, history, subjects[each.topic], now_ms) for each in plans]
        return Registration("restored" if any(each.deleted for each in plans) else "unchanged", subjects=plans)
    if contract.major in history.majors.keys() - history.live_majors.keys():
        message = f"major {contract.major} is retired"
        raise RefusalError(contract.position("version"), Code.VERSION_BEHIND, message, "release a new major")
    for finding in (*kafka_name_errors(contract), *design_errors(contract)):
        raise RefusalError.of(finding)
    _check_topics(contract, owners)
    plans = [
        plan_subject(contract, topic, subjects[topic.name], history, adopt_breaking=submission.adopt_breaking)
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
    for text in (entry.to_schema(), *(plan.text for plan in plans)):
        if (size := len(json.dumps(text))) > MAX_STORED_BYTES:
            message = (
                f"the contract or its schema takes {size:,} bytes to store, over the limit of {MAX_STORED_BYTES:,}"
            )
            raise RefusalError(Position(), Code.ENTRY_TOO_LARGE, message, "split it, or shorten its descriptions")
    return Registration("registered", entry, plans, changes)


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
    if len(history.live_majors) == 1 and not force:
        message = f"major {major} is the last live one, so retiring it would let every record pass unchecked"
        raise RefusalError(
            position,
            Code.LAST_MAJOR,
            message,
            f"to retire it anyway, run: gatekeeper retire {newest.id} --major {major} --force",
        )
    entry = Entry(kind="retirement", id=newest.id, version=newest.version, after=history.last_number, time_ms=now_ms)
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


def _effective_ms(contract: DataContract, history: ContractHistory, now_ms: int) -> int:
    stated = contract.effective_from_ms
    if releases := history.majors.get(contract.major):
        if stated is None or stated == releases[-1].contract.effective_from_ms:
            return releases[-1].effective_ms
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
