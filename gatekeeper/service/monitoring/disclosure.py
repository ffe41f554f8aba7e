"""What the status page, the metrics and the log may say. None has a login, so none shows a record's values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import Aggregate, Rule, Window, reveals_hidden
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.windows.emission import Verdict

_INDEX = re.compile(r"\[[0-9]+\]")
_STEP_END = re.compile(r"[.\[{]|$")
_PATH_CHARACTERS = 1_000


@dataclass(frozen=True)
class Disclosure:
    """For one topic's live majors."""

    majors: Sequence[Major]
    field_names: frozenset[str]

    @classmethod
    def of(cls, majors: Sequence[Major]) -> "Disclosure":
        fields = {show_path(field.path) for major in majors for it in major.topic.objects for field in it.record.walk()}
        return cls(majors, frozenset(fields | {rule.field_name for major in majors for rule in major.topic.rules}))

    def field(self, violation: RuleViolation) -> str:
        """The nearest field that the contract names. The rest of a path is the producer's text, such as a JSON key."""
        path = _INDEX.sub("[]", violation.field[:_PATH_CHARACTERS])
        prefixes = (path[: end.start()] for end in _STEP_END.finditer(path))
        return max(self.field_names.intersection(prefixes), key=len, default="")

    def shows_measure(self, rule: Rule) -> bool:
        """A minimum or a maximum is one record's value. An age gives away the newest time."""
        assert isinstance(rule.test, Window)
        measure = rule.test.measure
        if isinstance(measure, Aggregate) and measure.function in ("min", "max"):
            return False
        return not any(reveals_hidden(measure, each.record) for major in self.majors for each in major.topic.objects)

    def verdict(self, verdict: Verdict) -> Verdict:
        is_shown = self.shows_measure(verdict.rule) and not verdict.is_one_records
        return verdict if is_shown else replace(verdict, value=None)
