"""The binary log's files and servers: rotation, loss, failover, damage, and what `check` asks for."""

import re
import struct
import time
import zlib

import pytest

from tests.harness import Tailrace
from tools.mysql import FLAVOURS, Server, run_sql
from tools.process import wait_until
from tools.replica import point_at

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
GAP = "the binary log no longer has"


@pytest.fixture(params=FLAVOURS)
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def run(server, pipeline):
    made = pipeline(
        "binlog", TABLE, "INSERT INTO t VALUES (0, 'first')", source=server.flavour, target="sqlite"
    )
    made.sync()
    made.events()
    return made


def follow(run, *keys):
    """Runs once, and expects just these new rows, from the log."""
    assert run.sync() == {"new": len(keys)}
    events = run.events()
    assert [(event["key"]["id"], event["scan"]) for event in events] == [(key, False) for key in keys]
    return events


def newest_file(source):
    return source("SHOW BINARY LOGS")[-1][0]


def purge_all(source):
    def only_one_is_left():
        source(f"PURGE BINARY LOGS TO '{newest_file(source)}'")
        return len(source("SHOW BINARY LOGS")) == 1

    source("FLUSH BINARY LOGS")
    wait_until(only_one_is_left, "the old files to go")


def is_mysql_8_0(source):
    return source.one("SELECT VERSION()").startswith("8.0.")


def reset_log(source):
    is_old = source.engine == "mariadb" or is_mysql_8_0(source)
    source("RESET MASTER" if is_old else "RESET BINARY LOGS AND GTIDS")


def test_rotations_and_files_without_checksums(run):
    run.source("INSERT INTO t VALUES (1, 'a')", "FLUSH BINARY LOGS", "FLUSH BINARY LOGS")
    run.source("SET GLOBAL binlog_checksum = NONE", "INSERT INTO t VALUES (2, 'b')")
    try:
        follow(run, 1, 2)
        run.source("INSERT INTO t VALUES (3, 'c')")
    finally:
        run.source("SET GLOBAL binlog_checksum = CRC32")
    run.source("INSERT INTO t VALUES (4, 'd')")
    follow(run, 3, 4)


def test_the_position_moves_on_while_only_other_tables_change(run):
    run.source("CREATE TABLE u (n int)", "FLUSH BINARY LOGS", "INSERT INTO u VALUES (1)", "FLUSH BINARY LOGS")
    assert run.sync() == {}
    run.source(f"PURGE BINARY LOGS TO '{newest_file(run.source)}'", "INSERT INTO t VALUES (1, 'a')")
    follow(run, 1)


def test_a_purge_that_takes_no_unread_transaction_causes_no_scan(run):
    purge_all(run.source)
    run.source("INSERT INTO t VALUES (1, 'a')")
    follow(run, 1)
    run.source("INSERT INTO t VALUES (2, 'b')")
    follow(run, 2)


def test_the_daemon_follows_through_a_crash_of_the_server(run, server, database):
    with run.daemon():
        run.source("INSERT INTO t VALUES (1, 'a')")
        run.await_equal()
        server.crash()
        server.start()
        run.source = database(run.source.url)
        run.source("INSERT INTO t VALUES (2, 'b')")
        run.await_equal()
    assert [(event["key"]["id"], event["scan"]) for event in run.events()] == [(1, False), (2, False)]


@pytest.mark.parametrize("lose", [purge_all, reset_log])
def test_a_lost_log_is_made_up_for_by_a_scan(run, lose):
    run.source("INSERT INTO t VALUES (1, 'missed')")
    lose(run.source)
    assert run.heal() == 1
    assert GAP in run.said
    assert run.changes() == [("new", None, (1, "missed"))]
    run.source("INSERT INTO t VALUES (2, 'b')")
    follow(run, 2)


def test_a_reset_log_that_has_grown_as_long_as_the_old_one_is_not_taken_for_it(run):
    reset_log(run.source)
    run.source("INSERT INTO t VALUES (1, 'a')")
    run.sync()
    began = int(time.time())
    wait_until(lambda: int(time.time()) > began, "the next second, which the new file is stamped with")
    reset_log(run.source)
    run.source("INSERT INTO t VALUES (2, 'b')", "INSERT INTO t VALUES (3, 'c')")
    assert GAP in run.run("run", "--once").stderr
    run.assert_equal()


