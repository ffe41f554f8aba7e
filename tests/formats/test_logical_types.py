"""Connect's and Debezium's logical types mean the same through the Avro converter and the JSON one."""

import json
import random
from decimal import Decimal
from fractions import Fraction

import pytest

from gatekeeper.contract.model.classification import root
from gatekeeper.contract.model.rules import OnlyWritten
from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.files.readers.any_file import read_table
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.supported import format_named
from tests.files import samples
from tests.support.connect import DECIMAL, VARIABLE, VARIABLE_RECORD, part, struct, unscaled, wrapped
from tests.support.contracts import JSON_SERVERS, document, framed, linted, model, prop
from tests.support.simulation import HOUR, MINUTE, T0, Simulation, avro_writer

CONNECT, DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
WIDE = {"physicalType": "decimal(64,2)"}
ANY_SCALE = {"physicalType": "variable-scale-decimal"}


def avro_record(wire, name, parameters):
    type_ = {"type": {"int32": "int", "int64": "long"}.get(wire, wire), "connect.name": name}
    type_ = VARIABLE_RECORD if name == VARIABLE else type_ | ({"connect.parameters": parameters} if parameters else {})
    return {"type": "record", "name": "Value", "fields": [{"name": "v", "type": ["null", type_]}]}


class Converted:
    """A topic with the field `v`, which a converter writes as one logical type."""

    def __init__(self, converter, field, wire, name, parameters=None, **top):
        self._avro = avro_record(wire, name, parameters) if converter == "avro" else None
        self._json = struct(v=part(wire, name, parameters=parameters))
        top |= {} if self._avro else {"servers": JSON_SERVERS, "settings": {"envelope": "connect"}}
        self.contract = document(field, **top)
        self.topic = Simulation(self.contract)
        self._id = self.topic.add_schema(self._avro) if self._avro else None

    def _value(self, value):
        return framed(self._id, self._avro, {"v": value}) if self._avro else wrapped(self._json, {"v": value})

    def broken(self, *values, **options):
        return [",".join(each) for each in self.topic.broken(*map(self._value, values), **options)]

    def message(self, value):
        ((violation,),) = self.topic.send(self._value(value))
        return violation.message

    def shown(self, value):
        place = root([("1.0.0", model(self.contract).topics[0])])
        if self._avro:
            return format_named("avro").display(self._value(value)[5:], avro_writer(self._avro), place, "")["v"]
        return format_named("json").display(self._value(value), WriterSchema(), place, "utf-8")["payload"]["v"]


def bounded(kind, low=None, high=None, **more):
    options = {name: each for name, each in {"minimum": low, "maximum": high}.items() if each is not None}
    return prop("v", kind, logicalTypeOptions=options, **more)


def scaled(number, scale):
    return {"scale": scale, "value": unscaled(number)}


both = pytest.mark.parametrize("converter", ["avro", "json"])


@both
@pytest.mark.parametrize(
    ("kind", "bound", "wire", "name", "early", "exact"),
    [
        ("date", "2024-02-29", "int32", f"{CONNECT}Date", 19781, 19782),
        ("date", "2024-02-29", "int32", f"{DEBEZIUM}Date", 19781, 19782),
        ("date", "2024-02-29", "string", f"{DEBEZIUM}IsoDate", "2024-02-28Z", "2024-02-29Z"),
        ("time", "01:00:00", "int32", f"{CONNECT}Time", 3_599_999, 3_600_000),
        ("time", "01:00:00", "int32", f"{DEBEZIUM}Time", 3_599_999, 3_600_000),
        ("time", "01:00:00", "int64", f"{DEBEZIUM}MicroTime", 3600 * 10**6 - 1, 3600 * 10**6),
        ("time", "01:00:00", "int64", f"{DEBEZIUM}NanoTime", 3600 * 10**9 - 1, 3600 * 10**9),
        ("time", "01:00:00", "string", f"{DEBEZIUM}ZonedTime", "01:59:59.999999+01:00", "01:00:00Z"),
        ("time", "01:00:00", "string", f"{DEBEZIUM}IsoTime", "00:59:59.999999Z", "01:00:00Z"),
        *(
            ("timestamp", "2001-09-09T01:46:40Z", "int64", name, 10**digits - 1, 10**digits)
            for name, digits in [
                (f"{CONNECT}Timestamp", 12),
                (f"{DEBEZIUM}Timestamp", 12),
                (f"{DEBEZIUM}MicroTimestamp", 15),
                (f"{DEBEZIUM}NanoTimestamp", 18),
            ]
        ),
        *(
            ("timestamp", "2001-09-09T01:46:40Z", "string", name, "2001-09-09T01:46:39.999999Z", "2001-09-09T01:46:40Z")
            for name in (f"{DEBEZIUM}ZonedTimestamp", f"{DEBEZIUM}IsoTimestamp")
        ),
    ],
)
def test_a_bound_holds_to_the_last_digit(converter, kind, bound, wire, name, early, exact):
    topic = Converted(converter, bounded(kind, bound, bound), wire, name)

    assert topic.broken(early, exact, None) == ["v.minimum", "", ""]


