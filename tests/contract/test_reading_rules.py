"""What a rule is taken to mean: its scope, its id, and what is said of one that can't be enforced."""

import json
import re
from fractions import Fraction

import pytest

from gatekeeper.contract.model.rules import (
    BUILT_IN_RULES,
    PASSING_SEVERITIES,
    Check,
    Key,
    OnlyWritten,
    Operator,
    Window,
)
from gatekeeper.contract.odcs.rules.quality import METRIC_DIMENSIONS
from gatekeeper.contract.odcs.vocabulary import OPTIONS
from gatekeeper.contract.values.string_formats import STRING_FORMATS
from gatekeeper.governance.coverage import promises
from tests.support.contracts import custom, document, linted, model, prop
from tests.support.tools import ROOT


def rule_on(field):
    return model(document(field, prop("n", "integer"))).topics[0].rules[-1]


def query(text, **threshold):
    return {"type": "sql", "query": text, **(threshold or {"mustBe": 0})}


@pytest.mark.parametrize(
    ("threshold", "scope"),
    [
        ({"mustBe": 0}, Check),
        ({"mustBe": "0"}, Check),
        ({"mustBeLessThan": 1}, Check),
        ({"mustBeLessOrEqualTo": 0.5}, Check),
        ({"mustBeBetween": [-1, 1]}, Check),
        ({"mustBeGreaterOrEqualTo": 0, "mustBeLessThan": 1}, Check),
        ({"mustBe": 0, "unit": "percent"}, Check),
        ({"mustBeLessThan": 1, "unit": "percent"}, Window),
        ({"mustBe": "< 1%"}, Window),
        ({"mustBeLessThan": 2}, Window),
        ({"mustNotBe": 1}, Window),
        ({"mustBeGreaterThan": 0}, Window),
        ({"mustNotBeBetween": [0, 5]}, Window),
    ],
)
def test_a_count_that_tolerates_none_blocks_and_any_other_is_a_window_rule(threshold, scope):
    assert type(rule_on(prop("v", quality=[{"metric": "nullValues", **threshold}])).test) is scope


@pytest.mark.parametrize(
    ("threshold", "passing"),
    [
        ({"mustBe": 2}, [2]),
        ({"mustNotBe": 2}, [0, 1, 3, 4]),
        ({"mustBeGreaterThan": 2}, [3, 4]),
        ({"mustBeGreaterOrEqualTo": 2}, [2, 3, 4]),
        ({"mustBeLessThan": 2}, [0, 1]),
        ({"mustBeLessOrEqualTo": 2}, [0, 1, 2]),
        ({"mustBeBetween": [1, 4]}, [2, 3]),
        ({"mustNotBeBetween": [1, 4]}, [0, 1, 4]),
        ({"mustBeGreaterThan": 0, "mustNotBe": 3}, [1, 2, 4]),
        ({"mustBe": ">= 3"}, [3, 4]),
    ],
)
def test_each_operator(threshold, passing):
    window = rule_on(prop("v", quality=[{"metric": "rowCount", **threshold}])).test
    assert [count for count in range(5) if all(each.holds(Fraction(count)) for each in window.thresholds)] == passing


