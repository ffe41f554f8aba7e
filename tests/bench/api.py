"""The Python API, one record at a time, beside confluent-kafka's own serializers, which check no rule."""

import json
import statistics
import time
from functools import partial

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gatekeeper import ContractDeserializer, ContractSerializer, ViolationError, load_contract
from gatekeeper.formats.languages import compiled_schemas
from gatekeeper.formats.protobuf.encoder import ProtobufEncoder
from gatekeeper.governance.lint.linter import lint
from gatekeeper.registry.client import Registry
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from tests.bench.workload import VIOLATING, as_python, orders
from tests.support import protobuf
from tests.support.contracts import JSON_SERVERS

TARGET = 1.5
_ROUNDS_FOR_A_MILLION = 15


def api(rig, records):
    yield from measured(rig.stage.folder, rig.stage.registry_url, 1 + records * _ROUNDS_FOR_A_MILLION // 10**6)


def measured(folder, registry_url, rounds):
    _, file, records = as_python(folder)
    records = [record | {"order_id": f"{number:036}"} for number, record in enumerate(records)]
    for name, rivals in (("Avro", _avro), ("JSON", _json), ("Protobuf", _protobuf)):
        yield from _Race(folder, registry_url, rounds, name, rivals).results(records)
    validate = load_contract(file).validate
    assert [each.row for each in validate(records)] == list(range(VIOLATING))
    valid = records[VIOLATING:]
    assert validate(valid) == []
    costs = [min(_microseconds(validate, [each]) / len(each) for _ in range(rounds)) for each in (valid, records)]
    yield "`validate` of 1,000 records", "{:.0f} µs each if all are valid, and {:.0f} µs if 1% are not".format(*costs)


class _Race:
    def __init__(self, folder, registry_url, rounds, name, rivals):
        self._rounds, self._name, self._rivals = rounds, name, rivals
        self._context = SerializationContext(f"api-{name.lower()}", MessageField.VALUE)
        self._client = partial(SchemaRegistryClient, {"url": registry_url})
        file = folder / f"{self._context.topic}.odcs.yaml"
        file.write_text(json.dumps(_in_format(orders(self._context.topic), name)))
        linted, self._contract = lint(file.read_bytes(), {}), load_contract(file)
        Registrar(Registry(registry_url, {})).register(Submission(linted.contract, linted.source, {}))
        self._topic = linted.contract.topics[0]

    def results(self, records):
        given, their_writer, their_reader, decoder = self._rivals(self._topic, self._client, records)
        ours = (
            ContractSerializer(self._contract, self._client()),
            ContractDeserializer(self._contract, self._client(), deserializer=decoder),
        )
        write, read, their_write, their_read = (
            partial(each, ctx=self._context) for each in (*ours, their_writer, their_reader)
        )
        values = list(map(their_write, given))
        for record, value in zip(given[:VIOLATING], values, strict=False):
            for refuse in (partial(write, record), partial(read, value)):
                with pytest.raises(ViolationError):
                    refuse()
        given, values = given[VIOLATING:], values[VIOLATING:]
        assert list(map(read, values)) == list(map(their_read, values)) == list(map(read, map(write, given)))
        assert self._name != "Avro" or list(map(write, given)) == values
        yield f"`ContractSerializer`, {self._name}", self._compared(write, their_write, given, their_writer)
        yield f"`ContractDeserializer`, {self._name}", self._compared(read, their_read, values, their_reader)

    def _compared(self, ours, theirs, inputs, rival):
        """In turn, so that both meet the machine in the same state."""
        costs = [(_microseconds(ours, inputs), _microseconds(theirs, inputs)) for _ in range(self._rounds)]
        own, their = map(statistics.median, zip(*costs, strict=True))
        ratio = statistics.median(first / second for first, second in costs)
        return (
            f"{own:.1f} µs, and `{type(rival).__name__}` {their:.1f} µs: {ratio:.2f} times, with a target of {TARGET}"
        )


def _microseconds(call, inputs):
    began = time.process_time()
    for each in inputs:
        call(each)
    return (time.process_time() - began) / len(inputs) * 1e6


def _avro(topic, client, records):
    return records, AvroSerializer(client(), compiled_schemas(topic)[0].text), AvroDeserializer(client()), None


def _json(_, client, records):
    """Theirs takes only JSON's own values. It would check each against a JSON Schema, unless told not to."""
    given = [each | {"placed_at": each["placed_at"].isoformat(), "total": float(each["total"])} for each in records]
    schema, conf = '{"title": "Order", "type": "object"}', {"validate": False}
    return given, JSONSerializer(schema, client(), conf=conf), JSONDeserializer(None, None, client(), conf), None


def _protobuf(topic, client, records):
    """Theirs takes only instances of a generated class."""
    order, encoder = protobuf.Generated(compiled_schemas(topic)[0].text)["Parcel"], ProtobufEncoder(topic)
    given = [order.FromString(encoder.encode(each)) for each in records]
    return (
        given,
        ProtobufSerializer(order, client()),
        ProtobufDeserializer(order, None, client()),
        ProtobufDeserializer(order),
    )


def _in_format(contract, name):
    def number(holder):
        for place, each in enumerate(holder.get("items", holder).get("properties", ()), 1):
            each["customProperties"] = protobuf.hints(Number=place)
            number(each)

    if name == "Protobuf":
        number(contract["schema"][0])
    return contract | {"servers": {"Avro": [], "JSON": JSON_SERVERS, "Protobuf": protobuf.SERVERS}[name]}
