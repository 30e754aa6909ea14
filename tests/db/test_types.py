"""The targets that Tailrace creates keep every value and every key, from each engine into each other."""

import itertools
import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from tests.harness import ENGINES, series
from tools.mysql import FLAVOURS
from tools.process import wait_until

PAIRS = list(itertools.product(ENGINES, ENGINES))
TEXT = "'\"\\ \\n %s %_ \x1a\r\n\t ü𝄞 "
BYTES = bytes(range(256)) + b"\xc3'\xe2\\\0"
BIG = "9" * 35 + "." + "9" * 30
FLOATS = [5e-324, 2.2250738585072014e-308, 0.1, -1e23, 0.30000000000000004, 1.7976931348623157e308]


def family(engine):
    return "mysql" if engine in FLAVOURS else engine


def insert(database, table, rows):
    marks = ", ".join("?" if database.is_sqlite else "%s" for _ in rows[0])
    table = table if database.is_sqlite else table.replace("%", "%%")
    database.connection.cursor().executemany(f"INSERT INTO {table} VALUES ({marks})", rows)


def fetch(database, query):
    def plain(value):
        return bytes(value) if isinstance(value, memoryview) else value

    return [tuple(map(plain, row)) for row in database(query)]


def assert_verified(run):
    assert "the targets equal their sources" in run.run("verify").stderr


def sized_string(engine, kind):
    """A type of text or bytes for a key, in which all values differ."""
    return {
        "mariadb": {"text": "varchar(700) COLLATE utf8mb4_nopad_bin", "bytes": "varbinary(2000)"},
        "mysql": {"text": "varchar(700) COLLATE utf8mb4_0900_bin", "bytes": "varbinary(2000)"},
        "postgres": {"text": "text", "bytes": "bytea"},
        "sqlite": {"text": "text", "bytes": "blob"},
    }[engine][kind]


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_common_values_odd_names_and_distinct_keys_stay_as_they_are(pipeline, source, target):
    run = pipeline("compare", source=source, target=target)
    odd_table, odd_column = "se`l\"e'ct \\ %s {}; ü", "a`b\"c'd\\ ?{0}.é"
    texts = [
        "",
        " ",
        "a",
        "A",
        "a ",
        "a\t",
        "á",
        "ß",
        "ss",
        "𝄞",
        "𝄢",
        "1",
        "01",
        TEXT,
        *("x" * 699 + e for e in "aA"),
    ]
    binaries = [
        b"",
        b"\0",
        b"a",
        b"A",
        b"a ",
        b"a\0",
        b"\xff",
        BYTES,
        *(b"x" * 1999 + e for e in (b"a", b"A")),
    ]
    tables = {
        odd_table: (sized_string(source, "text"), texts),
        "binaries": (sized_string(source, "bytes"), binaries),
        "integers": ("bigint", [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1]),
        "floats": ("double precision", FLOATS),
    }
    for name, (kind, keys) in tables.items():
        column = run.source.quote(odd_column)
        run.source(f"CREATE TABLE {run.source.quote(name)} (k {kind} PRIMARY KEY, {column} {kind})")
        insert(run.source, run.source.quote(name), list(zip(keys, [None, *keys], strict=False)))
    run.configure({"name": "*", "capture": "compare"})

    def sync_and_compare():
        run.sync()
        for name in tables:
            source_rows, target_rows = (
                sorted(fetch(each, f"SELECT k, {each.quote(odd_column)} FROM {each.quote(name)}"))
                for each in (run.source, run.target)
            )
            assert target_rows == source_rows
        assert_verified(run)

    sync_and_compare()
    for name, (_, keys) in tables.items():
        run.source(f"DELETE FROM {run.source.quote(name)}")
        insert(run.source, run.source.quote(name), [(key, key) for key in keys[1::2]])
    sync_and_compare()


def case(kind, literal, value, **elsewhere):
    """A source's type and literal, and what is read in the target, by its family where that differs."""
    return kind, literal, value, elsewhere


