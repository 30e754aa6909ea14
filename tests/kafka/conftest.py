import itertools

import pytest

from tests.harness import Tailrace
from tests.kafka.topics import Topics
from tools.kafka import Broker

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def broker():
    with Broker() as started:
        yield started


@pytest.fixture
def topics(broker):
    """Its prefix is also the name of the test's pipelines."""
    with Topics(broker, f"p{next(NUMBERS)}") as made:
        yield made


@pytest.fixture
def publisher(topics, database, tmp_path):
    """publisher(*statements) publishes every table that the statements create."""

    def make(*statements, source="postgres", sink="", **table):
        (tmp_path / "publisher").mkdir()
        run = Tailrace(tmp_path / "publisher", database(source), topics.broker)
        run.source(*statements)
        capture = {"postgres": "wal", "sqlite": "trigger"}.get(source, "binlog")
        sink += f'\ntopic_prefix = "{topics.prefix}"'
        return run.configure(
            {"name": "*", "capture": capture} | table, top=f'name = "{topics.prefix}"', sink=sink
        )

    return make


@pytest.fixture
def loader(topics, tmp_path):
    """loader(target) loads the test's topics. A test's loaders share a group, unless it is named."""
    numbers = itertools.count()

    def make(target, sink="", group="", prefix=None, source="", **table):
        folder = tmp_path / f"loader{next(numbers)}"
        folder.mkdir()
        source += f'\ntopics = ["{prefix or topics.prefix}.*"]\nsettings = {{ session.timeout.ms = 3000 }}'
        run = Tailrace(folder, topics.broker, target)
        return run.configure(
            {"name": "*"} | table, top=f'name = "{topics.prefix}{group}"', source=source, sink=sink
        )

    return make
