"""A reference is enforced where `register` stored its target, and the version number says when that changes."""

import json

import pytest

from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.rules import Target
from gatekeeper.registry.entries import contract_subject
from gatekeeper.registry.references import target_versions
from tests.support.contracts import prop
from tests.support.references import ID, customers, orders

TARGET = Target("customers", "customers", (("id",),), ("text or number",), "Customer")


@pytest.fixture
def desk(sandbox_desk):
    sandbox_desk.name = "orders"
    return sandbox_desk


def targets(desk):
    """By version, of those that a worker would enforce."""
    keys = {each.version: [rule.foreign_key for rule in each.contract.rules] for each in desk.history.releases}
    return {version: [key.target for key in found if key] for version, found in keys.items()}


def changes(desk, contract):
    report = json.loads(desk.run("diff", contract, "--against=registry", "--format=json").out)
    return [each["code"] for each in report["changes"]], report["notes"]


def test_the_target_is_stored_in_a_format_that_must_not_change(desk):
    desk.register(customers())
    assert "1 promise enforced, 0 only written" in desk.register(orders())

    (entry,) = desk.stored(contract_subject("orders"))
    assert json.loads(json.loads(entry["schema"])["gatekeeper.references"]) == {
        "orders//customer>customers#Customer.id": {
            "contract_id": "customers",
            "topic": "customers",
            "paths": [["id"]],
            "kinds": ["text or number"],
            "event_type": "Customer",
        }
    }
    assert targets(desk) == {"1.0.0": [TARGET]}


@pytest.mark.parametrize(
    "to", ["Customer.id", "shop.customers.ID", "schema/c-1/properties/f-1", "/schema/Customer/properties/id"]
)
def test_another_contracts_field_may_be_named_in_each_of_the_standards_ways(desk, to):
    parent = customers(ID | {"id": "f-1"}, topic="shop.customers", id="urn:crm")
    parent["schema"][0]["id"] = "c-1"
    child = orders()
    child["schema"][0]["properties"][0]["relationships"] = [{"to": f"urn:crm#{to}"}]
    desk.register(parent, child)

    assert [str(each) for each in targets(desk)["1.0.0"]] == ["shop.customers.id"]


def test_contracts_that_refer_to_each_other_are_resolved_in_one_run(desk):
    back = prop("last_order", relationships=[{"to": "orders#orders.customer"}])
    assert desk.register(orders(), customers(ID, back)).count(" 0 only written") == 2


def test_one_that_cannot_be_resolved_stays_only_written_for_that_major_and_is_an_added_rule_in_the_next(desk):
    assert "stays only written in major 1: the contract customers is not registered" in desk.register(orders())
    desk.register(customers())

    assert "unchanged" in desk.register(orders())
    assert "stays only written in major 1" in desk.register(orders(version="1.1.0", name="Orders"))
    codes, (note,) = changes(desk, orders(version="1.1.1", name="Orders"))
    assert (codes, "stays only written in major 1" in note) == ([], True)
    assert changes(desk, orders(version="2.0.0", name="Orders"))[0] == ["RULE_ADDED"]
    desk.register(orders(version="2.0.0"))
    assert targets(desk) == {"1.0.0": [], "1.1.0": [], "2.0.0": [TARGET]}


def test_an_entry_from_before_references_were_enforced_rejects_no_orphan_and_registers_again_unchanged(desk):
    contract = customers(ID, prop("boss", relationships=[{"to": "Customer.id"}]), topic="orders")
    desk.register(contract)
    (stored,) = desk.stored(subject := contract_subject("orders"))
    old = {name: value for name, value in json.loads(stored["schema"]).items() if name != "gatekeeper.references"}
    for path in (f"/subjects/{subject}", f"/subjects/{subject}?permanent=true"):
        desk.ask("DELETE", path)
    desk.ask("POST", f"/subjects/{subject}/versions", {"schema": json.dumps(old)})

    assert "unchanged" in desk.register(contract)
    desk.register(contract | {"version": "1.0.1"})
    assert targets(desk) == {"1.0.0": [], "1.0.1": []}
    assert changes(desk, contract | {"version": "2.0.0"})[0] == ["RULE_ADDED"]


def test_a_new_reference_needs_a_major_and_a_minor_keeps_the_target_of_one_whose_contract_is_gone(desk):
    desk.register(customers(), desk.contract("1.0.0", prop("customer")))
    assert "RULE_ADDED" in desk.refusal("BUMP_TOO_SMALL", orders(version="1.1.0"))

    desk.register(orders(version="2.0.0"))
    assert desk.run("retire", "customers", "--major=1", "--force").code == 0
    desk.register(orders(version="2.1.0"))
    assert targets(desk)["2.1.0"] == [TARGET]


def test_a_target_is_lost_with_its_field_its_kind_or_its_contract(desk):
    desk.name = "customers"

    def lost():
        with pytest.raises(NotEnforceableError) as reason:
            target_versions(desk.history, TARGET, 2**60)
        return str(reason.value)

    assert "is not registered" in lost()
    desk.register(customers(), customers(prop("id", "integer"), version="2.0.0"))
    assert [str(it.record.at(("id",)).type) for it in target_versions(desk.history, TARGET, 2**60)][-2:] == [
        "int",
        "string",
    ]
    for version, field in (("3.0.0", prop("id", "date")), ("4.0.0", prop("number"))):
        desk.register(customers(field, version=version))
        assert f"customers {version} no longer has customers.id" in lost()
    for major in range(1, 5):
        assert desk.run("retire", "customers", f"--major={major}", "--force").code == 0
    assert "has no live major" in lost()


def test_coverage_resolves_a_reference_among_the_files_that_it_is_given(desk):
    def enforcement(parent):
        report = json.loads(desk.run("coverage", orders(), parent, "--format=json").out)
        return next(
            it["enforcement"] for each in report["contracts"] if each["id"] == "orders" for it in each["promises"]
        )

    assert (enforcement(customers()), enforcement(customers(prop("number")))) == ("blocked per record", "only written")


def test_no_target_is_stored_that_a_worker_could_not_use(desk):
    refused = customers(topic="x.valid", id="customers")
    assert "customers is not registered" in desk.run("register", orders(), refused).out

    desk.register(customers(), customers(prop("number"), version="2.0.0"))
    assert "customers 2.0.0 has no Customer.id" in desk.register(orders(version="2.0.0"))


def test_a_target_that_has_moved_is_a_change_in_the_next_major(desk):
    desk.register(customers(), orders())
    desk.register(customers(topic="clients", id="customers", version="2.0.0"))

    assert changes(desk, orders(version="2.0.0"))[0] == ["RULE_ADDED"]
