"""A PostgreSQL target is loaded by COPY even if a column has a type that travels as text."""

from tests.harness import series

TABLE = """CREATE TABLE t (id int PRIMARY KEY, address inet, tags text[], span interval, words text,
    code char(4), raw bytea, amount numeric, exact float8, rough float4, day date, moment timestamptz,
    stamp timestamp, clock time, flag bool, token uuid, tree jsonb, plain json)"""
ODD_ROWS = r"""INSERT INTO t VALUES
    (-1, '::1', ARRAY[E'a\tb', NULL, E'\\N', '"'], '-1 mon 2 s', E'\\.\n\\N\r\t\\ é', 'a', '\x005c0a',
     'NaN', '-0', 'Infinity', '0044-03-15 BC', '0001-02-03 04:05:06.000007+00 BC', '-infinity', '24:00', true,
     'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": "b\\\n"}', E'{\n\t"a" : 1}'),
    (-2, NULL, '{}', NULL, '\N', '', '', -1.500, 5e-324, 1.1, 'infinity', '12345-01-01 00:00+00',
     '1999-12-31 23:59:59.999999', '00:00:00.000001', false, NULL, 'null', '""'),
    (-3, NULL, NULL, NULL, '', NULL, NULL, 1e-30, 0.1, 'NaN',
     NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"""
WATCH = (
    "CREATE TABLE statements (text text)",
    """CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO statements VALUES (current_query()); RETURN NULL; END'""",
    "CREATE TRIGGER watch AFTER INSERT ON t EXECUTE FUNCTION watch()",
)


def test_every_value_survives_the_text_format(pipeline):
    tailrace = pipeline("wal", TABLE)
    tailrace.target(TABLE, *WATCH)
    tailrace.sync()
    # One batch, so large that COPY is the fastest way even if the server is slow to answer.
    filler = f"INSERT INTO t (id, words) SELECT n, repeat('x', 200) FROM {series(1, 20_000)}"
    tailrace.source("BEGIN", ODD_ROWS, filler, "COMMIT")
    tailrace.sync()
    query = "SELECT t::text FROM t ORDER BY id"
    assert tailrace.target(query) == tailrace.source(query)
    assert tailrace.target("SELECT DISTINCT text LIKE '%COPY %' FROM statements") == [(True,)]
