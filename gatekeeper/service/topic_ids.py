"""Keeps records of a topic that was deleted and created again from being taken for the old one's next records."""

from concurrent.futures import wait

from gatekeeper.kafka.admin import describe_topics, topic_id
from gatekeeper.service.batch import TopicBatch
from gatekeeper.service.polling_admin import PollingAdmin

_PATIENCE_SECONDS = 1.0


def confirmed(admin: PollingAdmin, batches: list[TopicBatch]) -> list[TopicBatch]:
    """Those whose topic still has its id. The client doesn't say which topic a record is of, so this is asked after."""
    doubtful = {
        batch.task.topic: batch.partitions.values()
        for batch in batches
        if batch.counts and any(each.state and each.state.checkpoint.topic_id for each in batch.partitions.values())
    }
    if not doubtful:
        return batches
    admin.renew_if_silent()
    admin.note_asked()
    answers, unconfirmed = describe_topics(admin.client, doubtful), set()
    if any(not each.exception() for each in wait(answers.values(), _PATIENCE_SECONDS).done):
        admin.note_answered()
    for topic, answer in answers.items():
        if not answer.done() or answer.exception():
            unconfirmed.add(topic)
            continue
        for partition in doubtful[topic]:
            if partition.state and partition.state.checkpoint.is_of_another_topic(topic_id(answer.result())):
                partition.buffer.rewind(0)
                unconfirmed.add(topic)
    return [batch for batch in batches if batch.task.topic not in unconfirmed]
