"""Tables without a key: equal rows are counted, and only real differences are emitted."""

import json
import random
from collections import Counter

import pytest

from tests.harness import ENGINES, repeating, series
from tools.mysql import FLAVOURS
from tools.process import wait_until

ID = "_tailrace_id"
TABLE = "CREATE TABLE t (a int, b text)"
ROWS = "INSERT INTO t VALUES (1, NULL), (1, NULL), (2, 'x')"
FULL = "ALTER TABLE t REPLICA IDENTITY FULL"
LOGS = [("wal", "postgres"), *(("binlog", flavour) for flavour in FLAVOURS)]
WAYS = [*LOGS, ("compare", "sqlite")]
SOME_WAYS = [LOGS[0], LOGS[1], ("compare", "sqlite")]


@pytest.fixture
def keyless(pipeline):
    def make(capture, source, *statements, target="sqlite", **options):
        full = [FULL] if capture == "wal" else []
        return pipeline(
            capture, *(statements or (TABLE, ROWS)), *full, source=source, target=target, **options
        )

    return make


def counts(database, columns="a, b", table="t"):
    return Counter(database(f"SELECT {columns} FROM {table}"))


def assert_same(run, columns="a, b"):
    assert counts(run.target, columns) == counts(run.source, columns)


def one(source, condition):
    """The end of an UPDATE or a DELETE that takes one of the rows."""
    if source.is_mysql:
        return f"WHERE {condition} LIMIT 1"
    place = "rowid" if source.is_sqlite else "ctid"
    return f"WHERE {place} = (SELECT min({place}) FROM t WHERE {condition})"


def changes(run):
    """The new events, as labels and values without the id."""
    return Counter(
        (each["label"], *(value for name, value in (each["after"] or each["before"]).items() if name != ID))
        for each in run.events()
    )


@pytest.mark.parametrize(("way", "target"), list(zip(WAYS, reversed(ENGINES), strict=True)), ids=str)
def test_equal_rows_are_counted(keyless, way, target):
    run = keyless(*way, target=target)
    assert run.sync() == {"new": 3}
    run.events()
    run.source(
        f"DELETE FROM t {one(run.source, 'a = 1')}",
        "INSERT INTO t VALUES (2, 'x'), (2, 'x'), (NULL, NULL)",
        f"UPDATE t SET b = 'y' {one(run.source, 'a = 1')}",
        "UPDATE t SET a = 2 WHERE a = 2",
    )
    run.sync()
    assert changes(run) == {
        ("deleted", 1, None): 2,
        ("new", 2, "x"): 2,
        ("new", None, None): 1,
        ("new", 1, "y"): 1,
    }
    assert_same(run)
    for start in (0, 4):
        run.run("replay", "--sink", "dst", "--from", start, "--wait")
        assert_same(run)
    run.run("resync", "--all")
    run.sync()
    assert not run.events()
    assert run.verify() == {"identical": 5}
    run.source("DELETE FROM t" if run.source.is_sqlite else "TRUNCATE t", "INSERT INTO t VALUES (2, 'x')")
    run.sync()
    assert counts(run.target) == {(2, "x"): 1}


@pytest.mark.parametrize("way", LOGS, ids=str)
def test_values_without_equality_are_found_without_a_scan(keyless, way):
    is_postgres = way[1] == "postgres"
    large = "".join(random.Random(1).choices("abcdefghijklmnop", k=40_000))
    place, real = ("point", "'NaN'") if is_postgres else ("varchar(9)", "1e-300")
    row = f"""(1, 0.1, {real}, '{{"b": 1,  "a": [1.50]}}', '(1,2)', '{large}')"""
    run = keyless(
        *way,
        f"CREATE TABLE t (a int, f float4, d float8, j json, p {place}, b text)",
        f"INSERT INTO t VALUES {row}, {row}, {row}",
        target=way[1],
    )
    run.sync()
    run.source(f"UPDATE t SET a = 2 {one(run.source, 'a = 1')}", f"DELETE FROM t {one(run.source, 'a = 1')}")
    assert run.sync() == {"new": 1, "deleted": 2}
    assert counts(run.target) == {(1, large): 1, (2, large): 1}
    assert run.verify() == {"identical": 2}


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_repair_and_backfill_restore_the_counts(keyless, remember):
    run = keyless("wal", "postgres", remember=remember)
    run.sync()
    run.target(f"DELETE FROM t {one(run.target, 'a = 1')}", "INSERT INTO t VALUES (2, 'x', x'00')")
    assert run.verify(status=3) == {"identical": 2, "new": 1, "deleted": 1}
    run.run("verify", "--repair")
    assert_same(run)
    run.target("DROP TABLE t")
    run.source("INSERT INTO t VALUES (1, NULL)")
    run.sync()
    assert_same(run)


