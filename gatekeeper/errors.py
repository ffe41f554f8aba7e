"""Faults of the machinery. A bad contract or record is ordinary input, and is returned as a finding."""


class UsageError(Exception):
    """The command or its settings are wrong: change them. Exit code 2."""


class UnavailableError(Exception):
    """Kafka or the registry could not be used: try again later. Exit code 3."""
