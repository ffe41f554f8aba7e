"""What a pull request learns with no registry: what `register` would refuse, and which products break."""

import json

import pytest

from tests.support.contracts import custom, document, prop

ID, NOTE, NUMERIC_ID = prop("id", required=True), prop("note"), prop("id", "integer", required=True)
FIRST = document(ID)
TABLES = [{"server": "lake", "type": "local", "path": "parcels.csv", "format": "csv"}]


def commit(repository, **files):
    for name, contract in files.items():
        if contract:
            repository.write(f"contracts/{name}.odcs.yaml", contract)
        else:
            (repository.root / f"contracts/{name}.odcs.yaml").unlink()
    repository.commit()


def against_parent(cli, *more):
    result = cli("diff", "contracts", "--against", "git:HEAD^", "--format", "json", *more)
    report = json.loads(result.out)
    assert result.code == bool(report["findings"])
    return report


def codes(result):
    return sorted(each["code"] for each in result["findings"] if each["severity"] == "error")


PULL_REQUESTS = {
    "TOPIC_TAKEN by another file": ({"a": FIRST}, {"b": document(ID, id="rival")}),
    "TOPIC_TAKEN by its old id": ({"a": FIRST}, {"a": document(ID, id="renamed", version="2.0.0")}),
    "TOPIC_TAKEN by a deleted file": ({"a": FIRST}, {"a": None, "b": document(ID, id="rival")}),
    "TOPIC_TAKEN by the service": ({"a": FIRST}, {"b": document(ID, topic="parcels.dlq")}),
    "INVALID_NAME": ({"a": FIRST}, {"b": document(prop("the id"), topic="other", servers=TABLES)}),
    "ENTRY_TOO_LARGE": ({"a": FIRST}, {"b": document(ID, topic="other", description={"purpose": "x" * 900_000})}),
    "OLD_MAJOR_SCHEMA": (
        {"a": FIRST, "b": document(NUMERIC_ID, version="2.0.0")},
        {"a": document(ID, NOTE, version="1.1.0")},
    ),
    "NOTICE_TOO_SHORT": (
        {"a": document(ID, settings={"noticePeriod": "30d"})},
        {"a": document(NUMERIC_ID, version="2.0.0", settings={"effectiveFrom": "2020-01-01"})},
    ),
    "LAST_MAJOR": ({"a": FIRST}, {"a": document(ID, version="1.1.0", status="retired")}),
    "NOTICE_RUNNING": (
        {"a": document(ID, settings={"noticePeriod": "30d"})},
        {
            "a": document(ID, version="1.1.0", settings={"noticePeriod": "30d"}, status="retired"),
            "b": document(NUMERIC_ID, version="2.0.0"),
        },
    ),
    "VERSION_REUSED VERSION_REUSED": (
        {"a": FIRST},
        {"b": document(ID, topic="other"), "c": document(NOTE, topic="other")},
    ),
    "BUMP_TOO_SMALL between new files": (
        {"a": FIRST},
        {"b": document(ID, topic="other"), "c": document(NOTE, topic="other", version="1.1.0")},
    ),
    "nothing for a rollback and a new field at once": (
        {"a": FIRST, "b": document(NUMERIC_ID, version="2.0.0")},
        {"a": document(ID, NOTE, version="1.1.0"), "b": document(NUMERIC_ID, version="2.1.0", status="retired")},
    ),
    "nothing for a retirement under the same version": (
        {"a": FIRST, "b": document(NUMERIC_ID, version="2.0.0")},
        {"a": FIRST | {"status": "retired"}},
    ),
    "nothing for a minor": ({"a": FIRST}, {"a": document(ID, NOTE, version="1.1.0")}),
    "nothing for a draft": ({"a": FIRST}, {"b": document(ID, id="rival", status="draft")}),
    "nothing for a major that moved away": (
        {"a": FIRST, "b": document(NUMERIC_ID, version="2.0.0", topic="parcels.v2", id="parcels")},
        {"a": document(ID, NOTE, version="1.1.0")},
    ),
}


