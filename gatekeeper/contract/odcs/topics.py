"""The contract's `schema` and `servers` to topics with their rules."""

from collections import Counter
from dataclasses import dataclass, replace

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.findings import Code, NotEnforceableError, error
from gatekeeper.contract.model.names import illegal_topic
from gatekeeper.contract.model.rules import BUILT_IN_RULES, PASSING_SEVERITIES, OnlyWritten, Rule, Test
from gatekeeper.contract.odcs.custom import CustomProperties, read_custom, rejects
from gatekeeper.contract.odcs.fields.personal import is_marked_personal
from gatekeeper.contract.odcs.fields.properties import Declaration, FieldReader
from gatekeeper.contract.odcs.rules import conditions
from gatekeeper.contract.odcs.rules.conditions import implied_rule, not_runnable
from gatekeeper.contract.odcs.rules.constraints import horizon_ms, read_constraints
from gatekeeper.contract.odcs.rules.entries import Scope
from gatekeeper.contract.odcs.rules.quality import read_quality
from gatekeeper.contract.odcs.rules.references import References, SchemaObject
from gatekeeper.contract.odcs.rules.service_levels import ServiceLevel, service_level_rule
from gatekeeper.contract.odcs.rules.unenforced import element_promises, with_unenforced_parts
from gatekeeper.contract.odcs.servers import (
    has_only_other_servers,
    kafka_servers,
    server_encoding,
    server_format,
    server_topic,
)
from gatekeeper.contract.yaml.node import Context, Node


@dataclass(frozen=True)
class TopicShape:
    """An object whose fields are read, and whose rules are not yet."""

    topic: str
    format: str
    servers: list[Node]
    scope: Scope
    declarations: dict[Path, Declaration]

    @property
    def custom(self) -> CustomProperties:
        return self.declarations[()].custom


def read_shapes(root: Node, custom: CustomProperties) -> list[TopicShape]:
    objects = root["schema"].mappings("name")
    if not objects and not (root["schema"].prose() or root["schema"].names()):
        root["schema"].error(
            Code.MISSING_KEY,
            "the contract describes no topic",
            "add an object under schema, with the topic's name and its properties",
        )
    servers, any_names = kafka_servers(root), has_only_other_servers(root)
    format_ = server_format(servers)
    shapes: dict[str, TopicShape] = {}
    references = References([])
    for node in objects:
        place = (
            node["physicalName"].unless_blank()
            or (server_topic(servers) if len(objects) == 1 else None)
            or node["name"].unless_blank()
        )
        topic, name = place.name(), node["name"].text()
        if not place:
            node.error(Code.MISSING_KEY, "this object has no name", "add name, set to the topic's name")
        elif topic and not any_names and (illegal := illegal_topic(topic, place.position)):
            root.context.findings.append(illegal)
        elif topic in shapes:
            place.error(
                Code.DUPLICATE_NAME, f"two objects describe the topic {topic!r}", "give one another physicalName"
            )
        if not node["properties"].data():
            node.error(Code.MISSING_KEY, f"{name or topic!r} has no properties", "list its fields under properties")
        reader = FieldReader(
            is_avro=format_ == "avro",
            any_names=any_names,
            is_personal=is_marked_personal(root) or is_marked_personal(node),
        )
        record = reader.record(node, read_custom(node, "object", custom), name or topic)
        names = frozenset(filter(None, (topic.lower(), name.lower(), node["id"].prose().lower())))
        references.objects.append(SchemaObject(topic, names, record, reader.declarations))
        shapes[topic] = TopicShape(topic, format_, servers, Scope(record, names, references), reader.declarations)
    return list(shapes.values())


def read_topic(shape: TopicShape, scopes: list[Scope], levels: list[ServiceLevel]) -> Topic:
    targets = [(level, field) for level in levels for field in level.fields_in(shape.scope, scopes)]
    frequencies = [level.limit_ms for level, _ in targets if level.kind == "frequency"]
    scope = replace(shape.scope, frequency_ms=min(frequencies, default=None))
    key_fields = _primary_key(shape)
    encoding, unenforced = server_encoding(shape.servers, shape.format)
    rules = []
    for field in scope.record.walk():
        declared = shape.declarations[field.path]
        unenforced += element_promises(field, declared)
        if field.path:
            rules += read_constraints(field, declared)
        if key_fields and field is key_fields[0]:
            rules.append(_primary_key_rule(key_fields, declared))
        rules += read_quality(scope, field, declared)
        for node in declared.node["relationships"].items():
            written = scope.references.relationship(node, scope.record, field)
            rules.append(implied_rule(node, field.path, "relationship", written, "consistency"))
    rules += [service_level_rule(level, scope, field, shape.custom) for level, field in targets]
    node = shape.declarations[()].node
    return Topic(
        name=shape.topic,
        format=shape.format,
        record=scope.record,
        rules=settle_ids([*with_unenforced_parts(settle_ids(rules, node.context)), *unenforced], node.context),
        primary_key=tuple(field.path for field in key_fields),
        changelog=shape.custom.nearest("gatekeeper.changelog").flag(),
        rejects_unknown_fields=shape.custom.setting("unknownFields", rejects, default=False),
        encoding=encoding,
        position=node.position,
    )


def _primary_key(shape: TopicShape) -> list[Field]:
    def place(field: Field) -> float:
        stated = shape.declarations[field.path].node["primaryKeyPosition"].parsed(literals.number)
        return float(stated) if stated and stated > 0 else float("inf")

    fields = [each for each in shape.scope.record.walk() if shape.declarations[each.path].node["primaryKey"].flag()]
    return sorted(fields, key=place)


def _primary_key_rule(fields: list[Field], declared: Declaration) -> Rule:
    node = declared.node["primaryKey"]
    test: Test
    try:
        test = conditions.key(fields, horizon_ms(declared.custom))
    except NotEnforceableError as reason:
        test = not_runnable(node, reason)
    return implied_rule(node, fields[0].path if len(fields) == 1 else (), "primaryKey", test, "uniqueness")


def settle_ids(rules: list[Rule], context: Context) -> tuple[Rule, ...]:
    """Rules that say the same thing count once; the others get distinct ids."""
    distinct: dict[object, Rule] = {}
    for index, rule in enumerate(rules):
        meaning = index if isinstance(rule.test, OnlyWritten) else (rule.test, rule.severity in PASSING_SEVERITIES)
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
