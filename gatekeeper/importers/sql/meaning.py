"""A database's condition, rewritten where a rule would read the same text differently.

The result never rejects a row that the database takes. Where that can't be had, it is a warning or is refused.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from gatekeeper.importers.draft import Element
from gatekeeper.importers.sql import checks, patterns
from gatekeeper.importers.sql.collations import CITEXT, EXACT, UNORDERED, Collation
from gatekeeper.importers.sql.dialects import SPARKS, STANDARD
from gatekeeper.importers.sql.patterns import Pattern, UntranslatableError

MATCHES = (exp.Like, exp.ILike, exp.SimilarTo, exp.Glob, exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch)

_BEYOND_ASCII = "[^ -~]"
_PADDED = " $"
_SHARP_S = "ß"
_UNCHECKED = {_BEYOND_ASCII: "goes beyond printable ASCII", _PADDED: "ends in a space", _SHARP_S: "holds ß"}
_EQUALITIES = (exp.EQ, exp.NEQ, exp.In, exp.NullSafeEQ, exp.NullSafeNEQ)
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_TEXT_FUNCTIONS = (exp.Lower, exp.Upper, exp.Trim, exp.Coalesce, exp.DPipe, exp.Paren)
_BACKSLASH_ESCAPES = ("postgres", "redshift", "mysql", "bigquery", "clickhouse", *SPARKS)


@dataclass
class CheckRewriter:
    dialect: str
    describe: Callable[[Any], tuple[Element, Collation]]
    """Gives a column's property and collation."""
    doubt: str = ""
    """Why the result should only warn, if it should."""
    remarks: list[str] = field(default_factory=list)
    _unchecked: dict[Any, dict[str, None]] = field(default_factory=dict)
    """For each column, patterns for the values on which a rule and the database may differ."""

    def rewritten(self, condition: Any) -> Any:
        """Raises UntranslatableError."""
        if listed := self._loose_list(condition):
            return listed
        result = checks.transformed(condition, self._same)
        for column, escapes in self._unchecked.items():
            if isinstance(result, exp.RegexpLike) and result.this == column and "(?=" not in result.expression.name:
                result = _matching(column, "|".join([result.expression.name, *escapes]))
            else:
                result = exp.or_(result, _matching(column, "|".join(escapes)))
            self._note_unchecked(column, escapes)
        return result

    def _note_unchecked(self, column: Any, escapes: Iterable[str]) -> None:
        kinds = " or ".join(_UNCHECKED[each] for each in escapes)
        self.remarks.append(f"a check passes any {column.name} that {kinds}, where a rule may differ from the database")

    def _same(self, node: Any) -> Any:
        match node:
            case exp.Escape():
                return self._match(node.this, node.expression)
            case _ if isinstance(node, MATCHES) and not isinstance(node.parent, exp.Escape):
                return self._match(node, None)
            case _ if isinstance(node, _EQUALITIES):
                self._equality(node)
            case _ if isinstance(node, _ORDERINGS):
                if not all(each.is_ordered and each.is_exact for each in self._collations(*node.iter_expressions())):
                    raise UntranslatableError("the database sorts these values differently from a rule")
            case exp.Case() if node.this and not all(each.is_exact for each in self._collations(node.this)):
                raise UntranslatableError("its CASE compares text by the column's collation")
            case exp.Lower() | exp.Upper() if self._knows_only_ascii(node.this):
                self._pass_any(_BEYOND_ASCII, node.this)
            case exp.Upper() if self.dialect not in SPARKS:  # A rule makes it SS, and most databases leave it.
                self._pass_any(_SHARP_S, node.this)
            case exp.Length():
                self._length(node)
            case exp.ArraySize() if node.expression:
                if node.expression.name != "1":
                    raise UntranslatableError("it measures an inner array")
                # Postgres gives an empty array no dimension, so its length is null.
                size = exp.ArraySize(this=node.this)
                return exp.case().when(size > 0, size)
            case exp.Div() if node.args.get("typed") and self._is_whole(node):
                raise UntranslatableError("it divides whole numbers, and rules divide in floating point")
            case exp.CurrentTimestamp() | exp.CurrentDate() if not self._only_bars_the_future(node):
                self.doubt = "it depends on the database's clock and time zone"
            case exp.DPipe() if self.dialect == "oracle":
                raise UntranslatableError("Oracle's || treats a null as empty text")
            case exp.Literal(this="") if self.dialect == "oracle":
                return exp.Null()
        return node

    def _text_columns(self, *operands: Any) -> list[Any]:
        """Those whose text the operands hold, as opposed to its length."""
        found = []
        for operand in operands:
            if isinstance(operand, exp.Column) and self.describe(operand)[0].get("logicalType") == "string":
                found.append(operand)
            elif isinstance(operand, _TEXT_FUNCTIONS):
                found += self._text_columns(*operand.iter_expressions())
            elif isinstance(operand, exp.Case):
                results = (each.args["true"] for each in operand.args["ifs"])
                found += self._text_columns(*results, operand.args.get("default"))
        return found

    def _collation(self, column: Any) -> Collation:
        found = self.describe(column)[1]
        return UNORDERED if found == CITEXT and column.meta.get(checks.WAS_CAST) else found

    def _collations(self, *operands: Any) -> list[Collation]:
        found = [self._collation(each) for each in self._text_columns(*operands)]
        if not all(each.is_known for each in found):
            raise UntranslatableError("the database compares these values differently from a rule")
        return found

    def _knows_only_ascii(self, operand: Any) -> bool:
        """Whether the database takes no other character for a letter."""
        is_c = self.dialect == "postgres" and EXACT in map(self._collation, self._text_columns(operand))
        return is_c or self.dialect == "sqlite"

    def _pass_any(self, pattern: str, *operands: Any) -> None:
        for column in self._text_columns(*operands):
            self._unchecked.setdefault(column.copy(), {})[pattern] = None

    def _loose_list(self, condition: Any) -> Any:
        """`status IN ('new', 'paid')` as a pattern, where the database takes `NEW` too."""
        columns, values = set(condition.find_all(exp.Column)), checks.listed_values(condition)
        if len(columns) != 1 or not values or not (found := self._collations(column := condition.find(exp.Column))):
            return None
        if self.dialect == "oracle" and "" in values:
            return None
        if self._is_exact_for(column, values):
            return condition
        if found[0].is_linguistic and not "".join(values).isascii():
            return None
        choice = "|".join(patterns.escaped(each.rstrip(" ") if found[0].pads else each) for each in values)
        choice = patterns.in_any_case(choice) if found[0].ignores_case else f"(?:{choice})"
        if found[0].is_linguistic:
            self._note_unchecked(column, [_BEYOND_ASCII])
        return _matching(column, f"^{choice}{' *' * found[0].pads}${f'|{_BEYOND_ASCII}' * found[0].is_linguistic}")

    def _is_exact_for(self, column: Any, values: list[str]) -> bool:
        """Values that fill their column leave no room for padding."""
        found, size = self._collation(column), self.describe(column)[0].get("physicalType")
        fills = all(size == f"varchar({len(each)})" and not each.endswith(" ") for each in values)
        return not (found.ignores_case or found.is_linguistic) and (fills or not found.pads)

    def _equality(self, node: Any) -> None:
        operands = list(node.iter_expressions())
        found = self._collations(*operands)
        if all(each.is_exact for each in found):
            return
        if _only_forbids(node):  # What is equal to a rule is equal to the database too.
            self.remarks.append(
                "a check forbids only the exact text, where the column's collation forbids other spellings too"
            )
            return
        if any(each.is_linguistic for each in found) and not all(
            each.name.isascii() for each in operands if each.is_string
        ):
            self.doubt = "the column's collation may accept other spellings of the text"
            return
        if any(each.is_linguistic for each in found):
            self._pass_any(_BEYOND_ASCII, *operands)
        if any(each.pads for each in found):
            self._pass_any(_PADDED, *operands)
            for operand in filter(lambda each: each.is_string, operands):
                operand.set("this", operand.name.rstrip(" "))
        if any(each.ignores_case for each in found):
            for operand in filter(lambda each: not isinstance(each, exp.Null), operands):
                lower = (
                    exp.Literal.string(operand.name.lower()) if operand.is_string else exp.Lower(this=operand.copy())
                )
                operand.replace(lower)

    def _length(self, node: Any) -> None:
        if any(each.pads for each in self._collations(node.this)) and self.dialect in ("tsql", "postgres", STANDARD):
            self._pass_any(_PADDED, node.this)
        if self.dialect == "mysql" and node.args.get("binary"):  # It counts bytes.
            self._pass_any(_BEYOND_ASCII, node.this)

    def _is_whole(self, division: Any) -> bool:
        is_whole = all(self.describe(each)[0].get("logicalType") == "integer" for each in division.find_all(exp.Column))
        return is_whole and all(each.is_int for each in division.find_all(exp.Literal))

    def _only_bars_the_future(self, clock: Any) -> bool:
        """`instant <= now()` stays true once it is, and in any time zone."""
        test = clock.parent
        if not (isinstance(clock, exp.CurrentTimestamp) and isinstance(test, exp.LT | exp.LTE)):
            return False
        physical = self.describe(test.this)[0].get("physicalType", "") if isinstance(test.this, exp.Column) else ""
        return physical.startswith("timestamp") and _sign(test) > 0

    def _match(self, node: Any, escape: Any) -> Any:
        source = node.expression
        # Postgres prints SIMILAR TO and ESCAPE as calls.
        call = source.name.lower() if isinstance(source, exp.Anonymous) else ""
        if call in ("similar_to_escape", "similar_escape", "like_escape"):
            source, escape = (*source.expressions, None)[:2]
        escape, flag = None if isinstance(escape, exp.Null) else escape, node.args.get("flag")
        if not all(each.is_string for each in (source, escape, flag) if each):
            raise UntranslatableError("its pattern is not a string literal")
        found = next(iter(self._collations(node.this)), EXACT)
        if isinstance(node, exp.SimilarTo) or call.startswith("similar"):
            pattern = patterns.similar(source.name, escape.name if escape else "\\")
        elif isinstance(node, exp.Glob):
            pattern = patterns.like(source.name, "", sets=True, wildcards="*?")
        elif not isinstance(node, exp.Like | exp.ILike):
            ignore_case = isinstance(node, exp.RegexpILike) or found == CITEXT
            ignore_case |= found.ignores_case and self.dialect in ("mysql", "oracle")
            whole = isinstance(node, exp.RegexpFullMatch) or bool(node.args.get("full_match"))
            pattern = patterns.regex(
                source.name,
                self.dialect,
                node.text("flag"),
                ignore_case=ignore_case,
                whole=whole,
                forbids=_sign(node) < 0,
            )
        elif not (pattern := self._like(node, source.name, escape, found)).text:
            return node
        has_letters = "\\p{" in pattern.text or "(?i:" in pattern.text
        if pattern.ascii_only or (has_letters and self._knows_only_ascii(node.this)):
            self._pass_any(_BEYOND_ASCII, node.this)
        test = _matching(node.this, pattern.text)
        return exp.Not(this=test) if node.args.get("negate") else test

    def _like(self, node: Any, source: str, escape: Any, found: Collation) -> Pattern:
        """Empty if a rule's own LIKE means the same."""
        if self.dialect == STANDARD and "\\" in source and not escape:
            raise UntranslatableError("\\ in a LIKE means different things in different dialects; name a --dialect")
        mark = escape.name if escape else "\\" * (self.dialect in _BACKSLASH_ESCAPES)
        if self.dialect == "sqlite":
            return patterns.like(source, mark, ascii_case=True)
        if found.is_exact and not escape and not {"\\", "["} & set(source):
            return Pattern()
        is_tsql = self.dialect == "tsql"
        for ends in patterns.ranges(source) if is_tsql and not found.is_ordered else ():
            if not (ends.isascii() and (ends.isdigit() or (ends.isalpha() and found.ignores_case))):
                raise UntranslatableError("a range in its LIKE follows the order of the column's collation")
        if found.is_linguistic and not source.isascii():
            self.doubt = "the column's collation may accept other spellings of the text"
        if is_tsql and not source.endswith("%"):
            self._pass_any(_PADDED, node.this)
        text = patterns.like(source, mark, sets=is_tsql).text
        ignore_case = found.ignores_case or isinstance(node, exp.ILike)
        return Pattern(patterns.in_any_case(text) if ignore_case else text, found.is_linguistic and not self.doubt)


def _matching(operand: Any, pattern: str) -> exp.RegexpLike:
    operand = exp.paren(operand) if isinstance(operand, exp.Binary) else operand.copy()
    return exp.RegexpLike(this=operand, expression=exp.Literal.string(pattern))


def _sign(node: Any) -> int:
    """1 if a row is better off when the node is true, -1 if it is worse off, and 0 if that depends."""
    sign = 1
    while node := node.parent:
        if not isinstance(node, exp.Not | exp.And | exp.Or | exp.Paren):
            return 0
        sign *= -1 if isinstance(node, exp.Not) else 1
    return sign


def _only_forbids(equality: Any) -> bool:
    is_negated = isinstance(equality, exp.NEQ | exp.NullSafeNEQ) != bool(equality.args.get("negate"))
    return _sign(equality) == (1 if is_negated else -1)
