"""Real `gatekeeper run` processes on real Kafka, watched by an independent read_committed consumer."""

import json
import re
import subprocess
import urllib.error
import urllib.request
import uuid
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from textwrap import dedent

import fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic, ResourceType
from prometheus_client.parser import text_string_to_metric_families

from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.registry.client import Registry
from gatekeeper.registry.planning import Submission
from gatekeeper.registry.registrar import Registrar
from tests.support.cli import command, environment
from tests.support.contracts import framed, linted
from tests.support.tools import eventually


class Service:
    def __init__(self, command_line, variables, log):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(command_line, env=environment(**variables), stderr=output, cwd=log.parent)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def url(self):
        return eventually(lambda: re.search(r"(http://\S+)/metrics", self.log), explain=lambda: self.log)[1]

    def get(self, path):
        try:
            with urllib.request.urlopen(self.url + path, timeout=20) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def ready(self):
        eventually(lambda: self.get("/readyz")[0] == 200, explain=lambda: self.log)
        return self

    def metric(self, name, /, **labels):
        """The sum of the matching series, or None if there is none."""
        samples = (
            sample for family in text_string_to_metric_families(self.get("/metrics")[1]) for sample in family.samples
        )
        values = [each.value for each in samples if each.name == name and labels.items() <= each.labels.items()]
        return sum(values) if values else None

    def says(self, text, seconds=90):
        eventually(lambda: text in self.log, seconds, lambda: self.log)

    def holds(self, topic):
        """How many of its partitions this worker has restored."""
        return sum(
            line.startswith("gatekeeper_consumer_lag_records{") and f'topic="{topic}"' in line
            for line in self.get("/metrics")[1].splitlines()
        )

    def wait(self, seconds=120):
        eventually(lambda: self.process.poll() is not None, seconds, lambda: self.log)
        assert "Traceback" not in self.log, self.log
        return self.process.returncode

    def stop(self):
        self.process.terminate()
        assert self.wait() == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Stage:
    """One test's topics, group and processes. Names are unique, so tests can share a broker."""

    def __init__(self, kafka, registry_url, folder):
        self.kafka, self.registry_url, self.folder = kafka, registry_url, folder
        self.name = f"t{uuid.uuid4().hex[:8]}"
        self.admin = kafka.admin()
        self.client = {"bootstrap.servers": kafka.address, "log_level": 0}
        self.producer = Producer({**self.client, "enable.idempotence": True, "message.max.bytes": 2**25})
        self.verdicts_topic = f"{self.name}-verdicts"
        self.variables = {
            "GATEKEEPER_BOOTSTRAP_SERVERS": kafka.address,
            "GATEKEEPER_REGISTRY_URL": registry_url,
            "GATEKEEPER_GROUP": self.name,
            "GATEKEEPER_LISTEN": "127.0.0.1:0",
            "GATEKEEPER_STATE_DIR": str(folder / "state"),
            "GATEKEEPER_TOPIC_NAMES__VERDICTS": self.verdicts_topic,
            "GATEKEEPER_KAFKA__SESSION_TIMEOUT_MS": "6000",
        }
        self.services = []
        self._reader = Consumer(
            {
                **self.client,
                "group.id": f"{self.name}-reader",
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 10,
            }
        )
        self._watched = set()
        self._read = defaultdict(list)

    def close(self):
        for service in self.services:
            service.kill()
        self._reader.close()

    def logs(self):
        return "\n".join(f"--- worker {index}\n{each.log[-5000:]}" for index, each in enumerate(self.services))

    def topic(self, suffix="", partitions=1, **config):
        """Creates a topic. `max_message_bytes=1` sets max.message.bytes."""
        name = self.name + suffix
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, -1, config=config)])[name].result()
        eventually(lambda: len(self.admin.list_topics(name, timeout=10).topics[name].partitions) == partitions)
        return name

    def register(self, contract):
        """Returns a function that encodes a record for the contract's first topic."""
        result = linted(contract)
        assert result.contract, [str(finding) for finding in result.findings]
        entry = (
            Registrar(Registry(self.registry_url, {})).register(Submission(result.contract, result.source, {})).entry
        )
        topic = result.contract.topics[0]
        return partial(framed, entry.schema_ids[topic.name], fastavro.parse_schema(avro_schema(topic)))

    def retire(self, contract_id, major):
        Registrar(Registry(self.registry_url, {})).retire(contract_id, str(major), force=True)

    def send(self, topic, *values, partition=0, **more):
        for value in values:
            self.producer.produce(topic, value, partition=partition, **more)
        assert self.producer.flush(60) == 0

    @contextmanager
    def open_transaction(self, topic, value=b"uncommitted", partition=0, **more):
        """Yields an upstream producer whose transaction holds one record."""
        with Producer(
            {**self.client, "transactional.id": uuid.uuid4().hex, "transaction.timeout.ms": 900_000}
        ) as upstream:
            upstream.init_transactions(60)
            upstream.begin_transaction()
            upstream.produce(topic, value, partition=partition, **more)
            assert upstream.flush(60) == 0
            yield upstream

    def start(self, *arguments, command=command, **variables):
        log = self.folder / f"worker-{len(self.services)}.log"
        service = Service(command("run", *arguments), self.variables | variables, log)
        self.services.append(service)
        return service

    def catch_up(self, *arguments, **variables):
        service = self.start("--until-caught-up", *arguments, **variables)
        assert service.wait() == 0, service.log
        return service

    def command(self, *arguments, **variables):
        variables = environment(**self.variables | variables)
        return subprocess.run(
            command(*arguments), env=variables, cwd=self.folder, capture_output=True, text=True, check=False
        )

    def sabotage(self, code):
        """The variables that make a worker run this code as it starts, for faults that can't be had from outside."""
        (folder := self.folder / f"sabotage-{uuid.uuid4().hex[:8]}").mkdir()
        (folder / "sitecustomize.py").write_text(dedent(code))
        return {"PYTHONPATH": str(folder), "POLARS_MAX_THREADS": "1"}

    def configure(self, topic, **config):
        entries = [
            ConfigEntry(name.replace("_", "."), str(value), incremental_operation=AlterConfigOpType.SET)
            for name, value in config.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()

    def until(self, condition, seconds=90):
        return eventually(condition, seconds, self.logs)

    def read(self, topic):
        """What has been committed to the topic so far, as far as the reader has come."""
        partitions = {(topic, each) for each in self.admin.list_topics(topic, timeout=30).topics[topic].partitions}
        if new := partitions - self._watched:
            self._reader.list_topics(topic, timeout=30)  # It may not know of partitions just added.
            self._reader.incremental_assign([TopicPartition(*each, OFFSET_BEGINNING) for each in new])
            self._watched |= new
        for message in self._reader.consume(100_000, 0.05):
            if not message.error():
                self._read[message.topic()].append(message)
        return self._read[topic]

    def read_at_least(self, topic, count, seconds=90):
        self.until(lambda: len(self.read(topic)) >= count, seconds)
        return self._read[topic]

    def read_all(self, topic):
        """Everything up to the topic's last stable offsets."""
        self.read(topic)
        partitions = [TopicPartition(*each) for each in self._watched if each[0] == topic]
        ends = [self._reader.get_watermark_offsets(each, timeout=30) for each in partitions]

        def reached():
            self.read(topic)
            positions = self._reader.position(partitions)
            return all(low == high or each.offset >= high for each, (low, high) in zip(positions, ends, strict=True))

        self.until(reached)
        return self._read[topic]

    def verdicts(self, rule=None, *, everything=False):
        messages = (self.read_all if everything else self.read)(self.verdicts_topic)
        return [each for each in (json.loads(message.value()) for message in messages) if rule in (None, each["rule"])]


def violations(letter):
    return json.loads(dict(letter.headers())["gatekeeper.violations"])


def rules(letter):
    return sorted(each["rule"] for each in violations(letter))
