import itertools
import subprocess

import pytest

from tests.harness import Database, Tailrace
from tools.mysql import Server
from tools.postgres import Cluster

# Unusual defaults, which must not show in any value.
ODD_SETTINGS = {
    "timezone": "Asia/Kathmandu",
    "datestyle": "ISO, DMY",
    "intervalstyle": "iso_8601",
    "bytea_output": "escape",
    "max_prepared_transactions": "5",
}


ODD_MYSQL_SETTINGS = {"default_time_zone": "+05:45"}


@pytest.fixture(scope="module")
def mariadb():
    with Server("mariadb", **ODD_MYSQL_SETTINGS) as started:
        yield started


@pytest.fixture(scope="module")
def mysql():
    with Server("mysql", **ODD_MYSQL_SETTINGS) as started:
        yield started


@pytest.fixture(scope="module")
def cluster():
    with Cluster(**ODD_SETTINGS) as started:
        yield started


@pytest.fixture
def database(request, tmp_path):
    """database(engine) makes an empty one, and database(url) opens one more connection."""
    numbers, opened = itertools.count(), []

    def make(what):
        if what == "sqlite":
            what = f"sqlite:{tmp_path}/{next(numbers)}.db"
        elif what == "postgres":
            what = request.getfixturevalue("cluster").create_database()
        elif what in ("mariadb", "mysql"):
            what = request.getfixturevalue(what).create_database()
        opened.append(Database(what))
        return opened[-1]

    yield make
    for each in opened:
        if not each.is_mysql or each.connection.open:
            each.connection.close()


@pytest.fixture
def pipeline(database, tmp_path):
    """pipeline(capture, *statements) captures the table t, which the statements create."""

    def make(capture, *statements, source=None, target=None, **options):
        source = source or {"wal": "postgres", "binlog": "mariadb"}.get(capture, "sqlite")
        tailrace = Tailrace(tmp_path, database(source), database(target or source))
        if statements:
            tailrace.source(*statements)
        return tailrace.configure({"name": "t", "capture": capture, **options})

    return make


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """Two authorities. The first has signed for a client, and for a server named only 127.0.0.1."""
    folder = tmp_path_factory.mktemp("certificates")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name, more in {
        "ca": [],
        "other": [],
        "server": [*signed, "-addext", "subjectAltName=IP:127.0.0.1"],
        "client": signed,
    }.items():
        command = (
            f"openssl req -x509 -newkey rsa:2048 -noenc -subj /CN={name} -keyout {name}.key -out {name}.pem"
        )
        subprocess.run([*command.split(), *more], cwd=folder, check=True, capture_output=True)
    return folder
