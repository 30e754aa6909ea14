"""Targets that users made themselves, with their own columns, indexes and constraints."""

import pytest

from tests.harness import ENGINES, series

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int)"
ROWS = "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)"
SWAP = "UPDATE t SET v = 30 - v WHERE id < 3"
PAIRS = "SELECT id, v FROM t ORDER BY id"
WORDS = "CREATE TABLE t (k varchar(9) {} PRIMARY KEY, v int)"

# Columns that only the target has, and values that are easily spoilt on a way out of it and back.
OWN = {
    "postgres": (
        "serial bigint GENERATED ALWAYS AS IDENTITY, a float8, b bytea, c timestamptz, d text[], e jsonb",
        "a = 0.1::float8 + 0.2, b = '\\x00ff', c = now(), d = '{a,NULL}', e = '{\"a\": 1.50}'",
    ),
    "mysql": (
        "serial int AUTO_INCREMENT UNIQUE, a float, b blob, c timestamp(6) NULL, d bit(9), e json",
        "a = 0.123456789, b = x'00ff', c = now(6), d = 257, e = '{\"a\": 1.5}'",
    ),
    "sqlite": ("a real, b blob, c, d numeric", "a = 0.1 + 0.2, b = x'00ff', c = '007', d = 'word'"),
}
OWN["mariadb"] = OWN["mysql"]


def own_values(target):
    return [{**row, "v": None, "twice": None} for row in target.records("t")]


@pytest.mark.parametrize("engine", ENGINES)
def test_rows_trade_unique_values_and_only_a_true_collision_is_refused(pipeline, engine):
    run = pipeline("compare", TABLE, f"INSERT INTO t SELECT n, n FROM {series(1, 400)}", target=engine)
    columns, values = OWN[engine]
    run.target(
        "CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL UNIQUE, note varchar(9) DEFAULT 'default', "
        f"twice int GENERATED ALWAYS AS (2 * v) STORED, {columns})"
    )
    run.sync()
    run.target(
        f"UPDATE t SET note = CASE id % 3 WHEN 0 THEN '' WHEN 1 THEN 'mine' END, {values} WHERE id > 1"
    )
    before = own_values(run.target)
    run.source(
        "UPDATE t SET v = 3 - v WHERE id < 3",  # A swap,
        "UPDATE t SET v = v + 1 WHERE id BETWEEN 5 AND 8",  # a chain that ends at a row which leaves,
        "DELETE FROM t WHERE id = 9",
        "INSERT INTO t VALUES (401, 5)",  # a new row that takes what the chain frees,
        "UPDATE t SET v = 100 + (v - 99) % 301 WHERE id BETWEEN 100 AND 400",  # and a long cycle.
    )
    run.sync()
    assert run.target(PAIRS) == run.source(PAIRS)
    *kept, added = own_values(run.target)
    assert (kept, added["note"]) == (before[:8] + before[9:], "default")

    before = run.target.records("t")
    run.source("UPDATE t SET v = 3 - v WHERE id < 3", "UPDATE t SET v = 4 WHERE id = 50")
    assert "table t: key id = 50: " in run.fails()
    assert run.target.records("t") == before


@pytest.mark.parametrize(
    ("engine", "index"),
    [
        ("postgres", "CREATE UNIQUE INDEX i ON t (abs(v)) WHERE v > 0"),
        ("postgres", "ALTER TABLE t ADD EXCLUDE USING gist (int4range(v, v + 5) WITH &&)"),
        ("postgres", "ALTER TABLE t ADD UNIQUE (v) DEFERRABLE INITIALLY DEFERRED"),
        ("postgres", "ALTER TABLE t ADD UNIQUE (v) DEFERRABLE, ADD up int REFERENCES t ON DELETE SET NULL"),
        *[("mysql", "CREATE UNIQUE INDEX i ON t ((abs(v)))")] * ("mysql" in ENGINES),
        ("sqlite", "CREATE UNIQUE INDEX i ON t (abs(v)) WHERE v > 0"),
    ],
)
def test_other_kinds_of_index_allow_a_swap_and_name_a_collision(pipeline, engine, index):
    run = pipeline("compare", TABLE, ROWS, target=engine)
    run.target(TABLE, index)
    run.sync()
    run.source(SWAP)
    run.sync()
    run.source("INSERT INTO t VALUES (4, 30)")
    assert "table t: key id = 4: " in run.fails()
    assert run.target(PAIRS) == [(1, 20), (2, 10), (3, 30)]


