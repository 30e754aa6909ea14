"""In PostgreSQL, what blocks a column's new type is dropped and made again, exactly or not at all."""

import subprocess

import pytest

from tools.postgres import program

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int)"
BUILT = """
    CREATE SCHEMA "odd one"; GRANT ALL ON SCHEMA "odd one", public TO {0}_owner, {0}_reader;
    GRANT SELECT ON t TO {0}_owner; GRANT SELECT (v) ON t TO {0}_reader; COMMENT ON COLUMN t.v IS 'kept';
    CREATE VIEW report WITH (security_barrier) AS SELECT id, v FROM t WHERE id > 0 WITH LOCAL CHECK OPTION;
    ALTER VIEW report OWNER TO {0}_owner; ALTER VIEW report ALTER id SET DEFAULT 5;
    COMMENT ON VIEW report IS 'it''s {{ours}}'; COMMENT ON COLUMN report.v IS 'the value';
    GRANT SELECT ON report TO {0}_reader WITH GRANT OPTION; GRANT UPDATE (v) ON report TO {0}_reader;
    SET ROLE {0}_reader; GRANT SELECT ON report TO PUBLIC; RESET ROLE;
    CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER instead INSTEAD OF DELETE ON report FOR EACH ROW EXECUTE FUNCTION nothing();
    CREATE RULE quiet AS ON UPDATE TO report DO INSTEAD NOTHING; COMMENT ON RULE quiet ON report IS 'hush';
    CREATE TRIGGER watch BEFORE UPDATE OF v ON t FOR EACH ROW EXECUTE FUNCTION nothing();
    ALTER TABLE t ENABLE ALWAYS TRIGGER watch;
    CREATE POLICY known ON t FOR SELECT TO {0}_reader USING (v IS NOT NULL);
    CREATE VIEW "odd one"."a b" AS SELECT id AS "Key" FROM report;
    CREATE MATERIALIZED VIEW stored WITH (fillfactor = 70) AS SELECT count(*) AS n FROM "odd one"."a b";
    CREATE UNIQUE INDEX by_n ON stored (n); COMMENT ON INDEX by_n IS 'one row'; CLUSTER stored USING by_n;
    CREATE MATERIALIZED VIEW unfilled AS SELECT v FROM t WITH NO DATA;
    ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO {0}_reader
"""


@pytest.fixture
def run(pipeline):
    tailrace = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 7)", name="*")
    tailrace.sync()
    return tailrace


def dump(database):
    command = [program("pg_dump"), "--schema-only", database.url]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n")
    return [line for line in lines if not line.startswith("\\")]


def test_views_come_back_with_all_that_they_had(run):
    role = run.target.one("SELECT current_database()")
    run.target(f"CREATE ROLE {role}_owner", f"CREATE ROLE {role}_reader", BUILT.format(role))
    before = dump(run.target)
    run.source("ALTER TABLE t ALTER v TYPE bigint", "INSERT INTO t VALUES (2, 5000000000)")
    run.run("check")
    run.sync()
    assert dump(run.target) == [line.replace(" v integer", " v bigint") for line in before]
    assert run.target.rows("report") == [(1, 7), (2, 5000000000)]
    assert run.target.one("SELECT n FROM stored") == 1


@pytest.mark.parametrize(
    ("built", "reason"),
    [
        ("CREATE VIEW above AS SELECT v + 1 AS next FROM report", "operator does not exist"),
        (
            "CREATE VIEW above AS TABLE report; "
            "CREATE FUNCTION f() RETURNS SETOF above LANGUAGE sql AS 'TABLE above'",
            "function f() depends on it",
        ),
    ],
    ids=["invalid", "needed"],
)
def test_a_view_that_cannot_be_made_again_holds_only_its_table(run, built, reason):
    run.target("CREATE VIEW report AS SELECT id, v FROM t", built)
    run.source(
        "ALTER TABLE t ALTER v TYPE text", "CREATE TABLE u (id int PRIMARY KEY)", "INSERT INTO u VALUES (1)"
    )
    for said in (run.run("check", status=1).stderr, run.fails()):
        assert f"view public.above cannot follow the change: {reason}" in said
        assert "DROP VIEW public.above" in said
    run.assert_equal("u")
    assert run.target.rows("report") == [(1, 7)]
    run.target("DROP VIEW above CASCADE")
    run.sync()
    assert run.target.rows("report") == [(1, "7")]


def test_a_foreign_key_stays_on_a_widened_key_although_a_parent_is_yet_to_come(run):
    run.target(
        "CREATE TABLE mine (t bigint CONSTRAINT to_t REFERENCES t)",
        "SET session_replication_role = replica; INSERT INTO mine VALUES (5000000000); RESET ALL",
    )
    run.source("ALTER TABLE t ALTER id TYPE bigint", "INSERT INTO t VALUES (5000000000, 8)")
    run.sync()
    run.assert_equal()
    with pytest.raises(Exception, match="to_t"):
        run.target("INSERT INTO mine VALUES (2)")


def test_a_new_version_reads_only_the_open_one(pipeline):
    run = pipeline("wal", TABLE, "INSERT INTO t VALUES (1, 0)", load="history")
    run.sync()
    # As in a history that was made without the index.
    run.target("DROP INDEX " + run.target.one("SELECT indexname FROM pg_indexes WHERE indexname ~ '_open_'"))
    run.source("DO $$ BEGIN FOR n IN 1..500 LOOP UPDATE t SET v = n; END LOOP; END $$")
    run.sync()
    plan = run.target("SET enable_seqscan = off", "EXPLAIN SELECT FROM t WHERE id = 1 AND _valid_to IS NULL")
    assert "_tailrace_open_" in str(plan)
