"""What InnoDB's foreign keys do without logging it or firing a trigger."""

import itertools
import time

import pytest

from tests.conftest import ODD_MYSQL_SETTINGS
from tests.harness import repeating, series
from tools.mysql import FLAVOURS, Server

BOTH = "ON DELETE CASCADE ON UPDATE CASCADE"
PARENT = (
    "CREATE TABLE parent (id int PRIMARY KEY, code varchar(9) UNIQUE, name text)",
    "INSERT INTO parent VALUES (1, 'a', ''), (2, 'b', ''), (3, 'c', '')",
)
USERS = itertools.count()

pytestmark = pytest.mark.parametrize("engine", FLAVOURS)
both_strategies = pytest.mark.parametrize("capture", ["binlog", "trigger"])


def child(actions=BOTH, name="t", parent="parent"):
    return (
        f"CREATE TABLE {name} (id int PRIMARY KEY, up int, note text,"
        f" FOREIGN KEY (up) REFERENCES {parent} (id) {actions})",
        f"INSERT INTO {name} (id, up) VALUES (1, 1), (2, 2), (3, 3)",
    )


BY_CODE = (
    "CREATE TABLE t (id int PRIMARY KEY, code varchar(9),"
    f" FOREIGN KEY (code) REFERENCES parent (code) {BOTH})",
    "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')",
)


@pytest.fixture(scope="module")
def mysql():
    """From version 9.6 on, the server cascades by itself and logs that, unless it is told otherwise."""
    with Server("mysql", loose_innodb_native_foreign_keys="ON", **ODD_MYSQL_SETTINGS) as started:
        yield started


@pytest.fixture
def loaded(pipeline, engine, capture):
    """loaded(*statements) is a pipeline that has loaded the table t."""

    def make(*statements, **options):
        run = pipeline(capture, *statements, source=engine, target="sqlite", **options)
        run.sync()
        run.events()
        return run

    return make


def after(run, *statements):
    """The counts of the run that follows the statements. Only a scan finds identical rows."""
    run.source(*statements)
    counts = run.sync()
    run.assert_equal()
    return counts


def as_user(run, *grants):
    """Makes the url's user one who has only these privileges."""
    name = f"cascades{next(USERS)}"
    log = "REPLICATION SLAVE, REPLICATION CLIENT, PROCESS ON *.*"
    run.source(f"CREATE USER {name}", *(f"GRANT {grant} TO {name}" for grant in (log, *grants)))
    run.file.write_text(run.file.read_text().replace("//root@", f"//{name}@"))


@both_strategies
def test_deletes_and_new_keys_of_a_parent_that_is_not_captured_arrive(loaded):
    run = loaded(*PARENT, *child())
    after(run, "DELETE FROM parent WHERE id = 1")
    assert run.changes() == [("deleted", (1, 1, None), None)]
    after(run, "UPDATE parent SET id = 7 WHERE id = 2")
    assert run.changes() == [("changed", (2, 2, None), (2, 7, None))]
    after(run, "REPLACE INTO parent VALUES (3, 'c', 'again')")
    assert run.changes() == [("deleted", (3, 3, None), None)]
    assert run.sync() == {}


@both_strategies
def test_set_null_arrives_with_fingerprints_too(loaded):
    run = loaded(*PARENT, *child("ON DELETE SET NULL ON UPDATE SET NULL"), remember="fingerprints")
    assert after(run, "DELETE FROM parent WHERE id = 1") == {"changed": 1, "identical": 2}
    assert after(run, "UPDATE parent SET id = 7 WHERE id = 2") == {"changed": 1, "identical": 2}


@both_strategies
def test_changes_that_cannot_cascade_cause_no_scan(loaded):
    run = loaded(*PARENT, *child("ON UPDATE CASCADE"))
    harmless = [
        "INSERT INTO parent VALUES (4, 'd', '')",
        "UPDATE parent SET id = id, code = concat(code, 'x'), name = 'other'",
        "DELETE FROM parent WHERE id = 4",
        "SET binlog_row_image = MINIMAL",
        "UPDATE parent SET name = 'less'",
    ]
    assert after(run, *harmless) == {}
    assert after(run, "UPDATE parent SET id = 7 WHERE id = 2") == {"changed": 1, "identical": 2}


