"""A TCP proxy on loopback that can go silent, as a frozen server or a NAT that has forgotten us does."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit


class Proxy:
    """Stands in front of the server of `url`. Its own `url` leads through it."""

    def __init__(self, url):
        self.server_port = urlsplit(url).port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self.server_port}/", f":{self.listener.getsockname()[1]}/")
        self.links = []  # For each connection: the client, the server, and the event that silences it.
        self.ended = set()  # The sockets on which no more will come.
        self.is_frozen = False
        self.stop_word = None
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in [self.listener, *(end for link in self.links for end in link[:2])]:
            with each, contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def forget(self, tell_server=False):
        """Silences the connections that exist. New ones work."""
        for _, server, silenced in list(self.links):
            silenced.set()
            if tell_server:
                with contextlib.suppress(OSError):
                    server.shutdown(socket.SHUT_RDWR)

    def forget_at(self, word):
        """Silences the next connection that carries these bytes, in place of passing them on."""
        self.stop_word = word

    def freeze(self):
        """Silences new connections too, until thaw()."""
        self.is_frozen = True
        self.forget(tell_server=True)

    def thaw(self):
        self.is_frozen = False

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server, silenced = socket.socket(), threading.Event()
                self.links.append((client, server, silenced))
                if self.is_frozen:
                    continue
                server.connect(("127.0.0.1", self.server_port))
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.forward, args=(*ends, silenced), daemon=True).start()

    def forward(self, source, sink, silenced):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if (word := self.stop_word) and word in data:
                    self.stop_word = None
                    silenced.set()
                if not silenced.is_set():
                    sink.sendall(data)
            if not silenced.is_set():
                sink.shutdown(socket.SHUT_WR)
        self.ended.add(source)
