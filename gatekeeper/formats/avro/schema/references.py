"""A schema that refers to others, made to stand alone."""

import json
from collections.abc import Sequence
from typing import Any

from gatekeeper.formats.avro.schema.flat import NAMED_KINDS


def inline(text: str, references: Sequence[str]) -> str:
    """Defines each referenced type where it is first used. Raises ValueError for text that is no schema."""
    if not references:
        return text
    inliner = _Inliner()
    try:
        for referenced in references:
            inliner.expand(json.loads(referenced), "")
        inliner.defined.clear()
        return json.dumps(inliner.expand(json.loads(text), ""))
    except (KeyError, TypeError, AttributeError, RecursionError) as fault:
        raise ValueError(f"it is not valid Avro ({fault!r})") from None


class _Inliner:
    def __init__(self) -> None:
        self.definitions: dict[str, Any] = {}
        self.defined: set[str] = set()

    def expand(self, schema: Any, namespace: str) -> Any:
        if isinstance(schema, list):
            return [self.expand(branch, namespace) for branch in schema]
        if isinstance(schema, str):
            known = self.definitions.get(f"{namespace}.{schema}") or self.definitions.get(schema)
            return self.expand(known, namespace) if known else schema
        if schema["type"] not in NAMED_KINDS:
            nested = {key: self.expand(schema[key], namespace) for key in ("type", "items", "values") if key in schema}
            return schema | nested
        qualifier, _, name = schema["name"].rpartition(".")
        namespace = qualifier or schema.get("namespace", namespace) or ""
        full_name = f"{namespace}.{name}".removeprefix(".")
        if full_name in self.defined:
            return full_name
        self.defined.add(full_name)
        schema = self.definitions[full_name] = schema | {"name": name, "namespace": namespace}
        if "fields" not in schema:
            return schema
        return schema | {"fields": [each | {"type": self.expand(each["type"], namespace)} for each in schema["fields"]]}
