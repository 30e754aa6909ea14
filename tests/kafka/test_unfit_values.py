"""A loader replaces values as a direct load does."""

from tools.process import wait_until


def test_a_loader_replaces_and_counts(publisher, loader, database):
    run = publisher(
        "CREATE TABLE t (id int PRIMARY KEY, day date, v text)",
        "INSERT INTO t VALUES (1, '0000-00-00', 'a\\0b')",
        source="mariadb",
    )
    load = loader(database("postgres"), sink='unfit_values = "nearest"')
    run.sync()
    wait_until(load.sync, "the row")
    assert load.target.rows("t") == [(1, None, "ab")]
    assert load.status("sinks").items() >= {"zero_dates": 1, "unfit_values": 1}.items()
