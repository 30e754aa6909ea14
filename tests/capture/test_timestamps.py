"""capture = "timestamp". Unless a test is about it, there is no sweep that could cover for a poll."""

import datetime
import time

import pytest

from tests.harness import ENGINES, SERVERS, series
from tests.tracking import SQLITE_NOW, add_log, add_stamp
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text)"
ROWS = "INSERT INTO t (id, name) VALUES (1, 'a'), (2, 'b')"
POLLS_ONLY = {"timestamp_column": "stamp", "overlap": "0s", "sweep_every": "never"}

every_engine = pytest.mark.parametrize("engine", ENGINES)


@pytest.fixture
def stamped(pipeline):
    """A table whose stamps the server makes."""

    def make(engine, **options):
        run = pipeline("timestamp", TABLE, ROWS, source=engine)
        entry = {"name": "t", "capture": "timestamp"} | add_stamp(run.source, "t")
        return run.configure(entry | POLLS_ONLY | options)

    return make


@pytest.fixture
def by_hand(pipeline):
    """A table whose rows 1, 2, ... have the given stamps."""

    def make(engine, kind, *stamps, **options):
        create = f"CREATE TABLE t (id int PRIMARY KEY, name text, stamp {kind})"
        rows = [f"INSERT INTO t VALUES ({id}, 'a', {stamp})" for id, stamp in enumerate(stamps, start=1)]
        return pipeline("timestamp", create, *rows, source=engine, exclude="stamp", **POLLS_ONLY | options)

    return make


def moments(engine):
    return "timestamp" if engine == "postgres" else "datetime"


def loaded(run):
    run.sync()
    run.events()
    return run


def settle(run):
    """Polls until all stamps are final, and so no row is read any more."""
    wait_until(lambda: run.sync() == {}, "the stamps to be final")


def outlast_overlap(poll):
    """Polls until the clock alone would have made final what the first poll saw. Its tick is a second."""
    poll()
    due = time.time() + 1.2
    wait_until(lambda: time.time() > due, "the overlap to pass")
    poll()


@pytest.mark.parametrize("engine", SERVERS)
def test_a_commit_later_than_the_overlap_is_found(stamped, database, engine):
    run = loaded(stamped(engine))
    late = database(run.source.url)
    late("BEGIN", "UPDATE t SET name = 'late' WHERE id = 1")
    run.source("UPDATE t SET name = 'prompt' WHERE id = 2")
    for _ in range(2):  # The first value that waits is that of the load.
        outlast_overlap(run.sync)
    late("COMMIT")
    run.sync()
    assert run.changes() == [("changed", (2, "b"), (2, "prompt")), ("changed", (1, "a"), (1, "late"))]
    settle(run)


def test_a_transaction_is_waited_for_before_it_writes_and_while_it_is_prepared(stamped, database):
    run = loaded(stamped("postgres"))
    settle(run)
    late = database(run.source.url)
    late("BEGIN", "SELECT now()")
    run.source("UPDATE t SET name = 'prompt' WHERE id = 2")
    outlast_overlap(run.sync)
    late("UPDATE t SET name = 'late' WHERE id = 1", "PREPARE TRANSACTION 'late'")
    run.sync()
    late("COMMIT PREPARED 'late'")
    run.sync()
    assert run.changes() == [("changed", (2, "b"), (2, "prompt")), ("changed", (1, "a"), (1, "late"))]


def test_a_sqlite_writer_is_waited_for_across_a_restart(by_hand):
    run = by_hand("sqlite", "text", "'2020-01-01 00:00:00'", every="20ms")
    settle(run)
    run.events()
    with run.daemon():
        run.await_message("capturing")
        run.source("INSERT INTO t VALUES (2, 'prompt', '2020-01-01 00:00:09')")
        run.source("BEGIN", "INSERT INTO t VALUES (3, 'late', '2020-01-01 00:00:05')")
        outlast_overlap(lambda: run.await_rows([(1, "a"), (2, "prompt")]))
    run.sync()
    run.source("COMMIT")
    run.sync()
    assert run.changes() == [("new", None, (2, "prompt")), ("new", None, (3, "late"))]


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_a_commit_that_outlasts_the_first_load_is_found(by_hand, database, engine):
    run = by_hand(engine, moments(engine), "'2020-01-01'")
    late = database(run.source.url)
    late("BEGIN", "INSERT INTO t VALUES (2, 'late', '2019-01-01')")
    loaded(run)
    late("COMMIT")
    run.sync()
    assert run.changes() == [("new", None, (2, "late"))]


