"""sqlglot's parser for types, columns and constraints, with the clauses that it lacks and a way past the rest.

sqlglot gives up a whole statement at the first word that it doesn't know. Here such words become an `Unread` node, and
parsing goes on at the next clause. Each clause's `meta` holds its `text` and `line`. A constraint's also holds its
`name`, and the `states` that follow it.
"""

from collections.abc import Callable
from typing import Any

from sqlglot import Parser, TokenType, exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from gatekeeper.importers.sql.dialects import parses
from gatekeeper.importers.sql.nodes import Amendment, Tags, Unread, parts, unread
from gatekeeper.importers.sql.tokens import word

_SHOWN_CHARACTERS = 160
_ENDS = (TokenType.COMMA, TokenType.R_PAREN)
_CONSTRAINT_STARTS = ("CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "DEFAULT")
_CLAUSE_STARTS = (*_CONSTRAINT_STARTS, "NOT", "NULL", "CHECK", "REFERENCES", "COLLATE", "AS", "GENERATED", "WITH")
_INDEX_STARTS = ("KEY", "INDEX", "FULLTEXT", "SPATIAL", "VECTOR")
_NO_COLUMNS = ("WATERMARK FOR", "PERIOD FOR", "EXCLUDE USING", "EXCLUDE (", "SUPPLEMENTAL LOG", "SCOPE FOR")
_STATES = ("DISABLE", "NOT ENFORCED", "NOT VALID", "NOVALIDATE", "NO INHERIT")
_INTERVAL_WORDS = ("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND", "TO", "(")
_OF_A_COLUMN = (exp.CommentColumnConstraint, Tags)
_STATEFUL = (
    exp.NotNullColumnConstraint,
    exp.PrimaryKey,
    exp.UniqueColumnConstraint,
    exp.CheckColumnConstraint,
    exp.ForeignKey,
)


class ClauseParser(Parser):
    """Mixed into a dialect's own parser."""

    dialect_name = ""

    def _accept(self, *phrases: str) -> str:
        """Takes the first of the phrases that stands here."""
        return next((phrase for phrase in phrases if self._match_text_seq(*phrase.split())), "")

    def _sees(self, *phrases: str) -> bool:
        return any(word(self._curr) == each or self._match_text_seq(*each.split(), advance=False) for each in phrases)

    def _at_end(self) -> bool:
        return not self._curr or self._curr.token_type in _ENDS

    def _skip(self) -> None:
        """One token, or a bracket with all that it holds."""
        depth = 0
        while self._curr:
            depth += (word(self._curr) in ("(", "[")) - (word(self._curr) in (")", "]"))
            self._advance()
            if depth <= 0:
                return

    def _skip_entry(self) -> None:
        while not self._at_end():
            self._skip()

    def _noted(self, node: Any, start: int) -> Any:
        """The text is short, and without the values of options, which may be passwords."""
        text, last = "", None
        for token in self._tokens[start : min(self._index, start + _SHOWN_CHARACTERS)]:
            is_value = last is not None and word(last) == "=" and not word(token)
            text += " " * (last is not None and token.start > last.end + 1)
            text += "..." if is_value else self.sql[token.start : token.end + 1]
            last = token
        text = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
        node.meta.update(text=text, start=start, line=self._tokens[min(start, len(self._tokens) - 1)].line)
        return node

    def _add_unread(self, nodes: list[Any], start: int) -> None:
        """Words that follow each other make one node."""
        start = nodes.pop().meta["start"] if nodes and nodes[-1].meta.get("end") == start else start
        nodes.append(self._noted(Unread(), start))
        nodes[-1].meta["end"] = self._index

    def _parse_step(self) -> str:
        """A name without dots. It may hold a template's placeholder, or BigQuery's dashes."""
        first, braces = self._curr, 0
        if first and not word(first):
            self._advance()
            return first.text
        last = None
        while self._curr and (
            braces or (_is_name_part(self._curr) and (last is None or self._curr.start == last.end + 1))
        ):
            braces += word(self._curr).count("{") - word(self._curr).count("}")
            last = self._curr
            self._advance()
        return "".join(self.sql[first.start : last.end + 1].split()) if last else ""

    def _parse_name(self) -> exp.Column:
        """Of a table, a type or a column, with up to three names before it. BigQuery quotes a whole path at once."""
        steps: list[str] = []
        while not steps or self._match(TokenType.DOT):
            is_path = self._curr and (self.sql[self._curr.start] == "`" or word(self._curr))
            step = self._parse_step()
            steps += step.split(".") if is_path else [step]
        if not steps[-1]:
            self.raise_error("Expected a name")
        names = [exp.to_identifier(step) for step in reversed(steps) if step]
        return exp.Column(**dict(zip(("this", "table", "db", "catalog"), names, strict=False)))

    def _parse_types(self, *args: Any, **options: Any) -> Any:
        start, first = self._index, word(self._curr)
        try:
            type_ = super()._parse_types(*args, **options)
        except TokenError:  # It reads a quoted name as SQL again.
            self._retreat(start)
            return None
        # sqlglot drops these words, which tell a local time from an instant.
        if type_ and first == "TIMESTAMP" and "WITHOUT" in map(word, self._tokens[start : self._index]):
            for each in type_.find_all(exp.DataType):
                each.set("this", each.this if each.is_type("array") else exp.DType.TIMESTAMPNTZ)
        return type_

    def _parse_type_size(self) -> Any:
        """Oracle's NUMBER(*,0) and NUMBER(5,-2)."""
        if self._match(TokenType.STAR):
            return exp.DataTypeParam(this=exp.Literal.number(38))
        if self._match_pair(TokenType.DASH, TokenType.NUMBER):
            return exp.DataTypeParam(this=exp.Var(this=f"-{self._prev.text}"))
        return super()._parse_type_size()

    def _parse_column_type(self) -> Any:
        """A type that sqlglot doesn't know is a user's own."""
        start = self._index
        is_plain = word(self._next) != "." and not self._sees("INTERVAL")
        type_: Any = self._try_parse(lambda: self._parse_types(schema=True)) if is_plain else None
        if isinstance(type_, exp.DataType) and type_.this is not exp.DType.USERDEFINED and not self._sees("(", "<"):
            return self._noted(type_, start)
        self._retreat(start)
        if self._sees("BIT VARYING", "INTERVAL"):
            self._advance()
            name = self._prev.text
            while self._sees(*_INTERVAL_WORDS):
                self._skip()
        else:
            name = self._parse_name().name
        angles, sizes_start = 0, self._index
        while self._curr and (angles or self._sees("(", "<")):
            angles += self._sees("<") - self._sees(">")
            self._skip()
        numbers = (each for each in self._tokens[sizes_start : self._index] if each.token_type is TokenType.NUMBER)
        sizes = [exp.DataTypeParam(this=exp.Literal.number(each.text)) for each in numbers]
        type_ = exp.DataType(this=exp.DType.USERDEFINED, kind=exp.to_identifier(name), expressions=sizes)
        self._noted(type_, start)
        while self._sees("[", "ARRAY"):
            self._accept("ARRAY")
            if self._sees("["):
                self._skip()
            type_ = exp.DataType(this=exp.DType.ARRAY, expressions=[type_], nested=True)
        return type_

    def _parse_entry(self) -> list[Any]:
        """What stands between two commas of a table: a column, a constraint, or something else."""
        start = self._index
        if self._sees(*_CONSTRAINT_STARTS, "CHECK (", "CHECK NOT"):
            # The comment of a key is not the table's.
            return [unread(each) if isinstance(each, _OF_A_COLUMN) else each for each in self._parse_clauses()]
        is_like = bool(self._accept("LIKE"))
        is_other = is_like or self._sees(*_NO_COLUMNS) or self._sees_index()
        node: Any = None if is_other else self._try_parse(self._parse_definition)
        if not node:
            self._skip_entry()
            node = exp.LikeProperty() if is_like else Unread()
        return [self._noted(node, start)] if self._index > start else []

    def _sees_index(self) -> bool:
        """A column may be named `key` too, but the bracket of its type holds a size or a string."""
        start, found = self._index, False
        if self._sees(*_INDEX_STARTS):
            while not self._at_end() and not self._sees("(", "CLUSTERED", *_CLAUSE_STARTS):
                self._advance()
            is_size = word(self._next) == "MAX" or self._next.token_type in (TokenType.NUMBER, TokenType.STRING)
            found = self._sees("CLUSTERED", "UNIQUE (") or (self._sees("(") and not is_size)
        self._retreat(start)
        return found

    def _parse_definition(self) -> exp.ColumnDef | None:
        name = self._parse_step()
        return self._parse_typed(name) if name and "%" not in name else None

    def _parse_typed(self, name: str) -> exp.ColumnDef:
        if self._sees("AS", "GENERATED ALWAYS"):
            self._skip_entry()
            return exp.ColumnDef(this=exp.to_identifier(name), constraints=[exp.EphemeralColumnConstraint()])
        is_untyped = self._at_end() or self._sees(*_CLAUSE_STARTS)
        kind = None if is_untyped else self._parse_column_type()
        return exp.ColumnDef(this=exp.to_identifier(name), kind=kind, constraints=self._parse_clauses())

    def _parse_clauses(self) -> list[Any]:
        nodes: list[Any] = []
        while not self._at_end():
            start = self._index
            last = next((each for each in reversed(nodes) if isinstance(each, _STATEFUL)), None)
            if last and self._accept("ENABLE", "ENFORCED", "VALIDATE"):
                continue
            if last and (state := self._accept(*_STATES)):
                last.meta.setdefault("states", []).append(state)
            elif not (nodes and word(self._prev) in ("BY", "SET", "ON", "IS")) and (
                node := self._try_parse(self._parse_named_clause)
            ):
                nodes.append(self._noted(node, start))
            elif self._sees_column():
                # The clauses from here on are not this column's.
                self._skip_entry()
                nodes.append(self._noted(Unread(this="a comma may be missing before it"), start))
            else:
                self._skip()
                self._add_unread(nodes, start)
        return nodes

    def _sees_column(self) -> bool:
        is_name = self._curr.token_type in (TokenType.VAR, TokenType.IDENTIFIER) or self._curr.line > self._prev.line
        is_typed = self._next.token_type in self.TYPE_TOKENS and word(self._next) not in ("SET", "CHARACTER", "NULL")
        return is_name and is_typed and not self._sees("SUB_TYPE", "AFTER", "ZEROFILL", "SIGNED", "(")

    def _parse_named_clause(self) -> Any:
        is_named = self._accept("CONSTRAINT") and not self._sees(*_CONSTRAINT_STARTS, "CHECK (")
        name = self._parse_step() if is_named else ""
        if node := self._parse_clause():
            node.meta["name"] = name.lower()
        return node

    def _parse_clause(self) -> Any:
        readers: dict[str, Callable[[], Any]] = {
            "CHECK": self._parse_check_body,
            "UNIQUE": self._parse_unique_columns,
            "REFERENCES": lambda: self._parse_target([]),
            "DEFAULT": self._parse_default,
            "COLLATE": lambda: exp.CollateColumnConstraint(this=self._parse_name()),
            "BINARY": lambda: exp.CollateColumnConstraint(this=exp.column("bin")),
            "OPTIONS": self._parse_settings,
            **dict.fromkeys(("WITH TAG", "TAG", "TAGS", "ANNOTATIONS"), self._parse_tags),
            **dict.fromkeys(("WITH MASKING POLICY", "MASKING POLICY", "MASK", "MASKED WITH"), self._parse_mask),
        }
        if phrase := self._accept(*readers):
            return readers[phrase]()
        if self._match(TokenType.PRIMARY_KEY):
            return exp.PrimaryKey(expressions=self._parse_key_columns())
        if self._match(TokenType.FOREIGN_KEY):
            columns = self._parse_key_columns(named=not self._sees("REFERENCES"))
            return self._accept("REFERENCES") and self._parse_target(columns)
        if self._accept("METADATA"):  # Flink reads it from beside the record's value.
            self._skip_entry()
            return exp.EphemeralColumnConstraint()
        if self._sees("NOT NULL", "NULL", "COMMENT", "CHARACTER SET", "CHARSET"):
            found = self._parse_column_constraint()
            return found and found.args.get("kind")
        return None

    def _parse_check_body(self) -> exp.CheckColumnConstraint | None:
        """Parsed apart from its table, as a script that was written by hand may mix dialects."""
        self._accept("NOT FOR REPLICATION")
        if not self._sees("("):
            return None
        opening = self._curr
        self._skip()
        condition = next(parses(self.sql[opening.end + 1 : self._prev.start], self.dialect_name), None)
        return exp.CheckColumnConstraint(this=condition or Unread())

    def _parse_unique_columns(self) -> exp.UniqueColumnConstraint:
        named = bool(self._accept("KEY", "INDEX")) or word(self._next) == "("
        nulls = self._accept("NULLS NOT DISTINCT", "NULLS DISTINCT") == "NULLS NOT DISTINCT"
        return exp.UniqueColumnConstraint(this=exp.Tuple(expressions=self._parse_key_columns(named=named)), nulls=nulls)

    def _parse_key_columns(self, *, named: bool = False) -> list[Any]:
        """Empty if no list follows, as in a column's own constraint."""
        start = self._index
        self._accept("CLUSTERED", "NONCLUSTERED HASH", "NONCLUSTERED")
        if (named or word(self._next) == "(") and not self._sees("(", "USING", "COMMENT", *_CLAUSE_STARTS):
            self._parse_step()
        if self._accept("USING") and not self._sees("INDEX"):
            self._advance()
        if self._sees("("):
            return self._parse_wrapped_csv(self._parse_key_column)
        self._retreat(start)
        return []

    def _parse_key_column(self) -> Any:
        """Of a prefix, as in MySQL's `name(10)`, the whole is unique too."""
        start, name = self._index, self._parse_step()
        if self._sees("(") and self._next.token_type is TokenType.NUMBER:
            self._skip()
        column_end = self._index
        while not self._at_end() and (_is_name_part(self._curr) or self._sees(".") or word(self._prev) == "COLLATE"):
            self._advance()
        rest = {word(each) for each in self._tokens[column_end : self._index]}
        if not name or not self._at_end() or rest & {"OVERLAPS", "-", "IS", "AND", "OR", "THEN"}:
            self._skip_entry()
            return self._noted(Unread(), start)
        column = self._noted(exp.column(name), start)
        column.meta["is_qualified"] = (column_end > start + 1 and word(self._prev) == ")") or "COLLATE" in rest
        return column

    def _parse_target(self, columns: list[Any]) -> exp.ForeignKey:
        table = self._parse_name()
        targets = self._parse_wrapped_csv(self._parse_key_column) if self._sees("(") else []
        return exp.ForeignKey(expressions=columns, reference=exp.Schema(this=table, expressions=targets))

    def _parse_default(self) -> Any:
        if self._sees("ON") or not (value := self._parse_bitwise()):
            return None
        default = exp.DefaultColumnConstraint(this=value)
        return Amendment(this=exp.column(self._parse_step()), expressions=[default]) if self._accept("FOR") else default

    def _parse_mask(self) -> exp.MaskingPolicyColumnConstraint:
        first = self._curr
        if self._sees("("):
            self._skip()
            return exp.MaskingPolicyColumnConstraint(this=exp.var(self.sql[first.end + 1 : self._prev.start].strip()))
        self._parse_name()
        return exp.MaskingPolicyColumnConstraint(this=exp.var(self.sql[first.start : self._prev.end + 1]))

    def _parse_tags(self) -> Tags:
        return Tags(expressions=self._parse_wrapped_csv(self._parse_setting, optional=True))

    def _parse_settings(self) -> exp.Properties:
        return exp.Properties(expressions=self._parse_wrapped_csv(self._parse_setting))

    def _parse_setting(self) -> Any:
        """`key = value`. A value that is more than one token is kept as its text."""
        start, key = self._index, ".".join(parts(self._parse_name()))
        self._match(TokenType.EQ)
        first, value_start = self._curr, self._index
        self._skip_entry()
        count = self._index - value_start
        value = first.text if count == 1 else self.sql[first.start : self._prev.end + 1] if count else ""
        return self._noted(exp.Property(this=exp.Var(this=key), value=exp.Literal.string(value)), start)


def _is_name_part(token: Token) -> bool:
    text = word(token)
    return bool(text) and text != "." and all(each.isalnum() or each in "_$#@{}-." or ord(each) > 127 for each in text)
