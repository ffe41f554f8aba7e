"""An error that `lint` has learned since a contract was registered stops new versions, and nothing else."""

import json

import pytest

from gatekeeper import load_contract
from gatekeeper.contract.model.rules import OnlyWritten
from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.registry.client import Registry
from gatekeeper.registry.entries import Entry, contract_subject
from tests.support.contracts import JSON_SERVERS, document, linted, model, prop


def aliased(name, *aliases):
    return prop(name, customProperties=[{"property": "avroAliases", "value": list(aliases)}])


def entry(contract, **more):
    text = json.dumps(contract)
    return Entry(kind="release", id="parcels", version=contract["version"], after=0, time_ms=1, text=text, **more)


@pytest.fixture
def run(cli, tmp_path, sandbox_url):
    def with_files(command, *contracts):
        for index, contract in enumerate(contracts):
            (tmp_path / f"{index}.yaml").write_text(json.dumps(contract))
        names = (f"{index}.yaml" for index in range(len(contracts)))
        return cli(command, *names, GATEKEEPER_REGISTRY_URL=sandbox_url)

    return with_files


@pytest.mark.parametrize("fields", [[prop("city"), aliased("town", "city")], [aliased("a", "x"), aliased("b", "x")]])
def test_an_alias_that_another_field_has_claimed_is_an_error(run, fields):
    old, new = document(fields[0]), document(*fields, version="1.1.0")

    for result in (run("lint", new), run("diff", old, new), run("register", new)):
        assert (result.code, "DUPLICATE_NAME the alias" in result.out) == (1, True)
    assert run("lint", new | {"servers": JSON_SERVERS}).code == 0


def test_the_registered_version_keeps_working_and_a_minor_mends_it(run, sandbox_url, tmp_path):
    old, registry = document(prop("city"), aliased("town", "city")), Registry(sandbox_url, {})
    schema_id = registry.register("parcels-value", schema_text(model(old).topics[0]))
    registry.register(contract_subject("parcels"), entry(old, schema_ids={"parcels": schema_id}).to_schema())

    assert "1.0.0 unchanged" in run("register", old).out
    assert load_contract(tmp_path / "0.yaml").validate([{"city": "Oslo"}]) == []
    assert "1.1.0 registered" in run("register", document(prop("city"), prop("town"), version="1.1.0")).out


@pytest.mark.parametrize("predicate", ["[gone] IS NULL", "t = 'infinity' AND gone > 0", "t = 'infinity' AND s ~ '('"])
def test_an_entry_loads_although_its_sql_is_now_understood_and_faulty(predicate):
    rule = {"query": f"SELECT COUNT(*) FROM {{object}} WHERE {predicate}", "mustBe": 0}
    contract = document(prop("t", "timestamp"), prop("s"), quality=[rule])

    assert linted(contract).contract is None
    assert [type(each.test) for each in entry(contract).contract.rules] == [OnlyWritten]


def test_a_contract_for_files_needs_kafkas_names_only_on_a_topic(run, cli, tmp_path):
    servers = [{"server": "files", "type": "local", "path": "w.csv", "format": "csv"}]
    old = document(prop("max-temp", "number", logicalTypeOptions={"maximum": 60}), servers=servers)
    new = document(*old["schema"][0]["properties"], prop("min temp", "number"), version="1.1.0", servers=servers)
    spaced = document(prop("v"), topic="Daily weather", servers=servers)
    (tmp_path / "w.csv").write_text("max-temp\n12.5\n99\n")

    assert [run("lint", spaced).code, run("diff", old, new).code, run("lint", old).code] == [0, 0, 0]
    assert "2 rows, 1 rejected" in cli("check", "0.yaml", "w.csv").out
    for command in ("compile", "register"):
        for result in (run(command, old), run(command, spaced)):
            assert (result.code, "INVALID_NAME" in result.out + result.err) == (1, True)
