"""Status, lag, metrics, health and logs."""

import json
import os
import re
import socket
import subprocess

import pytest

from tests.harness import ROOT, get, series
from tests.proxy import Proxy
from tools.process import free_port, wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int)"
ROWS = "INSERT INTO t VALUES (1, 0), (2, 0)"


def is_healthy(run, max_lag):
    return run.run("status", "--max-lag", max_lag, status=None).returncode == 0


def test_status_without_a_daemon_needs_no_password(pipeline):
    run = pipeline("wal", TABLE, ROWS)
    assert "has not run" in run.run("status").stdout
    run.sync()
    run.source("UPDATE t SET n = 1 WHERE id = 1", "DELETE FROM t WHERE id = 2")
    run.sync()
    run.file.write_text(run.file.read_text().replace("admin@", "admin:${NOT_SET}@"))
    counts = {"changed": 1, "new": 2, "deleted": 1, "state": "stopped", "last_error": None}
    assert (
        run.status("tables").items() >= (counts | {"table": "public.t", "capture": "wal", "rows": 1}).items()
    )
    assert run.status("sinks").items() >= (counts | {"seq": 4, "waiting": 0}).items()
    assert run.status("sources")["disk_bytes"] > run.status("sources")["stream_bytes"] > 0
    assert re.search(r"src +public.t +wal +stopped +[\d.]+s +\d +1 +2 +1\n", run.run("status").stdout)
    assert "not running" in run.run("status", "--max-lag", "1h", status=1).stderr
    assert "--max-lag" in run.run("status", "--max-lag", "soon", status=2).stderr
    run.run("status", "--table", "nope", status=2)


@pytest.mark.parametrize("capture", ["wal", "binlog"])
def test_an_idle_source_has_no_lag_and_a_silent_one_has(pipeline, capture):
    run = pipeline(capture, TABLE, ROWS, target="sqlite")
    run.sync()
    with Proxy(run.source.url) as proxy:
        run.source.url = proxy.url
        run.configure({"name": "t", "capture": capture})
        wait_until(lambda: run.status("tables")["lag_seconds"] > 2, "the last change to age")
        with run.daemon():
            wait_until(lambda: run.status("tables")["lag_seconds"] < 0.5, "no lag")
            assert run.status("sources")["source_log_bytes"] is not None
            proxy.freeze()
            wait_until(lambda: not is_healthy(run, "4s"), "a lag")
            assert "table" in run.said
            assert "lags by" in run.said


def test_a_daemon_that_has_not_reached_its_source_keeps_the_lag_it_found(pipeline):
    run = pipeline("wal", TABLE, ROWS, target="sqlite")
    run.sync()
    with Proxy(run.source.url) as proxy:
        run.source.url = proxy.url
        run.configure({"name": "t", "capture": "wal"})
        proxy.freeze()
        wait_until(lambda: run.status("tables")["lag_seconds"] > 1, "the last change to age")
        with run.daemon():
            run.await_status("sources", state="starting")
            assert run.status("tables")["lag_seconds"] > 1


def test_a_table_that_is_polled_seldom_has_no_lag_in_between(pipeline):
    run = pipeline("compare", TABLE, ROWS, every="1h")
    with run.daemon():
        run.await_equal()
        run.await_status("tables", state="running", lag_seconds=0, scan=None)
        assert is_healthy(run, "1m")


def test_a_scan_shows_its_progress_and_counts_as_lag(pipeline):
    run = pipeline("wal", TABLE, f"INSERT INTO t SELECT n, n FROM {series(1, 50_000)}", "ANALYZE t")
    run.configure({"name": "t", "capture": "wal"}, source="scan_rows_per_second = 100")
    with run.daemon():
        run.await_status("tables", state="loading")
        wait_until(lambda: run.status("tables")["scan"]["rows"] > 0 and not is_healthy(run, "1s"), "progress")
        assert run.status("tables")["scan"]["estimated_rows"] == 50_000
        assert re.search(r"loading \d+ of about 50000", run.run("status").stdout)


