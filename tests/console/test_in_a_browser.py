"""The main paths in Chromium, against the real command. Each page must pass axe and fit its window."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.visitor import running_console
from tests.edit.support import ORDERS
from tests.support.browser import LAPTOP, PHONE, accessibility_faults, browser_tab, overflow
from tests.support.contracts import JSON_SERVERS, document, prop

pytestmark = pytest.mark.slow

LONG = "a_very_long_name_" * 7
# Text may break anywhere, so a column that is too narrow doesn't overflow: it stands one letter to a line.
_SQUEEZED = """[...document.querySelectorAll("td > *, dd, p")].map((it) => [it.innerText, it.getBoundingClientRect()])
    .filter(([, box]) => box.width < 40 && box.height > 50).map(([text]) => text)"""

expect.set_options(timeout=90_000)


def inspect(tab):
    """In light on a laptop, and in dark on a phone."""
    expect(tab.locator("main .loading")).to_have_count(0)
    for size, scheme in ((PHONE, "dark"), (LAPTOP, "light")):
        tab.set_viewport_size(size)
        tab.emulate_media(color_scheme=scheme)
        assert (overflow(tab), tab.evaluate(_SQUEEZED), accessibility_faults(tab)) == (0, [], []), tab.url


def follow(tab, name, role="link"):
    with tab.expect_navigation():
        tab.get_by_role(role, name=name).first.click()
    inspect(tab)


def tab_to(tab, text):
    for _ in range(100):
        tab.keyboard.press("Tab")
        if tab.evaluate("(document.activeElement.labels?.[0] ?? document.activeElement).innerText").startswith(text):
            return
    raise AssertionError(f"the keyboard never reaches {text}")


def enter(tab, text=""):
    if text:
        tab_to(tab, text)
    with tab.expect_navigation():
        tab.keyboard.press("Enter")


def test_a_rule_is_built_tried_and_saved_with_the_keyboard_alone(visitor):
    visitor.write("parcels.yaml", document(prop("grams", "integer")))
    with running_console(visitor.folder) as (_, link), browser_tab() as tab:
        tab.goto(link)
        assert "token" not in tab.url
        tab.keyboard.type("/grams")
        expect(tab.locator("tbody tr")).to_have_count(1)
        assert tab.url.endswith("?q=grams")
        for step in ("parcels", "Add a rule", "grams", "Lies in a range"):
            inspect(tab)
            enter(tab, step)
        tab_to(tab, "Highest")
        tab.keyboard.type("1,5")
        enter(tab)
        expect(tab.get_by_label("Highest", exact=True)).to_be_focused()
        inspect(tab)
        tab.keyboard.press("ControlOrMeta+A")
        tab.keyboard.type("100")
        enter(tab)

        tab.get_by_label("A sample file").set_input_files(
            {"name": "a.csv", "mimeType": "", "buffer": b"grams\n5\n900\n"}
        )
        tab_to(tab, "Try the file")
        tab.keyboard.press("Enter")
        expect(tab.get_by_text("It would have rejected 1 of 2 rows.")).to_be_visible()
        inspect(tab)
        tab.get_by_label("Lowest", exact=True).fill("1")
        expect(tab.get_by_role("button", name="Save")).to_have_count(0)
        enter(tab)
        tab.get_by_label("Lowest", exact=True).fill("2")
        enter(tab)
        tab.go_back()
        expect(tab.get_by_label("Lowest", exact=True)).to_have_value("1")  # As it was previewed, and will be saved.
        expect(tab.locator("main .loading")).to_have_count(0)
        enter(tab, "Save as version 2.0.0")
        expect(tab.get_by_text("grams must be at most 100")).to_be_visible()

    saved = json.loads((visitor.folder / "parcels.yaml").read_text())
    options = saved["schema"][0]["properties"][0]["logicalTypeOptions"]
    assert (saved["version"], options) == ("2.0.0", {"minimum": 1, "maximum": 100})


def test_long_names_fit_on_every_page_of_a_contract(visitor):
    inner = prop(
        LONG, classification=LONG, description=LONG, required=True, relationships=[{"to": "orders#orders.order_id"}]
    )
    fields = prop(LONG, "object", properties=[inner]), prop("a" + LONG)
    visitor.write(f"{LONG}.yaml", document(*fields, topic=LONG, team={"name": LONG}, unknown=LONG))
    visitor.write("broken.odcs.yaml", ORDERS.replace("1.0.0", LONG))
    with running_console(visitor.folder) as (_, link), browser_tab() as tab:
        tab.goto(link.partition("?")[0])
        inspect(tab)
        tab.goto(link)
        inspect(tab)
        for name in (
            "broken",
            "Catalogue",
            LONG,
            "Promises",
            "Coverage",
            "References",
            "Versions",
            "YAML",
            "Add a rule",
        ):
            follow(tab, name)
        tab.get_by_label("Find a field").fill(f"_.{LONG}")
        expect(tab.locator(".picker li:visible")).to_have_count(1)
        for name in (f"_.{LONG}", "Remove", "Health", "Catalogue", "New contract"):
            follow(tab, name)
        sql = f"CREATE TABLE {LONG} (id int)".encode()
        tab.get_by_label("File").set_input_files({"name": "a.sql", "mimeType": "", "buffer": sql})
        follow(tab, "Draft it", "button")


def test_an_incident_is_handled_and_a_stopped_console_shows_nothing_as_current(stage):
    topic = stage.topic(f"-{LONG}")
    rules = [{"id": LONG, "metric": "rowCount", "mustBeGreaterThan": 1000}]
    field = prop(LONG, logicalTypeOptions={"maxLength": 3})
    stage.register(
        document(
            field, topic=topic, servers=JSON_SERVERS, quality=rules, settings={"window": "1s"}, team={"name": LONG}
        )
    )
    stage.send(topic, json.dumps({LONG: f"<img src=x onerror=boom()>{LONG}"}).encode(), key=LONG)
    (folder := stage.folder / "empty").mkdir()
    with running_console(folder, **stage.variables) as (console, link), browser_tab() as tab:
        tab.goto(link)
        follow(tab, "Health")
        expect(tab.locator("tbody .state")).to_have_text("unknown")
        worker = stage.start()
        expect(tab.locator("tbody")).to_contain_text("its last window failed")  # By itself.
        inspect(tab)
        for name in (topic, "Waive a rule", "Cancel", "Pause"):
            follow(tab, name)
        tab.get_by_label("Reason").fill(LONG)
        follow(tab, "Pause the topic", "button")
        expect(tab.locator("h1 .state")).to_have_text("paused")
        for name in ("Resume", "Dead letters", topic, "Partition 0, offset 0"):
            follow(tab, name)
        expect(tab.locator(".offending")).to_contain_text("<img src=x onerror=boom()>")
        follow(tab, "Dismiss it")
        tab.get_by_label("Reason").fill("a test")
        follow(tab, "Dismiss 1 dead letter", "button")
        expect(tab.get_by_text("Dismissed 1 of 1 dead letter.")).to_be_visible()

        follow(tab, "Health")
        console.terminate()
        expect(tab.get_by_text("The console no longer answers")).to_be_visible()

        tab.goto(worker.url)
        for size in (LAPTOP, {"width": 1024, "height": 700}, PHONE):
            tab.set_viewport_size(size)
            assert overflow(tab) == 0
            assert tab.evaluate(
                "[...document.querySelectorAll('section')].every(it => it.scrollWidth <= it.clientWidth)"
            )
