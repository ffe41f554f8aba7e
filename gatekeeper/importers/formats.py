"""A file's text to a draft. Its content tells its format; its name only decides whose error to show."""

import json
import re
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from gatekeeper.contract.yaml import tree
from gatekeeper.contract.yaml.source import LINE_END
from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.writer import without_comments
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.json.wrapper import schema_of
from gatekeeper.importers.avro.schema import avro_draft
from gatekeeper.importers.connect.schema import connect_draft
from gatekeeper.importers.dbt.models import dbt_draft
from gatekeeper.importers.delta import delta_draft
from gatekeeper.importers.draft import AboutTopic, Draft, named_object, wire_name
from gatekeeper.importers.entry import SourceEntry
from gatekeeper.importers.json_schema.schema import json_schema_draft
from gatekeeper.importers.json_schema.source import is_json_schema, yaml_data
from gatekeeper.importers.protobuf.files import is_proto, with_imports
from gatekeeper.importers.protobuf.schema import protobuf_draft
from gatekeeper.importers.specification.document import specification_draft
from gatekeeper.importers.sql.dialects import named_dialect
from gatekeeper.importers.sql.script import sql_draft

_KNOWN = (
    "an Avro schema, a JSON Schema, a .proto file, a record in Connect's JSON wrapper, "
    "SQL with CREATE TABLE, a dbt file with models, a Data Contract Specification file "
    "or a Delta table contract"
)
# How YAML and JSON start, and SQL never does, even with Jinja.
_DOCUMENT = re.compile(r"(\s*(#.*|---|%YAML.*)\n)*\s*(\{(?![{%#])|\[|[\w\"']+:(\s|$))")


def file_draft(text: str, name: PurePath, *, dialect: str | None = None, is_on_disk: bool = True) -> Draft:
    """Raises UsageError, or RefusalError for a fault with a place."""
    dialect = None if dialect is None else named_dialect(dialect)
    stem = name.name.partition(".")[0] or name.name
    if not text.strip():
        raise UsageError("the file is empty")
    if is_json_schema(document := _json(text)):
        return _after_file(json_schema_draft(document, stem))
    if struct := _connect_schema(document):
        return _after_file(connect_draft(struct, topic=wire_name(named_object(stem))))
    if is_proto(text, name):
        draft = protobuf_draft(with_imports(text, Path(name)) if is_on_disk else text)
        draft.assumed.append(AboutTopic(f"The topic is {draft.name}; pass --topic to change it."))
        return draft
    if _is_avro(text, name):
        return avro_draft(text)
    if not _DOCUMENT.match(LINE_END.sub("\n", text)):
        if _mentions_table(text) or name.suffix.lower() in (".sql", ".ddl"):
            return sql_draft(text, stem, dialect)
        if name.suffix.lower() not in (".avsc", ".json", ".yaml", ".yml"):
            raise UsageError(f"this is not {_KNOWN}")
    parsed = tree.parse(_without_tabs(text))
    source = SourceEntry(parsed, "the file", parsed.position)
    keys = source.rest() if source.is_mapping else []
    if "dataContractSpecification" in keys or ("models" in keys and "info" in keys):
        return specification_draft(source, stem)
    if "apiVersion" in keys and "schema" in keys:
        raise UsageError("this is an ODCS contract already, so it needs no import: try gatekeeper lint on it")
    if "models" in keys and source["models"].is_list:
        return dbt_draft(source, stem, dialect)
    if "columns" in keys:
        return delta_draft(source)
    if is_json_schema(document := yaml_data(parsed)):
        return _after_file(json_schema_draft(document, stem))
    raise UsageError(f"this is not {_KNOWN}")


def _json(text: str) -> Any:
    """None for any fault. YAML's parser is far slower, but it says where that is."""
    with suppress(ValueError):
        return parse_document(without_comments(text).encode())
    return None


def _connect_schema(document: Any) -> dict[str, Any] | None:
    """A record in Connect's wrapper, or the wrapper's schema alone."""
    schema = schema_of(document) or document
    return schema if isinstance(schema, dict) and schema.get("type") == "struct" else None


def _after_file(draft: Draft) -> Draft:
    draft.assumed.append(AboutTopic(f"The topic is {draft.name}, after the file; pass --topic to change it."))
    return draft


def _mentions_table(text: str) -> bool:
    words = text.upper().replace(";", " ").split()
    return any(word.endswith("CREATE") and "TABLE" in words[place : place + 6] for place, word in enumerate(words))


def _is_avro(text: str, name: PurePath) -> bool:
    try:
        schema = json.loads(without_comments(text), strict=False)
    except ValueError:
        return name.suffix.lower() == ".avsc" and not _mentions_table(text)
    if not isinstance(schema, dict):
        return isinstance(schema, list) or name.suffix.lower() == ".avsc"
    is_other = schema.keys() & {"columns", "models"} or is_json_schema(schema)
    return ("type" in schema and not is_other) or "fields" in schema


def _without_tabs(text: str) -> str:
    """JSON may be indented with tabs, which YAML parsers refuse."""
    return re.sub(r"(?m)^\t+", lambda found: " " * len(found[0]), text) if text.lstrip().startswith("{") else text
