"""check, least privilege and teardown."""

import shutil
import subprocess

import pytest

from tests.harness import ENGINES, SERVERS, Database
from tests.tracking import track
from tools.postgres import program
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int)"
ROWS = "INSERT INTO t VALUES (1, 0), (2, 0)"
FOREIGN = "create_objects = false"


def log_of(engine):
    return {"postgres": "wal", "sqlite": "trigger"}.get(engine, "binlog")


def limit(run, *grants):
    """Makes the pipeline use a new user who has only `grants`. Returns the administrator's URL."""
    admin = run.source.url
    if run.source.is_sqlite:
        return admin
    name = "user_" + admin.rsplit("/", 1)[1]
    account = f"{name}@'127.0.0.1'" if run.source.is_mysql else name
    run.source(f"CREATE USER {account}", *(f"GRANT {each} TO {account}" for each in grants))
    run.source.url = admin.replace("admin@", f"{name}@").replace("root@", f"{name}@")
    return admin


def administer(url, sql):
    """Runs SQL with the engine's own client."""
    if url.startswith("sqlite:"):
        Database(url).connection.executescript(sql)
        return
    command = [program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url]
    if not url.startswith("postgresql"):
        port = url.rsplit(":", 1)[1].split("/")[0]
        command = ["mariadb", "--no-defaults", "--user=root", "--host=127.0.0.1", f"--port={port}"]
    subprocess.run(command, input=sql, text=True, check=True)


def test_check_tells_the_types_and_changes_nothing(pipeline):
    run = pipeline("wal", "CREATE TABLE t (id bigint PRIMARY KEY, tags int[], n bigint)", target="mariadb")
    types = {line.split()[2]: line.split()[5] for line in run.run("check", "--types").stdout.splitlines()[1:]}
    assert types == {"id": "bigint", "tags": "longtext", "n": "bigint"}
    run.target("CREATE TABLE t (id bigint PRIMARY KEY, tags longtext, n smallint)")
    assert 'column "n" is bigint in the source but smallint' in run.run("check").stderr
    assert run.source.own_objects() == run.target.own_objects() == []
    assert not (run.folder / "state").exists()


CASES = [
    (engine, capture)
    for engine in ENGINES
    for capture in dict.fromkeys([log_of(engine), "trigger", "log_table"])
]


