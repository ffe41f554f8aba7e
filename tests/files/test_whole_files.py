"""Rules that need all the rows, or another object's: keys, windows, SQL and references."""

from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.files.sql import queries
from gatekeeper.files.sql.process import answer, locked_down
from gatekeeper.governance.diff.contracts import diff
from tests.support.contracts import document, linted, model, prop

KEYED = prop("id", "integer", primaryKey=True)


def sql(name, query, **limit):
    return {"id": name, "type": "sql", "query": query, **(limit or {"mustBe": 0})}


def with_towns(contract):
    fields = [prop("code", id="code_id"), prop("country"), prop("people", "integer")]
    contract["schema"].append({"name": "Town", "id": "town_id", "physicalName": "towns", "properties": fields})
    return contract


def test_keys_are_unique_across_the_files_unless_it_is_a_changelog(check):
    data = {"a_csv": "id\n1\n2\n", "b_jsonl": '{"id": 2}'}

    (found,) = check(document(KEYED), **data).violations
    updates = check(document(KEYED, settings={"changelog": True}), **data)

    assert (found["file"], found["row"], found["message"]) == ("b.jsonl", 1, "must be unique, but repeats a.csv:3")
    assert (updates.code, updates.status("id.primaryKey")) == (0, ("not run", None))


def test_freshness_is_judged_against_the_clock_on_valid_rows_that_are_not_ahead_of_it(check):
    sla = [{"property": "freshness", "value": "1h", "element": "at"}, {"property": "frequency", "value": "1h"}]
    contract = document(KEYED, prop("at", "timestamp"), sla=sla)
    now, hour = now_ms(), 3_600_000

    stale = check(contract, a_csv=f"id,at\n1,{rfc3339(now - 2 * hour)}\n,{rfc3339(now)}\n2,{rfc3339(now + hour)}")
    fresh = check(contract, a_csv=f"id,at\n1,{rfc3339(now)}")

    assert stale.status("at.freshness") == ("failed", pytest.approx(7200, abs=600))
    assert (fresh.code, fresh.status("at.freshness")[0]) == (0, "passed")
    assert "Kafka timestamp" in fresh.rules["frequency"]["detail"]


def test_no_rows_fail_a_row_count_and_pass_a_percentage(check):
    nulls = {"id": "nulls", "metric": "nullValues", "mustBeBetween": [1, 5], "unit": "percent"}
    quality = [{"metric": "rowCount", "mustBeGreaterThan": 0}, sql("top", "SELECT MAX(n) FROM {object}")]

    result = check(document(prop("n", "integer", quality=[nulls]), quality=quality), a_csv="n\n", b_jsonl="")

    assert [result.status(each) for each in ("rowCount", "nulls", "top")] == [
        ("failed", 0),
        ("passed", 0),
        ("not run", None),
    ]
    assert result.code == 1


def test_any_read_only_sql_runs_with_its_thresholds(check, put):
    rules = [
        sql("distinct", "SELECT COUNT(DISTINCT town) FROM {object}", mustBe=2),
        sql("median", "SELECT quantile_cont(parcels.n, 0.5) FROM parcels", mustBeLessThan=2),
        sql("groups", "WITH g AS (SELECT town FROM Parcel GROUP BY 1 HAVING COUNT(*) > 1) SELECT COUNT(*) FROM g"),
        sql("join", "SELECT SUM(people) FROM {object} p JOIN towns t ON t.code = p.town", mustBe=14),
        sql("percent", "SELECT COUNT(*) FROM {object} WHERE sqrt(n) > 2", mustBe=25, unit="percent"),
        sql("secret", "SELECT median(pin) FROM {object}", mustBeGreaterThan=0),
        sql("quotes secret", "SELECT median(('x' || pin)::INT) FROM {object}"),
        sql("typo", 'SELECT COUNT(DISTINCT "twon") FROM {object}', mustBe=1),
        sql("many", "SELECT n FROM {object}"),
        sql("elsewhere", "SELECT COUNT(*) FROM other"),
    ]
    fields = [prop("town"), prop("n", "integer"), prop("pin", "integer", classification="restricted")]
    towns = put("towns.csv", "code,people\na,7\n")
    data = "town,n,pin\na,1,4711\na,2,4711\nb,9,4711\n,bad,4711"

    result = check(with_towns(document(*fields, quality=rules)), "--object=parcel", f"--with=Town={towns}", a_csv=data)

    assert [result.status(each["id"]) for each in rules] == [
        ("passed", 2),
        ("failed", 2),
        ("failed", 1),
        ("passed", 14),
        ("passed", 25),
        ("passed", None),
        *[("not run", None)] * 4,
    ]
    assert "4711" not in result.out + result.err


