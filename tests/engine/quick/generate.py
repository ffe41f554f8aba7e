"""Contracts with every kind of type and rule, and values at their edges."""

import copy
import math
from collections import OrderedDict
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal as D  # noqa: N817
from enum import Enum, IntEnum
from functools import cache
from types import MappingProxyType
from uuid import UUID
from zoneinfo import ZoneInfo

from tests.engine.rules.examples import COUNTS, EXAMPLES, MONEY, NOON, PAIR, STRINGS, Example, option, pattern, quality
from tests.support import protobuf
from tests.support.contracts import JSON_SERVERS, custom, document, linted, prop

FORMATS = ("avro", "json", "protobuf")


class Word(str, Enum):  # noqa: UP042 - It prints as its name, and equals its value.
    A = "a"


class Count(IntEnum):
    ONE = 1


_WIDTHS = [sign * 2**bits + step for bits in (7, 8, 24, 31, 32, 53, 63, 64) for sign in (1, -1) for step in (-1, 0)]
NUMBERS = [0, 1, -1, 2, 3, 5, 100, 10**38, 10**400, True, False, Count.ONE, *_WIDTHS]
NUMBERS += [0.0, -0.0, 0.1, 0.3, 0.5, 1.0, 1.5, 0.1 + 0.2, 0.10000000149011612, 0.100000001, 1 - 1e-9, 1e-46, 5e-324]
NUMBERS += [3.4e38, 3.5e38, 1e39, 1.7976931348623157e308, math.inf, -math.inf, math.nan]
NUMBERS += map(
    D, "0.00 -0.000 0.1 0.100 0.1000 0.1001 2 2.0 1E+2 1E-30 1E+30 99.99 99.995 100.00 NaN sNaN Infinity".split()
)
TEXTS = [
    "",
    " ",
    "a",
    "A",
    "ab",
    "abc",
    "ab\n",
    "\nab",
    "é",
    "e\u0301",
    "日本語",
    "😀😀",
    "ß",
    "İ",
    "\u212a",
    "\0",
    "N/A",
]
TEXTS += ["\ud800", "a\udc00", "\ud83d\ude00", "a" * 300, "é" * 300, "1", "YQ==", "NO", "{}", "NaN", Word.A]
TEXTS += ["__debezium_unavailable_value", "xn--a.com", "23:59:60Z", "12:00:60Z", str(UUID(int=10)), f"{UUID(int=1)}\n"]
_ZONES = [None, UTC, ZoneInfo("Europe/Paris"), timezone(timedelta(hours=-11)), timezone(timedelta(microseconds=500))]
_MOMENTS = [NOON + timedelta(microseconds=each) for each in (0, -1, 1, 999, 1000)]
_MOMENTS += [datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 999_500), datetime(2030, 1, 1)]  # noqa: DTZ001, DTZ901
TIMES = [each.replace(tzinfo=zone) for each in _MOMENTS for zone in _ZONES]
TIMES += [date.min, date.max, NOON.date(), time(), time.max, time(17, 30, 0, 999), time(23, tzinfo=_ZONES[3])]
TIMES += ["2030-01-01", "2030-01-01T12:00:00Z", "2030-01-01 13:00:00", "24:00:00", "infinity", "-infinity"]
TIMES += [86_400_000, 86_400_001, 1_893_499_200, 1_893_499_200_000, 1_893_499_199.9999]
OTHERS = [None, b"", b"ab", b"abc", bytearray(b"a"), UUID(int=1), [], [None], (), ["a", "a"], {}, {"a": None}, {1: 1}]
OTHERS += [{"a"}, object()]


def _plain(field, *passing):
    return Example(field, "", list(passing), [])


def _hinted(field, **hints):
    return field | {"customProperties": [{"property": name, "value": value} for name, value in hints.items()]}


def _unique(items, *passing):
    return option("array", "uniqueItems", True, list(passing), [], items=items)


def _counted(logical_type, unit, physical, limit, passing):
    field = prop("v", logical_type, physicalType=physical, logicalTypeOptions={"minimum": limit})
    return _plain(field | {"customProperties": custom(epochUnit=unit)}, passing)


