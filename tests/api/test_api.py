"""The Python API, imported as its users import it."""

import json
import pickle
import re
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import polars as pl
import pytest
from confluent_kafka import SerializingProducer
from confluent_kafka.error import ValueSerializationError
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.serialization import SerializationError

import gatekeeper
from gatekeeper import ContractError, ContractSerializer, Violation, ViolationError, load_contract
from tests.engine.rules.examples import EXAMPLES
from tests.formats.json.test_documents import has_spelling
from tests.support.contracts import JSON_SERVERS, document, prop
from tests.support.tools import ROOT

SALES = ROOT / "contracts/sales.odcs.yaml"
SALE = {"sale_id": "s-1", "amount": Decimal("19.90"), "country": "FR", "sold_at": datetime(2030, 1, 1, tzinfo=UTC)}
FORMATS = pytest.mark.parametrize("servers", [[], JSON_SERVERS], ids=["avro", "json"])


@pytest.fixture
def load(tmp_path):
    def saved_and_loaded(contract, **options):
        (tmp_path / "c.yaml").write_text(json.dumps(contract, indent=1))
        return load_contract(tmp_path / "c.yaml", **options)

    return saved_and_loaded


def test_the_public_names_are_these_and_cost_nothing_until_used():
    names = "Contract ContractDeserializer ContractError ContractSerializer Violation ViolationError load_contract"
    imported = "import gatekeeper, sys; sys.exit('polars' in sys.modules)"

    assert sorted(gatekeeper.__all__) == sorted([*names.split(), "__version__"])
    assert not hasattr(gatekeeper, "Validator")
    assert subprocess.run([sys.executable, "-c", imported], check=False).returncode == 0


def test_a_contract_gives_the_schema_that_compile_writes(cli):
    contract = load_contract(SALES)

    assert (contract.id, contract.version, contract.topics) == ("sales", "1.0.0", ("sales",))
    assert contract.avro_schema() == cli("compile", SALES).out.strip()


def test_a_faulty_contract_names_each_error_with_its_place(load):
    with pytest.raises(ContractError, match=r"c.yaml:\d+:\d+: UNKNOWN_TYPE .*\n.*UNSET_VARIABLE"):
        load(document(prop("a", "strng"), prop("${NAME}")))


def test_variables_come_from_the_caller_before_the_environment(load, monkeypatch):
    monkeypatch.setenv("STAGE", "test")
    contract = document(prop("v"), topic="parcels-${STAGE}")

    with pytest.raises(ContractError, match=r"UNNAMED_VARIABLE .*GATEKEEPER_VARIABLES"):
        load(contract)
    monkeypatch.setenv("GATEKEEPER_VARIABLES", "STAGE")
    assert load(contract).topics == ("parcels-test",)
    assert load(contract, variables={"STAGE": "live"}).topics == ("parcels-live",)


def test_one_of_several_topics_must_be_named(load):
    both = document(prop("a", required=True))
    both["schema"] += document(prop("b"), topic="vans")["schema"]
    both["schema"][1]["name"] = "Van"
    contract = load(both)

    assert [len(contract.validate([{}], topic=topic)) for topic in contract.topics] == [1, 0]
    for topic, cause in ((None, "needs a topic to be named"), ("cars", "has no topic 'cars'")):
        with pytest.raises(ContractError, match=f"{cause}; it has parcels, vans"):
            contract.avro_schema(topic)


@FORMATS
def test_every_rule_judges_a_python_record_as_the_service_does(load, servers):
    for example in EXAMPLES.values():
        passing, failing = ([each for each in values if not servers or has_spelling(each)] for values in example[2:])

        found = load(document(example.field, servers=servers)).validate({"v": each} for each in passing + failing)

        expected = {(row, example.rule) for row in range(len(passing), len(passing + failing))}
        assert {(each.row, each.rule) for each in found} == expected, example.field


@FORMATS
def test_a_wrong_type_is_named_by_its_place_and_spares_other_records(load, servers):
    item = {"logicalType": "object", "properties": [prop("price", "number", physicalType="decimal(5,2)")]}
    contract = load(document(prop("id", physicalType="uuid"), prop("items", "array", items=item), servers=servers))
    items = [{"price": Decimal("1.50")}, {"price": Decimal("1.505")}, "4111"]

    found = contract.validate(
        [{"id": UUID(int=1), "items": items[:1]}, {"id": 4111, "items": items}, [], {"id": object()}]
    )

    assert [(each.row, each.field) for each in found[:4]] == [
        (1, "id"),
        (1, "items[1].price"),
        (1, "items[2]"),
        (2, ""),
    ]
    assert [(each.rule, "4111" in each.message) for each in found] == [("schema", False)] * 5


@FORMATS
def test_unknown_fields_are_violations_only_where_the_contract_says_so(load, servers):
    for setting, fields in (("allow", []), ("reject", ["extra"])):
        contract = load(document(prop("v"), settings={"unknownFields": setting}, servers=servers))

        assert [each.field for each in contract.validate([{"extra": 1}])] == fields


def test_only_a_valid_records_key_can_be_repeated():
    found = load_contract(SALES).validate([SALE | {"amount": Decimal(-1)}, SALE, SALE])

    assert found == [
        Violation(0, "amount.minimum", "amount", "must be at least 0, found -1.00"),
        Violation(2, "sale_id.unique", "sale_id", "must be unique, but repeats row 1"),
    ]


def test_one_record_is_not_taken_for_a_list_of_its_keys():
    with pytest.raises(TypeError, match=r"validate\(\[record\]\)"):
        load_contract(SALES).validate(SALE)


