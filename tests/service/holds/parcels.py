"""A topic whose records pass version 1, and which a stricter major may reject."""

import json
import threading
import time
from contextlib import contextmanager
from itertools import count

from tests.support.contracts import document, prop

GOOD, LIGHT, BAD = 500, 5, -1
"""Grams: for every version, for all but the strict one, and for none."""
RULE = "grams.minimum"


class Parcels:
    def __init__(self, stage, cli, suffix="", partitions=2, contract=None, **config):
        self.stage, self._cli, self._partitions, self._more = stage, cli, partitions, contract or {}
        self.topic = stage.topic(suffix, partitions, **config)
        self._encode = self.register("1.0.0", least=0)
        self._numbers = count()
        self.sent = []

    def register(self, version, least=100, **key):
        grams = prop("grams", "integer", required=True, logicalTypeOptions={"minimum": least})
        contract = document(prop("id", **key), grams, topic=self.topic, version=version, team={"name": "depot"})
        extra = document(topic=self.topic, **self._more)
        contract["schema"][0]["quality"], contract["customProperties"] = (
            extra["schema"][0]["quality"],
            extra["customProperties"],
        )
        return self.stage.register(contract)

    def send(self, *weights, parcel=None, **more):
        """To each partition in turn."""
        for grams in weights:
            number = next(self._numbers)
            value, partition = self._encode({"id": parcel or str(number), "grams": grams}), number % self._partitions
            self.stage.producer.produce(self.topic, value, str(number), partition=partition, **more)
            self.sent.append(number)
        assert self.stage.producer.flush(60) == 0

    @contextmanager
    def streaming(self, grams, per_second):
        stop = threading.Event()

        def stream():
            began, sent = time.monotonic(), 0
            while not stop.wait(max(0, began + sent / per_second - time.monotonic())):
                self.send(grams)
                sent += 1

        (thread := threading.Thread(target=stream)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def numbers(self, output):
        """Of the records in an output topic. Each partition's must be in order."""
        messages = self.stage.read_all(f"{self.topic}.{output}")
        for partition in range(self._partitions):
            own = [int(each.key()) for each in messages if each.partition() == partition]
            assert own == sorted(set(own))
        return sorted(int(each.key()) for each in messages)

    def until_routed(self):
        self.stage.until(lambda: len(self.numbers("valid") + self.numbers("dlq")) >= len(self.sent))
        assert sorted(self.numbers("valid") + self.numbers("dlq")) == self.sent

    def is_held(self, worker):
        return worker.metric("gatekeeper_topic_held", topic=self.topic) == 1

    def run(self, command, *arguments, code=0, **variables):
        done = self._cli(command, self.topic, *arguments, **self.stage.variables | variables)
        assert done.code == code, done.out + done.err
        return done

    def status(self):
        (contract,) = json.loads(self.run("status", "--format=json").out)["contracts"]
        return contract["topics"][0]
