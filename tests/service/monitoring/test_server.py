"""The service's HTTP server, with no Kafka behind it."""

import time
from contextlib import closing
from http.client import HTTPConnection

import pytest

from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.monitoring.server import Health, serving
from tests.service.monitoring.browser import browse
from tests.service.monitoring.desk import Desk, new_board
from tests.support.contracts import document, prop
from tests.support.simulation import MINUTE, T0


class Site:
    def __init__(self):
        self.health, self.board, self.port = Health(), new_board(), 0

    def ask(self, path, method="GET"):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path)
            response = connection.getresponse()
            self.headers = response.headers
            return response.status, response.read().decode()


@pytest.fixture
def site():
    site = Site()
    with serving("127.0.0.1", 0, Metrics(), site.health, site.board) as site.port:
        yield site


def test_a_worker_that_waits_is_alive_but_not_ready(site):
    assert (site.ask("/healthz"), site.ask("/readyz")) == ((200, "ok\n"), (503, "waiting for start-up\n"))
    assert "waiting for start-up" in site.ask("/")[1]

    site.health.waiting_for = ""
    assert site.ask("/readyz") == (200, "ok\n")
    assert "waiting for" not in site.ask("/")[1]


def test_a_stuck_loop_is_not_healthy(site):
    site.health.last_turn = time.monotonic() - 100
    status, body = site.ask("/healthz")
    assert (status, body.startswith("the loop has not turned for 1")) == (503, True)
    assert "the loop has not turned" in site.ask("/")[1]

    site.health.last_turn = time.monotonic() - 30
    assert site.ask("/healthz") == (200, "ok\n")


def test_the_page_is_read_only_and_may_load_nothing(site):
    site.board.add("parcels", "parcels")

    assert site.ask("/?topic=parcels")[0] == 200
    assert site.headers["Content-Security-Policy"].startswith("default-src 'none'; style-src 'sha256-")
    assert "unsafe" not in site.headers["Content-Security-Policy"]
    assert site.ask("/?topic=%3Cb%3E") == (404, "this worker serves no such topic\n")
    assert site.ask("/page.css")[0] == 404
    assert {site.ask("/", method)[0] for method in ("POST", "PUT", "DELETE")} == {501}


@pytest.mark.slow
def test_in_chromium_markup_stays_text_and_values_never_show(site):
    places = ("name", "owner", "rule", "window", "value", "reason")
    markup = {place: f"\"'></td><script>{place}()</script><img src=x>" for place in places}
    capitals = {"metric": "invalidValues", "arguments": {"pattern": "^[A-Z]+$"}, "mustBe": 0}
    contract = document(
        prop("code", quality=[capitals | {"id": markup["rule"]}]),
        prop("holder", classification="confidential", quality=[capitals | {"id": "holder-capitals"}]),
        quality=[{"id": markup["window"], "metric": "rowCount", "mustBeGreaterThan": 1}],
        settings={"window": "10s"},
        name=markup["name"],
        team={"name": markup["owner"]},
    )
    desk = Desk(contract, site.board)
    desk.send({"code": markup["value"], "holder": "jo-secret"}, {"code": "a", "holder": "A"})
    desk.idle(T0 + 10 * MINUTE)
    desk.topic.set_pause(markup["reason"] + "{{ 7*7 }}\u202e\x1b\ud800", T0)

    page = browse(f"http://127.0.0.1:{site.port}/")

    assert [place for place in places if markup[place] not in page.text] == ["value"]
    assert r"{{ 7*7 }}\u202e\x1b\ud800" in page.text
    assert page.all("svg")
    assert page.all("script") == page.all("img") == []
    assert {each["href"] for _, each in page.elements if "href" in each} == {
        "data:,",
        "./",
        "?topic=parcels",
        "metrics",
    }
    assert page.console == ""  # It would complain of anything that the policy blocked, the page's own style too.
    assert "holder must match ^[A-Z]+$" in page.text
    assert "jo-secret" not in page.html
