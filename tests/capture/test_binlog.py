"""What sessions can put into the binary log: transactions of every kind, partial rows, and statements."""

import datetime
import time

import pytest

from tests.harness import repeating, series
from tools.mysql import FLAVOURS

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"


@pytest.fixture(params=FLAVOURS)
def flavour(request):
    return request.param


@pytest.fixture
def following(pipeline, flavour):
    """A pipeline whose first load is done."""

    def make(*statements, **options):
        run = pipeline("binlog", *statements, source=flavour, **options)
        run.sync()
        run.events()
        return run

    return make


def logged(run):
    """Runs once, and returns the new events as (label, key, v). None of them may come from a scan."""
    run.sync()
    events = run.events()
    assert [event for event in events if event["scan"]] == []
    return [(event["label"], event["key"]["id"], (event["after"] or {}).get("v")) for event in events]


def test_transactions_come_whole_and_in_commit_order(following, database):
    run = following(TABLE)
    early = database(run.source.url)
    early("BEGIN", "INSERT INTO t VALUES (1, 'a')", "SAVEPOINT s", "INSERT INTO t VALUES (9, 'undone')")
    run.source("INSERT INTO t VALUES (2, 'b')")
    early("ROLLBACK TO s", "INSERT INTO t VALUES (3, 'c')", "COMMIT")
    run.sync()
    events = run.events()
    assert [event["key"]["id"] for event in events] == [2, 1, 3]
    assert events[0]["tx"] != events[1]["tx"] == events[2]["tx"]
    file, offset = events[1]["position"].split(":")
    (first,) = run.source(f"SHOW BINLOG EVENTS IN '{file}' FROM {offset} LIMIT 1")
    assert first[2] == "Gtid"
    assert events[1]["tx"] in first[5]
    assert abs(datetime.datetime.fromisoformat(events[1]["time"]).timestamp() - time.time()) < 600


def test_rows_that_are_logged_and_then_rolled_back_do_not_count(following):
    # A write to a table without transactions makes the server keep them in the log.
    run = following(TABLE, "CREATE TABLE plain (n int) ENGINE = MyISAM")
    run.source(
        "BEGIN",
        "INSERT INTO plain VALUES (1)",
        "INSERT INTO t VALUES (1, 'kept')",
        "SAVEPOINT `A b`",
        "INSERT INTO t VALUES (2, 'undone')",
        "ROLLBACK TO `a B`",
        "INSERT INTO t VALUES (3, 'kept')",
        "COMMIT",
        "BEGIN",
        "INSERT INTO plain VALUES (1)",
        "INSERT INTO t VALUES (4, 'undone')",
        "ROLLBACK",
    )
    assert logged(run) == [("new", 1, "kept"), ("new", 3, "kept")]


# With GTIDs, MySQL allows no transaction that would keep such rows in its log.
@pytest.mark.parametrize("flavour", ["mariadb"])
def test_a_rollback_past_what_was_spooled_is_left_to_a_scan(following):
    run = following(TABLE, "CREATE TABLE plain (n int) ENGINE = MyISAM")
    run.source(
        "INSERT INTO t VALUES (0, 'earlier')",
        "BEGIN",
        "INSERT INTO plain VALUES (1)",
        "INSERT INTO t VALUES (1, 'kept')",
        "SAVEPOINT s",
        f"INSERT INTO t SELECT n, repeat('x', 1000) FROM {series(2, 20_000)}",
        "ROLLBACK TO s",
        "COMMIT",
    )
    run.sync()
    assert [(event["key"]["id"], event["scan"]) for event in run.events()] == [(0, False), (1, True)]
    run.assert_equal()


def test_a_table_without_transactions_and_a_partitioned_one(following):
    run = following(
        TABLE + " ENGINE = MyISAM",
        "CREATE TABLE u (id int PRIMARY KEY, v text) PARTITION BY HASH (id) PARTITIONS 2",
    )
    run.configure({"name": "*", "capture": "binlog"}).sync()
    run.source(
        "BEGIN",
        "INSERT INTO t VALUES (1, 'a')",
        "ROLLBACK",
        "INSERT INTO u VALUES (2, 'b')",
        "UPDATE u SET id = 3",
    )
    assert logged(run) == [("new", 1, "a"), ("new", 2, "b"), ("deleted", 2, None), ("new", 3, "b")]


