"""Someone who follows the console's links and fills in its forms, without a browser."""

import json
import re
import subprocess
from contextlib import contextmanager
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin

from gatekeeper.console.access import Access
from gatekeeper.console.app import create_app
from gatekeeper.console.folder import ContractFolder
from gatekeeper.console.sources import Sources
from gatekeeper.settings import Settings
from tests.support.cli import command, environment
from tests.support.tools import eventually

TOKEN = "a-token-for-the-tests"
ORIGIN = {"Origin": "http://localhost"}


class Screen(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.status, self.url, self.html = response.status_code, response.request.url, response.text
        self.links, self.forms, self.tags, self._texts, self._open, self._loose = [], [], [], [], [], {}
        self.feed(self.html)
        self.text = " ".join(" ".join(self._texts).split())
        for form in self.forms:
            form["values"] |= self._loose.get(form.get("id"), {})

    @property
    def is_loading(self):
        return 'data-reload="1"' in self.html

    def problem(self, name):
        """What stands beside that input."""
        found = re.search(rf'id="about-{re.escape(name)}">\s*<p class="problem">(.*?)</p>', self.html, re.DOTALL)
        return found and found[1].replace("&#39;", "'")

    def handle_starttag(self, tag, attrs):
        own = dict(attrs) | {"tag": tag, "text": ""}
        self.tags.append(own)
        if tag == "form":
            self.forms.append(own | {"values": {}, "buttons": []})
        elif tag == "input" and "name" in own and own.get("type") != "file":
            values = self._loose.setdefault(own["form"], {}) if "form" in own else self.forms[-1]["values"]
            if own.get("type") != "checkbox":
                values[own["name"]] = own.get("value", "")
            elif "checked" in own:
                values.setdefault(own["name"], []).append(own.get("value", "on"))
        elif tag == "option" and self._open and ("selected" in own or self._open[-1]["name"] not in self._values):
            self._values[self._open[-1]["name"]] = own["value"]
        elif tag in ("a", "button", "textarea", "select"):
            self._open.append(own)

    def handle_endtag(self, tag):
        if self._open and tag == self._open[-1]["tag"]:
            own = self._open.pop()
            if tag == "textarea":
                self._values[own["name"]] = own["text"].removeprefix("\n").replace("\n", "\r\n")
            own["text"] = " ".join(own["text"].split())
            (self.links if tag == "a" else self.forms[-1]["buttons"] if tag == "button" else []).append(own)

    def handle_data(self, data):
        self._texts.append(data)
        for each in self._open:
            each["text"] += data

    @property
    def _values(self):
        return self.forms[-1]["values"]


class Visitor:
    def __init__(self, folder, access=None, **settings):
        self.folder = folder
        self.sources = Sources(ContractFolder(folder, {}), Settings(**settings))
        self.app = create_app(self.sources, access or Access(TOKEN, "127.0.0.1"))
        self.client = self.app.test_client()
        self.screen = None
        self.client.get(f"/?token={TOKEN}")

    @classmethod
    def on(cls, stage, **settings):
        (folder := stage.folder / "contracts").mkdir(exist_ok=True)
        live = {"bootstrap_servers": stage.kafka.address, "registry_url": stage.registry_url, "group": stage.name}
        return cls(folder, **live | {"topic_names": {"verdicts": stage.verdicts_topic}} | settings)

    def write(self, name, contract):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        path.write_bytes((json.dumps(contract, indent=1) if isinstance(contract, dict) else contract).encode())
        return path

    def open(self, url, **query):
        """Comes again until the page has all of its parts."""
        self.screen = Screen(self.client.get(url + f"?{urlencode(query)}" * bool(query), follow_redirects=True))
        if self.screen.is_loading:
            eventually(lambda: not self._reload().is_loading, explain=lambda: self.screen.text)
        return self.screen

    def until(self, url, text):
        eventually(lambda: text in self.open(url).text, explain=lambda: self.screen.text)
        return self.screen

    def click(self, start):
        links = [each["href"] for each in self.screen.links if each["text"].startswith(start)]
        assert links, self.screen.text
        return self.open(urljoin(self.screen.url, links[0]))

    def press(self, start, **typed):
        found = [(it, each) for it in self.screen.forms for each in it["buttons"] if each["text"].startswith(start)]
        assert found, self.screen.text
        form, button = found[0]
        values = form["values"] | ({button["name"]: button["value"]} if "name" in button else {}) | typed
        url = urljoin(self.screen.url, form.get("action", "")).partition("#")[0]
        if form.get("method") != "post":
            return self.open(f"{url.partition('?')[0]}?{urlencode(values, doseq=True)}")
        response = self.client.post(url, data=values, headers=ORIGIN)
        if response.status_code == 303:
            response = self.client.get(response.location)
        self.screen = Screen(response)
        return self.screen

    def _reload(self):
        self.screen = Screen(self.client.get(self.screen.url))
        return self.screen


@contextmanager
def running_console(folder, *arguments, **variables):
    """The real command. Yields its process and the link that it prints."""
    line = command("console", folder, "--listen=127.0.0.1:0", *arguments)
    with subprocess.Popen(line, env=environment(**variables), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()
