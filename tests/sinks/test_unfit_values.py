"""Zero dates, and the other values that a target's column cannot hold."""

import json
from datetime import date, datetime, time
from decimal import Decimal

import pytest

from tests.harness import get, series
from tools.mysql import FLAVOURS
from tools.process import free_port, wait_until

DATED = "CREATE TABLE t (id int PRIMARY KEY, day date NOT NULL, at datetime, stamp timestamp NULL, v text)"
ZERO = "'0000-00-00'"


def mariadb_into(pipeline, target, *statements, sink="", **options):
    run = pipeline("binlog", "SET sql_mode = 'ALLOW_INVALID_DATES'", *statements, target=target)
    return run.configure({"name": "t", "capture": "binlog", **options}, sink=sink)


def replaced(run):
    sink = run.status("sinks")
    return sink["zero_dates"], sink["unfit_values"]


@pytest.mark.parametrize("load", ["upsert", "soft_delete", "history", "append"])
def test_a_zero_date_becomes_null_and_is_counted(pipeline, load):
    run = mariadb_into(
        pipeline, "postgres", DATED, f"INSERT INTO t VALUES (1, {ZERO}, {ZERO}, {ZERO}, {ZERO})", load=load
    )
    assert "the zero dates (0000-00-00) in day, at, stamp become NULL" in run.run("check").stderr
    assert "3 zero date(s) became NULL" in run.run("run", "--once").stdout
    run.source(f"INSERT INTO t VALUES (2, '2020-01-02', {ZERO}, NULL, NULL)")
    summary = json.loads(run.run("run", "--once", "--json").stdout)
    assert summary["sinks"] == [{"source": "src", "sink": "dst", "zero_dates": 1, "unfit_values": 0}]
    assert run.target("SELECT id, day, at, stamp, v FROM t ORDER BY id") == [
        (1, None, None, None, "0000-00-00"),
        (2, date(2020, 1, 2), None, None, None),
    ]
    assert replaced(run) == (4, 0)
    if load != "append":
        assert run.verify() == {"identical": 2}


@pytest.mark.parametrize("target", ["mariadb", "sqlite"])
def test_a_target_that_has_a_zero_date_keeps_it(pipeline, target):
    run = mariadb_into(
        pipeline, target, DATED, f"INSERT INTO t (id, day) VALUES (1, {ZERO})", sink='unfit_values = "null"'
    )
    run.sync()
    assert (run.target.one("SELECT day FROM t"), replaced(run)) == ("0000-00-00", (0, 0))


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_repair_writes_only_what_differs_from_the_replaced_values(pipeline, remember):
    rows = f"INSERT INTO t (id, day, v) SELECT n, {ZERO}, 'a\\0b' FROM {series(1, 300)}"
    run = mariadb_into(pipeline, "postgres", DATED, rows, sink='unfit_values = "nearest"', remember=remember)
    run.sync()
    assert replaced(run) == (300, 300)
    run.target("UPDATE t SET day = '2020-01-01' WHERE id = 1", "UPDATE t SET v = NULL WHERE id = 2")
    assert run.verify(status=3) == {"identical": 298, "changed": 2}
    run.run("verify", "--repair")
    assert run.target("SELECT day, v, count(*) FROM t GROUP BY 1, 2") == [(None, "ab", 300)]
    assert replaced(run) == (302, 302)


def test_a_zero_date_needs_a_column_that_accepts_null(pipeline):
    run = mariadb_into(pipeline, "postgres", DATED, f"INSERT INTO t (id, day) VALUES (1, {ZERO})")
    run.target(
        "CREATE TABLE t (id int PRIMARY KEY, day date NOT NULL, at timestamp, stamp timestamptz, v text)"
    )
    hint = "a zero date becomes NULL, so let the column in the target accept NULL"
    assert hint in run.run("check", status=1).stderr
    assert hint in run.fails()
    run.target("ALTER TABLE t ALTER day DROP NOT NULL")
    run.sync()
    assert (run.target("SELECT id, day FROM t"), replaced(run)) == ([(1, None)], (1, 0))


