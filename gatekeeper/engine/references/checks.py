"""The references among one plan's rules."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.rules import Rule
from gatekeeper.engine.references.orphans import Orphan, Parents, ParentsByTarget, unmatched
from gatekeeper.engine.references.values import key_values
from gatekeeper.engine.rules.unavailable import is_unavailable


@dataclass
class ReferenceResult:
    failures: list[tuple[Rule, list[int]]] = field(default_factory=list)
    """The record rules that failed, and at which positions of the frame."""
    contributions: dict[str, dict[int, float]] = field(default_factory=dict)
    """By window rule signature and position: 1 for an orphan, and NaN, which voids the window, if it is unverified."""
    orphans: list[Orphan] = field(default_factory=list)
    unverified: Counter[str] = field(default_factory=Counter)
    """Records, by rule id."""


class ReferenceChecks:
    def __init__(
        self, record: Field, rules: Iterable[Rule], windows: Mapping[str, Rule], *, has_placeholders: bool
    ) -> None:
        named = [*(("", rule) for rule in rules if rule.test is rule.foreign_key), *windows.items()]
        self.reads: set[Path] = set()
        self._checks = []
        for signature, rule in named:
            if key := rule.foreign_key:
                unavailable, more = is_unavailable(record, key.reads if has_placeholders else ())
                self._checks.append((signature, rule, key, [*map(record.at, key.reads)], unavailable))
                self.reads.update(key.reads, more)

    def run(
        self, frame: pl.DataFrame, rows: list[int], timestamps: Sequence[int], parents: ParentsByTarget | None
    ) -> ReferenceResult:
        result = ReferenceResult()
        for signature, rule, key, fields, unavailable in self._checks if parents is not None else ():
            assert key.target  # A registered reference without one is only written.
            own = (parents or {}).get(key.target, Parents())
            orphans, unverified = unmatched(key_values(frame, fields, unavailable), own, rows, timestamps)
            found = (Orphan(rows[position], key.target, key.grace_ms, digest) for position, digest in orphans.items())
            result.orphans += map(Orphan.only_counted, found) if rule.is_waived else found
            result.unverified[rule.id] += len(unverified)
            if signature:
                result.contributions[signature] = dict.fromkeys(orphans, 1) | dict.fromkeys(unverified, math.nan)
            elif orphans:
                result.failures.append((rule, [*orphans]))
        return result
