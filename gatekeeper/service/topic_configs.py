"""What the topics that the service writes should look like, and which settings of an existing one are unsafe."""

from collections.abc import Mapping

_DAY_MS = 86_400_000
_MONTH_MS = 30 * _DAY_MS
_MEBIBYTE = 2**20
_FOREVER = str(2**63 - 1)
_INHERITED = (
    "cleanup.policy",
    "retention.ms",
    "retention.bytes",
    "delete.retention.ms",
    "min.compaction.lag.ms",
    "min.insync.replicas",
)
# Short segments, since the active one is never compacted and every restore reads it.
STATE_CONFIG = {
    "cleanup.policy": "compact",
    "segment.ms": "600000",
    "segment.bytes": str(16 * _MEBIBYTE),
    "min.cleanable.dirty.ratio": "0.2",
    "delete.retention.ms": "3600000",
    "max.message.bytes": str(8 * _MEBIBYTE),
}
VERDICTS_CONFIG = {"cleanup.policy": "delete", "retention.ms": str(_MONTH_MS)}
# The broker's stamp on a record is how a worker learns the broker's time.
CLAIMS_CONFIG = STATE_CONFIG | {"message.timestamp.type": "LogAppendTime"}


def valid_config(source: Mapping[str, str]) -> dict[str, str]:
    """Records keep their own timestamps, however old, so none may be refused for one."""
    limits = (
        "message.timestamp.before.max.ms",
        "message.timestamp.after.max.ms",
        "message.timestamp.difference.max.ms",
    )
    return {
        **{name: source[name] for name in _INHERITED if name in source},
        **{name: _FOREVER for name in limits if name in source},  # Each is known to some broker versions only.
        "message.timestamp.type": "CreateTime",
        "max.message.bytes": _roomy(source),
    }


def dlq_config(source: Mapping[str, str]) -> dict[str, str]:
    retention = int(source.get("retention.ms", 0))
    longer = -1 if retention < 0 else min(max(2 * retention, _MONTH_MS), 2**62)
    return {
        "cleanup.policy": "delete",
        "retention.ms": str(longer),
        "retention.bytes": "-1",
        "max.message.bytes": _roomy(source),
    }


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
    limit = int(source.get("max.message.bytes", _MEBIBYTE))
    return str(min(max(2 * limit, limit + _MEBIBYTE), 2**31 - 1))
