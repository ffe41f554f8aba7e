"""A format means what its RFC says, and a pattern what its author meant, or it is reported as only written."""

import json
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.contract.values.patterns import translate
from gatekeeper.engine.rules.patterns import matches
from tests.support.contracts import JSON_SERVERS, document, linted, prop
from tests.support.simulation import Simulation

LABEL = "a" * 63
FORMATS = {
    "email": (
        ["o'neil+x@mail.test", "root@depot", '"a b@c"@mail.test', r'"a\"b"@mail.test', "a@[192.0.2.1]", "a@[IPv6:::1]"],
        [
            *("a..b@mail.test", ".a@mail.test", "a.@mail.test", "a@mail..test", "a@-mail.test", "a@mail-.test"),
            *("a@mail.test.", "a@mail_x.test", "a@[192.0.2.256]", "a(b)@mail.test", "a,b@mail.test", "é@mail.test"),
            *("Ann <a@mail.test>", "a@mail.test\n", '"a"b"@mail.test'),
        ],
    ),
    "idn-email": (["é@münchen.test"], ["é..a@münchen.test", "é"]),
    "uri": (
        ["http://u:p@[2001:db8::7]:80/a%20b?c=/?#d", "mailto:a@mail.test", "file:///a", "x:", "http://[v1.a]/"],
        [
            *("http://a.test/%zz", "http://a.test/%4", "http://a.test/é", "http://a.test/{b}", "http://a.test/a|b"),
            *("http://a.test:x/", "http://a.test/#a#b", "http://[::1", "http://a.test/[b]", "//a.test", "1x://a"),
        ],
    ),
    "url": (["https://a.test?b", "file:///a"], ["https://", "https:///a", "https://a.test/%zz", "mailto:a@mail.test"]),
    "uri-reference": (["", "../a?b#c", "//a.test", "a/b:c"], ["1a:b", "a b", "é"]),
    "iri": (["http://é.test/é?é#é"], ["/é", "http://é.test/\\"]),
    "iri-reference": (["/é"], ["é é"]),
    "uri-template": (["/parcels/{id}{?page,size:3}"], ["/parcels/{id", "{a b}"]),
    "hostname": (
        ["depot", "1a.test", "ab--c.test", "xn--mnchen-3ya.test", f"{LABEL}.{LABEL}.{LABEL}.{LABEL[:61]}"],
        ["", "a.test.", "a_b.test", "münchen.test", "xn--0.test", f"{LABEL}a", f"{LABEL}.{LABEL}.{LABEL}.{LABEL[:62]}"],
    ),
    "idn-hostname": (["münchen.test"], ["-ü.test", "ü..test", "\u0301a.test"]),
    "time": (["09:30:00z", "23:59:60Z", "00:59:60.5+01:00"], ["09:30:00", "09:30:60Z", "23:59:60-01:00"]),
    "date-time": (
        ["2016-12-31t18:59:60-05:00"],
        ["2030-01-31T09:30:00", "2030-01-31 09:30:00Z", "2016-12-31T12:00:60Z"],
    ),
    "duration": (["P1Y2M3DT4H5M6S", "PT5M", "P2W"], ["P", "PT", "P1H", "P1Y2W", "5m"]),
    "json-pointer": (["", "/a~1b/0"], ["a", "/a~2"]),
    "relative-json-pointer": (["0#", "2/a"], ["01", "/a"]),
}
PATTERNS = [
    (r"^\p{L}{1,255}$", ["Zürich", "é" * 255], ["Zone 9", "", "é" * 256]),
    (r"^\p{Lu}[\p{L} ]{2,4000}\.$", ["Été ici."], ["Ét.", "été ici."]),
    (r"^.{1,65535}$", ["é" * 65535], ["a" * 65536, "a\nb"]),
    (r"^\p{L}{1,64}@[\p{L}\p{N}é.]{1,255}$", ["Ωя@٣é.中"], ["Ω٣@a", "a" * 65 + "@a", "a@a€"]),
    (r"(?i)^(\p{Lu}{1,255} ?){1,3}é$", ["ωΩ ÉÉ"], ["中É", "a b c dé"]),
    (r"^[[:alpha:]_][[:alnum:]]{1,255}[^[:space:][:punct:]]$", ["é٣x", "_ab"], ["1ab", "ab!", "a]"]),
    (r"^\pL\p{Alnum}\x{E9}\011$", ["é1é\t"], ["pL1é\t"]),
    (r"^\d{3}+-a?+$", ["123-a"], ["123456-a", "123-aa"]),
    (r"(?s)^a.b$", ["a\nb"], ["ab"]),
    (r"^(?s:.).$", ["\na"], ["a\n"]),
    (r"/^(?=.*\d)[a-z\d]+$/i", ["Ab1"], ["Abc", "a-1"]),
    (r"^[[:^digit:]][\101-\132]$", ["aA"], ["1A", "a1"]),
    (r"(?s)^a.{1,65535}$", ["a" + "\n" * 65535], ["a", "a" * 65537]),
    (r"/a/", ["x/a/y"], ["a"]),
]