def test_a_full_log_shows_with_what_the_source_holds(pipeline):
    run = pipeline("wal", TABLE, ROWS)
    run.configure({"name": "t", "capture": "wal"}, top='max_size = "1MB"').sync()
    run.run("pause")
    with run.daemon():
        for first in range(10, 200_000, 50_000):
            run.source(f"INSERT INTO t SELECT n, n FROM generate_series({first}, {first + 49_999}) n")
            wait_until(lambda: run.status("sinks")["waiting"] > 0, "events")
        run.await_status("sources", state="full")
        wait_until(lambda: (run.status("sources")["source_log_bytes"] or 0) > 10_000_000, "the held log")
        assert "waits for room" in run.run("status", "--max-lag", "1h", status=1).stderr
        assert run.status("sinks")["lag_seconds"] > 0.5
        run.run("resume")
        wait_until(lambda: run.target.one("SELECT count(*) FROM t") == 200_002, "the rows")


def test_one_bad_table_sink_or_source_holds_back_no_other(pipeline):
    run = pipeline("trigger", TABLE, ROWS)
    broken = f'[sources.down]\nurl = "postgresql://127.0.0.1:{free_port()}/x"\n'
    broken += '[sinks.lost]\nurl = "sqlite:no/such.db"'
    entries = [
        {"source": source, "name": name, "capture": "trigger"}
        for source, name in [("src", "t"), ("src", "late"), ("down", "x")]
    ]
    run.configure(*entries, more=broken)
    with run.daemon():
        run.await_equal()
        run.await_status("sources", source="down", state="error")
        run.await_status("tables", table="late", state="error")
        run.await_status("sinks", source="src", sink="lost", state="error")
        run.await_status("sinks", source="src", sink="dst", state="running", last_error=None)
        run.run("status", "--source", "src", "--sink", "dst", "--table", "t", "--max-lag", "1m")
        run.source("CREATE TABLE late (id int PRIMARY KEY)")
        run.await_status("tables", table="late", state="running")
    (late,) = [each for each in run.status()["tables"] if each["table"] == "late"]
    assert "no such table" in late["last_error"]
    assert "sink lost: last failed at" in run.run("status").stdout


def test_metrics_and_health(pipeline):
    odd, port = 'o"d\\d\n', free_port()
    run = pipeline("wal", TABLE, ROWS)
    run.source(f"CREATE TABLE {run.source.quote(odd)} (id int PRIMARY KEY)")
    run.configure(
        {"name": "*", "capture": "wal"},
        more=f'[http]\nport = {port}\nmax_lag = "3s"\n[jobs.j]\nfile = "j.toml"',
    )
    (run.folder / "j.toml").write_text('[[entries]]\nkind = "fail"')
    run.run("job", "run", "j", status=1)
    with run.daemon():
        run.await_equal()
        wait_until(lambda: get(port, "/health") == (200, "healthy\n"), "health")
        loaded = 'tailrace_sink_events_total{sink="dst",source="src",label="new"} 2\n'
        wait_until(lambda: loaded in get(port, "/metrics")[1], "the counts")
        metrics = get(port, "/metrics")[1]
        assert 'tailrace_table_events_total{source="src",table="public.t",label="new"} 2\n' in metrics
        subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
        names = set(re.findall(r"^tailrace_(\w+)", metrics, re.MULTILINE))
        assert set(re.findall(r"tailrace_(\w+)", (ROOT / "examples/alerts.yml").read_text())) <= names
        assert [name for name in names if f"`{name}`" not in (ROOT / "docs/monitoring.md").read_text()] == []
        assert (get(port, "/")[0], get(port, "/health", b"")[0]) == (404, 405)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", port))

        second = run.folder / "second.toml"
        second.write_text('state_dir = "second"\n' + run.file.read_text())
        refused = subprocess.run(
            [run.command()[0], "run", "-c", second], capture_output=True, text=True, check=False, timeout=60
        )
        assert (refused.returncode, "cannot listen on" in refused.stderr) == (1, True)

        run.run("pause")
        run.source("DELETE FROM t")
        wait_until(lambda: get(port, "/health")[0] == 503, "a lag")
        assert 'sink "dst" of source "src" lags by' in get(port, "/health")[1]


