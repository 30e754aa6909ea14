"""What holds for every strategy on every engine."""

import pytest

from tests.harness import series

PAIRS = [("wal", "postgres"), ("compare", "postgres"), ("trigger", "sqlite"), ("compare", "sqlite")]
TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text, secret text)"
ROWS = "INSERT INTO t VALUES (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x')"


@pytest.fixture(params=PAIRS, ids="-".join)
def each(request, pipeline):
    capture, engine = request.param

    def make(*statements, **options):
        made = pipeline(capture, *statements, source=engine, **options)
        made.capture = capture
        return made

    return make


@pytest.mark.parametrize("target", ["postgres", "sqlite"])
def test_four_labels_with_their_images(each, target):
    run = each(TABLE, ROWS, target=target)
    assert run.sync() == {"new": 3}
    assert [event["scan"] for event in run.events()] == [True] * 3
    run.source(
        "UPDATE t SET name = name WHERE id = 1",
        "UPDATE t SET name = NULL WHERE id = 2",
        "INSERT INTO t VALUES (4, '', 'NULL')",
        "DELETE FROM t WHERE id = 3",
    )
    assert run.sync() == {"identical": 1, "changed": 1, "new": 1, "deleted": 1}
    assert run.changes() == [
        ("changed", (2, "b", "x"), (2, None, "x")),
        ("new", None, (4, "", "NULL")),
        ("deleted", (3, "c", "x"), None),
    ]
    run.assert_equal()
    run.source("INSERT INTO t VALUES (3, 'c', 'x')")
    run.sync()
    assert run.changes() == [("new", None, (3, "c", "x"))]


def test_a_changed_key_leaves_no_old_row(each):
    run = each(TABLE, ROWS)
    run.sync()
    run.events()
    run.source("UPDATE t SET id = 9 WHERE id = 1")
    run.sync()
    expected = [("deleted", (1, "a", "x"), None), ("new", None, (9, "a", "x"))]
    # A scan knows that a key is gone only at its end.
    assert run.changes() == (expected[::-1] if run.capture == "compare" else expected)
    run.assert_equal()


def test_an_excluded_column_is_never_stored(each):
    run = each(TABLE, "INSERT INTO t VALUES (1, 'kept-value', 'hidden-value')", exclude=["secret"])
    run.sync()
    run.source("UPDATE t SET secret = 'hidden-again'")
    assert run.sync() == {"identical": 1}
    assert run.target.rows("t") == [(1, "kept-value")]
    stored = b"".join(file.read_bytes() for file in (run.folder / "state").rglob("*") if file.is_file())
    assert b"kept-value" in stored
    assert b"hidden-" not in stored


def test_only_compared_columns_make_a_change(each):
    run = each(TABLE, ROWS, compare=["name"])
    run.sync()
    run.events()
    run.source("UPDATE t SET secret = 'y'", "UPDATE t SET name = 'z' WHERE id = 1")
    run.sync()
    assert run.changes() == [("changed", (1, "a", "x"), (1, "z", "y"))]


def test_fingerprints_give_labels_without_before_images(each):
    run = each(TABLE, ROWS, remember="fingerprints")
    run.sync()
    run.events()
    run.source("UPDATE t SET name = 'a' WHERE id < 3", "DELETE FROM t WHERE id = 3")
    assert run.sync() == {"identical": 1, "changed": 1, "deleted": 1}
    assert run.changes() == [("changed", None, (2, "a", "x")), ("deleted", None, None)]
    run.assert_equal()


def test_a_composite_text_key_over_many_chunks(each):
    run = each(
        "CREATE TABLE t (n int, word text, part int, PRIMARY KEY (part, word))",
        f"INSERT INTO t SELECT n, 'it''s é' || n, 3 - n % 7 FROM {series(1, 5000)}",
        target="postgres",
    )
    assert run.sync() == {"new": 5000}
    run.source("DELETE FROM t WHERE n % 10 = 0", "UPDATE t SET n = -n WHERE n % 10 = 1")
    counts = run.sync()
    assert (counts["deleted"], counts["changed"]) == (500, 500)
    run.assert_equal()


def test_odd_names_stay_names(each):
    name = "Or\"der'; DROP TABLE x; {0} -- é"
    quoted = '"' + name.replace('"', '""') + '"'
    run = each(
        f'CREATE TABLE {quoted} ("select" int PRIMARY KEY, {quoted} text)', name=name, target="postgres"
    )
    run.sync()
    run.source(f"INSERT INTO {quoted} VALUES (1, 'x'');--')")
    run.sync()
    assert [event["after"] for event in run.events()] == [{"select": 1, name: "x');--"}]
    run.assert_equal(quoted)


def test_an_empty_table_gets_its_target(each):
    run = each(TABLE)
    assert run.sync() == {}
    assert run.target.rows("t") == []


def test_a_schema_change_stops_the_table_and_loses_nothing(each):
    run = each(TABLE, ROWS)
    run.sync()
    run.source(
        "ALTER TABLE t ADD extra int",
        "UPDATE t SET name = 'later' WHERE id = 1",
        "DELETE FROM t WHERE id = 2",
    )
    assert 'column "extra" was added' in run.fails()
    assert 'column "extra" was added' in run.run("check", status=1).stderr
    run.configure({"name": "t", "capture": run.capture, "exclude": ["extra"]})
    assert run.sync() == {"identical": 1, "changed": 1, "deleted": 1}
    assert run.target.rows("t") == [(1, "later", "x"), (3, "c", "x")]


