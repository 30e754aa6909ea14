"""A schedule in the daemon, which takes waiting for the next minute."""

import datetime
import zoneinfo

TABLE = "CREATE TABLE t (id int PRIMARY KEY)"
ROWS = "INSERT INTO t VALUES (1), (2)"


def test_a_schedule_runs_by_the_clocks_of_its_zone(pipeline):
    run = pipeline("compare", TABLE, ROWS, "CREATE TABLE u AS SELECT * FROM t", name="*", key="id")
    run.sync()
    run.source("DELETE FROM t", "DELETE FROM u")
    # The zone is 5:45 ahead of UTC.
    now = datetime.datetime.now(zoneinfo.ZoneInfo("Asia/Kathmandu"))
    entry = {"capture": "compare", "key": "id", "schedule": f"* {now.hour},{(now.hour + 1) % 24} * * *"}
    run.configure(
        entry | {"name": "t", "timezone": "Asia/Kathmandu"}, entry | {"name": "u", "timezone": "UTC"}
    )
    with run.daemon():
        run.await_rows([], seconds=90)
    assert len(run.target.rows("u")) == 2
