"""Who is a parent, and for which children."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper.contract.model.change_events import UNAVAILABLE
from gatekeeper.keystore import parents
from tests.engine.test_change_events import Table, each_converter
from tests.support import protobuf
from tests.support.contracts import JSON_SERVERS, document, prop
from tests.support.references import ID, Shop, customers, orders
from tests.support.simulation import DAY, T0

PASSES, ORPHAN, UNVERIFIED = "passes", "orphan", "unverified"
BY_EMAIL = (
    customers(prop("number", primaryKey=True), prop("id")),
    orders(),
)
"""The target is not its row's key, so an update can change it."""


def test_a_parent_counts_however_much_later_it_came():
    shop = Shop()
    shop.put(("a", {"id": "a"}, T0 + DAY))

    assert shop.fates("a", "b", None) == [PASSES, ORPHAN, PASSES]


def test_a_deleted_parent_counts_for_the_children_dated_until_then_and_for_all_once_it_is_back():
    shop = Shop()
    shop.put(("key", {"id": "a"}, T0 - 9), ("key", None, T0 - 5))

    assert [shop.fates("a", at=T0 - each)[0] for each in (20, 5, 4)] == [PASSES, PASSES, ORPHAN]
    shop.put(("key", {"id": "a"}))
    assert shop.fates("a") == [PASSES]


@pytest.mark.parametrize(("policy", "old"), [("compact", ORPHAN), ("delete", PASSES)])
def test_only_compaction_makes_a_record_replace_the_last_with_its_kafka_key(policy, old):
    shop = Shop(*BY_EMAIL, cleanup_policy=policy)
    shop.put(("1", {"number": "1", "id": "old"}, T0 - 9), ("1", {"number": "1", "id": "new"}, T0 - 5))

    assert shop.fates("old", "new") == [old, PASSES]
    assert shop.fates("old", at=T0 - 6) == [PASSES]


def test_a_parent_that_its_own_contract_rejects_counts():
    parent = customers(
        ID, prop("age", "integer", required=True), servers=JSON_SERVERS, settings={"unknownFields": "reject"}
    )
    shop = Shop(parent)
    shop.put(("a", {"id": "a", "age": "unknown", "more": 1}), ("b", b"{"), ("c", {"age": 1}))

    assert shop.fates("a", "b", "c") == [PASSES, ORPHAN, ORPHAN]


@pytest.mark.parametrize(("logical_type", "sent"), [("string", 12), ("integer", "12"), ("integer", 2**40)])
def test_a_parent_whose_key_has_the_wrong_type_counts(logical_type, sent):
    shop = Shop(customers(prop("id", logical_type), servers=JSON_SERVERS))
    shop.put(("k", {"id": sent}))

    assert shop.fates(str(sent)) == [PASSES]


def test_an_update_that_lacks_the_rows_key_deletes_no_parent():
    shop = Shop(customers(servers=JSON_SERVERS), cleanup_policy="compact")
    shop.put(("a", {"id": "a"}, T0 - 9), ("a", {"ID": "a"}, T0 - 5))

    assert shop.fates("a") == [PASSES]


@pytest.mark.parametrize("servers", [[], JSON_SERVERS])
def test_records_of_a_version_with_another_type_are_parents_too(servers):
    older = customers(prop("id", "integer"), servers=servers)
    shop = Shop(customers(version="2.0.0", servers=servers), older=[older])
    shop.put(("1", shop.encode({"id": 1}, version=1)), ("a", {"id": "a"}))

    assert shop.fates("1", "a", "2") == [PASSES, PASSES, ORPHAN]


def test_only_the_targets_event_type_is_a_parent():
    fields = [prop("type", required=True), prop("id")]
    types = [{"name": name, "physicalName": "customers", "properties": fields} for name in ("Visitor", "Customer")]
    shop = Shop(
        document(topic="customers", schema=types, servers=JSON_SERVERS, settings={"eventTypeField": "type"}),
        older=[customers(servers=JSON_SERVERS)],
    )
    shop.put(("a", {"type": "Customer", "id": "a"}), ("b", {"type": "Visitor", "id": "b"}), ("c", {"id": "c"}))

    assert shop.fates("a", "b", "c") == [PASSES, ORPHAN, PASSES]


