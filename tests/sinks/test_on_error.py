"""Tables that are held or paused, and rows in quarantine."""

import json
import random

import pytest

from tests.harness import ENGINES, repeating, series
from tools.process import wait_until

TABLES = [f"CREATE TABLE {name} (id int PRIMARY KEY, n int)" for name in "tu"]
ROWS = [f"INSERT INTO {name} VALUES (1, 0), (2, 0)" for name in "tu"]
OWN_COLUMNS = {
    "upsert": ", PRIMARY KEY (id)",
    "soft_delete": ", _deleted_at timestamptz, PRIMARY KEY (id)",
    "history": ", _seq bigint, _valid_from timestamptz, _valid_to timestamptz, PRIMARY KEY (id, _seq)",
    "append": ", _seq bigint, _label text",
}


@pytest.fixture
def picky(pipeline):
    """Two loaded tables. The target of t rejects a negative n."""

    def make(on_error, capture="wal", target="postgres", load="upsert", top="", rule="CHECK (n >= 0)"):
        run = pipeline(capture, *TABLES, *ROWS, target=target)
        run.target(f"CREATE TABLE t (id int, n int{OWN_COLUMNS[load]}, CONSTRAINT picky {rule})")
        entry = {"name": "*", "capture": capture, "load": load}
        run.configure(entry, sink=f'on_error = "{on_error}"', top=top).sync()
        return run

    return make


def relent(run):
    if run.target.is_sqlite:
        run.target(
            "PRAGMA writable_schema = ON", "UPDATE sqlite_master SET sql = replace(sql, 'n >= 0', '1')"
        )
        run.target(f"PRAGMA schema_version = {run.target.one('PRAGMA schema_version') + 1}")
    else:
        run.target("ALTER TABLE t DROP CONSTRAINT picky")


def quarantined(run, *words):
    return [each["after"] for each in json.loads(run.run("quarantine", "--json", *words).stdout)]


def versions(run, key=1):
    return [n for (n,) in run.target(f"SELECT n FROM t WHERE id = {key} ORDER BY _seq")]


def update(run, *values, key=1):
    run.source(*(f"UPDATE t SET n = {n} WHERE id = {key}" for n in values))


