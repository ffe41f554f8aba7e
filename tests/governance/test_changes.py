"""Each kind of change, before and after: its code, its bump and its line."""

import json
import re

import pytest

from gatekeeper.governance.bump import version_error
from gatekeeper.governance.changes import Bump, ChangeCode, required_bump
from gatekeeper.governance.coverage import promises
from gatekeeper.governance.diff.contracts import diff
from tests.governance.test_protobuf import EDITS as PROTOBUF_EDITS
from tests.support.contracts import custom, document, linted, model, prop
from tests.support.tools import ROOT

ID = prop("id", required=True)
OPEN = {"customProperties": custom(openValues=True)}
WEAKENED = "SERVICE_LEVEL_WEAKENED"


def avro(**values):
    return [{"property": f"avro{name.title()}", "value": value} for name, value in values.items()]


def x(logical_type="string", options=None, **more):
    return prop("x", logical_type) | ({"logicalTypeOptions": options} if options else {}) | more


def nulls(**more):
    return [{"metric": "nullValues", **(more if any("must" in key for key in more) else {"mustBe": 0, **more})}]


def never(predicate):
    return [{"type": "sql", "query": f"SELECT COUNT(*) FROM {{object}} WHERE {predicate}", "mustBe": 0}]


def rows(least):
    return [{"metric": "rowCount", "mustBeGreaterThan": least}]


def daily(more=None, **settings):
    return document(ID, quality=[rows(0)[0] | (more or {})], settings={"window": "1d", **settings})


def referring(**settings):
    return document(ID, x(relationships=[{"to": "customers#Customer.id"}]), settings=settings)


def objects(*names):
    return document(schema=[{"name": name, "physicalName": topic, "properties": [ID]} for name, topic in names])


def kafka(format_):
    return document(ID, servers=[{"server": "main", "type": "kafka", "host": "localhost:9092", "format": format_}])


def keyed(key, key_format):
    contract = document(ID, x())
    contract["schema"][0]["customProperties"] = custom(key=key, keyFormat=key_format)
    return contract


def promising(name, value, unit):
    return document(ID, sla=[{"property": name, "value": value, "unit": unit}])


def tags(*values):
    return x("array", items={"logicalType": "string", "enum": [*values]}, **OPEN)


def changes(old, new):
    return diff(model(old), model(new))


def codes(old, new):
    return [change.code.name for change in changes(old, new)]


