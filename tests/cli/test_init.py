"""What `init` writes, and that it runs with no edit."""

import re
import stat
import subprocess
import tomllib

import pytest

from tests.cli.test_set_up import ROWS, TABLE, administer, limit, log_of
from tests.harness import ENGINES, SERVERS, Database, Tailrace
from tools.process import binary, wait_until


def init(run, *words, status=0):
    """Returns what it prints."""
    run.file.unlink(missing_ok=True)
    done = run.run("init", "--source", run.source.url, "--sink", run.target.url, *words, status=status)
    assert run.file.exists() == (status == 0)
    return done.stdout


def entries(run):
    return tomllib.loads(run.file.read_text())["tables"]


def strategies(run):
    """As the last run used them, by the tables' bare names."""
    return {each["table"].split(".")[-1]: each["capture"] for each in run.status()["tables"]}


@pytest.mark.parametrize("engine", ENGINES)
def test_one_wildcard_takes_the_present_and_the_later_tables(pipeline, engine):
    odd = 'we"ird ${HOME}\n#'
    run = pipeline("compare", TABLE, ROWS, "CREATE VIEW v AS SELECT * FROM t", source=engine, target="sqlite")
    run.source(f"CREATE TABLE {run.source.quote(odd)} (id int PRIMARY KEY)")
    init(run)
    pattern = "*.*" if engine == "postgres" else "*"
    assert entries(run) == [{"name": pattern, "capture": log_of(engine), "fallback": "compare"}]
    assert run.source.own_objects() == run.target.own_objects() == []
    assert run.sync() == {"new": 2}

    run.source("CREATE TABLE later (id int PRIMARY KEY)", "INSERT INTO later VALUES (1)")
    run.source("CREATE TABLE heap (n int)", "INSERT INTO heap VALUES (1), (1), (2)")
    assert run.sync()["new"] == 4
    run.source("UPDATE heap SET n = 3 WHERE n = 2")
    run.sync()
    assert run.target("SELECT n FROM heap ORDER BY n") == [(1,), (1,), (3,)]
    exact = dict.fromkeys(["t", odd, "later"], log_of(engine))
    assert strategies(run) == exact | {"heap": "binlog" if run.source.is_mysql else "compare"}
    assert "or write" not in run.run("check").stderr
    run.run("verify")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_source_without_tables(pipeline, engine):
    run = pipeline("compare", source=engine, target="sqlite")
    init(run)
    assert run.sync() == {}
    run.source(TABLE, ROWS)
    assert run.sync() == {"new": 2}
    assert strategies(run) == {"t": log_of(engine)}


def test_table_narrows_and_force_replaces(pipeline):
    run = pipeline("trigger", TABLE, ROWS, "CREATE TABLE other (id int PRIMARY KEY)")
    words = ("init", "--source", run.source.url, "--sink", run.target.url, "--table")
    assert "is there already" in run.run(*words, "o*", status=1).stderr
    assert run.run(*words, "o*", "--force").stdout.split()[3:] == ["source", "other", "trigger"]
    init(run, "--table", "nothing*", status=1)
    assert "no such table that this user may read" in run.said
    init(run, "--table", "t")
    assert run.sync() == {"new": 2}
    assert strategies(run) == {"t": "trigger"}


def test_a_rails_schema_gets_neither_reloads_nor_triggers(pipeline):
    run = pipeline(
        "wal",
        "CREATE TABLE schema_migrations (version varchar PRIMARY KEY)",
        "CREATE TABLE ar_internal_metadata (key varchar PRIMARY KEY, value varchar, updated_at timestamp(6))",
        "CREATE TABLE parts (id bigserial PRIMARY KEY, net int, "
        "gross int GENERATED ALWAYS AS (2 * net) STORED)",
        "CREATE TABLE assemblies_parts (assembly_id bigint NOT NULL, part_id bigint REFERENCES parts)",
        "INSERT INTO schema_migrations VALUES ('20260101000000')",
        "INSERT INTO parts (net) VALUES (1), (2)",
        "INSERT INTO assemblies_parts VALUES (1, 1), (1, 2), (1, 2)",
    )
    init(run)
    assert len(entries(run)) == 1
    assert "REPLICA IDENTITY FULL" in run.said
    assert run.sync() == {"new": 6}
    by_log = dict.fromkeys(["schema_migrations", "ar_internal_metadata", "parts"], "wal")
    assert strategies(run) == by_log | {"assemblies_parts": "compare"}
    assert "the fallback captures 1 of its 4 table(s)" in run.run("status").stdout
    assert run.source("SELECT tgname FROM pg_trigger WHERE NOT tgisinternal") == []
    run.source("DELETE FROM assemblies_parts WHERE part_id = 1", "UPDATE parts SET net = 5 WHERE id = 1")
    assert run.sync() == {"identical": 2, "changed": 1, "deleted": 1}
    run.assert_equal("parts")

    run.source("ALTER TABLE assemblies_parts REPLICA IDENTITY FULL")
    assert run.sync() == {"identical": 2}
    assert strategies(run) == by_log | {"assemblies_parts": "wal"}
    assert "fallback" not in run.run("status").stdout
    run.source("UPDATE assemblies_parts SET assembly_id = 2")
    run.sync()
    assert run.target("SELECT assembly_id, part_id FROM assemblies_parts") == [(2, 2), (2, 2)]
    run.run("verify")


