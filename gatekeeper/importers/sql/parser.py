"""The statements that shape a table, as sqlglot's trees. Any other is `Unread`."""

from collections.abc import Callable
from functools import cache
from typing import Any

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token

from gatekeeper.contract.odcs.fields.personal import RESTRICTED
from gatekeeper.errors import UsageError
from gatekeeper.importers.sql.clause_parser import ClauseParser
from gatekeeper.importers.sql.nodes import (
    Amendment,
    Attachment,
    ConstraintSwitch,
    Redefinition,
    Tags,
    Unread,
    UnsupportedChange,
)
from gatekeeper.importers.sql.tokens import tokenized, word

_CREATED = ("TABLE", "INDEX", "TYPE", "DOMAIN", "VIEW", "FUNCTION", "PROCEDURE", "TRIGGER", "STREAM", "PUBLICATION")
_NOT_ADDED = ("PARTITION", "IF NOT EXISTS PARTITION", "ROW ACCESS", "SEARCH OPTIMIZATION", "SYSTEM VERSIONING")
_COLUMN_ADDITIONS = ("NOT NULL", "DEFAULT", "MASK", "MASKING", "TAG", "TAGS", "OPTIONS")
_COLUMN_STORAGE = ("SET STATISTICS", "SET STORAGE", "SET COMPRESSION", "SET (")
_EXTENDED_PROPERTY = "name value level0type level0name level1type level1name level2type level2name".split()


def parsed_statement(tokens: list[Token], text: str, dialect: str) -> Any:
    return _parsed(_Parser._parse_ddl, tokens, text, dialect) or Unread()


def parsed_type(spelling: str, dialect: str) -> exp.ColumnDef | None:
    """A column without its name, as dbt and Delta give it."""
    try:
        found = _parsed(lambda parser: parser._parse_typed("c"), tokenized(spelling, dialect), spelling, dialect)
    except (UsageError, ParseError):
        return None
    return found if found and found.kind else None


def _parsed(read: Callable[[Any], Any], tokens: list[Token], text: str, dialect: str) -> Any:
    # Only a routine's body still has semicolons, at which sqlglot would start another statement.
    end = next((index for index, each in enumerate(tokens) if each.token_type is TokenType.SEMICOLON), len(tokens))
    return next(iter(_parser_class(dialect)(dialect=dialect)._parse(read, tokens[:end], text)), None)


@cache
def _parser_class(dialect: str) -> type["_Parser"]:
    return type("Parser", (_Parser, Dialect.get_or_raise(dialect).parser_class), {"dialect_name": dialect})


