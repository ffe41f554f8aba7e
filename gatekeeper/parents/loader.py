"""Takes a parent topic's records into the store, and says whether what the store holds is still of that topic."""

from collections.abc import Callable

from xxhash import xxh3_128_digest

from gatekeeper.engine.references.holders import LogTerms, ParentBatch, first_after_gap
from gatekeeper.engine.references.parent_records import ParentDecoder
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import Records
from gatekeeper.keystore.parents import ParentKeys, ParentLog
from gatekeeper.parents.survey import ParentTopic

_LEAST_WASTE = 1_000_000


def identity(topic: ParentTopic, decoder: ParentDecoder) -> str:
    return repr((topic.id, topic.is_compacted, decoder.is_row_key, decoder.shapes))


def is_outdated(log: ParentLog, topic: ParentTopic, decoder: ParentDecoder) -> bool:
    """Also if most of what it holds has left the topic, since nothing else bounds the store of such a one."""
    if log.identity != identity(topic, decoder):
        return True
    if any(number not in topic.logs or offset > topic.logs[number].stop for number, offset in log.positions.items()):
        return True
    deleted = sum(each.start for each in topic.logs.values()) - log.began
    return not topic.is_whole and deleted > max(_LEAST_WASTE, sum(map(len, topic.logs.values())))


def may_be_stale(log: ParentLog, topic: ParentTopic, now_ms: int) -> bool:
    """Whether, since it was last read, it may have been recreated unnoticed, or have lost a tombstone."""
    return not topic.id or (topic.may_be_compacted and now_ms > log.current_ms + topic.tombstone_ms)


class ParentLoader:
    def __init__(self, keys: ParentKeys, decoder: ParentDecoder, now_ms: Callable[[], int]) -> None:
        self.keys = keys
        self._decoder = decoder
        self._now_ms = now_ms

    def load(
        self,
        topic: ParentTopic,
        partition: int,
        records: Records,
        next_offset: int,
        writers: Writers,
        *,
        is_behind: bool,
    ) -> None:
        """A gap in the offsets is a transaction's marker, unless reading is so far behind that it may be compaction."""
        log, now_ms, decoder = self.keys.log, self._now_ms(), self._decoder
        gap = first_after_gap(records.offsets, log.positions.get(partition, 0), next_offset)
        erased_from = 0 if partition in log.gapped else len(records)
        if gap is not None and is_behind and topic.may_be_compacted:
            erased_from, log.gapped = min(erased_from, gap), sorted({*log.gapped, partition})
            log.erasure.until_ms = max(log.erasure.until_ms, now_ms - topic.tombstone_ms)
        read = decoder.read(records, writers)
        times = [now_ms if each < 0 else each for each in records.timestamps]
        keys = [None if key is None else xxh3_128_digest(key) for key in records.keys]
        replaces = topic.is_compacted or (decoder.has_change_events and not decoder.is_row_key)
        log.positions[partition], log.has_ciphertext = next_offset, log.has_ciphertext or bool(read.encrypted)
        terms = LogTerms(replaces, decoder.is_row_key, erased_from, now_ms)
        self.keys.add(
            partition,
            ParentBatch(keys, read.values, read.deleted, times),
            terms,
            [times[row] for row in read.truncates],
        )
