"""A CHECK's condition, freed of what databases add when they print it, and its parts that ODCS has keys for."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

WAS_CAST = "was_cast"
"""In the `meta` of a column whose cast was dropped."""

_OPERATORS = {"=": exp.EQ, "<>": exp.NEQ, "~": exp.RegexpLike, "~*": exp.RegexpILike, "~~": exp.Like}
_OPERATORS |= {"~~*": exp.ILike}
_BOUNDS = {exp.GT: "exclusiveMinimum", exp.GTE: "minimum", exp.LT: "exclusiveMaximum", exp.LTE: "maximum"}
_MIRRORED = {exp.GT: exp.LT, exp.GTE: exp.LTE, exp.LT: exp.GT, exp.LTE: exp.GTE}


def simplified(node: Any) -> Any:
    """pg_dump writes `x IN ('a')` as `((x)::text = ANY ((ARRAY['a'::character varying])::text[]))`."""
    return transformed(node, _plain).unnest()


def transformed(node: Any, change: Callable[[Any], Any]) -> Any:
    """A copy, changed from the leaves up. sqlglot's own `transform` starts at the root."""
    root = exp.Paren(this=node.copy())
    for each in reversed(list(root.this.walk())):
        if (changed := change(each)) is not each:
            each.replace(changed)
    return root.this


def _plain(node: Any) -> Any:
    match node:
        case exp.Paren(this=exp.Column() | exp.Literal() | exp.Array() | exp.Neg() | exp.Paren()):
            return node.this
        case exp.Introducer():
            return node.expression
        case exp.National() | exp.RawString():
            return exp.Literal.string(node.name)
        case exp.ByteString() if not node.args.get("is_bytes"):  # Postgres's E'...'
            return exp.Literal.string(node.name)
        case exp.Operator():  # pg_dump names the schema of citext's.
            sign = node.text("operator").rpartition(".")[2]
            if kind := _OPERATORS.get(sign.removeprefix("!")):
                plain = _plain(kind(this=node.this, expression=node.expression))
                return exp.Not(this=plain) if sign[0] == "!" else plain
        case exp.Cast(this=exp.Literal(is_string=True)) if node.to.is_type("interval"):
            return exp.Interval(this=node.this)
        case exp.Cast() if _changes_nothing(node):
            node.this.meta[WAS_CAST] = True
            return node.this
        case exp.EQ(expression=exp.Any() as among) | exp.NEQ(expression=exp.All() | exp.Anonymous() as among):
            values = among.expressions[0] if among.expressions and among.name.upper() == "ALL" else among.this
            if isinstance(values, exp.Expr) and isinstance(values := values.unnest(), exp.Array):
                test = exp.In(this=node.this, expressions=values.expressions)
                return test if isinstance(node, exp.EQ) else exp.Not(this=test)
    return node


def _changes_nothing(cast: Any) -> bool:
    if isinstance(cast.this.unnest(), exp.Coalesce | exp.Lower | exp.Upper | exp.Trim):
        return bool(cast.to.is_type("text"))
    if isinstance(cast.this, exp.Column):
        return bool(cast.to.is_type("text", "decimal", "double") and not cast.to.expressions)
    return isinstance(cast.this, exp.Literal | exp.Neg | exp.Null | exp.Array) and not cast.to.is_type("interval")


def conjuncts(node: Any) -> list[Any]:
    """A row fails `a AND b` exactly when it fails one of them, nulls included."""
    if isinstance(node, exp.And):
        return [part for side in node.flatten() for part in conjuncts(side)]
    return [node]


def literal(node: Any) -> str | None:
    match node:
        case exp.Literal():
            return node.name
        case exp.Boolean():
            return str(node.this).lower()
        case exp.BitString(name="0" | "1"):
            return node.name
        case exp.Neg(this=exp.Literal(is_number=True)):
            return f"-{node.this.name}"
    return None


def demands_value(node: Any) -> bool:
    is_negated = isinstance(node, exp.Not)
    test = node.this.unnest() if is_negated else node
    is_null_test = isinstance(test, exp.Is) and isinstance(test.expression, exp.Null)
    return is_null_test and isinstance(test.this, exp.Column) and is_negated != bool(test.args.get("negate"))


def listed_values(node: Any) -> list[str] | None:
    """For a condition on one column. SQL Server prints a list as a chain of ORs."""
    values: list[str | None] = []
    for option in node.flatten() if isinstance(node, exp.Or) else [node]:
        if not isinstance(option, exp.In | exp.EQ) or not isinstance(option.this, exp.Column):
            return None
        if option.args.get("negate"):
            return None
        values += map(literal, option.expressions or [option.expression])
    return None if None in values else [each for each in values if each is not None]


def bounds(node: Any) -> dict[str, str]:
    """For a condition on one column: the `logicalTypeOptions` that say the same, if there are any."""
    found: dict[str, Any] = {}
    if isinstance(node, exp.Between) and isinstance(node.this, exp.Column):
        if not (node.args.get("symmetric") or node.args.get("negate")):
            found = {"minimum": node.args["low"], "maximum": node.args["high"]}
    elif type(node) in _BOUNDS and isinstance(node.this, exp.Column):
        found = {_BOUNDS[type(node)]: node.expression}
    elif type(node) in _BOUNDS and isinstance(node.expression, exp.Column):
        found = {_BOUNDS[_MIRRORED[type(node)]]: node.this}
    limits = {key: text for key, value in found.items() if (text := literal(value)) is not None}
    return limits if len(limits) == len(found) else {}