class _Parser(ClauseParser):
    def _parse_ddl(self) -> Any:
        readers: dict[str, Callable[[], Any]] = {
            "CREATE": self._parse_creation,
            "ALTER TABLE": self._parse_alteration,
            "ALTER FOREIGN TABLE": self._parse_alteration,
            "ALTER TYPE": self._parse_type_change,
            "ALTER DOMAIN": self._parse_type_change,
            "ALTER INDEX": self._parse_index_change,
            "RENAME TABLE": lambda: self._altered(self._parse_name(), self._rest(UnsupportedChange(), 0)),
            "DROP": self._parse_dropping,
            "COMMENT ON": self._parse_comment_on,
            "SET TAG ON": lambda: self._parse_about(lambda: Tags(expressions=[self._parse_setting()])),
            "SECURITY LABEL": self._parse_security_label,
            "ADD SENSITIVITY CLASSIFICATION TO": self._parse_sensitivity,
            "EXEC": self._parse_extended_property,
            "EXECUTE": self._parse_extended_property,
        }
        phrase = self._accept(*readers)
        node = self._try_parse(readers[phrase]) if phrase else None
        return self._rest(node if node and not self._curr else Unread(), 0)

    def _rest(self, node: Any, start: int) -> Any:
        self._retreat(len(self._tokens))
        return self._noted(node, start)

    def _altered(self, table: Any, *actions: Any) -> exp.Alter:
        return exp.Alter(this=table, kind="TABLE", actions=list(actions))

    def _parse_creation(self) -> Any:
        modifiers: list[str] = []
        while self._curr and len(modifiers) < 6 and not self._sees(*_CREATED):
            modifiers.append(word(self._curr))
            self._advance()
        kind = self._accept(*_CREATED)
        if kind == "TABLE" and not self._sees("FUNCTION"):
            return self._parse_table_creation()
        if kind == "INDEX" and "UNIQUE" in modifiers:
            return self._parse_unique_index()
        if kind not in ("TYPE", "DOMAIN"):
            return None
        name = self._parse_name()
        if not self._accept("AS OBJECT", "AS", "FROM") and kind == "TYPE":
            return None
        if self._sees("("):
            fields = self._parse_entries()
            definition = exp.ColumnDef(kind=exp.DataType(this=exp.DType.STRUCT, expressions=fields, nested=True))
        elif self._sees("TABLE", "RANGE", "VARRAY"):
            return None
        else:
            definition = self._parse_typed(name.name)
        return exp.Create(this=name, kind="TYPE", expression=definition)

    def _parse_entries(self) -> list[Any]:
        opening, entries = self._curr, []
        self._match_l_paren()
        while self._curr and not self._sees(")"):
            entries += self._parse_entry()
            self._match(TokenType.COMMA)
        if not self._match(TokenType.R_PAREN):
            raise UsageError(f"line {opening.line}: the bracket that opens here is not closed")
        return entries

    def _parse_table_creation(self) -> exp.Create:
        exists, name = self._accept("IF NOT EXISTS"), self._parse_name()
        options: list[Any] = []
        if self._accept("PARTITION OF"):
            options.append(exp.PartitionedOfProperty(this=self._parse_name()))
        start = self._index
        if self._match(TokenType.CLUSTER_BY):
            self._accept("LINEAR")
            self._skip()
        if self._accept("COPY GRANTS") or self._index > start:
            self._add_unread(options, start)
        entries = self._parse_entries() if self._sees("(") else []
        while self._curr:
            start = self._index
            if self._sees("AS SELECT", "AS WITH", "AS (") and word(self._prev) != "STORE":
                entries = []
                self._retreat(len(self._tokens))
            elif option := self._try_parse(self._parse_table_option):
                options.append(self._noted(option, start))
            else:
                self._skip()
                self._add_unread(options, start)
        schema = exp.Schema(this=name, expressions=entries)
        return exp.Create(this=schema, kind="TABLE", exists=exists, properties=exp.Properties(expressions=options))

    def _parse_table_option(self) -> Any:
        if phrase := self._accept(
            "COMMENT", "DEFAULT COLLATE", "DEFAULT COLLATION", "COLLATE", "DEFAULT_DDL_COLLATION"
        ):
            self._match(TokenType.EQ)
            kind = exp.CommentColumnConstraint if phrase == "COMMENT" else exp.CollateProperty
            return kind(this=exp.Literal.string(self._parse_step()))
        if self._accept("INHERITS"):
            return exp.InheritsProperty(expressions=self._parse_wrapped_csv(self._parse_name))
        if self._sees("PARTITIONED BY") and word(self._next) == "(":
            # In Hive's form, a partition column is declared nowhere else.
            self._advance()
            return exp.PartitionedByProperty(this=exp.Schema(expressions=self._parse_entries()))
        if self._accept("WITH TAG", "TAG"):
            return self._parse_tags()
        return self._accept("WITH", "OPTIONS", "TBLPROPERTIES") and self._parse_settings()

    def _parse_unique_index(self) -> exp.Alter | None:
        self._accept("CONCURRENTLY", "NONCONCURRENTLY")
        self._accept("IF NOT EXISTS")
        name = "" if self._sees("ON") else self._parse_name().name
        if self._accept("USING"):
            self._advance()
        if not self._accept("ON ONLY", "ON"):
            return None
        table, start = self._parse_name(), self._index
        key = exp.UniqueColumnConstraint(this=exp.Tuple(expressions=self._parse_key_columns()))
        key.meta["name"] = name.lower()
        options: list[Any] = []
        while self._curr:
            option_start = self._index
            if self._accept("NULLS NOT DISTINCT"):
                key.set("nulls", True)
            elif self._accept("WHERE"):
                key.set("where", self._try_parse(self._parse_disjunction) or Unread())
            else:
                self._skip()
                self._add_unread(options, option_start)
        return self._altered(table, self._noted(key, start), *options)

    def _parse_alteration(self) -> exp.Alter | None:
        self._accept("IF EXISTS")
        only, table = self._accept("ONLY"), self._parse_name()
        is_unchecked = self._accept("WITH CHECK", "WITH NOCHECK") == "WITH NOCHECK"
        if self._sees("OWNER TO", "DISABLE KEYS", "ENABLE KEYS"):
            return None
        actions: list[Any] = []
        is_adding = False
        while self._curr:
            start = self._index
            if self._sees("ADD") or (is_adding and self.dialect_name in ("tsql", "snowflake")):
                is_adding, found = True, self._try_parse(self._parse_addition)
            else:
                found = self._try_parse(self._parse_action)
            if not found or not (self._at_end() or self._sees("ADD", "MODIFY")):
                is_change = word(self._tokens[start]) in ("ALTER", "MODIFY", "CHANGE", "RENAME", "DROP", "REPLACE")
                self._retreat(start)
                self._skip()
                self._skip_entry()
                found = [UnsupportedChange() if is_change else Unread()]
            actions += [each if "text" in each.meta else self._noted(each, start) for each in found]
            self._match(TokenType.COMMA)
        for action in actions:
            action.meta["is_local"] = bool(only)
            action.meta.setdefault("states", []).extend(["WITH NOCHECK"] * is_unchecked)
        return self._altered(table, *actions)

    def _parse_addition(self) -> list[Any] | None:
        self._accept("ADD")
        if self._sees(*_NOT_ADDED) and self._next.token_type not in self.TYPE_TOKENS:
            return None
        self._accept("COLUMNS", "COLUMN")
        unless_there = self._accept("IF NOT EXISTS")
        entries = self._parse_entries() if self._sees("(") else self._parse_entry()
        for entry in entries:
            entry.meta["unless_there"] = bool(unless_there)
        return entries

    def _parse_action(self) -> list[Any] | None:
        if phrase := self._accept("CHECK CONSTRAINT", "NOCHECK CONSTRAINT"):
            return [ConstraintSwitch(this=name, on=phrase[0] == "C") for name in self._parse_csv(self._parse_name)]
        if phrase := self._accept("ENABLE CONSTRAINT", "ENABLE VALIDATE CONSTRAINT", "DISABLE CONSTRAINT"):
            switch = ConstraintSwitch(this=self._parse_name(), on=phrase[0] == "E")
            self._accept("CASCADE")
            return [switch]
        if self._accept("ALTER CHECK", "ALTER CONSTRAINT", "MODIFY CONSTRAINT"):
            name, state = self._parse_name(), self._accept("ENFORCED", "ENABLE", "NOT ENFORCED", "DISABLE")
            return [ConstraintSwitch(this=name, on=state[0] == "E")] if state else None
        if phrase := self._accept("ATTACH PARTITION", "DETACH PARTITION"):
            attachment = Attachment(this=self._parse_name(), on=phrase[0] == "A")
            self._skip_entry()
            return [attachment]
        if self._accept("DROP CONSTRAINT IF EXISTS"):
            return [exp.Drop(this=self._parse_name(), kind="CONSTRAINT", cascade=self._accept("CASCADE"))]
        if self._accept("DROP PARTITION"):
            self._skip_entry()
            return [Unread()]
        if self._accept("SET TAGS", "SET TAG"):
            return [self._parse_tags()]
        if self.dialect_name == "mysql" and self._accept("MODIFY COLUMN", "MODIFY"):
            definition = self._parse_definition()
            return [Redefinition(this=definition)] if definition else None
        if self._accept("ALTER COLUMN", "MODIFY COLUMN", "ALTER", "MODIFY", "COLUMN"):
            return self._parse_wrapped_csv(self._parse_amendment) if self._sees("(") else [self._parse_amendment()]
        return None

    def _parse_amendment(self) -> Amendment:
        """Only what adds to a column. Anything else changes it."""
        column = self._parse_name()
        is_storage = self._sees(*_COLUMN_STORAGE)
        if not is_storage and not self._accept("ADD"):
            self._accept("SET")
            if not self._sees(*_COLUMN_ADDITIONS, "CONSTRAINT", "COMMENT"):
                self.raise_error("Expected an addition")
        start, clauses = self._index, self._parse_clauses()
        if is_storage:
            clauses = [self._noted(Unread(), start)]
        if any(each.args.get("allow_null") for each in clauses):
            self.raise_error("Expected an addition")
        return Amendment(this=column, expressions=clauses)

    def _parse_type_change(self) -> exp.Alter | None:
        name, start = self._parse_name(), self._index
        if self._sees("ADD CONSTRAINT", "ADD CHECK"):
            self._advance()
            return exp.Alter(this=name, kind="TYPE", actions=self._parse_clauses())
        if not self._sees("ADD", "ALTER", "DROP", "RENAME", "SET NOT", "SET DEFAULT"):
            return None
        return exp.Alter(this=name, kind="TYPE", actions=[self._rest(UnsupportedChange(), start)])

    def _parse_index_change(self) -> exp.Alter | None:
        name = self._parse_name()
        table = self._parse_name() if self._accept("ON") else None
        state = self._accept("DISABLE", "REBUILD")
        switch = self._noted(ConstraintSwitch(this=name, on=state == "REBUILD"), 0)
        return self._altered(table, switch) if table and state else None

    def _parse_dropping(self) -> exp.Drop | None:
        kind = self._accept("TABLE", "TYPE", "DOMAIN", "INDEX")
        self._accept("CONCURRENTLY")
        self._accept("IF EXISTS")
        drop: exp.Drop = exp.Drop(kind=kind, expressions=self._parse_csv(self._parse_name))
        return self._rest(drop, 0) if kind else None

    def _parse_about(self, read: Callable[[], Any]) -> exp.Alter | None:
        """`TABLE name` or `COLUMN name`, and then a clause about it."""
        kind, name = self._accept("TABLE", "COLUMN"), self._parse_name()
        return self._about(name, read(), is_column=kind == "COLUMN") if kind else None

    def _about(self, name: Any, clause: Any, *, is_column: bool) -> exp.Alter | None:
        if not clause or (is_column and not name.table):
            return None
        self._noted(clause, 0)
        if not is_column:
            return self._altered(name, clause)
        table = exp.Column(this=name.args["table"], table=name.args.get("db"), db=name.args.get("catalog"))
        return self._altered(table, self._noted(Amendment(this=exp.column(name.name), expressions=[clause]), 0))

    def _parse_text(self) -> str:
        """`IS 'text'` or `IS NULL`."""
        if not self._accept("IS") or not (text := self._parse_primary()):
            self.raise_error("Expected IS and a string")
            return ""
        return "" if isinstance(text, exp.Null) else "".join(each.name for each in text.expressions or [text])

    def _parse_comment_on(self) -> exp.Alter | None:
        return self._parse_about(lambda: exp.CommentColumnConstraint(this=exp.Literal.string(self._parse_text())))

    def _parse_security_label(self) -> exp.Alter | None:
        """As PostgreSQL Anonymizer declares a mask."""

        def mask() -> Any:
            label = self._parse_text()
            return label.upper().startswith("MASKED") and exp.MaskingPolicyColumnConstraint(this=exp.var(label))

        if self._accept("FOR"):
            self._advance()
        return self._parse_about(mask) if self._accept("ON") else None

    def _parse_sensitivity(self) -> exp.Alter | None:
        names = self._parse_csv(self._parse_name)
        self._accept("WITH")
        stated = {each.name.upper(): each.text("value") for each in self._parse_settings().expressions}
        label = stated.get("LABEL") or stated.get("INFORMATION_TYPE") or RESTRICTED
        changes = [self._about(name, _tag("sensitivity", label), is_column=True) for name in names]
        return exp.Alter(kind="TABLES", actions=changes) if all(changes) else None

    def _parse_extended_property(self) -> exp.Alter | None:
        """Its arguments may be named, or only in order."""
        if self._parse_name().name.lower() not in ("sp_addextendedproperty", "sp_updateextendedproperty"):
            return None
        given = {}
        for position in _EXTENDED_PROPERTY:
            key = self._parse_step().lstrip("@").lower() if self._sees("@") else position
            self._match(TokenType.EQ)
            given[key] = "" if self._accept("NULL") else self._parse_step()
            if not self._match(TokenType.COMMA):
                break
        name, value, _, schema, kind, table, part, column = (given.get(key, "") for key in _EXTENDED_PROPERTY)
        if kind.upper() != "TABLE" or part.upper() not in ("", "COLUMN") or not table or (part and not column):
            return None
        is_comment = name.lower() == "ms_description"
        clause = exp.CommentColumnConstraint(this=exp.Literal.string(value)) if is_comment else _tag(name, value)
        path = exp.column(column, table, schema or None) if part else exp.column(table, schema or None)
        return self._about(path, clause, is_column=bool(part))


def _tag(key: str, value: str) -> Tags:
    return Tags(expressions=[exp.Property(this=exp.Var(this=key), value=exp.Literal.string(value))])
