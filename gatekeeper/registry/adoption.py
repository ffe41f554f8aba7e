"""Whether the schemas that producers registered before a contract fit it."""

from gatekeeper.contract.model.contract import Envelope, SubjectStrategy, Topic
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.formats.supported import format_named, schema_misfits
from gatekeeper.registry.entries import ContractHistory, value_subject
from gatekeeper.registry.schemas import RegisteredSchema, Subject


def misfit(topic: Topic, schema: RegisteredSchema) -> str:
    format_ = format_named(topic.format)
    if schema.schema_type != format_.schema_type:
        return f"it is not {format_.title}"
    try:
        writer = format_.parse_schema(schema.text, None)
    except ValueError as fault:
        return str(fault)
    if topic.subject_strategy is not SubjectStrategy.TOPIC:  # A file's other messages belong to other subjects.
        writer = next((each for each in writer.branches if each.full_name == topic.record.full_type_name), writer)
    return "; ".join(why for _, why in schema_misfits(topic, writer)[:3])


def import_command(topic: Topic, subject: str) -> str:
    is_whole = topic.subject_strategy is SubjectStrategy.TOPIC
    return f"`gatekeeper import {f'subject:{subject}' if is_whole else f'topic:{topic.name}'}`"


def adoption_refused(topic: Topic, subject: str, latest: RegisteredSchema, reason: str) -> RefusalError:
    message = f"the latest schema of {subject} doesn't fit the contract: {reason}"
    is_alike = latest.schema_type == format_named(topic.format).schema_type
    remedy = f"draft the contract with {import_command(topic, subject)}" if is_alike else "describe the topic as it is"
    fix = f"{remedy}, or pass --adopt-breaking to register it anyway and reject current producers' records"
    return RefusalError(topic.position, Code.ADOPTION_REFUSED, message, fix)


def envelope_subject(topic: Topic) -> str | None:
    """The subject in which Debezium keeps the topic's schemas, where its name is known."""
    is_known = topic.subject_strategy is SubjectStrategy.TOPIC and format_named(topic.format).needs_framing
    return value_subject(topic.name) if topic.envelope is Envelope.DEBEZIUM and is_known else None


def check_envelope(topic: Topic, held: Subject, history: ContractHistory) -> None:
    """Raises RefusalError if a first version would reject what Debezium writes. Later ones may precede a migration."""
    last = [each.contract.topic(topic.name) for each in history.standing if topic.name in each.schema_ids][-1:]
    if not held.schemas or any(each and envelope_subject(each) for each in last):
        return
    if reason := misfit(topic, held.schemas[-1]):
        raise adoption_refused(topic, value_subject(topic.name), held.schemas[-1], reason)
