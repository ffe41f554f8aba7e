"""The index subject: what `register` and `retire` write to it, and what a catalog learns from it."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from gatekeeper.registry.catalog import ContractCatalog
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.entries import SUBJECT_PREFIX, contract_subject
from gatekeeper.registry.index import INDEX_SUBJECT, WRITE_SECONDS, IndexReader, IndexWriter
from gatekeeper.registry.store import ContractStore
from tests.registry.desk import ID, NOTE
from tests.support.proxy import Reply, Request

INDEX = f"/subjects/{INDEX_SUBJECT}"
FULL_LISTING = Reply(200, json.dumps([f"other-{number}" for number in range(1_000)]).encode())


def answering(reply, path, method=None):
    def hook(request):
        is_hit = request.path == path or (path != "/subjects" and request.path.startswith(path))
        return reply if is_hit and method in (None, request.method) else request.forward()

    return hook


def started(desk):
    catalog = ContractCatalog(ContractStore(Registry(desk.proxy.url, {"max.retries": 0})))
    catalog.refresh()
    return catalog


def served(catalog, topic):
    return [str(each.contract.version) for each in catalog.topics[topic].majors]


def test_the_index_alone_shows_a_new_contract_a_new_version_and_a_retirement(desk):
    desk.proxy.hook = answering(FULL_LISTING, "/subjects")
    catalog = started(desk)
    for command, versions in (
        (("register", desk.contract("1.0.0")), ["1.0.0"]),
        (("register", desk.contract("1.1.0", ID, NOTE)), ["1.1.0"]),
        (("retire", desk.name, "--major", "1", "--force"), []),
    ):
        assert "within 30 s" in desk.run(*command).out
        catalog.follow_index()
        assert served(catalog, desk.name) == versions
    assert desk.name in started(desk).topics


def test_it_costs_one_request_when_nothing_changed_and_holds_one_version(sandbox_desk):
    desk = sandbox_desk
    desk.register(*(desk.contract("1.0.0", topic=f"t{number}") for number in range(5)))
    assert desk.writes.count(("POST", f"{INDEX}/versions")) == 2
    catalog = started(desk)
    desk.proxy.requests.clear()
    catalog.follow_index()
    assert (len(catalog.topics), len(desk.proxy.requests), len(desk.stored(INDEX_SUBJECT))) == (5, 1, 1)


def test_a_version_in_format_1_is_read(sandbox_desk):
    stored = '{"format":"1","after":0,"contracts":{"parcels":1798704000000}}'
    schema = {"type": "record", "name": "Index", "fields": [], "gatekeeper.index": stored}
    registry = Registry(sandbox_desk.proxy.url, {})
    registry.register(INDEX_SUBJECT, json.dumps(schema))
    assert IndexReader(registry).read() == {"gatekeeper.contract.parcels": 1798704000000}


def test_jobs_that_all_read_before_any_wrote_lose_nothing(desk):
    names = [f"{SUBJECT_PREFIX}{desk.name}-{number}" for number in range(4)]
    together, registry = threading.Barrier(3), Registry(desk.proxy.url, {})

    def write(name):
        writer = IndexWriter(Registry(desk.proxy.url, {}))
        writer.note(name, 5, is_changed=True)
        writer.flush()

    def hook(request):
        if request.method == "POST" and next(writes) < together.parties:
            together.wait()
        return request.forward()

    desk.proxy.hook, writes = hook, count()
    with ThreadPoolExecutor() as jobs:
        list(jobs.map(write, names[:3]))
    assert IndexReader(registry).read().keys() >= set(names[:3])
    write(names[3])
    assert IndexReader(registry).read().keys() >= set(names)


def test_a_stamp_rises_even_if_the_clock_is_behind(sandbox_url):
    registry = Registry(sandbox_url, {})
    for time_ms in (100, 50):
        IndexWriter(registry).note(contract_subject("a"), time_ms, is_changed=True)
    assert IndexReader(registry).read() == {contract_subject("a"): 101}


def test_a_run_that_could_not_write_it_fails_and_the_next_completes_it(sandbox_desk):
    desk, contract = sandbox_desk, sandbox_desk.contract("1.0.0")
    desk.proxy.hook = answering(Reply(422), INDEX, "POST")
    result = desk.run("register", contract)
    assert (result.code, desk.versions) == (3, ["1.0.0"])
    assert f"can't write to {INDEX_SUBJECT}, so run again" in result.err
    desk.proxy.hook = Request.forward
    assert "unchanged" in desk.register(contract)
    assert desk.writes == [("POST", f"{INDEX}/versions")]
    desk.register(contract)
    assert desk.writes == []


@pytest.mark.parametrize("status", [401, 403])
def test_a_login_that_may_not_use_it_registers_and_is_told_what_that_costs(sandbox_desk, status):
    desk = sandbox_desk
    desk.proxy.hook = answering(Reply(status), INDEX)
    said = desk.register(desk.contract("1.0.0"))
    assert f"may take minutes to pick up the change, as this login may not write {INDEX_SUBJECT}" in said
    assert served(started(desk), desk.name) == ["1.0.0"]


def test_a_login_that_may_not_delete_leaves_old_versions(sandbox_desk):
    desk = sandbox_desk
    desk.proxy.hook = answering(Reply(403), INDEX, "DELETE")
    for version in ("1.0.0", "1.0.1"):
        assert "within 30 s" in desk.register(desk.contract(version))
    assert len(desk.stored(INDEX_SUBJECT)) == 2


def test_an_entry_that_shows_later_than_its_stamp_is_still_read(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"))
    catalog, latest = started(desk), f"/subjects/{contract_subject(desk.name)}/versions/latest"
    lagging = Request(desk.proxy.upstream, "GET", latest).forward()
    desk.register(desk.contract("1.0.1"))
    desk.proxy.hook = answering(lagging, latest)
    catalog.follow_index()
    desk.proxy.hook = Request.forward
    catalog.follow_index()
    assert served(catalog, desk.name) == ["1.0.1"]


def test_a_contract_that_leaves_the_listing_is_served_until_the_registry_says_it_is_gone(sandbox_desk):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0"))
    desk.ask("DELETE", INDEX)
    catalog, subject = started(desk), f"/subjects/{contract_subject(desk.name)}"
    desk.proxy.hook = answering(FULL_LISTING, "/subjects")
    catalog.follow_listing()
    assert (served(catalog, desk.name), catalog.subjects) == (["1.0.0"], [contract_subject(desk.name)])
    desk.proxy.hook = answering(Reply(404), subject)
    with pytest.raises(RegistryError):
        catalog.refresh_subjects(catalog.subjects)
    assert served(catalog, desk.name) == ["1.0.0"]
    desk.proxy.hook = Request.forward
    desk.ask("DELETE", subject)
    catalog.refresh_subjects(catalog.subjects)
    assert catalog.topics == {}


def test_a_worker_says_when_contracts_may_go_unfound(sandbox_desk, caplog):
    sandbox_desk.proxy.hook = answering(FULL_LISTING, "/subjects")
    with caplog.at_level(logging.WARNING):
        started(sandbox_desk)
    assert "contracts may go unfound and unenforced; run `gatekeeper register`" in caplog.text


def test_one_answer_from_a_lagging_node_brings_back_no_older_rules_and_a_deletion_does(sandbox_desk):
    desk, versions = sandbox_desk, f"/subjects/{contract_subject(sandbox_desk.name)}/versions"
    desk.register(desk.contract("1.0.0"))
    lagging = Request(desk.proxy.upstream, "GET", f"{versions}/latest").forward()
    desk.register(desk.contract("1.0.1"))
    catalog = started(desk)
    for hook in (answering(lagging, f"{versions}/latest"), Request.forward) * 2:
        desk.proxy.hook = hook
        catalog.refresh_contract(desk.name)
        assert served(catalog, desk.name) == ["1.0.1"]
    desk.ask("DELETE", f"{versions}/2")
    catalog.refresh_contract(desk.name)
    catalog.follow_index()
    assert served(catalog, desk.name) == ["1.0.0"]


def test_a_version_that_another_thread_has_read_is_served_once_a_lookup_has_asked_for_it(sandbox_desk):
    desk, seen = sandbox_desk, []
    desk.register(*(desk.contract("1.0.0", topic=name) for name in "ab"))
    catalog = started(desk)
    desk.register(*(desk.contract("1.0.1", topic=name) for name in "ab"))

    def hook(request):
        if contract_subject("b") in request.path and not seen:
            catalog.refresh_contract("a")
            seen.extend(served(catalog, "a"))
        return request.forward()

    desk.proxy.hook = hook
    catalog.follow_index()
    assert seen == ["1.0.1"]


def test_a_contract_that_is_hidden_from_a_login_stops_neither_its_worker_nor_its_registrations(sandbox_desk, caplog):
    desk = sandbox_desk
    desk.register(desk.contract("1.0.0", topic="theirs"))
    hide = answering(Reply(403), f"/subjects/{contract_subject('theirs')}")
    desk.proxy.hook = lambda request: Reply(200, b"[]") if request.path == "/subjects" else hide(request)
    desk.register(desk.contract("1.0.0"))
    assert list(started(desk).topics) == [desk.name]
    assert "may not read gatekeeper.contract.theirs, so that contract is not served" in caplog.text


def test_a_change_is_written_in_time_though_only_unchanged_contracts_follow_it(sandbox_url):
    registry, now = Registry(sandbox_url, {}), [0]
    writer = IndexWriter(registry, lambda: now[0])
    for name in "ab":
        writer.note(contract_subject(name), 1, is_changed=True)
    now[0] += WRITE_SECONDS
    writer.note(contract_subject("c"), 1, is_changed=False)
    assert contract_subject("b") in IndexReader(registry).read()