@pytest.mark.parametrize(("written", "body"), [("string", b"\x3a\x011"), ("int64", b"\x38\x01")])
def test_a_protobuf_parent_is_read_by_its_fields_number(written, body):
    parent = customers(protobuf.field(1, "name"), protobuf.field(7, "id"), servers=protobuf.SERVERS)
    shop = Shop(parent)
    text = protobuf.proto3(f"message Customer {{ string name = 1; {written} id = 7; }}")
    shop.writers[5] = protobuf.writer_schema(5, "PROTOBUF", text)
    shop.put(("k", b"\0\0\0\0\5\0" + b"\x0a\x01b" + body))

    assert shop.fates("1", "b") == [PASSES, ORPHAN]


def changelog(converter, child=None, **config):
    table = Table(converter, topic="customers")
    table.contract["schema"][0]["name"] = "Customer"
    shop = Shop(table.contract, child, **config)
    shop.writers = table.simulation.writers
    return table, shop


@each_converter
@pytest.mark.parametrize(("key", "partition"), [(None, 0), ("tenant", 0), ("tenant", 1)])
def test_a_delete_goes_by_its_row_where_the_kafka_key_is_absent_shared_or_in_another_partition(
    converter, key, partition
):
    table, shop = changelog(converter)
    shop.put(*((key, table.event("c", {"id": each, "email": None}), T0 - 9) for each in (1, 2)))
    shop.put((key, table.event("d", before={"id": 1, "email": None}), T0 - 8), (key, None, T0 - 8), partition=partition)

    assert shop.fates("1", "2") == [ORPHAN, PASSES]


def test_an_update_that_leaves_the_target_out_ends_no_value():
    table, shop = changelog("bare", document(prop("customer", relationships=[{"to": "customers#Customer.email"}])))
    shop.put(*(("1", table.event("u", {"id": 1, "email": each}), T0 - 9) for each in ("old", "new", UNAVAILABLE)))

    assert shop.fates("old", "new") == [ORPHAN, PASSES]


def test_change_events_are_still_parents_once_the_contract_has_no_envelope():
    table, _ = changelog("wrapped")
    shop = Shop(customers(prop("id", "integer"), servers=JSON_SERVERS, version="2.0.0"), older=[table.contract])
    shop.put(("1", table.event("c", {"id": 1, "email": None})), ("2", {"id": 2}))

    assert shop.fates("1", "2", "3") == [PASSES, PASSES, ORPHAN]


@each_converter
def test_change_events_delete_and_truncate(converter):
    table, shop = changelog(converter)

    def created(number, time):
        return str(number), table.event("c", {"id": number, "email": None}), time

    shop.put(created(1, T0 - 9), created(2, T0 - 9), ("1", table.event("d", before={"id": 1, "email": None}), T0 - 8))
    assert shop.fates("1", "2") == [ORPHAN, PASSES]
    shop.put((None, table.event("t"), T0 - 5), created(3, T0 - 4))
    shop.put(created(4, T0 - 6), partition=1)
    assert shop.fates("2", "3", "4") == [ORPHAN, PASSES, ORPHAN]
    assert shop.fates("2", "4", at=T0 - 5) == [PASSES, PASSES]


def test_with_no_gap_compaction_has_erased_nothing():
    shop = Shop(cleanup_policy="compact")
    shop.put(("a", {"id": "a"}), ("never-there", None))

    assert shop.fates("b", at=T0 - 9 * DAY) == [ORPHAN]


def test_behind_a_gap_a_child_older_than_the_tombstones_is_unverified():
    shop = Shop(cleanup_policy="compact", delete_retention_ms="1000")
    shop.put(("k", {"id": "a"}), skipped=2)

    assert shop.fates("a", "b", at=T0 - 1000) == [PASSES, UNVERIFIED]
    assert shop.fates("b", at=T0 - 999) == [ORPHAN]


