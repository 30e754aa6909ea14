"""Tables that a user made in MySQL or MariaDB, and the limits of those servers."""

import pytest

from tests.harness import series
from tools.mysql import FLAVOURS
from tools.process import wait_until

pytestmark = pytest.mark.parametrize("flavour", FLAVOURS)

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
WORDS = "CREATE TABLE t (k varchar(9) PRIMARY KEY, v int)"
ENOUGH_TO_PREPARE = 3500

# The source's type, the target's, a value that fits, and one that the server would change or refuse.
NARROWER = [
    ("bigint", "tinyint", "127", "128"),
    ("bigint", "bigint unsigned", "0", "-1"),
    ("bigint", "year", "2024", "24"),
    ("bigint", "bit(2)", "3", "4"),
    ("bigint", "double", "9007199254740992", "9007199254740993"),
    ("numeric", "int", "1.0", "1.5"),
    ("numeric", "decimal(5, 2)", "1.250", "1.255"),
    ("float8", "float", "0.5", "0.1"),
    ("text", "text NOT NULL", "''", "NULL"),
    ("text", "varchar(3)", "'ééé'", "'abc '"),
    ("text", "char(3)", "'a'", "'a '"),
    ("text", "tinytext", "repeat('é', 127) || ' '", "repeat('é', 127) || '  '"),
    ("text", "varchar(9) CHARACTER SET latin1", "'é'", "'private 𝄞'"),
    ("text", "enum('a', 'x\\ny''\\\\')", "E'x\\ny''\\\\'", "'A'"),
    ("text", "enum('a', '𝄞')", "'𝄞'", "'1'"),
    ("text", "set('a', 'b')", "'a,b'", "'b,a'"),
    ("bytea", "binary(2)", "'ab'", "'a'"),
    ("timestamp", "datetime(3)", "'2024-01-01 10:00:00.123'", "'2024-01-01 10:00:00.1234'"),
    ("timestamptz", "timestamp NULL", "'2024-01-01Z'", "'1960-01-01Z'"),
]


@pytest.mark.parametrize("count", [3, ENOUGH_TO_PREPARE])
def test_a_value_that_a_column_would_change_is_named_and_waits(pipeline, flavour, count):
    run = pipeline("compare", source="postgres", target=flavour)
    cases = NARROWER + [("jsonb", "json", "'[0.1, \"1e999\"]'", f"'[0.{'1' * 31}]'")] * (flavour == "mysql")
    sinks, tables = "", []
    for at, (kind, narrow, good, bad) in enumerate(cases):
        run.source(
            f"CREATE TABLE t{at} (id int PRIMARY KEY, v {kind})",
            f"INSERT INTO t{at} SELECT n, ({good})::{kind} FROM {series(1, count)}",
            f"UPDATE t{at} SET v = {bad} WHERE id = 2",
        )
        run.target(f"CREATE TABLE t{at} (id int PRIMARY KEY, v {narrow})")
        sinks += f'[sinks.s{at}]\nurl = "{run.target.url}"\n'
        tables.append({"name": f"t{at}", "capture": "compare", "every": "100ms", "sinks": f"s{at}"})
    said = run.configure(*tables, more=sinks).fails()
    assert "private" not in said
    for at, each in enumerate(cases):
        lines = [line.partition(f"table public.t{at}: key id = 2: ")[2] for line in said.splitlines()]
        assert any(name in "".join(lines) for name in ('column "v"', "column 'v'", "`v`")), (each, said)
        assert run.target.rows(f"t{at}") == []
        run.source(f"UPDATE t{at} SET v = {each[2]}")
    with run.daemon():
        wait_until(
            lambda: all(len(run.target.rows(each["name"])) == count for each in tables), "the mended rows"
        )