def test_a_damaged_file_stops_its_source_only(run, server, database):
    other = database("sqlite")
    other("CREATE TABLE u (id int PRIMARY KEY)", "INSERT INTO u VALUES (1)")
    run.configure(
        {"source": "src", "name": "t", "capture": "binlog"},
        {"source": "other", "name": "u", "capture": "compare"},
        more=f'[sources.other]\nurl = "{other.url}"',
    )
    run.source(
        "INSERT INTO t VALUES (1, 'before')",
        "INSERT INTO t VALUES (2, 'to-be-damaged')",
        "INSERT INTO t VALUES (3, 'after')",
    )
    path = server.folder / "data" / newest_file(run.source)
    run.source("FLUSH BINARY LOGS")
    content = path.read_bytes()
    start = max(
        row[1]
        for row in run.source(f"SHOW BINLOG EVENTS IN '{path.name}'")
        if row[1] < content.rindex(b"to-be-damaged")
    )
    path.write_bytes(content.replace(b"to-be-damaged", b"to-be-garbled"))
    for _ in range(2):
        assert f"cannot be read at {path.name}:{start}: an event does not match its checksum" in run.fails()
        assert run.target.rows("t") == [(0, "first"), (1, "before")]
    assert run.target.rows("u") == [(1,)]
    purge_all(run.source)
    run.sync()
    run.assert_equal()


def close_file(server, source):
    """Returns the path of the newest file, and where its last inserted rows begin."""
    name = newest_file(source)
    starts = [row[1] for row in source(f"SHOW BINLOG EVENTS IN '{name}'") if row[2].startswith("Write_rows")]
    source("FLUSH BINARY LOGS")
    return server.folder / "data" / name, starts[-1]


def retype_event(path, start, kind, flags=0):
    content = bytearray(path.read_bytes())
    end = start + struct.unpack_from("<I", content, start + 9)[0] - 4
    content[start + 4], content[start + 17] = kind, flags
    struct.pack_into("<I", content, end, zlib.crc32(content[start:end]))
    path.write_bytes(content)


def test_an_unknown_event_stops_the_source_unless_it_may_be_ignored_and_an_incident_causes_a_scan(
    run, server
):
    run.source("INSERT INTO t VALUES (1, 'a')")
    path, start = close_file(server, run.source)
    retype_event(path, start, 99)
    assert re.search(
        f"cannot be read at {path.name}:{start}: an event is of the unknown type 99", run.fails()
    )
    retype_event(path, start, 99, flags=0x80)
    assert run.sync() == {}

    run.source("INSERT INTO t VALUES (2, 'b')")
    path, start = close_file(server, run.source)
    retype_event(path, start, 26)
    assert "its log misses changes" in run.run("run", "--once").stderr
    run.assert_equal()


def start_replica(replica, primary):
    point_at(replica, primary)
    run_sql(replica.url(), "START REPLICA")


def second_series(source):
    """What begins another series of GTIDs, what must follow its first transaction, and that one's name."""
    if source.engine == "mariadb":
        return "SET gtid_domain_id = 7", [], r"7-\d+-1"
    if not is_mysql_8_0(source):
        return "SET gtid_next = 'AUTOMATIC:nightly'", [], r"[-\w]{36}:nightly:1"
    gtid = "00112233-4455-6677-8899-aabbccddeeff:1"
    return f"SET gtid_next = '{gtid}'", ["SET gtid_next = 'AUTOMATIC'"], gtid


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_failover_goes_on_by_gtids(database, tmp_path, flavour):
    with Server(flavour) as primary, Server(flavour, log_slave_updates="ON") as standby:
        run = Tailrace(tmp_path, database(primary.create_database()), database("sqlite"))
        old = run.source
        start_replica(standby, primary)
        old(TABLE)
        entry = {"name": "t", "capture": "binlog"}
        run.configure(entry).sync()
        series, back, first = second_series(old)
        old("INSERT INTO t VALUES (1, 'a')", series, "INSERT INTO t VALUES (2, 'b')", *back)
        assert re.fullmatch(first, follow(run, 1, 2)[1]["tx"])
        old("INSERT INTO t VALUES (3, 'c')")
        admin = database(standby.url())
        wait_until(lambda: len(admin.rows("test1.t") or []) == 3, "the replica")
        admin("STOP REPLICA")

        run.source = database(standby.url("test1"))
        run.source("INSERT INTO t VALUES (4, 'd')")
        follow(run.configure(entry), 3, 4)
        run.source("INSERT INTO t VALUES (5, 'e')")
        follow(run, 5)

        # The old primary lacks two transactions that were reported.
        run.source = old
        assert run.configure(entry).heal() == 1
        assert GAP in run.said
        run.assert_equal()


