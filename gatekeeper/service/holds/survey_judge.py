"""Judges the records that a survey reads. It has no state, so it finds no duplicates."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from cachetools import LRUCache

from gatekeeper.config import ALL_DENIED
from gatekeeper.controls.stored import Hold
from gatekeeper.engine.floods.criteria import Blame, Blamer, Criterion
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.record_keys import key_schemas
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import missing_schema, named_schemas
from gatekeeper.registry.client import RegistryError
from gatekeeper.registry.resolver import SchemaResolver

_MOST_LOOKUPS = 10
_REGISTRY_REST_SECONDS = 30.0


class GuardTerms(NamedTuple):
    """When any of these changes, all that has been learned of a topic's rejections is void."""

    rulebook: Rulebook
    criteria: list[Criterion]
    last_hold: Hold | None
    """Lifted, or else accepted."""
    waived_until: Mapping[str, int]
    """By rule, when its last waiver ends or has ended."""
    partitions: int


class SurveyJudge:
    def __init__(
        self, terms: GuardTerms, criterion: Criterion, resolver: SchemaResolver, now_ms: Callable[[], int]
    ) -> None:
        self._rulebook = terms.rulebook.limited_to(terms.rulebook.majors)
        self._blamer = Blamer(criterion, self._rulebook)
        self._rejudged_until = terms.last_hold.rejudged_until if terms.last_hold else {}
        self._waived_until, self._resolver, self._now_ms = terms.waived_until, resolver, now_ms
        self._writers = LRUCache[SchemaRef, WriterSchema](1_000)
        self._lookups_left = 0
        self._registry_due = 0.0

    def begin_survey(self) -> None:
        self._lookups_left = _MOST_LOOKUPS

    def blames(self, batch: PartitionBatch, given: Writers, anchor: int) -> dict[int, Blame]:
        """By offset. The records before `anchor` have been committed."""
        records, now_ms = batch.records, self._now_ms()
        of_keys = key_schemas(self._rulebook.topics, records)
        named = named_schemas([*records.schemas, *of_keys])
        unknown = Counter(each for each in (*records.schemas, *of_keys) if each in named and each not in given)
        unanswered = self._look_up([each for each, _ in unknown.most_common() if each not in self._writers])
        writers = {each: given.get(each) or self._writers.get(each) or missing_schema(each) for each in named}
        rejudged = range(bisect_left(records.offsets, self._rejudged_until.get(batch.partition, 0)))
        screening = screen(self._rulebook, records, writers, now_ms, rejudged=[rejudged])
        screening.explain()
        blames = self._blamer.blames(records, screening.violations_in(slice(0, len(records))), writers, now_ms)
        return {
            records.offsets[row]: each
            for row, each in blames.items()
            if unanswered.isdisjoint([records.schemas[row], *of_keys[row : row + 1]])
            and not (records.offsets[row] < anchor and self._was_waived(each, records.timestamps[row]))
        }

    def _was_waived(self, blame: Blame, time_ms: int) -> bool:
        return all(rule in self._waived_until and time_ms < self._waived_until[rule] for rule in blame.rules)

    def _look_up(self, schemas: list[SchemaRef]) -> set[SchemaRef]:
        """Returns those that the registry can't say of. Garbage can name any id, so the rare ones count as missing."""
        if time.monotonic() < self._registry_due:
            return set(schemas)
        asked = schemas[: self._lookups_left]
        self._lookups_left -= len(asked)
        try:
            answers = self._resolver.resolve(asked, [ALL_DENIED]) if asked else {}
        except RegistryError:
            self._registry_due = time.monotonic() + _REGISTRY_REST_SECONDS
            return set(schemas)
        self._writers.update({each: answer or missing_schema(each) for each, answer in answers.items()})
        return set()
