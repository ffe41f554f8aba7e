"""A field that any registered version classifies is hidden, whichever version judges."""

import json

import pytest

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.classification import classified, versions_of
from gatekeeper.contract.model.fields import show_path
from gatekeeper.engine.windows.signature import signature
from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import Entry, contract_subject
from gatekeeper.registry.store import ContractStore
from tests.support.contracts import JSON_SERVERS, document, model, prop
from tests.support.simulation import HOUR, MINUTE, T0, Simulation
from tests.support.stage import violations

SECRET = {"classification": "restricted"}
CITY = prop("city")


def alias(*names):
    return {"customProperties": [{"property": "avroAliases", "value": list(names)}]}


def nested(name, *properties, **more):
    return prop(name, "object", properties=list(properties), **more)


def hidden(topic):
    return [show_path(field.path) for field in topic.record.walk() if field.hidden and not field.children]


def hidden_in_each(*documents):
    contracts = [model(each) for each in documents]
    topics = [contract.topics[0] for contract in contracts]
    return [hidden(classified(topic, versions_of(topic.name, contracts))) for topic in topics]


@pytest.mark.parametrize("order", [1, -1], ids=["classified later", "classified earlier"])
@pytest.mark.parametrize(
    ("public", "secret", "expected"),
    [
        ([prop("mail"), CITY], [CITY, prop("mail", **SECRET)], ["mail"]),
        ([prop("mail"), CITY], [CITY, prop("email", **alias("mail"), **SECRET)], ["mail"]),
        ([prop("mail", **alias("email")), CITY], [CITY, prop("email", **SECRET)], ["mail"]),
        ([prop("mail"), CITY], [prop("email", **SECRET), CITY], ["mail"]),
        ([prop("mail", physicalName="m"), CITY], [CITY, prop("mail", physicalName="e", **SECRET)], ["m"]),
        ([nested("to", prop("mail"), CITY)], [nested("payee", CITY, prop("mail", **SECRET))], ["to.mail"]),
        ([nested("to", prop("mail")), CITY], [nested("to", prop("zip", "integer"), **SECRET), CITY], ["to.mail"]),
        ([nested("to", prop("mail")), CITY], [prop("to", **SECRET), CITY], ["to.mail"]),
        ([prop("to"), CITY], [nested("to", prop("mail", **SECRET)), CITY], ["to"]),
        ([prop("count", "integer"), CITY], [prop("email", **SECRET), CITY], []),
    ],
    ids=lambda value: "",
)
def test_a_classification_follows_its_field(public, secret, expected, order):
    found = hidden_in_each(*[document(*public), document(*secret)][::order])
    assert found[::order][0] == expected


def test_it_follows_a_chain_of_renames():
    versions = [prop("a"), CITY], [CITY, prop("b", **alias("a"))], [prop("c", **alias("b"), **SECRET), CITY]
    assert hidden_in_each(*(document(*each) for each in versions)) == [["a"], ["b"], ["c"]]


def test_it_follows_an_object_to_another_topic_but_not_to_another_object():
    moved = document(prop("mail", **SECRET), CITY, topic="parcels.v2")
    moved["schema"].append({"name": "Depot", "physicalName": "depots", "properties": [prop("city", **SECRET)]})
    assert hidden_in_each(document(prop("mail"), CITY), moved) == [["mail"], ["mail"]]


def test_no_window_signature_changes():
    top = {"type": "sql", "query": "SELECT MAX(pay) FROM {object}", "mustBeLessThan": 5}
    contracts = [model(document(prop("pay", "integer", **more), quality=[top])) for more in ({}, SECRET)]
    before = contracts[0].topics[0]
    after = classified(before, versions_of("parcels", contracts))
    assert hidden(after) == ["pay"]
    assert signature(after.rules[0].test, after.record) == signature(before.rules[0].test, before.record)


