"""Debezium's change events, judged by the row after. The real connector is in tests/service."""

import base64
import json

import pytest

from gatekeeper import load_contract
from gatekeeper.backtest.drift import Drift
from gatekeeper.contract.model.change_events import UNAVAILABLE
from gatekeeper.dlq.display import displayed
from gatekeeper.dlq.privacy import Privacy
from gatekeeper.engine.windows.timeline import REJECTED, TOMBSTONE, VALID
from gatekeeper.formats.protocol import HIDDEN
from tests.dlq.test_letters import rejected, versions
from tests.support.contracts import JSON_SERVERS, custom, document, framed, linted, prop
from tests.support.simulation import MINUTE, T0, Simulation

ID = prop("id", "integer", primaryKey=True)
EMAIL = prop("email", unique=True, logicalTypeOptions={"format": "email"})
COLUMNS = {"id": "int", "email": "string"}


class Table:
    """A connector's records for one table, in Avro, in Connect's wrapper or as bare JSON."""

    def __init__(self, converter, *properties, columns=COLUMNS, partitions=1, settings=None, **top):
        servers = {} if converter == "avro" else {"servers": JSON_SERVERS}
        settings = {"envelope": "debezium", **(settings or {})}
        self.contract = document(*(properties or (ID, EMAIL)), settings=settings, **servers, **top)
        self.simulation, self._converter = Simulation(self.contract, partitions=partitions), converter
        fields = [{"name": name, "type": ["null", type_], "default": None} for name, type_ in columns.items()]
        source = {"type": "record", "name": "Source", "fields": [{"name": "query", "type": "string"}]}
        members = {
            "before": ["null", {"type": "record", "name": "Value", "fields": fields}],
            "after": ["null", "Value"],
        }
        members |= {"source": source, "op": "string", "ts_ms": "long"}
        envelope = {
            "type": "record",
            "name": "Envelope",
            "fields": [{"name": n, "type": t} for n, t in members.items()],
        }
        self._schema = self.simulation.add_schema(envelope)

    def event(self, op, after=None, before=None):
        value = {"before": before, "after": after, "source": {"query": "secret"}, "op": op, "ts_ms": 1}
        if self._converter == "avro":
            return framed(self._schema, self.simulation.schemas[self._schema], value)
        value = (
            {"schema": {"type": "struct", "fields": []}, "payload": value} if self._converter == "wrapped" else value
        )
        return json.dumps(value, default=lambda data: base64.b64encode(data).decode()).encode()

    def broken(self, op, after=None, **options):
        return self.simulation.broken(self.event(op, after), **options)[0]


each_converter = pytest.mark.parametrize("converter", ["avro", "wrapped", "bare"])
GOOD, BAD = {"id": 1, "email": "a@shop.example"}, {"id": 1, "email": "nobody"}


@each_converter
def test_only_the_row_after_is_judged_and_removals_pass(converter):
    table = Table(converter)
    events = [table.event("r", GOOD), table.event("u", GOOD, BAD), table.event("u", BAD), table.event("d", None, BAD)]
    found = table.simulation.send(*events, None, table.event("t"), table.event("c", GOOD))
    assert table.simulation.last.outcomes == [VALID, VALID, REJECTED, TOMBSTONE, TOMBSTONE, TOMBSTONE, VALID]
    assert [tuple(each) for each in found[2]] == [("email.format", "email", "must be a valid email, found 'nobody'")]
    assert table.simulation.result.drifted == 0


@each_converter
def test_what_is_no_change_event_breaks_the_schema(converter):
    table = Table(converter)
    plain = {"id": 1, "email": "a@shop.example"}
    assert table.simulation.broken(plain if converter == "avro" else json.dumps(plain).encode()) == [["schema"]]
    assert [table.broken("x", GOOD), table.broken("u")] == [["schema"], ["schema"]]


@each_converter
def test_a_delete_passes_when_its_table_no_longer_fits(converter):
    table = Table(converter, columns={"id": "string"})
    refused, deleted = table.simulation.send(table.event("c", {"id": "one"}), table.event("d", None, {"id": "one"}))
    assert ([each[:2] for each in refused], deleted) == ([("schema", "id")], [])
    assert "after" not in refused[0].message


@each_converter
def test_unknown_fields_are_the_rows_and_never_the_envelopes(converter):
    strict = {"unknownFields": "reject"}
    assert Table(converter, settings=strict).broken("c", GOOD) == []
    table = Table(converter, ID, settings=strict)
    assert [each[:2] for each in table.simulation.send(table.event("c", GOOD))[0]] == [("schema", "email")]
    table = Table(converter, ID)
    table.broken("c", GOOD)
    drift = Drift(table.simulation.rulebook.majors)
    drift.add(table.simulation.last.batch.records, table.simulation.writers, T0)
    assert list(drift.fields) == [("email",)]


@each_converter
def test_a_delete_frees_its_rows_values_and_a_truncate_all(converter):
    table = Table(converter, partitions=2)

    def create(number, **options):
        table.simulation.now += 1
        return table.broken("c", GOOD | {"id": number}, key=b"%d" % number, **options)

    assert (create(1), create(2)) == ([], ["email.unique"])
    table.broken("d", key=b"1")
    assert (create(2, partition=1), create(3)) == ([], ["email.unique"])
    table.broken("t")
    assert (create(3), create(4, partition=1)) == ([], ["email.unique"])


def items(logical_type, **options):
    return {"logicalType": "array", "items": {"logicalType": logical_type, "logicalTypeOptions": options}}


def array(type_):
    return {"type": "array", "items": type_}


