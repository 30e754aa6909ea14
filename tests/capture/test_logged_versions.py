"""Every version that a log holds arrives, whatever is done to its table before the log is read."""

import pytest

from tools.mysql import FLAVOURS
from tools.process import wait_until

LOGS = pytest.mark.parametrize("engine", ["postgres", *FLAVOURS])
LARGE = "(SELECT string_agg(md5((n + {})::text), '') FROM generate_series(1, 400) n)"


def loaded(pipeline, engine, *statements, **options):
    capture = "wal" if engine == "postgres" else "binlog"
    statements = statements or ("CREATE TABLE t (id int PRIMARY KEY, a int)", "INSERT INTO t VALUES (1, 0)")
    tailrace = pipeline(capture, *statements, source=engine, target="sqlite", **options)
    tailrace.sync()
    tailrace.events()
    return tailrace


def afters(tailrace):
    return [event["after"] for event in tailrace.events()]


def retype(engine, column, type_, using=""):
    if engine == "postgres":
        return f"ALTER TABLE t ALTER {column} TYPE {type_} USING {using or column}::{type_}"
    return f"ALTER TABLE t MODIFY {column} {type_}"


@LOGS
def test_each_version_has_the_columns_of_its_time(pipeline, engine):
    tailrace = loaded(pipeline, engine, load="history")
    tailrace.source(
        "UPDATE t SET a = 1",
        "ALTER TABLE t ADD b int",
        "UPDATE t SET a = 2, b = 20",
        "ALTER TABLE t RENAME COLUMN b TO c",
        "UPDATE t SET a = 3, c = 30",
        "ALTER TABLE t DROP a",
        "UPDATE t SET c = 40",
    )
    tailrace.sync()
    assert afters(tailrace) == [
        {"id": 1, "a": 1},
        {"id": 1, "a": 2, "b": 20},
        {"id": 1, "a": 3, "c": 30},
        {"id": 1, "c": 40},
    ]
    versions = tailrace.target("SELECT a, c FROM t ORDER BY _seq")
    assert versions == [(0, None), (1, None), (2, 20), (3, 30), (None, 40)]


@LOGS
def test_a_rename_is_known_although_every_value_has_changed(pipeline, engine):
    tailrace = loaded(pipeline, engine, load="history", where="id > 0")
    tailrace.source("UPDATE t SET a = 1", "ALTER TABLE t RENAME COLUMN a TO b", "UPDATE t SET b = 2")
    tailrace.sync()
    assert "a" not in tailrace.target.columns("t")
    assert tailrace.target("SELECT b FROM t ORDER BY _seq") == [(0,), (1,), (2,)]


@LOGS
def test_versions_of_a_type_that_no_catalog_has_shown(pipeline, engine):
    tailrace = loaded(pipeline, engine)
    tailrace.source(
        "UPDATE t SET a = -1",
        retype(engine, "a", "bigint"),
        "UPDATE t SET a = 5000000000",
        retype(engine, "a", "varchar(20)"),
        "UPDATE t SET a = 'x'",
    )
    tailrace.sync()
    assert [row["a"] for row in afters(tailrace)] == ["-1", "5000000000", "x"]


@LOGS
@pytest.mark.parametrize("options", [{}, {"where": "a is not null or id = 1"}], ids=["plain", "transformed"])
def test_versions_of_a_wider_type_keep_their_values(pipeline, engine, options):
    create = "CREATE TABLE t (id int PRIMARY KEY, a text)"
    tailrace = loaded(pipeline, engine, create, "INSERT INTO t VALUES (1, '0')", **options)
    tailrace.source(
        "UPDATE t SET a = 'abc'", "UPDATE t SET a = '2'", retype(engine, "a", "bigint"), "UPDATE t SET a = 3"
    )
    tailrace.sync()
    assert [row["a"] for row in afters(tailrace)] == ["abc", "2", 3]


@LOGS
@pytest.mark.parametrize("first", ["text", "varchar(9)"])
def test_a_column_that_is_added_and_retyped_keeps_its_values(pipeline, engine, first):
    tailrace = loaded(pipeline, engine)
    tailrace.source(
        f"ALTER TABLE t ADD b {first}",
        "UPDATE t SET b = 'abc'",
        "UPDATE t SET b = '2'",
        retype(engine, "b", "bigint"),
    )
    tailrace.sync()
    assert [row["b"] for row in afters(tailrace)] == ["abc", "2", 2]


