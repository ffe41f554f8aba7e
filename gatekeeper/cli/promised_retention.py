"""Compares the `retention` of the contracts that `register` is given with their topics' settings."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.rules import Retention
from gatekeeper.errors import UnavailableError
from gatekeeper.governance.retention import check_retention
from gatekeeper.settings import Settings

if TYPE_CHECKING:
    from gatekeeper.kafka.reader import TopicReader


class RetentionNotes:
    """It refuses nothing: a topic's settings are often another team's, and can be mended afterwards."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._trouble = "" if settings.bootstrap_servers else "no Kafka cluster is set"

    def __call__(self, contract: DataContract) -> Iterator[str]:
        for topic in (each for each in contract.topics if any(isinstance(it.test, Retention) for it in each.rules)):
            from gatekeeper.kafka.admin import retention_bytes, retention_ms

            if isinstance(config := self._config(topic.name), str):
                yield f"the retention of {topic.name} was not checked, as {config}"
                continue
            check = check_retention(
                topic.name, topic.rules, retention_ms(config), retention_bytes(config), is_known=bool(config)
            )
            if check and check.fault:
                yield f"warning: {check.fault}"

    def _config(self, topic: str) -> dict[str, str] | str:
        """Or why it can't be had."""
        from gatekeeper.kafka.reader import reporting_faults

        try:
            with reporting_faults(topic):
                return self._trouble or self._reader.config(topic)
        except UnavailableError as fault:
            return str(fault)

    @cached_property
    def _reader(self) -> "TopicReader":
        from gatekeeper.kafka.reader import TopicReader

        try:
            return TopicReader(self._settings.connect_kafka(), self._settings)
        except UnavailableError as fault:
            self._trouble = str(fault)  # So that only the first contract waits for it.
            raise
