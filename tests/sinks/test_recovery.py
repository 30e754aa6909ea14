"""Late sinks, restored targets, and lost or restored state folders."""

import json
import shutil
import sqlite3

import pytest

from tests.harness import ENGINES, SERVERS, repeating, series
from tests.tracking import track
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20))"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a')"
EDITS = (
    "UPDATE t SET name = 'b' WHERE id = 1",
    "DELETE FROM t WHERE id = 2",
    "INSERT INTO t VALUES (4, 'a')",
)
BRIEFLY = 'retain = "1ms"'


def lines(folder):
    return [
        json.loads(line) for file in sorted(folder.glob("*.jsonl")) for line in file.read_text().splitlines()
    ]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_late_sink_is_filled_without_reading_the_source(pipeline, database, engine):
    entry = {"name": "t", "capture": "trigger"}
    tailrace = pipeline("trigger", TABLE, ROWS).configure(entry, top=BRIEFLY)
    tailrace.sync()
    tailrace.source(*EDITS, "ALTER TABLE t ADD extra int")
    tailrace.sync()
    late = database(engine)
    expected = tailrace.source.rows("t")
    tailrace.configure(entry, top=BRIEFLY, more=f'[sinks.late]\nurl = "{late.url}"')
    working = tailrace.file.read_text()
    tailrace.file.write_text(working.replace(tailrace.source.url, "sqlite:/no/such/source.db"))
    tailrace.fails()
    assert late.rows("t") == expected
    tailrace.file.write_text(working)
    tailrace.source("DELETE FROM t WHERE id = 1")
    assert tailrace.sync() == {"deleted": 1}
    assert late.rows("t") == expected[1:]


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_late_sink_joins_under_traffic(pipeline, database, remember):
    entry = {"name": "t", "capture": "wal", "remember": remember}
    tailrace = pipeline("wal", TABLE, f"INSERT INTO t SELECT n, 'a' FROM {series(1, 60_000)}").configure(
        entry
    )
    tailrace.sync()
    late, writer = database("postgres"), database(tailrace.source.url)
    tailrace.configure(entry, more=f'[sinks.late]\nurl = "{late.url}"')
    with (
        repeating(
            lambda n: writer(
                f"UPDATE t SET name = '{n}' WHERE id = {n * 7}; DELETE FROM t WHERE id = {n * 7 + 1}"
            )
        ),
        tailrace.daemon(),
    ):
        tailrace.await_message("target brought up to date")
    tailrace.sync()
    assert late.rows("t") == tailrace.source.rows("t")


def test_late_json_lines_start_with_a_reset_once_events_are_gone(pipeline, tmp_path):
    entry = {"name": "t", "capture": "trigger"}
    tailrace = pipeline("trigger", TABLE, ROWS)
    tailrace.sync()
    tailrace.source(*EDITS)
    tailrace.configure(entry, top=BRIEFLY, more='[sinks.early]\nurl = "jsonl:early"').sync()
    tailrace.configure(entry, top=BRIEFLY, more='[sinks.late]\nurl = "jsonl:late"').sync()
    assert [event["seq"] for event in lines(tmp_path / "early")] == [1, 2, 3, 4, 5, 6]
    assert [(event["seq"], event["label"], event["key"]) for event in lines(tmp_path / "late")] == [
        (6, "reset", None),
        *((6, "new", {"id": id}) for id in (1, 3, 4)),
    ]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_dropped_target_and_a_table_that_comes_back_are_filled(pipeline, engine):
    tailrace = pipeline("trigger", TABLE, ROWS, target=engine)
    tailrace.sync()
    tailrace.target("DROP TABLE t")
    tailrace.sync()
    tailrace.assert_equal()
    tailrace.source(*EDITS)
    tailrace.configure({"name": "t", "capture": "trigger", "target": "elsewhere"}).sync()
    assert tailrace.target.rows("elsewhere") == tailrace.source.rows("t") != tailrace.target.rows("t")
    tailrace.configure({"name": "t", "capture": "trigger"}).sync()
    tailrace.assert_equal()


@pytest.mark.parametrize("top", ["", BRIEFLY])
def test_a_target_that_is_restored_under_an_idle_daemon_catches_up(pipeline, top):
    tailrace = pipeline("trigger", TABLE, ROWS).configure({"name": "t", "capture": "trigger"}, top=top)
    tailrace.sync()
    backup = sqlite3.connect(":memory:")
    tailrace.target.connection.backup(backup)
    tailrace.source(*EDITS, "ALTER TABLE t RENAME name TO title")
    tailrace.sync()
    with tailrace.daemon():
        tailrace.await_message("capturing")
        tailrace.source("DELETE FROM t WHERE id = 3")
        tailrace.await_equal()
        backup.backup(tailrace.target.connection)
        assert not tailrace.is_equal()
        tailrace.await_equal()
    assert tailrace.target.columns("t") == ["id", "title"]


