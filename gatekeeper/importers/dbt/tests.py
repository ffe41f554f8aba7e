"""dbt's constraints and generic tests, as rules."""

import re

from sqlglot import exp

from gatekeeper.importers.draft import allowed
from gatekeeper.importers.entry import SourceEntry
from gatekeeper.importers.sql.checks import literal
from gatekeeper.importers.sql.dialects import parses
from gatekeeper.importers.table import TableDraft, why_unenforceable

# The settings of a test that don't change which rows break it. Any other may hold a condition.
_HARMLESS = {"tags", "meta", "store_failures", "store_failures_as", "limit", "alias", "database", "schema", "warn_if"}
_ARGUMENTS = {
    "not_null": (),
    "unique": (),
    "accepted_values": ("values", "quote"),
    "relationships": ("to", "field"),
    "unique_combination_of_columns": ("combination_of_columns", "quote_columns"),
    "expression_is_true": ("expression",),
    "accepted_range": ("min_value", "max_value", "inclusive"),
}
_CONDITIONS = ("where", "condition", "row_condition")
_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")


def add_constraint(table: TableDraft, constraint: SourceEntry, column: str) -> None:
    kind, expression = constraint["type"].needed().lower(), constraint["expression"].word()
    names = [column] if column else constraint["columns"].texts()
    constraint.taken |= {"name", "warn_unenforced", "warn_unsupported"}
    if kind == "check":
        _check(table, constraint["expression"].needed())
    elif kind not in ("not_null", "primary_key", "unique", "foreign_key"):
        table.leave_out(f"the {kind} constraint {expression}", column)
        return
    elif not names:
        raise constraint.refusal(f"this {kind} constraint names no columns")
    elif missing := next((name for name in names if not table.find(name)), None):
        table.leave_out(f"the {kind} constraint, because {missing} is not a listed column", column)
    elif expression and kind != "foreign_key" and "where" in expression.lower():
        table.leave_out(f"the {kind} constraint, because it only holds {expression}", column)
    elif kind == "not_null":
        for name in names:
            table.not_null(name)
    elif kind == "primary_key":
        table.primary_key(names)
    elif kind == "unique":
        table.unique(names)
    elif constraint["to"]:
        table.foreign_key(names, _model_name(constraint["to"].word()), constraint["to_columns"].texts())
    elif found := re.fullmatch(r"(.*\S)\s*\(([^()]*)\)", expression, re.DOTALL):
        table.foreign_key(names, _model_name(found[1]), [each.strip(' "') for each in found[2].split(",")])
    else:
        table.foreign_key(names, expression, [])
    if expression and kind != "check" and (kind != "foreign_key" or constraint["to"]):
        table.leave_out(f"the expression {expression} of a {kind} constraint", column)
    for key in constraint.rest():
        table.leave_out(f"the key {key} of a {kind} constraint", column)


def add_test(table: TableDraft, test: SourceEntry, column: str) -> None:
    kind, settings = _settings(test)
    column = settings["column_name"].word() or column
    if settings["enabled"].flag() is False:
        table.leave_out(f"the test {kind}, which is not enabled", column)
        return
    if column and not table.find(column):
        table.leave_out(f"the test {kind} of {column}, which is not a listed column")
        return
    if where := " and ".join(filter(None, (settings[key].word() for key in _CONDITIONS))):
        table.leave_out(f"the test {kind}, because it only holds where {where}", column)
        return
    if (name := kind.removeprefix("dbt_utils.").removeprefix("dbt.")) not in _ARGUMENTS:
        table.leave_out(f"the test {kind}", column)
        return
    settings.taken |= {"name", "description", "severity", "error_if", *_ARGUMENTS[name]}
    if unknown := [key for key in settings.rest() if key not in _HARMLESS]:
        table.leave_out(f"the test {kind}, because {', '.join(unknown)} may change which rows break it", column)
        return
    warning = settings["severity"].word().lower() not in ("", "error")
    if (limit := settings["error_if"].word()).replace(" ", "") not in ("", "!=0", ">0", ">=1") and not warning:
        table.assume(f"the test {kind} is only a warning, because dbt fails it only with {limit} bad rows", column)
        warning = True
    if not _add(table, name, settings, column, warning):
        table.leave_out(f"the test {kind}", column)
        return
    for key in settings.rest():
        table.leave_out(f"the setting {key} of the test {kind}", column)


