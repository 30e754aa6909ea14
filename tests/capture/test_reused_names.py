"""A column's name passes to another column while the log still holds rows of the first."""

import pytest

from tests import slots
from tests.capture.test_logged_versions import LARGE, afters
from tests.harness import Database
from tools.process import wait_until

SWAP = ("ALTER TABLE t DROP a", "ALTER TABLE t RENAME twin TO a")
OPTIONS = pytest.mark.parametrize("options", [{}, {"derive": {"d": "n * 2"}}], ids=["plain", "transformed"])


def loaded(pipeline, type_, value, **options):
    create = f"CREATE TABLE t (id int PRIMARY KEY, n int, a {type_})"
    tailrace = pipeline("wal", create, f"INSERT INTO t VALUES (1, 0, {value})", **options)
    tailrace.sync()
    tailrace.events()
    return tailrace


def read_only_the_catalog(tailrace):
    tailrace.log.write_text("")
    with slots.slot_in_use(tailrace.source), tailrace.daemon():
        tailrace.await_message(slots.COMPLAINT)


@OPTIONS
@pytest.mark.parametrize(
    "end", ["DELETE FROM t", f"UPDATE t SET twin = {LARGE.format(1)}"], ids=["gone", "other"]
)
def test_an_unchanged_toast_value_is_not_taken_from_a_later_twin(pipeline, options, end):
    tailrace = loaded(pipeline, "text", LARGE.format(0), **options)
    large = tailrace.source.one("SELECT a FROM t")
    tailrace.source("UPDATE t SET n = 1", "ALTER TABLE t ADD twin text", end, *SWAP)
    tailrace.sync()
    first = afters(tailrace)[0]
    assert (first["n"], first["a"]) == (1, large)


def test_rows_from_after_the_swap_are_of_the_new_column(pipeline):
    tailrace = loaded(pipeline, "text", "'old'", load="history")
    tailrace.source("UPDATE t SET n = 1", "ALTER TABLE t ADD twin text", *SWAP, "UPDATE t SET a = 'new'")
    tailrace.sync()
    versions = tailrace.target("SELECT n, a, a_dropped_1 FROM t ORDER BY _seq")
    assert versions == [(0, "old", "old"), (1, "old", "old"), (1, "new", None)]


def test_a_transaction_that_began_before_the_swap_and_wrote_after_it(pipeline):
    tailrace = loaded(pipeline, "text", "'old'")
    early = Database(tailrace.source.url)
    early("BEGIN", "SELECT pg_current_xact_id()")
    tailrace.source("ALTER TABLE t ADD twin text", *SWAP)
    early("UPDATE t SET a = 'first'", "COMMIT")
    early.connection.close()
    with tailrace.daemon():
        tailrace.await_message("capturing")
        tailrace.source("UPDATE t SET a = 'second'")
        wait_until(lambda: tailrace.target("SELECT a FROM t") == [("second",)], "the last value")
    assert tailrace.target("SELECT a_dropped_1 FROM t") != [("second",)]
    assert tailrace.verify() == {"identical": 1}


@OPTIONS
@pytest.mark.parametrize("is_seen", [False, True], ids=["unseen", "seen"])
@pytest.mark.parametrize(
    ("first", "second", "values"),
    [("int", "varchar(60)", ["0", "1", "2", "x"]), ("text", "bigint", ["0", "1", "2", "3"])],
    ids=["widened", "retyped"],
)
def test_a_column_that_is_retyped_and_then_swapped(pipeline, options, is_seen, first, second, values):
    tailrace = loaded(pipeline, first, 0, load="append", **options)
    tailrace.source(
        "UPDATE t SET n = 1, a = 1",
        f"ALTER TABLE t ALTER a TYPE {second} USING a::{second}",
        "UPDATE t SET n = 2, a = 2",
    )
    if is_seen:
        read_only_the_catalog(tailrace)
    tailrace.source(
        f"UPDATE t SET n = 3, a = '{values[-1]}'",
        "ALTER TABLE t ADD twin text",
        "UPDATE t SET n = 4, twin = a",
        *SWAP,
    )
    tailrace.sync()
    assert tailrace.target("SELECT a FROM t WHERE n < 4 ORDER BY _seq") == [(each,) for each in values]


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_a_paused_sink_makes_room_in_a_column_that_was_widened_and_dropped(pipeline, target):
    tailrace = loaded(pipeline, "int", 0, load="history", target=target)
    tailrace.run("pause", "--sink", "dst")
    tailrace.source("ALTER TABLE t ALTER a TYPE bigint", "UPDATE t SET a = 5000000000")
    tailrace.run("run", "--once", status=None)
    tailrace.source("ALTER TABLE t DROP a")
    tailrace.run("run", "--once", status=None)
    tailrace.run("resume")
    tailrace.sync()
    assert tailrace.target("SELECT a FROM t ORDER BY _seq") == [(0,), (5000000000,)]