LAST_MOMENT = "9999-12-31 23:59:59.999999"
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
DOCUMENT = '{"a": [1.5, 18446744073709551615, null], "bb": "\\"\\\\ü𝄞"}'
POINT = bytes.fromhex("00000000 01 01000000 000000000000f03f 0000000000000040")
OWN_TYPES = {
    "mysql": [
        case("tinyint(1)", "-128", -128),
        case("int unsigned zerofill", "4294967295", 2**32 - 1),
        case("bigint unsigned", "18446744073709551615", 2**64 - 1, sqlite=str(2**64 - 1)),
        case("bit(64)", "~0", 2**64 - 1, mysql=b"\xff" * 8, sqlite=str(2**64 - 1)),
        case("bit(9)", "257", 257, mysql=b"\1\1"),
        case("decimal(65, 30)", "-" + BIG, Decimal("-" + BIG), sqlite="-" + BIG),
        case("float", "0.5", 0.5),
        case("year", "2155", 2155),
        case("date", "'0001-01-01'", date.min, sqlite="0001-01-01"),
        case("datetime(6)", f"'{LAST_MOMENT}'", datetime.max, sqlite=LAST_MOMENT),
        case("time(6)", "'-838:59:59'", -timedelta(hours=839, seconds=-1), sqlite="-838:59:59"),
        case("time(6)", "'-0:00:00.5'", timedelta(seconds=-0.5), sqlite="-00:00:00.500000"),
        case("time", "'100:00:00'", timedelta(hours=100), sqlite="100:00:00"),
        case("varchar(3) CHARACTER SET latin1", "'€é '", "€é "),
        case("enum('it''s', 'b\\\\c')", "2", "b\\c"),
        case("enum('?', '𝄞') COLLATE utf8mb4_bin", "2", "𝄞"),
        case("set('z', 'a')", "3", "z,a"),
        case("binary(3)", "'a'", b"a\0\0"),
        case("json", "'" + DOCUMENT.replace("\\", "\\\\") + "'", DOCUMENT),
        case("point", "point(1, 2)", POINT),
        case("geometrycollection", "NULL", None),
    ],
    "postgres": [
        case("boolean", "true", 1),
        case("numeric(65, 30)", BIG, Decimal(BIG), sqlite=BIG),
        case("numeric", BIG + "1", BIG + "1", postgres=Decimal(BIG + "1")),
        case("numeric(2, -3)", "12000", "12000", postgres=12000),
        case("numeric", "'-Infinity'", "-Infinity", postgres=Decimal("-Infinity")),
        case("real", "0.5", 0.5),
        case("char(3)", "'a'", "a  "),
        case("varchar(20000)", "repeat('𝄞', 20000)", "𝄞" * 20000),
        case("timestamp", f"'{LAST_MOMENT}'", datetime.max, sqlite=LAST_MOMENT),
        case("uuid", f"'{UUID}'", UUID),
        case("jsonb", f"'[{BIG}]'", f"[{BIG}]"),
        case("json", """'{"a":1, "a":2}'""", '{"a":1, "a":2}'),
        case("int[]", "'{1,NULL}'", "{1,NULL}", postgres=[1, None]),
    ],
    "sqlite": [
        case("boolean", "1", 1),
        case("decimal(5, 2)", "1.255", Decimal("1.255"), sqlite=1.255),
        case("varchar(2)", "'longer'", "longer"),
        case("datetime", "'2024-01-01T10:00+02:00'", "2024-01-01T10:00+02:00"),
        case("", "0.30000000000000004", "0.30000000000000004", sqlite=0.30000000000000004),
    ],
}


def one_row(pipeline, source, target, columns):
    """A table of the row with id 7, from pairs of a type and a literal. The columns are c0, c1 and so on."""
    kinds = ", ".join(f"c{at} {each[0]}" for at, each in enumerate(columns))
    run = pipeline("compare", f"CREATE TABLE t (id int PRIMARY KEY, {kinds})", source=source, target=target)
    if run.source.is_mysql:
        run.source("SET sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES'")
    run.source(f"INSERT INTO t VALUES (7, {', '.join(each[1] for each in columns)})")
    return run


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_each_engine_s_own_types_keep_their_values(pipeline, source, target):
    cases = OWN_TYPES[family(source)]
    run = one_row(pipeline, source, target, cases)
    run.sync()
    if target == "postgres":
        run.target("SET intervalstyle = postgres")
    as_text = [target == "postgres" and each[0].startswith("json") for each in cases]
    names = ", ".join(f"c{at}" + "::text" * cast for at, cast in enumerate(as_text))
    expected = tuple(elsewhere.get(family(target), value) for _, _, value, elsewhere in cases)
    assert fetch(run.target, f"SELECT {names} FROM t") == [expected]
    assert_verified(run)


