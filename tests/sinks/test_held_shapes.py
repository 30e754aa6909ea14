"""A target that cannot be made or altered stops no other, and leaves nothing to mend by hand."""

import json

import pytest

from tests.harness import ENGINES

TABLES = [f"CREATE TABLE {name} (id int PRIMARY KEY, n int)" for name in "tu"]
ROWS = [f"INSERT INTO {name} VALUES (1, 0)" for name in "tu"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_target_that_cannot_be_altered_waits_alone_and_gets_every_version(pipeline, engine):
    run = pipeline("wal", *TABLES, *ROWS, target=engine)
    run.configure({"name": "*", "capture": "wal", "load": "history"}).sync()
    run.target("ALTER TABLE t ADD m int")
    run.source("ALTER TABLE t RENAME n TO m")
    for value in (1, 2):
        run.source(f"UPDATE t SET m = {value}", f"UPDATE u SET n = {value}")
        assert "table public.t: " in run.fails()
    assert run.target("SELECT n FROM u ORDER BY _seq") == [(0,), (1,), (2,)]
    (held,) = run.status("sinks")["held"]
    assert (held["table"], held["state"]) == ("public.t", "error")
    run.target("ALTER TABLE t DROP COLUMN m")
    run.sync()
    assert run.target("SELECT m FROM t ORDER BY _seq") == [(0,), (1,), (2,)]
    assert run.status("sinks")["held"] == []


def test_a_lock_on_a_target_that_is_to_be_altered_delays_no_other(pipeline, database):
    run = pipeline("wal", *TABLES, *ROWS, target="postgres")
    run.configure({"name": "*", "capture": "wal"}).sync()
    reader = database(run.target.url)
    reader("BEGIN", "SELECT * FROM t")
    run.source("ALTER TABLE t ADD more int", "UPDATE t SET more = 1", "UPDATE u SET n = 1")
    with run.daemon():
        run.await_message("while the other tables go on")
        run.await_equal("u")
        reader("COMMIT")
        run.await_equal()


def test_a_new_table_whose_target_cannot_be_created_waits_alone_and_gets_every_version(pipeline):
    run = pipeline("wal", TABLES[1], ROWS[1], target="postgres")
    run.configure({"name": "*", "capture": "wal", "load": "history"}).sync()
    run.target("CREATE TYPE t AS ENUM ('in the way')")
    run.source(TABLES[0], ROWS[0])
    run.fails()
    run.source("UPDATE t SET n = 1", "UPDATE u SET n = 1")
    assert "table public.t: " in run.fails()
    assert run.target("SELECT n FROM u ORDER BY _seq") == [(0,), (1,)]
    run.target("DROP TYPE t")
    run.sync()
    assert run.target("SELECT n FROM t ORDER BY _seq") == [(0,), (1,)]


def test_rows_of_another_in_a_target_that_we_failed_to_create_are_refused(pipeline):
    run = pipeline("trigger", TABLES[0], ROWS[0], target="postgres")
    run.target("CREATE TYPE t AS ENUM ('in the way')")
    run.fails()
    run.target("DROP TYPE t", TABLES[0], "INSERT INTO t VALUES (9, 9)")
    assert "already holds rows" in run.fails()
    assert run.target.rows("t") == [(9, 9)]


def fail_the_commit_after_t_is_created(target):
    """That leaves what a kill at this point would."""
    trigger = "CREATE TRIGGER cut BEFORE INSERT ON _tailrace_notes FOR EACH ROW"
    if target.is_sqlite:
        listed = "SELECT 1 FROM sqlite_master WHERE name = 't'"
        target(f"{trigger} WHEN EXISTS ({listed}) BEGIN SELECT raise(ABORT, 'cut'); END")
    elif target.is_mysql:
        listed = (
            "SELECT 1 FROM information_schema.tables WHERE (table_schema, table_name) = (database(), 't')"
        )
        target(f"{trigger} IF EXISTS ({listed}) THEN SIGNAL SQLSTATE '45000'; END IF")
    else:
        target(
            "CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'cut'; END $$",
            f"{trigger} WHEN (to_regclass('t') IS NOT NULL) EXECUTE FUNCTION cut()",
        )


@pytest.mark.parametrize(
    ("engine", "options"), [*((engine, {}) for engine in ENGINES), ("sqlite", {"source_column": "origin"})]
)
def test_a_target_that_was_created_but_not_recorded_follows_later_changes(pipeline, engine, options):
    run = pipeline("wal", TABLES[1], target=engine)
    run.configure({"name": "*", "capture": "wal", **options}).sync()
    fail_the_commit_after_t_is_created(run.target)
    run.source(TABLES[0], ROWS[0])
    run.fails()
    assert run.target.rows("t") == []
    run.source("ALTER TABLE t RENAME n TO m", "ALTER TABLE t ADD more int DEFAULT 7")
    run.fails()  # The sink now never meets the first version again.
    run.target("DROP TRIGGER cut" + (" ON _tailrace_notes" if engine == "postgres" else ""))
    run.sync()
    assert run.target("SELECT id, m, more FROM t") == [(1, 0, 7)]


@pytest.mark.parametrize("options", [{}, {"source_column": "origin"}], ids=["alone", "shared"])
def test_a_held_table_catches_up_with_versions_from_before_its_migration(pipeline, tmp_path, options):
    run = pipeline("wal", TABLES[0], ROWS[0], target="postgres")
    entry = {"name": "t", "capture": "wal", "load": "history", **options}
    run.configure(entry, more='[sinks.files]\nurl = "jsonl:files"').sync()
    run.target("ALTER TABLE t ADD own int NOT NULL DEFAULT 0", "ALTER TABLE t ALTER own DROP DEFAULT")
    run.source(
        "UPDATE t SET n = 1", "UPDATE t SET n = 2", "ALTER TABLE t ADD more int", "UPDATE t SET more = 7"
    )
    run.fails()
    run.target("ALTER TABLE t DROP own")
    run.sync()
    versions = [(0, None), (1, None), (2, None), (2, 7)]
    assert run.target("SELECT n, more FROM t ORDER BY _seq") == versions
    (file,) = (tmp_path / "files").glob("*.jsonl")
    rows = [json.loads(line)["after"] for line in file.read_text().splitlines()]
    assert [(row["n"], row.get("more")) for row in rows] == versions
