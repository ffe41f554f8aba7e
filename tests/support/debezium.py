"""A real Debezium for PostgreSQL, in one Kafka Connect worker."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests.support.postgres import PASSWORD, USER
from tests.support.servers import KAFKA_VERSION, QUICK_JVM
from tests.support.tools import classpath, eventually, free_port, java

_WORKER = (
    f"org.apache.kafka:connect-runtime:{KAFKA_VERSION}",
    f"org.apache.kafka:connect-json:{KAFKA_VERSION}",
    "io.debezium:debezium-connector-postgres:3.7.1.Final",
    "org.slf4j:slf4j-simple:1.7.36",
)
_APICURIO_CONVERTER = "io.apicurio:apicurio-registry-utils-converter:2.6.13.Final"
_JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


def _converter(name, settings):
    settings = {"": name} | {f".{setting}": value for setting, value in settings.items()}
    return {f"{side}.converter{suffix}": value for side in ("key", "value") for suffix, value in settings.items()}


def json_converter(*, has_schemas=True):
    return _converter(_JSON_CONVERTER, {"schemas.enable": has_schemas})


def avro_converter(apicurio_url, *, has_headers=True):
    """Apicurio's, given the URL of the registry's Confluent API."""
    settings = {
        "apicurio.registry.url": apicurio_url.partition("/apis/")[0] + "/apis/registry/v2",
        "apicurio.registry.auto-register": True,
        **({} if has_headers else {"apicurio.registry.headers.enabled": False}),
    }
    return _converter("io.apicurio.registry.utils.converter.AvroConverter", settings)


def _connector(prefix, database):
    return {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "topic.prefix": prefix,
        "slot.name": prefix,
        "publication.name": prefix,
        "database.hostname": "127.0.0.1",
        "database.port": database.port,
        "database.user": USER,
        "database.password": PASSWORD,
        "database.dbname": database.name,
        "topic.creation.default.partitions": 1,
        "topic.creation.default.replication.factor": 1,
    }


class Connect:
    def __init__(self, url, log):
        self._url, self._log = url, log

    def capture(self, database, prefix, settings):
        """Returns once the snapshot's first row is sent, as Apicurio fails two connectors that register at once."""
        config = {name: str(value) for name, value in (_connector(prefix, database) | settings).items()}
        self._ask(f"/connectors/{prefix}/config", config)

        def has_sent():
            tasks = self._ask(f"/connectors/{prefix}/status")["tasks"]
            assert not any(task["state"] == "FAILED" for task in tasks), tasks
            return self._ask(f"/connectors/{prefix}/topics")[prefix]["topics"]

        self.until(has_sent)

    def until(self, condition):
        def answered():
            try:
                return condition()
            except OSError:
                return False

        return eventually(answered, 180, lambda: self._log.read_text()[-5000:])

    def is_ready(self):
        return self._ask("/health")

    def _ask(self, path, content=None):
        data, method = (json.dumps(content).encode(), "PUT") if content else (None, "GET")
        request = urllib.request.Request(self._url + path, data, {"Content-Type": "application/json"}, method=method)
        with urllib.request.urlopen(request, timeout=120) as response:
            return json.load(response)


@contextmanager
def connect(folder, kafka):
    """Yields a worker with no connectors."""
    jars, plugin = classpath(*_WORKER), folder / "plugins/apicurio"
    plugin.mkdir(parents=True)
    for jar in Path(classpath(_APICURIO_CONVERTER)).parent.glob("*.jar"):
        if not jar.name.startswith(("connect-", "kafka-", "slf4j-")):
            (plugin / jar.name).symlink_to(jar)
    url, log = f"http://127.0.0.1:{free_port()}", folder / "connect.log"
    settings = {
        "bootstrap.servers": kafka.address,
        "listeners": url,
        "offset.storage.file.filename": "offsets",
        "plugin.path": plugin.parent,
        **json_converter(),
    }
    (folder / "worker.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    command = [java(), *QUICK_JVM, "-cp", jars, "org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties"]
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
        try:
            worker = Connect(url, log)
            worker.until(worker.is_ready)
            yield worker
        finally:
            process.kill()
