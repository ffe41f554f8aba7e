"""The catalogue and a contract's pages."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gatekeeper.console import folder as folders
from gatekeeper.console.pages.contract import TABS
from gatekeeper.console.wording import plain
from gatekeeper.governance.coverage import promises
from tests.console.visitor import Visitor
from tests.edit.support import ORDERS
from tests.support.contracts import JSON_SERVERS, document, model, prop
from tests.support.tools import CASES, ROOT, free_port


def listed(screen):
    return [each["text"] for each in screen.links if each.get("class") == "name"]


def test_a_search_finds_names_owners_and_fields(visitor):
    visitor.write("a.yaml", document(prop("orders_seen"), topic="audits", team={"name": "Risk"}))
    visitor.write("deep/b.json", document(prop("grams"), topic="parcels", team={"name": "risk desk"}))

    assert listed(visitor.open("/")) == ["audits", "Orders", "parcels"]
    assert listed(visitor.press("Search", q=" ORDERS ")) == ["Orders", "audits"]
    assert listed(visitor.press("Search", q="risk")) == ["audits", "parcels"]
    assert listed(visitor.press("Search", q="risk gram")) == ["parcels"]
    assert "Fields: items[].sku" in visitor.press("Search", q="sku").text
    assert "No contract matches “nothing”" in visitor.press("Search", q="nothing").text


def test_of_500_contracts_a_page_reads_only_the_files_that_changed(visitor, monkeypatch):
    for number in range(499):
        visitor.write(f"{number}.odcs.yaml", ORDERS.replace("id: orders", f"id: o{number}"))
    read, linted = [], folders.load_file(visitor.folder / "orders.odcs.yaml", {})

    def load(path, _):
        read.append(path.name)
        return replace(linted, contract=replace(linted.contract, id=path.name))

    monkeypatch.setattr(folders, "load_file", load)
    assert "500 contracts, page 1 of 10" in visitor.open("/").text
    assert (len(read), len(listed(visitor.click("Next")))) == (500, 50)

    visitor.write("7.odcs.yaml", ORDERS)
    (visitor.folder / "8.odcs.yaml").unlink()
    assert "499 contracts" in visitor.open("/").text
    assert read[500:] == ["7.odcs.yaml"]


def test_a_file_with_errors_is_listed_with_them(visitor):
    visitor.write("orders.odcs.yaml", ORDERS.replace("version: 1.0.0", "version: one"))
    visitor.write("compose.yaml", "services: {}")

    assert "1 file can't be read as a contract" in visitor.open("/").text
    assert "Line 6 :" in visitor.click("orders.odcs.yaml").text


def test_a_contract_shows_its_fields_promises_gaps_and_references(visitor):
    order = prop("order_id", relationships=[{"to": "orders#orders.order_id"}])
    visitor.write("parcels.yaml", document(order, prop("to", classification="restricted", description="An address")))

    assert "to restricted string optional An address" in visitor.open("/contracts/parcels").text
    assert (
        "order_id must be in orders.order_id, after a grace of 5 seconds blocked per" in visitor.click("Promises").text
    )
    assert (
        "nothing is enforced for accuracy, completeness, conformity, coverage, timeliness"
        in visitor.click("Coverage").text
    )
    visitor.click("References")
    visitor.click("orders")
    assert "referred to by parcels parcels.order_id must be in orders.order_id" in visitor.click("References").text
    assert "# Nested records, with most kinds of rule." in visitor.click("YAML").text


def test_promises_are_in_plain_words():
    said = {each.rule.id: plain(each) for each in promises(model(ORDERS))}
    assert said["rowCount"] == "The number of valid records must be above 0, judged every 5 minutes"
    assert said["discount_within_total"] == "discount must be at most total"
    assert said["text"] == "Totals are reconciled with the ledger every night."
    assert said["items[].qty.minimum"] == "items[].qty must be at least 1"
    assert said["placed_at.freshness"] == "The newest placed_at must be at most 5 minutes old, judged every minute"
    assert said["customer.email.nullValues"] == (
        "The share of records that break “customer.email must not be null” must be below 20%, judged every 5 minutes"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", [*ROOT.glob("contracts/*"), *sorted(CASES.glob("*.odcs.yaml"))], ids=lambda it: it.name
)
def test_each_tab_of_each_example_opens(tmp_path, path):
    visitor = Visitor(Path(shutil.copy(path, tmp_path)))
    first = visitor.open(f"/files/{path.name}")
    tabs = [visitor.click(tab.capitalize().replace("Yaml", "YAML")) for tab in TABS if "/contracts/" in first.url]
    assert {each.status for each in (first, *tabs)} == {200}


def test_registered_versions_join_the_catalogue_and_can_be_compared(visitor, sandbox_url, cli):
    def register(text):
        assert cli("register", visitor.write("next.yaml", text), GATEKEEPER_REGISTRY_URL=sandbox_url).code == 0

    register(ORDERS)
    register(ORDERS.replace("maximum: 100000", "maximum: 200000").replace("1.0.0", "1.0.1"))
    register(document(prop("grams", classification="confidential")))
    register(document(prop("grams"), version="1.1.0"))
    (visitor.folder / "next.yaml").unlink()
    visitor.write("orders.odcs.yaml", ORDERS.replace("maximum: 100000", "maximum: 50").replace("1.0.0", "1.0.1"))
    visitor = Visitor(visitor.folder, registry_url=sandbox_url)

    assert "1.0.1 live file differs parcels unowned parcels 1.1.0 1.1.0 live no file here" in visitor.open("/").text
    assert "grams classified" in visitor.click("parcels").text
    assert "Add a rule" not in visitor.screen.text
    assert "1.0.1 → 2.0.0 Compared with 1.0.1 in the registry" in visitor.open("/contracts/orders/versions").text
    compared = visitor.press("Compare", **{"from": "1.0.0", "to": "1.0.1"})
    assert "These changes need a patch bump. patch total must be at most 200000" in compared.text
    visitor.press("Set the version to 2.0.0")
    assert (visitor.folder / "orders.odcs.yaml").read_text() == ORDERS.replace("100000", "50").replace("1.0.0", "2.0.0")


def test_with_the_registry_down_it_says_so_and_the_folder_still_works(visitor):
    down = {"registry_url": f"http://127.0.0.1:{free_port()}", "registry": {"max.retries": "0"}}
    visitor = Visitor(visitor.folder, **down)

    assert (
        "What is registered is unknown, so only the folder is shown. Can't reach the registry" in visitor.open("/").text
    )
    assert "not registered" not in visitor.screen.text + visitor.click("Orders").text
    assert "Can't reach the registry" in visitor.open("/contracts/elsewhere").text
    visitor.open("/edit/orders.odcs.yaml", object="orders", field="coupon", kind="present")
    assert "The registered version is unknown, so CI may ask for another number" in visitor.press("Preview").text
    assert "Saved orders.odcs.yaml as version 2.0.0" in visitor.press("Save as version").text


@pytest.mark.parametrize("url", ["/health", "/dead-letters"])
def test_offline_nothing_is_known_of_any_topic(visitor, url):
    assert "This needs a cluster and a registry" in visitor.open(url).text


def test_a_contracts_text_stays_text_on_every_page(visitor):
    text = "</textarea></title>\"'><img src=x>{{7*191}}\u202e"
    field = prop(text[:-1], description=text, classification=text, enum=[{"value": text}])
    rule = {"type": "text", "description": text, "severity": text}
    top = {"id": f"../{text}", "name": text, "team": {"name": text}, "support": [{"channel": text}]}
    visitor.write("orders.odcs.yaml", document(field, quality=[rule], servers=JSON_SERVERS, **top))

    screens = [visitor.open("/", q=text), visitor.click(text[:9])]
    screens += [
        visitor.click(each) for each in ("Promises", "Coverage", "References", "Versions", "YAML", "Add a rule")
    ]
    screens += [visitor.open("/edit/orders.odcs.yaml", object="parcels", field=text[:-1])]
    screens += [visitor.click("Edit"), visitor.press("Preview", validValues=f"a\n{text}", description=text)]

    assert {each.status for each in screens} == {200}
    assert "Save as version" in screens[-1].text
    for screen in screens:
        assert text[:-1] in screen.text
        assert [each for each in screen.tags if each.get("src") == "x"] == []
        assert "1337" not in screen.text
        assert "\u202e" not in screen.html


def test_a_contract_is_drafted_from_a_file_as_the_command_drafts_it(visitor, cli, tmp_path):
    schema = json.dumps({"type": "record", "name": "Parcel", "fields": [{"name": "grams", "type": "int"}]})
    (tmp_path / "parcel.avsc").write_text(schema)
    visitor.open("/")
    visitor.click("New contract")

    assert "the file is empty" in visitor.press("Draft it", file=(io.BytesIO(), "parcel.avsc"), id="parcels").text
    assert "has the id orders" in visitor.press(
        "Draft it", file=(io.BytesIO(schema.encode()), "a.avsc"), id="orders"
    ).problem("id")
    draft = visitor.press(
        "Draft it", file=(io.BytesIO(schema.encode()), "parcel.avsc"), id="parcels", owner="depot: north"
    )
    assert "grams must not be null" in draft.text
    assert model(draft.forms[0]["values"]["text"]).owner == "depot: north"
    assert "orders.odcs.yaml already exists" in visitor.press("Save the contract", name="orders").problem("name")
    assert "already has the id orders" in visitor.press("Save the contract", name="copy", text=ORDERS).problem("text")
    assert "the draft has errors" in visitor.press("Save the contract", text="id: [").problem("text")
    visitor.open("/new")
    visitor.press("Draft it", file=(io.BytesIO(schema.encode()), "parcel.avsc"), id="parcels", topic="depot.parcels")
    assert visitor.screen.forms[0]["values"]["name"] == "parcels.odcs.yaml"
    assert "Saved parcels.odcs.yaml" in visitor.press("Save the contract", name="./parcels").text
    assert visitor.screen.status == 200

    drafted = cli("import", "parcel.avsc", "--id=parcels", "--topic=depot.parcels").raw
    assert (visitor.folder / "parcels.odcs.yaml").read_bytes() == drafted
    assert (visitor.folder / "orders.odcs.yaml").read_text() == ORDERS


def test_an_uploaded_proto_file_reads_no_file_of_this_machine(visitor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "local.proto").write_text('syntax = "proto3"; message Local { string hunter2 = 1; }')
    proto = b'syntax = "proto3"; import "local.proto"; message Parcel { Local local = 1; }'
    visitor.open("/new")

    screen = visitor.press("Draft it", file=(io.BytesIO(proto), "parcel.proto"))

    assert ("local.proto" in screen.problem("file"), "hunter2" in screen.html) == (True, False)
