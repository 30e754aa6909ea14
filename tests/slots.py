"""Keeps Tailrace from PostgreSQL's log, so that it reads the catalog and gets no further."""

import contextlib

import psycopg2.extras

from tools.process import wait_until

COMPLAINT = "is still in use"


@contextlib.contextmanager
def slot_in_use(database):
    """Another reader has the database's slot, and confirms nothing."""
    slots = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"

    def await_release():
        wait_until(lambda: not database(f"{slots} AND active"), "the slot to be released")

    await_release()
    reader = psycopg2.connect(database.url, connection_factory=psycopg2.extras.LogicalReplicationConnection)
    with contextlib.closing(reader):
        options = {
            "proto_version": 1,
            "publication_names": database.one("SELECT pubname FROM pg_publication"),
        }
        reader.cursor().start_replication(database.one(slots), options=options)
        yield
    await_release()
