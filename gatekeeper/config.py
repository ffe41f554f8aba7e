"""The service's settings, as the operator gives them."""

import re
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from gatekeeper.contract.model.names import TOPIC_NAME

SECRET = re.compile(r"password|secret|\.pem\b|token|jaas|oauthbearer\.config|user\.info|//.*@")
"""Finds the name of a client option that holds a secret, or a URL with a login."""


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
    claims: Annotated[str, _template()] = "gatekeeper.claims"

    @model_validator(mode="after")
    def _distinct(self) -> "TopicNames":
        if len(set(self.model_dump().values())) < len(type(self).model_fields):
            raise ValueError("each needs a name of its own")
        return self


class TopicSettings(Strict):
    mode: Mode | None = None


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
    topic_names: TopicNames = TopicNames()
    topics: dict[str, TopicSettings] = {}

    def mode_of(self, topic: str) -> Mode:
        return self.topics.get(topic, TopicSettings()).mode or self.mode

    def valid_topic(self, topic: str) -> str:
        return self.name(self.topic_names.valid, topic)

    def name(self, template: str, topic: str = "") -> str:
        return template.format(topic=topic, group=self.group)
