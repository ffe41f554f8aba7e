"""A contract's `retention` against its topic's real settings."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from gatekeeper.contract.model.rules import Retention, Rule
from gatekeeper.governance.coverage import kept_for


class RetentionCheck(NamedTuple):
    promised_ms: float
    configured_ms: float | None
    """None where it can't be told whether the promise is kept."""
    fault: str
    """Empty if it surely is."""


def check_retention(
    topic: str, rules: Iterable[Rule], limit_ms: int | None, limit_bytes: int | None, *, is_known: bool = True
) -> RetentionCheck | None:
    """None if none is promised. A limit is None where it deletes nothing."""
    promised_ms = max((rule.test.length_ms for rule in rules if isinstance(rule.test, Retention)), default=None)
    if promised_ms is None:
        return None
    promise = f"its contract promises to keep records {kept_for(promised_ms)}, but"
    if not is_known:
        return RetentionCheck(
            promised_ms, None, f"{promise} the settings of {topic} are unknown, as read_topic_configs is off"
        )
    if limit_ms is not None and limit_ms < promised_ms:
        return RetentionCheck(
            promised_ms, limit_ms, f"{promise} retention.ms of {topic} keeps them {kept_for(limit_ms)}"
        )
    if limit_bytes is not None:
        return RetentionCheck(promised_ms, None, f"{promise} retention.bytes of {topic} may delete them sooner")
    return RetentionCheck(promised_ms, math.inf if limit_ms is None else limit_ms, "")
