"""A JSON Schema's draft, and what it makes of documents."""

import json
from pathlib import PurePath

import jsonschema
from ruamel.yaml import YAML

from gatekeeper.contract.model.major import Major
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.formats.records import Records
from gatekeeper.importers.formats import file_draft
from gatekeeper.importers.render import render
from tests.importers.drafting import Drafted, standard
from tests.support.contracts import linted
from tests.support.simulation import T0

DRAFTS = {4: jsonschema.Draft4Validator, 7: jsonschema.Draft7Validator, 2020: jsonschema.Draft202012Validator}


class DraftedSchema(Drafted):
    def judged(self, *documents):
        """The rules that each document breaks."""
        records = Records()
        for offset, each in enumerate(documents):
            records.append(offset, T0, None, json.dumps(each).encode(), None)
        screening = screen(Rulebook([Major(self.contract, self.contract.topics[0])], compacted=False), records, {}, T0)
        screening.explain()
        broken = {row: found for row, found, _ in screening.violations_in(slice(0, len(records)))}
        return [sorted({each.rule for each in broken.get(row, ())}) for row in range(len(records))]


def from_schema(schema, name="parcels.json"):
    """The only finding that a draft may have is for a container whose contents it leaves open."""
    draft = file_draft(schema if isinstance(schema, str) else json.dumps(schema), PurePath(name))
    text = render(draft)
    result = linted(text)
    assert [str(each) for each in result.findings if "holding JSON" not in each.message] == [], text
    drafted = DraftedSchema(draft, text, YAML(typ="safe").load(text))
    drafted.contract = result.contract
    standard().validate(drafted.data)
    return drafted
