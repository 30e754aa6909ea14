"""Filters, derived columns, masks and lookups."""

import datetime
import hashlib
import hmac
import json
import re
from decimal import Decimal

import pytest

from tests.harness import ENGINES, ROOT, Tailrace, series
from tests.tracking import track

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v varchar(40))"
SECRET = "zq7xw9kv3j"
LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)"
CITY = "CREATE TABLE city (id int PRIMARY KEY, name varchar(20), unused int)"
BY_CITY = {
    "lookups": [{"name": "c", "table": "city", "on": {"id": "city_id"}, "every": "200ms"}],
    "derive": {"city": "c.name"},
    "exclude": ["city_id"],
}


def files_with(run, text):
    """Those of Tailrace's. The stream's newest writes are not compressed."""
    ours = [*(run.folder / "state").rglob("*"), *(run.folder / "out").glob("*"), run.log]
    return [path.name for path in ours if path.is_file() and text.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("engine", "capture"),
    [("postgres", "wal"), ("mariadb", "binlog")]
    + [("sqlite", each) for each in ("trigger", "timestamp", "log_table", "compare")],
)
@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
def test_a_row_that_crosses_the_filter_is_new_or_deleted(database, tmp_path, engine, capture, remember):
    run = Tailrace(tmp_path, database(engine), database("sqlite"))
    run.source(TABLE, "INSERT INTO t VALUES (1, 'draft'), (2, 'live'), (3, NULL), (4, 'live')")
    run.configure(track(run.source, capture) | {"where": "v <> 'draft'", "remember": remember})
    run.sync()
    assert [(each["key"]["id"], each["label"]) for each in run.events()] == [(2, "new"), (4, "new")]
    run.source("UPDATE t SET v = 'live' WHERE id = 1", "UPDATE t SET v = 'draft' WHERE id IN (2, 3)")
    run.source("UPDATE t SET id = 5, v = 'draft' WHERE id = 4")
    run.sync()
    found = sorted((each["key"]["id"], each["label"]) for each in run.events())
    assert found == [(1, "new"), (2, "deleted"), (4, "deleted")]
    assert run.verify() == {"identical": 1}
    run.target("DROP TABLE t")
    run.sync()
    assert run.target.rows("t") == [(1, "live")]


def test_a_reload_without_a_key_is_transformed(pipeline):
    rules = [{"name": "small", "check": "n < 3", "on_fail": "quarantine"}]
    run = pipeline("reload", "CREATE TABLE t (n int)", where="n > 0", derive={"twice": "2 * n"}, rules=rules)
    run.source("INSERT INTO t VALUES (0), (1), (1), (3), (3)")
    for _ in range(2):
        run.sync()
        assert run.target.rows("t") == [(1, 2), (1, 2)]
        assert run.status("tables")["quarantined"] == 2
    assert run.verify() == {"identical": 2}
    assert "row = 4" in run.run("quarantine").stdout


@pytest.mark.parametrize("target", ENGINES)
@pytest.mark.parametrize("source", ["postgres", "mariadb", "sqlite"])
def test_derived_values_of_every_type_arrive_exactly(pipeline, source, target):
    derive = {
        "total": "price * coalesce(qty, 1.5)",
        "share": "price / 7",
        "is_dear": "price > 10",
        "day": "make_date(2026, 3, id)",
        "moment": "day + interval '90 minutes'",
        "instant": "moment at time zone 'Europe/Berlin'",
        "clock": "cast(moment as time)",
        "root": "sqrt(id * 4)",
        "doc": "cast('{\"a\": 1.50}' as json)",
        "token": "surrogate_uuid(id)",
        "raw": "cast(source_name() as bytea)",
        "nothing": "null",
    }
    table = "CREATE TABLE t (id int PRIMARY KEY, price decimal(12,2), qty int)"
    options = {"derive": derive, "types": {"qty": "text"}, "rename": {"id": "sale"}}
    run = pipeline(
        "compare", table, "INSERT INTO t VALUES (1, 19.99, 3)", source=source, target=target, **options
    )
    run.sync()
    (row,) = run.target.records("t")
    assert list(row) == ["sale", "price", "qty", *derive]
    assert [Decimal(row[name]) for name in ("total", "share")] == [
        Decimal("59.97"),
        Decimal("2.8557142857142857"),
    ]
    assert (row["qty"], row["is_dear"], row["root"], row["nothing"]) == ("3", True, 2, None)
    assert (str(row["day"]), bytes(row["raw"])) == ("2026-03-01", b"src")
    assert datetime.datetime.fromisoformat(str(row["moment"])) == datetime.datetime(2026, 3, 1, 1, 30)
    assert run.events()[0]["after"]["instant"] == "2026-03-01T00:30:00Z"
    assert run.verify() == run.sync() == {"identical": 1}


