import json
from pathlib import Path

import pytest

from tests.support.contracts import document, prop
from tests.support.tools import CASES

WARNED = """\
apiVersion: v3.2.0
kind: DataContract
id: parcels
version: 1.0.0
schema:
  - name: parcels
    properties:
      - {name: x, logicalType: string, requierd: true}
"""


def write(name, contract):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(contract if isinstance(contract, str) else json.dumps(contract))
    return name


def test_lint_prints_a_warning_and_only_fails_on_it_when_strict(cli):
    result = cli("lint", write("a.yaml", WARNED))
    assert (
        result.out == "a.yaml:8:40: warning UNKNOWN_KEY unknown key 'requierd' is ignored; did you mean 'required'?\n"
    )
    assert (result.code, result.err) == (0, "1 contract: 0 errors, 1 warning\n")
    assert cli("lint", "--strict", "a.yaml").code == 1
    assert cli("lint", "--strict", write("b.json", document(prop("x")))).code == 0


def test_lint_writes_json(cli):
    result = cli("lint", "--format", "json", write("a.yaml", WARNED))
    place = {"file": "a.yaml", "line": 8, "column": 40, "severity": "warning", "code": "UNKNOWN_KEY"}
    words = {"message": "unknown key 'requierd' is ignored", "fix": "did you mean 'required'?"}
    assert json.loads(result.out) == {"findings": [place | words]}


def test_a_contracts_text_cannot_start_a_github_command(cli):
    result = cli("lint", "--format", "github", write("a,b.yaml", WARNED.replace("requierd", r'"\n::error::%"')))
    (line,) = result.out.splitlines()
    assert line.startswith("::warning file=a%2Cb.yaml,line=8,col=40,title=UNKNOWN_KEY::unknown key")
    assert "%25" in line


def test_a_folder_is_searched_and_other_files_are_skipped_aloud(cli):
    write("all/deep/a.yml", WARNED)
    write("all/compose.yaml", "services: {}")
    write("all/wrong.odcs.yaml", "services: {}")
    write("all/.hidden/b.yaml", "{")
    write("all/gatekeeper.yaml", "{")
    result = cli("lint", "all")
    assert [line.partition(":")[0] for line in result.out.splitlines()] == ["all/wrong.odcs.yaml", "all/deep/a.yml"]
    assert "skipped all/compose.yaml" in result.err
    assert result.code == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["absent.yaml"], "doesn't exist"), (["."], "no contract"), ([".", "--var", "=x"], "NAME=VALUE")],
)
def test_wrong_usage_is_named(cli, arguments, cause):
    result = cli("lint", *arguments)
    assert result.code == 2
    assert cause in result.err


def test_a_file_that_cannot_be_opened_is_a_finding(cli):
    Path("loop.yaml").symlink_to("loop.yaml")
    assert cli("lint", "loop.yaml").out.startswith("loop.yaml:1:1: error FILE_UNREADABLE")


def test_compile_keeps_standard_output_for_the_schema(cli):
    result = cli("compile", write("a.yaml", WARNED))
    assert json.loads(result.out)["name"] == "parcels"
    assert "UNKNOWN_KEY" in result.err
    assert cli("compile", "a.yaml", "--out", "new/folder").out == ""
    assert Path("new/folder/parcels.avsc").read_text() == result.out


def test_compile_writes_each_topic_at_its_newest_version(cli):
    write("all/a.json", document(prop("newer"), version="1.10.0"))
    write("all/b.json", document(prop("older"), version="1.9.0"))
    write("all/c.json", document(prop("x"), topic="vans"))
    assert cli("compile", "all", "--out", "out").code == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["parcels.avsc", "vans.avsc"]
    assert "newer" in Path("out/parcels.avsc").read_text()


@pytest.mark.parametrize(
    ("other", "code", "cause"),
    [
        (document(prop("x", "nonsense"), topic="vans"), 1, "UNKNOWN_TYPE"),
        (document(prop("a b"), topic="vans", servers=[{"type": "kafka", "format": "json"}]), 1, "INVALID_NAME"),
        (document(prop("y"), id="rival"), 2, "both describe parcels"),
    ],
)
def test_compile_writes_nothing_unless_all_is_well(cli, other, code, cause):
    result = cli("compile", write("a.json", document(prop("x"))), write("b.json", other), "--out", "out")
    assert (result.code, Path("out").exists()) == (code, False)
    assert cause in result.err


def case_fields(cli, name):
    result = cli("compile", CASES / f"{name}.odcs.yaml")
    return {field.pop("name"): field for field in json.loads(result.out)["fields"]}


def test_the_public_type_cases_get_their_stated_schemas(cli):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 22, "scale": 3}
    assert case_fields(cli, "decimal-precision")["fee"] == {"type": decimal}
    instant = {"type": "long", "logicalType": "timestamp-millis"}
    assert case_fields(cli, "logical-type-placement") == {
        "parcel_id": {"type": "string"},
        "scanned_at": {"type": instant},
        "due_on": {"type": {"type": "int", "logicalType": "date"}},
        "handed_over_at": {"type": ["null", instant], "default": None},
    }
    assert case_fields(cli, "optional-null-default") == {
        "parcel_id": {"type": "string"},
        "note": {"type": ["null", "string"], "default": None},
        "floor": {"type": ["null", "int"], "default": None},
    }
    nested = case_fields(cli, "nested-fields")
    assert nested["route"]["type"]["fields"][0]["type"]["fields"] == [{"name": "gate", "type": "string"}]
    assert nested["stops"]["type"]["items"]["fields"] == [{"name": "minutes", "type": "int"}]


def test_the_public_shorthand_case_has_its_id_and_version(cli):
    (report,) = json.loads(cli("coverage", "--format", "json", CASES / "shorthand.odcs.yaml").out)["contracts"]
    assert {"rides", "1.4.0"} <= {value for value in report.values() if isinstance(value, str)}


def test_a_table_contract_gets_one_clear_error(cli):
    result = cli("lint", CASES / "table-contract.json")
    (line,) = result.out.splitlines()
    assert ":1:1: error NOT_ODCS this looks like a table contract" in line
    assert "`gatekeeper import FILE`" in line
