"""Who may use the console, and what it may touch."""

import io
import urllib.error
import urllib.request

import pytest

from gatekeeper.console.access import Access
from gatekeeper.console.pages.common import UPLOAD_BYTES
from tests.console.visitor import ORIGIN, TOKEN, Visitor, running_console
from tests.edit.support import ORDERS
from tests.support.tools import eventually, free_port

RULE = "/edit/orders.odcs.yaml?object=orders&field=coupon&kind=present&severity=error&preview=1"
_ARGUMENTS = {"name": "orders.odcs.yaml", "contract_id": "orders", "topic": "orders", "partition": 0, "offset": 0}
_CHOICES = {"actions.control": {"action": "pause"}, "actions.letters": {"action": "replay"}}


def urls(app, method):
    """One for each route, so that a new page can't be forgotten."""
    rules = [each for each in app.url_map.iter_rules() if method in each.methods and each.endpoint != "static"]
    for rule in rules:
        values = _ARGUMENTS | {"tab": "yaml"} | _CHOICES.get(rule.endpoint, {})
        yield rule.build({name: values[name] for name in rule.arguments - set(rule.defaults or ())})[1]


@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=%C3%A9"])
def test_without_the_token_no_page_names_a_contract(visitor, query):
    stranger = visitor.app.test_client()
    answers = [stranger.get(url + query) for url in urls(visitor.app, "GET")]
    answers += [stranger.post(url + query, headers=ORIGIN) for url in urls(visitor.app, "POST")]

    assert len(answers) > 15
    assert {(each.status_code, "rders" in each.text) for each in answers} == {(401, False)}


def test_the_token_becomes_a_cookie_that_ends_with_the_console(visitor):
    client = visitor.app.test_client()
    answer = client.get(f"/contracts/orders?file=orders.odcs.yaml&token={TOKEN}")

    assert (answer.status_code, answer.location) == (303, "/contracts/orders?file=orders.odcs.yaml")
    cookie = client.get_cookie("session")
    assert (cookie.http_only, cookie.same_site, TOKEN in cookie.value) == (True, "Lax", False)
    assert client.get(answer.location).status_code == 200
    restarted = Visitor(visitor.folder).app.test_client()
    restarted.set_cookie("session", cookie.value)
    assert restarted.get("/").status_code == 401


def test_a_link_with_the_token_leads_nowhere_else(visitor):
    answer = visitor.client.get(f"/?token={TOKEN}", environ_overrides={"PATH_INFO": "//elsewhere.example"})
    assert answer.location == "/elsewhere.example"


@pytest.mark.parametrize(
    ("listen", "public", "host", "status"),
    [
        ("127.0.0.1", "", "localhost:8000", 200),
        ("127.0.0.1", "", "[::1]:9465", 200),
        ("127.0.0.1", "", "rebound.example", 403),
        ("127.0.0.1", "", "localhost.rebound.example", 403),
        ("127.0.0.1", "", "192.0.2.1", 403),
        ("0.0.0.0", "", "192.0.2.1:9465", 200),
        ("0.0.0.0", "", "rebound.example", 403),
        ("127.0.0.1", "https://Contracts.example/all", "contracts.example", 200),
    ],
)
def test_it_answers_only_to_its_own_names(visitor, listen, public, host, status):
    client = Visitor(visitor.folder, Access(TOKEN, listen, public)).app.test_client()
    assert client.get("/", headers={"Host": host, "Authorization": f"Bearer {TOKEN}"}).status_code == status


@pytest.mark.parametrize("origin", [None, "null", "http://other.example", "http://localhost:1"])
def test_a_form_from_another_origin_changes_nothing(visitor, origin):
    seen = visitor.open(RULE).forms[-1]["values"]
    assert visitor.client.post(RULE, data=seen, headers={"Origin": origin} if origin else {}).status_code == 403
    visitor.open(RULE, **seen)
    assert (visitor.folder / "orders.odcs.yaml").read_text() == ORDERS

    assert visitor.client.post(RULE, data=seen, headers=ORIGIN).status_code == 303


