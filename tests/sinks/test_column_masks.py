"""An update assigns only its changed columns, unless the target's row may not be what the events left."""

import hashlib

import pytest

from tests.harness import SERVERS, series
from tools.process import wait_until
from tools.relay import Relay

TABLE = "CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int, body text)"
# Rows this wide get masks even in the smallest batch.
ROWS = f"INSERT INTO t SELECT n, 0, 0, 0, repeat('x', 3000) FROM {series(1, 5)}"


def noise(seed, size):
    return hashlib.shake_128(str(seed).encode()).hexdigest(size // 2)


def loaded(pipeline, *target_statements, sink="", target=None, **options):
    tailrace = pipeline("wal", TABLE, ROWS, target=target)
    tailrace.configure({"name": "t", "capture": "wal", **options}, sink=sink)
    if target_statements:
        tailrace.target(*target_statements)
    tailrace.sync()
    return tailrace


@pytest.mark.parametrize("load", ["upsert", "soft_delete"])
def test_large_values_are_sent_only_when_they_change(pipeline, load):
    size, columns = 50_000, "id, n, one, two"
    tailrace = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, n int, one text, two text)", load=load)
    tailrace.source(
        *(f"INSERT INTO t VALUES ({n}, 0, '{noise(n, size)}', '{noise(-n, size)}')" for n in range(1, 31))
    )
    tailrace.sync()
    tailrace.events()
    tailrace.source(
        "UPDATE t SET n = 1",
        "UPDATE t SET one = one || '!' WHERE id = 7",
        "UPDATE t SET two = two || '!' WHERE id = 8",
    )
    with Relay(tailrace.target.url, 0) as relay:
        tailrace.file.write_text(
            tailrace.file.read_text().replace(tailrace.target.url + '"', relay.url + '"')
        )
        assert tailrace.sync() == {"changed": 32}
        assert 2 * size < relay.bytes_to_server < 10 * size
    query = f"SELECT {columns} FROM t ORDER BY id"
    assert tailrace.target(query) == tailrace.source(query)
    one, two = noise(8, size), noise(-8, size)
    assert tailrace.changes()[-1] == ("changed", (8, 1, one, two), (8, 1, one, two + "!"))


@pytest.mark.parametrize("target", SERVERS)
def test_the_changes_of_a_key_add_up_and_a_missing_row_comes_back_whole(pipeline, target):
    tailrace = loaded(pipeline, target=target)
    tailrace.source("UPDATE t SET a = 1 WHERE id < 4", "UPDATE t SET b = NULL WHERE id = 2")
    tailrace.sync()
    tailrace.assert_equal()
    tailrace.target("DELETE FROM t WHERE id = 3")
    tailrace.source("UPDATE t SET c = 1 WHERE id IN (3, 4)")
    tailrace.sync()
    tailrace.assert_equal()


def test_a_hand_edit_outlasts_an_update_of_another_column_but_not_a_replay(pipeline):
    tailrace = loaded(pipeline)
    tailrace.target("UPDATE t SET b = 99 WHERE id = 1")
    tailrace.source("UPDATE t SET a = 1 WHERE id = 1")
    tailrace.sync()
    assert tailrace.target("SELECT a, b FROM t WHERE id = 1") == [(1, 99)]
    tailrace.run("replay", "--sink", "dst", "--from", 5, "--wait")
    tailrace.sync()
    tailrace.assert_equal()


@pytest.mark.parametrize("is_dropped", [False, True])
@pytest.mark.parametrize("target", ["postgres", "mariadb"])
def test_the_write_after_a_rejected_event_brings_what_that_had_changed(pipeline, target, is_dropped):
    tailrace = loaded(pipeline, sink='on_error = "quarantine"', target=target)
    tailrace.target("ALTER TABLE t ADD CHECK (a >= 0)")
    tailrace.source("UPDATE t SET a = -1, b = 1 WHERE id = 1")
    tailrace.sync()
    assert tailrace.target("SELECT a, b FROM t WHERE id = 1") == [(0, 0)]
    if is_dropped:
        tailrace.run("quarantine", "drop")
    tailrace.source("UPDATE t SET a = 1")
    tailrace.sync()
    tailrace.assert_equal()


def test_a_repair_lets_a_rejected_row_have_masks_again(pipeline):
    tailrace = loaded(pipeline, sink='on_error = "quarantine"')
    tailrace.target("ALTER TABLE t ADD CONSTRAINT positive CHECK (a >= 0)")
    tailrace.source("UPDATE t SET a = -1 WHERE id = 1")
    tailrace.sync()
    tailrace.run("quarantine", "drop")
    tailrace.target("ALTER TABLE t DROP CONSTRAINT positive")
    tailrace.run("verify", "--repair", status=None)
    tailrace.assert_equal()
    tailrace.target("UPDATE t SET b = 99 WHERE id = 1")
    tailrace.source("UPDATE t SET c = 1")
    tailrace.sync()
    assert tailrace.target("SELECT a, b, c FROM t WHERE id = 1") == [(-1, 99, 1)]


@pytest.mark.parametrize("is_found_by_a_backfill", [False, True])
def test_a_replaced_value_arrives_with_the_next_update_once_it_fits(pipeline, is_found_by_a_backfill):
    tailrace = loaded(pipeline, TABLE.replace("b int", "b smallint"), sink='unfit_values = "null"')
    tailrace.source("UPDATE t SET b = 100000 WHERE id = 1")
    tailrace.sync()
    if is_found_by_a_backfill:  # An earlier release has not noted the row.
        tailrace.target("DELETE FROM _tailrace_notes WHERE name LIKE 'stale/%'")
        tailrace.run("resync", "--all")
    assert tailrace.target.one("SELECT b FROM t WHERE id = 1") is None
    tailrace.target("ALTER TABLE t ALTER b TYPE int")
    tailrace.source("UPDATE t SET a = 1")
    tailrace.sync()
    tailrace.assert_equal()


