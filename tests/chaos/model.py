"""A seeded stream, and what must become of it. The model shares no code with the product's judge."""

import json
from collections import Counter, defaultdict
from datetime import datetime

from tests.support.contracts import document, prop
from tests.support.stage import rules

WINDOW_MS, HORIZON_MS = 2_000, 10_000
RACE_MS, GRACE_MS = 5_000, 2_000
ORPHAN = "owner.relationship"


def is_topic_wide(topic):
    """One topic of each scope, as one moves between workers whole and the other by partition."""
    return topic.endswith("-a")


def owners_contract(topic):
    return document(prop("name", required=True), topic=topic)


def owner_changes(chunk):
    """Each name and whether it exists, as written before that chunk. The late one has been named already."""
    deleted = [(f"{chunk - 2}-0", False)] * (chunk > 1)
    return [*((f"{chunk}-{each}", True) for each in range(4)), (f"late-{chunk - 1}", True), *deleted]


def contract(topic, owners):
    return document(
        prop("id", required=True, unique=True),
        prop("qty", "integer", required=True, logicalTypeOptions={"minimum": 1}),
        prop("note", quality=[{"metric": "nullValues", "mustBeLessThan": 10, "unit": "percent"}]),
        prop("at", "timestamp", required=True),
        prop("owner", relationships=[{"to": f"{owners}#Parcel.name"}]),
        topic=topic,
        quality=[{"metric": "rowCount", "mustBeGreaterThan": 0}],
        settings={
            "window": "2s",
            "duplicateHorizon": "10s",
            "referenceGrace": f"{GRACE_MS}ms",
            "uniqueScope": "topic" if is_topic_wide(topic) else "partition",
        },
        sla=[{"property": "freshness", "value": "3s", "element": "at"}],
    )


def draw(random, name, number, now_ms, others, chunk):
    """The kind and the fields of a partition's next record. A repeat may be of others, and beyond the horizon."""
    repeated = number
    if random.random() < 0.03:
        name, repeated = random.choice([name, *others]), max(0, number - random.choice([0, 1, random.randrange(4000)]))
    known = f"{random.randint(max(0, chunk - 3), chunk)}-{random.randrange(4)}"
    fields = {
        "id": f"{name}-{repeated}",
        "qty": int(random.random() > 0.02),
        "note": None if random.random() < 0.1 else "n",
        "at": now_ms - random.randrange(2000),
        "owner": random.choices([known, None, f"late-{chunk}", "nobody"], [85, 10, 3, 2])[0],
    }
    return random.choices(["record", "truncated", "tombstone"], [98, 1, 1])[0], fields


def orphans(source, letters, owners, sent):
    """The keys of the messages with no owner. Where it came after the grace, the service's word counts."""
    blamed = {letter.key() for letter in letters if ORPHAN in rules(letter)}
    came = {each.key().decode(): each.timestamp()[1] for each in owners if each.value() is not None}
    went = {each.key().decode(): each.timestamp()[1] for each in owners if each.value() is None}

    def is_orphan(name, time, key):
        return name not in came or went.get(name, time) < time or (came[name] >= time + GRACE_MS and key in blamed)

    named = ((sent[each.key()][1]["owner"], each.timestamp()[1], each.key()) for each in source)
    return {key for name, time, key in named if name and is_orphan(name, time, key)}


def order_judged(source, letters, sent, orphaned):
    """A topic's messages by time. Of live copies that come within moments of each other, either may be first."""
    blamed, copies = {letter.key() for letter in letters if "id.unique" in rules(letter)}, defaultdict(list)
    for message in sorted(source, key=lambda each: (each.timestamp()[1], each.offset())):
        own, place = copies[sent[message.key()][1]["id"]], 0
        # One that was not taken for a duplicate goes ahead of its rivals, but an invalid one stays ahead of a valid.
        while (
            message.key() not in blamed
            and place < len(own)
            and _may_overtake(message, own[-1 - place], blamed, sent, orphaned)
        ):
            place += 1
        own.insert(len(own) - place, message)
    return [message for own in copies.values() for message in own]


def _may_overtake(later, earlier, blamed, sent, orphaned):
    is_near = later.timestamp()[1] - earlier.timestamp()[1] <= RACE_MS and earlier.partition() != later.partition()
    is_sound = sent[earlier.key()][1]["qty"] > 0 and earlier.key() not in orphaned
    return is_near and (earlier.key() in blamed or is_sound)


