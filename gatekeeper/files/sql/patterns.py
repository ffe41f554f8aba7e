"""A query's patterns, rewritten so that DuckDB reads them as the service does."""

import re

from sqlglot import exp

from gatekeeper.contract.sql.like import like_regex

# DuckDB's own POSIX classes match only ASCII.
_POSIX = {
    "alpha": r"\p{L}\p{M}\p{Nl}",
    "alnum": r"\p{L}\p{M}\p{Nl}\p{Nd}",
    "word": r"\p{L}\p{M}\p{Nl}\p{Nd}_",
    "upper": r"\p{Lu}",
    "lower": r"\p{Ll}",
    "space": r"\t-\r\x{85}\p{Z}",
    "blank": r"\t\p{Zs}",
    "punct": r"\p{P}\p{S}",
    "cntrl": r"\p{Cc}",
    "graph": r"\p{L}\p{M}\p{N}\p{P}\p{S}",
    "print": r"\P{Cc}",
}


def with_patterns(tree: exp.Query) -> None:
    for node in list(tree.find_all(exp.Like, exp.ILike, exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch)):
        if not node.expression.is_string or isinstance(node.parent, exp.Escape):
            continue
        pattern = node.expression.name
        if isinstance(node, exp.Like | exp.ILike):
            regex = f"(?{'i' * isinstance(node, exp.ILike)}s)^{like_regex(pattern, anything='.')}$"
            found = exp.RegexpLike(this=node.this, expression=exp.Literal.string(regex))
            node.replace(exp.paren(exp.Not(this=found), copy=False) if node.args.get("negate") else found)
        else:
            regex = re.sub(r"\[:(\w+):\]", lambda each: _POSIX.get(each[1], each[0]), pattern)
            node.set("expression", exp.Literal.string(regex))