def test_a_table_that_loses_its_key_goes_on_and_the_application_too(pipeline):
    run = pipeline("wal", TABLE, ROWS)
    init(run)
    run.sync()
    run.source("ALTER TABLE t DROP CONSTRAINT t_pkey", "INSERT INTO t VALUES (2, 0)")
    run.sync()
    run.source("UPDATE t SET n = 1 WHERE id = 1")
    run.sync()
    assert run.target("SELECT id, n FROM t ORDER BY id") == [(1, 1), (2, 0), (2, 0)]
    assert strategies(run) == {"t": "compare"}
    run.source(
        "DELETE FROM t WHERE id = 2",
        "INSERT INTO t VALUES (3, 0), (4, 0)",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
    )
    run.sync()
    assert strategies(run) == {"t": "wal"}
    assert run.target("SELECT id, n FROM t ORDER BY id") == [(1, 1), (3, 0), (4, 0)]


@pytest.mark.parametrize("engine", SERVERS)
def test_a_reader_gets_the_log_once_an_administrator_has_run_the_sql(pipeline, engine):
    stamped = "CREATE TABLE stamped (id int PRIMARY KEY, updated_at timestamp NULL UNIQUE)"
    run = pipeline("compare", TABLE, ROWS, stamped, source=engine, target="sqlite")
    admin = limit(run, "SELECT ON t", "SELECT ON stamped")
    printed = init(run)
    assert run.sync() == {"new": 2}
    assert run.said.count("each table is captured by its fallback") == 1
    assert strategies(run) == {"t": "compare", "stamped": "timestamp"}
    assert run.run("check").stderr.count("each table is captured by its fallback") == 1

    administer(admin, printed[printed.index("-- For an administrator") :])
    run.source("UPDATE t SET n = 1 WHERE id = 1")
    assert run.sync() == {"identical": 1, "changed": 1}
    assert strategies(run) == dict.fromkeys(["t", "stamped"], log_of(engine))
    assert "For an administrator" not in init(run)

    # Scans must not hide that the log is lost.
    user = "user_" + admin.rsplit("/", 1)[1]
    if run.source.is_mysql:
        run.source(f"REVOKE REPLICATION SLAVE ON *.* FROM {user}@'127.0.0.1'")
    else:
        run.source(f"ALTER ROLE {user} NOREPLICATION")
    assert "the log cannot be read" in run.fails()
    assert "the log cannot be read" in run.run("check", status=1).stderr


def test_the_daemon_moves_to_the_log_by_itself(pipeline):
    run = pipeline("wal", TABLE, ROWS, target="sqlite")
    admin = limit(run, "SELECT ON t")
    printed = init(run)
    with run.daemon():
        run.await_equal()
        administer(admin, printed[printed.index("-- For an administrator") :])
        wait_until(lambda: strategies(run) == {"t": "wal"}, "the log to be read")
        run.source("DELETE FROM t WHERE id = 1")
        run.await_equal()
    run.source("CREATE TABLE later (id int PRIMARY KEY)")
    assert "may not read public.later\n  hint: GRANT SELECT" in run.run("check", status=1).stderr


