"""The baseline: a transactional kafka-python relay that does nothing to its records.

`python -m benchmarks.cluster_relay STAGE SOURCE TARGET`. Its clients are tuned as the workers' are.
"""

import sys

from kafka.structs import OffsetAndMetadata

from tdtstream.cluster import ClusterSettings
from tdtstream.cluster.clients import Clients, poll_as_member


def relay(stage: str, source: str, target: str) -> None:
    settings = ClusterSettings.load()
    clients, group, topic = Clients(settings), settings.group(stage), settings.topic(target)
    producer = clients.producer(transactional_id=group, retry_backoff_ms=10)
    producer.init_transactions()
    consumer = clients.consumer(group_id=group)
    consumer.subscribe([settings.topic(source)])
    while True:
        if fetched := poll_as_member(consumer, 200, settings.batch_size):
            producer.begin_transaction()
            for records in fetched.values():
                for record in records:
                    producer.send(topic, record.value, record.key)
            producer.flush()
            offsets = {
                at: OffsetAndMetadata(records[-1].offset + 1, "", -1) for at, records in fetched.items()
            }
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            producer.commit_transaction()


if __name__ == "__main__":
    relay(*sys.argv[1:])