@pytest.mark.parametrize("source", ENGINES)
def test_values_that_are_bound_to_a_statement_equal_those_that_are_spelt(pipeline, source):
    never_bound = ("bit", "year", "json", "point", "geometry", "varchar(20000)")
    cases = [each[:2] for each in OWN_TYPES[family(source)] if not each[0].startswith(never_bound)]
    if source in FLAVOURS:
        cases += [("date", "'2024-02-30'"), ("timestamp NULL", "'0000-00-00'"), ("float", "1.17549435e-38")]
    strings = [(sized_string(source, "text"), TEXT), (sized_string(source, "bytes"), BYTES), ("text", "NULL")]
    given = [*strings, ("text", ""), ("text", None), *(("double precision", each) for each in FLOATS)]
    run = one_row(pipeline, source, "mariadb", cases + [(kind, "NULL") for kind, _ in given])
    mark = "?" if run.source.is_sqlite else "%s"
    settings = ", ".join(f"c{len(cases) + at} = {mark}" for at in range(len(given)))
    run.source.connection.cursor().execute(f"UPDATE t SET {settings}", [value for _, value in given])
    run.sync()
    names = ", ".join(run.source.columns("t")[1:])
    (spelt,) = run.target(f"SELECT {names} FROM t")
    before = run.target.prepared_runs()
    run.source(f"INSERT INTO t SELECT n + 10, {names} FROM t, {series(1, 999)}")
    run.source(f"INSERT INTO t SELECT id + 2000, {names} FROM t")
    run.sync()
    assert run.target(f"SELECT {names} FROM t") == [spelt] * 2000
    # A sink that keeps up with capture may get the rows in writes that are too small to be prepared.
    run.target("DELETE FROM t")
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert run.target.prepared_runs() > before
    assert run.target(f"SELECT {names} FROM t") == [spelt] * 2000
    assert_verified(run)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(FLAVOURS, [*FLAVOURS, "sqlite"])))
def test_dates_that_no_calendar_has_are_kept(pipeline, source, target):
    odd = {
        "date": "2024-02-30",
        "datetime(6)": "2024-00-00 01:02:03.500000",
        "timestamp NULL": "0000-00-00 00:00:00",
    }
    run = one_row(pipeline, source, target, [(kind, f"'{text}'") for kind, text in odd.items()])
    run.sync()
    assert run.target.rows("t") == [(7, *odd.values())]
    assert_verified(run)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_an_enum_s_invalid_value_is_kept(pipeline, flavour):
    run = one_row(pipeline, flavour, flavour, [("enum('a')", "'a'")])
    run.source("UPDATE IGNORE t SET c0 = 'b'")
    run.sync()
    assert run.target("SELECT c0, c0 + 0 FROM t") == [("", 0)]


@pytest.mark.parametrize("target", FLAVOURS)
def test_zones_become_utc(pipeline, target):
    columns = [("timestamptz", "'2100-01-01 00:00:00.5+02'"), ("time", "'24:00'")]
    run = one_row(pipeline, "postgres", target, columns)
    run.sync()
    assert run.target.rows("t") == [(7, datetime(2099, 12, 31, 22, 0, 0, 500000), timedelta(days=1))]
    assert_verified(run)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(FLAVOURS, FLAVOURS)))
def test_json_keeps_its_floats_and_its_depth(pipeline, source, target):
    floats = [random.Random(seed).uniform(-1, 1) * 10 ** (seed % 60 - 30) for seed in range(200)]
    listed = ", ".join(f"{each:.17e}" for each in [*floats, 2.59528e-20])
    numbers = f"json_array(json_object('', {BIG}), {listed})"
    depth = 30 if source == "mariadb" else 90
    columns = [
        (
            "json",
            f"json_object('', true, 'a', '[1e999,', 'b''\"\\\\.', {numbers})",
        ),
        ("json", f"'{'[' * depth}{']' * depth}'"),
        ("json", "json_extract(json_array(101.25492154919469e0), '$[0]')"),
    ]
    run = one_row(pipeline, source, target, columns)
    run.sync()
    run.assert_equal()
    assert_verified(run)


