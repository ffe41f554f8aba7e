"""The sandbox's two servers, on loopback."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka import Producer

from gatekeeper.sandbox.registry import ApiError, MemoryRegistry

LIMITS = (
    "The broker is librdkafka's mock cluster, which is only for trying things out:",
    "- it has no real transactions, so the service runs at-least-once here, not exactly-once;",
    "- it creates each topic on first use, with 4 partitions, and can't configure or compact one;",
    "- it keeps about 5 MiB a partition, in memory. Everything is gone when the sandbox stops.",
)


@dataclass(frozen=True)
class Sandbox:
    bootstrap_servers: str
    registry_url: str

    @property
    def variables(self) -> dict[str, str]:
        """The service has no sandbox branch: these ordinary settings are all that differs."""
        return {
            "GATEKEEPER_BOOTSTRAP_SERVERS": self.bootstrap_servers,
            "GATEKEEPER_REGISTRY_URL": self.registry_url,
            "GATEKEEPER_GUARANTEE": "at-least-once",
            "GATEKEEPER_CREATE_TOPICS": "false",
            "GATEKEEPER_READ_TOPIC_CONFIGS": "false",
            "GATEKEEPER_KAFKA__ALLOW_AUTO_CREATE_TOPICS": "true",
        }


@contextmanager
def running_sandbox() -> Iterator[Sandbox]:
    # The mock cluster lives as long as the client that owns it.
    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as owner, running_registry() as registry_url:
        (broker,) = owner.list_topics(timeout=10).brokers.values()
        yield Sandbox(f"{broker.host}:{broker.port}", registry_url)


@contextmanager
def running_registry() -> Iterator[str]:
    with _RegistryServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), name="registry", daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


class _RegistryHandler(BaseHTTPRequestHandler):
    server: "_RegistryServer"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        url = urlsplit(self.path)
        path = [unquote(part) for part in url.path.strip("/").split("/")]
        serialized = parse_qs(url.query).get("format") == ["serialized"]
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            with self.server.lock:
                status, reply = 200, self.server.registry.handle(self.command, path, body, serialized=serialized)
        except ApiError as refusal:
            status, reply = refusal.status, {"error_code": refusal.code, "message": str(refusal)}
        except ValueError:
            status, reply = 400, {"error_code": 400, "message": "The body is not JSON"}
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = answer  # noqa: N815

    def log_message(self, *_: object) -> None:
        pass


class _RegistryServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _RegistryHandler)
        self.registry, self.lock = MemoryRegistry(), threading.Lock()

    def handle_error(self, *_: object) -> None:
        pass  # A client that hangs up is not worth a traceback.