@pytest.mark.parametrize("load", ["upsert", "append"])
@pytest.mark.parametrize(
    ("kind", "value", "hint"),
    [("date", ZERO, "cannot be NULL"), ("varchar(9)", "'a\\0'", "unfit_values never changes a key")],
    ids=["zero date", "zero byte"],
)
def test_a_key_is_never_replaced(pipeline, load, kind, value, hint):
    made = f"CREATE TABLE t (k {kind} PRIMARY KEY)", f"INSERT INTO t VALUES ({value})"
    run = mariadb_into(pipeline, "postgres", *made, sink='unfit_values = "nearest"', load=load)
    assert hint in run.fails()
    assert run.target.rows("t") == []


def test_rows_in_quarantine_count_once_they_are_loaded(pipeline):
    rows = f"INSERT INTO t (id, day, v) VALUES (1, {ZERO}, 'a'), (2, {ZERO}, 'b\\0'), (3, {ZERO}, 'c')"
    quarantine = 'on_error = "quarantine"'
    run = mariadb_into(pipeline, "postgres", DATED, rows, sink=quarantine)
    assert "such a row goes into quarantine" in run.run("check").stderr
    run.sync()
    assert (run.status("sinks")["quarantined"], replaced(run)) == (1, (2, 0))
    port = free_port()
    run.configure(
        {"name": "t", "capture": "binlog"},
        more=f"[http]\nport = {port}",
        sink=quarantine + '\nunfit_values = "null"',
    )
    with run.daemon():
        run.await_status("sinks", state="running")
        run.run("quarantine", "retry")
        run.await_status("sinks", quarantined=0, zero_dates=3, unfit_values=1)
        for line in "zero_dates_total{%s} 3", "unfit_values_total{%s} 1":
            wanted = "tailrace_sink_" + line % 'sink="dst",source="src"'
            wait_until(lambda wanted=wanted: wanted in get(port, "/metrics")[1], wanted)
    assert run.target("SELECT id, v FROM t ORDER BY id") == [(1, "a"), (2, None), (3, "c")]


# The source's type and value, the target's type, and the nearest value there.
INTO_POSTGRES = [
    ("text", "'a\\0b'", "text", "ab"),
    ("date", "'2020-00-15'", "date", date(2020, 1, 15)),
    ("datetime", "'2023-02-31 10:00'", "timestamp", datetime(2023, 2, 28, 10)),
    ("datetime(6)", "'2023-02-03 23:59:59.9'", "timestamp(0)", datetime(2023, 2, 3, 23, 59, 59)),
    ("time", "'100:00'", "time(0)", time(23, 59, 59)),
    ("time", "'-01:00'", "time", time(0)),
    ("text", "'äbcdef'", "varchar(3)", "äbc"),
    ("bigint", "-100000", "smallint", -32768),
    ("bigint unsigned", "18446744073709551615", "bigint", 2**63 - 1),
    ("decimal(9, 3)", "-9.995", "numeric(4, 2)", Decimal("-10.00")),
    ("decimal(9, 3)", "1000", "numeric(4, 2)", Decimal("99.99")),
    ("double", "0.1", "real", 0.1),
    ("json", r"""'["a\\u0000", "\\\\u0000"]'""", "jsonb", ["a", "\\u0000"]),
    ("text", "'other'", "mood", None),
]
INTO_MYSQL = [
    ("date", "'infinity'", "date", date(9999, 12, 31)),
    ("timestamp", "'-infinity'", "datetime(6)", datetime(1, 1, 1)),
    ("timestamp", "'20000-01-01'", "datetime", datetime(9999, 12, 31, 23, 59, 59)),
    ("float8", "'NaN'", "double", None),
    ("float8", "'-Infinity'", "double", -1.7976931348623157e308),
    ("numeric", "'Infinity'", "decimal(3, 3)", Decimal("0.999")),
    ("integer", "300", "tinyint", 127),
    ("integer", "-1", "int unsigned", 0),
    ("text", "'é€😀'", "varchar(9) CHARACTER SET latin1", "é€?"),
    ("text", "repeat('é', 200)", "tinytext CHARACTER SET utf8mb4", "é" * 127),
    ("bytea", "'abcd'", "varbinary(2)", b"ab"),
    ("text", "'c'", "enum('a', 'b')", None),
]
INTO_SQLITE = [("bigint", str(2**53 + 1), "REAL", float(2**53))]


