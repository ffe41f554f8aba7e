"""Marks of personal data in the parts of a schema that a draft leaves out."""

from collections.abc import Iterable
from typing import Any

from gatekeeper.contract.odcs.fields.personal import PUBLIC
from gatekeeper.importers.json_schema.shape import CHOICES, marks_of
from gatekeeper.importers.json_schema.source import SchemaSource

_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
_INNER = (*CHOICES, "allOf", "then", "else", "items", "prefixItems", "additionalProperties", "propertyNames")


class MarkFinder:
    def __init__(self, source: SchemaSource) -> None:
        self._source = source
        self._unmarked: set[int] = set()

    def within(self, schemas: Iterable[Any]) -> str:
        """The first classification that hides, at any depth and through references. Empty if there is none."""
        pending, met = list(schemas), set()
        for each in pending:
            if isinstance(each, list):
                pending += each
            elif isinstance(each, dict) and id(each) not in met and id(each) not in self._unmarked:
                met.add(id(each))
                if found := next((it for _, it in marks_of(each) if it not in ("", PUBLIC)), ""):
                    return found
                pending += [each.get(keyword) for keyword in _INNER]
                pending += [[*named.values()] for keyword in _BY_NAME if isinstance(named := each.get(keyword), dict)]
                pending += [self._source.target(each)] if "$ref" in each else []
        self._unmarked |= met
        return ""