REACHING = [
    "SELECT COUNT(*) FROM read_csv('own.csv')",
    "SELECT COUNT(*) FROM 'own.csv'",
    "SELECT (SELECT COUNT(*) FROM glob('*'))",
    "COPY (SELECT 1) TO 'written.csv'",
    "SELECT 1; COPY (SELECT 1) TO 'written.csv'",
    "ATTACH 'written.csv'",
    "SET enable_external_access = true",
    "DELETE FROM parcels",
]


def test_sql_that_reaches_beyond_the_objects_is_refused_twice_over(check, put):
    put("own.csv", "n\n1\n")
    rules = [sql(f"r{number}", query, mustBeGreaterOrEqualTo=0) for number, query in enumerate(REACHING)]

    result = check(document(prop("n", "integer"), quality=rules), a_csv="n\n1\n")

    assert {result.status(each["id"]) for each in rules} == {("not run", None)}
    with locked_down({"parcels": pl.DataFrame({"n": [1]})}) as connection:
        assert [query for query in REACHING if "fault" not in answer(connection, [query])] == []
        assert answer(connection, ["SELECT COUNT(*) FROM parcels"]) == {"number": "1"}
    assert not Path("written.csv").exists()


@pytest.mark.slow
def test_an_endless_query_is_stopped_and_the_next_still_runs(check, monkeypatch):
    monkeypatch.setattr(queries, "LIMIT_SECONDS", 1)
    endless = "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i FROM r) SELECT COUNT(*) FROM r"
    rules = [sql("endless", endless), sql("next", "SELECT COUNT(DISTINCT id) - 1 FROM {object}")]

    result = check(document(KEYED, quality=rules), a_csv="id\n1\n")

    assert result.rules["endless"]["detail"] == "the query was stopped after 1 s"
    assert result.status("next") == ("passed", 0)


def integrity(name, **rule):
    return {"id": name, "rule": "referentialIntegrity", **rule}


def test_references_are_looked_up_in_the_other_objects_file(check, put):
    stop = {"logicalType": "object", "properties": [prop("town", relationships=[{"to": "towns.code"}])]}
    rules = [
        integrity("short", mustBe="Town.code", severity="warning"),
        integrity("few", arguments={"to": "towns.code"}, mustBeLessThan=50, unit="percent"),
    ]
    contract = with_towns(
        document(
            KEYED,
            prop("town", relationships=[{"to": "schema/town_id/properties/code_id"}], quality=rules),
            prop("land"),
            prop("stops", "array", items=stop),
            prop("part_of", "integer", relationships=[{"to": "parcels.id"}]),
            prop("van", "integer", relationships=[{"to": "fleet.yaml#/schema/vans/properties/id"}]),
        )
    )
    contract["schema"][0]["relationships"] = [
        {"from": ["parcels.town", "parcels.land"], "to": ["towns.code", "towns.country"]}
    ]
    lines = """{"id": 1, "town": "a", "land": "NO", "stops": [{"town": "b"}], "van": 7}
        {"id": 2, "town": "a", "land": "SE", "part_of": 1}
        {"id": 3, "town": "x", "stops": [{"town": "a"}, {"town": "y"}, {}]}
        {"id": 4, "part_of": 9, "van": 8}"""
    others = ["--with", "towns=" + put("t.csv", "code,country\na,NO\nb,SE"), "--with", "vans=" + put("v.csv", "id\n7")]

    result = check(contract, "--object", "parcels", *others, a_jsonl=lines)
    alone = check(contract, "--object=parcels", "--with=vans=" + put("v.jsonl", '{"ID": 7}'), a_jsonl=lines)

    assert result.found == [
        (2, "relationship", "town,land"),
        (3, "short", "town"),
        (3, "stops[].town.relationship", "stops[].town"),
        (3, "town.relationship", "town"),
        (4, "part_of.relationship", "part_of"),
        (4, "van.relationship", "van"),
    ]
    assert (result.status("few"), result.document["rejected"]) == (("passed", 25), 3)
    assert alone.found == [(4, "part_of.relationship", "part_of")]
    assert "--with towns=FILE" in alone.rules["relationship"]["detail"]


def test_what_only_check_reads_is_no_error_and_no_change_in_a_contract():
    rules = [sql("q", "SELECT COUNT(DISTINCT v) FROM {object}", mustBe="${UNSET}")]
    contract = document(prop("v", relationships=[{"to": "${UNSET}.id"}]), quality=rules)

    assert [each.severity for each in linted(contract).findings] == ["warning", "warning"]
    assert not diff(model(contract), model(contract, UNSET="1"))


