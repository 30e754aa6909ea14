"""The backlogs into JSON Lines, beside Debezium's embedded engine."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import mysql
from bench.orders import PLAIN, write_config
from bench.race import race, record
from bench.servers import DURABLE, settle
from bench.stages import with_stages
from tools import mysql as mysql_server
from tools import postgres
from tools.kafka import connector_settings, peer, write_properties
from tools.process import Usage, finish, measure_run_once, start, wait_until

# As its documentation advises for throughput, and without the snapshot, which is not measured.
TUNED = {
    "snapshot.mode": "no_data",
    "max.batch.size": "16384",
    "max.queue.size": "65536",
    "poll.interval.ms": "10",
}
SERVER_JVM = ("-XX:+UseParallelGC",)
# No more than our own events have.
LEAN = {"converter.schemas.enable": "false", "tombstones.on.delete": "false"}

RunSql = Callable[[str, str], list[tuple[Any, ...]]]


def run_debezium(source: str, folder: Path, events: int, meanwhile: Callable[[], object]) -> Usage:
    """The clock starts when the JVM is up, and stops with its exit."""
    folder.mkdir(exist_ok=True)
    settings = connector_settings(source, "peer", folder) | TUNED | LEAN | {"slot.name": folder.name}
    output = folder / "events.jsonl"
    output.unlink(missing_ok=True)
    words = ["write", write_properties(folder / "connector", settings), str(output), str(events)]
    process = start(peer(*words, options=("-Xmx2g", *SERVER_JVM)), folder / "log")
    wait_until(lambda: output.exists() or process.poll() is not None, "Debezium to start", 300)
    started = time.monotonic()
    meanwhile()
    return finish(process, started, folder / "log")


def check_events(folder: Path, source: str, run_sql: RunSql) -> None:
    """The events after the first load must turn its rows into those that the source has now."""
    last = {}
    events = 0
    for file in sorted(folder.glob("*.jsonl")):
        with file.open() as lines:
            for event in (json.loads(line) for line in lines if line.endswith('"scan":false}\n')):
                last[event["key"]["id"]] = event["after"] and (
                    event["after"]["amount"],
                    event["after"]["note"],
                )
                events += 1
    assert events == PLAIN.changes
    touched = f"SELECT id, concat(amount), note FROM orders WHERE status = 'paid' OR id > {PLAIN.rows}"
    rows = {key: (amount, note) for key, amount, note in run_sql(source, touched)}
    assert {key: row for key, row in last.items() if row} == rows
    assert len(last) - len(rows) == PLAIN.changes // 10


def race_to_files(
    source: str,
    folder: Path,
    capture: str,
    rounds: int,
    write_backlog: Callable[[str], None],
    settle: Callable[[str], None],
    run_sql: RunSql,
) -> list[float]:
    configs = [
        write_config(folder / f"round{number}", source, "jsonl:events", f'capture = "{capture}"')
        for number in range(rounds)
    ]
    for config in configs:
        measure_run_once(config)
    write_backlog(source)
    settle(source)
    os.sync()

    def theirs(number: int) -> Usage:
        usage = run_debezium(source, folder / f"peer{number}", PLAIN.changes, lambda: None)
        with (folder / f"peer{number}/events.jsonl").open("rb") as lines:
            assert sum(1 for _ in lines) == PLAIN.changes
        return usage

    ratios = race(rounds, theirs, lambda number: with_stages(lambda: measure_run_once(configs[number])))
    for config in configs:
        check_events(config.with_name("events"), source, run_sql)
    return ratios


def from_wal(rounds: int) -> None:
    print(f"wal-to-files: {PLAIN.changes:,} changes from PostgreSQL, beside Debezium", flush=True)
    with postgres.Cluster(**DURABLE) as cluster, tempfile.TemporaryDirectory() as folder:
        source = cluster.create_database()
        PLAIN.load(source)
        slots = [f"SELECT pg_create_logical_replication_slot('peer{at}', 'pgoutput')" for at in range(rounds)]
        postgres.run_sql(source, "CREATE PUBLICATION dbz_publication FOR ALL TABLES", *slots)
        ratios = race_to_files(
            source, Path(folder), "wal", rounds, PLAIN.write_backlog, settle, postgres.run_sql
        )
    record("wal-to-files", ratios)


def from_binlog(rounds: int) -> None:
    print(f"binlog-to-files: {PLAIN.changes:,} changes from MySQL, beside Debezium", flush=True)
    with mysql_server.Server("mysql", **mysql.DURABLE) as server, tempfile.TemporaryDirectory() as name:
        source, folder = server.create_database(), Path(name)
        mysql.load(source)

        def touch_a_row() -> None:
            readers = "SELECT 1 FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'"
            wait_until(lambda: mysql_server.run_sql(source, readers), "Debezium to read the log", 300)
            mysql_server.run_sql(source, "UPDATE orders SET amount = amount + 1 WHERE id = 10")

        # It stores a position only with an event.
        run_debezium(source, folder / "first", 1, touch_a_row)
        for number in range(rounds):
            shutil.copytree(folder / "first", folder / f"peer{number}")
        ratios = race_to_files(
            source, folder, "binlog", rounds, mysql.write_backlog, mysql.settle, mysql_server.run_sql
        )
    record("binlog-to-files", ratios)
