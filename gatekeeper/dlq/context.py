"""What bears on dead letters but lies in other topics, which a login may have no right to read."""

from collections.abc import Callable

from confluent_kafka import KafkaException

from gatekeeper.clock import now_ms
from gatekeeper.controls.log import read_controls
from gatekeeper.controls.wording import waived
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.receipts import read_receipts, receipts_topic
from gatekeeper.dlq.states import Receipts
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.clients import describe
from gatekeeper.kafka.scan import ProgressBar


def known_receipts(
    reader: DeadLetterReader, bar: ProgressBar, remark: Callable[[str], None], *, are_needed: bool
) -> Receipts | None:
    """None if they can't be read."""
    name = receipts_topic(reader)
    try:
        with bar(name) as progress:
            return read_receipts(reader, progress)
    except (KafkaException, UnavailableError, UsageError) as fault:
        why = f"can't read {name}: {describe(fault)}" if isinstance(fault, KafkaException) else str(fault)
        if are_needed:
            raise UnavailableError(f"--state needs the receipts: {why}") from None
        remark(f"It is unknown which letters are replayed or dismissed: {why}")
        return None


def waived_rules(reader: DeadLetterReader, remark: Callable[[str], None]) -> set[str]:
    """It names each. If the controls can't be read, every rule blocks, so a replay sends too few at worst."""
    try:
        waivers = read_controls(reader.clients, reader.settings).of(reader.topic).waivers(now_ms())
    except (KafkaException, UnavailableError):
        return set()
    for waiver in waivers.values():
        remark(f"note: {waived(waiver)}")
    return set(waivers)
