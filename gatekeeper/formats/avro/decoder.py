"""Records of one writer schema to a frame in the contract's shape.

The walker rewrites each record as it checks it: fields that no rule reads are cut, absent ones
take their defaults, an enum becomes its symbol and a map a list of pairs. `polars.read_avro`
then reads all of them as one block. A value needed only for being null or not becomes a boolean.
"""

import io
import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import fastavro

from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import FLOATS, MAX_COMPARABLE_PRECISION, UNLISTED, Field, Kind, Path, Type
from gatekeeper.contract.values.decimals import saturated, unscaled_bytes
from gatekeeper.formats.avro import walker
from gatekeeper.formats.avro.blocks import BlockReader, RecordLayouts
from gatekeeper.formats.avro.conversions import can_fail, conversion
from gatekeeper.formats.avro.fit import non_null_branches, undeclared_fields, writer_name, written
from gatekeeper.formats.avro.schema.compiler import scalar_type
from gatekeeper.formats.avro.steps import StepBuilder, parent, replaced, rewriting, scalar
from gatekeeper.formats.avro.walker import Step, varint
from gatekeeper.formats.avro.writer import WriterShape, own_shape
from gatekeeper.formats.json.scalars import sized
from gatekeeper.formats.lenient import roomy
from gatekeeper.formats.protocol import Decode, Decoded
from gatekeeper.formats.records import Records
from gatekeeper.formats.widening import widened

_PLACEHOLDER = b"\0"
_FILLER_FIELD = "gatekeeper.filler"


class AvroReader:
    def __init__(self, topic: Topic, writer: WriterShape) -> None:
        """The writer must fit the topic."""
        self.topic = widened(topic)
        self._writer = writer
        types = written(self.topic.record, writer)
        self.never_null: Collection[Path] = {
            path for path, each in types.items() if non_null_branches(each) == each.branches
        }
        self.written_as_long: Collection[Path] = [
            path
            for path, each in types.items()
            if self.topic.record.at(path).type.kind is Kind.INT
            and any(branch.type and branch.type.kind is Kind.LONG for branch in each.branches)
        ]
        self.ciphertext: Collection[Path] = {
            path for path, each in types.items() if any(branch.is_ciphertext for branch in each.branches)
        }

    def decoder(self, values: Collection[Path], presence: Collection[Path]) -> Decode:
        return Decoder(self.topic, self._writer, values, presence).decode


class Decoder:
    def __init__(
        self, topic: Topic, writer: WriterShape, values: Collection[Path], presence: Collection[Path] = ()
    ) -> None:
        """The writer must fit the topic. Only the named paths are sure to reach the frame."""
        values = {*values, *_fallible(topic, writer)}
        self._root, layout = _StepPlanner(topic, values, presence).plan(topic.record, writer)
        self._has_drifted = any(undeclared_fields(topic, writer))
        self._blocks = BlockReader(layout)

    def decode(self, records: Records, rows: list[int]) -> Decoded:
        walk = walker.walk(self._root, records.values, records.body_starts, rows)
        faults = {row: [("schema" if row in walk.unfit else "malformed", *fault)] for row, fault in walk.faults.items()}
        frame = self._blocks.frame(walk.body, len(walk.rows))
        return Decoded(frame, walk.rows, faults, walk.rows if self._has_drifted else ())


def _fallible(topic: Topic, writer: WriterShape) -> Iterator[Path]:
    """A value that isn't of its field's type is a fault, whether or not a rule reads it."""
    for path, shape in written(topic.record, writer).items():
        if any(can_fail(topic.record.at(path), branch) for branch in shape.branches):
            yield path


