"""After a change to a contract, makes the schema in effect its subject's latest. What fails is reported, not raised."""

from collections.abc import Callable, Iterator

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

    def after_release(self, history: ContractHistory, major: str) -> list[str]:
        """It also finishes a rollback that was interrupted, or that the registry refused."""
        if len(history.majors) < 2:
            return []
        notes: list[str] = []
        for topic in sorted(history.live_topics):
            release = timing(history, topic, self._clock()).in_effect[-1]
            notes += _reported(topic, self._tidy(history, topic, release, may_promote=release.major == major))
        return notes

    def after_retirement(self, history: ContractHistory) -> list[str]:
        topics = sorted(history.topics)
        return [note for topic in topics for note in _reported(topic, self._hand_over(history, topic))]

    def _tidy(self, history: ContractHistory, topic: str, release: Entry, *, may_promote: bool) -> Iterator[str]:
        subject = self._subject(release, topic)
        unwanted = rolled_back_ids(history, topic) | premature_ids(history, topic, subject, self._clock())
        if any(map(subject.find, unwanted)):
            yield from self._withdraw(topic, unwanted)
            subject = self._subject(release, topic)
        if may_promote:
            yield from self._promote(history, topic, release, subject)

    def _hand_over(self, history: ContractHistory, topic: str) -> Iterator[str]:
        now_ms, unwanted = self._clock(), rolled_back_ids(history, topic)
        if not (in_effect := timing(history, topic, now_ms).in_effect):
            # Another contract may have taken the topic since, and adopted the schema.
            if unwanted and all(topic not in each.live_topics for each in self._store.histories()):
                yield from self._withdraw(topic, unwanted)
            return
        release = in_effect[-1]
        # First, so that the subject is never without a schema that the service takes.
        subject = self._subject(release, topic)
        plan = unchanged(topic, release.schema_ids[topic], subject, history, now_ms)
        if (plan := restoring(plan, release, history, subject, now_ms)).missing:
            self._writer.write(plan)
            yield f"{topic}: the schema of {release.version} is now the latest of {value_subject(topic)}"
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
        for remains in self._writer.withdraw(topic, unwanted, [self._valid_topic(topic)]):
            yield f"{topic}: {remains}; delete it, or run this again with a login that may"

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
