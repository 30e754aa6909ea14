"""A backlog on a table without a key, beside the same one with its key, into a small and a large target."""

import statistics
from dataclasses import replace
from functools import partial

from bench.orders import Orders, write_config
from bench.servers import Servers, servers, settle
from tools.postgres import run_sql
from tools.process import measure_run_once

SMALL = Orders(rows=200_000, changes=200_000)
LARGE = replace(SMALL, rows=5_000_000)
# The source keeps an index, so that writing the backlog takes no scans.
LOSE_KEY = (
    "ALTER TABLE orders DROP CONSTRAINT orders_pkey, REPLICA IDENTITY FULL",
    "CREATE INDEX ON orders (id)",
)
CHECKSUM = """SELECT count(*), sum(hashtextextended(
    (id, customer_id, status, amount, note, created_at, updated_at)::text, 0)) FROM orders"""


def changes_per_second(running: Servers, orders: Orders, has_key: bool, rounds: int) -> float:
    source = running.source.create_database()
    orders.load(source)
    if not has_key:
        run_sql(source, *LOSE_KEY)
    targets = [running.target.create_database() for _ in range(rounds)]
    configs = [
        write_config(running.folder / f"round{number}", source, target)
        for number, target in enumerate(targets)
    ]
    for config in configs:
        measure_run_once(config)
    orders.write_backlog(source)
    seconds = []
    for config, target in zip(configs, targets, strict=True):
        settle(target)
        seconds.append(running.watch(partial(measure_run_once, config)).seconds)
        assert run_sql(target, CHECKSUM) == run_sql(source, CHECKSUM)
    return orders.changes / statistics.median(seconds)


def backlog(rounds: int) -> None:
    for orders in (SMALL, LARGE):
        print(f"keyless: {orders.changes:,} changes to {orders.rows:,} rows", flush=True)
        rates = {}
        for has_key in (True, False):
            with servers() as running:
                rates[has_key] = changes_per_second(running, orders, has_key, rounds)
        print(
            f"  with a key {rates[True]:,.0f} changes/s, without {rates[False]:,.0f} changes/s: "
            f"{rates[False] / rates[True]:.2f} of the rate",
            flush=True,
        )
