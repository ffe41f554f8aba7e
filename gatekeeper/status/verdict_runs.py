"""Each window rule's latest verdicts, read back from the verdicts topic, so that no restart forgets them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain, takewhile
from typing import NamedTuple

from gatekeeper.contract.model.literals import epoch_ms
from gatekeeper.controls.reports import VerdictReport
from gatekeeper.kafka.reader import TopicReader
from gatekeeper.kafka.scan import Progress, Scan, committed_span

MOST_READ = 200_000
"""Offsets, from the end of the verdicts topic."""
KEPT = 60


class VerdictRun(NamedTuple):
    latest: list[VerdictReport]
    """Oldest first."""
    failing_since_ms: int | None
    may_be_earlier: bool
    """Whether every verdict that was read has failed."""


def verdict_runs(verdicts: Iterable[VerdictReport]) -> dict[tuple[str, str], VerdictRun]:
    """By topic and rule. A verdict that was written twice counts once."""
    by_rule: dict[tuple[str, str], dict[int, VerdictReport]] = defaultdict(dict)
    for each in verdicts:
        by_rule[each.topic, each.rule][each.end_ms] = each
    runs = {}
    for key, by_end in by_rule.items():
        ordered = [by_end[end_ms] for end_ms in sorted(by_end)]
        failing = [*takewhile(lambda each: not each.passed, reversed(ordered))]
        runs[key] = VerdictRun(ordered[-KEPT:], failing[-1].start_ms if failing else None, len(failing) == len(ordered))
    return runs


def read_verdicts(reader: TopicReader, topics: Collection[str], progress: Progress) -> list[VerdictReport]:
    """The group's, for these topics. Raises KafkaException or UnavailableError."""
    name, found = reader.settings.output("verdicts"), []
    prefixes = tuple(f"{reader.settings.group}/{topic}/".encode() for topic in topics)
    numbers = reader.partitions(name)
    with reader.consumer() as consumer:
        spans = {each: committed_span(consumer, name, each)[-MOST_READ // len(numbers) :] for each in numbers}
        for batch in chain.from_iterable(Scan(consumer, name, spans, progress)):
            for key, value in zip(batch.records.keys, batch.records.values, strict=True):
                if key and value and key.startswith(prefixes):
                    with suppress(ValueError, KeyError, TypeError, AttributeError):  # Anyone may write to the topic.
                        found.append(_verdict(json.loads(value)))
    return found


def _verdict(body: dict[str, object]) -> VerdictReport:
    times = {f"{edge}_ms": epoch_ms(str(body[f"window_{edge}"])) for edge in ("start", "end")}
    return VerdictReport.model_validate({name: body[name] for name in ("topic", "rule", "value", "passed")} | times)
