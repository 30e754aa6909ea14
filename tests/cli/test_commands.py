"""The command line, and the daemon as a process."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.harness import Tailrace, series
from tools.postgres import Cluster, run_sql
from tools.process import binary, wait_until

ROOT = Path(__file__).parents[2]
TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
ROWS = "INSERT INTO t VALUES (1, 'a'), (2, 'b')"


def tailrace(*words, **more):
    return subprocess.run(
        [binary(), *words], capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False, **more
    )


def test_the_demo_shows_four_labels_and_leaves_nothing_behind(tmp_path):
    result = tailrace("demo", cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert (result.returncode, result.stderr) == (0, "")
    assert re.findall(r"^  ([A-Z]+) .*\n    (\w+)", result.stdout, re.MULTILINE) == [
        ("INSERT", "new"),
        ("UPDATE", "changed"),
        ("UPDATE", "identical"),
        ("DELETE", "deleted"),
    ]
    assert "The target equals the source" in result.stdout
    assert list(tmp_path.iterdir()) == []


def test_help_has_examples_and_version_a_number():
    for command in ([], ["run"], ["check"], ["tail"], ["demo"]):
        assert f"Examples:\n  {' '.join(['tailrace', *command])}" in tailrace(*command, "--help").stdout
    assert re.fullmatch(r"tailrace \d+\.\d+\.\d+\n", tailrace("--version").stdout)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "Examples"),
        (["chek"], 'did you mean "check"?'),
        (["run", "--onse"], "--onse"),
        (["run", "--json"], "--once"),
        (["tail", "--from", "-1"], "not an event's number"),
        (["check", "-c", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_usage_exits_with_2(words, complaint, tmp_path):
    result = tailrace(*words, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("table", "line", "complaint"),
    [
        ({"name": "T"}, 8, 'did you mean "t"?'),
        ({"name": "t", "exclude": ["vv"]}, 10, 'did you mean "v"?'),
        ({"name": "t", "exclude": ["id"]}, 10, "the key needs it"),
        ({"name": "keyless", "capture": "trigger"}, 8, "no primary key"),
        ({"name": "t", "wehre": "id > 1"}, 10, 'has no option "wehre"'),
    ],
)
def test_a_wrong_table_entry_is_named_with_its_line(pipeline, table, line, complaint):
    run = pipeline("compare", TABLE, "CREATE TABLE keyless (n int)")
    run.configure({"name": "", "capture": "compare"} | table)
    for message in (run.run("check", status=2).stderr, run.fails(status=2)):
        assert f"tailrace.toml:{line}: " in message
        assert complaint in message


def test_check_changes_nothing(pipeline):
    run = pipeline("wal", TABLE)
    run.configure(
        {"name": "t", "capture": "wal"}, more='[sinks.a]\nurl = "sqlite:a.db"\n[sinks.b]\nurl = "jsonl:b"'
    )
    assert run.run("check").stdout.split()[5:] == [
        "src",
        "public.t",
        "wal",
        "id",
        "a:t,",
        "b,",
        "dst:public.t",
    ]
    assert [path.name for path in run.folder.iterdir()] == ["tailrace.toml"]
    assert run.source.one("SELECT count(*) FROM pg_publication") == 0
    assert run.target.one("SELECT count(*) FROM pg_stat_user_tables") == 0


def test_a_missing_source_file_is_not_created(pipeline):
    run = pipeline("compare", TABLE)
    run.file.write_text(run.file.read_text().replace(run.source.url, "sqlite:typo.db"))
    assert "typo.db: No such file" in run.fails()
    assert not (run.folder / "typo.db").exists()


def test_any_password_works_and_none_is_printed(database, tmp_path):
    password = "p@ss/w%rd?#:hunter2"
    with Cluster() as guarded:
        run = Tailrace(tmp_path, database(guarded.create_database()), database("sqlite"))
        run.source(TABLE, ROWS, f"CREATE ROLE cdc SUPERUSER LOGIN PASSWORD '{password}'")
        (guarded.folder / "data/pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        guarded.crash()
        guarded.start()
        text = run.configure({"name": "t", "capture": "wal"}).file.read_text()
        for credentials, status in (
            ("cdc:${SECRET}x@", 1),
            (f"cdc:{password}@", 2),
            ("cdc:%hunter2@", 2),
            ("cdc:${SECRET}@", 0),
        ):
            run.file.write_text(text.replace("admin@", credentials))
            for words in (["check"], ["run", "--once"]):
                result = run.run(*words, status=status, SECRET=password)
                assert "hunter2" not in result.stdout + result.stderr
        assert len(run.events()) == 2  # Without the variable.
        (tmp_path / "secret").write_text(password + "\n")
        run.file.write_text(
            text.replace("admin@", "cdc@").replace("[sinks", 'password_file = "secret"\n[sinks')
        )
        assert run.sync() == {}


@pytest.mark.parametrize("running", [False, True])
def test_tail_filters(pipeline, running):
    run = pipeline(
        "trigger", TABLE, ROWS, "CREATE TABLE u (k text PRIMARY KEY)", "INSERT INTO u VALUES ('1')", name="*"
    )
    run.configure({"name": "*", "capture": "trigger"}, top=f'state_dir = "{"long" * 40}"').sync()
    with run.daemon() if running else contextlib.nullcontext():
        if running:
            run.await_message("capturing")

        def numbers(*words):
            return [json.loads(line)["seq"] for line in run.run("tail", *words).stdout.splitlines()]

        assert numbers() == [1, 2, 3]
        assert numbers("--from", 1) == [2, 3]
        assert numbers("--from", 99) == []
        assert numbers("--table", "u") == numbers("--key", '{"k": 1}') == [3]
        assert numbers("--key", '{"id": 2}') == [2]
        for words in (["--table", "x"], ["--key", "2"], ["--key", '{"v": "a"}'], ["--source", "x"]):
            assert "hint" in run.run("tail", *words, status=2).stderr


def test_tail_follows_across_a_restart(pipeline):
    run = pipeline("trigger", TABLE)
    with subprocess.Popen(run.command("tail", "--follow"), stdout=subprocess.PIPE, text=True) as tail:
        try:
            for key in (1, 2):
                run.source(f"INSERT INTO t VALUES ({key}, '')")
                with run.killed_afterwards():
                    assert json.loads(tail.stdout.readline())["key"] == {"id": key}
        finally:
            tail.kill()


def test_a_second_daemon_is_refused(pipeline):
    run = pipeline("trigger", TABLE, ROWS)
    with run.daemon():
        run.await_equal()
        assert "already running" in run.run("run", status=1).stderr
        assert len(run.events()) == 2


def test_sigterm_ends_a_wait_for_the_source_and_for_the_target(pipeline, database):
    run = pipeline("wal", TABLE, ROWS)
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    for blocker, statement in (
        (database(run.source.url), "UPDATE t SET v = 'x'"),
        (database(run.target.url), "LOCK t"),
    ):
        run.source("INSERT INTO t SELECT max(id) + 1 FROM t")
        blocker("BEGIN", statement)
        with run.daemon():
            wait_until(lambda: run.source.one(waiting), "the daemon to be blocked")
        blocker("ROLLBACK")
        run.sync()
        run.assert_equal()


def test_the_daemon_outlives_a_server_that_is_down_and_one_that_crashes(database, tmp_path):
    with Cluster() as server:
        run = Tailrace(tmp_path, database(server.create_database()), database(server.create_database()))
        run.source(TABLE, ROWS)
        run.configure({"name": "t", "capture": "wal"})
        server.crash()
        assert "check that the server is running" in run.fails()
        with run.daemon():
            run.await_message("trying again")
            for key in (3, 4):
                server.start()
                run_sql(run.source.url, f"INSERT INTO t VALUES ({key})")
                run.source, run.target = database(run.source.url), database(run.target.url)
                run.await_equal()
                server.crash()
        assert [event["key"]["id"] for event in run.events()] == [1, 2, 3, 4]


def test_a_first_load_shows_progress_only_on_a_terminal(pipeline):
    run = pipeline("compare", TABLE, f"INSERT INTO t (id) SELECT n FROM {series(1, 3000)}")
    terminal, other_end = pty.openpty()
    subprocess.run(run.command("run", "--once"), stdout=subprocess.DEVNULL, stderr=other_end, check=True)
    os.close(other_end)
    shown = b""
    with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as screen:
        while True:
            shown += screen.read(4096)
    assert b"scanning t: 3000 rows" in shown
    assert "scanning" not in run.run("run", "--once").stderr


@pytest.mark.parametrize("page", ["README.md", "docs/configuration.md"])
def test_the_example_in_the_docs_runs(page, database, tmp_path):
    source, target = database("postgres"), database("postgres")
    source("CREATE TABLE orders (id int PRIMARY KEY, card_number text)", "INSERT INTO orders VALUES (1)")
    example = re.search(r"```toml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]
    urls = iter([source.url, target.url])
    (tmp_path / "tailrace.toml").write_text(re.sub(r'postgresql://[^"]+', lambda _: next(urls), example))
    for words in (["check"], ["run", "--once"]):
        result = tailrace(*words, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert target("SELECT id FROM orders") == [(1,)]


def test_sigterm_does_not_wait_for_a_frozen_server(database, tmp_path):
    with Cluster() as server:
        run = Tailrace(tmp_path, database(server.create_database()), database("sqlite"))
        run.source(TABLE, ROWS)
        run.configure({"name": "t", "capture": "wal"})
        database(run.source.url)("BEGIN", "UPDATE t SET v = 'x'")
        postmaster = int((server.folder / "data/postmaster.pid").read_text().split()[0])
        try:
            with run.daemon():
                waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
                wait_until(lambda: run.source(waiting), "the daemon to be blocked")
                os.kill(postmaster, signal.SIGSTOP)
        finally:
            os.kill(postmaster, signal.SIGCONT)