def test_a_value_that_only_moves_deletes_no_row(pipeline):
    run = pipeline("compare", TABLE, ROWS)
    run.target(
        "CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE)",
        "CREATE TRIGGER never BEFORE DELETE ON t BEGIN SELECT RAISE(ABORT, 'deleted'); END",
    )
    run.sync()
    run.source("UPDATE t SET v = v + 10 WHERE id > 1")
    run.sync()
    run.assert_equal()


def test_rows_that_wait_follow_the_later_writes_of_a_large_transaction(pipeline):
    modes = {
        "upsert": ("PRIMARY KEY (id)", "true"),
        "soft_delete": ("_deleted_at timestamptz, PRIMARY KEY (id)", "_deleted_at IS NULL"),
        "history": (
            "_seq bigint, _valid_from timestamptz, _valid_to timestamptz, PRIMARY KEY (id, _seq)",
            "_valid_to IS NULL",
        ),
    }
    run = pipeline("wal", "CREATE TABLE padding (id int PRIMARY KEY, v text)")
    for load, (more, is_current) in modes.items():
        run.source(
            f"CREATE TABLE {load} (id int PRIMARY KEY, v int)",
            f"INSERT INTO {load} SELECT n, n FROM generate_series(1, 5) n",
        )
        run.target(
            f"CREATE TABLE {load} (id int, v int, {more})",
            f"CREATE UNIQUE INDEX ON {load} (v) WHERE {is_current}",
        )
    tables = [{"name": load, "capture": "wal", "load": load} for load in modes]
    run.configure({"name": "padding", "capture": "wal"}, *tables).sync()
    run.source(
        "BEGIN",
        *(f"UPDATE {load} SET v = CASE id WHEN 1 THEN 2 ELSE 5 END WHERE id IN (1, 3, 4)" for load in modes),
        "INSERT INTO padding SELECT n, repeat('x', 500000) FROM generate_series(1, 70) n",
        *(
            f"UPDATE {load} SET v = id * 3 - 5 WHERE id IN (2, 4); DELETE FROM {load} WHERE id = 3"
            for load in modes
        ),
        "COMMIT",
    )
    run.sync()
    for load, (_, is_current) in modes.items():
        current = run.target(f"SELECT id, v FROM {load} WHERE {is_current} ORDER BY id")
        assert current == [(1, 2), (2, 1), (4, 7), (5, 5)], load
    assert run.target("SELECT id, v FROM soft_delete WHERE _deleted_at IS NOT NULL") == [(3, 5)]
    assert run.target("SELECT v FROM history WHERE id = 4 ORDER BY _seq") == [(4,), (5,), (7,)]


def test_a_swap_between_the_ends_of_a_long_scan_is_loaded_and_replayed(pipeline):
    rows = f"INSERT INTO t SELECT n, n, '' FROM {series(1, 300)}"
    run = pipeline("compare", "CREATE TABLE t (id int PRIMARY KEY, v int, padding text)", rows)
    run.target("CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE, padding text)")
    run.sync()
    run.source("UPDATE t SET padding = printf('%.100000c', 'x'), v = iif(id IN (1, 300), 301 - v, v)")
    run.sync()
    assert run.target(PAIRS) == run.source(PAIRS)
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert run.target(PAIRS) == run.source(PAIRS)


@pytest.mark.parametrize("on_existing", ["adopt", "keep"])
def test_rows_that_were_there_and_a_repair_trade_values_too(pipeline, on_existing):
    run = pipeline("compare", TABLE, ROWS, target="mariadb")
    run.configure({"name": "t", "capture": "compare"}, sink=f'on_existing = "{on_existing}"')
    run.target(
        "CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE, note int)",
        "INSERT INTO t VALUES (1, 20, 1), (2, 30, 2), (3, 10, 3), (4, 40, 4)",
    )
    wanted = [(1, 10, 1), (2, 20, 2), (3, 30, 3)] + [(4, 40, 4)] * (on_existing == "keep")
    run.sync()
    assert run.target.rows("t") == wanted
    run.target("UPDATE t SET v = -v WHERE id < 3", "UPDATE t SET v = 30 + v WHERE id < 3")
    assert run.verify("--repair")["changed"] == 2
    assert run.target.rows("t") == wanted