@pytest.mark.parametrize(
    ("engine", "capture"),
    [
        ("postgres", "wal"),
        ("mariadb", "binlog"),
        *((each, "trigger") for each in ENGINES),
        ("sqlite", "timestamp"),
        ("sqlite", "reload"),
    ],
)
def test_resync_all_takes_over_after_a_lost_state_folder(pipeline, tmp_path, engine, capture):
    tailrace = pipeline(capture, TABLE, ROWS, source=engine)
    tailrace.configure(track(tailrace.source, capture)).sync()
    objects = tailrace.source.own_objects()
    shutil.rmtree(tmp_path / "state")
    tailrace.source(*EDITS[:2])
    assert "resync --all" in tailrace.fails()
    assert len(tailrace.target.rows("t")) == 3
    tailrace.run("resync", "--all")
    assert tailrace.target.rows("t") == [(1, "b"), (3, "a")]
    assert len(tailrace.source.own_objects()) == len(objects)
    tailrace.source("DELETE FROM t WHERE id = 3")
    tailrace.sync()
    assert tailrace.target.rows("t") == [(1, "b")]


def test_a_takeover_numbers_on_above_every_sink_and_keeps_a_history(pipeline, tmp_path):
    tailrace = pipeline("wal", TABLE, ROWS)
    tailrace.configure(
        {"name": "t", "capture": "wal", "load": "history"}, more='[sinks.files]\nurl = "jsonl:out"'
    ).sync()
    tailrace.source("ALTER TABLE t DROP name, ADD n int", "UPDATE t SET n = 1")
    tailrace.sync()
    shutil.rmtree(tmp_path / "state")
    tailrace.source("UPDATE t SET n = 2 WHERE id = 1", "DELETE FROM t WHERE id = 2")
    tailrace.run("resync", "--all")
    assert tailrace.target("SELECT id, n, _seq, _valid_to IS NULL FROM t WHERE _seq > 3 ORDER BY _seq") == [
        (1, 1, 4, False),
        (2, 1, 5, False),
        (3, 1, 6, True),
        (1, 2, 9, True),
    ]
    assert [(event["seq"], event["label"]) for event in lines(tmp_path / "out")[6:]] == [
        (9, "reset"),
        (9, "new"),
        (9, "new"),
    ]


@pytest.mark.parametrize("engine", SERVERS)
def test_a_backup_of_a_live_state_folder_can_be_restored(pipeline, database, tmp_path, engine):
    capture = "wal" if engine == "postgres" else "binlog"
    tailrace = pipeline(capture, TABLE, ROWS, source=engine)
    writer = database(tailrace.source.url)
    with tailrace.daemon(), repeating(lambda n: writer(f"INSERT INTO t VALUES ({n + 10}, 'x')")):
        wait_until(lambda: tailrace.target.rows("t"), "the first load")
        tailrace.run("backup", tmp_path / "copy")
        tailrace.source(*EDITS)
        wait_until(lambda: (4, "a") in tailrace.target.rows("t"), "the edits")
    assert (tmp_path / "copy").stat().st_mode & 0o077 == 0
    shutil.rmtree(tmp_path / "state")
    (tmp_path / "copy").rename(tmp_path / "state")
    assert {"id": 1, "name": "a"} in [event["after"] for event in tailrace.events()]
    # The index is right about these rows again, and only the target is not.
    tailrace.source("UPDATE t SET name = 'a' WHERE id = 1", "DELETE FROM t WHERE id = 4")
    assert "was the folder restored?" in tailrace.fails()
    tailrace.run("resync", "--all")
    tailrace.assert_equal()


def test_a_backup_refuses_a_place_that_is_taken_or_lost_with_the_state(pipeline, tmp_path):
    tailrace = pipeline("trigger", TABLE)
    assert "there is no state" in tailrace.run("backup", tmp_path / "copy", status=1).stderr
    tailrace.sync()
    tailrace.run("backup", tmp_path / "copy")
    assert "is there already" in tailrace.run("backup", tmp_path / "copy", status=1).stderr
    assert "is in the state folder" in tailrace.run("backup", tmp_path / "state/copy", status=2).stderr


def test_resync_of_a_table_emits_only_differences_and_the_daemon_goes_on(pipeline):
    tailrace = pipeline("compare", TABLE, ROWS, TABLE.replace(" t ", " u "))
    tailrace.configure({"name": "*", "capture": "compare", "every": "never"}).sync()
    tailrace.events()
    tailrace.source(*EDITS, "INSERT INTO u VALUES (1, 'unasked')")
    with tailrace.daemon():
        tailrace.await_message("capturing")
        (table,) = json.loads(tailrace.run("resync", "--table", "t", "--json").stdout)["tables"]
        assert [table[label] for label in ("identical", "changed", "new", "deleted")] == [1, 1, 1, 1]
        tailrace.assert_equal()
        assert 'has no table "tt"' in tailrace.run("resync", "--table", "tt", status=2).stderr
        wait_until(lambda: tailrace.log.read_text().count("capturing") == 2, "the daemon to go on")
    assert len(tailrace.events()) == 3
    assert "--table NAME, or --all" in tailrace.run("resync", status=2).stderr


