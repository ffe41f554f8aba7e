"""A survey compares the partitions at one time, whatever the broker's index of times says. On real Kafka."""

import json

import pytest

from gatekeeper.clock import now_ms
from gatekeeper.engine.floods.criteria import Criterion
from gatekeeper.engine.floods.ruling import Clearance, Flood
from gatekeeper.engine.floods.stretch import Doubt
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.kafka.positions import GroupPosition
from gatekeeper.service.holds.survey import Surveyor, SurveyQuestion, SurveyTools
from gatekeeper.service.holds.survey_judge import GuardTerms
from gatekeeper.settings import Settings
from tests.support.contracts import JSON_SERVERS, document, prop
from tests.support.simulation import major

PARTITIONS, LENGTH, HOUR = 4, 4_000, 3_600_000
CONTRACT = document(prop("grams", "integer", logicalTypeOptions={"minimum": 0})) | {"servers": JSON_SERVERS}


def ruling(stage, offset, *, bad=(0,), shift=lambda partition, offset: 0, committed=0, delay_ms=0, aborted=0):
    """On a doubt in partition 0. Each partition has a record a millisecond, and the `bad` ones reject those near it."""
    topic, start, criterion = stage.topic(f"-{len(bad)}", partitions=PARTITIONS), now_ms() - LENGTH, Criterion(0.4)
    for place in range(LENGTH):
        for number in range(PARTITIONS):
            value = json.dumps({"grams": -1 if number in bad and abs(place - offset) < 300 else 1})
            stage.producer.produce(topic, value, partition=number, timestamp=start + place + shift(number, place))
    assert stage.producer.flush(60) == 0
    if aborted:
        with stage.open_transaction(topic, partition=1) as upstream:
            for number in [*range(1, PARTITIONS)] * aborted:
                upstream.produce(topic, b"aborted", partition=number)
            upstream.flush()
            upstream.abort_transaction()
    positions = dict.fromkeys(range(PARTITIONS), GroupPosition(range(LENGTH), committed, ""))
    clients = Settings(bootstrap_servers=stage.kafka.address).connect_kafka()
    tools = SurveyTools(clients, stage.name, lambda _: None, lambda _: positions, lambda: start + LENGTH)
    terms = GuardTerms(Rulebook([major(CONTRACT)], compacted=False), [criterion], None, {}, PARTITIONS)
    doubts = {0: Doubt(offset, start + offset + shift(0, offset), delay_ms=delay_ms)}
    return Surveyor(tools, topic, terms, criterion).answer(SurveyQuestion(PARTITIONS, doubts, 20, {}, {}, None))


def first_is_ahead(_, offset):
    return HOUR * (offset == 0)


def doubted_is(ms):
    return lambda partition, offset: ms * ((partition, offset) == (0, 2_000))


MISLEADING = {
    "a date far ahead, and the group is past the doubt": {"shift": first_is_ahead, "committed": LENGTH},
    "a date far ahead, and the group has not reached it": {"shift": first_is_ahead},
    "a date far ahead, and the group is past many aborted records": {
        "shift": first_is_ahead,
        "committed": LENGTH + 700,
        "aborted": 700,
    },
    "the doubted record's own date is ahead": {"shift": doubted_is(HOUR // 2)},
    "the doubted record's own date is behind": {"shift": doubted_is(-HOUR)},
    "its producer's clock has just gone back": {
        "shift": lambda partition, offset: -HOUR * (partition == 0 and offset >= 2_000),
        "delay_ms": HOUR,
    },
}


@pytest.mark.parametrize("case", MISLEADING.values(), ids=MISLEADING)
def test_one_bad_partition_of_four_is_no_flood_and_three_are_whatever_the_dates(stage, case):
    calm, flood = ruling(stage, 2_000, **case), ruling(stage, 2_000, bad=(0, 1, 2), **case)

    assert isinstance(calm, Clearance), calm
    assert calm.until[0] >= 2_300
    assert isinstance(flood, Flood), flood
    assert flood.rejected / flood.records == pytest.approx(0.75, abs=0.3)
