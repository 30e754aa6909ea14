"""SQLite keeps text in a column that is declared BLOB, which is how PHP applications fill such columns."""

import pytest

from tests.harness import SERVERS

TABLE = "CREATE TABLE t (a int NOT NULL, k BLOB NOT NULL, n int, PRIMARY KEY (a, k))"


def rows(run):
    return [
        (bytes(key), n) for _, key, n in sorted(run.target("SELECT a, k, n FROM t"), key=lambda row: row[2])
    ]


@pytest.mark.parametrize("target", SERVERS)
def test_text_keys_load_as_their_bytes(pipeline, target):
    run = pipeline("trigger", TABLE, target=target)
    run.sync()
    run.source("INSERT INTO t VALUES (1, 'Grüße', 1), (1, 'b', 2)")
    run.sync()
    run.source(
        "UPDATE t SET n = 3 WHERE n = 1", "DELETE FROM t WHERE n = 2", "INSERT INTO t VALUES (1, 'c', 4)"
    )
    run.sync()
    assert rows(run) == [("Grüße".encode(), 3), (b"c", 4)]
    assert run.verify() == {"identical": 2}


@pytest.mark.parametrize(("first", "twin"), [("'a'", "x'61'"), ("x'61'", "'a'")])
def test_a_twin_of_the_other_kind_never_takes_a_rows_place(pipeline, first, twin):
    run = pipeline("trigger", TABLE, f"INSERT INTO t VALUES (1, {first}, 1)", target="postgres")
    run.sync()
    run.source(f"INSERT INTO t VALUES (1, {twin}, 2)")
    assert "a key of another type" in run.fails()
    run.source("DELETE FROM t WHERE n = 2", f"INSERT INTO t VALUES (2, {first}, 3)")
    run.configure({"name": "t", "capture": "trigger"}, sink='on_error = "quarantine"').run(
        "run", "--once", status=None
    )
    assert rows(run) == [(b"a", 1), (b"a", 3)]


def test_twins_in_the_first_load_are_refused(pipeline):
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, 'a', 1), (1, x'61', 2)", target="postgres")
    assert "a key of another type" in run.fails()
    assert run.target.rows("t") == []
