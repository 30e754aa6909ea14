"""The routes, who may use them, and the command line as their client."""

import contextlib
import json
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.console.site import API, T
from tests.flows.flow import Flow, step
from tests.harness import ROOT, series
from tests.jobs.job import entry, gate, say
from tools.process import free_port, wait_until

ROUTES = [
    (method.upper(), path, each["x-role"])
    for path, methods in API["paths"].items()
    for method, each in methods.items()
    if method != "parameters"
]
JOB = '[jobs.job]\nfile = "job.toml"\n'


def test_the_description_has_every_route():
    served = re.findall(
        r'\{"(GET|POST)",\s+"(/api/[^"]+)",\s+(true|false)', (ROOT / "api/http/routes.cpp").read_text()
    )
    assert sorted(ROUTES) == sorted(
        (method, path, "viewer" if is_open == "true" else "operator") for method, path, is_open in served
    )


def test_each_route_needs_its_role_and_its_own_site(site):
    with site.running():
        for method, path, role in ROUTES:
            route = path.removeprefix("/api/").replace("{job}", "job").replace("{run}", "1")
            for token in ("", site.operator[:-1], site.operator + "0"):
                site.ask(method, route, token=token, status=401)
            for origin in ("cross-site", "same-site"):
                site.ask(method, route, headers={"Sec-Fetch-Site": origin}, status=403)
            if role == "operator":
                site.ask(method, route, token=site.viewer, status=403)
        site.get("pause", status=404)
        response, _ = site.send("OPTIONS", "/api/pause", headers={"Origin": "http://localhost"})
        assert [name for name in response.headers if name.startswith(("Access-Control", "Set-Cookie"))] == []
        assert site.tailrace.status("sinks")["state"] == "running"
    assert 'token "guest" is refused /api/pause' in site.tailrace.log.read_text()


def test_tokens_are_stored_hashed_and_count_at_once(site):
    with site.running():
        assert site.get("session", token=site.viewer) == {"name": "guest", "role": "viewer"}
        site.tailrace.run("token", "remove", "guest")
        site.get("session", token=site.viewer, status=401)
        late = site.tailrace.run("token", "add", "late", "--role", "Operator").stdout.strip()
        assert site.get("session", token=late) == {"name": "late", "role": "operator"}
        site.tailrace.run("backup", site.folder / "copy")
    listed = site.tailrace.run("token", "list").stdout
    assert [line.split()[:2] for line in listed.splitlines()[1:]] == [
        ["ops", "operator"],
        ["late", "operator"],
    ]
    stored = (site.folder / "state/tokens").read_text()
    assert not (site.folder / "copy/tokens").exists()
    assert late.removeprefix("tailrace_") not in stored + listed + site.tailrace.log.read_text()
    assert "there is already a token" in site.tailrace.run("token", "add", "late", status=1).stderr
    assert "cannot be used as a name" in site.tailrace.run("token", "add", "a b", status=2).stderr


def test_a_viewer_sees_no_value_in_an_error_or_a_parameter(site, job):
    site.target("CREATE TABLE t (id bigint PRIMARY KEY, v text, CHECK (id < 9))")
    site.source("INSERT INTO t VALUES (4711, 'x')")
    job.write(entry("fail", message="${word}"), top='[parameters]\nword = "4711"')
    with site.configure(T, more=JOB).running():
        site.post("jobs/job/run", parameters={"word": "4711"})
        wait_until(lambda: site.get("jobs/job/runs/1")["state"] == "failed", "the run")
        wait_until(lambda: site.get("status")["sinks"][0]["last_error"], "the error")
        for route in ("status", "jobs", "jobs/job/runs", "jobs/job/runs/last"):
            assert re.search(r'[ "]4711[ ")\\:]', json.dumps(site.get(route)))
            assert not re.search(r'[ "]4711[ ")\\:]', json.dumps(site.get(route, token=site.viewer)))


def test_each_action_is_logged_with_its_token(site):
    with site.configure(T, top='log_level = "error"').running():
        site.tailrace.await_equal()
        assert site.post("pause", table="t") == {
            "status": 0,
            "messages": 'source "src": table t is paused',
            "result": None,
        }
        site.post("resume", table="t\nforged", status=400)
    assert [line.split(" info ")[1] for line in site.tailrace.log.read_text().splitlines()] == [
        'console: token "ops" asks for /api/pause, table "t"',
        'console: token "ops" asks for /api/resume, table "t\\nforged"',
    ]


