"""What a user builds on a target: an index, and a view for each column, so that a rename breaks no other."""

from collections import Counter

from tests.soak import Broken, require
from tests.soak.mixed.table import INDEXED, KEY, TWIN
from tests.soak.places import REFUSALS


def indexed_columns(database):
    if database.is_sqlite:
        return database("SELECT name FROM pragma_index_info('users_index')")
    if database.is_mysql:
        where = "table_schema = database() AND index_name = 'users_index'"
        return database(f"SELECT column_name FROM information_schema.statistics WHERE {where}")
    return database("SELECT pg_get_indexdef(oid, 1, true) FROM pg_class WHERE relname = 'users_index'")


class Views:
    def __init__(self, database):
        self.database, self.columns = database, set()
        self.has_index = False

    def drop(self, names):
        for name in self.columns & names:
            self.database(f"DROP VIEW IF EXISTS view_of_{name}")
        self.columns -= names
        self.has_index &= INDEXED not in names

    def drop_all(self):
        self.drop(set(self.columns))

    def check(self, target, names):
        """The target has been compared with the model, so a view need only equal the column of its name."""
        for name in sorted(self.columns & names):
            try:
                shown = self.database(f"SELECT {KEY}, {name} FROM view_of_{name}")
            except REFUSALS as error:
                raise Broken(f"the view on {name} is broken: {error}") from None
            held = self.database(f"SELECT {KEY}, {name} FROM {target}")
            require(
                Counter(shown) == Counter(held), f"the view on {name} differs\n{shown!s:.500}\n{held!s:.500}"
            )

        if self.has_index and INDEXED in self.columns & names:
            found = indexed_columns(self.database)
            require(found == [(INDEXED,)], f"the index on {INDEXED} is now on {found}")

    def create_index(self, target):
        self.database(f"CREATE INDEX users_index ON {target} ({INDEXED})")
        self.has_index = True

    def create(self, target, names):
        for name in sorted(names - self.columns - {KEY}):
            if not name.endswith(TWIN):  # Nobody builds on a column that is about to be renamed.
                self.database(f"CREATE VIEW view_of_{name} AS SELECT {KEY}, {name} FROM {target}")
                self.columns.add(name)
