"""Avro schemas for the importer's tests, and a comparison of schemas that shares no code with the product."""

import json

from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.importers.avro.schema import avro_draft
from gatekeeper.importers.render import render
from tests.support.contracts import linted

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")


def record(name, *fields, **more):
    return {"type": "record", "name": name, "fields": list(fields), **more}


def field(name, type_, **more):
    return {"name": name, "type": type_, **more}


def enum(name, *symbols, **more):
    return {"type": "enum", "name": name, "symbols": list(symbols), **more}


def fixed(name, size, **more):
    return {"type": "fixed", "name": name, "size": size, **more}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def drafted(schema):
    return render(avro_draft(json.dumps(schema), topic="parcels"))


def compiled_back(text):
    result = linted(text)
    assert not result.findings, ([str(finding) for finding in result.findings], text)
    return avro_schema(result.contract.topics[0])


def meaning(schema, namespace="", without=()):
    """Every attribute is kept. Only names are made full, and what Avro assumes is stated."""
    if isinstance(schema, list):
        return [meaning(branch, namespace, without) for branch in schema]
    if isinstance(schema, str):
        return {"type": schema} if schema in PRIMITIVES else _full(schema, namespace)
    found = _attributes(schema, without)
    if schema["type"] in ("record", "enum", "fixed"):
        found["name"] = _full(schema["name"], found.pop("namespace", namespace))
        namespace = found["name"].rpartition(".")[0]
        found["aliases"] = [_full(alias, namespace) for alias in schema.get("aliases", [])]
    if schema.get("logicalType") == "decimal":
        found.setdefault("scale", 0)
    for key in {"array": ["items"], "map": ["values"]}.get(schema["type"], []):
        found[key] = meaning(schema[key], namespace, without)
    if schema["type"] == "record":
        found["fields"] = [
            _attributes(each, without) | {"type": meaning(each["type"], namespace, without)}
            for each in schema["fields"]
        ]
    return found


def _attributes(element, without):
    return {key: value for key, value in element.items() if key not in without}


def _full(name, namespace):
    return name if "." in name or not namespace else f"{namespace}.{name}"