@pytest.mark.parametrize(
    ("source", "target", "cases"),
    [
        ("mariadb", "postgres", INTO_POSTGRES),
        *(("postgres", each, INTO_MYSQL) for each in FLAVOURS),
        ("postgres", "sqlite", INTO_SQLITE),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_value_that_does_not_fit_is_an_error_or_is_replaced(pipeline, source, target, cases):
    def table(part):
        columns = ", ".join(f"c{at} {case[part]}" for at, case in enumerate(cases))
        return f"CREATE TABLE t (id integer PRIMARY KEY, {columns})"

    def choose(policy):
        run.configure({"name": "t", "capture": "compare"}, sink=f'unfit_values = "{policy}"')

    run = pipeline("compare", table(0), source=source, target=target)
    if source == "mariadb":
        run.source("SET sql_mode = 'ALLOW_INVALID_DATES'")
        run.target("CREATE TYPE mood AS ENUM ('ok')")
    run.source(f"INSERT INTO t VALUES (1, {', '.join(case[1] for case in cases)})")
    run.target(table(2))
    foreseen = run.run("check", status=1).stderr
    assert [at for at in range(len(cases)) if f'key id = 1: column "c{at}"' not in foreseen] == []
    assert 'set unfit_values = "nearest" or "null"' in run.fails()

    choose("null")
    run.run("check")
    run.sync()
    assert run.target.rows("t") == [(1, *(None for _ in cases))]
    assert (run.verify(), replaced(run)) == ({"identical": 1}, (0, len(cases)))

    choose("nearest")
    run.source("UPDATE t SET id = 2")
    run.sync()
    assert run.target.rows("t") == [(2, *(case[3] for case in cases))]
    assert (run.verify(), replaced(run)) == ({"identical": 1}, (0, 2 * len(cases)))


def test_check_samples_transformed_rows_for_a_target_that_is_yet_to_be_made(pipeline):
    made = "CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t VALUES (1, 'secret\\0'), (2, 'a')"
    run = mariadb_into(pipeline, "postgres", *made)
    said = run.run("check", status=1).stderr
    assert 'key id = 1: column "v" (text) cannot hold text with a zero byte' in said
    assert "secret" not in said
    run.configure({"name": "t", "capture": "binlog", "where": "id > 1"}).run("check")


@pytest.mark.parametrize(
    ("source", "target", "equal", "narrower"),
    [
        (
            "mariadb",
            "postgres",
            {"int(11)": "integer", "varchar(20)": "varchar(20)", "decimal(9, 2)": "numeric(9, 2)"}
            | {"datetime": "timestamp(0)", "tinyint": "smallint", "char(2)": "char(2)", "year": "smallint"},
            ("int unsigned", "integer"),
        ),
        (
            "postgres",
            "mariadb",
            {"integer": "int", "timestamptz(3)": "datetime(3)", "uuid": "char(36) CHARACTER SET ascii"},
            ("text", "text"),
        ),
        (
            "sqlite",
            "postgres",
            {"VARCHAR(20)": "varchar(20)", "DECIMAL(9,2)": "numeric(9, 2)"},
            ("int", "int"),
        ),
    ],
    ids=["mariadb", "postgres", "sqlite"],
)
def test_check_says_nothing_of_equal_types(pipeline, source, target, equal, narrower):
    run = pipeline("compare", source=source, target=target)
    for side, database in enumerate([run.source, run.target]):
        columns = "".join(f"equal{at} {pair[side]}, " for at, pair in enumerate(equal.items()))
        database(f"CREATE TABLE t (id bigint PRIMARY KEY, {columns} narrower {narrower[side]})")
    said = run.run("check").stderr
    assert '"narrower"' in said
    assert '"equal' not in said


def test_values_are_replaced_in_a_table_without_a_key_and_under_other_names(pipeline):
    rows = f"INSERT INTO t VALUES ({ZERO}, 'a\\0'), ({ZERO}, 'a\\0'), (NULL, 'a')"
    made = "CREATE TABLE t (DueAt datetime, Note text)", rows
    run = mariadb_into(pipeline, "postgres", *made)
    assert 'column "Note" (text) cannot hold text with a zero byte' in run.run("check", status=1).stderr
    run.configure({"name": "t", "capture": "compare"}, sink='unfit_values = "nearest"\nnames = "snake_case"')
    assert "the zero dates (0000-00-00) in due_at become NULL" in run.run("check").stderr
    run.sync()
    run.source("DELETE FROM t WHERE DueAt IS NOT NULL LIMIT 1")
    run.sync()
    assert run.target("SELECT due_at, note FROM t") == [(None, "a"), (None, "a")]
    assert (run.verify(), replaced(run)) == ({"identical": 2}, (2, 2))


@pytest.mark.parametrize("target", ["postgres", "mariadb"])
def test_check_samples_against_the_columns_that_a_run_would_make(pipeline, target):
    made = (
        "CREATE TABLE t (id int PRIMARY KEY, a int, b varchar(2), c int)",
        "INSERT INTO t VALUES (1, 1, 'b', 1)",
    )
    run = pipeline("wal", *made, target=target)
    run.sync()
    run.source(
        "ALTER TABLE t ALTER a TYPE text, ALTER b TYPE varchar(9), ADD d date",
        "ALTER TABLE t RENAME c TO e",
        "UPDATE t SET a = 'text', b = 'longer'",
    )
    run.run("check")
    if target == "mariadb":
        run.source("UPDATE t SET d = 'infinity'")
        assert 'column "d" (date) cannot hold' in run.run("check", status=1).stderr


def test_check_knows_that_shards_share_a_column_of_dates_as_timestamps(pipeline):
    run = pipeline(
        "wal",
        "CREATE TABLE t (id int PRIMARY KEY, v timestamp)",
        "CREATE TABLE u (id int PRIMARY KEY, v date)",
    )
    run.source("INSERT INTO t VALUES (1, '2020-01-02 03:00')", "INSERT INTO u VALUES (1, '2020-01-02')")
    shard = {"capture": "wal", "target": "all_rows", "source_column": "origin"}
    run.configure(*({"name": name, "source_value": name} | shard for name in "tu"))
    run.target("CREATE TABLE all_rows (id int, v timestamp, origin text, PRIMARY KEY (origin, id))")
    run.run("check")
    run.sync()
    assert run.target("SELECT v FROM all_rows ORDER BY origin") == [
        (datetime(2020, 1, 2, 3),),
        (datetime(2020, 1, 2),),
    ]


def test_the_end_of_a_version_is_never_replaced(pipeline):
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY)")
    run.target("CREATE TABLE t (id int PRIMARY KEY, _deleted_at date)")
    run.configure({"name": "t", "capture": "wal", "load": "soft_delete"}, sink='unfit_values = "null"').sync()
    run.source("INSERT INTO t VALUES (1)", "DELETE FROM t")
    assert 'column "_deleted_at" (date) cannot hold' in run.fails()
    assert run.target.rows("t") == []
