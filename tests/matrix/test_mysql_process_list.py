"""MySQL 9 cannot fill information_schema.PROCESSLIST while a statement with an emoji runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.process import wait_until

pytestmark = pytest.mark.since(mysql=9)


def test_such_a_statement_keeps_nobody_from_connecting(pipeline, database):
    table = "CREATE TABLE t (id int PRIMARY KEY)"
    run = pipeline("binlog", table, "INSERT INTO t VALUES (1)", "DO GET_LOCK('gate', 0)", source="mysql")
    with ThreadPoolExecutor() as pool:
        pool.submit(database(run.source.url), "DO GET_LOCK('gate', 60), '😀'")
        try:
            wait_until(lambda: "User lock" in str(run.source("SHOW PROCESSLIST")), "the statement")
            assert run.sync() == {"new": 1}
        finally:
            run.source("DO RELEASE_LOCK('gate')")
    run.assert_equal()
