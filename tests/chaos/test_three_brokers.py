"""On three brokers, losing a leader or a coordinator stops no worker, and changes no record or verdict."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import NewTopic, OffsetSpec

from gatekeeper.kafka.admin import ask_offsets, end_offsets
from gatekeeper.kafka.clients import Clients
from tests.chaos.storm import Storm
from tests.support.contracts import document, prop
from tests.support.proxy import Proxy
from tests.support.servers import Cluster
from tests.support.stage import Stage

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

WORKERS = 2
# The storm shortens these to hurry its kills of workers. Here they must outlast an election, as they do for users.
SHIPPED_TIMEOUTS = {
    "GATEKEEPER_KAFKA__SESSION_TIMEOUT_MS": "10000",
    "GATEKEEPER_KAFKA__TRANSACTION_TIMEOUT_MS": "15000",
}


class BrokerLoss(Storm):
    """Each fault kills the broker that has one role, and keeps it down until the workers have done without it."""

    def _lose_leader(self, feeding):
        coordinators = {self._group_coordinator(), self._transaction_coordinator()}
        leaders = {key: each.leader for key, each in self._stage.kafka.partitions().items() if key[0] in self._topics}
        partition = min(leaders, key=lambda key: leaders[key] in coordinators)
        self._lose(lambda: self._stage.kafka.partitions()[partition].leader, feeding)

    def _lose_group_coordinator(self, feeding):
        self._lose(self._group_coordinator, feeding)

    def _lose_transaction_coordinator(self, feeding):
        self._lose(self._transaction_coordinator, feeding)

    def _group_coordinator(self):
        return self._stage.kafka.partitions()[Cluster.GROUP_LOG, 0].leader

    def _transaction_coordinator(self):
        """Each of these logs has one partition, so its leader is the coordinator."""
        return self._stage.kafka.partitions()[Cluster.TRANSACTION_LOG, 0].leader

    def _lose(self, holder, feeding):
        stage, cluster = self._stage, self._stage.kafka
        with self._flowing(feeding):
            stage.until(cluster.is_in_sync)
            victim = holder()
            cluster.brokers[victim].kill()
            stage.until(lambda: self._none_exited() and holder() in cluster.brokers.keys() - {victim})
        stage.until(lambda: self._none_exited() and all(map(self._is_routed, self._topics)))
        cluster.brokers[victim].start()
        stage.until(lambda: self._none_exited() and cluster.is_in_sync())

    @contextmanager
    def _flowing(self, feeding):
        """The storm's own feed is short. This one lasts through the fault, and sends more once it is over."""
        is_over = Event()

        def feed():
            feeding.result()
            while not is_over.is_set():
                self._feed(1)
            self._feed(1)

        with ThreadPoolExecutor(1) as background:
            fed = background.submit(feed)
            try:
                yield
            finally:
                is_over.set()
            fed.result()

    def _is_routed(self, topic):
        read = self._stage.read
        return len(read(f"{topic}.valid")) + len(read(f"{topic}.dlq")) >= len(self._stage.read_all(topic))

    def _none_exited(self):
        assert [each.process.poll() for each in self._stage.services] == [None] * WORKERS, self._stage.logs()
        return True


def lose_an_output(stage):
    """A valid topic that needs all three replicas takes no record while one broker is down."""
    stuck, sound = (stage.topic(suffix) for suffix in ("-stuck", "-sound"))
    logs = stage.kafka.partitions()
    coordinators = {logs[name, 0].leader for name in (Cluster.GROUP_LOG, Cluster.TRANSACTION_LOG)}
    # The victim only follows. A new leader that lacks replicas may be unable to say where the topic ends.
    replicas = sorted(stage.kafka.brokers, key=lambda node: node not in coordinators)
    victim = stage.kafka.brokers[replicas[-1]]
    valid = NewTopic(f"{stuck}.valid", 1, replica_assignment=[replicas], config={"min.insync.replicas": "3"})
    stage.admin.create_topics([valid])[valid.topic].result()
    stage.until(lambda: (valid.topic, 0) in stage.kafka.partitions())
    records = {topic: stage.register(document(prop("id"), topic=topic))({"id": "a"}) for topic in (stuck, sound)}
    service = stage.start(f"--contract={stuck}", f"--contract={sound}", **SHIPPED_TIMEOUTS).ready()

    def send(count):
        for topic, record in records.items():
            stage.producer.produce(topic, record)
        stage.send(sound)
        stage.read_at_least(f"{sound}.valid", count)

    send(1)
    stage.read_at_least(f"{stuck}.valid", 1)
    victim.stop()

    send(2)
    service.says(f"{stuck} is paused: its records can't be written to {stuck}.valid")
    send(3)

    assert f"{sound} is paused" not in service.log
    assert len(stage.read_all(f"{stuck}.valid")) == 1
    victim.start()
    stage.read_at_least(f"{stuck}.valid", 3)
    service.stop()
    assert [len(stage.read_all(f"{topic}.{output}")) for topic in records for output in ("valid", "dlq")] == [3, 0] * 2


def lose_an_only_replica(stage):
    """An admin client that has seen a partition without a leader finds it again."""
    partitions, victim = [(stage.name, 0)], stage.kafka.brokers[1]
    stage.admin.create_topics([NewTopic(stage.name, 1, replica_assignment=[[1]])])[stage.name].result()
    victim.stop()
    stage.until(lambda: stage.kafka.partitions()[stage.name, 0].leader == -1)
    admin = Clients(stage.kafka.address, {}).admin()
    with pytest.raises(KafkaException, match="No leaders found"):
        end_offsets(admin, partitions)

    victim.start()

    stage.until(lambda: not ask_offsets(admin, partitions, OffsetSpec.latest())[stage.name, 0].exception(), 60)


def test_exactly_once_while_a_leader_each_coordinator_and_an_output_is_lost(sandbox_url, tmp_path):
    with Cluster(tmp_path) as cluster, Proxy(sandbox_url) as proxy:
        with closing(Stage(cluster, sandbox_url, tmp_path)) as stage:
            storm = BrokerLoss(stage, proxy, seed=1, records=20_000, workers=WORKERS, **SHIPPED_TIMEOUTS)

            storm.run(["lose_leader", "lose_group_coordinator", "lose_transaction_coordinator"])

            # The storm would have replaced a worker that exited. It adds only the one that waits for the end.
            assert [each.process.returncode for each in stage.services] == [0] * (WORKERS + 1), stage.logs()
            storm.audit()

        (folder := tmp_path / "output").mkdir()
        with closing(Stage(cluster, sandbox_url, folder)) as stage:
            lose_an_output(stage)
            lose_an_only_replica(stage)
