"""The kinds of rule that the builder offers, and the fields that each fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from gatekeeper.console.builder.inputs import (
    FormInput,
    as_choices,
    as_count,
    as_duration,
    as_number,
    as_typed,
    as_value,
    as_values,
)
from gatekeeper.console.wording import AGGREGATES
from gatekeeper.contract.model.fields import (
    FLOATS,
    INSTANTS,
    MAP_KEY,
    NUMBERS,
    TEXTS,
    TIMES,
    UNREADABLE,
    Field,
    Kind,
    is_repeated,
    show_path,
)
from gatekeeper.contract.values.string_formats import STRING_FORMATS

_COUNT = "SELECT COUNT(*) FROM $table WHERE "
_BREAKS = {">": "at most", ">=": "below", "<": "at least", "<=": "above", "<>": "equal to", "=": "other than"}
_BREAKS_IN_TIME = {">": "no later than", ">=": "before", "<": "no earlier than", "<=": "after"}
_FORMATS = dict.fromkeys(
    ("email", "uuid", "url", "uri", "hostname", "ipv4", "ipv6", "date", "date-time", *STRING_FORMATS)
)
_HORIZON = FormInput(
    "gatekeeper.duplicateHorizon", "Remember each value for", parse=as_duration, hint="Such as 24h. The default is 7d."
)


@dataclass(frozen=True)
class RuleKind:
    name: str
    dimension: str
    title: str
    example: str
    inputs: Sequence[FormInput] = ()
    fixed: Mapping[str, str] = field(default_factory=dict)
    """The words that every such rule has."""
    query: str = ""
    """With `$name` for each input, and `$table` and `$column`."""
    scope: Literal["record", "window", "option", "reference", "freshness"] = "record"
    """It decides which labels and limits the rule can have. An option has none, and always blocks."""


def kinds_for(about: Field, record: Field) -> list[RuleKind]:
    return [*(_of_field(about, record) if about.path else _of_object(record))]


def _of_field(about: Field, record: Field) -> Iterator[RuleKind]:
    kind, in_sql = about.type.kind, not is_repeated(about.path)
    if about.name != MAP_KEY:
        yield RuleKind(
            "present", "completeness", "Is always there", "It is never null.", fixed={"metric": "nullValues"}
        )
    if kind in TEXTS | NUMBERS and about.type.comparable:
        hint = 'One to a line. Write "" for empty text.' if kind in TEXTS else "One to a line."
        stand_ins = FormInput(
            "missingValues", "Values that count as missing", "lines", as_values, hint, is_required=True
        )
        example = "Not null, and not a stand-in such as " + ("N/A." if kind in TEXTS else "-1.")
        yield RuleKind("filled", "completeness", "Is no placeholder", example, [stand_ins], {"metric": "missingValues"})
    yield from _shapes(about)
    if kind in NUMBERS | TIMES and about.type.comparable:
        yield _range(about)
    if kind in NUMBERS and in_sql and about.type.comparable:
        choices = {name.upper(): word for name, word in AGGREGATES.items()}
        function = FormInput("function", "Measure", "select", choices=choices, is_required=True, default="AVG")
        example, query = "Its average or total stays in bounds.", "SELECT $function($column) FROM $table"
        yield RuleKind("aggregate", "accuracy", "Adds up over time", example, [function], query=query, scope="window")
    if _can_be_key(about):
        fixed = {"metric": "duplicateValues"}
        yield RuleKind("unique", "uniqueness", "Never repeats", "No two records share a value.", [_HORIZON], fixed)
    if in_sql and about.type.comparable and (comparison := _comparison(about, record)):
        yield comparison
    if not about.children and kind not in UNREADABLE | FLOATS | {Kind.BOOLEAN} and not about.type.is_wide:
        hint = "Type a part of its name, and choose from the list. It reads contract#topic.field."
        target = FormInput("to", "The field that it must be in", "target", hint=hint, is_required=True)
        example = "Every order names a known customer."
        yield RuleKind("reference", "consistency", "Exists in another topic", example, [target], scope="reference")
    if kind in INSTANTS and in_sql:
        age = FormInput("freshness", "Greatest age", parse=as_duration, hint="Such as 90s or 5min.", is_required=True)
        yield RuleKind("fresh", "timeliness", "Is recent", "The newest value is not too old.", [age], scope="freshness")


def _shapes(about: Field) -> Iterator[RuleKind]:
    kind, invalid = about.type.kind, {"metric": "invalidValues"}
    if kind in (TEXTS | NUMBERS | {Kind.BOOLEAN}) - FLOATS and about.type.comparable:
        values = FormInput("validValues", "Allowed values", "lines", as_values, "One to a line.", is_required=True)
        yield RuleKind("listed", "conformity", "Is one of a list", "Only known values occur.", [values], invalid)
    if kind in TEXTS:
        hint = r"A regular expression, such as ^[A-Z]{3}$ for three capitals, or \.com$ for text that ends in .com."
        pattern = FormInput("pattern", "Pattern", "code", as_typed, hint, is_required=True)
        yield RuleKind("pattern", "conformity", "Matches a pattern", "Such as ABC-1234.", [pattern], invalid)
    if kind is Kind.STRING:
        name = FormInput("format", "Format", "select", choices={each: each for each in _FORMATS}, is_required=True)
        example = "Such as an email address or a URL."
        yield RuleKind("format", "conformity", "Has a known format", example, [name], scope="option")
    if kind in (Kind.STRING, Kind.BYTES):
        length = _size("length", "Length", "Has a limited length", "characters" if kind is Kind.STRING else "bytes")
        yield replace(length, scope="record") if kind is Kind.STRING and not is_repeated(about.path) else length
    if kind is Kind.ARRAY:
        yield _size("items", "Items", "Has so many items", "items")
        if not any(each.type.kind in UNREADABLE or each.type.is_wide for each in about.walk()):
            title, example = "Has no item twice", "All of a list's items differ."
            yield RuleKind("distinct", "conformity", title, example, fixed={"uniqueItems": "true"}, scope="option")
    if kind is Kind.MAP:
        yield _size("entries", "Properties", "Has so many entries", "entries")
    if kind in NUMBERS and not about.type.is_wide:
        step = FormInput("multipleOf", "Step", "number", as_number, is_required=True)
        yield RuleKind("step", "conformity", "Is a multiple of a step", "Such as 0.05 or 12.", [step], scope="option")


def _size(name: str, suffix: str, title: str, unit: str) -> RuleKind:
    ends = (("min", "Fewest"), ("max", "Most"))
    inputs = [FormInput(f"{end}{suffix}", f"{label} {unit}", "number", as_count) for end, label in ends]
    return RuleKind(name, "conformity", title, f"Neither too few nor too many {unit}.", inputs, scope="option")


def _range(about: Field) -> RuleKind:
    kind = about.type.kind
    hint = {Kind.DATE: "2030-01-31", Kind.TIME: "09:30:00", Kind.TIMESTAMP: "2030-01-31T09:00:00Z"}.get(kind)
    inputs = []
    for name, label in zip(
        ("minimum", "maximum"), ("Earliest", "Latest") if hint else ("Lowest", "Highest"), strict=True
    ):
        inputs.append(
            FormInput(name, label, "text" if hint else "number", as_value, f"Such as {hint}." if hint else "")
        )
        inputs.append(FormInput(f"exclusive{name.title()}", f"The {label.lower()} itself is not allowed", "checkbox"))
    scope: Literal["record", "option"] = "record" if kind in NUMBERS and not is_repeated(about.path) else "option"
    return RuleKind("range", "accuracy", "Lies in a range", "Between two limits, or beyond one.", inputs, scope=scope)


def _comparison(about: Field, record: Field) -> RuleKind | None:
    def family(each: Field) -> object:
        return next((kinds for kinds in (NUMBERS, TEXTS) if each.type.kind in kinds), (each.type.kind, each.type.local))

    others = {
        ".".join('"{}"'.format(step.replace('"', '""')) for step in each.path): show_path(each.path)
        for each in record.walk()
        if each is not about and family(each) == family(about) and each.type.comparable and not is_repeated(each.path)
    }
    signs = _BREAKS | (_BREAKS_IN_TIME if about.type.kind in TIMES else {})
    if about.type.kind not in NUMBERS | TIMES:
        signs = {sign: signs[sign] for sign in ("<>", "=")}
    inputs = [
        FormInput("breaks", "It must be", "select", choices=signs, is_required=True),
        FormInput("other", "The other field", "select", choices=others, is_required=True),
    ]
    title, example = (
        "Agrees with another field",
        "Such as a discount and its total." if len(signs) > 2 else "The two are equal, or differ.",
    )
    found = RuleKind("compare", "consistency", title, example, inputs, query=_COUNT + "$column $breaks $other")
    return found if others else None


def _of_object(record: Field) -> Iterator[RuleKind]:
    if len(keys := [show_path(each.path) for each in record.walk() if each.path and _can_be_key(each)]) > 1:
        fields = FormInput(
            "properties", "Fields", "checkboxes", as_choices, "", dict(zip(keys, keys, strict=True)), True
        )
        title, example = "A combination never repeats", "No two records share all these values."
        yield RuleKind("key", "uniqueness", title, example, [fields, _HORIZON], {"metric": "duplicateValues"})
    hint = "In SQL, with text in plain single quotes: status = 'paid' AND total IS NULL"
    condition = FormInput("condition", "No record may have", "textarea", hint=hint, is_required=True)
    title, example = "A condition never holds", "Any combination of fields, in SQL."
    yield RuleKind("condition", "consistency", title, example, [condition], query=_COUNT + "$condition")
    title, example = "So many records arrive", "The topic is neither silent nor flooded."
    yield RuleKind("rows", "coverage", title, example, fixed={"metric": "rowCount"}, scope="window")


def _can_be_key(about: Field) -> bool:
    return not (is_repeated(about.path) or about.children or about.type.kind in UNREADABLE or about.type.is_wide)
