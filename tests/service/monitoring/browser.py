"""A page as Chromium sees it."""

import os
import subprocess
import tempfile
from html.parser import HTMLParser

from tests.support.tools import program

_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --no-proxy-server --enable-logging=stderr"""


class Page(HTMLParser):
    def __init__(self, html, console=""):
        super().__init__()
        self.html, self.console, self.elements, self._texts = html, console, [], []
        self.feed(html)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag != "style":
            self._texts.append(data)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def browse(url):
    command = [program("chromium", "install it (Debian: chromium)"), *_FLAGS.split()]
    if os.geteuid() == 0:  # It refuses to start as root otherwise.
        command.append("--no-sandbox")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command += [f"--user-data-dir={profile}", "--dump-dom", url]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return Page(done.stdout, "\n".join(line for line in done.stderr.splitlines() if ":CONSOLE" in line))
