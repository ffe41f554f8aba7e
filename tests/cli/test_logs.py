"""The log: one line an event, as text or JSON, and bounded under a flood."""

import json
import logging
import socket

import pytest

from gatekeeper.cli.logs import start_logging
from gatekeeper.kafka.clients import Clients
from tests.support.tools import eventually

log = logging.getLogger("gatekeeper")

NOON = 1_893_499_200


@pytest.fixture
def lines(capfd):
    before = log.handlers, log.propagate, log.level

    def new_lines():
        return capfd.readouterr().err.splitlines()

    yield new_lines
    log.handlers, log.propagate = before[:2]
    log.setLevel(before[2])


def say(message, *arguments, second=0):
    fields = {"msg": message, "args": arguments, "levelno": logging.WARNING, "levelname": "WARNING"}
    log.handle(logging.makeLogRecord(fields | {"created": NOON + second}))


def test_a_line_of_text_holds_nothing_that_a_terminal_would_obey(lines):
    start_logging("text")
    say("%s is paused: %s", "orders", "one\ntwo\x1b[2J")
    assert lines() == [r"2030-01-01T12:00:00Z warning orders is paused: one\ntwo\x1b[2J"]


def test_a_json_line_keeps_the_message_whole(lines):
    start_logging("json")
    say("%s: %s", "orders", text := 'a "b"\n\u2028\udcff', second=0.25)
    assert [json.loads(line) for line in lines()] == [
        {"time": "2030-01-01T12:00:00.250Z", "level": "warning", "message": f"orders: {text}"}
    ]


@pytest.mark.parametrize(
    ("log_format", "ending"), [("text", "(997 more like this were not logged)"), ("json", '"suppressed": 997}')]
)
def test_a_flood_on_one_topic_is_cut_and_counted_and_hides_nothing_else(lines, log_format, ending):
    start_logging(log_format)
    for offset in range(1000):
        say("%s offset %d broke a rule", "orders", offset, second=offset / 100)
    assert len(lines()) == 3
    say("%s offset %d broke a rule", "parcels", 0, second=10)
    say("%s is paused", "orders", second=10)
    assert len(lines()) == 2
    say("%s offset %d broke a rule", "orders", 1000, second=11)
    (line,) = lines()
    assert line.endswith(ending)


def test_the_kafka_clients_own_lines_take_the_same_form(lines):
    start_logging("json")
    with socket.socket() as no_broker:
        no_broker.bind(("127.0.0.1", 0))
        clients = Clients(f"127.0.0.1:{no_broker.getsockname()[1]}", {"log_level": 3})
        with clients.producer(print) as producer:
            found = eventually(lambda: (producer.poll(0.05), lines())[1], 30)
    assert any(json.loads(line)["message"].startswith("FAIL") for line in found)


def test_an_unknown_format_is_refused_by_name(cli):
    assert "log_format" in str(cli("run", GATEKEEPER_LOG_FORMAT="xml"))
