"""A live topic to a draft: its schema, and rules proposed from its newest records."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from gatekeeper.backtest.run import Backtest
from gatekeeper.backtest.score import Score
from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.classification import classified, root
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import Writers
from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.writer import WriterType
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.records import Records, SchemaRef
from gatekeeper.governance.lint.linter import lint
from gatekeeper.importers.avro.subject import schema_draft, subject_draft
from gatekeeper.importers.draft import Draft, Remarked, Templated
from gatekeeper.importers.live.freshness import freshness
from gatekeeper.importers.live.inference import Seen, properties
from gatekeeper.importers.live.profile import Profile
from gatekeeper.importers.live.proposals import MIN_VALUES, Proposer
from gatekeeper.importers.render import render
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
            if isinstance(writers.get(schema), WriterType):
                self.avro[schema] += 1
                continue
            with suppress(ValueError):  # The trial of the draft counts it, and says why.
                if isinstance(document := parse_document(value[start:]), dict):
                    self.documents.add(document)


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
    sampler, terms = Sampler(clients, settings), ContractLookup(registry, topic)
    versions = terms.versions()
    survey = _Survey(documents=Seen(root(versions)))
    sample = sampler.find(topic, limit=limit or DEFAULT_LIMIT)
    # It is read twice: first for its schema, then by that schema.
    for batch in sampler.read(sample, lambda done, total: progress(done, 2 * total)):
        for piece in batch:
            survey.add(piece.records, terms.writers(piece.records.schemas))
    draft = _schema_draft(registry, sample, survey)
    if not (contract := lint(render(draft).encode(), {}).contract):
        draft.left_out.append("Rules: none was proposed, as the schema's own draft has errors.")
        return draft
    (stated,) = contract.topics
    model = classified(stated, [*versions, ("", stated)])
    profile, trial = Profile(model), _trial(contract, model, sample, settings)
    for batch in sampler.read(sample, lambda done, total: progress(total + done, 2 * total)):
        writers = terms.writers(schema for piece in batch for schema in piece.records.schemas)
        trial.add(batch, writers, sample.taken_ms)
        for piece in batch:
            profile.add(piece.partition, piece.records, writers)
    draft.left_out += _rejections(trial.score, survey.values)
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
        cause = f"the sample has {profile.records:,} readable record(s){needed}"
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


def _trial(contract: DataContract, model: Topic, sample: Sample, settings: ServiceSettings) -> Backtest:
    return Backtest(
        Rulebook([Major(contract, model)], compacted=sample.compacted), sample, settings.max_remembered_keys
    )


def _rejections(score: Score, values: int) -> Iterator[str]:
    for rule, found in score.rules.items():
        for first in found.examples[:1]:
            # Not its message, which may quote the record.
            yield (
                f"{found.violations:,} of {values:,} records, which this draft rejects as `{rule}`. "
                f"One is at partition {first.partition}, offset {first.offset}; `backtest` says why."
            )
