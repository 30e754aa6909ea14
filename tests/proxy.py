"""A TCP proxy on loopback that can cut connections, or go silent as a frozen server or a NAT does."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit


def hang_up(*ends):
    for each in ends:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Stands in front of the server of `url`. Its own `url` leads through it."""

    def __init__(self, url, listener=None):
        self.server_port = urlsplit(url).port
        self.listener = listener or socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self.server_port}/", f":{self.listener.getsockname()[1]}/")
        self.links = []  # For each connection: the client, the server, and the event that silences it.
        self.ended = set()  # The sockets on which no more will come.
        self.is_frozen = False
        self.refuses = False
        self.stop_word = None
        self.last_word = None
        self.hold_word = None
        self.is_holding = False
        self.released = threading.Event()
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in [self.listener, *(end for link in self.links for end in link[:2])]:
            with each:
                hang_up(each)

    def live_links(self):
        return [link for link in list(self.links) if link[0] not in self.ended and not link[2].is_set()]

    def cut(self, links=None):
        """Ends these connections, or all that work. Both sides learn of it."""
        for client, server, _ in links or self.live_links():
            hang_up(client, server)

    def cut_after(self, word):
        """The next client that sends these bytes loses its connection. The server still gets them."""
        self.last_word = word

    @contextlib.contextmanager
    def stalled(self):
        """Nothing passes meanwhile, and nothing is lost."""
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()

    @contextlib.contextmanager
    def holding_after(self, word):
        """What the next client that sends these bytes says afterwards waits meanwhile. Others go on."""
        self.released.clear()
        self.hold_word = word
        try:
            yield
        finally:
            self.is_holding = False
            self.released.set()

    @contextlib.contextmanager
    def closed(self):
        self.refuses = True
        try:
            self.cut()
            yield
        finally:
            self.refuses = False

    def forget(self, tell_server=False):
        """Silences the connections that exist. New ones work."""
        for _, server, silenced in list(self.links):
            silenced.set()
            if tell_server:
                hang_up(server)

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
                self.join(self.listener.accept()[0])

    def join(self, client):
        server, silenced = socket.socket(), threading.Event()
        if self.is_frozen:
            self.links.append((client, server, silenced))
            return
        if self.refuses or server.connect_ex(("127.0.0.1", self.server_port)):
            client.close()
            server.close()
            return
        self.links.append((client, server, silenced))
        for ends in ((client, server), (server, client)):
            ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self.serve, args=(client, server, silenced), daemon=True).start()

    def serve(self, client, server, silenced):
        answers = threading.Thread(target=self.forward, args=(server, client, silenced), daemon=True)
        answers.start()
        self.forward(client, server, silenced, is_from_client=True)
        answers.join()
        client.close()
        server.close()

    def forward(self, source, sink, silenced, is_from_client=False):
        holds_next = False
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if holds_next:
                    self.is_holding, holds_next = True, False
                    self.released.wait()
                if is_from_client and (word := self.hold_word) and word in data:
                    self.hold_word, holds_next = None, True
                if (word := self.stop_word) and word in data:
                    self.stop_word = None
                    silenced.set()
                if silenced.is_set():
                    continue
                if is_from_client and (word := self.last_word) and word in data:
                    self.last_word = None
                    hang_up(source)
                sink.sendall(data)
        if not silenced.is_set():
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_WR)
        self.ended.add(source)