FIELD_EDITS = [
    ("FIELD_REMOVED", x(options={"maxLength": 3}, required=True), None),
    (
        "FIELD_RENAMED",
        x(options={"maxLength": 3}, required=True),
        x(options={"maxLength": 3}, required=True, physicalName="y"),
    ),
    ("TYPE_CHANGED", x("integer"), x("integer", physicalType="long")),
    ("TYPE_CHANGED", x(), x(physicalType="uuid")),
    ("EPOCH_UNIT_CHANGED", *(x("timestamp", customProperties=custom(epochUnit=unit)) for unit in ("s", "ms"))),
    ("EPOCH_UNIT_CHANGED", x("integer"), x("integer", customProperties=custom(epochUnit="days"))),
    ("TYPE_CHANGED", *(x(kind, customProperties=custom(epochUnit="s")) for kind in ("integer", "timestamp"))),
    ("TYPE_CHANGED", x("number", physicalType="decimal(9,2)"), x("number", physicalType="decimal(9,3)")),
    ("TYPE_CHANGED", x("timestamp"), x("timestamp", physicalType="timestamp-micros")),
    ("TYPE_CHANGED", x("object", properties=[ID]), x()),
    ("TYPE_RENAMED", x("object", properties=[ID]), x("object", properties=[ID], name="y", physicalName="x")),
    ("MEANING_CHANGED", x(customProperties=custom(meaning="EUR")), x(customProperties=custom(meaning="USD"))),
    ("MEANING_CHANGED", x(customProperties=custom(meaning="EUR")), x()),
    ("FIELD_MADE_REQUIRED", x(), x(required=True)),
    ("FIELD_MADE_REQUIRED", x(quality=nulls()), x(required=True)),  # The same rule, but another Avro type.
    ("FIELD_MADE_OPTIONAL", x(required=True), x()),
    ("REQUIRED_FIELD_ADDED", None, x(required=True, options={"maxLength": 3})),
    ("DEFAULT_CHANGED", x(customProperties=avro(default="a")), x(customProperties=avro(default="b"))),
    ("ALIAS_REMOVED", x(customProperties=avro(aliases=["y"])), x()),
    ("VALUES_ADDED", x(enum=["A"]), x(enum=["A", "B"])),
    ("VALUES_ADDED", x(enum=["A"], physicalType="enum"), x(enum=["A", "B"], physicalType="enum")),
    ("VALUES_OPENED", x(enum=["A"]), x(enum=["A"], **OPEN)),
    ("VALUES_ADDED VALUES_OPENED", x(enum=["A"]), x(enum=["A", "B"], **OPEN)),
    ("OPEN_VALUES_ADDED", x(enum=["A"], **OPEN), x(enum=["A", "B"], **OPEN)),
    ("OPEN_VALUES_ADDED", tags("A"), tags("A", "B")),
    ("VALUES_REMOVED", x(enum=["A", "B"], **OPEN), x(enum=["A"], **OPEN)),
    ("VALUES_CLOSED", x(enum=["A"], **OPEN), x(enum=["A"])),
    ("CLASSIFICATION_REMOVED", x(classification="restricted"), x()),
    ("CLASSIFICATION_REMOVED", x(classification="pii", tags=["pii"]), x(classification="Public", tags=["pii"])),
    ("CLASSIFICATION_REMOVED", x(tags=["pii"]), x()),
    ("CLASSIFICATION_LOWERED", x(classification="restricted"), x(classification="internal")),
    ("DOCUMENTATION_CHANGED", x(classification="internal"), x(classification="restricted")),
    ("DOCUMENTATION_CHANGED", x(classification="public"), x()),
    ("VALUES_REMOVED", x(enum=["A", "B"]), x(enum=["A"])),
    ("RULE_ADDED", x(), x(options={"maxLength": 3})),
    ("RULE_ADDED", x(quality=nulls(severity="warning")), x(quality=nulls())),
    ("RULE_TIGHTENED", x("number", {"minimum": 0}), x("number", {"exclusiveMinimum": 0})),
    ("RULE_TIGHTENED", x(physicalType="varchar(9)"), x(physicalType="varchar(8)")),
    ("PATTERN_CHANGED", x(options={"pattern": "^a"}), x(options={"pattern": "^b"})),
    ("RULE_REMOVED", x(options={"format": "email"}), x()),
    ("RULE_DEMOTED", x(quality=nulls()), x(quality=nulls(severity="warning"))),
    ("RULE_DEMOTED", x(quality=nulls()), x(quality=nulls(mustBeLessThan=5))),
    ("FIELD_ADDED", None, x()),
    ("FIELD_ADDED", None, x(physicalType="uuid")),
    ("FIELD_ADDED", None, x("number", {"minimum": 1}, physicalType="decimal(9,2)")),
    ("FIELD_ADDED", None, x(physicalType="enum", enum=["A", "B"])),
    ("FIELD_ADDED", None, x("timestamp")),
    ("FIELD_ADDED", None, x("object", properties=[ID, prop("y", enum=["A"], quality=nulls())])),
    ("FIELD_ADDED", None, x("array", {"minItems": 1}, items={"logicalType": "string", "physicalType": "uuid"})),
    ("FIELD_ADDED", None, x("map", map={"value": {"logicalType": "integer"}})),
    ("FIELD_ADDED", None, x("integer", {"minimum": 1}, required=True, customProperties=avro(default=1))),
    ("FIELD_ADDED RULE_ADDED", None, x("integer", {"minimum": 1}, required=True, customProperties=avro(default=0))),
    ("FIELD_ADDED RULE_ADDED", None, x(quality=nulls())),
    ("FIELD_ADDED RULE_ADDED", None, x(options={"maxLength": 1}, customProperties=avro(aliases=["id"]))),
    ("WATCH_ADDED", x(), x(quality=nulls(severity="warning"))),
    ("WATCH_REMOVED", x(quality=nulls(mustBeLessThan=5)), x()),
    ("DEPRECATED", x(), x(deprecated=True)),
    ("BOUND_RELAXED", x("integer", {"maximum": 5}), x("integer", {"maximum": 6})),
    ("THRESHOLD_MOVED", x(quality=nulls(mustBeLessThan=5)), x(quality=nulls(mustBeLessThan=2))),
    ("MEANING_STATED", x(), x(customProperties=custom(meaning="EUR"))),
    ("DESCRIPTION_CHANGED", x(description="Net"), x(description="Gross")),
    ("DOCUMENTATION_CHANGED", x(), x(tags=["finance"])),
]
BY_PARTITION = {"uniqueScope": "partition"}
CONTRACT_EDITS = [
    ("ID_CHANGED", document(ID), document(ID, id="other")),
    ("OBJECT_REMOVED", objects(("A", "a"), ("B", "b")), objects(("A", "a"))),
    ("OBJECT_RENAMED", objects(("A", "a")), objects(("B", "a"))),
    ("TOPIC_CHANGED", objects(("A", "a")), objects(("A", "b"))),
    ("DOCUMENTATION_CHANGED FORMAT_CHANGED", kafka("avro"), kafka("json")),
    ("ENVELOPE_CHANGED", document(ID), document(ID, settings={"envelope": "debezium"})),
    ("SUBJECT_STRATEGY_CHANGED", document(ID), document(ID, settings={"subjectStrategy": "RecordNameStrategy"})),
    ("EVENT_TYPE_ADDED", objects(("A", "a")), objects(("A", "a"), ("B", "a"))),
    ("EVENT_TYPE_REMOVED", objects(("A", "a"), ("B", "a")), objects(("B", "a"))),
    ("EVENT_TYPE_ADDED EVENT_TYPE_REMOVED", objects(("A", "a"), ("B", "a")), objects(("A", "a"), ("C", "a"))),
    ("SCHEMA_ADJUSTED", objects(("A", "a"), ("B", "a")), objects(("B", "a"), ("A", "a"))),
    ("TOPIC_CHANGED", objects(("A", "a"), ("B", "a")), objects(("A", "b"), ("B", "b"))),
    ("EVENT_TYPE_FIELD_CHANGED", kafka("json"), kafka("json") | {"customProperties": custom(eventTypeField="id")}),
    ("RULE_ADDED", document(ID, x()), keyed("id", "string")),
    ("RULE_REMOVED", keyed("id", "string"), document(ID, x())),
    ("RECORD_KEY_CHANGED", keyed("id", "avro"), keyed(["id", "x"], "avro")),
    ("KEY_FORMAT_CHANGED", keyed("id", "string"), keyed("id", "json")),
    ("KEY_CHANGED", document(ID | {"primaryKey": True}, x(required=True)), document(ID, x(primaryKey=True))),
    ("NOTICE_SHORTENED", document(ID, settings={"noticePeriod": "7d"}), document(ID, settings={"noticePeriod": "1d"})),
    ("RULE_ADDED", document(ID), document(ID, settings={"unknownFields": "reject"})),
    ("RULE_ADDED", document(ID), document(ID | {"unique": True})),
    (
        "FIELD_ADDED SCHEMA_INCOMPATIBLE",
        document(ID),
        document(ID, x("integer", customProperties=avro(aliases=["id"]))),
    ),
    (WEAKENED, promising("retention", 30, "d"), promising("retention", 7, "d")),
    ("OBJECT_ADDED", objects(("A", "a")), objects(("A", "a"), ("B", "b"))),
    ("FIELD_ADDED", document(ID), document(ID, x(unique=True))),
    ("FIELD_ADDED RULE_ADDED", document(ID), document(ID, x(unique=True, customProperties=avro(default="a")))),
    ("FIELD_ADDED FIELD_RULE_ADDED", document(ID), document(ID, x(), quality=never("x = id"))),
    ("FIELD_ADDED RULE_ADDED", document(ID), document(ID, x(), quality=never("x IS NULL AND id = 'a'"))),
    ("FIELD_ADDED RULE_ADDED", document(ID), document(ID, x(), quality=never("id IN (x, 'a')"))),
    ("FIELD_ADDED RULE_ADDED", document(ID), document(ID, x(), quality=never("COALESCE(x, id) = 'a'"))),
    (
        "FIELD_ADDED RULE_ADDED",
        document(ID),
        document(ID, x("timestamp", customProperties=avro(default=0)), quality=never("x < CURRENT_TIMESTAMP")),
    ),
    ("SCHEMA_ADJUSTED", document(ID, x()), document(x(), ID)),
    ("UNIQUE_SCOPE_NARROWED", document(x(unique=True)), document(x(unique=True), settings=BY_PARTITION)),
    ("UNIQUE_SCOPE_WIDENED", document(x(unique=True), settings=BY_PARTITION), document(x(unique=True))),
    ("DOCUMENTATION_CHANGED", document(ID), document(ID, settings=BY_PARTITION)),
    ("BOUND_RELAXED", document(x(unique=True)), document(x(unique=True), settings={"duplicateHorizon": "1h"})),
    ("WATCH_ADDED", document(ID), document(ID, quality=rows(1))),
    ("THRESHOLD_MOVED", document(ID, quality=rows(1)), document(ID, quality=rows(9))),
    ("TIMEZONE_CHANGED", daily(), daily(timezone="Asia/Tokyo")),
    ("ACTIVE_HOURS_CHANGED", daily(timezone="UTC"), daily(timezone="UTC", activeHours="Mon-Fri")),
    ("SCHEDULE_CHANGED", daily(), daily({"scheduler": "cron", "schedule": "0 20 * * *"})),
    ("RULE_ADDED", document(ID, x()), referring()),
    ("RULE_REMOVED", referring(), document(ID, x())),
    ("REFERENCE_GRACE_SHORTENED", referring(), referring(referenceGrace="1s")),
    ("REFERENCE_GRACE_EXTENDED", referring(), referring(referenceGrace="1min")),
    ("DEPRECATED", document(ID), document(ID, status="deprecated")),
    ("DEPRECATED", document(ID), document(ID, status="retired")),
    ("STATUS_CHANGED", document(ID, status="draft"), document(ID)),
    ("DOCUMENTATION_CHANGED", document(ID, team={"name": "a"}), document(ID, team={"name": "b"})),
    ("DOCUMENTATION_CHANGED", document(x(quality=nulls(id="a"))), document(x(quality=nulls(id="b")))),
    ("DOCUMENTATION_CHANGED", document(ID), document(ID, quality=[{"type": "text", "description": "Ids are kept."}])),
]
DEPTHS = {
    "x": lambda fields: fields,
    "a.x": lambda fields: [prop("a", "object", properties=fields)],
    "a[].x": lambda fields: [prop("a", "array", items={"logicalType": "object", "properties": fields})],
    "a{}.x": lambda fields: [prop("a", "map", map={"value": {"logicalType": "object", "properties": fields}})],
}


