"""Objects that share a topic: each record is judged by the one for its type, and by no other."""

import json
from dataclasses import replace

import pytest

from gatekeeper import ContractError, load_contract
from gatekeeper.backtest.drift import Drift
from gatekeeper.dlq.display import displayed
from gatekeeper.dlq.privacy import Privacy
from gatekeeper.formats.protocol import HIDDEN
from gatekeeper.governance.coverage import promises
from gatekeeper.governance.diff.contracts import diff
from tests.dlq.test_letters import rejected, versions
from tests.support.contracts import JSON_SERVERS, custom, document, framed, linted, model, prop
from tests.support.simulation import DAY, MINUTE, SECOND, T0, Simulation, major

ID = prop("id", required=True, unique=True)
AMOUNT = prop("amount", "integer", logicalTypeOptions={"minimum": 1})


def typed(*, paid=(ID, AMOUNT), shipped=(ID,), paid_quality=(), **top):
    objects = [
        {"name": "Paid", "physicalName": "parcels", "properties": [*paid], "quality": [*paid_quality]},
        {"name": "Shipped", "physicalName": "parcels", "properties": [*shipped]},
    ]
    return document(schema=objects, **top)


def in_json(kind=None, **top):
    kind = kind or prop("kind")
    settings = {"eventTypeField": "kind"}
    return typed(paid=(kind, ID, AMOUNT), shipped=(kind, ID), servers=JSON_SERVERS, settings=settings, **top)


