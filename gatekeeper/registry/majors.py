"""A contract's majors on one topic: which schemas each judges, which is in effect, and which must wait."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.major import Major
from gatekeeper.formats.languages import compiled_schemas
from gatekeeper.formats.supported import format_named
from gatekeeper.registry.entries import ContractHistory, Entry, TopicSubject


class Timing(NamedTuple):
    """A topic's `holders`, in two parts."""

    in_effect: list[Entry]
    waiting: list[Entry]


def holders(history: ContractHistory, topic: str) -> list[Entry]:
    """The newest release of each live major that has the topic, oldest first."""
    return [releases[-1] for releases in history.live_majors.values() if topic in releases[-1].schema_ids]


def timing(history: ContractHistory, topic: str, now_ms: int) -> Timing:
    """A topic's oldest live major never waits, as nobody is there for its notice to protect."""
    live = holders(history, topic)
    waiting = [each for each in live[1:] if each.effective_ms > now_ms]
    return Timing([each for each in live if each not in waiting], waiting)


def subject_timing(history: ContractHistory, subject: TopicSubject, now_ms: int) -> Timing:
    """Of its topic's majors, those that have a schema for it."""
    parts = timing(history, subject.topic, now_ms)
    return Timing(*([each for each in part if each.schema_id(subject) is not None] for part in parts))


def own_ids(releases: list[Entry], topic: str) -> frozenset[int]:
    return frozenset(each for release in releases for each in release.ids_on(topic).values())


def ids_in(releases: list[Entry], subject: TopicSubject) -> frozenset[int]:
    return frozenset(each for release in releases if (each := release.schema_id(subject)) is not None)


def live_majors(history: ContractHistory, name: str) -> list[Major]:
    """Oldest first. One that keeps a subject's schema takes over all that the major before it had there."""
    majors: list[Major] = []
    before: Entry | None = None
    ids: dict[TopicSubject, frozenset[int]] = {}
    for major, releases in history.majors.items():
        first, newest = releases[0], releases[-1]
        if major in history.rolled_back or name not in newest.schema_ids:
            continue
        ids = {subject: each for subject, each in ids.items() if before and _keeps_schema(before, first, subject)}
        for subject in {each for release in releases for each in release.ids_on(name)}:
            ids[subject] = ids.get(subject, frozenset()) | ids_in(releases, subject)
        before, all_ids = newest, frozenset[int]().union(*ids.values())
        if major in history.live_majors and (topic := newest.contract.topic(name)):
            majors.append(Major(newest.contract, topic, all_ids, first.time_ms, newest.effective_ms))
    return majors


def takes_over(history: ContractHistory, release: Entry, name: str) -> bool:
    """Whether its major, once in effect, leaves no record of the topic to the live major before it."""
    return any(
        new.contract.major == release.major
        and old.topic.format == new.topic.format
        and (old.schema_ids <= new.schema_ids if old.schema_ids else _reads_all_of(old.topic, new.topic))
        for old, new in pairwise(live_majors(history, name))
    )


def with_candidate(live: tuple[Major, ...], contract: DataContract, topic: Topic, known: Iterable[int]) -> list[Major]:
    """The live majors, had this version been registered and always been in effect. Its schemas may have ids."""
    own = [each for each in live if each.contract.id == contract.id]
    replaced = [each for each in own if each.contract.major == contract.major]
    older = [each for each in own if each not in replaced and each.contract.version < contract.version]
    newer = [each for each in own if each not in replaced and each not in older]
    kept = replaced or [each for each in older[-1:] if each.schema_ids and _shapes(each.topic) == _shapes(topic)]
    ids = frozenset(known).union(*(each.schema_ids for each in kept))
    return [*older, Major(contract, topic, ids), *newer]


def _reads_all_of(old: Topic, new: Topic) -> bool:
    """Where the contract registers no schema, a record goes to the newest major that its own schema fits."""
    if format_named(old.format).needs_framing:
        lacks_some = any(not new.record.find(each.path) for each in old.record.walk())
        is_closed = new.rejects_unknown_fields and (lacks_some or not old.rejects_unknown_fields)
        return not is_closed and _takes_all(old.record, new.record)
    before, after = ({(it.event_type_field, each.record.label) for each in it.objects} for it in (old, new))
    return not new.event_type_field or before <= after


def _takes_all(old: Field | None, new: Field) -> bool:
    """Whether a schema that fits the old field fits the new. It may have columns that neither lists."""
    if not old:
        return new.may_be_absent
    is_alike = old.type == new.type and (new.may_be_absent or not old.may_be_absent)
    return is_alike and all(_takes_all(old.by_name.get(child.name), child) for child in new.children)


def _shapes(topic: Topic) -> dict[str, str]:
    return {each.subject: each.wire_shape for each in compiled_schemas(topic)}


def _keeps_schema(before: Entry, after: Entry, subject: TopicSubject) -> bool:
    with suppress(RefusalError):  # A version that no longer judges must not stop the topic.
        if (old := before.compiled(subject)) and (new := after.compiled(subject)):
            return old.wire_shape == new.wire_shape
    return before.schema_id(subject) == after.schema_id(subject) is not None
