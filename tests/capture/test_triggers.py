"""capture = "trigger". What only SQLite needs is in test_sqlite_source.py."""

import pytest

from tests.harness import ENGINES, SERVERS, series
from tools.mysql import FLAVOURS
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text)"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b')"

every_engine = pytest.mark.parametrize("engine", ENGINES)
every_server = pytest.mark.parametrize("engine", SERVERS)


def delta_table(run):
    return run.source.own_objects()[0]


def waiting_entries(run):
    return run.source.one(f"SELECT count(*) FROM {delta_table(run)}")


def loaded(run):
    run.sync()
    run.events()
    return run


@every_server
def test_an_entry_that_commits_late_is_neither_passed_over_nor_waited_for(pipeline, database, engine):
    run = loaded(pipeline("trigger", TABLE, source=engine))
    late = database(run.source.url)
    late("BEGIN")
    for first in (1, 101, 201):
        late(f"INSERT INTO t VALUES (-{first}, 'late')")
        run.source(f"INSERT INTO t (id) SELECT n FROM {series(first, first + 99)}")
    late("INSERT INTO t VALUES (0, 'late')")
    assert run.sync() == {"new": 300}
    assert waiting_entries(run) == 0
    run.events()
    late("COMMIT")
    run.sync()
    assert run.changes() == [("new", None, (key, "late")) for key in (-1, -101, -201, 0)]
    assert waiting_entries(run) == 0


@every_engine
def test_entries_stay_until_their_rows_are_stored(pipeline, engine):
    run = pipeline("trigger", TABLE, source=engine, target="sqlite")
    run.configure({"name": "t", "capture": "trigger", "every": "20ms"}, top='max_size = "1MB"').sync()
    run.target("CREATE TRIGGER down BEFORE INSERT ON t BEGIN SELECT raise(ABORT, 'down'); END")
    run.source(f"INSERT INTO t SELECT n, '{'x' * 1000}' FROM {series(1, 2000)}")
    assert "down" in run.fails()
    assert len(run.events()) == 2000
    run.source("INSERT INTO t VALUES (0, 'no room')")
    with run.killed_afterwards():
        run.await_message("max_size")
    assert run.events() == []
    assert run.source(f"SELECT k0 FROM {delta_table(run)} ORDER BY id DESC LIMIT 1") == [(0,)]
    run.target("DROP TRIGGER down")
    run.sync()
    assert run.changes() == [("new", None, (0, "no room"))]
    assert waiting_entries(run) == 0


@every_server
@pytest.mark.parametrize("name", ["t", "Odd-näme #p# 1"])
def test_a_truncate_deletes_every_row_however_many(pipeline, engine, name):
    run = pipeline("trigger", source=engine, target="sqlite", name=name)
    table = run.source.quote(name)
    run.source(
        f"CREATE TABLE {table} (id int PRIMARY KEY)", f"INSERT INTO {table} SELECT n FROM {series(1, 1500)}"
    )
    run.sync()
    run.source(f"TRUNCATE {table}", f"INSERT INTO {table} VALUES (0)")
    assert run.sync() == {"identical": 1, "new": 1, "deleted": 1500}
    assert run.target.rows(run.target.quote(name)) == [(0,)]
    assert run.sync() == {}


@every_server
def test_a_truncated_partition_is_noticed(pipeline, engine):
    parted = "CREATE TABLE t (id int PRIMARY KEY, name text) PARTITION BY RANGE (id)"
    if engine == "postgres":
        create = [parted, "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (2)"]
        add, truncate = "CREATE TABLE high PARTITION OF t DEFAULT", "TRUNCATE low"
    else:
        create = [parted + " (PARTITION low VALUES LESS THAN (2))"]
        add = "ALTER TABLE t ADD PARTITION (PARTITION high VALUES LESS THAN MAXVALUE)"
        truncate = "ALTER TABLE t TRUNCATE PARTITION low"
    run = loaded(pipeline("trigger", *create, source=engine))
    run.source(add)
    run.sync()
    run.source(ROWS)
    assert run.sync() == {"new": 2}
    run.events()
    run.source(truncate)
    run.sync()
    assert run.changes() == [("deleted", (1, "a"), None)]


