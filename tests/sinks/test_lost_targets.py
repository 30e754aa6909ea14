"""Targets that are emptied, dropped or left behind, and the columns that shards lose and regain."""

import json

import pytest

from tests.harness import ENGINES, Tailrace
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v varchar(20))"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a')"
LOADS = ["upsert", "soft_delete", "history", "append"]
TRIGGERS = "SELECT name FROM sqlite_master WHERE type = 'trigger'"
ALARM = "has lost its rows"


def ids(run):
    return [key for (key,) in run.target("SELECT DISTINCT id FROM t WHERE id IS NOT NULL ORDER BY id")]


@pytest.fixture
def shards(database, tmp_path):
    """Two loaded sources, whose tables t go to one target."""

    def make(target="sqlite", **options):
        run = Tailrace(tmp_path, database("sqlite"), database(target))
        run.other = database("sqlite")
        run.source(TABLE, "INSERT INTO t VALUES (1, 'a')")
        run.other(TABLE, "INSERT INTO t VALUES (2, 'b')")
        entry = {"source": "*", "name": "t", "capture": "trigger", "source_column": "origin"} | options
        run.configure(entry, more=f'[sources.two]\nurl = "{run.other.url}"').sync()
        return run

    return make


@pytest.mark.parametrize(
    ("engine", "load"), [*zip(ENGINES, LOADS, strict=False), *zip(ENGINES, reversed(LOADS), strict=False)]
)
def test_an_emptied_target_is_filled_also_after_new_events(pipeline, engine, load):
    run = pipeline("trigger", TABLE, ROWS, target=engine, load=load)
    run.sync()
    run.target("DELETE FROM t")
    run.source("INSERT INTO t VALUES (4, 'b')")
    run.sync()
    assert ids(run) == [1, 2, 3, 4]
    assert ALARM not in run.run("run", "--once").stderr


def test_a_daemon_fills_a_target_that_is_emptied_while_it_writes(pipeline):
    run = pipeline("wal", TABLE, ROWS)
    run.sync()
    with run.daemon():
        run.source("INSERT INTO t VALUES (4, 'b')")
        run.await_equal()
        run.target("TRUNCATE t")
        run.source("INSERT INTO t VALUES (5, 'b')")
        run.await_equal()


@pytest.mark.parametrize("load", LOADS)
def test_a_table_that_is_rightly_empty_is_not_filled(pipeline, load):
    run = pipeline("trigger", TABLE, load=load)
    for change in ("SELECT 1", ROWS, "DELETE FROM t", "SELECT 1", ROWS, "UPDATE t SET v = 'b'"):
        run.source(change)
        assert "brought up to date" not in run.run("run", "--once").stderr


def test_a_row_that_was_given_up_raises_no_alarm(pipeline):
    run = pipeline("trigger", TABLE, "INSERT INTO t VALUES (1, 'bad')")
    run.target("CREATE TABLE t (id int PRIMARY KEY, v text CHECK (v != 'bad'))")
    run.configure({"name": "t", "capture": "trigger"}, sink='on_error = "quarantine"').sync()
    run.run("quarantine", "drop")
    assert ALARM not in run.run("run", "--once").stderr
    assert run.status("sinks")["quarantined"] == 0


@pytest.mark.parametrize("rejected", ["id > 0", "id > 1"])
def test_rows_in_quarantine_before_the_first_count_raise_no_alarm(pipeline, rejected):
    run = pipeline("trigger", TABLE, ROWS)
    run.target(f"CREATE TABLE t (id int PRIMARY KEY, v text, CHECK (NOT {rejected}))")
    run.configure({"name": "t", "capture": "trigger"}, sink='on_error = "quarantine"').sync()
    # Format 1 has no counts.
    run.target("DELETE FROM _tailrace_notes WHERE name LIKE 'count/%'")
    for change in ("SELECT 1", "UPDATE t SET v = 'b' WHERE id = 1"):
        run.source(change)
        assert ALARM not in run.run("run", "--once").stderr


