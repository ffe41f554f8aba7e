"""Whether a contract may be registered, and what that takes. Decided before anything is written."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import Code, Finding, Position, RefusalError, error
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.contract.model.references import Versions, stored_targets
from gatekeeper.contract.yaml.source import ContractFile
from gatekeeper.formats.languages import CompiledSchema
from gatekeeper.governance.bump import next_version, version_error
from gatekeeper.governance.changes import Bump, Change
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.governance.lint.registrable import design_errors, kafka_name_errors
from gatekeeper.registry.adoption import check_envelope, envelope_subject
from gatekeeper.registry.entries import ContractHistory, Entry, key_subject, schemas_by_subject
from gatekeeper.registry.majors import timing
from gatekeeper.registry.notice import effective_ms, forcing, hastened_by
from gatekeeper.registry.references import as_registered, unenforced_notes, with_siblings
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
    siblings: Sequence[DataContract] = ()
    """The run's live contracts, newest first. A reference may name one that has yet to be registered."""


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
    """What could not be checked, and what became of the schemas of majors that are rolled back or under notice."""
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
    registered: Versions = lambda _: (),
) -> Registration:
    """Raises RefusalError if the contract may not be registered.

    `subjects` holds the `subjects_to_read`, and `owners` is by topic. `registered` gives the targets of references.
    """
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
    contract = as_registered(contract, baseline, with_siblings(submission.siblings, registered))
    changes = diff(baseline.contract, contract) if baseline else []
    notes = unenforced_notes(submission.contract, contract)
    if baseline and baseline.semver == contract.version and not changes:
        return replace(_repeated(baseline, history, subjects, now_ms), notes=notes)
    if baseline and (finding := registered_version_error(history, baseline.contract, contract, changes)):
        refusal = VersionError.of(finding)
        refusal.changes = changes
        raise refusal
    for finding in (*kafka_name_errors(contract), *design_errors(contract)):
        raise RefusalError.of(finding)
    _check_topics(contract, owners)
    for topic in () if submission.adopt_breaking else contract.topics:
        if name := envelope_subject(topic):
            check_envelope(topic, subjects[name], history)
    plans = [
        plan_subject(contract, each, subjects[each.subject], history, now_ms, adopt_breaking=submission.adopt_breaking)
        for each in schemas_by_subject(contract).values()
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
        schema_ids={topic.name: None for topic in contract.topics},
        owner=contract.owner,
        references=stored_targets(contract) or None,
    ).with_schemas({plan.subject: plan.schema_id for plan in plans}, [plan.subject for plan in plans if plan.adopted])
    plans = [_timed(plan, entry, history, subjects[plan.subject.name]) for plan in plans]
    for text in (entry.to_schema(), *(plan.schema.text for plan in plans if plan.schema)):
        if (size := len(json.dumps(text))) > MAX_STORED_BYTES:
            message = (
                f"the contract or its schema takes {size:,} bytes to store, over the limit of {MAX_STORED_BYTES:,}"
            )
            raise RefusalError(Position(), Code.ENTRY_TOO_LARGE, message, "split it, or shorten its descriptions")
    return Registration("registered", entry, plans, changes, notes=notes)


def subjects_to_read(contract: DataContract) -> dict[str, CompiledSchema | None]:
    """By name, each with the schema that the contract has for it."""
    envelopes = dict.fromkeys(filter(None, map(envelope_subject, contract.topics)))
    return envelopes | {each.subject: each for each in schemas_by_subject(contract).values()}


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
    ids = (each for topic in release.schema_ids for each in release.ids_on(topic).items())
    plans = [unchanged(subject, each, subjects[subject.name], history, now_ms) for subject, each in ids]
    plans = [restoring(each, release, history, subjects[each.subject.name], now_ms) for each in plans]
    if any(each.is_due for each in plans):
        return Registration("published", subjects=plans)
    return Registration("restored" if any(each.missing for each in plans) else "unchanged", subjects=plans)


def _timed(plan: SubjectPlan, entry: Entry, history: ContractHistory, held: Subject) -> SubjectPlan:
    """During the notice, a new schema is held back. After it, those that were held back go first."""
    if entry not in timing(history.followed_by(entry), plan.subject.topic, entry.time_ms).waiting:
        return replace(plan, missing=held_back(history.majors.get(entry.major, []), plan.subject, held))
    if not plan.schema or not held.schemas:
        return replace(plan, final_level=None)
    note = (
        f"{plan.subject.title}: its schema stays out of {plan.subject.name} during the notice; "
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
    for subject, schema in schemas_by_subject(contract).items():
        if subject.name.startswith("gatekeeper.") or subject.name == key_subject(subject.topic):
            message = f"the subject {subject.name} is reserved for Gatekeeper, or for the schemas of keys"
            raise RefusalError(schema.topic.position, Code.INVALID_NAME, message, "give the record another name")
