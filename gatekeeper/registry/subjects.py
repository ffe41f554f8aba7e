"""What registering one topic's schema takes: adoption, the write, and the compatibility levels."""

from dataclasses import dataclass, field, replace

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.formats.avro.fit import misfits
from gatekeeper.formats.avro.schema.compatibility import conflicts
from gatekeeper.formats.avro.schema.compiler import same_wire_shape, schema_text
from gatekeeper.formats.avro.writer import parse_writer
from gatekeeper.registry.entries import ContractHistory, Entry, value_subject
from gatekeeper.registry.majors import holders, own_ids, timing
from gatekeeper.registry.schemas import RegisteredSchema, Subject

STRICTEST = "FULL_TRANSITIVE"
_WRITE_LEVELS = (STRICTEST, "FULL", "BACKWARD", "FORWARD", "NONE")


@dataclass(frozen=True)
class SubjectPlan:
    topic: str
    schema_id: int | None = None
    """Known unless the schema has yet to be written."""
    text: str | None = None
    """The schema to write, if any."""
    write_level: str = STRICTEST
    final_level: str | None = None
    """The compatibility level to leave on the subject. None leaves an adopted subject's alone."""
    notes: list[str] = field(default_factory=list)
    missing: dict[int, Topic] = field(default_factory=dict)
    """The ids of registered schemas to write first, oldest first, each with what it was registered for."""
    is_due: bool = False
    """Whether those are missing because their major was under notice."""
    held_for: str = ""
    """The major under notice, if the schema must stay out of the topic's subject until that takes effect."""

    @property
    def adopted(self) -> bool:
        return self.schema_id is not None and self.final_level is None


def final_level(texts: list[str]) -> str:
    """After a break, a transitive level would refuse every later version."""
    has_break = any(conflicts(STRICTEST, text, texts[:index]) for index, text in enumerate(texts))
    return "FULL" if has_break else STRICTEST


def unchanged(
    topic: str, schema_id: int | None, subject: Subject, history: ContractHistory, now_ms: int
) -> SubjectPlan:
    """Nothing is written, but a run that died may have left the level lowered."""
    in_effect = timing(history, topic, now_ms).in_effect
    if schema_id is None or not in_effect or topic in in_effect[-1].adopted:
        return SubjectPlan(topic, schema_id)
    return SubjectPlan(topic, schema_id, final_level=final_level([each.text for each in subject.schemas]))


def plan_subject(
    contract: DataContract,
    topic: Topic,
    subject: Subject,
    history: ContractHistory,
    now_ms: int,
    *,
    adopt_breaking: bool,
) -> SubjectPlan:
    """Raises RefusalError if the schema may not be registered."""
    if not topic.uses_avro:
        return SubjectPlan(topic.name)
    text = schema_text(topic)
    earlier = [release for release in history.standing if release.schema_ids.get(topic.name) is not None]
    same_major = [release for release in earlier if release.major == contract.major]
    previous = (same_major or earlier)[-1] if earlier else None
    before = previous.contract.topic(topic.name) if previous else None
    same_shape = before is not None and same_wire_shape(before, topic)
    live = holders(history, topic.name)
    if not same_shape and live and (newest := live[-1]).semver > contract.version:
        message = f"the schema of {topic.name} can't change in an older major, as {newest.version} is live"
        fix = f"make the change in major {newest.major}, or retire that first"
        raise RefusalError(topic.position, Code.OLD_MAJOR_SCHEMA, message, fix)
    if not previous:
        if own_ids(history.releases, topic.name).issuperset(each.id for each in subject.schemas):
            return _write(topic, text, subject)  # Empty, but for what a rollback could not delete.
        return _first(topic, text, subject, adopt_breaking=adopt_breaking)
    previous_id = previous.schema_ids[topic.name]
    is_superseded = any(each.semver > contract.version for each in timing(history, topic.name, now_ms).in_effect)
    if same_shape and (is_superseded or topic.name in previous.adopted):
        kept = unchanged(topic.name, previous_id, subject, history, now_ms)
        kept.notes.extend(_unregistered_note(topic, text, subject))
        return kept
    _check_within_major(contract, topic, text, subject, same_major)
    plan = _write(topic, text, subject)
    # Judged against the last release, as the subject's latest schema may be one that lost a race.
    last = subject.find(previous_id)
    if last and not same_major and (conflicts("FULL", text, [last.text]) or misfit(topic, last)):
        plan.notes.append(_break_note(topic))
    return plan


