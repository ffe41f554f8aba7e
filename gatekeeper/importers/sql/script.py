"""`CREATE TABLE`, and the statements that add to it, to a draft. Any other statement is listed as left out."""

from collections import Counter, defaultdict
from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from gatekeeper.contract.model.literals import first_few
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Draft
from gatekeeper.importers.sql.clients import Script, for_server
from gatekeeper.importers.sql.columns import Columns
from gatekeeper.importers.sql.constraints import add_foreign_key
from gatekeeper.importers.sql.definition import Definition, outdated
from gatekeeper.importers.sql.dialects import guessed_dialect
from gatekeeper.importers.sql.nodes import Attachment, UnsupportedChange, parts
from gatekeeper.importers.sql.parser import parsed_statement
from gatekeeper.importers.sql.tokens import statements, tokenized, with_versioned_comments, word
from gatekeeper.importers.table import TableDraft

_OBJECTS = ("VIEW", "INDEX", "SEQUENCE", "FUNCTION", "PROCEDURE", "TRIGGER", "EXTENSION", "LANGUAGE", "OWNER")


def sql_draft(source: str, name: str, dialect: str | None) -> Draft:
    return script_draft(for_server(source), name, dialect)


def script_draft(script: Script, name: str, dialect: str | None) -> Draft:
    draft = Draft(name, [])
    dialect = guessed_dialect(script.text, draft) if dialect is None else dialect
    reader = _ScriptReader(draft, dialect)
    for command, line in script.commands:
        reader.others[command].append(line)
    text = with_versioned_comments(script.text) if dialect == "mysql" else script.text
    for tokens in statements(tokenized(text, dialect), script, dialect):
        if not reader.read(parsed_statement(tokens, text, dialect)):
            reader.others[_kind(tokens)].append(tokens[0].line)
    return reader.finished()


def _kind(tokens: list[Token]) -> str:
    """Its first words, which hold none of its data."""
    words = list(map(word, tokens[:16]))
    words = words[: words.index("(")] if "(" in words else words
    if words[:1] not in (["CREATE"], ["ALTER"], ["DROP"], ["COMMENT"]):
        return words[0] if words and words[0].replace(" ", "").isalpha() else "other text"
    return " ".join([words[0], *([each for each in words if each in _OBJECTS] or words[1:])[:1]])


class _ScriptReader:
    def __init__(self, draft: Draft, dialect: str) -> None:
        self.draft, self._dialect = draft, dialect
        self._types: dict[str, Any] = {}
        self.others: dict[str, list[int]] = defaultdict(list)
        self._tables: dict[tuple[str, ...], Definition] = {}

    def read(self, statement: Any) -> bool:
        """False if it is to be listed."""
        match statement, statement.args.get("kind"):
            case exp.Create(), "TABLE":
                return self._create_table(statement)
            case exp.Create(), "TYPE" if statement.expression.kind:
                definition = statement.expression
                return self._types.setdefault(statement.this.name.lower(), definition) is definition
            case exp.Alter(), "TABLES":
                return all([self.read(each) for each in statement.actions])  # noqa: C419 (each must be read)
            case exp.Alter(), "TABLE" if definition := self._find(statement.this):
                for action in statement.actions:
                    self._alter(definition, action)
                return True
            case exp.Alter(), "TYPE" if defined := self._types.get(statement.this.name.lower()):
                for action in statement.actions:
                    if isinstance(action, UnsupportedChange):
                        raise outdated(statement, f"the columns of the type {statement.this.name}")
                    defined.append("constraints", action)
                return True
            case exp.Drop(), _:
                for name in statement.expressions:
                    self._drop(statement, name)
        return False

    def finished(self) -> Draft:
        whole = {key: each for key, each in self._tables.items() if not each.partition_of}
        names = Counter(key[-1] for key in whole)
        tables: dict[Definition | None, TableDraft] = {}
        foreign_keys = {}
        for path, definition in whole.items():
            if names[path[-1]] > 1:  # Tables of one name in two schemas are two topics.
                definition.name = definition.qualified_name
            table = tables[definition] = TableDraft(self.draft, definition.name, self._dialect)
            foreign_keys[table] = definition.add_to(Columns(table, self._types))
        for table, keys in foreign_keys.items():
            for column, key in keys:
                add_foreign_key(table, key, column, lambda name: tables.get(self._find(name)))
            table.finish()
        self.draft.left_out += [
            f"{each.name}: a partition of {each.partition_of}, with any constraints of its own"
            for each in self._tables.values()
            if each.partition_of
        ]
        for kind, lines in self.others.items():
            self.draft.left_out.append(f"{kind}, on line{'s' * (len(lines) > 1)} {first_few(lines)}")
        if not self.draft.objects:
            raise UsageError("the file has no CREATE TABLE that lists its columns")
        if len(self.draft.objects) == 1:
            self.draft.name = self.draft.objects[0]["name"]
        return self.draft

    def _find(self, name: Any) -> Definition | None:
        """Either the statement or the table's own CREATE may leave out the schema."""
        key = tuple(part.lower() for part in parts(name))
        alike = (each for known, each in self._tables.items() if known[-len(key) :] == key[-len(known) :])
        return self._tables.get(key) or next(alike, None)

    def _create_table(self, statement: Any) -> bool:
        name, entries = statement.this.this, statement.this.expressions
        key = tuple(part.lower() for part in parts(name))
        is_internal = self._dialect == "sqlite" and key[-1].startswith("sqlite_")
        if is_internal or (statement.args.get("exists") and key in self._tables):
            return False
        definition = Definition(name.name, "_".join(parts(name)[-2:]), list(entries))
        for option in statement.args["properties"].expressions:
            parents = [self._find(each) for each in option.expressions if isinstance(option, exp.InheritsProperty)]
            definition.parents += filter(None, parents)
            if isinstance(option, exp.PartitionedOfProperty):
                definition.partition_of = option.this.name
            elif not (parents and all(parents)):
                definition.options.append(option)
        if name.name.startswith("#") or not (entries or definition.parents or definition.partition_of):
            self.draft.left_out.append(f"{name.name}: the table, because it is temporary or made from another table")
            return True
        if key in self._tables:
            self.draft.left_out.append(
                f"{name.name}: a definition that the one on line {statement.meta['line']} replaces"
            )
        self._tables[key] = definition
        return True

    def _alter(self, definition: Definition, action: Any) -> None:
        if isinstance(action, Attachment) and (partition := self._find(action.this)):
            partition.partition_of = definition.name if action.args["on"] else ""
            if not any(isinstance(each, exp.ColumnDef) and each.kind for each in partition.entries):
                partition.parents = [definition]
        else:
            definition.alter(action)

    def _drop(self, statement: Any, name: Any) -> None:
        if statement.args["kind"] == "INDEX":
            if owner := next((each for each in self._tables.values() if each.has_index(name.name.lower())), None):
                raise outdated(statement, owner.name)
        elif statement.args["kind"] != "TABLE":
            self._types.pop(name.name.lower(), None)
        elif dropped := self._find(name):
            self._tables = {key: each for key, each in self._tables.items() if each is not dropped}
            self.draft.left_out.append(f"{dropped.name}: the table that line {statement.meta['line']} drops")
