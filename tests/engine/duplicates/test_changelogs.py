"""On a changelog, a unique value belongs to the row that has it now."""

import json
import random

import pytest

from gatekeeper import load_contract
from tests.support.contracts import document, prop
from tests.support.simulation import DAY, T0, Simulation

CUSTOMERS = document(prop("id", primaryKey=True), prop("email", unique=True))
TAKEN = ["email.unique"]


def put(topic, row, email, partition=0):
    return topic.broken({"id": row, "email": email}, key=row.encode(), partition=partition)[0]


def test_a_row_keeps_its_own_value_and_no_other_may_take_it():
    topic = Simulation(CUSTOMERS, compacted=True, partitions=2)
    assert [put(topic, "ada", "a@x"), put(topic, "ada", "a@x"), put(topic, "bob", "a@x", 1)] == [[], [], TAKEN]


@pytest.mark.parametrize("change", [{"id": "ada", "email": "new@x"}, {"id": "ada", "email": None}, None])
def test_a_changed_value_a_null_or_a_tombstone_frees_it(change):
    topic = Simulation(CUSTOMERS, compacted=True, partitions=2)
    put(topic, "ada", "a@x")
    topic.send(change, key=b"ada")
    assert [put(topic, "bob", "a@x", 1), put(topic, "ada", "a@x")] == [[], TAKEN]


def test_a_rejected_update_frees_nothing():
    topic = Simulation(CUSTOMERS, compacted=True)
    assert [put(topic, "ada", "a@x"), put(topic, "bob", "b@x"), put(topic, "ada", "b@x")] == [[], [], TAKEN]
    assert put(topic, "cy", "a@x") == TAKEN


def test_without_a_primary_key_the_kafka_key_names_the_row():
    topic = Simulation(document(prop("id"), prop("email", unique=True)), compacted=True)
    assert [put(topic, "ada", "a@x"), put(topic, "ada", "a@x"), put(topic, "bob", "a@x")] == [[], [], TAKEN]


def test_an_update_renews_the_value():
    topic = Simulation(CUSTOMERS, compacted=True)
    for day in (0, 6):
        topic.idle(T0 + day * DAY)
        put(topic, "ada", "a@x")
    topic.idle(T0 + 12 * DAY)
    assert [put(topic, "bob", "a@x"), put(topic, "ada", "a@x")] == [TAKEN, []]


def test_a_batch_whose_keys_were_stored_without_its_checkpoint_keeps_its_values():
    topic = Simulation(CUSTOMERS, compacted=True)
    before = topic.checkpoints[0]
    for _ in range(2):
        topic.restart(0, before)
        assert put(topic, "ada", "a@x") == []
    assert put(topic, "bob", "a@x") == TAKEN


def changes(seed, *, deletes):
    """Each with its row, and whether a table with a unique column would refuse it."""
    dice, table = random.Random(seed), {}
    for _ in range(200):
        row, email = dice.choice("abcdef"), dice.choice([*"1234", None])
        if deletes and dice.random() < 0.15:
            table.pop(row, None)
            yield row, None, False
            continue
        is_refused = email is not None and any(other != row and held == email for other, held in table.items())
        table |= {} if is_refused else {row: email}
        yield row, {"id": row, "email": email}, is_refused


@pytest.mark.parametrize("seed", range(3))
def test_results_equal_a_tables_even_when_rows_move_between_partitions(seed):
    topic, dice = Simulation(CUSTOMERS, compacted=True, partitions=3), random.Random(seed)
    for row, record, is_refused in changes(seed, deletes=True):
        assert bool(topic.broken(record, key=row.encode(), partition=dice.randrange(3))[0]) == is_refused


@pytest.mark.parametrize("seed", range(3))
def test_records_that_are_read_again_get_the_same_verdicts(seed):
    topic, sent = Simulation(CUSTOMERS, compacted=True), list(changes(seed, deletes=True))
    for _ in range(2):
        for offset, (row, record, is_refused) in enumerate(sent):
            assert bool(topic.broken(record, key=row.encode(), offset=offset)[0]) == is_refused


@pytest.mark.parametrize(("ada", "bob"), [(0, 1), (1, 0)])
def test_a_value_that_changes_hands_within_a_millisecond_blames_only_true_duplicates(ada, bob):
    def change(row, email):
        return T0, row.encode(), email and {"id": row, "email": email}

    topic = Simulation(CUSTOMERS, compacted=True, partitions=2)
    put(topic, "ada", "a@x", ada)
    put(topic, "bob", "b@x", bob)
    logs = {ada: [change("ada", None), change("cy", "b@x"), change("di", "a@x")], bob: [change("bob", "a@x")]}
    assert topic.send_together(dict(sorted(logs.items()))) == [b"di"]


def test_one_batch_a_file_and_the_python_api_agree(cli, tmp_path):
    contract = document(prop("id", primaryKey=True), prop("email", unique=True), settings={"changelog": True})
    _, records, refusals = zip(*changes(1, deletes=False), strict=True)
    (tmp_path / "c.odcs.yaml").write_text(json.dumps(contract))
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))

    in_batch = [bool(each) for each in Simulation(contract).broken(*records)]
    in_python = {each.row for each in load_contract(tmp_path / "c.odcs.yaml").validate(records)}
    in_file = json.loads(cli("check", "c.odcs.yaml", "rows.jsonl", "--format=json").out)

    assert in_batch == list(refusals)
    assert in_python == {row for row, is_refused in enumerate(refusals) if is_refused}
    assert in_file["rejected"] == sum(refusals)
