"""Whether a topic compiles to a schema that Avro's libraries accept, and where the fault lies if not."""

import json

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Kind
from gatekeeper.contract.model.findings import Code, Finding, error
from gatekeeper.formats.avro.schema.compatibility import refusal
from gatekeeper.formats.avro.schema.compiler import Compiled, illegal_names, schema_text
from gatekeeper.formats.avro.schema.types import holds


def schema_errors(topic: Topic) -> list[Finding]:
    compiled = Compiled(topic.record)
    if compiled.faults or not topic.uses_avro or any(illegal_names(topic)):
        return compiled.faults
    try:
        cause = refusal(schema_text(topic))
        # Defaults can only be checked against types that are sound.
        found = (_opaque_errors(topic, compiled) if cause else []) or _default_errors(topic, compiled)
    except RecursionError:
        cause, found = "its types nest too deeply", []
    if cause and not found:
        return [error(topic.position, Code.INVALID_SCHEMA, f"the compiled schema is not valid Avro: {cause}")]
    return found


def _opaque_errors(topic: Topic, compiled: Compiled) -> list[Finding]:
    """The first only, as every field that uses the faulty type would repeat it."""
    for field in topic.record.walk():
        if field.type.kind is Kind.OPAQUE and (cause := refusal(json.dumps(compiled.standalone(field.path)))):
            message = f"avroSchema is not valid Avro: {cause}"
            return [error(field.avro.positions["avroSchema"], Code.INVALID_SCHEMA, message, "correct it")]
    return []


def _default_errors(topic: Topic, compiled: Compiled) -> list[Finding]:
    message = "the default in avroFieldAttributes doesn't fit the property's type"
    return [
        error(field.avro.positions["avroFieldAttributes"], Code.INVALID_DEFAULT, message, "write it as an .avsc would")
        for field in topic.record.walk()
        if "default" in field.avro.field_attributes
        and not holds(compiled.types[field.path], field.avro.field_attributes["default"], compiled.definitions)
    ]
