"""A generated column does not carry a hidden column's values past its mask."""

import pytest

from tests.harness import ENGINES

COLUMNS = (
    "login varchar(40) GENERATED ALWAYS AS (lower(EMAIL)) STORED",
    "mark varchar(40) GENERATED ALWAYS AS (replace(kind, 'x', 'email')) STORED",
)
TABLE = "CREATE TABLE t (id int PRIMARY KEY, email varchar(40), kind varchar(9){})"
INSERT = "INSERT INTO t (id, email, kind) VALUES ({}, 'Secret', 'x')"


@pytest.mark.parametrize("engine", ENGINES)
def test_its_table_stops_until_it_is_hidden_or_included(pipeline, engine):
    create = TABLE.format(", " + ", ".join(COLUMNS))
    run = pipeline("compare", create, INSERT.format(1), source=engine, target="sqlite", exclude="email")
    assert 'column "login" is generated from the hidden column "email"' in run.fails()
    assert run.target.rows("t") is None

    entry = {"name": "t", "capture": "compare"}
    run.configure({**entry, "exclude": ["email", "login"]}).sync()
    assert run.target.rows("t") == [(1, "x", "email")]
    run.configure({**entry, "exclude": "email", "include": "login"}).sync()
    assert run.target("SELECT login FROM t") == [("secret",)]


def test_one_that_a_migration_adds_reaches_no_event(pipeline):
    run = pipeline("wal", TABLE.format(""), INSERT.format(1), exclude="email", fallback="compare")
    run.sync()
    run.source(f"ALTER TABLE t ADD {COLUMNS[0]}", INSERT.format(2))
    assert "is generated from the hidden column" in run.fails()
    assert "secret" not in run.run("tail").stdout.lower()
    assert run.target.columns("t") == ["id", "kind"]
