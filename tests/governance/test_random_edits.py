"""Contracts edited at random: whatever is called a minor or a patch breaks no schema and no record."""

import copy
import json
import random
import subprocess
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import avro.schema
import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Kind
from gatekeeper.contract.model.rules import Check
from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.engine.plan import Plan
from gatekeeper.formats.avro.decoder import AvroReader
from gatekeeper.formats.avro.fit import misfits
from gatekeeper.formats.avro.schema.compiler import avro_schema, same_wire_shape
from gatekeeper.formats.avro.writer import own_shape
from gatekeeper.formats.records import Records
from gatekeeper.governance.changes import Bump, required_bump
from gatekeeper.governance.diff.contracts import diff
from tests.support.contracts import document, framed
from tests.support.tools import classpath, java

pytestmark = pytest.mark.slow

CONTRACTS, EDITS = 60, 8
# Few values, close to the limits, so that a record often stands on either side of a rule.
TEXTS, NUMBERS = ["a", "b", "ab", "abc"], [0, 1, 2, 3, 4]
NUMBER_OPTIONS = {"minimum": [0, 1, 2], "maximum": [2, 3, 4], "exclusiveMaximum": [3, 4], "multipleOf": [1, 2]}
OPTIONS = {
    "string": {"minLength": [1, 2], "maxLength": [2, 3], "pattern": ["^a", "b"]},
    "integer": NUMBER_OPTIONS,
    "number": NUMBER_OPTIONS,
    "array": {"minItems": [0, 1], "maxItems": [1, 2]},
    "map": {"maxProperties": [1, 2]},
    "object": {"minProperties": [1, 2], "maxProperties": [2, 3]},
}
PHYSICAL = {
    "string": ["string", "enum"],
    "integer": ["int", "long"],
    "number": ["double", "decimal(5,1)", "decimal(5,2)"],
}
PREDICATES = ["{} IS NULL", "{} IS NOT NULL", "{} = {}", "{} IS NULL AND {} IS NOT NULL", "NOT ({} = {}) OR {} IS NULL"]


def random_field(rng, depth):
    kind = rng.choice([*PHYSICAL, *(["object", "array", "map"] if depth else [])])
    field = {"name": f"f{rng.randrange(10**6)}", "logicalType": kind, "required": rng.random() < 0.4}
    if kind == "object":
        field["properties"] = [random_field(rng, depth - 1) for _ in range(2)]
    elif kind == "array":
        field["items"] = random_field(rng, depth - 1)
    elif kind == "map":
        field["map"] = {"value": random_field(rng, depth - 1)}
    for edit in (set_option, set_physical_type, set_values, set_default, set_quality):
        if rng.random() < 0.3:
            edit(rng, field)
    return field


def set_option(rng, field):
    options, choices = field.setdefault("logicalTypeOptions", {}), OPTIONS[field["logicalType"]]
    name = rng.choice(list(options if options and rng.random() < 0.8 else choices))
    options[name] = rng.choice(choices[name])


def set_physical_type(rng, field):
    if field["logicalType"] in PHYSICAL:
        field["physicalType"] = rng.choice(PHYSICAL[field["logicalType"]])


def set_values(rng, field):
    if field["logicalType"] == "string":
        field["enum"] = rng.sample(TEXTS, 3)


def set_default(rng, field):
    if values := {"string": TEXTS, "integer": NUMBERS}.get(field["logicalType"]):
        field["customProperties"] = [{"property": "avroDefault", "value": rng.choice(values)}]


def set_quality(rng, field):
    limit = rng.choice([{"mustBe": 0}, {"mustBeLessThan": 5}, {"mustBeLessThan": 9}])
    field["quality"] = [{"metric": "nullValues", "severity": rng.choice(["error", "warning"]), **limit}]


def drop_something(rng, field):
    field.pop(rng.choice(["logicalTypeOptions", "quality", "enum", "customProperties"]), None)


def flip_required(rng, field):
    field["required"] = not field["required"]


def describe(rng, field):
    field["description"] = rng.choice(TEXTS)


def rename(rng, field):
    field["name"] += "x"


def add_field(rng, record):
    record["properties"].insert(rng.randrange(3), random_field(rng, 1))


def remove_field(rng, record):
    record["properties"].pop()


def reorder(rng, record):
    record["properties"].reverse()


def add_field_and_sql(rng, root):
    added = {"name": f"g{rng.randrange(10**6)}", "logicalType": rng.choice(["string", "integer"]), "required": False}
    if rng.random() < 0.4:
        set_default(rng, added)
    root["properties"].append(added)
    names = [each["name"] for each in root["properties"] if each["logicalType"] == added["logicalType"]]
    predicate = rng.choice(PREDICATES).format(added["name"], *rng.choices(names, k=2))
    root["quality"].append({"type": "sql", "query": f"SELECT COUNT(*) FROM {{object}} WHERE {predicate}", "mustBe": 0})


FIELD_EDITS = [*[set_option] * 4, set_physical_type, set_values, set_default, set_quality, drop_something]
FIELD_EDITS += [flip_required, describe, rename]


def descendants(node):
    for child in filter(None, [*node.get("properties", []), node.get("items"), node.get("map", {}).get("value")]):
        yield child
        yield from descendants(child)


