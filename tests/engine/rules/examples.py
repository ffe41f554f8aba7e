"""Every kind of record rule, with values that pass and values that fail."""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal as D  # noqa: N817
from typing import NamedTuple

from gatekeeper.formats.avro.schema.compiler import avro_schema
from tests.support.contracts import document, model, prop

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
UUID = "123e4567-e89b-12d3-a456-426614174000"


class Example(NamedTuple):
    field: dict
    rule: str
    passing: list
    failing: list


def option(logical_type, name, value, passing, failing, **more):
    options = more.pop("options", {}) | {name: value}
    return Example(prop("v", logical_type, logicalTypeOptions=options, **more), f"v.{name}", passing, failing)


def quality(logical_type, rule, passing, failing, **more):
    return Example(prop("v", logical_type, quality=[{"id": "r", **rule}], **more), "r", passing, failing)


def string_format(name, passing, failing):
    return option("string", "format", name, passing, failing)


def pattern(regex, passing, failing):
    return option("string", "pattern", regex, passing, failing)


SQL_FIELDS = [
    prop("n", "integer"),
    prop("m", "integer", physicalType="bigint"),
    prop("price", "number", physicalType="decimal(10,2)"),
    prop("rate", "number", physicalType="decimal(5,3)"),
    prop("x", "number"),
    prop("f", "number", physicalType="float"),
    prop("s"),
    prop("b", "boolean"),
    prop("t", "timestamp"),
    prop("u", "timestamp", physicalType="timestamp-micros"),
    prop("d", "date"),
    prop("c", "time"),
    prop("tags", "array", items={"logicalType": "string"}),
]


def sql(where, passing, failing):
    rule = {"type": "sql", "query": f"SELECT COUNT(*) FROM {{object}} WHERE {where}", "mustBe": 0}
    return quality("object", rule, passing, failing, properties=SQL_FIELDS)


STRINGS = {"logicalType": "string"}
COUNTS = {"key": {"logicalType": "string"}, "value": {"logicalType": "integer"}}
PAIR = [prop("a"), prop("b", "integer")]
MONEY = {"physicalType": "decimal(22,3)"}

