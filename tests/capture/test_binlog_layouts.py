"""By default the servers log no column names or labels, and MariaDB no signs or character sets either."""

import json

import pytest

from tests.harness import repeating
from tools.mysql import FLAVOURS, Server
from tools.process import wait_until

PAIR = "CREATE TABLE t (id int PRIMARY KEY, a varchar(20), b varchar(20))"
SWAP, SWAP_BACK = "ALTER TABLE t MODIFY a varchar(20) AFTER b", "ALTER TABLE t MODIFY b varchar(20) AFTER a"
# Without `include`, a column that comes to stand where a hidden one stood would stop the table.
EXCLUDED = {"exclude": ["b"], "include": ["a"]}
MASKED = {"derive": {"b": "redact(b)"}, "include": ["a"]}


@pytest.fixture(scope="module")
def mariadb():
    with Server("mariadb", binlog_row_metadata=None) as started:
        yield started


@pytest.fixture(scope="module")
def mysql():
    with Server("mysql", binlog_row_metadata=None) as started:
        yield started


@pytest.fixture(params=FLAVOURS)
def flavour(request):
    return request.param


@pytest.fixture
def following(pipeline, flavour):
    def make(*statements, **options):
        run = pipeline("binlog", *statements, source=flavour, target="sqlite", **options)
        run.sync()
        run.events()
        return run

    return make


def put(key, a, b="secret", table="t"):
    return f"INSERT INTO {table} (id, a, b) VALUES ({key}, '{a}', '{b}')"


def unlogged(*statements):
    return ["SET sql_log_bin = 0", *statements, "SET sql_log_bin = 1"]


def logged(run, *columns):
    """Runs once, and returns those columns of each new event that comes from the log."""
    run.sync()
    return [tuple(each["after"].get(name) for name in columns) for each in run.events() if not each["scan"]]


def assert_hidden(run):
    assert "secret" not in run.run("tail", "--from", 0).stdout + json.dumps(run.target.rows("t"))


def test_every_version_arrives_across_restarts(following):
    run = following(
        """CREATE TABLE t (id int unsigned PRIMARY KEY, v varchar(9) CHARACTER SET latin1, raw varbinary(9),
           e enum('é', 'it''s') CHARACTER SET latin1, s set('x', 'y'), w enum('a', '😀'))"""
    )
    assert "binlog_row_metadata" not in run.run("check", "--sql").stdout
    run.source("INSERT INTO t VALUES (4000000000, '€', x'ff', 1, 3, 1)", "UPDATE t SET e = 2, s = 2")
    assert logged(run, "id", "v", "raw", "e", "s") == [
        (4000000000, "€", "\\xff", "é", "x,y"),
        (4000000000, "€", "\\xff", "it's", "y"),
    ]
    # The catalog spells the last label as "?".
    run.source("FLUSH TABLES", "UPDATE t SET v = 'a'", "FLUSH BINARY LOGS", "UPDATE t SET w = 2")
    assert logged(run, "v", "w") == [("a", "a"), ("a", "😀")]


@pytest.mark.parametrize("hiding", [EXCLUDED, MASKED], ids=["excluded", "masked"])
def test_columns_of_one_type_swap_places_and_back(following, hiding):
    run = following(PAIR, **hiding)
    run.source(put(1, "before"), SWAP, put(2, "between"), SWAP_BACK, put(3, "after"), SWAP, put(4, "last"))
    assert logged(run, "a") == [("before",), ("between",), ("after",), ("last",)]
    run.source(put(5, "restarted"), SWAP_BACK)
    assert logged(run, "a") == [("restarted",)]
    assert_hidden(run)


def test_labels_signs_and_character_sets_are_those_of_their_time(following):
    columns = ["e enum('x', 'y')", "n tinyint", "v varchar(9) CHARACTER SET latin1"]
    run = following(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(columns)})")
    run.source(
        "INSERT INTO t VALUES (1, 'x', -56, 'é')",
        "UPDATE t SET n = 0",
        "ALTER TABLE t MODIFY e enum('y', 'x'), MODIFY n tinyint unsigned, MODIFY v char(9), CHARSET cp850",
        "UPDATE t SET n = 200",
        "ALTER TABLE t CONVERT TO CHARACTER SET latin2",
        "UPDATE t SET n = 1, e = 'y'",
        "ALTER TABLE t " + ", ".join(f"MODIFY {each}" for each in columns),
        "UPDATE t SET n = -1",
    )
    assert logged(run, "e", "n", "v") == [
        ("x", -56, "é"),
        ("x", 0, "é"),
        ("x", 200, "é"),
        ("y", 1, "é"),
        ("y", -1, "é"),
    ]


