"""Apicurio's own API, for the ids that its serializers write and that its Confluent API doesn't know."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from confluent_kafka.schema_registry import SchemaRegistryError

from gatekeeper.formats.records import GLOBAL_ID

_CONFLUENT_API = re.compile(r"/apis/ccompat/v\d+(/.*)?$")
_OWN_API = "/apis/registry/v2"  # Apicurio 3 serves it too.
_ABSENCES = ("ArtifactNotFoundException", "VersionNotFoundException", "ContentNotFoundException")
_AVRO_TYPES = "record enum fixed array map string bytes int long float double boolean null".split()
_SCHEMA_NOT_FOUND = 40403
_MOST_LISTED = 1_000


class Artifact(NamedTuple):
    schema_type: str
    text: str
    referenced: list[tuple[str, str]]
    """The name and text of all that it refers to, however indirectly. Each comes after one that names it."""


class ApicurioApi:
    """Raises as Confluent's client does, whose session it borrows for the login, TLS, retries and throttle."""

    def __init__(self, rest_client: Any) -> None:
        self._rest = rest_client
        urls = (each.strip() for each in rest_client.base_urls)
        self._nodes = [_CONFLUENT_API.sub(_OWN_API, each) for each in urls if _CONFLUENT_API.search(each)]

    @property
    def is_there(self) -> bool:
        """Whether the registry's URL is that of an Apicurio."""
        return bool(self._nodes)

    def artifact(self, reference: str) -> Artifact:
        kind, _, number = reference.partition("-")
        path = f"ids/{kind}Ids/{number}"
        text = self._text(path)
        referenced: dict[tuple[str, str], str] = {}
        pending = self._json(f"{path}/references")
        while pending:
            each = pending.pop()
            path = f"{_versions(each.get('groupId'), each['artifactId'])}/{quote(each['version'], safe='')}"
            if (each["name"], path) not in referenced:
                referenced[each["name"], path] = self._text(path)
                pending += self._json(f"{path}/references")
        return Artifact(_schema_type(text), text, [(name, text) for (name, _), text in referenced.items()])

    def global_ids(self, most_requests: int, pace: Callable[[], None]) -> set[str] | None:
        """All of them. None if that takes more requests, or if a list may be cut short."""
        pace()
        listed = self._json("search/artifacts", {"limit": min(most_requests, _MOST_LISTED)})
        if not 0 < listed["count"] == len(listed["artifacts"]):
            return None
        found: set[str] = set()
        for artifact in listed["artifacts"]:
            pace()
            held = self._json(_versions(artifact.get("groupId"), artifact["id"]), {"limit": _MOST_LISTED})
            if not 0 < held["count"] == len(held["versions"]):
                return None
            found |= {f"{GLOBAL_ID}{each['globalId']}" for each in held["versions"]}
        return found

    def _json(self, path: str, query: Mapping[str, object] | None = None) -> Any:
        return json.loads(self._get(path, query).content)

    def _text(self, path: str) -> str:
        response = self._get(path, {"dereference": "false"})
        # A login page must not be taken for a schema that no record fits.
        if "html" in response.headers.get("Content-Type", ""):
            raise ValueError(f"{_OWN_API} answers with a web page")
        return str(response.content.decode(errors="replace"))

    def _get(self, path: str, query: Mapping[str, object] | None) -> Any:
        headers = {"Accept": "*/*"}
        if self._rest.bearer_auth_credentials_source:
            self._rest.handle_bearer_auth(headers)
        for node in self._nodes:
            is_last = node is self._nodes[-1]
            try:
                response = self._rest.send_http_request(node, path, "GET", headers, None, query)
            except Exception:
                if is_last:
                    raise
                continue
            if response.status_code == 200:
                return response
            if is_last or response.status_code < 500:
                raise _refusal(response.status_code, response.content)
        raise SchemaRegistryError(404, _SCHEMA_NOT_FOUND, "only a URL with /apis/ccompat/ is taken for Apicurio's")


def _schema_type(text: str) -> str:
    """The content comes without its type, and a search by id finds only an artifact's latest version."""
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError):
        return "PROTOBUF"
    if not isinstance(schema, dict):
        return "JSON" if isinstance(schema, bool) else "AVRO"
    return "AVRO" if schema.get("type") in _AVRO_TYPES and "$schema" not in schema else "JSON"


def _versions(group: str | None, artifact: str) -> str:
    return f"groups/{quote(group or 'default', safe='')}/artifacts/{quote(artifact, safe='')}/versions"


def _refusal(status: int, content: bytes) -> SchemaRegistryError:
    """A gateway that hides the API answers 404 too, so only Apicurio's own word counts as an absence."""
    try:
        said = dict(json.loads(content))
    except (ValueError, TypeError):
        said = {}
    code = _SCHEMA_NOT_FOUND if status == 404 and said.get("name") in _ABSENCES else -1
    return SchemaRegistryError(status, code, f"at {_OWN_API}: {said.get('message') or 'no reason given'}")
