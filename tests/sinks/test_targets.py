"""Where tables go, and what happens when a target cannot take them."""

import json
import shutil

import pytest

from tests.harness import series
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
ROW = "INSERT INTO t VALUES (1, 'a')"
ENGINES = ["postgres", "sqlite"]


def test_sources_sinks_wildcards_and_overrides_together(pipeline, database):
    run = pipeline(
        "wal",
        "CREATE SCHEMA sales",
        *(f"CREATE TABLE sales.{name} AS SELECT 1 AS id, 'x' AS v" for name in ("a", "b", "tmp_c")),
    )
    other = database("sqlite")
    other(TABLE, ROW)
    run.configure(
        {"source": "src", "name": "sales.*", "capture": "compare", "key": ["id"], "skip": ["tmp_*"]},
        {
            "source": "src",
            "name": "sales.b",
            "columns": ["id"],
            "target": "raw_{source}.{table}s",
            "sinks": ["dst"],
        },
        {"source": "oth*", "name": "*", "capture": "trigger"},
        more=f'[sources.other]\nurl = "{other.url}"\n[sinks.files]\nurl = "jsonl:out"',
    )
    assert [line.split() for line in run.run("check").stdout.splitlines()[1:]] == [
        ["other", "t", "trigger", "id", "dst:t,", "files"],
        ["src", "sales.a", "compare", "id", "dst:sales.a,", "files"],
        ["src", "sales.b", "compare", "id", "dst:raw_src.bs"],
    ]
    assert run.sync() == {"new": 3}
    assert [run.target.rows(name) for name in ("t", "sales.a", "raw_src.bs", "sales.tmp_c")] == [
        [(1, "a")],
        [(1, "x")],
        [(1,)],
        None,
    ]
    files = {file.name: file.read_text() for file in run.folder.glob("out/*.jsonl")}
    assert files == {
        "other.000000000001.jsonl": run.run("tail", "--source", "other").stdout,
        "src.000000000001.jsonl": run.run("tail", "--source", "src", "--table", "sales.a").stdout,
    }
    assert json.loads(files["src.000000000001.jsonl"])["after"] == {"id": 1, "v": "x"}


def test_two_tables_cannot_share_a_target(pipeline):
    run = pipeline("compare", TABLE, "CREATE TABLE u (id int PRIMARY KEY, v text)", ROW)
    run.configure({"name": "*", "capture": "compare", "target": "both"})
    assert "target both is also loaded from table t" in run.run("check", status=2).stderr
    assert "target both is also loaded from table t" in run.fails(status=2)


def test_postgres_values_stay_exact_in_sqlite(pipeline):
    run = pipeline(
        "wal",
        "CREATE TABLE t (id numeric(30, 10) PRIMARY KEY, f float8, b bool, at timestamptz, raw bytea)",
        "INSERT INTO t VALUES (12345678901234567890.0123456789, 'NaN', true,"
        " '2024-02-29 12:00:00.5+02', '\\x00')",
        target="sqlite",
    )
    run.sync()
    assert run.target.rows("t") == [
        ("12345678901234567890.0123456789", "NaN", 1, "2024-02-29 10:00:00.500000Z", b"\0")
    ]


@pytest.mark.parametrize(
    ("engine", "column", "good", "bad"),
    [
        ("postgres", "smallint", "1", "40000"),
        ("postgres", "bigint", "1", "'many'"),
        ("postgres", "numeric(5, 2)", "1.25", "1.255"),
        ("postgres", "real", "0.5", "0.1"),
        ("postgres", "varchar(3)", "'ééé'", "'abc '"),
        ("postgres", "text", "'a'", "'a' || char(0)"),
        ("postgres", "text NOT NULL", "'a'", "NULL"),
        ("postgres", "timestamp(0)", "'2024-01-01 10:00:00'", "'2024-01-01 10:00:00.5'"),
        ("postgres", "timestamp", "'2024-01-01T10:00'", "'2024-01-01 10:00:00+02:00'"),
        ("postgres", "inet", "'192.0.2.1'", "'nowhere'"),
        ("postgres", "jsonb", "'{}'", "'{'"),
        ("sqlite", "integer", "7", "'007'"),
        ("sqlite", "real", "7", "9007199254740993"),
    ],
)
def test_a_value_that_does_not_fit_is_named_and_waits(pipeline, engine, column, good, bad):
    rows = f"INSERT INTO t SELECT n, iif(n = 321, {bad}, {good}) FROM {series(1, 500)}"
    run = pipeline("trigger", "CREATE TABLE t (id integer PRIMARY KEY, v)", rows, target=engine)
    run.target(f"CREATE TABLE t (id int PRIMARY KEY, v {column})")
    assert 'table t: key id = 321: column "v"' in run.fails()
    assert run.target.rows("t") == []
    run.source(f"UPDATE t SET v = {good} WHERE id = 321")
    with run.daemon():
        wait_until(lambda: len(run.target.rows("t")) == 500, "the mended row")


