"""A Delta table contract to a draft."""

import re

from gatekeeper.contract.odcs.fields.personal import marked
from gatekeeper.importers.draft import AboutTopic, Draft, Element, Templated, add_custom, classify, stated
from gatekeeper.importers.entry import SourceEntry
from gatekeeper.importers.sql.columns import Columns, hide
from gatekeeper.importers.sql.dialects import parses
from gatekeeper.importers.table import TableDraft

_DIALECT = "databricks"
_PLACEHOLDER = re.compile(r"\$?\{([A-Za-z_][A-Za-z0-9_.-]*)\}")
_ACCESS = {"SELECT": "read", "MODIFY": "write"}


def delta_draft(source: SourceEntry) -> Draft:
    name = source["name"].needed()
    # The id must be the same in every environment.
    plain = re.sub(r"([_.-])[_.-]+", r"\1", _PLACEHOLDER.sub("", name)).strip("_.-") or re.sub(r"\W", "", name)
    draft = Draft(plain, [])
    table = TableDraft(draft, plain, _DIALECT)
    if _PLACEHOLDER.search(name):
        table.element["physicalName"] = _topic(name, draft)
    table.element.update(stated(description=source["comment"].word()))
    columns = Columns(table)
    for column in source["columns"].items():
        _column(column, columns)
    columns.constrain_spelled()
    table.classification = marked("", source["tags"].data())
    source.taken.discard("tags")  # They are listed, as only that much of them is read.
    if not table.columns:
        raise source["columns"].refusal("columns is empty")
    for key, value in source["properties"].pairs():
        if key.startswith("delta.constraints."):
            table.check(value.needed())
        elif key != "merge_schema":
            table.leave_out(f"the table property {key}")
        elif value.flag() is False:
            add_custom(table.element, "gatekeeper.unknownFields", "reject")
    if partitions := source["partitions"].texts():
        table.leave_out(f"the partitions by {', '.join(partitions)}")
    place = stated(**{key: _with_variables(source[key].word()) for key in ("catalog", "schema", "location")})
    server = {"server": "table", "type": "custom", "format": source["format"].word().lower() or "delta"} | place
    draft.header = stated(
        team=stated(name=_with_variables(source["owner"].word())),
        roles=_roles(source["permissions"], table),
        servers=place and [server],
    )
    for key in source.rest():
        table.leave_out(f"the key {key}")
    table.finish()
    return draft


def _column(source: SourceEntry, columns: Columns) -> None:
    table, name = columns.table, source["name"].needed()
    element = columns.add_spelled(name, source["type"].needed())
    element.update(stated(required=source["nullable"].flag() is False, description=source["comment"].word()))
    if mask := source["mask"].data():
        hide(element, _with_variables(mask) if isinstance(mask, str) else mask)
    if default := source["default"].word():
        expression = next(parses(default, _DIALECT), None)
        if expression and not _PLACEHOLDER.search(default):
            table.default(element, expression, name)
        else:
            table.leave_out(f"the default {default}, which is not a fixed value", name)
    for key in source.rest():
        classify(element, marked(key, source[key].data()))
        table.leave_out(f"the key {key}", name)


def _roles(permissions: SourceEntry, table: TableDraft) -> list[Element]:
    """Applied in order, so a REVOKE undoes an earlier GRANT."""
    granted: dict[tuple[str, str], Element] = {}
    for permission in permissions.items():
        principal, operation = permission["principal"].needed(), permission["operation"].word().upper() or "GRANT"
        for action in (each.strip().upper() for each in permission["action"].texts() or [""]):
            if operation == "GRANT":
                access = _ACCESS.get(action, action.lower())
                granted[principal, action] = stated(role=_with_variables(principal), access=access)
            else:
                undone = [key for key in granted if key[0] == principal and action in (key[1], "ALL", "ALL PRIVILEGES")]
                for key in undone:
                    del granted[key]
                table.leave_out(f"{operation} {action} for {principal}, because roles can only grant access")
        for name in permission.rest():
            table.leave_out(f"the key {name} of the permission for {principal}")
    return list(granted.values())


def _variable(placeholder: re.Match[str]) -> str:
    return re.sub(r"\W", "_", placeholder[1])


def _with_variables(text: str) -> Templated:
    return Templated(_PLACEHOLDER.sub(lambda found: f"${{{_variable(found)}}}", text))


def _topic(name: str, draft: Draft) -> Templated:
    """Unlike a server or a role, the topic is read by every command, so its variables need a default."""
    for found in _PLACEHOLDER.finditer(name):
        variable = _variable(found)
        draft.assumed.append(
            AboutTopic(f"{found[0]} in the topic's name is {variable!r} until you pass --var {variable}=...")
        )
    return Templated(_PLACEHOLDER.sub(lambda found: f"${{{_variable(found)}:-{_variable(found)}}}", name))
