"""A live topic to a draft: its schema, and rules proposed from its newest records."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.classification import classified, root
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.literals import counted
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import Screening, screen
from gatekeeper.errors import UsageError
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.governance.lint.linter import lint
from gatekeeper.importers.draft import Draft, Remarked, Templated
from gatekeeper.importers.live.freshness import freshness
from gatekeeper.importers.live.inference import Seen, properties
from gatekeeper.importers.live.profile import Profile
from gatekeeper.importers.live.proposals import MIN_VALUES, Proposer
from gatekeeper.importers.render import render
from gatekeeper.importers.subject import schema_draft, subject_draft
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.sample import Sample, Sampler
from gatekeeper.kafka.scan import Progress
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import value_subject
from gatekeeper.registry.lookup import ContractLookup

DEFAULT_LIMIT = 10_000

_HOW_TO_PROMOTE = (
    "The rules under `quality` were proposed from a sample, each with its evidence above it.\n"
    "As warnings they are counted, and reject nothing. To promote one, change its severity to error."
)


@dataclass
class _Survey:
    """What a sample's values are written in."""

    values: int = 0
    avro: Counter[SchemaRef] = field(default_factory=Counter)
    documents: Seen = field(default_factory=Seen)

    def add(self, records: Records, writers: Writers) -> None:
        for value, schema, start in zip(records.values, records.schemas, records.body_starts, strict=True):
            if value is None or schema is None:
                continue
            self.values += 1
            if schema in writers and writers[schema].format == "avro":
                self.avro[schema] += 1
                continue
            with suppress(ValueError):  # It is counted when the draft is tried.
                if isinstance(document := parse_document(value[start:]), dict):
                    self.documents.add(document)


class _Rejections:
    """The sample's records that the draft itself would reject."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._places: dict[str, str] = {}

    def add(self, batch: PartitionBatch, screening: Screening) -> None:
        for (rule, *_), count in screening.counts.items():
            self._counts[rule] += count
        screening.explain()
        for row, violations, _ in screening.violations_in(slice(0, len(batch.records))):
            for each in violations:  # Not its message, which may quote the record.
                self._places.setdefault(each.rule, f"partition {batch.partition}, offset {batch.records.offsets[row]}")

    def notes(self, values: int) -> Iterator[str]:
        for rule, place in self._places.items():
            yield (
                f"{self._counts[rule]:,} of {values:,} records, which this draft rejects as `{rule}`. "
                f"One is at {place}; `backtest` says why."
            )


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
    sampler, lookup = Sampler(clients, settings), ContractLookup(registry, topic)
    versions = lookup.versions()
    survey = _Survey(documents=Seen(root(versions)))
    sample = sampler.find(topic, limit=limit or DEFAULT_LIMIT)
    # It is read twice: first for its schema, then by that schema.
    for batch in chain.from_iterable(sampler.read(sample, lambda done, total: progress(done, 2 * total))):
        survey.add(batch.records, lookup.writers(batch.records.schemas))
    draft = _schema_draft(registry, sample, survey)
    if not (contract := lint(render(draft).encode(), {}).contract):
        draft.left_out.append("Rules: none was proposed, as the schema's own draft has errors.")
        return draft
    (stated,) = contract.topics
    model = classified(stated, [*versions, ("", stated)])
    rulebook = Rulebook([Major(contract, model)], compacted=sample.compacted)
    profile, rejections = Profile(model), _Rejections()
    for batch in chain.from_iterable(sampler.read(sample, lambda done, total: progress(total + done, 2 * total))):
        writers = lookup.writers(batch.records.schemas)
        rejections.add(batch, screen(rulebook, batch.records, writers, sample.taken_ms))
        profile.add(batch.partition, batch.records, writers)
    draft.left_out += rejections.notes(survey.values)
    if profile.has_met_ciphertext:
        draft.left_out.append("Rules: records with encrypted fields were left out, as ciphertext would mislead.")
    propose(draft, model, profile, sample)
    return draft


def propose(draft: Draft, model: Topic, profile: Profile, sample: Sample) -> None:
    """Adds to the draft the rules that the profile supports, or says why there are none."""
    proposer = Proposer(profile, sample.compacted, draft.left_out)
    annotated = proposer.annotated(draft.objects[0], model.record)
    draft.objects = [Remarked(annotated, _HOW_TO_PROMOTE) if proposer.ids else annotated]
    if level := freshness(proposer, model.record, sample.taken_ms):
        draft.header["slaProperties"] = [level]
    if not proposer.ids:
        needed = f", and a rule needs {MIN_VALUES}" if profile.records < MIN_VALUES else ""
        cause = f"the sample has {counted(profile.records, 'readable record')}{needed}"
        draft.left_out.append(f"Rules: none was proposed; {cause}.")


def _schema_draft(registry: Registry, sample: Sample, survey: _Survey) -> Draft:
    topic = sample.topic
    if survey.documents.kinds.total() > survey.avro.total():
        draft = _inferred(topic, survey.documents)
        if registry.versions(subject := value_subject(topic)):
            draft.left_out.append(f"The schema under {subject}, with its constraints: the fields are inferred.")
    elif registry.versions(value_subject(topic)):
        draft = subject_draft(registry, value_subject(topic))
    elif survey.avro:
        ((schema, count),) = survey.avro.most_common(1)
        draft = schema_draft(registry, schema, topic)
        draft.assumed.append(f"The schema is {schema}, which {count:,} of {survey.values:,} records name.")
    else:
        held = "none of its newest records is Avro with a known schema, or a JSON object"
        cause = held if survey.values else "it holds no record with a value"
        raise UsageError(f"{topic} has no schema to import: there is no subject {value_subject(topic)}, and {cause}")
    if sample.compacted:
        (only,) = draft.objects
        setting = Remarked({"property": "gatekeeper.changelog", "value": True}, "The topic is compacted.")
        members = only.pop("properties", [])
        only |= {"customProperties": [*only.get("customProperties", ()), setting], "properties": members}
    return draft


def _inferred(topic: str, documents: Seen) -> Draft:
    left_out: list[str] = []
    if documents.is_map or not (members := properties(documents, left_out)):
        raise UsageError(f"the documents of {topic} have no steady field whose type can be told")
    host = Templated("${KAFKA_BOOTSTRAP_SERVERS}")
    return Draft(
        topic,
        [{"name": topic, "properties": members}],
        {"servers": [{"server": "kafka", "type": "kafka", "host": host, "format": "json"}]},
        left_out,
        [f"Fields and types are those of {documents.kinds.total():,} JSON documents. Other fields pass unchecked."],
    )
