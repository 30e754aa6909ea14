"""Tombstones, and topics whose tables have the same name."""

import pytest

from tests.kafka.records import Records, reconfigure
from tests.kafka.test_loading import FORMATS, TABLE, load_all
from tools.process import wait_until


def test_a_delete_that_compaction_has_left_only_a_tombstone_of_arrives(publisher, loader, database, topics):
    topics.create(topics.name(), cleanup_policy="compact", segment_ms=1, min_cleanable_dirty_ratio=0)
    run = publisher(TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'b')", sink=FORMATS["debezium"])
    load, log = loader(database("postgres")), loader(database("sqlite"), group="log", load="append")
    load_all(run, load)
    log.sync()
    run.source("DELETE FROM t WHERE id = 1")

    def is_compacted():
        run.source("UPDATE t SET name = left(md5(name), 9) WHERE id = 2")
        run.sync()
        return [each.value for each in topics.read() if b'"id":1' in each.raw_key] == [None]

    wait_until(is_compacted, "the cleaner")
    load_all(run, load)
    assert load.target("SELECT id FROM t") == [(2,)]
    log.sync()
    assert log.target("SELECT _label FROM t WHERE id = 1 ORDER BY _seq") == [("new",), ("deleted",)]


def test_another_client_s_tombstone_deletes_a_row_of_our_format(publisher, loader, database, topics):
    run = publisher(TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    load = loader(database("postgres"))
    load_all(run, load)
    topics.write(topics.name(), None, '{"id":1}')
    assert load.sync() == {"deleted": 1}
    # An earlier release has not noted which table a topic has.
    load.target("DELETE FROM _tailrace_notes WHERE name LIKE 'topic/%'")
    topics.write(topics.name(), None, '{"id":2}')
    assert load.sync() == {"deleted": 1}
    assert load.target.rows("t") == []


@pytest.mark.parametrize(
    ("engine", "key_schema"), [("postgres", True), ("mariadb", False), ("sqlite", False)]
)
def test_a_tombstone_deletes_once_in_every_load_mode(loader, database, topics, engine, key_schema):
    modes = {
        "upsert": ("SELECT id, v FROM upsert", [(1, "again")]),
        "soft_delete": ("SELECT id, v FROM soft_delete WHERE _deleted_at IS NULL", [(1, "again")]),
        "history": ("SELECT id, v FROM history WHERE _valid_to IS NULL", [(1, "again")]),
        "append": (
            "SELECT id, _label FROM append WHERE _seq > 5 ORDER BY _seq",
            [(1, "deleted"), (1, "new"), (2, "deleted"), (3, "deleted"), (4, "deleted"), (5, "deleted")],
        ),
    }
    load = loader(database(engine))
    load.file.write_text(
        load.file.read_text() + "".join(f'[[tables]]\nname = "{each}"\nload = "{each}"\n' for each in modes)
    )
    tables = [Records(topics, table=each, key_schema=key_schema) for each in modes]
    for records in tables:
        for key in range(1, 6):
            records.write("c", {"id": key, "v": "first"})
        records.write("d", {"id": 1, "v": "first"})
    load.sync()
    for records in tables:
        records.tombstone(1)
        records.write("c", {"id": 1, "v": "again"})
        records.write("d", {"id": 2, "v": "first"})
        records.write("d", {"id": 3, "v": "first"})
        records.tombstone(2)
        records.tombstone(3)
        records.tombstone(4)
        records.tombstone(5, '{"schema":null,"payload":null}')
    load.sync()
    for query, rows in modes.values():
        assert load.target(query) == rows
    assert load.target.one("SELECT count(*) FROM history") == 6


def test_a_tombstone_s_key_has_the_unit_of_the_earlier_records(loader, database, topics):
    records = Records(topics, types={"id": {"type": "int64", "name": "io.debezium.time.Timestamp"}})
    load = loader(database("sqlite"))
    records.tombstone(7)
    for key in (1772326923456, 1772326923):
        records.write("c", {"id": key, "v": str(key)})
    assert load.sync() == {"new": 2}
    records.tombstone(1772326923456)
    load.sync()
    assert load.target("SELECT v FROM t") == [("1772326923",)]


def test_a_tombstone_in_a_shared_topic_deletes_no_row_of_another_table(loader, database, topics):
    one, other, skipped = (Records(topics, topics.name(), table) for table in ("t", "u", "skipped"))
    load = loader(database("sqlite"), skip=["skipped"])
    one.write("c", {"id": 1})
    skipped.write("d", {"id": 1})
    load.sync()
    skipped.tombstone(1)
    other.write("c", {"id": 1})
    load.sync()
    other.tombstone(1)
    assert "does not tell whether its row is of table" in load.fails()
    assert load.target.rows("t") == load.target.rows("u") == [(1,)]


def test_two_topics_with_one_table_name_are_refused_until_each_has_a_target(loader, database, topics):
    eu, us = (Records(topics, topics.name(f"{region}.public.t")) for region in ("eu", "us"))
    load = loader(database("postgres"))
    eu.write("c", {"id": 1, "v": "eu"})
    us.write("c", {"id": 1, "v": "us"})
    refusal = "both have a table public.t"
    assert refusal in load.run("check", status=1).stderr
    assert refusal in load.fails()
    (row,) = load.target.rows("t")
    assert refusal in load.run("check", status=1).stderr
    assert refusal in load.fails()
    assert load.target.rows("t") == [row]

    load = loader(database("postgres"), prefix=topics.name("eu"))
    second = f'[sources.us]\nurl = "{topics.broker.url}"\ntopics = ["{topics.name("us.*")}"]\n[sinks.dst]'
    reconfigure(load, "[sinks.dst]", second)
    reconfigure(load, "[[tables]]", '[[tables]]\nsource = "*"')
    assert "target" in load.run("check", status=2).stderr
    reconfigure(load, "[sinks.dst]", '[sinks.dst]\ntarget = "{source}_{table}"')
    load.run("check")
    load.sync()
    assert (load.target.rows("src_t"), load.target.rows("us_t")) == ([(1, "eu")], [(1, "us")])


def test_two_sources_cannot_both_take_an_empty_target(loader, database, topics):
    for region in ("eu", "us"):
        Records(topics, topics.name(f"{region}.public.t")).write("c", {"id": 1, "v": region})
    load = loader(database("postgres"), prefix=topics.name("eu"))
    second = f'[sources.us]\nurl = "{topics.broker.url}"\ntopics = ["{topics.name("us.*")}"]\n[sinks.dst]'
    reconfigure(load, "[sinks.dst]", second)
    reconfigure(load, "[[tables]]", '[[tables]]\nsource = "*"')
    result = load.run("run", "--once", status=None)
    assert result.returncode != 0
    assert "target public.t is also loaded from table public.t of source" in result.stderr
    assert len(load.target.rows("t")) == 1


def test_a_table_that_has_moved_to_another_topic_goes_on_once_that_is_confirmed(loader, database, topics):
    load = loader(database("sqlite"), prefix=topics.name("old"))
    Records(topics, topics.name("old.t")).write("c", {"id": 1})
    load.sync()
    Records(topics, topics.name("new.t")).write("c", {"id": 2})
    reconfigure(load, ".old.", ".new.")
    load.target(load.fails().split("and run: ")[1].split("\n")[0])
    load.sync()
    assert load.target.rows("t") == [(1,), (2,)]
