"""Changes to a source's tables, under every strategy on every engine. Each has a table of its own."""

import contextlib
import json

import pytest

from tests.harness import ENGINES, LABELS, SERVERS, Tailrace
from tests.tracking import track
from tools.mysql import FLAVOURS
from tools.process import wait_until

POLLING = ["trigger", "timestamp", "log_table", "compare", "reload"]
COLUMNS = "(id int PRIMARY KEY, a varchar(3), n int NOT NULL)"
ROWS = "INSERT INTO {t} (id, a, n) VALUES (1, 'one', 10), (2, 'two', 20), (13, 'six', 60)"
every_engine = pytest.mark.parametrize("engine", ENGINES)


class Tables(Tailrace):
    def __init__(self, folder, source, target, columns=COLUMNS, rows=(ROWS,), **options):
        super().__init__(folder, source, target)
        log = {"postgres": ["wal"], "sqlite": []}.get(source.engine, ["binlog"])
        self.tables = {f"by_{capture}": capture for capture in log + POLLING}
        self.options = options
        self.each(f"CREATE TABLE {{t}} {columns}")
        self.track()
        self.each(*rows)

    def track(self):
        """No sweep hides what a strategy misses."""
        self.entries = {
            table: track(self.source, capture, table)
            | self.options
            | ({"every": "50ms"} if capture in POLLING else {})
            | ({"sweep_every": "1h"} if capture == "timestamp" else {})
            for table, capture in self.tables.items()
        }
        self.with_more()

    def with_more(self, *entries):
        return self.configure(*self.entries.values(), *entries)

    def each(self, *statements):
        for table in self.tables:
            self.source(*(statement.replace("{t}", table) for statement in statements))

    def rename_key(self):
        """The application mends its own triggers."""
        for event in ("INSERT", "UPDATE", "DELETE"):
            on = " ON by_log_table" if self.source.engine == "postgres" else ""
            self.source(f"DROP TRIGGER {self.source.quote(f'by_log_table log {event}')}{on}")
        self.each("ALTER TABLE {t} RENAME COLUMN id TO code")
        self.entries["by_log_table"] |= track(self.source, "log_table", "by_log_table", {"code": "bigint"})
        self.with_more()

    def swap(self, columns, select):
        """Puts a copy in each table's place. It gets the stamps, and none of the triggers."""
        for table in self.tables:
            stamp = ""
            if table == "by_timestamp":
                stamp = ", stamp " + ("datetime" if self.source.is_sqlite else "timestamp(6) NULL")
            self.source(
                f"CREATE TABLE _{table}_new {columns[:-1]}{stamp})",
                f"INSERT INTO _{table}_new SELECT {select}{stamp[:7]} FROM {table} WHERE id <> 2",
            )
        if self.source.is_mysql:
            self.each("RENAME TABLE {t} TO _{t}_old, _{t}_new TO {t}")
        elif self.source.is_sqlite:
            self.each("DROP TABLE {t}", "ALTER TABLE _{t}_new RENAME TO {t}")
        else:
            self.each("ALTER TABLE {t} RENAME TO _{t}_old; ALTER TABLE _{t}_new RENAME TO {t}")

    def loaded(self):
        return {table: self.target.rows(table) for table in self.tables}

    def holds(self, *rows):
        return self.loaded() == dict.fromkeys(self.tables, sorted(rows, key=repr))

    def assert_loads(self, *rows, columns=None):
        self.sync()
        assert self.loaded() == dict.fromkeys(self.tables, sorted(rows, key=repr))
        if columns:
            assert {table: self.target.columns(table) for table in self.tables} == dict.fromkeys(
                self.tables, columns
            )

    def counts(self, status=0):
        """Runs once. By table, the counts that are not zero."""
        return {
            each["table"].split(".")[-1]: {name: each[name] for name in (*LABELS, "healed") if each[name]}
            for each in json.loads(self.run("run", "--once", "--json", status=status).stdout)["tables"]
        }


@pytest.fixture
def tables(database, tmp_path):
    def make(engine, *arguments, target=None, **options):
        (tmp_path / engine).mkdir()
        run = Tables(tmp_path / engine, database(engine), database(target or engine), *arguments, **options)
        assert not any("healed" in counts for counts in run.counts().values())
        return run

    return make


def widenings(database, key):
    if database.is_mysql:
        return [f"ALTER TABLE {{t}} MODIFY {key} bigint, MODIFY b varchar(20)"]
    return (
        [] if database.is_sqlite else [f"ALTER TABLE {{t}} ALTER {key} TYPE bigint, ALTER b TYPE varchar(20)"]
    )


