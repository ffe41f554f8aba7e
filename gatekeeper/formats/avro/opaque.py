"""Whether a writer's shape fits a type that the contract gives as Avro.

No rule reads inside such a type, so what is elsewhere judged per record (nulls, integer width, symbols)
must here hold for every value that the writer can write.
"""

from typing import Any

from gatekeeper.contract.model.fields import Kind, Type
from gatekeeper.formats.avro.schema.flat import CONTENTS_KEYS, Definitions, branches
from gatekeeper.formats.avro.schema.types import model_type, spelled_out
from gatekeeper.formats.avro.writer import WriterShape

_PROMOTIONS = {(Kind.INT, Kind.LONG), (Kind.FLOAT, Kind.DOUBLE), (Kind.ENUM, Kind.STRING)}


class Matcher:
    def __init__(self, definitions: Definitions, *, rejects_unknown_fields: bool) -> None:
        self._definitions = definitions
        self._rejects_unknown_fields = rejects_unknown_fields
        self._assumed: dict[tuple[str, WriterShape], None] = {}
        self._refuted: set[tuple[str, WriterShape]] = set()

    def fits(self, type_: Any, shape: WriterShape) -> bool:
        choices = [spelled_out(choice, self._definitions) for choice in branches(type_)]
        return all(any(self._fits_one(choice, branch) for choice in choices) for branch in shape.branches)

    def _fits_one(self, schema: dict[str, Any], shape: WriterShape) -> bool:
        promised, written = model_type(schema), shape.type
        if not promised or not written:
            return promised is written
        if not _within(promised, written):
            return False
        if promised.kind is Kind.RECORD:
            return self._fits_record(schema, shape)
        if promised.kind in CONTENTS_KEYS:
            return self.fits(schema[CONTENTS_KEYS[promised.kind]], shape.contents)
        return (schema["type"], promised.kind) != ("fixed", Kind.BYTES) or schema["size"] == shape.size

    def _fits_record(self, schema: dict[str, Any], shape: WriterShape) -> bool:
        """A recursive pair is taken to fit until a field shows otherwise."""
        pair, before = (schema["name"], shape), len(self._assumed)
        if pair in self._refuted or pair in self._assumed:
            return pair in self._assumed
        self._assumed[pair] = None
        if self._fits_fields(schema["fields"], shape):
            return True
        self._refuted.add(pair)
        while len(self._assumed) > before:  # What was concluded since may rest on this pair.
            self._assumed.popitem()
        return False

    def _fits_fields(self, fields: list[dict[str, Any]], shape: WriterShape) -> bool:
        unknown = set(shape.children)
        for field in fields:
            name = next((each for each in (field["name"], *field.get("aliases", ())) if each in shape.children), "")
            unknown.discard(name)
            may_be_absent = "default" in field or "null" in branches(field["type"])
            if not (self.fits(field["type"], shape.children[name]) if name else may_be_absent):
                return False
        return not (unknown and self._rejects_unknown_fields)


def _within(promised: Type, written: Type) -> bool:
    if promised.uuid:
        return written.uuid
    if promised.kind is not written.kind:
        return (written.kind, promised.kind) in _PROMOTIONS
    narrower = written.precision <= promised.precision and set(written.symbols) <= set(promised.symbols)
    return narrower and (promised.scale, promised.local) == (written.scale, written.local)
