"""Whether a topic compiles to a `.proto` that protoc accepts, and which of its rules Protobuf leaves idle."""

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.findings import Finding
from gatekeeper.contract.model.rules import Rule


def protobuf_errors(topic: Topic) -> list[Finding]:
    """For a whole Kafka topic, with all its event types."""
    return []


def cannot_fail(topic: Topic, rule: Rule) -> str:
    """Why no Protobuf record of this object can break the rule, if none can."""
    return ""
