"""A flow's writes are checked and cascade as any client's do, in an order that the keys allow."""

import pytest

from tests.flows.flow import rows, step
from tests.harness import ENGINES, series
from tests.jobs.job import Job, entry
from tests.limits import SLACK
from tools.process import measure_command

LABELLED = "id int; up int; _label text"


@pytest.fixture(params=ENGINES)
def db(request, flow, database):
    return flow.connect(database(request.param))


def table(name, parent, rule=""):
    key = f"FOREIGN KEY (up) REFERENCES {parent} (id) {rule}"
    return f"CREATE TABLE {name} (id int PRIMARY KEY, up int, {key})"


def family(db, rule=""):
    db(
        "CREATE TABLE p (id int PRIMARY KEY, up int UNIQUE)",
        table("c", "p", rule),
        "INSERT INTO p VALUES (1, NULL), (2, NULL)",
        "INSERT INTO c VALUES (10, 1), (20, 2)",
    )


def branch(kind, name, *values, fields="id int; up int", **options):
    """A step that writes to the table, with rows of its own."""
    key = {} if kind == "insert" else {"key": "id"}
    given = rows(fields, *values, name=f"{kind}_{name}_rows")
    return [given, step(kind, name=f"{kind}_{name}", table=name, **key, **options)]


def test_deletes_cascade_and_an_upsert_does_not(flow, db):
    family(db, "ON DELETE CASCADE")
    flow.run(*branch("upsert", "p", (1, 7), (2, 8), (3, 9)))
    assert db.rows("c") == [(10, 1), (20, 2)]
    flow.run(*branch("delete", "p", (1, None)))
    assert db.rows("c") == [(20, 2)]
    flow.run(*branch("insert", "p", (2, None), clear=True))
    assert (db.rows("p"), db.rows("c")) == ([(2, None)], [])


def test_each_way_of_writing_is_checked_and_the_row_is_isolated(flow, db):
    family(db)
    each = step("sql", "rows", name="sql_c", sql="INSERT INTO c VALUES (?, ?)")
    for given, write in [
        branch("insert", "c", (11, 1), (12, 9), (13, 2)),
        branch("upsert", "c", (11, 2), (12, 9)),
        branch("update", "c", (13, 1), (10, 9)),
        branch("apply", "c", (14, 1, "new"), (15, 9, "new"), fields=LABELLED),
        branch("delete", "p", (5, 5), (1, 9)),
        (rows("id int; up int", (16, 2), (17, 9), (18, 2)), each),
    ]:
        before = db.rows("c")
        said = flow.fails(given, write)
        assert "row 2: " in said
        assert "foreign key" in said.lower()
        assert db.rows("c") == before
        assert flow.run(given, write, step("select", write["name"] + ".errors", fields="up")) == [(9,)]
    assert db.rows("c") == [(10, 1), (11, 2), (13, 1), (14, 1), (16, 2), (18, 2), (20, 2)]
    assert "table p cannot be emptied" in flow.fails(*branch("insert", "p", clear=True))
    orphans = step("query", sql="SELECT id + 100 AS id, id AS up FROM c")
    assert "foreign key" in flow.fails(orphans, step("insert", table="c")).lower()


@pytest.mark.parametrize("rule", ["", "ON DELETE CASCADE"])
def test_branches_write_parents_first_and_delete_them_last(flow, db, rule):
    family(db, rule)
    parents = [
        step("generate", count=3000),
        step("derive", derive={"id": "n"}),
        step("insert", table="p", fields="id", clear=True, commit_every=1000),
    ]
    flow.run(*branch("insert", "c", (1, 3000), (2, 1), clear=True, commit_every=1), *parents)
    assert db.rows("c") == [(1, 3000), (2, 1)]
    assert db.one("SELECT count(*) FROM p") == 3000
    flow.run(*branch("delete", "p", (3000, None)), *branch("delete", "c", (1, None)))
    assert db.rows("c") == [(2, 1)]
    flow.run(
        *branch("delete", "c", (2, None)),
        *branch("delete", "p", (1, None)),
        *branch("insert", "c", (3, 1)),
        *branch("insert", "p", (1, 5)),
    )
    assert db.rows("c") == [(3, 1)]


def test_sql_steps_in_branches_run_in_the_order_of_the_file(flow, db):
    family(db)
    flow.run(
        step("generate", count=300),
        step("sql", "generate", sql="INSERT INTO p (id) VALUES (? + 2)"),
        *branch("insert", "c", (30, 302)),
    )
    assert db.rows("c") == [(10, 1), (20, 2), (30, 302)]


def test_a_step_that_feeds_its_parents_step_does_not_wait_for_it(flow, db):
    family(db)
    flow.run(*branch("insert", "c", (30, 1)), step("insert", table="p"))
    assert (db.rows("p")[-1], db.rows("c")[-1]) == ((30, 1), (30, 1))