@pytest.mark.parametrize("twin", ["A", "a "])
@pytest.mark.parametrize("together", [True, False])
def test_keys_that_only_the_target_equates_are_not_merged(pipeline, flavour, twin, together):
    run = pipeline("compare", WORDS, "INSERT INTO t VALUES ('a', 1)", target=flavour)
    run.target(WORDS + " COLLATE utf8mb4_general_ci")
    if not together:
        run.sync()
    run.source(f"INSERT INTO t VALUES ('{twin}', 2)")
    said = run.fails()
    assert "table t: key k = '" in said
    assert "unique index on (k) takes this row for one under another key" in said
    assert run.target.rows("t") == ([] if together else [("a", 1)])
    run.target("ALTER TABLE t MODIFY k varbinary(9)")
    run.sync()
    assert set(run.target.rows("t")) == {(b"a", 1), (twin.encode(), 2)}


def test_a_key_that_changes_only_its_case_stays_one_row(pipeline, flavour):
    table = WORDS + " COLLATE utf8mb4_general_ci"
    run = pipeline("compare", table, "INSERT INTO t VALUES ('a', 1)", source=flavour)
    run.sync()
    run.source("UPDATE t SET k = 'A'")
    assert run.sync() == {"new": 1, "deleted": 1}
    assert run.target.rows("t") == [("A", 1)]


def test_a_padded_key_is_deleted_from_a_column_that_trims_it(pipeline, flavour):
    table = "CREATE TABLE t (k char(4) PRIMARY KEY)"
    run = pipeline("compare", table, "INSERT INTO t VALUES ('a'), ('b')", source="postgres", target=flavour)
    run.target(table)
    run.sync()
    run.source("DELETE FROM t WHERE k = 'a'")
    run.sync()
    assert run.target.rows("t") == [("b",)]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("INSERT INTO t VALUES (3, 'private')", "key id = 3: the target's unique index on (id) or (v)"),
        ("UPDATE t SET v = 'private'", "key id = 2: the target's unique index on (id) or (v)"),
    ],
)
def test_another_unique_index_displaces_no_row(pipeline, flavour, change, complaint):
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, 'private'), (2, 'b')", target=flavour)
    run.target("CREATE TABLE t (id int PRIMARY KEY, v varchar(9) UNIQUE)")
    run.sync()
    run.source(change)
    said = run.fails()
    assert complaint in said
    assert "private" not in said
    assert run.target.rows("t") == [(1, "private"), (2, "b")]
    run.target("ALTER TABLE t DROP INDEX v")
    run.sync()
    run.assert_equal()


def test_unique_values_move_and_clash_within_a_large_write(pipeline, flavour):
    rows = f"INSERT INTO t SELECT n, n FROM {series(1, ENOUGH_TO_PREPARE)}"
    run = pipeline("wal", TABLE, rows, target=flavour)  # A scan may be loaded in several writes.
    run.target("CREATE TABLE t (id int PRIMARY KEY, v varchar(9) UNIQUE)")
    run.sync()
    run.source("UPDATE t SET v = CASE id WHEN 1500 THEN '2500' ELSE 'x' || id END")
    run.sync()
    run.assert_equal()
    before = run.target.rows("t")
    run.source("UPDATE t SET v = 'y' || CASE id WHEN 2500 THEN 1500 ELSE id END")
    assert "key id = 2500: the target's unique index on (id) or (v)" in run.fails()
    assert run.target.rows("t") == before


def test_a_server_that_prepares_nothing_takes_a_large_write(pipeline, flavour):
    rows = f"INSERT INTO t SELECT n, n FROM {series(1, ENOUGH_TO_PREPARE)}"
    run = pipeline("compare", TABLE, rows, target=flavour)
    run.target("SET GLOBAL max_prepared_stmt_count = 0")
    try:
        run.sync()
        run.assert_equal()
    finally:
        run.target("SET GLOBAL max_prepared_stmt_count = DEFAULT")


def test_a_table_without_transactions_is_refused_with_the_cure(pipeline, flavour):
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, 'a')", target=flavour)
    run.target(TABLE + " ENGINE = MyISAM")
    assert "uses MyISAM, which has no transactions" in run.fails()
    assert run.target.rows("t") == []
    run.target(run.run("check", status=1).stderr.split("hint: ")[1])
    run.sync()
    run.assert_equal()


