"""`tailrace purge --column`, and what `check` finds of hidden values."""

import json

import pytest

from tests.sinks.test_hidden_in_targets import ENTRY, EXCLUDE, MASK, PURGE, TABLE, secrets, with_a_past

FILES = '[sinks.files]\nurl = "jsonl:files"'
KEEP = 'on_existing = "keep"'


def stored_secrets(run):
    files = [file for file in (run.folder / "state").rglob("*") if file.is_file()]
    return [file.name for file in files if b"secret-" in file.read_bytes()]


def test_a_column_that_is_still_copied_is_refused(pipeline):
    run = pipeline("trigger", *TABLE)
    run.sync()
    assert "hide it first" in run.run(*PURGE, "--yes", status=1).stderr
    assert 'did you mean "name"' in run.run(*PURGE[:-1], "nam", "--yes", status=2).stderr
    assert "has no table" in run.run("purge", "--table", "u", "--column", "ssn", status=2).stderr
    run.run(*PURGE[:-2], status=2)
    run.assert_equal()


@pytest.mark.parametrize("hide", [EXCLUDE, MASK], ids=["exclude", "mask"])
def test_it_needs_no_run_after_the_hiding(pipeline, hide):
    run = with_a_past(pipeline, "history")
    run.configure(ENTRY | {"load": "history"} | hide)
    assert "add --yes" in run.run(*PURGE).stderr
    assert secrets(run) == ["secret-1", "secret-2"]
    run.run(*PURGE, "--yes")
    assert secrets(run) == stored_secrets(run) == []
    run.sync()
    assert run.verify() == {"identical": 1}


def test_the_daemon_goes_on_after_a_purge(pipeline):
    run = with_a_past(pipeline, "history")
    with run.configure(ENTRY | {"load": "history"} | MASK).daemon():
        run.await_message("keep_hidden_past")
        assert json.loads(run.run(*PURGE, "--yes", "--json").stdout)["erased"]
        assert secrets(run) == []
        run.source("INSERT INTO t VALUES (3, 'cy', 'secret-3')")
        run.target("CREATE VIEW present AS SELECT id, ssn FROM t WHERE _valid_to IS NULL")
        run.await_rows([(1, "x1"), (3, "x3")], "present")


def test_a_dropped_column_stays_until_it_is_purged(pipeline):
    run = pipeline("wal", *TABLE, target="sqlite")
    run.sync()
    run.source("ALTER TABLE t DROP ssn")
    run.sync()
    assert secrets(run) == ["secret-1", "secret-2"]
    run.run("check")
    run.run(*PURGE, "--yes")
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert run.target.rows("t") == [(1, "ann", None), (2, "bob", None)]
    assert stored_secrets(run) == []
    assert "secret" not in run.run("tail", "--from", 0).stdout


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_table_that_has_left_is_found_in_its_old_target(pipeline, remember):
    run = pipeline("trigger", *TABLE, "CREATE TABLE u (id int PRIMARY KEY)")
    entry = ENTRY | {"target": "people", "remember": remember}
    run.configure(entry).sync()
    run.configure({"name": "u", "capture": "trigger"}).sync()
    run.run(*PURGE, "--yes")
    assert run.target.rows("people") == [(1, "ann", None), (2, "bob", None)]
    assert stored_secrets(run) == []
    run.configure(entry).sync()
    assert run.target.rows("people") == run.source.rows("t")


def test_a_sink_that_fails_does_not_keep_the_others_from_it(pipeline):
    run = with_a_past(pipeline, "history")
    (run.folder / "broken.db").write_text("This is no database, but it is long enough to be read as one.")
    entry = ENTRY | {"load": "history", "keep_hidden_past": True} | EXCLUDE
    run.configure(entry).sync()
    run.configure(entry, more='[sinks.broken]\nurl = "sqlite:broken.db"')
    assert "purge again" in run.run(*PURGE, "--yes", status=1).stderr
    assert secrets(run) == []


def test_a_target_that_refuses_does_not_keep_the_next_from_it(pipeline):
    run = pipeline("trigger", *TABLE)
    for target in ("a", "b"):
        run.configure(ENTRY | {"target": target, "load": "append"}).sync()
    run.configure(ENTRY | {"target": "b", "load": "append", "keep_hidden_past": True} | EXCLUDE).sync()
    run.target("CREATE TRIGGER fixed BEFORE UPDATE ON a BEGIN SELECT raise(ABORT, 'fixed'); END")
    assert "target a" in run.run(*PURGE, "--yes", status=1).stderr
    assert (secrets(run, "a"), secrets(run, "b")) == (["secret-1", "secret-2"], [])
    run.target("DROP TRIGGER fixed")
    run.run(*PURGE, "--yes")
    assert secrets(run, "a") == []


def test_files_with_clear_values_are_named(pipeline):
    run = pipeline("trigger", *TABLE)
    run.configure(ENTRY, more=FILES).sync()
    (file,) = (run.folder / "files").glob("*.jsonl")
    run.configure(ENTRY | MASK, more=FILES)
    assert f"file {file} may hold clear values" in run.run("check").stderr
    run.sync()
    run.configure(ENTRY | MASK, more=FILES + '\n[sinks.later]\nurl = "jsonl:later"').sync()
    for said in (run.run("check").stderr, run.run(*PURGE).stdout):
        assert str(file) in said
        assert str(run.folder / "later") not in said
    file.unlink()
    assert "clear values" not in run.run("check").stderr