def test_prepared_rows_wait_for_their_commit_across_restarts(following, database):
    run = following(TABLE)
    sessions = {}
    for key, name in enumerate(["'a'", "'a', 'b'", "x'00ff', 'b', 7"]):
        sessions[name] = database(run.source.url)
        sessions[name](
            f"XA START {name}", f"INSERT INTO t VALUES ({key}, 'xa')", f"XA END {name}", f"XA PREPARE {name}"
        )
    run.source(
        "XA START 'c'", "INSERT INTO t VALUES (3, 'one phase')", "XA END 'c'", "XA COMMIT 'c' ONE PHASE"
    )
    assert logged(run) == [("new", 3, "one phase")]
    for name, outcome in zip(reversed(sessions), ["COMMIT", "ROLLBACK", "COMMIT"], strict=True):
        sessions[name](f"XA {outcome} {name}")
    assert logged(run) == [("new", 2, "xa"), ("new", 0, "xa")]


@pytest.mark.parametrize(("rows", "before_capture"), [(1, True), (5000, False), (12_000, False)])
def test_prepared_rows_that_are_not_held_are_found_by_a_scan(
    pipeline, database, flavour, rows, before_capture
):
    run = pipeline("binlog", TABLE, source=flavour)
    if not before_capture:
        run.sync()
    session = database(run.source.url)
    insert = f"INSERT INTO t SELECT n, repeat('x', 1000) FROM {series(1, rows)}"
    session("XA START 'x'", insert, "XA END 'x'", "XA PREPARE 'x'")
    try:
        assert run.sync() == {}
    finally:
        session("XA COMMIT 'x'")
    assert run.sync() == {"new": rows}
    run.assert_equal()


def test_a_scan_ends_beside_a_stream_of_prepared_transactions(pipeline, database, flavour):
    run = pipeline("binlog", TABLE, f"INSERT INTO t SELECT n, '0' FROM {series(1, 120_000)}", source=flavour)
    session = database(run.source.url)

    def write(number):
        session("XA START 'x'", f"UPDATE t SET v = {number} WHERE id = 1", "XA END 'x'", "XA PREPARE 'x'")
        session("XA COMMIT 'x'" if number % 2 else "XA ROLLBACK 'x'")

    with repeating(write), run.daemon():
        run.await_message("first load read, 120000 rows")
    run.sync()
    run.assert_equal()


def test_a_session_that_holds_a_gtid_holds_up_nothing(following, database, flavour):
    run = following(
        "CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 7)", "CREATE TABLE u (id int PRIMARY KEY)"
    )
    claim = {
        "mysql": "SET gtid_next = '00112233-4455-6677-8899-aabbccddeeff:1'",
        "mariadb": "SET gtid_domain_id = 9",
    }
    database(run.source.url)(claim[flavour], "BEGIN")
    run.source("SET binlog_row_image = MINIMAL", "INSERT INTO t (id) VALUES (1)", "INSERT INTO u VALUES (2)")
    assert run.configure({"name": "*", "capture": "binlog"}).sync() == {"new": 2}


def test_rows_that_cannot_be_read_again_are_explained_and_scanned_for(following):
    run = following("CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 7)")
    run.configure({"name": "t", "capture": "binlog"}, source="max_connections = 2")
    run.source("SET binlog_row_image = MINIMAL", "INSERT INTO t (id) VALUES (1)")
    assert "the rest cannot be read: max_connections" in run.run("run", "--once").stderr
    run.assert_equal()


def test_compressed_rows_and_statements(following, flavour):
    run = following(TABLE)
    switch = {"mysql": "SESSION binlog_transaction_compression", "mariadb": "GLOBAL log_bin_compress"}[
        flavour
    ]
    run.source(f"SET {switch} = ON")
    try:
        run.source(
            f"INSERT INTO t SELECT n, repeat('a', 400) FROM {series(1, 30_000)}",
            "UPDATE t SET v = repeat('b', 60000) WHERE id = 1",
            "DELETE FROM t WHERE id = 2",
            f"TRUNCATE /* {'long ' * 100} */ t",
        )
    finally:
        run.source(f"SET {switch} = OFF")
    assert logged(run) == [
        *(("new", n, "a" * 400) for n in range(1, 30_001)),
        ("changed", 1, "b" * 60000),
        *(("deleted", n, None) for n in (2, 1, *range(3, 30_001))),
    ]


@pytest.mark.parametrize("image", ["MINIMAL", "NOBLOB"])
@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_session_that_logs_only_some_columns(following, image, remember):
    run = following(
        "CREATE TABLE t (id int PRIMARY KEY, v text, n int DEFAULT 7)",
        "INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)",
        remember=remember,
    )
    run.source(
        f"SET binlog_row_image = {image}",
        "UPDATE t SET n = 10 WHERE id = 1",
        "UPDATE t SET id = 20 WHERE id = 2",
        "DELETE FROM t WHERE id = 3",
        "INSERT INTO t (id) VALUES (4)",
    )
    assert logged(run) == [
        ("changed", 1, "a"),
        ("deleted", 2, None),
        ("new", 20, "b"),
        ("deleted", 3, None),
        ("new", 4, None),
    ]
    run.assert_equal()


