"""`edit bump` gives a version that `diff` and `register` accept."""

import json

import pytest

from tests.governance.conftest import Repository
from tests.support.contracts import document, prop

A, B, C = prop("a"), prop("b"), prop("c")
FILE = "parcels.odcs.json"


@pytest.fixture
def write(tmp_path):
    def write(*fields, name=FILE, **more):
        (tmp_path / name).write_text(json.dumps(document(*fields, **more), indent=1))
        return name

    return write


@pytest.fixture
def bump(cli, tmp_path):
    def bump(*arguments, **variables):
        """Runs it twice, as the second run must change nothing."""
        first = cli("edit", "bump", FILE, *arguments, **variables)
        text = (tmp_path / FILE).read_text()
        second = cli("edit", "bump", FILE, *arguments, **variables)
        assert (second.code, (tmp_path / FILE).read_text()) == (first.code, text)
        return json.loads(text)["version"], first

    return bump


@pytest.fixture
def registry(cli, sandbox_url):
    return lambda *arguments: cli(*arguments, "--registry-url", sandbox_url).code


@pytest.mark.parametrize(
    ("old", "declared", "fields", "expected"),
    [
        ("1.2.3", "1.2.3", [A], "1.2.3"),
        ("1.2.3", "1.2.3", [prop("a", description="New")], "1.2.4"),
        ("1.2.3", "1.2.3", [A, B], "1.3.0"),
        ("1.2.3", "1.3.0", [B], "2.0.0"),
        ("1.2.3", "4.0.0", [A, B], "4.0.0"),
        ("1.2.3", "1.0.0", [A], "1.2.3"),
        ("0.2.3", "0.2.3", [A, B], "0.3.0"),
        ("0.2.3", "0.2.3", [B], "0.3.0"),
        ("v1.2.3", "v1.2.3", [B], "v2.0.0"),
    ],
)
def test_the_version_is_the_least_that_covers_the_changes(cli, write, bump, old, declared, fields, expected):
    write(A, version=old, name="old.json")
    write(*fields, version=declared)
    version, result = bump("--against", "old.json")
    assert (version, f"Compared with {old.lstrip('v')} in old.json" in result.out) == (expected, True)
    assert cli("diff", "old.json", FILE).code == 0


def test_git_is_the_default_and_a_major_in_another_file_is_taken(cli, write, bump, tmp_path):
    write(A)
    assert "no registry is set" in bump()[1].err
    repository = Repository(tmp_path)
    write(A, topic="other")
    (tmp_path / FILE).rename(tmp_path / "other.json")
    repository.commit()
    write(A)
    assert "no earlier version at git:HEAD" in bump()[1].out
    write(B, version="2.1.0", name="second.json")
    repository.commit()
    write(C)
    assert bump("--dry-run")[0] == "1.0.0"
    version, result = bump()
    assert (version, "because 2.1.0 already exists" in result.out) == ("3.0.0", True)
    assert cli("diff", FILE, "--against", "git:HEAD").code == 0


@pytest.mark.parametrize(
    ("fields", "retire", "expected", "reason"),
    [
        ([prop("a", description="New")], False, "1.0.1", "needs a patch bump"),
        ([C], False, "3.0.0", "because 2.0.0 already exists"),
        ([B], False, "2.0.0", "needs a major bump"),
        ([A, C], False, "3.0.0", "can't change in an older major, as 2.0.0 is"),
        ([prop("a", description="New")], True, "3.0.0", "because major 1 is retired"),
    ],
)
def test_the_registry_accepts_the_version_when_the_next_major_is_taken(
    write, bump, registry, sandbox_url, fields, retire, expected, reason
):
    assert registry("register", write(A), write(B, version="2.0.0", name="second.json")) == 0
    if retire:
        assert registry("retire", "parcels", "--major", "1") == 0
    write(*fields)
    version, result = bump(GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert version == expected
    assert "Compared with 1.0.0 in the registry" in result.out
    assert reason in result.out
    assert (registry("diff", FILE, "--against", "registry"), registry("register", FILE)) == (0, 0)


def test_an_unset_variable_takes_its_registered_value(write, bump, registry, sandbox_url):
    write(A, topic="${STAGE}.parcels", id="parcels")
    assert "no earlier version in the registry" in bump("--registry-url", sandbox_url)[1].out
    assert registry("register", FILE, "--var", "STAGE=prod") == 0
    write(A, B, topic="${STAGE}.parcels", id="parcels")
    version, result = bump("--registry-url", sandbox_url)
    assert (version, "using 'prod'" in result.err) == ("1.1.0", True)


def test_an_unset_variable_that_both_files_use_is_no_change(write, bump):
    write(A, topic="${STAGE}.parcels", id="parcels", name="old.json")
    write(A, B, topic="${STAGE}.parcels", id="parcels")
    assert bump("--against", "old.json")[0] == "1.1.0"


@pytest.mark.parametrize(
    ("fields", "more", "cause"),
    [
        ([A, B], {"version": "${RELEASE:-1.0.0}"}, "comes from a variable, ${RELEASE:-1.0.0}; set that to 1.1.0"),
        ([A, B], {"version": "${RELEASE}"}, "${RELEASE}, which is not set"),
        ([A], {"topic": "${TOPIC}", "id": "parcels"}, "${TOPIC}, which is not set"),
        ([A, prop("b", "nonsense")], {}, "until it passes lint"),
    ],
)
def test_a_version_that_cant_be_known_or_written_is_refused(write, bump, fields, more, cause):
    write(A, name="old.json")
    write(*fields, **more)
    version, result = bump("--against", "old.json")
    assert (version, result.code) == (more.get("version", "1.0.0"), 1)
    assert cause in result.err
