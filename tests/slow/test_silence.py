"""Servers that go silent, and ones that are only slow. All cases run at once, as each takes a minute."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from tests.harness import SERVERS, Tailrace
from tests.proxy import Proxy
from tools.process import wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY)"
WRITE = "INSERT INTO t VALUES (2)"


def forgotten_source(run, proxy, **_):
    proxy.forget(tell_server=True)
    run.source(WRITE)
    run.await_message("no longer has our session")


def frozen_source(run, proxy, **_):
    proxy.freeze()
    run.source(WRITE)
    run.await_message("does not answer a second connection")
    proxy.thaw()


def sink_forgotten_with_its_locks(run, proxy, **_):
    proxy.forget_at(b"COMMIT")
    run.source(WRITE)
    run.await_message("is itself waiting for us")


def locked_sink(run, proxy, other, refuse=None):
    other(*(["LOCK TABLES t WRITE"] if other.is_mysql else ["BEGIN", "LOCK t"]))
    if refuse:
        run.target(refuse)
    connections = len(proxy.links)
    run.source(WRITE)
    wait_until(lambda: len(proxy.links) > connections, "a probe")
    wait_until(lambda: proxy.links[connections][0] in proxy.ended, "its end")
    other("UNLOCK TABLES" if other.is_mysql else "COMMIT")
    run.await_equal()
    assert "trying again" not in run.log.read_text()


def locked_sink_that_refuses_the_probe(run, proxy, other):
    role = "ALTER USER loader@'127.0.0.1' WITH MAX_USER_CONNECTIONS 1"
    locked_sink(run, proxy, other, role if other.is_mysql else "ALTER ROLE loader CONNECTION LIMIT 1")


def silent_login(run, proxy, **_):
    run.await_message("trying again")
    run.source(WRITE)


def forgotten_log_reader(run, proxy, **_):
    """Only the connection that reads the log goes silent, so queries still get their answers."""
    readers = run.source("SELECT HOST FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'")
    ports = {int(host.rsplit(":", 1)[1]) for (host,) in readers}
    (silenced,) = (link[2] for link in proxy.live_links() if link[1].getsockname()[1] in ports)
    silenced.set()
    run.source(WRITE)
    run.await_rows([(1,), (2,)], seconds=120)
    assert "trying again" in run.log.read_text()


CASES = [
    forgotten_source,
    frozen_source,
    sink_forgotten_with_its_locks,
    locked_sink,
    locked_sink_that_refuses_the_probe,
    silent_login,
]


def as_loader(server):
    if server.is_mysql:
        server("CREATE USER loader@'127.0.0.1'", "GRANT ALL ON * TO loader@'127.0.0.1'")
        return server.url.replace("root@", "loader@")
    server("CREATE ROLE loader LOGIN", "GRANT CREATE ON SCHEMA public TO loader")
    return server.url.replace("admin@", "loader@")


def play(case, folder, server, other, file):
    is_sink = "sink" in case.__name__
    url = as_loader(server) if case is locked_sink_that_refuses_the_probe else server.url
    with Proxy(url) as proxy:
        reads_log = case is forgotten_log_reader
        through = SimpleNamespace(url=proxy.url + "?ssl-mode=DISABLED" * (server.is_mysql and not reads_log))
        run = Tailrace(folder, *((file, through) if is_sink else (through, file)))
        capture = {"capture": "binlog"} if reads_log else {"capture": "compare", "every": "500ms"}
        run.configure({"name": "t"} | capture)
        run.source, run.target = (file, server) if is_sink else (server, file)
        run.source(TABLE, "INSERT INTO t VALUES (1)")
        if case is silent_login:
            proxy.forget_at(b"SET ")
        with run.daemon():
            if case is not silent_login:
                run.await_equal()
            case(run, proxy, other=other)
            run.await_equal()
        assert [event["key"]["id"] for event in run.events()] == [1, 2]


def test_silence_is_outlived_and_slowness_is_waited_for(database, tmp_path):
    cases = []
    for engine in SERVERS:
        for case in CASES + [forgotten_log_reader] * (engine != "postgres"):
            folder = tmp_path / f"{engine}-{case.__name__}"
            folder.mkdir()
            server = database(engine)
            cases.append((case, folder, server, database(server.url), database("sqlite")))
    with ThreadPoolExecutor(len(cases)) as pool:
        outcomes = {each[1]: pool.submit(play, *each) for each in cases}
    failures = [
        f"{folder.name}: {outcome.exception()!r}\n{(folder / 'daemon.log').read_text()}"
        for folder, outcome in outcomes.items()
        if outcome.exception()
    ]
    assert not failures, "\n".join(failures)
