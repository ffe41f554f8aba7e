"""`edit add-rule`, as people type it."""

import json
import re
import shlex
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

from tests.edit.support import ORDERS, added, data, only_gained_lines
from tests.support.contracts import model
from tests.support.tools import ROOT


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "orders.odcs.yaml"
    path.write_text(ORDERS)
    return path


@pytest.fixture
def add(cli, file):
    return lambda line: cli("edit", "add-rule", file.name, *shlex.split(line))


RULES = {
    "--field coupon metric=nullValues": ("coupon.nullValues is blocked per record: ", "major"),
    "--field coupon metric=nullValues mustBeBetween=1,5 unit=percent": ("percent of records", "minor"),
    """--field coupon 'missingValues=["", N/A, null]' severity=warning""": ("is counted per record", "minor"),
    "--field customer.id arguments.validValues=1,2": ("must be one of 1, 2", "major"),
    "--field items[].qty minimum=1 exclusiveMaximum=99": ("items[].qty.exclusiveMaximum is blocked", "major"),
    "--field coupon maxLength=12": ("coupon.maxLength is blocked", "major"),
    "--field total exclusiveMinimum=1 maximum=99.5 severity=warning": ('"total" <= 1 OR "total" > 99.5', "minor"),
    "--field placed_at freshness=90s id=fresh": ("fresh is judged per window: seconds since the newest", "minor"),
    "properties=status,customer.id gatekeeper.duplicateHorizon=2h": (
        "must be unique across the topic, within 2h",
        "major",
    ),
    "metric=rowCount mustBeLessThan=900 gatekeeper.window=1min": ("valid records < 900, every 1min", "minor"),
    "'query=SELECT AVG(total)\nFROM {object}' mustBeGreaterThan=5 tags=a,b": ("avg of total > 5", "minor"),
    "'query=SELECT COUNT(*) FROM other' id=far": ("far is only written: its FROM names something other", "patch"),
    "type=text 'description=Reviewed: weekly'": ("is only written: it is text", "patch"),
}


@pytest.mark.slow
def test_each_kind_of_rule_is_standard_explained_and_added_once(add, file):
    for line, (effect, bump) in RULES.items():
        result = add(line)
        assert (result.code, result.err) == (0, ""), line
        assert effect in result.out, line
        assert f"needs a {bump}" in result.out, line
        once = file.read_text()
        again = add(line)
        assert (again.code, "nothing changed" in again.out, file.read_text()) == (0, True, once), line
    standard = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text())
    jsonschema.Draft201909Validator(standard).validate(data(once))


def test_a_rule_that_the_contract_says_in_other_words_changes_nothing(add, file):
    assert "nothing changed" in add("--field placed_at metric=nullValues").out
    assert file.read_text() == ORDERS


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("--field items[].qty format=i64", 2, "changes the type from int to long"),
        ("--field items uniqueItems=false", 2, "demands nothing"),
        ("--field items.qty minimum=1", 2, "did you mean 'items[].qty'?"),
        ("--field email minLength=1", 2, "did you mean 'customer.email'?"),
        ("--object Ordr metric=rowCount mustBe=1", 2, "did you mean 'Order'?"),
        ("--field total metric=nulValues", 2, "did you mean 'nullValues'?"),
        ("--field total metric=nullValues must-be=0", 2, "did you mean 'mustBe'?"),
        ("--field total metric=nullValues severity=warnign", 2, "would block records; did you mean 'warning'?"),
        ("--field total unique", 2, "metric=duplicateValues"),
        ("--field total metric=between", 2, "minimum=1 maximum=9"),
        ("metric=nullValues", 2, "pass --field"),
        ("metric=rowCount", 2, "needs a threshold"),
        ("'query=SELECT SUM(total) FROM {object}'", 2, "needs a threshold"),
        ("metric=rowCount mustBeGreaterThan=1 mustBeLessThan=9", 2, "one operator"),
        ("--field total metric=nullValues mustBeLessThan=5%", 2, "add unit=percent"),
        ("--field total metric=nullValues id=a.b", 2, "only letters, digits"),
        ("--field total metric=nullValues pattern=x", 2, "belongs to the metric invalidValues"),
        ("--field total minimum=9 maximum=1 id=x", 2, "no value lies between"),
        ("--field coupon minimum=1", 2, "a bound doesn't apply to a string"),
        ("--field items[].qty maximum=9 severity=warning", 2, "outside arrays"),
        ("--field total minimum=5", 1, "minimum is already 0, on line 54"),
        ("--field coupon pattern=(", 1, "the pattern is malformed"),
        ("--field coupon 'pattern=${SHAPE}'", 1, "${SHAPE} is not set"),
        ("'query=SELECT COUNT(*) FROM {object} WHERE totl > 1'", 1, "did you mean 'total'?"),
        ("metric=rowCount mustBe=1 id=discount_within_total", 1, "already exists, on line 28; choose another id"),
    ],
)
def test_a_mistake_is_named_and_the_file_stays(add, file, line, code, cause):
    result = add(line)
    assert (result.code, result.out, file.read_text()) == (code, "", ORDERS)
    assert cause in result.err


