"""A loopback proxy in front of a registry, for outages, races, logins and TLS.

Each request goes to `proxy.hook`, which returns a Reply, or None to drop the connection:

    proxy.hook = lambda request: Reply(503)                      # an outage
    proxy.hook = lambda request: request.forward() and None      # it takes effect, but the answer is lost
    proxy.hook = lambda request: go.wait() and request.forward()  # held until an Event is set
    proxy.hook = Request.forward                                 # back to normal
"""

import ssl
import threading
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b'{"error_code": 0, "message": "said the proxy"}'
    headers: tuple = ()


@dataclass(frozen=True)
class Request:
    upstream: str
    method: str
    path: str
    """Without the prefix and the query."""
    query: str = ""
    body: bytes = b""

    def forward(self):
        url = urlsplit(self.upstream)
        target = f"{url.path}{self.path}?{self.query}".removesuffix("?")
        with closing(HTTPConnection(url.netloc, timeout=60)) as connection:
            connection.request(self.method, target, self.body, {"Content-Type": _MEDIA_TYPE})
            response = connection.getresponse()
            return Reply(response.status, response.read())


class Proxy(ThreadingHTTPServer):
    """`authorization` is the header to demand, `prefix` a path such as /registry, `tls` a Certificates."""

    request_queue_size = 64

    def __init__(self, upstream, *, authorization=None, prefix="", tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.authorization, self.prefix = upstream, authorization, prefix
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}{prefix}"
        self.requests = []
        self.hook = Request.forward
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.certificate, tls.key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), name="proxy", daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except OSError:  # A client hung up, or refused the certificate.
            self.close_connection = True

    def answer(self):
        reply = self._reply(self.server, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        self.send_header("Content-Type", _MEDIA_TYPE)
        self.send_header("Content-Length", str(len(reply.body)))
        for header in reply.headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_DELETE = answer  # noqa: N815

    def _reply(self, proxy, body):
        path, _, query = self.path.partition("?")
        request = Request(proxy.upstream, self.command, path.removeprefix(proxy.prefix), query, body)
        proxy.requests.append((request.method, request.path))
        if proxy.authorization and self.headers.get("Authorization") != proxy.authorization:
            return Reply(401)
        return proxy.hook(request) if path.startswith(f"{proxy.prefix}/") else Reply(404)

    def log_message(self, *_):
        pass
