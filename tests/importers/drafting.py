"""A source's draft, held to what every draft promises."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from textwrap import dedent

import jsonschema
from ruamel.yaml import YAML

from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.importers.draft import Draft
from gatekeeper.importers.formats import file_draft
from gatekeeper.importers.render import render
from tests.support.contracts import linted, model
from tests.support.simulation import Simulation


@cache
def standard():
    schema = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text())
    return jsonschema.Draft201909Validator(schema)


@dataclass
class Drafted:
    draft: Draft
    text: str
    data: dict

    @property
    def topic(self):
        return model(self.text).topics[0]

    @property
    def left_out(self):
        return "\n".join(self.draft.left_out)

    @property
    def types(self):
        return {field.name: str(field.type) for field in self.topic.record.children}

    @property
    def avro(self):
        return {field["name"]: field for field in avro_schema(self.topic)["fields"]}

    def broken(self, *records):
        """The rules that each record breaks. Its producer may leave any top-level field null."""
        simulation = Simulation(self.text)
        schema = avro_schema(self.topic)
        for field in schema["fields"]:
            branches = field["type"] if isinstance(field["type"], list) else [field["type"]]
            field.update(type=["null", *(each for each in branches if each != "null")], default=None)
        return simulation.broken(*records, schema=simulation.add_schema(schema))


def drafted(source, name="source.txt", dialect=None):
    draft = file_draft(dedent(source), PurePath(name), dialect=dialect)
    text = render(draft)
    data = YAML(typ="safe").load(text)
    standard().validate(data)
    assert [str(finding) for finding in linted(text).findings] == []
    return Drafted(draft, text, data)
