"""What systemd sees, reloading, and who may see what."""

import contextlib
import os
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.harness import ROOT, Database, Tailrace
from tools.process import binary, free_port, wait_until

TABLES = [f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in "tu"]
ROWS = [f"INSERT INTO {name} VALUES (1)" for name in "tu"]
T, U = ({"name": name, "capture": "wal"} for name in "tu")


class Systemd:
    def __init__(self, listener):
        self.listener, self.heard = listener, []
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        with contextlib.suppress(OSError):
            while message := self.listener.recv(4096):
                self.heard += message.decode().splitlines()

    def count(self, start):
        return sum(line.startswith(start) for line in self.heard)

    def await_more(self, start, more=1):
        goal = self.count(start) + more
        wait_until(lambda: self.count(start) >= goal, f"{more} more of {start}")


@contextlib.contextmanager
def supervised(run):
    address = str(run.folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address)
        systemd = Systemd(listener)
        with run.daemon(NOTIFY_SOCKET=address, WATCHDOG_USEC="1000000") as process:
            wait_until(lambda: systemd.count("READY=1"), "readiness")
            yield systemd, process
        wait_until(lambda: systemd.count("STOPPING=1"), "the farewell")


def test_servers_that_are_down_or_silent_do_not_starve_the_watchdog(pipeline):
    run = pipeline("trigger", *TABLES)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        run.source.url = f"postgresql://127.0.0.1:{free_port()}/x"
        run.target.url = f"mysql://u@127.0.0.1:{silent.getsockname()[1]}/x"
        with supervised(run.configure(T)) as (systemd, _):
            systemd.await_more("WATCHDOG=1", 12)
            wait_until(lambda: systemd.count('STATUS=source "src" has an error'), "the status text")
    assert "no sign of life" not in run.log.read_text()


def test_a_stage_that_hangs_starves_the_watchdog(pipeline):
    run = pipeline("trigger", *TABLES, *ROWS)
    run.configure({"name": "t", "capture": "trigger"}, more='[sinks.files]\nurl = "jsonl:events"').sync()
    (mark,) = (each for each in (run.folder / "events").iterdir() if "mark" in each.name)
    with supervised(run) as (systemd, _):
        run.await_status("sinks", sink="files", state="running")
        pipe = Path(f"{mark}.new")
        os.mkfifo(pipe)  # Opening it blocks, as on a dead disk.
        run.source("DELETE FROM t")
        run.await_message('sink "files", from source "src": no sign of life')
        fed = systemd.count("WATCHDOG=1")
        stuck = next(each for each in run.status()["sinks"] if each["sink"] == "files")["lag_seconds"]
        wait_until(lambda: max(each["lag_seconds"] for each in run.status()["sinks"]) > stuck + 1, "more lag")
        assert systemd.count("WATCHDOG=1") == fed
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        pipe.unlink()
        systemd.await_more("WATCHDOG=1")
        os.close(reader)


def test_a_reload_applies_a_good_configuration_and_refuses_a_bad_one(pipeline):
    run, port = pipeline("wal", *TABLES, *ROWS), free_port()
    with supervised(run) as (systemd, process):
        run.await_equal()
        with subprocess.Popen(run.command("tail", "--follow"), stdout=subprocess.PIPE, text=True) as tail:
            try:
                assert '"seq":1,' in tail.stdout.readline()
                run.configure(T, U, more=f"[http]\nport = {port}")
                process.send_signal(signal.SIGHUP)
                run.await_equal("u")
                assert '"seq":2,' in tail.stdout.readline()
            finally:
                tail.kill()
        wait_until(lambda: (systemd.count("RELOADING=1"), systemd.count("READY=1")) == (1, 2), "readiness")
        socket.create_connection(("127.0.0.1", port)).close()
        assert run.status()["tables"][0]["identical"] == 0

        run.file.write_text("tables = [")
        process.send_signal(signal.SIGHUP)
        run.await_message("the old one stays")
        assert 'did you mean "u"' in run.configure(T, U | {"name": "U"}).run("reload", status=2).stderr
        good = run.configure(T, U).file.read_text()
        run.file.write_text(good.replace("admin@", "nobody@", 1))
        assert "nobody" in run.run("reload", status=2).stderr
        with socket.create_server(("127.0.0.1", 0)) as taken:
            run.configure(T, more=f"[http]\nport = {taken.getsockname()[1]}")
            assert "cannot listen" in run.run("reload", status=1).stderr
        run.configure(T, U, top='state_dir = "other"')
        process.send_signal(signal.SIGHUP)
        run.await_message("state_dir has changed")
        run.source("DELETE FROM u")
        run.await_equal("u")

        run.source("DROP TABLE u")  # A problem that the old one has too.
        run.configure(T, U).run("reload")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))
    assert "not running" in run.run("reload", status=1).stderr