@pytest.mark.parametrize("load", LOADS)
def test_a_dropped_shared_target_is_filled_from_every_source(shards, load):
    run = shards(load=load)
    run.target("DROP TABLE t")
    run.sync()
    assert ids(run) == [1, 2]


def test_a_daemon_fills_a_dropped_shared_target_from_an_idle_source(shards):
    run = shards("postgres")
    with run.daemon():
        run.other("INSERT INTO t VALUES (3, 'b')")
        wait_until(lambda: ids(run) == [1, 2, 3], "the new row")
        run.target("DROP TABLE t")
        run.source("INSERT INTO t VALUES (4, 'a')")
        run.await_rows([(1, "a", "src"), (2, "b", "two"), (3, "b", "two"), (4, "a", "src")])


@pytest.mark.parametrize("load", ["soft_delete", "history", "append"])
def test_a_shards_past_rows_follow_a_renamed_column(shards, load):
    run = shards(load=load)
    run.source("INSERT INTO t VALUES (3, 'gone')")
    run.sync()
    run.source("DELETE FROM t WHERE id = 3")
    run.sync()
    run.source("ALTER TABLE t RENAME COLUMN v TO w")
    run.sync()
    rows = run.target("SELECT DISTINCT id, v, w FROM t WHERE id > 0 ORDER BY id")
    assert rows == [(1, None, "a"), (2, "b", None), (3, None, "gone")]


