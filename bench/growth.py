"""What ten times the rows, or the tables, cost for each of them."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bench.orders import PLAIN, Orders, write_config
from bench.race import describe
from bench.servers import servers, settle
from bench.stages import with_stages
from tools.process import Usage, measure_run_once

FEW_TABLES = Orders(rows=20_000, changes=20_000, tables=200)


def measure_steps(orders: Orders, rounds: int) -> dict[str, list[Usage]]:
    steps: dict[str, list[Usage]] = {}
    with servers() as running:
        source = running.source.create_database()
        orders.load(source)
        settle(source)
        targets = [running.target.create_database() for _ in range(rounds)]

        def run(step: str) -> None:
            for number, target in enumerate(targets):
                config = write_config(running.folder / f"round{number}", source, target)
                settle(target)
                usage = running.watch(partial(with_stages, partial(measure_run_once, config)))
                steps.setdefault(step, []).append(usage)
                print(f"  {step}: {describe(usage)}", flush=True)

        run("first load")
        run("restart")
        orders.write_backlog(source)
        run("backlog")
        expected = orders.checksum(source)
        assert all(orders.checksum(target) == expected for target in targets)
    return steps


def compare(name: str, small: Orders, large: Orders, rounds: int) -> None:
    results = []
    for orders in (small, large):
        print(f"{name}: {orders.changes:,} changes to {orders.rows:,} rows in {orders.tables:,} table(s)")
        results.append(measure_steps(orders, rounds))

    def growth(step: str, figure: Callable[[Usage], float]) -> float:
        before, after = (statistics.median(map(figure, steps[step])) for steps in results)
        return after / before

    for step in results[0]:
        time = growth(step, lambda usage: usage.seconds) / 10
        cpu = growth(step, lambda usage: usage.cpu_seconds) / 10
        memory = growth(step, lambda usage: usage.peak_megabytes)
        print(f"  {step}: each takes {time:.2f}x the time and {cpu:.2f}x our CPU; {memory:.2f}x the memory")


def rows(rounds: int) -> None:
    compare("tenfold", PLAIN, replace(PLAIN, rows=10 * PLAIN.rows, changes=10 * PLAIN.changes), rounds)


def tables(rounds: int) -> None:
    few = FEW_TABLES
    compare("tenfold-tables", few, Orders(10 * few.rows, 10 * few.changes, 10 * few.tables), rounds)