def rejected(contract, values):
    assert linted(contract).findings == []
    broken = Simulation(contract).broken(*(json.dumps({"v": each}).encode() for each in values))
    return [value for value, rules in zip(values, broken, strict=True) if rules]


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_means_what_its_rfc_says(name):
    passing, failing = FORMATS[name]
    contract = document(prop("v", logicalTypeOptions={"format": name}), servers=JSON_SERVERS)

    assert rejected(contract, [None, *passing, *failing]) == failing


def test_a_format_is_tested_as_far_inside_an_array():
    items = {"logicalType": "string", "logicalTypeOptions": {"format": "hostname"}}

    found = rejected(document(prop("v", "array", items=items), servers=JSON_SERVERS), [[], ["a"], ["a", "xn--0"]])

    assert found == [["a", "xn--0"]]


@pytest.mark.parametrize(("pattern", "passing", "failing"), PATTERNS, ids=[each[0] for each in PATTERNS])
def test_a_pattern_means_what_it_says(pattern, passing, failing):
    contract = document(prop("v", logicalTypeOptions={"pattern": pattern}), servers=JSON_SERVERS)

    assert rejected(contract, [None, *passing, *failing]) == failing


@pytest.mark.parametrize(
    "pattern", [r"\yword\y", r"a\hb", r"\Qa.b\E", "(?x) a b", "(?>a)", "[a-z&&[^b]]", "^[:alpha:]+$", "^[[:alpha:]+$"]
)
def test_another_dialects_pattern_is_reported_and_never_misread(pattern):
    (finding,) = linted(document(prop("v", logicalTypeOptions={"pattern": pattern}))).findings

    assert (finding.severity, finding.code.name) == ("warning", "NOT_ENFORCED")


@pytest.mark.slow
@given(
    st.sampled_from(
        [r"^\p{L}{2,40}$", r"^é\P{Lu}{33,}.$", r"\p{Lu}{1,6}[^\p{L}٣]{2,6}\b", r"(?i)^(\p{Ll}{1,9}Ω?){2,4}$"]
    ),
    st.lists(st.text("aZ1 éÉΩω٣€中\u212a\n", max_size=45) | st.text("éa", min_size=30, max_size=45), min_size=20),
)
def test_a_pattern_that_was_made_smaller_matches_the_same_texts(pattern, texts):
    (whole,) = translate(pattern)
    column = pl.col("v")

    found = pl.DataFrame({"v": texts}).select(a=matches(column, pattern), b=column.str.contains("".join(whole.parts)))

    assert found["a"].to_list() == found["b"].to_list()


ROWS = [None, "lost", "open", "a_b", "axb", "AB12"]


@pytest.mark.parametrize(
    ("query", "failing"),
    [
        ("FROM {object} WHERE `n` > 0 AND {property} IS NULL", [None]),
        ("FROM {schema}.{object} WHERE {property} IS NULL", [None]),
        ("FROM {schema}.{object} WHERE {property} NOT IN ('open')", ["lost", "a_b", "axb", "AB12"]),
        ('FROM {object} WHERE `n` > 0 AND "v" IS NULL', [None]),
        ('FROM {object} WHERE `v` = "lost"', ["lost"]),
        ("FROM {object} o WHERE o.{property} IS NULL", [None]),
        *((f"FROM {{object}} WHERE {name} IS NULL", [None]) for name in ('"{field}"', "`{field}`", "'{field}'", "[v]")),
        (r"FROM {object} WHERE v LIKE 'a\_b'", ["a_b"]),
        ("FROM {object} WHERE v LIKE '[A-Z][A-Z][0-9]%'", ["AB12"]),
        ("FROM {object} WHERE v LIKE '[2024-01]%'", []),
        ("FROM {object} WHERE v !~ '^[[:alpha:]]+$'", ["a_b", "AB12"]),
    ],
)
def test_sql_reads_a_column_as_a_column_in_any_dialect(query, failing):
    rule = {"type": "sql", "query": f"SELECT COUNT(*) {query}", "mustBe": 0}
    one = prop("n", "integer", customProperties=[{"property": "avroDefault", "value": 1}])

    assert rejected(document(prop("v", quality=[rule]), one, servers=JSON_SERVERS), ROWS) == failing


@pytest.mark.parametrize("source", ["{object} WHERE `n` > 0 AND", "{schema}.{object} WHERE"])
def test_so_does_the_sql_that_only_check_runs(cli, tmp_path, source):
    rule = {"id": "r", "query": f"SELECT COUNT(DISTINCT n) FROM {source} {{property}} IS NULL", "mustBe": 0}
    (tmp_path / "c.yaml").write_text(json.dumps(document(prop("v", quality=[rule]), prop("n", "integer"))))
    (tmp_path / "a.csv").write_text("v,n\n,1\nopen,2\n")

    result = cli("check", "c.yaml", "a.csv")

    assert result.code == 1
    assert re.search(r"failed r: .*found 1\b", result.out)
