"""A pipeline and the steps that it goes through, as data that can be printed and read again."""

import json
from dataclasses import asdict, dataclass


@dataclass
class Scenario:
    # By name: the engine, and the strategy of its tables. The source "a" has the tables "t" and "other".
    # If there is a source "b", its table "t" shares a target with that of "a".
    sources: dict
    sinks: dict  # By name: an engine, or "jsonl".
    load: str
    remember: str
    wildcard: bool  # Whether an entry "*" selects the tables, beside the exact entry of "t".
    steps: list  # Each is the name of a method of the model, and its arguments.
    logs_column_names: bool = True  # Otherwise binlog_row_metadata has the server's default.

    def text(self):
        head = {name: value for name, value in asdict(self).items() if name != "steps"}
        return "\n".join(map(json.dumps, [head, *self.steps]))

    @classmethod
    def parse(cls, text):
        head, *steps = map(json.loads, text.strip().splitlines())
        return cls(**head, steps=steps)