@pytest.mark.parametrize("target", ["sqlite", "postgres", "mariadb"])
def test_check_finds_what_an_earlier_release_has_left(pipeline, target):
    run = pipeline("trigger", *TABLE, target=target)
    run.sync()
    run.configure(ENTRY | MASK | {"exclude": ["name"]}).sync()
    run.target("ALTER TABLE t ADD ssn_dropped_1 text", "UPDATE t SET ssn_dropped_1 = 'secret', name = 'ann'")
    said = run.run("check", status=1).stderr
    assert 'column "ssn_dropped_1" of target t holds clear values' in said
    for column in ("name", "ssn"):
        assert f"`tailrace purge --table t --column {column} --yes`" in said
        run.run(*PURGE[:-1], column, "--yes")
    run.run("check")
    assert run.target.rows("t") == [(1, None, "x1", None), (2, None, "x2", None)]


@pytest.mark.parametrize("target", ["sqlite", "postgres", "mariadb"])
def test_a_view_on_a_copy_is_found_and_moved(pipeline, target):
    run = pipeline("trigger", *TABLE, target=target)
    run.sync()
    run.target(
        "ALTER TABLE t ADD name_dropped_1 varchar(20)",
        "UPDATE t SET name_dropped_1 = 'old'",
        "CREATE VIEW report AS SELECT name_dropped_1 AS name FROM t",
    )
    said = run.run("check").stderr
    assert "report" in said
    assert "`tailrace purge --table t --column name_dropped_1 --views-only --yes`" in said
    assert "report" in run.run(*PURGE[:-1], "name_dropped_1", "--views-only").stdout
    assert run.target.rows("report") == [("old",), ("old",)]
    run.run(*PURGE[:-1], "name_dropped_1", "--views-only", "--yes")
    assert run.target.rows("report") == [("ann",), ("bob",)]
    assert run.target("SELECT count(name_dropped_1) FROM t") == [(2,)]
    assert "report" not in run.run("check").stderr
    assert "needs a copy" in run.run(*PURGE, "--views-only", "--yes", status=2).stderr
    run.run(*PURGE[:-1], "name_dropped_1", "--yes")
    assert run.target("SELECT count(name_dropped_1) FROM t") == [(0,)]


def test_the_events_under_a_tables_former_name_are_purged_too(pipeline):
    run = pipeline("trigger", *TABLE)
    run.sync()
    run.source("ALTER TABLE t RENAME TO u")
    run.configure(ENTRY | {"name": "u"}).sync()
    run.configure(ENTRY | {"name": "u"} | EXCLUDE).sync()
    assert stored_secrets(run)
    run.run("purge", "--table", "u", "--column", "ssn", "--yes")
    assert not stored_secrets(run)


@pytest.mark.parametrize("capture", ["trigger", "wal"])
def test_the_target_of_a_tables_former_name_is_purged_too(pipeline, capture):
    run = pipeline(capture, *TABLE, target="sqlite")
    run.sync()
    run.source("ALTER TABLE t RENAME TO u")
    entry = {"name": "u", "capture": capture}
    run.configure(entry).sync()
    run.configure(entry | MASK).sync()
    run.run("purge", "--table", "u", "--column", "ssn", "--yes")
    assert run.target.rows("t") == [(1, "ann", None), (2, "bob", None)]
    assert run.target.rows("u") == [(1, "ann", "x1"), (2, "bob", "x2")]
    assert not stored_secrets(run)


def test_the_target_of_an_earlier_table_with_other_rows_is_only_named(pipeline):
    run = pipeline("trigger", *TABLE)
    run.sync()
    run.source("DROP TABLE t", TABLE[0].replace(" t ", " u "), "INSERT INTO u VALUES (1, 'cy', 'secret-3')")
    run.configure(ENTRY | {"name": "u"} | EXCLUDE).sync()
    said = run.run("purge", "--table", "u", "--column", "ssn", "--yes").stdout
    assert "`tailrace purge --table t --column ssn --yes`" in said
    assert secrets(run) == ["secret-1", "secret-2"]


@pytest.mark.parametrize(
    ("target", "load"), [("sqlite", "upsert"), ("postgres", "soft_delete"), ("mariadb", "upsert")]
)
def test_rows_of_others_keep_their_values(pipeline, target, load):
    run = pipeline("trigger", *TABLE, target=target)
    run.target(TABLE[0], "INSERT INTO t VALUES (9, 'zed', 'own')")
    run.configure(ENTRY | {"load": load}, sink=KEEP).sync()
    run.source("DELETE FROM t WHERE id = 2", "CREATE TABLE u (id int PRIMARY KEY)")
    # The delete is captured while the table does not go to the sink, so its row stays there.
    other = {"name": "u", "capture": "trigger"}
    run.configure(ENTRY | {"sinks": ["files"]}, other, sink=KEEP, more=FILES).sync()
    run.configure(other, sink=KEEP).sync()
    assert "3, less those in rows of others" in run.run(*PURGE).stdout
    assert '1 value(s) of column "ssn" in target t' in run.run(*PURGE, "--yes").stdout
    assert run.target("SELECT id, ssn FROM t ORDER BY id") == [(1, None), (2, None), (9, "own")]


def test_no_row_is_deleted_that_may_be_anothers(pipeline):
    run = pipeline("trigger", *TABLE)
    entry = ENTRY | {"target_key": "ssn"}
    run.configure(entry, sink=KEEP).sync()
    run.target("INSERT INTO t VALUES (9, 'zed', 'own')")
    assert "tailrace purge" in run.configure(entry | MASK, sink=KEEP).fails()
    assert "erase the values yourself" in run.run(*PURGE, "--yes", status=1).stderr
    assert len(run.target.rows("t")) == 3
    run.target("ALTER TABLE t RENAME TO theirs")
    run.run(*PURGE, "--yes")
    run.sync()
    assert run.target("SELECT id, ssn FROM t ORDER BY id") == [(1, "x1"), (2, "x2")]