def test_a_truncate_just_before_the_first_chunk_of_a_scan_leaves_no_row(pipeline):
    # At a row a second, these tables keep the scan of t from starting.
    others = [f"CREATE TABLE ahead{number} AS SELECT 1 AS id" for number in range(20)]
    run = pipeline("trigger", TABLE, *others, source="postgres")
    entries = [{"name": "ahead*", "capture": "compare", "key": "id"}, {"name": "t", "capture": "trigger"}]
    with run.configure(*entries, source="scan_rows_per_second = 1").daemon():
        run.await_message("capturing 21 table(s)")
        run.source(ROWS)
        run.await_equal()
    run.source("TRUNCATE t")
    run.configure(*entries).sync()
    assert run.target.rows("t") == []


@every_engine
def test_a_renamed_key_column_fails_no_write_and_hides_no_change(pipeline, engine):
    run = loaded(pipeline("trigger", TABLE, ROWS, source=engine))
    run.source(
        "ALTER TABLE t RENAME COLUMN id TO code",
        "UPDATE t SET name = 'z' WHERE code = 1",
        "INSERT INTO t VALUES (3, 'c')",
        "DELETE FROM t WHERE code = 2",
        "ALTER TABLE t RENAME COLUMN code TO id",
    )
    run.sync()
    assert run.changes() == [
        ("changed", (1, "a"), (1, "z")),
        ("new", None, (3, "c")),
        ("deleted", (2, "b"), None),
    ]


@every_server
@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        ("int", "bigint", "5000000000"),
        ("int", "varchar(9)", "'word'"),
        ("int", "varchar(9)", "'1 word'"),
        ("date", "varchar(9)", "'word'"),
        ("varchar(2)", "varchar(9)", "'longer'"),
    ],
)
def test_a_key_of_a_new_type_fails_no_write(pipeline, engine, old, new, value):
    run = loaded(pipeline("trigger", f"CREATE TABLE t (id {old} PRIMARY KEY, n int)", source=engine))
    run.source(
        f"ALTER TABLE t MODIFY id {new}" if run.source.is_mysql else f"ALTER TABLE t ALTER id TYPE {new}",
        f"INSERT INTO t VALUES ({value}, 1)",
        "UPDATE t SET n = 2",
    )
    assert run.source("SELECT n FROM t") == [(2,)]
    run.source("DELETE FROM t")
    assert run.source.rows("t") == []


@every_server
def test_a_dropped_delta_table_fails_no_write_and_hides_no_change(pipeline, engine):
    run = loaded(pipeline("trigger", TABLE, ROWS, source=engine))
    run.source(
        f"DROP TABLE {delta_table(run)}", "DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (3, 'c')"
    )
    run.sync()
    assert run.changes() == [("new", None, (3, "c")), ("deleted", (1, "a"), None)]


@every_server
def test_a_trigger_that_was_off_for_a_while_hides_no_change(pipeline, engine):
    run = loaded(pipeline("trigger", TABLE, ROWS, source=engine))
    if run.source.is_mysql:
        run.source(f"DROP TRIGGER {delta_table(run)}_d", "DELETE FROM t WHERE id = 1")
    else:
        run.source("ALTER TABLE t DISABLE TRIGGER ALL", "DELETE FROM t WHERE id = 1")
        run.source(f"ALTER TABLE t ENABLE ALWAYS TRIGGER {delta_table(run)}")
    run.sync()
    assert run.changes() == [("deleted", (1, "a"), None)]


@every_server
def test_the_application_needs_no_privilege_on_our_objects(pipeline, database, engine):
    run = loaded(pipeline("trigger", TABLE, source=engine))
    user = "shop@localhost" if run.source.is_mysql else "shop"
    run.source(f"CREATE USER {user}", f"GRANT INSERT ON t TO {user}")
    database(run.source.url.replace("admin@", "shop@").replace("root@", "shop@"))(ROWS)
    assert run.sync() == {"new": 2}


