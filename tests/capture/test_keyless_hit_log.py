"""A table without a key that gets the same row over and over while it is scanned."""

import time
from types import SimpleNamespace

import pytest

from tests.harness import repeating, series
from tests.proxy import Proxy
from tools.mysql import FLAVOURS


class DistantLink(Proxy):
    """Each round trip takes 4 ms."""

    def forward(self, source, sink, silenced, is_from_client=False):
        def send_late(data):
            time.sleep(0.004)
            sink.sendall(data)

        late = SimpleNamespace(sendall=send_late, shutdown=sink.shutdown)
        super().forward(source, late if is_from_client else sink, silenced, is_from_client)


def test_the_first_scan_of_a_myisam_table_ends_with_the_right_count(pipeline, database):
    table = "CREATE TABLE t (n int, page text) ENGINE = MyISAM"
    rows = f"INSERT INTO t SELECT n, 'other' FROM {series(1, 2000)}"
    run = pipeline("binlog", table, rows, target="sqlite")
    run.configure(
        {"name": "t", "capture": "binlog", "where": "page <> 'robots'"}, source="scan_rows_per_second = 4000"
    )
    writer = database(run.source.url)
    with repeating(lambda _: writer("INSERT INTO t VALUES (0, 'home'), (0, 'robots')")) as done:
        run.sync()
    assert run.heal() == 0
    counts = run.target("SELECT page, count(*) FROM t GROUP BY 1 ORDER BY 1")
    assert counts == [("home", len(done)), ("other", 2000)]


@pytest.mark.parametrize("engine", FLAVOURS[-1:])
def test_a_snapshot_of_a_distant_server_falls_between_two_writes(pipeline, engine):
    run = pipeline("binlog", "CREATE TABLE t (page text)", source=engine, target="sqlite")
    with DistantLink(run.source.url) as link:
        run.file.write_text(run.file.read_text().replace(run.source.url, link.url))
        with repeating(lambda _: run.source("INSERT INTO t VALUES ('home')")) as done:
            run.sync()
        assert run.heal() == 0
    assert run.target.one("SELECT count(*) FROM t") == len(done)
