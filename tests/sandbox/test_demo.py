"""`gatekeeper demo --keep`: the real service feeds the page and the console."""

import os
import re
import shlex
import signal
import socket
import subprocess
import urllib.request
from contextlib import suppress
from itertools import takewhile
from urllib.parse import urlsplit

import pytest

from tests.service.monitoring.browser import Page, browse
from tests.support.browser import browser_tab
from tests.support.cli import command, environment
from tests.support.tools import eventually

pytestmark = pytest.mark.slow


def rejected(url):
    with urllib.request.urlopen(url, timeout=30) as response:
        return int(re.search(r" ([\d,]+) payments \w+ payments 1.0.0", Page(response.read().decode()).text)[1])


def test_the_kept_demo_serves_its_page_and_traffic_until_ctrl_c(cli):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command("demo", "--keep"), env=environment(), start_new_session=True, **pipes) as demo:
        try:
            said = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
            address = re.search(r"The status page is at (\S+)", said)
            assert address, said
            variables = dict(shlex.split(each)[0].split("=", 1) for each in re.findall(r"(?m)^export (.*)", said))
            assert "id: payments" in cli("pull", "payments", **variables).out
            guided = rejected(address[1])
            eventually(lambda: rejected(address[1]) > guided)
            page = browse(address[1])
            link = re.search(r"The console is at (\S+)", said)[1]
            with browser_tab() as tab:
                tab.goto(link)
                tab.get_by_text("1.0.0 live").wait_for()
                assert tab.locator("tbody .name").all_inner_texts() == ["payments", "refunds"]
                tab.goto(link.replace("?", "health/payments?"))
                tab.get_by_text("amount.exclusiveMinimum").first.wait_for()
                eventually(lambda: tab.locator("svg:has(.accent), svg:has(.bad), svg:has(line)").count() == 4)
            os.killpg(demo.pid, signal.SIGINT)  # As a terminal does it.
            assert (demo.wait(60), demo.stdout.read()) == (0, "")
            for url in (address[1], link):
                with pytest.raises(ConnectionRefusedError):
                    socket.create_connection(("127.0.0.1", urlsplit(url).port))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(demo.pid, signal.SIGKILL)

    assert "payments 1.0.0 payments checkout enforce" in page.text
    assert "this worker holds partitions 0, 1, 2, 3" in page.text
    assert re.search(r"partition \d, offset \d+ amount must be above 0 ", page.text)
    assert re.search(r"gatekeeper dlq show payments --partition \d --offset \d+", page.text)
    assert "email must be a valid email" in page.text
    assert not re.findall("not an address|-12.50|XYZ", page.html)
    assert len(page.all("svg")) == 2
    assert {each["class"] for each in page.all("g")} == {"passed", "failed"}
    assert page.console == ""
