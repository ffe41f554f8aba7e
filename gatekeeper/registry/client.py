"""The part of Confluent's REST API that every compatible registry has."""

import re
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from tenacity import Retrying, retry_if_exception, stop_after_attempt, stop_after_delay, wait_random

from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.formats.avro.schema.references import inline
from gatekeeper.formats.protobuf.references import bundled
from gatekeeper.formats.records import SchemaRef, is_apicurio_id
from gatekeeper.registry.apicurio import ApicurioApi
from gatekeeper.registry.schemas import RegisteredSchema
from gatekeeper.registry.throttle import PATIENCE_SECONDS, TOO_MANY_REQUESTS, Throttle

T = TypeVar("T")

# Apicurio cuts its lists off at these lengths, and doesn't say so.
MOST_SUBJECTS_LISTED = 1_000
MOST_VERSIONS_LISTED = 500

_DEFAULTS = {"timeout": 6, "max.retries": 2, "retries.wait.ms": 200, "retries.max.wait.ms": 1000}
_NUMERIC = (*_DEFAULTS, "cache.capacity", "cache.latest.ttl.sec")
_SECRET = re.compile(r"(user\.info|token|secret|password)$")
_FILES = ("ssl.ca.location", "ssl.certificate.location", "ssl.key.location")
_ALL = 1_000_000  # Apicurio lists only the first 1,000 unless told.
_CONTEXT = re.compile(r"/contexts/:?\.?([^/:,.][^/:,]*):?/?\s*(?:,|$)")


class RegistryError(UnavailableError):
    def __init__(self, message: str, status: int = 0, code: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    @property
    def is_absent(self) -> bool:
        """A proxy's 404 has no such code."""
        return self.status == 404 and str(self.code).startswith("404") and self.code != 404

    @property
    def is_denial(self) -> bool:
        """Missing, or hidden from this login. Registries give either answer for either cause."""
        return self.is_absent or self.status == 403


class Listing(NamedTuple):
    subjects: list[str]
    may_be_cut: bool


class _AsStored(Schema):
    """The client adds empty lists to what it reads, and a registry may take the result for another schema."""

    def to_dict(self) -> dict[str, Any]:
        body = dict(without_empty_lists(super().to_dict()))
        # Confluent would renumber it at each write, and so store a new version each time.
        body.get("metadata", {}).get("properties", {}).pop("confluent:version", None)
        return body


def _body(schema: Schema | str) -> Schema:
    return Schema(schema) if isinstance(schema, str) else _AsStored.from_dict(schema.to_dict())


def without_empty_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_empty_lists(each) for name, each in value.items() if each != []}
    return [*map(without_empty_lists, value)] if isinstance(value, list) else value