@LOGS
def test_a_column_that_is_shown_again_and_retyped_keeps_its_versions(pipeline, engine):
    create = "CREATE TABLE t (id int PRIMARY KEY, a text, n int)"
    tailrace = loaded(pipeline, engine, create, "INSERT INTO t VALUES (1, 'x', 0)", where="n >= 0")
    entry = {"name": "t", "capture": "wal" if engine == "postgres" else "binlog", "where": "n >= 0"}
    tailrace.configure(entry | {"exclude": ["a"]}).sync()
    tailrace.source("UPDATE t SET a = 'abc'", "UPDATE t SET a = '2'", retype(engine, "a", "bigint"))
    tailrace.configure(entry).sync()
    assert [row["a"] for row in afters(tailrace)] == ["abc", "2", 2]


@LOGS
def test_a_column_that_is_retyped_and_then_dropped_keeps_its_versions(pipeline, engine):
    tailrace = loaded(pipeline, engine)
    tailrace.source(retype(engine, "a", "decimal(9, 2)"), "UPDATE t SET a = 7.25", "ALTER TABLE t DROP a")
    tailrace.sync()
    assert afters(tailrace) == [{"id": 1, "a": "7.25"}]


@LOGS
def test_other_tables_lose_nothing_while_one_is_migrated(pipeline, engine):
    creates = [f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in "tu"]
    tailrace = loaded(pipeline, engine, *creates, name="*")
    tailrace.source("INSERT INTO u VALUES (1)", "ALTER TABLE t ADD a int", "INSERT INTO u VALUES (2)")
    tailrace.sync()
    assert tailrace.target.rows("u") == [(1,), (2,)]


@pytest.mark.parametrize("engine", FLAVOURS)
def test_versions_keep_their_sign_and_their_character_set(pipeline, engine):
    create = (
        "CREATE TABLE t (id int PRIMARY KEY, y year, g point, a int, s varchar(9) CHARSET latin1, u text)"
    )
    tailrace = loaded(pipeline, engine, create, "INSERT INTO t (id, a, s) VALUES (1, 0, '')")
    tailrace.source(
        "UPDATE t SET a = -1, s = 'é'",
        "UPDATE t SET a = 1",
        "ALTER TABLE t MODIFY a int unsigned, MODIFY s varchar(9) CHARSET utf8mb4",
        "UPDATE t SET a = 4000000000, s = 'ü'",
    )
    tailrace.sync()
    assert [(row["a"], row["s"]) for row in afters(tailrace)] == [(-1, "é"), (1, "é"), (4000000000, "ü")]


@LOGS
def test_a_running_daemon_follows_migrations_between_versions(pipeline, engine):
    tailrace = loaded(pipeline, engine, load="history")
    with tailrace.daemon():
        tailrace.source("UPDATE t SET a = 1")
        wait_until(lambda: len(tailrace.target.rows("t")) == 2, "the first version")
        for number in range(5):
            tailrace.source(
                *["BEGIN"] * (engine == "postgres"),
                f"ALTER TABLE t ADD c{number} int",
                f"UPDATE t SET c{number} = 1",
                f"UPDATE t SET c{number} = 2",
                "COMMIT",
            )
        wait_until(lambda: len(tailrace.target.rows("t")) >= 12, "every version")
    tailrace.sync()
    sums = " + ".join(f"coalesce(c{number}, 0)" for number in range(5))
    assert tailrace.target(f"SELECT {sums} FROM t ORDER BY _seq") == [(0,), *((n,) for n in range(11))]


@LOGS
@pytest.mark.parametrize("end", ["DROP TABLE t", "ALTER TABLE t RENAME TO u"])
def test_the_last_rows_of_a_table_arrive(pipeline, engine, end):
    tailrace = loaded(pipeline, engine, name="*", derive={"twice": "id * 2"})
    tailrace.source("CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO t VALUES (2, 7)", end)
    tailrace.sync()
    assert tailrace.target.rows("t") == [(1, 0, 2), (2, 7, 4)]


