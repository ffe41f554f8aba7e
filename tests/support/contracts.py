"""Small contracts for tests, and their records."""

import io
import json
import struct

import fastavro

from gatekeeper.governance.lint.linter import lint

JSON_SERVERS = [{"server": "main", "type": "kafka", "host": "127.0.0.1:9092", "format": "json"}]


def prop(name, logical_type="string", **more):
    return {"name": name, "logicalType": logical_type, **more}


def custom(**settings):
    """`custom(window="1min")` sets gatekeeper.window."""
    return [{"property": f"gatekeeper.{name}", "value": value} for name, value in settings.items()]


def document(*properties, topic="parcels", version="1.0.0", quality=(), settings=None, sla=(), **top):
    """A contract as plain data, whose id is its topic."""
    return {
        "apiVersion": "v3.2.0",
        "kind": "DataContract",
        "id": topic,
        "version": version,
        "status": "active",
        "customProperties": custom(**(settings or {})),
        "schema": [{"name": "Parcel", "physicalName": topic, "quality": list(quality), "properties": list(properties)}],
        "slaProperties": list(sla),
        **top,
    }


def linted(contract, **variables):
    """Takes plain data, text or bytes."""
    text = json.dumps(contract, indent=1) if isinstance(contract, dict) else contract
    return lint(text.encode() if isinstance(text, str) else text, variables)


def model(contract, **variables):
    result = linted(contract, **variables)
    assert result.contract, [str(finding) for finding in result.findings]
    return result.contract


def framed(schema_id, schema, record):
    output = io.BytesIO()
    fastavro.schemaless_writer(output, schema, record)
    return struct.pack(">bI", 0, schema_id) + output.getvalue()
