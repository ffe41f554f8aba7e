"""`gatekeeper diff`: what it compares with, and what it prints."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.support.contracts import document, prop
from tests.support.tools import CASES, ROOT

ID, NOTE = prop("id", required=True), prop("note")
HOSTILE = (
    "a|b\n::error::x\r##[error]y 9%0A `c` **d** <img src=x> @team #12 GH-3 [e](https://f.test) WWW.g.test \\| \x1b[2J"
)


@pytest.fixture
def compared(cli):
    def run(*arguments, **variables):
        result = cli("diff", *arguments, "--format", "json", **variables)
        report = json.loads(result.out)
        assert result.code == bool(report["findings"])
        return report

    return run


@pytest.fixture
def printed(cli, repository):
    def run(old, new, output_format):
        repository.write("old.yaml", old)
        repository.write("new.yaml", new)
        return cli("diff", "old.yaml", "new.yaml", "--format", output_format)

    return run


def codes(entries):
    return [each["code"] for each in entries]


def earlier_versions(report):
    return {each["file"]: each["old_version"] for each in report["contracts"]}


@pytest.mark.parametrize(
    ("case", "bump", "code", "findings"),
    [
        ("add-optional", "minor", "FIELD_ADDED", []),
        ("doc-only-change", "patch", "DESCRIPTION_CHANGED", []),
        ("enum-add-symbol", "major", "VALUES_ADDED", ["BUMP_TOO_SMALL"]),
        ("logical-type-change", "major", "TYPE_CHANGED", ["BUMP_TOO_SMALL"]),
    ],
)
def test_each_shared_pair_gets_its_stated_result(compared, case, bump, code, findings):
    report = compared(*(CASES / f"{case}.{side}.odcs.yaml" for side in ("old", "new")))
    assert (report["required_bump"], codes(report["changes"]), codes(report["findings"])) == (bump, [code], findings)


def test_git_follows_edited_moved_new_and_deleted_files(repository, compared):
    for name in ("edited", "moved", "deleted"):
        repository.write(f"contracts/{name}.yaml", document(ID, NOTE, topic=name))
    repository.write("contracts/mended.yaml", document(prop("id", "nonsense"), topic="mended"))
    repository.commit()
    for name in ("moved", "deleted"):
        (repository.root / f"contracts/{name}.yaml").unlink()
    repository.write("contracts/edited.yaml", document(ID, NOTE, prop("more"), topic="edited", version="1.1.0"))
    repository.write("contracts/dépôt/x y.yaml", document(ID, topic="moved", version="1.1.0"))
    for name in ("new", "mended"):
        repository.write(f"contracts/{name}.yaml", document(ID, topic=name))
    report = compared("contracts", "--against", "git:HEAD")
    assert earlier_versions(report) == {
        "contracts/edited.yaml": "1.0.0",
        "contracts/dépôt/x y.yaml": "1.0.0",
        "contracts/mended.yaml": None,
        "contracts/new.yaml": None,
    }
    assert [(each["file"], each["code"]) for each in report["findings"]] == [
        ("contracts/dépôt/x y.yaml", "BUMP_TOO_SMALL")
    ]
    assert [note.split()[0] for note in report["notes"]] == ["contracts/mended.yaml", "contracts/deleted.yaml"]


def test_git_compares_each_major_with_its_own_from_any_folder(repository, compared, monkeypatch):
    repository.write("team/latest.yaml", document(ID, version="2.3.0"))
    repository.write("team/previous.yaml", document(ID, NOTE, version="1.4.0"))
    repository.commit()
    repository.write("team/latest.yaml", document(NOTE, version="3.0.0"))
    repository.write("team/previous.yaml", document(ID, version="2.3.0"))
    monkeypatch.chdir("team")
    report = compared(".", "--against", "git:HEAD")
    assert earlier_versions(report) == {"latest.yaml": "2.3.0", "previous.yaml": "2.3.0"}
    assert not report["findings"]


@pytest.mark.parametrize("name", ["a.yaml", "moved.yaml"])
@pytest.mark.parametrize(("environment", "code"), [({"STAGE": "x"}, "UNNAMED_VARIABLE"), ({}, "UNSET_VARIABLE")])
def test_git_does_not_take_a_contract_for_new_for_want_of_a_variable(repository, compared, name, environment, code):
    repository.write("a.yaml", document(ID, prop("${STAGE}")))
    repository.commit()
    repository.write(name, document(ID))
    assert codes(compared(name, "--against", "git:HEAD", **environment)["findings"]) == [code]


def test_git_finds_a_moved_contract_whose_id_is_a_variable(repository, compared):
    repository.write("a.yaml", document(ID, NOTE, id="${STAGE}-parcels"))
    repository.commit()
    repository.write("b.yaml", document(ID, id="${STAGE}-parcels"))
    assert codes(compared("b.yaml", "--against", "git:HEAD", "--var", "STAGE", STAGE="test")["findings"]) == [
        "VERSION_REUSED"
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--against", "git:absent"], "git doesn't know 'absent'"),
        (["--against", "git:--all"], "git doesn't know '--all'"),
        (["--against", "git:"], "git doesn't know ''"),
        (["--against", "main"], "registry or git:REF"),
        ([], "give two files"),
        (["absent.yaml"], "absent.yaml doesn't exist"),
    ],
)
def test_wrong_usage_names_its_cause(repository, cli, arguments, cause):
    repository.write("a.yaml", document(ID))
    repository.commit()
    result = cli("diff", "a.yaml", *arguments)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


def test_a_folder_outside_git_is_wrong_usage(cli, tmp_path):
    (tmp_path / "a.yaml").write_text(json.dumps(document(ID)))
    result = cli("diff", "a.yaml", "--against", "git:HEAD", GIT_CEILING_DIRECTORIES=str(tmp_path.parent))
    assert result.code == 2
    assert "not in a readable git repository" in result.err


def test_the_registry_gives_the_newest_version_of_the_same_major(repository, cli, compared, sandbox_url):
    def against_registry(*fields, version):
        repository.write("a.yaml", document(*fields, version=version))
        report = compared("a.yaml", "--against", "registry", "--registry-url", sandbox_url)
        return earlier_versions(report)["a.yaml"], codes(report["findings"])

    assert against_registry(ID, version="1.0.0") == (None, [])
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        repository.write("a.yaml", document(ID, version=version))
        assert cli("register", "a.yaml", "--registry-url", sandbox_url).code == 0
    assert against_registry(ID, version="1.1.1") == ("1.1.0", [])
    assert against_registry(ID, NOTE, version="2.0.1") == ("2.0.0", ["BUMP_TOO_SMALL"])
    assert against_registry(NOTE, version="3.0.0") == ("2.0.0", [])


def test_annotations_mark_the_changed_lines_and_the_version(cli, tmp_path):
    old = "apiVersion: v3.2.0\nkind: DataContract\nid: a\nversion: 1.0.0\nschema:\n- name: a\n  properties:\n"
    old += "  - name: qty\n    logicalType: integer\n    logicalTypeOptions:\n      maximum: 9\n"
    new = old.replace("1.0.0", "1.1.0").replace(": 9", ": 5") + "  - {name: note, logicalType: string}\n"
    (tmp_path / "old.yaml").write_text(old)
    (tmp_path / "a,b.yaml").write_text(new)
    result = cli("diff", "old.yaml", "a,b.yaml", "--format", "github")
    assert re.findall(r"^::(\w+) file=a%2Cb.yaml,line=(\d+),col=\d+,title=(\w+)", result.out, re.M) == [
        ("error", "11", "RULE_TIGHTENED"),
        ("notice", "12", "FIELD_ADDED"),
        ("error", "4", "BUMP_TOO_SMALL"),
    ]


def hostile_pair():
    return document(prop("x", enum=["A"]), id=HOSTILE), document(prop("x", enum=["A", HOSTILE]), id=HOSTILE)


@pytest.mark.parametrize(
    ("output_format", "start", "count"), [("github", "::error file=new", 2), ("text", "new.yaml:", 3)]
)
def test_a_contract_cannot_write_lines_of_its_own(printed, output_format, start, count):
    result = printed(*hostile_pair(), output_format)
    assert [line.startswith(start) for line in result.out.splitlines()] == [True] * count
    assert not re.search(r"\x1b|##\[", result.out + result.err)
    assert not re.search(r"^\s*::", result.err, re.M)
    assert ("9%250A" in result.out) == (output_format == "github")


def test_a_contract_stays_text_in_markdown(printed):
    html = MarkdownIt("commonmark").enable("table").render(printed(*hostile_pair(), "markdown").out)
    assert set(re.findall(r"<(\w+)", html)) == set("h2 h3 p strong code table thead tbody tr th td".split())
    assert (html.count("<td"), html.count("<code>"), html.count("<strong>")) == (4, 2, 2)
    assert "`c` **d** &lt;img src=x&gt;" in html
    assert not re.search(r"@team|#12|GH-3|://|WWW\.", html)


def test_a_comment_gives_the_verdict_then_the_fix_then_the_changes(printed):
    assert printed(document(ID, NOTE), document(ID, version="1.1.0"), "markdown").out.splitlines() == [
        "## Contract changes",
        "",
        "### ❌ parcels 1.0.0 to 1.1.0: needs a major bump, declares a minor bump",
        "",
        "**To pass, set version: 2.0.0** in new.yaml:5 (`BUMP_TOO_SMALL`).",
        "",
        "| Needs | Line | Change | Who it breaks |",
        "|---|--:|---|---|",
        "| **major** | 9 | note was removed (`FIELD_REMOVED`) | Consumers that read it get nothing. |",
    ]
    assert "No contract changes its meaning." in printed(document(ID), document(ID), "markdown").out


def test_a_comment_always_fits_github(printed):
    old, new = (document(*(prop(f"f{n}", description=text * 500) for n in range(70))) for text in "@<")
    comment = printed(old, new, "markdown").out
    assert len(comment.encode()) < 65_536
    assert "cut short" in comment


def test_the_manual_lists_the_json_keys(printed):
    report = json.loads(printed(*hostile_pair(), "json").out)
    page = (ROOT / "docs/reference/change-codes.md").read_text()
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", page, re.M))
    assert report.keys() <= rows.keys()
    assert report["contracts"][0]["id"] == HOSTILE
    for key in ("changes", "contracts", "findings"):
        assert re.findall(r"`(\w+)`", rows[key]) == list(report[key][0])