def test_the_last_rows_of_a_renamed_table_keep_their_load_mode(pipeline):
    tailrace = loaded(pipeline, "postgres", load="history")
    tailrace.source("UPDATE t SET a = 1", "ALTER TABLE t RENAME TO u")
    tailrace.configure({"name": "*", "capture": "wal"}, {"name": "u", "load": "history"}).sync()
    assert tailrace.target("SELECT a FROM t ORDER BY _seq") == [(0,), (1,)]


@LOGS
def test_versions_from_before_a_new_key_arrive(pipeline, engine):
    tailrace = loaded(pipeline, engine, load="append")
    drop = "DROP CONSTRAINT t_pkey" if engine == "postgres" else "DROP PRIMARY KEY"
    tailrace.source(
        "UPDATE t SET a = 1", "UPDATE t SET a = 2", f"ALTER TABLE t {drop}, ADD PRIMARY KEY (id, a)"
    )
    tailrace.sync()
    labels = tailrace.target("SELECT _label, a FROM t ORDER BY _seq")
    assert labels == [("new", 0), ("changed", 1), ("changed", 2), ("reset", None), ("new", 2)]


@LOGS
def test_a_version_that_breaks_a_new_rule_does_not_take_the_later_ones_with_it(pipeline, engine):
    tailrace = loaded(pipeline, engine)
    tailrace.source(*(f"UPDATE t SET a = {a}" for a in (1, -1, 2, 3)))
    capture = "wal" if engine == "postgres" else "binlog"
    tailrace.configure({"name": "t", "capture": capture, "rules": [{"name": "r", "check": "a >= 0"}]}).sync()
    assert [row["a"] for row in afters(tailrace)] == [1, 2, 3]


@LOGS
def test_a_hidden_column_stays_out_of_versions_that_had_it_under_another_name(pipeline, engine):
    create = "CREATE TABLE t (id int PRIMARY KEY, ssn text, note text)"
    tailrace = loaded(pipeline, engine, create, "INSERT INTO t VALUES (1, 'secret', 'a')", exclude=["ssn"])
    swap = [
        f"ALTER TABLE t RENAME COLUMN {old} TO {new}"
        for old, new in ["ssn x".split(), "note ssn".split(), "x note".split()]
    ]
    tailrace.source(*swap, "INSERT INTO t (id, note, ssn) VALUES (2, 'secret', 'b')", *swap)
    tailrace.sync()
    assert "secret" not in tailrace.run("tail", "--from", 0).stdout
    assert tailrace.target.rows("t") == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(
    "options",
    [
        {"derive": {"d": "substr(body, 1, 32) || n"}},
        {"derive": {"d": "substr(body, 1, 32)"}, "exclude": ["body"]},
        {
            "derive": {"d": "substr(body, 1, 32)", "k": "id + 10"},
            "target_key": ["k"],
            "where": "length(body) > 0",
        },
    ],
    ids=["copied", "excluded", "computed_key"],
)
def test_an_unchanged_toast_value_is_that_of_its_version(pipeline, options):
    create = "CREATE TABLE t (id int PRIMARY KEY, n int, body text)"
    tailrace = loaded(
        pipeline, "postgres", create, f"INSERT INTO t VALUES (1, 0, {LARGE.format(0)})", **options
    )
    starts = []
    for change in ("n = 1", "n = 2", f"n = 3, body = {LARGE.format(1)}", "n = 4", "n = 5"):
        starts.append(tailrace.source.one(f"UPDATE t SET {change} RETURNING substr(body, 1, 32)"))
    tailrace.source("DELETE FROM t")
    tailrace.sync()
    assert [(row["n"], row["d"][:32]) for row in afters(tailrace)[:-1]] == list(enumerate(starts, 1))


def test_an_unchanged_toast_value_is_filled_in_before_a_migration(pipeline):
    create = "CREATE TABLE t (id int PRIMARY KEY, n int, body text)"
    tailrace = loaded(pipeline, "postgres", create, f"INSERT INTO t VALUES (1, 0, {LARGE.format(0)})")
    body = tailrace.source.one("SELECT body FROM t")
    tailrace.source("UPDATE t SET n = 1", "UPDATE t SET body = 'short'", "ALTER TABLE t DROP n")
    tailrace.sync()
    assert afters(tailrace) == [{"id": 1, "n": 1, "body": body}, {"id": 1, "n": 1, "body": "short"}]