def test_foreign_keys_neither_object_nor_cascade(pipeline, flavour):
    rows = ["INSERT INTO t VALUES (1, 'a')", "INSERT INTO child VALUES (0, 1), (1, 9)"]
    run = pipeline("compare", TABLE, "CREATE TABLE child (id int PRIMARY KEY, t int)", *rows, target=flavour)
    reference = "FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE"
    run.target(TABLE, f"CREATE TABLE child (id int AUTO_INCREMENT PRIMARY KEY, t int, {reference})")
    run.configure({"name": "*", "capture": "compare"}).sync()
    run.source("DELETE FROM t")
    run.sync()
    assert (run.target.rows("t"), run.target.rows("child")) == ([], [(0, 1), (1, 9)])


def test_columns_that_only_the_target_has_are_left_alone(pipeline, flavour):
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, 'a')", target=flavour)
    run.target(
        "CREATE TABLE t (own int AUTO_INCREMENT PRIMARY KEY, v text, id int UNIQUE, note int DEFAULT 5)"
    )
    run.sync()
    run.target("UPDATE t SET note = 6")
    run.source("UPDATE t SET v = 'b'")
    run.sync()
    assert run.target.rows("t") == [(1, "b", 1, 6)]


def test_a_row_larger_than_a_batch_is_read_and_written(pipeline, flavour):
    rows = "INSERT INTO t VALUES (1, 'a'), (2, repeat('a\\\\''b', 7000000)), (3, 'c')"
    run = pipeline("compare", "CREATE TABLE t (id int PRIMARY KEY, v longblob)", rows, source=flavour)
    assert run.sync() == {"new": 3}
    digests = "SELECT id, sha2(v, 256) FROM t ORDER BY id"
    assert run.target(digests) == run.source(digests)


def test_statements_keep_to_max_allowed_packet_and_a_larger_row_is_named(pipeline, flavour):
    rows = f"INSERT INTO t SELECT printf('%040d', n), '', '' FROM {series(1, 3000)}"
    table = "CREATE TABLE t (k text PRIMARY KEY, a text, b text)"
    run = pipeline("compare", table, rows, target=flavour, max_deletes="100%")
    run.target("SET GLOBAL max_allowed_packet = 32768")
    try:
        run.sync()
        run.assert_equal()
        run.source("DELETE FROM t")
        run.sync()
        run.source("INSERT INTO t VALUES ('big', 'a', printf('%.40000c', 'b'))")
        said = run.fails()
        assert "table t: key k = 'big': column \"b\" makes a statement" in said
        assert run.target.rows("t") == []
        run.target(said.split("run: ")[1].splitlines()[0])
        run.sync()
        run.assert_equal()
    finally:
        run.target("SET GLOBAL max_allowed_packet = 268435456")


def test_a_key_outside_the_target_s_character_set_may_be_deleted(pipeline, flavour):
    run = pipeline("trigger", target=flavour)
    keys = {"latin1": "k", "utf8mb3": "k", "gbk": "k, v"}
    for name, key in keys.items():
        table = f"CREATE TABLE {name}_t (k varchar(9), v int, PRIMARY KEY ({key}))"
        run.source(table, f"INSERT INTO {name}_t VALUES ('?', 1), ('é', 1), ('ü', 1), ('𝄞', 1)")
        run.target(f"{table} COLLATE {name}_bin")
    run.configure({"name": "*", "capture": "trigger", "max_deletes": "100%"})
    assert "key k = '𝄞'" in run.fails()
    run.source(*(f"DELETE FROM {name}_t WHERE k = '𝄞'" for name in keys))
    run.sync()
    for name in keys:
        run.source(f"INSERT INTO {name}_t VALUES ('𝄞', 1)")
    run.fails()
    run.source(*(f"DELETE FROM {name}_t WHERE k IN ('𝄞', 'é')" for name in keys))
    run.sync()
    for name in keys:
        assert sorted(run.target(f"SELECT k FROM {name}_t")) == [("?",), ("ü",)]


