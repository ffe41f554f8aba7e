"""Registries hold entries for years. If a test here needs changing, the format number must change with it."""

import json

import pytest

from gatekeeper.registry.entries import Entry, TopicSubject, contract_subject

STORED = r"""{
  "type": "record", "name": "Contract", "namespace": "gatekeeper", "fields": [{"name": "id", "type": "string"}],
  "gatekeeper.format": "1",
  "gatekeeper.kind": "release",
  "gatekeeper.id": "parcels",
  "gatekeeper.version": "1.1.0",
  "gatekeeper.after": "1",
  "gatekeeper.time_ms": "1700000000000",
  "gatekeeper.effective_ms": "1600000000000",
  "gatekeeper.text": "id: parcels\r\n",
  "gatekeeper.encoding": "utf-8",
  "gatekeeper.variables": "{\"ENV\": \"prod\"}",
  "gatekeeper.schema_ids": "{\"parcels\": 7, \"scans\": null}",
  "gatekeeper.adopted": "[\"parcels\"]"
}"""

ENTRY = Entry(
    kind="release",
    id="parcels",
    version="1.1.0",
    after=1,
    time_ms=1_700_000_000_000,
    effective_ms=1_600_000_000_000,
    text="id: parcels\r\n",
    variables={"ENV": "prod"},
    schema_ids={"parcels": 7, "scans": None},
    adopted=["parcels"],
)


def test_an_entry_is_written_and_read_in_format_1():
    assert json.loads(ENTRY.to_schema()) == json.loads(STORED)
    assert Entry.from_schema(STORED) == ENTRY


def test_subjects_that_are_named_after_records_have_an_attribute_of_their_own():
    whole, paid, sent = (
        TopicSubject(*each) for each in (("parcels", "parcels-value"), ("scans", "a.Paid"), ("scans", "a.Sent"))
    )
    named = '{"scans": {"a.Paid": {"id": 8, "adopted": true}, "a.Sent": {"id": 9, "adopted": false}}}'
    stored = json.loads(STORED) | {"gatekeeper.subjects": named}
    assert json.loads(ENTRY.with_schemas({whole: 7, paid: 8, sent: 9}, [whole, paid]).to_schema()) == stored
    entry = Entry.from_schema(json.dumps(stored))
    assert [(entry.schema_id(each), entry.has_adopted(each)) for each in (whole, paid, sent)] == [
        (7, True),
        (8, True),
        (9, False),
    ]


def test_subject_names_are_part_of_the_format():
    assert contract_subject("urn:a_b.c-d") == "gatekeeper.contract.urn_x3a_a_b.c-d"
    assert contract_subject("_x3a_") == "gatekeeper.contract._x5f_x3a_"


@pytest.mark.parametrize(
    ("first", "second"), [(":", "_x3a_"), ("_x3a:", ":x3a_"), ("_x5f:", "_x5f_x3a_"), ("_x3a:", "_x3a_x3a_")]
)
def test_no_two_ids_share_a_subject(first, second):
    assert contract_subject(first) != contract_subject(second)


def test_an_entry_in_a_later_format_stops_a_release_instead_of_being_overlooked(sandbox_desk):
    desk = sandbox_desk
    later = json.loads(STORED) | {"gatekeeper.format": "2", "gatekeeper.id": desk.name}
    desk.ask("POST", f"/subjects/{contract_subject(desk.name)}/versions", {"schema": json.dumps(later)})
    assert "upgrade Gatekeeper" in desk.refusal("UNREADABLE_ENTRY", desk.contract("1.0.0"))
