"""The Python API, one record at a time, beside confluent-kafka's own serializers, which check no rule."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gatekeeper import ContractDeserializer, ContractSerializer, ViolationError, load_contract
from gatekeeper.formats.languages import compiled_schemas
from gatekeeper.formats.protobuf.encoder import ProtobufEncoder
from tests.bench.spellings import AVRO, JSON, PROTOBUF
from tests.bench.workload import VIOLATING, as_python, orders
from tests.support.contracts import model
from tests.support.protobuf import Generated

TARGET = 1.5
_RECORDS_FOR_A_ROUND = 50_000


class Rivals(NamedTuple):
    given: list
    """The orders, as both serializers are given them."""
    serializer: Callable
    deserializers: dict
    """By title."""
    decoder: Callable | None = None
    """What ContractDeserializer needs in order to give the same values."""
    as_ours: Callable = bytes
    """Takes their bytes, and gives those that ContractSerializer must write."""


def api(rig, count):
    _, file, records = as_python(rig.stage.folder)
    records = [record | {"order_id": f"{number:036}"} for number, record in enumerate(records)]
    rounds = 1 + count // _RECORDS_FOR_A_ROUND
    for name, spelling, rivals in (("Avro", AVRO, _avro), ("JSON", JSON, _json), ("Protobuf", PROTOBUF, _protobuf)):
        contract = spelling.contract(orders(f"api-{name.lower()}"))
        for title, result in _race(rig.stage, contract, partial(rivals, records), rounds):
            yield f"{title}, {name}", result
    validate, valid = load_contract(file).validate, records[VIOLATING:]
    assert ([each.row for each in validate(records)], validate(valid)) == (list(range(VIOLATING)), [])
    costs = (_microseconds(validate, [each] * rounds) / len(each) for each in (valid, records))
    yield "`validate` of 1,000 records", "{:.0f} µs each if all are valid, and {:.0f} µs if 1% are not".format(*costs)


def _race(stage, contract, make_rivals, rounds):
    stage.register(contract)
    (file := stage.folder / "api.odcs.yaml").write_text(json.dumps(contract))
    (topic,), client = model(contract).topics, partial(SchemaRegistryClient, {"url": stage.registry_url})
    loaded, rivals = load_contract(file), make_rivals(topic, client)

    def in_context(call):
        return partial(call, ctx=SerializationContext(topic.name, MessageField.VALUE))

    write, their_write = in_context(ContractSerializer(loaded, client())), in_context(rivals.serializer)
    read = in_context(ContractDeserializer(loaded, client(), deserializer=rivals.decoder))
    faulty, given = rivals.given[:VIOLATING], rivals.given[VIOLATING:]
    values, own = list(map(their_write, given)), list(map(write, given))
    assert own == list(map(rivals.as_ours, values))
    yield "`ContractSerializer`", _compared(write, their_write, given, rounds, f"`{type(rivals.serializer).__name__}`")
    for title, their_read in rivals.deserializers.items():
        assert list(map(read, values)) == list(map(in_context(their_read), values))
        yield "`ContractDeserializer`", _compared(read, in_context(their_read), values, rounds, title)
    refusals = [*(partial(write, each) for each in faulty), *(partial(read, their_write(each)) for each in faulty)]
    _, cost = (_microseconds(partial(pytest.raises, ViolationError), refusals) for _ in range(2))
    yield "Refusing a record", f"{cost:,.0f} µs"


def _compared(ours, theirs, inputs, rounds, rival):
    """In turn, so that both meet the machine in the same state."""
    costs = [(_microseconds(ours, inputs), _microseconds(theirs, inputs)) for _ in range(rounds)]
    own, their = map(statistics.median, zip(*costs, strict=True))
    ratio = statistics.median(first / second for first, second in costs)
    return f"{own:.1f} µs, against {their:.1f} for {rival}: {ratio:.2f} times, with a target of {TARGET}"


def _microseconds(call, inputs):
    began = time.process_time()
    for each in inputs:
        call(each)
    return (time.process_time() - began) / len(inputs) * 1e6


def _avro(records, topic, client):
    serializer = AvroSerializer(client(), compiled_schemas(topic)[0].text)
    return Rivals(records, serializer, {"`AvroDeserializer`": AvroDeserializer(client())})


def _json(records, _, client):
    """Theirs takes only JSON's own values. It would check each against a JSON Schema, unless told not to."""
    given = [each | {"placed_at": each["placed_at"].isoformat(), "total": float(each["total"])} for each in records]
    schema, conf = '{"title": "Order", "type": "object"}', {"validate": False}
    deserializer = JSONDeserializer(None, schema_registry_client=client(), conf=conf)
    serializer = JSONSerializer(schema, client(), conf=conf)
    return Rivals(given, serializer, {"`JSONDeserializer`": deserializer}, None, lambda it: it[5:].replace(b" ", b""))


def _protobuf(records, topic, client):
    """Theirs takes only instances of a generated class. With no registry, it never looks at the writer's schema."""
    order, encoder = Generated(compiled_schemas(topic)[0].text)["Parcel"], ProtobufEncoder(topic)
    deserializers = {
        "`ProtobufDeserializer` with a registry": ProtobufDeserializer(order, schema_registry_client=client()),
        "`ProtobufDeserializer` without one": ProtobufDeserializer(order),
    }
    given = [order.FromString(encoder.encode(each)) for each in records]
    # Theirs registers the schema in a form of its own, with another id.
    frame = b"\0" + client().get_latest_version(f"{topic.name}-value").schema_id.to_bytes(4)
    serializer = ProtobufSerializer(order, client())
    return Rivals(given, serializer, deserializers, ProtobufDeserializer(order), lambda value: frame + value[5:])
