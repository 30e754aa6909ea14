"""Passwords and TLS, for a source's log and for a sink, on both kinds of server."""

import shutil
from urllib.parse import quote

import pytest

from tests.harness import Tailrace
from tools.mysql import FLAVOURS, Server
from tools.postgres import Cluster

PASSWORD = " s3cret '\"\\@/:?#%&=${X}ü\t"
MODES = {"postgres": "sslmode=verify-full&sslrootcert=", "mysql": "ssl-mode=verify_identity&ssl-ca="}


@pytest.fixture(scope="module", params=["postgres", *FLAVOURS])
def server(request, pems):
    """Its user `guarded` needs TLS and the password."""
    if request.param == "postgres":
        made = Cluster(ssl="on", ssl_cert_file="server.pem", ssl_key_file="server.key")
        for name in ("server.pem", "server.key"):
            shutil.copy(pems / name, made.folder / "data")
            if made.owner:
                shutil.chown(made.folder / "data" / name, made.owner)
        rules = "hostssl all guarded 127.0.0.1/32 scram-sha-256\nhost all admin 127.0.0.1/32 trust\n"
        (made.folder / "data/pg_hba.conf").write_text(rules)
    else:
        made = Server(
            request.param,
            ssl_ca=f"{pems}/ca.pem",
            ssl_cert=f"{pems}/server.pem",
            ssl_key=f"{pems}/server.key",
        )
    with made:
        yield made


@pytest.fixture
def guarded(server, database, tmp_path, pems):
    run = Tailrace(tmp_path, database(server.create_database()), database(server.create_database()))
    run.source(
        "CREATE TABLE t (id int PRIMARY KEY)",
        "INSERT INTO t VALUES (1)",
        "DROP USER IF EXISTS guarded" * run.source.is_mysql or "SELECT",
    )
    cursor = run.source.connection.cursor()
    if run.source.is_mysql:
        cursor.execute("CREATE USER guarded IDENTIFIED BY %s REQUIRE SSL", [PASSWORD])
        run.source("GRANT ALL ON *.* TO guarded", "DROP USER IF EXISTS ''@localhost")
    elif not run.source("SELECT 1 FROM pg_roles WHERE rolname = 'guarded'"):
        cursor.execute("CREATE USER guarded SUPERUSER PASSWORD %s", [PASSWORD])
    plain = [(side, side.url) for side in (run.source, run.target)]

    def use(password="", option="", authority="ca", host="127.0.0.1"):
        for side, url in plain:
            place = url.split("@127.0.0.1")[1]
            mode = MODES["mysql" if side.is_mysql else "postgres"]
            side.url = f"{url.split(':')[0]}://guarded{password}@{host}{place}?{mode}{pems}/{authority}.pem"
        return run.configure(
            {"name": "t", "capture": "binlog" if run.source.is_mysql else "wal"}, source=option, sink=option
        )

    return use


def test_a_password_with_any_character_comes_from_a_variable_a_file_or_a_credential(guarded, tmp_path):
    run = guarded(":${SECRET}")
    run.run("run", "--once", SECRET=PASSWORD)
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/db").write_text(PASSWORD + "\n")
    run.source("INSERT INTO t VALUES (2)")
    assert guarded(option='password_file = "secrets/db"').sync() == {"new": 1}
    (tmp_path / "handed").mkdir()
    (tmp_path / "secrets/db").rename(tmp_path / "handed/secrets_db")
    run.source("INSERT INTO t VALUES (3)")
    run.run("run", "--once", CREDENTIALS_DIRECTORY=str(tmp_path / "handed"))
    run.assert_equal()


def test_another_authority_name_or_password_is_refused_and_no_password_is_shown(guarded):
    right = ":" + quote(PASSWORD, safe="")
    for run_with, reason in [
        (lambda: guarded(right, authority="other"), "certificate"),
        (lambda: guarded(right, host="localhost"), "certificate"),
        (lambda: guarded(right + "wrong"), "guarded"),
    ]:
        run = run_with()
        results = [
            run.run(*words, status=1)
            for words in (["check"], ["check", "--sql"], ["run", "--once"], ["verify"])
        ]
        assert all(reason in each.stderr for each in results), results
        results.append(run.run("status"))
        assert not any("s3cret" in each.stdout + each.stderr for each in results)
    assert not any(
        b"s3cret" in file.read_bytes() for file in (run.folder / "state").rglob("*") if file.is_file()
    )
