"""The models of a dbt properties file to a draft."""

import re
from dataclasses import replace

from gatekeeper.contract.odcs.fields.personal import RESTRICTED, mark, marked
from gatekeeper.importers.dbt.tests import add_constraint, add_test
from gatekeeper.importers.draft import Draft, Element, add_custom, classify, named_property, stated, typed
from gatekeeper.importers.entry import SourceEntry
from gatekeeper.importers.sql.columns import Columns
from gatekeeper.importers.sql.dialects import guessed_dialect
from gatekeeper.importers.table import TableDraft

_CONTAINERS = ("", "struct", "record", "row", "object", "array", "json", "jsonb", "variant", "super")
_MASKS = {"policy_tags", "column_mask", "masking_policy"}


def dbt_draft(source: SourceEntry, name: str, dialect: str | None) -> Draft:
    draft = Draft(name, [])
    source["version"]  # Of the file's format.
    if dialect is None:
        columns = (column for model in source["models"].items() for column in model["columns"].items())
        dialect = guessed_dialect("".join(f" c {column['data_type'].word()}," for column in columns), draft)
    versions = [_model(model, draft, dialect) for model in source["models"].items()]
    draft.left_out += [f"the {key}, because only models are read" for key in source.rest()]
    if not draft.objects:
        raise source["models"].refusal("no model lists its columns")
    if len(versions) == 1:
        draft.name = draft.objects[0]["name"]
        if found := re.fullmatch(r"v?([1-9]\d{0,8})(?:\.(0|[1-9]\d{0,8}))?", versions[0]):
            draft.header["version"] = f"{found[1]}.{found[2] or 0}.0"
    return draft


def _model(model: SourceEntry, draft: Draft, dialect: str) -> str:
    """Returns the version that it drafted, if the model has versions."""
    name, columns = model["name"].needed(), model["columns"].items()
    version, inherited = "", ""
    if versions := {each["v"].needed(): each for each in model["versions"].items()}:
        version = model["latest_version"].word() or _highest(versions)
        if version not in versions:
            raise model["latest_version"].refusal(f"{name} has no version {version}")
        draft.left_out += [
            f"{name}: version {each}, because {version} is the latest" for each in versions if each != version
        ]
        columns = _version_columns(versions[version], columns)
        base, model = model, versions[version].over(model)
        model.taken |= base.taken
        inherited = _classification(base)
        draft.left_out += [
            f"{name}: the model's {key}, because version {version} has its own"
            for key in ("constraints", "tests", "data_tests", "config")
            if base[key] and versions[version][key]
        ]
    table = TableDraft(draft, name, dialect)
    table.classification = mark(_classification(model), inherited)
    _annotate(table.element, model, table, "")
    reader = Columns(table)
    named = _readable(columns, table)
    parents = {path.rpartition(".")[0] for path, _ in named}
    for path, column in list(named):
        if not (element := _column(column, reader, parents)):
            table.leave_out("the column and its tests, because its parent is not a struct", path)
            named.remove((path, column))
            continue
        for entry in (each for each in columns if each.is_mapping and each["name"].word() == path):
            classify(element, _classification(entry))
        _annotate(element, column, table, path)
        column["quote"]  # Only SQL needs it.
    reader.constrain_spelled()
    if untyped := [path for path, column in named if not column["data_type"].word() and path not in parents]:
        draft.assumed.append(f"{name}: these columns are strings, because they have no data_type: {', '.join(untyped)}")
        # They may be numbers or times, which are in another order as text.
        table.collations |= {path.lower(): replace(table.collation_of(path), is_ordered=False) for path in untyped}
    for path, owner in (*named, ("", model)):
        for constraint in owner["constraints"].items():
            add_constraint(table, constraint, path)
        for test in (*owner["tests"].items(), *owner["data_tests"].items()):
            add_test(table, test, path)
        for key in owner.rest():
            table.leave_out(f"the key {key}", path)
    table.finish()
    return version