def _settings(test: SourceEntry) -> tuple[str, SourceEntry]:
    """Arguments and config stand beside each other, or under `arguments` and `config`."""
    if not test.is_mapping:
        return test.needed(), SourceEntry(None, test.key, test.position)
    if test["test_name"]:
        kind, body = test["test_name"].word(), test
    elif len(pairs := list(test.pairs())) == 1:
        kind, body = pairs[0]
    else:
        raise test.refusal("a test has one name, with its settings indented below it")
    settings = body["config"].over(body["arguments"]).over(body)
    settings.taken |= body.taken
    return kind, settings


def _add(table: TableDraft, kind: str, settings: SourceEntry, column: str, warning: bool) -> bool:
    if kind == "unique_combination_of_columns":
        names = settings["combination_of_columns"].texts()
        if not names or not all(map(table.find, names)):
            return False
        table.unique(names, warning=warning)
    elif kind == "expression_is_true":
        _check(table, settings["expression"].needed(), column, warning=warning)
    elif not column:
        return False
    elif kind == "not_null":
        table.not_null(column, warning=warning)
    elif kind == "unique":
        table.unique([column], warning=warning)
    elif kind == "accepted_values":
        return _accepted_values(table, settings, column, warning)
    elif kind == "relationships":
        table.foreign_key([column], _model_name(settings["to"].needed()), [settings["field"].needed()], warning=warning)
    elif kind == "accepted_range":
        equal = "=" * (settings["inclusive"].flag() is not False)
        for key, sign in (("min_value", ">"), ("max_value", "<")):
            if limit := settings[key].word():
                _check(table, f"{sign}{equal} {limit}", column, warning=warning)
    return True


def _check(table: TableDraft, condition: str, column: str = "", *, warning: bool = False) -> None:
    """A column's test gives the condition without the column that starts it."""
    if "{{" in condition or "{%" in condition:  # Inside a string, it would pass for the value itself.
        table.leave_out(f"the check {condition}, because it holds Jinja", column)
        return
    name = ".".join(exp.to_identifier(step).sql(table.dialect) for step in column.split(".") if step)
    table.check(f"{name} {condition}".strip(), warning=warning)


def _accepted_values(table: TableDraft, settings: SourceEntry, column: str, warning: bool) -> bool:
    element, texts = table.column(column), settings["values"].texts()
    if settings["quote"].flag() is False:
        # Each is SQL then, and may be a column or a call.
        if not all((found := next(parses(text, table.dialect), None)) and literal(found) is not None for text in texts):
            return False
        texts = [text.strip("'") for text in texts]
    values = allowed(element, texts)
    is_jinja = any("{{" in text for text in texts)
    if not values or is_jinja or why_unenforceable([element | {"enum": values}]):
        return False
    if not table.collation_of(column).is_exact:
        listed = ", ".join(exp.Literal.string(text).sql(table.dialect) for text in texts)
        _check(table, f"IN ({listed})", column, warning=warning)
    elif warning or "enum" in element:
        table.count(element, "invalidValues", warning=warning, validValues=[each["value"] for each in values])
    else:
        element["enum"] = values
    return True


def _model_name(text: str) -> str:
    """From `ref('package', 'model', v='2')`, `source('shop', 'table')` or `schema.table`."""
    is_call = re.search(r"\b(ref|source)\s*\(", text)
    quoted = _QUOTED.findall(re.sub(r",\s*v(ersion)?\s*=[^)]*", "", text)) if is_call else None
    return str(quoted[-1]) if quoted else text.rpartition(".")[2].strip('"` ')