@pytest.mark.parametrize("name", PULL_REQUESTS)
def test_git_alone_finds_what_register_would_refuse(name, repository, cli, sandbox_url):
    expected, (before, change) = [word for word in name.split() if word.isupper()], PULL_REQUESTS[name]
    commit(repository, **before)
    assert cli("register", "contracts", GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
    commit(repository, **change)
    registered = cli("register", "contracts", "--format", "json", GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert codes(against_parent(cli)) == codes(json.loads(registered.out)) == expected


def test_a_refusal_that_was_there_before_fails_no_other_pull_request(repository, cli):
    commit(repository, a=FIRST, b=document(prop("the id"), topic="table", servers=TABLES))
    commit(repository, a=document(ID, NOTE, version="1.1.0"))
    assert codes(against_parent(cli)) == []


def test_a_file_may_go_back_to_its_older_major_and_is_then_compared_with_that(repository, cli):
    for each in FIRST, document(NUMERIC_ID, version="2.0.0"), document(ID, NOTE, version="1.1.0"):
        commit(repository, a=each)
    report = against_parent(cli)
    assert (codes(report), [each["code"] for each in report["changes"]]) == ([], ["FIELD_ADDED"])
    assert "gatekeeper retire parcels --major 2" in report["notes"][0]


def test_a_major_may_be_retired_in_the_file_that_had_the_major_before_it(repository, cli):
    for each in FIRST, document(NOTE, version="2.0.0"), document(NOTE, version="2.1.0", status="retired"):
        commit(repository, a=each)
    assert codes(against_parent(cli)) == []


def test_a_retired_major_is_no_baseline_for_the_second_try_and_cannot_be_revived(repository, cli):
    commit(repository, a=document(ID, NOTE), b=document(ID, version="2.1.0", status="retired"))
    commit(repository, b=document(ID, version="2.2.0"), c=document(ID, version="3.0.0"))
    report = against_parent(cli)
    assert (codes(report), report["contracts"][-1]["old_version"]) == (["VERSION_BEHIND"], "1.0.0")


def test_a_file_that_is_compared_alone_is_seen_with_the_other_majors_of_its_contract(repository, cli):
    commit(repository, a=FIRST, b=document(NOTE, version="2.0.0"))
    commit(repository, a=document(ID, version="1.1.0", status="retired"))
    assert cli("diff", "contracts/a.odcs.yaml", "--against", "git:HEAD^").code == 0


def product(name, *fields, version="1.0.0", contract="parcels", **more):
    port = {"name": "in", "version": version, "contractId": contract}
    port |= {"customProperties": custom(fields=[*fields])} if fields else {}
    head = {"apiVersion": "v1.0.0", "kind": "DataProduct", "id": "7c1f", "name": name, "status": "active"}
    return head | {"team": {"name": f"{name}-team"}, "inputPorts": [port]} | more


ADDRESS = prop("address", "object", properties=[prop("city"), prop("zip")])
STATE = prop("state", enum=["new"])
OLD = document(ID, NOTE, ADDRESS, STATE)
PRODUCTS = [
    product("all"),
    product("notes", "Note", version="v1.0.0"),
    product("cities", "address.city", "id"),
    product("addresses", "parcels.address"),
    product("states", "state", version=""),
    product("moved", "note", version="2.0.0"),
    product("elsewhere", contract="other"),
    product("ended", status="retired"),
]


@pytest.fixture
def compare(repository, cli):
    def run(new, *more, products=PRODUCTS):
        for number, each in enumerate(products):
            repository.write(f"products/{number}.odps.yaml", each)
        repository.write("products/old.odcs.yaml", OLD)
        repository.write("new.yaml", new)
        return cli("diff", "products/old.odcs.yaml", "new.yaml", "--products", "products", *more)

    return run


@pytest.mark.parametrize(
    ("properties", "more", "expected"),
    [
        ([ID, ADDRESS, STATE], {}, "all notes"),
        ([ID, NOTE, prop("address", "object", properties=[prop("city")]), STATE], {}, "all addresses"),
        ([ID, NOTE, STATE], {}, "all cities addresses"),
        ([ID, NOTE, ADDRESS, prop("state", enum=["new", "old"])], {}, "all states"),
        ([ID, NOTE, ADDRESS, prop("state")], {}, "all states"),
        ([ID, NOTE, ADDRESS, STATE], {"topic": "v2", "id": "parcels"}, "all notes cities addresses states"),
        ([ID, NOTE | {"logicalTypeOptions": {"maxLength": 3}}, ADDRESS, STATE], {}, ""),
        ([ID, NOTE, ADDRESS, STATE, prop("more")], {}, ""),
    ],
)
def test_a_change_breaks_the_products_that_read_what_it_touches(compare, properties, more, expected):
    result = compare(document(*properties, version="2.0.0", **more), "--format", "json")
    broken = json.loads(result.out)["contracts"][0]["broken_products"]
    assert (result.code, [(each["name"], each["team"]) for each in broken]) == (
        0,
        [(name, f"{name}-team") for name in expected.split()],
    )


def test_every_format_names_the_product_and_its_team_as_text(compare):
    new, products = document(ID, ADDRESS, STATE, version="2.0.0"), [product("@all|**x**", "note")]
    assert "it breaks @all|**x** (team @all|**x**-team): note was removed" in compare(new, products=products).out
    assert "title=Who it breaks::it breaks @all" in compare(new, "--format", "github", products=products).out
    row = r"| @&#8203;all\|\*\*x\*\* | @&#8203;all\|\*\*x\*\*-team | note was removed |"
    assert row in compare(new, "--format", "markdown", products=products).out


def test_a_misspelled_field_is_pointed_out_and_hides_no_break(compare):
    result = compare(document(ID, ADDRESS, STATE, version="2.0.0"), products=[product("typo", "ntoe")])
    assert ("it breaks typo" in result.out, "reads ntoe, which parcels 1.0.0 lacks" in result.err) == (True, True)


def test_an_output_ports_input_contracts_and_loose_spellings_count_too(compare):
    outputs = [{"name": "out", "inputContracts": [{"id": "parcels", "version": "1.x"}]}]
    loose = {"name": "in", "contractID": "parcels", "version": 1, "customProperties": {"fields": "id, note"}}
    products = [product("derived", inputPorts=[], outputPorts=outputs), product("loose", inputPorts=[loose])]
    assert compare(document(ID, ADDRESS, STATE, version="2.0.0"), products=products).out.count("it breaks") == 2


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (product("a", version="latest"), "'latest' is not a contract's version"),
        (product("a", contract=""), "has no contractId"),
        (product("a", kind="Product"), "not DataProduct"),
        (product("a", inputPorts="parcels"), "must be a list"),
    ],
)
def test_a_product_that_cannot_be_read_fails_the_check_and_names_the_cause(compare, broken, cause):
    result = compare(document(ID, version="2.0.0"), products=[broken, product("b")])
    assert (result.code, cause in result.out, "it breaks b" in result.out) == (1, True, True)