def test_the_state_and_the_socket_are_private(pipeline):
    run = pipeline("trigger", *TABLES, *ROWS)
    state = run.folder / "state"
    state.mkdir(mode=0o755)
    with run.daemon():
        run.await_status("sources", state="running")
        assert {each.name: stat.S_IMODE(each.stat().st_mode) for each in state.iterdir()} == {
            "control.sock": 0o600,
            "lock": 0o600,
            "sources": 0o700,
        }
        assert "already running" in run.run("run", status=1).stderr


def test_other_users_are_kept_out_and_root_leaves_no_file_of_its_own():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        run = Tailrace(folder, Database(f"sqlite:{folder}/a.db"), Database(f"sqlite:{folder}/b.db"))
        run.source(TABLES[0])
        run.configure({"name": "t", "capture": "compare"}).sync()
        if os.geteuid() != 0:
            (folder / "state").chmod(0)
            assert "closed to this user" in run.run("status", status=1).stderr
            return
        command = [shutil.copy(binary(), folder), "status", "-c", run.file]
        refused = subprocess.run(command, user="nobody", capture_output=True, text=True, check=False)
        assert "closed to this user" in refused.stderr
        subprocess.run(["chown", "-R", "nobody", folder], check=True)
        run.source(ROWS[0])
        assert run.sync() == {"new": 1}
        assert {each.owner() for each in (folder / "state").rglob("*")} == {"nobody"}


def test_the_units_are_valid_and_confined(tmp_path):
    plain, template = ((ROOT / f"systemd/tailrace{at}.service").read_text() for at in ("", "@"))
    assert template.replace(" for %i", "").replace("@%i", "").replace("%i", "tailrace") == plain
    for name, text in (("tailrace.service", plain), ("tailrace@shop.service", template)):
        unit = tmp_path / name
        unit.write_text(text.replace("=tailrace r", f"={binary()} r"))
        verify = ["systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit]
        assert subprocess.run(verify, capture_output=True, text=True, check=True).stderr == ""
        subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True)


def test_the_example_configuration_works_without_its_comment_marks(tmp_path):
    lines = (ROOT / "examples/tailrace.toml").read_text().splitlines()
    (tmp_path / "tailrace.toml").write_text("\n".join(line[1:] for line in lines if line[1:2] not in " "))
    result = subprocess.run([binary(), "status"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "has not run" in result.stdout


def test_the_man_page_and_the_completion():
    page = subprocess.check_output([binary(), "manual", "man"])
    shown = subprocess.run(["man", "--warnings", "-l", "-"], input=page, capture_output=True, check=True)
    assert shown.stderr == b""
    assert all(word in shown.stdout for word in (b"--max-lag", b"retry|drop", b"teardown --yes"))

    def complete(*words):
        script = 'source <("$0" manual bash); COMP_WORDS=(tailrace "$@"); COMP_CWORD=$#; '
        script += '_tailrace; echo "${COMPREPLY[*]}"'
        return subprocess.check_output(["bash", "-c", script, binary(), *words], text=True).split()

    assert complete("res") == ["resume", "resync"]
    assert complete("status", "--m") == ["--max-lag"]
    assert complete("quarantine", "r") == ["retry"]
    assert complete("run", "-c", "") == []
