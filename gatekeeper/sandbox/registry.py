"""An in-memory schema registry: the part of Confluent's API that clients use, with real compatibility checks.

JSON schemas are not compared with each other.
"""

import base64
import json
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gatekeeper.formats.avro.schema import compatibility
from gatekeeper.formats.avro.schema.references import inline
from gatekeeper.formats.languages import conflicts
from gatekeeper.formats.protobuf.references import bundled
from gatekeeper.registry.client import without_empty_lists


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = int(str(code)[:3])


@dataclass(frozen=True)
class _Schema:
    id: int
    body: dict[str, Any]
    text: str
    """With what it refers to."""
    imports: dict[str, str]
    """The same, at any depth, by name."""

    @property
    def schema_type(self) -> str:
        return str(self.body.get("schemaType", "AVRO"))

    def descriptor(self) -> str:
        """Of a Protobuf schema, in base64. Two spellings of one file have the same."""
        from gatekeeper.formats.protobuf.schema.loader import load_schema

        return base64.b64encode(load_schema(self.text).own.descriptor.SerializeToString()).decode()

    def view(self) -> dict[str, Any]:
        return {"id": self.id, "guid": str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(self.body))), **self.body}


def _is_base64(body: dict[str, Any]) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9+/]+=*", body["schema"]))


def _is_other_form(one: _Schema, other: _Schema) -> bool:
    """Python's serializer looks a `.proto` file up by its descriptor."""
    is_pair = one.schema_type == other.schema_type == "PROTOBUF" and _is_base64(one.body) != _is_base64(other.body)
    return is_pair and one.descriptor() == other.descriptor()