def record(name, **fields):
    members = [{"name": each, "type": type_} for each, type_ in {"id": "string", **fields}.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": members}


PAID, SHIPPED, LOST = record("Paid", amount="int"), record("Shipped"), record("Lost")


def sender(simulation, writing):
    """Frames a named record as a producer with a schema for each type would, or one with a union."""
    if writing == "union":
        number = simulation.add_schema([PAID, SHIPPED, LOST])
        return lambda name, **values: framed(number, simulation.schemas[number], (f"shop.{name}", values))
    if writing == "json":
        return lambda name, **values: json.dumps({"kind": name, **values}).encode()
    numbers = {each["name"]: simulation.add_schema(each) for each in (PAID, SHIPPED, LOST)}
    return lambda name, **values: framed(numbers[name], simulation.schemas[numbers[name]], values)


def started(writing, **changes):
    simulation = Simulation(in_json(**changes) if writing == "json" else typed(**changes))
    return simulation, sender(simulation, writing)


each_writing = pytest.mark.parametrize("writing", ["records", "union", "json"])


@each_writing
def test_each_type_has_its_own_rules_and_keys(writing):
    simulation, event = started(writing)
    first = [event("Paid", id="a", amount=1), event("Shipped", id="a"), event("Paid", id="b", amount=0)]
    assert simulation.broken(*first) == [[], [], ["Paid.amount.minimum"]]
    again = simulation.send(event("Shipped", id="b"), event("Shipped", id="a"), event("Paid", id="a", amount=1))
    assert [[each[:2] for each in found] for found in again] == [
        [],
        [("Shipped.id.unique", "id")],
        [("Paid.id.unique", "id")],
    ]


@each_writing
def test_a_type_that_the_contract_lacks_is_named(writing):
    simulation, event = started(writing)
    ((violation,),) = simulation.send(event("Lost", id="a"))
    assert violation.rule == "schema"
    assert violation.message.endswith("Lost; it has Paid, Shipped")


@each_writing
def test_a_window_measures_its_own_type_and_a_topics_level_all_of_them(writing):
    count = {"metric": "rowCount", "mustBeGreaterThan": 1, "customProperties": custom(window="1min")}
    levels = [{"property": "frequency", "value": "1min"}, {"property": "frequency", "value": "1min", "element": "Paid"}]
    simulation, event = started(writing, paid_quality=[count], sla=levels)
    simulation.send(event("Paid", id="a", amount=1), *(event("Shipped", id=each) for each in "abc"), at=T0)
    simulation.now = T0 + 2 * MINUTE
    simulation.send(event("Shipped", id="d"), at=T0 + 110 * SECOND)
    simulation.idle(T0 + 170 * SECOND)
    assert simulation.results("Paid.rowCount") == [(0, 1, False), (60, 0, False)]
    assert simulation.results("Paid.frequency") == [(0, 60, True), (60, 120, False)]
    assert simulation.results("frequency") == [(0, 60, True), (60, 10, True)]


def test_with_one_object_any_branch_that_fits_is_judged_by_it():
    simulation = Simulation(document(ID, AMOUNT))
    event = sender(simulation, "union")
    nullable = simulation.add_schema(["null", PAID])
    assert simulation.broken(event("Paid", id="a", amount=0), event("Lost", id="b"), event("Shipped", id="b")) == [
        ["amount.minimum"],
        [],
        ["id.unique"],
    ]
    frame = framed(nullable, simulation.schemas[nullable], None)[:5]
    assert simulation.broken({"id": "c", "amount": 1}, frame + b"\0", frame + b"\4", frame, schema=nullable) == [
        [],
        ["schema"],
        ["malformed"],
        ["malformed"],
    ]


def test_a_union_of_more_branches_than_one_byte_counts():
    simulation = Simulation(typed())
    number = simulation.add_schema([*(record(f"Other{each}") for each in range(70)), PAID])
    sent = framed(number, simulation.schemas[number], ("shop.Paid", {"id": "a", "amount": 0}))
    assert simulation.broken(sent) == [["Paid.amount.minimum"]]


def test_a_document_that_names_no_type_is_rejected_with_its_cause():
    broken = Simulation(in_json()).send(b"{", b"[]", b'{"id": "a"}', b'{"kind": 7}', b'{"kind": "paid", "id": "a"}')
    assert [found[0][:2] for found in broken] == [("malformed", ""), *[("schema", "kind")] * 4]


def test_a_classified_type_field_is_not_quoted():
    ((violation,),) = Simulation(in_json(prop("kind", classification="pii"))).send(b'{"kind": "Diagnosed"}')
    assert "Diagnosed" not in violation.message


@each_writing
def test_a_new_type_waits_for_its_major(writing):
    old, new = (in_json() if writing == "json" else typed() for _ in range(2))
    new["schema"].append(new["schema"][1] | {"name": "Lost"})
    simulation = Simulation(major(old), major(new | {"version": "2.0.0"}, registered_ms=T0, effective_ms=T0 + DAY))
    event = sender(simulation, writing)
    assert simulation.broken(event("Lost", id="a"), event("Shipped", id="a")) == [["notice"], []]
    assert [(each.would_pass, each.misfit) for each in simulation.result.forecasts] == [(1, 0)]
    simulation.now += DAY
    assert simulation.broken(event("Lost", id="a"), event("Shipped", id="a")) == [[], ["Shipped.id.unique"]]


def test_on_a_changelog_two_types_with_one_primary_key_are_two_rows():
    fields = (prop("id", primaryKey=True), prop("code", unique=True))
    simulation = Simulation(typed(paid=fields, shipped=fields, settings={"changelog": True}))
    paid, shipped = (simulation.add_schema(record(name, code="string")) for name in ("Paid", "Shipped"))
    assert simulation.broken({"id": "1", "code": "x"}, {"id": "1", "code": "x"}, schema=paid, key=b"p1") == [[], []]
    assert simulation.broken({"id": "1", "code": "y"}, schema=shipped, key=b"s1") == [[]]
    assert simulation.broken({"id": "2", "code": "x"}, schema=paid, key=b"p2") == [["Paid.code.unique"]]


def test_an_encrypted_union_passes_and_says_which_rules_could_not_see_it():
    simulation, event = started("union")
    simulation.writers[2] = replace(simulation.writers[2], is_sealed=True)
    assert simulation.broken(event("Paid", id="a", amount=0)) == [[]]
    assert {"Paid.amount.minimum", "Shipped.id.unique"} <= simulation.result.unchecked.keys()


@each_writing
def test_a_dead_letter_hides_what_its_own_type_classifies(writing):
    contract = in_json() if writing == "json" else typed()
    contract["schema"][1]["properties"][-1] = ID | {"classification": "pii"}
    simulation = Simulation(contract)
    event = sender(simulation, writing)
    sent = [event("Paid", id="a", amount=0), *[event("Shipped", id="secret")] * 2, event("Lost", id="secret")]
    privacy = Privacy(versions(contract), reveal=False)
    paid, shipped, lost = (displayed(each, simulation.writers, privacy) for each in rejected(simulation, *sent))
    assert (paid["value"]["id"], shipped["value"]["id"], lost["value"]) == ("a", HIDDEN, HIDDEN)


def test_a_renamed_type_keeps_its_classifications():
    old, new = typed(shipped=[ID | {"classification": "pii"}]), typed(version="2.0.0")
    new["schema"][1]["name"] = "Lost"
    simulation = Simulation(new)
    event = sender(simulation, "records")
    (letter,) = rejected(simulation, *[event("Lost", id="secret")] * 2)
    assert displayed(letter, simulation.writers, Privacy(versions(old, new), reveal=False))["value"] == {"id": HIDDEN}


def test_drift_says_which_type_has_the_field():
    simulation, event = started("json")
    simulation.send(event("Paid", id="a", amount=1), event("Shipped", id="a", amount=1))
    drift = Drift(simulation.rulebook.majors)
    drift.add(simulation.last.batch.records, {}, T0)
    assert list(drift.fields) == [("Shipped", "amount")]


def test_coverage_and_diff_name_the_type():
    old, new = model(typed()), model(typed(paid=(ID, prop("amount", "integer"))))
    assert {each.rule.id for each in promises(old)} >= {"Paid.amount.minimum", "Shipped.id.unique", "schema"}
    assert [each.message for each in diff(old, new)] == ["Paid: rule removed: amount must be at least 1"]


def test_a_second_type_changes_nothing_about_the_first():
    both = typed(paid_quality=[{"metric": "rowCount", "mustBeGreaterThan": 1}])
    alone = both | {"schema": both["schema"][:1]}
    assert [each.code.name for each in diff(model(alone), model(both))] == ["EVENT_TYPE_ADDED"]


def disagreeing():
    contract = typed()
    contract["schema"][1]["customProperties"] = custom(changelog=True)
    return contract


@pytest.mark.parametrize(
    ("contract", "cause"),
    [
        (typed(servers=JSON_SERVERS), "nothing says which one a JSON document is"),
        (typed(servers=JSON_SERVERS, settings={"eventTypeField": "kind"}), "has no field 'kind'"),
        (in_json(prop("kind", "integer")), "kind can't name a record's type"),
        (typed(settings={"eventTypeField": "id"}), "is for JSON"),
        (typed(settings={"envelope": "debezium"}), "can't be told apart inside an envelope"),
        (typed(settings={"subjectStrategy": "by name"}), "is not one of TopicNameStrategy"),
        (document(schema=typed()["schema"][:1] * 2), "two objects named 'Paid'"),
        (disagreeing(), "disagree on gatekeeper.changelog"),
    ],
)
def test_lint_names_what_is_wrong(contract, cause):
    result = linted(contract)
    assert not result.contract
    assert cause in str(result.findings[0])


@pytest.mark.parametrize(
    "spelled", ["topic_record_name", "io.confluent.kafka.serializers.subject.TopicRecordNameStrategy", "TOPIC-RECORD"]
)
def test_a_strategy_is_read_as_clients_spell_it(spelled):
    assert model(typed(settings={"subjectStrategy": spelled})).topics[0].subject_strategy == "TopicRecordNameStrategy"


def test_the_python_api_takes_a_type_or_documents_that_name_theirs(tmp_path):
    (avro := tmp_path / "avro.json").write_text(json.dumps(typed()))
    (named := tmp_path / "json.json").write_text(json.dumps(in_json()))
    (found,) = load_contract(avro).validate([{"id": "a", "amount": 0}], event_type="Paid")
    assert found.rule == "Paid.amount.minimum"
    with pytest.raises(ContractError, match="needs an event_type to be named; it has Paid, Shipped"):
        load_contract(avro).validate([])
    assert [each["name"] for each in json.loads(load_contract(avro).avro_schema())] == ["Paid", "Shipped"]
    assert json.loads(load_contract(avro).avro_schema(event_type="Shipped"))["name"] == "Shipped"
    mixed = [{"kind": kind, "id": "a"} for kind in ("Paid", "Shipped", "Lost", "Paid")]
    assert [(each.row, each.rule) for each in load_contract(named).validate(mixed)] == [
        (2, "schema"),
        (3, "Paid.id.unique"),
    ]


def test_edit_and_check_take_a_type_as_their_object(cli, tmp_path):
    (path := tmp_path / "parcels.odcs.json").write_text(json.dumps(typed(), indent=1))
    (rows := tmp_path / "paid.csv").write_text("id,amount\na,9\nb,10\n")
    assert "one of Paid, Shipped" in cli("edit", "add-rule", path, "--field", "id", "minLength=1").err
    assert (
        "Paid.amount.maximum" in cli("edit", "add-rule", path, "--object", "Paid", "--field", "amount", "maximum=9").out
    )
    checked = cli("check", path, rows, "--object", "Paid")
    assert (checked.code, "Paid.amount.maximum" in checked.out) == (1, True)


def test_a_field_with_its_types_name_keeps_it_in_its_rule_ids():
    contract = typed(paid=(ID, prop("Paid", "object", properties=[prop("id", required=True)])))
    assert {"Paid.id.required", "Paid.Paid.id.required"} <= {rule.id for rule in model(contract).rules}


def test_a_level_for_the_whole_topic_is_one_rule_whatever_its_types_say():
    levels = [{"property": "frequency", "value": "1min"}, {"property": "frequency", "value": "10s", "element": "Paid"}]
    contract = typed(sla=levels)
    contract["schema"][1]["customProperties"] = custom(grace="5s")
    found = [(rule.test.length_ms, rule.test.grace_ms) for rule in model(contract).rules if rule.id == "frequency"]
    assert found == [(MINUTE, 30 * SECOND)]


@pytest.mark.parametrize(("level", "is_weaker"), [("frequency", True), ("latency", True), ("retention", False)])
def test_a_types_level_is_weakened_when_any_type_can_meet_it(level, is_weaker):
    stated = {"property": level, "value": "1min"}
    changes = diff(model(typed(sla=[stated | {"element": "Paid"}])), model(typed(sla=[stated])))
    assert ("SERVICE_LEVEL_WEAKENED" in [each.code.name for each in changes]) == is_weaker


def beside_a_plain_major(**plain):
    coming = major(in_json(version="2.0.0"), registered_ms=T0, effective_ms=T0 + DAY)
    return Simulation(major(document(ID, **{"servers": JSON_SERVERS} | plain)), coming)


def test_types_that_only_a_major_without_any_takes_are_judged_together():
    simulation = beside_a_plain_major()
    assert simulation.broken(*(b'{"kind": "k%d", "id": "%d"}' % (each, each) for each in range(3))) == [[]] * 3
    records = simulation.last.batch.records
    groups = simulation.rulebook.assign(records.schemas[0], {}, records, [0, 1, 2], records.timestamps, T0)
    assert [each.rows for each in groups] == [[0, 1, 2]]


def test_a_document_in_an_older_majors_encoding_is_not_malformed():
    simulation = beside_a_plain_major(servers=[JSON_SERVERS[0] | {"encoding": "latin-1"}])
    assert simulation.broken('{"id": "é"}'.encode("latin-1"), b"{") == [[], ["malformed"]]


def test_the_plans_of_many_types_are_all_kept():
    names = [f"Type{each}" for each in range(300)]
    objects = [{"name": name, "physicalName": "parcels", "properties": []} for name in names]
    simulation = Simulation(document(schema=objects))
    number = simulation.add_schema([record(name) for name in names])
    simulation.send(*(framed(number, simulation.schemas[number], (f"shop.{name}", {"id": "a"})) for name in names))
    records = simulation.last.batch.records
    arguments = (number, simulation.writers, records, [*range(300)], records.timestamps, T0)
    first, again = ([each.plan for each in simulation.rulebook.assign(*arguments)] for _ in range(2))
    assert all(first)
    assert first == again


@pytest.mark.parametrize("alias", ["Shipped", "shop.Shipped"])
def test_an_alias_never_takes_another_types_records(alias):
    contract = typed(settings={"subjectStrategy": "RecordNameStrategy"})
    contract["schema"][0]["customProperties"] = [{"property": "avroAliases", "value": [alias]}]
    simulation = Simulation(contract)
    event = sender(simulation, "records")
    assert simulation.broken(*[event("Shipped", id="a")] * 2) == [[], ["Shipped.id.unique"]]


@pytest.mark.parametrize(
    ("element", "ids"),
    [
        ("parcels.at", ["parcels.sent.at.latency"]),
        ("schema/parcels/properties/at", ["parcels.sent.at.latency"]),
        ("parcels.sent", ["parcels.sent.latency"]),
        ("parcels.sent.at", ["parcels.sent.at.latency"]),
        ("schema/parcels", ["latency"]),
    ],
)
def test_a_level_that_starts_with_the_topics_name_finds_its_type(element, ids):
    level = {"property": "latency", "value": "1min", "element": element}
    contract = in_json(sla=[level])
    contract["schema"][1] |= {"name": "parcels.sent", "properties": [prop("kind"), prop("at", "timestamp")]}
    assert [rule.id for rule in model(contract).rules if "latency" in rule.id] == ids
