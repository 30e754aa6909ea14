"""What holds for every strategy on every engine."""

import pytest

from tests.harness import ENGINES, SERVERS, Tailrace, series
from tests.tracking import add_log, add_stamp, track
from tools.mysql import FLAVOURS

POLLING = ["trigger", "timestamp", "log_table", "compare", "reload"]
PAIRS = [
    ("wal", "postgres"),
    *(("binlog", flavour) for flavour in FLAVOURS),
    *((capture, engine) for capture in POLLING for engine in ENGINES),
]
TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text, secret text)"
INSERT = "INSERT INTO t (id, name, secret) VALUES "
ROWS = INSERT + "(1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x')"


class Captured(Tailrace):
    """One table under one strategy. Tests say what changed, and this knows how the strategy tells it."""

    def __init__(self, folder, source, target, capture):
        super().__init__(folder, source, target)
        self.capture, self.entry = capture, {}

    def start(self, create, *statements, name="t", key_types=None, **options):
        self.source(create)
        self.entry = track(self.source, self.capture, name, key_types)
        for statement in statements:
            self.source(statement)
        return self.with_options(**options)

    def with_options(self, exclude=(), **options):
        left_out = [*self.entry.get("exclude", []), *exclude]
        return self.configure(self.entry | options | ({"exclude": left_out} if left_out else {}))

    def load(self):
        self.sync()
        self.events()
        return self

    def kept_rows(self, table="t"):
        rows = self.source.rows(table)
        return [row[:-1] for row in rows] if self.capture == "timestamp" else rows

    def is_equal(self, table="t"):
        return self.target.rows(table) == self.kept_rows(table)

    def assert_equal(self, table="t"):
        assert self.target.rows(table) == self.kept_rows(table)

    def assert_sync(self, **expected):
        counts = self.sync()
        if self.capture == "reload":
            expected = {"new": len(self.source.rows("t"))}
        elif self.capture == "timestamp":  # It reads the last seconds again, and its sweep the rest.
            counts.pop("identical", None)
            expected.pop("identical", None)
        assert counts == {label: count for label, count in expected.items() if count}

    def assert_changes(self, *expected):
        changes = self.changes()
        if self.capture == "reload":
            assert changes[0] == ("reset", None, None)
            assert sorted(changes[1:]) == [("new", None, row) for row in self.kept_rows()]
        elif self.capture in ("compare", "timestamp"):  # A scan knows that a key is gone only at its end.
            assert changes == sorted(expected, key=lambda change: change[0] == "deleted")
        else:
            assert changes == list(expected)


def starter(pair, database, folder):
    capture, engine = pair

    def make(*statements, target="sqlite", **options):
        run = Captured(folder, database(engine), database(engine if target == "alike" else target), capture)
        return run.start(*statements, **options) if statements else run

    return make


@pytest.fixture(params=PAIRS, ids="-".join)
def each(request, database, tmp_path):
    return starter(request.param, database, tmp_path)


@pytest.fixture(params=[pair for pair in PAIRS if pair[0] != "reload"], ids="-".join)
def each_that_merges(request, database, tmp_path):
    return starter(request.param, database, tmp_path)


def test_four_labels_with_their_images(each):
    run = each(TABLE, ROWS, target="alike")
    run.assert_sync(new=3)
    assert {event["scan"] for event in run.events()} == {True}
    run.source(
        "UPDATE t SET name = 'a' WHERE id = 1",
        "UPDATE t SET name = NULL WHERE id = 2",
        INSERT + "(4, '', 'NULL')",
        "DELETE FROM t WHERE id = 3",
    )
    # MySQL logs no row that an update leaves as it was.
    run.assert_sync(identical=int(run.capture != "binlog"), changed=1, new=1, deleted=1)
    run.assert_changes(
        ("changed", (2, "b", "x"), (2, None, "x")),
        ("new", None, (4, "", "NULL")),
        ("deleted", (3, "c", "x"), None),
    )
    run.assert_equal()
    run.source(INSERT + "(3, 'c', 'x')")
    run.sync()
    events = [event for event in run.events() if event["key"] == {"id": 3}]
    assert [(each["label"], each["scan"]) for each in events] == [
        ("new", run.capture in ("compare", "reload"))
    ]


def test_a_changed_key_leaves_no_old_row(each):
    run = each(TABLE, ROWS).load()
    run.source("UPDATE t SET id = 9 WHERE id = 1")
    run.sync()
    run.assert_changes(("deleted", (1, "a", "x"), None), ("new", None, (9, "a", "x")))
    run.assert_equal()


