"""Without a catalog number or a logged statement, a twin is recognized by its values."""

import pytest


@pytest.mark.parametrize("engine", ["sqlite", "mariadb"])
@pytest.mark.parametrize(
    ("columns", "twin", "factor", "options"),
    [
        ("note int, amount int", "bigint", 1, {}),
        ("note int, amount int", "int", 100, {}),
        ("note int, amount int", "bigint", 100, {"derive": {"note": "note + 1"}}),
        ("amount int, note int", "bigint", 1, {}),
    ],
)
def test_a_view_on_a_twin_follows_it(pipeline, engine, columns, twin, factor, options):
    tailrace = pipeline(
        "trigger",
        f"CREATE TABLE t (id int PRIMARY KEY, {columns})",
        "INSERT INTO t (id, amount) VALUES (1, 4), (2, 6)",
        source=engine,
        target="sqlite",
        **options,
    )
    tailrace.sync()
    tailrace.source(f"ALTER TABLE t ADD twin {twin}", f"UPDATE t SET twin = amount * {factor}")
    tailrace.sync()
    tailrace.target("CREATE VIEW total AS SELECT sum(twin) FROM t")
    tailrace.source("ALTER TABLE t DROP COLUMN amount", "ALTER TABLE t RENAME COLUMN twin TO amount")
    tailrace.sync()
    tailrace.source("UPDATE t SET amount = 1")
    tailrace.sync()
    assert tailrace.target.rows("total") == [(2,)]


def test_a_twin_that_is_given_up_stays_a_dropped_column(pipeline):
    tailrace = pipeline(
        "trigger",
        "CREATE TABLE t (id int PRIMARY KEY, amount int, twin int)",
        "INSERT INTO t VALUES (1, 4, 4), (2, 6, 6)",
    )
    tailrace.sync()
    tailrace.source("ALTER TABLE t DROP COLUMN twin", "UPDATE t SET amount = 5 WHERE id = 1")
    tailrace.sync()
    assert tailrace.target.rows("t") == [(1, 5, 4), (2, 6, 6)]
