"""A topic's dead letters, read as the `dlq` commands read them. Nothing here reveals a classified value."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from gatekeeper.clock import now_ms
from gatekeeper.console.bars import BARS, bar_starts
from gatekeeper.console.sources import Sources, as_bar
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.rules import Check, Never
from gatekeeper.dlq.context import known_receipts
from gatekeeper.dlq.display import displayed, displayed_state, schemas_to_show
from gatekeeper.dlq.privacy import Privacy
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.search import SHORT_WAITS, SMALL_FETCHES, NewestSearch
from gatekeeper.dlq.selection import Filter, Group, by_rule
from gatekeeper.dlq.states import LetterState, Receipts, state_of
from gatekeeper.formats.protocol import HIDDEN
from gatekeeper.kafka.dead_letters import LetterOutline
from gatekeeper.kafka.scan import Progress
from gatekeeper.registry.lookup import ContractLookup

LISTED = 25
MOST_LINES = 2_000
_STEPS_MS = (1_000, 5_000, 15_000, 60_000, 300_000, 900_000, 3_600_000, 21_600_000, 86_400_000, 604_800_000)


@dataclass
class LetterSummary:
    total: Counter[LetterState]
    groups: list[Group]
    starts: range
    counts: list[int]
    """For each of `starts`."""
    newest: list[tuple[LetterOutline, LetterState]]
    knows_states: bool
    notes: list[str] = field(default_factory=list)


class RecordLine(NamedTuple):
    depth: int
    name: str
    value: str
    is_hidden: bool
    is_offending: bool


class ShownLetter(NamedTuple):
    letter: dict[str, Any]
    lines: list[RecordLine]
    is_guarded: bool


def summarise(known: Sources, topic: str, wanted: Filter, progress: Progress) -> LetterSummary:
    """As `dlq list` does, in one reading."""
    reader, notes = _reader(known, topic), list[str]()
    reader.require_dlq()
    receipts = known_receipts(reader, as_bar(progress), notes.append, are_needed=bool(wanted.state))
    seconds, newest = Counter[int](), list[LetterOutline]()

    def noted(batches: Iterable[list[LetterOutline]]) -> Iterator[list[LetterOutline]]:
        for letters in batches:
            seconds.update(each.rejected_ms // 1000 for each in letters)
            newest[:] = sorted([*newest, *letters], key=lambda each: (-each.rejected_ms, -each.offset))[:LISTED]
            yield letters

    states: Receipts = receipts or {}
    total, groups = by_rule(noted(reader.outlines(replace(wanted, receipts=states), progress)), states)
    starts = _starts(wanted.since_ms or min(seconds, default=0) * 1000, min(wanted.until_ms or now_ms(), now_ms()))
    counts = [0] * BARS
    for second, count in seconds.items():
        counts[min(max((second * 1000 - starts.start) // starts.step, 0), BARS - 1)] += count
    listed = [(each, state_of(each, states)) for each in newest]
    return LetterSummary(total, groups, starts, counts, listed, receipts is not None, notes)


def show_letter(known: Sources, topic: str, wanted: Filter, progress: Progress) -> list[ShownLetter]:
    """As `dlq show` does. Empty if there is none."""
    lookup = ContractLookup(known.settings.connect_registry(), topic, known.histories())
    registered, reader = lookup.versions(), _reader(known, topic)
    privacy = Privacy(registered and [*registered, *known.classified_in_files(topic)], reveal=False)
    receipts = known_receipts(reader, as_bar(progress), lambda _: None, are_needed=False)
    spot_clients = known.settings.with_kafka_defaults(SMALL_FETCHES).connect_kafka()
    letters = [*map(reader.fetched, NewestSearch(reader, wanted, 1, progress).run(spot_clients))]
    writers, found = lookup.writers(schemas_to_show(letters, privacy)), []
    for letter in letters:
        shown = displayed(letter, writers, privacy) | displayed_state(letter, receipts)
        offending = offending_fields(shown["violations"], privacy.judge(letter.version))
        lines = [] if shown["undecodable"] else record_lines(shown["value"], offending)
        found.append(ShownLetter(shown, lines, privacy.is_guarded))
    return found


def offending_fields(violations: Iterable[dict[str, str]], judge: Topic | None) -> list[str]:
    """A rule in SQL, or on several fields, is broken by all that it reads."""
    fields, rules = list[str](), {rule.id: rule.test for rule in judge.rules} if judge else {}
    for violation in violations:
        test = rules.get(violation["rule"])
        if test and (not isinstance(test, Check) or isinstance(test.conditions[0], Never)):
            fields += map(show_path, test.reads)
        else:
            fields.append(violation["field"])
    return [*filter(None, fields)]


def record_lines(value: object, offending: Iterable[str]) -> list[RecordLine]:
    """One more than MOST_LINES, if it has that many. A map's entries are marked through the map, as keys are data."""
    names = [re.escape(each.partition("{")[0]).replace(r"\[\]", r"\[\d+\]") for each in offending]
    # Debezium's row is inside its envelope.
    is_change_event = isinstance(value, dict) and value.keys() >= {"op", "after"}
    marked = re.compile(r"(after\.)?" * is_change_event + f"({'|'.join(names) or '(?!)'})")

    def lines(container: object, path: str, depth: int) -> Iterator[RecordLine]:
        is_list = isinstance(container, list)
        for key, inner in enumerate(container) if isinstance(container, list) else dict(container).items():  # type: ignore[call-overload]
            name = f"[{key}]" if is_list else str(key)
            place = (path + name if is_list else f"{path}.{name}").removeprefix(".")
            has_parts = isinstance(inner, list | dict) and bool(inner)
            text = "" if has_parts else HIDDEN if inner == HIDDEN else json.dumps(inner, ensure_ascii=False)
            yield RecordLine(depth, name, text, inner == HIDDEN, bool(marked.fullmatch(place)))
            if has_parts:
                yield from lines(inner, place, depth + 1)

    return [*islice(lines(value if isinstance(value, list | dict) else {"value": value}, "", 0), MOST_LINES + 1)]


def _reader(known: Sources, topic: str) -> DeadLetterReader:
    settings = known.settings.with_kafka_defaults(SHORT_WAITS)
    return DeadLetterReader(settings.connect_kafka(), settings, topic)


def _starts(first_ms: int, last_ms: int) -> range:
    needed = (last_ms - first_ms) // (BARS - 1) + 1
    return bar_starts(last_ms, next((each for each in _STEPS_MS if each >= needed), needed))
