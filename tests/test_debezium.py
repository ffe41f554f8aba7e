"""A table's changes, from a real PostgreSQL through a real Debezium, under a contract that the commands write."""

import json
from contextlib import closing

import pytest

from tests.support.debezium import avro_converter, connect, json_converter
from tests.support.stage import Stage, rules

# Hashes don't compress, so PostgreSQL stores the long values apart and leaves them out of an update that keeps them.
TABLE = """
    CREATE TYPE tier AS ENUM ('basic', 'gold');
    CREATE TABLE customers (
        id int PRIMARY KEY, email text NOT NULL, tier tier NOT NULL DEFAULT 'basic', balance numeric(10,2) NOT NULL,
        rate numeric, born date, seen timestamp, expires timestamptz, notes text NOT NULL, scores int[]
    );
    INSERT INTO customers
    SELECT id, id || '@example.com', 'gold', 12.5, 0.125, '1990-02-28', '2024-02-29 13:14:15', 'infinity',
        (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n),
        (SELECT array_agg(1000 + abs(hashtext(n::text) / 2)) FROM generate_series(1, 2000) n)
    FROM generate_series(1, 3) id;
"""
CHANGES = [
    "UPDATE customers SET email = 'new@example.com', seen = 'infinity' WHERE id = 1",
    "UPDATE customers SET balance = -0.01 WHERE id = 2",
    "DELETE FROM customers WHERE id = 3",
]
# The placeholder would break the rules on notes and scores, and a delete's filler the one on email.
RULES = {
    "email": "pattern=^.+@.+$",
    "balance": "minimum=0",
    "rate": "maximum=0.125",
    "born": "minimum=1900-01-01",
    "seen": "minimum=2024-01-01T00:00:00Z",
    "expires": "minimum=2024-01-01T00:00:00Z",
    "notes": "pattern=^[0-9a-f]+$",
    "scores[]": "minimum=1000",
}
SNAPSHOT, EVENTS, LARGE_UPDATE, BAD_UPDATE = 3, 7, 3, 4

CONVERTERS = {
    "JSON": lambda _: json_converter(),
    "Avro": avro_converter,
    "Avro without headers": lambda url: avro_converter(url, has_headers=False),
}


@pytest.fixture(scope="module")
def worker(kafka, tmp_path_factory):
    with connect(tmp_path_factory.mktemp("connect"), kafka) as started:
        yield started


@pytest.fixture
def real(kafka, apicurio_url, tmp_path):
    with closing(Stage(kafka, apicurio_url, tmp_path)) as stage:
        yield stage


def whole(message):
    own = [pair for pair in message.headers() or () if not pair[0].startswith("gatekeeper.")]
    return message.key(), message.value(), own


@pytest.mark.parametrize("converter", CONVERTERS)
def test_only_the_bad_update_is_rejected(converter, real, worker, database, cli, tmp_path):
    def gatekeeper(*arguments):
        result = cli(*arguments, **real.variables)
        assert result.code == 0, result.out + result.err
        return result.out

    topic, file = f"{real.name}.public.customers", tmp_path / "customers.odcs.yaml"
    database.execute(TABLE)
    worker.capture(database, real.name, CONVERTERS[converter](real.registry_url))
    real.read_at_least(topic, SNAPSHOT)

    gatekeeper("import", f"topic:{topic}", "--out", file)
    for field, rule in RULES.items():
        gatekeeper("edit", "add-rule", file, "--field", field, rule)
    for change in CHANGES:
        database.execute(change)
    events = list(real.read_at_least(topic, EVENTS))
    assert b"__debezium_unavailable_value" in events[LARGE_UPDATE].value()
    assert (len(events), events[-1].value()) == (EVENTS, None)

    (tried,) = json.loads(gatekeeper("backtest", file, "--format", "json"))["topics"]
    assert (tried["records"], tried["candidate"]["rejected"]) == (EVENTS, 1)
    gatekeeper("register", file)
    real.catch_up("--contract", topic)

    bad = events.pop(BAD_UPDATE)
    assert [*map(whole, real.read_all(f"{topic}.valid"))] == [*map(whole, events)]
    (letter,) = real.read_all(f"{topic}.dlq")
    assert (whole(letter), rules(letter)) == (whole(bad), ["balance.minimum"])
    (shown,) = json.loads(gatekeeper("dlq", "show", topic, "--format", "json"))["letters"]
    row = shown["value"]["after"]
    assert (shown["value"]["op"], row["id"], row["balance"], row["born"]) == ("u", 2, "-0.01", "1990-02-28")

    # The business allows overdrafts after all.
    file.write_text(file.read_text().replace("minimum: 0\n", "minimum: -100\n"))
    gatekeeper("edit", "bump", file)
    gatekeeper("register", file)
    gatekeeper("dlq", "replay", topic)
    real.catch_up("--contract", topic)
    assert [*map(whole, real.read_all(f"{topic}.valid"))] == [*map(whole, [*events, bad])]
    assert len(real.read_all(f"{topic}.dlq")) == 1