class _StepPlanner:
    """Gives each field its step, and the Avro type of what that step leaves in the output."""

    def __init__(self, topic: Topic, values: Collection[Path], presence: Collection[Path]) -> None:
        self._values = set(values)
        self._wanted = {path[:length] for path in (*values, *presence) for length in range(len(path) + 1)}
        self._own = written(topic.record, own_shape(topic))
        self._has_placeholders = topic.envelope is Envelope.DEBEZIUM
        self._checker = StepBuilder(checks_uuids=not self._has_placeholders)
        self._record_layout = RecordLayouts()

    def plan(self, field: Field, shape: WriterShape) -> tuple[Step, Any]:
        if not shape.type:
            return replaced(Step(walker.NULL), varint(0)), ["null", self._own_layout(field)]
        if shape.type.kind is Kind.UNION:
            return self._union(field, shape)
        if field.type.kind is Kind.RECORD:
            return self._record(field, shape)
        if field.type.kind in (Kind.ARRAY, Kind.MAP):
            return self._repeated(field, shape)
        if field.path in self._values and (field.type.comparable or field.type.kind is Kind.BYTES):
            if step := conversion(field, shape, has_placeholders=self._has_placeholders):
                return step, _decimal_layout(field.type) if field.type.kind is Kind.DECIMAL else "long"
            is_any_text = shape.type.uuid and (field.type.uuid or self._has_placeholders)
            return _copied(field, Type(Kind.STRING) if is_any_text else shape.type, shape.size)
        return replaced(self._check(field, shape), _PLACEHOLDER), "boolean"

    def _own_layout(self, field: Field) -> Any:
        if field.type.kind is Kind.OPAQUE:  # It may be Avro's null, which has no value to lay out.
            return "boolean"
        return self.plan(field, non_null_branches(self._own[field.path])[0])[1]

    def _check(self, field: Field, shape: WriterShape) -> Step:
        if shape.type and shape.type.kind is field.type.kind is Kind.DECIMAL and not shape.is_ciphertext:
            return scalar(replace(shape.type, precision=min(shape.type.precision, field.type.precision)), shape.size)
        return self._checker.step(shape)

    def _union(self, field: Field, shape: WriterShape) -> tuple[Step, Any]:
        planned = {branch: self.plan(field, branch) for branch in non_null_branches(shape)}
        layout = next((layout for _, layout in planned.values()), None) or self._own_layout(field)
        step = parent(walker.UNION, (planned[each][0] if each.type else Step(walker.NULL) for each in shape.branches))
        indexes = [varint(int(branch.type is not None)) for branch in shape.branches]
        return step if indexes == [varint(0), varint(1)] else rewriting(step, indexes), ["null", layout]

    def _record(self, field: Field, shape: WriterShape) -> tuple[Step, Any]:
        wanted = [child for child in field.children if child.path in self._wanted]
        by_writer_name = {writer_name(child, shape): child for child in wanted}
        keeps_unlisted = (*field.path, UNLISTED) in self._values and UNLISTED not in shape.children
        listed = {writer_name(child, shape) for child in field.children}
        steps, layouts = [], {}
        for name, inner in shape.children.items():
            if child := by_writer_name.get(name):
                step, layouts[child.name] = self.plan(child, inner)
            elif keeps_unlisted and name not in listed:
                step = _kept(name, inner, self._checker.step(inner))
            else:
                step = replaced(self._checker.step(inner))
            steps.append(step)
        if keeps_unlisted:
            steps.append(Step(walker.LIST_KEPT))
            steps[-1].size = sum(step.operation == walker.KEEP for step in steps)
            layouts[UNLISTED] = {"type": "array", "items": "bytes"}
        tail = b""
        for child in wanted:
            if child.name not in layouts:
                layouts[child.name] = ["null", self._own_layout(child)]
                tail += _encoded_default(child, layouts[child.name])
        if not layouts:
            layouts[_FILLER_FIELD], tail = "boolean", _PLACEHOLDER
        if tail:
            steps.append(replaced(Step(walker.NULL), tail))
        return parent(walker.RECORD, steps, [*shape.children, "", ""]), self._record_layout(layouts)

    def _repeated(self, field: Field, shape: WriterShape) -> tuple[Step, Any]:
        step, layout = self.plan(field.children[-1], shape.contents)
        if field.type.kind is Kind.MAP:
            key_step, key_layout = self.plan(field.children[0], WriterShape(Type(Kind.STRING)))
            step = parent(walker.RECORD, [key_step, step], ["key", "value"])
            layout = self._record_layout({"key": key_layout, "value": layout})
        return rewriting(parent(walker.ARRAY, [step])), {"type": "array", "items": layout}


def _kept(name: str, shape: WriterShape, check: Step) -> Step:
    step = parent(walker.KEEP, [check])
    is_union = shape.branches != [shape]
    nulls = (varint(index) * is_union for index, branch in enumerate(shape.branches) if not branch.type)
    step.replacements = [sized(name.encode(errors="replace")), *nulls]
    return step


def _copied(field: Field, type_: Type, size: int | None) -> tuple[Step, Any]:
    """Where a column holds all the contract's digits, its rule judges a decimal's precision, and not the walker."""
    kind = type_.kind
    if kind is Kind.DECIMAL:
        checked = roomy(field.type) if field.type.precision <= type_.precision else type_
        return rewriting(scalar(checked, size)), _decimal_layout(type_)
    step = scalar(type_, size)
    if kind is Kind.ENUM:
        return rewriting(step, (sized(symbol.encode(errors="replace")) for symbol in type_.symbols)), "string"
    if size is not None:
        return rewriting(step, [varint(size)]), "bytes"
    return step, kind.value if kind in FLOATS | {Kind.STRING, Kind.BYTES, Kind.BOOLEAN} else "long"


def _decimal_layout(type_: Type) -> Any:
    return scalar_type(Field((), Type(Kind.DECIMAL, type_.scale, MAX_COMPARABLE_PRECISION)))


def _encoded_default(field: Field, layout: Any) -> bytes:
    output = io.BytesIO()
    fastavro.schemaless_writer(output, layout, _laid_out(field, layout, json.loads(field.default_json or "null")))
    return output.getvalue()


def _laid_out(field: Field, layout: Any, value: Any) -> Any:
    """A default, in the shape that the planner gave its field."""
    if value is None:
        return None
    layout = layout[1] if isinstance(layout, list) else layout
    kind = field.type.kind
    if layout == "boolean":
        return value is True
    if kind is Kind.RECORD:
        inner = {each["name"]: each["type"] for each in layout["fields"]}
        value = {UNLISTED: [], **value}
        return {
            name: name in value and _laid_out(field.by_name[name], each, value[name]) for name, each in inner.items()
        }
    if kind is Kind.ARRAY:
        return [_laid_out(field.children[0], layout["items"], item) for item in value]
    if kind is Kind.MAP:
        parts = list(zip(field.children, layout["items"]["fields"], strict=True))
        return [
            {
                part["name"]: _laid_out(child, part["type"], each)
                for (child, part), each in zip(parts, pair, strict=True)
            }
            for pair in value.items()
        ]
    if kind is Kind.DECIMAL:
        return unscaled_bytes(saturated(int.from_bytes(value.encode("latin-1"), signed=True)))
    return value.encode("latin-1") if kind is Kind.BYTES else value