def test_a_column_that_is_dropped_and_added_again_loses_its_old_values(pipeline):
    tailrace = loaded(pipeline)
    tailrace.source("ALTER TABLE t DROP b", "ALTER TABLE t ADD b int", "UPDATE t SET a = 1 WHERE id < 3")
    tailrace.sync()
    query = "SELECT id, a, b FROM t ORDER BY id"
    assert tailrace.target(query) == tailrace.source(query)


def test_an_update_brings_the_columns_outside_compare(pipeline):
    options = {"name": "t", "capture": "wal", "compare": ["a", "body"]}
    tailrace = loaded(pipeline, compare=options["compare"], remember="fingerprints")
    tailrace.source("UPDATE t SET b = 1")
    tailrace.sync()
    tailrace.configure(options).sync()
    tailrace.source("UPDATE t SET a = 1")
    tailrace.sync()
    tailrace.assert_equal()


@pytest.mark.parametrize("is_added_later", [False, True])
def test_a_trigger_that_rewrites_a_value_gets_the_value_of_the_source(pipeline, is_added_later):
    tailrace = loaded(pipeline)
    trigger = (
        "CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN NEW.b = NEW.b + 10; RETURN NEW; END'",
        "CREATE TRIGGER shift BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION shift()",
    )
    if not is_added_later:
        tailrace.target(*trigger)
    with tailrace.daemon():
        for a in (1, 2, 3):
            tailrace.source(f"UPDATE t SET a = {a}")
            wait_until(lambda a=a: tailrace.target("SELECT DISTINCT a FROM t") == [(a,)], "the update")
            if is_added_later and a == 1:
                tailrace.target(*trigger)
    assert tailrace.target("SELECT DISTINCT b FROM t") == [(10,)]


def test_a_row_that_waits_for_a_unique_value_keeps_all_its_changes(pipeline):
    """The transaction is so large that the two updates of row 1 come in different batches."""
    tailrace = loaded(pipeline)
    tailrace.source("UPDATE t SET a = id")
    tailrace.sync()
    tailrace.target("CREATE UNIQUE INDEX ON t (a)")
    tailrace.source(
        "BEGIN",
        "UPDATE t SET a = 2, b = 7 WHERE id = 1",
        f"INSERT INTO t SELECT n, n, 0, 0, repeat('y', 100000) FROM {series(10, 510)}",
        "UPDATE t SET a = 1 WHERE id = 2",
        "UPDATE t SET c = 8 WHERE id = 1",
        "COMMIT",
    )
    tailrace.sync()
    assert tailrace.target("SELECT a, b, c FROM t WHERE id < 3 ORDER BY id") == [(2, 7, 8), (1, 0, 0)]


def test_only_a_few_masks_of_a_table_keep_a_plan_in_the_server(pipeline):
    names = [f"c{number}" for number in range(40)]
    tailrace = pipeline(
        "wal",
        f"CREATE TABLE t (id int PRIMARY KEY, {' int, '.join(names)} int, body text)",
        "INSERT INTO t (id, body) VALUES (1, repeat('x', 3000))",
    )
    tailrace.sync()
    tailrace.target(
        "CREATE TABLE plans (n int)",
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN INSERT INTO plans SELECT count(*) FROM pg_prepared_statements; RETURN NULL; END'",
        "CREATE TRIGGER note AFTER UPDATE ON t EXECUTE FUNCTION note()",
    )
    with tailrace.daemon():
        for name in names:
            tailrace.source(f"UPDATE t SET {name} = 1")
            tailrace.await_equal()
    assert 0 < tailrace.target.one("SELECT max(n) FROM plans") <= 24


@pytest.mark.parametrize(("chosen", "expected"), [(None, "lz4"), ("pglz", "pglz")])
def test_large_values_are_compressed_with_lz4_unless_somebody_has_chosen(pipeline, chosen, expected):
    tailrace = pipeline("wal", TABLE, ROWS)
    if chosen:
        name = tailrace.target.one("SELECT current_database()")
        tailrace.target(f"ALTER DATABASE {name} SET default_toast_compression = {chosen}")
    tailrace.sync()
    assert tailrace.target("SELECT DISTINCT pg_column_compression(body) FROM t") == [(expected,)]


def test_a_target_of_an_earlier_release_gets_whole_rows_until_it_is_compared(pipeline):
    tailrace = loaded(pipeline)
    ((name, digits),) = tailrace.target("SELECT name, hex FROM _tailrace_notes WHERE name LIKE 'target/%'")
    # Field 16 says that the stale rows are known. It is the last one.
    assert digits.endswith("800101")
    tailrace.target(f"UPDATE _tailrace_notes SET hex = '{digits[:-1]}0' WHERE name = '{name}'")
    tailrace.target("UPDATE t SET b = 99")
    tailrace.source("UPDATE t SET a = 1")
    tailrace.sync()
    tailrace.assert_equal()
    tailrace.run("resync", "--all")
    tailrace.target("UPDATE t SET b = 99")
    tailrace.source("UPDATE t SET a = 2")
    tailrace.sync()
    assert tailrace.target("SELECT DISTINCT a, b FROM t") == [(2, 99)]
