"""Columns that are named like those that a target's server keeps for itself."""

import re

import pytest


@pytest.mark.parametrize(
    ("engine", "one", "other"), [("postgres", "xmin", "xmax"), ("mariadb", "db_row_id", "db_trx_id")]
)
def test_a_reserved_name_gets_a_suffix(pipeline, engine, one, other):
    table = f"CREATE TABLE t (id integer PRIMARY KEY, {one} int, plain int)"
    run = pipeline("compare", table, "INSERT INTO t VALUES (1, 2, 3)", target=engine)
    assert f'"{one}" as "{one}_' in run.run("check").stderr
    run.sync()
    run.source(f"ALTER TABLE t RENAME plain TO {other}", "INSERT INTO t VALUES (4, 5, 6)")
    run.sync()
    assert [re.sub("_[0-9a-f]{8}$", "_*", name) for name in run.target.columns("t")] == [
        "id",
        f"{one}_*",
        f"{other}_*",
    ]
    run.assert_equal()
    assert run.verify() == {"identical": 2}