SHORT = {"logicalType": "string", "logicalTypeOptions": {"maxLength": 3}}
LARGE_COLUMNS = [
    (SHORT, "string", UNAVAILABLE, "long"),
    (SHORT, "string", json.dumps({UNAVAILABLE: UNAVAILABLE}, separators=(",", ":")), f"{UNAVAILABLE}!"),
    (SHORT | {"physicalType": "bytes"}, "bytes", UNAVAILABLE.encode(), b"long"),
    (items("string", maxLength=3), array("string"), [UNAVAILABLE], [UNAVAILABLE, "a"]),
    (items("string") | {"logicalTypeOptions": {"minItems": 2}}, array("string"), [UNAVAILABLE], ["a"]),
    (items("string", pattern="^a"), array("string"), ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"], ["b"]),
    (items("integer", maximum=9), array("int"), list(UNAVAILABLE.encode()), [95]),
    (
        {"logicalType": "map", "map": {"value": SHORT}},
        {"type": "map", "values": "string"},
        {UNAVAILABLE: UNAVAILABLE},
        {"a": "long"},
    ),
]


@each_converter
@pytest.mark.parametrize(("stated", "written", "placeholder", "bad"), LARGE_COLUMNS)
def test_no_rule_fails_on_the_placeholder(converter, stated, written, placeholder, bad):
    table = Table(converter, ID, {"name": "large", **stated}, columns={"id": "int", "large": written})
    assert table.broken("u", {"id": 1, "large": placeholder}) == []
    assert len(table.broken("u", {"id": 1, "large": bad})) == 1


@each_converter
def test_the_placeholder_is_no_duplicate_and_counts_in_no_window(converter):
    sql = {"type": "sql", "query": "SELECT COUNT(*) FROM {object} WHERE id > 0 AND email LIKE '%unavail%'", "mustBe": 0}
    share = {"id": "share", "metric": "invalidValues", "arguments": {"pattern": "@"}, "mustBeLessThan": 50}
    share |= {"unit": "percent", "customProperties": custom(window="1min")}
    table = Table(converter, ID, EMAIL | {"quality": [share]}, quality=[sql])
    assert [table.broken("u", {"id": each, "email": UNAVAILABLE}) for each in (1, 2)] == [[], []]
    table.broken("u", BAD)
    table.simulation.idle(T0 + 2 * MINUTE)
    assert table.simulation.results("share")[0] == (0, 100, False)


def test_without_an_envelope_the_placeholder_is_just_text():
    assert Simulation(document(EMAIL)).broken({"email": UNAVAILABLE}) == [["email.format"]]


@each_converter
def test_a_dead_letter_shows_the_event_and_hides_classified_columns_in_both_rows(converter):
    table = Table(converter, ID, EMAIL | {"classification": "pii"})
    (letter,) = rejected(table.simulation, table.event("u", BAD, GOOD))
    shown = displayed(letter, table.simulation.writers, Privacy(versions(table.contract), reveal=False))
    value, row = shown["value"], {"id": 1, "email": HIDDEN}
    assert (value["op"], value["before"], value["after"]) == ("u", row, row)
    assert not any(secret in json.dumps(shown) for secret in ("secret", "nobody", "a@shop"))


def test_a_column_stays_classified_when_a_contract_comes_to_know_its_envelope():
    old = document(prop("op"), prop("after", "object", properties=[ID, EMAIL | {"classification": "pii"}]))
    table = Table("avro", version="2.0.0")
    (letter,) = rejected(table.simulation, table.event("u", BAD))
    shown = displayed(letter, table.simulation.writers, Privacy(versions(old, table.contract), reveal=False))
    assert "nobody" not in json.dumps(shown)


@each_converter
def test_the_python_api_takes_rows_and_whole_events(converter, tmp_path):
    table = Table(converter)
    (path := tmp_path / "parcels.odcs.json").write_text(json.dumps(table.contract))
    events = [{"op": "u", "after": BAD}, {"op": "d", "after": None, "before": BAD}]
    events = [json.loads(table.event(**each)) for each in events] if converter != "avro" else events
    violations = load_contract(path).validate([BAD, GOOD | {"email": UNAVAILABLE}, *events])
    assert [(each.row, each.rule) for each in violations] == [(0, "email.format"), (2, "email.format")]


@pytest.mark.parametrize(("envelope", "cause"), [("connect", "only Connect's JSON"), ("maxwell", "is not one of none")])
def test_lint_refuses_an_envelope_that_cannot_be_read(envelope, cause):
    (finding,) = linted(document(ID, settings={"envelope": envelope})).findings
    assert (finding.severity, cause in finding.message) == ("error", True)


@each_converter
def test_in_the_python_api_removals_free_values_and_an_unknown_operation_is_refused(converter, tmp_path):
    table = Table(converter)
    (path := tmp_path / "parcels.odcs.json").write_text(json.dumps(table.contract))
    changes = [("c", GOOD), ("d", None, GOOD), ("c", GOOD | {"id": 2}), ("c", GOOD | {"id": 3}), ("t", None)]
    changes += [("c", GOOD | {"id": 4}), ("x", {"id": 5})]
    events = [dict(zip(("op", "after", "before"), each, strict=False)) for each in changes]
    events = [json.loads(table.event(**each)) for each in events] if converter != "avro" else events
    assert [(each.row, each.rule) for each in load_contract(path).validate(events)] == [
        (3, "email.unique"),
        (6, "schema"),
    ]


@pytest.mark.parametrize("name", ["transaction", "source", "op"])
def test_a_row_without_its_envelope_hides_a_column_with_the_name_of_metadata(name):
    table = Table("bare", ID, prop(name, classification="pii"))
    (letter,) = rejected(table.simulation, json.dumps({"id": 1, name: "secret"}).encode())
    assert displayed(letter, {}, Privacy(versions(table.contract), reveal=False))["value"][name] == HIDDEN
