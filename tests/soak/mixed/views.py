"""The views that a user keeps on a target: one for each column, as a rename may break that column's."""

from collections import Counter

from tests.soak import Broken, require
from tests.soak.mixed.table import KEY
from tests.soak.places import REFUSALS

TWIN = "_twin"


class Views:
    def __init__(self, database):
        self.database, self.columns = database, set()

    def drop(self, names):
        for name in self.columns & names:
            self.database(f"DROP VIEW IF EXISTS view_of_{name}")
        self.columns -= names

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

    def create(self, target, names):
        for name in sorted(names - self.columns - {KEY}):
            if not name.endswith(TWIN):  # Nobody builds on a column that is about to be renamed.
                self.database(f"CREATE VIEW view_of_{name} AS SELECT {KEY}, {name} FROM {target}")
                self.columns.add(name)
