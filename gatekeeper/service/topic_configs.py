"""What the topics that the service writes should look like, and which settings of an existing one are unsafe."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gatekeeper.config import REPLICATION_FACTOR

MAX_MESSAGE_BYTES = "max.message.bytes"
MEBIBYTE = 2**20

_DAY_MS = 86_400_000
_MONTH_MS = 30 * _DAY_MS
_FOREVER = str(2**63 - 1)
_RETENTION = ("cleanup.policy", "retention.ms", "retention.bytes", "min.compaction.lag.ms")
_RETENTION_RESTS_ON = (
    "max.compaction.lag.ms",
    # Tiered storage, as Apache Kafka, Confluent Platform and Redpanda name it.
    *("remote.storage.enable", "local.retention.ms", "local.retention.bytes"),
    *("confluent.tier.enable", "confluent.tier.local.hotset.ms", "confluent.tier.local.hotset.bytes"),
    *("redpanda.remote.write", "redpanda.remote.read", "retention.local.target.ms", "retention.local.target.bytes"),
)
# Each is known to some broker versions only.
_TIMESTAMP_LIMITS = tuple(f"message.timestamp.{each}.max.ms" for each in ("before", "after", "difference"))


@dataclass(frozen=True)
class TopicSpec:
    required: Mapping[str, str]
    """A guarantee rests on them, or the operator gave them."""
    wishes: Mapping[str, str] = field(default_factory=dict)
    """The topic is created without those that the broker refuses."""
    replicas: int = -1
    """-1 is the cluster's default."""

    def overridden(self, given: Mapping[str, str]) -> "TopicSpec":
        required = {**self.required, **given}
        replicas = int(required.pop(REPLICATION_FACTOR, self.replicas))
        return TopicSpec(required, {name: value for name, value in self.wishes.items() if name not in given}, replicas)


STATE_SPEC = TopicSpec(
    {"cleanup.policy": "compact"},
    {
        # Short segments, since the active one is never compacted and every restore reads it.
        "segment.ms": "600000",
        "segment.bytes": str(16 * MEBIBYTE),
        "min.cleanable.dirty.ratio": "0.2",
        "delete.retention.ms": "3600000",
        MAX_MESSAGE_BYTES: str(8 * MEBIBYTE),
    },
)
# Retention removes the reports of workers that were killed.
STATUS_SPEC = TopicSpec({"cleanup.policy": "compact,delete"}, {**STATE_SPEC.wishes, "retention.ms": str(_MONTH_MS)})
VERDICTS_SPEC = TopicSpec({"cleanup.policy": "delete"}, {"retention.ms": str(_MONTH_MS)})
# The broker's stamp on a record is how a worker learns the broker's time. Without it, claims must still work.
CLAIMS_SPEC = TopicSpec(STATE_SPEC.required, {**STATE_SPEC.wishes, "message.timestamp.type": "LogAppendTime"})


def valid_spec(source: Mapping[str, str], own: Mapping[str, str], replicas: int) -> TopicSpec:
    """`own` is what the source sets itself. The rest are the cluster's defaults, which a new topic gets anyway."""
    required = {name: own[name] for name in (*_RETENTION, *_RETENTION_RESTS_ON) if name in own}
    inherited = (*_RETENTION, "delete.retention.ms", "min.insync.replicas")
    wishes = {
        **{name: source[name] for name in inherited if name in source and name not in required},
        # Records keep their own timestamps, however old, so none should be refused for one.
        **{name: _FOREVER for name in _TIMESTAMP_LIMITS if name in source},
        MAX_MESSAGE_BYTES: _roomy(source),
    }
    return TopicSpec(required | {"message.timestamp.type": "CreateTime"}, wishes, replicas)


def dlq_spec(source: Mapping[str, str], replicas: int) -> TopicSpec:
    retention = int(source.get("retention.ms", 0))
    longer = -1 if retention < 0 else min(max(2 * retention, _MONTH_MS), 2**62)
    required = {"cleanup.policy": "delete", "retention.ms": str(longer), "retention.bytes": "-1"}
    return TopicSpec(required, {MAX_MESSAGE_BYTES: _roomy(source)}, replicas)


def is_compacted(config: Mapping[str, str]) -> bool:
    return "compact" in config.get("cleanup.policy", "")


def valid_fault(valid: Mapping[str, str], source: Mapping[str, str]) -> str:
    if valid.get("message.timestamp.type") == "LogAppendTime":
        return "has message.timestamp.type=LogAppendTime, which would replace the records' timestamps; set CreateTime"
    if is_compacted(valid) and not is_compacted(source):
        return f"has cleanup.policy={valid['cleanup.policy']}, unlike its source, so it would lose records; set delete"
    is_bounded = any(valid.get(name, "-1") != "-1" for name in ("retention.ms", "retention.bytes"))
    if source.get("cleanup.policy") == "compact" and "delete" in valid.get("cleanup.policy", "") and is_bounded:
        return f"has cleanup.policy={valid['cleanup.policy']}, so it would lose rows that its source keeps; set compact"
    return ""


def dlq_fault(dlq: Mapping[str, str]) -> str:
    if is_compacted(dlq):
        return f"has cleanup.policy={dlq['cleanup.policy']}, so it would lose dead letters; set delete"
    return ""


def _roomy(source: Mapping[str, str]) -> str:
    limit = int(source.get(MAX_MESSAGE_BYTES, MEBIBYTE))
    return str(min(max(2 * limit, limit + MEBIBYTE), 2**31 - 1))
