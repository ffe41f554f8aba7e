"""An object of a draft, built from a table's columns and constraints. SQL, dbt and Delta sources all end here."""

from collections.abc import Collection
from typing import Any

from sqlglot import exp

from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.names import legal_name
from gatekeeper.contract.model.references import RUN_BY_CHECK
from gatekeeper.contract.odcs.fields.personal import PUBLIC
from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import (
    Draft,
    Element,
    Remarked,
    add_custom,
    allowed,
    named_object,
    reference,
    stated,
    typed,
    value_of,
    wire_name,
)
from gatekeeper.importers.render import render
from gatekeeper.importers.sql import checks as sql_checks
from gatekeeper.importers.sql.collations import EXACT, Collation, collation
from gatekeeper.importers.sql.dialects import parses
from gatekeeper.importers.sql.meaning import CheckRewriter
from gatekeeper.importers.sql.patterns import UntranslatableError

_KEY_REMARK = "A duplicate key is rejected. If it means an update, compact the topic or set gatekeeper.changelog."
_ORDERED = ("integer", "number", "date", "time", "timestamp")


class TableDraft:
    def __init__(self, draft: Draft, name: str, dialect: str) -> None:
        self.draft, self.name, self.dialect = draft, name, dialect
        self.element = named_object(name)
        self.columns: list[Element] = []
        self.key: list[str] = []
        self.is_partial = False
        """Whether it may have columns that the draft lacks."""
        self.classification = ""
        """For each column that has none of its own."""
        self.collation = collation("", dialect)
        self.collations: dict[str, Collation] = {}
        """Of the columns that have their own, by their path in lower case."""

    def finish(self) -> None:
        if not self.columns:
            self.leave_out("the table, because it lists no columns")
            return
        for column in self.columns if self.classification not in ("", PUBLIC) else ():
            column.setdefault("classification", self.classification)
        last = {key: self.element.pop(key) for key in ("relationships", "quality") if key in self.element}
        whole = self.element | {"properties": self.columns} | last
        self.draft.objects.append(Remarked(whole, _KEY_REMARK) if self.key else whole)

    def leave_out(self, what: str, column: str = "") -> None:
        self.draft.left_out.append(f"{self._place(column)}: {what}")

    def assume(self, what: str, column: str) -> None:
        self.draft.assumed.append(f"{self._place(column)}: {what}")

    def _place(self, column: str) -> str:
        return f"{self.name}.{column}" if column else self.name

    def find(self, name: str) -> Element | None:
        """In any letter case, and with dots for the fields of a struct."""
        return _find(self.columns, name)

    def column(self, name: str) -> Element:
        if not (found := self.find(name)):
            raise UsageError(f"{self.name} has no column {name!r}")
        return found

    def collation_of(self, name: str) -> Collation:
        column = self.find(name) or {}
        is_text = column.get("logicalType") == "string" and column.get("physicalType") != "bytes"
        return self.collations.get(name.lower(), self.collation) if is_text else EXACT

    def map_of(self, key: Element, value: Element, column: str) -> Element:
        key.pop("required", None)
        if key["logicalType"] == "string" and key.get("physicalType") != "bytes":
            return typed("map") | {"map": {"key": key, "value": value}}
        self.assume("an array of keys and values, because the keys of Avro's maps are strings", column)
        pair = [{"name": "key", **key, "required": True}, {"name": "value", **value}]
        return typed("array") | {"items": typed("object") | {"properties": pair}}

    def primary_key(self, names: list[str]) -> None:
        self.key = list(dict.fromkeys(self.key + names))
        for position, name in enumerate(self.key, 1):
            self.column(name).update(stated(primaryKey=True, primaryKeyPosition=len(self.key) > 1 and position))

    def not_null(self, name: str, *, warning: bool = False) -> None:
        if warning:
            self.count(self.column(name), "nullValues", warning=True)
        else:
            self.column(name)["required"] = True

    def unique(self, names: list[str], *, warning: bool = False) -> None:
        columns = [self.column(name) for name in names]
        if len(columns) > 1:
            properties = [name if "." in name else wire_name(self.column(name)) for name in names]
            self.count(self.element, "duplicateValues", warning=warning, properties=properties)
        elif warning:
            self.count(columns[0], "duplicateValues", warning=True)
        else:
            columns[0]["unique"] = True

    def count(self, owner: Element, metric: str, *, warning: bool, **arguments: object) -> None:
        rule = stated(metric=metric, arguments=arguments) | {"mustBe": 0} | stated(severity=warning and "warning")
        owner.setdefault("quality", []).append(rule)

    def foreign_key(self, names: list[str], table: str, targets: list[str], *, warning: bool = False) -> None:
        what, place = f"the foreign key to {table}", ", ".join(names)
        if len(names) != len(targets):
            self.leave_out(f"{what}, because the columns that it refers to are not known", place)
            return
        if any(self.collation_of(name).ignores_case for name in names):
            self.leave_out(f"{what}, because it ignores letter case, and a relationship doesn't", place)
            return
        to = [reference(table, each) for each in targets]
        severity = stated(customProperties=warning and [{"property": "gatekeeper.severity", "value": "warning"}])
        if len(names) == 1:
            self.column(names[0]).setdefault("relationships", []).append({"to": to[0]} | severity)
        else:
            sources = [reference(self.name, wire_name(self.column(name))) for name in names]
            self.element.setdefault("relationships", []).append({"from": sources, "to": to} | severity)

    def default(self, column: Element, expression: Any, name: str) -> None:
        plain = sql_checks.simplified(expression)
        if isinstance(plain, exp.Null) or (self.dialect == "oracle" and plain.is_string and not plain.name):
            return
        text = sql_checks.literal(plain)
        trial = dict(column)
        add_custom(trial, "avroDefault", "[]" if text == "{}" and "items" in column else value_of(column, text or ""))
        what, is_bytes = f"the default {expression.sql(self.dialect)}", column.get("physicalType") == "bytes"
        if text is None and not isinstance(plain, exp.BitString | exp.HexString):
            self.leave_out(f"{what}, which the database computes", name)
        elif text is None or (is_bytes and (not plain.is_string or not text.isascii() or "\\" in text)):
            self.leave_out(f"{what}, because only plain text is read as bytes", name)
        # An optional field takes the text for no default, and a number is ambiguous as a time.
        elif (
            text.lower() == "null"
            or (plain.is_number and column["logicalType"] in _ORDERED[2:])
            or why_unenforceable([trial])
        ):
            self.leave_out(f"{what}, which doesn't fit the field", name)
        else:
            column.update(trial)

    def check(self, text: str, *, warning: bool = False) -> None:
        """A row breaks a CHECK when its condition is false, and passes when that is null."""
        if (condition := next(parses(text, self.dialect), None)) is None:
            self.leave_out(f"the check {text}, which can't be parsed")
        else:
            self.condition(condition, warning=warning)

    def condition(self, condition: Any, *, warning: bool = False) -> None:
        for part in sql_checks.conjuncts(sql_checks.simplified(condition)):
            rewriter, text = CheckRewriter(self.dialect, self._described), part.sql(self.dialect)
            try:
                same = rewriter.rewritten(part)
            except UntranslatableError as refusal:
                self.leave_out(f"the check {text}, because {refusal}")
                continue
            only_warns = warning or bool(rewriter.doubt)
            names = {_dotted(each) for each in same.find_all(exp.Column)}
            column = self.find(*names) if len(names) == 1 and not only_warns else None
            if not (column and _restate(column, same)) and (reason := self._sql_rule(same, only_warns)):
                self.leave_out(f"the check {text}, because {reason}")
                continue
            for remark in rewriter.remarks:
                self.assume(remark, "")
            if rewriter.doubt:
                self.assume(f"the check {text} is only a warning, because {rewriter.doubt}", "")

    def _described(self, column: Any) -> tuple[Element, Collation]:
        return self.find(_dotted(column)) or {}, self.collation_of(_dotted(column))

    def _sql_rule(self, condition: Any, warning: bool) -> str:
        condition, read = condition.copy(), {}
        for node in condition.find_all(exp.Column):
            if not (column := self.find(node.parts[0].name)):
                return f"there is no column {node.parts[0].name!r}"
            node.parts[0].replace(exp.to_identifier(wire_name(column), quoted=node.parts[0].quoted or None))
            read[wire_name(column)] = {key: value for key, value in column.items() if key not in ("quality", "unique")}
        query = f"SELECT COUNT(*) FROM {{object}} WHERE NOT ({condition.sql('postgres', comments=False)})"
        rule = {"type": "sql", "query": query, "mustBe": 0} | stated(severity=warning and "warning")
        if not (reason := why_unenforceable(read.values(), rule=rule)):
            self.element.setdefault("quality", []).append(rule)
        return reason


