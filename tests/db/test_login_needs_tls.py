"""A url that demands TLS gives nothing of the login to a server that has none, or an unfit certificate."""

import contextlib
import socket
import ssl
import struct
import threading
from urllib.parse import urlsplit

import pytest

from tests.harness import Tailrace
from tools.mysql import Server
from tools.process import wait_until

LOGIN = "someuser:hunter2pw"
CLIENT_SSL, CLIENT_COMPRESS = 0x800, 0x20
TLS_REQUEST_BYTES = 36


def packet(number, body):
    return struct.pack("<I", len(body))[:3] + bytes([number]) + body


def greeting(has_tls):
    flags = 0xFFFFF & ~CLIENT_COMPRESS & ~(0 if has_tls else CLIENT_SSL)
    abilities = struct.pack("<HBHHB", flags & 0xFFFF, 45, 2, flags >> 16, 21) + bytes(10)
    return packet(0, b"\x0a8.0.36\0\1\0\0\0saltsalt\0" + abilities + b"saltsaltsalt\0mysql_native_password\0")


@contextlib.contextmanager
def mock_server(talk):
    """Calls talk(client, heard) for each connection. Yields the port and the list `heard`."""
    heard, threads = [], []

    def serve(client):
        with client, contextlib.suppress(OSError):
            talk(client, heard)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threads.append(threading.Thread(target=serve, args=[listener.accept()[0]]))
                threads[-1].start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        acceptor = threading.Thread(target=accept)
        acceptor.start()
        try:
            yield listener.getsockname()[1], heard
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()
            for each in threads:
                each.join()


def without_tls(client, heard):
    client.sendall(greeting(False))
    heard.append(client.recv(4096))
    client.sendall(packet(2, b"\xfemysql_clear_password\0"))
    heard.append(client.recv(4096))


def check(pipeline, url, **environment):
    run = pipeline("compare")
    run.source.url = url
    return run.configure({"name": "t", "capture": "compare"}).run("check", status=1, **environment).stderr


@pytest.mark.parametrize(
    "query",
    [
        "ssl-mode=required",
        "ssl-ca={0}/ca.pem",
        "ssl-mode=verify_identity&ssl-ca={0}/ca.pem",
        "ssl-cert={0}/client.pem&ssl-key={0}/client.key",
    ],
)
def test_a_mysql_server_without_tls_hears_nothing(pipeline, pems, query):
    with mock_server(without_tls) as (port, heard):
        said = check(pipeline, f"mysql://{LOGIN}@127.0.0.1:{port}/shop?{query.format(pems)}")
    assert set(heard) == {b""}
    assert "the server offers none" in said or "the server does not support it" in said


@pytest.mark.parametrize(
    ("host", "query", "trusted", "is_fit"),
    [
        ("127.0.0.1", "ssl-mode=verify_identity", "ca", True),
        ("127.0.0.1", "ssl-mode=verify_ca&ssl-ca={}/other.pem", "other", False),
        ("127.0.0.1", "ssl-mode=verify_ca&ssl-ca={}/other.pem", "ca", False),
        ("127.0.0.1", "ssl-mode=verify_identity", "other", False),
        ("localhost", "ssl-mode=verify_identity&ssl-ca={}/ca.pem", "other", False),
        ("localhost", "ssl-mode=verify_identity", "ca", False),
    ],
)
def test_only_a_fit_certificate_gets_the_login(pipeline, pems, host, query, trusted, is_fit):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pems / "server.pem", pems / "server.key")

    def talk(client, heard):
        client.sendall(greeting(True))
        heard.append(client.recv(TLS_REQUEST_BYTES, socket.MSG_WAITALL))
        with context.wrap_socket(client, server_side=True) as secured:
            heard.append(secured.recv(4096))

    with mock_server(talk) as (port, heard):
        url = f"mysql://{LOGIN}@{host}:{port}/shop?{query.format(pems)}"
        check(pipeline, url, SSL_CERT_FILE=str(pems / f"{trusted}.pem"))
    assert len(heard[0]) == TLS_REQUEST_BYTES
    assert (b"someuser" in b"".join(heard)) == is_fit


def test_the_connection_for_the_binary_log_is_guarded_too(database, pems, tmp_path):
    files = {"ssl_cert": str(pems / "server.pem"), "ssl_key": str(pems / "server.key")}
    first = threading.Lock()

    def copy(reader, writer):
        with contextlib.suppress(OSError):
            while data := reader.recv(65536):
                writer.sendall(data)
            writer.shutdown(socket.SHUT_WR)

    def talk(client, heard):
        """The connection for queries reaches the server, and the next one a server without TLS."""
        if not first.acquire(blocking=False):
            without_tls(client, heard)
            return
        with socket.create_connection(("127.0.0.1", server.port)) as upstream:
            answers = threading.Thread(target=copy, args=[upstream, client])
            answers.start()
            copy(client, upstream)
            answers.join()

    with Server("mariadb", **files) as server, mock_server(talk) as (port, heard):
        run = Tailrace(tmp_path, database(server.create_database()), database("sqlite"))
        run.source("CREATE TABLE t (id int PRIMARY KEY)")
        run.source.url = f"mysql://root@127.0.0.1:{port}{urlsplit(run.source.url).path}?ssl-mode=required"
        assert "the server offers none" in run.configure({"name": "t", "capture": "binlog"}).fails()
    assert set(heard) == {b""}


@pytest.mark.parametrize("mode", ["require", "verify-full"])
def test_a_postgres_server_without_tls_hears_only_the_request_for_it(pipeline, pems, mode):
    def talk(client, heard):
        while data := client.recv(4096):
            heard.append(data)
            client.sendall(b"N")

    with mock_server(talk) as (port, heard):
        query = f"sslmode={mode}&sslrootcert={pems}/ca.pem&gssencmode=disable"
        check(pipeline, f"postgresql://{LOGIN}@127.0.0.1:{port}/shop?{query}")
    assert set(heard) == {struct.pack("!II", 8, 80877103)}


def test_a_kafka_broker_without_tls_hears_only_the_start_of_a_handshake(pipeline):
    with mock_server(lambda client, heard: heard.append(client.recv(4096))) as (port, heard):
        run = pipeline("compare", "CREATE TABLE t (id int PRIMARY KEY)")
        run.target.url = f"kafka://{LOGIN}@127.0.0.1:{port}"
        run.configure({"name": "t", "capture": "compare"}, sink='tls = true\nsasl = "plain"')
        with run.killed_afterwards():
            wait_until(lambda: any(heard), "a connection")
    assert {data[:2] for data in heard if data} == {b"\x16\x03"}
    assert b"someuser" not in b"".join(heard)
