"""What the statements of a script say about one table."""

import copy
import re
from collections.abc import Callable

from sqlglot import Dialect, TokenType, exp

from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Draft, Element, Templated
from gatekeeper.importers.elements import named_object, stated
from gatekeeper.importers.sql.columns import Columns, hide, parsed_column
from gatekeeper.importers.sql.dialects import parses
from gatekeeper.importers.sql.text import DOTTED_NAME, GROUP, NAME, Clause
from gatekeeper.importers.sql.types import Types
from gatekeeper.importers.table import Table

Find = Callable[[list[str]], "Definition | None"]

_NAMED = rf"(?:CONSTRAINT\s*{NAME}\s*)?"
_TO_GROUP = rf"[^(]*({GROUP})"
_CHANGE = rf"(?:ALTER|MODIFY) (?:COLUMN )?({NAME})"
_COMMENT = r"\bCOMMENT\s*=?\s*('+)"
_MASK = rf"(?<=\s)(?:MASK ({DOTTED_NAME})(?: USING COLUMNS\s*{GROUP})?|MASKED WITH\s*({GROUP}))"
# What sqlglot can't parse in a column, and a topic has no use for.
_STORAGE = (
    rf"(?<=\s)(METADATA(?: FROM '+)?(?: VIRTUAL)?|ROWGUIDCOL|SPARSE|(?:NON)?CLUSTERED|(?:NOT )?ENFORCED|NORELY|RELY"
    rf"|ENABLE|(?:WITH )?TAG\s*{GROUP}|(?:NOT )?DEFERRABLE|INITIALLY \w+|SUB_TYPE \w+)(?=\s|$)"
)
# A column may have one of these names too, but then a type follows it.
_INDEX = (
    rf"(?:(?:FULLTEXT|SPATIAL) )?(?:KEY|INDEX|FULLTEXT|SPATIAL)\b\s*(?:{NAME}\s*)?(?:\w+ ){{0,2}}?(?:\w+\s*)?({GROUP})"
)
_IDLE_CHECK = rf".*\bCHECK\s*{GROUP}\s*(?:NOT ENFORCED|DISABLE)\b"
_NO_MEANING = r"(?:(?:WATERMARK|PERIOD) FOR|EXCLUDE\s*(?:USING|\()|CONSTRAINT|LIKE)\W"


def name_parts(name: Clause, dialect: str) -> list[str]:
    """BigQuery quotes a whole path at once."""
    if name.text.startswith("`") and name.match('"+$'):
        return name.text.strip("`").split(".")
    parts = [""]
    for token in Dialect.get_or_raise(dialect).tokenize(name.text):
        if token.token_type is TokenType.DOT:
            parts.append("")
        else:
            parts[-1] += token.text
    return parts


def string(text: Clause, dialect: str) -> str:
    literal = next(parses(text.text, dialect), None)
    return "" if literal is None or isinstance(literal, exp.Null) else literal.name


def outdated(change: Clause, name: str) -> UsageError:
    """Going on would draft a table that no longer exists in that form."""
    return UsageError(f"{change} changes {name}; import a dump of the table as it is now")