def test_rules_that_say_the_same_count_once_and_others_get_distinct_ids():
    rules = [
        {"rule": "nullCount", "mustBe": "0", "dimension": "accuracy"},
        {"metric": "duplicateValues", "mustBe": 0, "id": "one_each"},
        {"metric": "missingValues", "arguments": {"missingValues": ["?"]}, "mustBe": 0},
        {"metric": "missingValues", "arguments": {"missingValues": ["-"]}, "mustBe": 0},
    ]
    topic = model(document(prop("v", required=True, unique=True, primaryKey=True, quality=rules))).topics[0]

    assert [(rule.id, rule.dimension) for rule in topic.rules] == [
        ("v.required", "accuracy"),
        ("one_each", "uniqueness"),
        ("v.missingValues", "completeness"),
        ("v.missingValues.2", "completeness"),
    ]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({"type": "text", "description": "Checked weekly."}, "text"),
        ({"type": "custom", "engine": "soda", "implementation": "x"}, "engine 'soda'"),
        ({"metric": "referentialIntegrity"}, "names no field to look in"),
        ({"mustBe": 0}, "nothing to measure"),
        ({"metric": "nullValues"}, "no threshold"),
        ({"metric": "nullValues", "mustBeLesThan": 3}, "no threshold"),
        ({"metric": "nullValues", "mustBeGreaterThan": 0, "mustBeLesThan": 3}, "mustBeLesThan"),
        ({"metric": "nulValues", "mustBe": 0}, "did you mean 'nullValues'"),
        ({"metric": "nullValues", "mustBe": 0, "arguments": {"where": "x"}}, "'where' is not known"),
        ({"metric": "nullValues", "mustBe": 0, "arguments": {"pattern": "x"}}, "'pattern' is not known"),
        ({"metric": "invalidValues", "mustBe": 0}, "needs validValues or a pattern"),
        ({"metric": "invalidValues", "mustBe": 0, "arguments": {"pattern": r"(a)\1"}}, "back-reference"),
        ({"metric": "invalidValues", "mustBe": 0, "arguments": {"pattern": "(?<!a)b"}}, "look-around"),
        ({"rule": "freshness", "mustBe": "<= 500ms"}, "under a second"),
        (query("SELECT COUNT(DISTINCT v) FROM {object}"), "only COUNT"),
        (query("SELECT COUNT(*) FROM {object} GROUP BY v"), "only COUNT"),
        (query("SELECT SUM(DISTINCT n) FROM {object}"), "evaluated per record"),
        (query("SELECT COUNT(*) FROM {object} JOIN other USING (v)"), "only COUNT"),
        (query("SELECT COUNT(*) FROM {object}; DROP TABLE parcels"), "only COUNT"),
        (query("DELETE FROM {object}"), "only COUNT"),
        (query("SELECT COUNT(*) FROM other"), "other than the rule's own object"),
        (query("SELECT COUNT(*) FROM read_csv('secrets.csv')"), "other than the rule's own object"),
        (query("SELECT COUNT(*) FROM {object} WHERE v IN (SELECT v FROM other)"), "evaluated per record"),
        (query("SELECT COUNT(*) FROM {object} WHERE random() > 0.5"), "evaluated per record"),
        (query("SELECT COUNT(*) FROM {object} WHERE v > n"), "compares a number with a text"),
        (query("SELECT COUNT(*) FROM {object} WHERE " + "(" * 500 + "n > 0" + ")" * 500), "can't be parsed"),
        (query("SELECT COUNT(*) FROM {object} WHERE 0 < n" + " + n" * 5000), "too deeply"),
        (query("SELECT COUNT(*) FROM {object} WHERE 0 < n" + " % 7" * 20), "too long"),
        (query("SELECT SELECT FROM ("), "can't be parsed"),
    ],
)
def test_a_rule_that_cannot_be_enforced_says_why(rule, reason):
    test = rule_on(prop("v", quality=[rule])).test
    assert isinstance(test, OnlyWritten)
    assert reason in test.reason


@pytest.mark.parametrize(
    ("field", "code", "words"),
    [
        (prop("v", logicalTypeOptions={"pattern": "(a"}), "INVALID_RULE", "parentheses"),
        (prop("v", logicalTypeOptions={"pattern": "[z-a]"}), "INVALID_RULE", "range"),
        (prop("v", logicalTypeOptions={"pattern": "(a{1000}){1000}{1000}"}), "INVALID_RULE", "can't run"),
        (
            prop("v", "integer", logicalTypeOptions={"minimum": 5, "maximum": 1}),
            "INVALID_RULE",
            "no value lies between",
        ),
        (prop("v", "integer", logicalTypeOptions={"minimum": "five"}), "INVALID_VALUE", "not a number"),
        (prop("v", "integer", enum=[{"value": "a"}]), "INVALID_VALUE", "not a number"),
        (prop("v", quality=[{"metric": "rowCount", "mustBeBetween": [9, 5]}]), "INVALID_RULE", "smaller first"),
        (
            prop("v", quality=[query("SELECT COUNT(*) FROM {object} WHERE vv = 'a'")]),
            "UNKNOWN_FIELD",
            "did you mean 'v'",
        ),
        (prop("v", quality=[{"id": "malformed", "metric": "nullValues", "mustBe": 0}]), "DUPLICATE_NAME", "in use"),
        (prop("v", quality=[{"metric": "rowCount", "mustBeBetween": [0, 5]}]), "EXCLUSIVE_BOUND", "0 fails"),
        (prop("v", quality=[{"metric": "rowCount", "mustBe": 1}]), "ASSUMED_WINDOW", "per hour"),
        (prop("v", quality=[{"rule": "freshness", "mustBe": "<= 1h"}]), "ASSUMED_TIMESTAMP", "Kafka timestamp"),
        (prop("v", logicalTypeOptions={"minimum": 1}), "NOT_ENFORCED", "doesn't apply to a string"),
        (prop("v", logicalTypeOptions={"format": "isbn"}), "NOT_ENFORCED", "'isbn' is not known"),
    ],
)
def test_a_faulty_rule_is_a_finding(field, code, words):
    found = [str(each) for each in linted(document(field)).findings if each.code.name == code]
    assert len(found) == 1
    assert words in found[0]


@pytest.mark.parametrize(
    ("value", "unit", "seconds"),
    [
        ("90s", None, 90),
        (5, "min", 300),
        ("5", "M", 300),
        (0.5, "h", 1800),
        ("PT5M", None, 300),
        ("P1DT1H", None, 90_000),
        ("1h30m", None, 5400),
    ],
)
def test_durations(value, unit, seconds):
    level = {"property": "latency", "value": value, "unit": unit, "element": "Parcel.at"}
    (rule,) = model(document(prop("at", "timestamp"), sla=[level])).rules
    assert (rule.id, rule.test.thresholds[0].limits, rule.test.length_ms) == ("at.latency", (seconds,), 60_000)


