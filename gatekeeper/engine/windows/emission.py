"""A topic's closable windows to verdicts, under the major that was in effect for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from gatekeeper.contract.model.rules import Age, Rule, reveals_hidden
from gatekeeper.engine.rulebook import Rulebook, WindowDefinition
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, EmittedWindows, PartialAggregate
from gatekeeper.engine.windows.verdicts import Measurement, closable_until, close_windows, resume

MAX_WINDOWS_PER_COMMIT = 5_000

WindowKey = tuple[str, int, int]
"""A rule signature, a window start and a partition."""


@dataclass(frozen=True)
class Verdict:
    rule: Rule
    version: str
    start_ms: int
    end_ms: int
    value: int | float | None
    passed: bool
    is_one_records: bool = False
    """Whether the value is a single record's own."""


@dataclass(frozen=True)
class WindowEmission:
    verdicts: list[Verdict]
    ledger: EmittedWindows
    spent: list[WindowKey]
    """Shares that no verdict needs any more."""
    unfinished: bool
    """Whether more windows are closable than were judged."""

    def goes_beyond(self, ledger: EmittedWindows) -> bool:
        """Whether it passes any window. One that gets no verdict may stand before others that do."""
        return any(
            name not in ledger.marks or mark.judged_until_ms > ledger.marks[name].judged_until_ms
            for name, mark in self.ledger.marks.items()
        )


def close(
    rulebook: Rulebook,
    cursors: Mapping[int, Checkpoint],
    sealed: Mapping[WindowKey, ClosedWindow],
    ledger: EmittedWindows,
    surveyed_ms: int,
) -> WindowEmission:
    """`cursors` holds every partition that existed at `surveyed_ms`; a later window may have more."""
    tracked = {name for cursor in cursors.values() for name in cursor.tracks} | rulebook.watches.keys()
    marks = {name: mark for name, mark in ledger.marks.items() if name in tracked}
    verdicts, unfinished = [], False
    for name, watch in rulebook.watches.items():
        if (until := closable_until(watch.window, name, cursors.values())) is None:
            continue
        marks[name] = resume(watch.window, name, cursors.values(), marks.get(name))
        if marks[name].judged_until_ms >= until:
            continue
        # Windows that can't close yet are listed too, since they show where a silence ends.
        tallies: dict[int, list[PartialAggregate]] = {
            start: [] for cursor in cursors.values() for start in cursor.tracks[name].open
        }
        for key in sorted(key for key in sealed if key[0] == name):
            tallies.setdefault(key[1], []).append(sealed[key].tally)
        results, marks[name] = close_windows(
            watch.window,
            marks[name],
            min(until, surveyed_ms),
            cursors.values(),
            tallies,
            MAX_WINDOWS_PER_COMMIT,
        )
        unfinished |= marks[name].judged_until_ms < until
        verdicts += [verdict for result in results for verdict in _verdicts(rulebook, name, watch, result)]
    spent = [
        (name, start, partition)
        for (name, start, partition), share in sealed.items()
        if (name in marks and start < marks[name].judged_until_ms)
        # A share can be read before the cursor that first tracks its rule.
        or (name not in tracked and partition in cursors and share.due_ms <= cursors[partition].progress_ms)
    ]
    return WindowEmission(verdicts, EmittedWindows(marks=marks), spent, unfinished)


def _verdicts(rulebook: Rulebook, name: str, watch: WindowDefinition, result: Measurement) -> list[Verdict]:
    measure = watch.window.measure
    index = rulebook.in_effect(result.end_ms - 1)
    if not isinstance(measure, Age) and name not in rulebook.windows[rulebook.in_effect(result.start_ms)]:
        return []
    value = None if reveals_hidden(measure, watch.record) else _number(result.value)
    version = str(rulebook.majors[index].contract.version)
    return [
        Verdict(rule, version, result.start_ms, result.end_ms, value, result.passed, result.is_one_records)
        for rule in rulebook.windows[index].get(name, [])
    ]


def _number(value: Fraction | None) -> int | float | None:
    return None if value is None else int(value) if value.denominator == 1 else float(value)