@both_strategies
def test_a_chain_is_followed_as_far_as_its_actions_reach(loaded):
    run = loaded(
        *PARENT,
        *child(name="upper_"),
        *child(name="lower_", parent="upper_"),
        *child(parent="lower_"),
    )
    assert after(run, "DELETE FROM parent WHERE id = 1") == {"deleted": 1, "identical": 2}
    assert after(run, "UPDATE parent SET id = 7 WHERE id = 2") == {}  # It ends in upper_.up.


@both_strategies
def test_a_composite_key_that_is_handed_down_moves_rows(loaded):
    run = loaded(
        *PARENT,
        "CREATE TABLE `mid``dle` (`a, b` int, N int COMMENT 'FOREIGN KEY (', PRIMARY KEY (`a, b`, N),"
        f" FOREIGN KEY (`a, b`) REFERENCES parent (id) {BOTH})",
        "CREATE TABLE t (a int, n int, PRIMARY KEY (a, n),"
        f" FOREIGN KEY (a, n) REFERENCES `mid``dle` (`a, b`, n) {BOTH})",
        "INSERT INTO `mid``dle` VALUES (1, 1), (2, 1)",
        "INSERT INTO t SELECT * FROM `mid``dle`",
    )
    moved = {"new": 1, "deleted": 1, "identical": 1}
    assert after(run, "UPDATE parent SET id = 7 WHERE id = 1") == moved
    assert after(run, "UPDATE `mid``dle` SET n = 5 WHERE `a, b` = 2") == moved


@both_strategies
def test_a_table_that_refers_to_itself_or_lies_in_a_cycle(loaded):
    run = loaded(
        "CREATE TABLE t (id int PRIMARY KEY, up int, o int,"
        " FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE)",
        "CREATE TABLE other (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
        "ALTER TABLE t ADD FOREIGN KEY (o) REFERENCES other (id) ON DELETE CASCADE",
        "INSERT INTO t (id, up) VALUES (1, NULL), (2, 1), (3, 2), (4, NULL), (5, NULL), (6, NULL)",
        "INSERT INTO other VALUES (4)",
        "UPDATE t SET o = 4 WHERE id = 5",
    )
    assert after(run, "DELETE FROM t WHERE id = 1")["deleted"] == 3
    assert after(run, "DELETE FROM t WHERE id = 4")["deleted"] == 2


@both_strategies
@pytest.mark.parametrize("parent_capture", ["binlog", "trigger", "compare"])
def test_a_captured_parent_may_exclude_the_column_that_is_referred_to(loaded, capture, parent_capture):
    run = loaded(*PARENT, *BY_CODE)
    parent = {"name": "parent", "capture": parent_capture, "exclude": ["code"]}
    run.configure({"name": "t", "capture": capture}, parent).sync()
    after(run, "UPDATE parent SET code = 'A' WHERE id = 1")  # Equal in its collation.
    after(run, "DELETE FROM parent WHERE id = 2")
    assert run.target.rows("t") == [(1, "A"), (3, "c")]
    assert run.target.rows("parent") == [(1, ""), (3, "")]


@both_strategies
def test_a_parent_in_another_database(loaded, database, engine):
    other = database(engine)
    other(*PARENT)
    run = loaded(*child(parent=other.one("SELECT database()") + ".parent"))
    other("DELETE FROM parent WHERE id = 1")
    assert run.sync() == {"deleted": 1, "identical": 2}
    run.configure({"name": "t", "capture": "compare"}).sync()
    assert run.source.own_objects() == other.own_objects() == []


