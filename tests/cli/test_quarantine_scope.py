"""`quarantine` acts on what it names, and says why a row stays."""

from tests.harness import Tailrace


def test_a_seq_drops_no_event_of_another_source_and_a_retry_names_the_pause(database, tmp_path):
    one, two, target = (database("sqlite") for _ in range(3))
    for source in (one, two):
        source("CREATE TABLE t (id integer PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, -1)")
    for table in ("src_t", "two_t"):
        target(f"CREATE TABLE {table} (id integer PRIMARY KEY, n int CHECK (n > 0))")
    run = Tailrace(tmp_path, one, target).configure(
        {"source": "*", "name": "t", "capture": "compare"},
        sink='target = "{source}_{table}"\non_error = "quarantine"',
        more=f'[sources.two]\nurl = "{two.url}"',
    )
    run.sync()
    assert "name one with --source" in run.run("quarantine", "drop", "--seq", 1, status=2).stderr
    assert "2 row(s) are in quarantine" in run.run("quarantine").stderr
    run.run("quarantine", "drop", "--seq", 1, "--source", "two")
    assert "1 row(s) are in quarantine" in run.run("quarantine", "--source", "src").stderr

    assert "is paused" not in run.run("quarantine", "retry", status=1).stderr
    run.run("pause", "--table", "t")
    assert "table t is paused" in run.run("quarantine", "retry", status=1).stderr