def test_a_frame_is_not_taken_for_a_list_of_its_columns():
    with pytest.raises(TypeError, match="pandera_schema"):
        load_contract(SALES).validate(pl.DataFrame([SALE]))


def test_a_contract_in_use_can_go_to_another_process():
    contract = load_contract(SALES)
    found = contract.validate([SALE, SALE])

    assert pickle.loads(pickle.dumps(contract)).validate([SALE, SALE]) == found != []


@FORMATS
def test_an_unknown_name_beside_a_classified_field_is_not_shown(load, servers):
    contract = load(document(prop("v", classification="secret"), settings={"unknownFields": "reject"}, servers=servers))

    assert [(each.rule, each.field) for each in contract.validate([{"4111": 1}])] == [("schema", "")]


def test_what_json_cant_spell_is_named_by_its_place(load):
    numbers = prop("kg", "array", items={"logicalType": "number"})
    contract = load(document(prop("note"), numbers, servers=JSON_SERVERS))

    found = contract.validate([{"note": b"ab"}, {"kg": [1, float("nan")]}, {"kg": [10**5000]}, {"4111": {1}}])

    assert [(each.row, each.field) for each in found] == [(0, "note"), (1, "kg[1]"), (2, ""), (3, "")]


def test_the_serializer_takes_tuples_and_quotes_no_classified_value(load, sandbox_url):
    cards = prop("cards", "array", items={"logicalType": "string"}, classification="secret")
    contract, registry = load(document(cards, topic="wallets")), SchemaRegistryClient({"url": sandbox_url})
    registry.register_schema("wallets-value", Schema(contract.avro_schema()))
    serialize = ContractSerializer(contract, registry)

    assert serialize({"cards": ("4111", "5500")}) == serialize({"cards": ["4111", "5500"]})

    registry.set_compatibility("wallets-value", "NONE")
    registry.register_schema("wallets-value", Schema(contract.avro_schema().replace('"string"', '"long"')))
    with pytest.raises(SerializationError, match="can't hold the record") as raised:
        ContractSerializer(contract, registry, conf={"use.latest.version": True})({"cards": ["4111"]})
    assert "4111" not in str(raised.value)
    assert raised.value.__suppress_context__


def test_the_serializer_passes_warnings_and_tombstones_and_writes_exact_json(load):
    soft = prop("note", quality=[{"metric": "nullValues", "mustBe": 0, "severity": "warning"}])
    price = prop("price", "number", physicalType="decimal(22,2)", required=True)
    contract = load(document(soft, price, servers=JSON_SERVERS))
    serialize = ContractSerializer(contract)

    assert serialize({"price": Decimal("12345678901234567890.10")}) == b'{"price":12345678901234567890.10}'
    assert serialize(None) is None
    with pytest.raises(
        ViolationError, match=r"breaks parcels 1.0.0: price: must not be null \(price.required\)$"
    ) as raised:
        serialize({})
    copied = pickle.loads(pickle.dumps(raised.value))
    assert sorted((each.field, each.blocks) for each in copied.violations) == [("note", False), ("price", True)]


def test_the_serializer_registers_nothing_and_can_use_an_adopted_schema(sandbox_url):
    contract, registry = load_contract(SALES), SchemaRegistryClient({"url": sandbox_url})
    own = registry.register_schema(
        "sales-value", Schema(json.dumps(json.loads(contract.avro_schema()) | {"name": "Own"}))
    )

    with pytest.raises(ContractError, match="needs a registry"):
        ContractSerializer(contract)
    with pytest.raises(ContractError, match="gatekeeper register"):
        ContractSerializer(contract, registry)(SALE)
    assert registry.get_versions("sales-value") == [1]
    assert ContractSerializer(contract, registry, conf={"use.latest.version": True})(SALE)[1:5] == own.to_bytes(4)


def test_what_a_producer_may_send_passes_the_gate_and_the_rest_never_leaves(stage, load):
    topic = stage.topic()
    contract = document(prop("n", "integer", logicalTypeOptions={"minimum": 0}), topic=topic)
    encode = stage.register(contract)
    serialize = ContractSerializer(load(contract), SchemaRegistryClient({"url": stage.registry_url}))
    producer = SerializingProducer({**stage.client, "value.serializer": serialize})

    with pytest.raises(ValueSerializationError) as raised:
        producer.produce(topic, value={"n": -1})
    producer.produce(topic, value={"n": 1})
    assert producer.flush(60) == 0
    stage.catch_up()

    assert raised.value.exception.violations[0].rule == "n.minimum"
    assert [[each.value() for each in stage.read_all(name)] for name in (topic, f"{topic}.valid")] == [
        [encode({"n": 1})]
    ] * 2


def test_the_manuals_examples_print_what_their_comments_say(stage, cli, monkeypatch, capfdbinary):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.DOTALL))
    assert cli("register", SALES, **stage.variables).code == 0
    monkeypatch.chdir(ROOT)
    for name, value in stage.variables.items():
        monkeypatch.setenv(name, value)
    topic = stage.topic()

    exec(re.sub(r'(produce\(|subscribe\(\[)"sales"', rf'\1"{topic}"', code), {})

    printed = capfdbinary.readouterr().out.decode().splitlines()
    promised = [each.removesuffix("...") for each in re.findall(r"print\(.*  # (.*)", code)]
    assert [line[: len(start)] for line, start in zip(printed, promised, strict=True)] == promised
    assert len(stage.read_all(topic)) == 1
