"""Which rules can't be applied to records whose fields are encrypted."""

from collections.abc import Collection, Iterable

from gatekeeper.contract.model.contract import Topic, key_of
from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.rules import Check, RecordTest, Rule, Window
from gatekeeper.engine.rules.conditions import values_read
from gatekeeper.engine.windows.measures import measured_values


def is_blind(rule: Rule, topic: Topic, ciphertext: Collection[Path], *, compacted: bool) -> bool:
    """An encrypted field still shows whether it is null, unless the whole record is encrypted."""
    test = rule.test
    if not ciphertext or not isinstance(test, RecordTest | Window):
        return False
    if () in ciphertext:
        return not isinstance(test, Window) or bool(test.reads or key_of(rule) or (test.scope and topic.event_types))
    needed = [*_values_needed(test, topic.record)]
    if key_of(rule) and topic.is_changelog(compacted=compacted):  # A value belongs to a row, which must be told apart.
        needed += topic.primary_key
    return any(path in ciphertext for path in needed)


def _values_needed(test: RecordTest | Window, record: Field) -> Iterable[Path]:
    if isinstance(test, Window):
        return measured_values(test.measure, record)
    return values_read(test, record) if isinstance(test, Check) else test.reads
