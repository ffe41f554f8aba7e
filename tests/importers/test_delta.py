import json

from tests.importers.drafting import drafted
from tests.support.contracts import model
from tests.support.tools import CASES


def table(*columns, **more):
    return drafted(json.dumps({"name": "trips", "columns": list(columns), **more}, indent="\t"))


def test_a_table_contract_keeps_its_meaning():
    result = drafted((CASES / "table-contract.json").read_text())
    assert list(result.types.values()) == ["long", "date", "decimal(8,2)", "string", "string", "timestamp-micros"]
    assert [field.name for field in result.topic.record.children if field.hidden] == ["phone"]
    assert (result.topic.rejects_unknown_fields, result.avro["source"]["default"]) == (True, "app")
    assert result.data["servers"][0]["catalog"] == "${catalog_silver}"
    assert result.data["roles"] == [{"role": "planners", "access": "read"}]
    assert result.broken({"delivery_id": 1, "day": 1}, {"day": 1}) == [[], ["delivery_id.required"]]
    assert len(result.draft.left_out) == 3


def test_a_placeholder_in_the_name_is_a_variable_of_the_topic_and_not_of_the_id():
    result = table({"name": "a", "type": "INT"}, name="{env}_trips", comment="Of {env}")
    assert (result.data["id"], result.topic.name, result.topic.record.description) == ("trips", "env_trips", "Of {env}")
    assert model(result.text, env="prod").topics[0].name == "prod_trips"


def test_spark_types_nest_and_their_entries_may_be_null():
    result = table(
        {"name": "stops", "type": "ARRAY<STRUCT<at: TIMESTAMP_NTZ, `kg net`: DECIMAL(5,1), n: BYTE NOT NULL>>"},
        {"name": "by_day", "type": "map<int,string>"},
        properties={"merge_schema": True},
    )
    stop = result.topic.record.at(("stops", "[]"))
    assert [(each.name, str(each.type), each.required) for each in stop.children] == [
        ("at", "local-timestamp-micros", False),
        ("kg_net", "decimal(5,1)", False),
        ("n", "int", True),
    ]
    assert not result.topic.rejects_unknown_fields
    records = {"stops": [None, {"n": 1}], "by_day": [{"key": 1, "value": "a"}]}, {"stops": [{"n": 200}]}
    assert result.broken(*records) == [[], ["stops[].n.format"]]


def test_only_standing_grants_are_roles_and_unknown_keys_are_listed():
    permissions = [
        {"action": "MODIFY", "principal": "{env}-writers"},
        {"action": "SELECT", "principal": "interns", "operation": "GRANT"},
        {"action": "SELECT", "principal": "interns", "operation": "REVOKE"},
        {"action": ["SELECT", "MODIFY"], "principal": "leavers"},
        {"action": "ALL PRIVILEGES", "principal": "leavers", "operation": "REVOKE"},
    ]
    result = table({"name": "a", "type": "INT", "zorder": True}, permissions=permissions, vacuum=7)
    assert result.data["roles"] == [{"role": "${env}-writers", "access": "write"}]
    assert result.draft.left_out == [
        "trips.a: the key zorder",
        "trips: REVOKE SELECT for interns, because roles can only grant access",
        "trips: REVOKE ALL PRIVILEGES for leavers, because roles can only grant access",
        "trips: the key vacuum",
    ]


def test_constraints_are_read_and_a_type_that_cant_be_costs_no_other_column():
    result = drafted("""{"name": "t", "properties": {"delta.constraints.some": "n > 0"},
        "columns": [{"name": "odd", "type": "<?>"}, {"name": "n", "type": "INT"}]}""")
    assert result.broken({"odd": "x", "n": 1}, {"n": 0}) == [[], ["n.exclusiveMinimum"]]
    assert "t.odd: a string, because '<?>' can't be read as a SQL type" in result.draft.assumed