def test_by_default_a_rejected_row_stops_the_sink(picky):
    run = picky("stop")
    run.source("UPDATE t SET n = -1", "UPDATE u SET n = 1")
    assert "table public.t: key id = 1" in run.fails()
    assert run.target.rows("u") == [(1, 0), (2, 0)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_held_table_holds_back_no_other_and_rejoins(picky, engine):
    run = picky("hold_table", target=engine)
    run.source("UPDATE t SET n = -1 WHERE id = 2", "UPDATE u SET n = 1", "DELETE FROM t WHERE id = 1")
    assert "this table is held" in run.fails()
    run.assert_equal("u")
    assert run.target.rows("t") == [(1, 0), (2, 0)]
    (held,) = run.status("sinks")["held"]
    assert (held["table"], held["state"]) == ("public.t", "error")
    assert "key id = 2" in held["error"]
    relent(run)
    run.sync()
    run.assert_equal()
    assert run.status("sinks")["held"] == []


@pytest.mark.parametrize("load", ["history", "append"])
def test_a_held_table_keeps_every_version_past_retain_and_a_replay(picky, load):
    run = picky("hold_table", load=load, top='retain = "1ms"')
    update(run, -9, key=2)
    for n in (-1, 2, 3):
        update(run, n)
        run.source(f"UPDATE u SET n = {n}")
        run.fails()
    oldest = json.loads(run.run("checkpoints", "--json").stdout)[0]["seq"]
    run.run("replay", "--sink", "dst", "--from", oldest, "--wait", status=1)
    relent(run)
    run.sync()
    assert (versions(run), versions(run, 2)) == ([0, -1, 2, 3], [0, -9])
    assert run.target.one("SELECT count(*) FROM u") == 8


def test_a_held_table_does_not_fill_the_log(picky):
    run = picky("hold_table", top='max_size = "1MB"')
    update(run, -1)
    with run.daemon():
        run.await_message("this table is held")
        for first in range(10, 100_000, 20_000):
            run.source(f"INSERT INTO u SELECT n, n FROM generate_series({first}, {first + 19_999}) n")
        wait_until(lambda: run.target.one("SELECT count(*) FROM u") == 100_002, "the other table")
        # A full log is trimmed before it takes another change. Until then, it has the held table's events.
        run.source("INSERT INTO u VALUES (3, 0)")
        wait_until(lambda: run.target.one("SELECT count(*) FROM u") == 100_003, "the next change")
        assert "has an error" in run.run("status", "--max-lag", "1h", status=1).stderr
        relent(run)
        run.await_equal()
        run.await_message("it is filled from the rows as they are now")
        run.await_status("sinks", held=[])


def test_a_target_that_cannot_be_prepared_is_held_too(pipeline):
    run = pipeline("trigger", *TABLES, *ROWS)
    run.target(TABLES[0], "INSERT INTO t VALUES (9, 9)")
    run.configure({"name": "*", "capture": "trigger"}, sink='on_error = "hold_table"')
    assert "already holds rows" in run.fails()
    run.assert_equal("u")
    run.target("DELETE FROM t")
    run.sync()
    run.assert_equal()


@pytest.mark.parametrize("engine", ENGINES)
def test_rejected_rows_wait_in_quarantine(picky, engine):
    run = picky("quarantine", target=engine)
    run.source(f"INSERT INTO t SELECT n, CASE WHEN n % 100 = 0 THEN -n ELSE n END FROM {series(3, 450)}")
    assert "4 row(s) went into quarantine" in run.run("run", "--once").stderr
    assert run.target.one("SELECT count(*) FROM t") == 446
    assert quarantined(run) == [{"id": n, "n": -n} for n in (100, 200, 300, 400)]
    assert "picky" in run.run("quarantine", "--key", '{"id": 100}').stdout
    assert run.status("sinks")["quarantined"] == 4

    run.source("UPDATE t SET n = 1 WHERE id = 100", "UPDATE t SET n = -7 WHERE id = 200")
    run.sync()
    run.run("quarantine", "drop", "--key", '{"id": 300}')
    assert "0 row(s) loaded, 2 left" in run.run("quarantine", "retry", status=1).stderr
    assert quarantined(run) == [{"id": 200, "n": -7}, {"id": 400, "n": -400}]
    relent(run)
    assert "2 row(s) loaded, 0 left" in run.run("quarantine", "retry").stderr
    assert run.verify("--table", "t", "--repair") == {"identical": 449, "new": 1}
    run.assert_equal()


@pytest.mark.parametrize("load", ["upsert", "soft_delete"])
def test_a_delete_replaces_a_row_in_quarantine(picky, load):
    run = picky("quarantine", load=load)
    update(run, -1)
    run.sync()
    run.source("DELETE FROM t WHERE id = 1")
    run.sync()
    assert quarantined(run) == []
    assert run.verify("--table", "t") == {"identical": 1}


@pytest.mark.parametrize(("action", "expected"), [("retry", [0, 1, -2, 3, 4]), ("drop", [0, 1, 3, 4])])
def test_a_history_keeps_its_order_through_quarantine(picky, action, expected):
    run = picky("quarantine", load="history")
    update(run, 1, -2, 3)
    update(run, 5, key=2)
    run.sync()
    update(run, 4)
    with run.daemon():
        run.await_status("sinks", quarantined=1)
        wait_until(lambda: versions(run) == [0, 1, 3, 4], "the versions after the rejected one")
        assert versions(run, 2) == [0, 5]
        relent(run)
        run.run("quarantine", action)
        run.await_status("sinks", quarantined=0)
    assert versions(run) == expected
    assert run.target("SELECT n FROM t WHERE _valid_to IS NULL ORDER BY id") == [(4,), (5,)]


def test_an_appended_event_is_loaded_once_by_a_replay_or_a_retry(picky):
    run = picky("quarantine", load="append")
    update(run, -1, 2)
    run.sync()
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert quarantined(run) == [{"id": 1, "n": -1}]
    relent(run)
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    run.run("quarantine", "retry")
    assert versions(run) == [0, -1, 2]


@pytest.mark.parametrize("engine", ENGINES)
def test_only_a_true_collision_goes_into_quarantine(pipeline, engine):
    run = pipeline("trigger", TABLES[0], "INSERT INTO t VALUES (1, 1), (2, 2)", target=engine)
    run.target("CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE)")
    run.configure({"name": "t", "capture": "trigger"}, sink='on_error = "quarantine"').sync()
    run.source("UPDATE t SET n = 3 - n", "INSERT INTO t VALUES (3, 1), (4, 4)")
    run.sync()
    assert run.target.rows("t") == [(1, 2), (2, 1), (4, 4)]
    assert quarantined(run) == [{"id": 3, "n": 1}]


def test_a_fill_and_a_table_without_a_key_use_the_quarantine(pipeline):
    run = pipeline("reload", "CREATE TABLE t (n int)", "INSERT INTO t VALUES (1), (-1), (-1)")
    run.sync()
    run.target("DROP TABLE t", "CREATE TABLE late (n int CHECK (n >= 0))")
    run.configure({"name": "t", "capture": "reload", "target": "late"}, sink='on_error = "quarantine"')
    for _ in range(2):
        run.sync()
        assert (run.target.rows("late"), quarantined(run)) == ([(1,)], [{"n": -1}, {"n": -1}])
    run.source("UPDATE t SET n = 1")
    run.sync()
    assert (run.target.rows("late"), quarantined(run)) == ([(1,)] * 3, [])


def test_a_full_quarantine_holds_its_table(picky):
    run = picky("quarantine", capture="trigger", target="sqlite")
    run.source(f"INSERT INTO t SELECT n, -1 FROM {series(3, 100_003)}", "UPDATE u SET n = 1")
    assert "the quarantine is full, with 100000 rows" in run.fails()
    run.assert_equal("u")
    relent(run)
    run.run("quarantine", "retry")
    run.assert_equal()


@pytest.mark.parametrize("on_error", ["hold_table", "quarantine"])
def test_kills_lose_and_repeat_no_event(picky, database, on_error):
    run = picky(on_error, load="append")
    writer, dice = database(run.source.url), random.Random(5)

    def value(number):
        return -number if number % 17 == 0 else number

    with repeating(lambda number: writer(f"UPDATE t SET n = {value(number)} WHERE id = 1")) as done:
        for kill in range(8):
            if kill == 5:
                relent(run)
            with run.killed_afterwards():
                goal = len(done) + dice.randrange(30, 300)
                wait_until(lambda goal=goal: len(done) > goal, "more writes")
    run.sync()
    run.run("quarantine", "retry")
    assert versions(run) == [0, *map(value, done)]


def test_a_paused_sink_waits_through_restarts_while_another_goes_on(pipeline, database):
    run, other = pipeline("wal", TABLES[0], ROWS[0]), database("sqlite")
    run.configure({"name": "t", "capture": "wal"}, more=f'[sinks.other]\nurl = "{other.url}"').sync()
    assert 'sink "dst" is paused' in run.run("pause", "--sink", "dst").stderr
    update(run, 1)
    run.sync()
    with run.daemon():
        update(run, 2)
        wait_until(lambda: other.rows("t") == run.source.rows("t"), "the other sink")
        run.await_status("sinks", sink="dst", state="paused", waiting=2)
        assert "it is paused" in run.run("replay", "--sink", "dst", "--from", 0, "--wait", status=1).stderr
        assert run.target.rows("t") == [(1, 0), (2, 0)]
        run.run("resume")
        run.await_equal()


@pytest.mark.parametrize("capture", ["wal", "trigger", "compare"])
@pytest.mark.parametrize("narrowed", [[], ["--sink", "dst"]])
def test_a_paused_table_loses_nothing_and_is_not_altered(pipeline, capture, narrowed):
    run = pipeline(capture, *TABLES, *ROWS)
    run.configure({"name": "*", "capture": capture}).sync()
    run.run("pause", "--table", "t", *narrowed)
    run.source("UPDATE t SET n = 1", "UPDATE u SET n = 1", "ALTER TABLE t ADD more int")
    changed = run.sync()["changed"]
    if capture != "wal":  # Its log is read in any case.
        assert changed == (4 if narrowed else 2)
    run.assert_equal("u")
    assert run.target.rows("t") == [(1, 0), (2, 0)]
    assert run.status("sinks")["held"][0]["state"] == "paused"
    with run.daemon():
        run.await_status("sources", state="running")
        assert "is resumed" in run.run("resume", "--table", "t").stderr
        run.await_equal()
        assert "nothing is paused" in run.run("resume").stderr


def test_slips_are_named(picky):
    run = picky("quarantine", capture="trigger", target="sqlite")
    assert 'did you mean "retry"' in run.run("quarantine", "retyr", status=2).stderr
    assert 'no table "nope"' in run.run("pause", "--table", "nope", status=2).stderr
    assert 'no sink "nope"' in run.run("resume", "--sink", "nope", status=2).stderr
    assert "in no key" in run.run("quarantine", "drop", "--key", '{"n": 1}', status=2).stderr


def test_a_repair_that_fails_leaves_the_quarantine_as_it_was(picky):
    run = picky("quarantine", capture="trigger", target="sqlite")
    update(run, -1)
    run.sync()
    run.file.write_text(run.file.read_text().replace('"quarantine"', '"hold_table"'))
    run.run("verify", "--repair", status=3)
    assert quarantined(run) == [{"id": 1, "n": -1}]


def test_an_event_whose_commit_failed_is_not_retried_as_well(picky):
    run = picky("quarantine", capture="trigger", target="sqlite", load="append")
    update(run, -1)
    stuck = "BEFORE UPDATE ON _tailrace_marks WHEN NEW.seq > OLD.seq BEGIN SELECT raise(ABORT, 'no'); END"
    run.target(f"CREATE TRIGGER stuck {stuck}")
    run.fails()
    run.target("DROP TRIGGER stuck")
    relent(run)
    run.run("quarantine", "retry")
    assert versions(run) == [0, -1]


def test_a_replay_of_a_table_that_has_half_caught_up_repeats_nothing(picky):
    run = picky("hold_table", capture="trigger", target="sqlite", load="append")
    run.run("pause", "--table", "t", "--sink", "dst")
    for change in (
        "UPDATE t SET n = 1 WHERE id = 1",
        f"INSERT INTO u SELECT n, n FROM {series(3, 120_000)}",
        "UPDATE t SET n = -2 WHERE id = 1",
    ):
        run.source(change)
        run.sync()
    run.run("resume")
    run.fails()
    assert versions(run) == [0, 1]
    run.run("replay", "--sink", "dst", "--table", "t", "--from", 0)
    relent(run)
    run.sync()
    assert versions(run) == [0, 1, -2]


def test_a_swap_beside_a_bad_row_is_loaded(pipeline):
    run = pipeline("trigger", TABLES[0], "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    run.target("CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE CHECK (n > 0))")
    run.configure({"name": "t", "capture": "trigger"}, sink='on_error = "quarantine"').sync()
    run.source("UPDATE t SET n = CASE id WHEN 2 THEN -2 ELSE 4 - n END")
    run.sync()
    assert (run.target.rows("t"), quarantined(run)) == ([(1, 3), (2, 2), (3, 1)], [{"id": 2, "n": -2}])