def test_an_appended_row_that_collides_is_named_without_its_value(pipeline):
    run = pipeline(
        "compare", TABLE, "INSERT INTO t VALUES (1, 777), (2, 777)", target="mariadb", load="append"
    )
    run.target("CREATE TABLE t (id int, v int UNIQUE, _seq bigint, _label text)")
    assert "table t: key id = 2: Duplicate entry '...' for key" in run.fails()


FAMILY = [
    "CREATE TABLE parent (id int PRIMARY KEY, v int UNIQUE)",
    "CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE)",
]


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_foreign_keys_neither_object_nor_cascade(pipeline, engine):
    run = pipeline("compare", *FAMILY, "INSERT INTO child VALUES (1, 1), (2, 2), (3, 3)", target=engine)
    run.target(*FAMILY)
    run.configure({"name": "*", "capture": "compare"}).sync()
    run.source("INSERT INTO parent VALUES (1, 1), (2, 2), (3, 3)")
    run.sync()
    run.source(
        "DELETE FROM parent WHERE id > 1", "UPDATE parent SET v = 2", "INSERT INTO parent VALUES (2, 1)"
    )
    run.sync()
    run.assert_equal("parent")
    run.assert_equal("child")


def test_triggers_fire_where_no_foreign_key_is_involved_or_if_told_to(pipeline):
    rows = ["INSERT INTO parent VALUES (1, 1)", "INSERT INTO child VALUES (1, 1)", ROWS]
    run = pipeline("wal", TABLE, *FAMILY)
    run.target(
        TABLE,
        *FAMILY,
        "CREATE TABLE fired (name text)",
        "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN INSERT INTO fired VALUES (TG_TABLE_NAME); RETURN NULL; END'",
        *(
            f"CREATE TRIGGER tell AFTER INSERT ON {name} EXECUTE FUNCTION tell()"
            for name in ("t", "parent", "child")
        ),
        "ALTER TABLE child ENABLE ALWAYS TRIGGER tell",
    )
    run.configure({"name": "*", "capture": "wal"}).sync()
    run.source("BEGIN", *rows, "COMMIT")
    run.sync()
    assert run.target.rows("fired") == [("child",), ("t",)]


def test_a_foreign_key_that_is_added_meanwhile_does_not_cascade(pipeline):
    run = pipeline("wal", TABLE, ROWS)
    with run.daemon():
        run.await_equal()
        run.target("CREATE TABLE mine (id int REFERENCES t ON DELETE CASCADE)", "INSERT INTO mine VALUES (1)")
        run.source("DELETE FROM t WHERE id = 1")
        run.await_equal()
    assert run.target.rows("mine") == [(1,)]


def test_a_role_that_cannot_bypass_foreign_keys_is_told_the_cure(pipeline):
    run = pipeline("compare", *FAMILY, "INSERT INTO child VALUES (1, 1)", target="postgres")
    run.target(*FAMILY, "CREATE ROLE loader LOGIN", "GRANT ALL ON parent, child TO loader")
    run.target("GRANT CREATE ON SCHEMA public TO loader")
    run.target.url = run.target.url.replace("admin@", "loader@")
    run.configure({"name": "child", "capture": "compare"})
    assert "ALTER TABLE child DROP CONSTRAINT child_parent_fkey" in run.fails()
    run.target(run.run("check", status=1).stderr.split("run: ")[1].splitlines()[0])
    run.sync()
    run.assert_equal("child")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_generated_column_is_computed_and_a_required_one_is_named(pipeline, engine):
    table = "CREATE TABLE t (twice int, id int PRIMARY KEY, v int)"
    run = pipeline("compare", table, "INSERT INTO t VALUES (2, 1, 1)", target=engine, load="soft_delete")
    run.target(
        "CREATE TABLE t (id int PRIMARY KEY, v int, twice int GENERATED ALWAYS AS (2 * v) STORED, "
        "mine int NOT NULL)"
    )
    assert 'column "mine" of target' in run.run("check", status=1).stderr
    run.target("ALTER TABLE t DROP COLUMN mine")
    run.sync()
    run.source("UPDATE t SET v = 2, twice = 4")
    run.sync()
    assert run.target.rows("t") == [(1, 2, 4, None)]


