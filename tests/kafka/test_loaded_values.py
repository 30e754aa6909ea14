"""A loader gives values the same treatment as a direct load."""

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


def test_arrays_of_enums_and_domains_stay_arrays(publisher, loader, database):
    run = publisher(
        "CREATE TYPE mood AS ENUM ('ok')",
        "CREATE DOMAIN score AS int",
        "CREATE TABLE t (id int PRIMARY KEY, moods mood[], scores score[])",
        "INSERT INTO t VALUES (1, '{ok}', '{1,2}')",
    )
    load = loader(database("postgres"))
    run.sync()
    wait_until(load.sync, "the row")
    assert load.target.rows("t") == [(1, ["ok"], [1, 2])]