@every_engine
@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_columns_are_added_renamed_widened_and_dropped(tables, engine, remember):
    run = tables(engine, remember=remember)
    run.each(
        "ALTER TABLE {t} ADD tier int DEFAULT 7",
        "ALTER TABLE {t} RENAME COLUMN a TO b",
        "UPDATE {t} SET n = 11 WHERE id = 1",
    )
    run.assert_loads(
        (1, "one", 11, 7), (2, "two", 20, 7), (13, "six", 60, 7), columns=["id", "b", "n", "tier"]
    )
    run.rename_key()
    run.each(
        *widenings(run.source, "code"),
        "ALTER TABLE {t} DROP COLUMN n",
        "ALTER TABLE {t} ADD other int DEFAULT 5",
        "DELETE FROM {t} WHERE code = 2",
        "INSERT INTO {t} (code, b) VALUES (5000000000, 'rather longer')",
    )
    run.sync()
    for table, capture in run.tables.items():
        kept = (None, None) if capture == "reload" else (11, 60)  # A reload replaces whole rows.
        assert run.target.columns(table) == ["code", "b", "n", "tier", "other"], table
        assert run.target.rows(table) == [
            (1, "one", kept[0], 7, 5),
            (13, "six", kept[1], 7, 5),
            (5000000000, "rather longer", None, 7, 5),
        ], table


def test_the_daemon_follows_without_a_restart(tables, database):
    runs = [tables(engine) for engine in ENGINES]  # Together, so that their waits for the catalog overlap.
    with contextlib.ExitStack() as daemons:
        for run in runs:
            daemons.enter_context(run.with_more({"name": "late_*", "capture": "trigger"}).daemon())
        for run in runs:
            run.await_message("capturing")
            run.each("ALTER TABLE {t} RENAME COLUMN a TO b", *widenings(run.source, "id"))
            run.source = database(run.source.url)  # The application's own trigger has a plan for the old key.
            run.each(
                "UPDATE {t} SET n = 11 WHERE id = 1",
                "INSERT INTO {t} (id, b, n) VALUES (4, 'rather longer', 40)",
            )
        rows = [(1, "one", 11), (2, "two", 20), (4, "rather longer", 40), (13, "six", 60)]
        for run in runs:
            wait_until(lambda: run.holds(*rows), run.source.engine, 25)  # noqa: B023
        for run in runs:
            # No read fails on these, so a value that is too long can reach the sink before its type does.
            run.each("ALTER TABLE {t} ADD tier int DEFAULT 7")
            if not run.source.is_sqlite:
                run.each(
                    "ALTER TABLE {t} "
                    + ("MODIFY b" if run.source.is_mysql else "ALTER b TYPE")
                    + " varchar(30)"
                )
            run.each(f"UPDATE {{t}} SET b = '{'x' * 30}' WHERE id = 1")
            run.source("CREATE TABLE late_one (id int PRIMARY KEY)", "INSERT INTO late_one VALUES (1)")
        rows[0] = (1, "x" * 30, 11)
        for run in runs:
            wait_until(lambda: run.holds(*((*row, 7) for row in rows)), run.source.engine)  # noqa: B023
            run.await_rows([(1,)], "late_one")
            assert run.target.columns("by_trigger") == ["id", "b", "n", "tier"]


@pytest.mark.parametrize("engine", FLAVOURS)
def test_the_types_of_mysql_widen_in_a_target_of_its_kind(tables, engine):
    run = tables(
        engine,
        "(id int unsigned PRIMARY KEY, e enum('a', 'b'), f enum('red', 'blue'), s set('x'), "
        "u tinyint unsigned, "
        "d decimal(4, 1), c varchar(3) CHARSET latin1, m varchar(3) CHARSET latin1)",
        ["INSERT INTO {t} (id, e, f, s, u, d, c, m) VALUES (1, 'b', 'blue', 'x', 255, 1.5, 'é', 'é')"],
    )
    run.each(
        "ALTER TABLE {t} MODIFY id bigint unsigned, MODIFY e enum('c', 'a', 'b'), MODIFY f varchar(5), "
        "MODIFY s set('x', 'y'), MODIFY u smallint, MODIFY d decimal(9, 3), "
        "MODIFY c varchar(3) CHARSET utf8mb4, MODIFY m varchar(3) CHARSET utf8mb3",
        "INSERT INTO {t} (id, e, f, s, u, d, c, m) VALUES (2, 'c', 'green', 'x,y', -1, 123456.789, '𝄞', 'ж')",
    )
    run.assert_loads(*run.source.rows("by_compare"), columns=list("id e f s u d c m".split()))


