"""A union at the top of a schema, whose branches are a topic's event types."""

from collections import defaultdict
from dataclasses import replace

from gatekeeper.contract.model.fields import Kind
from gatekeeper.formats.avro.walker import varint
from gatekeeper.formats.avro.writer import WriterShape
from gatekeeper.formats.protocol import WriterSchema
from gatekeeper.formats.records import Records

_NO_BRANCH = WriterSchema(problem="the value doesn't start with a branch of its schema's union", is_malformed=True)


def with_branches(shape: WriterShape, *, has_ciphertext: bool) -> WriterSchema:
    def described(each: WriterShape) -> WriterSchema:
        full_name = f"{each.namespace}.{each.name}".removeprefix(".")
        return WriterSchema("avro", each, each.name, full_name, has_ciphertext=has_ciphertext)

    is_union = shape.type and shape.type.kind is Kind.UNION
    branches = (replace(described(each), prefix_bytes=len(varint(index))) for index, each in enumerate(shape.branches))
    return replace(described(shape), branches=tuple(branches) if is_union else ())


def split_union(writer: WriterSchema, records: Records, rows: list[int]) -> list[tuple[WriterSchema, list[int]]]:
    indexes = {varint(index): index for index in range(len(writer.branches))}
    groups: dict[int | None, list[int]] = defaultdict(list)
    for row in rows:
        value, start = records.values[row] or b"", records.body_starts[row]
        index = indexes.get(value[start : start + 1])
        groups[indexes.get(value[start : start + 2]) if index is None else index].append(row)
    return [(_NO_BRANCH if index is None else writer.branches[index], chosen) for index, chosen in groups.items()]
