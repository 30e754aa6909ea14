"""What is particular to PostgreSQL's log."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import Tailrace, series
from tools.postgres import Cluster
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
SLOT = "FROM pg_replication_slots WHERE database = current_database()"
LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"

# Each value with what an event shows for it.
BINARY_TYPES = {
    "bool": ("true", True),
    "smallint": ("-32768", -32768),
    "bigint": ("9223372036854775807", 2**63 - 1),
    "real": ("0.1", 0.1),
    "float8": ("'NaN'", "NaN"),
    "double precision": ("5e-324", 5e-324),
    "numeric": ("'-0.000000000000000000012300'", "-0.000000000000000000012300"),
    "numeric(30, 2)": ("1e27", "1" + "0" * 27 + ".00"),
    "numeric(3, -2)": ("12300", "12300"),
    "text": ("E'\\\\N\\t\"\\n😀'", '\\N\t"\n😀'),
    "char(3)": ("'é'", "é  "),
    "bytea": ("'\\x00ff'", "\\x00ff"),
    "date": ("'0001-02-29 BC'", "0001-02-29 BC"),
    "time": ("'24:00'", "24:00:00"),
    "timestamp": ("'-infinity'", "-infinity"),
    "timestamp(3)": ("'294276-12-31 23:59:59.999'", "294276-12-31T23:59:59.999000"),
    "timestamptz": ("'1969-12-31 23:59:59.999999+01'", "1969-12-31T22:59:59.999999Z"),
    "uuid": ("'00112233-4455-6677-8899-AABBCCDDEEFF'", "00112233-4455-6677-8899-aabbccddeeff"),
    "json": ("' {\"a\" : 1} '", ' {"a" : 1} '),
    "jsonb": ("'null'", "null"),
    "mood": ("'so-so'", "so-so"),
    "price": ("1.5", "1.50"),
}
TEXT_TYPES = {
    "interval": ("'-1 year 2 days -3 seconds'", "-1 years +2 days -00:00:03"),
    "int[]": ("'[0:1]={1,NULL}'", "[0:1]={1,NULL}"),
    "timestamptz[]": ("'{2020-01-01 00:00+01}'", '{"2019-12-31 23:00:00+00"}'),
    "inet": ("'192.0.2.1'", "192.0.2.1"),
    "bit(3)": ("'101'", "101"),
    "money": ("1234.5", "$1,234.50"),
    "timetz": ("'10:00+02'", "10:00:00+02"),
    "pair": ("'(,)'", "(,)"),
}


@pytest.mark.parametrize("types", [BINARY_TYPES, BINARY_TYPES | TEXT_TYPES], ids=["binary", "text"])
def test_every_type_is_the_same_by_scan_by_log_and_in_the_target(pipeline, database, types):
    if database("postgres").connection.server_version < 150000:  # It has no negative scales.
        types = {name: value for name, value in types.items() if name != "numeric(3, -2)"}
    values = ", ".join(written for written, _ in types.values())
    run = pipeline(
        "wal",
        "CREATE TYPE mood AS ENUM ('so-so')",
        "CREATE DOMAIN price AS numeric(6, 2)",
        "CREATE TYPE pair AS (a int, b int)",
        "CREATE TABLE t (id int PRIMARY KEY, " + ", ".join(f'"{name}" {name}' for name in types) + ")",
        f"INSERT INTO t VALUES (0, {values})",
        "INSERT INTO t (id) VALUES (-1)",
    )
    run.target("CREATE TYPE mood AS ENUM ('so-so')")
    run.sync()
    run.source("UPDATE t SET id = id", f"INSERT INTO t SELECT n, {values} FROM {series(1, 300)}")
    assert run.sync() == {"identical": 2, "new": 300}
    assert run.events()[-1]["after"] == {"id": 300} | {name: shown for name, (_, shown) in types.items()}
    assert run.target("SELECT t::text FROM t ORDER BY id") == run.source("SELECT t::text FROM t ORDER BY id")
    assert (
        run.target.one("SELECT pg_typeof(mood) || ' ' || pg_typeof(price) FROM t LIMIT 1") == "mood numeric"
    )


@pytest.mark.parametrize(
    ("kind", "first"),
    [
        ("date", "'0003-01-01 BC'::date + n"),
        ("timestamptz", "'0002-01-01 BC'::timestamptz + n * interval '7h 1us'"),
        ("real", "n / 7.0"),
        ("bytea", "sha224(n::text::bytea)"),
        ("inet", "'10.0.0.0'::inet + n"),
        ("char(9)", "n::text"),
    ],
)
def test_a_scan_resumes_after_keys_of_any_type(pipeline, kind, first):
    run = pipeline(
        "wal",
        f"CREATE TABLE t (k {kind} PRIMARY KEY)",
        f"INSERT INTO t SELECT {first} FROM {series(1, 1100)}",
    )
    assert run.sync() == {"new": 1100}
    run.source("DELETE FROM t")
    assert run.sync() == {"deleted": 1100}
    assert run.target.rows("t") == []


def test_transactions_come_whole_and_in_commit_order(pipeline, database):
    run = pipeline("wal", TABLE)
    run.sync()
    early, prepared = database(run.source.url), database(run.source.url)
    early("BEGIN", "INSERT INTO t VALUES (1, 'a')", "SAVEPOINT s", "INSERT INTO t VALUES (9, 'undone')")
    prepared("BEGIN", "INSERT INTO t VALUES (4, 'd')", "PREPARE TRANSACTION 'p'")
    run.source("INSERT INTO t VALUES (2, 'b')")
    assert run.sync() == {"new": 1}
    xid = early.one("SELECT pg_current_xact_id()::text")
    early("ROLLBACK TO s", "INSERT INTO t VALUES (3, 'c')", "COMMIT")
    prepared("COMMIT PREPARED 'p'")
    run.sync()
    events = run.events()
    assert [(event["key"]["id"], event["tx"] == xid) for event in events] == [
        (2, False),
        (1, True),
        (3, True),
        (4, False),
    ]
    assert events[1]["position"] == events[2]["position"] != events[3]["position"]


def test_run_once_sees_an_asynchronous_commit(pipeline):
    run = pipeline("wal", TABLE, "SET synchronous_commit = off")
    run.sync()
    for key in range(3):
        run.source(f"INSERT INTO t VALUES ({key})")
        assert run.sync() == {"new": 1}


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
@pytest.mark.parametrize("options", [{}, {"remember": "fingerprints"}, {"compare": ["n"]}], ids=str)
def test_an_unchanged_toast_value_is_filled_in(pipeline, options, identity):
    run = pipeline(
        "wal",
        "CREATE TABLE t (id int PRIMARY KEY, n int, body text)",
        f"ALTER TABLE t REPLICA IDENTITY {identity}",
        f"INSERT INTO t SELECT n, 0, {LARGE} FROM {series(1, 3)}",
        **options,
    )
    run.sync()
    run.source(
        "UPDATE t SET body = body || 'more' WHERE id = 1",
        "UPDATE t SET n = 1",
        "UPDATE t SET id = 8 WHERE id = 2",
        "UPDATE t SET id = 9 WHERE id = 8",
        "DELETE FROM t WHERE id = 3",
    )
    run.sync()
    run.assert_equal()


def test_a_toasted_key_is_not_lost(pipeline):
    run = pipeline(
        "wal",
        "CREATE TABLE t (k text PRIMARY KEY, n int)",
        "ALTER TABLE t ALTER k SET STORAGE EXTERNAL",
        f"INSERT INTO t VALUES (left({LARGE}, 2400), 0)",
    )
    run.sync()
    run.source("UPDATE t SET n = 1")
    assert run.sync() == {"changed": 1}
    run.assert_equal()


@pytest.mark.parametrize("capture", ["wal", "compare"])
def test_a_key_that_is_only_spelt_anew_keeps_its_row(pipeline, capture):
    run = pipeline(
        capture, "CREATE TABLE t (k numeric PRIMARY KEY)", "INSERT INTO t VALUES (1.0)", source="postgres"
    )
    run.sync()
    run.source("UPDATE t SET k = 1.00")
    assert run.sync() == {"new": 1, "deleted": 1}
    assert run.target("SELECT k::text FROM t") == [("1.00",)]


def test_a_truncate_deletes_every_row_in_its_place(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    run.sync()
    run.events()
    run.source(
        "BEGIN", "INSERT INTO t VALUES (3, 'c')", "TRUNCATE t", "INSERT INTO t VALUES (1, 'a')", "COMMIT"
    )
    run.sync()
    assert [(event["label"], event["key"]["id"]) for event in run.events()] == [
        ("new", 3),
        ("deleted", 1),
        ("deleted", 2),
        ("deleted", 3),
        ("new", 1),
    ]
    run.assert_equal()


def test_partitions_count_as_their_table(pipeline):
    run = pipeline(
        "wal",
        TABLE + " PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE high (v text, id int NOT NULL)",
        "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c')",
        name="*",
    )
    assert run.sync() == {"new": 3}
    for statement, counts in [
        ("UPDATE t SET id = 12 WHERE id = 2", {"deleted": 1, "new": 1}),
        ("CREATE TABLE empty PARTITION OF t FOR VALUES FROM (20) TO (30)", {}),
        ("TRUNCATE low", {"identical": 2, "deleted": 1}),
        (
            "CREATE TABLE more AS SELECT 31 AS id, 'd' AS v; ALTER TABLE more ALTER id SET NOT NULL;"
            "ALTER TABLE t ATTACH PARTITION more FOR VALUES FROM (30) TO (40)",
            {"identical": 2, "new": 1},
        ),
        ("DROP TABLE high", {"identical": 1, "deleted": 2}),
    ]:
        run.source(statement)
        assert run.sync() == counts, statement
        run.assert_equal()


def test_a_rewrite_that_the_log_does_not_show_is_scanned(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 'a')")
    run.sync()
    run.source("ALTER TABLE t ALTER v TYPE text USING upper(v)")
    assert run.sync() == {"changed": 1}


def test_a_table_added_under_an_open_writer_misses_nothing(pipeline, database):
    run = pipeline("wal", TABLE, "CREATE TABLE u (id int PRIMARY KEY)")
    run.sync()
    writer = database(run.source.url)
    writer("BEGIN", "INSERT INTO u VALUES (1)")
    with run.configure({"name": "*", "capture": "wal"}).daemon():
        run.await_message("waits for the open transaction")
        run.source("INSERT INTO t VALUES (1, 'goes on')")
        run.await_equal("t")
        writer("COMMIT")
        run.await_equal("u")


@pytest.mark.parametrize("loss", ["slot", "publication", "position"])
def test_a_gap_in_the_log_is_mended_by_a_scan(pipeline, loss):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    run.sync()
    wait_until(lambda: not run.source.one(f"SELECT active {SLOT}"), "the slot to be free")
    name = run.source.one(f"SELECT slot_name {SLOT}")
    run.source(
        "DELETE FROM t WHERE id = 1",
        {
            "slot": f"SELECT pg_drop_replication_slot('{name}')",
            "publication": f"DROP PUBLICATION {name}",
            "position": f"SELECT pg_replication_slot_advance('{name}', pg_current_wal_lsn())",
        }[loss],
    )
    run.events()
    assert run.heal() == 1
    assert run.changes() == [("deleted", (1, "a"), None)]


def test_the_log_is_released_while_tables_are_quiet_or_a_sink_is_down(pipeline, database):
    run = pipeline("wal", TABLE)
    run.configure({"name": "t", "capture": "wal"}, more='[sinks.down]\nurl = "sqlite:no/such/folder.db"')
    with run.daemon():
        run.await_message("capturing")
        for writer, statement in (
            (run.source, "INSERT INTO t VALUES (1)"),
            (database("postgres"), "CREATE TABLE other ()"),
        ):
            writer(statement)
            released = f"SELECT confirmed_flush_lsn >= '{writer.one('SELECT pg_current_wal_lsn()')}' {SLOT}"
            wait_until(lambda query=released: run.source.one(query), "the slot to move on")
        run.await_equal()


@pytest.mark.parametrize(
    ("statements", "options", "complaint"),
    [
        (["CREATE TABLE t (id int NOT NULL UNIQUE, v text)"], {}, "REPLICA IDENTITY FULL"),
        ([TABLE, "ALTER TABLE t REPLICA IDENTITY NOTHING"], {}, "REPLICA IDENTITY FULL"),
        (["CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text)"], {}, "its key is deferrable"),
        ([TABLE], {"key": ["v"]}, "nothing keeps the key (v) unique"),
        ([TABLE, "ALTER TABLE t SET UNLOGGED"], {}, "SET LOGGED"),
    ],
)
def test_an_unfit_table_is_refused_and_never_published(pipeline, statements, options, complaint):
    run = pipeline("wal", *statements, "INSERT INTO t VALUES (1, 'a')", **options)
    assert complaint in run.run("check", status=1).stderr
    assert complaint in run.fails()
    assert run.source.one("SELECT count(*) FROM pg_publication_rel") == 0


def test_each_missing_privilege_is_named_with_the_sql_that_grants_it(pipeline, cluster, database):
    run = pipeline(
        "wal",
        "CREATE ROLE shop",
        "CREATE ROLE cdc LOGIN",
        TABLE,
        "ALTER TABLE t OWNER TO shop",
        "INSERT INTO t VALUES (1)",
    )
    admins = {"source": run.source, "sink": run.target}
    run.file.write_text(run.file.read_text().replace("admin@", "cdc@"))
    for _ in range(2):
        lines = run.run("check", status=1).stderr.splitlines()
        for problem, hint in zip(lines[::2], lines[1::2], strict=True):
            admins[problem.split()[0]](hint.removeprefix("  hint: ").split("; or ")[0])
    run.run("check")
    assert run.sync() == {"new": 1}


def test_a_server_without_logical_decoding_is_named(database, tmp_path):
    with Cluster(wal_level="replica") as plain:
        run = Tailrace(tmp_path, database(plain.create_database()), database("sqlite"))
        run.source(TABLE)
        assert (
            "ALTER SYSTEM SET wal_level = logical" in run.configure({"name": "t", "capture": "wal"}).fails()
        )


def test_a_commit_that_is_logged_but_not_visible_is_not_undone_by_a_scan(database, tmp_path):
    # Only the writer waits for a standby, which never comes.
    with Cluster(synchronous_standby_names="absent", synchronous_commit="local") as waiting:
        run = Tailrace(tmp_path, database(waiting.create_database()), database("sqlite"))
        run.source(TABLE, "INSERT INTO t VALUES (1, 'old')")
        run.configure({"name": "t", "capture": "wal"}).sync()
        writer = database(run.source.url)
        pid = writer.one("SELECT pg_backend_pid()")
        with ThreadPoolExecutor() as pool:
            commit = pool.submit(writer, "SET synchronous_commit = on", "UPDATE t SET v = 'new'")
            try:
                wait_until(lambda: run.sync() == {"changed": 1}, "the commit to be logged")
                with run.configure({"name": "t", "capture": "wal", "remember": "fingerprints"}).daemon():
                    run.await_message("waits for the open transaction")
            finally:
                run.source(f"SELECT pg_cancel_backend({pid})")
            commit.result()
        assert run.sync() == {"identical": 1}
        assert run.target.rows("t") == [(1, "new")]


def test_a_value_that_was_read_again_is_not_trusted_later(pipeline):
    run = pipeline(
        "wal",
        "CREATE TABLE t (id int PRIMARY KEY, n int, body text)",
        f"INSERT INTO t SELECT n, 0, {LARGE} || n FROM {series(1, 2)}",
        remember="fingerprints",
    )
    run.sync()
    run.source(
        "UPDATE t SET n = 1 WHERE id = 1",
        "UPDATE t SET id = 3 WHERE id = 1",
        "UPDATE t SET id = 1 WHERE id = 2",
    )
    run.configure({"name": "t", "capture": "wal"}).sync()
    run.source("UPDATE t SET n = 2")
    run.sync()
    run.assert_equal()


def test_a_partition_that_came_and_went_leaves_no_rows(pipeline):
    run = pipeline("wal", TABLE + " PARTITION BY RANGE (id)")
    run.sync()
    run.source(
        "CREATE TABLE brief PARTITION OF t FOR VALUES FROM (0) TO (10)",
        "INSERT INTO t VALUES (1, 'a')",
        "DROP TABLE brief",
    )
    run.sync()
    assert run.target.rows("t") == []


def test_a_renamed_enum_label_is_scanned(pipeline):
    run = pipeline(
        "wal",
        "CREATE TYPE mood AS ENUM ('glad')",
        "CREATE TABLE t (id int PRIMARY KEY, m mood)",
        "INSERT INTO t VALUES (1, 'glad')",
    )
    run.sync()
    run.source("ALTER TYPE mood ADD VALUE 'sad'")
    assert run.sync() == {}
    run.source("ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'")
    assert run.sync() == {"changed": 1}
    run.assert_equal()


def test_a_run_does_not_wait_for_the_server_to_flush_its_log(database, tmp_path):
    with Cluster(synchronous_commit="off", checkpoint_timeout="1d") as lazy:
        run = Tailrace(tmp_path, database(lazy.create_database()), database("sqlite"))
        run.source(TABLE, "SELECT pg_create_logical_replication_slot('other', 'test_decoding')")
        run.configure({"name": "t", "capture": "wal"}).sync()
        writer = run.source.one("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
        os.kill(writer, signal.SIGSTOP)
        try:
            run.source("INSERT INTO t VALUES (1, 'not flushed')")
            assert run.sync() == {"new": 1}
        finally:
            os.kill(writer, signal.SIGCONT)
        logged = [
            line
            for (line,) in run.source("SELECT data FROM pg_logical_slot_get_changes('other', NULL, NULL)")
        ]
        assert [line.split(":")[0] for line in logged if ":" in line] == ["table public.t"]


def test_a_server_that_would_wait_for_us_is_refused(database, tmp_path):
    with Cluster(synchronous_standby_names="*", synchronous_commit="local") as waiting:
        run = Tailrace(tmp_path, database(waiting.create_database()), database("sqlite"))
        run.source(TABLE)
        assert "synchronous standby" in run.configure({"name": "t", "capture": "wal"}).fails()


def test_a_renamed_pipeline_leaves_no_slot_behind(pipeline):
    run = pipeline("wal", TABLE, sinks=[])
    run.sync()
    run.configure({"name": "t", "capture": "wal", "sinks": []}, top='name = "renamed"').sync()
    assert "renamed" in run.source.one(f"SELECT slot_name {SLOT}")
