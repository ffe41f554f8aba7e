"""The windows that every partition has closed, to verdicts, under the major that was in effect for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from gatekeeper.contract.model.rules import Age, Rule, reveals_hidden
from gatekeeper.engine.rulebook import Rulebook, WindowDefinition
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, EmittedWindows, PartialAggregate
from gatekeeper.engine.windows.verdicts import Measurement, closable_until, measure_windows, resume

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
    emitted: EmittedWindows
    spent: list[WindowKey]
    """Closed windows that no verdict needs any more."""
    unfinished: bool
    """Whether more windows are closable than were judged."""

    def goes_beyond(self, emitted: EmittedWindows) -> bool:
        """Whether it passes any window. One that gets no verdict may stand before others that do."""
        return any(
            name not in emitted.positions or position.judged_until_ms > emitted.positions[name].judged_until_ms
            for name, position in self.emitted.positions.items()
        )


def emit_windows(
    rulebook: Rulebook,
    checkpoints: Mapping[int, Checkpoint],
    closed: Mapping[WindowKey, ClosedWindow],
    emitted: EmittedWindows,
    surveyed_ms: int,
) -> WindowEmission:
    """`checkpoints` holds every partition that existed at `surveyed_ms`; a later window may have more."""
    tracked = {
        name for checkpoint in checkpoints.values() for name in checkpoint.open_windows
    } | rulebook.window_definitions.keys()
    positions = {name: position for name, position in emitted.positions.items() if name in tracked}
    verdicts, unfinished = [], False
    for name, definition in rulebook.window_definitions.items():
        if (until := closable_until(definition.window, name, checkpoints.values())) is None:
            continue
        positions[name] = resume(definition.window, name, checkpoints.values(), positions.get(name))
        if positions[name].judged_until_ms >= until:
            continue
        # Windows that can't close yet are listed too, since they show where a silence ends.
        partials: dict[int, list[PartialAggregate]] = {
            start: [] for checkpoint in checkpoints.values() for start in checkpoint.open_windows[name].partials
        }
        for key in sorted(key for key in closed if key[0] == name):
            partials.setdefault(key[1], []).append(closed[key].partial)
        results, positions[name] = measure_windows(
            definition.window,
            positions[name],
            min(until, surveyed_ms),
            checkpoints.values(),
            partials,
            MAX_WINDOWS_PER_COMMIT,
        )
        unfinished |= positions[name].judged_until_ms < until
        verdicts += [verdict for result in results for verdict in _verdicts(rulebook, name, definition, result)]
    spent = [
        (name, start, partition)
        for (name, start, partition), window in closed.items()
        if (name in positions and start < positions[name].judged_until_ms)
        # A closed window can be read before the first checkpoint that has its rule.
        or (name not in tracked and partition in checkpoints and window.due_ms <= checkpoints[partition].stream_time_ms)
    ]
    return WindowEmission(verdicts, EmittedWindows(positions=positions), spent, unfinished)


def _verdicts(rulebook: Rulebook, name: str, definition: WindowDefinition, result: Measurement) -> list[Verdict]:
    measure = definition.window.measure
    index = rulebook.in_effect(result.end_ms - 1)
    if not isinstance(measure, Age) and name not in rulebook.windows[rulebook.in_effect(result.start_ms)]:
        return []
    value = None if reveals_hidden(measure, definition.record) else plain_number(result.value)
    version = rulebook.versions[index]
    return [
        Verdict(rule, version, result.start_ms, result.end_ms, value, result.passed, result.is_one_records)
        for rule in rulebook.windows[index].get(name, [])
    ]


def plain_number(value: Fraction | None) -> int | float | None:
    return None if value is None else int(value) if value.denominator == 1 else float(value)
