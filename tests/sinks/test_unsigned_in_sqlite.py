"""Unsigned 64-bit integers in a SQLite target."""

IDS = [9, 10, 100, 2**63 - 1, 2**63, 10**19, 2**64 - 1]
TABLE = "CREATE TABLE t (id bigint unsigned PRIMARY KEY, v int)"
ROWS = "INSERT INTO t VALUES " + ", ".join(f"({id}, 0)" for id in IDS)
CHANGES = f"UPDATE t SET v = 1 WHERE id IN (10, {2**63})", f"DELETE FROM t WHERE id IN (9, {10**19})"


def ids(run, clauses):
    return [int(id) for (id,) in run.target(f"SELECT id FROM t {clauses}")]


def test_they_are_exact_and_compare_as_numbers(pipeline):
    run = pipeline("binlog", TABLE, ROWS, target="sqlite")
    run.sync()
    assert ids(run, "ORDER BY id") == IDS
    assert ids(run, "WHERE id > 10 ORDER BY id") == IDS[2:]
    assert int(run.target.one("SELECT max(id) FROM t")) == 2**64 - 1
    run.source(*CHANGES)
    run.sync()
    assert ids(run, "WHERE v = 1 ORDER BY id") == [10, 2**63]
    assert run.verify() == {"identical": 5}


def test_a_text_column_stays_text(pipeline):
    run = pipeline("binlog", TABLE, ROWS, target="sqlite")
    run.target("CREATE TABLE t (id TEXT NOT NULL PRIMARY KEY, v INTEGER)")
    run.sync()
    run.source(*CHANGES)
    run.sync()
    assert run.target("SELECT id FROM t WHERE v = 1 ORDER BY id") == [("10",), (str(2**63),)]
    assert run.verify() == {"identical": 5}


def test_a_key_that_is_widened_to_one(pipeline):
    run = pipeline(
        "binlog", TABLE.replace("bigint", "int"), "INSERT INTO t VALUES (9, 0), (10, 0)", target="sqlite"
    )
    run.sync()
    run.source("ALTER TABLE t MODIFY id bigint unsigned", f"INSERT INTO t VALUES ({2**63}, 0), (100, 0)")
    run.source("UPDATE t SET v = 1")
    run.sync()
    assert ids(run, "ORDER BY id") == [9, 10, 100, 2**63]
    assert run.verify() == {"identical": 4}
