"""Looks for the markers of hidden values, wherever Tailrace writes."""

from collections import Counter

from tests.soak import require
from tests.soak.mixed.targets import lines_of, records, table_names


def require_none(markers, text, place):
    found = sorted(each for each in markers if each in text)
    require(not found, f"a hidden value is in {place}\n{found}")


def check_database(model, sink, database):
    unseen = model.markers() - model.captured
    kept = [table for table in model.subjects() if table.keeps_hidden_past]
    kept_markers = set().union(*(each.markers for table in kept for each in table.columns + table.dropped))
    for name in table_names(database):
        rows = records(database, name)
        text = str(
            [[bytes(each) if isinstance(each, memoryview) else each for each in row.values()] for row in rows]
        )
        hidden = model.hidden_markers() - (kept_markers if any(each.name == name for each in kept) else set())
        require_none(unseen | hidden, text, f"the table {name} of the sink {sink}")


def check_state(model, folder):
    """The store compresses with LZ4, which leaves the first occurrence of random letters as it is."""
    if unseen := model.markers() - model.captured:
        for file in filter(lambda each: each.is_file(), folder.rglob("*")):
            require_none(unseen, file.read_bytes().decode("latin-1"), f"the state folder, in {file.name}")


class Outputs:
    """Messages and JSON Lines cannot be taken back, so each is judged by what was hidden at its time."""

    def __init__(self, model, log):
        self.model, self.log = model, log
        self.allowed, self.read_bytes, self.lines = set(), 0, {}

    def note_run(self):
        self.allowed |= self.model.note_run()

    def check_new(self, folders):
        """Call it while Tailrace does not run."""
        forbidden = self.model.markers() - self.allowed
        said = self.log.read_bytes()
        require_none(forbidden, said[self.read_bytes :].decode("latin-1"), "the output of a command")
        for folder in folders:
            lines = Counter(lines_of(folder))
            new = lines - self.lines.get(folder, Counter())
            require_none(forbidden, "\n".join(new), f"new lines of the sink {folder.name}")
            self.lines[folder] = lines
        self.allowed, self.read_bytes = set(), len(said)
