"""One topic's records judged. Nothing given is changed: the caller applies the result after its commit."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from gatekeeper.engine.duplicates.detect import Entries, KeyColumn, find_duplicates
from gatekeeper.engine.duplicates.store import DuplicateStore, StoreChange
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.screening import Label, Screening, Writers, label
from gatekeeper.engine.windows import aggregation
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow
from gatekeeper.engine.windows.timeline import REJECTED, UNKNOWN, Timeline
from gatekeeper.formats.records import Records, bodies

_NEVER = 2**62
_TOO_LARGE = RuleViolation("too-large", "", "the record is too large for its output topic")


@dataclass(frozen=True)
class Run:
    """One partition's next records, with its state."""

    records: Records
    next_offset: int
    cursor: Checkpoint
    memories: Mapping[str, DuplicateStore] = field(default_factory=dict)
    quiet_ms: int = UNKNOWN
    """When the partition was last known to hold nothing before these records."""
    key_room: int = _NEVER
    """How many keys each memory may hold."""
    first_is_oversized: bool = False
    """Whether the valid topic has refused the first record for its size."""


class Rejection(NamedTuple):
    row: int
    violations: list[RuleViolation]
    version: str


@dataclass(frozen=True)
class PartitionResult:
    """What became of one run."""

    outcomes: list[int]
    rejections: list[Rejection]
    cursor: Checkpoint
    sealed: dict[tuple[str, int], ClosedWindow]
    memories: dict[str, StoreChange]
    late: int
    future: int


@dataclass(frozen=True)
class BatchResult:
    outcomes: list[PartitionResult]
    violations: Counter[Label]


def judge(rulebook: Rulebook, runs: Sequence[Run], writers: Writers, now_ms: int) -> BatchResult:
    """`writers` must hold every schema that the records name."""
    records = runs[0].records if len(runs) == 1 else bodies([run.records for run in runs])
    screening = Screening(rulebook, records, writers, now_ms)
    starts = list(accumulate((len(run.records) for run in runs), initial=0))
    spans = [slice(start, start + len(run.records)) for start, run in zip(starts, runs, strict=False)]
    timelines, new_keys = [], []
    for run, span in zip(runs, spans, strict=True):
        if run.first_is_oversized and screening.outcomes[span.start] != REJECTED:
            screening.reject(span.start, [_TOO_LARGE])
        timelines.append(aggregation.follow(rulebook, run.cursor, run.records, run.quiet_ms, now_ms))
        new_keys.append(_find_repeats(screening, run, span, timelines[-1], now_ms))
    screening.explain()
    outcomes = [
        _outcome(rulebook, screening, run, span, timeline, added, now_ms)
        for run, span, timeline, added in zip(runs, spans, timelines, new_keys, strict=True)
    ]
    return BatchResult(outcomes, screening.counts)


def forgets_keys(rulebook: Rulebook, memories: Mapping[str, DuplicateStore], progress_ms: int) -> bool:
    return any(memory.has_expired(_expired_before(rulebook, name, progress_ms)) for name, memory in memories.items())


def _expired_before(rulebook: Rulebook, key_name: str, progress_ms: int) -> int:
    return progress_ms - rulebook.horizons[key_name] if key_name in rulebook.horizons else _NEVER


def _find_repeats(screening: Screening, run: Run, span: slice, timeline: Timeline, now_ms: int) -> dict[str, Entries]:
    if not screening.keys:
        return {}
    added: dict[str, Entries] = {name: {} for _, name in screening.keys}
    columns = [
        KeyColumn(
            values[span],
            key.horizon_ms,
            any(rule.blocks for rule in key.rules),
            run.memories[key.name].index if key.name in run.memories else {},
            added[key.name],
        )
        for key, values in screening.keys.values()
    ]
    outcomes, offsets = screening.outcomes[span], run.records.offsets
    find_duplicates(columns, offsets, timeline, outcomes, bisect_left(offsets, run.cursor.next_offset), now_ms)
    screening.outcomes[span] = outcomes
    for ((major, _), (key, _)), column in zip(screening.keys.items(), columns, strict=True):
        for position, first_offset in column.repeats.items():
            row = span.start + position
            for signature in key.signatures:
                screening.contributions[signature][row] = 1
            for rule in key.rules:
                screening.counts[label(rule)] += 1
                if outcomes[position] == REJECTED:
                    message = f"must be unique, but repeats the record at offset {first_offset}"
                    screening.violations[row].append(RuleViolation(rule.id, key.name, message))
                    screening.judges[row] = major
    return added


def _outcome(
    rulebook: Rulebook,
    screening: Screening,
    run: Run,
    span: slice,
    timeline: Timeline,
    added: dict[str, Entries],
    now_ms: int,
) -> PartitionResult:
    outcomes, offsets = screening.outcomes[span], run.records.offsets
    cursor = aggregation.with_gap_closed(run.cursor, offsets, timeline, run.quiet_ms)
    for offset in run.records.replayed_offsets:
        timeline.times[bisect_left(offsets, offset)] = UNKNOWN
    contributions = {name: values[span] for name, values in screening.contributions.items()}
    advance = aggregation.advance(rulebook, cursor, timeline, outcomes, contributions, now_ms)
    versions = [str(major.contract.version) for major in rulebook.majors] or [""]
    in_effect = rulebook.in_effect(now_ms) if rulebook.majors else 0
    rejected = sorted(row for row in screening.violations if span.start <= row < span.stop)
    return PartitionResult(
        outcomes=outcomes,
        rejections=[
            Rejection(row - span.start, screening.violations[row], versions[screening.judges.get(row, in_effect)])
            for row in rejected
        ],
        cursor=advance.cursor.model_copy(update={"next_offset": max(run.next_offset, cursor.next_offset)}),
        sealed=advance.sealed,
        memories={
            name: run.memories.get(name, DuplicateStore()).change(
                added.get(name, {}), _expired_before(rulebook, name, timeline.progress), run.key_room
            )
            for name in added.keys() | run.memories.keys()
        },
        late=timeline.late,
        future=max(timeline.ahead, advance.future_values),
    )