@pytest.mark.parametrize("way", SOME_WAYS, ids=str)
def test_rows_that_a_transform_makes_equal(keyless, way):
    run = keyless(
        *way,
        "CREATE TABLE t (a int, b text, secret text)",
        "INSERT INTO t VALUES (1, 'xa', 'p'), (1, 'xb', 'q'), (1, 'xc', 'r'), (-1, 'xd', 's')",
        exclude=["secret"],
        derive={"b": "left(b, 1)"},
        where="a > 0",
    )
    assert run.sync() == {"new": 3}
    run.events()
    run.source("UPDATE t SET secret = 'z', b = 'xz' WHERE b = 'xa'", "UPDATE t SET a = -1 WHERE b = 'xb'")
    run.sync()
    assert changes(run) == {("deleted", 1, "x"): 1}
    run.source("UPDATE t SET a = 1")
    run.sync()
    assert counts(run.target) == {(1, "x"): 4}
    assert run.verify() == {"identical": 4}


@pytest.mark.parametrize("hiding", [{"exclude": ["b"]}, {"derive": {"b": "left(b, 1)"}}], ids=str)
@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_no_id_of_a_hidden_value_stays(keyless, hiding, target):
    rows = f"INSERT INTO t SELECT n % 700, concat('clear', n) FROM {series(1, 1500)}"
    run = keyless("wal", "postgres", TABLE, rows, target=target)
    run.sync()
    ids = {event["key"][ID] for event in run.events()}
    stored = {bytes(each) for (each,) in run.target(f"SELECT {ID} FROM t")}
    run.configure({"name": "t", "capture": "wal", **hiding}).sync()
    shown = run.run("tail", "--from", 0).stdout
    assert "clear" not in shown
    assert not ids & {event["key"][ID] for event in map(json.loads, shown.splitlines()) if event["key"]}
    assert run.target.columns("t") == ["a", "b", ID]
    assert not stored & {bytes(each) for (each,) in run.target(f"SELECT {ID} FROM t")}
    assert "clear" not in str(run.target.rows("t"))
    assert run.verify() == {"identical": 1500}


@pytest.mark.parametrize("way", [LOGS[0], ("compare", "sqlite")], ids=str)
def test_rules_hold_equal_rows_one_by_one(keyless, way):
    run = keyless(*way, rules=[{"name": "named", "check": "b IS NOT NULL", "on_fail": "quarantine"}])

    def held():
        run.sync()
        return run.run("quarantine").stdout.count("named")

    assert held() == 2
    run.source("INSERT INTO t VALUES (1, NULL)")
    assert held() == 3
    run.source(f"UPDATE t SET b = 'y' {one(run.source, 'a = 1')}")
    assert held() == 2
    assert counts(run.target) == {(1, "y"): 1, (2, "x"): 1}


