"""`register` puts back a schema that was deleted from `<topic>-value`."""

import pytest

from tests.registry.desk import ID, NOTE, NUMERIC_ID
from tests.support.proxy import Reply

NO_SCHEMA = Reply(404, b'{"error_code": 40403, "message": "Schema not found"}')


def delete(desk):
    desk.ask("DELETE", f"/subjects/{desk.subject}")


def test_a_deleted_subject_gets_its_majors_schemas_back_in_order(desk):
    old, new = desk.contract("1.0.0"), desk.contract("1.1.0", ID, NOTE)
    desk.register(old, new)
    delete(desk)

    assert "1.1.0 would be restored" in desk.register(new, "--dry-run")
    assert desk.writes == []
    assert f"had been deleted from {desk.subject}" in desk.register(old, new)

    assert [each["id"] for each in desk.stored()] == [desk.look_up(old), desk.look_up(new)]
    assert (desk.level, desk.versions) == ("FULL_TRANSITIVE", ["1.0.0", "1.1.0"])
    assert "1.1.0 unchanged" in desk.register(new)


def test_an_older_minor_that_was_deleted_does_not_come_back_as_the_latest(sandbox_desk):
    desk = sandbox_desk
    old, new = desk.contract("1.0.0"), desk.contract("1.1.0", ID, NOTE)
    desk.register(old, new)
    desk.ask("DELETE", f"/subjects/{desk.subject}/versions/1")
    assert "restored" not in desk.register(old, new)
    assert desk.look_up(old) is None


@pytest.mark.parametrize("reply", [NO_SCHEMA, Reply(200, b'{"schema": "\\"long\\""}')], ids=["gone", "used again"])
def test_a_schema_that_is_gone_for_good_is_compiled_again(sandbox_desk, reply):
    desk, contract = sandbox_desk, sandbox_desk.contract("1.0.0")
    desk.register(contract)
    delete(desk)
    desk.proxy.hook = lambda request: reply if request.path.startswith("/schemas/") else request.forward()
    assert "restored" in desk.register(contract)
    assert [each["id"] for each in desk.stored()] == [desk.look_up(contract)]


def test_an_adopted_subject_gets_the_producers_own_schema_back_with_its_metadata(sandbox_desk):
    desk, contract = sandbox_desk, sandbox_desk.contract("1.0.0")
    desk.produce({"name": "id", "type": "string"}, name="Theirs", metadata={"properties": {"owner": "them"}})
    desk.register(contract)
    before = desk.stored()
    delete(desk)
    desk.register(contract)
    assert (desk.stored(), desk.level) == (before, None)


def test_the_schema_of_a_retired_major_stays_deleted(sandbox_desk):
    desk = sandbox_desk
    old, new = desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID)
    desk.register(old, new)
    desk.run("retire", desk.name, "--major", "1")
    delete(desk)
    desk.register(old, new)
    assert [each["id"] for each in desk.stored()] == [desk.look_up(new)]


def test_the_schema_of_a_major_that_is_not_yet_in_effect_stays_deleted(sandbox_desk):
    desk, later = sandbox_desk, [{"property": "gatekeeper.effectiveFrom", "value": "2100-01-01T00:00:00Z"}]
    old, new = desk.contract("1.0.0"), desk.contract("2.0.0", NUMERIC_ID, customProperties=later)
    desk.register(old, new)
    delete(desk)
    desk.register(old, new)
    assert [each["id"] for each in desk.stored()] == [desk.look_up(old)]
