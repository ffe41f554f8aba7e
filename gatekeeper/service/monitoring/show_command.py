"""The `dlq show` command for one rejected record, which the status page and the log give in place of its values."""

import shlex

from gatekeeper.config import Mode, ServiceSettings

_DEFAULTS = ServiceSettings()


def show_command(settings: ServiceSettings, topic: str, partition: int, offset: int) -> str:
    """For a shell that can reach Kafka and the registry. Their addresses are left out, as they may hold a login."""
    variables = ""
    options = ["--partition", str(partition), "--offset", str(offset)]
    if settings.mode_of(topic) is Mode.OBSERVE:
        options.append("--from-source")
    elif settings.topic_names.dlq != _DEFAULTS.topic_names.dlq:
        variables = f"GATEKEEPER_TOPIC_NAMES__DLQ={shlex.quote(settings.topic_names.dlq)} "
    if settings.group != _DEFAULTS.group:
        options.append(f"--group={settings.group}")
    arguments = [*options, "--", topic] if topic.startswith("-") else [topic, *options]
    return variables + shlex.join(["gatekeeper", "dlq", "show", *arguments])
