"""`gatekeeper take-over`."""

from typing import Annotated

import typer

from gatekeeper.cli.options import BootstrapServers, ConfigFile, GroupName
from gatekeeper.cli.render.output import say


def take_over(
    topics: Annotated[list[str], typer.Argument(metavar="TOPIC", help="The source topics.")],
    from_group: Annotated[
        str | None, typer.Option(metavar="NAME", help="The group that enforced them. Default: the one with the claim.")
    ] = None,
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    config: ConfigFile = None,
) -> None:
    """Have a group enforce topics in place of another, from where that one stops.

    The offsets, open windows and remembered keys move with each topic. Both groups may be running.
    """
    from gatekeeper.cli.handover import handover
    from gatekeeper.settings import load_settings

    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers)
    other = from_group and load_settings(config, group=from_group).group
    with handover(settings, topics) as act:
        for topic in topics:
            if not (moved := act.take_over(topic, other)):
                say(f"{topic}: the group {settings.group} already enforces it")
            elif moved.offsets:
                offsets = ", ".join(f"{offset} in partition {number}" for number, offset in moved.offsets.items())
                say(f"{topic}: the group {settings.group} goes on where {moved.group} stopped, at offset {offsets}")
            else:
                say(f"{topic}: the group {settings.group} now enforces it, from its own offsets")