@pytest.mark.parametrize(
    ("way", "target"), list(zip(SOME_WAYS, ["postgres", "mariadb", "sqlite"], strict=True)), ids=str
)
def test_migrations(keyless, way, target):
    run = keyless(
        *way,
        TABLE,
        ROWS,
        f"INSERT INTO t SELECT n, 'n' FROM {series(3, 1000)}",
        "INSERT INTO t SELECT * FROM t",
        target=target,
    )
    run.sync()
    run.events()
    run.source("ALTER TABLE t ADD c int")
    run.sync()
    assert not run.events()
    retype = {
        "postgres": ["ALTER TABLE t ALTER d TYPE text"],
        "mariadb": ["ALTER TABLE t MODIFY d text"],
        "sqlite": ["ALTER TABLE t DROP d", "ALTER TABLE t ADD d text DEFAULT '7'"],
    }[way[1]]
    for columns, *migration in (
        ("a, b, c, d", "ALTER TABLE t ADD d int DEFAULT 7"),
        ("a, b, c, d", *retype),
        ("a, c, d", "ALTER TABLE t DROP b"),
        ("a, e, d", "ALTER TABLE t RENAME COLUMN c TO e"),
    ):
        delete = f"DELETE FROM t {one(run.source, 'a > 2')}"
        run.source(delete, "INSERT INTO t (a) VALUES (1)", *migration, delete, "INSERT INTO t (a) VALUES (1)")
        run.sync()
        assert_same(run, columns)
    assert run.verify() == {"identical": 2002}


@pytest.mark.parametrize("way", LOGS[:2], ids=str)
@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_key_is_added_and_lost(keyless, way, target):
    run = keyless(*way, TABLE, "INSERT INTO t VALUES (1, 'x'), (2, 'x')", target=target)
    run.sync()
    for _ in range(2):
        run.source("DELETE FROM t WHERE b = 'twin'", "ALTER TABLE t ADD PRIMARY KEY (a)")
        run.sync()
        run.events()
        run.source("UPDATE t SET b = concat(b, 'x') WHERE a = 1")
        assert run.sync() == {"changed": 1}
        assert_same(run)
        run.source(
            "ALTER TABLE t DROP " + ("PRIMARY KEY" if run.source.is_mysql else "CONSTRAINT t_pkey"),
            "INSERT INTO t VALUES (1, 'twin'), (1, 'twin')",
        )
        run.sync()
        assert_same(run)


def test_table_is_published_only_with_a_full_identity(pipeline):
    run = pipeline("wal", TABLE, ROWS, target="sqlite")
    assert "REPLICA IDENTITY FULL" in run.fails()
    run.source("UPDATE t SET b = 'y'")
    (alter,) = (line for line in run.run("check", "--sql", status=None).stdout.splitlines() if "FULL" in line)
    run.source(alter)
    assert run.sync() == {"new": 3}
    run.source("ALTER TABLE t REPLICA IDENTITY DEFAULT", "INSERT INTO t VALUES (1, 'y')")
    assert "REPLICA IDENTITY FULL" in run.fails()
    run.source("UPDATE t SET a = 3 WHERE a = 2")
    run.configure({"name": "*", "capture": "wal", "fallback": "compare"})
    assert run.sync() == {"identical": 2, "new": 2, "deleted": 1}
    run.source(FULL, "INSERT INTO t VALUES (1, 'y')")
    run.sync()
    run.source("INSERT INTO t VALUES (1, 'y')")
    assert run.sync() == {"new": 1}
    assert_same(run)


def test_log_without_whole_rows_is_mended_by_a_scan(keyless):
    run = keyless("binlog", "mariadb")
    run.sync()
    run.source("SET SESSION binlog_row_image = MINIMAL", "UPDATE t SET a = 5 WHERE a = 1 LIMIT 1")
    run.source("INSERT INTO t (a) VALUES (1)")
    run.sync()
    assert_same(run)


def test_log_without_column_names(keyless):
    run = keyless(*LOGS[-1])
    run.source("SET GLOBAL binlog_row_metadata = MINIMAL")
    try:
        run.sync()
        run.source("UPDATE t SET a = 2, b = 'x' WHERE a = 1 LIMIT 1")
        assert run.sync() == {"new": 1, "deleted": 1}
        assert_same(run)
    finally:
        run.source("SET GLOBAL binlog_row_metadata = FULL")


def test_generated_column_is_part_of_the_row(keyless):
    table = "CREATE TABLE t (a int, b int GENERATED ALWAYS AS (2 * a) STORED)"
    run = keyless("wal", "postgres", table, "INSERT INTO t VALUES (1), (1)")
    run.sync()
    run.source(f"UPDATE t SET a = 2 {one(run.source, 'a = 1')}")
    assert run.sync() == {"new": 1, "deleted": 1}
    assert counts(run.target) == {(1, 2): 1, (2, 4): 1}