@every_engine
def test_a_column_that_is_dropped_and_added_again_between_two_runs_keeps_its_old_values(pipeline, engine):
    run = pipeline("compare", f"CREATE TABLE t {COLUMNS}", ROWS.format(t="t"), source=engine, target="sqlite")
    run.sync()
    run.source("ALTER TABLE t DROP COLUMN a", "ALTER TABLE t ADD a varchar(3)")
    if run.source.is_mysql:
        run.source("ALTER TABLE t MODIFY n int FIRST")  # It has only moved.
    run.sync()
    assert run.target.records("t")[0] == {"id": 1, "a_dropped_1": "one", "n": 10, "a": None}


def test_an_array_widens(pipeline):
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, v int[])", "INSERT INTO t VALUES (1, '{1}')")
    run.sync()
    run.source("ALTER TABLE t ALTER v TYPE bigint[]", "INSERT INTO t VALUES (2, '{5000000000}')")
    run.sync()
    run.assert_equal()


def test_a_rewrite_a_label_and_the_partitions_of_postgres_cause_a_scan(tables):
    run = tables(
        "postgres",
        COLUMNS + " PARTITION BY RANGE (id)",
        [
            "CREATE TABLE {t}_low PARTITION OF {t} FOR VALUES FROM (0) TO (10)",
            "CREATE TABLE {t}_high PARTITION OF {t} FOR VALUES FROM (10) TO (20)",
            "CREATE TYPE {t}_word AS ENUM ('one', 'two', 'six'); "
            "ALTER TABLE {t} ALTER a TYPE {t}_word USING a::{t}_word",
            ROWS,
        ],
        target="sqlite",
    )
    run.each("ALTER TABLE {t} ALTER n TYPE int USING n + 1")
    run.assert_loads((1, "one", 11), (2, "two", 21), (13, "six", 61))
    run.each("ALTER TYPE {t}_word RENAME VALUE 'six' TO 'VI'")
    run.assert_loads((1, "one", 11), (2, "two", 21), (13, "VI", 61))
    run.each("ALTER TABLE {t} DETACH PARTITION {t}_high")
    run.assert_loads((1, "one", 11), (2, "two", 21))
    run.each("ALTER TABLE {t} ATTACH PARTITION {t}_high FOR VALUES FROM (10) TO (20)")
    run.assert_loads((1, "one", 11), (2, "two", 21), (13, "VI", 61))
    run.each("TRUNCATE {t}_low")
    run.assert_loads((13, "VI", 61))
    run.each("CREATE TABLE {t}_next PARTITION OF {t} FOR VALUES FROM (20) TO (30)")
    counts = run.counts()
    assert [table for table in run.tables if "healed" in counts[table]] == ["by_trigger"]


@pytest.mark.parametrize("engine", FLAVOURS)
def test_the_partitions_of_mysql_cause_a_scan(tables, engine):
    parts = ", ".join(f"PARTITION p{key} VALUES IN ({key})" for key in (1, 2, 13))
    rows = ["ALTER TABLE {t} FORCE", ROWS]  # MySQL exchanges no partition that has an instantly added column.
    run = tables(engine, f"{COLUMNS} PARTITION BY LIST (id) ({parts})", rows, target="sqlite")
    run.each("ALTER TABLE {t} TRUNCATE PARTITION p1")
    run.assert_loads((2, "two", 20), (13, "six", 60))
    run.each(
        "CREATE TABLE {t}_other LIKE {t}",
        "ALTER TABLE {t}_other REMOVE PARTITIONING",
        "ALTER TABLE {t} EXCHANGE PARTITION p2 WITH TABLE {t}_other",
    )
    run.assert_loads((13, "six", 60))
    run.each("ALTER TABLE {t} DROP PARTITION p13")
    run.assert_loads()


@pytest.mark.parametrize("engine", FLAVOURS)
def test_a_dropped_partition_is_noticed_without_the_process_privilege(pipeline, database, engine):
    parts = "PARTITION BY LIST (id) (PARTITION low VALUES IN (1, 2), PARTITION high VALUES IN (13))"
    run = pipeline(
        "timestamp", f"CREATE TABLE t {COLUMNS} {parts}", ROWS.format(t="t"), source=engine, target="sqlite"
    )
    entry = track(run.source, "timestamp") | {"sweep_every": "1h"}
    admin = run.source
    admin("CREATE USER reader@'127.0.0.1'", "GRANT SELECT ON t TO reader@'127.0.0.1'")
    run.source = database(admin.url.replace("root@", "reader@"))
    run.configure(entry).sync()
    admin("ALTER TABLE t DROP PARTITION low")
    run.sync()
    assert run.target.rows("t") == [(13, "six", 60)]


