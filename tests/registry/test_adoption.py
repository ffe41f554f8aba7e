import json

from tests.registry.desk import CLAIM, ID, NOTE, NUMERIC_ID, compiled
from tests.support.contracts import prop
from tests.support.proxy import Reply, Request

ID_FIELD = {"name": "id", "type": "string", "doc": "The producer's own."}


def optional(name, kind):
    return {"name": name, "type": ["null", kind], "default": None}


def test_a_subject_that_fits_keeps_its_schemas_and_level_until_the_first_schema_change(desk):
    theirs = desk.produce(ID_FIELD)
    desk.ask("PUT", f"/config/{desk.subject}", {"compatibility": "BACKWARD"})
    said = desk.register(desk.contract("1.0.0"))
    assert "adopted" in said
    assert "compiled schema is not registered" in said
    desk.register(desk.contract("1.0.1", ID | {"description": "The barcode."}))
    assert (len(desk.stored()), desk.level, desk.history.entries[-1].schema_ids) == (1, "BACKWARD", {desk.name: theirs})
    desk.register(desk.contract("1.1.0", ID, NOTE))
    assert (len(desk.stored()), desk.level, desk.history.entries[-1].adopted) == (2, "FULL_TRANSITIVE", [])


def test_producers_that_already_use_the_compiled_file_get_no_caveat(desk):
    desk.ask("POST", f"/subjects/{desk.subject}/versions", {"schema": compiled(desk.contract("1.0.0"))})
    said = desk.register(desk.contract("1.0.0"))
    assert ("adopted" in said, "schema is not registered" in said, desk.writes[:-2]) == (True, False, [CLAIM])


def test_a_subject_that_does_not_fit_is_refused_unless_overridden_and_that_survives_a_crash(desk):
    desk.produce(ID_FIELD)
    contract = desk.contract("1.0.0", NUMERIC_ID)
    said = desk.refusal("ADOPTION_REFUSED", contract)
    assert ("as string, but the contract says" in said, "--adopt-breaking" in said) == (True, True)
    assert f"`gatekeeper import subject:{desk.subject}`" in said
    desk.proxy.hook = lambda request: Reply(403) if b"FULL" in request.body else request.forward()
    assert desk.run("register", contract, "--adopt-breaking").code == 3
    desk.proxy.hook = Request.forward
    desk.register(contract, "--adopt-breaking")
    assert (desk.level, desk.history.entries[0].schema_ids) == ("FULL", {desk.name: desk.look_up(contract)})


def test_a_subject_that_is_not_avro_is_refused(desk):
    schema = {"schema": json.dumps({"$schema": "http://json-schema.org/draft-07/schema#"}), "schemaType": "JSON"}
    desk.ask("POST", f"/subjects/{desk.subject}/versions", schema)
    desk.refusal("ADOPTION_REFUSED", desk.contract("1.0.0"))


def test_a_minor_that_the_adopted_schema_cannot_read_is_refused_and_a_major_is_the_way_on(desk):
    desk.produce(ID_FIELD, name="TheirName")
    desk.register(desk.contract("1.0.0"))
    said = desk.refusal("INCOMPATIBLE_SCHEMA", desk.contract("1.1.0", ID, NOTE))
    assert ("had before the contract" in said, "release a major" in said) == (True, True)
    assert f"`gatekeeper import subject:{desk.subject}`" in said
    desk.register(desk.contract("2.0.0", ID, NOTE))
    assert desk.level == "FULL"


def test_a_minor_must_suit_older_adopted_schemas_too_but_not_those_long_broken_with(desk):
    desk.produce(ID_FIELD, {"name": "dropped", "type": "int"})
    desk.produce(ID_FIELD, optional("note", "boolean"))
    desk.produce(ID_FIELD)
    desk.register(desk.contract("1.0.0"))
    desk.refusal("INCOMPATIBLE_SCHEMA", desk.contract("1.1.0", ID, NOTE))
    desk.register(desk.contract("1.1.0", ID, prop("remark")))
    assert desk.level == "FULL"


def test_a_schema_with_references_is_judged_with_them(desk):
    desk.produce({"name": "city", "type": "string"}, name="address", subject=f"{desk.name}-address")
    reference = {"name": "address", "subject": f"{desk.name}-address", "version": 1}
    desk.produce(ID_FIELD, {"name": "address", "type": "address"}, references=[reference])

    def with_city(kind):
        return desk.contract("1.0.0", ID, prop("address", "object", required=True, properties=[prop("city", kind)]))

    assert "address.city" in desk.refusal("ADOPTION_REFUSED", with_city("integer"))
    assert "adopted" in desk.register(with_city("string"))