@pytest.mark.parametrize("path", DEPTHS)
@pytest.mark.parametrize(("expected", "before", "after"), FIELD_EDITS, ids=[each[0] for each in FIELD_EDITS])
def test_an_edit_to_a_field_is_reported_once_where_it_stands(expected, before, after, path):
    old, new = (document(*DEPTHS[path]([ID, field] if field else [ID])) for field in (before, after))
    found = changes(old, new)
    assert sorted(change.code.name for change in found) == expected.split()
    assert all(path in change.message for change in found)
    lines = json.dumps(new, indent=1).splitlines()
    # The sibling comes first, so whatever follows it belongs to the edited field. What is gone has only a parent.
    sibling = next(number for number, line in enumerate(lines, 1) if '"name": "id"' in line)
    assert all((change.position.line > sibling + 3) == bool(after) and change.position.line > 7 for change in found)


@pytest.mark.parametrize(("expected", "old", "new"), CONTRACT_EDITS, ids=[each[0] for each in CONTRACT_EDITS])
def test_an_edit_to_a_contract_is_reported_once(expected, old, new):
    found = changes(old, new)
    assert sorted(change.code.name for change in found) == expected.split()
    assert all(change.position.line > 1 for change in found)


@pytest.mark.parametrize(("minimum", "expected"), [(0, "FIELD_ADDED"), (2, "RULE_ADDED FIELD_ADDED")])
def test_a_new_fields_default_is_judged_though_the_field_names_a_type_from_elsewhere(minimum, expected):
    shared = prop("shared", "object", properties=[ID], customProperties=avro(name="Shared"))
    named = {"name": "named", "customProperties": avro(schema='["null", "Shared"]')}
    size = prop("size", "integer", logicalTypeOptions={"minimum": minimum})
    added = x("object", properties=[named, size], customProperties=avro(default={"named": None, "size": 1}))

    assert codes(document(shared), document(shared, added)) == expected.split()


