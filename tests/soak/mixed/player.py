"""Carries out a scenario as the application, the operator and the user of the targets."""

import contextlib
import re

from tests import slots
from tests.soak import Broken, require
from tests.soak.mixed import leaks, options, sql, targets
from tests.soak.mixed.model import Model
from tests.soak.mixed.process import Process
from tests.soak.mixed.table import INDEXED, KEY
from tests.soak.mixed.views import Views
from tests.soak.mixed.writes import Inapplicable


class Player(contextlib.ExitStack):
    def __init__(self, scenario, servers, folder):
        super().__init__()
        self.scenario, self.servers, self.folder = scenario, servers, folder
        self.model, self.process = Model(scenario), Process(folder)
        self.outputs = leaks.Outputs(self.model, self.process.log)
        self.urls, self.databases, self.folders, self.views = {}, {}, {}, {}

    def play(self):
        """Raises Broken at the first difference."""
        with contextlib.closing(self.process):
            self.set_up()
            for number, (verb, *arguments) in enumerate(self.scenario.steps, 1):
                with targets.about(f"step {number}"), contextlib.suppress(Inapplicable):
                    self.step(verb, arguments)

    def set_up(self):
        for source, (engine, _) in self.scenario.sources.items():
            self.open(source, engine)
            if self.databases[source].is_mysql:
                metadata = "FULL" if self.scenario.logs_column_names else "DEFAULT"
                self.databases[source](f"SET GLOBAL binlog_row_metadata = {metadata}")
        for sink, engine in self.scenario.sinks.items():
            self.open(sink, engine)
        for table in self.model.tables.values():
            self.databases[table.source](sql.create(table))
            if table.capture == "log_table":
                self.databases[table.source](sql.CREATE_LOG_TABLE)
        self.configure()

    def open(self, name, engine):
        if engine == "jsonl":
            self.urls[name], self.folders[name] = f"jsonl:{name}", self.folder / name
            return
        database = self.enter_context(self.servers.database(engine, self.folder / f"{name}.db"))
        self.urls[name], self.databases[name] = database.url, database
        if name not in self.scenario.sources:
            self.views[name] = Views(database)

    def step(self, verb, arguments):
        if statements := self.model.apply(verb, *arguments):
            self.databases[self.model.tables[arguments[0]].source](*statements)
        elif verb in options.STEPS:
            self.configure()
        else:
            getattr(self, verb)(*arguments)
        if self.process.daemon:
            self.outputs.note_run()

    def configure(self):
        (self.folder / "tailrace.toml").write_text(options.configuration(self.model, self.urls))
        if self.process.daemon:
            self.call("reload").require_success()

    def call(self, *words):
        self.outputs.note_run()
        outcome = self.process.call(*words)
        self.check_outputs()
        return outcome

    def check_outputs(self):
        if not self.process.daemon:
            self.outputs.check_new(self.folders.values())

    def operate(self, *words):
        """A command may fail while something waits for a person. The next sync judges that."""
        outcome = self.call(*words)
        if not self.model.may_refuse():
            outcome.require_success()

    def naming(self, table):
        return "--source", table.source, "--table", table.name

    def run(self):
        self.operate("run", "--once")

    def kill_run(self, share):
        self.outputs.note_run()
        self.process.kill(self.process.start("run", "--once"), share)
        self.check_outputs()

    def read_catalog(self):
        with slots.slot_in_use(self.databases["a"]):
            self.outputs.note_run()
            self.process.run_until(slots.COMPLAINT)
        self.check_outputs()

    def start_daemon(self):
        self.process.start_daemon()

    def kill_daemon(self, share):
        self.process.kill_daemon(share)
        self.check_outputs()

    def pause(self, sink, table):
        self.call(
            "pause", "--sink", sink, *(self.naming(self.model.tables[table]) if table else ())
        ).require_success()

    def resync(self, table):
        self.operate("resync", *(self.naming(self.model.tables[table]) if table else ["--all"]))

    def replay(self, sink):
        for source in self.scenario.sources:
            self.operate("replay", "--sink", sink, "--source", source, "--from", "0")

    def repair(self, sink):
        """Where nothing else would be lost with it, a row is first taken from the target."""
        table = self.model.tables["a"]
        if table.load == "upsert" and sink in self.views and not self.model.may_refuse():
            self.databases[sink](f"DELETE FROM {table.name} WHERE {KEY} = 1")
        self.operate("verify", "--repair")

    def purge(self, table, name):
        table = self.model.tables[table]
        self.purge_column(table, table.column(name))

    def purge_column(self, table, column):
        self.call("purge", *self.naming(table), "--column", column.name, "--yes").require_success()
        self.model.note_purge(table, column)

    def add_sink(self, sink, engine):
        self.open(sink, engine)
        self.configure()

    def drop_target(self, sink, makes_again):
        database, name = self.databases[sink], self.model.tables["a"].name
        self.views[sink].drop_all()
        database(*(sql.make_again(database, name) if makes_again else [f"DROP TABLE {name}"]))

    def sync(self, choice):
        """`choice` is what the operator takes if a target waits: "purge" or "keep"."""
        model = self.model
        if self.process.daemon:
            self.process.stop_daemon()
            model.has_daemon = False
            self.check_outputs()
        self.catch_up(choice)
        model.end_round()
        for name in model.left_behind:
            self.drop_everywhere(name)
        self.check()
        model.begin_round()
        self.configure()

    def catch_up(self, choice):
        """Runs until it succeeds. Each stop must be one that the rules allow, and is mended as it asks."""
        model = self.model
        if model.is_paused:
            self.call("resume").require_success()
        outcome = self.call("run", "--once")
        if model.outdated:
            self.mend_configuration(outcome)
            outcome = self.call("run", "--once")
        guarded = [each for each in model.subjects() if model.lost_keys(each)]
        while outcome.status:
            if guarded and "max_deletes" in outcome.said:
                self.allow_deletes(guarded.pop())
            elif self.settle_doubts(outcome.said):
                self.configure()
            elif model.may_wait and "keep_hidden_past" in outcome.said:
                self.answer_hidden_past(model.may_wait, choice)
                model.may_wait = set()
            else:
                outcome.require_success()
            outcome = self.call("run", "--once")
        for table in guarded:
            require(
                not model.must_hold_deletes(table), "deletes that the source did not state passed max_deletes"
            )

    def mend_configuration(self, outcome):
        if outcome.status:
            names = set().union(*self.model.outdated.values(), ["keep_hidden_past"])
            require(
                any(each in outcome.said for each in names), f"the stop names none of {names}\n{outcome.said}"
            )
            self.check_bystander()
        for table in self.model.subjects():
            if table.lacks_entry and table.load != "upsert":
                # The wildcard may have made a target in its own load mode, which cannot be changed.
                self.drop_everywhere(table.name)
        self.configure()

    def settle_doubts(self, said):
        """Names in `include` the columns that Tailrace had reason to doubt. False if there are none."""
        has_settled = False
        for source, names in re.findall(r'source "(\w+)": .* columns? (".*") may hold what was hidden', said):
            table, doubted = self.model.tables[source], set(re.findall(r"\w+", names))
            if doubted <= table.doubtful_names() and not table.included:
                table.included, table.is_interrupted, has_settled = sorted(doubted), True, True
        return has_settled

    def check_bystander(self):
        """One table's stop stops no other."""
        table = self.model.bystander
        expected = sorted((key, row[table.column("n")]) for key, row in table.rows.items())
        for sink, views in self.views.items():
            is_there = table.name in targets.table_names(views.database)
            found = is_there and sorted(views.database(f"SELECT {KEY}, n FROM {table.name}"))
            require(found == expected, f"another table's stop has stopped {table.name} in the sink {sink}")

    def allow_deletes(self, table):
        for sink, views in self.views.items():
            if self.model.since[sink, table] < self.model.round and table.load == "upsert":
                keys = {row[KEY] for row in targets.own_records(self.model, table, views.database)}
                require(
                    len(keys & self.model.lost_keys(table)) > 1000, f"the sink {sink} lost rows that are held"
                )
        self.call("resync", *self.naming(table), "--allow-deletes")

    def answer_hidden_past(self, tables, choice):
        for table in sorted(tables, key=lambda each: each.source):
            if choice == "keep" and table.load != "upsert":
                table.keeps_hidden_past = True
                self.configure()
            else:
                for column in table.columns:
                    if column.mask:
                        self.purge_column(table, column)

    def drop_everywhere(self, name):
        for views in self.views.values():
            views.drop_all()
            views.database(f"DROP TABLE IF EXISTS {name}")

    def check(self):
        model = self.model
        for sink, place in (self.folders | self.databases).items():
            if sink in model.sinks:
                targets.check_sink(model, sink, place, model.tables.values())
        target, names = (
            model.tables["a"].name,
            {each.name for table in model.subjects() for each in table.outputs()},
        )
        for sink, views in self.views.items():
            leaks.check_database(model, sink, views.database)
            with targets.about(f"sink {sink}"):
                views.drop(model.renamed)
                views.check(target, names)
                if model.round == 1 and INDEXED in names and not views.columns:
                    views.create_index(target)
                views.create(target, names)
        if model.markers() - model.note_run():
            for source in self.scenario.sources:
                self.call("tail", "--source", source).require_success()
        leaks.check_state(model, self.folder / "state")


def play(scenario, servers, folder):
    """Returns what went wrong, or None."""
    try:
        with Player(scenario, servers, folder) as player:
            player.play()
    except Broken as error:
        return str(error)
    return None
