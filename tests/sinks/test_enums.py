"""Enums: the empty value, new labels, and arrays of them."""

import pytest

from tests.harness import series
from tools.mysql import FLAVOURS

ENUMS = "CREATE TABLE t (id int PRIMARY KEY, e enum('a', 'b') NOT NULL, v {})"


@pytest.mark.parametrize(
    ("target", "load"),
    [*((flavour, "upsert") for flavour in FLAVOURS), ("mariadb", "append"), ("postgres", "upsert")],
)
def test_the_empty_value_of_an_enum_loads(pipeline, target, load):
    rows = f"INSERT IGNORE INTO t SELECT n, IF(n % 10 = 0, 'a', 'invalid'), n FROM {series(1, 900)}"
    run = pipeline("binlog", ENUMS.format("int"), rows, target=target, load=load)
    run.sync()
    run.source("UPDATE IGNORE t SET e = 'invalid' WHERE id = 10", "UPDATE t SET v = 0 WHERE id = 1")
    run.sync()
    latest = dict(run.target("SELECT id, e FROM t ORDER BY " + ("_seq" if load == "append" else "id")))
    assert latest == dict(run.source("SELECT id, e FROM t"))
    assert latest[10] == latest[1] == ""
    if load == "upsert":
        assert run.verify() == {"identical": 900}


@pytest.mark.parametrize("target", FLAVOURS)
def test_an_empty_enum_lets_no_other_value_be_changed(pipeline, target):
    run = pipeline("binlog", ENUMS.format("int"), "INSERT IGNORE INTO t VALUES (1, '', 300)", target=target)
    run.target(ENUMS.format("tinyint"))
    assert "key id = 1: Out of range value for column 'v'" in run.fails()
    assert run.target.rows("t") == []


@pytest.mark.parametrize("engine", FLAVOURS)
def test_new_labels_reach_the_columns_of_a_schema_dump(pipeline, engine):
    table = "CREATE TABLE t (id int PRIMARY KEY, e enum('a') NOT NULL DEFAULT 'a', s set('x'))"
    run = pipeline("binlog", table, source=engine)
    run.target(table)
    run.source(
        "ALTER TABLE t MODIFY e enum('a', 'b') NOT NULL",
        "INSERT IGNORE INTO t VALUES (0, '', ''), (1, 'b', 'x')",
    )
    run.sync()
    run.source(
        "ALTER TABLE t MODIFY e enum('c', 'a', 'b') NOT NULL, MODIFY s set('x', 'y')",
        "INSERT INTO t VALUES (2, 'c', 'x,y')",
    )
    run.sync()
    assert run.target.rows("t") == [(0, "", ""), (1, "b", "x"), (2, "c", "x,y")]
    assert "enum('c','a','b')" in run.target("SHOW CREATE TABLE t")[0][1]


DUMP = (
    "CREATE TYPE mood AS ENUM ('sad', 'ok')",
    "CREATE TYPE size AS ENUM ('s')",
    "CREATE TYPE tag AS ENUM ('a')",
    "CREATE DOMAIN feeling AS mood",
    "CREATE TABLE t (id int, size size, mood feeling, tags tag[], PRIMARY KEY (id, size))",
)


def test_new_labels_reach_the_types_of_a_schema_dump_in_their_order(pipeline):
    run = pipeline("wal", *DUMP, "INSERT INTO t VALUES (1, 's', 'ok', '{a}')")
    run.target(*DUMP)
    run.sync()
    run.source(
        "ALTER TYPE mood ADD VALUE 'it''s so-so' BEFORE 'ok'",
        "ALTER TYPE mood ADD VALUE 'grim' BEFORE 'sad'",
        "ALTER TYPE tag ADD VALUE 'b, \"c\"'",
        "ALTER TYPE size ADD VALUE 'l'",
        "INSERT INTO t VALUES (2, 's', 'it''s so-so', array['a', NULL, 'b, \"c\"']::tag[])",
        "INSERT INTO t VALUES (3, 'l')",
        "DELETE FROM t WHERE id = 3",
    )
    run.sync()
    run.assert_equal()
    assert run.target.one("SELECT enum_range(NULL::mood)::text[]") == ["grim", "sad", "it's so-so", "ok"]
    assert run.verify() == {"identical": 2}


def test_a_label_that_the_role_may_not_add_is_named_with_its_sql(pipeline):
    labels = [f"ALTER TYPE mood ADD VALUE '{label}'" for label in ("fine", "glad")]
    run = pipeline("wal", *DUMP, *labels, "INSERT INTO t VALUES (1, 's', 'glad')")
    run.target(
        *DUMP, "CREATE ROLE loader LOGIN", "GRANT ALL ON t TO loader", "GRANT ALL ON SCHEMA public TO loader"
    )
    run.file.write_text(
        run.file.read_text().replace(run.target.url, run.target.url.replace("admin", "loader"))
    )
    said = run.fails()
    assert "key id = 1, size = 's'" in said
    assert "type mood lacks a label of the source" in said
    run.target(said.rsplit("run: ", 1)[1].splitlines()[0])
    run.sync()
    run.assert_equal()


ARRAYS = (
    "CREATE TYPE mood AS ENUM ('ok', 'so so')",
    "CREATE DOMAIN score AS int",
    "CREATE DOMAIN high AS score",
    "CREATE DOMAIN moods AS mood[]",
    "CREATE DOMAIN address AS inet",
    "CREATE TABLE t (id int PRIMARY KEY, a mood[], b high[], c moods, d address[])",
    """INSERT INTO t VALUES (1, '{ok,"so so",NULL}', '{{1},{2}}', '{ok}', '{::1}')""",
)


def test_arrays_of_enums_and_domains_stay_arrays(pipeline):
    run = pipeline("wal", *ARRAYS)
    run.sync()
    assert run.target.rows("t") == [(1, ["ok", "so so", None], [[1], [2]], ["ok"], ["::1"])]
    assert run.verify() == {"identical": 1}


def test_a_text_column_for_such_an_array_stays(pipeline):
    run = pipeline("wal", *ARRAYS)
    run.target("CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text, d text)")
    run.sync()
    assert run.target.rows("t") == [(1, '{ok,"so so",NULL}', "{{1},{2}}", "{ok}", "{::1}")]
    assert run.verify() == {"identical": 1}
