"""Rules that a sample supports, each with its evidence. None of them can reject a record."""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gatekeeper.contract.model.fields import INTEGERS, NUMBERS, REPEATED_STEPS, Field, Kind, is_repeated, show_path
from gatekeeper.contract.odcs.fields.personal import RESTRICTED
from gatekeeper.importers.draft import Element, Remarked, classify, wire_name
from gatekeeper.importers.live import heuristics
from gatekeeper.importers.live.profile import Profile

MIN_VALUES = 30
_MIN_UNIQUE_VALUES = 100
_MAX_LISTED = 12
_MIN_SIGHTINGS = 3
# Beyond this an integer is likelier a time or an id than an amount.
_MAX_QUANTITY = 10**9
_MAX_SQL_SCALE = 18
_SQL_NAME = re.compile(r"[\w -]+")


@dataclass
class Proposer:
    profile: Profile
    is_changelog: bool
    left_out: list[str] = field(default_factory=list)
    ids: set[str] = field(default_factory=set)

    def annotated(self, element: Element, field: Field) -> Element:
        """A copy of the field's element, with proposals at every depth."""
        element = copy(element)  # One element may stand for every use of a named type.
        if field.type.kind is Kind.RECORD and "properties" in element:
            element["properties"] = [
                self.annotated(each, child) if (child := field.by_name.get(wire_name(each))) else each
                for each in element["properties"]
            ]
        elif field.children and "items" in element:
            element["items"] = self.annotated(element["items"], field.children[-1])
        elif field.children and "value" in element.get("map", ()):
            element["map"] = element["map"] | {"value": self.annotated(element["map"]["value"], field.children[-1])}
        if field.hidden and field.path and field.path[-1] not in REPEATED_STEPS:
            classify(element, RESTRICTED)  # As a registered version does.
        if field.path and (rules := list(self._rules(field, element))):
            element["quality"] = [*element.get("quality", ()), *rules]
        return element

    def _rules(self, field: Field, element: Element) -> Iterator[Remarked]:
        """None that says less than the schema has stated already."""
        column = self.profile.column(field.path)
        present = column.drop_nulls("value")
        values = present.get_column("value")
        if len(values) < MIN_VALUES or field.path == self.profile.topic.event_type_field:
            return
        among = f"{len(values):,} {'values' if is_repeated(field.path) else 'records'}"
        if not (field.required or element.get("primaryKey")) and len(values) == len(column):
            yield self._rule(field, "never_null", f"no null in {among}", metric="nullValues")
        if self._is_key(field, values):
            yield self._rule(field, "unique", f"no repeat in {among}", metric="duplicateValues")
        if field.hidden or heuristics.names_personal(field.path):
            return
        if "enum" not in element and (counts := _few_values(field, values)):
            evidence = f"only these in {among}; the rarest came {min(counts.values()):,} times"
            listed = {"validValues": sorted(counts)}
            yield self._rule(field, "known_values", evidence, metric="invalidValues", arguments=listed)
        bounds = [each for each in element.get("logicalTypeOptions", ()) if each.lower().endswith("imum")]
        if len(bounds) < 2 and _is_quantity(field, present):
            yield from self._range(field, values, among)

    def _is_key(self, field: Field, values: pl.Series) -> bool:
        """On a changelog an update repeats the key, and every field that it leaves as it was."""
        if self.is_changelog or is_repeated(field.path) or field.type.kind not in INTEGERS | {Kind.STRING}:
            return False
        identifies = field.type.uuid or heuristics.names_identifier(field.path)
        return identifies and values.n_unique() == len(values) >= _MIN_UNIQUE_VALUES

    def _range(self, field: Field, values: pl.Series, among: str) -> Iterator[Remarked]:
        least, most = values.sort().gather([0, -1])
        low = 0 if least >= 0 else -_headroom(-least, values == least)
        high = _headroom(most, values == most) if most > 0 else 0
        evidence = f"from {least:,.10g} to {most:,.10g} in {among}"
        if is_repeated(field.path):
            self.left_out.append(
                f"A range for {show_path(field.path)} ({evidence}): inside an array or a map it can't be a warning. "
                "To enforce one, set minimum and maximum under its logicalTypeOptions."
            )
        elif field.type.scale <= _MAX_SQL_SCALE and all(map(_SQL_NAME.fullmatch, field.path)):
            query = f"SELECT COUNT(*) FROM {{object}} WHERE {{property}} NOT BETWEEN {low} AND {high}"
            yield self._rule(field, "in_range", evidence, type="sql", query=query, dimension="accuracy")

    def _rule(self, field: Field, kind: str, evidence: str, **test: Any) -> Remarked:
        return Remarked({"id": self.new_id(field, kind), **test, "mustBe": 0, "severity": "warning"}, evidence)

    def new_id(self, field: Field, kind: str, prefix: str = "") -> str:
        """In the letters that the standard allows."""
        steps = ["item" if step in REPEATED_STEPS else step for step in field.path[-1:]]
        steps[:0] = [step for step in field.path[:-1] if step not in REPEATED_STEPS]
        name = stem = re.sub(r"[^A-Za-z0-9_-]+", "_", "_".join([prefix, *steps, kind])).lstrip("_-")
        number = 1
        while name in self.ids:
            name = f"{stem}_{(number := number + 1)}"
        self.ids.add(name)
        return name


def _few_values(field: Field, values: pl.Series) -> dict[str, int]:
    """Empty unless each was seen several times: a rare value suggests others that were not seen at all."""
    if (
        field.type.kind is not Kind.STRING
        or field.type.uuid
        or field.type.json
        or heuristics.names_identifier(field.path)
    ):
        return {}
    if values.n_unique() > min(_MAX_LISTED, len(values) // 10):
        return {}
    counts: dict[str, int] = dict(values.value_counts().iter_rows())
    is_closed = min(counts.values()) >= _MIN_SIGHTINGS
    return counts if is_closed and all(heuristics.is_code(each, field.path) for each in counts) else {}


def _is_quantity(field: Field, column: pl.DataFrame) -> bool:
    """Not an id, a time or a counter, any of which outgrows every range."""
    if field.type.kind not in NUMBERS or not field.type.comparable or heuristics.names_no_quantity(field.path):
        return False
    values = column.get_column("value")
    if not values.is_between(-_MAX_QUANTITY, _MAX_QUANTITY).all() or values.n_unique() == 1:
        return False
    if field.type.kind in INTEGERS and values.n_unique() == len(values):
        return False
    steps = column.select(pl.col("value").diff().over("partition")).to_series()
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return 20 * min(rises, falls) > max(rises, falls)


def _headroom(extreme: float, reached: pl.Series) -> int:
    """A whole number that many values reach is a cap. Any other extreme gets room, up to a round number."""
    if extreme == int(extreme) and reached.sum() >= max(5, len(reached) // 100):
        return int(extreme)
    return next(bound for power in range(11) for step in (1, 2, 5) if (bound := step * int(10**power)) >= 1.5 * extreme)
