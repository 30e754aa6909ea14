"""How targets follow the columns and keys of their sources."""

import pytest

from tests.harness import ENGINES

TABLE = "CREATE TABLE t (id int PRIMARY KEY, a varchar(3), n int NOT NULL)"
ROWS = "INSERT INTO t VALUES (1, 'one', 10), (2, 'two', 20)"


@pytest.fixture(params=ENGINES)
def loaded(request, pipeline):
    tailrace = pipeline("wal", TABLE, ROWS, target=request.param)
    tailrace.sync()
    return tailrace


def test_added_renamed_and_widened_columns_follow_while_the_daemon_runs(loaded):
    with loaded.daemon():
        loaded.source(
            "INSERT INTO t VALUES (3, 'pre', 30)",
            "ALTER TABLE t ADD tier int DEFAULT 7",
            "ALTER TABLE t RENAME a TO b",
            "ALTER TABLE t ALTER b TYPE varchar(20), ALTER n TYPE bigint",
            "INSERT INTO t VALUES (4, 'rather longer', 5000000000, 8)",
        )
        loaded.await_equal()
    assert loaded.target.columns("t") == ["id", "b", "n", "tier"]


def test_a_dropped_column_keeps_its_values_also_when_its_name_is_used_again(loaded):
    loaded.source("ALTER TABLE t DROP n", "INSERT INTO t VALUES (3, 'new')")
    loaded.sync()
    assert loaded.target.rows("t") == [(1, "one", 10), (2, "two", 20), (3, "new", None)]
    loaded.source("ALTER TABLE t ADD n text DEFAULT 'again'")
    loaded.sync()
    assert loaded.target.records("t")[0] == {"id": 1, "a": "one", "n_dropped_1": 10, "n": "again"}
    assert loaded.verify() == {"identical": 3}


def test_a_narrowed_column_stays_wide_and_another_type_replaces_it(loaded):
    loaded.source("ALTER TABLE t ALTER a TYPE varchar(1) USING left(a, 1)")
    loaded.sync()
    loaded.run("replay", "--sink", "dst", "--from", 0, "--wait")
    loaded.assert_equal()
    loaded.source("ALTER TABLE t ALTER a TYPE int USING ascii(a)")
    loaded.sync()
    assert loaded.target.records("t")[0] == {"id": 1, "a": 111, "n": 10}


def test_a_replay_across_a_rename_writes_the_renamed_column(loaded):
    loaded.source("ALTER TABLE t RENAME a TO b", "ALTER TABLE t RENAME n TO a")
    loaded.sync()
    loaded.target("UPDATE t SET b = 'bad', a = 0")
    loaded.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert loaded.target.records("t") == loaded.source.records("t")


def test_changed_columns_and_key_take_effect(loaded):
    loaded.configure({"name": "t", "capture": "compare", "key": ["n"], "exclude": ["a"]})
    loaded.source("ALTER TABLE t DROP CONSTRAINT t_pkey", "ALTER TABLE t REPLICA IDENTITY FULL")
    loaded.source("INSERT INTO t VALUES (1, 'dup', 30)", "DELETE FROM t WHERE n = 20")
    loaded.sync()
    assert loaded.target.rows("t") == [(1, None, 10), (1, None, 30)]
    loaded.source("UPDATE t SET id = 5 WHERE n = 10")
    assert loaded.sync() == {"identical": 1, "changed": 1}
    assert loaded.target.rows("t") == [(1, None, 30), (5, None, 10)]


def test_a_key_on_a_new_column_refills_a_target_that_holds_nothing_else(loaded):
    loaded.source("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD code serial PRIMARY KEY")
    loaded.sync()
    loaded.assert_equal()


def test_a_key_that_would_cost_data_stops_only_its_table(loaded):
    loaded.source("CREATE TABLE u (id int PRIMARY KEY)")
    loaded.configure({"name": "*", "capture": "wal"})
    loaded.target("ALTER TABLE t ADD mine int", "UPDATE t SET mine = 1")
    loaded.source(
        "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD code bigint GENERATED ALWAYS AS IDENTITY, "
        "ADD part text DEFAULT 'x', ADD PRIMARY KEY (code, part)",
        "INSERT INTO u VALUES (1)",
    )
    assert "the key is now (code, part), and target" in loaded.fails()
    assert loaded.target.rows("t") == [(1, "one", 10, 1), (2, "two", 20, 1)]
    loaded.assert_equal("u")
    loaded.target("DROP TABLE t")
    loaded.sync()
    loaded.assert_equal()


def test_a_column_that_was_dropped_in_the_target_comes_back_with_its_values(loaded):
    loaded.target("ALTER TABLE t DROP COLUMN n")
    loaded.sync()
    loaded.assert_equal()


@pytest.mark.parametrize("target", ENGINES)
def test_a_target_of_the_users_own_keeps_its_extras_and_lets_a_dropped_column_be_null(pipeline, target):
    tailrace = pipeline("wal", TABLE, ROWS, target=target)
    tailrace.target(
        "CREATE TABLE t (note varchar(9) DEFAULT 'mine', n int NOT NULL CHECK (n > 0), a varchar(9), "
        "id int PRIMARY KEY)",
        "CREATE INDEX by_a ON t (a)",
    )
    tailrace.sync()
    tailrace.target("UPDATE t SET note = 'edited' WHERE id = 1")
    tailrace.source(
        "ALTER TABLE t DROP n", "UPDATE t SET a = 'uno' WHERE id = 1", "INSERT INTO t VALUES (3, 'new')"
    )
    tailrace.sync()
    assert tailrace.target.rows("t") == [
        ("edited", 10, "uno", 1),
        ("mine", 20, "two", 2),
        ("mine", None, "new", 3),
    ]
    tailrace.target("DROP INDEX by_a" + (" ON t" if tailrace.target.is_mysql else ""))

    tailrace.source("ALTER TABLE t RENAME a TO note")
    assert 'column "a" is now called "note", but target' in tailrace.fails()
    tailrace.target("ALTER TABLE t RENAME COLUMN note TO remark")
    tailrace.sync()
    assert tailrace.target.columns("t") == ["remark", "n", "note", "id"]


def test_check_tells_of_a_change_and_alters_nothing(loaded):
    loaded.source("ALTER TABLE t RENAME a TO b", "ALTER TABLE t ADD c int")
    assert 'column "a" is now "b", column "c" is new' in loaded.run("check").stderr
    assert loaded.target.columns("t") == ["id", "a", "n"]


def test_a_column_that_the_target_had_first_takes_the_values_of_the_source(pipeline):
    tailrace = pipeline("trigger", "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    tailrace.sync()
    tailrace.target("ALTER TABLE t ADD note text DEFAULT 'mine'")
    tailrace.source("ALTER TABLE t ADD note text", "UPDATE t SET note = 'theirs' WHERE id = 1")
    tailrace.sync()
    assert tailrace.target.rows("t") == [(1, "theirs"), (2, None)]
