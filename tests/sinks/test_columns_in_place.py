"""A target's column keeps its name, and what users built on it, when the source replaces it."""

import pytest

from tests.harness import ENGINES, Tailrace
from tools.mysql import FLAVOURS
from tools.process import wait_until

every_target = pytest.mark.parametrize("target", ENGINES)
SWAP = ("ALTER TABLE t DROP v", "ALTER TABLE t RENAME twin TO v")


def indexed(database, index):
    """The columns of an index of t."""
    if database.is_sqlite:
        return [name for (name,) in database(f"SELECT name FROM pragma_index_info('{index}')")]
    if database.is_mysql:
        return [row[4] for row in database(f"SHOW INDEX FROM t WHERE Key_name = '{index}'")]
    return [database.one(f"SELECT pg_get_indexdef('{index}'::regclass, 1, true)")]


def loaded(pipeline, target, column, *values, **options):
    rows = ", ".join(f"({key}, {value})" for key, value in enumerate(values, 1))
    table = f"CREATE TABLE t (id int PRIMARY KEY, v {column})"
    run = pipeline("wal", table, f"INSERT INTO t VALUES {rows}", target=target, **options)
    run.sync()
    return run


@every_target
def test_a_new_type_is_followed_under_views_and_indexes(pipeline, target):
    run = loaded(pipeline, target, "varchar(9)", "'7'", "'seven'", "'8'", "NULL")
    run.target("CREATE VIEW report AS SELECT id, v FROM t", "CREATE INDEX by_v ON t (v)")
    run.source(
        "INSERT INTO t VALUES (5, 'late'), (6, '60')",
        "ALTER TABLE t ALTER v TYPE int USING CASE WHEN v IN ('7', '60') THEN v::int END",
    )
    run.sync()
    assert run.target.rows("report") == [(1, 7), (2, None), (3, None), (4, None), (5, None), (6, 60)]
    assert (run.target.columns("t"), indexed(run.target, "by_v")) == (["id", "v"], ["v"])


@every_target
@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_twin_moves_into_the_column_with_what_was_built_on_it(pipeline, target, remember):
    run = loaded(pipeline, target, "int", 10, 20, remember=remember)
    run.source("ALTER TABLE t ADD twin bigint", "UPDATE t SET twin = v")
    run.sync()
    run.target(
        "CREATE VIEW total AS SELECT sum(v) AS total FROM t",
        "CREATE VIEW early AS SELECT o.id, o.twin FROM t o WHERE o.twin > 0",
        "CREATE VIEW above AS SELECT max(twin) AS most FROM early",
        "CREATE INDEX by_v ON t (v)",
        "CREATE INDEX by_twin ON t (twin)",
    )
    run.source(*SWAP, "INSERT INTO t VALUES (3, 5000000000)")
    run.sync()
    run.assert_equal()
    assert run.target("SELECT * FROM total, above") == [(5000000030, 5000000000)]
    assert indexed(run.target, "by_v") == indexed(run.target, "by_twin") == ["v"]


@every_target
def test_a_history_keeps_its_past_through_a_swap_and_a_new_type(pipeline, target):
    run = loaded(pipeline, target, "varchar(9)", "'one'", load="history")
    run.source("UPDATE t SET v = '2'", "ALTER TABLE t ADD twin int")
    run.sync()
    run.source("UPDATE t SET v = '3'", "UPDATE t SET v = 'four'", "UPDATE t SET v = '5.0', twin = 5", *SWAP)
    run.sync()
    past = [(None, "one"), (2, "2"), (3, "3"), (None, "four"), (5, "5.0")]
    assert run.target("SELECT v, v_dropped_1 FROM t ORDER BY _seq") == past
    run.source("ALTER TABLE t ALTER v TYPE boolean USING NULL")
    run.sync()
    assert run.target("SELECT v FROM t WHERE _valid_to IS NULL") == [(None,)]
    assert run.target("SELECT v_dropped_2 FROM t WHERE v_dropped_2 > 0 ORDER BY _seq") == [(2,), (3,), (5,)]


@pytest.mark.parametrize(("load", "target"), [("soft_delete", "mariadb"), ("append", "sqlite")])
def test_rows_that_the_source_has_lost_keep_their_values_in_a_copy(pipeline, load, target):
    run = loaded(pipeline, target, "varchar(9)", "'1'", "'junk'", "'3'", load=load)
    run.source("DELETE FROM t WHERE id > 1", "ALTER TABLE t ALTER v TYPE int USING v::int")
    run.sync()
    rows = run.target("SELECT DISTINCT id, v, v_dropped_1 FROM t WHERE id > 1 ORDER BY id")
    assert rows == [(2, None, "junk"), (3, 3, "3")]


