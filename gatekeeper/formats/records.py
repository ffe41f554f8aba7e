"""Kafka records as parallel lists, and the schema that each one's framing names.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Final
from uuid import UUID

Headers = list[tuple[str, bytes | None]]
SchemaRef = int | str
"""A registry's schema id, or a schema's GUID."""

UNFRAMED: Final = -1
SCHEMA_HEADER: Final = "__value_schema_id"
KEY_SCHEMA_HEADER: Final = "__key_schema_id"
REPLAYED_HEADER: Final = "gatekeeper.replayed"

_ID_FRAME_BYTES: Final = 5
_GUID_FRAME_BYTES: Final = 17


class Records:
    def __init__(self) -> None:
        self.offsets: list[int] = []
        self.timestamps: list[int] = []
        self.keys: list[bytes | None] = []
        self.values: list[bytes | None] = []
        self.headers: list[Headers | None] = []
        # None for a tombstone.
        self.schemas: list[SchemaRef | None] = []
        self.body_starts: list[int] = []
        self.replayed_offsets: set[int] = set()
        self.may_frame_keys = False
        self.has_schema_headers = False

    def __len__(self) -> int:
        return len(self.values)

    def append(
        self, offset: int, timestamp: int, key: bytes | None, value: bytes | None, headers: Headers | None
    ) -> None:
        frame = value
        in_header = False
        if headers is not None:
            for name, content in headers:
                if name == SCHEMA_HEADER and content is not None:
                    frame = content  # The last one wins, as for Java's consumers.
                    in_header = self.has_schema_headers = True
                elif name == REPLAYED_HEADER:
                    self.replayed_offsets.add(offset)
                elif name == KEY_SCHEMA_HEADER:
                    self.may_frame_keys = True
        if key is not None and len(key) >= _ID_FRAME_BYTES and key[0] <= 1:
            self.may_frame_keys = True
        self.offsets.append(offset)
        self.timestamps.append(timestamp)
        self.keys.append(key)
        self.values.append(value)
        self.headers.append(headers)
        if value is None or frame is None:
            self.schemas.append(None)
            self.body_starts.append(0)
        elif len(frame) >= _ID_FRAME_BYTES and frame[0] == 0 and frame[1] < 0x80:
            self.schemas.append(((frame[1] * 256 + frame[2]) * 256 + frame[3]) * 256 + frame[4])
            self.body_starts.append(0 if in_header else _ID_FRAME_BYTES)
        elif len(frame) >= _GUID_FRAME_BYTES and frame[0] == 1:
            self.schemas.append(_guid(frame[1:_GUID_FRAME_BYTES]))
            self.body_starts.append(0 if in_header else _GUID_FRAME_BYTES)
        else:
            self.schemas.append(UNFRAMED)
            self.body_starts.append(0)

    def part(self, start: int, end: int) -> "Records":
        part = Records()
        part.offsets, part.timestamps = self.offsets[start:end], self.timestamps[start:end]
        part.keys, part.values, part.headers = self.keys[start:end], self.values[start:end], self.headers[start:end]
        part.schemas, part.body_starts = self.schemas[start:end], self.body_starts[start:end]
        part.may_frame_keys, part.has_schema_headers = self.may_frame_keys, self.has_schema_headers
        if self.replayed_offsets:
            part.replayed_offsets = self.replayed_offsets.intersection(part.offsets)
        return part

    def without_first(self, count: int) -> "Records":
        """This object is spent, unless none of its records remain."""
        if count >= len(self.values):
            return Records()
        self.replayed_offsets.difference_update(self.offsets[:count] if self.replayed_offsets else [])
        del self.offsets[:count], self.timestamps[:count], self.keys[:count], self.values[:count]
        del self.headers[:count], self.schemas[:count], self.body_starts[:count]
        return self

    def key_schemas(self, outcomes: list[int], left_out: int) -> set[SchemaRef]:
        """The schemas that keys seem to name. A key that isn't framed can start with the same bytes."""
        found: set[SchemaRef] = set()
        previous = -1
        for row in range(len(self.keys) if self.may_frame_keys else 0):
            frame, headers = self.keys[row], self.headers[row]
            if frame is None or outcomes[row] == left_out:
                continue
            if headers is not None:
                for name, content in headers:
                    if name == KEY_SCHEMA_HEADER and content is not None:
                        frame = content
            if len(frame) >= _ID_FRAME_BYTES and frame[0] == 0 and frame[1] < 0x80:
                schema_id = ((frame[1] * 256 + frame[2]) * 256 + frame[3]) * 256 + frame[4]
                if schema_id != previous:
                    previous = schema_id
                    found.add(schema_id)
            elif len(frame) >= _GUID_FRAME_BYTES and frame[0] == 1:
                found.add(_guid(frame[1:_GUID_FRAME_BYTES]))
        return found

    def rows_by_schema(self) -> dict[SchemaRef | None, list[int]]:
        groups: dict[SchemaRef | None, list[int]] = {}
        rows: list[int] = []
        previous: object = self
        for row, schema in enumerate(self.schemas):
            if schema is not previous and schema != previous:
                previous = schema
                rows = groups.setdefault(schema, [])
            rows.append(row)
        return groups


@lru_cache(maxsize=1024)
def _guid(data: bytes) -> str:
    return str(UUID(bytes=data))


def unframed(values: Sequence[bytes | None]) -> Records:
    """Values that have no framing, with only what a decoder reads."""
    records = Records()
    records.values, records.body_starts = list(values), [0] * len(values)
    return records


def shifted(records: Records, prefix_bytes: int) -> Records:
    """With only what a decoder reads, and each body that much shorter at its start."""
    view = Records()
    view.values, view.body_starts = records.values, [start + prefix_bytes for start in records.body_starts]
    return view


def bodies(parts: list[Records], with_keys: bool = False) -> Records:
    """Several partitions' records as one, with only what screening reads: each copy costs a cache miss a record."""
    joined = Records()
    joined.has_schema_headers = any(part.has_schema_headers for part in parts)
    for part in parts:
        if with_keys:
            joined.keys.extend(part.keys)
        if with_keys or joined.has_schema_headers:
            joined.headers.extend(part.headers)
        joined.timestamps.extend(part.timestamps)
        joined.values.extend(part.values)
        joined.schemas.extend(part.schemas)
        joined.body_starts.extend(part.body_starts)
    return joined


def scatter(target: list[object], rows: list[int], values: list[object]) -> None:
    for index, row in enumerate(rows):
        target[row] = values[index]
