"""`check` foresees what `run` will refuse."""

import shutil
import subprocess

import pytest

from tests.harness import Tailrace, series, wait_until
from tests.proxy import Proxy
from tools.postgres import Cluster

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int)"


def assert_both_refuse(run, cause):
    assert cause in run.run("check", status=1).stderr
    assert cause in run.fails()


@pytest.mark.parametrize("capture", ["wal", "trigger"])
def test_objects_of_another_state_folder(pipeline, database, capture):
    run = pipeline(capture, TABLE, target="sqlite")
    run.sync()
    run.run("check")
    shutil.rmtree(run.folder / "state")
    run.target = database("sqlite")
    assert_both_refuse(run.configure({"name": "t", "capture": capture}), "belong to another state folder")


@pytest.mark.parametrize(
    ("rows", "cause"), [("(1), (1)", "is not unique"), ("(1), (NULL)", "NULL in its key")]
)
def test_a_key_that_does_not_tell_the_rows_apart(pipeline, rows, cause):
    run = pipeline("compare", "CREATE TABLE t (id int)", f"INSERT INTO t VALUES {rows}", key=["id"])
    assert_both_refuse(run, cause)


def test_deletes_that_are_held(pipeline):
    fill = f"INSERT INTO t SELECT n, 0 FROM {series(1, 2000)}"
    run = pipeline("compare", TABLE, fill)
    run.sync()
    run.source("DELETE FROM t")
    run.fails()
    assert_both_refuse(run, "--allow-deletes")
    run.source(fill)
    run.run("check")
    run.sync()


def test_a_server_without_room_for_a_replication_connection(database, tmp_path):
    with Cluster(max_wal_senders="0") as server:
        run = Tailrace(tmp_path, database(server.create_database()), database("sqlite"))
        run.source(TABLE)
        result = run.configure({"name": "t", "capture": "wal"}).run("check", status=None)
        assert (result.returncode != 0, "max_wal_senders" in result.stderr) == (True, True)


@pytest.mark.parametrize("target", ["postgres", "mariadb"])
def test_check_is_not_misled_by_a_migration_that_is_loaded_while_it_looks(pipeline, target):
    table = "CREATE TABLE t (id int PRIMARY KEY, body text)"
    run = pipeline("wal", table, "INSERT INTO t VALUES (1, 'a')", target=target)
    with Proxy(run.target.url) as proxy:
        run.target.url = proxy.url + ("?ssl-mode=DISABLED" if run.target.is_mysql else "?sslmode=disable")
        run.configure({"name": "t", "capture": "wal"}).sync()
        run.source("ALTER TABLE t RENAME body TO note", "ALTER TABLE t ADD body text")
        with proxy.holding_after(b"SELECT name, hex"):
            check = subprocess.Popen(run.command("check"), stderr=subprocess.PIPE, text=True)
            wait_until(lambda: proxy.is_holding, "check to have read the notes")
            run.sync()
        said = check.communicate(timeout=60)[1]
    assert check.returncode == 0, said
    assert run.target("SELECT id, note, body FROM t") == [(1, "a", None)]
