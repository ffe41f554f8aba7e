"""One topic judged without Kafka, on a supplied clock. State goes through its stored form at every step."""

import atexit
import json
import uuid
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial

import fastavro

from gatekeeper.contract.model.literals import epoch_ms
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.duplicates.in_step import written_times
from gatekeeper.engine.judge import judge
from gatekeeper.engine.partition import PartitionBatch, PartitionState
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.emission import emit_windows
from gatekeeper.engine.windows.stored import Checkpoint, EmittedWindows
from gatekeeper.engine.windows.timeline import QUORUM, UNKNOWN
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.records import Records
from gatekeeper.formats.supported import format_named
from gatekeeper.keystore.store import temporary_store
from gatekeeper.keystore.topic import CachedPartition
from tests.support.contracts import framed, model

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
T0 = epoch_ms("2030-01-01T00:00:00Z")


def major(contract, *schema_ids, registered_ms=0, effective_ms=0):
    read = model(contract)
    return Major(read, read.topics[0], frozenset(schema_ids), registered_ms, effective_ms)


def avro_writer(schema):
    return format_named("avro").parse_schema(json.dumps(schema), None)


def stored(value):
    return value.model_validate_json(value.encode())


def tombstones_until(time_ms):
    """So many of that time that stream time gets there. They count in no window's measure."""
    return [(time_ms, None)] * (2 * QUORUM + 4)


@cache
def key_store():
    """One for each test process."""
    stack = ExitStack()
    store = stack.enter_context(temporary_store(1_000_000))
    atexit.register(stack.close)
    return store


class Simulation:
    def __init__(self, *majors, partitions=1, now=T0, compacted=False, trimmed=(), retention_ms=None):
        """Takes contracts or majors. Each one's compiled schema gets the id 1, 2 and so on."""
        majors = [each if isinstance(each, Major) else major(each, number) for number, each in enumerate(majors, 1)]
        self.rulebook = Rulebook(majors, compacted=compacted, retention_ms=retention_ms)
        self.now = now
        self.schemas, self.writers = {}, {}
        for each in majors:
            self.add_schema(avro_schema(each.topic))
        self.states = {
            number: PartitionState(
                Checkpoint(next_offset=0, started_ms=now, partitions=partitions, trimmed=number in trimmed)
            )
            for number in range(partitions)
        }
        self.keys = key_store().open(uuid.uuid4().hex) if self.rulebook.horizons else None
        if self.keys:
            self.keys.partitions = {number: CachedPartition("") for number in self.states}
        self.parents = {}
        self.closed, self.emitted = {}, EmittedWindows()
        self.verdicts, self.late, self.future, self.counts = [], 0, 0, {}

    @property
    def checkpoints(self):
        return {number: state.checkpoint for number, state in self.states.items()}

    def restart(self, number, checkpoint):
        self.states[number] = PartitionState(checkpoint)

    def add_schema(self, schema):
        number = len(self.schemas) + 1
        self.schemas[number], self.writers[number] = fastavro.parse_schema(schema), avro_writer(schema)
        return number

    def send(self, *values, at=None, partition=0, schema=1, offset=None, headers=None, key=None, **run):
        """Takes records, raw bytes, or (timestamp, record) pairs. Returns each one's violations."""
        records = Records()
        first = self.checkpoints[partition].next_offset if offset is None else offset
        for index, value in enumerate(values):
            timestamp, record = value if isinstance(value, tuple) else (self.now if at is None else at, value)
            body = framed(schema, self.schemas[schema], record) if isinstance(record, dict) else record
            records.append(first + index, timestamp, key, body, headers)
        self.last = self._judge(partition, records, first + len(values), **run)
        rejected = {each.row: each.violations for each in self.last.rejections}
        return [rejected.get(row, []) for row in range(len(values))]

    def send_together(self, logs):
        """One batch of each partition's (timestamp, Kafka key, record) triples. Returns the rejected keys."""
        batches = []
        for number, log in logs.items():
            records, first = Records(), self.checkpoints[number].next_offset
            for offset, (timestamp, key, record) in enumerate(log, first):
                records.append(offset, timestamp, key, record and framed(1, self.schemas[1], record), None)
            batches.append(
                PartitionBatch(number, records, first + len(log), written_ms=written_times(records.timestamps))
            )
        results = self._commit(batches)
        return [result.batch.records.keys[each.row] for result in results for each in result.rejections]

    def broken(self, *values, **options):
        """The ids of the rules that each record breaks."""
        return [sorted({each.rule for each in found}) for found in self.send(*values, **options)]

    def idle(self, until, partitions=None):
        """The clock moves on, and the partitions are found to hold nothing more."""
        self.now = until
        for number in self.checkpoints if partitions is None else partitions:
            self._judge(number, Records(), self.checkpoints[number].next_offset, quiet_ms=until)

    def reach(self, time_ms, partition=0):
        self.send(*tombstones_until(time_ms), partition=partition)

    def results(self, rule):
        """Each verdict as its window's start in seconds after T0, its value, and whether it passed."""
        return [
            ((each.start_ms - T0) // 1000, each.value, each.passed) for each in self.verdicts if each.rule.id == rule
        ]

    def _judge(self, number, records, next_offset, quiet_ms=UNKNOWN):
        (result,) = self._commit([PartitionBatch(number, records, next_offset, quiet_ms=quiet_ms)])
        return result

    def _commit(self, batches):
        rulebook = self.rulebook
        self.result = judge(
            rulebook,
            self.states,
            batches,
            self.writers,
            self.now,
            self.keys,
            topic_wide=rulebook.is_topic_wide,
            parents=self.parents,
        )
        self.counts = {label[0]: count for label, count in self.result.violations.items()}
        for result in self.result.partitions:
            number = result.batch.partition
            self.states[number].advance(replace(result, checkpoint=stored(result.checkpoint)))
            self.closed |= {(*key, number): stored(window) for key, window in result.closed_windows.items()}
            self.late += result.late
            self.future += result.future
        if self.keys:
            cutoff = partial(
                rulebook.keys_expire_before, min(each.stream_time_ms for each in self.checkpoints.values())
            )
            self.keys.commit(self.result.keys, self.keys.expired(dict.fromkeys(self.states, cutoff)), {})
        self._emit()
        return self.result.partitions

    def _emit(self):
        while True:
            emission = emit_windows(self.rulebook, self.checkpoints, self.closed, self.emitted, self.now)
            self.verdicts += emission.verdicts
            for key in emission.spent:
                del self.closed[key]
            if emission.emitted == self.emitted:
                return
            self.emitted = stored(emission.emitted)
