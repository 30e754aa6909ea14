"""SQLite's rarer settings, names and tables, as a source and as a target."""

import contextlib
import sqlite3

import pytest

from tests.harness import Tailrace, series

TABLE = "CREATE TABLE t (id integer PRIMARY KEY, v text)"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b')"


def test_names_that_mean_something_in_a_trigger_or_an_upsert_stay_names(pipeline):
    names = ["excluded", "new", "old"]
    run = pipeline("trigger", name="*")
    for name in names:
        run.source(
            f"CREATE TABLE {name} (id int PRIMARY KEY, v text UNIQUE, _rowid_ int)",
            f"INSERT INTO {name} SELECT n, n, -n FROM {series(1, 5)}",
        )
    run.sync()
    for name in names:
        run.source(
            f"UPDATE {name} SET v = 'z' WHERE id = 1", f"REPLACE INTO {name} (rowid, id) VALUES (2, 9)"
        )
    assert run.sync() == {"changed": 3, "new": 3, "deleted": 3}
    for name in names:
        run.assert_equal(name)


def test_the_settings_and_short_cuts_of_the_application_hide_no_change(pipeline):
    child = "CREATE TABLE child (id integer PRIMARY KEY REFERENCES t ON DELETE CASCADE ON UPDATE CASCADE)"
    spare = TABLE.replace(" t ", " spare ")
    run = pipeline("trigger", TABLE, ROWS, child, spare, "INSERT INTO child VALUES (1), (2)", name="*")
    run.sync()
    run.source("PRAGMA foreign_keys = ON", "PRAGMA recursive_triggers = ON", "PRAGMA trusted_schema = OFF")
    for statement in [
        "INSERT INTO spare SELECT * FROM t",
        "UPDATE t SET rowid = 7 WHERE id = 1",
        "REPLACE INTO t VALUES (2, 'again')",
        "INSERT OR FAIL INTO t VALUES (8, 'stays'), (7, 'fails')",
        "DELETE FROM spare",
    ]:
        with contextlib.suppress(sqlite3.IntegrityError):
            run.source(statement)
        assert run.heal() == 0
        assert {event["label"] for event in run.events() if not event["scan"]}, statement
        for name in ("t", "child", "spare"):
            run.assert_equal(name)
    run.source("DELETE FROM t WHERE id = 7", "VACUUM", "ANALYZE")
    assert run.sync()["deleted"] == 2


def test_rare_kinds_of_table_are_captured(pipeline):
    run = pipeline("trigger")
    run.source.connection.create_collation("theirs", lambda one, other: (one < other) - (one > other))
    tables = {
        "falling": "(id int, v text, PRIMARY KEY (v DESC, id)) WITHOUT ROWID",
        "typed": "(id INT PRIMARY KEY, v ANY) STRICT",
        "collated": "(id integer PRIMARY KEY, v text COLLATE theirs UNIQUE)",
        "computed": "(id integer PRIMARY KEY AUTOINCREMENT, v text, w AS (v || id), x AS (-id) STORED)",
    }
    run.source("CREATE VIRTUAL TABLE words USING fts5 (id, v)")
    run.source(*(f"CREATE TABLE {name} {shape}" for name, shape in tables.items()))
    names = [*tables, "words"]
    run.source(*(f"INSERT INTO {name} (id, v) SELECT n, '0' || n FROM {series(1, 1100)}" for name in names))
    run.configure({"name": "*", "capture": "trigger"}, {"name": "words", "capture": "compare", "key": "id"})
    assert run.sync() == {"new": 1100 * len(names)}
    run.source(*(f"UPDATE {name} SET v = v || '+' WHERE id < 3" for name in names))
    run.sync()
    for name in names:
        run.assert_equal(name)


def test_utf16_files_keep_their_text_or_refuse_it(database, tmp_path):
    def in_utf16(name):
        with contextlib.closing(sqlite3.connect(tmp_path / name)) as file:
            file.executescript(f"PRAGMA encoding = 'UTF-16be'; {TABLE}")
        return database(f"sqlite:{tmp_path / name}")

    middle, entry = database("sqlite"), {"name": "t", "capture": "trigger"}
    out = Tailrace(tmp_path, in_utf16("first.db"), middle)
    back = Tailrace(tmp_path, middle, in_utf16("last.db"))
    out.source("INSERT INTO t VALUES (1, 'é😀'), (2, '')")
    out.configure(entry).sync()
    back.configure(entry, top='state_dir = "back"', sink='on_error = "quarantine"')
    middle("INSERT INTO t VALUES (3, CAST(x'ff' AS text)), (4, char(65535))")
    back.sync()
    assert back.target.rows("t") == out.source.rows("t")
    assert back.run("quarantine").stdout.count("cannot hold this text in UTF-16") == 2


@pytest.mark.parametrize("on_error", ["stop", "quarantine"])
def test_a_trigger_that_rolls_back_is_named_and_leaves_no_part_of_a_transaction(pipeline, on_error):
    run = pipeline("compare", TABLE, ROWS, "INSERT INTO t VALUES (3, 'c')")
    run.target(
        TABLE, "CREATE TRIGGER no BEFORE INSERT ON t WHEN NEW.id = 2 BEGIN SELECT RAISE(ROLLBACK, 'no'); END"
    )
    run.configure({"name": "t", "capture": "compare"}, sink=f'on_error = "{on_error}"')
    assert "a trigger rolled back the transaction" in run.fails()
    assert run.target.rows("t") == []
    run.target("DROP TRIGGER no")
    run.sync()
    run.assert_equal()


def test_a_trigger_of_a_target_with_a_conflict_clause_needs_an_upsert_to_replace_a_row(pipeline):
    run = pipeline("compare", TABLE, ROWS)
    trigger = "CREATE TRIGGER note AFTER INSERT ON t BEGIN INSERT {} INTO seen VALUES (1) {}; END"
    table = TABLE.replace("PRIMARY KEY", "PRIMARY KEY ON CONFLICT IGNORE")
    run.target(table, "CREATE TABLE seen (n UNIQUE)", trigger.format("OR REPLACE", ""))
    assert "UNIQUE constraint failed: seen.n" in run.fails()
    run.target("DROP TRIGGER note", trigger.format("", "ON CONFLICT DO NOTHING"))
    run.sync()
    run.assert_equal()


def test_a_link_that_is_pointed_at_another_file_is_followed(pipeline, database, tmp_path):
    run = pipeline("compare", TABLE, ROWS)
    link, other = tmp_path / "current.db", database("sqlite")
    link.symlink_to(run.target.url.removeprefix("sqlite:"))
    run.target.url = f"sqlite:{link}"
    with run.configure({"name": "t", "capture": "compare", "every": "20ms"}).daemon():
        run.await_equal()
        (tmp_path / "next").symlink_to(other.url.removeprefix("sqlite:"))
        (tmp_path / "next").rename(link)
        run.target = other
        run.source("INSERT INTO t VALUES (3, 'c')")
        run.await_equal()


def test_whole_numbers_of_another_type_fit_an_integer_column(pipeline):
    run = pipeline(
        "compare",
        "CREATE TABLE t (id numeric PRIMARY KEY)",
        "INSERT INTO t VALUES (1), (9223372036854775807)",
        source="postgres",
        target="sqlite",
    )
    run.target("CREATE TABLE t (id integer PRIMARY KEY)")
    run.sync()
    run.source("INSERT INTO t VALUES (9223372036854775808)")
    assert "without turning it into another number" in run.fails()
    assert run.target.rows("t") == [(1,), (2**63 - 1,)]