def test_ending_a_row_changes_no_time_that_came_from_the_source(pipeline, flavour):
    table = "CREATE TABLE t (id int PRIMARY KEY, at timestamp NULL ON UPDATE CURRENT_TIMESTAMP{})"
    rows = "INSERT INTO t VALUES (1, '2020-01-01'), (2, '2020-01-01')"
    run = pipeline("compare", table.format(""), rows, source=flavour, load="soft_delete")
    run.target(table.format(", _deleted_at datetime(6), own timestamp NULL ON UPDATE CURRENT_TIMESTAMP"))
    run.sync()
    run.source("DELETE FROM t WHERE id = 1")
    run.sync()
    assert run.target("SELECT year(at), _deleted_at IS NULL, own IS NULL FROM t ORDER BY id") == [
        (2020, 0, 0),
        (2020, 1, 1),
    ]


def test_every_kind_of_table_is_loaded(pipeline, flavour):
    columns = "(id int, v varchar(9), PRIMARY KEY (id{}))"
    kinds = [
        columns.format(" DESC") + " ROW_FORMAT = COMPRESSED",
        columns.format("") + " PARTITION BY KEY (id) PARTITIONS 3",
        "(id int PRIMARY KEY, v varchar(9) INVISIBLE, FULLTEXT (v))",
    ]
    if flavour == "mariadb":
        kinds += [
            columns.format("") + " WITH SYSTEM VERSIONING",
            "(id int NOT NULL, v text COMPRESSED, UNIQUE (id) USING HASH)",
        ]
    run = pipeline("trigger", target=flavour).configure({"name": "*", "capture": "trigger"})
    for at, kind in enumerate(kinds):
        run.source(TABLE.replace(" t ", f" t{at} "))
        run.target(f"CREATE TABLE t{at} {kind}")
    for change in (
        f"INSERT INTO {{}} SELECT n, n FROM {series(1, ENOUGH_TO_PREPARE)}",
        "UPDATE {} SET v = v || '.', id = CASE id WHEN 7 THEN 0 ELSE id END",
    ):
        run.source(*(change.format(f"t{at}") for at in range(len(kinds))))
        run.sync()
        for at, kind in enumerate(kinds):
            rows = f"SELECT id, v FROM t{at} ORDER BY id"
            assert run.target(rows) == run.source(rows), kind


def test_what_only_a_target_s_index_or_partitions_refuse_goes_into_quarantine(pipeline, flavour):
    kinds = [
        "(id int PRIMARY KEY, v text) PARTITION BY LIST (id) (PARTITION p VALUES IN (1))",
        "(id int PRIMARY KEY, v text, n tinyint AS (length(v) * 100) STORED)",
        "(id int PRIMARY KEY, v text CHARACTER SET utf8mb3)",
        "(id int PRIMARY KEY, v text, n int AS (CAST(v AS SIGNED)) STORED)",
    ]
    if flavour == "mysql":
        kinds += [
            "(id int PRIMARY KEY, v varchar(9), INDEX ((CAST(v AS CHAR(1)))))",
            "(id int PRIMARY KEY, v varchar(9), INDEX ((CAST(v AS SIGNED))))",
            "(id int PRIMARY KEY, v varchar(9), INDEX ((CAST(JSON_ARRAY(v) AS CHAR(1) ARRAY))))",
        ]
    run = pipeline("compare", target=flavour)
    for at, kind in enumerate(kinds):
        run.source(TABLE.replace(" t ", f" t{at} "), f"INSERT INTO t{at} VALUES (1, '1'), (2, 'private𝄞')")
        run.target(f"CREATE TABLE t{at} {kind}")
    run.configure({"name": "*", "capture": "compare"}, sink='on_error = "quarantine"').sync()
    assert "private" not in run.said
    assert run.status("sinks")["quarantined"] == len(kinds)
    assert [run.target(f"SELECT id FROM t{at}") for at in range(len(kinds))] == [[(1,)]] * len(kinds)
