"""A contract's majors on one topic: which schemas each judges, which is in effect, and which must wait."""

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.major import Major
from gatekeeper.formats.avro.schema.compiler import same_wire_shape
from gatekeeper.registry.entries import ContractHistory, Entry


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


def own_ids(releases: list[Entry], topic: str) -> frozenset[int]:
    return frozenset(each for release in releases if (each := release.schema_ids.get(topic)) is not None)


def live_majors(history: ContractHistory, name: str) -> list[Major]:
    """Oldest first. One that keeps the schema of the major before it takes over all that major's schemas."""
    majors: list[Major] = []
    before: Entry | None = None
    ids: frozenset[int] = frozenset()
    for major, releases in history.majors.items():
        first, newest = releases[0], releases[-1]
        if major in history.rolled_back or name not in newest.schema_ids:
            continue
        inherited = ids if ids and before and _keeps_schema(before, first, name) else frozenset()
        before, ids = newest, inherited | own_ids(releases, name)
        if major in history.live_majors and (topic := newest.contract.topic(name)):
            majors.append(
                Major(newest.contract, topic, ids, first.time_ms, newest.effective_ms, newest.schema_ids[name])
            )
    return majors


def takes_over(history: ContractHistory, release: Entry, name: str) -> bool:
    """Whether its major, once in effect, leaves no record of the topic to the live major before it."""
    return any(
        new.contract.major == release.major
        and old.topic.format == new.topic.format
        and old.schema_ids <= new.schema_ids
        for old, new in pairwise(live_majors(history, name))
    )


def with_candidate(live: tuple[Major, ...], contract: DataContract, topic: Topic, schema_id: int | None) -> list[Major]:
    """The live majors, had this version been registered and always been in effect. Its schema may have an id."""
    own = [each for each in live if each.contract.id == contract.id]
    replaced = [each for each in own if each.contract.major == contract.major]
    older = [each for each in own if each not in replaced and each.contract.version < contract.version]
    newer = [each for each in own if each not in replaced and each not in older]
    kept = replaced or [each for each in older[-1:] if each.schema_ids and same_wire_shape(each.topic, topic)]
    ids = frozenset(() if schema_id is None else [schema_id]).union(*(each.schema_ids for each in kept))
    return [*older, Major(contract, topic, ids), *newer]


def _keeps_schema(before: Entry, after: Entry, name: str) -> bool:
    with suppress(RefusalError):  # A version that no longer judges must not stop the topic.
        if (old := before.contract.topic(name)) and (new := after.contract.topic(name)):
            return same_wire_shape(old, new)
    return before.schema_ids[name] == after.schema_ids.get(name)
