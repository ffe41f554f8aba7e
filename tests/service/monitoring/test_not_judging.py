"""A topic that is not being judged never shows as ok, whatever holds it up. On a broker of its own."""

from contextlib import closing

import pytest

from tests.support.contracts import document, prop
from tests.support.proxy import Proxy, Reply, Request
from tests.support.servers import Kafka
from tests.support.stage import Stage

pytestmark = pytest.mark.slow

LESS_PATIENCE = """
    from gatekeeper.service.monitoring import board
    board.STALLED_MS = 5_000
"""


def test_a_missing_schema_an_open_transaction_and_lost_brokers_each_show(sandbox_url, tmp_path):
    with Kafka(tmp_path) as broker, closing(Stage(broker, sandbox_url, tmp_path)) as stage, Proxy(sandbox_url) as proxy:
        topics = idle, unknown, blocked = [stage.topic(suffix) for suffix in ("-idle", "-unknown", "-blocked")]
        for topic in topics:
            stage.register(document(prop("id"), topic=topic))
        service = stage.start(GATEKEEPER_REGISTRY_URL=proxy.url, **stage.sabotage(LESS_PATIENCE)).ready()

        def shows(expected):
            stage.until(
                lambda: [service.metric("gatekeeper_topic_not_judging", topic=each) for each in topics] == expected
            )

        def says(topic, reason):
            stage.until(lambda: reason in (page := service.get(f"/?topic={topic}")[1]) and "not judging" in page)

        shows([0, 0, 0])
        proxy.hook = lambda _: Reply(503)
        stage.send(unknown, b"\0\0\0\x10\0")
        with stage.open_transaction(blocked) as upstream:
            shows([0, 1, 1])
            says(unknown, "partition 0 waits for the registry")
            says(blocked, "open transaction holds up partition 0")
            upstream.abort_transaction()
        proxy.hook = Request.forward
        shows([0, 0, 0])

        broker.kill()

        shows([1, 1, 1])
        says(idle, "Kafka doesn&#39;t answer")
        assert 'class="badge ok"' not in service.get("/")[1]
