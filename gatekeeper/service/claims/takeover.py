"""`gatekeeper take-over`: moving a topic, with its offsets, windows and keys, from one group to another."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from confluent_kafka import KafkaException
from tenacity import RetryError

from gatekeeper.clock import now_ms
from gatekeeper.config import ServiceSettings
from gatekeeper.engine.windows.aggregation import with_gap
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.admin import end_offsets
from gatekeeper.kafka.commit import OutgoingRecord
from gatekeeper.kafka.scan import Scan, committed_span
from gatekeeper.service.claims.modes import ModeAdmin, patiently
from gatekeeper.service.claims.stored import GroupMode, next_epoch, standing
from gatekeeper.service.state import layout
from gatekeeper.service.state.restore import committed_offsets


class Takeover(NamedTuple):
    group: str
    offsets: dict[int, int]
    """By partition, where that group stopped."""


class TakeoverAdmin(ModeAdmin):
    def take_over(self, topic: str, from_group: str | None) -> Takeover | None:
        """None if this one enforces the topic already."""
        own, valid, numbers = self.settings, self.settings.valid_topic(topic), self._source_partitions(topic)
        holder, mode = self._holder(topic), standing(self._stored(own)[topic].modes())
        enforces = mode is not None and mode.valid == valid
        if enforces and holder in (None, own.group):
            return None
        if not (name := from_group or holder):
            raise UsageError(f"no group has claimed {valid}; name the one that wrote it with --from-group")
        if holder not in (None, own.group) and name not in (holder, own.group):
            raise UsageError(f"{valid} is written by the group {holder}, not by {name}")
        other = own.model_copy(update={"group": holder if holder and name == own.group else name})
        theirs, offsets = self._stored(other)[topic].modes(), {}
        # A takeover that could not write the claim has done all the rest, and this group has moved on since.
        is_moved = enforces and (last := standing(theirs)) is not None and last.valid != valid and not last.is_closed
        if other.group != own.group and not is_moved:
            self._check_source(other, topic, theirs, numbers, goes_on=name != own.group)
            self._close(topic, [own, other])
            offsets = self._copy_state(other, topic, numbers) if name != own.group else {}
            self._succeed(other, topic, GroupMode(epoch=0))
        self._succeed(own, topic, GroupMode(epoch=0, valid=valid))
        if self._claims and holder != own.group:
            self._claims.claim([valid])
            if (winner := self._holder(topic)) != own.group:
                raise UnavailableError(f"the group {winner} took {topic} over at the same moment")
        return Takeover(name, offsets)

    def _check_source(
        self, other: ServiceSettings, topic: str, modes: list[GroupMode], numbers: list[int], *, goes_on: bool
    ) -> None:
        """Unless this group goes on from where the other stopped, the other must have left nothing to go on from."""
        own, valid = self.settings.group, self.settings.valid_topic(topic)
        has_state = bool(self._checkpoints(other, topic, numbers))
        if goes_on and not has_state:
            raise UsageError(
                f"the group {other.group} has neither offsets nor state for {topic}; "
                f"to start from the offsets of {own} instead, pass --from-group={own}"
            )
        if has_state and not goes_on:
            raise UsageError(f"{valid} is written by the group {other.group}, not by {own}")
        if modes and not modes[0].is_closed and all(each.valid != valid for each in modes):
            raise UsageError(f"the group {other.group} has never written {valid}")

    def _succeed(self, settings: ServiceSettings, topic: str, mode: GroupMode) -> GroupMode | None:
        """Returns the record that stood before."""
        before = standing(self._stored(settings)[topic].modes())
        self._record(settings, {topic: mode.model_copy(update={"epoch": next_epoch(before)})})
        return before

    def _close(self, topic: str, groups: list[ServiceSettings]) -> None:
        """Has the workers of both groups let go of the topic. Those of 0.1.0 don't."""
        before: list[tuple[ServiceSettings, GroupMode | None]] = []
        try:
            for settings in groups:
                self._groups.describe(settings.group)  # A denial should come before any change.
            for settings in groups:
                before.append((settings, self._succeed(settings, topic, GroupMode(epoch=0, is_closed=True))))
            for settings in groups:
                self._await_let_go(settings.group, topic)
        except BaseException:
            for settings, mode in before:
                enforced = self.settings.valid_topic(topic) * (settings is not self.settings)
                self._succeed(settings, topic, mode or GroupMode(epoch=0, valid=enforced))
            raise

    def _await_let_go(self, group: str, topic: str) -> None:
        def is_let_go() -> bool:
            members, is_stable = self._members(group)
            return is_stable and not any(topic in member.partitions for member in members)

        try:
            patiently(is_let_go)
        except RetryError:
            raise UnavailableError(
                f"workers of the group {group} still read {topic}; stop them, and try again"
            ) from None

    def _checkpoints(self, other: ServiceSettings, topic: str, numbers: list[int]) -> dict[int, Checkpoint]:
        """Where the other group stopped, in each partition that it has read."""
        committed = committed_offsets(self.clients, other.group, [(topic, number) for number in numbers])
        checkpoints = self._stored(other)[topic].checkpoints()
        for each in committed:
            if each.error:
                raise KafkaException(each.error)
            known = checkpoints.get(each.partition)
            if not known and each.offset >= 0:
                checkpoints[each.partition] = _first_checkpoint(each.offset, len(numbers))
            elif known and each.offset > known.next_offset and not known.overrides_offsets:
                checkpoints[each.partition] = with_gap(known, each.offset).model_copy(
                    update={"next_offset": each.offset}
                )
        return checkpoints

    def _copy_state(self, other: ServiceSettings, topic: str, numbers: list[int]) -> dict[int, int]:
        own, checkpoints = self.settings, self._checkpoints(other, topic, numbers)
        with self.consumer() as consumer:
            for number in set(numbers) - checkpoints.keys():
                checkpoints[number] = _first_checkpoint(committed_span(consumer, topic, number).start, len(numbers))
        keys_topic = own.name(own.topic_names.keys)
        for chunks in self._chunks(own, topic):
            self._writer.write(chunk._replace(value=None) for chunk in chunks if chunk.value)
        for chunks in self._chunks(other, topic):
            self._writer.write(chunk._replace(topic=keys_topic) for chunk in chunks)
        mine, theirs = self._stored(own)[topic], self._stored(other)[topic]
        values: dict[str, bytes | None] = {layout.window_path(*key): None for key in mine.closed()}
        values |= {layout.window_path(*key): window.encode() for key, window in theirs.closed().items()}
        values[layout.EMITTED_PATH] = theirs.emitted().encode()
        for number, checkpoint in checkpoints.items():
            values[layout.checkpoint_path(number)] = checkpoint.model_copy(update={"overrides_offsets": True}).encode()
        self._writer.write(layout.state_records(own.name(own.topic_names.state), topic, values))
        return {number: checkpoints[number].next_offset for number in numbers}

    def _chunks(self, settings: ServiceSettings, topic: str) -> Iterator[list[OutgoingRecord]]:
        name, prefix = settings.name(settings.topic_names.keys), f"{topic}/".encode()
        places = [(name, number) for number in self.partitions(name)]
        spans = {number: range(end) for (_, number), end in end_offsets(self.admin, places).items()} if places else {}
        with self.consumer() as consumer:
            for batch in chain.from_iterable(Scan(consumer, name, spans, awaits_transactions=True)):
                pairs = zip(batch.records.keys, batch.records.values, strict=True)
                yield [
                    OutgoingRecord(name, batch.partition, key, value)
                    for key, value in pairs
                    if key and key.startswith(prefix)
                ]


def _first_checkpoint(offset: int, partitions: int) -> Checkpoint:
    return Checkpoint(next_offset=offset, started_ms=now_ms(), partitions=partitions, trimmed=offset > 0)