@every_engine
def test_rows_that_share_a_stamp_are_each_emitted_once(by_hand, engine):
    # There are more of them than a page holds.
    run = loaded(by_hand(engine, moments(engine), "'2020-01-01 00:00:00'", overlap="1h"))
    run.source(f"INSERT INTO t SELECT n, 'a', '2020-01-01 00:00:00' FROM {series(2, 21_000)}")
    assert run.sync() == {"identical": 1, "new": 20_999}
    run.source(
        "INSERT INTO t VALUES (0, 'a', '2020-01-01 00:00:00')", "UPDATE t SET name = 'b' WHERE id = 20999"
    )
    assert run.sync() == {"identical": 20_999, "changed": 1, "new": 1}


ODD_STAMPS = {
    "postgres": ["'infinity'", "'-infinity'", "'0001-01-01 BC'", "'294276-01-01'"],
    "sqlite": ["'yesterday'", "''", "x'00'", "-1e300", "1e300", "'9999-99-99'"],
}


@every_engine
def test_odd_stamps_do_not_move_the_cursor(by_hand, engine):
    odd = ODD_STAMPS.get(engine, ["'0000-00-00'", "'2020-00-00'", "'1000-01-01'"])
    run = by_hand(engine, moments(engine), "'2020-01-01'")
    if run.source.is_mysql:
        run.source("SET sql_mode = ''")
    for id, stamp in enumerate(["NULL", "'9999-12-31'", *odd], start=2):
        run.source(f"INSERT INTO t VALUES ({id}, 'a', {stamp})")
    outlast_overlap(run.sync)
    assert len(run.events()) == 3 + len(odd)
    run.source(
        "UPDATE t SET name = 'b', stamp = '2020-01-02' WHERE id = 1",
        "UPDATE t SET name = 'b' WHERE id IN (2, 3)",
    )
    run.sync()
    assert sorted(run.changes()) == [("changed", (id, "a"), (id, "b")) for id in (1, 2, 3)]


def assert_follows(run, later):
    """Row 1 gets a later stamp, after its first one has become final."""
    settle(run)
    run.events()
    run.source(f"UPDATE t SET name = 'b', stamp = {later} WHERE id = 1")
    assert run.sync() == {"changed": 1}
    assert run.changes() == [("changed", (1, "a"), (1, "b"))]


def test_every_form_of_stamp_in_sqlite(pipeline):
    forms = [
        ("text", "'2020-01-01 10:00:00'", "'2020-01-01 10:00:01'"),
        ("text", "'2020-01-01T10:00:00Z'", "'2020-01-01T10:00:01Z'"),
        ("text", "'2020-01-01T10:00:00.120Z'", "'2020-01-01T10:00:00.121Z'"),
        ("text", "'2020-01-01 10:00:00.000000+02:00'", "'2020-01-01 10:00:00.000001+02:00'"),
        ("text", "'2020-01-01T10:00:00.123456789Z'", "'2020-01-01T10:00:00.123457000Z'"),
        ("datetime", "'2020-01-01 10:00:00.000'", "'2020-01-01T10:00:01'"),
        ("datetime", "'2020-01-01T10:00:00'", "'2020-01-01 10:00:01'"),
        ("datetime", "'2020-01-01 10:00'", "'2020-01-01 10:01'"),
        ("date", "'2020-01-01'", "'2020-01-02'"),
        ("timestamp", "'2020-01-01 10:00:00'", "1600000000"),
        ("", "1600000000", "'2021-01-01 00:00:00'"),
        ("integer", "1600000000", "1600000001"),
        ("integer", "1600000000000", "1600000000001"),
        ("bigint", "1600000000000000", "1600000000000001"),
        ("integer", "1600000000000000000", "1600000000000001000"),
        ("integer", "7", "8"),
        ("real", "1600000000.25", "1600000000.5"),
        ("real", "2459000.5", "2459000.75"),
    ]
    run = pipeline("timestamp", name="*", exclude="stamp", **POLLS_ONLY)
    for at, (kind, first, _) in enumerate(forms):
        run.source(f"CREATE TABLE t{at:02} (id int PRIMARY KEY, n int, stamp {kind})")
        run.source(f"INSERT INTO t{at:02} VALUES (1, 0, {first})")
    settle(run)
    run.events()
    for at, (_, _, later) in enumerate(forms):
        run.source(f"UPDATE t{at:02} SET n = {at + 1}, stamp = {later}")
    run.sync()
    assert run.changes() == [("changed", (1, 0), (1, at + 1)) for at in range(len(forms))]


