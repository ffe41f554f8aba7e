"""What goes before a Protobuf record's bytes: its schema's id in the registry, and its message's indexes.

confluent-kafka's own serializer looks a schema up as a descriptor, which not every registry matches with its text.
"""

import struct
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from gatekeeper.api.contract import ContractError
from gatekeeper.contract.model.contract import Topic
from gatekeeper.formats.event_types import named_object
from gatekeeper.formats.languages import CompiledSchema
from gatekeeper.formats.protobuf.fit import misfits
from gatekeeper.formats.protobuf.references import bundled
from gatekeeper.formats.protobuf.schema.compiler import message_name
from gatekeeper.formats.protobuf.writer import parse_writer
from gatekeeper.registry.encryption import encrypted_fields, encrypts_payload

_USE_LATEST = "use.latest.version"


class ProtobufFraming:
    def __init__(
        self, registry: SchemaRegistryClient, schema: CompiledSchema, chosen: Topic, conf: Mapping[str, Any]
    ) -> None:
        if unknown := [name for name in conf if name != _USE_LATEST]:
            raise ContractError(f"a Protobuf topic's serializer takes only {_USE_LATEST} in conf, and not {unknown[0]}")
        self._registry, self._schema, self._chosen = registry, schema, chosen
        self._uses_latest = bool(conf.get(_USE_LATEST))

    @cached_property
    def prefix(self) -> bytes:
        """Asks the registry until it has answered once. Raises SchemaRegistryError or ContractError."""
        subject, text = self._schema.subject, self._schema.text
        if self._uses_latest:
            found = self._registry.get_latest_version(subject)
            text = bundled(found.schema.schema_str or "", self._imports(found.schema))
        else:
            found = self._registry.lookup_schema(subject, Schema(text, "PROTOBUF"))
        if encrypted_fields(found.schema) or encrypts_payload(found.schema):
            raise ContractError(f"{subject} asks for encryption, which only confluent-kafka's own serializer does")
        try:
            return struct.pack(">bI", 0, found.schema_id) + self._indexes(text)
        except ValueError as fault:
            raise ContractError(f"the schema of {subject} can't hold these records: {fault}") from None

    def _indexes(self, text: str) -> bytes:
        writer, shared, chosen = parse_writer(text), self._schema.contents, self._chosen
        found = [each for each in writer.branches if named_object(shared, each) is chosen]
        if chosen.event_type and not found:
            raise ValueError(f"none of its messages would be taken for {chosen.event_type}")
        own = message_name(shared, chosen)
        branch = min(found, key=lambda each: each.full_name != own, default=writer.branches[0])
        for _, why in misfits(self._chosen, branch.parsed.descriptor):
            raise ValueError(why)
        return bytes(writer.parsed.prefix(branch.parsed.descriptor))

    def _imports(self, schema: Schema) -> dict[str, str]:
        found: dict[str, str] = {}
        pending = list(schema.references or ())
        while pending:
            if (name := (reference := pending.pop()).name or "") not in found:
                imported = self._registry.get_version(reference.subject or "", reference.version or 0, deleted=True)
                found[name] = imported.schema.schema_str or ""
                pending += imported.schema.references or ()
        return found
