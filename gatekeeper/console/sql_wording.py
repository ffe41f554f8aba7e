"""A SQL rule in plain words, where it only compares fields."""

import sqlglot
from sqlglot import exp

# What a comparison that no record may satisfy demands.
_OPPOSITES: dict[type[exp.Expr], str] = {
    exp.LT: "at least",
    exp.LTE: "above",
    exp.GT: "at most",
    exp.GTE: "below",
    exp.EQ: "other than",
    exp.NEQ: "equal to",
}


def forbidden(condition: str) -> str:
    try:
        tree = sqlglot.parse_one(condition)
    except (sqlglot.errors.SqlglotError, RecursionError):
        tree = exp.Null()
    demands: dict[str, list[str]] = {}
    for part in _alternatives(tree):
        words = _OPPOSITES.get(type(part))
        if not (words and (subject := _subject(part.this)) and (limit := _operand(part.expression))):
            return f"No record may have {condition}"
        demands.setdefault(subject, []).append(f"{words} {limit}")
    return ", and ".join(f"{subject} {' and '.join(limits)}" for subject, limits in demands.items())


def _alternatives(tree: exp.Expr) -> list[exp.Expr]:
    """A range that `import` proposes is NOT BETWEEN."""
    if isinstance(tree, exp.Not) and isinstance(inside := tree.this, exp.Between) and not inside.args.get("symmetric"):
        return [inside.this < inside.args["low"], inside.this > inside.args["high"]]
    return [*tree.flatten()] if isinstance(tree, exp.Or) else [tree]


def _subject(node: exp.Expr) -> str:
    if isinstance(node, exp.Length) and isinstance(node.this, exp.Column):
        return f"{_operand(node.this)} must have a length of"
    return f"{_operand(node)} must be" if isinstance(node, exp.Column) else ""


def _operand(node: exp.Expr) -> str:
    if isinstance(node, exp.Column):
        return ".".join(each.name for each in node.parts)
    return node.sql() if node.is_number or node.is_string else ""
