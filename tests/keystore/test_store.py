"""The disk gives what a dict would, in memory or beyond it, and after a restart at any moment."""

import random
import stat
from contextlib import closing

import pytest

from gatekeeper.engine.duplicates.chunks import ChunkId, NewKeys
from gatekeeper.engine.duplicates.places import make_place, offset_of, partition_of, split
from gatekeeper.keystore import index
from gatekeeper.keystore.database import KeyStoreError
from gatekeeper.keystore.store import KeyStore
from gatekeeper.keystore.topic import CachedPartition

DIGESTS = [bytes([number]) * 16 for number in range(120)]
NOTHING = NewKeys({}, {}, 0)


def entries(digests, offset, time):
    return b"".join(digest + make_place(0, offset + row, time)[4:] for row, digest in enumerate(digests))


def opened(store):
    keys = store.open("orders")
    keys.partitions = keys.partitions or {number: CachedPartition("") for number in (0, 1)}
    return keys


@pytest.mark.parametrize("in_memory", [20, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_no_key_is_forgotten_before_it_expires_and_none_is_kept_after(tmp_path, monkeypatch, seed, in_memory):
    monkeypatch.setattr(index, "_MOVED_AT_ONCE", 7)
    dice, expected, store = random.Random(seed), {}, KeyStore(tmp_path, in_memory)
    for time in range(60):
        keys, partition, digests = opened(store), dice.randrange(2), dice.sample(DIGESTS, 8)
        keys.load({ChunkId(partition, "id", 10 * time): entries(digests, 10 * time, time)}, {})
        keys.commit(NOTHING, keys.expired(dict.fromkeys((0, 1), lambda _, time=time: time - 15)), {})
        expected |= {(digest, partition): 10 * time + row for row, digest in enumerate(digests)}
        if excess := store.excess():
            keys.move_some(excess[1])
        if dice.random() < 0.1:
            store.close()
            store = KeyStore(tmp_path, in_memory)

        found = opened(store).look_up("id", DIGESTS)
        places = {(digest, partition_of(each)): offset_of(each) for digest in found for each in split(found[digest])}
        assert places == {name: offset for name, offset in expected.items() if offset // 10 >= time - 15}

    with closing(store):
        while excess := store.excess():
            opened(store).move_some(excess[1])
        assert len(opened(store).indexes["id"].in_memory) == (0 if in_memory == 20 else len(found))
        assert opened(store).count(0) + opened(store).count(1) == 16 * 8


def test_reading_the_keys_topic_again_changes_nothing_and_a_tombstone_deletes(tmp_path):
    with closing(KeyStore(tmp_path, 100)) as store:
        keys, chunk = opened(store), ChunkId(0, "id", 0)
        for _ in range(2):
            keys.load({chunk: entries(DIGESTS[:3], 0, 5)}, {chunk: True})
        assert (keys.count(0), keys.outdated([0])) == (3, {chunk: entries(DIGESTS[:3], 0, 5)})
        keys.load({chunk: b""}, {chunk: False})
        assert (keys.count(0), keys.outdated([0]), keys.look_up("id", DIGESTS)) == (0, {}, {})


def test_workers_that_share_a_folder_get_private_places_of_their_own_and_keep_their_ids(tmp_path):
    with closing(KeyStore(tmp_path, 1)) as first, closing(KeyStore(tmp_path, 1)) as second:
        assert (first.database.folder.name, second.database.folder.name) == ("0", "1")
        assert first.id != second.id
        assert stat.S_IMODE(first.database.folder.stat().st_mode) == 0o700
    with closing(KeyStore(tmp_path, 1)) as again:
        assert again.id == first.id


@pytest.mark.parametrize("damaged", ["CURRENT", "*.sst"])
def test_a_damaged_database_is_started_afresh(tmp_path, damaged):
    with closing(KeyStore(tmp_path, 1)) as store:
        opened(store).load({ChunkId(0, "id", 0): entries(DIGESTS, 0, 5)}, {})
    (file,) = (tmp_path / "0").glob(damaged)
    file.write_bytes(b"damaged" + file.read_bytes()[7:])

    with closing(KeyStore(tmp_path, 1)) as store:
        assert (store.database.folder.name, store.topics()) == ("0", [])


def test_damage_that_shows_only_when_it_is_read_is_noted(tmp_path):
    with closing(KeyStore(tmp_path, 1)) as store:
        opened(store).load({ChunkId(0, "id", 0): entries(DIGESTS * 20, 0, 5)}, {})
        opened(store).move_some("id")
    (table,) = tmp_path.glob("0/*.sst")
    before, _, after = table.read_bytes().rpartition(DIGESTS[100])
    table.write_bytes(before + DIGESTS[8] + after)
    store = KeyStore(tmp_path, 1)

    with pytest.raises(KeyStoreError, match="Corruption"):
        opened(store).look_up("id", DIGESTS)

    assert store.database.is_damaged
    store.database.destroy()
    assert not table.parent.exists()


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(KeyStoreError, match="file/state can't be used: Not a directory"):
        KeyStore(tmp_path / "file/state", 1)
