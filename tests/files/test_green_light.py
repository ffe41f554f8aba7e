"""A run passes only if every blocking rule that a file can show was run, or skipped on purpose."""

from xml.etree import ElementTree

import polars as pl
import pytest
from pandera.errors import SchemaWarning

from gatekeeper.errors import UsageError
from gatekeeper.files.pandera.build import pandera_schema
from tests.files.test_pandera import failures
from tests.support.contracts import document, model, prop

FIELDS = (prop("n", "integer"), prop("empty", "integer"), prop("at", "timestamp"))
DATA = "n,empty,at\n1,,2999-01-01T00:00:00Z\n"
EITHER = [{"property": "avroSchema", "value": ["string", {"type": "array", "items": "int"}]}]


def sql(query, **more):
    return {"type": "sql", "query": query, "mustBe": 0, **more}


NOT_RUN = {
    "a query that fails": sql("SELECT COUNT(DISTINCT nope) FROM {object}"),
    "a query that is refused": sql("DELETE FROM {object}"),
    "a query that can't be parsed": sql("SELEC ((("),
    "a query on an unknown table": sql("SELECT COUNT(*) FROM elsewhere"),
    "a query with no value": sql("SELECT median(empty) FROM {object}"),
    "a query with no threshold": {"type": "sql", "query": "SELECT median(n) FROM {object}"},
    "an aggregate of nothing": sql("SELECT MAX(empty) FROM {object}"),
    "a reference without its file": {"rule": "referentialIntegrity", "arguments": {"from": "n", "to": "vans.id"}},
    "a reference to nothing": {"rule": "referentialIntegrity", "arguments": {"from": "n"}},
}


def contract_with(rule, **more):
    return document(*FIELDS, quality=[{"id": "r", **rule, **more}])


@pytest.mark.parametrize("rule", NOT_RUN.values(), ids=NOT_RUN)
def test_a_blocking_rule_that_was_not_run_fails_the_run_unless_it_is_skipped_or_only_warns(check, rule):
    results = [
        check(contract_with(rule), a_csv=DATA),
        check(contract_with(rule), "--skip", "r", a_csv=DATA),
        check(contract_with(rule, severity="warning"), a_csv=DATA),
    ]

    assert [
        (each.code, each.document["passed"], each.rules["r"]["status"], each.rules["r"]["blocks"]) for each in results
    ] == [(1, False, "not run", True), (0, True, "skipped", False), (0, True, "not run", False)]
    assert results[0].document["rejected"] == 0


def test_freshness_with_no_time_to_go_by_does_not_pass(check):
    result = check(document(*FIELDS, sla=[{"property": "freshness", "value": "1h", "element": "at"}]), a_csv=DATA)

    assert (result.code, result.status("at.freshness")) == (1, ("not run", None))


def test_promises_that_no_file_can_show_are_listed_and_fail_nothing(check):
    contract = document(
        prop("n", "integer", primaryKey=True),
        prop("at", "timestamp", logicalTypeOptions={"format": "dd/MM/yyyy HH:mm"}),
        quality=[{"type": "text"}, {"type": "custom", "engine": "soda", "implementation": "x"}],
        sla=[{"property": name, "value": "1h"} for name in ("frequency", "latency", "retention")],
        settings={"changelog": True},
    )

    result = check(contract, a_csv=DATA)

    listed = {name for name, each in result.rules.items() if each["status"] == "not run"}
    assert listed == {"n.primaryKey", "at.format", "text", "custom", "frequency", "latency", "sla.retention"}
    assert result.code == 0


def test_text_and_junit_say_what_to_supply(cli, put):
    contract = document(prop("n", "integer", relationships=[{"to": "vans.id"}]))
    arguments = "check", put("c.yaml", contract), put("a.csv", "n\n1\n")

    assert cli(*arguments).out.splitlines() == [
        "not run n.relationship: it needs another object's data: pass --with vans=FILE",
        "parcels 1.0.0: 1 row, 0 rejected. Rules: 2 passed, 1 not run",
        "Not passed, because 1 blocking rule could not be run. Fix the cause, or pass --skip n.relationship",
    ]
    root = ElementTree.fromstring(cli(*arguments, "--format=junit").raw)
    assert (root.get("errors"), root.get("skipped")) == ("1", "0")
    assert "--with vans=FILE" in root.find(".//error").get("message")
    root = ElementTree.fromstring(cli(*arguments, "--format=junit", "--skip=n.relationship").raw)
    assert (root.get("errors"), root.get("skipped")) == ("0", "1")
    assert "skipped n.relationship" in cli(*arguments, "--skip=n.relationship").out


def test_a_skipped_rule_rejects_no_row(check):
    contract = document(
        prop("n", "integer", unique=True, logicalTypeOptions={"minimum": 0}),
        quality=[sql("SELECT SUM(n) FROM {object}", id="sum")],
    )

    result = check(contract, "--skip=n.minimum", "--skip=n.unique", a_csv="n\n-2\n1\n1\n")

    assert (result.code, result.document["rejected"], result.status("sum")) == (0, 0, ("passed", 0))


@pytest.mark.parametrize(
    ("name", "words"),
    [("n.minimun", "did you mean 'n.minimum'?"), ("zzz", "coverage"), ("schema", "can't be skipped")],
)
def test_only_a_rule_of_the_contract_can_be_skipped(check, name, words):
    result = check(document(prop("n", "integer", logicalTypeOptions={"minimum": 0})), "--skip", name, a_csv="n\n1\n")

    assert (result.code, words in result.err) == (2, True)


def test_values_of_an_avro_schema_pass_only_in_avro_or_when_skipped(check):
    contract = document(prop("n", "integer"), prop("v", "object", customProperties=EITHER))

    assert check(contract, a_jsonl='{"v": true}').code == 1
    assert check(contract, "--skip", "schema (v)", a_jsonl='{"v": true}').code == 0
    assert check(contract, a_jsonl='{"n": 1}').code == 0


@pytest.mark.parametrize("rule", NOT_RUN.values(), ids=NOT_RUN)
def test_the_pandera_schema_gives_no_green_light_either(rule):
    topic, frame = model(contract_with(rule)).topics[0], pl.DataFrame({"n": [1]})

    ((name, _, reason),) = failures(pandera_schema(topic), frame)

    assert (name, reason.startswith("was not run"), "skip=['r']" in reason) == ("r", True, True)
    assert failures(pandera_schema(topic, ["r"]), frame) == []
    with pytest.warns(SchemaWarning):
        assert failures(pandera_schema(model(contract_with(rule, severity="warning")).topics[0]), frame) == []


def test_the_pandera_schema_skips_as_check_does():
    rows = {"metric": "rowCount", "mustBe": 1}
    fields = prop("n", "integer", logicalTypeOptions={"minimum": 0}), prop("v", "object", customProperties=EITHER)
    topic, frame = model(document(*fields, quality=[rows])).topics[0], pl.DataFrame({"n": [-1], "v": ["a"]})

    assert [each[0] for each in failures(pandera_schema(topic), frame)] == ["n.minimum", "rowCount", "schema (v)"]
    assert failures(pandera_schema(topic, ["n.minimum", "schema (v)"]), frame) == []
    with pytest.raises(UsageError, match="did you mean 'rowCount'"):
        pandera_schema(topic, ["rowcount"])
