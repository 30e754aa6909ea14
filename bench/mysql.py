"""The table and the backlog of bench/orders.py in MariaDB and MySQL, and the race with a replica."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench.orders import PLAIN, write_config
from bench.race import race, record
from bench.servers import with_servers
from bench.stages import with_stages
from tools.mysql import Server, run_sql
from tools.process import Usage, measure_run_once, wait_until
from tools.replica import point_at

ROWS = PLAIN.rows
DURABLE = {
    "sync_binlog": "1",
    "innodb_flush_log_at_trx_commit": "1",
    "innodb_buffer_pool_size": "1G",
    "innodb_log_file_size": "2G",
}
CREATE = """CREATE TABLE orders (
    id bigint PRIMARY KEY, customer_id int, status varchar(20), amount decimal(12, 2), note varchar(100),
    created_at timestamp(6) NULL, updated_at timestamp(6) NULL)"""


def values(key: str) -> str:
    note = f"left(concat(md5({key}), md5(-({key}))), 60)"
    return f"{key}, rand() * 100000, 'open', round(rand() * 1000, 2), {note}, now(6), now(6)"


def load(url: str) -> None:
    numbers = "WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 999)"
    rows = f"SELECT {values('1000 * a.n + b.n + 1')} FROM s a, s b WHERE a.n < {ROWS // 1000} ORDER BY 1"
    run_sql(url, CREATE, f"INSERT INTO orders {numbers} {rows}")


def write_backlog(url: str) -> None:
    inserts = ", ".join(f"({values(f'{ROWS} + 4 * step + {part}')})" for part in range(1, 5))
    update = f"""SET k = 10 * floor(rand() * {ROWS // 10}) + 1 + floor(rand() * 9);
        UPDATE orders SET status = 'paid', amount = amount + 1, updated_at = now(6) WHERE id = k;"""
    run_sql(
        url,
        "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 2",
        "SET rand_seed1 = 1, rand_seed2 = 2, sql_log_bin = 0",
        f"""CREATE PROCEDURE write_backlog() BEGIN DECLARE k, step bigint DEFAULT 0;
            WHILE step < {PLAIN.changes // 10} DO
                START TRANSACTION;
                INSERT INTO orders VALUES {inserts};
                {update * 5}
                DELETE FROM orders WHERE id = 10 * (step * 7919 % {ROWS // 10} + 1);
                COMMIT;
                SET step = step + 1;
            END WHILE; END""",
        "SET sql_log_bin = 1",
        "CALL write_backlog()",
    )


def settle(url: str) -> None:
    """Writes out what earlier work has left in memory."""
    haste = "GLOBAL innodb_io_capacity_max = 100000, GLOBAL innodb_io_capacity = 100000"
    lowest = "GLOBAL innodb_max_dirty_pages_pct_lwm = 0, GLOBAL innodb_max_dirty_pages_pct = 0"
    run_sql(url, f"SET {lowest}, {haste}")
    dirty = "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_dirty'"
    wait_until(lambda: int(run_sql(url, dirty)[0][1]) < 100, "dirty pages to be written", 300)
    usual = "GLOBAL innodb_io_capacity = DEFAULT, GLOBAL innodb_io_capacity_max = 2000"
    run_sql(url, f"SET GLOBAL innodb_max_dirty_pages_pct = DEFAULT, {usual}")


def drain_natively(source: str, replica: str) -> Usage:
    ((goal,),) = run_sql(source, "SELECT @@gtid_binlog_pos")
    started = time.monotonic()
    assert run_sql(replica, "START REPLICA", f"SELECT MASTER_GTID_WAIT('{goal}', 900)") == [(0,)]
    seconds = time.monotonic() - started
    run_sql(replica, "STOP REPLICA")
    return Usage(seconds)


def checksum(url: str) -> object:
    columns = "id, customer_id, status, amount, note, created_at, updated_at"
    return run_sql(url, f"SELECT count(*), sum(crc32(concat_ws('|', {columns}))) FROM orders")


def backlog(rounds: int) -> None:
    """Each round's replica starts from a copy of the table as it was before the backlog."""
    print(f"binlog: {PLAIN.changes:,} changes into MariaDB, beside a replica with 4 workers", flush=True)
    with (
        Server("mariadb", **DURABLE) as primary,
        Server("mariadb", **DURABLE, log_bin=None, slave_parallel_threads="4") as warehouse,
        tempfile.TemporaryDirectory() as folder,
    ):
        source = primary.create_database()
        load(source)
        ((start,),) = run_sql(source, "SELECT @@gtid_binlog_pos")
        theirs = warehouse.create_database()
        targets = [warehouse.create_database() for _ in range(rounds)]
        configs = [
            write_config(Path(folder) / f"round{number}", source, target, 'capture = "binlog"')
            for number, target in enumerate(targets)
        ]
        for config in configs:
            measure_run_once(config)
        run_sql(targets[0], "CREATE TABLE original AS SELECT * FROM orders")
        point_at(warehouse, primary)
        write_backlog(source)
        settle(source)
        expected = checksum(source)

        def timed(target: str, work: Callable[[], Usage]) -> Usage:
            checksum(target)  # Brings the table into the buffer pool.
            settle(target)
            usage = with_servers({"source": primary.pid(), "target": warehouse.pid()}, work)
            assert checksum(target) == expected
            return usage

        def peer(_number: int) -> Usage:
            copy = f"INSERT INTO orders SELECT * FROM {targets[0].rsplit('/', 1)[1]}.original"
            rewind = f"SET GLOBAL gtid_slave_pos = '{start}'"
            run_sql(theirs, "DROP TABLE IF EXISTS orders", CREATE, copy, rewind)
            return timed(theirs, lambda: drain_natively(source, theirs))

        def ours(number: int) -> Usage:
            return timed(targets[number], lambda: with_stages(lambda: measure_run_once(configs[number])))

        record("binlog", race(rounds, peer, ours))
