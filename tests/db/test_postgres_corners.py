"""PostgreSQL's rarer settings, types and tables, as a source and as a target."""

import itertools
import shutil

import pytest

from tests.harness import Tailrace, series
from tools.postgres import Cluster
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b')"
WAL, COMPARE = ({"name": "t", "capture": capture} for capture in ("wal", "compare"))
FOLDED = "CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
NUMBERS = itertools.count()


def as_new_role(database, *settings, attributes="SUPERUSER"):
    """Makes the url name a new role. The connection stays the administrator's."""
    role = f"role{next(NUMBERS)}"
    database(
        f"CREATE ROLE {role} LOGIN {attributes}", *(f"ALTER ROLE {role} SET {each}" for each in settings)
    )
    database.url = database.url.replace("admin@", f"{role}@")
    return role


def hints(said):
    return [line.split("hint: ")[1].split("; or ")[0] for line in said.splitlines() if "hint: " in line]


def texts(database, table="t"):
    return database(f"SELECT t::text FROM ONLY {table} t ORDER BY 1")


def encoded(cluster, database, encoding):
    name = f"encoded{next(NUMBERS)}"
    database(cluster.url())(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE 'C' ENCODING '{encoding}'")
    made = database(cluster.url(name))
    made.connection.set_client_encoding("UTF8")
    return made


ODD_DEFAULTS = [
    "array_nulls = off",
    "xmloption = document",
    "quote_all_identifiers = on",
    "standard_conforming_strings = off",
    "transform_null_equals = on",
    "extra_float_digits = -5",
    "datestyle = 'German, DMY'",
    "intervalstyle = sql_standard",
    "client_encoding = LATIN1",
    "exit_on_error = on",
    "default_transaction_isolation = serializable",
    "session_replication_role = replica",
    "wal_sender_timeout = 100",
    "synchronous_commit = off",
]


@pytest.mark.parametrize("capture", ["wal", "trigger"])
def test_the_defaults_of_a_role_change_no_value(pipeline, capture):
    values = r"'{a,NULL}', 'text<b/>', '{0.1234567890123}', '{2020-03-04}', '-1 day +2 hours', 'é\😀'"
    run = pipeline(
        capture,
        "CREATE TABLE t (id int PRIMARY KEY, a text[], x xml, f float8[], d date[], i interval, v text)",
        f"INSERT INTO t VALUES (0, {values})",
        "CREATE TABLE u (id int PRIMARY KEY)",
        source="postgres",
    )
    for each in (run.source, run.target):
        as_new_role(each, *ODD_DEFAULTS)
    run.configure({"name": "*", "capture": capture}).sync()
    # The row that is already there makes a COPY fail.
    run.target("INSERT INTO u VALUES (1)")
    run.source(f"INSERT INTO t VALUES (1, {values})", f"INSERT INTO u SELECT n FROM {series(1, 300)}")
    assert run.sync() == {"new": 301}
    assert "trying again" not in run.said
    assert texts(run.target) == texts(run.source)
    run.assert_equal("u")
    assert '"text"' not in run.run("check", "--types").stdout


def test_the_timeouts_of_a_role_end_no_wait_and_no_session(pipeline, database):
    run = pipeline("wal", TABLE, ROWS)
    writer, clock = database(run.source.url), run.source
    timeouts = [
        f"{name} = 400"
        for (name,) in clock(
            "SELECT name FROM pg_settings "
            "WHERE name ~ '^(lock|statement|transaction|idle_.*session)_timeout$'"
        )
    ]
    roles = tuple(as_new_role(each, *timeouts) for each in (run.source, run.target))

    def await_session(condition):
        query = f"SELECT count(*) FROM pg_stat_activity WHERE usename IN {roles} AND {condition}"
        wait_until(lambda: clock.one(f"{query} AND state_change < now() - '600ms'::interval"), condition)

    writer("BEGIN", "INSERT INTO t VALUES (3, 'c')")
    with run.configure(WAL).daemon():
        await_session("wait_event_type = 'Lock'")
        await_session("state = 'idle'")
        writer("COMMIT")
        run.await_equal()
    assert "trying again" not in run.log.read_text()


def test_a_crash_takes_back_no_load_and_hides_no_loss_of_unlogged_rows(database, tmp_path):
    with Cluster(synchronous_commit="off", wal_writer_delay="10s") as server:
        run = Tailrace(tmp_path, database(server.create_database()), database(server.create_database()))
        run.source(TABLE.replace("TABLE", "UNLOGGED TABLE"), ROWS)
        run.configure({"name": "t", "capture": "trigger"}).sync()
        run.source("CHECKPOINT", "INSERT INTO t VALUES (3, 'c')")
        run.sync()
        server.crash()
        server.start()
        run.source, run.target = database(run.source.url), database(run.target.url)
        assert len(run.target.rows("t")) == 3
        assert run.sync() == {"deleted": 3}
        assert run.sync() == {}


def test_a_standby_can_be_compared_and_is_refused_for_all_that_writes(database, tmp_path):
    with Cluster() as server:
        url = server.create_database()
        database(url)(TABLE, ROWS, "ALTER ROLE admin SET default_transaction_isolation = serializable")
        server.call("pg_ctl", "stop")
        shutil.copy(server.folder / "data/PG_VERSION", server.folder / "data/standby.signal")
        server.start()
        standby, file = database(url), database("sqlite")
        run = Tailrace(tmp_path, standby, file)
        for capture in ("wal", "trigger"):
            run.configure({"name": "t", "capture": capture})
            assert "the server is a standby" in run.run("check", status=1).stderr
        assert run.configure(COMPARE).sync() == {"new": 2}
        back = Tailrace(tmp_path, file, standby).configure(
            COMPARE | {"target": "u"}, top='state_dir = "back"'
        )
        assert "the server is a standby" in back.run("check", status=1).stderr


def test_a_read_only_role_is_named_and_may_still_read_the_log(pipeline):
    run = pipeline("wal", TABLE, ROWS)
    reader, _ = (as_new_role(each, "default_transaction_read_only = on") for each in (run.source, run.target))
    advice = hints(run.configure(WAL).run("check", status=1).stderr)
    assert [each.split(" SET ")[1] for each in advice] == ["default_transaction_read_only = off"] * 2
    run.source(*advice)
    run.sync()
    run.source(f"ALTER ROLE {reader} SET default_transaction_read_only = on", "DELETE FROM t WHERE id = 1")
    assert run.sync() == {"deleted": 1}


def test_row_security_hides_no_row(pipeline):
    guard = ["ALTER TABLE t ENABLE ROW LEVEL SECURITY", "CREATE POLICY few ON t USING (id = 1)"]
    run = pipeline("compare", TABLE, ROWS, *guard, source="postgres")
    run.target(TABLE, *guard)
    for each in (run.source, run.target):
        role = as_new_role(each, attributes="")
        each(f"GRANT ALL ON t TO {role}", f"GRANT CREATE ON SCHEMA public TO {role}")
    run.configure(COMPARE)
    for _ in ("source", "target"):
        (advice,) = hints(run.run("check", status=1).stderr)
        assert advice.endswith("BYPASSRLS")
        run.source(advice)
    assert run.sync() == {"new": 2}
    run.assert_equal()


def test_a_schema_with_the_name_of_the_role_does_not_hide_the_marks(pipeline):
    run = pipeline("compare", TABLE, ROWS, source="postgres")
    role = as_new_role(run.target)
    run.source(f"CREATE SCHEMA {role}", f"CREATE TABLE {role}.u (id int PRIMARY KEY)")
    run.configure(COMPARE | {"target": "t"}, {"name": f"{role}.u", "capture": "compare"})
    for key in (3, 4):
        run.source(f"INSERT INTO t VALUES ({key})", f"INSERT INTO {role}.u VALUES ({key})")
        run.sync()
        run.assert_equal()
        run.assert_equal(f"{role}.u")
    assert run.target(f"SELECT tablename FROM pg_tables WHERE schemaname = '{role}'") == [("u",)]


def test_an_empty_search_path_is_named(pipeline):
    run = pipeline("compare", TABLE, target="postgres")
    as_new_role(run.target, "search_path = ''")
    assert "may use no schema on its search_path" in run.configure(COMPARE).run("check", status=1).stderr


def test_a_limit_on_connections_is_waited_out(pipeline):
    run = pipeline("compare", TABLE, ROWS, target="postgres")
    role = as_new_role(run.target, attributes="CONNECTION LIMIT 0")
    run.target(f"GRANT CREATE ON SCHEMA public TO {role}")
    with run.configure(COMPARE).daemon():
        run.await_message(f'too many connections for role "{role}"; trying again')
        run.target(f"ALTER ROLE {role} CONNECTION LIMIT -1")
        run.await_equal()


KEY_TYPES = [
    "CREATE SCHEMA ext",
    "CREATE EXTENSION citext SCHEMA ext",
    "CREATE EXTENSION ltree SCHEMA ext",
    "CREATE TYPE mood AS ENUM ('sad', 'glad')",
    "CREATE DOMAIN feeling AS mood",
    "CREATE TYPE pair AS (a int, b text)",
    FOLDED,
]
MIXED_CASE = "CASE n % 2 WHEN 0 THEN 'a' ELSE 'A' END || n"
# The type and the value of each column of the key.
KEYS = {
    "citext": {"ext.citext": MIXED_CASE},
    "mixed": {"int": "n % 2", "ext.citext": MIXED_CASE, "date": "'2020-01-01'"},
    "ltree": {"ext.ltree": "'top.' || n"},
    "feeling": {"feeling": "CASE n % 3 WHEN 0 THEN 'sad' ELSE 'glad' END", "int": "n"},
    "pair": {"pair": "ROW(n % 7, n)"},
    "folded": {"text COLLATE folded": MIXED_CASE},
    "list": {"int[]": "ARRAY[n % 7, n]"},
    "span": {"int4range": "int4range(n % 7, n + 9)"},
    "bits": {"bit(12)": "n"},
}


def test_keys_of_any_type_are_scanned_looked_up_and_deleted(pipeline):
    run = pipeline("trigger", *KEY_TYPES, source="postgres", name="by_*")
    run.target(*KEY_TYPES)
    for name, key in KEYS.items():
        columns = ", ".join(f"k{at} {kind}" for at, kind in enumerate(key))
        names = ", ".join(f"k{at}" for at in range(len(key)))
        values = ", ".join(f"({value})::{kind}" for kind, value in key.items())
        run.source(
            f"CREATE TABLE by_{name} (n int, {columns}, PRIMARY KEY ({names}))",
            f"INSERT INTO by_{name} SELECT n, {values} FROM {series(1, 1100)}",
        )
    assert run.sync() == {"new": 1100 * len(KEYS)}
    for name in KEYS:
        run.source(f"DELETE FROM by_{name} WHERE n < 3", f"UPDATE by_{name} SET n = -n WHERE n > 1097")
    assert run.sync() == {"deleted": 2 * len(KEYS), "changed": 3 * len(KEYS)}
    for name in KEYS:
        assert texts(run.target, f"by_{name}") == texts(run.source, f"by_{name}"), name


def test_an_index_under_another_collation_is_no_key(pipeline):
    table = ["CREATE TABLE t (k text COLLATE folded NOT NULL)", 'CREATE UNIQUE INDEX ON t (k COLLATE "C")']
    run = pipeline("compare", FOLDED, *table, source="postgres", target="sqlite")
    run.configure({"name": "*", "capture": "compare", "without_key": "error"})
    assert "there is no primary key" in run.run("check", status=2).stderr


def test_a_scan_begins_again_when_its_key_gets_another_collation(pipeline):
    rows = f"INSERT INTO t SELECT {MIXED_CASE} FROM {series(1, 3000)}"
    table = 'CREATE TABLE t (k text COLLATE "C" PRIMARY KEY)'
    run = pipeline("wal", table, rows, target="sqlite")
    with run.configure(WAL, source="scan_rows_per_second = 20").daemon():
        wait_until(lambda: run.target.rows("t"), "the first chunk")
    run.source('ALTER TABLE t ALTER k TYPE text COLLATE "und-x-icu"')
    run.configure(WAL).sync()
    run.assert_equal()


def test_a_type_that_changes_within_another_is_scanned(pipeline):
    run = pipeline(
        "wal",
        "CREATE TYPE mood AS ENUM ('sad')",
        "CREATE TYPE moods AS RANGE (subtype = mood)",
        "CREATE TYPE pair AS (a int, b moods)",
        "CREATE TABLE t (id int PRIMARY KEY, p pair[])",
        "INSERT INTO t VALUES (1, ARRAY[ROW(1, '[sad,)')::pair])",
        target="sqlite",
    )
    run.sync()
    for change in ("mood RENAME VALUE 'sad' TO 'blue'", "pair ADD ATTRIBUTE c int", "pair DROP ATTRIBUTE a"):
        run.source(f"ALTER TYPE {change}")
        assert run.sync() == {"changed": 1}, change
    assert run.target.rows("t") == run.source("SELECT id, p::text FROM t")


RARE_VALUES = {
    "point": "(0.1,1e-300)",
    "polygon": "((0,0),(1,1),(2,0))",
    "macaddr8": "08:00:2b:01:02:03:04:05",
    "cidr": "2001:db8::/32",
    "varbit": "",
    "tsvector": "a:1A fat:2",
    "tsquery": "a & !b",
    "jsonpath": "$.a[*]",
    "tstzmultirange": "{[2020-01-01,infinity)}",
    "pg_lsn": "16/B374D848",
    "pg_snapshot": "10:20:10,14",
    "xid8": "18446744073709551615",
    "oid": "4294967295",
    "tid": "(1,2)",
    "regclass": "pg_class",
    "aclitem": "admin=r/admin",
    "name": "é",
    '"char"': "x",
    "bytea[]": r'{"\\x00",NULL}',
    "hstore": "a=>NULL",
}


def test_rare_types_are_the_same_by_scan_and_by_log(pipeline):
    columns = ", ".join(f"c{at} {kind}" for at, kind in enumerate(RARE_VALUES))
    values = ", ".join(f"'{value}'" for value in RARE_VALUES.values())
    table = f"CREATE TABLE t (id int PRIMARY KEY, {columns})"
    run = pipeline("wal", "CREATE EXTENSION hstore", table, f"INSERT INTO t VALUES (1, {values})")
    run.target("CREATE EXTENSION hstore")
    run.sync()
    run.source("UPDATE t SET id = id", f"INSERT INTO t VALUES (2, {values})")
    assert run.sync() == {"identical": 1, "new": 1}
    assert texts(run.target) == texts(run.source)


FOREIGN = [
    "CREATE EXTENSION file_fdw",
    "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw",
    "CREATE FOREIGN TABLE abroad (id int NOT NULL) SERVER files OPTIONS (filename 'PG_VERSION')",
]


def test_rare_kinds_of_table_are_captured(pipeline):
    run = pipeline(
        "wal",
        TABLE,
        ROWS,
        *FOREIGN,
        "CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t)",
        "INSERT INTO heir VALUES (1, 'heir')",
        "CREATE TYPE shape AS (id int, v text)",
        "CREATE TABLE typed OF shape (PRIMARY KEY (id))",
        "CREATE TABLE indexed (id int NOT NULL, v text, CONSTRAINT i UNIQUE (id) INCLUDE (v))",
        "ALTER TABLE indexed REPLICA IDENTITY USING INDEX i",
        "CREATE MATERIALIZED VIEW kept AS SELECT * FROM ONLY t",
        "CREATE TABLE computed (id int PRIMARY KEY, v int GENERATED ALWAYS AS (-id) STORED)",
        target="sqlite",
    )
    run.configure(
        *({"name": name, "capture": "wal"} for name in ("t", "typed", "indexed")),
        {"name": "computed", "capture": "wal", "exclude": "v"},
        {"name": "heir", "capture": "trigger"},
        *({"name": name, "capture": "compare", "key": "id"} for name in ("kept", "abroad")),
    ).sync()
    run.source(
        "UPDATE t SET v = v || '+'",
        "REFRESH MATERIALIZED VIEW kept",
        "INSERT INTO computed VALUES (1); UPDATE computed SET id = 2",
        "SELECT pg_logical_emit_message(true, 'theirs', 'no row')",
        *(
            f"INSERT INTO {name} SELECT * FROM kept; DELETE FROM {name} WHERE id = 1"
            for name in ("typed", "indexed")
        ),
        "CLUSTER indexed USING i",
    )
    run.sync()
    assert run.target.rows("t") == [(1, "a+"), (2, "b+")]
    assert run.target.rows("computed") == [(2,)]
    for name in ("heir", "typed", "indexed", "kept", "abroad"):
        run.assert_equal(name)


def test_tables_that_would_lose_changes_or_fail_writes_are_refused(pipeline):
    run = pipeline(
        "wal",
        *FOREIGN,
        "CREATE TABLE parted (id int NOT NULL UNIQUE) PARTITION BY LIST (id)",
        "CREATE TABLE mixed (id int NOT NULL) PARTITION BY LIST (id)",
        "ALTER TABLE mixed ATTACH PARTITION abroad DEFAULT",
        "CREATE TABLE whole (id int PRIMARY KEY, v int GENERATED ALWAYS AS (-id) STORED)",
        "ALTER TABLE whole REPLICA IDENTITY FULL",
        "CREATE TABLE bare ()",
        target="sqlite",
    )
    said = run.configure(
        {"name": "parted", "capture": "wal"},
        {"name": "mixed", "capture": "trigger", "key": "id"},
        {"name": "whole", "capture": "wal", "exclude": "v"},
        {"name": "bare", "capture": "reload"},
    ).fails(status=2)
    assert "a new partition would have no replica identity" in said
    assert "its partition abroad is a foreign table" in said
    assert "the table has no columns" in said
    assert "table public.whole: first load read" in said
    run.source(
        "CREATE TABLE part PARTITION OF parted DEFAULT", "UPDATE parted SET id = 1", "UPDATE whole SET id = 1"
    )


def test_targets_that_would_lose_rows_are_refused(pipeline):
    run = pipeline("compare", TABLE, target="postgres")
    run.target(f"{TABLE} PARTITION BY HASH (id)")
    run.target("CREATE UNLOGGED TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
    said = run.run("check", status=1).stderr
    assert "ALTER TABLE part SET LOGGED" in said


# The types of the source and of the target, a value that fits, and one that the server would change.
NARROWER = [
    ("numeric[]", "numeric(5, 2)[]", "{1.5}", "{1.555}"),
    ("text[]", "varchar(2)[]", "{ab}", '{"ab "}'),
    ("float8[]", "real[]", "{0.5}", "{0.123456789012}"),
    ("timestamp[]", "timestamp(0)[]", "{2020-01-01}", '{"2020-01-01 00:00:00.5"}'),
    ("interval", "interval(0)", "1s", "1.5s"),
    ("interval", "interval year", "2 years", "14 months"),
    ("timetz", "timetz(0)", "10:00+02", "10:00:00.5+02"),
    ("text", "name", "x", "x" * 64),
    ("text", '"char"', "x", "xy"),
    ("numeric", "money", "1.5", "1.555"),
]


def test_a_value_that_the_server_would_round_or_a_trigger_refuses_is_set_aside(pipeline):
    def table(side):
        columns = ", ".join(f"c{at} {each[side]}" for at, each in enumerate(NARROWER))
        return f"CREATE TABLE t (id int PRIMARY KEY, {columns})"

    run = pipeline("compare", table(0), "INSERT INTO t VALUES (999)", source="postgres")
    for at, (_, _, fit, unfit) in enumerate(NARROWER):
        run.source(f"INSERT INTO t (id, c{at}) VALUES ({at}, '{fit}'), ({100 + at}, '{unfit}')")
    run.target(
        table(1),
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not this one'; END$$",
        "CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 999) EXECUTE FUNCTION refuse()",
    )
    run.configure(COMPARE, sink='on_error = "quarantine"').sync()
    assert run.target("SELECT id FROM t ORDER BY id") == [(at,) for at in range(len(NARROWER))]
    listed = run.run("quarantine").stdout
    assert "not this one" in listed
    assert listed.count("cannot hold this value without changing it") == len(NARROWER)


def test_other_encodings_are_converted_and_a_missing_character_is_named(cluster, database, tmp_path):
    run = Tailrace(tmp_path, encoded(cluster, database, "WIN1252"), encoded(cluster, database, "LATIN1"))
    run.source("CREATE TABLE t (é text PRIMARY KEY, v text[])", "INSERT INTO t VALUES ('ä', '{ö}')")
    run.configure(WAL).sync()
    run.source("INSERT INTO t VALUES ('ü', '{ß}')")
    run.sync()
    run.assert_equal()
    run.source("UPDATE t SET v = '{€}' WHERE é = 'ä'")
    assert """key é = 'ä': column "v": character with byte sequence""" in run.fails()


def test_text_that_is_not_utf8_stops_with_the_way_on(cluster, database, tmp_path):
    run = Tailrace(tmp_path, encoded(cluster, database, "SQL_ASCII"), database("sqlite")).configure(WAL)
    spoil = r"UPDATE t SET v = convert_from('\xe9', 'SQL_ASCII') WHERE id = 1"
    run.source(TABLE, ROWS, spoil)
    assert "mend the text that has no form in UTF-8" in run.fails()
    run.source("UPDATE t SET v = 'é'")
    run.sync()
    run.source(spoil, "UPDATE t SET v = 'mended'")
    (advice,) = hints(run.fails())
    in_use = "SELECT count(*) FROM pg_replication_slots WHERE active AND database = current_database()"
    wait_until(lambda: not run.source.one(in_use), "the slot to be free")
    run.source(advice.split(": ")[1])
    assert run.heal() == 1
    run.assert_equal()


@pytest.mark.parametrize("load", ["soft_delete", "history"])
def test_a_deferrable_key_of_the_target_s_own_does_not_hinder_ending_a_row(pipeline, load):
    table = "CREATE TABLE t (id int PRIMARY KEY)"
    run = pipeline("compare", table, "INSERT INTO t VALUES (1), (2)", target="postgres", load=load)
    run.sync()
    run.target("ALTER TABLE t ADD own bigserial UNIQUE DEFERRABLE")
    run.source("DELETE FROM t WHERE id = 1")
    run.sync()
    end = "_deleted_at" if load == "soft_delete" else "_valid_to"
    assert run.target(f"SELECT id, {end} IS NULL FROM t ORDER BY id") == [(1, False), (2, True)]


def test_an_object_that_was_dropped_under_a_query_is_a_passing_fault(pipeline):
    run = pipeline("trigger", "CREATE TABLE t (id int PRIMARY KEY)", target="postgres")
    run.sync()
    run.target(
        "CREATE SEQUENCE tries",
        "CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "IF nextval('tries') = 1 THEN RAISE 'could not open relation with OID 1' USING errcode = 'XX000'; "
        "END IF; RETURN NEW; END $$",
        "CREATE TRIGGER once BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fail_once()",
    )
    run.source("INSERT INTO t VALUES (1)")
    run.sync()
    assert "trying again" in run.said
    run.assert_equal()