def test_the_clauses_of_a_statement_are_followed_as_the_server_does(following):
    run = following("CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int, d int)")
    statements = [
        "ALTER TABLE t MODIFY d int FIRST, MODIFY a int AFTER d, ADD INDEX (a, b)",
        "ALTER TABLE t ADD (x decimal(5, 2), y char(2) BINARY), MODIFY b int COMMENT 'first' AFTER y",
        "ALTER TABLE `t` DROP x, CHANGE COLUMN y `after` national char varying(3) FIRST, ENGINE = InnoDB",
        "ALTER TABLE t RENAME COLUMN `after` TO z, /*!50100 MODIFY c int4 AFTER z, */ ALTER a SET DEFAULT 1",
        "CREATE INDEX i ON t (d)",
        "ALTER TABLE t DROP z, DROP INDEX i, MODIFY id int FIRST",
    ]
    for key, statement in enumerate(statements):
        run.source(statement, f"INSERT INTO t (id, a, b, c, d) VALUES ({key}, 1, 2, 3, 4)")
    assert logged(run, *["id", *"abcd"]) == [(key, 1, 2, 3, 4) for key in range(len(statements))]


@pytest.mark.parametrize(
    "copy",
    ["LIKE t", "(id int, a varchar(20), b varchar(20), PRIMARY KEY (id)) DEFAULT CHARSET=utf8mb4"],
    ids=["gh-ost", "pt-osc"],
)
def test_a_copy_in_another_order_is_swapped_in(following, copy):
    run = following(PAIR, **EXCLUDED)
    run.source(f"CREATE TABLE _t_new {copy}", SWAP.replace(" t ", " _t_new "))
    run.sync()
    run.source(put(1, "old"), put(1, "old", table="_t_new"), "RENAME TABLE t TO _t_old, _t_new TO t")
    run.source(put(2, "new"), "DROP TABLE _t_old", SWAP_BACK, put(3, "altered"))
    assert logged(run, "a") == [("old",), ("new",), ("altered",)]
    assert_hidden(run)


def test_the_last_rows_of_a_dropped_table_arrive(following):
    run = following(PAIR, "CREATE TABLE u (id int PRIMARY KEY)")
    run.configure({"name": "*", "capture": "binlog"}).sync()
    run.source(put(1, "a", "b"), SWAP, put(2, "a", "b"), "DROP TABLE t")
    assert logged(run, "id", "a", "b") == [(1, "a", "b"), (2, "a", "b")]


@pytest.mark.parametrize(
    "statements",
    [
        [put(1, "x"), *unlogged(SWAP), put(2, "y")],
        [put(1, "x"), *unlogged(SWAP), put(2, "y"), *unlogged(SWAP_BACK)],
        [put(1, "x"), *unlogged(SWAP), put(2, "y"), "ALTER TABLE t ADD c int"],
        [put(1, "x"), *unlogged(SWAP), put(2, "y"), *unlogged(SWAP_BACK), "ALTER TABLE t ADD c int"],
        [
            put(1, "x"),
            *unlogged(SWAP),
            put(2, "y"),
            "CREATE TABLE u (id int PRIMARY KEY, a varchar(20), b varchar(20)) AS SELECT id, a, b FROM t",
            "RENAME TABLE t TO old, u TO t",
            "DROP TABLE old",
        ],
    ],
    ids=["swapped", "and back", "and altered", "and back and altered", "and replaced"],
)
def test_ddl_that_is_not_logged_leaves_rows_to_a_scan(following, statements):
    run = following(PAIR, **EXCLUDED)
    run.source(*statements)
    assert "under a definition that is not known" in run.run("run", "--once").stderr
    assert [row[:2] for row in run.target.rows("t")] == [(1, "x"), (2, "y")]
    run.events()
    run.source(put(3, "first"), "UPDATE t SET a = 'second' WHERE id = 3")
    assert logged(run, "a") == [("first",), ("second",)]
    assert_hidden(run)


