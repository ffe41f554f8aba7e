"""A real Alertmanager, its amtool, and a server on loopback that stands for every receiver."""

import json
import shutil
import subprocess
import threading
import urllib.request
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.tools import ROOT, eventually, free_port, program

ALERTMANAGER = ROOT / "deploy/alertmanager"
_HOW_TO_GET_IT = "install Alertmanager (Debian: prometheus-alertmanager)"


def amtool(*arguments):
    done = subprocess.run([program("amtool", _HOW_TO_GET_IT), *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def receivers(config, **labels):
    """Where Alertmanager would send an alert."""
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in labels.items()}
    pairs = [f"{name}={value}" for name, value in quoted.items()]
    return amtool("config", "routes", "test", f"--config.file={config}", *pairs).split(",")


@contextmanager
def inboxes():
    """Yields its address, and the messages posted so far, by their path."""
    received = defaultdict(list)

    class Inbox(BaseHTTPRequestHandler):
        def do_POST(self):
            received[self.path[1:]].append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Inbox) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


def routing(url, owners):
    """An operator's file. Each receiver has a webhook at /NAME, and Slack at /NAME/slack."""
    title, text = '{{ template "gatekeeper.title" . }}', '{{ template "gatekeeper.text" . }}'
    return {
        "route": {"receiver": "platform", "group_by": ["alertname", "topic"], "group_wait": "0s"},
        "templates": [str(ALERTMANAGER / "gatekeeper.tmpl")],
        "receivers": [
            {
                "name": name,
                "webhook_configs": [{"url": f"{url}/{name}"}],
                "slack_configs": [{"api_url": f"{url}/{name}/slack", "title": title, "fallback": title, "text": text}],
            }
            for name in ("platform", *owners.values())
        ],
        "owners": owners,
    }


@contextmanager
def alertmanager(config):
    """Yields its address."""
    executable = shutil.which("alertmanager") or program("prometheus-alertmanager", _HOW_TO_GET_IT)
    address, log = f"127.0.0.1:{free_port()}", config.with_suffix(".log")
    flags = [f"--config.file={config}", "--storage.path=alertmanager", f"--web.listen-address={address}"]
    with log.open("w") as output:
        server = subprocess.Popen([executable, *flags, "--cluster.listen-address="], cwd=config.parent, stderr=output)
    try:
        eventually(lambda: "Listening on" in log.read_text(), 30, log.read_text)
        yield address
    finally:
        server.kill()
        server.wait()


def post_alerts(address, alerts):
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://{address}/api/v2/alerts", json.dumps(alerts).encode(), headers)
    urllib.request.urlopen(request, timeout=20).close()