def test_nothing_listens_unless_it_is_configured(pipeline):
    run = pipeline("trigger", TABLE, ROWS)
    with run.daemon() as process:
        run.await_equal()
        links = {
            os.readlink(entry) for entry in os.scandir(f"/proc/{process.pid}/fd") if os.path.exists(entry)
        }
        with open("/proc/net/tcp") as table:
            assert not links & {f"socket:[{line.split()[9]}]" for line in table}


def test_the_alert_rules_fire(tmp_path):
    rules = ROOT / "examples/alerts.yml"
    subprocess.run(["promtool", "check", "rules", rules], check=True)
    series_of = {
        'tailrace_table_lag_seconds{table="late"}': "600x20",
        'tailrace_table_lag_seconds{table="paused"}': "600x20",
        'tailrace_table_paused{table="late"}': "0x20",
        'tailrace_table_paused{table="paused"}': "1x20",
    }
    alert = {
        "exp_labels": {"table": "late", "severity": "warning"},
        "exp_annotations": {"summary": "Table late is 10m 0s behind"},
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series_of.items()],
        "alert_rule_test": [{"eval_time": "15m", "alertname": "TailraceTableLags", "exp_alerts": [alert]}],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(rules)], "tests": [case]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)


def test_logs_as_json_and_by_level(pipeline):
    run = pipeline("trigger", TABLE, ROWS)
    entries = [{"name": name, "capture": "trigger"} for name in ("t", "nope")]
    lines = list(map(json.loads, run.configure(*entries, top='log_format = "JSON"').fails(2).splitlines()))
    assert {each["level"] for each in lines} == {"info", "error"}
    assert all(each["time"].endswith("Z") for each in lines)
    assert any("no such table\n  hint:" in each["message"] for each in lines)
    run.source("ALTER TABLE t ADD more int")
    assert " info " not in run.configure(*entries, top='log_level = "warning"').fails(2)


def test_each_line_for_the_journal_has_its_priority(pipeline):
    run = pipeline("trigger", TABLE, ROWS).configure(
        *({"name": name, "capture": "trigger"} for name in ("t", "nope"))
    )
    with open(run.log, "w") as log:
        stream = {"JOURNAL_STREAM": f"{run.log.stat().st_dev}:{run.log.stat().st_ino}"}
        subprocess.run(run.command("run", "--once"), stderr=log, env=os.environ | stream, check=False)
        run.file.write_text("nonsense")
        subprocess.run(run.command("run"), stderr=log, env=os.environ | stream, check=False)
    assert {line[:3] for line in run.log.read_text().splitlines()} == {"<3>", "<6>"}
    assert "<3>" not in run.run("run", status=2, **stream).stderr


def test_the_listed_errors_are_those_of_the_program():
    libraries = re.findall(r"^tailrace_library\((\w+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    sources = [file for name in libraries for kind in ("*.cpp", "*.h") for file in (ROOT / name).rglob(kind)]
    code = re.sub(r'"\s+"', "", "".join(file.read_text() for file in sources))
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    messages = [message for row in rows for message in re.findall("`(.*?)`", row)]
    assert len(messages) > 30
    assert [message for message in messages if message not in code] == []


def test_a_first_start_that_is_stuck_is_unhealthy(pipeline, database):
    run = pipeline("wal", TABLE, "CREATE TABLE other (n int)")
    database(run.source.url)("BEGIN", "INSERT INTO other VALUES (1)")
    with run.daemon():
        run.await_message("once open transactions have ended")
        wait_until(lambda: not is_healthy(run, "1s"), "a lag")
        assert 'source "src" lags by' in run.said