def test_a_running_daemon_follows_swaps_under_load(following, database):
    run = following(PAIR, **EXCLUDED)
    writer = database(run.source.url)

    def rows_of(keys):
        return sorted(((key, str(key)) for key in keys), key=repr)

    with run.daemon():
        with repeating(lambda key: writer(put(key, key))) as done:
            for statement in [SWAP, SWAP_BACK] * 3:
                run.source(statement)
                written = len(done)
                wait_until(lambda count=written: len(run.target.rows("t")) > count, "later rows")
        run.await_rows(rows_of(done))
        assert [each for each in run.events() if each["scan"]] == []
        run.source(*unlogged(SWAP), put(0, "0"))
        run.await_rows(rows_of([0, *done]))
    assert_hidden(run)


def test_generated_invisible_and_hidden_columns(following, flavour):
    index = {"mariadb": "UNIQUE (j)", "mysql": "INDEX ((a + 7))"}[flavour]
    run = following(
        f"""CREATE TABLE t (id int PRIMARY KEY, quiet bigint INVISIBLE DEFAULT 5, a bigint,
            v bigint AS (a + 1) VIRTUAL, s bigint AS (a + 2) STORED, j text, {index})"""
    )
    run.source(
        "INSERT INTO t (id, a, j) VALUES (1, 10, 'x')",
        "ALTER TABLE t ADD z bigint DEFAULT 9",
        "UPDATE t SET a = 20",
        "ALTER TABLE t MODIFY quiet bigint INVISIBLE DEFAULT 5 AFTER z",
    )
    assert logged(run, "quiet", "a", "v", "s", "z") == [(5, 10, 11, 12, None), (5, 20, 21, 22, 9)]


@pytest.mark.parametrize("flavour", FLAVOURS[1:])
@pytest.mark.parametrize("is_shown", ["ON", "OFF"])
def test_a_generated_invisible_primary_key(following, database, is_shown):
    admin, show = database("mysql"), "SET GLOBAL show_gipk_in_create_table_and_information_schema = {}"
    admin(show.format(is_shown))
    try:
        run = following(
            "SET sql_generate_invisible_primary_key = ON",
            "CREATE TABLE t (id bigint unsigned NOT NULL UNIQUE, a bigint unsigned)",
        )
        run.source("INSERT INTO t VALUES (7, 8)", "UPDATE t SET a = 9")
        assert logged(run, "id", "a") == [(7, 8), (7, 9)]
    finally:
        admin(show.format("ON"))


def test_columns_without_a_grant_shift_nothing(pipeline, database, flavour):
    table = "CREATE TABLE t (id int PRIMARY KEY, b varchar(20), a varchar(20), c text)"
    run = pipeline("binlog", table, source=flavour, target="sqlite")
    admin, user = run.source, "narrow@'127.0.0.1'"
    admin(f"CREATE USER {user}", f"GRANT SELECT (id, a) ON t TO {user}")
    admin(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}")
    run.source = database(admin.url.replace("root@", "narrow@"))
    run.configure({"name": "t", "capture": "binlog"}).sync()
    admin(put(1, "first"), "UPDATE t SET a = 'second', c = 'secret'")
    assert logged(run, "a") == [("first",), ("second",)]
    assert_hidden(run)


@pytest.mark.parametrize("flavour", ["mariadb"])
def test_an_alter_that_is_logged_in_two_phases_counts_once(following):
    run = following(PAIR, "INSERT INTO t VALUES (0, 'twice', 'y'), (1, 'twice', 'y')")
    run.source("SET binlog_alter_two_phase = ON")
    with pytest.raises(Exception, match="Duplicate"):
        run.source(SWAP + ", ADD UNIQUE (a)")
    run.source(put(2, "a", "b"), "ALTER TABLE t ADD c int FIRST", put(3, "a", "b"), SWAP)
    assert logged(run, "id", "a", "b") == [(2, "a", "b"), (3, "a", "b")]


def test_only_an_update_of_a_referenced_column_has_the_child_scanned(following):
    run = following(
        "CREATE TABLE parent (note int, id int PRIMARY KEY)",
        "CREATE TABLE t (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent(id) ON UPDATE CASCADE)",
        "INSERT INTO parent VALUES (0, 1)",
        "INSERT INTO t VALUES (1, 1)",
    )
    run.source("UPDATE parent SET note = 5")
    assert run.sync() == {}
    run.source("ALTER TABLE parent MODIFY note int AFTER id")
    run.sync()
    run.source("UPDATE parent SET id = 2")
    assert run.sync()["changed"] == 1