@pytest.mark.parametrize("engine", SERVERS)
@pytest.mark.parametrize(
    ("kind", "first", "later"), [("date", "'2020-01-01'", "'2020-01-02'"), ("int", 1600000000, 1600000001)]
)
def test_dates_and_unix_times_in_a_server(by_hand, engine, kind, first, later):
    assert_follows(by_hand(engine, kind, first), later)


def test_a_stamp_without_seconds_is_not_final_within_its_minute(by_hand):
    # The minute of the stamp does not end while this test runs.
    minute = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=10)).strftime(
        "'%Y-%m-%d %H:%M'"
    )
    run = by_hand("sqlite", "text", minute, timezone="UTC")
    outlast_overlap(run.sync)
    run.source("UPDATE t SET name = 'b'")
    assert run.sync() == {"changed": 1}


def test_timezone_tells_which_stamps_have_been_reached(by_hand):
    local = "now() AT TIME ZONE 'Asia/Kathmandu'"
    run = by_hand("postgres", "timestamp", local)
    assert 'timezone = "..."' in run.run("check").stderr
    run.file.write_text(run.file.read_text() + 'timezone = "Asia/Kathmandu"\n')
    assert 'timezone = "..."' not in run.run("check").stderr
    assert_follows(run, local)


@every_engine
def test_only_a_sweep_finds_a_delete(stamped, engine):
    run = loaded(stamped(engine))
    assert "with no sweep, deletes are never found" in run.run("check").stderr
    run.source("DELETE FROM t WHERE id = 1")
    for every, changes in [("never", []), ("1h", []), ("1ms", [("deleted", (1, "a"), None)])]:
        entry = {"name": "t", "capture": "timestamp", "exclude": "stamp", **POLLS_ONLY}
        run.configure(entry | {"sweep_every": every}).sync()
        assert run.changes() == changes


def test_an_idle_daemon_stores_nothing_though_it_reads_rows_again(by_hand):
    run = by_hand("sqlite", "text", "NULL", "'2999-01-01 00:00:00'", SQLITE_NOW)
    run.source("CREATE TABLE clock (id int PRIMARY KEY)")
    entry = {"name": "t", "capture": "timestamp", "every": "1ms", "emit_identical": True, **POLLS_ONLY}
    run.configure(entry | {"overlap": "1h"}, {"name": "clock", "capture": "compare", "every": "10ms"})

    def tick(*numbers):
        for number in numbers:
            run.source(f"INSERT INTO clock VALUES ({number})")
            run.await_equal("clock")

    with run.daemon():
        run.await_equal()
        tick(1, 2, 3)
        run.events()
        tick(4, 5, 6)
        assert [event["table"] for event in run.events()] == ["clock"] * 3


def test_cursors_go_on_after_the_daemon_has_read_the_catalog_again(stamped):
    run = stamped("sqlite")
    run.source("CREATE TABLE u (id int PRIMARY KEY)")
    run.configure(
        {"name": "t", "capture": "timestamp", "every": "20ms", **POLLS_ONLY},
        {"name": "u", "capture": "log_table", "every": "20ms", **add_log(run.source, "u", {"id": "int"})},
        {"name": "new*", "capture": "compare"},
    )
    with run.daemon():
        run.await_equal()
        run.source("CREATE TABLE newcomer (id int PRIMARY KEY)")
        run.await_equal("newcomer")
        run.source("UPDATE t SET name = 'z'", "INSERT INTO u VALUES (1)")
        run.await_equal()
        run.await_equal("u")


@every_engine
def test_check_asks_for_an_index_until_there_is_one(by_hand, engine):
    run = by_hand(engine, moments(engine))
    (note,) = [line for line in run.run("check").stderr.splitlines() if "no index starts with stamp" in line]
    run.source(note.split("; ")[1])
    assert "no index" not in run.run("check").stderr


@pytest.mark.parametrize(
    ("engine", "kind", "stamp", "status", "complaint"),
    [
        ("postgres", "text", "'2020-01-01'", 2, "which tells no moment"),
        ("mariadb", "time", "'10:00'", 2, "which tells no moment"),
        ("sqlite", "text", "'12/31/2020'", 1, "does not sort by time"),
        ("sqlite", "text", "1600000000", 1, "does not sort by time"),
    ],
)
def test_a_column_that_cannot_be_followed_is_refused(by_hand, engine, kind, stamp, status, complaint):
    assert complaint in by_hand(engine, kind, stamp).run("check", status=status).stderr
