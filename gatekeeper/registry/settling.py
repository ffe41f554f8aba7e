"""After a change to a contract, makes the schema in effect its subject's latest. What fails is reported, not raised."""

from collections.abc import Callable, Collection, Iterator

from gatekeeper.registry.adoption import misfit
from gatekeeper.registry.client import RegistryError
from gatekeeper.registry.entries import ContractHistory, Entry, TopicSubject
from gatekeeper.registry.latest import buried, premature_ids, rolled_back_ids
from gatekeeper.registry.majors import ids_in, subject_timing
from gatekeeper.registry.restoring import restoring
from gatekeeper.registry.schemas import Subject
from gatekeeper.registry.store import ContractStore
from gatekeeper.registry.subjects import unchanged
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

    def after_release(self, history: ContractHistory, major: str, written: Collection[TopicSubject]) -> list[str]:
        """It also finishes a rollback that was interrupted or refused. `written` are those that got a schema."""
        if len(history.majors) < 2 or major not in history.majors:
            return []
        registered, subjects = history.majors[major][-1], history.subjects_of(history.live_topics)
        steps = {subject: self._tidy(history, subject, registered, subject in written) for subject in subjects}
        return [note for subject, each in steps.items() for note in _reported(subject, each)]

    def after_retirement(self, history: ContractHistory) -> list[str]:
        subjects = history.subjects_of(history.topics)
        return [note for subject in subjects for note in _reported(subject, self._hand_over(history, subject))]

    def _tidy(
        self, history: ContractHistory, subject: TopicSubject, registered: Entry, is_written: bool
    ) -> Iterator[str]:
        """A newer major than the registered file's is never published from here: that file may be a revert."""
        now_ms, unwanted = self._clock(), rolled_back_ids(history, subject)
        in_effect = subject_timing(history, subject, now_ms).in_effect
        held_back = [each for each in in_effect if each.time_ms < each.effective_ms]
        for older in (each for each in held_back if each.semver < registered.semver):
            for note in self._publish(history, subject, older):  # Its own file may have been raised to the next major.
                is_written = True
                yield note
        if subject.is_shared or not (in_effect or unwanted):
            return
        held = self._read(release := in_effect[-1] if in_effect else registered, subject)
        unwanted |= premature_ids(history, subject, held, now_ms)
        if any(map(held.find, unwanted)):
            yield from self._withdraw(subject, unwanted)
            held = self._read(release, subject)
        if in_effect and (is_written or release.semver <= registered.semver):
            yield from self._promote(history, subject, release, held)

    def _publish(self, history: ContractHistory, subject: TopicSubject, release: Entry) -> Iterator[str]:
        held, now_ms = self._read(release, subject), self._clock()
        plan = unchanged(subject, release.schema_id(subject), held, history, now_ms)
        if (plan := restoring(plan, release, history, held, now_ms)).missing:
            self._writer.write(plan)
            yield f"the schema of {release.version} is now in {subject.name}"

    def _hand_over(self, history: ContractHistory, subject: TopicSubject) -> Iterator[str]:
        now_ms, unwanted = self._clock(), rolled_back_ids(history, subject)
        if not (in_effect := subject_timing(history, subject, now_ms).in_effect):
            if unwanted and not self._is_taken(history, subject.topic):
                yield from self._withdraw(subject, unwanted)
            return
        release = in_effect[-1]
        # First, so that the subject is never without a schema that the service takes.
        yield from self._publish(history, subject, release)
        if unwanted:
            yield from self._withdraw(subject, unwanted)
        if subject.is_shared:
            return
        held = self._read(release, subject)
        yield from self._promote(history, subject, release, held)
        if unwanted and held.schemas and (stated := release.compiled(subject)):
            latest = held.schemas[-1]
            if latest.id not in ids_in(history.releases, subject) and misfit(stated.topic, latest):
                yield (
                    f"a producer's own schema, which doesn't fit {release.version}, "
                    f"remains as version {latest.number} of {subject.name}"
                )

    def _is_taken(self, history: ContractHistory, topic: str) -> bool:
        """Another contract may have taken the topic since, and adopted the schema."""
        return topic not in history.live_topics and any(topic in each.live_topics for each in self._store.histories())

    def _withdraw(self, subject: TopicSubject, unwanted: dict[int, str]) -> Iterator[str]:
        return self._writer.withdraw(subject, unwanted, self._valid_topic(subject.topic))

    def _promote(self, history: ContractHistory, subject: TopicSubject, release: Entry, held: Subject) -> Iterator[str]:
        if schema := buried(history, release, subject, held):
            self._writer.promote(subject, release.major, schema)
            yield f"the schema of {release.version} is the latest of {subject.name} again"

    def _read(self, release: Entry, subject: TopicSubject) -> Subject:
        return self._store.subject(subject.name, release.compiled(subject))


def _reported(subject: TopicSubject, steps: Iterator[str]) -> Iterator[str]:
    try:
        yield from (f"{subject.title}: {each}" for each in steps)
    except RegistryError as fault:
        yield f"{subject.title}: the latest schema of {subject.name} may not be the one in effect, as {fault}"
