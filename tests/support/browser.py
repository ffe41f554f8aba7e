"""Chromium, driven by Playwright, with axe."""

from contextlib import contextmanager
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.support.tools import program

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]


@contextmanager
def browser_tab(**options):
    """A script's error, a refusal by the page's policy, or a request to another host fails the test."""
    path, complaints = program("chromium", "install it (Debian: chromium)"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        tab = browser.new_context(**{"viewport": LAPTOP} | options).new_page()
        tab.set_default_timeout(90_000)
        tab.on("pageerror", lambda error: complaints.append(str(error)))
        tab.on("console", lambda it: "Content Security Policy" in it.text and complaints.append(it.text))
        tab.on("request", lambda it: urlsplit(it.url).hostname != "127.0.0.1" and complaints.append(it.url))
        yield tab
        browser.close()
    assert complaints == []


def overflow(tab):
    """The pixels by which the page is wider than its window."""
    return tab.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def accessibility_faults(tab):
    found = Axe().run(tab, options={"resultTypes": ["violations"]}).response["violations"]
    return [f"{each['id']}: {node['html']}" for each in found for node in each["nodes"]]
