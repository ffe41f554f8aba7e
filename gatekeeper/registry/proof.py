"""Which subjects a login must read before the registry's denial of an id shows that no producer of a topic has it."""

import threading
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gatekeeper.config import ALL_DENIED
from gatekeeper.contract.model.contract import Envelope, SubjectStrategy, Topic
from gatekeeper.contract.model.rules import KeyFormat
from gatekeeper.formats.languages import compiled_schemas, subject_name
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import SchemaRef, is_apicurio_id
from gatekeeper.formats.supported import format_named, schema_misfits
from gatekeeper.registry.entries import key_subject, value_subject
from gatekeeper.registry.resolver import Answer, SchemaResolver


class Proof(NamedTuple):
    subjects: list[str]
    needs_subject: bool
    """Whether each must exist."""
    wants_example: bool = False
    """Whether the schema of a sound record could give a better one."""


def proof_for(name: str, versions: Sequence[Topic], seen: Writers) -> Proof:
    """`versions` are the topic as each live major has it, and `seen` the schemas that its records have named."""
    framed = [each for each in versions if format_named(each.format).needs_framing]
    subjects = {schema.subject for each in framed for schema in compiled_schemas(each)}
    wants_example = False
    for topic in (each for each in framed if each.envelope is Envelope.DEBEZIUM):
        # Only a change event shows what Debezium calls its envelope, and whether it uses subjects at all.
        alike = ((reference, each) for reference, each in seen.items() if each.format == topic.format)
        examples = {reference: each for reference, each in alike if not schema_misfits(topic, each)}
        names = {each.full_name for reference, each in examples.items() if not is_apicurio_id(reference)}
        subjects |= {subject_name(topic.subject_strategy, name, each) for each in names if each}
        wants_example |= not examples
    if subjects:
        return Proof(sorted(subjects), needs_subject=True)
    is_by_topic = all(each.subject_strategy is SubjectStrategy.TOPIC for each in versions)
    return Proof([value_subject(name)] * (is_by_topic or wants_example), wants_example, wants_example)


def key_subjects(name: str, versions: Sequence[Topic]) -> list[str]:
    """It must be readable where keys name schemas. It need not exist, as no contract states the keys' strategy."""
    formats = {key.format for each in versions for key in each.record_keys}
    return [key_subject(name)] if formats & {KeyFormat.AVRO, KeyFormat.PROTOBUF} else []


def proven_answers(
    resolver: SchemaResolver,
    name: str,
    versions: Sequence[Topic],
    references: set[SchemaRef],
    seen: Writers,
    missing: Collection[str] = (),
    cancelled: threading.Event | None = None,
) -> dict[SchemaRef, Answer]:
    """As `SchemaResolver.resolve`, with the proof that the topic needs."""
    proof, found = proof_for(name, versions, seen), {}
    if proof.wants_example:  # One may be among these records, behind the one that waits.
        answers = resolver.resolve(references, [*missing, ALL_DENIED], cancelled, subjects=())
        found = {reference: each for reference, each in answers.items() if each}
        proof = proof_for(name, versions, found)
    rest = references - found.keys()
    answers = resolver.resolve(rest, missing, cancelled, subjects=proof.subjects, needs_subject=proof.needs_subject)
    if of_keys := key_subjects(name, versions):
        denied = [reference for reference, each in answers.items() if not each]
        answers |= resolver.resolve(denied, missing, cancelled, subjects=of_keys, needs_subject=False)
    return answers | found