def _check_within_major(
    contract: DataContract, topic: Topic, text: str, subject: Subject, releases: list[Entry]
) -> None:
    ids = {release.schema_ids[topic.name] for release in releases}
    adopted_ids = {release.schema_ids[topic.name] for release in releases if topic.name in release.adopted}
    texts = [each.text for each in subject.schemas if each.id in ids]
    # During a notice, the subject has none of them.
    absent = (each for each in releases if not subject.find(each.schema_ids[topic.name]))
    texts += [schema_text(stated) for each in absent if (stated := each.contract.topic(topic.name))]
    for index, adopted in enumerate(subject.schemas):
        if adopted.id in adopted_ids:
            # Producers may still use the schemas before it, short of those that it had already broken with.
            texts += [each.text for each in subject.schemas[:index] if not conflicts("FULL", adopted.text, [each.text])]
    if not (reasons := conflicts(STRICTEST, text, texts)):
        return
    whose, fix = f"earlier versions of major {contract.major}", "release a major"
    if adopted_ids:
        whose = "the schemas that its subject had before the contract"
        fix = f"match the producers' record names and types, as {_import_command(topic)} does, or release a major"
    message = f"{topic.name} is not compatible with {whose}: {reasons[0]}"
    raise RefusalError(topic.position, Code.INCOMPATIBLE_SCHEMA, message, fix)


def _first(topic: Topic, text: str, subject: Subject, *, adopt_breaking: bool) -> SubjectPlan:
    latest = subject.schemas[-1]
    if latest.text == text and (adopt_breaking or (len(subject.schemas), subject.level) == (1, STRICTEST)):
        return _write(topic, text, subject)  # The work of a run that died before its commit point.
    if not (reason := misfit(topic, latest)):
        note = (
            f"{topic.name}: adopted the subject {value_subject(topic.name)}; its schemas and compatibility level stay"
        )
        return SubjectPlan(topic.name, latest.id, notes=[note, *_unregistered_note(topic, text, subject)])
    if adopt_breaking:
        return replace(_write(topic, text, subject), notes=[_break_note(topic)])
    message = f"the latest schema of {value_subject(topic.name)} doesn't fit the contract: {reason}"
    remedy = f"draft the contract with {_import_command(topic)}" if latest.is_avro else "describe the topic as it is"
    fix = f"{remedy}, or pass --adopt-breaking to register it anyway and reject current producers' records"
    raise RefusalError(topic.position, Code.ADOPTION_REFUSED, message, fix)


def _import_command(topic: Topic) -> str:
    return f"`gatekeeper import subject:{value_subject(topic.name)}`"


def misfit(topic: Topic, schema: RegisteredSchema) -> str:
    if not schema.is_avro:
        return "it is not Avro"
    try:
        return "; ".join(why for _, why in misfits(topic, parse_writer(schema.text))[:3])
    except ValueError as fault:
        return str(fault)


def _break_note(topic: Topic) -> str:
    return f"{topic.name}: this schema breaks compatibility with the last one; to spare consumers, use a new topic"


def _unregistered_note(topic: Topic, text: str, subject: Subject) -> list[str]:
    if any(each.text == text for each in subject.schemas):
        return []
    return [f"{topic.name}: the compiled schema is not registered, so producers must keep using their own schema"]


def _write(topic: Topic, text: str, subject: Subject) -> SubjectPlan:
    texts = [each.text for each in subject.schemas]
    if known := next((each for each in subject.schemas if each.text == text), None):
        return SubjectPlan(topic.name, known.id, final_level=final_level(texts))
    final = final_level([*texts, text])
    level = next(each for each in _WRITE_LEVELS[_WRITE_LEVELS.index(final) :] if not conflicts(each, text, texts))
    return SubjectPlan(topic.name, None, text, level, final)