def test_a_key_that_returns_to_a_shard_inherits_no_copy(shards):
    run = shards(load="soft_delete")
    run.source("ALTER TABLE t DROP COLUMN v")
    run.sync()
    assert run.target("SELECT v_dropped_1 FROM t WHERE id = 1") == [("a",)]
    for statement in ("DELETE FROM t", "INSERT INTO t VALUES (1)"):
        run.source(statement)
        run.sync()
    assert run.target("SELECT v_dropped_1, _deleted_at FROM t WHERE id = 1") == [(None, None)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_shard_has_null_in_a_column_that_it_lacks(shards, engine):
    run = shards(engine)
    for change, columns, rows in [
        ("RENAME v TO w", "v, w", [("a", None), (None, "b")]),
        ("RENAME w TO v", "v, w", [("a", None), ("b", None)]),
        ("DROP v", "v, v_dropped_1", [("a", None), (None, "b")]),
        ("ADD v varchar(20)", "v, v_dropped_1", [("a", None), (None, "b")]),
    ]:
        run.other(*(f"DROP TRIGGER {name}" for (name,) in run.other(TRIGGERS)), f"ALTER TABLE t {change}")
        run.sync()
        assert run.target(f"SELECT {columns} FROM t ORDER BY id") == rows, change


@pytest.mark.parametrize(("load", "current"), [("upsert", "true"), ("history", "_valid_to IS NULL")])
@pytest.mark.parametrize("syncs_between", [False, True])
def test_a_column_that_returns_to_a_shard_gets_its_nulls(pipeline, load, current, syncs_between):
    run = pipeline("wal", TABLE, ROWS, target="sqlite", load=load, source_column="origin")
    run.sync()
    run.source("ALTER TABLE t DROP v")
    if syncs_between:
        run.sync()
    run.source("ALTER TABLE t ADD v varchar(20)", "UPDATE t SET v = 'new' WHERE id = 3")
    run.sync()
    assert run.target(f"SELECT id, v FROM t WHERE {current} ORDER BY id") == [
        (1, None),
        (2, None),
        (3, "new"),
    ]


def test_the_old_target_of_a_renamed_table_is_reported_until_it_is_dropped(pipeline):
    run = pipeline("wal", TABLE, ROWS, target="sqlite")
    run.configure({"name": "*", "capture": "wal"}).sync()
    run.source("ALTER TABLE t RENAME TO u")
    message = "target t is left behind and gets no more changes from table public.t"
    assert message in run.run("run", "--once").stderr
    run.assert_equal("u")
    assert message not in run.run("run", "--once").stderr
    assert message in run.run("check").stderr
    assert run.status("sinks")["warnings"] == [message + ", which is now called public.u"]
    run.target("DROP TABLE t")
    run.sync()
    assert run.status("sinks")["warnings"] == []


@pytest.mark.parametrize("load", ["upsert", "history"])
def test_a_renamed_table_goes_on_in_its_named_target(pipeline, load):
    run = pipeline("wal", TABLE, ROWS, "CREATE TABLE other (LIKE t INCLUDING ALL)", target="sqlite")
    entry = {"capture": "wal", "target": "t", "load": load}
    run.configure({"name": "t", **entry}).sync()
    run.source("ALTER TABLE t RENAME TO u", "UPDATE u SET v = 'b' WHERE id = 1")
    run.configure({"name": "u", **entry}).sync()
    values = run.target("SELECT v FROM t WHERE id = 1 ORDER BY v")
    assert values == ([("a",), ("b",)] if load == "history" else [("b",)])
    assert "already holds rows" in run.configure({"name": "other", **entry}).fails()
    assert ids(run) == [1, 2, 3]


@pytest.mark.parametrize("leaves_by", ["configuration", "rename"])
def test_a_table_that_has_left_reaches_no_new_sink_and_no_replay(pipeline, tmp_path, leaves_by):
    run = pipeline("wal", TABLE, ROWS, "CREATE TABLE u (id int PRIMARY KEY)", "INSERT INTO u VALUES (1)")
    entry = {"name": "*", "capture": "wal", "skip": ["secret"]}
    run.configure(entry).sync()
    if leaves_by == "rename":
        run.source("ALTER TABLE t RENAME TO secret")
    else:
        entry["skip"] = ["t"]
    run.configure(entry).sync()
    run.configure(entry, more='[sinks.files]\nurl = "jsonl:files"').sync()
    run.run("replay", "--sink", "files", "--from", 0, "--wait")
    lines = [line for file in (tmp_path / "files").glob("*.jsonl") for line in file.read_text().splitlines()]
    assert [json.loads(line)["after"] for line in lines] == [{"id": 1}] * 2


@pytest.mark.parametrize(
    ("load", "columns", "rows"),
    [
        ("history", "v", [("a",), ("last",)]),
        ("append", "v", [("a",), ("last",)]),
        ("upsert", "v, v_dropped_1", [(None, "last")]),
    ],
)
def test_a_shard_keeps_the_last_values_of_a_column_that_it_drops(pipeline, load, columns, rows):
    run = pipeline("wal", TABLE, ROWS, target="sqlite", load=load, source_column="origin")
    run.sync()
    run.source("UPDATE t SET v = 'last' WHERE id = 1", "ALTER TABLE t DROP v")
    run.sync()
    assert run.target(f"SELECT {columns} FROM t WHERE id = 1 ORDER BY 1") == rows


@pytest.mark.parametrize(
    ("target", "load"), [("sqlite", "upsert"), ("postgres", "history"), ("mariadb", "soft_delete")]
)
def test_the_rows_of_a_shard_follow_its_new_origin(pipeline, target, load):
    run = pipeline(
        "trigger", TABLE, ROWS, TABLE.replace(" t ", " u "), "INSERT INTO u VALUES (1, 'u')", target=target
    )
    shard = {"capture": "trigger", "target": "t", "load": load, "source_column": "origin"}
    for origin in ("x", "it's", "x"):
        run.source(f"UPDATE t SET v = '{origin[0]}' WHERE id = 3")
        run.configure(
            shard | {"name": "t", "source_value": origin}, shard | {"name": "u", "source_value": "u"}
        )
        run.sync()
        assert set(run.target("SELECT origin FROM t")) == {(origin,), ("u",)}
        run.run("verify")
    versions = ["x", "i", "x"] if load == "history" else ["x"]
    assert sorted(run.target("SELECT v FROM t WHERE id = 3")) == sorted((each,) for each in versions)
    assert run.target("SELECT count(*) FROM t WHERE id < 3") == [(3,)]
