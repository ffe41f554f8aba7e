"""What is remembered of a contract's entries lasts no longer than they do."""

import json

import pytest

from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import contract_subject
from gatekeeper.registry.store import RELIST_SECONDS, ContractStore
from tests.registry.desk import ID, NOTE, NUMERIC_ID
from tests.support.proxy import Reply


def versions(history):
    return [each.version for each in history.entries]


def delete(desk):
    for subject in (contract_subject(desk.name), desk.subject):
        desk.ask("DELETE", f"/subjects/{subject}")
        desk.ask("DELETE", f"/subjects/{subject}?permanent=true")


@pytest.mark.parametrize("count", [1, 2, 3], ids=["fewer", "as many", "more"])
def test_a_contract_that_is_deleted_and_registered_again_is_read_again(desk, count):
    store, subject = ContractStore(Registry(desk.proxy.url, {})), contract_subject(desk.name)
    desk.register(desk.contract("1.0.0"), desk.contract("1.1.0", ID, NOTE))
    assert versions(store.history(subject)) == ["1.0.0", "1.1.0"]
    delete(desk)
    again = [f"2.0.{patch}" for patch in range(count)]
    desk.register(*(desk.contract(each, NUMERIC_ID) for each in again))
    assert versions(store.history(subject)) == again


def test_the_next_refresh_serves_the_new_rules_of_a_version_that_was_made_again(sandbox_desk):
    desk, catalog = sandbox_desk, ContractCatalog(ContractStore(Registry(sandbox_desk.proxy.url, {})))
    desk.register(desk.contract("1.0.0"))
    catalog.refresh()
    delete(desk)
    desk.register(desk.contract("1.0.0", ID, NOTE))
    catalog.refresh()
    assert catalog.topics[desk.name].majors[0].topic.record.find(("note",))


def test_an_unchanged_contract_costs_one_request_and_a_new_version_fetches_no_old_ones_but_the_last(desk):
    store, subject = ContractStore(Registry(desk.proxy.url, {})), contract_subject(desk.name)
    desk.register(*(desk.contract(f"1.0.{patch}") for patch in range(4)))
    first = store.history(subject)
    desk.proxy.requests.clear()
    assert (store.history(subject), len(desk.proxy.requests)) == (first, 1)
    desk.register(desk.contract("1.0.4"))
    desk.proxy.requests.clear()
    assert store.history(subject).entries[0] is first.entries[0]
    assert [path.rpartition("/")[2] for _, path in desk.proxy.requests] == ["latest", "versions", "4"]


def test_an_older_version_that_is_deleted_goes_at_the_next_listing(sandbox_desk):
    desk, now = sandbox_desk, [0]
    store, subject = ContractStore(Registry(desk.proxy.url, {}), lambda: now[0]), contract_subject(desk.name)
    desk.register(desk.contract("1.0.0"), desk.contract("1.0.1"))
    store.history(subject)
    without_the_first = Reply(200, json.dumps([2]).encode())
    desk.proxy.hook = lambda request: without_the_first if request.path.endswith("/versions") else request.forward()
    now[0] += RELIST_SECONDS
    assert versions(store.history(subject)) == ["1.0.1"]


def test_entries_beyond_a_cut_list_of_versions_are_read(sandbox_desk):
    desk = sandbox_desk
    desk.register(*(desk.contract(f"1.0.{patch}") for patch in range(4)))
    desk.ask("DELETE", f"/subjects/{contract_subject(desk.name)}/versions/3")
    desk.proxy.hook = lambda request: Reply(200, b"[1]") if request.path.endswith("/versions") else request.forward()
    history = ContractStore(Registry(desk.proxy.url, {})).history(contract_subject(desk.name))
    assert versions(history) == ["1.0.0", "1.0.1", "1.0.3"]
