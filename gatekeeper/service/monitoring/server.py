"""The status page, `/metrics`, `/healthz` and `/readyz`."""

import logging
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from prometheus_client.exposition import choose_encoder

from gatekeeper.clock import now_ms
from gatekeeper.errors import UsageError
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.metrics import Metrics
from gatekeeper.service.monitoring.page import POLICY, render

log = logging.getLogger(__name__)

# Longer than the worst that a broker outage holds up one turn of the loop.
_STUCK_SECONDS = 90
_TEXT = "text/plain; charset=utf-8"
_HEADERS = {"Content-Security-Policy": POLICY, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


@dataclass
class Health:
    """Written by the worker's loop, read by the server."""

    last_turn: float | None = None
    """None during start-up, which grows with the number of contracts, and in which every request has a time limit."""
    waiting_for: str = "start-up"
    """Empty once the worker is ready."""

    def beat(self, waiting_for: str) -> None:
        self.last_turn, self.waiting_for = time.monotonic(), waiting_for


@contextmanager
def serving(host: str, port: int, metrics: Metrics, health: Health, board: StatusBoard) -> Iterator[int]:
    """Yields the port, which the system chooses if it is 0."""

    class _MonitoringHandler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, content_type, body = _answer(self.path, self.headers.get("Accept", ""), metrics, health, board)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            for name, value in _HEADERS.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class _MonitoringServer(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            if not isinstance(fault := sys.exception(), OSError):  # A client that hangs up is no news.
                log.error("can't answer an HTTP request: %r", fault)

    try:
        server = _MonitoringServer((host, port), _MonitoringHandler)
    except OSError as fault:
        raise UsageError(f"can't listen on {host}:{port}: {fault.strerror}; choose another with --listen") from None
    threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
    with server:
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _answer(
    target: str, accept: str, metrics: Metrics, health: Health, board: StatusBoard
) -> tuple[HTTPStatus, str, bytes]:
    path, _, query = target.partition("?")
    if path == "/metrics":
        encode, content_type = choose_encoder(accept)
        return HTTPStatus.OK, content_type, encode(metrics.registry)
    silence = 0 if health.last_turn is None else time.monotonic() - health.last_turn
    problems = {
        "/healthz": f"the loop has not turned for {silence:.0f} s" if silence > _STUCK_SECONDS else "",
        "/readyz": health.waiting_for and f"waiting for {health.waiting_for}",
    }
    if path == "/":
        topic, notice = dict(parse_qsl(query)).get("topic", ""), problems["/healthz"] or problems["/readyz"]
        if page := render(board, now_ms(), topic=topic, notice=notice):
            return HTTPStatus.OK, "text/html; charset=utf-8", page.encode()
        return HTTPStatus.NOT_FOUND, _TEXT, b"this worker serves no such topic\n"
    if path not in problems:
        return HTTPStatus.NOT_FOUND, _TEXT, b"try /, /metrics, /healthz or /readyz\n"
    return (
        HTTPStatus.SERVICE_UNAVAILABLE if problems[path] else HTTPStatus.OK,
        _TEXT,
        f"{problems[path] or 'ok'}\n".encode(),
    )
