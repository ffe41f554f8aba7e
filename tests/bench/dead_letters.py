"""The `dlq` commands, timed from outside, on letters that a worker wrote."""

import json
import statistics
import time
import uuid

from confluent_kafka import TopicPartition

from gatekeeper.contract.model.literals import rfc3339

_SINCE_SHARE = 0.01


def dead_letters(rig, size):
    backlog, group = rig.backlog(size, violating=1.0), f"g{uuid.uuid4().hex[:8]}"
    (topic,), (_, dlq) = backlog.topics, rig.create_outputs(backlog, group)
    with rig.running(rig.gatekeeper(backlog, group)) as worker:
        rig.follow(backlog, group, [worker])
    yield from commands(rig, topic, dlq, size, rounds=3 if size >= 100_000 else 1)


def commands(rig, topic, dlq, size, rounds):
    def timed(*arguments, rounds=rounds):
        seconds = []
        for _ in range(rounds):
            began = time.perf_counter()
            done = rig.stage.command("dlq", *arguments, topic, "--format=json", GATEKEEPER_TOPIC_NAMES__DLQ=template)
            seconds.append(time.perf_counter() - began)
            assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), f"{statistics.median(seconds):.1f} s"

    def letter_at(share):
        with rig.reader([], 0) as reader:
            _, end = reader.get_watermark_offsets(TopicPartition(dlq, 1), timeout=30)
            reader.assign([TopicPartition(dlq, 1, min(int(end * share), end - 2))])
            message = reader.poll(30)
            return rfc3339(message.timestamp()[1]), int(dict(message.headers())["gatekeeper.offset"])

    template = dlq.replace(topic, "{topic}")
    (recently, _), (midway, offset) = letter_at(1 - _SINCE_SHARE), letter_at(0.5)
    listed, taken = timed("list")
    assert listed["open"] == size
    yield f"`dlq list` of {size:,} letters", taken
    listed, taken = timed("list", f"--since={recently}")
    yield f"`dlq list --since`, which takes {listed['count']:,} of them", taken
    for title, flags, count in (
        ("`dlq show`", [], 10),
        ("`dlq show --until`, halfway", [f"--until={midway}"], None),
        ("`dlq show --partition --offset`, halfway", ["--partition=1", f"--offset={offset}"], 1),
    ):
        shown, taken = timed("show", *flags)
        assert count in (None, len(shown["letters"]))
        if flags and rounds > 1:
            thorough, slower = timed("show", *flags, "--thorough", rounds=1)
            assert shown == thorough
            taken += f", or {slower} with `--thorough`"
        yield title, taken
    dismissed, taken = timed("dismiss", "--reason=a flood", rounds=1)
    assert dismissed["dismissed"] == size
    yield "`dlq dismiss` of them all", taken
    (listed, listing), (_, showing) = timed("list"), timed("show")
    assert listed["dismissed"] == size
    yield f"With {size:,} receipts", f"`dlq list` {listing}, `dlq show` {showing}"