def test_read_only_takes_no_form_and_offers_none(visitor):
    reader = Visitor(visitor.folder, Access(TOKEN, "127.0.0.1", is_read_only=True))

    assert {reader.client.post(url, headers=ORIGIN).status_code for url in urls(reader.app, "POST")} == {403}
    assert {reader.open(url).status for url in (RULE, "/new", "/health/orders/pause")} == {403}
    for url in ("/", *(f"/contracts/orders/{tab}" for tab in ("fields", "promises", "coverage", "versions"))):
        screen = reader.open(url)
        assert screen.status == 200
        assert [each["href"] for each in screen.links if each["href"].startswith(("/edit", "/new"))] == []


@pytest.mark.parametrize("name", ["../out.yaml", "{outside}/out.yaml", ".git/x.yaml", "gatekeeper.yaml", "link/x.yaml"])
def test_a_new_file_stays_among_the_contracts(visitor, tmp_path, name):
    (visitor.folder / "link").symlink_to(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    form = {"name": name.format(outside=tmp_path), "text": ORDERS.replace("id: orders", "id: other")}

    answer = visitor.client.post("/new/save", data=form, headers=ORIGIN)

    assert (answer.status_code, "id: other" in answer.text) == (409, True)
    assert sorted(tmp_path.rglob("*")) == before


def test_what_is_not_a_contract_of_the_folder_is_neither_shown_nor_edited(visitor, tmp_path):
    (outside := tmp_path / "outside.odcs.yaml").write_text(ORDERS.replace("Orders", "hunter2"))
    (visitor.folder / "linked.odcs.yaml").symlink_to(outside)
    visitor.write("secrets.yaml", "password: [hunter2")

    screens = [visitor.open("/"), visitor.click("linked.odcs.yaml"), visitor.open("/files/secrets.yaml")]
    screens += [
        visitor.open(f"/edit/{name}") for name in ("linked.odcs.yaml", "..%252Foutside.odcs.yaml", "secrets.yaml")
    ]

    assert [each.status for each in screens] == [200, 200, 404, 409, 409, 409]
    assert "a link to something that is not a contract file in this folder" in screens[1].text
    assert not any("hunter2" in each.html for each in screens)


def test_an_upload_past_the_limit_is_refused_with_the_limit(visitor):
    visitor.open(RULE)
    screen = visitor.press("Try the file", sample=(io.BytesIO(b"a" * (UPLOAD_BYTES + 1)), "big.csv"))
    assert (screen.status, screen.problem("sample")) == (400, "It has over 20 MiB; take a part of it.")

    screen = visitor.press("Try the file", sample=(io.BytesIO(b"a" * 2 * UPLOAD_BYTES), "big.csv"))
    assert (screen.status, "at most 20 MiB" in screen.text) == (413, True)


@pytest.mark.slow
def test_behind_a_proxy_it_takes_a_set_token_and_a_path(visitor):
    options = (
        "--read-only",
        "--public-url=https://tools.example/contracts",
        f"--listen=127.0.0.1:{(port := free_port())}",
    )
    with running_console(visitor.folder, *options, GATEKEEPER_CONSOLE_TOKEN=TOKEN) as (process, link):
        address = f"http://127.0.0.1:{port}/contracts/"
        request = urllib.request.Request(address, headers={"Host": "tools.example", "Authorization": f"Bearer {TOKEN}"})
        eventually(lambda: 'href="/contracts/contracts/orders"' in urllib.request.urlopen(request).read().decode())
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(address)
        process.terminate()
        assert process.wait(30) == 0
    assert link == "https://tools.example/contracts/?token=<console_token>"


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["nowhere"], {}, "nowhere doesn't exist"),
        (["--listen=9465"], {}, "must be HOST:PORT"),
        (["--public-url=contracts.example"], {}, "--public-url takes an address"),
        ([], {"GATEKEEPER_CONSOLE_TOKEN": "short"}, "at least 16 characters"),
    ],
)
def test_wrong_usage_names_the_cause(cli, arguments, variables, cause):
    done = cli("console", *arguments, **variables)
    assert (done.code, cause in done.err) == (2, True)
