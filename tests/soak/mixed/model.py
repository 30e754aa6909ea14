"""All that the steps so far imply. It never looks at Tailrace, and needs no server."""

from tests.soak.mixed import migrations, options, writes
from tests.soak.mixed.table import Table
from tests.soak.mixed.writes import expect

DELETES_FLOOR = 1000


class Model:
    def __init__(self, scenario):
        self.scenario, self.sinks = scenario, dict(scenario.sinks)
        self.tables = {
            source: Table(source, "t", engine, capture, scenario.load, scenario.remember)
            for source, (engine, capture) in scenario.sources.items()
        }
        first = self.tables["a"]
        self.bystander = self.tables["other"] = Table("a", "other", first.engine, first.wildcard_capture)
        # For each sink and table, the round in which its target began.
        self.since = {(sink, table): 0 for sink in self.sinks for table in self.tables.values()}
        self.has_daemon = False
        self.captured = set()  # The markers that Tailrace may have read in the clear, and has not purged.
        self.begin_round()

    def begin_round(self):
        self.outdated = {}  # For each table, the names in the configuration that a migration has taken away.
        self.may_wait = set()  # The tables whose targets may hold hidden values that the source lacks.
        self.erasable = {}  # For each table, the outputs that hiding may erase.
        self.renamed, self.left_behind = set(), set()
        self.is_paused = self.had_daemon = False
        self.dropped_outputs = set()  # Those whose values the source cannot give again.
        self.may_rewrite_rows = False  # A row may be deleted and written again, without its dropped columns.

    def end_round(self):
        for table, outputs in self.erasable.items():
            if not table.keeps_hidden_past or table.load != "history":
                table.forget(outputs)
        for table in self.tables.values():
            table.end_round(self.had_daemon)

    @property
    def round(self):
        return self.bystander.round

    def subjects(self):
        return [each for each in self.tables.values() if each is not self.bystander]

    def is_shared(self, table):
        return table is not self.bystander and len(self.scenario.sources) > 1

    def outdate(self, table, name):
        """The table may stop until a person mends the configuration, and stores nothing meanwhile."""
        self.outdated.setdefault(table, set()).add(name)
        table.is_interrupted = True

    def lost_keys(self, table):
        """Those that the targets had at the last sync, if max_deletes is concerned with so many."""
        lost = table.synced_keys - table.results().keys()
        return lost if len(lost) > DELETES_FLOOR else set()

    def must_hold_deletes(self, table):
        """Whether the source has stated none of them: they are filtered out, or only a scan can miss them."""
        filtered = self.lost_keys(table) & table.rows.keys()
        is_inferred = len(filtered) > DELETES_FLOOR or table.capture in ("compare", "timestamp", "reload")
        return is_inferred and not table.lacks_entry

    def may_refuse(self):
        has_lost = any(map(self.lost_keys, self.subjects()))
        has_doubt = any(each.doubtful_names() for each in self.subjects())
        return bool(has_doubt or self.outdated or self.may_wait or self.is_paused or has_lost)

    def columns(self):
        return [each for table in self.subjects() for each in table.columns + table.dropped]

    def markers(self):
        return set().union(*(each.markers for each in self.columns()))

    def hidden_markers(self):
        return set().union(*(each.markers for each in self.columns() if each.mask))

    def note_run(self):
        """Tailrace runs now. Returns the markers that it may show."""
        self.captured |= set().union(*(each.recent_markers for each in self.columns() if not each.mask))
        return self.captured - self.hidden_markers()

    def note_purge(self, table, column):
        self.captured -= column.markers
        table.forget(table.outputs_named(column.names))

    def note_fill(self):
        for table in self.tables.values():
            table.may_be_filled = True

    def apply(self, verb, *arguments):
        """Returns the statements for the source. Raises Inapplicable, and then has changed nothing."""
        if verb in writes.STEPS:
            return writes.apply(verb, self.table(arguments[0]), *arguments[1:])
        if verb in migrations.STEPS:
            return migrations.STEPS[verb](self, self.table(arguments[0]), *arguments[1:])
        if verb in options.STEPS:
            table = self.table(arguments[0])
            expect(not self.outdated)
            options.STEPS[verb](self, table, *arguments[1:])
            table.transform_changed()
        else:
            getattr(self, f"on_{verb}")(*arguments)
        return []

    def table(self, name):
        expect(name in self.tables)
        return self.tables[name]

    def expect_loaded(self, sink):
        expect(
            sink in self.sinks and all(self.since[sink, each] < self.round for each in self.tables.values())
        )

    def on_sync(self, choice):
        """The player ends the round once Tailrace has caught up."""
        for table in self.subjects():
            # Without column numbers, a text that went as a hidden name came may have been renamed to it.
            has_hidden_newcomer = any(
                each.mask and each.name not in table.old_names for each in table.columns
            )
            gone = [each.clear for each in table.dropped if each.is_text() and table.round in each.rounds]
            if table.engine != "postgres" and has_hidden_newcomer and gone:
                self.may_wait.add(table)
                self.erasable.setdefault(table, []).extend(gone)
                for output in gone:
                    output.is_synced = False

    def on_kill_run(self, share):
        expect(not self.has_daemon)

    def on_read_catalog(self):
        """A daemon that starts amid migrations sees a definition that is gone before it reads the log."""
        is_logged = self.scenario.sources["a"][1] == self.tables["a"].capture == "wal"
        expect(is_logged and self.round > 0 and not self.has_daemon and not self.outdated)

    def on_start_daemon(self):
        expect(not self.has_daemon and not self.outdated)
        self.has_daemon = self.had_daemon = True

    def on_kill_daemon(self, share):
        expect(self.has_daemon)
        self.has_daemon = False

    def on_pause(self, sink, table):
        self.expect_loaded(sink)
        expect(not self.outdated and (table is None or table in self.tables))
        self.is_paused = True

    def on_run(self):
        expect(not self.has_daemon)

    def on_resync(self, table):
        expect(self.round > 0 and (table is None or table in self.tables))
        self.note_fill()

    def on_replay(self, sink):
        self.expect_loaded(sink)
        self.may_rewrite_rows = True

    def on_repair(self, sink):
        self.expect_loaded(sink)
        self.may_rewrite_rows = True
        self.note_fill()

    def on_purge(self, table, name):
        column = self.table(table).column(name)
        expect(column and column.mask and not column.is_newly_hidden and not self.may_refuse())

    def on_add_sink(self, sink, engine):
        expect(sink not in self.sinks and not self.outdated)
        self.sinks[sink] = engine
        self.note_fill()
        self.since |= {(sink, table): self.round for table in self.tables.values()}

    def on_drop_target(self, sink, makes_again):
        self.expect_loaded(sink)
        expect(self.sinks[sink] != "jsonl")
        self.note_fill()
        self.since |= {(sink, table): self.round for table in self.subjects()}