def test_a_path_with_no_product_is_an_error(compare):
    result = compare(OLD, products=[])
    assert (result.code, result.err) == (2, "error: there is no data product in products\n")


def test_a_major_that_a_product_needs_is_retired_only_by_force(repository, cli, sandbox_url):
    def run(*arguments):
        return cli(*arguments, "--products", "products", GATEKEEPER_REGISTRY_URL=sandbox_url)

    repository.write("products/a.yaml", product("billing", version="1.2.0"))
    commit(repository, a=FIRST, b=document(NOTE, version="2.0.0"), c=document(NUMERIC_ID, version="3.0.0"))
    assert run("register", "contracts").code == 0
    refused = run("retire", "parcels", "--major", "1")
    assert (refused.code, "MAJOR_IN_USE" in refused.err, "billing (team billing-team)" in refused.err) == (1, 1, 1)
    commit(repository, a=FIRST | {"status": "retired"})
    assert "MAJOR_IN_USE" in run("register", "contracts").out
    assert run("retire", "parcels", "--major", "2").code == 0
    assert run("retire", "parcels", "--major", "1", "--force").code == 0


def test_a_product_that_moved_to_a_major_which_was_rolled_back_is_still_protected(compare, cli, sandbox_url):
    assert "it breaks early" in compare(document(ID, version="3.0.0"), products=[product("early", version="2.0.0")]).out
    assert cli("register", "products/old.odcs.yaml", "new.yaml", GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0
    refused = cli("retire", "parcels", "--major", "1", "--products", "products", GATEKEEPER_REGISTRY_URL=sandbox_url)
    assert "needed by early" in refused.err
