"""The rules that a property states outside `quality`: flags, options, and what its type implies."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import (
    MAP_KEY,
    NUMBERS,
    TEXTS,
    TIMES,
    UNREADABLE,
    Field,
    Kind,
)
from gatekeeper.contract.model.findings import Code, NotEnforceableError
from gatekeeper.contract.model.rules import (
    Bound,
    Check,
    Condition,
    FitsPrecision,
    HasFormat,
    MultipleOf,
    OneOf,
    Present,
    Quantity,
    Rule,
    Side,
    Test,
    UniqueItems,
)
from gatekeeper.contract.odcs import vocabulary
from gatekeeper.contract.odcs.fields.properties import Declaration, allowed_values
from gatekeeper.contract.odcs.rules import conditions
from gatekeeper.contract.odcs.rules.conditions import implied_rule, only_written, require_kind
from gatekeeper.contract.odcs.rules.unenforced import written_promise
from gatekeeper.contract.values.string_formats import INTEGER_FORMATS, STRING_FORMATS
from gatekeeper.contract.yaml.node import Node

TIME_FORMAT_IS_NO_RULE = (
    "a time's format only says how to read it in JSON and CSV; RFC 3339 is accepted too, and Avro stores a number"
)

_SIZES: dict[str, tuple[Quantity, Side]] = {
    "minLength": ("length", "lower"),
    "maxLength": ("length", "upper"),
    "minItems": ("items", "lower"),
    "maxItems": ("items", "upper"),
    "minProperties": ("properties", "lower"),
    "maxProperties": ("properties", "upper"),
}
_SIZED_KINDS = {"length": TEXTS | {Kind.BYTES}, "items": {Kind.ARRAY}, "properties": {Kind.RECORD, Kind.MAP}}
_LIMITS: dict[str, Side] = {
    "minimum": "lower",
    "exclusiveMinimum": "lower",
    "maximum": "upper",
    "exclusiveMaximum": "upper",
}
_FLAGS = ("true", "false")


def read_constraints(field: Field, declared: Declaration) -> list[Rule]:
    node, options = declared.node, declared.node["logicalTypeOptions"]
    rules = list(_implied(field, declared))

    def add(place: Node, kind: str, dimension: str, read: Callable[[], Test | None]) -> None:
        if test := conditions.read_test(place, partial(conditions.forgiving, field, place, read)):
            rules.append(implied_rule(place, field.path, kind, test, dimension))

    if node["unique"].flag():
        add(node["unique"], "unique", "uniqueness", lambda: conditions.key([field], declared.custom))
    if values := allowed_values(declared):
        if node["enum"]:
            node["enum"].needs_api((3, 2), "enum")
        place = node["enum"] or declared.custom["enum"]
        add(place, "enum", "conformity", lambda: Check(field.path, (conditions.one_of(field, values),)))
    elif field.type.kind is Kind.ENUM:
        symbols = OneOf(frozenset(field.type.symbols), ", ".join(field.type.symbols))
        add(node, "enum", "conformity", lambda: Check(field.path, (symbols,)))
    unknown = options.unknown_keys(vocabulary.OPTIONS)
    for name in options.names():
        if name in unknown:
            rules.append(written_promise(options[name], field.path, name, "ODCS has no such option"))
        elif options[name]:
            dimension = "accuracy" if name in _LIMITS else "conformity"
            add(options[name], name, dimension, partial(_option, field, options, name))
    if (message := _contradiction(rules)) and conditions.was_unread(field, node):
        return [
            replace(rule, test=conditions.not_runnable(options, message)) if _bounds(rule) else rule for rule in rules
        ]
    if message:
        options.error(Code.INVALID_RULE, message, "swap or correct them")
    return rules


def _implied(field: Field, declared: Declaration) -> Iterator[Rule]:
    def rule(key: str, kind: str, condition: Condition, dimension: str = "conformity") -> Rule:
        return implied_rule(declared.node[key], field.path, kind, Check(field.path, (condition,)), dimension)

    if field.required and field.name != MAP_KEY:
        yield rule("required", "required", Present(), "completeness")
    if field.type.uuid:
        yield rule("physicalType", "uuid", HasFormat("uuid"))
    if field.type.kind is Kind.DECIMAL and not field.type.is_variable:
        yield rule("physicalType", "precision", FitsPrecision(field.type.precision))
    if declared.physical.is_uint64 and field.type.kind is Kind.LONG:
        yield rule("physicalType", "uint64", _bound("value", "upper", INTEGER_FORMATS["u64"][1]))
    if (length := declared.physical.max_length) is not None and field.type.kind is Kind.STRING:
        yield rule("physicalType", "maxLength", _bound("length", "upper", length))
    if (size := field.avro.size) is not None and field.type.kind is Kind.BYTES:
        exactly = Check(field.path, (_bound("length", "lower", size), _bound("length", "upper", size)))
        yield implied_rule(declared.custom["avroSize"], field.path, "size", exactly, "conformity")


def _bound(of: Quantity, side: Side, limit: int) -> Bound:
    return Bound(of, side, Fraction(limit), inclusive=True, shown=str(limit))


def _option(field: Field, options: Node, name: str) -> Test | None:
    node = options[name]
    if name == "format" and field.type.kind in TIMES:
        return only_written(node, TIME_FORMAT_IS_NO_RULE, expected=True)
    if name == "elementType" and node.prose().lower() not in ("float32", "float64"):
        return only_written(node, f"a vector's items are floats, and are not checked to be {node.prose()}")
    found = _conditions(field, options, name)
    return Check(field.path, found) if found else None


def _conditions(field: Field, options: Node, name: str) -> tuple[Condition, ...]:
    node = options[name]
    if name in _SIZES:
        of, side = _SIZES[name]
        require_kind(field, _SIZED_KINDS[of], name)
        return (_bound(of, side, node.needed(literals.count)),)
    if name in _LIMITS:
        return _limits(field, options, name)
    if name == "pattern":
        return (conditions.matches(field, node, node.exact_text()),)
    if name == "format":
        return _format(field, node.word())
    if name == "multipleOf":
        require_kind(field, NUMBERS, name)
        if field.type.is_wide:
            raise NotEnforceableError("multipleOf needs every digit, and rules read only 38")
        return (MultipleOf(node.needed(_positive)),)
    if name == "uniqueItems" and node.flag():
        require_kind(field, {Kind.ARRAY}, name)
        for type_ in (each.type for each in field.walk()):
            if type_.kind in UNREADABLE or type_.is_wide:
                raise NotEnforceableError(f"items that hold a {type_} can't be compared")
        return (UniqueItems(),)
    if name == "dimensions":
        require_kind(field, {Kind.ARRAY}, name)
        size = node.needed(literals.count)
        return _bound("items", "lower", size), _bound("items", "upper", size)
    if name == "normalized" and node.flag():
        raise NotEnforceableError("whether a vector is normalized is not checked")
    if name == "required":
        require_kind(field, {Kind.RECORD}, name)
    return ()


def _positive(text: str) -> Fraction:
    if (value := literals.number(text)) <= 0:
        raise ValueError(f"{text!r} is not above 0")
    return value


def _limits(field: Field, options: Node, name: str) -> tuple[Bound, ...]:
    found = _limit(field, options, name)
    opposite = (other for other, side in _LIMITS.items() if side != _LIMITS[name] and options[other])
    if found and found[0].day_start:
        for other in (bound for each in opposite for bound in _limit(field, options, each)):
            is_low = _LIMITS[name] == "lower"
            return (conditions.paired(found[0], other)[0] if is_low else conditions.paired(other, found[0])[1],)
    return found


def _limit(field: Field, options: Node, name: str) -> tuple[Bound, ...]:
    """ODCS 3.0 writes `exclusiveMinimum: true` beside `minimum`; later versions put the number there."""
    node = options[name]
    if name.startswith("exclusive"):
        if node.word() not in _FLAGS:
            return (conditions.value_bound(field, node, _LIMITS[name], inclusive=False),)
        if node.flag() and not options[name.removeprefix("exclusive").lower()]:
            raise NotEnforceableError(f"{name} is true, but there is no bound for it to exclude")
        return ()
    exclusive = options[f"exclusive{name.title()}"].word() == "true"
    return (conditions.value_bound(field, node, _LIMITS[name], inclusive=not exclusive),)


def _format(field: Field, name: str) -> tuple[Condition, ...]:
    kind = field.type.kind
    if kind in TEXTS and name in STRING_FORMATS:
        return (HasFormat(name),)
    if kind in NUMBERS and name in INTEGER_FORMATS:
        if (kind, name) in ((Kind.INT, "i32"), (Kind.LONG, "i64")):
            return ()
        require_kind(field, NUMBERS, "format")
        low, high = INTEGER_FORMATS[name]
        return _bound("value", "lower", low), _bound("value", "upper", high)
    if (kind in NUMBERS and name in ("f32", "f64")) or (kind is Kind.BYTES and name in ("binary", "byte")):
        return ()
    if name == "password":  # A hint for forms, which promises nothing.
        return ()
    raise NotEnforceableError(f"the format {name!r} is not known for a {field.type}")


def _bounds(rule: Rule) -> list[Bound]:
    return [each for each in rule.test.conditions if isinstance(each, Bound)] if isinstance(rule.test, Check) else []


def _contradiction(rules: list[Rule]) -> str:
    bounds = [each for rule in rules for each in _bounds(rule)]
    for low in (bound for bound in bounds if bound.side == "lower"):
        for high in (bound for bound in bounds if bound.side == "upper" and bound.of == low.of):
            if conditions.is_empty(low, high):
                return f"no value lies between the lower bound {low.shown} and the upper bound {high.shown}"
    return ""
