"""The command, and the YAML that it writes."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from gatekeeper.importers.draft import Draft, Remarked
from gatekeeper.importers.render import render
from tests.support.contracts import model

SQL = "-- Größe\nCREATE TABLE parcels (\n  id INT PRIMARY KEY,\n  seen TIMESTAMP DEFAULT now()\n);\n"
SOURCES = {
    "sql": SQL,
    "avro": "/* Licensed */\n"
    + json.dumps({"type": "record", "name": "parcels", "fields": [{"name": "id", "type": "int"}]}),
    "dbt": "# CREATE TABLE\nmodels:\n  - name: parcels\n    columns: [{name: id, data_type: int}]\n",
    "specification": "---\ndataContractSpecification: 1.1.0\nmodels: {parcels: {fields: {id: {type: int}}}}\n",
    "delta": json.dumps({"name": "parcels", "columns": [{"name": "id", "type": "INT"}]}),
}
TRAPS = "NO on y ~ null 1.0 1e3 0o7 0x1F 1_000 12:30 2030-01-31 .inf = << - ? #a a: [a] 'a'".split()
texts = st.sampled_from(TRAPS) | st.text("ab :#-'\"\\\n\r\t\x00\x85\u2028\ufeffé{}$", max_size=8)


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_format_is_known_by_its_content(cli, source, encoding):
    Path("export").write_text(source, encoding=encoding, newline="\r\n")
    result = cli("import", "export")
    assert result.code == 0, result.err
    assert str(model(result.out).topics[0].record.at(("id",)).type) == "int"


def test_a_draft_is_registered_as_it_is_and_never_replaces_a_file(cli, sandbox_url):
    Path("a.sql").write_text(SQL)
    result = cli("import", "a.sql", "--out", "new/a.odcs.yaml", "--id", "depot", "--topic", "depot.parcels")
    written = Path("new/a.odcs.yaml").read_text()

    assert (result.code, result.out) == (0, "")
    assert (model(written).id, model(written).topics[0].name) == ("depot", "depot.parcels")
    assert written.startswith("# Left out:\n#   - parcels.seen: the default")
    assert result.err.startswith("Left out:\n  - parcels.seen: the default")
    assert result.err.endswith("gatekeeper backtest new/a.odcs.yaml\n")
    assert cli("register", "new", "--registry-url", sandbox_url).code == 0
    assert cli("import", "subject:depot.parcels-value", "--registry-url", sandbox_url).code == 0
    again = cli("import", "a.sql", "--out", "new/a.odcs.yaml")
    assert (again.code, "already exists" in again.err, Path("new/a.odcs.yaml").read_text()) == (2, True, written)


def test_a_draft_with_errors_is_written_but_is_no_success(cli):
    Path("a.yaml").write_text(SOURCES["specification"].replace("type: int", "type: string, pattern: '('"))
    result = cli("import", "a.yaml")
    assert (result.code, "pattern: '('" in result.out) == (1, True)
    assert "INVALID_RULE" in result.err
    assert "Next" not in result.err


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (b"", ["a"], "a: the file is empty"),
        (b"id,name\n1,x\n", ["a"], "this is not an Avro schema, a JSON Schema"),
        (b"-- \xe9\n" + SQL.encode(), ["a"], "a:1:4: byte 0xe9 is not valid UTF-8"),
        (b"models:\n  - name: a\n b: [", ["a"], "a:3:2: "),
        (b"apiVersion: v3.2.0\nschema: []", ["a"], "an ODCS contract already"),
        (b"CREATE TABLE a (x int); CREATE TABLE b (x int)", ["a", "--topic", "t"], "the source describes 2"),
        (SQL.encode(), ["a", "--topic", "a b"], "not a topic name"),
        (SQL.encode(), ["a", "--limit", "5"], "--limit only applies when SOURCE is topic:NAME"),
        (b"", ["b"], "b doesn't exist"),
        (b"", ["."], "can't read ."),
        (b"", ["topic:"], "write topic:NAME"),
        (b"", ["subject:a"], "registry_url is not set"),
    ],
)
def test_wrong_usage_is_one_line_that_names_the_cause(cli, content, arguments, cause):
    Path("a").write_bytes(content)
    result = cli("import", *arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


@pytest.mark.slow
@settings(max_examples=150)
@given(texts, texts, st.floats(allow_nan=False, allow_infinity=False))
@example("a\n", "b", 1e20)
def test_both_versions_of_yaml_read_back_what_was_drafted(text, remark, number):
    entry = {"tags": [text, text], "examples": [number, {text: None}], "description": text}
    written = render(Draft("a", [Remarked(entry, remark), Remarked(entry, remark)], left_out=[remark]))
    for version in ("1.1", "1.2"):
        assert YAML(typ="safe", pure=True).load(f"%YAML {version}\n---\n{written}")["schema"] == [entry, entry]


@pytest.mark.parametrize("text", ["${HOME}", "a ${X:-b} $${Y}", "${A:-${B}}"])
def test_text_that_looks_like_a_variable_stays_text(text):
    custom = [{"property": "avroDefault", "value": text}]
    field = {"name": "a", "logicalType": "string", "description": text, "enum": [{"value": text}]}
    written = render(Draft(text, [{"name": "t", "properties": [field | {"customProperties": custom}]}]))
    contract = model(written, HOME="x", X="x", Y="x", A="x", B="x")
    (read,), (rule,) = contract.topics[0].record.children, contract.topics[0].rules
    assert (contract.id, read.description, json.loads(read.default_json)) == (text, text, text)
    assert rule.test.conditions[0].values == {text}
