"""Targets without a key, in servers that demand or generate primary keys."""

import pytest

from tools.mysql import FLAVOURS

SETTINGS = {
    "mariadb": ["innodb_force_primary_key"],
    "mysql": ["sql_require_primary_key", "sql_generate_invisible_primary_key"],
}


@pytest.mark.parametrize(
    ("engine", "setting"), [(flavour, setting) for flavour in FLAVOURS for setting in SETTINGS[flavour]]
)
def test_targets_without_a_key_load_where_the_server_wants_one(pipeline, engine, setting):
    run = pipeline(
        "reload",
        "CREATE TABLE t (n int NOT NULL)",
        "CREATE TABLE own (n int)",
        "CREATE TABLE log (my_row_id int PRIMARY KEY)",
        *(f"INSERT INTO {table} VALUES (1), (2)" for table in ("t", "own", "log")),
        target=engine,
    )
    others = [{"name": "own", "capture": "reload"}, {"name": "log", "capture": "compare", "load": "append"}]
    run.target("CREATE TABLE own (id bigint AUTO_INCREMENT PRIMARY KEY, n int)", f"SET GLOBAL {setting} = ON")
    try:
        # The table gains a key, and loses it again.
        for number, entry in enumerate([{}, {"capture": "compare", "key": ["n"]}, {}], 3):
            run.configure({"name": "t", "capture": "reload"} | entry, *others).run("check")
            run.source(f"INSERT INTO t VALUES ({number})", f"INSERT INTO log VALUES ({number})")
            run.sync()
            assert run.target.rows("t") == [(each,) for each in range(1, number + 1)]
        run.run("verify")
    finally:
        run.target(f"SET GLOBAL {setting} = OFF")
    assert run.target("SELECT n FROM own ORDER BY 1") == [(1,), (2,)]
    assert run.target.columns("log") == ["my_row_id", "_seq", "_label"]
    assert run.target("SELECT my_row_id FROM log ORDER BY _seq") == [(each,) for each in range(1, 6)]