def test_a_renamed_field_is_the_first_that_could_be_its_successor_and_is_taken_once():
    old = document(prop("a", "integer"), prop("b"), prop("c"))
    new = document(prop("d", "boolean"), prop("e", "boolean", customProperties=avro(aliases=["b", "c"])), prop("f"))

    assert sorted(change.message for change in changes(old, new)) == [
        "a was removed",
        "b was renamed to e",
        "c was renamed to f",
        "d was added",
    ]


def test_every_code_has_an_example():
    edits = FIELD_EDITS + CONTRACT_EDITS + PROTOBUF_EDITS
    assert {code for each in edits for code in each[0].split()} == set(ChangeCode.__members__)


def test_the_reference_lists_every_code_with_its_bump():
    listed = re.findall(
        r"^\| `([A-Z_]+)` \| (major|minor|patch) \|", (ROOT / "docs/reference/change-codes.md").read_text(), re.M
    )
    assert listed == [(name, str(code.bump)) for name, code in ChangeCode.__members__.items()]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (x(required=True), x(required=True, quality=nulls())),
        (x(quality=nulls()), x(quality=[{"rule": "nullCount", "mustBe": "0"}])),
        (x(options={"minLength": 1, "maxLength": 3}), x(options={"maxLength": 3, "minLength": 1})),
        (x(physicalType="varchar(3)"), x(options={"maxLength": 3})),
        (x(enum=["A", "B"]), x(enum=["B", "A"])),
        (x(enum=["A"]), x(quality=[{"metric": "invalidValues", "arguments": {"validValues": ["A"]}, "mustBe": 0}])),
        (x("integer", physicalType="long"), x("integer", physicalType="BIGINT")),
        (x("number", {"minimum": 1}), x("number", {"minimum": "1.0"})),
        (x(), x(required=False, physicalName="x")),
        (x(), dict(reversed(x().items()))),
    ],
)
def test_another_spelling_is_no_change(before, after):
    assert codes(document(before), document(after)) == codes(document(after), document(before)) == []