def test_an_excluded_column_is_never_stored(each):
    run = each(TABLE, INSERT + "(1, 'kept-value', 'hidden-value')", exclude=["secret"])
    run.sync()
    run.source("UPDATE t SET secret = 'hidden-again'")
    run.assert_sync(identical=1)
    assert run.target.rows("t") == [(1, "kept-value")]
    stored = b"".join(file.read_bytes() for file in (run.folder / "state").rglob("*") if file.is_file())
    assert b"kept-value" in stored
    assert b"hidden-" not in stored


def test_only_compared_columns_make_a_change(each_that_merges):
    run = each_that_merges(TABLE, ROWS, compare=["name"]).load()
    run.source("UPDATE t SET secret = 'y'", "UPDATE t SET name = 'z' WHERE id = 1")
    run.sync()
    run.assert_changes(("changed", (1, "a", "x"), (1, "z", "y")))


def test_fingerprints_give_labels_without_before_images(each):
    run = each(TABLE, ROWS, remember="fingerprints").load()
    run.source("UPDATE t SET name = 'a' WHERE id < 3", "DELETE FROM t WHERE id = 3")
    run.assert_sync(identical=int(run.capture != "binlog"), changed=1, deleted=1)
    run.assert_changes(("changed", None, (2, "a", "x")), ("deleted", None, None))
    run.assert_equal()


def test_a_composite_text_key_over_many_chunks(each):
    run = each(
        "CREATE TABLE t (n int, word varchar(40), part int, PRIMARY KEY (part, word))",
        f"INSERT INTO t (n, word, part) SELECT n, replace('it''s é #', '#', cast(n AS char(4))), 3 - n % 7 "
        f"FROM {series(1, 2500)}",
        key_types={"part": "int", "word": "varchar(40)"},
        target="postgres",
    )
    run.assert_sync(new=2500)
    run.source("DELETE FROM t WHERE n % 10 = 0", "UPDATE t SET n = -n WHERE n % 10 = 1")
    run.assert_sync(identical=2000 * (run.capture == "compare"), changed=250, deleted=250)
    run.assert_equal()


def test_odd_names_stay_names(each):
    name = "O`r\"der'; DROP TABLE x; {0} -- é"
    run = each(target="postgres")
    quoted, select = run.source.quote(name), run.source.quote("select")
    create = f"CREATE TABLE {quoted} ({select} int PRIMARY KEY, {quoted} text)"
    run.start(create, name=name, key_types={"select": "int"}).load()
    run.source(f"INSERT INTO {quoted} ({select}, {quoted}) VALUES (1, 'x'');--')")
    run.sync()
    assert [event["after"] for event in run.events() if event["label"] != "reset"] == [
        {"select": 1, name: "x');--"}
    ]
    assert run.target.rows(run.target.quote(name)) == [(1, "x');--")]


def test_an_empty_table_gets_its_target(each):
    run = each(TABLE)
    assert run.sync() == {}
    assert run.target.rows("t") == []


def test_a_new_column_that_is_excluded_changes_no_target(each):
    run = each(TABLE, ROWS)
    run.sync()
    run.source(
        "ALTER TABLE t ADD extra int",
        "UPDATE t SET name = 'later' WHERE id = 1",
        "DELETE FROM t WHERE id = 2",
    )
    run.with_options(exclude=["extra"]).sync()
    assert run.target.rows("t") == [(1, "later", "x"), (3, "c", "x")]


def test_a_rename_that_was_undone_hides_no_change(each):
    run = each(TABLE, ROWS).load()
    run.source(
        "ALTER TABLE t RENAME COLUMN name TO title",
        "UPDATE t SET title = 'meanwhile' WHERE id = 1",
        "ALTER TABLE t RENAME COLUMN title TO name",
    )
    run.sync()
    run.assert_changes(("changed", (1, "a", "x"), (1, "meanwhile", "x")))
    run.assert_equal()


def test_a_dropped_column_stays_in_the_target(each):
    run = each(TABLE, ROWS)
    run.sync()
    run.source("ALTER TABLE t DROP COLUMN secret", "INSERT INTO t (id, name) VALUES (4, 'd')")
    run.sync()
    kept = None if run.capture == "reload" else "x"
    assert run.target.rows("t") == [(1, "a", kept), (2, "b", kept), (3, "c", kept), (4, "d", None)]


def test_a_table_that_is_made_again_is_compared(each):
    run = each(TABLE, ROWS).load()
    run.source("DROP TABLE t")
    run.start(TABLE, INSERT + "(1, 'a', 'x'), (5, 'e', 'x')")
    # Where the new table has the old one's schema, its log goes on, and names both rows after the scan.
    is_read_twice = run.capture == "log_table" and run.source.engine != "postgres"
    run.assert_sync(identical=3 if is_read_twice else 1, new=1, deleted=2)
    run.assert_equal()


