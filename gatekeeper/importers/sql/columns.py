"""A column's definition, at any depth, to a property. A clause that is not named here is listed as left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from gatekeeper.contract.odcs.fields.personal import RESTRICTED, marked
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Element, add_custom, classify, named_property, stated, typed
from gatekeeper.importers.sql.collations import UNKNOWN, collation
from gatekeeper.importers.sql.constraints import add_constraint, classified
from gatekeeper.importers.sql.nodes import Amendment, Tags, Unread, shown
from gatekeeper.importers.sql.parser import parsed_type
from gatekeeper.importers.sql.types import is_padded, own_name, scalar_keys, type_collation
from gatekeeper.importers.table import TableDraft

_SERIALS = (exp.DType.SMALLSERIAL, exp.DType.SERIAL, exp.DType.BIGSERIAL)
_DEFERRED = (exp.CheckColumnConstraint, exp.PrimaryKey, exp.UniqueColumnConstraint, exp.ForeignKey, exp.Reference)


@dataclass
class Columns:
    table: TableDraft
    named_types: dict[str, Any] = field(default_factory=dict)
    """What CREATE TYPE has named, in lower case."""
    avro: bool = True
    constraints: list[tuple[str, Any]] = field(default_factory=list)
    """Those that may name other columns or tables, with their own column. They wait until all are known."""

    def add_spelled(self, name: str, spelling: str, siblings: list[Element] | None = None, within: str = "") -> Element:
        """For sources that give a name and a type apart."""
        if not (definition := parsed_type(spelling, self.table.dialect)):
            self.table.assume(f"a string, because {spelling!r} can't be read as a SQL type", f"{within}{name}")
            self.table.collations[f"{within}{name}".lower()] = UNKNOWN
            definition = exp.ColumnDef(kind=exp.DataType.build("text"))
        definition.set("this", exp.to_identifier(name))
        return self._add(definition, self.table.columns if siblings is None else siblings, within)

    def constrain_spelled(self) -> None:
        """Adds the constraints that were written after a type."""
        for column, constraint in self.constraints:
            add_constraint(self.table, constraint, column)

    def add_defined(self, definition: Any) -> None:
        if any(isinstance(each, exp.EphemeralColumnConstraint) for each in definition.constraints):
            what = f"the column, which is not part of a record's value: {shown(definition)}"
            self.table.leave_out(what, definition.name)
            self.table.is_partial = True
        else:
            self._add(definition, self.table.columns, "")

    def amend(self, name: str, clauses: list[Any]) -> None:
        element = self.table.find(name)
        for clause in clauses:
            if element:
                self._constrain(element, clause, name)
            else:
                self.table.leave_out(f"{shown(clause)}, because the column is not in the draft", name)

    def _add(self, definition: Any, siblings: list[Element], within: str) -> Element:
        path = f"{within}{definition.name}"
        if any(each["name"] == definition.name for each in siblings):
            line = f"line {definition.meta['line']}: " if "text" in definition.meta else ""
            raise UsageError(f"{line}{self.table.name} has two columns named {path!r}")
        if not definition.kind:
            self.table.assume("a string, because it has no type", path)
            self.table.collations[path.lower()] = UNKNOWN
        type_, inherited = self._resolved(
            definition.kind or exp.DataType.build("text"), [*filter(None, within.split(".")), definition.name]
        )
        element = named_property(definition.name, siblings, avro=self.avro) | self._typed(type_, path)
        element.update(stated(required=type_.this in _SERIALS))
        siblings.append(element)
        for constraint in (*inherited, *definition.constraints):
            self._constrain(element, constraint, path)
        if is_padded(type_, self.table.dialect):
            self.table.collations[path.lower()] = replace(self.table.collation_of(path), pads=True)
        return element

    def _resolved(self, type_: Any, column: Sequence[str] = ("",), depth: int = 0) -> tuple[Any, list[Any]]:
        """A domain's constraints call the column VALUE."""
        if depth > len(self.named_types) or not (defined := self.named_types.get(own_name(type_))):
            return type_, []
        base, inherited = self._resolved(defined.kind, column, depth + 1)
        own = [each.copy() for each in defined.constraints]
        for node in (node for each in own for node in each.find_all(exp.Column) if node.name.lower() == "value"):
            for part, step in zip(("this", "table", "db", "catalog"), reversed(column), strict=False):
                node.set(part, exp.to_identifier(step))
        return base, inherited + own

    def _typed(self, type_: Any, path: str) -> Element:
        inner = type_.expressions
        if type_.is_type("array", "list") and inner:
            return typed("array") | {"items": self._entry(inner[0], f"{path}[]")}
        if type_.is_type("struct", "object") and inner and all(isinstance(each, exp.ColumnDef) for each in inner):
            properties: list[Element] = []
            for definition in inner:
                self._add(definition, properties, f"{path}.")
            return typed("object") | {"properties": properties}
        if type_.is_type("map") and len(inner) == 2:
            key, value = self._entry(inner[0], f"{path}{{key}}"), self._entry(inner[1], f"{path}{{}}")
            return self.table.map_of(key, value, path)
        if type_.is_type("array", "list", "struct", "object", "map"):
            self.table.assume("a string holding JSON, because the source doesn't say what it contains", path)
            return typed("string", "json")
        element = scalar_keys(type_, self.table.dialect, lambda what: self.table.assume(what, path))
        if element["logicalType"] == "string" and (own := type_collation(type_, self.table.dialect)):
            self.table.collations.setdefault(path.lower(), own)
        return element

    def _entry(self, type_: Any, path: str) -> Element:
        """Unlike SQL, ODCS takes the entries of an array or a map to be required."""
        if not isinstance(type_, exp.DataType):
            type_ = exp.DataType(this=exp.DType.USERDEFINED, kind=exp.to_identifier(type_.sql()))
        base, constraints = self._resolved(type_)
        if constraints:
            self.table.leave_out(f"the constraints of the domain {own_name(type_)}", path)
        return self._typed(base, path) | ({} if self.table.dialect == "bigquery" else {"required": False})

    def _constrain(self, element: Element, constraint: Any, path: str) -> None:
        # The fields of a struct come from sqlglot's own parser, which wraps their clauses.
        match constraint := constraint.kind if isinstance(constraint, exp.ColumnConstraint) else constraint:
            case exp.NotNullColumnConstraint() if constraint.meta.get("states"):
                self.constraints.append((path, constraint))
            case exp.NotNullColumnConstraint():
                element.update(stated(required=not constraint.args.get("allow_null")))
            case exp.DefaultColumnConstraint(this=exp.Collate() as collated):
                self.table.default(element, collated.this, path)
                self._collate(collated.expression.name, path)
            case exp.DefaultColumnConstraint():
                self.table.default(element, constraint.this, path)
            case exp.CollateColumnConstraint():
                self._collate(constraint.this.name, path)
            case exp.CharacterSetColumnConstraint():
                self._collate("binary" if constraint.name.lower() == "binary" else "", path)
                self.table.leave_out(shown(constraint), path)
            case exp.CommentColumnConstraint():
                element.update(stated(description=constraint.this.name))
            case exp.MaskingPolicyColumnConstraint():
                hide(element, constraint.this.sql())
            case Tags():
                classify(element, classified(self.table, constraint, path))
            case exp.Properties():
                for option in constraint.expressions:
                    self._option(element, option.name, option.text("value"), path)
            case Amendment() if constraint.this.name.lower() == path.lower():
                self._constrain(element, constraint.expressions[0], path)
            case Unread(this=str() as hint):
                self.table.leave_out(f"{shown(constraint)}, on line {constraint.meta['line']}; {hint}", path)
                self.table.is_partial = True
            case _ if isinstance(constraint, _DEFERRED):
                self.constraints.append((path, constraint))
            case _:
                self.table.leave_out(shown(constraint), path)

    def _collate(self, name: str, path: str) -> None:
        if (self.table.collations.get(path.lower()) or self.table.collation).is_known:
            self.table.collations[path.lower()] = collation(name, self.table.dialect)

    def _option(self, element: Element, name: str, value: str, path: str) -> None:
        if name.lower() == "description":
            element.update(stated(description=value))
        elif classification := marked(name, value):
            classify(element, classification)
        else:
            self.table.leave_out(f"the option {name}", path)


def hide(element: Element, mask: object) -> None:
    add_custom(element, "mask", mask)
    classify(element, RESTRICTED)