@pytest.mark.parametrize("capture", ["wal", "binlog", "trigger"])
def test_an_excluded_or_masked_value_is_never_stored(pipeline, capture):
    run = pipeline(capture, "CREATE TABLE t (id int PRIMARY KEY, mail text, card text, pad text)")
    (run.folder / "hash.key").write_text("0123456789abcdef\n")
    entry = {
        "name": "t",
        "capture": capture,
        "derive": {
            "mail": "mask_email(mail)",
            "token": "keyed_hash(card)",
            "n": "cast(left(card, 1) as int)",
        },
        "exclude": ["card"],
        "hash_key_file": "hash.key",
        "on_bad_value": "quarantine",
    }
    run.configure(entry, more='[sinks.files]\nurl = "jsonl:out"')
    run.sync()
    with run.daemon():
        # The first is large enough to be spooled.
        run.source(
            f"INSERT INTO t SELECT n, '{SECRET}@a.org', '1{SECRET}', '{'x' * 5000}' FROM {series(2, 2000)}"
        )
        run.source(f"INSERT INTO t VALUES (1, '{SECRET}@a.org', '{SECRET}', 'kept as it is')")
        run.await_status("tables", new=1999, quarantined=1)
        run.await_status("sinks", sink="files", new=1999)
        run.await_status("sinks", sink="dst", new=1999)
        assert files_with(run, "kept as it is")
        assert files_with(run, SECRET) == []
    token = hmac.new(b"0123456789abcdef", f"1{SECRET}".encode(), hashlib.sha256).hexdigest()
    assert run.target("SELECT DISTINCT mail, token FROM t") == [("z*********@a.org", token)]
    for command in ("quarantine --json", "quality", "status", "check"):
        result = run.run(*command.split())
        assert SECRET not in result.stdout + result.stderr
    assert files_with(run, "0123456789abcdef") == []


def test_a_prepared_transaction_stores_no_masked_value(pipeline, database):
    run = pipeline("binlog", TABLE, derive={"v": "redact(v)"})
    run.sync()
    other = database(run.source.url)
    other("XA START 'x'", f"INSERT INTO t VALUES (1, '{SECRET}')", "XA END 'x'", "XA PREPARE 'x'")
    assert run.sync() == {}
    assert files_with(run, SECRET) == []
    other("XA COMMIT 'x'")
    run.sync()
    assert run.target.rows("t") == [(1, "***")]


def test_check_warns_of_a_masked_key(pipeline):
    run = pipeline("trigger", "CREATE TABLE t (mail text PRIMARY KEY)", derive={"mail": "sha256(mail)"})
    assert 'column "mail" is in the source\'s key' in run.run("check").stderr
    run.source("INSERT INTO t VALUES ('a'), ('b')")
    run.sync()
    run.source("DELETE FROM t WHERE mail = 'a'")
    run.sync()
    assert run.target.rows("t") == [(hashlib.sha256(b"b").hexdigest(),)]