class Registry:
    """Nothing is cached here: each answer is the registry's own, as of now."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.address = re.sub(r"(^|//)(?:(?!,\s*https?://|//).)*@", r"\1", url)
        if not all(re.match(r"\s*https?://", each) for each in url.split(",")):
            raise UsageError(
                f"the registry URL must start with http:// or https://, but is {self.address!r}"
                if not re.match(r"https?://", url)
                else "each registry URL must start with http:// or https://; write a comma in a password as %2C"
            )
        if re.search(r"//[^@,]*[/?#][^@,]*@", url):
            # The client would take the user for the host, and quote the password in its error.
            raise UsageError("the login in the registry URL must be percent-encoded; or set basic.auth.user.info")
        try:
            self._client = SchemaRegistryClient(_client_config(options) | {"url": url})
        except (ValueError, TypeError, OSError) as fault:
            raise UsageError(f"the registry settings are wrong: {str(fault).replace(url, self.address)}") from None
        context = _CONTEXT.search(url)
        self._qualifier = f":.{context[1]}:" if context else ""
        self.throttle = Throttle()
        # The client shows no headers, so Retry-After can only be seen from its session.
        hooks = self._client._rest_client.session.event_hooks
        hooks["request"].append(self.throttle.before)
        hooks["response"].append(self.throttle.after)
        self._apicurio = ApicurioApi(self._client._rest_client)

    @property
    def is_apicurio(self) -> bool:
        return self._apicurio.is_there

    def listing(self, prefix: str = "", *, deleted: bool = False) -> Listing:
        qualified = self._qualifier + prefix or None
        listed = self._optional(lambda: self._client.get_subjects(qualified, deleted=deleted, limit=_ALL))
        if not isinstance(listed, list):
            raise RegistryError(f"{self.address} doesn't answer like a schema registry; check the URL's path", 404)
        names = (name.removeprefix(self._qualifier) for name in listed)
        return Listing(sorted(name for name in names if name.startswith(prefix)), len(listed) == MOST_SUBJECTS_LISTED)

    def subjects(self, prefix: str = "") -> list[str]:
        return self.listing(prefix).subjects

    def versions(self, subject: str, *, deleted: bool = False) -> list[int]:
        """May be cut short: see `read_versions`."""
        request = partial(self._client.get_versions, subject, deleted=deleted, limit=_ALL)
        return sorted(_unless_absent(lambda: self._call(request)) or [])

    def version(self, subject: str, number: int | Literal["latest"], *, deleted: bool = False) -> RegisteredSchema:
        found = self._call(lambda: self._client.get_version(subject, number, deleted=deleted))
        schema, has_references = found.schema, bool(found.schema.references)
        identity = found.schema_id or 0, self.text(schema), found.guid
        return RegisteredSchema(*identity, is_avro(schema), has_references, found.version or 0, schema)

    def find_version(
        self, subject: str, number: int | Literal["latest"], *, deleted: bool = False
    ) -> RegisteredSchema | None:
        return _unless_absent(lambda: self.version(subject, number, deleted=deleted))

    def schema(self, reference: SchemaRef) -> Schema:
        """For one of Apicurio's own ids it has no references left, as those need not be to subjects."""
        if isinstance(reference, int):
            # Without a subject, an id is looked up in the default context, whatever the URL says.
            return self._call(lambda: self._client.get_schema(reference, self._qualifier or None))
        if is_apicurio_id(reference):
            schema_type, text, referenced = self._call(partial(self._apicurio.artifact, reference))
            return Schema(_whole(schema_type, text, [each for _, each in referenced], dict(referenced)), schema_type)
        return self._call(lambda: self._client.get_schema_by_guid(reference))

    def global_ids(self, most_requests: int, pace: Callable[[], None]) -> set[str] | None:
        """All that Apicurio has. None if that takes more requests, or if some may be left out."""
        return self._call(partial(self._apicurio.global_ids, most_requests, pace))

    def text(self, schema: Schema) -> str:
        """The schema with its references inlined, or as it is if that can't be done."""
        found: dict[tuple[str, int], str] = {}
        imports: dict[str, str] = {}
        pending = list(schema.references or []) if schema.schema_type != "JSON" else []
        while pending:
            reference = pending.pop()
            place = (reference.subject or "", reference.version or 0)
            if place not in found:
                referenced = self._call(partial(self._client.get_version, *place, deleted=True)).schema
                found[place] = referenced.schema_str or ""
                pending += referenced.references or []
            imports[reference.name or ""] = found[place]
        return _whole(schema.schema_type, schema.schema_str or "", list(found.values()), imports)

    def register(self, subject: str, schema: Schema | str) -> int:
        try:
            return self._call(lambda: self._client.register_schema(subject, _body(schema)))
        except RegistryError as fault:
            if not fault.is_absent:
                raise
            # That is how Karapace refuses a login.
            message = f"{fault} This login may lack the right to write {subject}"
            raise RegistryError(message, fault.status, fault.code) from None

    def delete(self, subject: str, number: int) -> None:
        """A soft deletion, where the registry has those."""
        self._call(partial(self._client.delete_version, subject, number))

    def purge(self, subject: str, number: int) -> None:
        """Deletes a version for good, which takes a soft deletion first."""
        for permanent in (False, True):
            self._optional(partial(self._client.delete_version, subject, number, permanent))

    def look_up(self, subject: str, schema: Schema | str) -> int | None:
        """The id that a producer with this schema would be given."""
        found = self._optional(lambda: self._client.lookup_schema(subject, _body(schema)))
        return found.schema_id if found else None

    def level(self, subject: str) -> str | None:
        return self._optional(lambda: self._client.get_compatibility(subject))

    def set_level(self, subject: str, level: str) -> None:
        # Apicurio answers 404 to NONE on a subject with no level, which is what was asked for.
        call = self._optional if level == "NONE" else self._call
        call(lambda: self._client.set_compatibility(subject, level))

    def _optional(self, request: Callable[[], T]) -> T | None:
        try:
            return self._call(request)
        except RegistryError as fault:
            if fault.status == 404:
                return None
            raise

    def _call(self, request: Callable[[], T]) -> T:
        # The throttle does the waiting.
        retrying = Retrying(
            retry=retry_if_exception(_is_throttled), stop=stop_after_delay(PATIENCE_SECONDS), reraise=True
        )
        try:
            return retrying(request)
        except SchemaRegistryError as fault:
            status, detail = fault.http_status_code, " ".join(str(fault.error_message).split())[:300]
            verb = "refused the login" if status in (401, 403) else "answered"
            raise RegistryError(
                f"the registry at {self.address} {verb} (HTTP {status}): {detail}", status, fault.error_code
            ) from None
        except CancelledError:
            raise
        except Exception as fault:  # The client lets out its HTTP, TLS, OAuth and JSON libraries' own errors.
            cause = " ".join(str(fault).split())[:200] or type(fault).__name__
            raise RegistryError(f"can't reach the registry at {self.address}: {cause}") from None
        finally:
            self._client.clear_caches()