class Definition:
    def __init__(self, draft: Draft, parts: list[str], types: Types) -> None:
        self.table = Table(draft, parts[-1], types.dialect)
        self._parts, self._dialect = parts, types.dialect
        self._columns = Columns(self.table, types)
        self._checks: list[tuple[str, str]] = []
        """Each with its constraint's name, or else its own text."""
        self._idle: set[str] = set()
        """The checks that the database doesn't enforce: a table's by name, and a column's by its column."""
        self._constraint_names: set[str] = set()
        self._has_unnamed = False
        self._foreign_keys: list[tuple[list[str], list[str], list[str]]] = []

    def create(self, body: Clause, options: Clause, find: Find) -> None:
        entries = body.inside().entries()
        if parents := options.match(rf".*?\bINHERITS\s*({GROUP})"):
            self._inherit(parents[0], find)
        # In Hive's form, a partition column is declared nowhere else.
        if partitions := options.match(rf".*?\bPARTITIONED BY\s*({GROUP})"):
            entries += [each for each in partitions[0].inside().entries() if each.match(rf"{NAME} \w")]
        self._options(options)
        for entry in entries:
            self._note_names(entry)
        constraints = [entry for entry in entries if not self._column(entry)]
        for constraint in constraints:
            self._constraint(constraint)

    def alter(self, actions: Clause) -> None:
        is_adding = False
        for action in actions.entries():
            if added := action.match(r"ADD\b\s*(?:COLUMNS?\b\s*)?(IF NOT EXISTS )?(.*)"):
                is_adding = True
                for entry in added[1].inside().entries() if added[1].match(rf"{GROUP}$") else added[1:]:
                    if not (added[0] and (name := entry.match(NAME)) and self.table.find(self._word(name[0]))):
                        self._add(entry)
            elif found := action.match(rf"{_CHANGE} ADD MASKED WITH\s*({GROUP})"):
                hide(self._named(found[0]), found[1].inside().text)
            elif found := action.match(rf"(NO)?CHECK CONSTRAINT ({NAME})"):
                self._switch(self._word(found[1]), is_on=not found[0])
            elif found := action.match(rf"DROP CONSTRAINT IF EXISTS ({NAME})"):
                if self._has_constraint(self._word(found[0])):
                    raise outdated(action, self.table.name)
            elif found := action.match(rf"ALTER (?:COLUMN )?({NAME}) (?:SET (?:(NOT NULL)|DEFAULT\b(.*))|(ADD .*))"):
                self._alter_column(*found)
            elif found := action.match(rf"{_CHANGE} SET MASK(?:ING POLICY)? ({DOTTED_NAME})"):
                hide(self._named(found[0]), found[1].text)
            elif action.match(rf"{_CHANGE} SET (?:STATISTICS|STORAGE|COMPRESSION|TAGS?)\b"):
                self.table.leave_out(str(action))
            elif self._dialect == "mysql" and (found := action.match(rf"MODIFY (?:COLUMN )?(({NAME}) .*)")):
                self._redefine(found[1], found[0])
            elif action.match(r"(?:ALTER|MODIFY|CHANGE|RENAME|DROP )"):
                raise outdated(action, self.table.name)
            elif is_adding and self._dialect == "tsql":
                self._add(action)
            else:
                self.table.leave_out(str(action))

    def unique(self, definition: Clause) -> None:
        found = definition.match(rf"{_TO_GROUP}(.*)")
        names = self._names(found[0]) if found and not found[1].match(r".*\bWHERE\b") else None
        if not names:
            self.table.leave_out(f"uniqueness of expressions, or among some rows: {definition}")
            return
        self.table.unique(names)
        if definition.match(r".*\bNULLS NOT DISTINCT"):
            self.table.leave_out("NULLS NOT DISTINCT, as a null never repeats", ", ".join(names))

    def qualify(self) -> None:
        """Tables of one name in two schemas are two topics."""
        self.table.name = "_".join(self._parts[-2:])
        self.table.element |= named_object(self.table.name)

    def resolve(self, find: Find) -> None:
        """Once every table is known."""
        for column, constraint in self._columns.constraints:
            if isinstance(constraint, exp.CheckColumnConstraint):
                self.table.condition(constraint.this, warning=column in self._idle)
            elif table := constraint.find(exp.Table):
                targets = [each.name for each in table.parent.expressions] if table.parent else []
                self._foreign_keys.append(([column], [part.name for part in table.parts], targets))
        for name, check in self._checks:
            self.table.check(check, warning=name in self._idle)
        if self._idle:
            self.table.assume("a warning for each check that the database doesn't enforce", "")
        for names, parts, targets in self._foreign_keys:
            other = find(parts)
            key = other.table.key if other else []
            self.table.foreign_key(names, other.table.name if other else parts[-1], targets or key)

    def _inherit(self, parents: Clause, find: Find) -> None:
        for name in parents.inside().entries():
            if not (parent := find(name_parts(name, self._dialect))):
                raise UsageError(f"{self.table.name} inherits columns from {name}, which is not defined before it")
            self.table.leave_out(f"the checks that it inherits from {name}, if there are any")
            for column in copy.deepcopy(parent.table.columns):
                if column.pop("primaryKey", None):  # Keys are not inherited.
                    column["required"] = True
                self.table.columns.append(
                    {k: v for k, v in column.items() if k not in ("primaryKeyPosition", "unique")}
                )

    def _options(self, options: Clause) -> None:
        if comment := options.match(rf".*?{_COMMENT}"):
            self.table.element.update(stated(description=string(comment[0], self._dialect)))
        settings = {}
        if listed := options.match(rf".*?\b(?:WITH|OPTIONS)\s*({GROUP})"):
            for pair in filter(None, (each.match(r"('+|\w+)\s*=\s*('+)$") for each in listed[0].inside().entries())):
                settings[pair[0].text.strip("'").lower()] = string(pair[1], self._dialect)
        self.table.element.update(stated(physicalName=settings.get("topic"), description=settings.get("description")))
        if "kafka" in settings.get("connector", "") and settings.get("value.format", settings.get("format")) == "json":
            host = settings.get("properties.bootstrap.servers") or Templated("${KAFKA_HOST}")
            self.table.draft.header["servers"] = [{"server": "kafka", "type": "kafka", "host": host, "format": "json"}]
            self._columns.avro = False
        rest = options.without(rf"{_COMMENT}|INHERITS\s*{GROUP}")
        if rest and not (settings.keys() == {"description"} and rest.match(rf"OPTIONS\s*{GROUP}$")):
            self.table.leave_out(f"how it is stored: {rest}")

    def _word(self, name: Clause) -> str:
        return name_parts(name, self._dialect)[-1].lower()

    def _note_names(self, entry: Clause) -> None:
        if named := entry.match(rf".*?\bCONSTRAINT\s*({NAME})"):
            self._constraint_names.add(self._word(named[0]))
        elif entry.match(r".*\b(?:CHECK|UNIQUE|PRIMARY KEY)\b"):
            self._has_unnamed = True

    def _has_constraint(self, name: str) -> bool:
        """Postgres names a constraint after its table, if the script doesn't name it."""
        given = re.fullmatch(rf"{re.escape(self.table.name.lower())}_(.*_)?(check|key|pkey)\d*", name)
        return name in self._constraint_names or bool(given and self._has_unnamed)

    def _switch(self, name: str, *, is_on: bool) -> None:
        checks = {each for each, _ in self._checks if name in (each, "all")}
        self._idle = self._idle - checks if is_on else self._idle | checks

    def _add(self, entry: Clause) -> None:
        self._note_names(entry)
        if not self._column(entry):
            self._constraint(entry)

    def _column(self, entry: Clause) -> bool:
        """False for what is not a column."""
        index = entry.match(_INDEX)
        is_index = index and not index[0].inside().match(r"\d|'|MAX$") and not entry.match(r".*\b(?:CHECK|DEFAULT)\b")
        is_constraint = entry.match(rf"{_NO_MEANING}|(?:PRIMARY KEY|FOREIGN KEY|UNIQUE|DEFAULT)\b|CHECK\s*\(")
        if is_index or is_constraint:
            return False
        found = entry.match(rf"({NAME})\s*(\S+)?")
        if found and (entry.match(rf"{NAME}\s*AS\b") or entry.match(r"\S+ .*\sMETADATA\b")):
            self.table.leave_out(f"the column, which is not part of a record's value: {entry}", found[0].text)
            return True
        plain = entry.without(_MASK).without(_STORAGE) if not entry.match(r"\S+ (?:MASK|ENABLE)\b") else entry
        is_untyped = self._dialect == "sqlite" and entry.match(rf"{NAME}$")
        definition = parsed_column(plain.text + " text" * bool(is_untyped), self._dialect)
        if not definition or not definition.kind:
            raise UsageError(f"line {entry.line}: can't read the column {entry}; check its commas, or name a --dialect")
        element = self._columns.add(definition)
        if is_untyped:
            self.table.assume("a string, as it has no type", definition.name)
        if entry.match(_IDLE_CHECK):
            self._idle.add(definition.name)
        if mask := entry.match(rf".*?{_MASK}"):
            hide(element, (mask[0] or mask[1].inside()).text)
        if storage := entry.match(rf".*?{_STORAGE}"):
            self.table.leave_out(str(storage[0]), definition.name)
        return True

    def _constraint(self, entry: Clause) -> None:
        if found := entry.match(rf"{_NAMED}PRIMARY KEY\b{_TO_GROUP}"):
            if not (names := self._names(found[0])):
                self.table.leave_out(f"a key of expressions: {entry}")
            self.table.primary_key(names)
        elif found := entry.match(rf"{_NAMED}(UNIQUE\b.*)"):
            self.unique(found[0])
        elif found := entry.match(rf"(?:CONSTRAINT\s*({NAME})\s*)?CHECK\b{_TO_GROUP}"):
            name = self._word(found[0]) if found[0] else found[1].text
            self._checks.append((name, found[1].inside().text))
            if entry.match(_IDLE_CHECK):
                self._idle.add(name)
        elif found := entry.match(rf"{_NAMED}FOREIGN KEY{_TO_GROUP}\s*REFERENCES\s*({DOTTED_NAME})\s*({GROUP})?"):
            names, targets = self._names(found[0]), self._names(found[2]) if found[2] else []
            self._foreign_keys.append((names, name_parts(found[1], self._dialect), targets))
        elif found := entry.match(rf"{_NAMED}DEFAULT\b(.*)\bFOR\s*({NAME})"):
            self._default(found[1], found[0])
        elif entry.match(r"LIKE\W"):
            raise UsageError(f"line {entry.line}: {entry} copies columns; list them in its place")
        else:
            self.table.leave_out(str(entry))

    def _alter_column(self, name: Clause, not_null: Clause, default: Clause, other: Clause) -> None:
        (column,) = name_parts(name, self._dialect)
        if not_null:
            self.table.column(column)["required"] = True
        elif default:
            self._default(name, default)
        else:
            self.table.leave_out(str(other), column)

    def _named(self, name: Clause) -> Element:
        return self.table.column(name_parts(name, self._dialect)[-1])

    def _redefine(self, name: Clause, entry: Clause) -> None:
        """The column keeps its place, and the constraints that belong to the table."""
        old, columns = self._named(name), self.table.columns
        place = columns.index(old)
        del columns[place]
        self._add(entry)
        kept = {key: old[key] for key in ("primaryKey", "primaryKeyPosition", "unique") if key in old}
        columns.insert(place, columns.pop() | kept)

    def _default(self, name: Clause, value: Clause) -> None:
        column = name_parts(name, self._dialect)[-1]
        if expression := next(parses(value.text, self._dialect), None):
            self.table.default(self.table.column(column), expression, column)
        else:
            self.table.leave_out(f"the default {value}, which can't be parsed", column)

    def _names(self, group: Clause) -> list[str]:
        """Empty if one is an expression. Of a prefix, as in MySQL's `name(10)`, the whole is unique too."""
        entries = group.inside().entries()
        found = [each.match(rf"({NAME})\s*({GROUP})?(?:\s*\w+)*$") for each in entries]
        names = [each[0] for each in found if each and (not each[1] or each[1].inside().text.isdecimal())]
        return [name_parts(name, self._dialect)[-1] for name in names] if len(names) == len(entries) else []