def test_a_tombstone_whose_record_is_erased_may_have_deleted_any_value():
    shop = Shop(cleanup_policy="compact")
    shop.put(("k", None, T0 - 5), skipped=1)

    assert [shop.fates("b", at=T0 - each)[0] for each in (5, 4)] == [UNVERIFIED, ORPHAN]


def test_behind_a_gap_a_row_may_have_had_another_value():
    shop = Shop(*BY_EMAIL, cleanup_policy="compact")
    shop.put(("1", {"number": "1", "id": "new"}, T0 - 5), skipped=1)

    assert [shop.fates("old", at=T0 - each)[0] for each in (5, 4)] == [UNVERIFIED, ORPHAN]


@pytest.mark.parametrize(("key", "stranger"), [("b", ORPHAN), ("row-2", UNVERIFIED)])
def test_behind_a_gap_an_unreadable_record_stands_for_its_key_if_keys_are_values(key, stranger):
    shop = Shop(cleanup_policy="compact")
    shop.put(("a", b"garbage"), (key, {"id": "b"}), skipped=1)

    assert shop.fates("a", "c") == [PASSES, stranger]


def test_a_parent_that_is_dated_ahead_does_not_turn_the_rule_off():
    shop = Shop(*BY_EMAIL, cleanup_policy="compact")
    shop.put(("1", {"number": "1", "id": "a"}, T0 + 900 * DAY), skipped=1)

    assert shop.fates("b", at=T0 + 1) == [ORPHAN]


@pytest.mark.parametrize(("policy", "is_behind"), [("delete", True), ("compact", False)])
def test_a_gap_is_only_a_transactions_marker_where_compaction_cannot_have_made_it(policy, is_behind):
    shop = Shop(cleanup_policy=policy)
    shop.is_behind = is_behind
    shop.put(("k", None), skipped=1)

    assert shop.fates("b", at=T0 - 9 * DAY) == [ORPHAN]


def test_beyond_what_memory_holds_the_disk_answers(monkeypatch):
    monkeypatch.setattr(parents, "MOST_IN_MEMORY", 1)
    shop = Shop()
    shop.put(*((name, {"id": name}) for name in "abc"), ("b", None, T0 - 1))

    assert shop.fates(*"abcd") == [PASSES, ORPHAN, PASSES, ORPHAN]
    assert shop.keys.log.count == 2


LOGS = st.lists(st.tuples(st.sampled_from("123"), st.sampled_from(["a", "b", "c", None, "tombstone"])), max_size=12)


@settings(max_examples=60)
@given(LOGS, st.integers(0, 12), st.sets(st.integers(0, 11)))
def test_compaction_batches_and_restarts_never_make_an_orphan_of_a_child_that_had_a_parent(log, cut, cleaned):
    """A reader of the whole log must agree with a plain model, and one of the compacted log may only doubt more."""
    timed = [(key, value, T0 - 100 + 2 * offset) for offset, (key, value) in enumerate(log)]
    parent = customers(*BY_EMAIL[0]["schema"][0]["properties"], servers=JSON_SERVERS)
    whole, compacted = (Shop(parent, cleanup_policy="compact") for _ in range(2))
    records = [(k, None if v == "tombstone" else json.dumps({"id": v}).encode(), time) for k, v, time in timed]
    whole.put(*records[:cut])
    whole.restart()
    whole.put(*records[cut:])
    for offset, record in enumerate(records):
        if offset not in cleaned or all(key != record[0] for key, _ in log[offset + 1 :]):
            compacted.put(record, skipped=offset - compacted.keys.log.positions.get(0, 0))

    for time in range(T0 - 101, T0 - 100 + 2 * len(log), 6):
        states = [{key: value for key, value, at in timed if at <= then} for then in range(time, T0)]
        had = [any(name in state.values() for state in states) for name in "abc"]
        assert whole.fates(*"abc", at=time) == [PASSES if each else ORPHAN for each in had]
        fates = zip(had, compacted.fates(*"abc", at=time), strict=True)
        assert all(fate != (ORPHAN if each else PASSES) for each, fate in fates)
