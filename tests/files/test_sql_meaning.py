"""SQL that DuckDB runs means what it would on a topic."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from gatekeeper.contract.model.rules import OnlyWritten
from tests.engine.rules.examples import EXAMPLES, SQL_FIELDS
from tests.files import samples
from tests.support.contracts import document, model, prop

pytestmark = pytest.mark.slow


def time_field(name, logical="timestamp", physical=None, zone=None):
    more = {"physicalType": physical} if physical else {}
    return prop(name, logical, **more, logicalTypeOptions={"defaultTimezone": zone} if zone else {})


FIELDS = (
    time_field("tokyo", physical="timestamp_ntz", zone="Asia/Tokyo"),
    time_field("paris", physical="timestamp_ntz", zone="Europe/Paris"),
    time_field("local", physical="timestamp_ntz"),
    time_field("utc", physical="timestamp_ntz", zone="UTC"),
    prop("s"),
    time_field("seen"),
    time_field("paid", physical="timestamp(6)", zone="Asia/Tokyo"),
    time_field("day", "date"),
    time_field("due", "date", zone="Pacific/Kiritimati"),
    time_field("clock", "time"),
    prop("box", "object", properties=[time_field("clock", "time"), time_field("at")]),
    prop("counts", "map", map={"key": {"logicalType": "string"}, "value": {"logicalType": "time"}}),
    prop("x", "number"),
)
INSTANTS = ("tokyo", "paris", "local", "seen", "paid", "day", "due")


def rows():
    now = datetime.now(UTC)
    earlier = (now - timedelta(hours=1)).astimezone(ZoneInfo("Asia/Tokyo")).replace(tzinfo=None)
    new_year = dict.fromkeys(("tokyo", "local", "paid", "utc"), "2030-01-01T08:00:00") | {"s": "a_b"}
    return [
        new_year | {"paris": "2030-01-01T00:00:00", "seen": "2029-12-31T23:30:00Z", "day": "2030-01-01"},
        {"tokyo": earlier.isoformat(), "due": now.astimezone(ZoneInfo("Pacific/Kiritimati")).date().isoformat()},
        {"paris": "2030-10-27T02:30:00", "seen": "2030-10-27T00:30:00Z", "clock": "24:00:00", "x": 0, "s": "é"},
        {"paris": "2030-03-31T02:30:00", "seen": "2030-03-31T01:30:00Z", "clock": "08:00:00", "x": 2, "s": "a b"},
        {"paris": "2150-07-01T12:00:00", "seen": "2150-07-01T10:00:00Z", "counts": {"a": "24:00:00"}},
        dict.fromkeys(INSTANTS, "infinity") | {"box": {"clock": "24:00:00", "at": "-infinity"}},
        dict.fromkeys(INSTANTS, "-infinity"),
    ]


# With how many of the rows each holds.
PREDICATES = {
    "tokyo < CURRENT_TIMESTAMP AND tokyo > now() - INTERVAL '2 hours'": 1,
    "tokyo < seen": 1,
    "tokyo = paris": 3,
    "tokyo = local": 3,
    "paris = seen": 5,
    "local > seen": 1,
    "utc > paid AND tokyo < utc": 1,
    "day = 'infinity' AND seen >= paid + INTERVAL '1 day' AND seen - INTERVAL '1 day' = day": 1,
    r"s LIKE 'a\_b'": 1,
    "s NOT LIKE '%[^a-z_]%'": 1,
    "s ILIKE '[A-C]_B'": 2,
    "s LIKE '[ab]%' OR s LIKE 'a.b'": 0,
    "s ~ '^[[:alpha:]]+$'": 1,
    "local = paid": 3,
    "tokyo < '2100-01-01' AND tokyo > '2000-01-01' AND seen - tokyo = INTERVAL '30 minutes'": 1,
    "COALESCE(tokyo, seen) < seen": 1,
    "CASE WHEN x IS NULL THEN tokyo ELSE seen END < seen": 1,
    "seen BETWEEN tokyo AND tokyo + INTERVAL '1 hour'": 3,
    "tokyo IN ('2029-12-31T23:00:00Z', '2000-01-01')": 1,
    "tokyo = '2030-01-01 08:00:00'": 1,
    "paid = '2030-01-01 08:00:00'": 1,
    "paid = TIMESTAMP '2030-01-01 08:00:00'": 1,
    "paid = '2030-01-01 08:00:00' AND seen = '2029-12-31 23:30:00'": 1,
    "CAST(paid AS DATE) = day": 3,
    "CAST(seen AS DATE) = day": 2,
    "CAST(tokyo AS DATE) = CAST(seen AS DATE)": 3,
    "day = '2030-01-01 10:00:00'": 0,
    "due = CURRENT_DATE": 1,
    "day = 'infinity' AND paid = day AND seen > '9999-01-01'": 1,
    "box.at = '-infinity'": 1,
    "clock = '24:00:00' OR box.clock = '24:00:00'": 2,
    "clock = '10:00:00+02:00'": 1,
    "cardinality(counts) = 1": 1,
    "1 / x > 0 OR 1 % x > 5": 1,
}


def counting(name, source, predicate, limit):
    return {"id": name, "query": f"SELECT COUNT(*) FROM {source} WHERE {predicate}", "mustBeLessThan": limit}


def test_a_predicate_counts_the_same_rows_in_duckdb_as_on_a_topic(check):
    rules = [
        counting(f"{engine} {number}", source, predicate, 99 + number)
        for number, predicate in enumerate(PREDICATES)
        for engine, source in (("topic", "{object}"), ("duckdb", "(SELECT * FROM {object})"))
    ]
    contract = document(*FIELDS, quality=rules)
    written = {rule.id for rule in model(contract).topics[0].rules if isinstance(rule.test, OnlyWritten)}

    result = check(contract, a_jsonl=samples.json_lines(rows()))

    assert written == {rule["id"] for rule in rules[1::2]}
    for engine in ("topic", "duckdb"):
        found = (result.rules[f"{engine} {number}"] for number in range(len(PREDICATES)))
        counts = [each["detail"] if each["value"] is None else each["value"] for each in found]
        assert dict(zip(PREDICATES, counts, strict=True)) == PREDICATES, engine


def test_zones_are_followed_through_aggregates_aliases_and_joins(check):
    queries = [
        "SELECT MAX(tokyo) < MAX(seen) FROM {object}",
        "WITH m AS (SELECT MAX(tokyo) AS newest, MAX(seen) AS seen FROM {object}) SELECT newest < seen FROM m",
        "SELECT COUNT(*) FROM {object} a JOIN {object} b ON a.tokyo = b.paid",
        "SELECT COUNT(*) FROM {object} WHERE paid IN (SELECT tokyo FROM {object})",
        "SELECT date_diff('minute', MAX(tokyo), MAX(seen)) = 30 FROM {object}",
        "SELECT epoch(MAX(seen)) - EXTRACT(EPOCH FROM MAX(tokyo)) = 1800 FROM {object}",
        "SELECT EXTRACT(HOUR FROM MAX(paid)) = 8 AND EXTRACT(HOUR FROM MAX(seen)) = 23 FROM {object}",
        "SELECT strftime(MAX(paid), '%H') = '08' AND dayname(MAX(paid)) = 'Tuesday' FROM {object}",
        "SELECT MAX(tokyo AT TIME ZONE 'Asia/Tokyo') = MAX(paid) FROM {object}",
        "SELECT COUNT(*) FROM (SELECT date_trunc('day', paid) AS d FROM {object} GROUP BY 1) WHERE d = '2030-01-01'",
    ]
    rules = [{"id": f"r{number}", "query": query, "mustBe": 1} for number, query in enumerate(queries)]

    result = check(document(*FIELDS, quality=rules), a_jsonl=samples.json_lines(rows()[:1]))

    assert [result.rules[each["id"]] for each in rules if result.status(each["id"]) != ("passed", 1)] == []


def test_the_sql_examples_of_topics_hold_in_duckdb(check):
    examples = {name: each for name, each in EXAMPLES.items() if each.field.get("properties") == SQL_FIELDS}
    rules, records = [], []
    for name, example in examples.items():
        source = f"FROM (SELECT * FROM {{object}} WHERE example = '{name}')"
        rules.append(
            {"id": name, "query": example.field["quality"][0]["query"].replace("FROM {object}", source), "mustBe": 0}
        )
        records += [{"example": name, "v": each} for each in (*example.passing, *example.failing)]
    contract = document(prop("example"), prop("v", "object", properties=SQL_FIELDS), quality=rules)

    result = check(contract, a_parquet=samples.parquet(samples.frame_of(model(contract).topics[0].record, records)))

    assert len(examples) > 20
    differing = {
        name: result.status(name) for name, each in examples.items() if result.status(name)[1] != len(each.failing)
    }
    # DuckDB's integers have 64 bits, so there it gives no verdict.
    assert differing == {"SQL no overflow": ("not run", None)}


def test_a_query_is_not_judged_on_part_of_another_objects_rows(check, put):
    contract = document(
        prop("n", "integer"), quality=[{"id": "r", "query": "SELECT MAX(t.n) FROM towns t", "mustBe": 1}]
    )
    contract["schema"].append({"name": "towns", "properties": [prop("n", "integer"), prop("m", "integer")]})

    def result(towns):
        return check(contract, "--object=parcels", f"--with=towns={put('t.csv', towns)}", a_csv="n\n1\n")

    assert (result("n,m\n1,x\n").code, result("n,m\n1,1\n2x,1\n").code) == (0, 1)


@pytest.mark.parametrize("quoted", ["{property}", "`{property}`", '"{property}"'])
def test_a_placeholder_is_the_column_in_any_dialect(check, quoted):
    rule = {"id": "r", "query": f"SELECT COUNT(DISTINCT {quoted}) FROM `{{object}}`", "mustBe": 2}

    assert check(document(prop("town", quality=[rule])), a_csv="town\na\nb\n").status("r") == ("passed", 2)
