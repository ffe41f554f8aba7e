"""Whether a topic compiles to a `.proto` that protoc accepts."""

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Kind
from gatekeeper.contract.model.findings import Code, Finding, error
from gatekeeper.formats.protobuf.fit import misfits
from gatekeeper.formats.protobuf.schema.compiler import CompiledProto, enum_values, json_name, message_name
from gatekeeper.formats.protobuf.schema.loader import load_schema


def protobuf_errors(topic: Topic) -> list[Finding]:
    """For a whole Kafka topic, with all its event types."""
    compiled = CompiledProto(topic, docs=False)
    if found := compiled.faults or _name_clashes(compiled.records):
        return found
    try:
        schema = load_schema(compiled.text)
    except ValueError as fault:
        return [error(topic.position, Code.INVALID_SCHEMA, f"the compiled schema can't be used: {fault}")]
    # Only a built-in message can differ from its description.
    return [
        error(each.position, Code.INVALID_SCHEMA, f"a built-in type is not as described: {why}", "correct the property")
        for each in topic.objects
        for _, why in misfits(each, schema.message(message_name(topic, each)))
    ]


def _name_clashes(records: list[Field]) -> list[Finding]:
    """An enum's values share the scope around it, and protoc takes `a_b` and `aB` for one field."""
    found = []
    owners: dict[tuple[str, str], str] = {}
    for field in (each for record in records for each in record.walk()):
        name = field.protobuf.type
        for value, _ in enum_values(field) if field.type.kind is Kind.ENUM else ():
            if (owner := owners.setdefault((name.rpartition(".")[0], value), name)) != name:
                message = f"the enums {owner} and {name} both have the value {value}, and Protobuf gives them one scope"
                fix = "rename the value, or put one enum in a message of its own with protobufType: Holder.Name"
                found.append(error(field.position, Code.DUPLICATE_NAME, message, fix))
        spellings: dict[str, Field] = {}
        for child in field.children:
            if (other := spellings.setdefault(json_name(child.name), child)) is not child:
                message = f"{other.name} and {child.name} have the same name in Protobuf's JSON, which protoc refuses"
                found.append(error(child.position, Code.DUPLICATE_NAME, message, "set another physicalName"))
    return found
