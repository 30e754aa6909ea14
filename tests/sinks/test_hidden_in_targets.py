"""The clear values of a column that becomes hidden leave the targets, or wait for a person's choice."""

import json
import shutil

import pytest

from tests.harness import ENGINES, series
from tools.process import wait_until

TABLE = (
    "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), ssn varchar(20))",
    "INSERT INTO t VALUES (1, 'ann', 'secret-1'), (2, 'bob', 'secret-2')",
)
ENTRY = {"name": "t", "capture": "trigger"}
EXCLUDE = {"exclude": ["ssn"]}
MASK = {"derive": {"ssn": "'x' || right(ssn, 1)"}}
RETYPE = {"derive": {"ssn": "length(ssn)"}}
HIDINGS = pytest.mark.parametrize("hide", [EXCLUDE, MASK, RETYPE], ids=["exclude", "mask", "retype"])
PURGE = ("purge", "--table", "t", "--column", "ssn")


def secrets(run, table="t"):
    return sorted(value for row in run.target.rows(table) for value in row if "secret" in str(value))


def shown(hide, *numbers):
    """What the rows with these numbers have in the hidden column."""
    return [(None if hide == EXCLUDE else f"x{n}" if hide == MASK else 8,) for n in numbers]


def with_a_past(pipeline, load, target="sqlite"):
    run = pipeline("trigger", *TABLE, target=target, load=load)
    run.sync()
    run.source("DELETE FROM t WHERE id = 2")
    run.sync()
    return run


@pytest.mark.parametrize("target", ENGINES)
def test_values_leave_a_required_and_indexed_column_under_a_view(pipeline, target):
    columns = "id int PRIMARY KEY, name varchar(20) NOT NULL, ssn varchar(20) NOT NULL"
    run = pipeline("trigger", *TABLE, target=target)
    run.target(
        f"CREATE TABLE t ({columns})",
        "CREATE UNIQUE INDEX by_ssn ON t (ssn)",
        "CREATE VIEW report AS SELECT id, name, ssn FROM t",
    )
    run.sync()
    run.configure(ENTRY | MASK | {"exclude": ["name"]}).sync()
    assert run.target.rows("report") == [(1, None, "x1"), (2, None, "x2")]
    run.run("check")


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_mask_that_changes_nothing_leaves_no_gap(pipeline, remember):
    run = pipeline("trigger", *TABLE, remember=remember)
    run.sync()
    run.configure(ENTRY | {"remember": remember, "derive": {"ssn": "lower(ssn)"}}).sync()
    run.assert_equal()


def test_a_column_that_leaves_columns_is_cleared(pipeline):
    run = pipeline("trigger", *TABLE)
    run.sync()
    run.configure(ENTRY | {"columns": ["id", "name"]}).sync()
    assert run.target.rows("t") == [(1, "ann", None), (2, "bob", None)]


@pytest.mark.parametrize("target", ["sqlite", "postgres", "mariadb"])
@pytest.mark.parametrize("hide", [MASK, EXCLUDE | {"target_key": "id"}], ids=["mask", "exclude"])
def test_values_leave_the_key(pipeline, target, hide):
    run = pipeline("trigger", *TABLE, target=target, target_key="ssn")
    run.sync()
    run.configure(ENTRY | {"target_key": "ssn"} | hide).sync()
    assert secrets(run) == []
    assert run.target("SELECT id, name FROM t ORDER BY id") == [(1, "ann"), (2, "bob")]


def test_only_the_shard_that_hides_is_cleared(pipeline):
    run = pipeline("trigger", *TABLE, *(each.replace(" t ", " u ") for each in TABLE))
    shard = {"capture": "trigger", "target": "t", "source_column": "origin", "source_value": "{table}"}
    run.configure(shard | {"name": "t"}, shard | {"name": "u"}).sync()
    run.configure(shard | {"name": "t"} | EXCLUDE, shard | {"name": "u"}).sync()
    assert run.target("SELECT origin, count(ssn) FROM t GROUP BY 1 ORDER BY 1") == [("t", 0), ("u", 2)]


@HIDINGS
def test_values_stay_while_max_deletes_holds_the_table(pipeline, hide):
    run = pipeline("compare", TABLE[0], f"INSERT INTO t SELECT n, 'a', 'secret-' || n FROM {series(1, 2000)}")
    run.sync()
    run.source("DELETE FROM t WHERE id > 1")
    assert "max_deletes" in run.configure({"name": "t", "capture": "compare"} | hide).fails()
    assert len(secrets(run)) == 2000
    run.run("resync", "--table", "t", "--allow-deletes")
    assert run.target("SELECT ssn FROM t") == shown(hide, 1)