def test_events_are_read_backwards_page_by_page(site):
    site.source(
        f"INSERT INTO t SELECT n, printf('%0200d', n) FROM {series(3, 5000)}",
        "CREATE TABLE u (id int PRIMARY KEY)",
        "INSERT INTO u VALUES (1)",
    )
    site.configure(T, T | {"name": "u"}).tailrace.sync()
    site.source("UPDATE t SET v = printf('%0300000d', 0) WHERE id = 1")
    site.tailrace.sync()
    expected = [each["seq"] for each in site.tailrace.events() if each["table"] == "t"]
    with site.running():
        found, more = [], {}
        while more is not None:
            page = site.get("events", table="t", limit=999, **more)
            found += [each["seq"] for each in page["events"]]
            more = page["next"] and {"from": page["next"]}
        assert found == expected[::-1]
        history = site.get("events", table="t", key='{"id": 1}')["events"]
        assert [(each["label"], each["after"], each["too_large"]) for each in history] == [
            ("changed", None, True),
            ("new", {"id": 1, "v": "a"}, False),
        ]
        every = json.loads(site.tailrace.run("checkpoints", "--json").stdout)
        assert site.get("checkpoints", source="src") == every
        assert site.get("checkpoints", source="src", limit=1) == every[-1:]


def test_an_unfit_request_is_refused_with_its_cause(site):
    with site.running():
        site.tailrace.await_equal()
        for method, route, options, message in [
            ("GET", "events", {}, "needs table"),
            ("GET", "events", {"table": "t", "limit": 1001}, "from 1 to 1000"),
            ("GET", "events", {"table": "t", "key": "7"}, "JSON object"),
            ("GET", "table", {"table": "x"}, 'no table "x"'),
            ("POST", "pause", {"tabel": "t"}, 'did you mean "table"?'),
            ("POST", "quarantine/drop", {"table": ""}, "unfit value"),
            ("POST", "quarantine/drop", {"key": "{}"}, "JSON object"),
            ("POST", "verify", {"sink": "dts"}, 'there is no sink "dts"'),
            ("POST", "pause", {"table": None}, "unfit value"),
            ("POST", "verify", {"repair": "yes"}, "true or false"),
            ("POST", "replay", {"source": "src", "sink": "dst", "from": 99}, "there is no event 99"),
            ("POST", "jobs/tailrace.toml/run", {}, "names no job or flow"),
        ]:
            assert message in " ".join(site.ask(method, route, status=400, **options).values())
        token = {"Authorization": f"Bearer {site.operator}"}
        for path, body, status in [
            ("pause", "[" * 60_000, 400),
            ("pause?table=t", "{}", 400),
            ("pause", " " * 65_537, 413),
        ]:
            assert site.send("POST", f"/api/{path}", body, token)[0].status == status
        assert site.send("GET", "/api/status", None, token | {"Padding": "x" * 33_000})[0].status == 431
        with pytest.raises(ConnectionError):
            site.send("POST", "/api/pause", (b" " * 9999 for _ in range(99)), token)
        assert site.get("status")["sinks"][0]["state"] == "running"


def test_slow_clients_delay_neither_capture_nor_others_nor_the_end(site):
    site.source(f"INSERT INTO t SELECT n, printf('%09000d', n) FROM {series(3, 1000)}")
    with contextlib.ExitStack() as clients, site.running():
        site.tailrace.await_equal()
        headers = f"Host: x\r\nAuthorization: Bearer {site.operator}\r\n"
        unread = f"GET /api/events?table=t&limit=1000 HTTP/1.1\r\n{headers}\r\n"
        for request in [unread * 3] * 4 + ["GET /api/sta"] * 40:
            clients.enter_context(socket.create_connection(("127.0.0.1", site.port))).sendall(
                request.encode()
            )
        site.tailrace.run("reload")
        site.source("DELETE FROM t")
        site.tailrace.await_equal()
        assert site.get("status")["state"] == "running"


def test_it_is_off_unless_configured_and_follows_a_reload(site):
    site.tailrace.configure(T)
    with site.running():
        with pytest.raises(ConnectionRefusedError):
            site.get("status")
        site.configure(T).tailrace.run("reload")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", site.port))
        with socket.create_server(("127.0.0.1", 0)) as taken:
            site.tailrace.configure(T, more=f"[console]\nport = {taken.getsockname()[1]}")
            assert "cannot listen" in site.tailrace.run("reload", status=1).stderr
        assert site.get("session")["name"] == "ops"
        site.tailrace.configure(T).run("reload")
        with pytest.raises(ConnectionRefusedError):
            site.get("status")


def test_another_address_needs_tls_or_a_proxy(site, pems):
    tls = f'tls_cert = "{pems}/server.pem"\ntls_key = "{pems}/server.key"'
    for more, status in [("", 2), ("behind_proxy = true", 0), (tls, 0), (tls.split("\n")[0], 2)]:
        site.configure(T, console=f'address = "0.0.0.0"\n{more}').tailrace.run("check", status=status)
    assert "in the clear" in site.configure(T, console='address = "::"').tailrace.run("run", status=2).stderr
    assert (
        "its own key"
        in site.configure(T, console=tls.replace("server.key", "other.key"))
        .tailrace.run("run", status=1)
        .stderr
    )
    with site.configure(T, console=tls).running():
        remote = ["status", "--json", "--remote", site.url.replace("http", "https")]
        assert (
            json.loads(
                site.tailrace.run(*remote, "--ca-file", pems / "ca.pem", TAILRACE_TOKEN=site.viewer).stdout
            )["state"]
            == "running"
        )
        assert (
            "certificate"
            in site.tailrace.run(
                *remote, "--ca-file", pems / "other.pem", TAILRACE_TOKEN=site.viewer, status=1
            ).stderr
        )
        with pytest.raises(ConnectionError):
            site.get("status")