class MemoryRegistry:
    """Not safe for threads: the server holds a lock."""

    def __init__(self) -> None:
        self._schemas: dict[str, _Schema] = {}
        self._subjects: dict[str, dict[int, _Schema]] = {}
        self._levels = {"": "BACKWARD"}
        self._routes: dict[str, Callable[..., Any]] = {
            "GET /subjects": lambda _: sorted(self._subjects),
            "GET /subjects/*/versions": lambda _, subject: list(self._versions(subject)),
            "GET /subjects/*/versions/*": lambda _, subject, number: self._version(subject, number),
            "POST /subjects/*/versions": self._register,
            "POST /subjects/*": self._look_up,
            "DELETE /subjects/*": self._delete,
            "DELETE /subjects/*/versions/*": self._delete_version,
            "GET /schemas/ids/*": lambda _, wanted: self._find("id", wanted),
            "GET /schemas/guids/*": lambda _, wanted: self._find("guid", wanted),
            "POST /compatibility/subjects/*/versions/*": self._test,
            "GET /config": self._level,
            "GET /config/*": self._level,
            "PUT /config": self._set_level,
            "PUT /config/*": self._set_level,
        }

    def handle(self, method: str, path: list[str], body: Any, *, serialized: bool = False) -> Any:
        """Raises ApiError. `serialized` asks for a Protobuf schema as a descriptor."""
        reply = self._route(method, path, body)
        if serialized and isinstance(reply, dict) and reply.get("schemaType") == "PROTOBUF" and not _is_base64(reply):
            return reply | {"schema": list(self._schemas.values())[reply["id"] - 1].descriptor()}
        return reply

    def _route(self, method: str, path: list[str], body: Any) -> Any:
        for route, action in self._routes.items():
            verb, *pattern = re.split(r" ?/", route)
            if verb == method and len(pattern) == len(path):
                pairs = list(zip(pattern, path, strict=True))
                if all(expected in ("*", actual) for expected, actual in pairs):
                    return action(body, *(actual for expected, actual in pairs if expected == "*"))
        raise ApiError(404, "HTTP 404 Not Found")

    def _versions(self, subject: str) -> dict[int, _Schema]:
        if subject not in self._subjects:
            raise ApiError(40401, f"Subject '{subject}' not found.")
        return self._subjects[subject]

    def _numbered(self, subject: str, number: object) -> tuple[int, _Schema]:
        versions = self._versions(subject)
        index = max(versions) if number in ("latest", "-1") else int(str(number)) if str(number).isdecimal() else 0
        if index not in versions:
            raise ApiError(40402, f"Version {number} not found.")
        return index, versions[index]

    def _version(self, subject: str, number: object) -> dict[str, Any]:
        index, schema = self._numbered(subject, number)
        return {"subject": subject, "version": index, **schema.view()}

    def _find(self, key: str, wanted: str) -> dict[str, Any]:
        by_id = list(self._schemas.values())
        candidates = by_id[int(wanted) - 1 : int(wanted)] if key == "id" and wanted.isdecimal() else by_id
        for view in (schema.view() for schema in candidates):
            if str(view[key]) == wanted:
                return view
        raise ApiError(40403, f"Schema {wanted} not found")

    def _parse(self, body: Any) -> tuple[str, _Schema]:
        """A schema's identity, and the schema under its present id or the next."""
        try:
            kept = {
                key: body[key]
                for key in ("schema", "references", "schemaType", "metadata", "ruleSet")
                if body.get(key) not in (None, [], "AVRO")
            }
            referenced = {
                each["name"]: self._numbered(each["subject"], each["version"])[1] for each in kept.get("references", [])
            }
            imports = {name: text for each in referenced.values() for name, text in each.imports.items()}
            imports |= {name: each.body["schema"] for name, each in referenced.items()}
            text = identity = kept["schema"]
            match kept.get("schemaType"):
                case None:
                    compatibility.parse(text := inline(text, [each.text for each in referenced.values()]))
                    identity = json.loads(identity)
                case "PROTOBUF":
                    _Schema(0, kept, text := bundled(text, imports), imports).descriptor()
                case "JSON":
                    identity = json.loads(identity)
                case other:
                    raise ValueError(f"there is no schema type {other}")
        except (ValueError, KeyError, TypeError, AttributeError) as fault:
            raise ApiError(42201, f"Invalid schema: {fault}") from None
        # To Confluent, an empty list in `metadata` or `ruleSet` is the same as none. Clients differ in which they send.
        identity = json.dumps(without_empty_lists(kept) | {"schema": identity}, sort_keys=True)
        return identity, self._schemas.get(identity) or _Schema(len(self._schemas) + 1, kept, text, imports)

    def _conflicts(self, subject: str, schema: _Schema, earlier: list[_Schema]) -> list[str]:
        compared = [each for each in earlier if not each.schema_type == schema.schema_type == "JSON"]
        return conflicts(self._levels.get(subject, self._levels[""]), schema, compared)

    def _register(self, body: Any, subject: str) -> dict[str, Any]:
        identity, schema = self._parse(body)
        versions = self._subjects.get(subject, {})
        if schema not in versions.values():
            if reasons := self._conflicts(subject, schema, list(versions.values())):
                raise ApiError(409, f"Schema being registered is incompatible with an earlier schema: {reasons[0]}")
            self._schemas[identity], self._subjects[subject] = schema, versions | {max(versions, default=0) + 1: schema}
        return {"id": schema.id}

    def _look_up(self, body: Any, subject: str) -> dict[str, Any]:
        versions, (_, schema) = self._versions(subject), self._parse(body)
        for number in (number for number in versions if versions[number] == schema):
            return self._version(subject, number)
        for number in (number for number in reversed(versions) if _is_other_form(versions[number], schema)):
            return self._version(subject, number)
        raise ApiError(40403, "Schema not found")

    def _delete(self, _: Any, subject: str) -> list[int]:
        numbers = list(self._versions(subject))
        del self._subjects[subject]
        return numbers

    def _delete_version(self, _: Any, subject: str, number: str) -> int:
        index, _ = self._numbered(subject, number)
        del self._subjects[subject][index]
        if not self._subjects[subject]:
            del self._subjects[subject]
        return index

    def _test(self, body: Any, subject: str, number: str) -> dict[str, Any]:
        reasons = self._conflicts(subject, self._parse(body)[1], [self._numbered(subject, number)[1]])
        return {"is_compatible": not reasons, "messages": reasons}

    def _level(self, _: Any, subject: str = "") -> dict[str, str]:
        if subject not in self._levels:
            raise ApiError(40408, f"Subject '{subject}' does not have subject-level compatibility configured")
        return {"compatibilityLevel": self._levels[subject]}

    def _set_level(self, body: Any, subject: str = "") -> dict[str, str]:
        if not isinstance(body, dict) or body.get("compatibility") not in compatibility.LEVELS:
            raise ApiError(42203, "Invalid compatibility level")
        self._levels[subject] = body["compatibility"]
        return {"compatibility": body["compatibility"]}
