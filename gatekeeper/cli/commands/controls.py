"""`gatekeeper pause`, `resume` and `waive`."""

from typing import Annotated

import typer

from gatekeeper.cli.options import (
    BootstrapServers,
    ConfigFile,
    GroupName,
    OptionalReason,
    Reason,
    RegistryUrl,
    SourceTopic,
)
from gatekeeper.cli.render.output import remark, say
from gatekeeper.contract.model.literals import duration_ms
from gatekeeper.errors import UsageError

_LONGEST_WAIVER = "30d"


def pause(
    topic: SourceTopic,
    reason: Reason,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    config: ConfigFile = None,
) -> None:
    """Stop a topic. Its records wait in the source, in order, until `resume`."""
    from gatekeeper.service.controls.operations import ControlOperations
    from gatekeeper.settings import load_settings

    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers)
    ControlOperations(settings, topic, say, remark).pause(reason)


def resume(
    topic: SourceTopic,
    reason: OptionalReason = None,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """End a pause. Or end a hold, and let its rejections become dead letters."""
    from gatekeeper.service.controls.operations import ControlOperations
    from gatekeeper.settings import load_settings

    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    ControlOperations(settings, topic, say, remark).resume(reason or "")


def waive(
    topic: SourceTopic,
    rule: Annotated[list[str], typer.Option(metavar="ID", help="The rule, as `status` names it. Repeatable.")],
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help=f"Such as `1h`. At most {_LONGEST_WAIVER}.")
    ] = None,
    reason: OptionalReason = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="End the rule's waiver now.")] = False,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """Set one rule aside for a while. It is still counted, and blocks nothing."""
    from gatekeeper.service.controls.operations import ControlOperations
    from gatekeeper.settings import load_settings

    if withdraw and duration:
        raise UsageError("--withdraw ends a waiver now, so it takes no --for")
    length_ms = 0 if withdraw else _length_ms(duration, reason)
    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    ControlOperations(settings, topic, say, remark).waive(rule, length_ms, reason or "")


def _length_ms(duration: str | None, reason: str | None) -> int:
    if not duration or not reason:
        raise UsageError("a waiver needs an end and a reason, such as: --for 1h --reason TEXT")
    try:
        length_ms = duration_ms(duration)
    except ValueError as fault:
        raise UsageError(f"--for: {fault}") from None
    if not 0 < length_ms <= duration_ms(_LONGEST_WAIVER):
        raise UsageError(f"--for must be above 0 and at most {_LONGEST_WAIVER}; for longer, change the contract")
    return length_ms
