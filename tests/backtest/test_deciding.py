"""What `backtest` decides without Kafka."""

import json
from itertools import pairwise
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper.backtest.allowance import Allowance
from gatekeeper.backtest.comparison import Comparison
from gatekeeper.backtest.report import topic_report
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.formats.records import Records
from gatekeeper.kafka import newest as newest_module
from gatekeeper.kafka.newest import newest
from gatekeeper.kafka.sample import Sample, SampledPartition
from gatekeeper.keystore.store import temporary_store
from gatekeeper.parents.snapshot import Snapshot
from tests.support.contracts import JSON_SERVERS, document, prop
from tests.support.simulation import DAY, SECOND, T0, major


def cut_of(logs, limit):
    """Takes each partition's timestamps by offset. Returns those in the sample, the cut and the records read."""
    read = []

    def stamps(spans):
        for number, span in spans.items():
            offsets = [offset for offset in logs[number] if offset in span]
            read.extend(offsets)
            yield number, offsets, [logs[number][offset] for offset in offsets]

    spans = {number: range(max(log, default=0) + 2) for number, log in enumerate(logs)}
    cut = newest(spans, limit, stamps, T0 + DAY)
    taken = [time for number, log in enumerate(logs) for offset, time in log.items() if offset in cut.spans[number]]
    return sorted(taken), cut, len(read)


@settings(max_examples=40)
@given(st.randoms(use_true_random=True), st.integers(1, 4_000))
def test_the_newest_records_are_found_through_holes_and_skew(dice, limit):
    logs, ends = [{}, {}, {}, {}], [0] * 4
    times = [T0 + step for step in range(dice.randrange(3_500))]
    for time in times:
        (number,) = dice.choices(range(3), [20, 2, time < T0 + 500])
        ends[number] += dice.choices([1, 2, 50_000], [300, 50, 1])[0]
        logs[number][ends[number]] = time

    with mock.patch.object(newest_module, "_MAX_HELD", 0):
        taken, cut, _ = cut_of(logs, limit)

    assert taken == times[-limit:]
    assert cut.whole_from_ms == (taken[0] if len(times) > limit else 0)


def test_a_stray_date_neither_holds_back_a_partition_nor_drags_one_in():
    busy = {offset: T0 + offset for offset in range(20_000)} | {19_998: T0 - DAY, 19_990: -1}
    idle = dict.fromkeys(range(20000), T0 - 2 * DAY) | {19_950: T0 + 900 * DAY}

    _, cut, read = cut_of([busy, idle], 500)

    assert [span.start for span in cut.spans.values()] == [19_500, 20_001]
    assert read < 2_500


def test_a_window_that_lost_a_record_to_the_cut_is_not_whole():
    _, cut, _ = cut_of([dict(enumerate([T0, T0 + 9, T0 + 1, T0 + 2, T0 + 10]))], 2)

    assert (cut.spans[0].start, cut.whole_from_ms) == (3, T0 + 10)


def compared(contract, values, *, batch, keys_in_memory=10**6):
    sample = Sample("parcels", {0: SampledPartition(range(len(values)), 0)}, T0 + len(values) * SECOND)
    with temporary_store(keys_in_memory) as store:
        comparison, records = (
            Comparison(sample, (only := major(contract)).contract, [only], [], [], store, Snapshot({}, [])),
            Records(),
        )
        for offset, value in enumerate(values):
            records.append(offset, T0 + offset * SECOND, None, json.dumps(value).encode(), None)
        for start, end in pairwise([*range(0, len(values), batch), len(values)]):
            comparison.add(
                [PartitionBatch(0, records.part(start, end), sample.spans[0].start + end)], {}, sample.taken_ms
            )
        comparison.finish()
    return topic_report(comparison)


def test_batches_change_no_result_however_many_windows_there_are():
    contract = document(
        prop("id", "integer", unique=True),
        quality=[{"metric": "rowCount", "mustBe": 1}],
        settings={"window": "1s", "grace": "0"},
        servers=JSON_SERVERS,
    )
    values = [{"id": 0 if step % 10 == 9 else step} for step in range(3_000)]

    report = compared(contract, values, batch=300)

    assert report == compared(contract, values, batch=3_000)
    windows = next(each for each in report["candidate"]["rules"] if each["rule"] == "rowCount")
    assert (windows["passed_windows"], windows["failed_windows"], len(windows["failures"])) == (2_700, 300, 100)


def test_more_keys_than_memory_holds_change_no_result():
    contract = document(prop("id", "integer", unique=True), servers=JSON_SERVERS)
    values = [{"id": step % 30} for step in range(40)]

    report = compared(contract, values, batch=10, keys_in_memory=10)

    assert report["candidate"]["rejected"] == 10
    assert report == compared(contract, values, batch=10)


@pytest.mark.parametrize(("settings", "horizon_ms"), [({}, 7 * DAY), ({"duplicateHorizon": "1d"}, DAY)])
def test_the_disk_that_keys_need_is_estimated_from_their_rate(settings, horizon_ms):
    contract = document(prop("id", "integer", unique=True), servers=JSON_SERVERS, settings=settings)

    storage = compared(contract, [{"id": step // 2} for step in range(201)], batch=50)["key_storage"]

    keys = 101 * horizon_ms // (200 * SECOND)
    assert storage == {"horizon_ms": horizon_ms, "keys": keys, "disk_bytes": 150 * keys}
    assert (
        compared(document(prop("id", "integer"), servers=JSON_SERVERS), [{"id": 1}] * 9, batch=9)["key_storage"] is None
    )


@pytest.mark.parametrize(("text", "most"), [("0", 0), ("7", 7), ("0.5%", 5), (".7 %", 7), ("0%", 0), ("99.99%", 999)])
def test_the_gate_allows_exactly_its_limit(text, most):
    allowance = Allowance.parse(text)

    assert allowance.objection(most, 1_000, 0) is None
    assert "more than" in allowance.objection(most + 1, 1_000, 0)
    assert "proves nothing" in allowance.objection(0, 3, 3)


@pytest.mark.parametrize(
    "flag", ["--max-rejected=0.5", "--max-rejected=-1", "--max-rejected=101%", "--since=soon", "--since=2999-01-01"]
)
def test_a_wrong_flag_is_named(cli, flag):
    result = cli("backtest", "missing.yaml", flag)

    assert (result.code, result.err.startswith(f"error: {flag.partition('=')[0]}: ")) == (2, True)


def test_a_contract_with_errors_is_not_tried(cli, tmp_path):
    (tmp_path / "bad.yaml").write_text(json.dumps(document(prop("id", "nonsense"))))

    result = cli("backtest", "bad.yaml")

    assert (result.code, result.out) == (1, "")
    assert "UNKNOWN_TYPE" in result.err