def test_comments_and_layout_are_no_change():
    text = (ROOT / "contracts/orders.odcs.yaml").read_text()
    assert codes(text, "# Reviewed.\r\n\r\n" + text.replace("\n", "\r\n")) == []


EDITED = {
    Bump.NONE: [ID],
    Bump.PATCH: [ID | {"description": "Ours"}],
    Bump.MINOR: [ID, x()],
    Bump.MAJOR: [prop("id")],
}


@pytest.mark.parametrize(
    ("needed", "old", "new", "code", "fix"),
    [
        (Bump.NONE, "1.2.3", "1.2.3", None, None),
        (Bump.NONE, "1.2.3", "1.2.2", "VERSION_BEHIND", "1.2.4"),
        (Bump.PATCH, "1.2.3", "1.2.3", "VERSION_REUSED", "1.2.4"),
        (Bump.PATCH, "1.2.3", "1.2.4", None, None),
        (Bump.PATCH, "1.2.3", "3.0.0", None, None),
        (Bump.MINOR, "1.2.3", "1.2.4", "BUMP_TOO_SMALL", "1.3.0"),
        (Bump.MINOR, "1.9.3", "1.10.0", None, None),
        (Bump.MAJOR, "1.2.3", "1.3.0", "BUMP_TOO_SMALL", "2.0.0"),
        (Bump.MAJOR, "1.2.3", "2.0.0", None, None),
        (Bump.MAJOR, "0.2.3", "0.2.4", "BUMP_TOO_SMALL", "0.3.0"),
        (Bump.MAJOR, "0.2.3", "0.3.0", None, None),
        (Bump.MAJOR, "0.2.3", "1.0.0", None, None),
        (Bump.MINOR, "0.2.3", "0.2.4", "BUMP_TOO_SMALL", "0.3.0"),
        (Bump.PATCH, "0.2.3", "0.2.4", None, None),
    ],
)
def test_the_declared_bump_must_cover_the_changes(needed, old, new, code, fix):
    before, after = model(document(ID, version=old)), model(document(*EDITED[needed], version=new))
    found = diff(before, after)
    assert required_bump(found) is needed
    error = version_error(before, after, found)
    assert (error and (error.code.name, error.fix)) == (code and (code, f"set version: {fix}"))


