"""Writes records as Debezium spells them, in orders that a connector cannot be made to keep."""

import json

TYPES = {int: {"type": "int32"}, list: {"type": "array", "items": {"type": "double"}}}


def with_schema(row, types):
    fields = [
        {"field": name} | types.get(name, TYPES.get(type(row[name]), {"type": "string"})) for name in row
    ]
    return {"type": "struct", "fields": fields}


class Records:
    """Those of one table, whose key is `id`."""

    def __init__(self, topics, topic=None, table="t", types=None, key_schema=False):
        self.topics, self.topic, self.table = topics, topic or topics.name(f"public.{table}"), table
        self.types, self.key_schema = types or {}, key_schema
        if not topics.partitions(self.topic):
            topics.create(self.topic)

    def key(self, value):
        key = {"id": value}
        return json.dumps(
            {"schema": with_schema(key, self.types), "payload": key} if self.key_schema else key
        )

    def write(self, operation, row, before=None, headers=None):
        source = {"connector": "postgresql", "schema": "public", "table": self.table, "ts_ms": 1}
        images = {"before": row, "after": None} if operation == "d" else {"before": before, "after": row}
        schema = {"fields": [{"field": "after"} | with_schema(row, self.types)]}
        value = {"schema": schema, "payload": {"op": operation, "source": source} | images}
        self.topics.write(self.topic, json.dumps(value), self.key(row["id"]), headers=headers)

    def tombstone(self, key, value=None):
        self.topics.write(self.topic, value, self.key(key))


def reconfigure(load, old, new):
    text = load.file.read_text()
    assert old in text
    load.file.write_text(text.replace(old, new))