def test_the_nearest_setting_wins_and_frequency_is_the_default_window():
    rules = [
        {"metric": "rowCount", "mustBe": 1},
        {"metric": "rowCount", "mustBe": 2, "customProperties": custom(window="10s")},
    ]
    key = prop("v", unique=True, customProperties=custom(duplicateHorizon="2h"))
    contract = document(
        key, quality=rules, sla=[{"property": "frequency", "value": "10 min"}], settings={"duplicateHorizon": "1d"}
    )

    tests = {rule.id: rule.test for rule in model(contract).rules}

    assert [(tests[name].length_ms, tests[name].grace_ms) for name in ("rowCount", "rowCount.2")] == [
        (600_000, 30_000),
        (10_000, 10_000),
    ]
    assert tests["frequency"].thresholds[0].limits == (660,)
    assert tests["v.unique"] == Key((("v",),), 7_200_000)


def test_a_service_level_goes_to_the_object_that_it_names():
    contract = document(prop("at", "timestamp"), sla=[{"property": "freshness", "value": "1h", "element": "scans.at"}])
    contract["schema"].append({"name": "scans", "properties": [prop("at", "timestamp")]})

    assert [[rule.id for rule in topic.rules] for topic in model(contract).topics] == [[], ["at.freshness"]]


def test_a_service_level_on_a_whole_object_is_not_taken_for_a_field_without_a_name():
    nameless = {"physicalName": "born_at", "logicalType": "timestamp"}
    (rule,) = model(document(nameless, sla=[{"property": "freshness", "value": "1h", "element": "Parcel"}])).rules

    assert (rule.id, rule.test.reads) == ("freshness", ())


def test_coverage_lists_each_promise_and_the_gaps(cli):
    result = cli("coverage", ROOT / "contracts/orders.odcs.yaml", "--format", "json")

    (report,) = json.loads(result.out)["contracts"]
    found = {each["rule"]: each for each in report["promises"]}
    assert [found[name]["enforcement"] for name in ("total.minimum", "coupon.invalidValues", "rowCount", "text")] == [
        "blocked per record",
        "counted per record",
        "judged per window",
        "only written",
    ]
    assert "across the topic, within 7d (the default)" in found["order_id.primaryKey"]["detail"]
    assert sum(sum(row.values()) for row in report["matrix"].values()) == len(found)
    assert report["gaps"] == []
    assert "updates are rejected" in report["notes"][0]
    text = cli("coverage", ROOT / "contracts/customers.odcs.yaml").out
    assert re.search(r"customer_id.primaryKey +only written +the topic is a changelog", text)
    assert "Gaps: nothing is enforced for accuracy, consistency, coverage, timeliness, uniqueness." in text


@pytest.mark.parametrize(
    ("key", "settings", "said"),
    [
        ({"unique": True}, {"duplicateHorizon": "2h"}, "must be unique across the topic, within 2h"),
        (
            {"unique": True},
            {"uniqueScope": " Partition", "duplicateHorizon": "2h"},
            "must be unique in each partition (gatekeeper.uniqueScope), within 2h",
        ),
        (
            {"quality": [{"metric": "duplicateValues", "mustBe": 0, "severity": "warning"}]},
            {"duplicateHorizon": "2h"},
            "must be unique in each partition (no key of this topic rejects records), within 2h",
        ),
    ],
)
def test_coverage_says_where_and_for_how_long_a_key_is_unique(key, settings, said):
    assert [each.detail for each in promises(model(document(prop("id", **key), settings=settings)))] == [said]


def test_an_unknown_scope_is_an_error_that_names_the_known_ones():
    (finding,) = linted(document(prop("id", unique=True), settings={"uniqueScope": "cluster"})).findings
    assert "'cluster' is neither topic nor partition" in finding.message


def test_the_rule_reference_names_all_that_the_code_knows():
    page = (ROOT / "docs/reference/rules.md").read_text()
    names = [*OPTIONS, *STRING_FORMATS, *METRIC_DIMENSIONS, *Operator, *PASSING_SEVERITIES, *BUILT_IN_RULES]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_freshness_of_a_field_inside_an_array_is_only_written():
    scans = prop("scans", "array", items={"logicalType": "timestamp"})
    result = linted(document(scans, sla=[{"property": "freshness", "value": "1h", "element": "scans[]"}]))

    assert [each.code.name for each in result.findings] == ["NOT_ENFORCED"]
    assert "on a field inside an array" in result.contract.rules[-1].test.reason


@pytest.mark.parametrize(("api", "codes"), [("v3.0.2", []), ("v3.1.0", ["NONSTANDARD"])])
def test_rule_is_the_standards_own_key_until_metric_replaces_it(api, codes):
    field = prop("v", quality=[{"rule": "duplicateCount", "mustBe": 0}])

    assert [each.code.name for each in linted(document(field, apiVersion=api)).findings] == codes
