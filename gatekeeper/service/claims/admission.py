"""Whether a worker may serve a topic. If it may not, the reason names the command that would let it."""

from collections.abc import Callable
from typing import NamedTuple

from gatekeeper.config import Mode, ServiceSettings
from gatekeeper.controls.wording import command
from gatekeeper.service.claims.stored import GroupMode, ValidClaim


class GroupRecord(NamedTuple):
    """What a group's state topic says of one source topic."""

    mode: GroupMode | None
    has_checkpoints: bool


class ValidTopic(NamedTuple):
    claim: ValidClaim | None
    exists: bool
    has_records: Callable[[], bool]
    """Takes a request, so it is asked only where it decides."""


def wanted_valid(settings: ServiceSettings, topic: str) -> str:
    return settings.valid_topic(topic) if settings.mode_of(topic) is Mode.ENFORCE else ""


def admits(mode: GroupMode | None, settings: ServiceSettings, topic: str) -> bool:
    return mode is not None and not mode.is_closed and mode.valid == wanted_valid(settings, topic)


def refusal(settings: ServiceSettings, topic: str, record: GroupRecord, valid: ValidTopic) -> str:
    group, name, wanted = settings.group, settings.valid_topic(topic), wanted_valid(settings, topic)
    rival = valid.claim.group if valid.claim and valid.claim.group != group else ""
    if record.mode and record.mode.is_closed:
        return "a takeover is moving its state; if `gatekeeper take-over` was interrupted, run it again"
    if wanted and rival:
        return rival_refusal(settings, topic, rival)
    if not record.mode and not record.has_checkpoints:
        return unclaimed_refusal(settings, topic) if wanted and not valid.claim and valid.has_records() else ""
    # Where only checkpoints tell of the group's past, the valid topic is the witness: enforcing creates it.
    enforced = record.mode.valid if record.mode else name * (valid.exists and not rival)
    if enforced == wanted:
        return ""
    change = command(group, ["mode", settings.mode_of(topic)], topic)
    if not enforced:
        return f"the group {group} doesn't enforce it, and this worker would; to step up, run `{change}`"
    if wanted:
        return f"the group {group} forwards it to {enforced}, not to {wanted}; to change that, run `{change}`"
    enforces = "enforces it" if record.mode else f"may enforce it, as {name} exists"
    return (
        f"the group {group} {enforces}, and what a worker in {settings.mode_of(topic)} mode reads would never reach "
        f"{enforced}; use another --group, or to step down, run `{change}`"
    )


def rival_refusal(settings: ServiceSettings, topic: str, rival: str) -> str:
    return (
        f"the group {rival} writes {settings.valid_topic(topic)}, and a second group would double its records; "
        f"to go on from where that group stopped, run `{command(settings.group, ['take-over'], topic)}`"
    )


def unclaimed_refusal(settings: ServiceSettings, topic: str) -> str:
    take_over = command(settings.group, ["take-over"], topic, "--from-group=NAME")
    return (
        f"{settings.valid_topic(topic)} has records that the group {settings.group} didn't write, and would get them "
        f"twice; to go on from where their group stopped, run `{take_over}`"
    )
