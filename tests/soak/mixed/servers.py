"""One server for each engine, started when it is first needed and shared by all scenarios."""

import contextlib

from tests.harness import Database
from tools.mysql import Server
from tools.postgres import Cluster
from tools.process import wait_until

UNSYNCED = {"innodb_flush_log_at_trx_commit": "0", "innodb_doublewrite": "OFF", "performance_schema": "OFF"}


class Servers(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.started = {}

    def server(self, engine):
        if engine not in self.started:
            server = Cluster(autovacuum="off") if engine == "postgres" else Server(engine, **UNSYNCED)
            self.started[engine] = self.enter_context(server)
        return self.started[engine]

    @contextlib.contextmanager
    def database(self, engine, file):
        """An empty one, which is dropped afterwards. Only SQLite uses the file."""
        url = f"sqlite:{file}" if engine == "sqlite" else self.server(engine).create_database()
        database = Database(url)
        try:
            yield database
        finally:
            database.connection.close()
            if engine != "sqlite":
                self.drop(engine, url.rsplit("/", 1)[1])

    def drop(self, engine, name):
        admin = Database(self.server(engine).url())
        with contextlib.closing(admin.connection):
            if engine == "postgres":
                users = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
                wait_until(lambda: not admin(users), "the sessions to end")
            admin(f"DROP DATABASE {name}")