def test_max_deletes_counts_how_many_fewer_rows_there_are(keyless):
    run = keyless("compare", "sqlite", TABLE, f"INSERT INTO t SELECT n % 50, 'x' FROM {series(1, 3000)}")
    run.sync()
    run.source("UPDATE t SET b = 'y'")
    assert run.sync() == {"new": 3000, "deleted": 3000}
    run.source("DELETE FROM t WHERE a > 0")
    assert "max_deletes" in run.fails()
    run.source(f"INSERT INTO t SELECT 0, 'z' FROM {series(1, 3000)}")
    assert "max_deletes" in run.fails()
    assert run.target.one("SELECT count(*) FROM t WHERE b = 'y'") == 3000
    run.run("resync", "--table", "t", "--allow-deletes")
    run.sync()
    assert_same(run)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"load": "history"}, 'load = "history" needs a key'),
        ({"load": "soft_delete"}, 'load = "soft_delete" needs a key'),
        ({"compare": ["a"]}, "compare needs a key"),
        ({"target_key": ["a"]}, "target_key needs a key"),
        ({"rules": [{"name": "r", "check": "now() IS NOT NULL", "on_fail": "quarantine"}]}, "needs a key"),
        ({"capture": "trigger"}, "there is no primary key"),
        ({"name": "*", "without_key": "error"}, "there is no primary key"),
    ],
    ids=str,
)
def test_what_needs_a_key_is_refused(keyless, options, message):
    run = keyless("compare", "sqlite").configure({"name": "t", "capture": "compare", **options})
    assert message in run.run("check", status=2).stderr
    assert message in run.fails(2)


def test_append_and_json_lines_get_each_change(keyless, tmp_path):
    files = f'[sinks.files]\nurl = "jsonl:{tmp_path}/events"'
    run = keyless("wal", "postgres").configure({"name": "t", "capture": "wal", "load": "append"}, more=files)
    run.sync()
    run.source(f"DELETE FROM t {one(run.source, 'a = 1')}")
    run.sync()
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert counts(run.target, "_label, a") == {("new", 1): 2, ("new", 2): 1, ("deleted", 1): 1}
    rows = {}
    for file in sorted((tmp_path / "events").glob("*.jsonl")):
        rows |= {event["key"][ID]: event["after"] for event in map(json.loads, file.read_text().splitlines())}
    assert sorted(row["a"] for row in rows.values() if row) == [1, 2]


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_shards_with_equal_rows_share_a_target(keyless, target):
    run = keyless("compare", "sqlite", TABLE, ROWS, "CREATE TABLE t2 AS SELECT * FROM t", target=target)
    run.configure(
        {
            "name": "t*",
            "capture": "compare",
            "target": "t",
            "source_column": "origin",
            "source_value": "{table}",
        }
    ).sync()
    run.source("DELETE FROM t2 WHERE a = 1")
    run.sync()
    assert counts(run.target, "a") == {(1,): 2, (2,): 2}
    run.run("verify")


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
@pytest.mark.parametrize("made_by", ["dump", "reload"])
def test_target_without_ids_gets_them(keyless, target, made_by):
    run = keyless("reload", "sqlite", target=target)
    if made_by == "dump":
        run.target(TABLE)
    else:
        run.sync()
        assert run.target.columns("t") == ["a", "b"]
        run.target("ALTER TABLE t ADD own int")
    run.configure({"name": "t", "capture": "compare"}).sync()
    run.source(f"DELETE FROM t {one(run.source, 'a = 1')}")
    run.sync()
    assert counts(run.target) == {(1, None): 1, (2, "x"): 1}


@pytest.mark.parametrize("choice", ["adopt", "keep"])
def test_rows_of_others_are_not_emptied_to_make_room_for_ids(keyless, choice):
    run = keyless("compare", "sqlite")
    run.target(TABLE, "INSERT INTO t VALUES (7, 'theirs')")
    run.configure({"name": "t", "capture": "compare"}, sink=f'on_existing = "{choice}"')
    assert "empty the target" in run.run("check", status=1).stderr
    assert "empty the target" in run.fails()
    assert run.target.rows("t") == [(7, "theirs")]


