"""Reaching a MySQL or MariaDB server: addresses, passwords, TLS and privileges."""

import socket
from urllib.parse import quote

import pytest

from tests.harness import Tailrace
from tools.mysql import FLAVOURS, Server, run_sql

PASSWORD = "s3cret@/:?#%&ü"
TABLE = "CREATE TABLE t (id int PRIMARY KEY)"
ROW = "INSERT INTO t VALUES (1)"


def loopback_addresses():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return ["127.0.0.1"]
    return ["127.0.0.1", "::1"]


@pytest.fixture(scope="module", params=FLAVOURS)
def server(request, pems):
    files = {"ssl_ca": "ca.pem", "ssl_cert": "server.pem", "ssl_key": "server.key"}
    settings = {name: str(pems / file) for name, file in files.items()}
    with Server(request.param, bind_address=",".join(loopback_addresses()), **settings) as started:
        run_sql(started.url(), "DROP USER IF EXISTS ''@localhost")
        yield started


class Account:
    """A user of its own in a database of its own, into which a pipeline loads one row."""

    def __init__(self, server, database, folder):
        self.server = server
        self.run = Tailrace(folder, database("sqlite"), database(server.create_database()))
        self.run.source(TABLE, ROW)
        self.admin = self.run.target
        self.name = self.admin.url.rsplit("/", 1)[1]
        self.admin(f"CREATE USER {self.name} IDENTIFIED BY '{PASSWORD}'")

    def grant_all(self):
        self.admin(f"GRANT ALL ON {self.name}.* TO {self.name}")
        return self

    def use(self, host="127.0.0.1:{port}", query="", password=PASSWORD, options="", **table):
        user = f"{self.name}:{quote(password, safe='')}" if password else self.name
        self.admin.url = f"mysql://{user}@{host.format(port=self.server.port)}/{self.name}?{query}"
        return self.run.configure({"name": "t", "capture": "compare", **table}, more=options)

    def check(self, status=0, **url):
        result = self.use(**url).run("check", status=status)
        assert "s3cret" not in result.stdout + result.stderr
        return result.stderr

    def follow_hints(self, **url):
        """Runs the SQL that `check` suggests, after which the row must load. Returns that SQL."""
        hints = [line.split("hint: ")[1] for line in self.check(1, **url).splitlines() if "hint: " in line]
        statements = [hint.split("run: ")[-1] for hint in hints]
        self.admin(*statements)
        self.check(**url)
        assert self.run.sync() == {"new": 1}
        return statements


@pytest.fixture
def account(server, database, tmp_path):
    return Account(server, database, tmp_path)


def test_every_form_of_address_reaches_the_server(account, server):
    account.grant_all()
    path = quote(server.settings["socket"], safe="")
    for host in ["localhost", *(f"[{each}]" if ":" in each else each for each in loopback_addresses())]:
        account.check(host=host + ":{port}")
    account.check(host="", query=f"socket={path}")
    account.check(host=path)


def test_a_password_may_come_from_a_file_or_a_variable(account):
    (account.grant_all().run.folder / "password").write_text(PASSWORD + "\n")
    account.check(password="", options='password_file = "password"')
    run = account.use(password="VARIABLE")
    run.file.write_text(run.file.read_text().replace("VARIABLE", "${WORD}"))
    run.run("check", WORD=PASSWORD)


@pytest.mark.parametrize("mode", ["disabled", "required"])
def test_the_first_login_of_a_user_needs_no_cached_password(account, mode):
    account.grant_all().check(query=f"ssl-mode={mode}")


def test_a_failed_login_shows_no_password(account):
    assert "Access denied" in account.grant_all().check(1, password="s3cret-wrong")
    assert "s3cret" not in account.run.fails()
    assert "check that the server is running" in account.check(1, host="", query="socket=no-such-socket")
    assert "unknown or empty option" in account.check(2, query="password=s3cret")


def test_each_mode_but_disabled_encrypts(account, pems):
    account.grant_all().admin(f"ALTER USER {account.name} REQUIRE SSL")
    assert "Access denied" in account.check(1, query="ssl-mode=disabled")
    account.check()
    for mode in ("preferred", "required", "verify_ca", "verify_identity"):
        account.check(query=f"ssl-mode={mode}&ssl-ca={pems}/ca.pem")