@every_target
def test_a_key_follows_its_twin_in_a_history(pipeline, target):
    run = loaded(pipeline, target, "text", "'first'", load="history")
    run.source("ALTER TABLE t ADD twin bigint NOT NULL DEFAULT 0", "UPDATE t SET twin = id, v = 'second'")
    run.sync()
    run.target("CREATE VIEW early AS SELECT twin, v, _seq FROM t")
    run.source(
        "ALTER TABLE t DROP id; ALTER TABLE t RENAME twin TO id; ALTER TABLE t ADD PRIMARY KEY (id)",
        "INSERT INTO t (id, v) VALUES (5000000000, 'big')",
    )
    run.sync()
    assert run.target("SELECT DISTINCT twin, v FROM early ORDER BY 1, 2") == [
        (1, "first"),
        (1, "second"),
        (5000000000, "big"),
    ]


@every_target
def test_a_key_of_another_kind_stays_the_key(pipeline, target):
    run = loaded(pipeline, target, "text", "'a'", "'b'")
    run.target("CREATE VIEW report AS SELECT id, v FROM t")
    run.source("ALTER TABLE t ALTER id TYPE uuid USING md5(v)::uuid")
    run.sync()
    assert run.target.rows("report") == run.source.rows("t") == run.target.rows("t")


@every_target
def test_a_view_follows_a_rename(pipeline, target):
    run = loaded(pipeline, target, "int", 7)
    run.target(
        "CREATE VIEW report AS SELECT id, v, 'v' AS word FROM t WHERE v > 0",
        "CREATE VIEW above AS SELECT v, word FROM report",
    )
    run.source("ALTER TABLE t RENAME v TO amount", "ALTER TABLE t ADD v int DEFAULT -1")
    run.sync()
    assert run.target.rows("above") == [(7, "v")]


@every_target
def test_a_target_of_the_users_own_keeps_its_constraints_and_generated_columns(pipeline, target):
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, v numeric(5, 1))", target=target)
    run.source("INSERT INTO t VALUES (1, 7)")
    run.target(
        "CREATE TABLE t (id int PRIMARY KEY, v decimal(5, 1) NOT NULL DEFAULT 1, "
        "twice bigint GENERATED ALWAYS AS (v * 2) STORED, CONSTRAINT positive CHECK (v > 0))",
        "CREATE INDEX by_twice ON t (twice)",
        "CREATE VIEW report AS SELECT id, v, twice FROM t",
    )
    run.sync()
    run.source("ALTER TABLE t ALTER v TYPE int", "INSERT INTO t VALUES (2, 1000000)")
    run.sync()
    run.target("INSERT INTO t (id) VALUES (3)")
    assert run.target.rows("report") == [(1, 7, 14), (2, 1000000, 2000000), (3, 1, 2)]
    assert indexed(run.target, "by_twice") == ["twice"]
    for value, complaint in (("NULL", "(?i)null"), (0, "positive")):
        with pytest.raises(Exception, match=complaint):
            run.target(f"INSERT INTO t (id, v) VALUES (4, {value})")


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_a_shared_column_holds_the_types_of_every_shard(database, tmp_path, target):
    run, other = Tailrace(tmp_path, database("postgres"), database(target)), database("postgres")
    for source in (run.source, other):
        source("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 7)")
    entry = {"name": "t", "capture": "compare", "source_column": "origin"}
    more = f'[sources.two]\nurl = "{other.url}"'
    run.configure(entry | {"source": "src"}, entry | {"source": "two"}, more=more).sync()
    run.target("CREATE VIEW report AS SELECT origin, v FROM t")
    run.source("ALTER TABLE t ALTER v TYPE date USING date '2024-01-01' + v")
    run.sync()
    other("INSERT INTO t VALUES (2, 8)")
    run.sync()
    assert run.target.rows("report") == [("src", "2024-01-08"), ("two", "7"), ("two", "8")]


@pytest.mark.parametrize("target", FLAVOURS)
def test_a_foreign_key_that_mysql_cannot_keep_is_named(pipeline, target):
    run = pipeline("binlog", "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)", target=target)
    run.sync()
    run.target("CREATE TABLE mine (t int, CONSTRAINT to_t FOREIGN KEY (t) REFERENCES t (id))")
    run.source("ALTER TABLE t MODIFY id bigint", "INSERT INTO t VALUES (5000000000)")
    for said in (run.run("check", status=1).stderr, run.fails()):
        assert "DROP FOREIGN KEY `to_t`" in said
    run.target("ALTER TABLE mine DROP FOREIGN KEY to_t")
    run.sync()
    run.assert_equal()


