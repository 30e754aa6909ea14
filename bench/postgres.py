"""The cases that go from PostgreSQL to PostgreSQL."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg2

from bench import orders
from bench.report import compare_rounds, describe
from tools.postgres import Cluster, run_sql
from tools.process import Usage, measure_run_once, wait_until

ROWS = 1_000_000
HUGE_ROWS = 5_000_000
DURABLE = {"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "8GB", "autovacuum": "off"}


@contextmanager
def servers() -> Iterator[tuple[Cluster, Cluster, Path]]:
    with Cluster(**DURABLE) as source, Cluster(**DURABLE) as target, tempfile.TemporaryDirectory() as folder:
        yield source, target, Path(folder)


def settle(*urls: str) -> None:
    for url in urls:
        run_sql(url, "VACUUM ANALYZE orders", "CHECKPOINT")


def drain_natively(target: str, last_key: int) -> float:
    """The backlog's last transaction inserts `last_key`. The clock starts once the worker runs."""
    cursor = psycopg2.connect(target).cursor()
    cursor.connection.autocommit = True

    def finds(query: str) -> Callable[[], bool]:
        def ask() -> bool:
            cursor.execute(query)
            return cursor.rowcount > 0

        return ask

    cursor.execute("ALTER SUBSCRIPTION peer ENABLE")
    wait_until(finds("SELECT 1 FROM pg_stat_subscription WHERE pid IS NOT NULL"), "the subscription's worker")
    started = time.monotonic()
    wait_until(finds(f"SELECT 1 FROM orders WHERE id = {last_key}"), "the subscription", 600)
    seconds = time.monotonic() - started
    cursor.execute("ALTER SUBSCRIPTION peer DISABLE")
    cursor.connection.close()
    return seconds


def backlog_round(peer_first: bool) -> tuple[float, Usage]:
    with servers() as (source_cluster, target_cluster, folder):
        source = source_cluster.create_database()
        ours, theirs = target_cluster.create_database(), target_cluster.create_database()
        run_sql(
            source, orders.CREATE, orders.insert("1", str(ROWS)), "CREATE PUBLICATION peer FOR TABLE orders"
        )
        settle(source)
        subscribe = f"CREATE SUBSCRIPTION peer CONNECTION '{source}' PUBLICATION peer WITH (binary = true)"
        run_sql(theirs, orders.CREATE, subscribe)
        is_copied = "SELECT 1 FROM pg_subscription_rel WHERE srsubstate = 'r'"
        wait_until(lambda: run_sql(theirs, is_copied), "the subscription's first load", 600)
        run_sql(theirs, "ALTER SUBSCRIPTION peer DISABLE")
        config = orders.write_config(folder, source, ours)
        measure_run_once(config)
        orders.write_backlog(source, ROWS, ROWS)
        run_sql(source, "CHECKPOINT")

        def peer() -> float:
            settle(theirs)
            return drain_natively(theirs, ROWS + ROWS * 4 // 10)

        native = peer() if peer_first else None
        settle(ours)
        usage = measure_run_once(config)
        native = native or peer()
        assert orders.checksum(ours) == orders.checksum(theirs) == orders.checksum(source)
        return native, usage


def backlog(rounds: int) -> None:
    print(
        f"backlog: {ROWS:,} changes from PostgreSQL to PostgreSQL, beside a binary subscription", flush=True
    )
    compare_rounds(backlog_round, rounds)


def huge_transaction(_rounds: int) -> None:
    print(f"huge-transaction: one transaction of {HUGE_ROWS:,} rows", flush=True)
    with servers() as (source_cluster, target_cluster, folder):
        source, target = source_cluster.create_database(), target_cluster.create_database()
        run_sql(source, orders.CREATE)
        config = orders.write_config(folder, source, target)
        measure_run_once(config)
        for name, statement in (
            ("insert", orders.insert("1", str(HUGE_ROWS))),
            ("update", "UPDATE orders SET status = 'paid'"),
            ("truncate", "TRUNCATE orders"),
        ):
            run_sql(source, statement)
            print(f"  {name}: {describe(measure_run_once(config))}", flush=True)
            assert orders.checksum(target) == orders.checksum(source)
