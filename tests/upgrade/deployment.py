"""One installation of Gatekeeper, with a registry, topics and a group of its own, on which builds take turns."""

import json
import re
import subprocess
from contextlib import ExitStack, closing, contextmanager

import fastavro

from gatekeeper.registry.client import Registry
from gatekeeper.sandbox.servers import running_registry
from tests.support.cli import environment
from tests.support.contracts import framed
from tests.support.secured import documented_acls, grant
from tests.support.stage import Stage, violations
from tests.upgrade import traffic
from tests.upgrade.builds import released_page


@contextmanager
def deployed(kafka, login, folder):
    folder.mkdir()
    with running_registry() as url, closing(Stage(kafka, url, folder)) as stage, ExitStack() as cleanup:
        yield Deployment(stage, login, cleanup)


class Deployment:
    """Its methods take and give topics' names without their prefix, so that deployments can be compared."""

    def __init__(self, stage, login, cleanup):
        """Its workers have exactly the ACLs that the release documents."""
        self._stage, self._cleanup = stage, cleanup
        self._topics = {name: stage.topic(f"-{name}", count) for name, count in traffic.PARTITIONS.items()}
        self._login = login | {"GATEKEEPER_UNIQUE_BY_PARTITION": self._topics["json"]}
        page = released_page("docs/service.md")
        grant(stage, {acl for topic in self._topics.values() for acl in documented_acls(page, stage, topic)})
        self._workers = {}
        self._held, self._due = [], 0
        traffic.write_contracts(stage.folder / "contracts")

    def run(self, build, *arguments):
        done = subprocess.run(
            build.command(*arguments, "--format=json"),
            env=environment(**self._stage.variables),
            cwd=self._stage.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def register(self, build, *paths):
        """Workers are never given these variables, so they must find them in the entries."""
        variables = f"--var=PREFIX={self._stage.name}", "--var=LANE_PATTERN=^[A-Z][0-9]$"
        return [each["action"] for each in self.run(build, "register", *paths, *variables)["contracts"]]

    def dlq(self, build, command, topic, *arguments):
        return self.run(build, "dlq", command, self._topics[topic], *arguments)

    def serve_with(self, *builds):
        """Starts and stops workers until there is one for each build, and each has partitions."""
        for build in self._workers.keys() - {*builds}:
            self._workers.pop(build).stop()
        for build in {*builds} - self._workers.keys():
            self._workers[build] = self._stage.start(
                command=build.command, GATEKEEPER_KAFKA__SESSION_TIMEOUT_MS="30000", **self._login
            )
        for worker in self._workers.values():
            self.wait_until(lambda worker=worker: "partitions newly assigned" in worker.log)
            worker.ready()

    def judged_by(self, build, topic):
        return self._workers[build].metric("gatekeeper_records_total", topic=self._topics[topic])

    def load(self, rounds):
        """Writes each round behind an open transaction, which hides it from workers until `next_round`.

        No partition is found quiet before the last round, so the clock closes no window.
        """
        for round_ in rounds:
            hold = self._cleanup.enter_context(self._stage.open_transaction(self._topics["addresses"]))
            for topic in traffic.PARCEL_TOPICS:
                for partition in range(traffic.PARTITIONS[topic]):
                    hold.produce(self._topics[topic], b"uncommitted", partition=partition)
            assert hold.flush(60) == 0
            self._held.append((hold, sum(self._send(*place, records) for place, records in round_.items())))

    def next_round(self):
        """Returns once the workers have routed it."""
        hold, count = self._held.pop(0)
        hold.abort_transaction(60)
        self._due += count
        outputs = [f"{name}.{suffix}" for name in self._topics.values() for suffix in ("valid", "dlq")]
        self.wait_until(lambda: sum(len(self._stage.read(each)) for each in outputs) >= self._due)

    def wait_until(self, condition):
        self._stage.until(condition)

    def finish(self, build):
        """Routes what was replayed, and lets the clock close every window."""
        self.serve_with()
        self._stage.catch_up(command=build.command, **self._login)

    def valid(self, topic):
        """In order within each partition."""
        messages = sorted(self._stage.read_all(f"{self._topics[topic]}.valid"), key=lambda each: each.partition())
        return [(each.partition(), each.key(), each.value()) for each in messages]

    def dead_letters(self, topic):
        """Without the violations' wording, which may improve."""
        return sorted(
            (
                each.partition(),
                int(dict(each.headers())["gatekeeper.offset"]),
                dict(each.headers())["gatekeeper.version"].decode(),
                sorted((found["rule"], found["field"]) for found in violations(each)),
                each.value(),
            )
            for each in self._stage.read_all(f"{self._topics[topic]}.dlq")
        )

    def verdicts(self, topic, until):
        return sorted(
            (each["rule"], each["window_start"], each["version"], each["value"], each["passed"])
            for each in self._stage.verdicts(everything=True)
            if each["topic"] == self._topics[topic] and each["window_end"] <= until
        )

    def repeat_across_partitions(self, build, time_ms):
        """With an empty disk. Returns the rules that a repeat of the release's first valid record breaks."""
        self._send("avro", 1, [(time_ms, traffic.parcel(4, time_ms))])
        disk = {"GATEKEEPER_STATE_DIR": str(self._stage.folder / "empty")}
        self._stage.catch_up(command=build.command, **self._login | disk)
        return violations(self._stage.read_all(f"{self._topics['avro']}.dlq")[-1])

    def key_formats(self):
        """Of the chunks that compaction would keep."""
        chunks = {each.key(): each.value() for each in self._stage.read_all(f"gatekeeper.{self._stage.name}.keys")}
        return {value[0] for value in chunks.values() if value}

    def skipped_checks(self, build):
        worker = self._workers[build]
        self.wait_until(lambda: worker.metric("gatekeeper_check_skipped") == 3)
        return sorted(set(re.findall(r"the (\S+) check is skipped", worker.log)))

    def _send(self, topic, partition, records):
        name, encode = self._topics[topic], self._encoder(topic)
        for time_ms, record in records:
            self._stage.producer.produce(name, encode(record), b"key", partition, timestamp=time_ms)
        self._stage.send(name)
        return len(records)

    def _encoder(self, topic):
        if topic == "json":
            return lambda record: json.dumps(record | {"price": float(record["price"])}, default=str).encode()
        stored = Registry(self._stage.registry_url, {}).version(f"{self._topics[topic]}-value", 1)
        schema = fastavro.parse_schema(json.loads(stored.text))
        return lambda record: framed(stored.id, schema, record)
