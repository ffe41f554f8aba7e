"""Kafka records as parallel lists, and the schema that each one's framing names.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Final
from uuid import UUID

Headers = list[tuple[str, bytes | None]]
SchemaRef = int | str
"""A registry's schema id, a schema's GUID, or one of Apicurio's own ids, such as `global-42`."""

UNFRAMED: Final = -1
SCHEMA_HEADER: Final = "__value_schema_id"
KEY_SCHEMA_HEADER: Final = "__key_schema_id"
REPLAYED_HEADER: Final = "gatekeeper.replayed"
GLOBAL_ID: Final = "global-"
CONTENT_ID: Final = "content-"

_GLOBAL_ID_HEADER: Final = "apicurio.value.globalId"
_CONTENT_ID_HEADER: Final = "apicurio.value.contentId"
_KEY_GLOBAL_ID_HEADER: Final = "apicurio.key.globalId"
_KEY_CONTENT_ID_HEADER: Final = "apicurio.key.contentId"
_APICURIO_ID_BYTES: Final = 8
_GLOBAL_ID_FRAME_BYTES: Final = 9
_ID_FRAME_BYTES: Final = 5
_GUID_FRAME_BYTES: Final = 17
_FIRST_TEXT_BYTE: Final = 9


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
        named: SchemaRef | None = None
        if headers is not None:
            for name, content in headers:
                if name in (SCHEMA_HEADER, _GLOBAL_ID_HEADER, _CONTENT_ID_HEADER):
                    if content is not None:
                        named = _in_header(name, content)  # The last one wins, as for Java's consumers.
                        self.has_schema_headers = True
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
        if value is None:
            self.schemas.append(None)
            self.body_starts.append(0)
        elif named is not None:
            self.schemas.append(named)
            self.body_starts.append(0)
        elif (schema_id := _schema_id(value)) > 0:
            self.schemas.append(schema_id)
            self.body_starts.append(_ID_FRAME_BYTES)
        else:
            schema, start = _in_prefix(value)
            self.schemas.append(schema)
            self.body_starts.append(start)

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
        """Those that keys seem to name in Confluent's framing. A key with no framing can start with the same bytes."""
        found: set[SchemaRef] = set()
        previous = UNFRAMED
        for row in range(len(self.keys) if self.may_frame_keys else 0):
            key, headers = self.keys[row], self.headers[row]
            if key is None or outcomes[row] == left_out:
                continue
            named = _in_key_headers(headers)
            if named is None and (schema_id := _schema_id(key)) > 0:
                if schema_id != previous:
                    previous = schema_id
                    found.add(schema_id)
            else:
                found.add(_in_prefix(key)[0] if named is None else named)
        return {each for each in found if each != UNFRAMED and not is_apicurio_id(each)}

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


def key_framing(key: bytes, headers: Headers | None) -> tuple[SchemaRef, int]:
    """The schema that a key names, or UNFRAMED, and where its body starts."""
    named = _in_key_headers(headers)
    return _in_prefix(key) if named is None else (named, 0)


def is_apicurio_id(reference: SchemaRef | None) -> bool:
    """Whether only Apicurio's own API knows it."""
    return isinstance(reference, str) and reference.startswith((GLOBAL_ID, CONTENT_ID))


def _schema_id(frame: bytes) -> int:
    if len(frame) >= _ID_FRAME_BYTES and frame[0] == 0 and frame[1] < 0x80:
        return ((frame[1] * 256 + frame[2]) * 256 + frame[3]) * 256 + frame[4]
    return UNFRAMED


def _in_prefix(frame: bytes) -> tuple[SchemaRef, int]:
    schema_id = _schema_id(frame)
    # No registry gives out the id 0, so these four bytes are the upper half of Apicurio's eight.
    # Unless text follows them: a JSON document can be read whatever id it names.
    if schema_id == 0 and len(frame) >= _GLOBAL_ID_FRAME_BYTES and frame[_ID_FRAME_BYTES] < _FIRST_TEXT_BYTE:
        return _global_id(frame[1:_GLOBAL_ID_FRAME_BYTES]), _GLOBAL_ID_FRAME_BYTES
    if schema_id != UNFRAMED:
        return schema_id, _ID_FRAME_BYTES
    if len(frame) >= _GUID_FRAME_BYTES and frame[0] == 1:
        return _guid(frame[1:_GUID_FRAME_BYTES]), _GUID_FRAME_BYTES
    return UNFRAMED, 0


def _in_key_headers(headers: Headers | None) -> SchemaRef | None:
    named: SchemaRef | None = None
    if headers is not None:
        for name, content in headers:
            if name in (KEY_SCHEMA_HEADER, _KEY_GLOBAL_ID_HEADER, _KEY_CONTENT_ID_HEADER) and content is not None:
                named = _in_header(name, content)
    return named


def _in_header(name: str, content: bytes) -> SchemaRef:
    if name in (SCHEMA_HEADER, KEY_SCHEMA_HEADER):
        return _in_prefix(content)[0]
    if len(content) != _APICURIO_ID_BYTES or content[0] >= 0x80:
        return UNFRAMED
    return _global_id(content) if name.endswith("globalId") else _content_id(content)


@lru_cache(maxsize=1024)
def _global_id(data: bytes) -> str:
    return f"{GLOBAL_ID}{int.from_bytes(data, 'big')}"


@lru_cache(maxsize=1024)
def _content_id(data: bytes) -> str:
    return f"{CONTENT_ID}{int.from_bytes(data, 'big')}"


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
