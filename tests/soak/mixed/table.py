"""A source table as the model knows it: its columns, its rows, and every state of each key."""

from collections import defaultdict

from tests.soak.mixed.transform import Column, Transform
from tests.soak.mixed.values import is_large, marker_of
from tests.soak.mixed.versions import State

KEY = "id"
STAMP = "stamp"
TWIN = "_twin"  # Ends the name of a column that is to replace another.
INDEXED = "total"  # The user of the targets has an index on it.
LOG_TABLE = "changes"
FIRST_COLUMNS = {KEY: "int", "qty": "int", "total": "int", "ssn": "varchar(20)", "body": "text"}


class Table:
    def __init__(self, source, name, engine, capture, load="upsert", remember="rows"):
        self.source, self.name, self.engine, self.capture = source, name, engine, capture
        self.load, self.remember = load, remember
        self.wildcard_capture = "compare" if capture == "log_table" else capture
        self.changed_keys = []  # Each key that a commit has changed, as an application's log would list them.
        types = {KEY: "int", "n": "int"} if name == "other" else FIRST_COLUMNS
        self.columns = [Column([each], types[each]) for each in types]
        if capture == "timestamp":
            self.columns.insert(1, Column([STAMP], "bigint"))
        self.dropped, self.rows, self.transform = [], {}, Transform()
        self.states = defaultdict(list)
        self.keeps_hidden_past = False
        self.round, self.synced_keys = 0, set()
        self.begin_round()

    def begin_round(self):
        # Under these, the log does not yield each version, so only the state at the sync is certain.
        self.is_interrupted = self.round == 0
        self.has_new_transform = self.may_be_filled = False
        self.old_names = {each.name: each for each in self.columns}
        self.hidden_names = {each.name for each in self.columns if each.mask}
        self.rewritten_texts = set()  # The names of the text columns in which a value has changed.
        self.included = []  # The names about which a person has settled Tailrace's doubt.
        self.maybe_new = set()  # The outputs that were renamed without evidence, and may arrive as new ones.
        self.lacks_entry = False  # It was renamed, and only the wildcard selects it for now.
        # For each key with a logged row that lacks a large value: the keys that its rows have had.
        self.unchanged_toast = defaultdict(set)
        for column in self.columns:
            column.is_newly_hidden = False
            column.recent_markers = {marker_of(row[column]) for row in self.rows.values()} - {None}
        for column in self.dropped:
            column.recent_markers = set()

    def doubtful_names(self):
        """Without column numbers, a new column may be a hidden one that has lost its name in this round."""
        newcomers = {each.name for each in self.columns if self.old_names.get(each.name) is not each}
        # A column may have lost its name before Tailrace has seen that its hiding was lifted.
        lifted = {self.old_names[name].name for name in self.hidden_names if not self.old_names[name].mask}
        if self.engine == "postgres":
            return lifted & newcomers
        if any(self.column(name) is not self.old_names[name] for name in self.hidden_names):
            # Or it has taken the name of another text, if that one's values are no longer those stored.
            return newcomers | self.rewritten_texts
        # A name that is added again behind a hidden column of its type looks as if the two had been swapped.
        hidden_types = {self.old_names[name].type for name in self.hidden_names}
        return {name for name in newcomers & self.old_names.keys() if self.column(name).type in hidden_types}

    def reads_log(self):
        return self.capture in ("wal", "binlog")

    def column(self, name):
        return next((each for each in self.columns if each.name == name), None)

    def outputs(self):
        return [*(each.output for each in self.columns if each.output), *self.transform.derived]

    def results(self):
        """What the transform makes of each row that it does not filter out."""
        results = {key: self.transform.apply(row) for key, row in self.rows.items()}
        return {key: result for key, result in results.items() if result is not None}

    def record(self, key, is_logged=False, may_repeat=False):
        row = self.rows.get(key)
        results = [self.transform.apply(row)]
        if self.lacks_entry:
            results.append(Transform().apply(row))
            may_repeat = True
        self.states[key].append(State(row, self.round, results, is_logged and self.reads_log(), may_repeat))

    def put(self, key, row, earlier=None):
        """A commit leaves the key with this row, or with None. An update names the `earlier` row."""
        if row == self.rows.get(key):
            return
        if row is None:
            del self.rows[key]
        else:
            self.rows[key] = row
            for column, value in row.items():
                if marker := marker_of(value):
                    column.markers.add(marker)
                    column.recent_markers.add(marker)
                if (
                    column.is_text()
                    and key in self.synced_keys
                    and not (earlier and earlier[column] == value)
                ):
                    self.rewritten_texts.add(column.name)
                if self.capture == "wal" and earlier and is_large(value) and value == earlier[column]:
                    former = earlier[self.column(KEY)]
                    self.unchanged_toast[key] |= {key, former, *self.unchanged_toast.get(former, ())}
        self.changed_keys.append(key)
        self.record(key, is_logged=True)

    def reshape(self, change=dict, may_repeat=False):
        """A migration or a transform gives each row a state that no commit has logged."""
        for key, row in self.rows.items():
            self.rows[key] = change(row)
            self.record(key, may_repeat=may_repeat or self.remember == "fingerprints")

    def recent_states(self, key):
        return [each for each in self.states[key] if each.round == self.round]

    def transform_changed(self):
        """The commits of this round may be captured before the change or after it."""
        self.has_new_transform = True
        for key in self.states:
            for state in self.recent_states(key):
                for by_name in (False, True):
                    if (result := self.transform.apply(state.row, by_name)) not in state.results:
                        state.results.append(result)
        self.reshape()

    def note_takeover(self, twin):
        """A twin that takes another's name before Tailrace has seen it came and went under its own name."""
        twin.clear.may_have_moved = True  # Past rows in which it is NULL may keep the other's value.
        if not twin.clear.is_synced:
            for key in self.states:
                for state in self.recent_states(key):
                    state.unknown.add(twin.clear)

    def outputs_named(self, names):
        outputs = {each for states in self.states.values() for state in states for each in state.certain}
        return [each for each in outputs if set(each.names) & set(names)]

    def forget(self, outputs):
        """Their values may be erased from all past versions."""
        for states in self.states.values():
            for state in states:
                for output in outputs:
                    state.certain.pop(output, None)

    def must_read_toast(self):
        """Whether Tailrace may hold nothing from which to complete a row that the log has in part."""
        transform = self.transform
        is_partial = transform.where or (transform.rule and transform.on_fail == "quarantine")
        return self.remember == "fingerprints" or self.has_new_transform or self.is_interrupted or is_partial

    def end_round(self, had_daemon):
        if self.lacks_entry:
            self.lacks_entry = False
            self.reshape(may_repeat=True)
        new_outputs = {each for each in self.outputs() if not each.is_synced or each in self.maybe_new}
        for output in new_outputs:
            output.is_synced = True
        # A daemon polls with the columns that it knows, and so is the log of a table read until it stops.
        may_be_late = self.is_interrupted or (had_daemon and not self.reads_log())
        may_repeat = bool(self.maybe_new or (new_outputs and may_be_late and self.round > 0))
        if may_repeat:
            self.reshape()
        # A fill from fingerprints reads the source, and rows in which that is ahead are reported again.
        may_repeat |= self.may_be_filled and self.remember == "fingerprints"
        for key, states in self.states.items():
            recent = self.recent_states(key)
            for state in recent:
                state.is_logged &= not self.is_interrupted
                if not state.is_logged and state is not states[-1]:
                    state.unknown |= new_outputs
                state.may_repeat |= may_repeat
                state.conclude()
            states[-1].last_sync = self.round
        if self.must_read_toast():
            for key, keys in self.unchanged_toast.items():
                blur(self.recent_states(key), [each for other in keys for each in self.recent_states(other)])
        self.synced_keys = set(self.results())
        self.round += 1
        self.begin_round()


def blur(states, donors):
    """A value that is read from the source is its present one, so it may be that of any donor."""
    mixed = defaultdict(set)
    for state in donors:
        for output, values in state.possible.items():
            mixed[output] |= values
    for state in states[:-1]:
        state.is_logged, state.may_repeat, state.certain = False, True, {}
        state.results = [*state.results, None]
        state.possible = dict(mixed)