def test_the_command_line_reads_a_remote_status(site):
    run, token = site.tailrace.run, {"TAILRACE_TOKEN": site.viewer}
    (site.folder / "token").write_text(site.viewer + "\n")
    with site.running():
        site.tailrace.await_equal()
        site.tailrace.await_status("tables", state="running")  # A scan ends after its last row is stored.
        assert (
            "trigger  running"
            in run(
                "status", "--remote", site.url, "--token-file", site.folder / "token", "--max-lag", "1h"
            ).stdout
        )
        assert "there is no token" in run("status", "--remote", site.url, status=2).stderr
        assert (
            "missing or unknown" in run("status", "--remote", site.url, status=1, TAILRACE_TOKEN="old").stderr
        )
        assert (
            "a viewer may not act" in run("job", "run", "job", "--remote", site.url, status=1, **token).stderr
        )
        run("pause")
        site.source("DELETE FROM t")
        wait_until(
            lambda: "unhealthy: sink"
            in run("status", "--remote", site.url, "--max-lag", "1s", status=None, **token).stderr,
            "a lag",
        )
    assert (
        "Couldn't connect"
        in run("status", "--remote", f"http://127.0.0.1:{free_port()}", status=1, **token).stderr
    )
    assert "in the clear" in run("status", "--remote", "http://0.0.0.0:1", status=2, **token).stderr


def test_the_command_line_runs_flows_and_jobs_there(site, job):
    Flow(site.folder).write(
        step("generate", count=3),
        step("derive", derive={"w": "${word}"}),
        step("write_csv", path="out.csv"),
        top="[parameters]\nword = {}",
    )
    job.write(say("a", "${pin}"), gate("b", after="a"), top='secrets = ["pin"]\n[parameters]\npin = {}')
    (site.folder / "token").write_text(site.operator)
    run, remote = site.tailrace.run, ["--remote", site.url, "--token-file", site.folder / "token"]
    with site.configure(T, more=JOB + '[flows.words]\nfile = "flow.toml"').running():
        assert 'the parameter "word" has no value' in run("flow", "run", "words", *remote, status=2).stderr
        ran = json.loads(run("flow", "run", "words", "--set", "word=it's ${HOME}", "--json", *remote).stdout)
        assert (ran["cause"], [each["out"] for each in ran["entries"][0]["steps"]]) == (
            "token ops",
            [3, 3, 3],
        )
        assert (site.folder / "out.csv").read_text().splitlines()[1] == "1,it's ${HOME}"
        assert [each["step"] for each in site.get("jobs/words/plan")["steps"]] == [
            "generate",
            "derive",
            "write_csv",
        ]
        run("flow", "run", "flow.toml", *remote, status=2)

        with subprocess.Popen(
            site.tailrace.command("job", "run", "job", "--set", "pin=hunter2", *remote)
        ) as client:
            job.await_trace("b")
            assert (
                "already running" in site.post("jobs/job/run", parameters={"pin": "x"}, status=409)["error"]
            )
            client.send_signal(signal.SIGINT)
            assert client.wait(30) == 1
        assert "cancelled" in run("job", "history", "job", *remote).stdout
        job.open("b")
        assert "succeeded" in run("job", "resume", "job", "--set", "pin=hunter2", *remote).stdout
        assert job.trace() == ["hunter2", "b", "b"]
        assert site.get("jobs/job/runs/1")["parameters"] == {"pin": None}
    assert "hunter2" not in site.tailrace.log.read_text()


def test_a_replay_says_that_a_paused_table_has_not_got_it(site):
    with site.running():
        site.tailrace.await_equal()
        site.post("pause", table="t")
        done = site.post("replay", source="src", sink="dst", wait=True, **{"from": 0})
        assert (done["status"], "but table t is paused" in done["messages"]) == (1, True)


def test_a_reload_that_moves_the_console_ends_its_requests(site):
    site.source(f"INSERT INTO t SELECT n, 'x' FROM {series(3, 90_000)}")
    site.tailrace.sync()
    with site.configure(T, source="scan_rows_per_second = 10").running(), ThreadPoolExecutor() as pool:
        asked = pool.submit(site.post, "resync", table="t", status=503)
        site.tailrace.await_status("tables", state="scanning")
        site.port = free_port()
        site.configure(T).tailrace.run("reload")
        with contextlib.suppress(ConnectionError):
            asked.result()
        assert site.get("session")["name"] == "ops"