@HIDINGS
def test_a_history_without_a_past_does_not_wait(pipeline, hide):
    run = pipeline("trigger", *TABLE, load="history")
    run.sync()
    run.configure(ENTRY | {"load": "history"} | hide).run("check")
    run.sync()
    assert secrets(run) == []
    assert run.target("SELECT ssn FROM t WHERE _valid_to IS NULL ORDER BY id") == shown(hide, 1, 2)


@pytest.mark.parametrize(
    ("target", "hide"),
    [
        ("sqlite", EXCLUDE),
        ("postgres", RETYPE),
        ("mariadb", MASK),
        *[("mysql", EXCLUDE)] * ("mysql" in ENGINES),
    ],
)
def test_a_history_waits_alone_and_catches_up_after_a_purge(pipeline, target, hide):
    run = with_a_past(pipeline, "history", target)
    run.source("CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO other VALUES (1)")
    run.configure(ENTRY | {"load": "history"} | hide, {"name": "other", "capture": "trigger"})
    for said in (run.run("check", status=1).stderr, run.fails()):
        assert "`tailrace purge --table t --column ssn --yes`" in said
        assert "keep_hidden_past = true" in said
    run.assert_equal("other")
    for name in ("anna", "anne"):
        run.source(f"UPDATE t SET name = '{name}'")
        run.fails()
    (listed,) = json.loads(run.run(*PURGE, "--json").stdout)["tables"]
    assert [(each["column"], each["values"]) for each in listed["targets"]] == [("ssn", 2)]
    assert secrets(run) == ["secret-1", "secret-2"]

    run.run(*PURGE, "--yes")
    run.sync()
    assert secrets(run) == []
    assert run.target("SELECT name FROM t WHERE name LIKE 'ann_' ORDER BY _seq") == [("anna",), ("anne",)]
    run.run(*PURGE, "--yes")
    assert run.target("SELECT ssn FROM t WHERE _valid_to IS NULL") == shown(hide, 1)
    run.run("check")


@pytest.mark.parametrize("load", ["history", "soft_delete"])
def test_a_delete_that_is_yet_to_be_loaded_counts_as_past(pipeline, load):
    run = pipeline("trigger", *TABLE, load=load)
    run.sync()
    run.source("DELETE FROM t WHERE id = 2")
    assert "keep_hidden_past" in run.configure(ENTRY | {"load": load} | MASK).fails()
    assert "secret-2" in secrets(run)


@pytest.mark.parametrize(
    ("load", "target", "hide"),
    [
        ("history", "sqlite", MASK),
        ("history", "sqlite", RETYPE),
        ("append", "sqlite", MASK),
        ("soft_delete", "postgres", MASK),
        ("soft_delete", "mariadb", MASK),
        ("soft_delete", "sqlite", EXCLUDE),
    ],
)
def test_a_kept_past_can_be_purged_later_and_masked_values_stay(pipeline, load, target, hide):
    run = with_a_past(pipeline, load, target)
    entry = ENTRY | {"load": load} | hide
    run.configure(entry | {"keep_hidden_past": True}).sync()
    assert set(secrets(run)) == ({"secret-2"} if load == "soft_delete" else {"secret-1", "secret-2"})
    run.source("INSERT INTO t VALUES (3, 'cy', 'secret-3')")
    run.sync()
    run.source("DELETE FROM t WHERE id = 3")
    run.sync()
    run.run("check")
    assert "keep_hidden_past" in run.configure(entry).fails()
    run.run(*PURGE, "--yes")
    run.sync()
    assert secrets(run) == []
    assert run.target("SELECT DISTINCT ssn FROM t WHERE id = 3") == shown(hide, 3)


@pytest.mark.parametrize("target", ["sqlite", "postgres", "mariadb"])
def test_rows_of_others_keep_their_values_and_ours_make_the_table_wait(pipeline, target):
    run = pipeline("trigger", *TABLE, target=target)
    run.target(TABLE[0], "INSERT INTO t VALUES (9, 'zed', 'own')")
    keep = 'on_existing = "keep"'
    run.configure(ENTRY, sink=keep).sync()
    run.configure(ENTRY | {"exclude": ["name"]}, sink=keep).sync()
    assert run.target("SELECT id, name FROM t ORDER BY id") == [(1, None), (2, None), (9, "zed")]

    # This delete passes while the table does not go to the sink, so the row stays.
    other = '[sinks.files]\nurl = "jsonl:files"'
    run.source("CREATE TABLE u (id int PRIMARY KEY)", "DELETE FROM t WHERE id = 2")
    away = ENTRY | {"exclude": ["name"], "sinks": ["files"]}
    run.configure(away, {"name": "u", "capture": "trigger"}, sink=keep, more=other).sync()
    run.configure(ENTRY | {"exclude": ["name"]}, sink=keep).sync()
    assert "tailrace purge" in run.configure(ENTRY | {"exclude": ["name", "ssn"]}, sink=keep).fails()
    assert secrets(run) == ["secret-2"]


