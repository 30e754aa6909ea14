"""What is particular to SQLite as a source."""

import shutil

import pytest

from tests.harness import series


@pytest.mark.parametrize(
    ("index", "statement"),
    [
        ("(mail)", "INSERT OR REPLACE INTO t VALUES (3, 'a@x', 1)"),
        ("(mail)", "UPDATE OR REPLACE t SET mail = 'a@x' WHERE id = 2"),
        ("(mail COLLATE NOCASE DESC)", "REPLACE INTO t VALUES (3, 'A@X', 1)"),
        ("(lower(mail) /* , ) */ DESC, live)", "REPLACE INTO t VALUES (3, 'A@X', 1)"),
        ("(mail) WHERE live = 1 -- only these", "REPLACE INTO t VALUES (3, 'a@x', 1)"),
        ("(mail)", "REPLACE INTO t (rowid, id, mail) VALUES (1, 3, 'c@x')"),
    ],
)
def test_replace_reports_the_row_that_it_displaces(pipeline, index, statement):
    run = pipeline(
        "trigger",
        "CREATE TABLE t (id int PRIMARY KEY, mail text, live int)",
        f"CREATE UNIQUE INDEX i ON t {index}",
        "INSERT INTO t VALUES (1, 'a@x', 1), (2, 'b@x', 1)",
    )
    run.sync()
    run.events()
    run.source(statement)
    run.sync()
    assert run.changes()[0] == ("deleted", (1, "a@x", 1), None)
    run.assert_equal()


@pytest.mark.parametrize("capture", ["trigger", "compare"])
def test_a_key_that_changes_only_its_case(pipeline, capture):
    run = pipeline(
        capture,
        "CREATE TABLE t (k text COLLATE NOCASE PRIMARY KEY, n int) WITHOUT ROWID",
        "INSERT INTO t VALUES ('a', 1)",
    )
    run.target("CREATE TABLE t (k text COLLATE NOCASE PRIMARY KEY, n int)")
    run.sync()
    run.source("UPDATE t SET k = 'A'")
    assert run.sync() == {"new": 1, "deleted": 1}
    assert run.target.rows("t") == [("A", 1)]


@pytest.mark.parametrize("capture", ["trigger", "compare"])
def test_values_keep_their_storage_class(pipeline, capture):
    run = pipeline(capture, "CREATE TABLE t (k PRIMARY KEY, v, n numeric(10, 2), r real)")
    run.sync()
    values = [
        "1",
        "'1'",
        "1.5",
        "x'31'",
        "x''",
        "''",
        "9e999",
        "-9223372036854775808",
        "'a' || char(0) || 'b'",
        "CAST(x'ff' AS text)",
    ]
    run.source(*(f"INSERT INTO t VALUES ({v}, {v}, {v}, {v})" for v in values))
    assert run.sync() == {"new": len(values)}
    query = "SELECT " + ", ".join(f"typeof({c}), hex({c})" for c in "kvnr") + " FROM t ORDER BY k"
    assert run.target(query) == run.source(query)
    printed = [event["after"]["v"] for event in run.events()]
    assert sorted(printed, key=repr) == sorted(
        [1, "1", 1.5, "\\x31", "\\x", "", "Infinity", -(2**63), "a\0b", {"hex": "ff"}], key=repr
    )


def test_delta_entries_are_purged_and_their_ids_may_come_again(pipeline):
    run = pipeline("trigger", "CREATE TABLE t (id integer PRIMARY KEY)")
    run.sync()
    delta = run.source.one("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%k0%'")
    for first in (1, 12001):
        run.source(f"INSERT INTO t SELECT n FROM {series(first, first + 11999)}")
        assert run.source.one(f"SELECT count(*) FROM {delta}") == 12000
        assert run.sync() == {"new": 12000}
        assert run.source.one(f"SELECT count(*) FROM {delta}") == 0


def test_a_dropped_trigger_is_made_again_and_the_gap_is_scanned(pipeline):
    run = pipeline("trigger", "CREATE TABLE t (id integer PRIMARY KEY)")
    run.sync()
    trigger = run.source.one("SELECT name FROM sqlite_master WHERE sql LIKE '%AFTER INSERT%'")
    run.source(f"DROP TRIGGER {trigger}", "INSERT INTO t VALUES (1)")
    assert run.sync() == {"new": 1}
    run.source("INSERT INTO t VALUES (2)")
    assert run.sync() == {"new": 1}


