"""A first load and 20 kills under sysbench's write-only benchmark."""

import random
import subprocess

import pytest

from tests.harness import Tailrace
from tools.mysql import FLAVOURS
from tools.process import wait_until

TABLES = ["sbtest1", "sbtest2"]
ROWS = 100_000


@pytest.mark.parametrize("capture", ["binlog", "trigger"])
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_the_target_ends_equal(request, database, tmp_path, flavour, capture):
    run = Tailrace(tmp_path, database(flavour), database(flavour))
    run.configure({"name": "sbtest*", "capture": capture})
    name = run.source.one("SELECT database()")
    sysbench = [
        "sysbench",
        "oltp_write_only",
        "--verbosity=1",
        "--mysql-host=127.0.0.1",
        f"--mysql-port={request.getfixturevalue(flavour).port}",
        "--mysql-user=root",
        f"--mysql-db={name}",
        f"--tables={len(TABLES)}",
        f"--table-size={ROWS}",
    ]
    subprocess.run([*sysbench, "prepare"], check=True)
    dice = random.Random(20)

    def transactions():
        return int(run.source("SHOW GLOBAL STATUS LIKE 'Com_begin'")[0][1])

    def counts():
        made = run.target("SHOW TABLES LIKE 'sbtest%'")
        return [run.target.one(f"SELECT count(*) FROM {table}") for (table,) in made]

    with subprocess.Popen([*sysbench, "--threads=4", "--rate=300", "--time=900", "run"]) as traffic:
        try:
            for kill in range(20):
                with run.killed_afterwards():
                    goal = transactions() + dice.randint(15, 150 if kill < 10 else 450)
                    wait_until(lambda goal=goal: transactions() >= goal, "more traffic")
                    if kill == 10:
                        wait_until(lambda: counts() == [ROWS] * len(TABLES), "the first load", 300)
                    # Each transaction deletes a row and inserts it again.
                    assert kill <= 10 or counts() == [ROWS] * len(TABLES)
            assert traffic.poll() is None
        finally:
            traffic.terminate()
    sessions = f"SELECT count(*) FROM information_schema.PROCESSLIST WHERE db = '{name}'"
    wait_until(lambda: run.source.one(sessions) == 1, "sysbench to leave")
    run.sync()
    for table in TABLES:
        run.assert_equal(table)
    assert " error " not in run.log.read_text()
