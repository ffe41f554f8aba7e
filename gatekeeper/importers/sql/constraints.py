"""A constraint's node to the rules of a table. A node that is not named here is listed as left out."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from gatekeeper.contract.odcs.fields.personal import mark, marked
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import stated
from gatekeeper.importers.sql import checks
from gatekeeper.importers.sql.nodes import Tags, Unread, shown
from gatekeeper.importers.table import TableDraft

_SINCE_ADDED = {"NOT VALID", "NOVALIDATE", "WITH NOCHECK"}


def add_constraint(table: TableDraft, constraint: Any, column: str) -> None:
    """`column` is the one in whose definition it stands, if any."""
    match constraint:
        case exp.CheckColumnConstraint() if not isinstance(constraint.this, Unread):
            table.condition(constraint.this, warning=_is_unenforced(table, constraint, column))
        case exp.CheckColumnConstraint():
            table.leave_out(f"{shown(constraint)}, which can't be parsed", column)
        case exp.NotNullColumnConstraint() if column:
            table.not_null(column, warning=_is_unenforced(table, constraint, column))
        case exp.PrimaryKey() | exp.UniqueColumnConstraint():
            _add_key(table, constraint, column)
        case exp.CommentColumnConstraint():
            table.element.update(stated(description=constraint.this.name))
        case Tags():
            table.classification = classified(table, constraint, "") or table.classification
        case exp.LikeProperty() | exp.InheritsProperty():
            table.leave_out(f"the columns and constraints that it takes from another table: {shown(constraint)}")
        case _:
            table.leave_out(shown(constraint), column)


def classified(table: TableDraft, tags: Any, column: str) -> str:
    """The classification that the tags give. Those that give none are listed."""
    found = ""
    for tag in tags.expressions:
        if not (classification := marked(tag.name, tag.text("value"))):
            table.leave_out(f"the tag {tag.name}", column)
        found = mark(found, classification)
    return found


def add_foreign_key(table: TableDraft, constraint: Any, column: str, find: Callable[[Any], TableDraft | None]) -> None:
    schema = constraint.args.get("reference") or constraint.this
    target, wanted = (schema.this, schema.expressions) if isinstance(schema, exp.Schema) else (schema, [])
    if not (names := _names(table, constraint, constraint.expressions, column)):
        return
    if _is_unenforced(table, constraint, column):
        table.leave_out(f"{shown(constraint)}, which is switched off", column)
        return
    other = find(target)
    targets = [each.name for each in wanted] or (other.key if other else [])
    table.foreign_key(names, other.name if other else target.name, targets)


def _add_key(table: TableDraft, key: Any, column: str) -> None:
    parts = (key if isinstance(key, exp.PrimaryKey) else key.this or key).expressions
    if not (names := _names(table, key, parts, column)):
        return
    if (where := key.args.get("where")) and not _only_skips_nulls(where, names):
        table.leave_out(f"a unique index on only some of the rows: {shown(key)}")
        return
    is_unenforced, place = _is_unenforced(table, key, column), ", ".join(names)
    if isinstance(key, exp.PrimaryKey) and not is_unenforced:
        table.primary_key(names)
    else:
        table.unique(names, warning=is_unenforced)
    if isinstance(key, exp.PrimaryKey) and is_unenforced:
        for name in names:
            table.not_null(name, warning=True)
    is_required = all(table.column(name).keys() & {"required", "primaryKey"} for name in names)
    is_optional = isinstance(key, exp.UniqueColumnConstraint) and not is_required
    if key.args.get("nulls") or (is_optional and not where and table.dialect == "tsql"):
        table.leave_out("NULLS NOT DISTINCT, because a rule never counts nulls as duplicates", place)
    is_exact = all(table.collation_of(name).is_exact for name in names)
    if not is_exact or any(each.meta.get("is_qualified") for each in parts):
        table.leave_out("duplicates under a collation or a prefix, because a rule compares whole values exactly", place)


def _names(table: TableDraft, constraint: Any, parts: list[Any], column: str) -> list[str]:
    """Empty, and listed, unless all are columns of the draft."""
    names = [each.name for each in parts] or [column]
    if not all(names) or any(isinstance(each, Unread) for each in parts):
        table.leave_out(f"{shown(constraint)}, which is not over a list of columns")
        return []
    if missing := next((each for each in names if not table.find(each)), None):
        if not table.is_partial:
            raise UsageError(f"line {constraint.meta.get('line', 1)}: {table.name} has no column {missing!r}")
        table.leave_out(f"{shown(constraint)}, because {missing} is not in the draft")
        return []
    return names


def _only_skips_nulls(where: Any, names: list[str]) -> bool:
    """A null is never a duplicate anyway."""
    tests = checks.conjuncts(checks.simplified(where))
    own = {name.lower() for name in names}
    return all(checks.demands_value(each) and each.find(exp.Column).name.lower() in own for each in tests)


def _is_unenforced(table: TableDraft, constraint: Any, column: str) -> bool:
    """Also lists what else its states say."""
    states = set(constraint.meta.get("states", ()))
    # Flink and the warehouses have no other way to declare a key, and they rely on it.
    is_declared = isinstance(constraint, exp.PrimaryKey | exp.ForeignKey) and "NOT ENFORCED" in states
    if "DISABLE" in states or ("NOT ENFORCED" in states and not is_declared):
        if not isinstance(constraint, exp.ForeignKey):
            table.assume(f"{shown(constraint)} is only a warning, because the database doesn't enforce it", column)
        return True
    if is_declared:
        table.assume(f"{shown(constraint)} holds, though it is NOT ENFORCED", column)
    for state in sorted(states & _SINCE_ADDED):
        table.leave_out(f"{state}, which exempts the rows that are older than {shown(constraint)}", column)
    return False
