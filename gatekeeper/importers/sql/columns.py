"""A column's definition, at any depth, to a property."""

import re
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Element
from gatekeeper.importers.elements import add_custom, named_property, stated, typed
from gatekeeper.importers.sql.dialects import column_definition
from gatekeeper.importers.sql.text import clause
from gatekeeper.importers.sql.types import Types, own_name
from gatekeeper.importers.table import Table

# sqlglot drops the first, which tells a local time from an instant, and doesn't know the others everywhere.
_RESPELLINGS = {
    r"\btimestamp(\s*\(\s*\d+\s*\)|)\s+without\s+time\s+zone": r"timestampntz\1",
    r"\btimestamp(\s*\(\s*\d+\s*\)|)\s+with\s+local\s+time\s+zone": r"timestampltz\1",
    r"(?<=[\s<:])row(?=\s*[<(])": "struct",
    r"\bbit\s+varying\b": "varbit",
    r"(?<=\snumber)\s*\(\s*\*": "(38",
}
_SERIALS = (exp.DType.SMALLSERIAL, exp.DType.SERIAL, exp.DType.BIGSERIAL)
# sqlglot takes this one for 32 bits.
_MYSQL_RESPELLINGS = {r"(?<=\s)real\b": "double"}


def parsed_column(text: str, dialect: str) -> exp.ColumnDef | None:
    for pattern, spelling in (_RESPELLINGS | (_MYSQL_RESPELLINGS if dialect == "mysql" else {})).items():
        if re.search(pattern, text, re.IGNORECASE):
            for found in reversed(list(re.finditer(pattern, clause(text, dialect).masked, re.IGNORECASE))):
                text = text[: found.start()] + found.expand(spelling) + text[found.end() :]
    return column_definition(text, dialect)


@dataclass
class Columns:
    table: Table
    types: Types
    avro: bool = True
    constraints: list[tuple[str, Any]] = field(default_factory=list)
    """Those that may name other columns or tables, with their own column. They wait until all are known."""

    def add_spelled(self, name: str, spelling: str, siblings: list[Element] | None = None) -> Element:
        """For sources that give a name and a type apart."""
        definition = parsed_column(f"c {spelling}", self.types.dialect)
        if not definition or not definition.kind:
            raise UsageError(f"{self.table.name}.{name}: {spelling!r} is not a SQL type")
        definition.set("this", exp.to_identifier(name))
        return self.add(definition, siblings)

    def add(self, definition: Any, siblings: list[Element] | None = None, within: str = "") -> Element:
        siblings = self.table.columns if siblings is None else siblings
        path = f"{within}{definition.name}"
        if any(each["name"] == definition.name for each in siblings):
            raise UsageError(f"{self.table.name} has two columns named {path!r}")
        type_, inherited = self._resolved(definition.kind, definition.name)
        element = named_property(definition.name, siblings, avro=self.avro) | self._typed(type_, path)
        element.update(stated(required=type_.this in _SERIALS))
        siblings.append(element)
        for constraint in (*inherited, *definition.constraints):
            self._constrain(element, constraint.args.get("kind") or constraint, path)
        return element

    def _resolved(self, type_: Any, column: str = "") -> tuple[Any, list[Any]]:
        """A domain's constraints call the column VALUE."""
        if not (defined := self.types.defined.get(own_name(type_))):
            return type_, []
        base, inherited = self._resolved(defined.kind, column)
        own = [each.copy() for each in defined.constraints]
        for node in (node for each in own for node in each.find_all(exp.Column) if node.name.lower() == "value"):
            node.set("this", exp.to_identifier(column))
        return base, inherited + own

    def _typed(self, type_: Any, path: str) -> Element:
        inner = type_.expressions
        if type_.is_type("array", "list") and inner:
            return typed("array") | {"items": self._entry(inner[0], f"{path}[]")}
        if type_.is_type("struct", "object") and inner and all(isinstance(each, exp.ColumnDef) for each in inner):
            properties: list[Element] = []
            for definition in inner:
                self.add(definition, properties, f"{path}.")
            return typed("object") | {"properties": properties}
        if type_.is_type("map") and len(inner) == 2:
            key, value = self._entry(inner[0], f"{path}{{key}}"), self._entry(inner[1], f"{path}{{}}")
            return self.table.map_of(key, value, path)
        if type_.is_type("array", "list", "struct", "object", "map"):
            self.table.assume("a string holding JSON, as its contents are not stated", path)
            return typed("string", "json")
        return self.types.single(type_, lambda what: self.table.assume(what, path))

    def _entry(self, type_: Any, path: str) -> Element:
        """Unlike SQL, ODCS takes the entries of an array or a map to be required."""
        if not isinstance(type_, exp.DataType):
            raise UsageError(f"{self.table.name}.{path}: {type_.sql()!r} is not a SQL type")
        base, constraints = self._resolved(type_)
        if constraints:
            self.table.leave_out(f"the constraints of the domain {own_name(type_)}", path)
        return self._typed(base, path) | ({} if self.types.dialect == "bigquery" else {"required": False})

    def _constrain(self, element: Element, constraint: Any, path: str) -> None:
        match constraint:
            case exp.NotNullColumnConstraint():
                element.update(stated(required=not constraint.args.get("allow_null")))
            case exp.PrimaryKeyColumnConstraint():
                self.table.primary_key([path])
            case exp.UniqueColumnConstraint():
                element["unique"] = True
            case exp.DefaultColumnConstraint():
                self.table.default(element, constraint.this, path)
            case exp.CommentColumnConstraint():
                element.update(stated(description=constraint.this.name))
            case exp.MaskingPolicyColumnConstraint():
                hide(element, constraint.this.sql())
            case exp.Properties():
                for option in constraint.expressions:
                    if option.name.lower() == "description":
                        element.update(stated(description=option.args["value"].name))
                    else:
                        self.table.leave_out(f"the option {option.name}", path)
            case exp.CheckColumnConstraint() | exp.Reference() | exp.ForeignKey():
                self.constraints.append((path, constraint))
            case _:
                self.table.leave_out(constraint.sql(self.types.dialect).strip() or constraint.sql(), path)


def hide(element: Element, mask: object) -> None:
    add_custom(element, "mask", mask)