class Entries:
    """Writes to the registry with none of `register`'s checks."""

    def __init__(self, url):
        self.registry = Registry(url, {})

    def add(self, contract_id, version, text="", kind="release"):
        subject = contract_subject(contract_id)
        after, topics = len(self.registry.versions(subject)), {"parcels": None} if text else {}
        entry = Entry(kind=kind, id=contract_id, version=version, after=after, time_ms=1, text=text, schema_ids=topics)
        self.registry.register(subject, entry.to_schema())

    def release(self, contract_id, version, *properties):
        self.add(contract_id, version, json.dumps(document(*properties, id=contract_id, version=version)))


def test_an_earlier_contract_of_the_topic_counts_even_if_it_is_not_served(sandbox_url):
    entries = Entries(sandbox_url)
    entries.release("new", "1.0.0", prop("mail"), CITY)
    catalog = ContractCatalog(ContractStore(entries.registry), only=["new"])
    catalog.refresh()
    first = catalog.topics["parcels"]
    catalog.refresh()
    assert catalog.topics["parcels"] is first
    assert hidden(first.majors[0].topic) == []

    entries.release("old", "1.0.0", prop("mail", **SECRET), CITY)
    entries.add("old", "1.0.0", kind="retirement")
    catalog.refresh()

    assert [hidden(each.topic) for each in catalog.topics["parcels"].majors] == [["mail"]]


def test_a_superseded_version_that_does_not_load_stops_nothing_and_hides_everything(sandbox_url):
    entries = Entries(sandbox_url)
    entries.add("parcels", "1.0.0", "kind: [")
    entries.release("parcels", "1.1.0", prop("mail"), CITY)
    catalog = ContractCatalog(ContractStore(entries.registry))

    catalog.refresh()

    assert [hidden(each.topic) for each in catalog.topics["parcels"].majors] == [["mail", "city"]]


def test_no_letter_verdict_or_report_quotes_what_a_retired_version_classified(stage, cli):
    topic = stage.topic()

    def contract(version, name="pay", **more):
        top = {"id": "top", "type": "sql", "query": f"SELECT MAX({name}) FROM {{object}}", "mustBeLessThan": 5}
        pay, city = (
            prop(name, "integer", logicalTypeOptions={"minimum": 0}, **more),
            prop("city", enum=[{"value": "A"}]),
        )
        return document(pay, city, topic=topic, version=version, quality=[top], servers=JSON_SERVERS)

    stage.register(contract("1.0.0"))
    stage.register(contract("2.0.0", "salary", **SECRET))
    stage.retire(topic, 2)
    records = {"pay": 8675309}, {"pay": -8675309, "city": "Oslo"}
    stage.send(topic, *map(json.dumps, records), timestamp=(now_ms() // HOUR - 2) * HOUR)
    (stage.folder / "next.yaml").write_text(json.dumps(contract("3.0.0")))

    stage.catch_up()

    (letter,) = stage.read_all(f"{topic}.dlq")
    assert [each["message"] for each in violations(letter)] == ["must be at least 0", "must be one of A, found 'Oslo'"]
    assert [(each["value"], each["passed"]) for each in stage.verdicts("top", everything=True)] == [(None, False)]
    from_source = "--from-source", "--partition=0", "--offset=0-9"
    for arguments in (("backtest", "next.yaml"), ("dlq", "show", topic), ("dlq", "show", topic, *from_source)):
        report = cli(*arguments, **stage.variables).out
        assert "Oslo" in report
        assert "8675309" not in report


def test_a_verdict_does_not_give_the_age_of_a_classified_time():
    fresh = {"id": "fresh", "property": "freshness", "value": 1, "unit": "min", "element": "Parcel.at"}
    simulation = Simulation(document(prop("at", "timestamp", **SECRET), sla=[fresh]))
    simulation.send({"at": T0 - HOUR})
    simulation.idle(T0 + 2 * MINUTE)
    assert simulation.results("fresh") == [(0, None, False)]
