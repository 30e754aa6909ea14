"""`load` and `on_existing`, on every SQL sink."""

import datetime

import pytest

from tests.harness import ENGINES, series

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20))"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a')"
EDITS = (
    "UPDATE t SET name = 'b' WHERE id = 1",
    "UPDATE t SET name = 'c' WHERE id = 1",
    "DELETE FROM t WHERE id = 2",
    "INSERT INTO t VALUES (4, 'brief')",
    "DELETE FROM t WHERE id = 4",
    "DELETE FROM t WHERE id = 3",
    "INSERT INTO t VALUES (3, 'back')",
)

pytestmark = pytest.mark.parametrize("target", ENGINES)


def instant(value):
    time = datetime.datetime.fromisoformat(value) if isinstance(value, str) else value
    return time if time is None or time.tzinfo else time.replace(tzinfo=datetime.UTC)


def edited(pipeline, target, **options):
    tailrace = pipeline("wal", TABLE, ROWS, target=target, **options)
    tailrace.sync()
    tailrace.source(*EDITS)
    tailrace.sync()
    return tailrace


def assert_unharmed_by_replays(tailrace):
    before = tailrace.target.rows("t")
    for start in (0, 4, 7):
        tailrace.run("replay", "--sink", "dst", "--from", start, "--wait")
        assert tailrace.target.rows("t") == before


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_soft_delete_stamps_a_row_and_revives_it(pipeline, target, remember):
    tailrace = edited(pipeline, target, load="soft_delete", remember=remember)
    times = {event["seq"]: instant(event["time"]) for event in tailrace.events()}
    assert [(id, name, instant(at)) for id, name, at in tailrace.target.rows("t")] == [
        (1, "c", None),
        (2, "a", times[6]),
        (3, "back", None),
        (4, "brief", times[8]),
    ]
    assert_unharmed_by_replays(tailrace)
    assert tailrace.verify() == {"identical": 2}


def test_history_has_each_version_from_its_commit_to_the_next(pipeline, target):
    tailrace = edited(pipeline, target, load="history")
    times = {event["seq"]: instant(event["time"]) for event in tailrace.events()}
    versions = tailrace.target("SELECT id, name, _seq, _valid_from, _valid_to FROM t ORDER BY id, _seq")
    assert [(id, name, seq, instant(start), instant(end)) for id, name, seq, start, end in versions] == [
        (id, name, seq, times[seq], times.get(closer))
        for id, name, seq, closer in [
            (1, "a", 1, 4),
            (1, "b", 4, 5),
            (1, "c", 5, None),
            (2, "a", 2, 6),
            (3, "a", 3, 9),
            (3, "back", 10, None),
            (4, "brief", 7, 8),
        ]
    ]
    assert_unharmed_by_replays(tailrace)
    assert tailrace.verify() == {"identical": 2}

    whole = tailrace.target.rows("t")
    tailrace.target("DELETE FROM t WHERE _seq IN (4, 10)")
    tailrace.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert tailrace.target.rows("t") == whole


def test_history_never_runs_backwards_with_commit_times_in_whole_seconds(pipeline, target):
    tailrace = pipeline("binlog", TABLE, ROWS, target=target, load="history")
    tailrace.sync()
    tailrace.source("SET timestamp = unix_timestamp() - 5", *EDITS)
    tailrace.sync()
    assert tailrace.target.one("SELECT count(*) FROM t WHERE _valid_to >= _valid_from") == 5


def test_a_history_is_repaired_by_new_versions_and_refuses_another_key(pipeline, target):
    tailrace = edited(pipeline, target, load="history")
    tailrace.target("UPDATE t SET _valid_to = NULL WHERE _seq IN (2, 4)")
    assert tailrace.verify("--repair") == {"identical": 1, "changed": 1, "deleted": 2}
    assert sorted(tailrace.target("SELECT id, name FROM t WHERE _valid_to IS NULL")) == tailrace.source.rows(
        "t"
    )
    before = tailrace.target.rows("t")
    tailrace.configure({"name": "t", "capture": "compare", "load": "history", "key": ["name"]})
    assert "is a history by the old one" in tailrace.fails()
    assert tailrace.target.rows("t") == before


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_append_has_a_row_for_each_event(pipeline, target, remember):
    tailrace = edited(pipeline, target, load="append", remember=remember)
    assert tailrace.target("SELECT _seq, _label, id, name FROM t ORDER BY _seq") == [
        (
            event["seq"],
            event["label"],
            event["key"]["id"],
            (event["after"] or event["before"] or {}).get("name"),
        )
        for event in tailrace.events()
    ]
    assert_unharmed_by_replays(tailrace)
    assert "holds events and not rows" in tailrace.run("verify").stderr


