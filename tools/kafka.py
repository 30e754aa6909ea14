"""A throwaway Kafka broker on loopback, and Debezium. TAILRACE_JAVA names the folder of their jars."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from tools.process import free_port, wait_until

# Starts quickly, and runs slowly.
HASTY = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def java(*words: str, options: tuple[str, ...] = HASTY) -> list[str]:
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *options, quiet, "-cp", os.environ["TAILRACE_JAVA"] + "/*", *words]


def peer(*words: str, options: tuple[str, ...] = HASTY) -> list[str]:
    return java(str(Path(__file__).with_name("Peer.java")), *words, options=options)


def write_properties(file: Path, settings: dict[str, str]) -> str:
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return str(file)


class Broker:
    """`secure` holds the settings of a second listener, SECURE, which takes SASL over TLS.

    With `proxy_port`, one more listens on `proxied_port`, and tells its clients to come through that proxy.
    """

    def __init__(
        self, secure: dict[str, str] | None = None, options: tuple[str, ...] = HASTY, proxy_port: int = 0
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tailrace-kafka-"))
        self.port, controller, self.secure_port, self.proxied_port = (free_port() for _ in range(4))
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"kafka://{self.address}"
        self.options = options
        self.process: subprocess.Popen[bytes] | None = None
        listeners = f"PLAIN://{self.address}" + (f",SECURE://127.0.0.1:{self.secure_port}" if secure else "")
        advertised = listeners
        if proxy_port:
            listeners += f",PROXIED://127.0.0.1:{self.proxied_port}"
            advertised += f",PROXIED://127.0.0.1:{proxy_port}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAIN",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": (
                "PLAIN:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL"
            ),
            "log.dirs": str(self.folder / "data"),
            "auto.create.topics.enable": "true",
            "group.initial.rebalance.delay.ms": "0",
            "group.min.session.timeout.ms": "1000",
            "log.cleaner.backoff.ms": "500",
            "offsets.topic.num.partitions": "1",
            "offsets.topic.replication.factor": "1",
            "transaction.state.log.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            **(secure or {}),
        }
        self.file = write_properties(self.folder / "server.properties", settings)
        command = java(
            "kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:21] + "A", "-c", self.file
        )
        subprocess.run(command, check=True, capture_output=True)

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        with open(self.folder / "server.log", "a") as log:
            command = java("kafka.Kafka", self.file, options=("-Xmx1g", *self.options))
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self.is_up, "the broker to start", 180)

    def is_up(self) -> bool:
        if self.process and self.process.poll() is not None:
            raise RuntimeError((self.folder / "server.log").read_text())
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def crash(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


def connector_settings(url: str, prefix: str, folder: Path) -> dict[str, str]:
    """For the database of `url`. Debezium goes on from the position that it keeps in `folder`."""
    parts = urlsplit(url)
    connector = {
        "name": prefix,
        "topic.prefix": prefix,
        "database.hostname": str(parts.hostname),
        "database.port": str(parts.port),
        "database.user": str(parts.username),
        "database.password": "",
        "offset.storage.file.filename": str(folder / f"{prefix}.offsets"),
        "offset.flush.interval.ms": "1000",
        "tombstones.on.delete": "true",
    }
    if parts.scheme == "postgresql":
        connector |= {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.dbname": parts.path[1:],
            "slot.name": prefix,
        }
    else:
        connector |= {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.include.list": parts.path[1:],
            "database.server.id": "7777",
            "driver.connectionTimeZone": "UTC",
            "driver.forceConnectionTimeZoneToSession": "true",
            "include.schema.changes": "false",
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": str(folder / f"{prefix}.history"),
        }
    return connector


def debezium(
    broker: Broker,
    url: str,
    prefix: str,
    folder: Path,
    more: dict[str, str],
    options: tuple[str, ...] = HASTY,
) -> "contextlib.AbstractContextManager[subprocess.Popen[bytes]]":
    """Publishes the database of `url`."""
    return connectors(broker, [connector_settings(url, prefix, folder) | more], folder, options)


@contextlib.contextmanager
def connectors(
    broker: Broker, settings: list[dict[str, str]], folder: Path, options: tuple[str, ...] = HASTY
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs several connectors of Debezium in one JVM, since starting one is slow."""
    producer = {
        "bootstrap.servers": broker.address,
        "compression.type": "lz4",
        "linger.ms": "20",
        "batch.size": "1000000",
    }
    name = settings[0]["name"]
    files = [write_properties(folder / f"{name}.producer", producer)]
    files += [write_properties(folder / f"{each['name']}.connector", each) for each in settings]
    with open(folder / f"{name}.log", "a") as log:
        process = subprocess.Popen(peer("publish", *files, options=options), stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Broker() as broker:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"TAILRACE_TEST_KAFKA": broker.url}))
