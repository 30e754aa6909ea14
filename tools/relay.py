"""A relay on loopback that puts a server at a distance, and counts the round trips of its clients."""

import contextlib
import socket
import threading
import time
from collections import deque
from urllib.parse import urlsplit

WINDOW_BYTES = 4 << 20  # What Linux lets one connection have under way, by default.
GATHER_SECONDS = 0.0005  # A network card also hands over the packets of a stream in bunches.


class Lane:
    """One direction of one connection. Each piece has its time of arrival and the round trips before it."""

    def __init__(self) -> None:
        self.pieces: deque[tuple[float, int, bytes]] = deque()
        self.bytes = 0
        self.changed = threading.Condition()

    def put(self, arrival: float, trips: int, data: bytes) -> None:
        with self.changed:
            self.pieces.append((arrival, trips, data))
            self.bytes += len(data)
            self.changed.notify_all()
            self.changed.wait_for(lambda: self.bytes < WINDOW_BYTES)

    def take(self) -> tuple[int, bytes]:
        with self.changed:
            self.changed.wait_for(lambda: self.pieces)
            arrival, trips, data = self.pieces.popleft()
        time.sleep(max(0, arrival - time.monotonic()))
        with self.changed:
            self.bytes -= len(data)
            self.changed.notify_all()
        return trips, data


class Relay:
    """Stands in front of the server of `url`. Its own `url` leads through it.

    `round_trips` is the longest chain so far of a request, its answer, a request that was sent after that
    answer, and so on. Requests that are under way together count once, whatever their connections.
    """

    def __init__(self, url: str, round_trip_seconds: float = 0.02) -> None:
        self.server_port = urlsplit(url).port
        self.round_trip_seconds = round_trip_seconds
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = self.lead_through(url)
        self.round_trips = 0
        self.bytes_to_server = 0
        self.requests_arrived = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self) -> "Relay":
        return self

    def __exit__(self, *_: object) -> None:
        with self.listener:
            self.listener.shutdown(socket.SHUT_RDWR)

    def lead_through(self, url: str) -> str:
        """For another database or user of the same server."""
        return url.replace(f":{self.server_port}/", f":{self.listener.getsockname()[1]}/")

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=(self.listener.accept()[0],), daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server:
            if server.connect_ex(("127.0.0.1", self.server_port)):
                return
            requests, answers = Lane(), Lane()
            threads = [
                threading.Thread(target=work, args=arguments, daemon=True)
                for work, *arguments in (
                    (self.receive, client, requests, True),
                    (self.deliver, server, requests, True),
                    (self.receive, server, answers, False),
                    (self.deliver, client, answers, False),
                )
            ]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()

    def receive(self, end: socket.socket, lane: Lane, is_request: bool) -> None:
        before = 0.0
        with contextlib.suppress(OSError):
            while data := end.recv(1 << 18):
                now = time.monotonic()
                if is_request:
                    self.bytes_to_server += len(data)
                trips = self.round_trips + 1 if is_request else self.requests_arrived
                lane.put(now + self.round_trip_seconds / 2, trips, data)
                if now - before < 4 * GATHER_SECONDS and len(data) < 1 << 15:
                    time.sleep(GATHER_SECONDS)
                before = now
        lane.put(time.monotonic() + self.round_trip_seconds / 2, 0, b"")

    def deliver(self, end: socket.socket, lane: Lane, is_request: bool) -> None:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            trips, data = lane.take()
            if is_request:
                self.requests_arrived = max(self.requests_arrived, trips)
            else:
                self.round_trips = max(self.round_trips, trips)
            try:
                if not data:
                    end.shutdown(socket.SHUT_WR)
                    return
                end.sendall(data)
            except OSError:  # The rest is still taken, or its sender would wait for room.
                if not data:
                    return
