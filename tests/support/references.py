"""Orders that name customers, and a parent topic that is read without Kafka."""

import json
import uuid

import fastavro

from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.references import resolved
from gatekeeper.engine.references.orphans import Parents
from gatekeeper.engine.references.parent_records import ParentDecoder
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.records import Records
from gatekeeper.keystore.parents import ParentKeys
from gatekeeper.parents.loader import ParentLoader
from gatekeeper.parents.survey import ParentTopic
from tests.support.contracts import document, framed, model, prop
from tests.support.simulation import T0, Simulation, avro_writer, key_store

ID = prop("id", primaryKey=True)


def customers(*properties, topic="customers", **more):
    contract = document(*(properties or [ID]), topic=topic, **more)
    contract["schema"][0]["name"] = "Customer"
    return contract


def orders(parent="customers", *, topic="orders", grace=None, **more):
    customer = prop("customer", relationships=[{"to": f"{parent}#Customer.id"}])
    return document(customer, topic=topic, settings={"referenceGrace": grace} if grace else None, **more)


class Shop:
    """The children go through `simulation`. The parents are in one partition, unless another is named."""

    def __init__(self, parent=None, child=None, *, older=(), **config):
        versions = [model(each) for each in (parent or customers(), *older)]
        contract = resolved(model(child or orders()), lambda _: versions)
        self.simulation = Simulation(Major(contract, contract.topics[0], frozenset({1})))
        (self.target,) = self.simulation.rulebook.targets
        self.topics = [each.topic(self.target.topic) for each in versions]
        self.config = {"cleanup.policy": "delete"} | {name.replace("_", "."): value for name, value in config.items()}
        self.name, self.writers, self._schemas = uuid.uuid4().hex, {}, {}
        self.keys = ParentKeys(key_store().database, self.name)
        self.is_behind = True

    def restart(self):
        self.keys = ParentKeys(key_store().database, self.name)
        self.keys.warm_up()

    def encode(self, record, version=0):
        topic = self.topics[version]
        if topic.format == "json":
            return json.dumps(record).encode()
        if version not in self._schemas:
            schema = avro_schema(topic)
            self._schemas[version], self.writers[100 + version] = fastavro.parse_schema(schema), avro_writer(schema)
        return framed(100 + version, self._schemas[version], record)

    def put(self, *log, partition=0, skipped=0):
        """Takes (Kafka key, value) pairs, or triples with a time. `skipped` offsets come before them."""
        records, first = Records(), self.keys.log.positions.get(partition, 0) + skipped
        for offset, (key, value, *time) in enumerate(log, first):
            body = self.encode(value) if isinstance(value, dict) else value
            records.append(offset, time[0] if time else T0, key and key.encode(), body, None)
        loader = ParentLoader(self.keys, ParentDecoder(self.target, self.topics), lambda: self.simulation.now)
        topic = ParentTopic("", {}, self.config)
        loader.load(topic, partition, records, first + len(log), self.writers, is_behind=self.is_behind)

    def fates(self, *children, at=T0):
        """Each child alone: `passes`, `orphan` or `unverified`. A bare value stands for its customer."""
        self.simulation.parents = {self.target: Parents(self.keys, self.keys.log.erasure.unprovable_until_ms)}
        found = []
        for child in children:
            (broken,) = self.simulation.broken(child if isinstance(child, dict) else {"customer": child}, at=at)
            found.append("orphan" if broken else "unverified" if self.simulation.result.unverified else "passes")
        return found