@pytest.mark.parametrize("engine", ["sqlite", "mariadb"])
@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_column_without_values_is_not_taken_for_renamed(pipeline, engine, remember):
    create = "CREATE TABLE t (id int PRIMARY KEY, code varchar(9))"
    tailrace = pipeline(
        "compare",
        create,
        "INSERT INTO t VALUES (1, 'R-991')",
        source=engine,
        target="sqlite",
        load="history",
        remember=remember,
    )
    tailrace.sync()
    tailrace.source("UPDATE t SET code = NULL")
    tailrace.sync()
    tailrace.source("ALTER TABLE t DROP code", "ALTER TABLE t ADD nickname varchar(9)")
    tailrace.sync()
    assert tailrace.target("SELECT code, nickname FROM t WHERE coalesce(code, nickname) <> ''") == [
        ("R-991", None)
    ]


@LOGS
def test_fingerprints_fill_a_column_that_replaces_one_with_the_same_values(pipeline, engine):
    tailrace = loaded(pipeline, engine, remember="fingerprints")
    tailrace.source("ALTER TABLE t ADD b int", "UPDATE t SET b = a", "ALTER TABLE t DROP a")
    tailrace.sync()
    assert tailrace.target("SELECT id, b FROM t") == [(1, 0)]


@pytest.mark.parametrize(
    "options",
    [
        {"where": "id > 0"},
        {"where": "id > 0", "remember": "fingerprints"},
        {"source_column": "origin"},
        {"derive": {"k": "id + 10"}, "target_key": ["k"]},
    ],
    ids=["filter", "fingerprints", "shard", "computed_key"],
)
def test_values_show_a_rename_in_a_transformed_table(pipeline, options):
    create = "CREATE TABLE t (id int PRIMARY KEY, a int)"
    tailrace = pipeline("trigger", create, "INSERT INTO t VALUES (1, 10), (2, 20)", **options)
    tailrace.sync()
    tailrace.source("ALTER TABLE t RENAME a TO b")
    assert 'column "a" is now "b"' in tailrace.run("run", "--once").stderr
    assert tailrace.target("SELECT id, b FROM t ORDER BY id") == [(1, 10), (2, 20)]


def test_a_row_that_waits_for_its_key_does_not_pass_a_new_mask(pipeline):
    options = {"derive": {"k": "n"}, "target_key": ["k"]}
    create = "CREATE TABLE t (id int PRIMARY KEY, n int, ssn text)"
    tailrace = loaded(
        pipeline, "postgres", create, "INSERT INTO t VALUES (1, 1, 'a'), (2, 1, 'secret')", **options
    )
    tailrace.source("DELETE FROM t WHERE id = 1")
    options["derive"]["ssn"] = "cast('x' as text)"
    tailrace.configure({"name": "t", "capture": "wal", **options}).sync()
    assert "secret" not in tailrace.run("tail", "--from", 0).stdout
    assert tailrace.target("SELECT id, ssn FROM t") == [(2, "x")]


def test_a_table_goes_on_by_reload_once_it_loses_its_key(pipeline):
    tailrace = loaded(pipeline, "mariadb", name="*", without_key="reload")
    with tailrace.daemon():
        tailrace.source("UPDATE t SET a = 1")
        tailrace.await_equal()
        tailrace.source("ALTER TABLE t DROP PRIMARY KEY", "INSERT INTO t VALUES (1, 2)")
        tailrace.await_equal()


@LOGS
@pytest.mark.parametrize("where", ["id > 0", "a >= 0"])
def test_a_swap_under_a_filter_keeps_the_values_of_each_name(pipeline, engine, where):
    tailrace = loaded(pipeline, engine, where=where)
    tailrace.source(
        "ALTER TABLE t ADD twin bigint",
        "UPDATE t SET a = 1",
        "UPDATE t SET a = 2, twin = 2",
        "ALTER TABLE t DROP a",
        "ALTER TABLE t RENAME COLUMN twin TO a",
        "UPDATE t SET a = 3",
    )
    tailrace.sync()
    assert [row["a"] for row in afters(tailrace)] == [1, 2, 3]


def test_a_name_that_a_transformed_table_uses_again_is_a_new_column(pipeline):
    tailrace = loaded(pipeline, "postgres", where="id > 0")
    tailrace.source("ALTER TABLE t DROP a", "ALTER TABLE t ADD a int")
    tailrace.sync()
    assert tailrace.target("SELECT a, a_dropped_1 FROM t") == [(None, 0)]