@pytest.mark.parametrize(
    "query",
    [
        "ssl-ca={}/other.pem",
        "ssl-mode=verify_ca&ssl-ca={}/other.pem",
        "ssl-mode=verify_ca&ssl-ca={}/missing.pem",
        "ssl-mode=verify_identity&ssl-ca={}/other.pem",
        "ssl-mode=verify_identity",
    ],
)
def test_a_certificate_from_another_authority_is_refused(account, pems, query):
    assert "(error 2026)" in account.grant_all().check(1, query=query.format(pems))


def test_only_verify_identity_minds_the_host_s_name(account, pems):
    account.grant_all().check(host="localhost:{port}", query=f"ssl-mode=verify_ca&ssl-ca={pems}/ca.pem")
    said = account.check(1, host="localhost:{port}", query=f"ssl-mode=verify_identity&ssl-ca={pems}/ca.pem")
    assert "(error 2026)" in said


def test_a_client_s_certificate_is_presented(account, pems):
    account.grant_all().admin(f"ALTER USER {account.name} REQUIRE X509")
    assert "Access denied" in account.check(1, query="ssl-mode=required")
    account.check(query=f"ssl-cert={pems}/client.pem&ssl-key={pems}/client.key")


@pytest.mark.parametrize(
    ("held", "missing"),
    [
        ("USAGE", "CREATE, SELECT, INSERT, UPDATE, DELETE"),
        ("SELECT", "CREATE, INSERT, UPDATE, DELETE"),
        ("CREATE, SELECT, INSERT, UPDATE", "DELETE"),
    ],
)
def test_check_gives_the_grant_that_a_sink_lacks(account, held, missing):
    name = account.name
    account.admin(f"GRANT {held} ON {name}.* TO {name}")
    assert account.follow_hints() == [f"GRANT {missing} ON `{name}`.* TO '{name}'@'%'"]
    account.run.assert_equal()


def test_check_gives_the_grant_for_a_target_in_a_new_database(account):
    name = account.grant_all().name
    assert account.follow_hints(target=f"raw`{name}.t") == [
        f"GRANT CREATE, SELECT, INSERT, UPDATE, DELETE ON `raw``{name}`.* TO '{name}'@'%'"
    ]
    assert account.admin.rows(f"`raw``{name}`.t") == [(1,)]


def test_a_table_of_many_texts_needs_a_privilege_only_in_mysql(account, server):
    account.grant_all().run.source(*(f"ALTER TABLE t ADD c{at} text" for at in range(400)))
    run = account.use()
    if server.flavour == "mysql":
        grant = f"GRANT SESSION_VARIABLES_ADMIN ON *.* TO '{account.name}'@'%'"
        assert grant in run.fails()
        account.admin(grant)
    run.sync()
    run.assert_equal()


def test_the_privileges_of_a_role_count(account, server):
    name, word = account.name, "FOR" if server.flavour == "mariadb" else "TO"
    account.admin(f"CREATE ROLE r{name}", f"GRANT ALL ON {name}.* TO r{name}", f"GRANT r{name} TO {name}")
    account.admin(f"SET DEFAULT ROLE r{name} {word} {name}")
    assert account.use().sync() == {"new": 1}


def test_check_names_a_missing_database(account):
    account.grant_all().admin(f"DROP DATABASE {account.name}")
    assert account.follow_hints() == [f"CREATE DATABASE `{account.name}`"]


def test_check_names_a_read_only_server(account):
    account.grant_all().admin("SET GLOBAL read_only = ON")
    assert account.follow_hints() == ["SET GLOBAL read_only = OFF"]


def test_a_server_without_tls_is_refused_where_tls_was_asked_for(database, tmp_path, server, pems):
    with_tls = server.settings
    server.crash()
    server.settings = {name: value for name, value in with_tls.items() if not name.startswith("ssl")}
    if server.flavour == "mysql":
        server.settings["tls_version"] = ""
    server.start()
    try:
        account = Account(server, database, tmp_path).grant_all()
        for mode in ("disabled", "preferred"):
            account.check(query=f"ssl-mode={mode}")
        for mode in ("required", "verify_ca"):
            assert "the server offers none" in account.check(1, query=f"ssl-mode={mode}&ssl-ca={pems}/ca.pem")
        said = account.check(1, query=f"ssl-mode=verify_identity&ssl-ca={pems}/ca.pem")
        assert "the server does not support it" in said
    finally:
        server.crash()
        server.settings = with_tls
        server.start()
