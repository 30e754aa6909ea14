"""A value that the target rejects, and that a transform or the source mends afterwards."""

import itertools
import json

import pytest

from tools.process import wait_until

LOADS = ["upsert", "soft_delete", "history", "append"]
POLICIES = pytest.mark.parametrize(
    ("on_error", "load"), list(itertools.product(["stop", "hold_table", "quarantine"], LOADS))
)
OWN_COLUMNS = {
    "upsert": ", PRIMARY KEY (id)",
    "soft_delete": ", _deleted_at text, PRIMARY KEY (id)",
    "history": ", _seq bigint, _valid_from text, _valid_to text, PRIMARY KEY (id, _seq)",
    "append": ", _seq bigint, _label text",
}


class Picky:
    """The target of t rejects a negative n. Row 1 has got one, between two good versions of row 2."""

    def __init__(self, pipeline, on_error="stop", load="upsert"):
        self.on_error, self.load = on_error, load
        self.run = run = pipeline("trigger", "CREATE TABLE t (id int PRIMARY KEY, n int, m int)")
        run.source("INSERT INTO t VALUES (1, 1, 0), (2, 1, 0)")
        run.target(f"CREATE TABLE t (id int, n int CHECK (n >= 0), m int{OWN_COLUMNS[load]})")
        self.configure().sync()
        for change in ("m = 1 WHERE id = 2", "n = -5, m = 1 WHERE id = 1", "m = 2 WHERE id = 2"):
            run.source(f"UPDATE t SET {change}")
            run.run("run", "--once", status=None)

    def configure(self, **options):
        entry = {"name": "t", "capture": "trigger", "load": self.load, **options}
        return self.run.configure(entry, sink=f'on_error = "{self.on_error}"')

    def current(self, columns="id, n, m"):
        condition = {
            "upsert": "true",
            "soft_delete": "_deleted_at IS NULL",
            "history": "_valid_to IS NULL",
            "append": "_label != 'deleted' AND _seq = (SELECT max(_seq) FROM t u WHERE u.id = t.id)",
        }[self.load]
        return self.run.target(f"SELECT {columns} FROM t WHERE {condition} ORDER BY id")

    def versions(self, column, key):
        return [
            value for (value,) in self.run.target(f"SELECT {column} FROM t WHERE id = {key} ORDER BY _seq")
        ]

    def quarantined(self):
        return [each["after"] for each in json.loads(self.run.run("quarantine", "--json").stdout)]


@POLICIES
@pytest.mark.parametrize(
    ("mend", "columns", "rows"),
    [
        ({"derive": {"n": "abs(n)"}, "keep_hidden_past": True}, "id, n, m", [(1, 5, 1), (2, 1, 2)]),
        ({"where": "n >= 0"}, "id, n, m", [(2, 1, 2)]),
        ({"exclude": ["n"], "keep_hidden_past": True}, "id, m", [(1, 1), (2, 2)]),
    ],
    ids=["derive", "where", "exclude"],
)
def test_a_transform_frees_the_sink(pipeline, on_error, load, mend, columns, rows):
    picky = Picky(pipeline, on_error, load)
    picky.configure(**mend).sync()
    assert picky.current(columns) == rows
    assert picky.quarantined() == []
    if load in ("history", "append"):
        assert picky.versions("m", 2)[:3] == [0, 1, 2]


@POLICIES
def test_a_later_change_frees_the_sink_and_no_version_is_lost(pipeline, on_error, load):
    picky = Picky(pipeline, on_error, load)
    run = picky.run
    run.source("UPDATE t SET n = 5 WHERE id = 1")
    run.sync()
    assert picky.current() == [(1, 5, 1), (2, 1, 2)]
    if load not in ("history", "append"):
        assert picky.quarantined() == []
        return
    assert picky.versions("m", 2) == [0, 1, 2]
    assert picky.quarantined() == [{"id": 1, "n": -5, "m": 1}]
    run.target("PRAGMA writable_schema = ON", "UPDATE sqlite_master SET sql = replace(sql, 'n >= 0', '1')")
    run.target(f"PRAGMA schema_version = {run.target.one('PRAGMA schema_version') + 1}")
    run.run("quarantine", "retry")
    assert picky.versions("n", 1) == [1, -5, 5]
    assert picky.current() == [(1, 5, 1), (2, 1, 2)]


@pytest.mark.parametrize("load", LOADS)
def test_a_value_that_nothing_mends_still_stops_the_sink(pipeline, load):
    picky = Picky(pipeline, load=load)
    picky.run.source("UPDATE t SET n = -6 WHERE id = 1")
    assert "key id = 1" in picky.run.fails()
    assert "key id = 1" in picky.configure(derive={"more": "m + 1"}).fails()
    assert picky.current() == [(1, 1, 0), (2, 1, 1)]
    assert picky.quarantined() == []


@pytest.mark.parametrize("load", ["upsert", "append"])
def test_a_delete_mends_a_row(pipeline, load):
    picky = Picky(pipeline, load=load)
    picky.run.source("DELETE FROM t WHERE id = 1")
    picky.run.sync()
    assert picky.current() == [(2, 1, 2)]


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_reload_of_the_daemon_frees_the_sink(pipeline, remember):
    table = "CREATE TABLE t (id int PRIMARY KEY, v varchar(9))"
    run = pipeline("binlog", table, r"INSERT INTO t VALUES (1, 'a\0b')", target="postgres", remember=remember)
    with run.daemon():
        run.await_message("key id = 1")
        mend = {"v": r"regexp_replace(v, '\x00', '', 'g')"}
        run.configure({"name": "t", "capture": "binlog", "remember": remember, "derive": mend}).run("reload")
        wait_until(lambda: any("ab" in row for row in run.target.rows("t")), "the mended value")
        wait_until(lambda: run.status("sinks")["state"] != "error", "the error to end")


def test_a_filter_frees_the_sink_of_a_key_that_it_rejects(pipeline):
    table = "CREATE TABLE t (id varchar(9) PRIMARY KEY, n int)"
    run = pipeline("binlog", table, r"INSERT INTO t VALUES ('a\0b', 1), ('c', 2)", target="postgres")
    run.fails()
    run.configure({"name": "t", "capture": "binlog", "where": "n > 1"}).sync()
    assert run.target.rows("t") == [("c", 2)]


def test_another_type_frees_the_sink(pipeline):
    table = "CREATE TABLE t (id int PRIMARY KEY, v int)"
    run = pipeline("trigger", table, "INSERT INTO t VALUES (1, 7), (2, 'seven')", target="postgres")
    run.fails()
    run.configure({"name": "t", "capture": "trigger", "types": {"v": "text"}}).sync()
    assert run.target("SELECT id, v FROM t ORDER BY id") == [(1, "7"), (2, "seven")]


def test_a_later_reload_mends_a_table_without_a_key(pipeline):
    run = pipeline("reload", "CREATE TABLE t (n int)", "INSERT INTO t VALUES (1), (-1)")
    run.target("CREATE TABLE t (n int CHECK (n >= 0))")
    run.fails()
    run.fails()
    run.source("UPDATE t SET n = 1")
    run.sync()
    assert run.target.rows("t") == [(1,), (1,)]
