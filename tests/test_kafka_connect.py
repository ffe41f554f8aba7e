"""The guide to Kafka Connect's topics, followed on real Kafka."""

import json
import re

from tests.support.guides import Guide


def test_the_guide_leads_to_a_gate_that_forwards_the_original_bytes(stage, cli):
    topic = stage.topic()
    guide = Guide("kafka-connect.md", cli, stage.variables, invoices=topic)
    bad = json.loads(re.search(r"```json\n(.*?)```", guide.text, re.DOTALL)[1])
    sound = [json.dumps(bad | {"payload": bad["payload"] | {"total": total}}).encode() for total in ("BNI=", 12.5)]
    tombstone = b'{"schema":null,"payload":null}'
    stage.send(topic, sound[0], json.dumps(bad).encode(), sound[1], tombstone)

    guide.follow("Put a contract on the topic")
    stage.catch_up()

    assert [each.value() for each in stage.read_all(f"{topic}.valid")] == [*sound, tombstone]
    shown = cli("dlq", "show", topic, **stage.variables).out
    assert [each in shown for each in ("total.minimum", '"-1.00"', "2023-11-14T22:13:20.000Z")] == [True] * 3, shown