@pytest.mark.parametrize("rule", ["", "ON DELETE CASCADE"])
def test_a_child_moves_before_its_old_parent_is_deleted(flow, db, rule):
    family(db, rule)
    db(table("g", "c", rule), "INSERT INTO g VALUES (100, 10)")
    flow.run(
        *branch("apply", "p", (1, None, "deleted"), (2, None, "deleted"), (3, 5, "new"), fields=LABELLED),
        *branch("apply", "c", (10, 3, "changed"), (20, 2, "deleted"), fields=LABELLED),
    )
    assert [db.rows(name) for name in "pcg"] == [[(3, 5)], [(10, 3)], [(100, 10)]]
    db("INSERT INTO p VALUES (4, 6), (7, 7)")
    takes_over = [(4, 6, "deleted"), (5, 6, "new"), (7, 7, "deleted"), (7, 8, "new")]
    flow.run(*branch("apply", "p", *takes_over, fields=LABELLED), *branch("insert", "c", (50, 5)))
    assert db.rows("p") == [(3, 5), (5, 6), (7, 8)]


def test_a_table_that_refers_to_itself_takes_rows_in_any_order(flow, db):
    db(table("t", "t"))
    tree = [(1, 2), (2, 4), (3, 1), (4, None)]
    for kind, options in [("upsert", {}), ("insert", {"clear": True})]:
        write = branch(kind, "t", *tree, (5, 99), **options)
        assert flow.run(*write, step("select", f"{kind}_t.errors", fields="id")) == [(5,)]
        assert db.rows("t") == tree
    flow.run(*branch("delete", "t", *tree[:3]))
    assert db.rows("t") == [(4, None)]


def test_a_cascade_within_a_table_spares_rows_that_move(flow, db):
    db(table("t", "t", "ON DELETE CASCADE"), "INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, 1)")
    flow.run(
        *branch("apply", "t", (1, None, "deleted"), (2, 5, "changed"), (5, None, "new"), fields=LABELLED)
    )
    assert db.rows("t") == [(2, 5), (3, 2), (5, None)]
    again = [(2, None, "changed"), (5, None, "deleted"), (5, 3, "new")]
    flow.run(*branch("apply", "t", *again, fields=LABELLED))
    assert db.rows("t") == [(2, None), (3, 2), (5, 3)]


def test_the_deletes_that_wait_do_not_fill_the_memory(flow, database):
    db = flow.connect(database("postgres"))
    db(table("t", "t"), "CREATE INDEX ON t (up)", f"INSERT INTO t SELECT n FROM {series(0, 3000)}")
    wide = f"SELECT n AS id, repeat('x', 100000) AS note, 'deleted' AS _label FROM {series(1, 3000)}"
    flow.write(step("query", sql=wide), step("apply", table="t", key="id", fields="id"))
    assert measure_command(flow.command("run"), flow.folder / "log").peak_megabytes < 200 * SLACK
    assert db.rows("t") == [(0, None)]


def test_apply_may_opt_out_for_itself_alone(flow, db):
    family(db, "ON DELETE CASCADE")
    loose = {"fields": LABELLED, "foreign_keys": "ignore"}
    flow.run(
        *branch("apply", "p", (1, None, "deleted"), **loose),
        *branch("apply", "c", (30, 9, "new"), **loose),
        *branch("delete", "p", (2, None)),
    )
    assert db.rows("c") == [(10, 1), (30, 9)]


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_a_deferred_key_fails_before_any_database_commits(flow, database, engine):
    db, other = flow.connect(database(engine)), flow.connect(database("sqlite"), "other")
    family(db, "DEFERRABLE INITIALLY DEFERRED")
    family(other)
    child = branch("insert", "c", (30, 3), connection="db")
    said = flow.fails(*child, step("insert", table="p", connection="other"))
    assert 'connection "db": a deferred constraint fails' in said
    assert '"c"' in said
    assert (len(db.rows("c")), len(other.rows("p"))) == (2, 2)
    flow.run(
        *child, step("select", fields="up", rename={"up": "id"}), step("insert", table="p", connection="db")
    )
    assert db.rows("c")[-1] == (30, 3)


def test_triggers_fire_also_for_a_role_that_is_a_replica(flow, database):
    db = flow.connect(database("postgres"))
    family(db)
    db(
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.up = 2; RETURN new; END'",
        "CREATE TRIGGER f BEFORE INSERT ON c FOR EACH ROW EXECUTE FUNCTION f()",
    )
    flow.run(*branch("insert", "c", (30, 1)))
    db(f'ALTER DATABASE "{db.one("SELECT current_database()")}" SET session_replication_role = replica')
    flow.run(*branch("insert", "c", (40, 1)))
    assert db.rows("c")[2:] == [(30, 2), (40, 2)]


def test_the_sql_of_a_job_is_checked_and_cascades(db, tmp_path):
    job = Job(tmp_path)
    family(job.connect(db), "ON DELETE CASCADE")
    job.run(entry("sql", sql="DELETE FROM p WHERE id = 1"))
    job.run(entry("sql", sql="INSERT INTO c VALUES (30, 9)"), status=1)
    assert db.rows("c") == [(20, 2)]


def test_sqlite_can_rebuild_a_parent_without_a_cascade(flow, database):
    db = flow.connect(database("sqlite"))
    family(db, "ON DELETE CASCADE")
    rebuild = """PRAGMA foreign_keys = OFF; CREATE TABLE n (id int PRIMARY KEY);
        INSERT INTO n SELECT id FROM p; DROP TABLE p; ALTER TABLE n RENAME TO p"""
    flow.write(step("sql", sql=rebuild), step("sql", sql="DELETE FROM p WHERE id = 1")).call("run")
    assert db.rows("c") == [(20, 2)]