def test_a_generated_key_is_refused(pipeline):
    run = pipeline("compare", TABLE)
    run.target("CREATE TABLE t (v int, id int GENERATED ALWAYS AS (v) STORED UNIQUE)")
    assert 'column "id" of target t is generated' in run.run("check", status=1).stderr


def test_identity_columns_take_the_values_of_the_source(pipeline):
    run = pipeline("compare", TABLE, ROWS, target="postgres")
    identity = "int GENERATED ALWAYS AS IDENTITY"
    run.target(f"CREATE TABLE t (id {identity} PRIMARY KEY, v {identity}, mine serial)")
    run.sync()
    run.source("UPDATE t SET v = 21 WHERE id = 2")
    run.sync()
    run.source("ALTER TABLE t DROP v", "INSERT INTO t VALUES (9)")
    run.sync()
    *kept, added = run.target.rows("t")
    assert (kept, added[:2]) == ([(1, 10, 1), (2, 21, 2), (3, 30, 3)], (9, 1))


@pytest.mark.parametrize(
    "made",
    [
        "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v int)",
        f"{TABLE} PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (9);"
        "CREATE TABLE high PARTITION OF t DEFAULT; CREATE UNIQUE INDEX ON low (v)",
        f"{TABLE}; CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (3, -1), (4, -1)",
    ],
    ids=["deferrable", "partitioned", "inherited"],
)
def test_other_kinds_of_table_in_postgres(pipeline, made):
    run = pipeline(
        "compare", TABLE, f"INSERT INTO t SELECT n, 10 * n FROM {series(1, 300)}", target="postgres"
    )
    run.target(made)
    others = run.target.rows("t")
    run.sync()
    run.source(SWAP, "DELETE FROM t WHERE id = 3", "UPDATE t SET v = v + 1 WHERE id > 3")
    run.sync()
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert sorted(run.target.rows("t")) == sorted(run.source.rows("t") + others)


def test_a_strict_table_without_row_ids_takes_any_value_and_a_new_column(pipeline):
    run = pipeline(
        "compare", "CREATE TABLE t (id int PRIMARY KEY, v)", "INSERT INTO t VALUES (1, '007'), (2, 7)"
    )
    run.target("CREATE TABLE t (id int PRIMARY KEY, v ANY UNIQUE) STRICT, WITHOUT ROWID")
    run.sync()
    run.source("UPDATE t SET v = iif(id = 1, 7, '007')")
    run.sync()
    run.source("ALTER TABLE t ADD name varchar(9) DEFAULT '1'", "ALTER TABLE t ADD price numeric DEFAULT 1.5")
    run.sync()
    run.assert_equal()


def test_a_row_id_makes_up_no_value_for_null(pipeline):
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, NULL)")
    run.target("CREATE TABLE t (id int UNIQUE, v integer PRIMARY KEY)")
    assert 'table t: key id = 1: column "v"' in run.fails()


@pytest.mark.parametrize(("collation", "twin"), [("NOCASE", "A"), ("RTRIM", "a ")])
def test_keys_that_only_sqlites_collation_equates_are_not_merged(pipeline, collation, twin):
    run = pipeline("compare", WORDS.format(""), "INSERT INTO t VALUES ('a', 1)")
    run.target(WORDS.format(f"COLLATE {collation}"))
    run.sync()
    run.source(f"INSERT INTO t VALUES ('{twin}', 2)")
    assert f"table t: key k = '{twin}': the target's key takes this row for one" in run.fails()
    assert run.target.rows("t") == [("a", 1)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_respelt_key_takes_the_place_of_its_deleted_row(pipeline, engine):
    run = pipeline("wal", WORDS.format(""), target=engine, load="soft_delete")
    if engine == "postgres":
        run.target("CREATE EXTENSION citext")
    key = {"postgres": "citext", "sqlite": "text COLLATE NOCASE"}.get(
        engine, "varchar(9) COLLATE utf8mb4_general_ci"
    )
    run.target(f"CREATE TABLE t (k {key} PRIMARY KEY, v int, mine int DEFAULT 0)")
    run.source("INSERT INTO t VALUES ('a', 1)")
    run.sync()
    run.target("UPDATE t SET mine = 5")
    run.source("BEGIN", "INSERT INTO t VALUES ('b', 2)", "UPDATE t SET k = upper(k)", "COMMIT")
    run.sync()
    assert run.target.rows("t") == [("A", 1, 5, None), ("B", 2, 0, None)]
