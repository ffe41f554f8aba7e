"""Settings: a flag, then a `GATEKEEPER_*` variable, then gatekeeper.yaml."""

import getpass
import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from gatekeeper.config import SECRET, Options, ServiceSettings, as_list
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.yaml import tree
from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.contract.yaml.source import decode
from gatekeeper.errors import UsageError, file_errors
from gatekeeper.kafka.clients import Clients
from gatekeeper.registry.client import Registry

DEFAULT_FILE = Path("gatekeeper.yaml")

_PLAIN_WORDS = {
    "string_type": "should be a single value, and not left empty; quote it if it starts with a sign such as { or !",
    "dict_type": "should hold name: value lines",
    "model_type": "should hold name: value lines",
}


class Settings(BaseSettings, ServiceSettings):
    model_config = SettingsConfigDict(
        env_prefix="GATEKEEPER_",
        env_prefix_target="all",
        env_ignore_empty=True,
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
    )

    bootstrap_servers: str = ""
    registry_url: str = Field(default="", repr=False)
    database_url: str = Field(default="", repr=False)
    console_token: str = Field(default="", repr=False)
    listen: str = "127.0.0.1:9464"
    log_format: Literal["text", "json"] = "text"
    contracts: Annotated[list[str], NoDecode, BeforeValidator(as_list)] = []
    unique_by_partition: Annotated[list[str], NoDecode, BeforeValidator(as_list)] = []
    kafka: Options = Field(default={}, repr=False)
    registry: Options = Field(default={}, repr=False)

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _joined(cls, value: object) -> object:
        return ",".join(map(str, value)) if isinstance(value, list) else value

    @field_validator("listen")
    @classmethod
    def _address(cls, value: str) -> str:
        if not (found := re.fullmatch(r".*:([0-9]{1,5})", value)) or int(found[1]) > 65_535:
            raise ValueError("must be HOST:PORT, such as 0.0.0.0:9464")
        return value

    @property
    def listen_address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)

    @property
    def operator(self) -> str:
        """Who runs this command, by their own account. Only Kafka's ACLs and its audit log can vouch for it."""
        login = self.kafka.get("sasl.username")
        return f"{getpass.getuser()}@{socket.gethostname()}" + f" as {login}" * bool(login)

    def with_kafka_defaults(self, defaults: Mapping[str, int]) -> "Settings":
        return self.model_copy(update={"kafka": {**defaults, **self.kafka}})

    def connect_kafka(self) -> Clients:
        return Clients(self._required("bootstrap_servers"), self.kafka)

    def connect_registry(self) -> Registry:
        return Registry(self._required("registry_url"), self.registry)

    def _required(self, name: str) -> str:
        if not (value := getattr(self, name)):
            raise UsageError(f"{name} is not set: pass --{name.replace('_', '-')}, or set GATEKEEPER_{name.upper()}")
        return str(value)


def load_settings(file: Path | None, **flags: Any) -> Settings:
    stored = _read(file or DEFAULT_FILE) if file or DEFAULT_FILE.exists() else {}

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_: Any, **sources: PydanticBaseSettingsSource
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return sources["init_settings"], sources["env_settings"], InitSettingsSource(settings_cls, stored)

    try:
        return Layered(**{name: value for name, value in flags.items() if value is not None})
    except SettingsError as fault:
        name = "".join(re.findall(r'field "(\w+)"', str(fault))).upper()
        raise UsageError(
            f"GATEKEEPER_{name} is not valid JSON; give a JSON object, or set GATEKEEPER_{name}__NAME"
        ) from None
    except ValidationError as invalid:
        raise UsageError("; ".join(map(_problem, invalid.errors()))) from None


def _problem(error: Any) -> str:
    """Never shows the value, which may be a secret. With a space missing after its colon, it is part of the name."""
    name = re.split(r"[:=\s]", ".".join(map(str, error["loc"])))[0]
    if error["type"] == "extra_forbidden":
        known = [field.alias or each for each, field in Settings.model_fields.items()]
        return f"there is no setting {name}; {suggestion(name, known)}".rstrip("; ")
    cause = _PLAIN_WORDS.get(error["type"]) or error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"the setting {name}: {cause}"


def _read(file: Path) -> dict[str, Any]:
    text = ""
    try:
        with file_errors("read", file):
            text = decode(file.read_bytes()).text
        data = _plain(tree.parse(text), file) or {}
    except RefusalError as refusal:
        line, column = refusal.finding.position
        # The parser quotes what it stumbles on.
        is_secret = SECRET.search("".join(text.splitlines()[line - 1 : line]))
        cause = "this line is not valid YAML, or repeats a name; quote its value" if is_secret else refusal
        raise UsageError(f"{file}:{line}:{column}: {cause}") from None
    if not isinstance(data, dict):
        raise UsageError(f"{file} must hold settings as name: value lines")
    return {name.replace("-", "_"): value for name, value in data.items() if value is not None}


def _plain(node: tree.Tree, file: Path) -> object:
    """Scalars stay text, exactly as written: a password may look like a number, or end in a space."""
    if isinstance(node, tree.Mapping):
        return {name: _plain(value, file) for name, value in node.values.items()}
    if isinstance(node, tree.Sequence):
        return [_plain(item, file) for item in node.items]
    if re.fullmatch(r"\$\{\w+(:-.*)?\}", node.text):
        raise UsageError(f"{file}:{node.position.line}: ${{...}} is not expanded here; set a GATEKEEPER_ variable")
    return None if node.is_null else node.text if node.quoted else node.text.strip()
