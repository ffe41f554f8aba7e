"""Workers, a broker and a registry, failing in turn while a stream is fed to them."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from random import Random

import fastavro

from gatekeeper.clock import now_ms
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.registry.client import Registry
from tests.chaos import model
from tests.support import contracts
from tests.support.proxy import Reply, Request

FAULTS = ("kill", "freeze", "join", "leave", "restart_broker", "registry_outage", "intrude")
_PARTITIONS = 6
_CHUNKS_PER_FAULT = 8
_EXIT_CODES = (0, 3, -signal.SIGKILL)


class Storm:
    def __init__(self, stage, proxy, seed, records, workers=3, **variables):
        self._stage, self._proxy, self._random = stage, proxy, Random(seed)
        self._variables = {
            "GATEKEEPER_REGISTRY_URL": proxy.url,
            "GATEKEEPER_KAFKA__TRANSACTION_TIMEOUT_MS": "6000",
            **variables,
        }
        # Without transactions, a batch that is judged again may pass the other partition's copy as well.
        self._is_exact = "GATEKEEPER_GUARANTEE" not in variables
        self._wanted, self._workers = workers, []
        # The broker stamps each record, so that none is late however long the producer is held up.
        self._topics = [
            stage.topic(suffix, _PARTITIONS, message_timestamp_type="LogAppendTime") for suffix in ("-a", "-b")
        ]
        self._owners = stage.topic("-owners", 2, message_timestamp_type="LogAppendTime")
        self._encode_owner = stage.register(model.owners_contract(self._owners))
        for topic in self._topics:
            stage.register(model.contract(topic, self._owners))
        self._share = -(-records // (len(self._topics) * _PARTITIONS))
        self._data, self._sent, self._fed, self._schemas = Random(seed), {}, 0, 0
        self._new_schema()

    def run(self, faults):
        self._chunks = _CHUNKS_PER_FAULT * (len(faults) + 2)
        self._await_work()
        self._feed(_CHUNKS_PER_FAULT)
        with ThreadPoolExecutor(1) as background:
            for fault in faults:
                self._await_work()
                feeding = background.submit(self._feed, _CHUNKS_PER_FAULT)
                time.sleep(self._random.uniform(0.1, 1.0))
                getattr(self, f"_{fault}")(feeding)
                feeding.result()
        self._feed(_CHUNKS_PER_FAULT)
        time.sleep(2 * model.WINDOW_MS / 1000)  # Until the last window and its grace are past.
        # One more worker, which ends when the whole group has caught up.
        code = None
        while code != 0:
            last = self._stage.start("--until-caught-up", **self._variables)
            self._stage.until(lambda last=last: self._supervise() and last.process.poll() is not None, 240)
            code = last.wait()
            assert code in (0, -signal.SIGKILL), last.log
        self._await_work()
        for worker in self._workers:
            worker.stop()

    def audit(self, *, exactly_once=True):
        model.audit(self._stage, self._topics, self._owners, self._sent, exactly_once=exactly_once)

    def _feed(self, chunks):
        for _ in range(chunks):
            for name, exists in model.owner_changes(self._fed):
                self._stage.producer.produce(self._owners, self._encode_owner({"name": name}) if exists else None, name)
            assert self._stage.producer.flush(120) == 0
            start, end = (self._share * each // self._chunks for each in (self._fed, self._fed + 1))
            for topic, partition, number in product(self._topics, range(_PARTITIONS), range(start, end)):
                name = f"{topic[-1]}{partition}"
                others = [f"{topic[-1]}{each}" for each in range(_PARTITIONS)] if self._is_exact else []
                key = f"{name}-{number}".encode()
                kind, fields = self._sent[key] = model.draw(self._data, name, number, now_ms(), others, self._fed)
                value = contracts.framed(*self._schema, fields)
                value = {"record": value, "truncated": value[:-1], "tombstone": None}[kind]
                self._stage.producer.produce(topic, value, key, partition)
            assert self._stage.producer.flush(120) == 0
            self._fed += 1
            time.sleep(0.15)

    def _new_schema(self):
        """The producer moves to a schema of its own, which no worker has seen."""
        self._schemas += 1
        schema = avro_schema(contracts.model(model.contract("any", self._owners)).topics[0]) | {
            "name": f"Own{self._schemas}"
        }
        schema_id = Registry(self._stage.registry_url, {}).register(schema["name"], json.dumps(schema))
        self._schema = schema_id, fastavro.parse_schema(schema)

    def _supervise(self):
        for worker in [each for each in self._workers if each.process.poll() is not None]:
            assert worker.wait() in _EXIT_CODES, worker.log
            self._workers.remove(worker)
        while len(self._workers) < self._wanted:
            # Every third has an empty disk. The others take whichever is free, which may be far behind.
            number = len(self._stage.services)
            disk = {"GATEKEEPER_STATE_DIR": str(self._stage.folder / f"disk-{number}")} if number % 3 == 0 else {}
            self._workers.append(self._stage.start(**self._variables | disk))
        return True

    def _await_work(self):
        """A fault proves little unless it hits workers at work."""

        def is_ready(worker):
            try:
                return "metrics at" in worker.log and worker.get("/readyz")[0] == 200
            except OSError:
                return False

        self._stage.until(lambda: self._supervise() and all(map(is_ready, self._workers)), 240)

    def _kill(self, _):
        self._random.choice(self._workers).kill()

    def _freeze(self, _):
        """Past its session, until the others have taken over its partitions."""
        victim = self._random.choice(self._workers)
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(self._random.uniform(7, 11))
        victim.process.send_signal(signal.SIGCONT)

    def _join(self, _):
        self._wanted = min(self._wanted + 1, 4)
        self._supervise()

    def _leave(self, _):
        self._wanted = max(self._wanted - 1, 2)
        self._workers.pop(self._random.randrange(len(self._workers))).stop()

    def _intrude(self, _):
        """A worker that only observes joins the group, and a second group tries to enforce."""
        intruders = [
            self._stage.start("--until-caught-up", argument, **self._variables)
            for argument in ("--mode=observe", f"--group={self._stage.name}-rival")
        ]
        assert [each.wait() for each in intruders] == [0, 0]

    def _restart_broker(self, _):
        (self._stage.kafka.kill if self._random.random() < 0.5 else self._stage.kafka.stop)()
        self._stage.kafka.start()

    def _registry_outage(self, feeding):
        self._proxy.hook = self._random.choice([lambda _: Reply(503), lambda _: Reply(404), lambda _: None])
        self._new_schema()
        feeding.result()
        time.sleep(2)
        self._proxy.hook = Request.forward
