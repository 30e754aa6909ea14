"""Types that are kept as their text, and that the log sends in binary all the same."""

import random
import struct

import pytest

from tools.process import wait_until

SETUP = [
    "CREATE EXTENSION hstore",
    "CREATE EXTENSION citext",
    "CREATE EXTENSION ltree",
    "CREATE EXTENSION seg",
    "CREATE EXTENSION cube",
    "CREATE TYPE mood AS ENUM ('so so', 'NULL', 'ok')",
    "CREATE DOMAIN deep0 AS int",
    *(f"CREATE DOMAIN deep{level + 1} AS deep{level}" for level in range(32)),
    "CREATE DOMAIN tags AS text[]",
    "CREATE TYPE pair AS (a int, gone int, b text)",
    "ALTER TYPE pair DROP ATTRIBUTE gone",
    "CREATE TYPE nest AS (p pair, ps pair[], t tags)",
    'CREATE TYPE words AS RANGE (subtype = text, collation = "C")',
]
AWKWARD = [
    "",
    " ",
    "null",
    "NULL",
    "a b",
    'q"',
    "b\\",
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    ",",
    ";",
    "\t",
    "\v",
    "é",
    "'",
]


def floats(code, bits):
    """Random ones, and round ones, among which some lie halfway between two floats."""
    chance = random.Random(1)
    found = [struct.unpack(code, chance.randbytes(bits // 8))[0] for _ in range(3000)]
    powers = range(-30, 30) if bits == 32 else range(-30, 60)
    found += [f"{digits}e{power}" for power in powers for digits in (1, 5, *chance.sample(range(10**7), 20))]
    found += [
        chance.randrange(2 ** (24 if bits == 32 else 53), 2 ** (30 if bits == 32 else 60))
        for _ in range(3000)
    ]
    return [
        "{" + ",".join(map(str, found)) + "}",
        "{0,-0,NaN,Infinity,-Infinity,123456,1234567,0.0001,999999999999999}",
    ]


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


VALUES = {
    "text[]": ["{}", "{{a,NULL},{b,c}}", "[-1:0][2:2]={{a},{b}}", "{" + ",".join(map(quoted, AWKWARD)) + "}"],
    "varchar[]": ["{a}"],
    "char(3)[]": ["{a}"],
    "name": ["a b"],
    "tags": ["{a,b}"],
    "tags[]": ['{"{a,b}",NULL}'],
    "mood[]": ['{"so so","NULL",ok,NULL}'],
    "bool[]": ["{t,f}"],
    "int2[]": ["{-32768}"],
    "int8[]": ["{-9223372036854775808,1}"],
    "oid": ["4294967295"],
    "float4[]": floats("f", 32),
    "float8[]": floats("d", 64),
    "numeric[]": ["{0,-1.50,NaN,1e30,0.00001}"],
    "money[]": ["{0,0.05,-999.99,1000,123456789.10,-92233720368547758.08}"],
    "bytea[]": [r'{"\\x00ff",""}'],
    "uuid[]": ["{00112233-4455-6677-8899-aabbccddeeff}"],
    "json[]": ['{" [1] "}'],
    "jsonb[]": [r'{"{\"a\": 1}","null"}'],
    "jsonpath": ["$.a[*] ? (@ > 1)"],
    "xml": ["<a>b</a>", "text"],
    "date[]": ["{2020-02-29,0001-01-01 BC,infinity,-infinity,5874897-12-31}"],
    "time[]": ["{00:00,24:00,10:00:00.5,10:00:10.000001}"],
    "timestamp[]": ["{2020-01-01,1999-12-31 23:59:50.1,0001-01-01 10:00:00.25 BC,infinity}"],
    "timestamptz[]": ["{2020-01-01 00:00+01,1999-12-31 23:59:50.1,0001-01-01 10:00:00.25 BC,-infinity}"],
    "timetz": ["10:00+02", "00:00:00.10-03:30", "24:00+00", "10:00-00:00:10"],
    "interval": [
        "0",
        "1 year 1 mon 1 day 1s",
        "-1 year 2 days -3s",
        "-1 mon 1.5s",
        "-1 day",
        "1 mon -1 day 100h",
        "-0.5s",
    ],
    "inet[]": [
        "{1.2.3.4,1.2.3.4/8,::,::1,::2,::1.2.3.4,::ffff:1.2.3.4,1:0:0:2:0:0:0:3/64,1:0:2:3:4:5:6:7,a::}"
    ],
    "cidr[]": ["{10/8,1.2.3.4/32,0/0,a::/16,::1/128}"],
    "macaddr": ["08:00:2B:01:02:03"],
    "macaddr8": ["08:00:2B:01:02:03:04:05"],
    "bit(9)": ["101000001"],
    "varbit": ["", "10100000"],
    "point": ["(1.5,-1e20)"],
    "lseg": ["[(1,2),(3,4)]"],
    "box[]": ["{(1,2),(3,4);(0,0),(1,1)}"],
    "line": ["{1,2,3}"],
    "circle": ["<(1,2),3>"],
    "path": ["[(1,2),(3,4)]", "((1,2),(3,4))"],
    "polygon": ["((1,2),(3,4),(5,0))"],
    "tsvector": ["", r"a:1A,2B,3C,16383 'it''s' 'b\\':4"],
    "int4range": ["empty", "(,)", "[1,5]", "(,3)"],
    "tstzrange": ["(2020-01-01,infinity]"],
    "words": [f"[{quoted(each)},)" for each in AWKWARD],
    "nummultirange": ["{}", "{(1,2.50],[4,)}"],
    "pair": ["(,)", *(f"(1,{quoted(each)})" for each in AWKWARD)],
    "nest": [r'("(1,""a b"")","{""(2,)"",NULL}","{x,""y z""}")'],
    "hstore": ["", r'a=>NULL, "q\""=>"b\\", ""=>""'],
    "citext": ["MiXed"],
    "ltree": ["", "a.b"],
    "seg": ["1 .. 2"],  # It has no binary form, so it comes as text by itself.
}


def asks_for_binary(run):
    query = "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'START%'"
    wait_until(lambda: len(run.source(query)) == 1, "one stream")
    return "binary 'true'" in run.source.one(query)


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def assert_read_in_binary(pipeline, setup, values):
    """The rows are scanned first, and then come again through the log."""
    columns = ", ".join(f'"{kind}" {kind}' for kind in values)
    run = pipeline("wal", *setup, f"CREATE TABLE t (id serial PRIMARY KEY, {columns})", target="sqlite")
    inserts = [
        f'INSERT INTO t ("{kind}") VALUES ({literal(each)})' for kind in values for each in values[kind]
    ]
    run.source(*inserts)
    assert run.sync() == {"new": len(inserts)}
    scanned = [after[1:] for _, _, after in run.changes()]
    with run.daemon():
        run.source(*inserts)
        wait_until(lambda: run.target.one("SELECT count(*) FROM t") == 2 * len(inserts), "the rows")
        assert asks_for_binary(run)
    assert [after[1:] for _, _, after in run.changes()] == scanned


def test_the_log_gives_the_text_that_a_scan_gives(pipeline):
    assert_read_in_binary(pipeline, SETUP, VALUES)


def test_so_it_does_for_postgis(pipeline, database):
    if not database("postgres")("SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'"):
        pytest.skip("this server has no PostGIS")
    shapes = [
        "POINT(1 2)",
        "SRID=4326;LINESTRING Z (1 2 3, 4 5 6)",
        "POINT EMPTY",
        "GEOMETRYCOLLECTION EMPTY",
    ]
    values = {"geometry": shapes, "geography": shapes, "geometry[]": ['{"POINT(1 2)":"POINT(3 4)"}']}
    assert_read_in_binary(pipeline, ["CREATE EXTENSION postgis"], values)


@pytest.mark.parametrize(
    ("kind", "value"),
    [("cube", "(1, 2)"), ("seg[]", '{"1 .. 2"}'), ("xml", '<?xml version="1.1"?><a/>'), ("deep32[]", "{1}")],
    ids=["an unknown type", "parts without a binary form", "a rare value", "deep nesting"],
)
def test_a_value_that_needs_text_arrives_in_every_version(pipeline, kind, value):
    run = pipeline("wal", *SETUP, "CREATE TABLE t (id int PRIMARY KEY)", target="sqlite")
    run.sync()
    with run.daemon():
        assert asks_for_binary(run)
        run.source(
            f"ALTER TABLE t ADD v {kind}; INSERT INTO t VALUES (1, {literal(value)}); UPDATE t SET v = NULL",
            "INSERT INTO t VALUES (2)",
        )
        run.await_rows([(1, None), (2, None)])
        assert not asks_for_binary(run)
    assert [after for _, _, after in run.changes()] == [(1, value), (1, None), (2, None)]


def test_a_type_that_was_dropped_since_is_read_as_text(pipeline):
    run = pipeline("wal", *SETUP, "CREATE TABLE t (id int PRIMARY KEY, v mood[])", target="sqlite")
    run.sync()
    run.source("INSERT INTO t VALUES (1, '{ok}')", "DROP TYPE mood CASCADE")
    run.sync()
    assert run.changes()[0] == ("new", None, (1, "{ok}"))
