"""A JSON Schema as plain data: its draft, and what its references lead to. Nothing is ever fetched."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from gatekeeper.contract.yaml.tree import Scalar, Sequence, Tree
from gatekeeper.errors import UsageError

Schema = dict[str, Any] | bool

_MAX_STEPS = 150_000
_ROOT = "file:///"  # Only a base for relative names.
_DATA = ("const", "default", "enum", "examples")
_BY_NAME = ("properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas")
_NUMBER = re.compile(r"[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,4})?", re.ASCII)


def is_json_schema(document: object) -> bool:
    if not isinstance(document, dict) or document.keys() & {"columns", "models", "fields", "apiVersion"}:
        return False
    keywords = {"$schema", "$ref", "$defs", "properties", "allOf", "anyOf", "oneOf"}
    return bool(document.keys() & keywords) or document.get("type") == "object"


def yaml_data(tree: Tree) -> Any:
    """By YAML 1.2's rules, so that `NO` and a date stay text."""
    if isinstance(tree, Sequence):
        return [yaml_data(item) for item in tree.items]
    if not isinstance(tree, Scalar):
        return {key: yaml_data(value) for key, value in tree.values.items()}
    if tree.is_null:
        return None
    if not tree.quoted and _NUMBER.fullmatch(tree.text):
        return Decimal(tree.text)
    return tree.text if tree.quoted else {"true": True, "false": False}.get(tree.text.lower(), tree.text)


class SchemaSource:
    def __init__(self, root: Schema, references: Mapping[str, Schema]) -> None:
        """`references` are the schemas that a registry keeps with this one, by the names that it uses for them."""
        self.root = root
        dialect = str(root.get("$schema", "")) if isinstance(root, dict) else ""
        self.is_draft_4 = bool(re.search(r"draft-0[0-4]", dialect))
        self.reads_beside_ref = bool(re.search(r"/draft/20", dialect))
        """Before 2019, whatever stands beside a `$ref` is ignored. That is also the lenient reading."""
        self._steps = 0
        self._bases: dict[int, str] = {}
        self._named: dict[str, Schema] = {}
        self._references = references
        self._index(root, _ROOT, is_document=True)
        for name, schema in references.items():
            self._index(schema, _joined(self._bases.get(id(root), _ROOT), name), is_document=True)

    def spend(self, steps: int = 1) -> None:
        """References can make a short schema stand for an endless one."""
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise UsageError("the schema is too large to import, once its references are written out")

    def target(self, holder: dict[str, Any]) -> Schema | None:
        """Of its `$ref`. None if that is in another document, or nowhere."""
        if not isinstance(reference := holder["$ref"], str):
            return None
        name, _, fragment = reference.partition("#")
        address = _joined(self._bases.get(id(holder), _ROOT), name)
        if fragment and not unquote(fragment).startswith("/"):
            return self._named.get(f"{address}#{fragment}")
        found: Any = self._named.get(address, self._references.get(name))
        for step in unquote(fragment).split("/")[1:]:
            members = {str(index): each for index, each in enumerate(found)} if isinstance(found, list) else found
            found = members.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
        return found if isinstance(found, dict | bool) else None

    def _index(self, schema: Any, base: str, *, is_document: bool = False) -> None:
        if is_document:
            self._named.setdefault(base, schema)
        if isinstance(schema, list):
            for each in schema:
                self._index(each, base)
        if not isinstance(schema, dict):
            return
        self.spend()
        identifier = schema.get("id" if self.is_draft_4 else "$id")
        if isinstance(identifier, str) and (is_document or self.reads_beside_ref or "$ref" not in schema):
            base, anchor = _joined(base, identifier), identifier.partition("#")[2]
            self._named.setdefault(f"{base}#{anchor}" if anchor else base, schema)
        if isinstance(schema.get("$anchor"), str):
            self._named.setdefault(f"{base}#{schema['$anchor']}", schema)
        self._bases[id(schema)] = base
        for keyword, value in schema.items():
            if keyword not in _DATA:
                self._index(list(value.values()) if keyword in _BY_NAME and isinstance(value, dict) else value, base)


def _joined(base: str, reference: str) -> str:
    """Without a fragment."""
    with suppress(ValueError):
        return urldefrag(urljoin(base, name)).url if (name := reference.partition("#")[0]) else base
    return reference