EXAMPLES = {
    "required": Example(
        prop("v", "object", properties=[prop("a", required=True)]), "v.a.required", [{"a": ""}], [{"a": None}]
    ),
    "required items": Example(prop("v", "array", items=STRINGS), "v[].required", [["a"], []], [["a", None]]),
    "required option": Example(
        prop("v", "object", properties=PAIR, logicalTypeOptions={"required": ["a"]}),
        "v.a.required",
        [{"a": "x"}],
        [{"b": 1}],
    ),
    "enum": Example(prop("v", enum=[{"value": "NO"}, {"value": "SE"}]), "v.enum", ["NO"], ["no", ""]),
    "Avro enum": Example(prop("v", physicalType="enum", enum=[{"value": "A"}]), "v.enum", ["A"], ["B"]),
    "integer enum": Example(prop("v", "integer", enum=[{"value": 1}, {"value": "3"}]), "v.enum", [1, 3], [2]),
    "decimal enum": Example(prop("v", "number", enum=[{"value": 0.1}], **MONEY), "v.enum", [D("0.100")], [D("0.101")]),
    "float enum": Example(
        prop("v", "number", physicalType="float", enum=[{"value": 0.1}]), "v.enum", [0.1], [0.2, math.nan]
    ),
    "boolean enum": Example(prop("v", "boolean", enum=[{"value": True}]), "v.enum", [True], [False]),
    "date enum": Example(
        prop("v", "date", enum=[{"value": "2030-01-01"}]), "v.enum", [NOON.date()], [date(2030, 1, 2)]
    ),
    "uuid": Example(
        prop("v", physicalType="uuid"), "v.uuid", [UUID, UUID.upper()], ["nope", UUID.replace("-", ""), UUID + "\n"]
    ),
    "varchar": Example(prop("v", physicalType="varchar(3)"), "v.maxLength", ["é日😀"], ["abcd"]),
    "precision": Example(
        prop("v", "number", physicalType="decimal(4,2)"),
        "v.precision",
        [D("99.99"), D("-99.99")],
        [D("100.00"), D("-100.00")],
    ),
    "minLength": option("string", "minLength", 2, ["é日"], ["😀"]),
    "maxLength of bytes": option("string", "maxLength", 2, [b"ab"], [b"abc"], physicalType="bytes"),
    "minimum": option("integer", "minimum", 0.5, [1], [0]),
    "maximum": option("integer", "maximum", 2**62, [2**62], [2**62 + 1], physicalType="long"),
    "exclusiveMinimum": option("integer", "exclusiveMinimum", 0, [1], [0]),
    "exclusiveMaximum": option("number", "exclusiveMaximum", 1, [0.999, -math.inf], [1.0, math.nan]),
    "exclusive flag": option("integer", "minimum", 0, [1], [0], options={"exclusiveMinimum": True}),
    "NaN": option("number", "minimum", 0, [0.0, math.inf], [math.nan, -1e-300]),
    "float bound": option("number", "maximum", 0.1, [0.1], [0.1000001], physicalType="float"),
    "decimal bound": option(
        "number",
        "maximum",
        "1234567890123456789.0015",
        [D("1234567890123456789.001")],
        [D("1234567890123456789.002")],
        **MONEY,
    ),
    "date bound": option("date", "exclusiveMinimum", "2030-01-01", [date(2030, 1, 2)], [NOON.date(), date(1, 1, 1)]),
    "time bound": option("time", "maximum", "17:30:00", [time(17, 30)], [time(17, 30, 0, 1000)]),
    "timestamp bound": option(
        "timestamp", "minimum", "2030-01-01T13:00:00+01:00", [NOON], [NOON - timedelta(milliseconds=1)]
    ),
    "zoned bound": option(
        "timestamp",
        "minimum",
        "2030-01-01 13:00",
        [NOON],
        [NOON - timedelta(seconds=1)],
        options={"defaultTimezone": "Europe/Paris"},
    ),
    "multipleOf": option("integer", "multipleOf", 5, [0, -10], [7, -7]),
    "decimal multipleOf": option("number", "multipleOf", 0.05, [D("1.150")], [D("1.151")], **MONEY),
    "double multipleOf": option("number", "multipleOf", 0.1, [0.3, 0.0, 1e6 + 0.7], [0.35, math.nan, math.inf]),
    "integer format": option("integer", "format", "u8", [0, 255], [-1, 256]),
    "minItems": option("array", "minItems", 1, [["a"]], [[]], items=STRINGS),
    "maxItems": option("array", "maxItems", 1, [["a"]], [["a", "b"]], items=STRINGS),
    "uniqueItems": option("array", "uniqueItems", True, [[], ["a", "b"]], [["a", "b", "a"]], items=STRINGS),
    "unique objects": option(
        "array",
        "uniqueItems",
        True,
        [[{"a": "x", "b": 1}, {"a": "x", "b": 2}]],
        [[{"a": "x"}, {"a": "x"}]],
        items={"logicalType": "object", "properties": PAIR},
    ),
    "dimensions": option("vector", "dimensions", 2, [[1.0, 2.0]], [[1.0], [1.0, 2.0, 3.0]]),
    "minProperties": option("object", "minProperties", 1, [{"b": 0}], [{}], properties=PAIR),
    "maxProperties": option("map", "maxProperties", 1, [{"a": 1}], [{"a": 1, "b": 2}], map=COUNTS),
    "map value": Example(
        prop("v", "map", map=COUNTS | {"value": {"logicalType": "integer", "logicalTypeOptions": {"minimum": 0}}}),
        "v{}.minimum",
        [{}, {"a": 0}],
        [{"a": 1, "b": -1}],
    ),
    "map key": Example(
        prop("v", "map", map=COUNTS | {"key": {"logicalType": "string", "logicalTypeOptions": {"maxLength": 2}}}),
        "v{key}.maxLength",
        [{"ab": 0}],
        [{"abc": 1}],
    ),
    "arrays of arrays": Example(
        prop(
            "v",
            "array",
            items={"logicalType": "array", "items": {"logicalType": "integer", "logicalTypeOptions": {"maximum": 9}}},
        ),
        "v[][].maximum",
        [[[], [9]]],
        [[[1], [2, 10]]],
    ),
    "email": string_format("email", ["a.b+c@example.co.uk"], ["a..b@example.com", "a b@example.com", "@example.com"]),
    "uri": string_format("uri", ["https://example.com/a?b#c", "urn:x:y"], ["example.com", "http://a b"]),
    "url": string_format("url", ["https://example.com"], ["urn:x:y"]),
    "hostname": string_format("hostname", ["a-1.example.com"], ["-a.com", "a..b"]),
    "ipv4": string_format("ipv4", ["192.0.2.255"], ["192.0.2.256", "1.2.3", "01.2.3.4"]),
    "ipv6": string_format(
        "ipv6",
        ["::", "2001:db8::1", "::ffff:192.0.2.1", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::"],
        ["1::2::3", "1:2:3:4:5:6:7", ":::"],
    ),
    "date": string_format("date", ["2028-02-29", "2000-02-29"], ["2100-02-29", "2030-04-31"]),
    "time": string_format("time", ["23:59:59Z", "01:02:03.5+01:00"], ["24:00:00Z", "23:59:59"]),
    "date-time": string_format("date-time", ["2030-01-01T00:00:00Z"], ["2030-01-01"]),
    "byte": string_format("byte", ["", "YQ=="], ["YQ="]),
    "unanchored": pattern("b+", ["abc"], ["ac"]),
    "ASCII classes": pattern(r"^\d\w\b", ["1aé"], ["٣a", "1é"]),
    "end of text": pattern("^a.$", ["ab", "a😀"], ["ab\n", "a\r"]),
    "literal braces": pattern(r"^a{,2}\/[[&&~-]\u00e9[^]$", ["a{,2}/&é\n"], ["aa/&éx"]),
    "class escapes": pattern(r"^[\w-.][^\W\d][\S]$", ["-a!"], ["-1!", "-a "]),
    "look-ahead": pattern(r"^(?=.*\d)(?!.*x)(?<all>.{3,})$", ["ab1"], ["abc", "ax1", "a1"]),
    "no backtracking": pattern("^(a+)+$", ["a" * 5000], ["a" * 5000 + "!"]),
    "nullValues": Example(
        prop(
            "v",
            "object",
            properties=[
                prop("a", quality=[{"id": "r", "metric": "nullValues", "mustBeLessOrEqualTo": 0, "unit": "percent"}])
            ],
        ),
        "r",
        [{"a": "x"}],
        [{}],
    ),
    "missingValues": Example(
        prop(
            "v",
            "object",
            properties=[
                prop(
                    "a",
                    "integer",
                    quality=[
                        {
                            "id": "r",
                            "metric": "missingValues",
                            "arguments": {"missingValues": [-1, "N/A"]},
                            "mustBeLessThan": 1,
                        }
                    ],
                )
            ],
        ),
        "r",
        [{"a": 0}],
        [{}, {"a": -1}],
    ),
    "invalidValues": quality(
        "string",
        {"metric": "invalidValues", "arguments": {"validValues": ["ab", "cd", None], "pattern": "a|e"}, "mustBe": 0},
        ["ab"],
        ["cd", "ef"],
    ),
    "shorthand list": quality("string", {"rule": "validValues", "mustBe": "['a', 'b, c']"}, ["b, c"], ["b"]),
    "shorthand validValues": quality("string", {"rule": "validValues", "validValues": ["a"]}, ["a"], ["b"]),
    "shorthand regex": quality("string", {"rule": "regex", "mustBe": r"'^\d+$'"}, ["12"], ["'12'"]),
    "shorthand between": quality("integer", {"rule": "between", "mustBe": "[0, 100]"}, [0, 100], [-1, 101]),
    "SQL across fields": sql("v.n > v.m", [{"n": 1, "m": 1}, {"n": 1}], [{"n": 2, "m": 1}]),
    "SQL logic": sql(
        "v.b AND (v.s IS NULL OR NOT v.n <> 3)",
        [{"b": False}, {"b": True, "s": "", "n": 2}],
        [{"b": True}, {"b": True, "s": "", "n": 3}],
    ),
    "SQL is not null": sql("v.s IS NOT NULL AND v.b IS NOT TRUE", [{}, {"s": "", "b": True}], [{"s": ""}]),
    "SQL distinct": sql("v.n IS DISTINCT FROM v.m", [{}, {"n": 1, "m": 1}], [{"n": 1}]),
    "SQL in": sql("v.s NOT IN ('a', 'b') OR v.n IN (1, 2.5)", [{"s": "a", "n": 2}], [{"s": "c"}, {"n": 1}]),
    "SQL between": sql("v.x NOT BETWEEN -1 AND 1.5", [{"x": -1.0}, {"x": 1.5}], [{"x": 1.6}, {"x": math.nan}]),
    "SQL float": sql("v.f > 0.1", [{"f": 0.1}], [{"f": 0.11}]),
    "SQL like": sql("v.s NOT LIKE 'a_.%' AND v.s NOT ILIKE 'Z'", [{"s": "ab.\nc"}, {"s": "z"}], [{"s": "abc"}]),
    "SQL regex": sql("v.s ~ '[0-9]' OR regexp_like(v.s, '^x')", [{"s": "ax"}], [{"s": "a1b"}, {"s": "xa"}]),
    "SQL exact product": sql(
        "v.price * v.rate <> 0.15625",
        [{"price": D("1.25"), "rate": D("0.125")}],
        [{"price": D("1.25"), "rate": D("0.126")}],
    ),
    "SQL exact sum": sql(
        "v.price + v.rate - v.n != 0.3",
        [{"price": D("1.10"), "rate": D("0.200"), "n": 1}],
        [{"price": D("1.10"), "rate": D("0.201"), "n": 1}],
    ),
    "SQL no overflow": sql("v.m * v.m < 0 OR abs(-v.n) = 7", [{"m": 2**62}], [{"n": 7}]),
    "SQL division": sql("v.n / v.m > 0.4", [{"n": 1, "m": 3}, {"n": 1, "m": 0}], [{"n": 1, "m": 2}]),
    "SQL remainder": sql("v.n % v.m = -1", [{"n": 2, "m": -3}, {"n": 1, "m": 0}], [{"n": -4, "m": 3}]),
    "SQL round": sql(
        "round(v.rate, 2) <> v.price OR round(v.x) = 3",
        [{"rate": D("-0.125"), "price": D("-0.13")}],
        [{"rate": D("0.124"), "price": D("0.13")}, {"x": 2.5}],
    ),
    "SQL text": sql(
        "length(trim(v.s)) = 0 OR upper(v.s) || '!' = 'A!' OR lower(v.s) = 'b'",
        [{"s": "c"}],
        [{"s": "  "}, {"s": "a"}, {"s": "B"}],
    ),
    "SQL size": sql("cardinality(v.tags) > v.n", [{"tags": ["a"], "n": 1}], [{"tags": ["a"], "n": 0}]),
    "SQL coalesce": sql("coalesce(v.price, v.n, 0) > 1.5", [{}, {"n": 1}], [{"n": 2}, {"price": D("1.51"), "n": 0}]),
    "SQL case": sql(
        "v.n > CASE v.s WHEN 'a' THEN 1 WHEN 'b' THEN 2.5 END", [{"s": "b", "n": 2}, {"n": 9}], [{"s": "a", "n": 2}]
    ),
    "SQL time units": sql("v.u < v.t", [{"t": NOON, "u": NOON}], [{"t": NOON, "u": NOON - timedelta(microseconds=1)}]),
    "SQL interval": sql(
        "v.u - v.t > INTERVAL '2 hours' OR v.t + INTERVAL '1' DAY < v.d",
        [{"t": NOON, "u": NOON + timedelta(hours=2), "d": date(2030, 1, 2)}],
        [{"t": NOON, "u": NOON + timedelta(hours=3)}, {"t": NOON, "d": date(2030, 1, 3)}],
    ),
    "SQL dates": sql(
        "CAST(v.t AS DATE) <> v.d OR v.d < DATE '2000-01-01' OR v.c > '18:00'",
        [{"t": NOON, "d": NOON.date(), "c": time(18)}],
        [{"t": NOON, "d": date(2030, 1, 2)}, {"d": date(1999, 1, 1)}, {"c": time(18, 1)}],
    ),
    "SQL clock": sql(
        "v.t > CURRENT_TIMESTAMP OR v.d > CURRENT_DATE",
        [{"t": NOON.replace(year=2020)}],
        [{"t": NOON.replace(year=2999)}, {"d": date(2999, 1, 1)}],
    ),
    "SQL placeholders": quality(
        "integer",
        {
            "type": "sql",
            "query": "select count(1) as bad from ${model} o where o.${property} < 0; -- none",
            "mustBe": 0,
        },
        [0],
        [-1],
    ),
}


def lenient(schema):
    """A producer's own schema, which can carry what the contract forbids: nulls, long decimals, any string."""
    if isinstance(schema, list):
        return ["null", *(_widened(branch) for branch in schema if branch != "null")]
    return ["null", _widened(schema)]


def _widened(schema):
    if isinstance(schema, str):
        return schema
    if schema["type"] == "enum" or schema.get("logicalType") == "uuid":
        return "string"
    if schema["type"] == "record":
        return schema | {
            "fields": [each | {"type": lenient(each["type"]), "default": None} for each in schema["fields"]]
        }
    widened = {key: lenient(schema[key]) for key in ("items", "values") if key in schema}
    return schema | widened | ({"precision": 30} if "precision" in schema else {})


def contract_and_writer(example, topic="parcels"):
    contract = document(example.field, topic=topic)
    return contract, _widened(avro_schema(model(contract).topics[0]))