def test_a_key_that_starts_to_repeat_stops_only_its_table(pipeline):
    run = pipeline(
        "trigger", "CREATE TABLE t (code text, n int)", "CREATE TABLE u (code text)", name="*", key=["code"]
    )
    run.sync()
    run.source("INSERT INTO t VALUES ('a', 1), ('a', 2)", "INSERT INTO u VALUES ('fine')")
    assert "several rows have code = 'a'" in run.fails()
    run.assert_equal("u")
    run.source("DELETE FROM t WHERE n = 1")
    run.sync()
    run.assert_equal()


def test_a_restored_state_folder_notices_purged_entries(pipeline):
    run = pipeline("trigger", "CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (1)", sinks=[])
    run.sync()
    shutil.copytree(run.folder / "state", run.folder / "backup")
    run.source("INSERT INTO t VALUES (2)")
    run.sync()
    shutil.rmtree(run.folder / "state")
    (run.folder / "backup").rename(run.folder / "state")
    assert run.sync() == {"identical": 1, "new": 1}


@pytest.mark.parametrize(
    ("columns", "index", "statement"),
    [
        (
            "mail text, low text AS (lower(mail))",
            "(low)",
            "UPDATE OR REPLACE t SET mail = 'A' WHERE id = 2",
        ),
        ("mail text NOT NULL DEFAULT 'a'", "(mail)", "REPLACE INTO t VALUES (3, NULL)"),
        ("mail text NOT NULL DEFAULT a", "(mail)", "REPLACE INTO t VALUES (3, NULL)"),
    ],
)
def test_replace_by_a_value_that_the_statement_does_not_give(pipeline, columns, index, statement):
    run = pipeline(
        "trigger",
        f"CREATE TABLE t (id integer PRIMARY KEY, {columns})",
        f"CREATE UNIQUE INDEX i ON t {index}",
        "INSERT INTO t (id, mail) VALUES (1, 'a'), (2, 'b')",
    )
    run.sync()
    run.source(statement)
    assert run.sync()["deleted"] == 1
    run.assert_equal()


def test_a_row_that_a_partial_index_leaves_out_can_be_written(pipeline):
    run = pipeline(
        "trigger",
        "CREATE TABLE t (id integer PRIMARY KEY, doc text)",
        "CREATE UNIQUE INDEX i ON t (json_extract(doc, '$.a')) WHERE json_valid(doc)",
        """INSERT INTO t VALUES (1, '{"a": 1}')""",
    )
    run.sync()
    run.source("INSERT INTO t VALUES (2, 'no json')")
    assert run.sync() == {"new": 1}


def test_a_newer_trigger_that_skips_ours_hides_no_change(pipeline):
    run = pipeline("trigger", "CREATE TABLE t (id integer PRIMARY KEY)")
    run.sync()
    run.source("CREATE TRIGGER theirs AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END")
    for key in (1, 2):
        run.source(f"INSERT INTO t VALUES ({key})")
        assert run.sync()["new"] == 1


@pytest.mark.parametrize("purged", [True, False])
def test_a_restored_source_is_scanned(pipeline, database, purged):
    run = pipeline("trigger", "CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    run.sync()
    backup = database("sqlite")
    run.source.connection.backup(backup.connection)
    run.source("INSERT INTO t VALUES (2)")
    if purged:
        run.sync()
    else:
        with run.killed_afterwards():
            run.await_equal()
    backup.connection.backup(run.source.connection)
    assert run.sync() == {"identical": 1, "deleted": 1}
    run.assert_equal()


def test_keys_that_differ_only_in_their_type_never_share_a_row(pipeline):
    run = pipeline(
        "compare", "CREATE TABLE t (k PRIMARY KEY)", "INSERT INTO t VALUES (1), ('1')", target="postgres"
    )
    assert "a key of another type" in run.fails()
    assert run.target.rows("t") == []
