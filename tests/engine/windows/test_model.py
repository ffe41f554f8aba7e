"""Verdicts and duplicates equal a plain model's, however the records are batched and interleaved."""

import random
from itertools import takewhile

import pytest

from tests.engine.windows.examples import ROWS, query
from tests.support.contracts import document, prop
from tests.support.simulation import HOUR, T0, Simulation

WINDOW, GRACE, HORIZON, END = 60_000, 30_000, 120_000, T0 + 600_000
BURST = "so many tombstones that stream time gets to theirs"
CONTRACT = document(
    prop("id", unique=True),
    prop("n", "integer", logicalTypeOptions={"minimum": 0}),
    prop("note", quality=[{"id": "nulls", "metric": "nullValues", "mustBeLessThan": 3}]),
    quality=[ROWS, query("SUM(n) FROM {object}", mustBeLessThan=20)],
    sla=[{"id": "beat", "property": "frequency", "value": 1, "unit": "min"}],
    settings={"window": "1min", "duplicateHorizon": "2min", "uniqueScope": "partition"},
)


def make_log(rng, disorder):
    """One partition: each record's arrival, timestamp and value."""
    log = []
    for arrival in sorted(rng.randrange(T0, END) for _ in range(rng.choice([0, 2, 15, 40]))):
        record = {"id": rng.choice([*"abcde", None]), "n": rng.randrange(-1, 9), "note": rng.choice(["x", None])}
        log.append((arrival, max(T0, arrival - rng.randrange(disorder)), rng.choice([record] * 8 + [b"junk", None])))
        if disorder > GRACE and rng.random() < 0.2:
            log.append((arrival, arrival, BURST))
    return log


def model(logs):
    """Returns each partition's repeated offsets, and each rule's values by window."""
    repeats, decoded, newest_by_window = [], [], {}
    for log in logs:
        seen, progress = {}, 0
        repeats.append([])
        for offset, (_, time, record) in enumerate(log):
            if isinstance(record, dict):
                now, key = max(time, progress), record["id"]
                repeated = key in seen and now - seen[key] <= HORIZON
                valid, late = record["n"] >= 0 and not repeated, time // WINDOW * WINDOW + WINDOW + GRACE <= progress
                repeats[-1] += [offset] * repeated
                decoded += [(time // WINDOW, record, valid)] * (not late)
                if valid:
                    seen |= {key: now} if key else {}
                    newest_by_window.setdefault((progress if late else time) // WINDOW, []).append(time)
            progress = time if record is BURST else progress
    expected, newest = {"rows": [], "sql": [], "nulls": [], "beat": []}, T0
    for window in range(T0 // WINDOW, END // WINDOW):
        inside = [(record, valid) for number, record, valid in decoded if number == window]
        newest = max([newest, *newest_by_window.get(window, [])])
        expected["rows"].append(sum(valid for _, valid in inside))
        expected["sql"].append(sum(record["n"] for record, valid in inside if valid))
        expected["nulls"].append(sum(record["note"] is None for record, _ in inside))
        expected["beat"].append(((window + 1) * WINDOW - newest) / 1000)
    return repeats, expected


def from_a_backlog(topic, logs, done, rng):
    topic.now = END + HOUR
    while unread := [number for number, log in enumerate(logs) if done[number] < len(log)]:
        number = rng.choice(unread)
        yield number, rng.choice([1, 3, 50])
        if done[number] == len(logs[number]):
            topic.idle(topic.now, [number])


def live(topic, logs, _, rng):
    for arrival, number in sorted((each[0], number) for number, log in enumerate(logs) for each in log):
        if rng.random() < 0.3:
            topic.idle(max(topic.now, arrival - GRACE))
        topic.now = arrival
        yield number, 1


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize(
    ("read", "disorder"), [(live, 1), (from_a_backlog, 1), (from_a_backlog, GRACE), (from_a_backlog, 4 * WINDOW)]
)
def test_verdicts_and_duplicates_equal_the_models(seed, read, disorder):
    rng = random.Random(seed)
    logs = [make_log(rng, disorder) for _ in range(rng.randint(1, 4))]
    logs[0].insert(0, (T0, T0, None))  # The view starts here.
    topic, repeats = Simulation(CONTRACT, partitions=len(logs)), [[] for _ in logs]

    done = [0] * len(logs)
    for number, count in read(topic, logs, done, rng):
        first = done[number]
        batch = [*takewhile(lambda each: each[2] is not BURST, logs[number][first : first + count])]
        broken = topic.broken(*(each[1:] for each in batch), partition=number)
        if not batch:
            topic.reach(logs[number][first][1], number)
        done[number] += len(batch) or 1
        repeats[number] += [first + row for row, rules in enumerate(broken) if "id.unique" in rules]
    topic.idle(END + HOUR)

    expected_repeats, expected = model(logs)
    assert repeats == expected_repeats
    for rule, by_window in expected.items():
        assert [each[:2] for each in topic.results(rule)[:10]] == list(zip(range(0, 600, 60), by_window, strict=True))