UNFIT = [
    *((each, "postgres", "date", "'2020-00-15'", "a date that no calendar has") for each in FLAVOURS),
    *((each, "postgres", "text", "'a\\0'", "text with a zero byte") for each in FLAVOURS),
    *(
        (source, target, *rest)
        for target in FLAVOURS
        for source, *rest in [
            ("postgres", "float8", "'NaN'", "NaN or infinity"),
            ("postgres", "numeric(5, 2)", "'NaN'", "a value that is no finite number"),
            ("postgres", "date", "'infinity'", "a date outside the years 1 to 9999"),
            ("postgres", "date", "'0001-01-01 BC'", "a date outside the years 1 to 9999"),
            ("postgres", "timestamp", "'10000-01-01'", "a date outside the years 1 to 9999"),
            ("sqlite", "real", "9e999", "NaN or infinity"),
            ("sqlite", "integer", "'many'", "a value that is no whole number"),
            ("sqlite", "numeric", "1e-40", "a number with that many digits"),
            ("sqlite", "text", "CAST(x'ff' AS text)", "text that is not UTF-8"),
        ]
    ),
]


@pytest.mark.parametrize(("source", "target", "kind", "literal", "reason"), UNFIT)
def test_a_value_that_the_engine_lacks_is_named(pipeline, source, target, kind, literal, reason):
    run = one_row(pipeline, source, target, [(kind, literal)])
    said = run.fails()
    assert 't: key id = 7: column "c0"' in said
    assert "cannot hold " + reason in said
    assert run.target.rows("t") == []


@pytest.mark.parametrize(
    ("target", "kind", "good", "bad"),
    [
        *((each, "text", "'a'", "printf('%.769c', 'x')") for each in FLAVOURS),
        *((each, "", "'1'", "1") for each in [*FLAVOURS, "postgres"]),
        ("postgres", "text", "'a'", "'a' || char(0)"),
        ("postgres", "text", "'a'", f"'{random.Random(0).randbytes(1500).hex()}'"),
    ],
    ids=lambda each: each[:20],
)
def test_a_key_that_does_not_fit_is_named_and_may_be_deleted(pipeline, target, kind, good, bad):
    rows = f"INSERT INTO t VALUES ({good}), ({bad})"
    run = pipeline("compare", f"CREATE TABLE t (k {kind} PRIMARY KEY)", rows, target=target, every="10ms")
    assert "table t: key k = " in run.fails()
    assert run.target.rows("t") == []
    run.source(f"DELETE FROM t WHERE k = {bad}")
    with run.daemon():
        run.await_equal()


@pytest.mark.parametrize(("source", "target"), list(itertools.product(FLAVOURS, FLAVOURS)))
@pytest.mark.parametrize(
    ("columns", "lengths"),
    [
        ("a varchar(400), b varchar(300), c varchar(68)", (400, 300, 68)),
        ("a varchar(1500) CHARACTER SET latin1, b varbinary(1500), c char(18)", (1500, 1500, 18)),
    ],
)
def test_a_key_that_fills_the_index_is_kept_whole(pipeline, source, target, columns, lengths):
    run = pipeline(
        "compare", f"CREATE TABLE t ({columns}, PRIMARY KEY (a, b, c))", source=source, target=target
    )
    insert(run.source, "t", [tuple("x" * length for length in lengths)])
    run.sync()
    run.assert_equal()


@pytest.mark.parametrize("target", FLAVOURS)
@pytest.mark.parametrize(("kind", "count"), [("text", 1000), ("varchar(50)", 190), ("int", 900)])
def test_a_very_wide_table_is_created(pipeline, target, kind, count):
    run = one_row(pipeline, "postgres", target, [(kind, f"'{at}'") for at in range(count)])
    run.sync()
    run.assert_equal()


@pytest.mark.parametrize(("kind", "twin"), [("citext", "A"), ("text COLLATE folded", "A"), ("char(3)", "a ")])
def test_keys_that_only_a_postgres_column_equates_are_not_merged(pipeline, kind, twin):
    table = "CREATE TABLE t (k {} PRIMARY KEY, v int)"
    run = pipeline(
        "compare", table.format("text"), "INSERT INTO t VALUES ('a', 1)", target="postgres", every="10ms"
    )
    folded = "CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    run.target("CREATE EXTENSION citext", folded, table.format(kind))
    run.sync()
    run.source(f"INSERT INTO t VALUES ('{twin}', 2)")
    assert f"table t: key k = '{twin}'" in run.fails()
    run.source("DELETE FROM t WHERE v = 2", "INSERT INTO t VALUES ('b', 3)")
    with run.daemon():
        wait_until(lambda: run.target("SELECT v FROM t ORDER BY v") == [(1,), (3,)], "the next row")
