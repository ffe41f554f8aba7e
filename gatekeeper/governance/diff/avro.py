"""Changes to what a field says about its Avro alone."""

import json
from collections.abc import Iterator
from typing import Any

from gatekeeper.contract.model.fields import Field, Kind
from gatekeeper.formats.avro.schema.flat import Definitions, flatten, without_docs
from gatekeeper.governance.changes import ChangeCode


def avro_changes(old: Field, new: Field) -> Iterator[tuple[ChangeCode, str]]:
    """For two fields of the same type. A new alias or another union order is left to the comparison of schemas."""
    before, after = old.avro, new.avro
    if before == after:
        return
    if before.size != after.size:
        sizes = ("any size" if size is None else f"a fixed size of {size}" for size in (before.size, after.size))
        yield ChangeCode.TYPE_CHANGED, "changed from {} to {}".format(*sizes)
    if new.type.kind is Kind.OPAQUE and (was := _flat(old)) != (now := _flat(new)):
        if without_docs(was) == without_docs(now):
            yield ChangeCode.DESCRIPTION_CHANGED, "changed a doc in its avroSchema"
        else:
            yield ChangeCode.TYPE_CHANGED, "changed its avroSchema"
    if old.may_be_absent and before.has_default and not after.has_default:
        yield ChangeCode.DEFAULT_CHANGED, "lost its default"
    yield from _attribute_changes(before.attributes, after.attributes)
    # The field's default is compared as its default, however it is written.
    yield from _attribute_changes(*(each.field_attributes | {"default": None} for each in (before, after)))


def _flat(field: Field) -> list[Any]:
    definitions: Definitions = {}
    type_ = flatten(json.loads(field.avro.schema_json), "", definitions)
    return [type_, *(definitions[name] for name in sorted(definitions))]


def _attribute_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[ChangeCode, str]]:
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if json.dumps(before, sort_keys=True) == json.dumps(after, sort_keys=True):  # To Python, 1 is true.
            continue
        if key == "doc":
            yield ChangeCode.DESCRIPTION_CHANGED, f"changed its type's doc from {before or ''!r} to {after or ''!r}"
        elif key == "default":
            yield ChangeCode.DEFAULT_CHANGED, "changed its type's default"
        elif key == "aliases" and isinstance(before or [], list) and isinstance(after or [], list):
            for alias in [each for each in before or [] if each not in (after or [])][:1]:
                yield ChangeCode.ALIAS_REMOVED, f"lost its type's alias {alias}"
        else:
            # Consumers' libraries choose how to read a value by attributes such as connect.name.
            yield ChangeCode.TYPE_CHANGED, f"changed its Avro attribute {key}"
