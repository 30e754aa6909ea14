"""Runs the benchmark cases. Each checks its result, and prints what it measured."""

import argparse
from collections.abc import Callable
from functools import partial

from bench import (
    chart,
    console,
    far,
    files,
    flows,
    growth,
    idle,
    jobs,
    kafka,
    keyless,
    live,
    mysql,
    polling,
    postgres,
    scans,
    transform,
)


def main() -> None:
    cases: dict[str, Callable[[int], None]] = {
        "backlog": postgres.backlog,
        "first-load": postgres.first_load,
        "binlog": mysql.backlog,
        "wal-to-files": files.from_wal,
        "binlog-to-files": files.from_binlog,
        "compare": scans.compare,
        "latency": live.latency,
        "far-lag": far.lag,
        "far-start": far.start,
        "far-backlog": far.backlog,
        **{name: partial(postgres.shape, name) for name in postgres.SHAPES},
        "keyless": keyless.backlog,
        "polling": polling.polling,
        "triggers": live.triggers,
        "transform": transform.transform,
        "tenfold": growth.rows,
        "tenfold-tables": growth.tables,
        "huge-transaction": postgres.huge_transaction,
        "heal": scans.heal,
        "verify": scans.verify,
        "idle": idle.idle,
        "publish": kafka.publish,
        "loaders": kafka.loaders,
        "flow-load": flows.load,
        "flow-sort": flows.sort,
        "flow-merge": flows.merge,
        "job-modes": jobs.modes,
        "job-overhead": jobs.overhead,
        "console": console.console,
        "chart": chart.draw,
    }
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(cases)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, help="of each comparison with a peer")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(cases)}")
    for name in arguments.cases or cases:
        cases[name](arguments.rounds)


main()
