"""Well-formed Avro records to a frame, as one block of a container file."""

import io
import json
from itertools import count
from typing import Any

import polars as pl

from gatekeeper.formats.avro.walker import varint
from gatekeeper.formats.json.scalars import sized

_SYNC = bytes(16)


class BlockReader:
    def __init__(self, layout: Any) -> None:
        """`layout` is the records' schema."""
        schema = json.dumps(layout).encode()
        self._header = b"".join((b"Obj\x01", varint(1), sized(b"avro.schema"), sized(schema), varint(0), _SYNC))

    def frame(self, body: bytes, records: int) -> pl.DataFrame:
        block = (varint(records), varint(len(body)), body, _SYNC) if records else ()
        return pl.read_avro(io.BytesIO(b"".join((self._header, *block))))


class RecordLayouts:
    """Gives each record of one schema a name of its own."""

    def __init__(self) -> None:
        self._numbers = count()

    def __call__(self, layouts: dict[str, Any]) -> Any:
        fields = [{"name": name, "type": layout} for name, layout in layouts.items()]
        return {"type": "record", "name": f"r{next(self._numbers)}", "fields": fields}
