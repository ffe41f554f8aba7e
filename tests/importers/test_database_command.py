"""`import table:NAME`, as it is typed."""

from tests.support.contracts import model
from tests.support.postgres import PASSWORD
from tests.support.simulation import Simulation


def test_a_tables_draft_enforces_its_checks_and_holds_no_address(cli, database):
    database.execute("CREATE TABLE parcels (code text NOT NULL, grams int CHECK (grams > 0))")
    result = cli("import", "table:public.parcels", "--topic", "shop.parcels", GATEKEEPER_DATABASE_URL=database.url)
    assert result.code == 0, result.err
    assert [each for each in (PASSWORD, "127.0.0.1") if each in result.out + result.err] == []
    assert model(result.out).topics[0].name == "shop.parcels"
    broken = Simulation(result.out).broken({"code": "a", "grams": 1}, {"code": "b", "grams": 0})
    assert [list(each) for each in broken] == [[], ["grams.exclusiveMinimum"]]


def test_the_address_may_stand_in_the_settings_file(cli, tmp_path):
    assert "database_url is not set" in cli("import", "table:parcels").err
    (tmp_path / "gatekeeper.yaml").write_text("database_url: sqlite:///absent.db\n")
    result = cli("import", "table:parcels")
    assert (result.code, "'absent.db', which doesn't exist" in result.err) == (2, True)