def test_repeating_a_proposed_rule_without_its_severity_explains_promotion(add):
    add("--field coupon metric=nullValues severity=warning id=coupon_present")
    result = add("--field coupon metric=nullValues id=coupon_present")
    assert result.code == 1
    assert "to promote it, change its severity to error" in result.err


def test_odcs_3_0_gets_its_own_spelling():
    old = ORDERS.replace("v3.2.0", "v3.0.2")
    new = added(added(old, "exclusiveMinimum=0", field="customer.id"), "metric=duplicateValues", field="customer.id")
    field = data(new)["schema"][0]["properties"][6]["properties"][0]
    assert field["logicalTypeOptions"] == {"minimum": 0, "exclusiveMinimum": True}
    assert field["quality"] == [{"rule": "duplicateCount", "mustBe": 0}]
    assert {"customer.id.minimum", "customer.id.duplicateValues"} <= {rule.id for rule in model(new).rules}


def test_several_objects_need_a_choice(add, file):
    other = "  - {name: Refund, physicalName: refunds, properties: [{name: total, logicalType: number}]}\n"
    file.write_text(ORDERS.replace("slaProperties:", other + "slaProperties:"))
    assert "one of Order, Refund" in add("--field total minimum=0").err
    assert add("--object refunds --field total minimum=0").code == 0
    assert data(file.read_text())["schema"][1]["properties"][0]["logicalTypeOptions"] == {"minimum": 0}


def test_unset_variables_and_other_errors_dont_stop_an_edit(add, file):
    old = ORDERS.replace("physicalName: orders", "physicalName: ${STAGE}.orders").replace("name: coupon", "name: total")
    file.write_text(old)
    result = add("--field placed_at metric=duplicateValues")
    assert result.code == 0
    assert "the contract already had 1 error" in result.err
    assert only_gained_lines(old, file.read_text())
    assert "can't run" in add("--field status 'pattern=((a{999}){999}){999}'").err


def test_a_dry_run_shows_the_lines_and_writes_nothing(add, file):
    result = add("--field coupon maxLength=9 --dry-run")
    assert "+        logicalTypeOptions:\n+          maxLength: 9\n" in result.out
    assert file.read_text() == ORDERS


def test_a_link_is_followed_and_the_mode_stays(cli, file, tmp_path):
    file.chmod(0o640)
    (tmp_path / "link.yaml").symlink_to(file.name)
    assert cli("edit", "add-rule", "link.yaml", "--field", "coupon", "maxLength=9").code == 0
    assert (tmp_path / "link.yaml").is_symlink()
    assert ("maxLength: 9" in file.read_text(), file.stat().st_mode & 0o777) == (True, 0o640)


def test_a_failed_write_leaves_the_file_and_no_litter(add, file, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    result = add("--field coupon maxLength=9")
    assert (result.code, result.out, "No space left" in result.err) == (2, "", True)
    assert (file.read_text(), list(file.parent.iterdir())) == (ORDERS, [file])


@pytest.mark.parametrize(("text", "cause"), [("", "NOT_ODCS"), ("[1]", "NOT_ODCS"), ("a: [", "YAML_SYNTAX")])
def test_what_is_no_contract_is_refused(add, file, text, cause):
    file.write_text(text)
    result = add("metric=rowCount mustBe=1")
    assert (result.code, cause in result.err) == (1, True)


def test_the_manuals_examples_work(add):
    examples = re.findall(
        r"^\| `((?:--field|\w+=)[^`]* [^`]+)` \|", (ROOT / "docs/guides/edit.md").read_text(), re.MULTILINE
    )
    assert len(examples) >= 10
    for line in examples:
        result = add(line + " --dry-run")
        assert (result.code, "\n+ " in result.out, "only written" in result.out) == (0, True, False), line