def edit_once(rng, root):
    fields, luck = list(descendants(root)), rng.random()
    if luck < 0.1:
        add_field_and_sql(rng, root)
    elif luck < 0.4:
        record = rng.choice([root, *(each for each in fields if each.get("properties"))])
        rng.choice([add_field, add_field, add_field, remove_field, reorder])(rng, record)
    else:
        rng.choice(FIELD_EDITS)(rng, rng.choice(fields))


def random_value(rng, field):
    if not field.required and rng.random() < 0.3:
        return None
    match field.type.kind:
        case Kind.RECORD:
            return {child.name: random_value(rng, child) for child in field.children}
        case Kind.ARRAY:
            return [random_value(rng, field.children[0]) for _ in range(rng.randrange(3))]
        case Kind.MAP:
            return {key: random_value(rng, field.children[1]) for key in TEXTS[: rng.randrange(3)]}
        case Kind.STRING | Kind.ENUM:
            return rng.choice(field.type.symbols or TEXTS)
        case Kind.DECIMAL:
            return Decimal(rng.choice(NUMBERS))
    return rng.choice(NUMBERS)


class Pair(NamedTuple):
    seed: int
    old: Topic
    new: Topic
    bump: Bump
    codes: set[str]


def read(contract):
    return read_contract(json.dumps(contract), {}).contract


@pytest.fixture(scope="module")
def pairs():
    found = []
    for contract_seed in range(CONTRACTS):
        rng = random.Random(contract_seed)
        before = document(*(random_field(rng, depth) for depth in (0, 1, 2)))
        old = read(before)
        for seed in range(contract_seed * EDITS, (contract_seed + 1) * EDITS) if old else ():
            after = copy.deepcopy(before)
            for _ in range(rng.choice([1, 1, 2])):
                edit_once(rng, after["schema"][0])
            if after != before and (new := read(after)):
                changes = diff(old, new)
                codes = {change.code.name for change in changes}
                found.append(Pair(seed, old.topics[0], new.topics[0], required_bump(changes), codes))
    return found


def is_full_compatible(pair):
    old, new = (avro.schema.parse(json.dumps(avro_schema(topic))) for topic in (pair.old, pair.new))
    results = (ReaderWriterCompatibilityChecker().get_compatibility(*each) for each in ((old, new), (new, old)))
    return all(result.compatibility is SchemaCompatibilityType.compatible for result in results)


def valid_rows(topic, writer, records):
    if misfits(topic, writer):
        return set()
    rules = [rule for rule in topic.rules if rule.blocks and isinstance(rule.test, Check)]
    inspection = Plan(AvroReader(topic, writer), rules, {}).run(records, list(range(len(records))), now_ms=0)
    return set(inspection.rows) - {inspection.rows[place] for _, places in inspection.failures for place in places}


def valid_before_and_after(pair):
    rng, records, schema = random.Random(pair.seed), Records(), avro_schema(pair.old)
    for offset in range(40):
        records.append(offset, 0, None, framed(1, schema, random_value(rng, pair.old.record)), None)
    return [valid_rows(topic, own_shape(pair.old), records) for topic in (pair.old, pair.new)]


def test_every_bump_occurs_and_none_rests_on_the_fallback_to_avros_checker(pairs):
    counts = Counter(pair.bump for pair in pairs)
    assert min(counts[bump] for bump in (Bump.PATCH, Bump.MINOR, Bump.MAJOR)) >= 15
    assert [pair.seed for pair in pairs if "SCHEMA_INCOMPATIBLE" in pair.codes] == []


def test_a_minor_is_full_compatible_and_a_patch_keeps_the_wire_shape(pairs):
    assert [pair.seed for pair in pairs if pair.bump < Bump.MAJOR and not is_full_compatible(pair)] == []
    assert [pair.seed for pair in pairs if pair.bump < Bump.MINOR and not same_wire_shape(pair.old, pair.new)] == []


def test_only_a_major_rejects_a_record_that_was_valid(pairs):
    tried, broken = 0, Counter()
    for pair in pairs:
        if pair.bump < Bump.MAJOR or pair.seed % 3 == 0:
            before, after = valid_before_and_after(pair)
            assert before <= after or pair.bump is Bump.MAJOR, f"seed {pair.seed}: {pair.codes}"
            tried += len(before) * (pair.bump < Bump.MAJOR)
            broken.update(pair.codes if before - after else ())
    assert tried > 2000
    assert broken["RULE_ADDED"] >= 3, "the records must be able to show a break"


def test_java_agrees(pairs):
    sample = [pair for pair in pairs if not same_wire_shape(pair.old, pair.new)]
    lines = ["\t".join(json.dumps(avro_schema(topic)) for topic in (pair.old, pair.new)) for pair in sample]
    source = Path(__file__).with_name("FullCompatibility.java")
    command = [java(), "-XX:TieredStopAtLevel=1", "-cp", classpath("org.apache.avro:avro:1.12.2"), source]
    answers = subprocess.check_output(command, input="\n".join(lines), text=True).split()
    verdicts = Counter((pair.bump, answer) for pair, answer in zip(sample, answers, strict=True))
    assert {bump for bump, answer in verdicts if answer != "true"} == {Bump.MAJOR}
    assert verdicts[Bump.MINOR, "true"] >= 50