@pytest.mark.parametrize("capture", ["compare", "reload"])
def test_a_mass_delete_waits_for_allow_deletes(pipeline, capture):
    tailrace = pipeline(capture, TABLE, f"INSERT INTO t SELECT n, 'a' FROM {series(1, 3000)}")
    tailrace.sync()
    tailrace.source("DELETE FROM t WHERE id > 5")
    assert "--allow-deletes" in tailrace.run("resync", "--table", "t", status=1).stderr
    assert len(tailrace.target.rows("t")) == 3000
    tailrace.run("resync", "--table", "t", "--allow-deletes")
    tailrace.assert_equal()
    tailrace.source(f"INSERT INTO t SELECT n, 'a' FROM {series(6, 3000)}")
    tailrace.sync()
    tailrace.source("DELETE FROM t")
    assert "max_deletes" in tailrace.fails()


def test_a_takeover_keeps_every_version_of_a_history(pipeline):
    tailrace = pipeline("compare", TABLE, ROWS, load="history")
    tailrace.sync()
    shutil.rmtree(tailrace.folder / "state")
    tailrace.source("UPDATE t SET name = 'z' WHERE id = 3")
    tailrace.fails()
    tailrace.run("resync", "--all")
    assert tailrace.target("SELECT name FROM t WHERE id = 3 ORDER BY _seq") == [("a",), ("z",)]


@pytest.mark.parametrize("choice", ["adopt", "keep"])
def test_the_history_of_another_pipeline_is_not_overwritten(pipeline, choice):
    tailrace = pipeline("compare", TABLE, ROWS, load="history")
    tailrace.sync()
    tailrace.source("UPDATE t SET name = 'z'")
    entry = {"name": "t", "capture": "compare", "load": "history"}
    tailrace.configure(entry, top='name = "other"\nstate_dir = "other"', sink=f'on_existing = "{choice}"')
    for _ in range(2):
        assert "their _seq is not of this state folder" in tailrace.fails()
    tailrace.source("INSERT INTO t VALUES (4, 'z')")
    tailrace.run("resync", "--table", "t", status=None)
    tailrace.sync()
    assert tailrace.target("SELECT name, count(*) FROM t GROUP BY 1") == [("a", 3), ("z", 4)]


def test_a_takeover_keeps_to_max_deletes(pipeline):
    tailrace = pipeline("trigger", TABLE, f"INSERT INTO t SELECT n, 'a' FROM {series(1, 3000)}")
    tailrace.sync()
    shutil.rmtree(tailrace.folder / "state")
    tailrace.source("DELETE FROM t WHERE id > 1")
    assert "found 2999 of 3000 rows gone" in tailrace.run("resync", "--all", status=1).stderr
    assert "max_deletes" in tailrace.fails()
    assert tailrace.target.one("SELECT count(*) FROM t") == 3000
    tailrace.run("resync", "--table", "t", "--allow-deletes")
    tailrace.assert_equal()


@pytest.mark.parametrize("capture", ["compare", "wal"])
def test_a_fill_from_the_source_survives_changes_that_are_undone(pipeline, capture):
    tailrace = pipeline(capture, TABLE, ROWS, remember="fingerprints")
    tailrace.sync()
    tailrace.target("DROP TABLE t")
    tailrace.source(*EDITS)
    tailrace.run("replay", "--sink", "dst", "--from", 3, "--wait")
    assert tailrace.target.rows("t") == [(1, "b"), (3, "a")]
    tailrace.source("DELETE FROM t", ROWS)
    if capture == "wal":
        ours = "pg_replication_slots WHERE database = current_database()"
        wait_until(lambda: not tailrace.source(f"SELECT 1 FROM {ours} AND active"), "the slot to be free")
        tailrace.source(f"SELECT pg_drop_replication_slot(slot_name) FROM {ours}")
    assert tailrace.sync() == {"changed": 2, "identical": 1}
    tailrace.assert_equal()


def test_a_restored_folder_does_not_mistake_later_columns(pipeline):
    tailrace = pipeline("trigger", TABLE, ROWS)
    with tailrace.daemon():
        tailrace.await_equal()
        tailrace.run("backup", tailrace.folder / "copy")
    for change in ("ADD x text", "ADD y int", "DROP x"):
        tailrace.source(f"ALTER TABLE t {change}")
        tailrace.sync()
    shutil.rmtree(tailrace.folder / "state")
    (tailrace.folder / "copy").rename(tailrace.folder / "state")
    tailrace.run("resync", "--all")
    assert tailrace.target.columns("t") == ["id", "name", "x", "y"]
