"""Protobuf contracts for tests, and records that protoc's own descriptors write."""

import base64
import struct
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from google.type import date_pb2
from grpc_tools.protoc import main

from gatekeeper.formats.supported import writer_schema
from tests.support.contracts import document, prop
from tests.support.simulation import Simulation

SERVERS = [{"server": "main", "type": "kafka", "host": "127.0.0.1:9092", "format": "protobuf"}]
INCLUDES = [Path(str(files("grpc_tools") / "_proto")), Path(date_pb2.__file__).parents[2]]


def hints(**settings):
    """`hints(Number=1)` sets protobufNumber."""
    return [{"property": f"protobuf{name}", "value": value} for name, value in settings.items()]


def field(number, name, logical_type="string", **more):
    """A key that starts with a capital is a hint."""
    own = {key: more.pop(key) for key in list(more) if key[0].isupper()}
    return prop(name, logical_type, customProperties=hints(Number=number, **own), **more)


def enum(number, name, values, **more):
    allowed = [{"value": each} for each in more.pop("allowed", values)]
    return field(number, name, physicalType="enum", enum=allowed, Enum=values, **more)


def contract(*properties, **top):
    return document(*properties, servers=SERVERS, **top)


@cache
def protoc(text, *imports):
    """Every file's descriptor, with this one's last. `imports` are pairs of a name and a text."""
    confluent = FileDescriptorSet(
        file=[FileDescriptorProto.FromString(each.DESCRIPTOR.serialized_pb) for each in (meta_pb2, decimal_pb2)]
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, content in (("main.proto", text), *imports):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(content, encoding="utf-8")
        confluent.file.insert(0, FileDescriptorProto.FromString(FileDescriptorProto.DESCRIPTOR.file.serialized_pb))
        (folder / "in").write_bytes(confluent.SerializeToString())
        arguments = [f"-I{each}" for each in (folder, *INCLUDES)]
        arguments += [f"--descriptor_set_in={folder / 'in'}", f"-o{folder / 'out'}", "--include_imports"]
        assert main(["protoc", *arguments, "main.proto"]) == 0, text
        return list(FileDescriptorSet.FromString((folder / "out").read_bytes()).file)


def as_base64(descriptor):
    return base64.b64encode(descriptor.SerializeToString()).decode()


class Generated:
    """The classes that protoc would generate from the text."""

    def __init__(self, text, *imports):
        self.text, self.pool = text, DescriptorPool()
        for each in protoc(text, *imports):
            self.pool.Add(each)

    def __getitem__(self, full_name):
        return GetMessageClass(self.pool.FindMessageTypeByName(full_name))


def proto3(body, imports=()):
    return 'syntax = "proto3";\n' + "".join(f'import "{each}.proto";\n' for each in imports) + body


def framed(message, schema_id=1, indexes=b"\0"):
    body = message if isinstance(message, bytes) else type(message).SerializePartialToString(message)
    return struct.pack(">bI", 0, schema_id) + indexes + body


def simulated(contract, *texts, is_encrypted=None):
    """The texts are the schemas with the ids 1, 2 and so on."""
    simulation = Simulation(contract)
    simulation.writers = {
        number: writer_schema(number, "PROTOBUF", text, is_encrypted) for number, text in enumerate(texts, 1)
    }
    return simulation
