"""A connection that is lost during MySQL's TLS handshake says nothing of the certificate."""

import socket
import struct

import pytest

from tests.db.test_login_needs_tls import LOGIN, TLS_REQUEST_BYTES, greeting, mock_server
from tools.process import wait_until


@pytest.mark.parametrize("is_reset", [True, False], ids=["reset", "closed"])
def test_the_daemon_connects_again(pipeline, is_reset):
    def hang_up(client, heard):
        client.sendall(greeting(True))
        client.recv(TLS_REQUEST_BYTES, socket.MSG_WAITALL)
        heard.append(client.recv(65536))
        if is_reset:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    run = pipeline("compare")
    with mock_server(hang_up) as (port, heard):
        run.source.url = f"mysql://{LOGIN}@127.0.0.1:{port}/shop?ssl-mode=required"
        with run.configure({"name": "t", "capture": "compare"}).daemon():
            run.await_message("error 2026")
            assert "certificate" not in run.log.read_text()
            wait_until(lambda: len(heard) > 2, "further tries", 20)
