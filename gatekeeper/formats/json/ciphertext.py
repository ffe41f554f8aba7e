"""Which of a contract's fields a JSON Schema tags for encryption."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any
from urllib.parse import unquote

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import (
    CONTAINERS,
    FLOATS,
    INTEGERS,
    ITEM,
    MAP_KEY,
    AvroDetail,
    Field,
    Kind,
    Path,
    Type,
)
from gatekeeper.formats.protocol import IsEncrypted

Part = dict[str, Any]

_NEVER_TEXT = INTEGERS | FLOATS | CONTAINERS | {Kind.BOOLEAN, Kind.OPAQUE}
_ANY_SCALAR = Type(Kind.UNION, symbols=("string", "double", "boolean"))
_ELSEWHERE: Part = {}
"""Stands for a part in another schema, whose tags can't be seen. Any text in it may be ciphertext."""


class TaggedSchema:
    def __init__(self, text: str, is_encrypted: IsEncrypted) -> None:
        self._root = json.loads(text)
        self._is_encrypted = is_encrypted

    def encrypted(self, topic: Topic) -> set[Path]:
        return set(self._encrypted(topic.record, self._parts([self._root]), "$", is_tagged=False))

    def _encrypted(self, field: Field, parts: list[Part], name: str, *, is_tagged: bool) -> Iterator[Path]:
        unseen = [each for each in parts if each is _ELSEWHERE]
        types = [each["type"] for each in parts if "type" in each]
        may_be_text = not types or any(each == "string" or "string" in _strings(each) for each in types)
        if field.type.kind not in _NEVER_TEXT and not field.type.json and (unseen or (is_tagged and may_be_text)):
            yield field.path
        for child in field.children:
            if child.name == ITEM:
                items = self._parts([each.get("items") for each in parts])
                yield from self._encrypted(child, items + unseen, name, is_tagged=is_tagged)
            elif child.name != MAP_KEY:
                listed = [each["properties"] for each in parts if isinstance(each.get("properties"), dict)]
                keys = [child.name, *child.aliases] if field.type.kind is Kind.RECORD else [*chain(*listed)]
                for key in keys:
                    inner = self._parts([each.get(key) for each in listed])
                    tags = [tag for each in inner for tag in _strings(each.get("confluent:tags"))]
                    is_hit = bool(inner) and self._is_encrypted(f"{name}.{key}", tags)
                    yield from self._encrypted(child, inner + unseen, f"{name}.{key}", is_tagged=is_hit)

    def _parts(self, pending: list[Any]) -> list[Part]:
        """These schemas, and all that they combine or refer to."""
        found: dict[int, Part] = {}
        while pending:
            if isinstance(part := pending.pop(), dict) and id(part) not in found:
                found[id(part)] = part
                combined = (part.get(word) for word in ("allOf", "anyOf", "oneOf"))
                pending += [each for group in combined if isinstance(group, list) for each in group]
                pending += [self._target(part["$ref"])] if isinstance(part.get("$ref"), str) else []
        return list(found.values())

    def _target(self, reference: str) -> Any:
        document, _, pointer = reference.partition("#")
        target = self._root
        for step in unquote(pointer).split("/")[1:]:
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return _ELSEWHERE if document or target is None or pointer[:1] not in ("", "/") else target


def _strings(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def as_ciphertext(topic: Topic, paths: Collection[Path]) -> Topic:
    """These fields take any value, since ciphertext is no time or symbol."""

    def retyped(field: Field) -> Field:
        if field.path in paths:
            default = field.default_json if field.default_json in (None, "null") else '""'
            return replace(field, type=_ANY_SCALAR, default_json=default, avro=AvroDetail())
        return replace(field, children=tuple(map(retyped, field.children)))

    return replace(topic, record=retyped(topic.record))