@both_strategies
def test_max_deletes_holds_a_large_cascade(loaded):
    run = loaded(*PARENT, *child(), f"INSERT INTO t (id, up) SELECT n, 1 FROM {series(4, 3000)}")
    run.source("DELETE FROM parent WHERE id = 1")
    assert "found 2998 of 3000 rows gone" in run.fails()
    assert run.target.one("SELECT count(*) FROM t") == 3000
    run.run("resync", "--table", "t", "--allow-deletes")
    run.assert_equal()


@both_strategies
def test_a_key_that_came_or_went_since_the_last_run_has_acted_meanwhile(loaded):
    run = loaded(*PARENT, *child())
    name = run.source.one(
        "SELECT constraint_name FROM information_schema.referential_constraints"
        " WHERE constraint_schema = database() AND table_name = 't'"
    )
    drop = f"ALTER TABLE t DROP FOREIGN KEY {name}"
    assert after(run, "DELETE FROM parent WHERE id = 1", drop)["deleted"] == 1
    assert after(run, "DELETE FROM parent WHERE id = 2") == {}
    add = f"ALTER TABLE t ADD FOREIGN KEY (up) REFERENCES parent (id) {BOTH}"
    unchecked = ("SET foreign_key_checks = 0", add, "SET foreign_key_checks = 1")  # It rebuilds nothing.
    assert after(run, *unchecked, "DELETE FROM parent")["deleted"] == 1


@pytest.mark.parametrize("capture", ["binlog"])
def test_the_log_shows_a_key_further_up_that_came_and_went_between_two_runs(loaded):
    run = loaded(*PARENT, *child(), "CREATE TABLE top (PRIMARY KEY (id)) SELECT id FROM parent")
    add = f"ALTER TABLE parent ADD CONSTRAINT brief FOREIGN KEY (id) REFERENCES top (id) {BOTH}"
    counts = after(run, add, "DELETE FROM top WHERE id = 1", "ALTER TABLE parent DROP FOREIGN KEY brief")
    assert counts["deleted"] == 1


@both_strategies
def test_the_daemon_follows_a_key_that_is_added_while_it_runs(loaded):
    run = loaded(*PARENT, "CREATE TABLE t (id int PRIMARY KEY) SELECT id FROM parent")
    with run.daemon():
        run.await_message("capturing")
        run.source(f"ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES parent (id) {BOTH}")
        for key in (1, 2):
            run.source(f"DELETE FROM parent WHERE id = {key}")
            run.await_equal()


@both_strategies
def test_writes_go_on_and_cascades_arrive_after_a_parent_or_its_column_is_renamed(loaded):
    run = loaded(*PARENT, *BY_CODE)
    rename = "ALTER TABLE parent RENAME COLUMN {} TO {}".format
    there_and_back = (
        rename("code", "tag"),
        "UPDATE parent SET tag = 'x' WHERE id = 1",
        rename("tag", "code"),
    )
    assert after(run, *there_and_back)["changed"] == 1
    assert after(run, "RENAME TABLE parent TO elder", "DELETE FROM elder WHERE id = 2")["deleted"] == 1
    assert after(run, "DELETE FROM elder WHERE id = 3") == {"deleted": 1, "identical": 1}


@pytest.mark.parametrize("capture", ["trigger"])
def test_writes_to_a_parent_go_on_without_its_delta_table(loaded):
    run = loaded(*PARENT, *child())
    (ours,) = {trigger[0][:-2] for trigger in run.source("SHOW TRIGGERS LIKE 'parent'")}
    assert after(run, f"DROP TABLE {ours}", "DELETE FROM parent WHERE id = 1")["deleted"] == 1


@both_strategies
def test_a_prepared_transaction_cascades_when_it_commits(loaded, database):
    run = loaded(*PARENT, *child())
    writer = database(run.source.url)
    writer("XA START 'x'", "DELETE FROM parent WHERE id = 1", "XA END 'x'", "XA PREPARE 'x'")
    try:
        assert run.sync() == {}
    finally:
        writer("XA COMMIT 'x'")
    assert run.sync() == {"deleted": 1, "identical": 2}


