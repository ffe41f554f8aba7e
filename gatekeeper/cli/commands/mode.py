"""`gatekeeper mode`."""

from typing import Annotated, Literal

import typer

from gatekeeper.cli.options import BootstrapServers, ConfigFile, GroupName
from gatekeeper.cli.render.output import say


def mode(
    name: Annotated[
        Literal["enforce", "audit", "observe"], typer.Argument(metavar="MODE", help="enforce, audit or observe.")
    ],
    topics: Annotated[list[str], typer.Argument(metavar="TOPIC", help="The source topics.")],
    group: GroupName = None,
    bootstrap_servers: BootstrapServers = None,
    config: ConfigFile = None,
) -> None:
    """Let a group start or stop enforcing topics.

    Workers in the old mode let go of the topics at once, and their records wait for workers in the new one.
    """
    from gatekeeper.cli.handover import handover
    from gatekeeper.config import Mode
    from gatekeeper.settings import load_settings

    settings = load_settings(config, group=group, bootstrap_servers=bootstrap_servers)
    with handover(settings, topics) as act:
        changed = act.set_mode(topics, Mode(name))
    if name == "enforce":
        does, modes = "enforces it, and forwards its records", "enforce"
    else:
        does, modes = "only observes or audits it, and forwards nothing", "observe or audit"
    for topic, is_changed in changed.items():
        since = "now" if is_changed else "already"
        say(f"{topic}: the group {settings.group} {since} {does} to {settings.valid_topic(topic)}")
    say(f"Only workers in {modes} mode serve it, so set theirs to match.")
