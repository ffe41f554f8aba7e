"""One kind of rule as a form: from what is typed to the words of `add-rule`, and back."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from string import Template

from gatekeeper.console.builder.inputs import FormInput, as_duration, as_name, as_number
from gatekeeper.console.builder.kinds import RuleKind, kinds_for
from gatekeeper.console.wording import COMPARISONS
from gatekeeper.contract.model.rules import PASSING_SEVERITIES, Operator
from gatekeeper.edit.rule_entries import placeholders
from gatekeeper.edit.statements import Statement
from gatekeeper.edit.subject import RuleSubject
from gatekeeper.errors import UsageError
from gatekeeper.service.monitoring.page_text import visible

Typed = dict[str, str]
"""By input."""

LABELS_ONLY = RuleKind("labels", "", "Severity and description", "What it demands can be changed only in the YAML.")

_LABELLED = ("quality", "slaProperties")
_WINDOW = "gatekeeper.window"
_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_ID = FormInput("id", "Name", parse=as_name, hint="Alerts and dead letters call the rule by it.")
_DESCRIPTION = FormInput("description", "Why it matters", "textarea")


class FormError(Exception):
    def __init__(self, problems: Mapping[str, str]) -> None:
        self.problems = problems
        """By input. Under "" for the form as a whole."""


class RuleForm:
    def __init__(self, kind: RuleKind, subject: RuleSubject, statement: Statement | None = None) -> None:
        self.kind, self.subject, self.statement = kind, subject, statement
        self._old = statement.words if statement else {}
        self.main = [*kind.inputs, *(_window_limit() if kind.scope == "window" else ())]
        self.severity = [] if kind.scope in ("option", "freshness") else [self._severity()]
        self.tolerance = _tolerance() if kind.scope == "record" and kind is not LABELS_ONLY else []
        # A flag or an option has no room for them, and to move it for their sake could change the schema.
        has_labels = kind.scope not in ("option", "reference") and (not statement or statement.key in _LABELLED)
        self.labels = [_ID, _DESCRIPTION] if has_labels else []
        self.inputs = [*self.main, *self.severity, *self.tolerance, *self.labels]

    @classmethod
    def editing(cls, subject: RuleSubject, statement: Statement) -> "RuleForm | None":
        """The first that can hold all that the statement says."""
        kinds = [*kinds_for(subject.field, subject.object.record), *[LABELS_ONLY] * (statement.key == "quality")]
        for form in (cls(kind, subject, statement) for kind in kinds if statement.words or kind is LABELS_ONLY):
            with suppress(ValueError, FormError, UsageError):
                words = form.words(form.first_values())
                if form.kind is not LABELS_ONLY:
                    subject.entries(words)
                return form
        return None

    def first_values(self) -> Typed:
        """Raises ValueError if the rule that it edits is not of this kind."""
        if not self.statement:
            return {each.name: each.default for each in self.inputs}
        stated = self._stated()
        return {each.name: each.shown(stated[each.name]) for each in self.inputs}

    def _stated(self) -> dict[str, str]:
        """The old words, by input."""
        words = dict(self._old)
        if any(words.pop(key, None) != text for key, text in self.kind.fixed.items()):
            raise ValueError(self.kind.name)
        if self.kind.query:
            words |= self._query_parts(words.pop("query", ""))
        if self.kind is not LABELS_ONLY and (operator := next((each for each in Operator if each in words), None)):
            limit = words.pop(operator)
            if self.kind.scope == "window" or (operator, limit) != (Operator.EQUAL, "0"):
                words |= {"operator": operator, "limit": limit}
        for flag, bound in _EXCLUSIVE.items():
            if flag in words and words.setdefault(bound, words[flag]) != words[flag]:
                raise ValueError(flag)
        if words.keys() - {each.name for each in self.inputs} and self.kind is not LABELS_ONLY:
            raise ValueError(self.kind.name)
        unstated = {"severity": "error", "unit": "rows"}
        return {each.name: words.get(each.name) or unstated.get(each.name, "") for each in self.inputs}

    def words(self, typed: Typed) -> dict[str, str]:
        """Raises FormError."""
        found, problems, stated = {}, {}, self._stated() if self.statement else {}
        for each in self.inputs:
            text, old = typed.get(each.name, ""), stated.get(each.name)
            text = text.strip().removesuffix("%") if each.name == "limit" and typed.get("unit") == "percent" else text
            try:
                # What was left alone stays as it is written, even where the page had to show it otherwise.
                is_untouched = old and visible(text) == visible(each.shown(old))
                found[each.name] = old if old and is_untouched else each.read(text, self.subject.field)
            except ValueError as fault:
                problems[each.name] = str(fault)
        if problems := problems or self._lacks(found):
            raise FormError(problems)
        for flag, bound in _EXCLUSIVE.items():
            if found.pop(flag, ""):
                found[flag] = found.pop(bound)
        if self.kind.query:
            parts = {each.name: found.pop(each.name) for each in self.kind.inputs}
            found["query"] = Template(self.kind.query).substitute(self._placeholders | parts)
        if operator := found.pop("operator", ""):
            found[operator] = found.pop("limit")
        elif self.tolerance and self._old.get(Operator.EQUAL) == "0":
            found[Operator.EQUAL] = "0"
        # A default is written only where it was before.
        if "unit" not in self._old and (not operator or found.get("unit") == "rows"):
            found.pop("unit", None)
        if "severity" not in self._old and found.get("severity") == "error":
            del found["severity"]
        return dict(self.kind.fixed) | {key: text for key, text in found.items() if text}

    def blaming(self, message: str) -> FormError:
        """For a fault that only the edit itself finds: beside the input that it names, or else the first."""
        message = re.sub(r"^the edit would cause the error \w+: ", "", message)
        named = (each.name for each in self.inputs if re.search(rf"\b{each.name}=|^{each.name}\b", message))
        is_about_id = re.match(r"the rule \S+ already exists", message)
        first = "id" if is_about_id else self.main[0].name if self.main else ""
        return FormError({next(named, first): message})

    def _lacks(self, found: Typed) -> dict[str, str]:
        own = [each.name for each in self.kind.inputs if each.control != "checkbox"]
        if not self.kind.fixed and own and not any(found[name] for name in own):
            return {own[0]: "Give at least one of the two limits."}
        for flag, bound in _EXCLUSIVE.items():
            if found.get(flag) and not found[bound]:
                return {bound: "Give the value that is not allowed, or clear the box below."}
        if found.get("limit") and found.get("unit") == "percent" and _can_never_fail(found):
            return {"limit": "No share is above 100 percent, so this rule could never fail."}
        if bool(found.get("operator")) != bool(found.get("limit")):
            return {"limit": "Fill this in."} if found["operator"] else {"operator": "Choose how the limit applies."}
        return {}

    def _severity(self) -> FormInput:
        is_window = self.kind.scope == "window"
        choices = {
            "error": "Error: a failed window alerts as an error" if is_window else "Error: reject the record",
            "warning": "Warning: it alerts as a warning" if is_window else "Warning: count it, and let it pass",
        }
        if (own := self._old.get("severity", "error")) not in choices:
            like = "a warning" if own.lower() in PASSING_SEVERITIES else "an error"
            choices[own] = f"{own}, as it is now: acts as {like}"
        return FormInput("severity", "Severity", "select", choices=choices, is_required=True, default="error")

    @property
    def _placeholders(self) -> dict[str, str]:
        return dict(zip(("table", "column"), placeholders(odcs_3_0=self.subject.is_odcs_3_0), strict=True))

    def _query_parts(self, query: str) -> dict[str, str]:
        groups = {each.name: f"(?P<{each.name}>.+?)" for each in self.kind.inputs}
        groups |= {name: re.escape(text) for name, text in self._placeholders.items()}
        pattern = re.sub(r"\\\$(\w+)", lambda found: groups[found[1]], re.escape(self.kind.query))
        if not (found := re.fullmatch(pattern, query, re.DOTALL)):
            raise ValueError(query)
        return found.groupdict()


def _can_never_fail(share: Typed) -> bool:
    limit = float(share["limit"])
    return limit >= 100 if share["operator"] == Operator.AT_MOST else limit > 100


def _window_limit() -> list[FormInput]:
    choices = {str(each): word for each, word in COMPARISONS.items() if "Between" not in each}
    return [
        FormInput("operator", "It must be", "select", choices=choices, is_required=True, default=Operator.ABOVE),
        FormInput("limit", "Limit", "number", as_number, is_required=True),
        FormInput(_WINDOW, "In each window of", parse=as_duration, hint="Such as 5min. Empty for the contract's own."),
    ]


def _tolerance() -> list[FormInput]:
    choices = {"": "None", str(Operator.BELOW): "Fewer than", str(Operator.AT_MOST): "At most"}
    hint = "If some may, no record is rejected: each time window passes or fails."
    _, limit, window = _window_limit()
    return [
        FormInput("operator", "How many records may break it?", "select", hint=hint, choices=choices),
        replace(limit, is_required=False),
        FormInput("unit", "Counted in", "select", choices={"percent": "Percent", "rows": "Records"}, default="percent"),
        window,
    ]
