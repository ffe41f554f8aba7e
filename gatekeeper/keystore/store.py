"""Every topic's remembered keys in one database, within one budget of memory."""

import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rocksdict import WriteBatch

from gatekeeper.keystore.database import Database, KeyStoreError
from gatekeeper.keystore.topic import SUMMARIES, TopicKeys, topic_prefix

BYTES_PER_KEY = 150
"""On disk, with the room that compaction needs."""

_ID = b"id"


class KeyStore:
    """Raises KeyStoreError."""

    def __init__(self, parent: Path, max_keys_in_memory: int) -> None:
        self.database = Database(parent)
        self._max_keys_in_memory = max_keys_in_memory
        self.open_topics: dict[str, TopicKeys] = {}
        try:
            stored_id = self.database.get(_ID)
        except KeyStoreError:
            self.database.destroy()
            self.database, stored_id = Database(parent), None
        self.id = stored_id.decode() if stored_id else uuid.uuid4().hex[:8]
        """Stays with the disk."""
        batch = WriteBatch(raw_mode=True)
        batch.put(_ID, self.id.encode())
        self.database.write(batch)

    def topics(self) -> list[str]:
        return [name.decode() for name, _ in self.database.items(SUMMARIES)]

    def open(self, topic: str) -> TopicKeys:
        if topic not in self.open_topics:
            self.open_topics[topic] = TopicKeys(self.database, topic)
        return self.open_topics[topic]

    def delete(self, topic: str) -> None:
        self.open_topics.pop(topic, None)
        self.database.delete_all(topic_prefix(topic), SUMMARIES + topic.encode())
        self.database.flush()

    def excess(self) -> tuple[str, str] | None:
        """The topic and key name to move to disk: one whose move has begun, or the largest if memory holds too many."""
        held = [
            (index.uses_disk, len(index.in_memory), topic, name)
            for topic, keys in self.open_topics.items()
            for name, index in keys.indexes.items()
            if index.in_memory
        ]
        if held and (max(held)[0] or sum(size for _, size, _, _ in held) > self._max_keys_in_memory):
            return max(held)[2:]
        return None

    def close(self) -> None:
        self.open_topics.clear()
        self.database.close()


@contextmanager
def temporary_store(max_keys_in_memory: int) -> Iterator[KeyStore]:
    with (
        TemporaryDirectory(prefix="gatekeeper-") as folder,
        closing(KeyStore(Path(folder), max_keys_in_memory)) as store,
    ):
        yield store