@pytest.mark.parametrize("derive", [{"twice": "2 * n"}, {"twice": "2 * n + 0 * length(doc)"}])
def test_a_value_that_the_log_leaves_out_is_filled_in(pipeline, derive):
    rules = [{"name": "odd", "check": "n <> 13", "on_fail": "quarantine"}]
    options = {
        "where": "n > 0",
        "derive": derive,
        "rules": rules,
        "rename": {"doc": "text"},
        "source_column": "o",
    }
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, n int, doc text)", **options)
    run.source(f"INSERT INTO t VALUES (1, 1, {LARGE}), (2, 0, {LARGE}), (3, 1, {LARGE}), (4, 1, {LARGE})")
    run.sync()
    run.source("UPDATE t SET n = 13, doc = doc || '!' WHERE id = 3")
    run.sync()
    run.source("UPDATE t SET n = 2", "UPDATE t SET id = 5 WHERE id = 4")
    assert run.heal() == 0
    assert run.target.rows("t") == run.source.rows("(SELECT *, 4, 'src' FROM t) x")


def test_the_load_time_makes_no_row_changed(pipeline):
    run = pipeline(
        "compare", TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'a')", derive={"loaded": "load_time()"}
    )
    run.sync()
    before = run.target.records("t")
    run.source("UPDATE t SET v = 'b' WHERE id = 2")
    assert run.sync() == {"identical": 1, "changed": 1}
    after = run.target.records("t")
    assert after[0] == before[0]
    assert after[1]["loaded"] > before[1]["loaded"]
    assert run.verify() == {"identical": 2}


def test_a_column_of_the_clock_and_of_data_follows_the_data(pipeline):
    derive = {
        "v": "coalesce(v, cast(now() as text))",
        "since": "date_diff('microsecond', to_timestamp(id), now())",
    }
    run = pipeline("compare", TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'a')", derive=derive)
    run.sync()
    run.source("UPDATE t SET v = 'b' WHERE id = 2")
    assert run.sync() == {"identical": 1, "changed": 1}


def test_a_real_is_read_as_it_is_shown(pipeline):
    table = "CREATE TABLE t (id int PRIMARY KEY, r real)"
    run = pipeline("wal", table, "INSERT INTO t VALUES (1, 0.1), (2, '-Infinity')", derive={"r": "r::text"})
    run.sync()
    assert run.target.rows("t") == [(1, "0.1"), (2, "-Infinity")]


def test_a_key_that_is_widened_and_renamed_stays_the_key(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 'a')", load="history")
    run.sync()
    run.configure(
        {"name": "t", "capture": "wal", "load": "history", "types": {"id": "bigint"}, "rename": {"id": "k"}}
    )
    assert run.sync() == {"identical": 1}
    assert run.target("SELECT k, v FROM t") == [(1, "a")]


def test_a_locked_reference_holds_nothing_up(pipeline, database):
    run = pipeline("wal", CITY, "CREATE TABLE t (id int PRIMARY KEY, city_id int)", **BY_CITY)
    run.source("INSERT INTO city VALUES (1, 'Oslo', 0)", "INSERT INTO t VALUES (1, 1)")
    with run.daemon():
        run.await_rows([(1, "Oslo")])
        migration = database(run.source.url)
        migration("BEGIN", "LOCK TABLE city", "INSERT INTO city VALUES (2, 'Rome', 0)")
        run.source("INSERT INTO t VALUES (2, 2)")
        run.await_rows([(1, "Oslo"), (2, None)])
        migration("COMMIT")
        run.await_rows([(1, "Oslo"), (2, "Rome")])