@every_engine
def test_a_table_is_swapped_for_a_copy_or_made_again(tables, engine):
    run = tables(engine, target="sqlite")
    run.swap(COLUMNS, "id, a, n + 1")
    run.assert_loads((1, "one", 11), (13, "six", 61))
    run.each("DROP TABLE IF EXISTS _{t}_old")
    run.swap("(id bigint PRIMARY KEY, b varchar(9), n int NOT NULL)", "id, a, n")
    run.assert_loads((1, "one", 11), (13, "six", 61), columns=["id", "b", "n"])
    run.each("DROP TABLE IF EXISTS _{t}_old")
    for table in run.tables:
        run.source(f"CREATE TABLE shape AS SELECT * FROM {table} WHERE id = 1")
        stamp = ", stamp " + ("datetime" if run.source.is_sqlite else "timestamp(6) NULL")
        run.source(
            f"DROP TABLE {table}",
            f"CREATE TABLE {table} (id bigint PRIMARY KEY, b varchar(9), "
            f"n int NOT NULL{stamp * (table == 'by_timestamp')})",
            f"INSERT INTO {table} SELECT * FROM shape",
            "DROP TABLE shape",
        )
    run.assert_loads((1, "one", 11))


def test_a_copy_in_sqlite_that_takes_over_our_triggers_is_scanned(pipeline):
    run = pipeline("trigger", f'CREATE TABLE "t" {COLUMNS}', ROWS.format(t="t"))
    run.sync()
    triggers = [sql for (sql,) in run.source("SELECT sql FROM sqlite_master WHERE type = 'trigger'")]
    run.source(
        f"CREATE TABLE copy {COLUMNS}",
        "INSERT INTO copy SELECT id, a, n + 1 FROM t",
        "DROP TABLE t",
        "ALTER TABLE copy RENAME TO t",
        *triggers,
    )
    assert run.sync() == {"changed": 3}


def test_a_wildcard_leaves_out_the_scratch_tables_of_schema_tools(pipeline):
    scratch = ["_t_new", "__t_old", "_t_gho", "_t_ghc", "_t_20260101120000_del", "_alembic_tmp_t", "new__t"]
    ordinary = ["_other_new", "new_t", "t", "t_old"]
    run = pipeline("trigger", *(f"CREATE TABLE {table} {COLUMNS}" for table in scratch + ordinary), name="*")
    run.sync()
    assert [table for table in scratch + ordinary if run.target.rows(table) is not None] == ordinary


@every_engine
def test_a_table_that_joins_or_cannot_be_followed_leaves_the_others_alone(tables, engine):
    run = tables(engine, target="sqlite")
    more = []
    for capture in run.tables.values():
        run.source(f"CREATE TABLE more_{capture} {COLUMNS}", ROWS.format(t=f"more_{capture}"))
        more.append(track(run.source, capture, f"more_{capture}"))
    run.sync()
    counts = run.with_more(*more).counts()
    assert all(counts[entry["name"]]["new"] == 3 for entry in more)
    for table in set(run.tables) - {"by_compare", "by_reload"}:
        assert set(counts[table]) <= ({"identical"} if table == "by_timestamp" else set()), table

    run.source(
        "ALTER TABLE more_timestamp RENAME COLUMN stamp TO moment", "ALTER TABLE more_compare DROP COLUMN a"
    )
    more[-2]["columns"] = ["id", "a"]
    keyless = "more_trigger"
    if engine in SERVERS:
        run.source(
            f"ALTER TABLE {keyless} DROP "
            + ("PRIMARY KEY" if run.source.is_mysql else f"CONSTRAINT {keyless}_pkey")
        )
    else:
        run.source(f"DROP TABLE {keyless}", f"CREATE TABLE {keyless} (id int)")
    run.each("INSERT INTO {t} (id, a, n) VALUES (4, 'new', 40)")
    said = run.with_more(*more).fails(2)
    assert run.holds((1, "one", 10), (2, "two", 20), (4, "new", 40), (13, "six", 60))
    assert all(len(run.target.rows(entry["name"])) == 3 for entry in more)
    for text in ('names "stamp", but', 'columns names "a", but', "there is no primary key"):
        assert "hint: " in said.split(text)[1].split("\n")[1]


def test_a_busy_table_that_joins_the_log_holds_up_no_other(pipeline, database):
    run = pipeline("wal", f"CREATE TABLE t {COLUMNS}", f"CREATE TABLE u {COLUMNS}", ROWS.format(t="u"))
    run.sync()
    migration = database(run.source.url)
    migration("BEGIN", "LOCK u")
    run.source(ROWS.format(t="t"))
    with run.configure({"name": "*", "capture": "wal"}).daemon():
        run.await_equal("t")
    migration("COMMIT")
    run.sync()
    run.assert_equal("u")