@both
@pytest.mark.parametrize(
    ("field", "wire", "name", "infinity", "minus_infinity"),
    [
        ({"logicalType": "date"}, "int32", "Date", 2146033979, -2147472691),
        ({"logicalType": "date"}, "string", "IsoDate", "infinity", "-infinity"),
        ({}, "int64", "Timestamp", 9223372036825200000, -9223372036832400000),
        ({"physicalType": "timestamp-nanos"}, "int64", "Timestamp", 9223372036825200000, -9223372036832400000),
        ({}, "int64", "MicroTimestamp", 2**63 - 1, -(2**63)),
        ({}, "string", "ZonedTimestamp", "infinity", "-infinity"),
    ],
)
def test_each_spelling_of_infinity_is_infinity(converter, field, wire, name, infinity, minus_infinity):
    query = "SELECT COUNT(*) FROM {object} WHERE v = '-infinity'"
    field = prop("v", "timestamp", logicalTypeOptions={"exclusiveMaximum": "infinity"}) | field
    rule = {"id": "sql", "type": "sql", "query": query, "mustBe": 0}
    topic = Converted(converter, field, wire, DEBEZIUM + name, quality=[rule])

    assert topic.broken(infinity, minus_infinity) == ["v.exclusiveMaximum", "sql"]
    assert topic.message(infinity) == "must be below infinity, found infinity"
    assert [topic.shown(each) for each in (infinity, minus_infinity)] == ["infinity", "-infinity"]


