"""One target's parents. The disk has all of them; memory has 5 bytes of each that lives, as nearly all lookups hit."""

import json
from dataclasses import asdict, dataclass, field
from struct import Struct

from rocksdict import WriteBatch

from gatekeeper.engine.references.holders import Erasure, Holding, LogTerms, ParentBatch, RowBook
from gatekeeper.engine.references.parent_records import NULL
from gatekeeper.keystore.database import Database
from gatekeeper.keystore.topic import SUMMARIES, topic_prefix

MOST_IN_MEMORY = 25_000_000

_VALUES, _ROWS = b"v", b"r"
_HOLDING = Struct(">qqq")
_SHARDS = 2**18
_SHARD_AND_TAIL = Struct(">I7x5s")


@dataclass
class ParentLog:
    """How the parent topic has been read. It is written together with what was read."""

    identity: str = ""
    """Which log it is, and how its records were understood."""
    positions: dict[int, int] = field(default_factory=dict)
    """By partition, the offset to read next."""
    began: int = 0
    """The sum of the offsets at which reading began."""
    current_ms: int = 0
    """When it was last read to its end, or else when reading began."""
    gapped: list[int] = field(default_factory=list)
    """The partitions in which a gap was met since then."""
    erasure: Erasure = field(default_factory=Erasure)
    truncates_ms: list[int] = field(default_factory=list)
    has_ciphertext: bool = False
    count: int = 0
    """Of the values that a row holds, truncates aside."""


class ParentKeys:
    """One thread may write while another looks up. Raises KeyStoreError, after which it must not be used again."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._prefix, self._summary_key = database, topic_prefix(name), SUMMARIES + name.encode()
        stored = json.loads(database.get(self._summary_key) or "{}")
        stored["positions"] = {int(number): offset for number, offset in stored.get("positions", {}).items()}
        stored["erasure"] = Erasure(**stored.get("erasure", {}))
        self.log = ParentLog(**stored)
        # By a hash's first bytes, its last. To search a short string is quick, and needs no object for each.
        self._living: list[bytes] = [b""] * _SHARDS
        self._in_memory = 0

    def warm_up(self) -> None:
        for digest, stored in self._database.items(self._prefix + _VALUES):
            self._remember(digest, Holding(*_HOLDING.unpack(stored)))

    def erase(self) -> None:
        """This object is spent."""
        self._database.delete_all(self._prefix, self._summary_key)

    def absent(self, digests: list[bytes]) -> dict[int, int]:
        living, hashes = self._living, _SHARD_AND_TAIL.iter_unpack(b"".join(digests))
        # `in` would first try each tail as a number, and raise an error within.
        doubted = [at for at, (number, tail) in enumerate(hashes) if living[number % _SHARDS].find(tail) < 0]
        holdings, unheld = self._holdings({digests[at] for at in doubted}) if doubted else {}, Holding()
        ends = ((at, holdings.get(digests[at], unheld).ended_ms(self.log.truncates_ms)) for at in doubted)
        return {at: ended_ms for at, ended_ms in ends if ended_ms is not None}

    def add(self, partition: int, batch: ParentBatch, terms: LogTerms, truncates_ms: list[int]) -> None:
        """Saves `log` too, whose position must be that after the batch."""
        log, row_prefix = self.log, self._prefix + _ROWS + partition.to_bytes(4)
        before = self._found(row_prefix, {key for key in batch.keys if key})
        touched = {*batch.values, *batch.deleted.values(), *before.values(), *batch.keys[terms.erased_from :]}
        known = self._holdings({each for each in touched if each and each != NULL})
        book = RowBook(before, known, log.erasure)
        book.take_in(batch, terms)
        changed = {digest: each for digest, each in sorted(book.holdings.items()) if each != known.get(digest)}
        log.count += sum(
            bool(each.rows) - bool(digest in known and known[digest].rows) for digest, each in changed.items()
        )
        if truncates_ms:
            log.truncates_ms = sorted({*log.truncates_ms, *truncates_ms})
            self._living, self._in_memory = [b""] * _SHARDS, 0
        writes, value_prefix = WriteBatch(raw_mode=True), self._prefix + _VALUES
        for key, value in sorted(book.rows.items() - before.items()):  # RocksDB takes them in order at half the cost.
            if value:
                writes.put(row_prefix + key, value)
            else:
                writes.delete(row_prefix + key)
        for digest, each in changed.items():
            writes.put(value_prefix + digest, _HOLDING.pack(*each))
        self.save(writes)
        for digest, each in changed.items():
            self._remember(digest, each)

    def save(self, writes: WriteBatch | None = None) -> None:
        writes = WriteBatch(raw_mode=True) if writes is None else writes
        writes.put(self._summary_key, json.dumps(asdict(self.log)).encode())
        self._database.write(writes)

    def _remember(self, digest: bytes, holding: Holding) -> None:
        number, tail = _SHARD_AND_TAIL.unpack(digest)
        number %= _SHARDS
        shard, lives = self._living[number], holding.ended_ms(self.log.truncates_ms) is None
        if tail in shard:
            if not lives:
                self._living[number], self._in_memory = shard.replace(tail, b""), self._in_memory - 1
        elif lives and self._in_memory < MOST_IN_MEMORY:
            self._living[number], self._in_memory = shard + tail, self._in_memory + 1

    def _holdings(self, digests: set[bytes]) -> dict[bytes, Holding]:
        found = self._found(self._prefix + _VALUES, digests)
        return {digest: Holding(*_HOLDING.unpack(stored)) for digest, stored in found.items()}

    def _found(self, prefix: bytes, keys: set[bytes]) -> dict[bytes, bytes]:
        stored = self._database.get_many([prefix + key for key in keys])
        return {key: value for key, value in zip(keys, stored, strict=True) if value}