@pytest.mark.parametrize("capture", ["wal", "trigger"])
def test_a_changed_transform_emits_only_what_differs(pipeline, capture):
    run = pipeline(capture, TABLE, "INSERT INTO t VALUES (1, 'a'), (2, 'B'), (3, 'c')")
    run.sync()
    entry = {"name": "t", "capture": capture}
    for options, counts, rows in [
        # Retained events no longer show the old values, so a new mask sends every value again.
        ({"derive": {"v": "upper(v)"}}, {"changed": 3}, [(1, "A"), (2, "B"), (3, "C")]),
        (
            {"derive": {"v": "upper(v)"}, "where": "id < 3"},
            {"identical": 2, "deleted": 1},
            [(1, "A"), (2, "B")],
        ),
        ({}, {"identical": 1, "changed": 1, "new": 1}, [(1, "a"), (2, "B"), (3, "c")]),
        ({"rename": {"v": "word"}}, {"identical": 3}, [(1, "a"), (2, "B"), (3, "c")]),
    ]:
        run.configure(entry | options)
        assert run.sync() == counts
        assert run.sync() == {}
        assert run.target.rows("t") == rows
    assert run.target.columns("t") == ["id", "word"]
    run.target("UPDATE t SET word = 'x' WHERE id = 1")
    assert run.verify("--repair") == {"identical": 2, "changed": 1}
    assert run.verify() == {"identical": 3}


def test_a_change_to_a_column_that_is_only_used_is_followed(pipeline):
    run = pipeline(
        "wal", "CREATE TABLE t (id int PRIMARY KEY, n int)", derive={"s": "n || '!'"}, exclude=["n"]
    )
    run.source("INSERT INTO t VALUES (1, 5)")
    run.sync()
    run.source("ALTER TABLE t ALTER n TYPE numeric(4,1)", "INSERT INTO t VALUES (2, 0.5)")
    run.sync()
    assert run.target.rows("t") == [(1, "5.0!"), (2, "0.5!")]
    run.source("ALTER TABLE t DROP n")
    assert "no such column" in run.fails(2)


@pytest.mark.parametrize("capture", ["wal", "binlog", "trigger"])
def test_a_lookup_follows_its_reference(pipeline, capture):
    run = pipeline(capture, CITY, "CREATE TABLE t (id int PRIMARY KEY, city_id bigint)", **BY_CITY)
    run.source("INSERT INTO city VALUES (1, 'Oslo', 0), (2, 'Rome', 0)")
    run.source("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, NULL)")
    run.sync()
    assert run.target.rows("t") == [(1, "Oslo"), (2, "Rome"), (3, None), (4, None)]
    run.source("UPDATE city SET unused = 1")
    assert run.sync() == {}
    run.source("UPDATE city SET name = 'Roma' WHERE id = 2")
    assert run.sync() == {"identical": 3, "changed": 1}
    with run.daemon():
        run.source("DELETE FROM city WHERE id = 1", "INSERT INTO city VALUES (3, 'Bern', 0)")
        run.await_rows([(1, None), (2, "Roma"), (3, "Bern"), (4, None)])
    assert run.verify() == {"identical": 4}


def test_a_row_finds_the_reference_row_that_came_with_it(pipeline):
    lookups = [BY_CITY["lookups"][0] | {"every": "1h"}]
    run = pipeline(
        "wal", CITY, "CREATE TABLE t (id int PRIMARY KEY, city_id int)", **BY_CITY | {"lookups": lookups}
    )
    run.sync()
    with run.daemon():
        run.await_status("tables", state="running")
        run.source("BEGIN", "INSERT INTO city VALUES (1, 'Oslo', 0)", "INSERT INTO t VALUES (1, 1)", "COMMIT")
        run.await_rows([(1, "Oslo")])