def test_init_steps_down_to_what_the_role_allows(pipeline):
    run = pipeline("wal", "CREATE SCHEMA other", "CREATE SCHEMA closed")
    names = ("mine", "mine_too", "other.theirs", "secret", "closed.a", "closed.b")
    run.source(*(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in names))
    name = run.source.url.rsplit("/", 1)[1]
    grants = ("SELECT ON other.theirs", "USAGE ON SCHEMA other", "CREATE ON SCHEMA public")
    limit(run, *grants, f"CREATE ON DATABASE {name}")
    run.source(*(f"ALTER TABLE {table} OWNER TO user_{name}" for table in names[:2]))
    init(run)
    skipped = {"name": "*.*", "fallback": "compare", "skip": ["closed.*", "public.secret"]}
    assert entries(run) == [skipped | {"capture": "trigger"}]
    assert f"To allow it: ALTER ROLE user_{name} REPLICATION" in run.file.read_text()
    assert "# Left out: the user in the url may not read public.secret" in run.file.read_text()
    run.source(f"ALTER ROLE user_{name} REPLICATION")
    init(run)
    assert entries(run) == [skipped | {"capture": "wal"}]
    run.sync()
    assert strategies(run) == {"mine": "wal", "mine_too": "wal", "theirs": "compare"}


