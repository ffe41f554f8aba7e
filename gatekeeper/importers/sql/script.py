"""`CREATE TABLE`, and the statements that add to it, to a draft."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Draft
from gatekeeper.importers.elements import stated
from gatekeeper.importers.sql.columns import parsed_column
from gatekeeper.importers.sql.definition import Definition, name_parts, outdated, string
from gatekeeper.importers.sql.dialects import guess_remark, guessed_dialect
from gatekeeper.importers.sql.text import DOTTED_NAME, GROUP, NAME, Clause, statements
from gatekeeper.importers.sql.types import Types

_NAME = f"({DOTTED_NAME})"
_CREATE_TABLE = rf"CREATE (?:OR REPLACE )?(?:(?!VIEW|FUNCTION|TYPE)\w+ ){{0,2}}TABLE (IF NOT EXISTS )?{_NAME}"
_OTHER_CREATE = (
    r"(CREATE|ALTER|DROP) (?:[^\s(]+ ){0,6}?(VIEW|INDEX|SEQUENCE|FUNCTION|PROCEDURE|TRIGGER|SCHEMA|LANGUAGE|OWNER)\b"
)
_SHOWN_LINES = 5


def sql_draft(script: str, name: str, dialect: str | None = None) -> Draft:
    reader = _Script(Draft(name, []), Types(guessed_dialect(script) if dialect is None else dialect))
    if dialect is None:
        reader.draft.assumed.append(guess_remark(reader.types.dialect))
    for statement in statements(script, reader.types.dialect):
        with _on_line(statement):
            reader.read(statement)
    return reader.finished()


@contextmanager
def _on_line(statement: Clause) -> Iterator[None]:
    try:
        yield
    except UsageError as fault:
        raise UsageError(fault if str(fault).startswith("line ") else f"line {statement.line}: {fault}") from None


class _Script:
    def __init__(self, draft: Draft, types: Types) -> None:
        self.draft, self.types = draft, types
        self._tables: dict[tuple[str, ...], Definition] = {}
        self._unique_indexes: dict[str, Definition] = {}
        self._others: dict[str, list[int]] = defaultdict(list)

    def read(self, statement: Clause) -> None:
        readers: dict[str, Callable[..., bool]] = {
            rf"{_CREATE_TABLE}\s*(.*)": self._create_table,
            rf"ALTER TABLE (?:IF EXISTS )?(?:ONLY )?{_NAME}\s*(?:WITH (?:NO)?CHECK )?(?!OWNER TO)(\w.*)": self._alter,
            rf"COMMENT ON (TABLE|COLUMN) {_NAME} IS\b(.*)": self._comment,
            rf"CREATE UNIQUE (?:\w+ )?INDEX\b.*?({NAME})?\s*\bON (?:ONLY )?{_NAME}\s*(.*)": self._unique_index,
            rf"CREATE TYPE {_NAME} (?:AS|FROM)\b(.*)": self._define,
            rf"CREATE DOMAIN {_NAME} (?:AS )?(.*)": self._define,
            r"DROP (TABLE|TYPE|DOMAIN) (?:IF EXISTS )?(.*)": self._drop,
            rf"(DROP INDEX (?:CONCURRENTLY )?(?:IF EXISTS )?{_NAME})": self._drop_index,
            rf"(RENAME TABLE {_NAME})": self._rename,
            rf"(ALTER (?:TYPE|DOMAIN) {_NAME} (?:ADD (?:VALUE|ATTRIBUTE)|ALTER|DROP|RENAME))\b": self._alter_type,
        }
        if not any((parts := statement.match(pattern)) and read(*parts) for pattern, read in readers.items()):
            words = statement.match(_OTHER_CREATE) or statement.match(r"((?:CREATE|ALTER|DROP|COMMENT) \w+|\w+)")
            kind = " ".join(" ".join(each.text for each in words or ()).upper().split())
            self._others[kind or "other text"].append(statement.line)

    def finished(self) -> Draft:
        names = [parts[-1] for parts in self._tables]
        for parts, definition in self._tables.items():
            if names.count(parts[-1]) > 1:
                definition.qualify()
        for definition in self._tables.values():
            definition.resolve(self._find)
            definition.table.finish()
        for kind, lines in self._others.items():
            more = f" and {len(lines) - _SHOWN_LINES} more" if len(lines) > _SHOWN_LINES else ""
            shown = ", ".join(map(str, lines[:_SHOWN_LINES]))
            self.draft.left_out.append(f"{kind}, on line{'s' * (len(lines) > 1)} {shown}{more}")
        if not self.draft.objects:
            raise UsageError("it has no CREATE TABLE that lists its columns")
        if len(self.draft.objects) == 1:
            self.draft.name = self.draft.objects[0]["name"]
        return self.draft

    def _find(self, parts: list[str]) -> Definition | None:
        """Either the statement or the table's own CREATE may leave out the schema."""
        key = tuple(part.lower() for part in parts)
        alike = (each for name, each in self._tables.items() if name[-len(key) :] == key[-len(name) :])
        return self._tables.get(key) or next(alike, None)

    def _parts(self, name: Clause) -> list[str]:
        return name_parts(name, self.types.dialect)

    def _key(self, name: Clause) -> str:
        return self._parts(name)[-1].lower()

    def _create_table(self, unless_there: Clause, name: Clause, rest: Clause) -> bool:
        body = rest.match(rf"(?:(?:CLUSTER BY\s*(?:LINEAR\s*)?{GROUP}|COPY GRANTS)\s*)?({GROUP})(.*)")
        if not body and rest.text.startswith("("):
            raise UsageError(f"the bracket after {name} is not closed")
        parts = self._parts(name)
        if not body or name.text.startswith("#") or body[1].match(r"AS\s*(?:SELECT|WITH|\()"):
            self.draft.left_out.append(f"{parts[-1]}: the table, as it is made from another, or temporary")
            return True
        key = tuple(part.lower() for part in parts)
        if (unless_there and key in self._tables) or (self.types.dialect == "sqlite" and key[-1].startswith("sqlite_")):
            return False
        if key in self._tables:
            self.draft.left_out.append(f"{parts[-1]}: a definition that the one on line {name.line} replaces")
        definition = Definition(self.draft, parts, self.types)
        definition.create(body[0], body[1], self._find)
        self._tables[key] = definition
        return True

    def _alter(self, name: Clause, actions: Clause) -> bool:
        if definition := self._find(self._parts(name)):
            definition.alter(actions)
        return bool(definition)

    def _comment(self, kind: Clause, name: Clause, text: Clause) -> bool:
        parts = self._parts(name)
        column = parts.pop() if kind.text.upper() == "COLUMN" and len(parts) > 1 else None
        if definition := self._find(parts):
            element = definition.table.column(column) if column else definition.table.element
            element.update(stated(description=string(text, self.types.dialect)))
        return bool(definition)

    def _unique_index(self, index: Clause, name: Clause, rest: Clause) -> bool:
        if definition := self._find(self._parts(name)):
            definition.unique(rest)
            self._unique_indexes[self._key(index)] = definition
        return bool(definition)

    def _drop(self, kind: Clause, names: Clause) -> bool:
        """False, so that the statement is listed."""
        for (name,) in filter(None, (each.match(_NAME) for each in names.entries())):
            if kind.text.upper() != "TABLE":
                self.types.defined.pop(self._key(name), None)
            elif dropped := self._find(self._parts(name)):
                self._tables = {key: each for key, each in self._tables.items() if each is not dropped}
                self.draft.left_out.append(f"{dropped.table.name}: the table that line {name.line} drops")
        return False

    def _drop_index(self, change: Clause, index: Clause) -> bool:
        if (definition := self._unique_indexes.get(self._key(index))) and definition in self._tables.values():
            raise outdated(change, definition.table.name)
        return False

    def _rename(self, change: Clause, name: Clause) -> bool:
        if definition := self._find(self._parts(name)):
            raise outdated(change, definition.table.name)
        return False

    def _alter_type(self, change: Clause, name: Clause) -> bool:
        if self._key(name) in self.types.defined:
            raise outdated(change, f"the columns of the type {name}")
        return False

    def _define(self, name: Clause, meaning: Clause) -> bool:
        spelled = f"STRUCT<{meaning.inside().text}>" if meaning.match(rf"{GROUP}$") else meaning.text
        definition = parsed_column(f"c {spelled}", self.types.dialect)
        key = self._key(name)
        if not definition or not definition.kind or key in self.types.defined:
            return False
        self.types.defined[key] = definition
        return True
