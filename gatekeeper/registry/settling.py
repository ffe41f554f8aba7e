"""After a change to a contract, makes the schema in effect its subject's latest. What fails is reported, not raised."""

from collections.abc import Callable, Collection, Iterator

from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.registry.client import RegistryError
from gatekeeper.registry.entries import ContractHistory, Entry, value_subject
from gatekeeper.registry.latest import buried, premature_ids, rolled_back_ids
from gatekeeper.registry.majors import timing
from gatekeeper.registry.restoring import restoring
from gatekeeper.registry.schemas import Subject
from gatekeeper.registry.store import ContractStore
from gatekeeper.registry.subjects import misfit, unchanged
from gatekeeper.registry.writing import SubjectWriter


class Settler:
    """Each method returns what to tell the user."""

    def __init__(
        self, store: ContractStore, writer: SubjectWriter, valid_topic: Callable[[str], str], clock: Callable[[], int]
    ) -> None:
        self._store = store
        self._writer = writer
        self._valid_topic = valid_topic
        self._clock = clock

    def after_release(self, history: ContractHistory, major: str, written: Collection[str]) -> list[str]:
        """It also finishes a rollback that was interrupted or refused. `written` names the topics that got a schema."""
        if len(history.majors) < 2 or major not in history.majors:
            return []
        registered = history.majors[major][-1]
        steps = {
            topic: self._tidy(history, topic, registered, topic in written) for topic in sorted(history.live_topics)
        }
        return [note for topic, each in steps.items() for note in _reported(topic, each)]

    def after_retirement(self, history: ContractHistory) -> list[str]:
        topics = sorted(history.topics)
        return [note for topic in topics for note in _reported(topic, self._hand_over(history, topic))]

    def _tidy(self, history: ContractHistory, topic: str, registered: Entry, is_written: bool) -> Iterator[str]:
        """A newer major than the registered file's is never published from here: that file may be a revert."""
        now_ms = self._clock()
        in_effect = timing(history, topic, now_ms).in_effect
        held_back = [each for each in in_effect if each.time_ms < each.effective_ms]
        for older in (each for each in held_back if each.semver < registered.semver):
            for note in self._publish(history, topic, older):  # Its own file may have been raised to the next major.
                is_written = True
                yield note
        subject = self._subject(release := in_effect[-1], topic)
        unwanted = rolled_back_ids(history, topic) | premature_ids(history, topic, subject, now_ms)
        if any(map(subject.find, unwanted)):
            yield from self._withdraw(topic, unwanted)
            subject = self._subject(release, topic)
        if is_written or release.semver <= registered.semver:
            yield from self._promote(history, topic, release, subject)

    def _publish(self, history: ContractHistory, topic: str, release: Entry) -> Iterator[str]:
        subject, now_ms = self._subject(release, topic), self._clock()
        plan = unchanged(topic, release.schema_ids[topic], subject, history, now_ms)
        if (plan := restoring(plan, release, history, subject, now_ms)).missing:
            self._writer.write(plan)
            yield f"{topic}: the schema of {release.version} is now in {value_subject(topic)}"

    def _hand_over(self, history: ContractHistory, topic: str) -> Iterator[str]:
        now_ms, unwanted = self._clock(), rolled_back_ids(history, topic)
        if not (in_effect := timing(history, topic, now_ms).in_effect):
            # Another contract may have taken the topic since, and adopted the schema.
            if unwanted and all(topic not in each.live_topics for each in self._store.histories()):
                yield from self._withdraw(topic, unwanted)
            return
        release = in_effect[-1]
        # First, so that the subject is never without a schema that the service takes.
        yield from self._publish(history, topic, release)
        if unwanted:
            yield from self._withdraw(topic, unwanted)
        subject = self._subject(release, topic)
        yield from self._promote(history, topic, release, subject)
        if unwanted and subject.schemas and (stated := release.contract.topic(topic)) and stated.uses_avro:
            latest = subject.schemas[-1]
            if all(each.schema_ids.get(topic) != latest.id for each in history.releases) and misfit(stated, latest):
                yield (
                    f"{topic}: a producer's own schema, which doesn't fit {release.version}, "
                    f"remains as version {latest.number} of {value_subject(topic)}"
                )

    def _withdraw(self, topic: str, unwanted: dict[int, str]) -> Iterator[str]:
        return (f"{topic}: {each}" for each in self._writer.withdraw(topic, unwanted, self._valid_topic(topic)))

    def _promote(self, history: ContractHistory, topic: str, release: Entry, subject: Subject) -> Iterator[str]:
        if schema := buried(history, release, topic, subject):
            self._writer.promote(topic, release.major, schema)
            yield f"{topic}: the schema of {release.version} is the latest of {value_subject(topic)} again"

    def _subject(self, release: Entry, topic: str) -> Subject:
        stated = release.contract.topic(topic)
        return (
            self._store.subject(value_subject(topic), schema_text(stated)) if stated and stated.uses_avro else Subject()
        )


def _reported(topic: str, steps: Iterator[str]) -> Iterator[str]:
    try:
        yield from steps
    except RegistryError as fault:
        yield f"{topic}: the latest schema of {value_subject(topic)} may not be the one in effect, as {fault}"