@pytest.mark.parametrize("capture", ["binlog"])
def test_a_versioned_parent_deletes_by_updates(loaded, engine):
    versioned = ["ALTER TABLE parent ADD SYSTEM VERSIONING"] if engine == "mariadb" else []
    run = loaded(*PARENT, *versioned, *child("ON DELETE CASCADE"))
    assert after(run, "DELETE FROM parent WHERE id = 1")["deleted"] == 1


def slow_to_scan(loaded, capture, rows):
    """Its scans take a second for each 100 rows. The table `marker` shows how far capture has come."""
    run = loaded(
        "CREATE TABLE marker (id int PRIMARY KEY)",
        f"CREATE TABLE parent (id int PRIMARY KEY) SELECT n AS id FROM {series(1, 100_000)}",
        f"CREATE TABLE t (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) {BOTH})",
        f"INSERT INTO t SELECT n FROM {series(1, rows)}",
    )
    tables = [{"name": name, "capture": capture} for name in ("t", "marker")]
    run.configure(*tables, source="scan_rows_per_second = 100").sync()
    return run


@both_strategies
def test_a_scan_that_is_put_off_is_still_owed_after_a_kill(loaded, capture):
    run = slow_to_scan(loaded, capture, 250)
    with run.killed_afterwards():
        run.source("DELETE FROM parent WHERE id = 1")
        run.await_equal()
        run.source("DELETE FROM parent WHERE id = 2")
        for number in range(2):
            run.source(f"INSERT INTO marker VALUES ({number})")
            run.await_equal("marker")
        assert not run.is_equal()
    assert run.sync()["deleted"] == 1
    run.assert_equal()


@both_strategies
def test_a_trickle_of_deletes_leaves_a_rest_between_scans(loaded, capture, database):
    run = slow_to_scan(loaded, capture, 250)
    writer = database(run.source.url)
    with run.daemon(), repeating(lambda number: writer(f"DELETE FROM parent WHERE id = {1000 + number}")):
        ends = []
        for key in (1, 2):
            run.source(f"DELETE FROM parent WHERE id = {key}")
            run.await_equal()
            ends.append(time.monotonic())
    # A scan takes over 2 seconds. Back to back, these would end at most two scans and pauses apart.
    assert ends[1] - ends[0] > 9


@both_strategies
def test_check_tells_what_causes_a_scan(loaded):
    run = loaded(*PARENT, *child())
    parent = run.source.one("SELECT database()") + ".parent"
    assert f"scanned after a delete from {parent} or an update of {parent} (id)" in run.run("check").stderr


@pytest.mark.parametrize("capture", ["binlog"])
def test_select_on_the_child_is_enough_and_hidden_keys_further_up_are_swept(loaded):
    run = loaded(*PARENT, *child(name="middle"), *child(parent="middle"))
    as_user(run, "SELECT ON t")
    run.sync()
    assert after(run, "DELETE FROM middle WHERE id = 1") == {"deleted": 1, "identical": 2}
    (note,) = (line for line in run.run("check").stderr.splitlines() if "only by sweep_every" in line)
    run.source("DELETE FROM parent WHERE id = 2")
    assert run.sync() == {}
    plain = run.file.read_text()
    run.file.write_text(plain + 'sweep_every = "0s"\n')
    assert run.sync()["deleted"] == 1
    run.file.write_text(plain)
    run.source(note[note.index("GRANT") :])
    run.sync()
    assert after(run, "DELETE FROM parent WHERE id = 3") == {"deleted": 1}


@pytest.mark.parametrize("capture", ["trigger"])
def test_a_parent_that_may_not_have_triggers_is_left_to_the_sweep(pipeline, capture, engine):
    run = pipeline(capture, *PARENT, *child(), source=engine, target="sqlite", sweep_every="0s")
    as_user(run, "CREATE, DROP, SELECT, INSERT, UPDATE, DELETE ON *", "TRIGGER ON t", "SUPER ON *.*")
    assert "needs our triggers too; to allow them, GRANT TRIGGER ON" in run.run("check").stderr
    run.sync()
    assert after(run, "DELETE FROM parent WHERE id = 1")["deleted"] == 1