REPORTED = document(
    prop("n", "integer", logicalTypeOptions={"minimum": 0}, required=True),
    prop("s", quality=[{"id": "mild", "rule": "regex", "mustBe": "^a", "severity": "warning"}]),
    prop("pin", "integer", classification="restricted"),
    sla=[{"property": "retention", "value": "1y"}],
)


def test_text_is_bounded_inert_and_keeps_secrets(cli, put):
    result = cli(
        "check", put("c.yaml", REPORTED), put("a.csv", "n,s,pin\n1,\x1b[2J,hunter2\n" + "-1,a,1\n" * 99), "--examples=2"
    )

    assert result.code == 1
    assert result.out.splitlines() == [
        "failed schema (pin): 1 row",
        "  a.csv:2: pin: must be an integer that fits in 32 bits",
        "failed n.minimum: 99 rows",
        "  a.csv:3: n: must be at least 0, found -1",
        "  a.csv:4: n: must be at least 0, found -1",
        "  and 97 more",
        "warned mild: 1 row",
        r"  a.csv:2: s: must match ^a, found '\x1b[2J'",
        "not run sla.retention: it is about a topic, and not about its rows",
        "parcels 1.0.0: 100 rows, 100 rejected. Rules: 2 passed, 2 failed, 1 warned, 1 not run",
    ]


def test_junit_fails_on_violations_passes_warnings_and_skips_what_was_not_run(cli, put):
    arguments = "check", put("c.yaml", REPORTED), "a.csv", "--format=junit"
    put("a.csv", "n,s\n1,<\x00é\n")
    assert cli(*arguments).code == 0
    put("a.csv", "n,s\n-1,<\x00é\n")

    root = ElementTree.fromstring(cli(*arguments).raw)

    assert {case.get("name"): [each.tag for each in case] for case in root.iter("testcase") if len(case)} == {
        "n.minimum": ["failure"],
        "mild": ["system-out"],
        "sla.retention": ["skipped"],
    }
    assert [root.get(each) for each in ("tests", "failures", "skipped")] == ["6", "1", "1"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "--object with one of parcels, towns"),
        (("--object=parcels", "--with=nobody=a.csv"), "no object 'nobody'"),
        (("--object=parcels", "absent.csv"), "can't read absent.csv"),
        (("--object=parcels", "--encoding=hex"), "not an encoding"),
    ],
)
def test_wrong_usage_says_what_to_change(check, arguments, words):
    result = check(with_towns(document(KEYED)), *arguments, a_csv="id\n1")

    assert (result.code, words in result.err) == (2, True)


def test_another_objects_files_add_up_in_any_spelling_and_must_be_readable(check, put):
    contract = document(prop("van", relationships=[{"to": "vans.id"}]))
    both = ["--with", "vans=" + put("b.csv", "id\na\n"), "--with", "VANS=" + put("c.csv", "id\nb\n")]

    assert check(contract, *both, a_csv="van\na\nb\nc\n").found == [(4, "van.relationship", "van")]
    assert check(contract, "--with", f"vans={put('b.avro', 'x')}", a_csv="van\na\n").code == 2


@pytest.mark.parametrize(
    ("typed", "digits", "reference", "query"),
    [
        ("decimal(64,0)", 30, "failed", "passed"),
        ("decimal(64,0)", 45, "not run", "not run"),
        ("decimal(64,20)", 1, "not run", "not run"),
    ],
)
def test_sql_and_references_never_take_two_wide_decimals_for_one(check, put, typed, digits, reference, query):
    number = prop("v", "number", physicalType=typed)
    distinct = sql("distinct", "SELECT COUNT(DISTINCT v) FROM parcels", mustBe=2)
    contract = document(number | {"relationships": [{"to": "vans.v"}]}, quality=[distinct])
    contract["schema"].append({"name": "vans", "properties": [number]})
    vans = put("vans.csv", f"v\n{10**digits}\n")

    result = check(contract, "--object=parcels", f"--with=vans={vans}", a_csv=f"v\n{10**digits}\n{2 * 10**digits}\n")

    assert [result.status(rule)[0] for rule in ("v.relationship", "distinct")] == [reference, query]


def test_a_fault_of_a_whole_file_is_not_called_one_row(cli, put):
    contract = put("c.yaml", document(prop("a"), prop("b", required=True)))

    assert "failed schema (b)\n" in cli("check", contract, put("a.csv", "a\n1\n2\n"), "--examples", "0").out