def _whole(schema_type: str | None, text: str, referenced: list[str], imports: Mapping[str, str]) -> str:
    if schema_type == "PROTOBUF":
        return bundled(text, imports)
    try:
        return inline(text, [] if schema_type == "JSON" else referenced[::-1])
    except ValueError:
        return text


def outlasting_collisions(write: Callable[[], T]) -> T:
    """Apicurio fails the later of two writes at one moment, even to different subjects."""
    collided = retry_if_exception(lambda fault: isinstance(fault, RegistryError) and fault.status in (409, 500))
    return Retrying(retry=collided, stop=stop_after_attempt(8), wait=wait_random(0, 0.25), reraise=True)(write)


def _is_throttled(fault: BaseException) -> bool:
    return isinstance(fault, SchemaRegistryError) and fault.http_status_code == TOO_MANY_REQUESTS


def _unless_absent(request: Callable[[], T]) -> T | None:
    try:
        return request()
    except RegistryError as fault:
        if fault.is_absent:
            return None
        raise


def _client_config(options: Mapping[str, Any]) -> dict[str, Any]:
    """Raises ValueError, which names the setting and never quotes a secret."""
    config: dict[str, Any] = {**_DEFAULTS, **options}
    for name, value in config.items():
        if name in _NUMERIC:
            try:
                config[name] = float(value)
            except ValueError:
                raise ValueError(f"{name} must be a number") from None
        elif name in _FILES and isinstance(value, str) and not Path(value).exists():
            raise ValueError(f"{name} names a file that doesn't exist")
        elif _SECRET.search(name):
            # A secret read from a file ends in a line break, and the HTTP library quotes a header that holds one.
            config[name] = str(value).strip("\r\n")
    if "bearer.auth.token" in config:
        config["bearer.auth.token"] = config["bearer.auth.token"].strip()
        if not re.fullmatch(r"[!-~]+", config["bearer.auth.token"]):
            raise ValueError("bearer.auth.token must be one word of ASCII")
        config.setdefault("bearer.auth.credentials.source", "STATIC_TOKEN")
    if "bearer.auth.credentials.source" in config:
        # The client insists on this, though only Confluent Cloud reads it.
        config.setdefault("bearer.auth.logical.cluster", "")
    return config


def is_avro(schema: Schema) -> bool:
    return schema.schema_type in (None, "AVRO")
