"""A command that the daemon serves ends with an error when the daemon reloads or stops."""

import subprocess

import pytest

from tests.harness import series
from tools.process import wait_until


@pytest.mark.parametrize("interruption", ["reload", "stop"])
@pytest.mark.parametrize("command", ["verify", "resync"])
def test_a_command_ends_with_an_error(pipeline, command, interruption):
    run = pipeline(
        "trigger",
        "CREATE TABLE t (id int PRIMARY KEY)",
        f"INSERT INTO t SELECT n FROM {series(1, 2000)}",
        source="postgres",
        target="sqlite",
    )
    run.sync()
    run.configure({"name": "t", "capture": "trigger"}, source="scan_rows_per_second = 10")
    reads = """SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid() AND query ~ 'COPY .*"t"'"""
    with run.daemon() as daemon:
        run.await_status("tables", state="running")
        with subprocess.Popen(
            run.command(command, "--table", "t"), stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                wait_until(lambda: run.source(reads), "the command to read the table")
                run.run("reload") if interruption == "reload" else daemon.terminate()
                said = process.communicate(timeout=20)[1]
            finally:
                process.kill()
    assert process.returncode == 1
    assert "reloaded or stopped before the command had ended" in said
