"""Looks at topics, and writes to them, with another client than Tailrace's."""

import json
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from tools.process import wait_until


@dataclass
class Record:
    partition: int
    raw_key: bytes | None
    raw_value: bytes | None
    headers: dict

    @property
    def key(self):
        return self.raw_key and json.loads(self.raw_key)

    @property
    def value(self):
        return self.raw_value and json.loads(self.raw_value)


class Topics:
    def __init__(self, broker, prefix):
        self.broker, self.prefix = broker, prefix
        self.settings = {"bootstrap.servers": broker.address, "log_level": 0}
        self.admin = AdminClient(self.settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        del self.admin

    def name(self, table="public.t"):
        return f"{self.prefix}.{table}"

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=60).topics.get(topic)
        return len(found.partitions) if found else 0

    def create(self, topic, partitions=1, **settings):
        config = {name.replace("_", "."): str(value) for name, value in settings.items()}
        self.admin.create_topics([NewTopic(topic, partitions, 1, config=config)])[topic].result()
        wait_until(lambda: self.partitions(topic), "the topic")

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: not self.partitions(topic), "the topic to go")

    def limit(self, topic, size):
        resource = ConfigResource("topic", topic, set_config={"max.message.bytes": str(size)})
        self.admin.alter_configs([resource])[resource].result()

        def described():
            return self.admin.describe_configs([resource])[resource].result()["max.message.bytes"].value

        wait_until(lambda: described() == str(size), "the new limit")

    def write(self, topic, value, key=None, partition=0, headers=None):
        producer = Producer(self.settings)
        producer.produce(topic, value, key, partition=partition, headers=headers or {})
        assert producer.flush(60) == 0

    def read(self, topic=None, at_least=0):
        """What is committed, by partition and then in order."""
        topic, records, ended = topic or self.name(), [], set()
        wait_until(lambda: self.partitions(topic), f"the topic {topic}", 180)
        count = self.partitions(topic)
        consumer = Consumer(
            self.settings
            | {
                "group.id": "tests",
                "enable.partition.eof": True,
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 50,
            }
        )
        consumer.list_topics(timeout=60)  # Without the leaders, it would wait half a second.
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(count)])

        def has_all():
            for each in consumer.consume(100_000, 0.05):
                if each.error():
                    assert each.error().code() == KafkaError._PARTITION_EOF
                    ended.add(each.partition())
                else:
                    ended.discard(each.partition())
                    records.append(
                        Record(each.partition(), each.key(), each.value(), dict(each.headers() or []))
                    )
            return len(ended) == count and len(records) >= at_least

        wait_until(has_all, f"the records of {topic}", 180)
        consumer.close()
        return sorted(records, key=lambda record: record.partition)