def why_unenforceable(properties: Collection[Element], *, rule: Element | None = None) -> str:
    """Why these properties, or a rule on them, couldn't be enforced. Empty if they could."""
    legal = [each | {"physicalName": legal_name(wire_name(each))} for each in properties]
    trial = {"name": "trial", "properties": legal or [{"name": "_", "logicalType": "string"}]}
    found = read_contract(render(Draft("trial", [trial | stated(quality=rule and [rule])])), {}).findings
    blocking = (each for each in found if each.severity == "error" or each.code is Code.NOT_ENFORCED)
    return next((each.message.rpartition("not enforced: ")[2].removesuffix(RUN_BY_CHECK) for each in blocking), "")


def _dotted(column: Any) -> str:
    return ".".join(part.name for part in column.parts)


def _find(properties: list[Element], name: str) -> Element | None:
    for spell in (str, str.lower):
        for each in properties:
            if spell(name) in (spell(each["name"]), spell(wire_name(each))):
                return each
    first, dot, rest = name.partition(".")
    parent = _find(properties, first) if dot else None
    return _find(parent.get("items", parent).get("properties", []), rest) if parent else None


def _restate(column: Element, condition: Any) -> bool:
    """Says the condition in the property's own keys, if they can say it and are still free."""
    options = column.get("logicalTypeOptions", {})
    limits = {key: value_of(column, text) for key, text in sql_checks.bounds(condition).items()}
    if sql_checks.demands_value(condition):
        keys: Element = {"required": True}
    elif (values := sql_checks.listed_values(condition)) and "enum" not in column:
        keys = {"enum": allowed(column, values)}
    elif isinstance(condition, exp.RegexpLike) and isinstance(condition.this, exp.Column) and "pattern" not in options:
        if column["logicalType"] != "string":
            return False
        keys = {"logicalTypeOptions": options | {"pattern": condition.expression.name}}
    elif limits and column["logicalType"] in _ORDERED and not limits.keys() & options.keys():
        keys = {"logicalTypeOptions": options | limits}
    else:
        return False
    if why_unenforceable([column | keys]):
        return False
    column.update(keys)
    return True