@pytest.mark.parametrize(
    ("name", "stronger", "weaker"),
    [
        ("retention", (30, "d"), (4, "weeks")),
        ("re", ("3y", ""), ("P1Y", "")),
        ("Retention", ("forever", ""), (100, "years")),
        ("availability", ("99.9%", "percent"), (99.5, "percent")),
        ("throughput", (1000, "records/s"), (900, "records/s")),
        ("errorRate", (0.1, "percent"), (1, "percent")),
        ("endOfLife", ("2032-05-12", ""), ("2031-05-12T09:30:10-08:00", "")),
        ("generalAvailability", ("2030-01-01", ""), ("2030-06-01", "")),
        ("timeOfAvailability", ("08:00-08:00", ""), ("09:30-08:00", "")),
        ("time_to_repair", (90, "min"), (2, "h")),
        ("frequency", (10, "per day"), (1, "per day")),
        ("latency", (5, "min"), (1, "h")),
        ("frequency", ("hourly", ""), ("daily", "")),
    ],
)
def test_a_weaker_or_dropped_service_level_needs_a_major_and_a_stronger_one_does_not(name, stronger, weaker):
    strong, weak = promising(name, *stronger), promising(name, *weaker)
    for old, new in (strong, weak), (weak, document(ID)):
        assert [each.code.name for each in changes(old, new) if each.code.bump is Bump.MAJOR] == [WEAKENED]
        assert "may be" not in changes(old, new)[0].message
    assert required_bump(changes(weak, strong)) is Bump.PATCH
    assert required_bump(changes(document(ID), weak)) < Bump.MAJOR


def test_a_service_level_that_cannot_be_compared_is_taken_for_weaker_unless_it_means_the_same():
    assert WEAKENED not in codes(promising("retention", 7, "d"), promising("re", "1 week", ""))
    for before, after in ((("support", "24x7", ""), ("support", "9x5", "")), (("th", 9, "MB/s"), ("th", 9, "GB/d"))):
        (change,) = changes(promising(*before), promising(*after))
        assert (change.code.name, change.message.endswith("which may be less")) == (WEAKENED, True)


def test_a_service_level_that_is_only_written_needs_no_value_for_its_variable():
    assert codes(promising("retention", "${DAYS}", "d"), promising("retention", "${DAYS}", "d")) == []


def test_a_classified_object_that_loses_its_mark_is_reported_once():
    (change,) = changes(*(document(x("object", properties=[ID], **mark)) for mark in ({"tags": ["pii"]}, {})))
    assert (change.code.name, change.message[:2]) == ("CLASSIFICATION_REMOVED", "x ")


def test_an_open_avro_enum_grows_in_a_minor_only_if_old_readers_have_a_default():
    def enum(*symbols, **attributes):
        hints = custom(openValues=True) + avro(attributes=attributes)
        return document(x(enum=[*symbols], physicalType="enum", customProperties=hints))

    assert codes(enum("A"), enum("A", "B")) == ["SCHEMA_INCOMPATIBLE", "OPEN_VALUES_ADDED"]
    assert codes(enum("A", default="A"), enum("A", "B", default="A")) == ["OPEN_VALUES_ADDED"]
    warned = [[each.code.name for each in linted(each).findings] for each in (enum("A"), enum("A", default="A"))]
    assert ["CLOSED_VALUES" in each for each in warned] == [True, False]


def test_an_open_list_shows_in_coverage_and_the_setting_is_pointed_out_where_there_is_no_list():
    (promise,) = promises(model(document(x(enum=["A"], **OPEN))))
    assert "may grow" in promise.detail
    assert [each.code.name for each in linted(document(x(**OPEN))).findings] == ["CLOSED_VALUES"]