def fates(messages, sent, orphaned):
    """For each of the messages among which keys are unique, the rules that it breaks."""
    remembered, found = {}, []
    for message in messages:
        timestamp, (kind, fields) = message.timestamp()[1], sent[message.key()]
        broken = ["malformed"] if kind == "truncated" else []
        if kind == "record":
            if timestamp - remembered.get(fields["id"], 0) <= HORIZON_MS:
                broken.append("id.unique")
            if message.key() in orphaned:
                broken.append(ORPHAN)
            if fields["qty"] < 1:
                broken.append("qty.minimum")
            if not broken:
                remembered[fields["id"]] = timestamp
        found.append((message, broken))
    return found


def verdicts(judged, sent):
    """(rule, window start, value, passed) for each window after the first record's, up to the last record's."""
    decoded, valid = defaultdict(list), defaultdict(list)
    for message, broken in judged:
        timestamp, (kind, fields) = message.timestamp()[1], sent[message.key()]
        if kind == "record":
            decoded[timestamp - timestamp % WINDOW_MS].append(fields)
            valid[timestamp - timestamp % WINDOW_MS] += [] if broken else [fields]
    expected, newest = [], max(fields["at"] for fields in valid[min(valid)])
    for start in range(min(valid) + WINDOW_MS, max(valid) + 1, WINDOW_MS):
        newest = max([newest, *(fields["at"] for fields in valid[start])])
        age = (start + WINDOW_MS - newest) / 1000
        nulls = 100 * sum(fields["note"] is None for fields in decoded[start]) / max(1, len(decoded[start]))
        expected += [
            ("rowCount", start, len(valid[start]), bool(valid[start])),
            ("at.freshness", start, age, age <= 3),
            ("note.nullValues", start, nulls, nulls < 10),
        ]
    return sorted(expected)


def audit(stage, topics, owners, sent, *, exactly_once):
    """`sent` holds the kind and the fields of each record, by its key, which is unique."""
    written = [json.loads(message.value()) for message in stage.read_all(stage.verdicts_topic)]
    values = {message.key(): message.value() for topic in topics for message in stage.read_all(topic)}
    assert values.keys() == sent.keys(), "the test's own producer lost records"
    for topic in topics:
        source, valid, letters = (stage.read_all(topic + suffix) for suffix in ("", ".valid", ".dlq"))
        assert all(message.value() == values[message.key()] for message in valid + letters), "a value was altered"
        numbers = {message.partition() for message in source}
        scopes = [[message for message in source if message.partition() == number] for number in numbers]
        orphaned = orphans(source, letters, stage.read_all(owners), sent)
        assert {sent[key][1]["owner"][-2:] for key in orphaned} >= {"dy", "-0"}, "the stream lacks a kind of orphan"
        scopes = [order_judged(source, letters, sent, orphaned)] if is_topic_wide(topic) else scopes
        judged = sorted(
            (each for scope in scopes for each in fates(scope, sent, orphaned)), key=lambda each: each[0].offset()
        )
        for number in numbers:
            own = [each for each in judged if each[0].partition() == number]
            expected = [(message.key(), *broken) for message, broken in own]
            passed = [(message.key(),) for message in valid if message.partition() == number]
            rejected = [(message.key(), *rules(message)) for message in letters if message.partition() == number]
            missing = set(expected) - {*passed, *rejected}
            assert not missing, f"{len(missing)} records of {topic} [{number}] are lost or misjudged: {min(missing)}"
            _same(passed, [each for each in expected if len(each) == 1], exactly_once)
            _same(rejected, [each for each in expected if len(each) > 1], exactly_once)
        found = [
            (each["rule"], _epoch_ms(each["window_start"]), each["value"], each["passed"])
            for each in written
            if each["topic"] == topic
        ]
        assert not exactly_once or max(Counter(each[:2] for each in found).values()) == 1, "a verdict was repeated"
        expected = verdicts(judged, sent)
        assert expected, "the stream was too short to fill a window"
        _same(sorted(each for each in found if expected[0][1] <= each[1] <= expected[-1][1]), expected, exactly_once)


def _epoch_ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def _same(found, expected, exactly_once):
    found = found if exactly_once else list(dict.fromkeys(found))
    differences = [pair for pair in zip(found, expected, strict=False) if pair[0] != pair[1]]
    assert (len(found), differences[:3]) == (len(expected), []), f"{len(found)} for {len(expected)}: {differences[:3]}"