def test_an_entrys_own_capture_does_not_fall_back(pipeline):
    run = pipeline("wal", "CREATE UNLOGGED TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    wildcard = {"name": "*", "capture": "wal", "fallback": "compare"}
    assert "not written to the log" in run.configure(wildcard, {"name": "t", "capture": "wal"}).fails()
    assert run.configure(wildcard, {"name": "t", "load": "upsert"}).sync() == {"new": 1}
    run.run("check", "--sql")


@pytest.mark.parametrize(("sink", "separator"), [("postgres", "."), ("sqlite", "_")])
def test_several_sources_get_targets_of_their_own(database, tmp_path, sink, separator):
    sources = [database("postgres"), database(f"sqlite:{tmp_path}/Shop.db"), database("sqlite")]
    for number, source in enumerate(sources):
        source(TABLE, f"INSERT INTO t VALUES (1, {number})")
    run = Tailrace(tmp_path, sources[0], database(sink))
    init(run, "--source", sources[1].url, "--source", f"eu={sources[2].url}")
    assert run.sync() == {"new": 3}
    names = [sources[0].url.rsplit("/", 1)[1], "shop", "eu"]
    assert [run.target.rows(f"{name}{separator}t") for name in names] == [[(1, 0)], [(1, 1)], [(1, 2)]]
    sources[0]("CREATE SCHEMA later", TABLE.replace(" t ", " later.t "), "INSERT INTO later.t VALUES (2, 2)")
    assert run.sync() == {"new": 1}
    assert run.target.rows(f"{names[0]}{separator}later_t") == [(2, 2)]
    run.run("verify")


def test_sources_get_a_prefix_where_no_schema_may_be_made(database, tmp_path):
    first, second, target = database("sqlite"), database("sqlite"), database("postgres")
    first("CREATE TABLE b_c (id int PRIMARY KEY)", "INSERT INTO b_c VALUES (1)")
    second("CREATE TABLE c (id int PRIMARY KEY)", "INSERT INTO c VALUES (2)")
    target("CREATE USER modest", "GRANT CREATE ON SCHEMA public TO modest")
    run = Tailrace(tmp_path, first, target)
    sources = ("--source", f"a={first.url}", "--source", f"a_b={second.url}")
    run.run("init", *sources, "--sink", target.url.replace("admin@", "modest@"))
    run.sync()
    assert (target.rows("a__b_c"), target.rows("a_b__c")) == ([(1,)], [(2,)])


def test_personal_columns_are_masked_once_the_lines_are_uncommented(pipeline):
    run = pipeline(
        "wal",
        'CREATE TABLE users (id int PRIMARY KEY, email text, "phoneNumber" text, password_digest text, '
        "has_email bool, ssn bigint, title text)",
        'CREATE TABLE leads (id int PRIMARY KEY, "Email" varchar(50))',
        "CREATE TABLE blocked (ip inet PRIMARY KEY)",
        "INSERT INTO users VALUES (1, 'ada@example.org', '5551234567', 'hash', true, 78051120, 'Dr')",
        "INSERT INTO leads VALUES (1, 'bob@example.org')",
    )
    init(run)
    assert "masks to uncomment" in run.said
    assert "The column ip of public.blocked looks personal" in run.file.read_text()
    assert entries(run) == [{"name": "*.*", "capture": "wal", "fallback": "compare"}]
    run.file.write_text(re.sub(r"^# (?=derive|exclude)", "", run.file.read_text(), flags=re.MULTILINE))
    run.source(
        "CREATE TABLE later (id int PRIMARY KEY, email text)", "INSERT INTO later VALUES (1, 'cy@x.org')"
    )
    run.sync()
    assert run.target.records("users") == [
        {"id": 1, "email": "a**@example.org", "phoneNumber": "******4567", "has_email": True, "title": "Dr"}
    ]
    assert (run.target.rows("leads"), run.target.rows("later")) == (
        [(1, "b**@example.org")],
        [(1, "c*@x.org")],
    )


def test_init_keeps_passwords_out_of_the_file_and_paths_in_place(pipeline, tmp_path):
    run = pipeline("wal", TABLE, ROWS)
    (tmp_path / "etc").mkdir()
    command = [
        binary(),
        "init",
        "-c",
        "etc/shop.toml",
        "--source",
        run.source.url.replace("admin@", "${WHO:-admin}:s3cret%40@x@"),
        "--sink",
        "sqlite:out.db",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    written, secret = (tmp_path / "etc/shop.toml").read_text(), tmp_path / "etc/secrets/shop-source"
    assert "s3cret" not in done.stdout + done.stderr + written
    assert tomllib.loads(written)["state_dir"] == "shop-state"
    assert (secret.read_text(), stat.S_IMODE(secret.stat().st_mode)) == ("s3cret@@x\n", 0o600)
    assert (tomllib.loads(written)["name"], tomllib.loads(written)["sinks"]["target"]["url"]) == (
        "shop",
        f"sqlite:{tmp_path}/out.db",
    )
    for slip in (
        ["init", "postgresql://me:s3cret@host/db"],
        ["mysql://me:s3cret@host/db"],
        [*command[1:], "--force", "mysql://h/d?password=s3cret"],
    ):
        refused = subprocess.run([binary(), *slip], cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (refused.returncode, "s3cret" in refused.stderr) == (2, False)


def test_an_at_sign_among_the_options_ends_no_password(pipeline):
    run = pipeline("wal", TABLE, target="sqlite")
    url = run.source.url.replace("admin@", "admin:s3cret@") + "?application_name=me@127.0.0.1"
    run.file.unlink()
    run.run("init", "--source", url, "--sink", run.target.url, status=2)
    assert "write @ as %40" in run.said
    assert "s3cret" not in run.said


def test_each_of_several_passwords_gets_its_file(pipeline, database, tmp_path):
    run = pipeline("wal", TABLE)
    other = database("postgres").url
    words = ["--source", f"a={run.source.url}", "--source", f"b={other}", "--sink", run.target.url]
    command = [binary(), "init", "--ask-passwords", *words]
    typed = "s3cret a\r\ns3cret b\ns3cret c\n"
    done = subprocess.run(
        command + ["--force"], cwd=tmp_path, input=typed, capture_output=True, text=True, check=True
    )
    assert "s3cret" not in done.stdout + done.stderr + run.file.read_text()
    kept = [(tmp_path / f"secrets/tailrace-{name}").read_bytes() for name in ("a", "b", "target")]
    assert kept == [b"s3cret a\n", b"s3cret b\n", b"s3cret c\n"]
    for slip in (
        "me:s3cret",
        "host=h password=s3cret",
        "postgresql:me:s3cret@h/d",
        "mysql://h/d?password=s3cret@x",
    ):
        init(run, "--source", slip, status=2)
        assert "s3cret" not in run.said


def test_nothing_is_written_that_run_would_refuse(pipeline, tmp_path):
    run = pipeline(
        "wal", TABLE, ROWS, "CREATE SCHEMA other", TABLE.replace(" t ", " other.t "), target="sqlite"
    )
    run.target(TABLE, "INSERT INTO t VALUES (9, 9)")
    assert init(run, status=1) == ""
    assert "on_existing" in run.said
    assert "was not written" in run.said
    init(run, "--sink-option", "on_existing=keep")
    assert "target:other_t" in run.run("check").stdout
    assert 'did you mean "t"' in run.run("check", "--table", "tt", status=2).stderr
    run.sync()
    assert run.target.rows("t") == [(1, 0), (2, 0), (9, 9)]

    (tmp_path / "second").mkdir()
    second = Tailrace(tmp_path / "second", run.source, Database(f"sqlite:{tmp_path}/second/out.db"))
    init(second, status=1)
    assert "another state folder" in second.said
    run.target.url = run.source.url
    init(run, status=2)
    assert "is a captured table of the source" in run.said
    run.target.url = "warehouse"
    init(run, status=2)
    assert run.said.startswith('sink "target": the url is of no kind')


def test_a_value_that_does_not_fit_is_refused_with_the_ways_out(pipeline):
    texts = (
        "CREATE TABLE notes (id int PRIMARY KEY, s text)",
        "INSERT INTO notes VALUES (1, 'a' || char(0))",
    )
    run = pipeline("trigger", TABLE, ROWS, *texts, target="postgres")
    init(run, status=1)
    assert "--sink-option unfit_values=nearest" in run.said
    init(run, "--skip", "no*")
    assert entries(run)[0]["skip"] == ["no*"]
    init(run, "--sink-option", "on_error=quarantine")
    init(run, "--sink-option", "unfit_values=nearest")
    run.sync()
    assert run.target.rows("notes") == [(1, "a")]


def test_a_table_whose_schema_makes_another_tables_name_gets_a_suffix(pipeline):
    run = pipeline("wal", "CREATE SCHEMA a", "CREATE TABLE sqlite_notes (n int)", target="sqlite")

    def add(number, name):
        run.source(TABLE.replace(" t ", f" {name} "), f"INSERT INTO {name} VALUES (1, {number})")

    for number, name in enumerate(("a.b", "a_b", "a.c")):
        add(number, name)
    init(run, status=1)
    assert "SQLite keeps the name sqlite_notes" in run.said
    init(run, "--skip", "sqlite*")
    run.sync()
    add(3, "a_c")
    run.sync()
    targets = [line.split(":")[1] for line in run.run("check").stdout.splitlines()[1:]]
    assert [re.sub("_[0-9a-f]{8}$", "_*", name) for name in targets] == ["a_b_*", "a_c", "a_b", "a_c_*"]
    assert [run.target.rows(name) for name in targets] == [[(1, 0)], [(1, 2)], [(1, 1)], [(1, 3)]]


def test_a_table_without_columns_arrives_with_its_first(pipeline):
    run = pipeline("wal", TABLE, ROWS, "CREATE TABLE bare ()", target="sqlite")
    init(run)
    assert run.sync() == {"new": 2}
    run.source("ALTER TABLE bare ADD id int PRIMARY KEY", "INSERT INTO bare VALUES (1)")
    assert run.sync() == {"new": 1}
    run.source("ALTER TABLE bare DROP id", "UPDATE t SET n = 1 WHERE id = 1")
    assert run.sync() == {"changed": 1}
    assert "the table has no columns" in run.configure({"name": "bare", "capture": "compare"}).fails(2)


def test_postgis_on_both_sides_needs_no_edit(pipeline):
    run = pipeline("wal", "CREATE EXTENSION postgis", "CREATE TABLE t (id int PRIMARY KEY, g geometry)")
    run.source("INSERT INTO t VALUES (1, 'POINT(1 2)')")
    run.target("CREATE EXTENSION postgis")
    assert "spatial_ref_sys" not in init(run)
    assert run.sync() == {"new": 1}
    assert run.target("SELECT pg_typeof(g)::text, ST_AsText(g) FROM t") == [("geometry", "POINT(1 2)")]


def test_masks_that_are_uncommented_after_a_run(pipeline):
    run = pipeline(
        "binlog",
        "CREATE TABLE resets (email varchar(50), lowered varchar(50) AS (lower(email)))",
        "INSERT INTO resets (email) VALUES ('Ada@example.org')",
        target="sqlite",
    )
    init(run)
    assert re.search(r"lowered of \w+\.resets is generated from such values", run.file.read_text())
    run.sync()
    run.file.write_text(run.file.read_text().replace("# derive", "derive").replace("# exclude", "exclude"))
    assert 'column "email" is replaced, it has no key' in run.run("check").stderr
    run.sync()
    assert run.target("SELECT email FROM resets") == [("A**@example.org",)]
    assert "ada" not in str(run.target.rows("resets"))


def test_an_option_of_the_sink_that_is_added_at_the_end_is_sent_back(pipeline):
    run = pipeline("compare", TABLE)
    init(run)
    run.file.write_text(run.file.read_text() + 'names = "lower"\n')
    assert 'has no option "names"\n  hint: it is an option of a sink' in run.fails(2)


def test_no_second_target_is_started_beside_one_that_holds_rows(pipeline, database):
    run = pipeline("compare", TABLE, ROWS)
    run.target(TABLE.replace(" t ", " eu_t "), "INSERT INTO eu_t VALUES (9, 9)")
    other = database("sqlite")
    other(TABLE)
    init(run, "--source", f"eu={other.url}", status=1)
    assert "target eu_t already holds rows" in run.said