_LOW = {"logicalTypeOptions": {"maximum": 1}}
_MISSING = {"metric": "missingValues", "mustBe": 0}
MORE = [
    *(_plain(prop("v", kind, physicalType=physical), value) for kind, physical, value in [
        ("string", None, "a"), ("string", "bytes", b"a"), ("boolean", None, True), ("integer", None, 1),
        ("integer", "bigint", 1), ("integer", "uint64", 1), ("number", "float", 0.5), ("number", None, 0.5),
        ("number", "decimal(50,2)", D(1)), ("number", "decimal(60,30)", D(1)), ("number", "decimal(38,0)", D(1)),
        ("date", None, NOON.date()), ("time", None, time(1)), ("time", "time-micros", time(1)),
        ("object", None, {"a": 1}), ("timestamp", "timestamp-micros", NOON), ("timestamp", "timestamp-nanos", NOON),
        ("timestamp", "timestamp_ntz", NOON.replace(tzinfo=None)),
    ]),
    _plain(prop("v", required=True), "a"),
    _plain(prop("v", "integer", required=True, logicalTypeOptions={"minimum": 1}), 1),
    option("number", "exclusiveMinimum", 0, [1.0], [], physicalType="float"),
    option("number", "exclusiveMaximum", 1, [0.5], [], physicalType="float"),
    option("number", "minimum", 1e-50, [1.0], [], physicalType="float"),
    option("number", "exclusiveMaximum", 1e39, [1.0], [], physicalType="float"),
    option("number", "multipleOf", 0.1, [0.5], [], physicalType="float"),
    option("number", "minimum", 0.1, [D(1)], [], physicalType="decimal(50,2)"),
    option("integer", "maximum", 2**70, [1], []),
    option("time", "maximum", "17:30:00+02:00", [time(10)], []),
    option("date", "minimum", "2030-01-01", ["2030-01-01"], [], options={"format": "yyyy-dd-MM"}),
    option("timestamp", "exclusiveMinimum", "2030-01-01T12:00:00.0005Z", [NOON + timedelta(days=1)], []),
    option("object", "maxProperties", 1, [{"a": "x"}], [], properties=PAIR),
    _counted("timestamp", "seconds", None, "2030-01-01T12:00:00Z", NOON),
    _counted("timestamp", "seconds", "double", "2030-01-01T12:00:00Z", NOON),
    _counted("date", "days", None, "2030-01-01", NOON.date()),
    pattern(r"^\p{L}{1,255}$", ["abc"], []),
    pattern(r"^\p{Lu}\p{Ll}*$", ["Abc"], []),
    pattern("(?i)^k|ss$", ["K"], []),
    pattern(r"^(?!\p{Lu})", ["a"], []),
    quality("number", _MISSING | {"arguments": {"missingValues": [0, 0.1]}}, [1.0], [], physicalType="float"),
    quality("number", _MISSING | {"arguments": {"missingValues": [0.1]}}, [D(1)], [], **MONEY),
    quality("string", _MISSING | {"arguments": {"missingValues": ["", "N/A"]}}, ["a"], []),
    quality("string", _MISSING | {"arguments": {"missingValues": ["ab"]}, "severity": "warning"}, ["a"], []),
    _unique({"logicalType": "number", "physicalType": "float"}, [0.1, 0.0, 1.0]),
    _unique({"logicalType": "number"}, [0.1, 0.0, 1.0]),
    _unique({"logicalType": "number", **MONEY}, [D("0.1"), D(2)]),
    _unique({"logicalType": "timestamp"}, [NOON, NOON + timedelta(days=1)]),
    _unique({"logicalType": "map", "map": COUNTS}, [{"a": 1, "b": 2}, {"b": 2, "a": 0}]),
    _unique({"logicalType": "object"}),
    _plain(_hinted(prop("v", "integer", **_LOW), avroDefault=5, avroAliases="old"), 1),
    _plain(_hinted(prop("v", "number", required=True, **_LOW, **MONEY), avroDefault="0.5"), D(1)),
    _plain(_hinted(prop("v", "array", items=STRINGS, logicalTypeOptions={"minItems": 1}), avroDefault="[]"), ["a"]),
    _plain(prop("v", physicalType="union<string,long>"), "a"),
    _plain(_hinted(prop("v", "object"), avroSchema='["null", "int", {"type": "array", "items": "int"}]')),
    _plain(prop("v", "object", properties=[prop("a"), prop("b", "integer", unique=True)]), {"a": "x"}),
]  # fmt: skip


def in_format(contract, format_):
    def number(holder):
        for key in ("items", "map", "value"):
            number(holder[key]) if key in holder else None
        for place, each in enumerate(holder.get("properties", ()), 1):
            each["customProperties"] = [*each.get("customProperties", ()), *protobuf.hints(Number=place)]
            number(each)

    contract = copy.deepcopy(contract)
    if format_ == "protobuf":
        number(contract["schema"][0])
    return contract | {"servers": {"avro": [], "json": JSON_SERVERS, "protobuf": protobuf.SERVERS}[format_]}


@cache
def subjects(format_):
    """Each example that the format can hold, with its contract. Every third one rejects unknown fields."""
    found = []
    for number, example in enumerate([*EXAMPLES.values(), *MORE]):
        if "SELECT" not in str(example.field):  # SQL has trials of its own.
            whole = document(example.field, settings={"unknownFields": "allow" if number % 3 else "reject"})
            found += [(example, it)] if (it := linted(in_format(whole, format_)).contract) else []
    return found


def records(example, random, count):
    """The example's own, then each of a few changed in one place."""
    own = [{"v": each} for each in (*example.passing, *example.failing)] or [{"v": None}]
    bare = [{"v": each} for each in _akin(own[0]["v"])]
    return [*own, {}, {"old": 1}, {"old": 2}, *bare, *(changed(random.choice(own), random) for _ in range(count))]


def _akin(value):
    if isinstance(value, date | time):
        return TIMES
    return NUMBERS if isinstance(value, int | float | D) else TEXTS if isinstance(value, str) else OTHERS


def changed(value, random):
    roll = random.random()
    if isinstance(value, dict) and value and roll < 0.95:
        key = random.choice(list(value))
        if roll < 0.75:
            return random.choice([dict, dict, OrderedDict, MappingProxyType])(
                value | {key: changed(value[key], random)}
            )
        rest = {name: each for name, each in value.items() if name != key}
        return random.choice([value, rest]) | {random.choice(["b", "extra", "\ud800", 1, Word.A]): value[key]}
    if isinstance(value, list) and value and roll < 0.9:
        return random.choice([list, tuple])([*value[roll < 0.3 :], changed(random.choice(value), random)])
    return random.choice(random.choice([_akin(value), _akin(value), NUMBERS, TEXTS, TIMES, OTHERS, [value]]))
