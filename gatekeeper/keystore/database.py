"""RocksDB, in a folder that this process has to itself."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from rocksdict import BlockBasedOptions, Cache, DBCompressionType, Options, Rdict, ReadOptions, WriteBatch

from gatekeeper.errors import UsageError

_MEBIBYTE = 2**20
_HELD = re.compile(r"lock hold by current process|lock file: .*: Resource temporarily unavailable")


class KeyStoreError(UsageError):
    """The disk can't be used."""


class Database:
    """Raises KeyStoreError. A write is whole or absent after a crash, and none survives an earlier one."""

    def __init__(self, parent: Path) -> None:
        """Takes the first numbered folder that no other process has, so workers on one machine can share settings."""
        self.folder, self.is_damaged = parent, False
        with self._explaining():
            parent.mkdir(parents=True, exist_ok=True)
            self.folder, self._db = next(filter(None, (_open(parent / str(number)) for number in count())))

    def get(self, key: bytes) -> bytes | None:
        return self.get_many([key])[0]

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        with self._explaining():
            found: list[bytes | None] = self._db.get(keys)  # type: ignore[arg-type, assignment]
        return found

    def items(self, prefix: bytes, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """Those with that prefix, which is left out, in order from `start`."""
        # Without a bound, RocksDB steps over every deleted key up to the next live one.
        options = ReadOptions()
        options.set_iterate_upper_bound(end_of(prefix))
        with self._explaining():
            cursor = self._db.iter(options)
            cursor.seek(prefix + start)
            while cursor.valid():
                yield cursor.key()[len(prefix) :], cursor.value()
                cursor.next()
            cursor.status()

    def write(self, batch: WriteBatch) -> None:
        with self._explaining():
            self._db.write(batch)

    def delete_all(self, prefix: bytes, *others: bytes) -> None:
        batch = WriteBatch(raw_mode=True)
        for key in others:
            batch.delete(key)
        batch.delete_range(prefix, end_of(prefix))
        self.write(batch)

    def flush(self) -> None:
        """Compaction can give back the space of deleted keys only after this."""
        with self._explaining():
            self._db.flush(wait=False)

    def space(self) -> tuple[int, int]:
        """Bytes used and free."""
        with self._explaining():
            used = (
                self._db.property_int_value(f"rocksdb.{name}") or 0
                for name in ("total-sst-files-size", "cur-size-all-mem-tables")
            )
            return sum(used), shutil.disk_usage(self.folder).free

    def close(self) -> None:
        with self._explaining():
            self._db.close()

    def destroy(self) -> None:
        with suppress(KeyStoreError):
            self.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as fault:  # The library raises no class of its own.
            self.is_damaged |= "Corruption" in str(fault)
            raise KeyStoreError(f"{self.folder} can't be used: {getattr(fault, 'strerror', None) or fault}") from None


def end_of(prefix: bytes) -> bytes:
    """The first key after all that have the prefix."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1])


def _open(folder: Path) -> tuple[Path, Rdict] | None:
    """None if another process has it."""
    folder.mkdir(mode=0o700, exist_ok=True)  # The hashes in it have no secret.
    try:
        return folder, Rdict(str(folder), _options())
    except Exception as fault:
        if _HELD.search(str(fault)):
            return None
        if "lock file" in str(fault):
            raise
    shutil.rmtree(folder)  # It is damaged, and Kafka has all that was in it.
    folder.mkdir(mode=0o700)
    return folder, Rdict(str(folder), _options())


def _options() -> Options:
    """Nearly every lookup is for a key that is absent, which Bloom filters answer. The cache bounds their memory."""
    table = BlockBasedOptions()
    table.set_bloom_filter(10, False)
    # The shards of an LRU cache are too small for whole filters, which would evict each other.
    table.set_block_cache(Cache.new_hyper_clock_cache(56 * _MEBIBYTE, 8192))
    table.set_cache_index_and_filter_blocks(True)
    table.set_pin_l0_filter_and_index_blocks_in_cache(True)
    options = Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(table)
    options.set_compression_type(DBCompressionType.none())  # Hashes don't compress.
    options.set_write_buffer_size(24 * _MEBIBYTE)
    options.set_target_file_size_base(16 * _MEBIBYTE)
    # Hashes fall all over the first level, so each compaction rewrites it whole.
    options.set_max_bytes_for_level_base(64 * _MEBIBYTE)
    options.set_max_bytes_for_level_multiplier(5)
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_memtable_whole_key_filtering(True)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(4 * _MEBIBYTE)
    return options