def _readable(columns: list[SourceEntry], table: TableDraft) -> list[tuple[str, SourceEntry]]:
    named: dict[str, SourceEntry] = {}
    for column in columns:
        path = column["name"].word() if column.is_mapping else ""
        if not path:
            table.leave_out(f"the column on line {column.position.line}, with its tests, because it has no name")
            table.is_partial = True
        elif path in named:
            table.leave_out(f"its second entry, on line {column.position.line}, with its tests", path)
        else:
            named[path] = column
    return list(named.items())


def _highest(versions: dict[str, SourceEntry]) -> str:
    """As dbt orders them: by number if all are numbers."""
    return max(versions, key=float) if all(re.fullmatch(r"\d+(\.\d+)?", each) for each in versions) else max(versions)


def _version_columns(version: SourceEntry, inherited: list[SourceEntry]) -> list[SourceEntry]:
    own = []
    for entry in version["columns"].items():
        if entry["name"]:
            own.append(entry)
            continue
        included = [each.lower() for each in entry["include"].texts()]
        excluded = [each.lower() for each in entry["exclude"].texts()]
        if not {"all", "*"} & {*included} and entry["include"]:
            inherited = [each for each in inherited if each["name"].word().lower() in included]
        inherited = [each for each in inherited if each["name"].word().lower() not in excluded]
    return list({each["name"].needed().lower(): each for each in (*inherited, *own)}.values())


def _column(column: SourceEntry, reader: Columns, parents: set[str]) -> Element | None:
    """`address.city` is a field of the struct `address`, whether or not that is listed itself."""
    path, spelling = column["name"].needed(), column["data_type"].word()
    *steps, name = path.split(".")
    siblings = reader.table.columns
    for step in steps:
        parent = _named(step, siblings) or _container(step, siblings, "")
        if (within := parent.get("items", parent).get("properties")) is None:
            classify(parent, _classification(column))
            return None
        siblings = within
    if (steps or path in parents) and (known := _named(name, siblings)):
        return known
    if path in parents and spelling.lower() in _CONTAINERS:
        return _container(name, siblings, spelling)
    return reader.add_spelled(name, spelling or "text", siblings, path.removesuffix(name))


def _named(name: str, siblings: list[Element]) -> Element | None:
    return next((each for each in siblings if each["name"] == name), None)


def _container(name: str, siblings: list[Element], spelling: str) -> Element:
    record: Element = typed("object") | {"properties": []}
    keys = typed("array") | {"items": record} if spelling.lower() == "array" else record
    siblings.append(named_property(name, siblings) | keys)
    return siblings[-1]


def _classification(source: SourceEntry) -> str:
    found = ""
    for place in (source["config"], source):
        tags = place["tags"].texts()
        found = mark(found, marked("", [place["meta"].data(), place["databricks_tags"].data(), *tags]))
        place.taken.discard("databricks_tags")  # Those that classify nothing are to be listed.
        masks = [place[key].data() for key in _MASKS]
        found = mark(found, RESTRICTED * any(masks))
    return found


def _annotate(element: Element, source: SourceEntry, table: TableDraft, column: str) -> None:
    config = source["config"]
    config.taken |= _MASKS
    tags = list(dict.fromkeys(source["tags"].texts() + config["tags"].texts()))
    element.update(stated(description=source["description"].word(), tags=tags))
    if "{{" in source["description"].word():
        table.leave_out("the text that the Jinja in its description stands for", column)
    for key, value in config["meta"].over(source["meta"]).pairs():
        if key == "owner" and not column and _names_team(table.draft, value):
            continue
        if key not in ("pii", "contains_pii", "classification") or not column or not marked(key, value.data()):
            # The prefix keeps a team's own keys, such as `precision`, from being read as settings.
            add_custom(element, f"meta.{key}", value.data())
    if not column:
        table.element.update(stated(physicalName=config["alias"].word()))
        config["contract"]  # Every draft is enforced.
    for key in config.rest():
        table.leave_out(f"the config {key}", column)


def _names_team(draft: Draft, owner: SourceEntry) -> bool:
    """A contract has one team, which the first owner names."""
    name = owner["name"].word() if owner.is_mapping else ", ".join(owner.texts())
    is_team = bool(name) and draft.header.setdefault("team", {"name": name})["name"] == name
    return is_team and not (owner.is_mapping and owner.rest())
