"""`gatekeeper pause`, `resume` and `waive`."""

from functools import partial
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
from gatekeeper.cli.render.output import say
from gatekeeper.clock import now_ms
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
    from gatekeeper.cli.controlling import controlling, give
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.controls.stored import Pause
    from gatekeeper.controls.wording import command

    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers)
    with controlling(settings, topic) as admin:
        until = command(settings.group, ["resume"], topic)
        control = Pause(by=settings.operator, time_ms=now_ms(), reason=reason)
        give(admin, {f"{topic} is paused; its records wait until you run: {until}": control})


def resume(
    topic: SourceTopic,
    reason: OptionalReason = None,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    registry_url: RegistryUrl = None,
    config: ConfigFile = None,
) -> None:
    """End a pause. Or end a hold, and let its rejections become dead letters."""
    from gatekeeper.cli.controlling import controlling, give, is_outdated, warn_if_new
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.controls.stored import Acceptance, Pause

    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    with controlling(settings, topic) as admin:
        by, hold = settings.operator, admin.controls.hold
        # Who ends a pause may not know of a hold, so that takes a command of its own.
        if admin.controls.pause:
            still = f", but it is held: {hold.reason}; to accept that, run this command again" if hold else ""
            control = Pause(by=by, time_ms=now_ms(), reason=reason or "", is_paused=False, ended=admin.controls.pause)
            give(admin, {f"{topic} is no longer paused{still}": control})
        elif hold and is_outdated(settings, hold):
            say(f"{topic} needs no resume: its contract has changed, so workers will judge the held records again")
        elif hold:
            outcome = f"its rejections go to {settings.output('dlq', topic)}, and it won't hold until they have fallen"
            acceptance = Acceptance(by=by, time_ms=now_ms(), reason=reason or "", epoch=hold.epoch)
            give(admin, {f"{topic} is no longer held; {outcome}": acceptance})
        else:
            say(f"{topic} has no pause and no hold in the group {settings.group}")
            warn_if_new(admin)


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
    from gatekeeper.cli.controlling import check_waivable, controlling, give
    from gatekeeper.cli.settings import load_settings
    from gatekeeper.controls.stored import Waiver
    from gatekeeper.controls.wording import moment

    if withdraw and duration:
        raise UsageError("--withdraw ends a waiver now, so it takes no --for")
    length_ms = 0 if withdraw else _length_ms(duration, reason)
    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers, registry_url=registry_url)
    if not withdraw:
        check_waivable(settings, topic, rule)
    with controlling(settings, topic) as admin:
        now, waived = now_ms(), admin.controls.waivers(now_ms())
        if withdraw and (missing := [each for each in rule if each not in waived]):
            others = f"; these have one: {', '.join(waived)}" * bool(waived)
            raise UsageError(f"{missing[0]} has no waiver on {topic} in the group {settings.group}{others}")
        new = partial(Waiver, by=settings.operator, time_ms=now, reason=reason or "", until_ms=now + length_ms)
        outcome = "blocks again" if withdraw else f"is counted, and blocks nothing, until {moment(now + length_ms)}"
        waivers = {
            f"{topic}: {each} {outcome}": new(rule=each, ended=waived[each] if withdraw else None) for each in rule
        }
        give(admin, waivers)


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
