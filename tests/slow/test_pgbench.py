"""A first load and 20 kills under PostgreSQL's own benchmark."""

import random
import subprocess

from tests.harness import Tailrace
from tools.postgres import program
from tools.process import wait_until

TABLES = {"pgbench_accounts": "abalance", "pgbench_tellers": "tbalance", "pgbench_branches": "bbalance"}
BALANCES = "SELECT " + ", ".join(f"(SELECT sum({column}) FROM {table})" for table, column in TABLES.items())


def test_the_target_ends_equal(database, tmp_path):
    run = Tailrace(tmp_path, database("postgres"), database("postgres"))
    run.configure({"name": "pgbench_*", "capture": "wal", "skip": ["pgbench_history"]})
    subprocess.run([program("pgbench"), "--initialize", "--quiet", "--scale=10", run.source.url], check=True)
    dice = random.Random(20)

    def transactions():
        return run.source.one("SELECT count(*) FROM pgbench_history")

    def first_load_is_in():
        is_made = run.target.one("SELECT to_regclass('pgbench_accounts') IS NOT NULL")
        return is_made and run.target.one("SELECT count(*) FROM pgbench_accounts") == 1_000_000

    traffic = [program("pgbench"), "--no-vacuum", "--client=4", "--rate=1000", "--time=900", run.source.url]
    with subprocess.Popen(traffic) as pgbench:
        try:
            wait_until(transactions, "traffic")
            for kill in range(20):
                with run.killed_afterwards():
                    goal = transactions() + dice.randint(50, 500 if kill < 10 else 1500)
                    wait_until(lambda goal=goal: transactions() >= goal, "more traffic")
                    if kill == 10:
                        wait_until(first_load_is_in, "the first load", 300)
                        newest = run.source.one("SELECT pg_current_wal_lsn()")
                        passed = f"SELECT confirmed_flush_lsn >= '{newest}' FROM pg_replication_slots"
                        wait_until(lambda query=passed: run.source.one(query), "capture to catch up")
                        wait_until(lambda: len(set(run.target(BALANCES)[0])) == 1, "the target to catch up")
                    # Each transaction adds the same amount to all three tables.
                    assert kill <= 10 or len(set(run.target(BALANCES)[0])) == 1
            assert pgbench.poll() is None
        finally:
            pgbench.terminate()
    wait_until(
        lambda: not run.source("SELECT 1 FROM pg_stat_activity WHERE application_name = 'pgbench'"), "pgbench"
    )
    run.sync()
    for table in TABLES:
        checksum = f"SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {table} t"
        assert run.target(checksum) == run.source(checksum)
    assert " error " not in run.log.read_text()