@pytest.mark.parametrize(
    ("load", "current"),
    [("soft_delete", "_deleted_at IS NULL"), ("history", "_valid_to IS NULL"), ("append", "_seq > 5")],
)
def test_a_reload_ends_the_rows_before_it(pipeline, target, load, current):
    tailrace = pipeline("reload", TABLE, ROWS, target=target, load=load)
    tailrace.sync()
    tailrace.source(*EDITS)
    tailrace.sync()
    assert sorted(tailrace.target(f"SELECT id, name FROM t WHERE {current}")) == [(1, "c"), (3, "back")]
    assert tailrace.target("SELECT name FROM t WHERE id = 2") == [("a",)]
    assert_unharmed_by_replays(tailrace)


@pytest.mark.parametrize("load", ["soft_delete", "history"])
def test_large_runs_with_a_key_of_two_columns(pipeline, target, load):
    tailrace = pipeline(
        "wal",
        "CREATE TABLE t (n int, a text, b int, PRIMARY KEY (b, a))",
        f"INSERT INTO t SELECT n, 'k' || n % 7, n / 7 FROM {series(1, 3000)}",
        target=target,
        load=load,
    )
    tailrace.sync()
    tailrace.source("DELETE FROM t WHERE n % 3 = 0", "UPDATE t SET n = -n WHERE n % 2 = 0")
    tailrace.sync()
    assert tailrace.verify() == {"identical": 2000}
    assert tailrace.target.one("SELECT count(*) FROM t") == (4000 if load == "history" else 3000)


def test_a_loaded_target_can_turn_to_soft_delete_but_not_to_history(pipeline, target):
    tailrace = edited(pipeline, target)
    tailrace.configure({"name": "t", "capture": "wal", "load": "history"})
    assert 'was loaded with load = "upsert"' in tailrace.fails()
    assert tailrace.target.columns("t") == ["id", "name"]
    tailrace.configure({"name": "t", "capture": "wal", "load": "soft_delete"})
    tailrace.source("DELETE FROM t WHERE id = 1")
    tailrace.sync()
    assert tailrace.target("SELECT id FROM t WHERE _deleted_at IS NOT NULL") == [(1,)]


def test_a_mode_that_does_not_fit_the_table_is_refused(pipeline, target):
    tailrace = pipeline("reload", "CREATE TABLE t (_SEQ int)", target=target, load="history")
    assert 'load = "history" needs a key' in tailrace.run("check", status=2).stderr
    tailrace.configure({"name": "t", "capture": "reload", "load": "append"})
    assert 'adds the column "_seq", which the table has already' in tailrace.fails(2)


def filled(pipeline, target, choice, **options):
    tailrace = pipeline("trigger", TABLE, ROWS, target=target)
    tailrace.target(
        "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), mine varchar(9) DEFAULT 'default')",
        "INSERT INTO t VALUES (1, 'a', 'x'), (2, 'stale', 'y'), (9, 'other', 'z')",
    )
    assert "on_existing" in tailrace.fails()
    return tailrace.configure(
        {"name": "t", "capture": "trigger", **options}, sink=f'on_existing = "{choice}"'
    )


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_adopt_writes_only_the_differences(pipeline, target, remember):
    tailrace = filled(pipeline, target, "adopt", remember=remember)
    assert "1 new, 1 changed, 1 deleted" in tailrace.run("run", "--once").stderr
    assert tailrace.target.rows("t") == [(1, "a", "x"), (2, "a", "y"), (3, "a", "default")]
    tailrace.configure({"name": "t", "capture": "trigger", "remember": remember})
    tailrace.source("DELETE FROM t WHERE id = 1")
    tailrace.sync()
    assert tailrace.verify() == {"identical": 2}


def test_keep_leaves_other_rows_alone_for_good(pipeline, target):
    tailrace = filled(pipeline, target, "keep")
    tailrace.sync()
    tailrace.source("DELETE FROM t WHERE id = 1")
    tailrace.run("resync", "--all")
    assert tailrace.target.rows("t") == [(2, "a", "y"), (3, "a", "default"), (9, "other", "z")]
    assert tailrace.verify() == {"identical": 2}


def test_keep_is_refused_for_a_reload(pipeline, target):
    tailrace = filled(pipeline, target, "keep", capture="reload")
    assert "which a reload cannot keep" in tailrace.fails()
    assert len(tailrace.target.rows("t")) == 3