def test_the_daemon_follows(each_that_merges):
    run = each_that_merges(TABLE, ROWS)
    if run.capture in POLLING:
        run.with_options(every="50ms")
    with run.daemon():
        run.await_equal()
        run.source("DELETE FROM t WHERE id = 2")
        run.await_equal()
        assert [label for label, _, _ in run.changes()] == ["new", "new", "new", "deleted"]


def strategies_of(engine):
    return [capture for capture, other in PAIRS if other == engine]


@pytest.mark.parametrize("engine", ENGINES)
def test_changing_the_strategy_emits_only_differences_and_cleans_up(pipeline, engine):
    run = pipeline("reload", TABLE, ROWS, source=engine, target="sqlite")
    own = {"timestamp": add_stamp(run.source, "t"), "log_table": add_log(run.source, "t", {"id": "int"})}

    def change_to(capture):
        run.configure({"name": "t", "capture": capture, "exclude": ["stamp"], **own.get(capture, {})}).sync()
        assert bool(run.source.own_objects()) == (capture in ("wal", "trigger"))

    change_to("reload")
    run.events()
    merging = [capture for capture in strategies_of(engine) if capture != "reload"]
    # The way back meets what each strategy has left in the state folder.
    for key, capture in enumerate(merging + merging[-2::-1], start=3):
        run.source(f"DELETE FROM t WHERE id = {key}", INSERT + f"({key + 1}, 'c', 'x')")
        change_to(capture)
        assert sorted(run.changes()) == [
            ("deleted", (key, "c", "x"), None),
            ("new", None, (key + 1, "c", "x")),
        ]
        assert run.target.rows("t") == [row[:-1] for row in run.source.rows("t")]
    change_to("reload")
    assert [label for label, _, _ in run.changes()] == ["reset", "new", "new", "new"]


@pytest.mark.parametrize("engine", ENGINES)
def test_strategies_mix_in_one_source_and_give_the_same_events(database, tmp_path, engine):
    run = Tailrace(tmp_path, database(engine), database("sqlite"))
    tables = {capture: f"by_{capture}" for capture in strategies_of(engine)}
    entries = []
    for capture, table in tables.items():
        run.source(f"CREATE TABLE {table} (id int PRIMARY KEY, name text)")
        entries.append(track(run.source, capture, table) | ({"every": "50ms"} if capture in POLLING else {}))
    run.configure(*entries).sync()
    steps = {
        "INSERT INTO {} (id, name) VALUES (1, 'a')": [(1, "a")],
        "UPDATE {} SET name = 'b'": [(1, "b")],
        "DELETE FROM {}": [],
    }
    with run.daemon():
        for statement, rows in steps.items():
            for table in tables.values():
                run.source(statement.format(table))
            for table in tables.values():
                run.await_rows(rows, table)
    events = run.events()
    del tables["reload"]
    for table in tables.values():
        own = [event for event in events if event["table"].endswith(table)]
        assert [(event["label"], event["key"], event["before"], event["after"]) for event in own] == [
            ("new", {"id": 1}, None, {"id": 1, "name": "a"}),
            ("changed", {"id": 1}, {"id": 1, "name": "a"}, {"id": 1, "name": "b"}),
            ("deleted", {"id": 1}, {"id": 1, "name": "b"}, None),
        ]


@pytest.mark.parametrize("engine", SERVERS)
@pytest.mark.parametrize("capture", ["trigger", "timestamp", "log_table"])
def test_a_locked_table_holds_up_the_polls_of_no_other(pipeline, database, capture, engine):
    run = pipeline(capture, TABLE, "CREATE TABLE u (id int PRIMARY KEY)", source=engine, target="sqlite")
    run.configure(*(track(run.source, capture, table) | {"every": "50ms"} for table in "tu")).sync()
    run.source(ROWS)
    migration = database(run.source.url)
    migration(*(["LOCK TABLES t WRITE"] if migration.is_mysql else ["BEGIN", "LOCK t"]))
    with run.daemon():
        run.source("INSERT INTO u (id) VALUES (1)")
        run.await_rows([(1,)], "u", seconds=30)  # After a minute, MySQL would give up waiting.
        migration("UNLOCK TABLES" if migration.is_mysql else "COMMIT")
        run.await_rows([(1, "a", "x"), (2, "b", "x"), (3, "c", "x")])
