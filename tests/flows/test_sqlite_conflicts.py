"""The ON CONFLICT clauses of SQLite's tables lose no row, and those of its triggers work."""

import pytest

from tests.flows.flow import rows, step


@pytest.mark.parametrize("words", [(), ("--as-written",)])
@pytest.mark.parametrize("clause", ["ON CONFLICT REPLACE", "on/**/conflict\nignore"])
def test_a_table_s_own_clause_neither_drops_nor_replaces_a_row(flow, database, clause, words):
    db = flow.connect(database("sqlite"))
    db(
        f"CREATE TABLE parent (id int PRIMARY KEY {clause}, v text)",
        "CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE)",
        "CREATE TABLE staged (id int, v text)",
        "INSERT INTO parent VALUES (1, 'old')",
        "INSERT INTO child VALUES (1)",
        "INSERT INTO staged VALUES (1, 'new')",
    )
    said = flow.fails(step("query", table="staged"), step("insert", table="parent"), words=words)
    assert "UNIQUE constraint failed" in said
    assert (db.rows("parent"), db.rows("child")) == ([(1, "old")], [(1,)])


def test_a_trigger_ignores_and_replaces_as_for_any_client(flow, database):
    db = flow.connect(database("sqlite"))
    db(
        "CREATE TABLE t (id int PRIMARY KEY, v text, conflict_id int)",
        "CREATE TABLE seen (v text PRIMARY KEY, id int)",
        "CREATE TRIGGER a AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO seen VALUES (new.v, new.id); END",
        "CREATE TRIGGER b AFTER UPDATE ON t BEGIN INSERT OR REPLACE INTO seen VALUES (new.v, new.id); END",
    )
    flow.run(rows("id int; v text", (1, "a"), (2, "a"), (3, "b")), step("insert", table="t"))
    assert db.rows("seen") == [("a", 1), ("b", 3)]
    flow.run(rows("id int; v text", (2, "b")), step("upsert", table="t", key=["id"]))
    assert db.rows("seen") == [("a", 1), ("b", 2)]
