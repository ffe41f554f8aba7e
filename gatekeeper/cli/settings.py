"""Settings: a flag, then a `GATEKEEPER_*` variable, then gatekeeper.yaml."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from gatekeeper.contract import tree
from gatekeeper.contract.findings import RefusalError
from gatekeeper.contract.node import Context, Node, suggestion
from gatekeeper.contract.source import decode
from gatekeeper.errors import UsageError
from gatekeeper.registry.client import Registry
from gatekeeper.stream.config import ServiceSettings

DEFAULT_FILE = Path("gatekeeper.yaml")

ClientOptions = dict[str, str | bool | int | float]


class Settings(BaseSettings, ServiceSettings):
    model_config = SettingsConfigDict(
        env_prefix="GATEKEEPER_",
        env_ignore_empty=True,
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
    )

    bootstrap_servers: str = ""
    registry_url: str = Field(default="", repr=False)
    listen: str = "127.0.0.1:9464"
    contracts: Annotated[list[str], NoDecode] = []
    kafka: ClientOptions = Field(default={}, repr=False)
    registry: ClientOptions = Field(default={}, repr=False)

    @field_validator("contracts", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _joined(cls, value: object) -> object:
        return ",".join(map(str, value)) if isinstance(value, list) else value

    @field_validator("kafka", "registry")
    @classmethod
    def _dotted(cls, options: ClientOptions) -> ClientOptions:
        """A variable's name can't hold dots, so GATEKEEPER_KAFKA__SASL_PASSWORD sets sasl.password."""
        from_variables_last = sorted(options.items(), key=lambda option: "_" in option[0])
        return {name if "." in name else name.replace("_", "."): value for name, value in from_variables_last}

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

    def required(self, name: str) -> str:
        if not (value := getattr(self, name)):
            raise UsageError(f"{name} is not set: pass --{name.replace('_', '-')}, or set GATEKEEPER_{name.upper()}")
        return str(value)

    def connect_registry(self) -> Registry:
        return Registry(self.required("registry_url"), self.registry)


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
        raise UsageError(f"a GATEKEEPER_ variable is not valid JSON: {fault}") from None
    except ValidationError as invalid:
        raise UsageError("; ".join(map(_problem, invalid.errors()))) from None


def _problem(error: Any) -> str:
    """Never shows the value, which may be a secret."""
    name = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"there is no setting {name}; {suggestion(name, Settings.model_fields)}".rstrip("; ")
    return f"the setting {name}: {error['msg'].removeprefix('Value error, ')}"


def _read(file: Path) -> dict[str, Any]:
    try:
        parsed = tree.parse(decode(file.read_bytes()).text)
    except OSError as fault:
        raise UsageError(f"can't read {file}: {fault.strerror}") from None
    except RefusalError as refusal:
        raise UsageError("{}:{}:{}: {}".format(file, *refusal.finding.position, refusal)) from None
    data = Node(Context({}), parsed, "", parsed.position).data() or {}
    if not isinstance(data, dict):
        raise UsageError(f"{file} must hold settings as name: value lines")
    return {name.replace("-", "_"): value for name, value in data.items() if value is not None}
