"""A topic's draft from records in memory, and a real registry's API."""

import json
from dataclasses import dataclass
from functools import partial

import fastavro
from confluent_kafka.schema_registry import Schema
from ruamel.yaml import YAML

from gatekeeper.contract.model.contract import Topic
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.formats.records import Records
from gatekeeper.importers.live.topic import sample_draft
from gatekeeper.importers.render import render
from gatekeeper.kafka.sample import Sample, SampledPartition
from gatekeeper.registry.client import Registry
from tests.importers.drafting import standard
from tests.support.contracts import framed, linted
from tests.support.simulation import MINUTE, T0

TOPIC = "orders"


@dataclass
class Imported:
    text: str
    topic: Topic

    @property
    def names(self):
        return [each.record.label for each in self.topic.objects]

    @property
    def proposed(self):
        return {rule.id for rule in self.topic.rules if rule.named}

    @property
    def rejects(self):
        return "which this draft rejects" in self.text

    @property
    def suggested(self):
        """The settings in each object's comment."""
        lines = [line.partition("#")[2] for line in self.text.splitlines() if "#   - {property:" in line]
        return [YAML(typ="safe").load(line)[0]["value"] for line in lines]


class Producers:
    def __init__(self, registry_url):
        self.registry = Registry(registry_url, {})

    def avro(self, subject, schema):
        """Returns a function that encodes a record."""
        self.registry.set_level(subject, "NONE")
        return partial(framed, self.registry.register(subject, json.dumps(schema)), fastavro.parse_schema(schema))

    def json(self, subject, schema):
        self.registry.set_level(subject, "NONE")
        schema_id = self.registry.register(subject, Schema(json.dumps(schema), "JSON"))
        return lambda document: b"\0" + schema_id.to_bytes(4) + json.dumps(document).encode()

    def imported(self, values, keys=None, *, headers=None, compacted=False):
        """A record a minute, in batches of 40. Every draft must be standard, and lint cleanly."""
        records = Records()
        for step, pair in enumerate(zip(values, keys or [None] * len(values), strict=True)):
            value, key = (json.dumps(each).encode() if isinstance(each, dict) else each for each in pair)
            records.append(step, T0 + step * MINUTE, key, value, headers)
        count = len(records)
        batches = [PartitionBatch(0, records.part(at, at + 40), min(count, at + 40)) for at in range(0, count, 40)]
        sample = Sample(TOPIC, {0: SampledPartition(range(count), 0)}, T0 + count * MINUTE, compacted)
        text = render(sample_draft(self.registry, sample, batches, batches))
        standard().validate(YAML(typ="safe").load(text))
        result = linted(text)
        assert [str(finding) for finding in result.findings] == [], text
        return Imported(text, *result.contract.topics)
