"""What registering one subject's schema takes: adoption, or the write."""

from dataclasses import dataclass, field, replace

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.formats.languages import CompiledSchema, SchemaText, breaks, levels
from gatekeeper.registry.adoption import adoption_refused, import_command, misfit
from gatekeeper.registry.entries import ContractHistory, Entry, TopicSubject
from gatekeeper.registry.levels import SHARED_SUBJECT_FIX, final_level, shared_subject_refusal, write_level
from gatekeeper.registry.majors import holders, ids_in, subject_timing
from gatekeeper.registry.schemas import Subject


@dataclass(frozen=True)
class SubjectPlan:
    subject: TopicSubject
    schema_id: int | None = None
    """Known unless the schema has yet to be written."""
    schema: CompiledSchema | None = None
    """The one to write, if any."""
    write_level: str = "NONE"
    final_level: str | None = None
    """The compatibility level to leave on the subject, unless it is shared. None leaves an adopted subject's alone."""
    notes: list[str] = field(default_factory=list)
    missing: dict[int, CompiledSchema] = field(default_factory=dict)
    """The ids of registered schemas to write first, oldest first, each with what it was registered for."""
    is_due: bool = False
    """Whether those are missing because their major was under notice."""
    held_for: str = ""
    """The major under notice, if the schema must stay out of the subject until that takes effect."""

    @property
    def adopted(self) -> bool:
        return self.schema_id is not None and self.final_level is None


def unchanged(
    subject: TopicSubject, schema_id: int | None, held: Subject, history: ContractHistory, now_ms: int
) -> SubjectPlan:
    """Nothing is written, but a run that died may have left the level lowered."""
    in_effect = subject_timing(history, subject, now_ms).in_effect
    if not in_effect or in_effect[-1].has_adopted(subject):
        return SubjectPlan(subject, schema_id)
    return SubjectPlan(subject, schema_id, final_level=final_level(held.schemas))


def plan_subject(
    contract: DataContract,
    schema: CompiledSchema,
    held: Subject,
    history: ContractHistory,
    now_ms: int,
    *,
    adopt_breaking: bool,
) -> SubjectPlan:
    """Raises RefusalError if the schema may not be registered."""
    subject = _subject_of(schema)
    earlier = [release for release in history.standing if release.schema_id(subject) is not None]
    same_major = [release for release in earlier if release.major == contract.major]
    previous = (same_major or earlier)[-1] if earlier else None
    before = previous.compiled(subject) if previous else None
    same_shape = before is not None and before.wire_shape == schema.wire_shape
    live = holders(history, subject.topic)
    if not same_shape and live and (newest := live[-1]).semver > contract.version:
        message = f"the schema of {subject.title} can't change in an older major, as {newest.version} is live"
        fix = f"make the change in major {newest.major}, or retire that first"
        raise RefusalError(schema.topic.position, Code.OLD_MAJOR_SCHEMA, message, fix)
    if not previous:
        if ids_in(history.releases, subject).issuperset(each.id for each in held.schemas):
            return _write(schema, held)  # Empty, but for what a rollback could not delete.
        return _first(schema, held, adopt_breaking=adopt_breaking)
    previous_id, timing = previous.schema_id(subject), subject_timing(history, subject, now_ms)
    is_superseded = any(each.semver > contract.version for each in timing.in_effect)
    if same_shape and (is_superseded or previous.has_adopted(subject)):
        return replace(unchanged(subject, previous_id, held, history, now_ms), notes=_unregistered_note(schema, held))
    _check_within_major(contract, schema, held, same_major)
    plan = _write(schema, held)
    # Judged against the last release, as the subject's latest schema may be one that lost a race.
    last = held.find(previous_id)
    if last and not same_major and (breaks(schema, [last]) or misfit(schema.topic, last)):
        plan.notes.append(_break_note(subject))
    return plan


def _subject_of(schema: CompiledSchema) -> TopicSubject:
    return TopicSubject(schema.topic.name, schema.subject)


def _check_within_major(contract: DataContract, schema: CompiledSchema, held: Subject, releases: list[Entry]) -> None:
    subject = _subject_of(schema)
    ids, adopted_ids = ids_in(releases, subject), ids_in([it for it in releases if it.has_adopted(subject)], subject)
    earlier: list[SchemaText] = [each for each in held.schemas if each.id in ids]
    # During a notice, the subject has none of them.
    absent = (each for each in releases if not held.find(each.schema_id(subject)))
    earlier += [stated for each in absent if (stated := each.compiled(subject))]
    for index, adopted in enumerate(held.schemas):
        if adopted.id in adopted_ids:
            # Producers may still use the schemas before it, short of those that it had already broken with.
            earlier += [each for each in held.schemas[:index] if not breaks(adopted, [each])]
    if not (reasons := breaks(schema, earlier)):
        return
    whose, fix = f"earlier versions of major {contract.major}", "release a major"
    if adopted_ids:
        whose, command = (
            "the schemas that its subject had before the contract",
            import_command(schema.topic, subject.name),
        )
        fix = f"match the producers' record names and types, as {command} does, or release a major"
    message = f"{subject.title} is not compatible with {whose}: {reasons[0]}"
    raise RefusalError(schema.topic.position, Code.INCOMPATIBLE_SCHEMA, message, fix)


def _first(schema: CompiledSchema, held: Subject, *, adopt_breaking: bool) -> SubjectPlan:
    subject, latest, strictest = _subject_of(schema), held.schemas[-1], levels(schema.schema_type)[0]
    if latest.text == schema.text and (adopt_breaking or (len(held.schemas), held.level) == (1, strictest)):
        return _write(schema, held)  # The work of a run that died before its commit point.
    if not (reason := misfit(schema.topic, latest)):
        note = f"{subject.title}: adopted the subject {subject.name}; its schemas and compatibility level stay"
        return SubjectPlan(subject, latest.id, notes=[note, *_unregistered_note(schema, held)])
    if adopt_breaking:
        return replace(_write(schema, held), notes=[_break_note(subject)])
    raise adoption_refused(schema.topic, subject.name, latest, reason)


def _break_note(subject: TopicSubject) -> str:
    return f"{subject.title}: this schema breaks compatibility with the last one; to spare consumers, use a new topic"


def _unregistered_note(schema: CompiledSchema, held: Subject) -> list[str]:
    if held.find(None, schema.text):
        return []
    title = _subject_of(schema).title
    return [f"{title}: the compiled schema is not registered, so producers must keep using their own schema"]


def _write(schema: CompiledSchema, held: Subject) -> SubjectPlan:
    subject = _subject_of(schema)
    if known := next((each for each in held.schemas if each.text == schema.text), None):
        return SubjectPlan(subject, known.id, final_level=final_level(held.schemas))
    if subject.is_shared and (refusal := shared_subject_refusal(subject.name, held, schema)):
        raise RefusalError(schema.topic.position, Code.INCOMPATIBLE_SCHEMA, refusal, SHARED_SUBJECT_FIX)
    return SubjectPlan(subject, None, schema, write_level(schema, held.schemas), final_level([*held.schemas, schema]))
