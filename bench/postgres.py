"""The cases that go from PostgreSQL's log to PostgreSQL."""

from dataclasses import replace
from functools import partial

from bench.orders import PLAIN, Orders, write_config
from bench.race import describe, race, record
from bench.servers import Servers, Subscription, servers, settle
from bench.stages import with_stages
from tools.postgres import run_sql
from tools.process import Usage, measure_command, measure_run_once

HUGE_ROWS = 5_000_000
SMALL = Orders(rows=200_000, changes=200_000)
SHAPES = {
    "plain": SMALL,
    "200-columns": Orders(rows=20_000, changes=20_000, more_columns=193),
    "100-kb-values": Orders(
        rows=2000,
        changes=2000,
        note="(SELECT string_agg(md5(({n} * 4000 + word)::text), '') FROM generate_series(1, 3125) word)",
    ),
    "text-key": replace(SMALL, key=(("id", "text", "md5({n}::text)"),)),
    "composite-key": replace(SMALL, key=(("shop", "int", "{n} % 100"), ("id", "bigint", "{n} / 100"))),
    "500-tables": replace(SMALL, tables=500),
    "single-rows": replace(SMALL, commits_each_row=True),
    "target-indexes": replace(SMALL, target_indexes=("customer_id", "status, updated_at", "note")),
}


class Course:
    """One source, and for each round a pipeline and a subscription with targets of their own."""

    def __init__(self, running: Servers, orders: Orders, rounds: int) -> None:
        self.servers, self.orders = running, orders
        self.source = running.source.create_database()
        orders.load(self.source)
        run_sql(self.source, "CREATE PUBLICATION peer FOR ALL TABLES")
        settle(self.source)
        self.targets = [running.target.create_database() for _ in range(rounds)]
        self.peers = [
            Subscription(self.source, running.target.create_database(), orders) for _ in self.targets
        ]
        self.configs = [
            write_config(running.folder / f"round{number}", self.source, target)
            for number, target in enumerate(self.targets)
        ]
        self.usages: dict[int, Usage] = {}  # Of our last run in each round.

    def all_targets(self) -> list[str]:
        return self.targets + [peer.url for peer in self.peers]

    def run_ours(self, number: int) -> Usage:
        usage = self.servers.watch(lambda: with_stages(lambda: measure_run_once(self.configs[number])))
        self.usages[number] = usage
        return usage

    def load(self) -> None:
        for peer, config in zip(self.peers, self.configs, strict=True):
            peer.load()
            measure_run_once(config)

    def race_first_load(self) -> list[float]:
        return race(
            len(self.peers), lambda number: self.servers.watch(self.peers[number].load), self.run_ours
        )

    def race_backlog(self) -> list[float]:
        for target in self.all_targets():
            for columns in self.orders.target_indexes:
                run_sql(target, f"CREATE INDEX ON orders ({columns})")
        self.orders.write_backlog(self.source)
        table = self.orders.names()[0]
        ((end,),) = run_sql(
            self.source,
            f"DELETE FROM {table} WHERE ctid = (SELECT ctid FROM {table} LIMIT 1) "
            "RETURNING pg_current_wal_insert_lsn()",
        )

        def peer(number: int) -> Usage:
            settle(self.peers[number].url)
            return self.servers.watch(lambda: self.peers[number].drain(end))

        def ours(number: int) -> Usage:
            settle(self.targets[number])
            return self.run_ours(number)

        return race(len(self.peers), peer, ours)

    def check(self) -> None:
        expected = self.orders.checksum(self.source)
        assert all(self.orders.checksum(target) == expected for target in self.all_targets())


def race_backlog(name: str, orders: Orders, rounds: int) -> list[float]:
    print(f"{name}: {orders.changes:,} changes to {orders.rows:,} rows, beside a subscription", flush=True)
    with servers() as running:
        course = Course(running, orders, rounds)
        course.load()
        ratios = course.race_backlog()
        course.check()
    return ratios


def backlog(rounds: int) -> None:
    record("backlog", race_backlog("backlog", PLAIN, rounds))


def copy_with_pgcopydb(course: Course, number: int) -> Usage:
    target, folder = course.servers.target.create_database(), course.servers.folder / f"pgcopydb{number}"
    command = ["pgcopydb", "clone", f"--source={course.source}", f"--target={target}", f"--dir={folder}"]
    usage = course.servers.watch(lambda: measure_command(command, folder.with_suffix(".log")))
    assert course.orders.checksum(target) == course.orders.checksum(course.source)
    return usage


def first_load(rounds: int) -> None:
    for name, orders in (("first-load", PLAIN), ("first-load-100-tables", replace(PLAIN, tables=100))):
        print(f"{name}: {orders.rows:,} rows, beside the table sync of a subscription", flush=True)
        with servers() as running:
            course = Course(running, orders, rounds)
            record(name, course.race_first_load())
            course.check()
            print(f"{name}: beside pgcopydb, which copies once and does not follow", flush=True)
            race(rounds, partial(copy_with_pgcopydb, course), course.usages.__getitem__)


def shape(name: str, rounds: int) -> None:
    race_backlog(name, SHAPES[name], rounds)


def huge_transaction(_rounds: int) -> None:
    print(f"huge-transaction: one transaction of {HUGE_ROWS:,} rows", flush=True)
    with servers() as running:
        source, target = running.source.create_database(), running.target.create_database()
        run_sql(source, *PLAIN.create())
        config = write_config(running.folder, source, target)
        measure_run_once(config)
        for name, statement in (
            ("insert", PLAIN.insert("orders", "1", str(HUGE_ROWS))),
            ("update", "UPDATE orders SET status = 'paid'"),
            ("truncate", "TRUNCATE orders"),
        ):
            run_sql(source, statement)
            print(f"  {name}: {describe(measure_run_once(config))}", flush=True)
            assert PLAIN.checksum(target) == PLAIN.checksum(source)
