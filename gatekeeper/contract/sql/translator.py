"""SQL expressions to typed terms. What has no translation is reported, never guessed."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from sqlglot import exp

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import FLOATS, INSTANTS, TEXTS, Field, Kind, Type, is_repeated
from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.terms import Family, Term
from gatekeeper.contract.operands import checked_pattern, named_field
from gatekeeper.contract.sql import time_zones
from gatekeeper.contract.sql.like import like_regex
from gatekeeper.contract.values.parse import clock_seconds
from gatekeeper.contract.yaml.node import Node

_MAX_SCALE = 30
# Planning time grows faster than an expression does, and no contract may stall a worker.
_MAX_WEIGHT = 2_000
_MAX_DEPTH = 60
_NUMERIC = (Family.EXACT, Family.FLOAT)
_COMPARISONS = {
    exp.EQ: "eq",
    exp.NEQ: "ne",
    exp.GT: "gt",
    exp.GTE: "ge",
    exp.LT: "lt",
    exp.LTE: "le",
    exp.NullSafeEQ: "eq_missing",
    exp.NullSafeNEQ: "ne_missing",
}
_TEXT_FUNCTIONS = {exp.Lower: "lower", exp.Upper: "upper", exp.Trim: "trim"}
_TIME_ARITHMETIC = {
    ("add", Family.INSTANT, Family.INTERVAL): Family.INSTANT,
    ("add", Family.INTERVAL, Family.INSTANT): Family.INSTANT,
    ("sub", Family.INSTANT, Family.INTERVAL): Family.INSTANT,
    ("sub", Family.INSTANT, Family.INSTANT): Family.INTERVAL,
    ("sub", Family.CLOCK, Family.CLOCK): Family.INTERVAL,
}
_NULL = Term("constant", Family.NULL)
_NOW = Term("now", Family.INSTANT, scale=3)


def _truth(operation: str, *arguments: Term) -> Term:
    return Term(operation, Family.TRUTH, arguments)


def _exact(value: Fraction, family: Family = Family.EXACT) -> Term:
    for scale in range(_MAX_SCALE):
        if (scaled := value * 10**scale).denominator == 1 and abs(scaled) < 10**38:
            return Term("constant", family, scale=scale, constant=int(scaled))
    raise NotEnforceableError("a number in the query has too many digits")


def _interval(spelled: str) -> Term:
    if re.search("month|quarter|year", spelled, re.IGNORECASE):
        raise NotEnforceableError("months and years have no fixed length, so write the interval in days")
    try:
        return _exact(Fraction(literals.duration_ms(spelled), 1000), Family.INTERVAL)
    except ValueError as fault:
        raise NotEnforceableError(fault) from None


def _coerced(term: Term, family: Family, zone: str) -> Term:
    """A string literal beside a time or a number stands for one."""
    if term.operation != "constant" or term.family is not Family.TEXT:
        return term
    text = str(term.constant)
    try:
        if family is Family.INSTANT:
            seconds, own_zone = time_zones.literal(text, zone)
            return replace(_exact(seconds, family), own_zone=own_zone)
        if family is Family.CLOCK:
            return _exact(clock_seconds(text, zone), family)
        return _exact(literals.number(text)) if family is Family.EXACT else term
    except ValueError as fault:
        raise NotEnforceableError(fault) from None


def _alike(zone: str, *terms: Term) -> tuple[Family, tuple[Term, ...]]:
    """Brings terms to one family and scale, so that they can be compared or chosen between."""
    families = {term.family for term in terms} - {Family.NULL}
    if len(families) > 1:
        leading = min(families - {Family.TEXT})
        terms = tuple(_coerced(term, Family.EXACT if leading in _NUMERIC else leading, zone) for term in terms)
        families = {term.family for term in terms} - {Family.NULL}
    if families == set(_NUMERIC):
        return Family.FLOAT, tuple(map(_float, terms))
    if len(families) > 1 or Family.OTHER in families:
        raise NotEnforceableError(f"it compares a {' with a '.join(sorted(families))}")
    terms = time_zones.on_one_clock(terms)
    scale = max(term.scale for term in terms)
    return next(iter(families), Family.NULL), tuple(_rescaled(term, scale) for term in terms)


def _float(term: Term) -> Term:
    return term if term.family is Family.FLOAT else Term("float", Family.FLOAT, (term,))


def _rescaled(term: Term, scale: int) -> Term:
    if scale > _MAX_SCALE:
        raise NotEnforceableError("its arithmetic needs more than 30 decimal places")
    return term if term.scale == scale or term.family is Family.NULL else Term("rescale", term.family, (term,), scale)


def _family(type_: Type) -> Family:
    if not type_.comparable:
        return Family.OTHER
    groups = {
        Family.TEXT: TEXTS,
        Family.FLOAT: FLOATS,
        Family.INSTANT: INSTANTS,
        Family.CLOCK: {Kind.TIME},
        Family.TRUTH: {Kind.BOOLEAN},
    }
    return next((family for family, kinds in groups.items() if type_.kind in kinds), Family.EXACT)


def _unsupported(node: Any) -> NotEnforceableError:
    return NotEnforceableError(f"{node.sql()[:60]} is SQL that can't be evaluated per record")


@dataclass(frozen=True)
class Translator:
    record: Field
    table_names: frozenset[str]
    place: Node
    zone: str = "UTC"
    """As a SQL session's time zone: that of literals, of CURRENT_DATE, and of local times that state none."""

    def predicate(self, node: Any) -> Term:
        return self._of(node, Family.TRUTH)

    def _of(self, node: Any, *families: Family) -> Term:
        term = self.term(node)
        if term.family not in families:
            raise NotEnforceableError(f"{node.sql()[:60]} is a {term.family}, where a {families[0]} is needed")
        return term

    def term(self, node: Any) -> Term:
        for read in (self._operand, self._logic, self._arithmetic, self._function, self._choice):
            if term := read(node):
                if term.weight > _MAX_WEIGHT or term.depth > _MAX_DEPTH:
                    raise NotEnforceableError("the query is too long, or nests too deeply")
                return _truth("not", term) if node.args.get("negate") else term
        raise _unsupported(node)

    def _operand(self, node: Any) -> Term | None:
        match node:
            case exp.Paren():
                return self.term(node.this)
            case exp.Column() if not node.is_star:
                return self._column(self._name(node))
            case exp.Null():
                return _NULL
            case exp.Boolean():
                return Term("constant", Family.TRUTH, constant=node.this)
            case exp.Literal():
                text = Term("constant", Family.TEXT, constant=node.this)
                return text if node.is_string else _coerced(text, Family.EXACT, self.zone)
            case exp.CurrentTimestamp():
                return _NOW
            case exp.CurrentDate():
                return time_zones.day(_NOW, self.zone)
            case exp.Interval() if node.this.is_string or node.this.is_number:
                return _interval(f"{node.name} {node.text('unit')}")
        return None

    def _name(self, column: Any) -> str:
        parts = [part.name for part in column.parts]
        if len(parts) > 1 and parts[0].lower() in self.table_names and not self.record.lookup(".".join(parts)):
            parts = parts[1:]
        return ".".join(parts)

    def _column(self, name: str) -> Term:
        field = named_field(self.record, self.place, name)
        if is_repeated(field.path):
            raise NotEnforceableError("SQL can't read the fields of an array's items")
        family = _family(field.type)
        term = Term("column", family, scale=0 if family is Family.OTHER else field.type.scale, path=field.path)
        if field.type.is_wall_clock:
            return replace(term, own_zone=field.stated_zone or self.zone)
        if family is Family.CLOCK and field.stated_zone:
            return time_zones.on_clock(term, field.stated_zone, self.zone)
        return term

    def _presence(self, term: Term) -> Term:
        """A wide decimal counts as a structure here, as it does in the signatures of stored windows."""
        is_wide = term.operation == "column" and self.record.at(term.path).type.is_wide
        return replace(term, family=Family.OTHER, scale=0) if is_wide else term

    def _logic(self, node: Any) -> Term | None:
        if type(node) in _COMPARISONS:
            return self._compare(_COMPARISONS[type(node)], node.this, node.expression)
        match node:
            case exp.And() | exp.Or():
                return _truth(node.key, *map(self.predicate, node.flatten()))
            case exp.Not():
                return _truth("not", self.predicate(node.this))
            case exp.Is() if isinstance(node.expression, exp.Null):
                return _truth("is_null", self._presence(self.term(node.this)))
            case exp.Is():
                return self._compare("eq_missing", node.this, node.expression)
            case exp.Between() if not node.args.get("symmetric"):
                low, high = node.args["low"], node.args["high"]
                return _truth("and", self._compare("ge", node.this, low), self._compare("le", node.this, high))
            case exp.In() if node.expressions:
                return _truth("or", *(self._compare("eq", node.this, item) for item in node.expressions))
            case exp.Like() | exp.ILike() | exp.RegexpLike() | exp.RegexpFullMatch() if node.expression.is_string:
                return self._match(node)
        return None

    def _compare(self, operation: str, left: Any, right: Any) -> Term:
        """It takes its time zone from the first field in it that states one."""
        names = (self._name(each) for side in (left, right) for each in side.find_all(exp.Column))
        zones = (field.stated_zone for name in names if (field := self.record.lookup(name)))
        zoned = replace(self, zone=next(filter(None, zones), self.zone))
        return _truth(operation, *_alike(zoned.zone, zoned.term(left), zoned.term(right))[1])

    def _match(self, node: Any) -> Term:
        pattern = node.expression.name
        if node.args.get("flag") or node.args.get("options"):
            raise _unsupported(node)
        if isinstance(node, exp.Like | exp.ILike):
            body = like_regex(pattern, anything="[^]")
            pattern = f"{'(?i)' * isinstance(node, exp.ILike)}^{body}$"
        elif isinstance(node, exp.RegexpFullMatch):
            pattern = f"^(?:{pattern})$"
        checked_pattern(self.place, pattern)
        return Term("matches", Family.TRUTH, (self._of(node.this, Family.TEXT),), constant=pattern)

    def _arithmetic(self, node: Any) -> Term | None:
        if isinstance(node, exp.Neg | exp.Abs):
            term = self._of(node.this, *_NUMERIC, Family.INTERVAL)
            return Term(node.key, term.family, (term,), term.scale)
        if not isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Mod):
            return None
        left, right = self.term(node.this), self.term(node.expression)
        if family := _TIME_ARITHMETIC.get((node.key, left.family, right.family)):
            left, right = time_zones.on_one_clock((left, right))
            scale = max(left.scale, right.scale)
            return Term(node.key, family, (_rescaled(left, scale), _rescaled(right, scale)), scale)
        if left.family not in _NUMERIC or right.family not in _NUMERIC:
            raise _unsupported(node)
        if isinstance(node, exp.Div):
            return Term("div", Family.FLOAT, (_float(left), _float(right)))
        if isinstance(node, exp.Mul) and left.family is right.family is Family.EXACT:
            scale = left.scale + right.scale
            return _rescaled(Term("mul", Family.EXACT, (left, right), scale), scale)
        family, operands = _alike(self.zone, left, right)
        return Term(node.key, family, operands, operands[0].scale)

    def _function(self, node: Any) -> Term | None:
        if type(node) in _TEXT_FUNCTIONS and not node.args.get("expression") and not node.args.get("position"):
            return Term(_TEXT_FUNCTIONS[type(node)], Family.TEXT, (self._of(node.this, Family.TEXT),))
        match node:
            case exp.Length() | exp.ArraySize():
                term = self.term(node.this)
                if term.path and self.record.at(term.path).type.kind in (Kind.ARRAY, Kind.MAP):
                    return Term("size", Family.EXACT, (term,))
                return Term("length", Family.EXACT, (self._of(node.this, Family.TEXT),))
            case exp.DPipe():
                return Term(
                    "add", Family.TEXT, (self._of(node.this, Family.TEXT), self._of(node.expression, Family.TEXT))
                )
            case exp.Round() if (places := node.args.get("decimals")) is None or (
                places.is_int and 0 <= places.to_py() < _MAX_SCALE
            ):
                term, digits = self._of(node.this, *_NUMERIC), places.to_py() if places else 0
                scale = min(digits, term.scale)
                return Term("round", term.family, (term,), scale, constant=digits)
            case exp.Cast() if node.to.is_type(*exp.DataType.TEMPORAL_TYPES) and not node.to.is_type("time", "timetz"):
                term = _coerced(self.term(node.this), Family.INSTANT, self.zone)
                if term.family is Family.INSTANT:
                    return time_zones.day(term, self.zone) if node.to.is_type("date") else term
        return None

    def _choice(self, node: Any) -> Term | None:
        if isinstance(node, exp.Coalesce):
            family, options = _alike(self.zone, *map(self.term, (node.this, *node.expressions)))
            return Term("coalesce", family, options, max(option.scale for option in options))
        if not isinstance(node, exp.Case):
            return None
        branches, default = node.args["ifs"], node.args.get("default")
        results = [*(self.term(each.args["true"]) for each in branches), self.term(default) if default else _NULL]
        family, (*values, chosen) = _alike(self.zone, *results)
        for branch, value in reversed(list(zip(branches, values, strict=True))):
            test = self._compare("eq", node.this, branch.this) if node.this else self.predicate(branch.this)
            chosen = Term("if", family, (test, value, chosen), max(result.scale for result in results))
        return chosen