@pytest.mark.parametrize(("engine", "capture"), CASES)
def test_an_administrator_sets_up_for_the_least_privilege(pipeline, engine, capture):
    run = pipeline(
        capture, TABLE, ROWS, "CREATE TABLE u (id int PRIMARY KEY)", source=engine, target="sqlite"
    )
    entry = track(run.source, capture)
    admin = limit(run, *(["SELECT ON t"] if run.source.is_mysql else []))
    run.configure(entry, source=FOREIGN)
    before = run.source.own_objects()
    if (engine, capture) != ("sqlite", "log_table"):
        assert run.run("run", "--once", status=None).returncode != 0
    assert run.source.own_objects() == before
    administer(admin, run.run("check", "--sql").stdout)
    administer(admin, run.run("check", "--sql").stdout)
    run.run("check")
    assert run.sync()["new"] == 2
    run.source("UPDATE t SET n = 1 WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert run.sync().items() >= {"changed": 1, "deleted": 1}.items()
    run.assert_equal()
    if capture == "log_table":
        return

    run.source("INSERT INTO u VALUES (1)", "INSERT INTO t VALUES (3, 0)")
    run.configure(entry, {"name": "u", "capture": capture}, source=FOREIGN)
    assert run.run("run", "--once", status=None).returncode != 0
    run.assert_equal()
    if run.source.is_mysql:
        administer(admin, run.run("check", "--sql", status=1).stdout)
    administer(admin, run.run("check", "--sql").stdout)
    assert run.sync() == {"new": 1}
    administer(admin, run.run("teardown", "--yes", status=int(capture != "binlog")).stdout)
    assert run.source.own_objects() == before


@pytest.mark.parametrize("engine", ENGINES)
def test_an_administrators_triggers_heal_a_restored_state_and_can_be_retired(pipeline, engine):
    run = pipeline(
        "trigger", TABLE, ROWS, "CREATE TABLE u (id int PRIMARY KEY)", source=engine, target="sqlite"
    )
    run.configure({"name": "*", "capture": "trigger"}, source=FOREIGN)
    administer(run.source.url, run.run("check", "--sql").stdout)
    run.sync()
    run.run("backup", run.folder / "copy")
    run.source("DELETE FROM t WHERE id = 1")
    run.sync()
    shutil.rmtree(run.folder / "state")
    (run.folder / "copy").rename(run.folder / "state")
    run.fails()
    assert [event["label"] for event in run.events()] == ["new", "new", "deleted"]
    run.run("resync", "--all")
    count = len(run.source.own_objects())
    run.configure({"name": "t", "capture": "trigger"}, source=FOREIGN)
    assert "keeps growing" in run.run("run", "--once").stderr
    administer(run.source.url, run.run("check", "--sql").stdout)
    assert len(run.source.own_objects()) == count / 2


def test_an_administrators_triggers_cover_cascades(pipeline):
    child = "CREATE TABLE t (id int PRIMARY KEY, n int, FOREIGN KEY (n) REFERENCES p (id) ON DELETE CASCADE)"
    run = pipeline(
        "trigger",
        "CREATE TABLE p (id int PRIMARY KEY)",
        "INSERT INTO p VALUES (0)",
        child,
        ROWS,
        source="mariadb",
        target="sqlite",
    )
    admin = limit(run, "SELECT ON t")
    run.configure({"name": "t", "capture": "trigger"}, source=FOREIGN)
    administer(admin, run.run("check", "--sql").stdout)
    run.sync()
    run.source("DELETE FROM p")
    assert run.sync() == {"deleted": 2}


def await_free_slots(run):
    wait_until(
        lambda: not run.source("SELECT FROM pg_replication_slots WHERE active"), "the slots to be free"
    )


def test_a_publication_and_a_slot_that_exist_are_used_but_never_replaced(pipeline):
    run = pipeline(
        "wal",
        TABLE,
        ROWS,
        "CREATE TABLE u (id int PRIMARY KEY)",
        "SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')",
    )
    entry, names = {"name": "t", "capture": "wal"}, 'slot = "theirs"\npublication = "everything"'
    run.source("INSERT INTO u VALUES (0)", "CREATE PUBLICATION everything FOR ALL TABLES")
    assert "slot theirs was not made by Tailrace" in run.configure(entry, source='slot = "theirs"').fails(2)
    run.configure(entry, source=names).run("resync", "--all", status=2)
    assert run.run("teardown", "--yes", "--force").stdout == ""
    run.source("SELECT pg_create_physical_replication_slot('standby')")
    assert (
        "not one for pgoutput"
        in run.configure(entry, source='slot = "standby"').run("check", status=2).stderr
    )
    run.run("teardown", "--yes", "--force")
    assert (
        run.source.one("SELECT count(*) FROM pg_replication_slots WHERE slot_name IN ('theirs', 'standby')")
        == 2
    )
    assert "was not made by Tailrace" in run.configure(entry, source='publication = "everything"').fails(2)
    assert "small letters" in run.configure(entry, source='slot = "It\'s"').fails(2)
    assert "publish_via_partition_root" in run.configure(entry, source=f"{names}\n{FOREIGN}").fails()
    administer(run.source.url, run.run("check", "--sql").stdout)
    assert run.sync() == {"new": 2}
    run.source("INSERT INTO u VALUES (1)", "DELETE FROM t WHERE id = 1")
    assert run.sync() == {"deleted": 1}

    await_free_slots(run)
    run.source("SELECT pg_drop_replication_slot('theirs')", "DELETE FROM t")
    assert "slot theirs is missing or lost" in run.fails()
    administer(run.source.url, run.run("check", "--sql").stdout)
    assert run.heal() == 1
    run.source(
        "DROP PUBLICATION everything",
        "CREATE PUBLICATION everything FOR TABLE t WHERE (id > 1) WITH (publish_via_partition_root)",
    )
    assert "does not have all of it" in run.fails()
    assert "PUBLICATION" not in run.run("teardown", status=2).stdout


def test_a_renamed_slot_leaves_no_old_one(pipeline):
    run = pipeline("wal", TABLE, ROWS)
    run.sync()
    run.source("DELETE FROM t WHERE id = 1")
    assert run.configure({"name": "t", "capture": "wal"}, source='slot = "renamed"').heal() == 1
    assert run.source("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()") == [
        ("renamed",)
    ]
    run.assert_equal()


def census(source):
    if source.is_sqlite:
        return source("SELECT * FROM sqlite_master")
    if source.is_mysql:
        return source("SHOW TABLES"), source("SHOW TRIGGERS")
    kinds = ("pg_class", "pg_proc", "pg_trigger", "pg_publication", "pg_type", "pg_description")
    return [source.one(f"SELECT count(*) FROM {kind}") for kind in kinds], source.own_objects()


@pytest.mark.parametrize("engine", ENGINES)
def test_teardown_leaves_the_source_as_it_was_and_a_run_sets_it_up_again(pipeline, engine):
    run = pipeline(
        "trigger", TABLE, ROWS, "CREATE TABLE u (id int PRIMARY KEY)", source=engine, target="sqlite"
    )
    before = census(run.source)
    run.configure({"name": "t", "capture": log_of(engine)}, {"name": "u", "capture": "trigger"})
    with run.daemon():
        run.await_equal()
        assert "DROP TABLE" in run.run("teardown", status=2).stdout
        assert census(run.source) != before
        assert "nothing of Tailrace is left" in run.run("teardown", "--yes").stderr
        assert run.status("sources")["state"] == "stopped"
        assert census(run.source) == before
    run.source("DELETE FROM t WHERE id = 1", "INSERT INTO u VALUES (1)")
    assert run.sync() == {"identical": 1, "new": 1, "deleted": 1}

    shutil.rmtree(run.folder / "state")
    assert "add --force" in run.run("teardown", "--yes", status=1).stderr
    run.run("teardown", "--yes", "--force")
    assert census(run.source) == before


@pytest.mark.parametrize("engine", SERVERS)
def test_teardown_spares_another_pipeline(pipeline, engine):
    run, entry = pipeline("trigger", TABLE, ROWS, source=engine), {"name": "t", "capture": "trigger"}
    run.sync()
    run.configure(entry | {"target": "copy"}, top='name = "other"\nstate_dir = "other"').sync()
    run.run("teardown", "--yes")
    run.source("DELETE FROM t WHERE id = 1")
    assert run.configure(entry).sync() == {"deleted": 1}
