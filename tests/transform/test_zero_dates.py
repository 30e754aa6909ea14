"""MySQL's zero date under a transform."""

from datetime import date

TABLE = "CREATE TABLE t (day date PRIMARY KEY, seen datetime NOT NULL)"
ROWS = "INSERT INTO t VALUES (0, 0), ('2020-01-02', '2021-03-04')"


def test_expressions_read_no_date_and_text_keeps_it_for_a_key(pipeline):
    run = pipeline(
        "binlog",
        "SET sql_mode = ''",
        TABLE,
        ROWS,
        target="postgres",
        where="seen is null or seen > '2000-01-01'",
        derive={"last": "coalesce(seen::date, '1970-01-01')"},
        rules=[{"name": "past", "check": "seen < '2100-01-01'"}],
        types={"day": "text", "seen": "date"},
    )
    run.sync()
    run.source("INSERT INTO t VALUES ('2020-00-15', 0)")
    run.sync()
    assert run.target.rows("t") == [
        ("0000-00-00", None, date(1970, 1, 1)),
        ("2020-00-15", None, date(1970, 1, 1)),
        ("2020-01-02", date(2021, 3, 4), date(2021, 3, 4)),
    ]
    assert run.verify() == {"identical": 3}


def test_a_zero_date_in_a_key_is_refused_with_the_way_out(pipeline):
    said = pipeline("binlog", "SET sql_mode = ''", TABLE, ROWS, target="postgres").fails()
    assert 'column "day" (date) cannot hold a zero date' in said
    assert 'types = { COLUMN = "text" }' in said