def test_a_reference_with_twins_stops_its_table(pipeline):
    run = pipeline(
        "trigger",
        "CREATE TABLE city (id int, name text)",
        "CREATE TABLE t (id int PRIMARY KEY, city_id int)",
        **BY_CITY,
    )
    run.source("INSERT INTO city VALUES (1, 'a'), (1, 'b')", "INSERT INTO t VALUES (1, 1)")
    assert "has several rows for one key" in run.run("check", status=1).stderr
    assert "has several rows for one key" in run.fails()
    run.source("DELETE FROM city WHERE name = 'a'")
    run.sync()
    assert run.target.rows("t") == [(1, "b")]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('where = "id > 1 and v + 1 > 2"', ":9:23: where: + does not take (text, bigint)"),
        ("where = '''\nid > 1\n  and größe > 2'''", ':11:7: where: there is no column "größe"'),
        ("derive = { a = \"'ü' || uper(v)\" }", ':9:24: derive.a: there is no function "uper"'),
        ('[tables.derive]\nb = "a"\na = "id"', ':10:6: derive.b: there is no column "a"'),
        (
            '[[tables.rules]]\nname = "r"\ncheck = "id"',
            ":11:10: check: this is bigint, where boolean is needed",
        ),
        ('types = { v = "money" }', ":9:16: types.v: this is no type"),
        ("where = \"now() > date '2026-01-01'\"", ":9: where depends on the time"),
        ('rename = { v = "ID" }', ':9: two columns would be called "ID"'),
        ('rename = { w = "x" }', ':9: rename names "w", but there is no such column'),
        ('unique = "w"', ':9: unique names "w", but there is no such column'),
        ('source_value = "x"', ":9: source_value needs source_column"),
        ("derive = { a = 1 }", ":9: derive has the wrong kind of value"),
        ('rules = [{ name = "r" }]', ":9: rules needs check"),
        ('derive = { a = "keyed_hash(v)" }', "keyed_hash needs a key"),
        ('lookups = [{ name = "c", table = "tt", on = { id = "id" } }]', 'the source has no table "tt"'),
        ('target_key = "v"\nremember = "fingerprints"', "which fingerprints cannot follow"),
    ],
)
def test_check_gives_the_line_and_column_of_a_mistake(pipeline, lines, message):
    run = pipeline("trigger", TABLE)
    head = re.sub(r"\n+", "\n", run.file.read_text()).lstrip()
    run.file.write_text("\n" + head + lines + "\n")
    assert message in run.run("check", status=2).stderr


def test_preview_shows_both_sides_and_writes_nothing(pipeline):
    rules = [{"name": "long", "check": "length(v) > 1", "on_fail": "quarantine"}]
    run = pipeline("trigger", TABLE, where="id <> 2", derive={"v": "upper(v)"}, rules=rules)
    run.source("INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, 'x'), (4, 'four')")
    (table,) = json.loads(run.run("preview", "--json", "--rows", 3).stdout)["tables"]
    assert [list(row.values()) for row in table["rows"]] == [
        [{"id": 1, "v": "one"}, {"id": 1, "v": "ONE"}, "passes", None],
        [{"id": 2, "v": "two"}, None, "filtered", None],
        [{"id": 3, "v": "x"}, {"id": 3, "v": "X"}, "quarantine", 'rule "long" is broken'],
    ]
    assert re.search(r"4 +four\n.*4 +FOUR +passes", run.run("preview").stdout, re.DOTALL)
    assert not (run.folder / "state").exists()
    assert run.source.own_objects() == run.target.own_objects() == []


def test_the_example_in_the_manual_runs(pipeline):
    orders = "id int PRIMARY KEY, status text, city_id int, price numeric(6,2), qty int"
    run = pipeline(
        "wal",
        f"CREATE TABLE orders ({orders}, email text, card_number text)",
        "CREATE TABLE cities (id int, name text)",
    )
    run.source(
        "INSERT INTO orders VALUES (1, 'open', 1, 2.5, 2, 'ab@c', '4')",
        "INSERT INTO cities VALUES (1, 'Oslo')",
    )
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/transforms.md").read_text(), re.DOTALL)[1]
    run.configure(more=example).sync()
    assert run.target("SELECT order_id, total, email, city FROM orders") == [(1, 5, "a*@c", "Oslo")]