def test_spooled_transaction_of_many_equal_rows(keyless):
    run = keyless("wal", "postgres")
    run.sync()
    run.source("INSERT INTO t SELECT 3 + n % 3, repeat('x', 1000) FROM generate_series(1, 9000) n")
    assert run.sync() == {"new": 9000}
    run.source("DELETE FROM t WHERE a = 3 OR ctid IN (SELECT ctid FROM t WHERE a = 4 LIMIT 777)")
    assert run.sync() == {"deleted": 3777}
    assert_same(run)


def test_purge_takes_the_ids_of_the_erased_values(keyless):
    run = keyless("compare", "sqlite", load="append")
    run.sync()
    run.configure({"name": "t", "capture": "compare", "load": "append", "exclude": ["b"]})
    assert "purge" in run.fails()
    run.run("purge", "--table", "t", "--column", "b", "--yes")
    assert run.target(f"SELECT b, {ID} FROM t WHERE a = 2") == [(None, None)]


@pytest.mark.parametrize("load", ["upsert", "append"])
def test_purge_of_a_dropped_column_takes_the_ids_too(keyless, load):
    run = keyless("wal", "postgres", load=load)
    run.sync()
    (before,) = (event["key"][ID] for event in run.events() if event["after"]["b"])
    run.source("ALTER TABLE t DROP b")
    run.sync()
    run.run("purge", "--table", "t", "--column", "b", "--yes")
    assert before[2:] not in run.run("tail", "--from", 0).stdout
    ids = [each for (each,) in run.target(f"SELECT lower(hex({ID})) FROM t WHERE a = 2") if each]
    assert len(ids) == 1
    assert before[2:] not in ids


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_kills_and_scans_under_writes_end_with_the_right_counts(keyless, database, way):
    chance, writes = random.Random(19), random.Random(20)
    run = keyless(*way, TABLE, f"INSERT INTO t SELECT n % 40, 'x' FROM {series(1, 1000)}")
    # The limit stretches each read, so that many commits fall into it.
    table = {"name": "t", "capture": way[0], **({"every": "1s"} if way[0] == "compare" else {})}
    run.configure(table, source="scan_rows_per_second = 3000")
    writer = database(run.source.url)

    def write(_):
        value = writes.randrange(60)
        writer(
            writes.choice(
                [
                    f"INSERT INTO t VALUES ({value}, 'x')",
                    f"DELETE FROM t {one(writer, f'a = {value}')}",
                    f"UPDATE t SET a = {writes.randrange(60)} {one(writer, f'a = {value}')}",
                ]
            )
        )

    def await_writes(done, count):
        goal = len(done) + count
        wait_until(lambda: len(done) >= goal, "more writes")

    with repeating(write) as done:
        for _ in range(4):
            with run.killed_afterwards():
                await_writes(done, chance.randrange(20, 250))
        # The last scan is one under writes. A later one would mend what it got wrong.
        run.run("resync", "--all")
        run.sync()
        await_writes(done, 20)
    if way[0] == "compare":
        run.sync()
    else:
        assert run.heal() == 0
    assert_same(run)
    rows = set()
    for event in run.events():
        assert (event["key"][ID] in rows) == (event["label"] == "deleted")
        rows ^= {event["key"][ID]}
    assert len(rows) == run.source.one("SELECT count(*) FROM t")


def test_rows_in_doubt_are_counted_again(keyless, database):
    """MyISAM has no snapshots, so every change during a read is in doubt."""
    rows = f"INSERT INTO t SELECT -n, 'x' FROM {series(1, 1000)}"
    run = keyless("binlog", "mariadb", TABLE + " ENGINE = MyISAM", rows)
    run.configure({"name": "t", "capture": "binlog"}, source="scan_rows_per_second = 3000")
    writer = database(run.source.url)

    def write(n):
        writer(f"INSERT INTO t VALUES ({n}, 'x'), ({n}, 'x')", f"DELETE FROM t WHERE a = {n - 5} LIMIT 1")

    with repeating(write):
        run.sync()
    assert run.heal() == 0
    assert_same(run)