def test_loading_goes_on_once_the_target_is_widened(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 'too long')")
    run.target("CREATE TABLE t (id int PRIMARY KEY, v varchar(3))")
    assert "cannot hold text that long" in run.fails()
    run.target("ALTER TABLE t ALTER v TYPE text")
    assert run.sync() == {}
    run.assert_equal()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("made", "complaint"),
    [
        ([TABLE, "INSERT INTO t VALUES (7, 'theirs')"], "already holds rows"),
        (["CREATE TABLE t (id int PRIMARY KEY)"], 'has no column "v"'),
        (["CREATE TABLE t (id int, v text)"], "has no primary key or unique index on (id)"),
    ],
)
def test_an_unfit_target_is_refused_untouched(pipeline, engine, made, complaint):
    run = pipeline("compare", TABLE, ROW, target=engine)
    run.target(*made)
    before = run.target.rows("t")
    assert complaint in run.run("check", status=1).stderr
    assert complaint in run.fails()
    assert run.target.rows("t") == before
    run.target("DROP TABLE t")
    run.sync()
    run.assert_equal()


def test_a_restored_state_folder_is_refused_by_a_sink_that_is_ahead(pipeline):
    run = pipeline("compare", TABLE, ROW)
    run.sync()
    shutil.copytree(run.folder / "state", run.folder / "backup")
    run.source("INSERT INTO t VALUES (2, 'b')")
    run.sync()
    shutil.rmtree(run.folder / "state")
    (run.folder / "backup").rename(run.folder / "state")
    run.source("DELETE FROM t", "INSERT INTO t VALUES (3, 'c'), (4, 'd')")
    for _ in range(2):  # Also once the folder has handed out the same numbers again.
        assert "was the folder restored?" in run.fails()
    assert run.target.rows("t") == [(1, "a"), (2, "b")]


def test_a_restored_target_catches_up(pipeline):
    run = pipeline("compare", TABLE, ROW)
    run.sync()
    (mark,) = run.target("SELECT epoch, seq FROM _tailrace_marks")
    run.source("UPDATE t SET id = 2")
    run.sync()
    run.target("DELETE FROM t", ROW, f"UPDATE _tailrace_marks SET (epoch, seq) = {mark}")
    run.sync()
    run.assert_equal()


def test_events_are_kept_until_every_sink_has_them(pipeline):
    run = pipeline("compare", TABLE, ROW)
    table = {"name": "t", "capture": "compare"}
    run.configure(table, top='retain = "0s"', more='[sinks.late]\nurl = "sqlite:later/late.db"')
    assert "later" in run.fails()
    assert len(run.run("tail").stdout.splitlines()) == 1
    (run.folder / "later").mkdir()
    run.sync()
    assert run.run("tail").stdout == ""
    assert "no longer retained" in run.run("tail", "--from", 0, status=1).stderr


def test_capture_pauses_at_max_size_and_goes_on(pipeline):
    rows = f"INSERT INTO t SELECT n, hex(randomblob(500)) FROM {series(1, 20000)}"
    run = pipeline("compare", TABLE, rows)
    run.configure({"name": "t", "capture": "compare"}, top='max_size = "1MB"')
    run.target(TABLE, "INSERT INTO t VALUES (0, 'in the way')")
    assert "the log is at max_size" in run.fails()
    with run.daemon():
        run.await_message("capture is paused")
        run.target("DELETE FROM t")
        run.await_equal()


def test_two_spellings_of_one_target_are_one_target(pipeline):
    run = pipeline("compare", TABLE, "CREATE TABLE u (id int PRIMARY KEY, v text)", target="postgres")
    run.configure(
        {"name": "t", "capture": "compare", "target": "one"},
        {"name": "u", "capture": "compare", "target": "public.one"},
    )
    assert "is also loaded from table t" in run.run("check", status=2).stderr


@pytest.mark.parametrize("capture", ["wal", "trigger"])
def test_starting_again_as_the_docs_say(pipeline, capture):
    run = pipeline(capture, TABLE, ROW)
    run.sync()
    run.run("teardown", "--yes")
    shutil.rmtree(run.folder / "state")
    run.target("DROP TABLE t", "DROP TABLE _tailrace_marks")
    assert run.configure({"name": "t", "capture": capture}).sync() == {"new": 1}
    run.assert_equal()


@pytest.mark.since(postgres=15)  # The matrix's build of version 14 has no ICU.
def test_a_large_value_is_written_to_postgres_only_if_it_differs(pipeline):
    table = "CREATE TABLE t (id int PRIMARY KEY, n int, a text {}, b bytea)"
    large = f"(SELECT string_agg(md5(n::text), '') FROM {series(1, 500)})"
    run = pipeline("wal", table.format(""), f"INSERT INTO t VALUES (1, 0, {large}, {large}::bytea)")
    folded = "CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    run.target(folded, table.format("COLLATE folded"))
    run.sync()
    toast = run.target.one("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 't'")

    def rewrites(assignment):
        stored = f"SELECT DISTINCT chunk_id FROM {toast}"
        before = set(run.target(stored))
        run.source(f"UPDATE t SET {assignment}")
        run.sync()
        assert run.target("SELECT md5(t::text) FROM t") == run.source("SELECT md5(t::text) FROM t")
        return len(set(run.target(stored)) - before)

    assert rewrites("n = 1") == 0
    assert rewrites("a = upper(a)") == 1
    assert rewrites("a = NULL, b = b || 'x'") == 1
