"""The service's settings, as the operator gives them."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from gatekeeper.contract.model.literals import duration_ms
from gatekeeper.contract.model.names import TOPIC_NAME

SECRET = re.compile(r"password|secret|\.pem\b|token|jaas|oauthbearer\.config|user\.info|//.*@")
"""Finds the name of a client option that holds a secret, or a URL with a login."""
REPLICATION_FACTOR = "replication.factor"
ALL_DENIED = "denied"

_GUARANTEED_CONFIGS = ("cleanup.policy", "message.timestamp.type")


class Mode(StrEnum):
    ENFORCE = "enforce"
    AUDIT = "audit"
    OBSERVE = "observe"


class Guarantee(StrEnum):
    EXACTLY_ONCE = "exactly-once"
    AT_LEAST_ONCE = "at-least-once"


def _template(*placeholders: str, needs: str = "") -> AfterValidator:
    def check(template: str) -> str:
        if not TOPIC_NAME.fullmatch(
            re.sub(r"\{(\w+)\}", lambda found: "x" * (found[1] in placeholders) or "{", template)
        ):
            allowed = f"only {{{'} and {'.join(placeholders)}}}" if placeholders else "no placeholder"
            raise ValueError(f"must be a topic name, in which {allowed} may stand")
        if needs and (f"{{{needs}}}" not in template or template == "{topic}"):
            raise ValueError(f"must hold {{{needs}}} and more")
        return template

    return AfterValidator(check)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class TopicNames(Strict):
    valid: Annotated[str, _template("topic", "group", needs="topic")] = "{topic}.valid"
    dlq: Annotated[str, _template("topic", "group", needs="topic")] = "{topic}.dlq"
    verdicts: Annotated[str, _template("group")] = "gatekeeper.verdicts"
    state: Annotated[str, _template("group", needs="group")] = "gatekeeper.{group}.state"
    keys: Annotated[str, _template("group", needs="group")] = "gatekeeper.{group}.keys"
    controls: Annotated[str, _template("group", needs="group")] = "gatekeeper.{group}.controls"
    status: Annotated[str, _template("group", needs="group")] = "gatekeeper.{group}.status"
    claims: Annotated[str, _template()] = "gatekeeper.claims"

    @model_validator(mode="after")
    def _distinct(self) -> "TopicNames":
        if len(set(self.model_dump().values())) < len(type(self).model_fields):
            raise ValueError("each needs a name of its own")
        return self


def _as_text(options: object) -> object:
    """A variable that holds JSON gives real booleans."""
    if not isinstance(options, dict):
        return options
    return {name: str(value).lower() if isinstance(value, bool) else value for name, value in options.items()}


def _dotted(options: dict[str, str]) -> dict[str, str]:
    """A variable's name can't hold dots, so GATEKEEPER_KAFKA__SASL_PASSWORD sets sasl.password."""
    from_variables_last = sorted(options.items(), key=lambda option: "_" in option[0])
    return {
        name if "." in name or name == "log_level" else name.replace("_", "."): value
        for name, value in from_variables_last
    }


def as_list(value: object) -> object:
    return [each.strip() for each in str(value).split(",") if each.strip()] if isinstance(value, str | int) else value


def _topic_config(config: dict[str, str]) -> dict[str, str]:
    for name in config.keys() & _GUARANTEED_CONFIGS:
        raise ValueError(f"{name} is set by the service, and its guarantees depend on that")
    if not re.fullmatch(r"-1|[1-9][0-9]{0,3}", config.get(REPLICATION_FACTOR, "-1")):
        raise ValueError(f"{REPLICATION_FACTOR} must be a number of replicas, or -1 for the cluster's default")
    return config


Options = Annotated[dict[str, str], BeforeValidator(_as_text), AfterValidator(_dotted)]
TopicConfig = Annotated[Options, AfterValidator(_topic_config)]


class TopicConfigs(Strict):
    valid: TopicConfig = {}
    dlq: TopicConfig = {}
    verdicts: TopicConfig = {}
    state: TopicConfig = {}
    keys: TopicConfig = {}
    controls: TopicConfig = {}
    status: TopicConfig = {}
    claims: TopicConfig = {}


def _schema_reference(text: str) -> str:
    if text.isdecimal():
        return str(int(text))
    if apicurio_id := re.fullmatch(r"(global|content)-([0-9]+)", text.lower()):
        return f"{apicurio_id[1]}-{int(apicurio_id[2])}"
    try:
        return ALL_DENIED if text.lower() == ALL_DENIED else str(UUID(text))
    except ValueError:
        raise ValueError(
            f"must be a schema's id or GUID, or the word {ALL_DENIED}; an id of Apicurio's is like global-42"
        ) from None


def _share(text: str) -> float:
    """Without its sign, 1 could mean 1% or all."""
    found = re.fullmatch(r"([0-9]{1,3}(?:[.,][0-9]+)?)\s*%", text.strip())
    if not found or not 1 <= (percent := float(found[1].replace(",", "."))) <= 100:
        raise ValueError("must be a percentage from 1% to 100%, with its sign, such as 20%")
    return percent / 100


def _readable_by(parse: Callable[[str], float]) -> AfterValidator:
    def check(text: str) -> str:
        if text and not parse(text):
            raise ValueError("must be above 0")
        return text

    return AfterValidator(check)


Percentage = Annotated[str, _readable_by(_share)]
Duration = Annotated[str, _readable_by(duration_ms)]


class TopicSettings(Strict):
    mode: Mode | None = None
    hold_above: Percentage = ""
    max_hold: Duration = ""
    missing_schemas: Annotated[list[Annotated[str, AfterValidator(_schema_reference)]], BeforeValidator(as_list)] = []


def _group(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", name):
        raise ValueError("is part of topic names, so it takes only letters, digits, '.', '_' and '-'")
    return name


class ServiceSettings(Strict):
    group: Annotated[str, AfterValidator(_group)] = "gatekeeper"
    mode: Mode = Mode.ENFORCE
    guarantee: Guarantee = Guarantee.EXACTLY_ONCE
    contracts: list[str] = []
    start_from: Literal["earliest", "latest"] = Field(default="earliest", alias="from")
    create_topics: bool = True
    read_topic_configs: bool = True
    max_remembered_keys: int = Field(default=1_000_000, gt=0)
    state_dir: str = "~/.cache/gatekeeper"
    unique_by_partition: list[str] = []
    hold_above: Percentage = ""
    max_hold: Duration = Field(default="24h", min_length=1)
    topic_names: TopicNames = TopicNames()
    topic_configs: TopicConfigs = TopicConfigs()
    topics: dict[str, TopicSettings] = {}

    def mode_of(self, topic: str) -> Mode:
        return self.topics.get(topic, self).mode or self.mode

    def hold_share(self, topic: str) -> float | None:
        text = self.topics.get(topic, self).hold_above or self.hold_above
        return _share(text) if text else None

    def max_hold_ms(self, topic: str) -> int:
        return duration_ms(self.topics.get(topic, self).max_hold or self.max_hold)

    def missing_schemas(self, topic: str) -> list[str]:
        return self.topics[topic].missing_schemas if topic in self.topics else []

    def valid_topic(self, topic: str) -> str:
        return self.name(self.topic_names.valid, topic)

    def output(self, kind: str, topic: str = "") -> str:
        """The name of the topic of this kind, such as dlq."""
        return self.name(getattr(self.topic_names, kind), topic)

    def name(self, template: str, topic: str = "") -> str:
        return template.format(topic=topic, group=self.group)