@pytest.mark.parametrize("image", ["MINIMAL", "NOBLOB"])
def test_columns_that_change_without_being_named(following, image):
    run = following(
        "CREATE TABLE t (id int PRIMARY KEY, a int, b int DEFAULT 6, v text)",
        "INSERT INTO t VALUES (1, 1, 1, 'old'), (2, 2, 2, 'old')",
    )
    run.source(f"SET binlog_row_image = {image}", "REPLACE INTO t (id, a) VALUES (1, 9)")
    run.source("CREATE TRIGGER bump BEFORE UPDATE ON t FOR EACH ROW SET NEW.b = OLD.b + 1")
    run.source("INSERT INTO t (id) VALUES (2) ON DUPLICATE KEY UPDATE a = 7")
    run.sync()
    assert run.target.rows("t") == [(1, 9, 6, None), (2, 7, 3, "old")]


def test_a_key_that_the_log_leaves_out_is_found_by_a_scan(following):
    run = following(
        "CREATE TABLE t (id int PRIMARY KEY DEFAULT 9, code int NOT NULL UNIQUE DEFAULT 9)",
        "INSERT INTO t VALUES (1, 1), (2, 2)",
        key=["code"],
    )
    run.source("SET binlog_row_image = MINIMAL", "DELETE FROM t WHERE id = 1", "INSERT INTO t () VALUES ()")
    assert "binlog_row_image = FULL left the key out" in run.run("run", "--once").stderr
    run.assert_equal()


def test_edits_of_json_are_read_again(following, flavour):
    run = following(
        "CREATE TABLE t (id int PRIMARY KEY, other json, v json)",
        """INSERT INTO t VALUES (1, '[1]', '{"a": "some long text", "b": 1}')""",
    )
    run.source(*(["SET binlog_row_value_options = PARTIAL_JSON"] if flavour == "mysql" else []))
    run.source("UPDATE t SET v = JSON_SET(v, '$.b', 2)")
    assert logged(run) == [("changed", 1, '{"a": "some long text", "b": 2}')]
    run.source("SET binlog_row_image = MINIMAL", "UPDATE t SET v = JSON_REMOVE(v, '$.b')")
    assert logged(run) == [("changed", 1, '{"a": "some long text"}')]
    run.assert_equal()


def test_the_settings_of_a_writer_change_nothing(following, flavour):
    run = following("CREATE TABLE t (id int PRIMARY KEY, v char(5))")
    own = {
        "mysql": "binlog_rows_query_log_events = 1, explicit_defaults_for_timestamp = 0",
        "mariadb": "skip_replication = 1, server_id = 5, gtid_domain_id = 3, binlog_annotate_row_events = 0",
    }
    run.source(
        f"SET sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH', unique_checks = 0, "
        f"foreign_key_checks = 0, {own[flavour]}",
        "SET character_set_client = latin1",
        "INSERT INTO \"t\" VALUES (1, 'a'), (2, 'b')",
        'TRUNCATE "t"',
    )
    assert logged(run) == [("new", 1, "a"), ("new", 2, "b"), ("deleted", 1, None), ("deleted", 2, None)]


def test_a_session_that_logs_statements_has_the_tables_scanned(following):
    run = following(
        TABLE,
        f"INSERT INTO t SELECT n, 'a' FROM {series(1, 1500)}",
        "CREATE TABLE u (n int)",
        "CREATE TRIGGER hidden AFTER INSERT ON u FOR EACH ROW DELETE FROM t WHERE id > NEW.n",
    )
    run.source("SET binlog_format = STATEMENT", "SET @n = 1", "INSERT INTO u VALUES (@n) /* a-secret */")
    said = run.fails()
    assert "binlog_format = ROW" in said
    assert "a-secret" not in said
    assert "found 1499 of 1500 rows gone" in said  # The statement does not say which rows it has deleted.
    run.run("resync", "--table", "t", "--allow-deletes")
    assert run.target.rows("t") == [(1, "a")]


def test_truncating_a_temporary_table_of_the_same_name_deletes_nothing(following):
    run = following(TABLE, "INSERT INTO t VALUES (1, 'a')")
    run.source(
        "SET binlog_format = STATEMENT",
        "CREATE TEMPORARY TABLE t (n int)",
        "TRUNCATE t",
        "DROP TEMPORARY TABLE t",
    )
    assert logged(run) == []
    run.assert_equal()


def test_rows_with_and_without_column_names_alternate(following):
    run = following(TABLE)
    run.source(
        "SET GLOBAL binlog_row_metadata = MINIMAL",
        "INSERT INTO t VALUES (1, 'a')",
        "SET GLOBAL binlog_row_metadata = FULL",
        "UPDATE t SET v = 'b'",
    )
    assert logged(run) == [("new", 1, "a"), ("changed", 1, "b")]