def test_our_function_does_nothing_for_another_table(pipeline):
    run = loaded(pipeline("trigger", TABLE, "CREATE TABLE u (id int)", source="postgres"))
    run.source(f"CREATE TRIGGER copied AFTER INSERT ON u FOR EACH ROW EXECUTE FUNCTION {delta_table(run)}()")
    run.source("INSERT INTO u VALUES (1)")
    assert waiting_entries(run) == 0


@every_engine
def test_columns_may_have_the_names_of_the_delta_table(pipeline, engine):
    create = "CREATE TABLE t (k0 int, id int, old_0 int, PRIMARY KEY (old_0, id))"
    run = loaded(pipeline("trigger", create, source=engine))
    run.source("INSERT INTO t VALUES (1, 2, 3)")
    run.sync()
    assert run.changes() == [("new", None, (1, 2, 3))]


@every_engine
def test_triggers_leave_with_their_entry_and_spare_other_pipelines(pipeline, engine):
    run = pipeline("trigger", TABLE, "CREATE TABLE u (id int PRIMARY KEY)", source=engine)
    other = 'name = "other"\nstate_dir = "other"'
    run.configure({"name": "t", "capture": "trigger", "target": "copy"}, top=other).sync()
    theirs = run.source.own_objects()
    run.configure({"name": "t", "capture": "trigger"}).sync()
    for_one = run.source.own_objects()
    run.configure({"name": "t", "capture": "trigger"}, {"name": "u", "capture": "trigger"}).sync()
    assert len(run.source.own_objects()) == 3 * len(theirs)
    run.configure({"name": "t", "capture": "trigger"}).sync()
    assert run.source.own_objects() == for_one
    run.configure(top="tables = []").sync()
    assert run.source.own_objects() == theirs


@every_server
def test_a_key_that_changes_only_its_case_or_padding(pipeline, engine):
    create = ["CREATE TABLE t (id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY)"]
    if engine == "postgres":
        create = ["CREATE EXTENSION citext", "CREATE TABLE t (id citext PRIMARY KEY)"]
    run = loaded(pipeline("trigger", *create, "INSERT INTO t VALUES ('abc')", source=engine, target="sqlite"))
    for old, new in [("abc", "ABC"), ("ABC", "ABC ")]:
        run.source(f"UPDATE t SET id = '{new}'")
        run.sync()
        assert run.changes() == [("deleted", (old,), None), ("new", None, (new,))]
        run.assert_equal()


@pytest.mark.parametrize("engine", FLAVOURS)
def test_a_cascade_that_fires_no_trigger_is_named_and_found_by_the_sweep(pipeline, engine):
    run = pipeline(
        "trigger",
        "CREATE TABLE parent (id int PRIMARY KEY) SELECT 1 AS id",
        "CREATE TABLE t (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)",
        "INSERT INTO t VALUES (1)",
        source=engine,
        sweep_every="0s",
    )
    assert "ON DELETE or ON UPDATE of a foreign key" in run.run("check").stderr
    run.sync()
    run.source("DELETE FROM parent")
    assert run.sync() == {"deleted": 1}


@every_engine
def test_a_view_is_refused(pipeline, engine):
    run = pipeline("trigger", TABLE, "CREATE VIEW v AS SELECT * FROM t", source=engine, name="v", key="id")
    assert 'use capture = "compare"' in run.run("check", status=2).stderr


@pytest.mark.parametrize("engine", ["sqlite", *FLAVOURS])
def test_a_last_column_that_is_dropped_and_added_again_is_read_again(pipeline, engine):
    table = "CREATE TABLE t (id int PRIMARY KEY, name varchar(9))"
    tailrace = pipeline("trigger", table, "INSERT INTO t VALUES (1, 'a')", source=engine)
    tailrace.sync()
    if engine == "mariadb":  # It tells the time of an ALTER in whole seconds.
        made = "SELECT now() > max(create_time) FROM information_schema.tables WHERE table_name = 't'"
        wait_until(lambda: tailrace.source.one(made), "the next second")
    tailrace.source("ALTER TABLE t DROP name", "ALTER TABLE t ADD name varchar(9)")
    tailrace.sync()
    assert tailrace.target.rows("t") == [(1, None)]