def test_a_rename_that_was_undone_hides_no_change(each):
    run = each(TABLE, ROWS)
    run.sync()
    run.source(
        "ALTER TABLE t RENAME name TO title",
        "UPDATE t SET title = 'meanwhile' WHERE id = 1",
        "ALTER TABLE t RENAME title TO name",
    )
    assert run.sync()["changed"] == 1
    run.assert_equal()


def test_a_changed_table_can_be_loaded_afresh(each):
    run = each(TABLE, ROWS)
    run.sync()
    run.source("ALTER TABLE t DROP COLUMN secret")
    assert "take it out of the configuration for one run" in run.fails()
    run.configure(top="tables = []").sync()
    run.target("DROP TABLE t")
    assert run.configure({"name": "t", "capture": run.capture}).sync() == {"new": 3}
    run.assert_equal()


def test_a_table_that_is_made_again_is_compared(each):
    run = each(TABLE, ROWS)
    run.sync()
    run.source("DROP TABLE t", TABLE, "INSERT INTO t VALUES (1, 'a', 'x'), (5, 'e', 'x')")
    assert run.sync() == {"identical": 1, "new": 1, "deleted": 2}
    run.assert_equal()


def test_changing_the_strategy_emits_only_differences_and_cleans_up(each):
    run = each(TABLE, ROWS)
    sqlite = run.source.is_sqlite
    ours = (
        "SELECT count(*) FROM sqlite_master WHERE type = 'trigger'"
        if sqlite
        else "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"
    )
    run.sync()
    run.source("DELETE FROM t WHERE id = 1")
    other = "compare" if run.capture != "compare" else "trigger" if sqlite else "wal"
    assert run.configure({"name": "t", "capture": other}).sync() == {"identical": 2, "deleted": 1}
    assert (run.source.one(ours) == 0) == (other == "compare")


def test_the_daemon_follows(each):
    run = each(TABLE, ROWS)
    run.configure({"name": "t", "capture": run.capture} | ({} if run.capture == "wal" else {"every": "50ms"}))
    with run.daemon():
        run.await_equal()
        run.source("DELETE FROM t WHERE id = 2")
        run.await_equal()
        assert [label for label, _, _ in run.changes()] == ["new", "new", "new", "deleted"]


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_a_mass_delete_waits_for_permission(pipeline, engine):
    run = pipeline("compare", TABLE, f"INSERT INTO t (id) SELECT n FROM {series(1, 3000)}", source=engine)
    run.sync()
    run.source("DELETE FROM t WHERE id > 1000", "UPDATE t SET name = 'goes on' WHERE id = 1")
    assert "2000 of 3000 rows gone" in run.fails()
    assert run.target("SELECT count(*), count(name) FROM t") == [(3000, 1)]
    assert run.configure({"name": "t", "capture": "compare", "max_deletes": "100%"}).sync()["deleted"] == 2000
    run.assert_equal()


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
@pytest.mark.parametrize(
    ("value", "complaint"), [("1000", "several rows have (1000)"), ("NULL", "NULL in its key (code)")]
)
def test_a_bad_key_is_refused_until_it_is_mended(pipeline, engine, value, complaint):
    # 1000 is the last key of the first chunk, where its twin could slip through.
    rows = f"INSERT INTO t SELECT n, 0 FROM {series(1, 1500)}"
    twin = f"INSERT INTO t VALUES ({value}, 1)"
    run = pipeline("compare", "CREATE TABLE t (code int, bad int)", rows, twin, source=engine, key=["code"])
    assert complaint in run.fails()
    run.source("DELETE FROM t WHERE bad = 1")
    assert run.sync() == {"new": 1500}


def test_a_restart_causes_no_extra_scan(pipeline):
    run = pipeline("compare", TABLE, ROWS, "CREATE TABLE clock (id int PRIMARY KEY)")
    run.configure(
        {"name": "t", "capture": "compare", "every": "1h"},
        {"name": "clock", "capture": "compare", "every": "10ms"},
    )
    run.sync()
    run.source("DELETE FROM t")
    with run.daemon():
        for tick in range(3):
            run.source(f"INSERT INTO clock VALUES ({tick})")
            run.await_equal("clock")
    assert len(run.target.rows("t")) == 3


def test_new_rows_do_not_make_a_mass_delete_look_small(pipeline):
    run = pipeline("compare", TABLE, f"INSERT INTO t (id) SELECT n FROM {series(1, 3000)}")
    run.sync()
    run.source("DELETE FROM t", f"INSERT INTO t (id) SELECT n FROM {series(5001, 9000)}")
    for _ in range(2):
        assert "3000 of 3000 rows gone" in run.fails()


def test_a_locked_table_holds_up_no_other(pipeline, database):
    run = pipeline("compare", TABLE, ROWS, "CREATE TABLE u (id int PRIMARY KEY)", source="postgres")
    run.configure({"name": "*", "capture": "compare", "every": "50ms"}).sync()
    migration = database(run.source.url)
    migration("BEGIN", "LOCK t", "DELETE FROM t")
    with run.daemon():
        run.await_message("waits for a lock")
        run.source("INSERT INTO u VALUES (1)")
        run.await_equal("u")
        migration("COMMIT")
        run.await_equal()
