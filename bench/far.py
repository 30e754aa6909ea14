"""The cases with a server that is 20 ms away."""

import bisect
import contextlib
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg2

from bench import mysql
from bench.live import daemon
from bench.orders import PLAIN, Orders, write_config
from bench.race import race
from bench.servers import DURABLE, servers, settle
from tools import mysql as mysql_server
from tools import postgres
from tools.process import Usage, measure_run_once, wait_until
from tools.relay import Relay

RATE = 200  # Transactions a second.
TABLES_PER_TRANSACTION = 5
SECONDS = 8
ROWS_PER_TABLE = 100


@dataclass
class Target:
    engine: str
    create_database: Callable[[], str]
    connect: Callable[[str], Any]


def connect_postgres(url: str) -> Any:
    connection = psycopg2.connect(url)
    connection.autocommit = True
    return connection


def each_target() -> Iterator[Target]:
    with postgres.Cluster(**DURABLE) as cluster:
        yield Target("PostgreSQL", cluster.create_database, connect_postgres)
    with mysql_server.Server("mysql", **mysql.DURABLE) as server:
        yield Target("MySQL", server.create_database, mysql_server.connect)


def rows_of(connect: Callable[[str], Any], url: str, orders: Orders) -> list[tuple[Any, ...]]:
    selects = (f"SELECT '{name}', id, customer_id, status, amount FROM {name}" for name in orders.names())
    with contextlib.closing(connect(url)) as connection:
        cursor = connection.cursor()
        cursor.execute(" UNION ALL ".join(selects))
        return sorted(cursor.fetchall())


def run_application(source: str, orders: Orders, first: int, committed: list[float]) -> None:
    """Each transaction also puts its number into the first row of the first table."""
    draw = random.Random(first)
    began = time.monotonic()
    with contextlib.closing(connect_postgres(source)) as connection:
        for number in range(first, first + RATE * SECONDS):
            statements = [f"UPDATE orders0 SET customer_id = {number} WHERE id = 1"]
            for table in draw.sample(orders.names(), TABLES_PER_TRANSACTION):
                key = draw.randint(2, ROWS_PER_TABLE)
                add = orders.insert(table, str(key), str(key)) + " ON CONFLICT (id) DO UPDATE SET amount = 1"
                statements.append(draw.choice((add, add, f"DELETE FROM {table} WHERE id = {key}")))
            time.sleep(max(0, began + (number - first) / RATE - time.monotonic()))
            connection.cursor().execute("; ".join(statements))
            committed.append(time.monotonic())


def lags(source: str, orders: Orders, reader: Any) -> list[float]:
    """In seconds, until one of a reader's looks, 2 ms apart, finds the transaction's number."""

    def shown() -> int:
        cursor = reader.cursor()
        cursor.execute("SELECT customer_id FROM orders0 WHERE id = 1")
        return int(cursor.fetchall()[0][0])

    ((start,),) = postgres.run_sql(
        source, "UPDATE orders0 SET customer_id = customer_id + 1 WHERE id = 1 RETURNING customer_id"
    )
    wait_until(lambda: shown() == start, "the daemon to start", 600)
    committed: list[float] = []
    application = threading.Thread(target=run_application, args=(source, orders, start + 1, committed))
    application.start()
    numbers, times = [start], [0.0]
    while numbers[-1] < start + RATE * SECONDS:
        time.sleep(0.002)
        numbers.append(shown())
        times.append(time.monotonic())
    application.join()
    return [times[bisect.bisect_left(numbers, start + 1 + at)] - then for at, then in enumerate(committed)]


def lag(rounds: int, table_counts: tuple[int, ...] = (100, 500)) -> None:
    print(f"far-lag: {RATE} transactions a second, each to {TABLES_PER_TRANSACTION + 1} tables", flush=True)
    with postgres.Cluster(**DURABLE) as cluster, tempfile.TemporaryDirectory() as folder:
        for target in each_target():
            for tables in table_counts:
                orders = Orders(rows=tables * ROWS_PER_TABLE, tables=tables)
                source, url = cluster.create_database(), target.create_database()
                orders.load(source)
                place = Path(folder) / f"{target.engine.lower()}{tables}"
                measure_run_once(write_config(place, source, url))
                with (
                    Relay(url) as relay,
                    daemon(write_config(place, source, relay.url)),
                    contextlib.closing(target.connect(url)) as reader,
                ):
                    medians = [statistics.median(lags(source, orders, reader)) for _ in range(rounds)]
                assert rows_of(target.connect, url, orders) == rows_of(connect_postgres, source, orders)
                trips = sorted(each / relay.round_trip_seconds for each in medians)
                print(
                    f"  {target.engine}, {tables} tables: median lag {statistics.median(trips):.1f} "
                    f"round trips ({trips[0]:.1f} to {trips[-1]:.1f})",
                    flush=True,
                )


def count_trips(config: Path, relay: Relay) -> str:
    before = relay.round_trips
    seconds = measure_run_once(config).seconds
    return f"{relay.round_trips - before} round trips, {seconds:.1f} s"


def start(_rounds: int, table_counts: tuple[int, ...] = (100, 500)) -> None:
    print("far-start: creating empty targets, and a restart with a change to each", flush=True)
    with postgres.Cluster(**DURABLE) as cluster, tempfile.TemporaryDirectory() as folder:
        for target in each_target():
            for tables in table_counts:
                orders = Orders(rows=0, tables=tables)
                source, url = cluster.create_database(), target.create_database()
                orders.load(source)
                with Relay(url) as relay:
                    config = write_config(
                        Path(folder) / f"{target.engine.lower()}{tables}", source, relay.url
                    )
                    creating = count_trips(config, relay)
                    postgres.run_sql(source, *(orders.insert(name, "1", "1") for name in orders.names()))
                    restart = count_trips(config, relay)
                assert rows_of(target.connect, url, orders) == rows_of(connect_postgres, source, orders)
                print(
                    f"  {target.engine}, {tables} tables: creating {creating}; restart {restart}", flush=True
                )


def backlog(rounds: int, orders: Orders = PLAIN) -> None:
    with servers() as running:
        source = running.source.create_database()
        orders.load(source)
        targets = {
            (way, number): running.target.create_database()
            for way in ("near", "source", "target")
            for number in range(rounds)
        }
        for (way, number), target in targets.items():
            measure_run_once(write_config(running.folder / f"{way}{number}", source, target))
        orders.write_backlog(source)

        def drain(way: str, number: int) -> Usage:
            urls = {"source": source, "target": targets[way, number]}
            settle(urls["target"])
            with contextlib.ExitStack() as stack:
                if way in urls:
                    urls[way] = stack.enter_context(Relay(urls[way])).url
                config = write_config(running.folder / f"{way}{number}", urls["source"], urls["target"])
                usage = running.watch(lambda: measure_run_once(config))
            assert orders.checksum(targets[way, number]) == orders.checksum(source)
            return usage

        usages: dict[str, list[Usage]] = {}
        for way, number in sorted(targets, key=lambda each: each[1]):
            usages.setdefault(way, []).append(drain(way, number))
    for far in ("source", "target"):
        print(f"far-backlog: {orders.changes:,} changes with a far {far}, beside the same on loopback")
        race(rounds, usages["near"].__getitem__, usages[far].__getitem__)
