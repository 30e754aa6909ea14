"""Healing and verifying a table, beside a plain COPY of it."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from bench import orders
from bench.postgres import ROWS, servers, settle
from bench.report import describe
from tools.postgres import program, run_sql
from tools.process import Usage, measure, measure_run_once, wait_until

MISSED = 1000


def plain_copy(url: str) -> float:
    """Reads the table out, and keeps nothing of it."""
    command = [program("psql"), "--no-psqlrc", url, "--command", "COPY orders TO STDOUT"]
    started = time.monotonic()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def beside_copy(rounds: int, run_round: Callable[[str, Path], Usage]) -> None:
    with servers() as (source_cluster, target_cluster, folder):
        source, target = source_cluster.create_database(), target_cluster.create_database()
        run_sql(source, orders.CREATE, orders.insert("1", str(ROWS)))
        config = orders.write_config(folder, source, target)
        measure_run_once(config)
        settle(source, target)
        measure_run_once(config)
        ratios = []
        for _ in range(rounds):
            copy = plain_copy(source)
            usage = run_round(source, config)
            ratios.append(usage.seconds / copy)
            print(f"  COPY {copy:.2f} s, Tailrace {describe(usage)}: {ratios[-1]:.2f}x", flush=True)
            assert orders.checksum(target) == orders.checksum(source)
        print(f"  median {statistics.median(ratios):.2f}x the time of COPY")


def heal(rounds: int) -> None:
    def run_round(source: str, config: Path) -> Usage:
        wait_until(
            lambda: run_sql(source, "SELECT FROM pg_replication_slots WHERE active") == [],
            "the slot to be free",
        )
        run_sql(
            source,
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots",
            f"UPDATE orders SET amount = amount + 1 WHERE id % {ROWS // MISSED} = 0",
        )
        return measure_run_once(config)

    print(f"heal: {ROWS:,} rows after a lost slot, of which {MISSED:,} have changed", flush=True)
    beside_copy(rounds, run_round)


def verify(rounds: int) -> None:
    print(f"verify: {ROWS:,} rows in PostgreSQL against their target", flush=True)
    beside_copy(rounds, lambda _, config: measure(config, "verify"))
