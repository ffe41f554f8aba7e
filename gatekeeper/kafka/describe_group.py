"""A program that describes a consumer group: it reads a request from each line, and prints the answer as a line.

librdkafka can abort its process, or never answer, if the group's coordinator goes away during this request. So it is
made from a process of its own, which imports as little as it can.
"""

import json
import sys
from typing import Any

from confluent_kafka import ConsumerGroupState, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

_REBALANCING = (ConsumerGroupState.PREPARING_REBALANCING, ConsumerGroupState.COMPLETING_REBALANCING)


def _describe(admin: AdminClient, group: str) -> dict[str, Any]:
    try:
        described = admin.describe_consumer_groups([group], request_timeout=5)[group].result()
    except KafkaException as fault:
        if (code := fault.args[0].code()) == KafkaError.GROUP_ID_NOT_FOUND:
            return {"members": [], "is_stable": True}
        return {"error": code}
    members = [
        (each.member_id, each.client_id, [partition.topic for partition in each.assignment.topic_partitions])
        for each in described.members
    ]
    return {"members": members, "is_stable": described.state not in _REBALANCING}


def _connect(config: dict[str, Any]) -> AdminClient:
    if region := config.pop("msk.region", None):
        from gatekeeper.kafka.msk_iam import MskTokens

        config["oauth_cb"] = MskTokens(region)
    return AdminClient(config)


if __name__ == "__main__":
    client = _connect(json.loads(sys.stdin.readline()))  # Not an argument, as it may hold a password.
    for line in sys.stdin:
        print(json.dumps(_describe(client, line.strip())), flush=True)