@both
def test_an_old_row_is_stale_and_infinity_is_never_fresh(converter):
    level = {"property": "freshness", "value": 5, "unit": "min", "element": "v"}
    topic = Converted(converter, prop("v", "timestamp"), "int64", f"{DEBEZIUM}MicroTimestamp", sla=[level])

    assert topic.broken(10**15, 2**63 - 1, -(2**63)) == ["", "", ""]
    topic.topic.idle(T0 + 2 * MINUTE)
    assert topic.broken((T0 + 2 * MINUTE) * 1000) == [""]
    topic.topic.idle(T0 + HOUR)

    verdicts = topic.topic.results("v.freshness")
    assert verdicts[0] == (0, (T0 + MINUTE) // 1000 - 10**9, False)
    assert [passed for _, _, passed in verdicts[:9]] == [False] * 2 + [True] * 5 + [False] * 2


@both
@pytest.mark.parametrize(
    ("field", "wire", "name", "passing", "failing"),
    [
        (bounded("integer", high=5, physicalType="long"), "int64", f"{DEBEZIUM}MicroTimestamp", 5, 6),
        (bounded("integer", high=5), "int32", f"{DEBEZIUM}Date", 5, 6),
        (prop("v", logicalTypeOptions={"maxLength": 4}), "string", f"{DEBEZIUM}ZonedTimestamp", "soon", "later"),
        (
            prop("v", "object", properties=[bounded("integer", high=1) | {"name": "scale"}]),
            "struct",
            VARIABLE,
            scaled(1, 1),
            scaled(1, 2),
        ),
    ],
)
def test_a_contract_that_names_the_wire_type_keeps_its_meaning(converter, field, wire, name, passing, failing):
    passed, failed = Converted(converter, field, wire, name).broken(passing, failing)

    assert (passed, failed.rpartition(".")[2]) in (("", "maximum"), ("", "maxLength"))


@both
@pytest.mark.parametrize(
    ("field", "wire", "name", "value", "demand"),
    [
        (prop("v", "timestamp"), "string", f"{DEBEZIUM}ZonedTimestamp", "soon", "must be a timestamp such as"),
        (prop("v", "time"), "int64", f"{DEBEZIUM}MicroTime", -1, "must be between 00:00:00.000 and 24:00:00.000"),
        (prop("v", "timestamp", physicalType="timestamp-nanos"), "int64", f"{DEBEZIUM}Timestamp", 10**14, "between"),
        (prop("v", "number", physicalType="decimal(9,2)"), "struct", VARIABLE, scaled(1, 3), "at most 2 decimal"),
        (prop("v", "number", **ANY_SCALE), "struct", VARIABLE, {"scale": 0, "value": b""}, "a decimal of 1 to"),
        (prop("v", "number", **ANY_SCALE), "struct", VARIABLE, scaled(1, -(2**31)), "more digits"),
    ],
)
def test_a_value_that_is_not_of_its_type_is_rejected_alone_with_no_rule(converter, field, wire, name, value, demand):
    topic = Converted(converter, field, wire, name)

    assert topic.broken(None, value, None) == ["", "schema", ""]
    assert demand in topic.message(value)


@both
@pytest.mark.parametrize(
    ("field", "wire", "name", "value"),
    [
        (prop("v", "timestamp"), "int32", f"{DEBEZIUM}Date", 1),
        (prop("v", "timestamp"), "int64", f"{DEBEZIUM}MicroDuration", 1),
        (prop("v", "timestamp", physicalType="timestamp_ntz"), "string", f"{DEBEZIUM}ZonedTimestamp", "infinity"),
    ],
)
def test_another_kind_of_time_does_not_fit(converter, field, wire, name, value):
    assert Converted(converter, field, wire, name).broken(value) == ["schema"]


@both
def test_a_column_with_no_zone_fits_a_local_timestamp(converter):
    field = bounded("timestamp", "2024-01-01T09:00:00", physicalType="timestamp_ntz")
    topic = Converted(converter, field, "string", f"{DEBEZIUM}IsoTimestamp")

    assert topic.broken("2024-01-01T09:00:00Z", "2024-01-01T08:59:59Z") == ["", "v.minimum"]


@both
def test_a_decimal_is_read_at_its_writers_scale(converter):
    field = bounded("number", 0, 12.5, physicalType="decimal(9,2)")
    topic = Converted(converter, field, "bytes", DECIMAL, {"scale": "1"})

    assert topic.broken(*map(unscaled, (0, 125, 126, -1))) == ["", "", "v.maximum", "v.minimum"]
    assert topic.shown(unscaled(-1)) == "-0.1"


@both
def test_bounds_on_any_scale_give_exact_verdicts(converter):
    low, high = Fraction(-1, 100), Fraction(5, 2)
    topic = Converted(converter, bounded("number", -0.01, 2.5, **ANY_SCALE), "struct", VARIABLE)
    chance = random.Random(7)
    scales = [chance.randrange(2, 60) for _ in range(300)]
    pairs = [(int(chance.choice([low, high]) * 10**scale) + chance.randint(-1, 1), scale) for scale in scales]
    pairs += [(10**200, 0), (-1, -90), (0, 2**31 - 1), (-1, 2**31 - 1)]

    numbers = [Fraction(number) / Fraction(10) ** min(scale, 99) for number, scale in pairs]
    expected = ["v.minimum" if each < low else "v.maximum" if each > high else "" for each in numbers]
    assert topic.broken(*(scaled(*pair) for pair in pairs)) == expected
    assert topic.shown(scaled(-1, 20)) == "-0.00000000000000000001"


@pytest.mark.parametrize("servers", [[], JSON_SERVERS], ids=["avro", "json"])
def test_bounds_and_sql_work_at_the_converters_default_precision(servers):
    rule = {"id": "sql", "type": "sql", "query": "SELECT COUNT(*) FROM {object} WHERE v * 2 = 9", "mustBe": 0}
    contract = document(bounded("number", 0, **WIDE), quality=[rule], servers=servers)
    texts = ["0.00", "-1.00", "4.50", "9" * 62, "-" + "9" * 62, "9" * 36, "9" * 37]
    records = [f'{{"v":{each}}}'.encode() if servers else {"v": Decimal(each)} for each in texts]

    assert not linted(contract).findings
    assert Simulation(contract).broken(*records) == [[], ["v.minimum"], ["sql"], [], ["v.minimum"], [], []]


def test_a_wide_decimal_still_has_its_precision():
    topic = Simulation(document(bounded("number", 0, physicalType="decimal(40,2)")))
    wider = {"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 2}
    schema = topic.add_schema({"type": "record", "name": "Value", "fields": [{"name": "v", "type": wider}]})

    assert topic.broken({"v": Decimal("9" * 38)}, {"v": Decimal("9" * 39)}, schema=schema) == [[], ["malformed"]]


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        (bounded("number", high=10**36, **WIDE), "a number this large"),
        (prop("v", "number", enum=[10**36], **WIDE), "a number this large"),
        (prop("v", "number", logicalTypeOptions={"multipleOf": 3}, **WIDE), "needs every digit"),
        (prop("v", "number", unique=True, **WIDE), "can't be a key"),
        (bounded("number", 1e-12, **ANY_SCALE), "more than 11 decimal places"),
        (bounded("number", 0, physicalType="decimal(76,38)"), "beyond 18 places"),
    ],
)
def test_a_rule_that_needs_digits_which_are_not_read_is_only_written(field, reason):
    (finding,) = linted(document(field)).findings

    assert (finding.code.name, reason in finding.message) == ("NOT_ENFORCED", True)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("typed", "scale", "third"), [(WIDE, 2, None), (ANY_SCALE, 12, 333_333_333_333)], ids=["wide", "any scale"]
)
def test_a_file_gives_rules_the_same_digits(name, typed, scale, third):
    rows = [{"v": Decimal(each)} for each in ("-1.5", "9" * 50, "-" + "9" * 50, "0." + "3" * 40)]
    data = samples.csv_file(rows) if name == "a.csv" else samples.json_lines(rows)

    table = read_table(name, data, model(document(prop("v", "number", **typed))).topics[0], TextOptions())

    assert table.frame["v"].to_physical().to_list() == [-15 * 10 ** (scale - 1), 10**38 - 1, 1 - 10**38, third]
    assert table.faults.height == (third is None)