def test_a_copy_of_the_column_makes_the_table_wait(pipeline):
    run = pipeline("trigger", *TABLE)
    run.sync()
    run.target("ALTER TABLE t ADD ssn_dropped_1 text", "UPDATE t SET ssn_dropped_1 = 'secret-0'")
    assert "tailrace purge" in run.configure(ENTRY | EXCLUDE).fails()
    assert secrets(run) == ["secret-0", "secret-0"]
    run.run(*PURGE, "--yes")
    run.sync()
    assert secrets(run) == []


@HIDINGS
def test_a_restored_target_is_cleared_again(pipeline, database, hide):
    run = pipeline("trigger", *TABLE)
    run.sync()
    backup = database("sqlite")
    run.target.connection.backup(backup.connection)
    run.configure(ENTRY | hide).sync()
    backup.connection.backup(run.target.connection)
    assert secrets(run) == ["secret-1", "secret-2"]
    run.sync()
    assert run.target("SELECT ssn FROM t ORDER BY id") == shown(hide, 1, 2)
    assert secrets(run) == []


@pytest.mark.parametrize("hide", [EXCLUDE, MASK], ids=["exclude", "mask"])
def test_a_kill_during_the_scan_leaves_nothing_behind(pipeline, hide):
    run = pipeline("trigger", TABLE[0], f"INSERT INTO t SELECT n, 'a', 'secret-' || n FROM {series(1, 500)}")
    run.sync()
    notes = run.target.rows("_tailrace_notes")
    with run.configure(ENTRY | hide, source="scan_rows_per_second = 10").killed_afterwards():
        wait_until(lambda: run.target.rows("_tailrace_notes") != notes, "the sink to see the hiding")
    run.configure(ENTRY | hide).sync()
    assert secrets(run) == []
    assert run.target("SELECT count(*), count(ssn) FROM t") == [(500, 500 if hide == MASK else 0)]


def test_a_new_state_folder_clears_what_the_old_one_has_copied(pipeline):
    run = pipeline("trigger", *TABLE)
    run.sync()
    shutil.rmtree(run.folder / "state")
    run.configure(ENTRY | EXCLUDE).run("resync", "--all")
    assert run.target.rows("t") == [(1, "ann", None), (2, "bob", None)]


@pytest.mark.parametrize(
    ("target", "hide"), [("sqlite", MASK), ("postgres", RETYPE), ("mariadb", MASK), ("sqlite", EXCLUDE)]
)
def test_a_kept_past_includes_a_delete_that_is_yet_to_be_loaded(pipeline, target, hide):
    run = pipeline("trigger", *TABLE, target=target, load="soft_delete")
    run.sync()
    run.source("DELETE FROM t WHERE id = 2")
    run.configure(ENTRY | {"load": "soft_delete", "keep_hidden_past": True} | hide).sync()
    assert secrets(run) == ["secret-2"]
    assert run.target("SELECT ssn FROM t WHERE _deleted_at IS NULL") == shown(hide, 1)
    run.run(*PURGE, "--yes")
    assert secrets(run) == []


def test_a_mask_of_another_type_saves_the_values_of_others(pipeline):
    run = pipeline("trigger", *TABLE)
    run.target(TABLE[0], "INSERT INTO t VALUES (9, 'zed', 'own')")
    keep = 'on_existing = "keep"'
    run.configure(ENTRY, sink=keep).sync()
    run.configure(ENTRY | RETYPE, sink=keep).sync()
    assert run.target.rows("t") == [(1, "ann", 8, None), (2, "bob", 8, None), (9, "zed", None, "own")]
    assert "tailrace purge" not in run.run("check").stderr


def test_a_replay_leaves_the_values_that_deleted_rows_keep(pipeline):
    create = "CREATE TABLE t (id int PRIMARY KEY, email text)"
    tailrace = pipeline("trigger", create, "INSERT INTO t VALUES (1, 'a@x'), (2, 'b@x')", load="soft_delete")
    tailrace.sync()
    tailrace.source("DELETE FROM t WHERE id = 2")
    tailrace.sync()
    hiding = {"derive": {"email": "upper(email)"}, "keep_hidden_past": True}
    tailrace.configure({"name": "t", "capture": "trigger", "load": "soft_delete", **hiding}).sync()
    tailrace.target("UPDATE t SET email = 'damaged' WHERE id = 1")
    tailrace.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert tailrace.target("SELECT id, email FROM t ORDER BY id") == [(1, "A@X"), (2, "b@x")]
