"""What the statements of a script say about one table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Templated, add_custom, stated
from gatekeeper.importers.sql.collations import collation
from gatekeeper.importers.sql.columns import Columns
from gatekeeper.importers.sql.constraints import add_constraint
from gatekeeper.importers.sql.nodes import (
    Amendment,
    ConstraintSwitch,
    Redefinition,
    Unread,
    UnsupportedChange,
    shown,
    unread,
)

_KEYS = (exp.PrimaryKey, exp.UniqueColumnConstraint)
_OF_THE_TABLE = (*_KEYS, exp.ForeignKey, exp.CheckColumnConstraint)


def outdated(change: Any, name: str) -> UsageError:
    """Going on would draft a table that no longer exists in that form."""
    line = change.meta["line"]
    return UsageError(f"line {line}: {shown(change)} changes {name}; import a dump of the table as it is now")


@dataclass(eq=False)
class Definition:
    """Its nodes are gathered while the script is read, and drafted once all are known."""

    name: str
    qualified_name: str
    entries: list[Any] = field(default_factory=list)
    """Columns, constraints and whatever else was said of it."""
    options: list[Any] = field(default_factory=list)
    parents: list["Definition"] = field(default_factory=list)
    partition_of: str = ""

    def alter(self, action: Any) -> None:
        match action:
            case UnsupportedChange():
                raise outdated(action, self.name)
            case exp.Drop():
                if self._has_constraint(action.this.name.lower()):
                    raise outdated(action, self.name)
            case exp.ColumnDef() if action.meta.get("unless_there") and self._column(action.name):
                self.entries.append(unread(action))
            case Redefinition() if old := self._column(action.this.name):
                # The column keeps its place, and the constraints that belong to the table.
                kept = [each for each in old.constraints if isinstance(each, _OF_THE_TABLE)]
                old.set("kind", action.this.kind)
                old.set("constraints", kept + action.this.constraints)
            case ConstraintSwitch() if constraints := self._switched(action.this.name.lower()):
                for each in constraints:
                    each.meta["states"] = [] if action.args["on"] else ["DISABLE"]
            case _:
                self.entries.append(action)

    def has_index(self, name: str) -> bool:
        return any(isinstance(each, _KEYS) and each.meta.get("name") == name for each in self._clauses())

    def add_to(self, columns: Columns) -> list[tuple[str, Any]]:
        """Returns its foreign keys, each with its column: they can be added only once every table is drafted."""
        table = columns.table
        inherited = list(self._inherited())
        entries = [*inherited, *self._options(columns), *self.entries]
        table.is_partial = any(isinstance(each, exp.LikeProperty | exp.InheritsProperty | Unread) for each in entries)
        for definition in self._definitions(inherited):
            columns.add_defined(definition)
        for entry in entries:
            if isinstance(entry, Amendment):
                columns.amend(entry.this.name, entry.expressions)
            elif not isinstance(entry, exp.ColumnDef):
                columns.constraints.append(("", entry))
        foreign_keys = []
        for column, constraint in columns.constraints:
            if isinstance(constraint, exp.ForeignKey | exp.Reference):
                foreign_keys.append((column, constraint))
            else:
                add_constraint(table, constraint, column)
        return foreign_keys

    def _definitions(self, inherited: list[Any]) -> list[Any]:
        """A column that is inherited, and defined again, is one column."""
        merged: dict[str, Any] = {}
        own = []
        for definition in (each for each in (*inherited, *self.entries) if isinstance(each, exp.ColumnDef)):
            if first := merged.get(definition.name):
                first.set("constraints", [*first.constraints, *(each.copy() for each in definition.constraints)])
            elif any(definition is each for each in inherited):
                merged[definition.name] = definition
            else:
                own.append(definition)
        return [*merged.values(), *own]

    def _column(self, name: str) -> Any:
        columns = (each for each in self.entries if isinstance(each, exp.ColumnDef))
        return next((each for each in columns if each.name.lower() == name.lower()), None)

    def _clauses(self) -> Iterator[Any]:
        for entry in self.entries:
            is_column = isinstance(entry, exp.ColumnDef | Amendment)
            yield from entry.args.get("constraints") or entry.expressions if is_column else [entry]

    def _switched(self, name: str) -> list[Any]:
        if name == "all":
            return [each for each in self._clauses() if isinstance(each, exp.CheckColumnConstraint | exp.ForeignKey)]
        return [each for each in self._clauses() if each.meta.get("name") == name]

    def _has_constraint(self, name: str) -> bool:
        """Postgres names a constraint after its table, if the script doesn't name it."""
        names = {each.meta.get("name") for each in self._clauses() if isinstance(each, _OF_THE_TABLE)}
        ending = name.rstrip("0123456789").rpartition("_")[2]
        is_given = name.startswith(f"{self.name.lower()}_") and ending in ("check", "key", "pkey", "fkey")
        return name in names or (is_given and "" in names)

    def _inherited(self) -> Iterator[Any]:
        """Postgres hands down columns, defaults, NOT NULL and checks, but no key."""
        for parent in self.parents:
            for entry in (*parent._inherited(), *parent.entries):
                if entry.meta.get("is_local") or not _is_inherited(entry):
                    continue
                copy = entry.copy()
                if isinstance(copy, exp.ColumnDef):
                    clauses = [each for each in copy.constraints if _is_inherited(each)]
                    is_key = any(isinstance(each, exp.PrimaryKey) for each in copy.constraints)
                    copy.set("constraints", clauses + [exp.NotNullColumnConstraint()] * is_key)
                yield copy

    def _options(self, columns: Columns) -> Iterator[Any]:
        """Yields those that are read like the table's entries."""
        table = columns.table
        storage: list[Any] = []
        settings: dict[str, str] = {}
        for option in self.options:
            match option:
                case exp.CollateProperty():
                    table.collation = collation(option.name, table.dialect)
                case exp.Properties():
                    settings |= {each.name.lower(): each.text("value") for each in option.expressions}
                    storage += [] if [each.name.lower() for each in option.expressions] == ["description"] else [option]
                case exp.PartitionedByProperty():
                    self._add_partition_columns(option.this.expressions)
                    storage.append(option)
                case Unread():
                    storage.append(option)
                case _:
                    yield option
        table.element.update(stated(physicalName=settings.get("topic"), description=settings.get("description")))
        if settings.get("connector") == "upsert-kafka":
            add_custom(table.element, "gatekeeper.changelog", value=True)
        if "kafka" in settings.get("connector", "") and settings.get("value.format", settings.get("format")) == "json":
            host = settings.get("properties.bootstrap.servers") or Templated("${KAFKA_HOST}")
            table.draft.header["servers"] = [{"server": "kafka", "type": "kafka", "host": host, "format": "json"}]
            columns.avro = False
        if storage:
            table.leave_out(f"how it is stored: {' '.join(map(shown, storage))}")

    def _add_partition_columns(self, entries: list[Any]) -> None:
        typed = (each for each in entries if isinstance(each, exp.ColumnDef) and each.kind)
        self.entries += [each for each in typed if not self._column(each.name)]


def _is_inherited(node: Any) -> bool:
    is_key = isinstance(node, (*_KEYS, exp.ForeignKey, exp.CommentColumnConstraint, Unread))
    return not is_key and "NO INHERIT" not in node.meta.get("states", ())