@pytest.mark.parametrize("is_logged", [0, 1])
def test_columns_that_were_in_another_order_land_where_they_belong(following, is_logged):
    run = following("CREATE TABLE t (id int PRIMARY KEY, a int, b int)")

    def alter(clause):
        run.source(f"SET sql_log_bin = {is_logged}", f"ALTER TABLE t {clause}", "SET sql_log_bin = 1")

    alter("MODIFY a int AFTER b")
    run.source("INSERT INTO t (id, a, b) VALUES (1, 10, 20)")
    alter("MODIFY b int AFTER a")
    run.sync()
    assert run.changes() == [("new", None, (1, 10, 20))]


def test_a_type_that_was_another_for_a_while_garbles_no_value(following):
    run = following("CREATE TABLE t (id int PRIMARY KEY, v varchar(9), n tinyint)")
    run.source(
        "ALTER TABLE t MODIFY v varchar(9) CHARACTER SET latin1, MODIFY n tinyint unsigned",
        "INSERT INTO t VALUES (1, 'é', 200)",
        "UPDATE t SET n = 100",
        "ALTER TABLE t MODIFY v varchar(9), MODIFY n tinyint",
    )
    run.sync()
    assert run.changes() == [("new", None, (1, "é", 200)), ("changed", (1, "é", 200), (1, "é", 100))]
    run.assert_equal()


@pytest.mark.parametrize(
    "statements",
    [
        ["ALTER TABLE t TRUNCATE PARTITION low"],
        ["CREATE TABLE u (id int PRIMARY KEY, v text)", "ALTER TABLE t EXCHANGE PARTITION low WITH TABLE u"],
        [
            "CREATE TABLE u LIKE t",
            "INSERT INTO u SELECT * FROM t WHERE id > 1",
            "RENAME TABLE t TO old, u TO t",
        ],
        ["DROP TABLE t", TABLE, "INSERT INTO t VALUES (20, 'b')"],
    ],
    ids=["truncate partition", "exchange", "swap", "drop"],
)
def test_statements_that_change_rows_without_logging_them(following, statements):
    parts = "PARTITION BY LIST (id) (PARTITION low VALUES IN (1, 2), PARTITION high VALUES IN (20))"
    run = following(f"{TABLE} {parts}", "INSERT INTO t VALUES (1, 'a'), (20, 'b')")
    run.source(*statements)
    run.sync()
    assert run.changes() == [("deleted", (1, "a"), None)]
    run.source("INSERT INTO t VALUES (2, 'c')")
    assert logged(run) == [("new", 2, "c")]


def test_statements_that_change_no_row_cause_no_scan(following):
    run = following(TABLE, "INSERT INTO t VALUES (1, 'a')")
    run.source(
        "ALTER TABLE t ADD INDEX i (v(3), id), ALGORITHM = INPLACE",
        "DROP INDEX i ON t",
        "CREATE TABLE IF NOT EXISTS t (n int)",
        "CREATE TABLE u AS SELECT * FROM t",
        "ALTER TABLE u ADD t int",
        "TRUNCATE u",
        "DROP TABLE u",
        "ANALYZE TABLE t",
        "OPTIMIZE TABLE t",
        "FLUSH PRIVILEGES",
        "CREATE PROCEDURE p() DELETE FROM t",
        "UPDATE t SET v = 'b'",
    )
    assert run.sync() == {"changed": 1}


def test_a_new_column_arrives_while_the_daemon_runs(following):
    run = following(TABLE, "INSERT INTO t VALUES (0, NULL)", "CREATE TABLE u (id int PRIMARY KEY)")
    run.configure({"name": "*", "capture": "binlog"})
    with run.daemon():
        run.await_equal("u")
        run.source(
            "ALTER TABLE t ADD extra int", "INSERT INTO t VALUES (1, 'a', 0)", "INSERT INTO u VALUES (1)"
        )
        run.await_equal()
        run.await_equal("u")
    assert 'column "extra" is new' in run.log.read_text()


def test_a_table_that_joins_gets_none_of_its_past_from_the_log(following):
    run = following(TABLE, "CREATE TABLE u (id int PRIMARY KEY, v text)")
    run.source("INSERT INTO u VALUES (1, 'old')", "UPDATE u SET v = 'new'", "INSERT INTO t VALUES (2, 'a')")
    run.configure({"name": "*", "capture": "binlog"}).sync()
    assert run.changes() == [("new", None, (2, "a")), ("new", None, (1, "new"))]

    run.source("UPDATE u SET v = 'missed'")
    run.configure({"name": "t", "capture": "binlog"}).sync()
    run.configure({"name": "*", "capture": "binlog"}).sync()
    run.assert_equal("u")