def test_a_kill_while_mysql_stages_values_leaves_nothing_to_mend(pipeline):
    run = loaded(pipeline, "mariadb", "varchar(9)", "'1'", "'junk'", load="soft_delete")
    run.source("DELETE FROM t WHERE id = 2")
    run.sync()
    run.target(
        "CREATE TRIGGER gate BEFORE UPDATE ON t FOR EACH ROW DO GET_LOCK('gate', 60), RELEASE_LOCK('gate')"
    )
    run.target("DO GET_LOCK('gate', 60)")
    run.source("ALTER TABLE t ALTER v TYPE int USING v::int")
    with run.killed_afterwards():
        wait_until(
            lambda: run.target("SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'"),
            "staging",
        )
    run.target("DO RELEASE_LOCK('gate')")
    run.sync()
    assert run.target.columns("t") == ["id", "v", "_deleted_at", "v_dropped_1"]
    assert run.target("SELECT v, v_dropped_1 FROM t ORDER BY id") == [(1, "1"), (None, "junk")]


@pytest.mark.parametrize("target", ["sqlite", *FLAVOURS])
def test_a_history_finds_the_open_version_by_an_index(pipeline, target):
    run = loaded(pipeline, target, "int", 0, load="history")
    run.source("DO $$ BEGIN FOR n IN 1..300 LOOP UPDATE t SET v = n; END LOOP; END $$")
    run.sync()
    explain = "EXPLAIN QUERY PLAN" if run.target.is_sqlite else "EXPLAIN FORMAT=TRADITIONAL"
    plan = run.target(f"{explain} UPDATE t SET _valid_to = '2030-01-01' WHERE id = 1 AND _valid_to IS NULL")
    assert plan[0][3 if run.target.is_sqlite else 6 if target == "mysql" else 5].count("_tailrace_open_") == 1


@every_target
@pytest.mark.parametrize("load", ["upsert", "history"])
def test_a_key_swap_is_followed_when_each_step_is_seen(pipeline, target, load):
    run = loaded(pipeline, target, "text", "'first'", load=load)
    run.target("CREATE VIEW report AS SELECT id, v FROM t")
    run.source("ALTER TABLE t ADD twin bigint", "UPDATE t SET twin = id, v = 'second'")
    run.sync()
    run.source("ALTER TABLE t DROP id, ADD PRIMARY KEY (twin)")
    run.run("run", "--once", status=None)  # A history waits here.
    run.source("ALTER TABLE t RENAME twin TO id", "INSERT INTO t (id, v) VALUES (5000000000, 'big')")
    run.sync()
    past = [(1, "first")] if load == "history" else []
    assert sorted(set(run.target.rows("report"))) == [*past, (1, "second"), (5000000000, "big")]
    assert "twin" not in run.target.columns("t")


def test_a_view_that_sqlite_cannot_rename_under_is_named(pipeline):
    run = loaded(pipeline, "sqlite", "int", 7)
    run.target("CREATE VIEW everything AS SELECT * FROM t", "CREATE VIEW above AS SELECT v FROM everything")
    run.source("ALTER TABLE t RENAME v TO amount")
    for said in (run.run("check", status=1).stderr, run.fails()):
        assert 'DROP VIEW "above"' in said
    run.target("DROP VIEW above")
    run.sync()
    assert run.target.records("everything") == [{"id": 1, "amount": 7}]


@pytest.mark.parametrize("target", FLAVOURS)
def test_the_types_of_mysql_are_replaced_in_a_target_of_its_kind(pipeline, target):
    table = "CREATE TABLE t (id int PRIMARY KEY, n int, at datetime, doc varchar(20), word enum('a', '2'))"
    run = pipeline("binlog", table, source=target, load="history")
    run.source("INSERT INTO t VALUES (1, 5, '2024-01-02 03:04:05', '[1]', '2')")
    run.source("INSERT INTO t VALUES (2, -1, '1900-01-01', 'junk', 'a')")
    run.sync()
    run.target("CREATE INDEX by_both ON t (n, at)", "ALTER TABLE t MODIFY n int COMMENT 'it''s kept'")
    run.source("DELETE FROM t WHERE id = 2")
    run.source(
        "ALTER TABLE t MODIFY n int unsigned, MODIFY at timestamp NULL, MODIFY doc json, MODIFY word int"
    )
    run.sync()
    assert run.target("SELECT n, at, word, n_dropped_1 FROM t WHERE id = 2") == [(None, None, None, -1)]
    assert run.target("SELECT DISTINCT n, doc, word, year(at) FROM t WHERE id = 1") == [(5, "[1]", 2, 2024)]
    assert "it''s kept" in run.target("SHOW CREATE TABLE t")[0][1]
    assert indexed(run.target, "by_both") == ["n", "at"]
