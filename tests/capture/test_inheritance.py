"""PostgreSQL's table inheritance: a parent has the rows of the heirs that are not captured themselves."""

import pytest

from tests.tracking import add_stamp, create_log

FAMILY = (
    "CREATE TABLE t (id int PRIMARY KEY, v int)",
    "CREATE TABLE child (extra text, PRIMARY KEY (id)) INHERITS (t)",
    "CREATE TABLE grandchild (PRIMARY KEY (id)) INHERITS (child)",
    "INSERT INTO t VALUES (1, 0)",
    "INSERT INTO child VALUES (2, 0)",
    "INSERT INTO grandchild VALUES (3, 0)",
)


def family(pipeline, capture, **options):
    return pipeline(capture, *FAMILY, source="postgres", target="sqlite", **options)


def ids(run, table="t"):
    return [id for (id,) in run.target(f"SELECT id FROM {table} ORDER BY id")]


def published(run):
    return sorted(name for (name,) in run.source("SELECT tablename FROM pg_publication_tables"))


@pytest.mark.parametrize("capture", ["wal", "trigger", "compare", "reload"])
def test_heirs_come_and_go(pipeline, capture):
    run = family(pipeline, capture)
    for statements in [
        (),
        ("UPDATE t SET v = 1", "INSERT INTO grandchild VALUES (4, 1)", "DELETE FROM t WHERE id = 2"),
        (
            "CREATE TABLE late (v int, id int PRIMARY KEY)",
            "INSERT INTO late VALUES (1, 5)",
            "ALTER TABLE late INHERIT t",
        ),
        ("UPDATE late SET v = 2", "INSERT INTO child VALUES (6, 2)"),
        ("TRUNCATE ONLY child",),
        ("TRUNCATE ONLY t",),
        ("ALTER TABLE late NO INHERIT t", "UPDATE late SET v = 3"),
        ("INSERT INTO t VALUES (7, 3)", "DROP TABLE grandchild"),
    ]:
        run.source(*statements, "SELECT 1")
        run.sync()
        run.assert_equal()
    assert ids(run) == [7]


@pytest.mark.parametrize("capture", ["wal", "trigger"])
def test_changes_to_heirs_need_no_scan_and_are_verified(pipeline, capture):
    run = family(pipeline, capture)
    run.sync()
    run.source("UPDATE grandchild SET v = 1", "DELETE FROM ONLY child", "INSERT INTO child VALUES (4, 1)")
    assert run.sync() == {"changed": 1, "deleted": 1, "new": 1}
    assert run.verify() == {"identical": 3}
    run.target("DELETE FROM t WHERE id = 3")
    assert run.verify("--repair") == {"identical": 2, "new": 1}
    run.assert_equal()


def test_timestamp_follows_heirs(pipeline):
    run = family(pipeline, "timestamp")
    run.configure({"name": "t", "capture": "timestamp", **add_stamp(run.source, "t")}).sync()
    run.source("UPDATE grandchild SET v = 1, stamp = now()")
    run.sync()
    assert run.target.rows("t") == [(1, 0), (2, 0), (3, 1)]


def test_a_log_table_may_have_heirs_too(pipeline):
    run = family(pipeline, "log_table")
    run.configure({"name": "t", "capture": "log_table", "log_table": create_log(run.source, "log", "id int")})
    run.source("CREATE TABLE this_month () INHERITS (log)")
    run.sync()
    run.source("UPDATE grandchild SET v = 1", "INSERT INTO this_month (id) VALUES (3)")
    assert run.sync() == {"changed": 1}
    run.assert_equal()


@pytest.mark.parametrize("capture", ["wal", "trigger"])
def test_an_heir_that_is_captured_keeps_its_rows_and_those_below_it(pipeline, capture):
    run = family(pipeline, capture)
    run.sync()
    parent = {"name": "t", "capture": capture}
    run.configure(parent, {"name": "child", "capture": capture}).sync()
    run.source("INSERT INTO grandchild VALUES (4, 0)")
    run.sync()
    assert (ids(run), ids(run, "child")) == ([1], [2, 3, 4])
    assert "the targets equal their sources" in run.run("verify").stderr
    run.configure(parent).sync()
    run.assert_equal()


def test_an_heir_without_a_replica_identity_is_scanned_and_never_published(pipeline):
    run = family(pipeline, "wal")
    run.source("CREATE TABLE bare () INHERITS (t)", "INSERT INTO bare VALUES (4, 0), (5, 0)")
    assert "inheriting table bare are found by scanning" in run.run("check").stderr
    run.sync()
    assert published(run) == ["child", "grandchild", "t"]
    run.source("UPDATE t SET v = 1 WHERE id = 4", "DELETE FROM bare WHERE id = 5")
    run.sync()
    run.assert_equal()
    run.source(
        "ALTER TABLE bare ADD PRIMARY KEY (id)", "ALTER TABLE grandchild DROP CONSTRAINT grandchild_pkey"
    )
    run.sync()
    assert published(run) == ["bare", "child", "t"]
    run.source("UPDATE t SET v = 2")
    run.sync()
    run.assert_equal()


def test_a_row_that_is_copied_to_an_heir_and_then_deleted_stays(pipeline):
    run = family(pipeline, "wal")
    run.sync()
    run.source("BEGIN", "INSERT INTO child SELECT * FROM ONLY t", "DELETE FROM ONLY t", "COMMIT")
    run.sync()
    assert ids(run) == [1, 2, 3]


@pytest.mark.parametrize("capture", ["wal", "trigger", "compare"])
def test_a_key_that_parent_and_heir_share_is_refused(pipeline, capture):
    run = family(pipeline, capture)
    run.source("INSERT INTO child VALUES (1, 9)")
    for said in (run.run("check", status=1).stderr, run.fails()):
        assert "the key (id) is not unique" in said
        assert "inherit from it" in said
