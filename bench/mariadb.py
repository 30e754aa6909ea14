"""The backlog of bench/orders.py from MariaDB to MariaDB."""

import tempfile
import time
from pathlib import Path

from bench import orders
from bench.report import compare_rounds
from tools.mysql import Server, run_sql
from tools.process import Usage, measure_run_once, wait_until
from tools.replica import point_at

ROWS = 1_000_000
DURABLE = {
    "sync_binlog": "1",
    "innodb_flush_log_at_trx_commit": "1",
    "innodb_buffer_pool_size": "1G",
    "innodb_log_file_size": "2G",
}
CREATE = """CREATE TABLE orders (
    id bigint PRIMARY KEY, customer_id int, status varchar(20), amount decimal(12, 2), note varchar(100),
    created_at timestamp(6) NULL, updated_at timestamp(6) NULL)"""


def insert(offset: str, count: int) -> str:
    return f"""INSERT INTO orders
        SELECT {offset} + seq, rand() * 100000, 'open', round(rand() * 1000, 2),
               left(concat(md5({offset} + seq), md5(rand())), 60), now(6), now(6)
        FROM seq_1_to_{count}"""


def write_backlog(url: str) -> None:
    """The same transactions as orders.write_backlog."""
    run_sql(
        url,
        "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 2",
        "SET rand_seed1 = 1, rand_seed2 = 2",
        f"""BEGIN NOT ATOMIC DECLARE k bigint;
            FOR tx IN 0 .. {ROWS // 10 - 1} DO
                START TRANSACTION;
                {insert(f"{ROWS} + 4 * tx", 4)};
                FOR each_update IN 1 .. 5 DO
                    SET k = 10 * floor(rand() * {ROWS // 10}) + 1 + floor(rand() * 9);
                    UPDATE orders SET status = 'paid', amount = amount + 1, updated_at = now(6) WHERE id = k;
                END FOR;
                DELETE FROM orders WHERE id = 10 * (tx * 7919 % {ROWS // 10} + 1);
                COMMIT;
            END FOR; END""",
    )


def settle(url: str) -> None:
    """Writes out what earlier work has left in memory."""
    haste = "GLOBAL innodb_io_capacity_max = 100000, GLOBAL innodb_io_capacity = 100000"
    run_sql(url, f"SET GLOBAL innodb_max_dirty_pages_pct = 0, {haste}")
    dirty = "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_dirty'"
    wait_until(lambda: int(run_sql(url, dirty)[0][1]) < 100, "dirty pages to be written", 300)
    usual = "GLOBAL innodb_io_capacity = DEFAULT, GLOBAL innodb_io_capacity_max = 2000"
    run_sql(url, f"SET GLOBAL innodb_max_dirty_pages_pct = DEFAULT, {usual}")


def drain_natively(source: str, replica: str) -> float:
    ((goal,),) = run_sql(source, "SELECT @@gtid_binlog_pos")
    started = time.monotonic()
    assert run_sql(replica, "START REPLICA", f"SELECT MASTER_GTID_WAIT('{goal}', 900)") == [(0,)]
    seconds = time.monotonic() - started
    run_sql(replica, "STOP REPLICA")
    return seconds


def checksum(url: str) -> object:
    columns = "id, customer_id, status, amount, note, created_at, updated_at"
    return run_sql(url, f"SELECT count(*), sum(crc32(concat_ws('|', {columns}))) FROM orders")


def backlog_round(peer_first: bool) -> tuple[float, Usage]:
    with (
        Server("mariadb", **DURABLE) as primary,
        Server("mariadb", **DURABLE, log_bin=None, slave_parallel_threads="4") as warehouse,
        tempfile.TemporaryDirectory() as folder,
    ):
        source = primary.create_database()
        run_sql(source, CREATE, insert("0", ROWS))
        run_sql(warehouse.url(), "CREATE DATABASE ours")
        point_at(warehouse, primary)
        drain_natively(source, warehouse.url())
        ours, theirs = warehouse.url("ours"), warehouse.url(source.rsplit("/", 1)[1])
        config = orders.write_config(Path(folder), source, ours, "binlog")
        measure_run_once(config)
        write_backlog(source)
        settle(source)

        def peer() -> float:
            settle(theirs)
            return drain_natively(source, theirs)

        native = peer() if peer_first else None
        settle(ours)
        usage = measure_run_once(config)
        native = native or peer()
        assert checksum(ours) == checksum(theirs) == checksum(source)
        return native, usage


def backlog(rounds: int) -> None:
    print(f"binlog: {ROWS:,} changes from MariaDB to MariaDB, beside a replica with 4 workers", flush=True)
    compare_rounds(backlog_round, rounds)