def test_a_reason_does_not_misquote_a_number_that_rules_cannot_read_whole():
    topic = Simulation(document(bounded("number", high=0, **WIDE)))

    found = topic.send({"v": Decimal("1e50")}, {"v": Decimal("99.99")})

    assert [each.message.partition("found ")[2] for (each,) in found] == [
        "a number of more digits than rules read",
        "99.99",
    ]


@pytest.mark.parametrize(
    "faulty",
    [
        {"logicalTypeOptions": {"minimum": "abc"}},
        {"logicalTypeOptions": {"minimum": 5, "maximum": 1}},
        {"enum": ["a"]},
        {"quality": [{"metric": "invalidValues", "arguments": {"validValues": ["a"]}, "mustBe": 0}]},
        {"quality": [{"metric": "between", "mustBe": [5, 1]}]},
    ],
)
def test_a_registered_contract_loads_with_a_faulty_rule_on_a_wide_decimal(faulty):
    contract = document(prop("v", "number", **WIDE, **faulty))

    registered = read_contract(json.dumps(contract), {}, is_registered=True).contract

    assert linted(contract).contract is None
    assert [rule.id for rule in registered.rules if not isinstance(rule.test, OnlyWritten)] == ["v.precision"]


@pytest.mark.parametrize("typed", [{}, {"physicalType": "uuid"}])
def test_the_placeholder_is_no_malformed_uuid_in_a_change_event(typed):
    row = {
        "type": "record",
        "name": "Value",
        "fields": [{"name": "v", "type": {"type": "string", "logicalType": "uuid"}}],
    }
    members = {"before": row, "after": "Value", "op": "string"}
    schema = {
        "type": "record",
        "name": "Envelope",
        "fields": [{"name": name, "type": it} for name, it in members.items()],
    }
    topic = Simulation(document(prop("v", **typed), settings={"envelope": "debezium"}))
    unavailable = {"v": "__debezium_unavailable_value"}

    found = topic.broken({"before": unavailable, "after": unavailable, "op": "u"}, schema=topic.add_schema(schema))

    assert found == [[]]