def remedies(message):
    """The SQL in a hint."""
    return re.findall(r"(?:SET (?:GLOBAL|PERSIST) \w+ = '\w+'|GRANT [^;]+)", message)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_check_names_all_that_is_missing_with_the_sql_that_mends_it(database, tmp_path, flavour):
    settings = {
        "binlog_format": "MIXED",
        "binlog_row_metadata": None,
        "gtid_mode": None,
        "binlog_ignore_db": "test2",
    }
    with Server(flavour, **settings) as server:
        admin = database(server.create_database())
        admin(TABLE, "CREATE USER reader@'127.0.0.1'", "GRANT SELECT ON *.* TO reader@'127.0.0.1'")
        run = Tailrace(tmp_path, database(server.url("test1", "reader")), database("sqlite"))
        said = run.configure({"name": "t", "capture": "binlog"}).run("check", status=1).stderr
        assert "binlog_format is MIXED" in said
        assert len(remedies(said)) == 2
        admin(*remedies(said))
        assert "TRUNCATE" in run.run("check").stderr

        # Without GTIDs, MySQL is followed by file and offset alone.
        run.sync()
        database(admin.url)(
            "INSERT INTO t VALUES (1, 'a')", "FLUSH BINARY LOGS", "INSERT INTO t VALUES (2, 'b')"
        )
        first, second = follow(run, 1, 2)
        assert first["tx"] != second["tx"]

        database(server.create_database())(TABLE)
        run.configure({"name": "test2.t", "capture": "binlog"})
        assert "binlog_ignore_db" in run.run("check", status=1).stderr


def test_check_finds_a_log_that_is_off_and_a_replica_that_logs_nothing(database, tmp_path):
    with Server("mariadb") as primary, Server("mariadb", log_bin=None) as server:
        run = Tailrace(tmp_path, database(server.create_database()), database("sqlite"))
        run.source(TABLE)
        start_replica(server, primary)
        said = run.configure({"name": "t", "capture": "binlog"}).run("check", status=1).stderr
        assert "log_bin is OFF" in said
        assert "put log_slave_updates in" in said


@pytest.mark.parametrize(
    ("statements", "complaint"),
    [
        (["CREATE VIEW t AS SELECT 1 AS id"], "not in the log"),
        (["CREATE TABLE t (id int)"], "nothing keeps the key (id) unique"),
        ([TABLE + " ENGINE = MERGE"], "holds no rows of its own"),
        ([TABLE + " WITH SYSTEM VERSIONING"], "DROP SYSTEM VERSIONING"),
        (
            [
                "SET GLOBAL mysql56_temporal_format = OFF",
                "CREATE TABLE t (id int PRIMARY KEY, at time(3))",
                "SET GLOBAL mysql56_temporal_format = ON",
            ],
            'column "at" is stored in the format of MariaDB 5.3',
        ),
    ],
)
def test_a_table_that_the_log_cannot_follow_is_refused(pipeline, statements, complaint):
    run = pipeline("binlog", *statements, key=["id"])
    assert complaint in run.run("check", status=1).stderr
    assert complaint in run.fails()


def test_check_tells_of_a_cascade_that_the_log_does_not_show(server, pipeline):
    child = "CREATE TABLE t (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)"
    result = pipeline("binlog", "CREATE TABLE parent (id int PRIMARY KEY)", child, source=server.flavour).run(
        "check"
    )
    assert "foreign key" in result.stdout + result.stderr
