"""The contract's `schema` and `servers` to topics with their rules."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.contract import Envelope, SubjectStrategy, Topic
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.findings import Code, error
from gatekeeper.contract.model.names import illegal_topic
from gatekeeper.contract.model.rules import BUILT_IN_RULES, PASSING_SEVERITIES, OnlyWritten, Rule, is_about_topic
from gatekeeper.contract.odcs.custom import read_custom
from gatekeeper.contract.odcs.event_types import as_event_types, event_type_field, scoped
from gatekeeper.contract.odcs.fields.personal import is_marked_personal
from gatekeeper.contract.odcs.fields.properties import Declaration, FieldReader
from gatekeeper.contract.odcs.fields.protobuf_hints import with_protobuf_detail
from gatekeeper.contract.odcs.rules import conditions
from gatekeeper.contract.odcs.rules.conditions import implied_rule
from gatekeeper.contract.odcs.rules.constraints import read_constraints
from gatekeeper.contract.odcs.rules.entries import SchemaObject
from gatekeeper.contract.odcs.rules.quality import read_quality
from gatekeeper.contract.odcs.rules.record_key import record_key_rule
from gatekeeper.contract.odcs.rules.references import relationship
from gatekeeper.contract.odcs.rules.service_levels import ServiceLevel, fields_in, is_shared, service_level_rule
from gatekeeper.contract.odcs.rules.unenforced import element_promises, with_unenforced_parts
from gatekeeper.contract.odcs.servers import server_encoding, server_format, server_topic, split_servers
from gatekeeper.contract.yaml.node import Context, Node


def read_objects(root: Node) -> list[SchemaObject]:
    schema, custom = root["schema"], read_custom(root, "contract", None)
    nodes = schema.mappings("name")
    if not nodes and not (schema.prose() or schema.names()):
        fix = "add an object under schema, with the topic's name and its properties"
        schema.error(Code.MISSING_KEY, "the contract describes no topic", fix)
    servers, other_servers = split_servers(root)
    # A contract for files or tables need not keep to the names that Kafka and Avro allow.
    any_names = bool(other_servers) and not servers
    format_ = server_format(servers)
    objects: list[SchemaObject] = []
    for node in nodes:
        place = (
            node["physicalName"].unless_blank()
            or (server_topic(servers) if len(nodes) == 1 else None)
            or node["name"].unless_blank()
        )
        topic, name = place.name(), node["name"].text()
        if not place:
            node.error(Code.MISSING_KEY, "this object has no name", "add name, set to the topic's name")
        elif topic and not any_names and (illegal := illegal_topic(topic, place.position)):
            root.context.findings.append(illegal)
        is_personal = is_marked_personal(root) or is_marked_personal(node)
        reader = FieldReader(is_avro=format_ == "avro", any_names=any_names, is_personal=is_personal)
        record = reader.record(node, read_custom(node, "object", custom), name or topic)
        record = with_protobuf_detail(record, reader.declarations, format_)
        names = frozenset(filter(None, (topic.lower(), name.lower(), node["id"].prose().lower())))
        objects.append(SchemaObject(topic, format_, servers, names, record, reader.declarations, objects))
    objects[:] = as_event_types(objects)
    for each, node in zip(objects, nodes, strict=True):
        # An event may only say that it happened.
        may_be_empty = node["properties"].is_list and (each.event_type or format_ == "protobuf")
        if not (node["properties"].data() or may_be_empty):
            message = f"{each.record.label or each.topic!r} has no properties"
            node.error(Code.MISSING_KEY, message, "list its fields under properties")
    return objects


def read_topic(owner: SchemaObject, levels: list[ServiceLevel]) -> Topic:
    targets = [(level, field) for level in levels for field in fields_in(owner, level.elements)]
    frequencies = [level.limit_ms for level, _ in targets if level.kind == "frequency"]
    owner = replace(owner, frequency_ms=min(frequencies, default=None))
    key_fields = _primary_key(owner)
    encoding, unenforced = server_encoding(owner.servers, owner.format)
    rules = []
    for field in owner.record.walk():
        declared = owner.declarations[field.path]
        unenforced += element_promises(field, declared)
        if field.path:
            rules += read_constraints(field, declared)
        if key_fields and field is key_fields[0]:
            rules += _primary_key_rule(key_fields, declared)
        rules += read_quality(owner, field)
        rules += [relationship(node, owner, field) for node in declared.node["relationships"].items()]
    rules += record_key_rule(owner)
    shared = [level for level, field in targets if is_shared(owner, level.elements, field)]
    rules += [service_level_rule(level, owner, field) for level, field in targets if field or level not in shared]
    node = owner.declarations[()].node
    rules = [scoped(rule, owner.event_type) for rule in settle_ids(rules, node.context)]
    rules += settle_ids([service_level_rule(level, owner, None) for level in shared], node.context)
    unenforced = [scoped(rule, owner.event_type) for rule in unenforced]
    envelope = _envelope(owner)
    changelog = owner.custom.nearest("gatekeeper.changelog").flag()
    return Topic(
        name=owner.topic,
        format=owner.format,
        record=owner.record,
        rules=settle_ids([*with_unenforced_parts(rules), *unenforced], node.context),
        primary_key=tuple(field.path for field in key_fields),
        changelog=True if envelope is Envelope.DEBEZIUM and changelog is None else changelog,
        is_unique_by_partition=owner.custom.setting("uniqueScope", default=False),
        rejects_unknown_fields=owner.custom.setting("unknownFields", default=False),
        encoding=encoding,
        envelope=envelope,
        subject_strategy=owner.custom.setting("subjectStrategy", SubjectStrategy.TOPIC),
        event_type=owner.event_type,
        event_type_field=event_type_field(owner),
        position=node.position,
    )


def _envelope(owner: SchemaObject) -> Envelope:
    envelope, place = owner.custom.setting("envelope", Envelope.NONE), owner.custom.nearest("gatekeeper.envelope")
    if envelope is Envelope.CONNECT and owner.format != "json":
        message = f"only Connect's JSON converter wraps records in schema and payload, and this is {owner.format}"
        place.error(Code.INVALID_VALUE, message, "remove gatekeeper.envelope, or set format: json on the Kafka server")
    elif envelope is Envelope.DEBEZIUM and owner.format not in ("avro", "json"):
        message = f"Debezium's change events can be read in Avro and JSON, but not in {owner.format}"
        place.error(Code.INVALID_VALUE, message, "remove gatekeeper.envelope, and describe the whole event")
    elif envelope is not Envelope.NONE and (owner.event_type or owner.custom.nearest("gatekeeper.eventTypeField")):
        message = f"event types can't be told apart inside an envelope, as those of {owner.topic} would be"
        place.error(Code.INVALID_VALUE, message, "give each table a topic of its own")
    return envelope


def _primary_key(owner: SchemaObject) -> list[Field]:
    def place(field: Field) -> float:
        stated = owner.declarations[field.path].node["primaryKeyPosition"].parsed(literals.number)
        return float(stated) if stated and stated > 0 else float("inf")

    fields = [each for each in owner.record.walk() if owner.declarations[each.path].node["primaryKey"].flag()]
    return sorted(fields, key=place)


def _primary_key_rule(fields: list[Field], declared: Declaration) -> Iterator[Rule]:
    node = declared.node["primaryKey"]
    if test := conditions.read_test(node, lambda: conditions.key(fields, declared.custom)):
        yield implied_rule(node, fields[0].path if len(fields) == 1 else (), "primaryKey", test, "uniqueness")


def settle_ids(rules: list[Rule], context: Context) -> tuple[Rule, ...]:
    """Rules that say the same thing count once; the others get distinct ids."""
    distinct: dict[object, Rule] = {}
    others = {rule.id for rule in rules if not is_about_topic(rule.test)}
    for index, stated in enumerate(rules):
        # Such a service level's id was once its own affair, so a registered contract may have it twice.
        gives_way = stated.named and stated.id in others and is_about_topic(stated.test)
        rule = replace(stated, id=f"sla.{stated.id}", named=False) if gives_way else stated
        # Whether a reference is enforced is only settled by `register`, and its id must not depend on that.
        is_own = isinstance(rule.test, OnlyWritten) or rule.foreign_key
        meaning = index if is_own else (rule.test, rule.severity in PASSING_SEVERITIES)
        # A later one is a `quality` entry, which may say more about itself.
        first = distinct.get(meaning, rule)
        namer = rule if rule.named and not first.named else first
        distinct[meaning] = replace(
            rule,
            unenforced_parts=rule.unenforced_parts or first.unenforced_parts,
            id=namer.id,
            named=namer.named,
            position=namer.position,
        )
    taken = set(BUILT_IN_RULES)
    for rule in (each for each in distinct.values() if each.named):
        if rule.id in taken:
            message = f"the rule id {rule.id!r} is already in use, by another rule or a built-in one"
            context.findings.append(error(rule.position, Code.DUPLICATE_NAME, message, "choose another id"))
        taken.add(rule.id)
    clashes: Counter[str] = Counter()
    settled = []
    for rule in distinct.values():
        name = rule.id
        while not rule.named and name in taken:
            clashes[rule.id] += 1
            name = f"{rule.id}.{clashes[rule.id] + 1}"
        taken.add(name)
        settled.append(replace(rule, id=name))
    return tuple(settled)
