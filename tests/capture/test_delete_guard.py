"""Every delete that the source has not stated passes max_deletes."""

import pytest

from tests.harness import series

ROWS = 2000
FILLED = (
    "CREATE TABLE t (id int PRIMARY KEY, v text)",
    f"INSERT INTO t SELECT n, 'open' FROM {series(1, ROWS)}",
)


def count(tailrace):
    return tailrace.target.one("SELECT count(*) FROM t")


def loaded(pipeline, capture, *statements, **options):
    tailrace = pipeline(capture, *(statements or FILLED), target="sqlite", **options)
    tailrace.sync()
    return tailrace


def assert_held(tailrace):
    for _ in range(2):
        assert "max_deletes" in tailrace.fails()
        assert count(tailrace) == ROWS


def release(tailrace):
    tailrace.run("resync", "--table", "t", "--allow-deletes")
    return count(tailrace)


@pytest.mark.parametrize("command", ["verify --repair", "resync --all"])
def test_a_fill_from_the_source(pipeline, command):
    tailrace = loaded(pipeline, "compare", remember="fingerprints")
    tailrace.source("DELETE FROM t")
    assert tailrace.run(*command.split(), status=None).returncode != 0
    assert_held(tailrace)
    assert release(tailrace) == 0


def test_a_repair_of_a_target_with_many_other_rows(pipeline):
    tailrace = loaded(pipeline, "compare", FILLED[0], "INSERT INTO t VALUES (1, 'open')")
    tailrace.target(f"INSERT INTO t SELECT n, 'theirs' FROM {series(2, ROWS)}")
    assert "max_deletes" in tailrace.run("verify", "--repair", status=None).stderr
    assert count(tailrace) == ROWS
    assert release(tailrace) == 1


@pytest.mark.parametrize("capture", ["wal", "trigger"])
def test_a_table_that_is_made_again_with_another_key(pipeline, capture):
    tailrace = loaded(pipeline, capture)
    tailrace.events()
    tailrace.source("DROP TABLE t", "CREATE TABLE t (id int, v text, PRIMARY KEY (id, v))")
    assert_held(tailrace)
    assert tailrace.events() == []
    assert release(tailrace) == 0


def test_a_new_key_for_the_same_rows_needs_no_person(pipeline):
    tailrace = loaded(pipeline, "wal")
    tailrace.source("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v)")
    assert tailrace.sync() == {"new": ROWS}
    tailrace.assert_equal()


@pytest.mark.parametrize("capture", ["binlog", "trigger"])
def test_another_cascade_releases_nothing(pipeline, capture):
    tailrace = loaded(
        pipeline,
        capture,
        "CREATE TABLE p (id int PRIMARY KEY)",
        "INSERT INTO p VALUES (1), (2)",
        "CREATE TABLE t (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)",
        f"INSERT INTO t SELECT seq, 1 FROM seq_1_to_{ROWS}",
        source="mariadb",
    )
    tailrace.source("DELETE FROM p WHERE id = 1")
    assert_held(tailrace)
    tailrace.source("DELETE FROM p WHERE id = 2")
    assert_held(tailrace)
    assert release(tailrace) == 0


@pytest.mark.parametrize(
    "mistake",
    [
        {"where": "v = 'Open'"},
        {"derive": {"v": "cast(v as int)"}, "on_bad_value": "quarantine"},
        {"derive": {"v": "cast(cast(v as int) as text)"}, "on_bad_value": "quarantine"},
        {"rules": [{"name": "r", "check": "id < 0", "on_fail": "quarantine"}], "remember": "fingerprints"},
        {"derive": {"k": "length(v)"}, "target_key": ["k"]},
    ],
    ids=["where", "other_type", "same_type", "fingerprints", "one_key_for_all"],
)
def test_a_mistaken_transform_also_with_a_backlog(pipeline, mistake):
    remember = mistake.get("remember", "rows")
    tailrace = loaded(pipeline, "wal", remember=remember)
    tailrace.source("UPDATE t SET v = 'paid'")
    tailrace.configure({"name": "t", "capture": "wal", **mistake})
    assert_held(tailrace)
    tailrace.configure({"name": "t", "capture": "wal", "remember": remember}).sync()
    assert tailrace.target("SELECT id, v FROM t ORDER BY id") == tailrace.source(
        "SELECT * FROM t ORDER BY id"
    )


def test_a_computed_key_that_comes_to_be_the_same_for_all(pipeline):
    tailrace = loaded(pipeline, "compare", derive={"k": "id + 0"}, target_key=["k"])
    tailrace.configure(
        {"name": "t", "capture": "compare", "derive": {"k": "id * 0 + 1"}, "target_key": ["k"]}
    )
    assert_held(tailrace)


def test_a_mistaken_filter_in_a_reload(pipeline):
    tailrace = loaded(pipeline, "reload")
    tailrace.configure({"name": "t", "capture": "reload", "where": "v = 'Open'"})
    assert_held(tailrace)
    assert release(tailrace) == 0


@pytest.mark.parametrize("capture", ["wal", "compare", "reload"])
def test_another_database_gets_no_floor(pipeline, database, capture):
    tailrace = loaded(
        pipeline, capture, FILLED[0], "INSERT INTO t VALUES (1, 'a'), (2, 'b')", source="postgres"
    )
    tailrace.source = database("postgres")
    tailrace.source(FILLED[0])
    tailrace.configure({"name": "t", "capture": capture})
    assert "max_deletes" in tailrace.fails()
    assert count(tailrace) == 2
    assert release(tailrace) == 0
    tailrace.source("INSERT INTO t VALUES (3, 'c')")
    tailrace.sync()
    tailrace.source("DELETE FROM t")
    tailrace.sync()
    assert count(tailrace) == 0


def test_a_release_ends_with_its_command(pipeline):
    tailrace = loaded(pipeline, "compare")
    tailrace.source("ALTER TABLE t RENAME TO away")
    tailrace.run("resync", "--all", "--allow-deletes", status=2)
    tailrace.source(FILLED[0])
    assert_held(tailrace)


def partitioned(engine):
    if engine == "postgres":
        return [
            "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)",
            f"CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO ({ROWS})",
            "CREATE TABLE new PARTITION OF t DEFAULT",
            FILLED[1],
        ], "DROP TABLE old"
    ranges = f"PARTITION old VALUES LESS THAN ({ROWS}), PARTITION new VALUES LESS THAN MAXVALUE"
    return [
        f"{FILLED[0]} PARTITION BY RANGE (id) ({ranges})",
        f"INSERT INTO t SELECT seq, 'open' FROM seq_1_to_{ROWS}",
    ], "ALTER TABLE t DROP PARTITION old"


@pytest.mark.parametrize(
    ("engine", "capture"),
    [("postgres", "wal"), ("postgres", "compare"), ("mariadb", "binlog"), ("mariadb", "compare")],
)
def test_a_dropped_partition_counts_as_stated(pipeline, engine, capture):
    statements, drop = partitioned(engine)
    tailrace = loaded(pipeline, capture, *statements, source=engine)
    tailrace.source(drop)
    assert tailrace.sync()["deleted"] == ROWS - 1
    tailrace.assert_equal()


def test_a_dropped_partition_does_not_excuse_a_mistaken_filter(pipeline):
    statements, _ = partitioned("postgres")
    tailrace = loaded(pipeline, "wal", *statements)
    tailrace.source("DROP TABLE new")
    tailrace.configure({"name": "t", "capture": "wal", "where": "v = 'Open'"})
    assert_held(tailrace)
