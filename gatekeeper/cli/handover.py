"""What `mode` and `take-over` share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gatekeeper.cli.render.output import remark
from gatekeeper.contract.model.literals import first_few
from gatekeeper.contract.model.names import TOPIC_NAME
from gatekeeper.errors import UsageError
from gatekeeper.kafka.reader import reporting_faults
from gatekeeper.service.claims.takeover import TakeoverAdmin
from gatekeeper.settings import Settings


@contextmanager
def handover(settings: Settings, topics: Sequence[str]) -> Iterator[TakeoverAdmin]:
    if wrong := [topic for topic in topics if not TOPIC_NAME.fullmatch(topic)]:
        raise UsageError(f"{wrong[0]!r} is not a topic name")
    with reporting_faults(first_few(topics)):
        act = TakeoverAdmin(settings.connect_kafka(), settings)
        if not act.sees_claims:
            remark(f"{settings.topic_names.claims} can't be read, so other groups' claims are not checked.")
        yield act
