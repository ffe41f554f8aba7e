"""A live topic to a draft: its schema, and rules proposed from its newest records."""

from collections.abc import Iterable, Iterator

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.classification import classified, root
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Draft, Remarked, custom
from gatekeeper.importers.live.annotation import annotate
from gatekeeper.importers.live.json_topic import json_draft
from gatekeeper.importers.live.keys import KeyTrial, key_schemas
from gatekeeper.importers.live.named_types import named_types_draft
from gatekeeper.importers.live.profile import TopicProfile
from gatekeeper.importers.live.survey import Survey
from gatekeeper.importers.live.trial import Rejections, modelled
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.sample import Sample, Sampler
from gatekeeper.kafka.scan import Progress
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.lookup import ContractLookup

DEFAULT_LIMIT = 10_000


def topic_draft(
    clients: Clients,
    settings: ServiceSettings,
    registry: Registry,
    topic: str,
    *,
    limit: int | None = None,
    progress: Progress = lambda *_: None,
) -> Draft:
    """Samples the newest `limit` records, or DEFAULT_LIMIT. Raises UsageError or UnavailableError."""
    sampler = Sampler(clients, settings)
    sample = sampler.find(topic, limit=limit or DEFAULT_LIMIT)

    def batches(earlier_readings: int) -> Iterator[PartitionBatch]:
        for group in sampler.read(sample, lambda done, total: progress(earlier_readings * total + done, 2 * total)):
            yield from group

    return sample_draft(registry, sample, batches(0), batches(1))


def sample_draft(
    registry: Registry, sample: Sample, first: Iterable[PartitionBatch], again: Iterable[PartitionBatch]
) -> Draft:
    """The sample is read twice: first for its schema, then by that schema."""
    lookup = ContractLookup(registry, sample.topic)
    versions = lookup.versions()
    survey = Survey(root(versions))
    for batch in first:
        survey.add(batch.records, lookup.writers(batch.records.schemas))
    draft = _schema_draft(registry, sample.topic, survey)
    if sample.compacted:
        _mark_as_changelog(draft)
    if not (contract := modelled(draft)):
        draft.left_out.append("Rules: none was proposed, as the schema's own draft has errors.")
        return draft
    (stated,) = contract.topics
    model = classified(stated, [*versions, ("", stated)])
    rulebook = Rulebook([Major(contract, model)], compacted=sample.compacted)
    profile, keys, rejections = TopicProfile(model), KeyTrial(contract, model), Rejections()
    for batch in again:
        records = batch.records
        writers = lookup.writers([*records.schemas, *key_schemas(records)])
        rejections.add(batch, screen(rulebook, records, writers, sample.taken_ms))
        keys.add(records, profile.add(batch.partition, records, writers), writers, sample.taken_ms)
    draft.left_out += rejections.notes(survey.values)
    annotate(draft, profile, sample, keys.found())
    return draft


def _schema_draft(registry: Registry, topic: str, survey: Survey) -> Draft:
    if survey.documents.count and not survey.types:
        return json_draft(registry, topic, survey.documents)
    if draft := named_types_draft(registry, topic, survey.types):
        return draft
    held = "none of its newest records is Avro or Protobuf with a known schema, or a JSON object"
    cause = held if survey.values else "it holds no record with a value"
    raise UsageError(f"{topic} has no schema to import: there is no subject {value_subject(topic)}, and {cause}")


def _mark_as_changelog(draft: Draft) -> None:
    """Change events are one anyway. Event types must agree on it, so there it is the contract's setting."""
    holder = draft.objects[0] if len(draft.objects) == 1 else draft.header
    if custom(holder, "gatekeeper.envelope") != "debezium":
        setting = Remarked({"property": "gatekeeper.changelog", "value": True}, "The topic is compacted.")
        holder["customProperties"] = [*holder.get("customProperties", ()), setting]
        if "properties" in holder:
            holder["properties"] = holder.pop("properties")
