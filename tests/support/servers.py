"""Real Apache Kafka and a real Apicurio Registry, on loopback."""

import os
import socket
import subprocess
import tarfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.tools import cached, classpath, eventually, free_port, java, maven

KAFKA_VERSION = "4.4.0"
# Later ones leave a transaction open for ever if it ends while a partition has no leader (KAFKA-20734).
RESTARTABLE_KAFKA_VERSION = "4.2.2"
_APICURIO_VERSION = "2.3.1.Final"
# The quick compiler alone: these JVMs live for minutes, and share the machine with what is being tested.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g")
_SMALL_JVM = (*QUICK_JVM[:-1], "-Xmx384m")


class Kafka:
    """One broker with its defaults, but for what a single node needs. It can be stopped and started again."""

    def __init__(
        self, folder, properties=None, format_arguments=(), jvm=QUICK_JVM, ports=None, version=KAFKA_VERSION, plugins=()
    ):
        jars = classpath(f"org.apache.kafka:kafka_2.13:{version}", "org.slf4j:slf4j-simple:1.7.36")
        if plugins:
            subprocess.run([java("javac"), "-proc:none", "-cp", jars, "-d", folder / "classes", *plugins], check=True)
            jars += f"{os.pathsep}{folder / 'classes'}"
        self._java = [java(), *jvm, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars]
        self._folder = folder
        self.port, controller = ports or (free_port(), free_port())
        self.address = f"127.0.0.1:{self.port}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": "PLAINTEXT://{address},CONTROLLER://{controller}",
            "advertised.listeners": "PLAINTEXT://{address}",
            "log.dirs": folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "auto.create.topics.enable": "false",
            **(properties or {}),
        }
        text = "".join(f"{name}={value}\n" for name, value in settings.items() if value is not None)
        (folder / "server.properties").write_text(
            text.format(address=self.address, controller=f"127.0.0.1:{controller}")
        )
        storage = ["kafka.tools.StorageTool", "format", "-t", "gatekeeper-test-kafka0", "-c", "server.properties"]
        subprocess.run([*self._java, *storage, *format_arguments], cwd=folder, check=True, capture_output=True)
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self._folder / "kafka.log"
        with log.open("a") as output:
            command = [*self._java, "kafka.Kafka", "server.properties"]
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=output, stderr=output)
        try:
            eventually(self._answers, explain=log.read_text)
        except BaseException:
            self.kill()
            raise

    def stop(self):
        self._process.terminate()
        self._process.wait(120)

    def signal(self, number):
        self._process.send_signal(number)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def admin(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def _answers(self):
        try:
            socket.create_connection(("127.0.0.1", self.port), 1).close()
            return self.admin().list_topics(timeout=2).brokers
        except (OSError, KafkaException):
            return False


def managed_kafka(folder, *, is_tiered=False):
    """A broker that refuses the topic settings that managed platforms refuse."""
    tiered = {
        "remote.log.storage.system.enable": "true",
        "remote.log.storage.manager.class.name": "EmptyTier",
        "remote.log.metadata.manager.listener.name": "PLAINTEXT",
        "rlmm.config.remote.log.metadata.topic.replication.factor": 1,
        "rlmm.config.remote.log.metadata.topic.min.isr": 1,
        "rlmm.config.remote.log.metadata.topic.num.partitions": 1,
    }
    properties = {"create.topic.policy.class.name": "ManagedPolicy", **(tiered if is_tiered else {})}
    return Kafka(folder, properties, plugins=[*Path(__file__).with_name("java").glob("*.java")])


class Cluster:
    """Three brokers, each a controller too. A write needs two of its three replicas, so any one broker may be lost."""

    GROUP_LOG, TRANSACTION_LOG = "__consumer_offsets", "__transaction_state"

    def __init__(self, folder):
        free = set()
        while len(free) < 6:
            free.add(free_port())
        ports = {node: (free.pop(), free.pop()) for node in (1, 2, 3)}
        shared = {
            "controller.quorum.voters": ",".join(f"{node}@127.0.0.1:{port}" for node, (_, port) in ports.items()),
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "transaction.state.log.min.isr": 2,
            # So that a role moves only when its broker is lost.
            "auto.leader.rebalance.enable": "false",
            # A dead broker is noticed in 4 s and not 9, only to shorten the run.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            # The default is a third of the heap.
            "log.cleaner.dedupe.buffer.size": 2**23,
        }

        def formatted(node):
            (home := folder / f"broker-{node}").mkdir()
            return Kafka(home, shared | {"node.id": node}, jvm=_SMALL_JVM, ports=ports[node])

        with ThreadPoolExecutor() as threads:
            self.brokers = dict(zip(ports, threads.map(formatted, ports), strict=True))
        self.address = ",".join(broker.address for broker in self.brokers.values())

    def __enter__(self):
        try:
            # Together, since none answers until a majority of the controllers is up.
            with ThreadPoolExecutor() as threads:
                list(threads.map(Kafka.start, self.brokers.values()))
            eventually(lambda: len(self.admin().list_topics(timeout=30).brokers) == len(self.brokers))
            self._place_coordinators()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for broker in self.brokers.values():
            broker.kill()

    def admin(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def partitions(self):
        """Each partition's leader, replicas and in-sync replicas, by its topic and number."""
        topics = self.admin().list_topics(timeout=30).topics
        return {(name, number): each for name, topic in topics.items() for number, each in topic.partitions.items()}

    def is_in_sync(self):
        return all({*each.isrs} == self.brokers.keys() for each in self.partitions().values())

    def _place_coordinators(self):
        """On brokers 2 and 3, and each fails over to broker 1, so that one can be lost without the other."""
        admin, config = self.admin(), {"cleanup.policy": "compact"}
        logs = [
            NewTopic(name, 1, replica_assignment=[replicas], config=config)
            for name, replicas in ((self.GROUP_LOG, [2, 1, 3]), (self.TRANSACTION_LOG, [3, 1, 2]))
        ]
        for created in admin.create_topics(logs).values():
            created.result()


@contextmanager
def apicurio(folder):
    """Yields the URL of its Confluent API."""

    def download(target):
        artifact = f"io.apicurio:apicurio-registry-app:{_APICURIO_VERSION}:tar.gz:all"
        maven(target, "dependency:copy", f"-Dartifact={artifact}", "-DoutputDirectory=.")
        with tarfile.open(next(target.glob("*.tar.gz"))) as archive:
            archive.extractall(target, filter="data")

    def answers():
        try:
            return urllib.request.urlopen(f"{url}/subjects", timeout=5).read()
        except OSError:
            return False

    command, port, log = [java(), *QUICK_JVM], free_port(), folder / "apicurio.log"
    runner = next(cached(f"apicurio-{_APICURIO_VERSION}", download).rglob("*-runner.jar"))
    command += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}", "-jar", runner]
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
        try:
            eventually(answers, explain=log.read_text)
            yield url
        finally:
            process.kill()
