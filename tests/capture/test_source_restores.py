"""A source that goes back to a copy of its disk, and restarts that only look like it."""

import shutil
import subprocess

import pytest

from tests.harness import Tailrace, series
from tests.tracking import add_stamp, track
from tools.mysql import Server
from tools.postgres import Cluster

SET_UP = (
    "CREATE TABLE t (id int PRIMARY KEY, v int)",
    "INSERT INTO t (id, v) VALUES (1, 0), (2, 0)",
    "CREATE TABLE other (n int)",
)


class Sources:
    """One pipeline for each strategy, each with a database of its own in one server."""

    def __init__(self, server, database, folder, captures):
        self.server, self.database, self.runs = server, database, {}
        for capture in captures:
            (folder / capture).mkdir()
            run = Tailrace(folder / capture, database(server.create_database()), database("sqlite"))
            run.source(*SET_UP)
            if capture == "timestamp":
                entry = {"name": "t", "capture": capture, "overlap": "0s", **add_stamp(run.source, "t")}
            else:
                entry = track(run.source, capture)
            self.runs[capture] = run.configure(entry)

    def write(self, *statements):
        for run in self.runs.values():
            run.source(*statements)

    def heal(self):
        """The strategies that found a gap. All must end equal."""
        healed = {capture for capture, run in self.runs.items() if run.heal()}
        for capture, run in self.runs.items():
            assert run.target.rows("t") == run.source("SELECT id, v FROM t ORDER BY id"), capture
        return healed

    def restart(self, meanwhile=None):
        if isinstance(self.server, Server):
            self.write("FLUSH ENGINE LOGS")
        self.server.crash()
        if meanwhile:
            meanwhile()
        self.server.start()
        for run in self.runs.values():
            run.source = self.database(run.source.url)

    def take_snapshot(self):
        self.restart(lambda: subprocess.run(["cp", "-a", "data", "copy"], cwd=self.server.folder, check=True))

    def restore(self):
        def put_back():
            shutil.rmtree(self.server.folder / "data")
            (self.server.folder / "copy").rename(self.server.folder / "data")

        self.restart(put_back)


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_a_restored_source_is_healed_and_a_crash_raises_no_alarm(database, tmp_path, engine):
    captures = ["wal" if engine == "postgres" else "binlog", "trigger", "timestamp", "log_table"]
    with Cluster() if engine == "postgres" else Server(engine) as server:
        sources = Sources(server, database, tmp_path, captures)
        sources.heal()
        sources.write("UPDATE t SET v = 1 WHERE id = 1")
        sources.heal()
        sources.take_snapshot()
        assert sources.heal() == set()

        sources.write("UPDATE t SET v = 2 WHERE id = 2", "INSERT INTO t (id, v) VALUES (3, 2)")
        assert sources.heal() == set()
        sources.restore()
        sources.write(
            *["UPDATE t SET v = v + 1 WHERE id = 1"] * 9, f"INSERT INTO other SELECT n FROM {series(1, 900)}"
        )
        assert sources.heal() == set(captures)


def test_a_restore_is_noticed_although_only_other_tables_were_written_since_the_snapshot(database, tmp_path):
    with Cluster() as server:
        sources = Sources(server, database, tmp_path, ["wal"])
        sources.heal()
        sources.take_snapshot()
        sources.write(f"INSERT INTO other SELECT n FROM {series(1, 3000)}")
        assert sources.heal() == set()
        sources.restore()
        sources.write("UPDATE t SET v = 1", f"INSERT INTO other SELECT n FROM {series(1, 9000)}")
        assert sources.heal() == {"wal"}
