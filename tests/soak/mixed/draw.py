"""Turns a seed into a scenario. It follows its own steps in a model, so as to draw ones that apply."""

import contextlib
import itertools
import random

from tests.soak.mixed.migrations import STEPS, WIDER
from tests.soak.mixed.model import Model
from tests.soak.mixed.scenario import Scenario
from tests.soak.mixed.table import INDEXED, KEY, STAMP, TWIN
from tests.soak.mixed.values import TEXT_TYPES, new_marker
from tests.soak.mixed.writes import Inapplicable, expect

ENGINES = {"postgres": 4, "mariadb": 2, "mysql": 1, "sqlite": 2}
POLLING = {"trigger": 5, "compare": 2, "timestamp": 1, "log_table": 1, "reload": 1}
LOGS = {"postgres": "wal", "mariadb": "binlog", "mysql": "binlog"}
LOADS = {"upsert": 3, "history": 4, "soft_delete": 1.5, "append": 1.5}
MASKS = ["exclude", "exclude", "redact({})", "mask({}, 0, 4)", "length({})"]
NUMBER_TYPES = ("int", "bigint")


def weighted(dice, weights):
    return dice.choices(list(weights), list(weights.values()))[0]


def draw_strategy(dice, engine):
    return LOGS[engine] if engine in LOGS and dice.random() < 0.7 else weighted(dice, POLLING)


def draw_pipeline(dice):
    engine = weighted(dice, ENGINES)
    sources = {"a": [engine, draw_strategy(dice, engine)]}
    if dice.random() < 0.2:
        sources["b"] = [engine, draw_strategy(dice, engine)]
    sinks = {"dw": weighted(dice, ENGINES)}
    if dice.random() < 0.5:
        sinks["files"] = "jsonl"
    reloads = any(capture == "reload" for _, capture in sources.values())
    remember = "fingerprints" if dice.random() < 0.25 and not reloads else "rows"
    return Scenario(sources, sinks, weighted(dice, LOADS), remember, wildcard=dice.random() < 0.4, steps=[])


class Author:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.timing = random.Random(f"timing {seed}")
        self.scenario = draw_pipeline(self.dice)
        self.scenario.logs_column_names = random.Random(f"metadata {seed}").random() < 0.3
        self.model = Model(self.scenario)
        self.table = self.model.tables["a"]
        self.numbers = itertools.count(1)

    def chance(self, probability):
        return self.dice.random() < probability

    def emit(self, *step):
        self.model.apply(*step)
        self.scenario.steps.append(list(step))
        if step[0] in STEPS and self.timing.random() < 0.3:
            with contextlib.suppress(Inapplicable):
                self.emit("read_catalog")

    def emit_for_all(self, verb, *arguments):
        """Tables that share a target are migrated alike, one after the other."""
        self.emit(verb, "a", *arguments)
        if "b" in self.model.tables:
            self.emit(verb, "b", *arguments)

    def any_source(self):
        return self.dice.choice(list(self.scenario.sources))

    def any_sink(self):
        return self.dice.choice(list(self.model.sinks))

    def any_column(self, types=None, source="a", is_hidden=None):
        columns = [each for each in self.model.tables[source].columns if each.name not in (KEY, STAMP)]
        columns = [each for each in columns if types is None or each.type in types]
        columns = [each for each in columns if is_hidden in (None, bool(each.mask))]
        expect(columns)
        return self.dice.choice(columns)

    def new_name(self):
        return f"c{next(self.numbers)}"

    def share(self):
        return round(self.dice.uniform(0.2, 1), 2)

    def value(self, column):
        if self.chance(0.15):
            return None
        if column.type in TEXT_TYPES:
            may_be_large = column.type == "text" and not column.names[0].startswith(INDEXED)
            return new_marker(self.dice) + "+" * (may_be_large and self.chance(0.4))
        return self.dice.randrange(1000) + 5 * 10**9 * (column.type == "bigint" and self.chance(0.3))

    def change(self, table):
        columns = [each for each in table.columns if each.name not in (KEY, STAMP)]
        keys = [*range(1, 6), *[5 * 10**9] * (table.column(KEY).type == "bigint")]
        key, other_key = self.dice.sample(keys, 2)
        if key not in table.rows:
            return ["insert", key, {each.name: self.value(each) for each in columns}]
        if self.chance(0.2):
            return ["delete", key]
        if other_key not in table.rows and self.chance(0.4):
            return ["update", key, {KEY: other_key}]
        chosen = self.dice.sample(columns, min(len(columns), self.dice.randint(1, 2)))
        return ["update", key, {each.name: self.value(each) for each in chosen}]

    def write(self, source=None):
        source = source or self.any_source()
        count = self.dice.choice([1, 1, 2, 4])
        self.emit("write", source, *(self.change(self.model.tables[source]) for _ in range(count)))

    def some_writes(self):
        for _ in range(self.dice.choice([0, 1, 2, 3])):
            self.write()

    def interlude(self):
        """Between the statements of a migration, the application goes on, and Tailrace may run."""
        self.some_writes()
        if self.chance(0.25):
            self.sync()

    def sync(self):
        self.write("other")
        self.emit("sync", self.dice.choice(["purge", "keep"]))
        self.model.has_daemon = False
        self.model.end_round()
        self.model.begin_round()

    def truncate(self):
        self.emit("truncate", self.any_source())

    def add_column(self):
        type = self.dice.choice(["int", "int", *TEXT_TYPES])
        default = 7 if type == "int" and self.chance(0.5) else None
        self.emit("add", self.any_source(), self.new_name(), type, default)

    def drop_column(self):
        source = self.any_source()
        self.emit("drop", source, self.any_column(source=source).name)

    def rename_column(self):
        self.emit_for_all("rename", self.any_column().name, self.new_name())

    def widen(self):
        column = self.table.column(KEY) if self.chance(0.15) else self.any_column(WIDER)
        expect(column.type in WIDER)
        self.emit_for_all("widen", column.name, self.dice.choice(WIDER[column.type]))

    def retype(self):
        column = self.any_column()
        self.expect_alike(column.name)
        if self.table.engine == "postgres" and self.chance(0.4):
            using = "length({})" if column.type in TEXT_TYPES else "{} * 2"
            self.emit_for_all("retype", column.name, "bigint", using)
        elif column.type in TEXT_TYPES:
            expect(len(self.scenario.sources) == 1 and not column.mask)
            digits = (["update", key, {column.name: str(key % 1000)}] for key in self.table.rows)
            self.emit("write", "a", *digits)
            self.emit("retype", "a", column.name, "bigint")
        else:
            self.emit_for_all("retype", column.name, self.dice.choice(TEXT_TYPES))

    def expect_alike(self, name):
        """Each table can give up that column, so that a shared target is not left with two kinds of value."""
        for table in self.model.subjects():
            column = table.column(name)
            expect(column and column.type == self.table.column(name).type and len(table.columns) > 3)
            expect(not column.mask and not column.is_in_wildcard and not table.transform.reads(column))

    def reuse_name(self):
        column = self.any_column()
        name, type = column.name, column.type
        if self.chance(0.4):
            self.emit_for_all("rename", name, self.new_name())
        else:
            self.emit_for_all("drop", name)
        if not column.mask:
            self.interlude()
            if len(self.scenario.sources) == 1 and self.chance(0.5):
                type = self.dice.choice(["int", "text"])
        self.emit_for_all("add", name, type)

    def swap_column(self):
        column = self.any_column()
        name, twin = column.name, column.name + TWIN
        is_read = self.table.transform.reads(column)
        if "b" in self.model.tables or column.mask:
            self.expect_alike(name)
        self.emit_for_all(
            "add", twin, self.dice.choice(WIDER.get(column.type, [column.type])[:1] + [column.type])
        )
        self.some_writes()
        self.emit_for_all("backfill", twin, name)
        self.interlude()
        if is_read or self.chance(0.4):
            self.emit_for_all("replace", name, twin)
            return
        self.emit_for_all("drop", name)
        if self.chance(0.3):
            self.interlude()
        self.emit_for_all("rename", twin, name)

    def swap_key(self):
        expect(self.table.engine != "sqlite" and self.table.column(KEY).type == "int")
        self.emit_for_all("add", KEY + TWIN, "bigint")
        self.emit_for_all("backfill", KEY + TWIN, KEY)
        if self.chance(0.6):
            self.interlude()
            self.emit_for_all("backfill", KEY + TWIN, KEY)
        self.emit_for_all("swap_key", KEY + TWIN, self.chance(0.5))

    def rename_table(self):
        self.emit("rename_table", "a", "people")

    def filter_rows(self):
        source = self.any_source()
        name = KEY if self.chance(0.4) else self.any_column(NUMBER_TYPES, source).name
        self.emit("where", source, self.dice.choice(["{} % 3 <> 0", "{} % 4 <> 1", None]), name)

    def check_rows(self):
        source = self.any_source()
        name = self.any_column(NUMBER_TYPES, source).name
        self.emit("rule", source, "{} < 800", name, self.dice.choice(["warn", "quarantine"]))

    def derive(self):
        source = self.any_source()
        column = self.any_column(NUMBER_TYPES + TEXT_TYPES, source)
        expressions = ["length({})"] if column.type in TEXT_TYPES else ["{} * 2", "{} + 1"]
        self.emit(
            "derive",
            source,
            "derived",
            None if self.chance(0.15) else self.dice.choice(expressions),
            column.name,
        )

    def hide(self):
        # A length is a number, which the text of another table would not go with.
        masks = MASKS[:-1] if "b" in self.model.tables else MASKS
        arguments = self.any_column(TEXT_TYPES).name, self.dice.choice(masks), self.chance(0.6)
        if self.chance(0.5):
            self.emit_for_all("hide", *arguments)
        else:
            self.emit("hide", "a", *arguments)

    def reveal(self):
        self.emit("reveal", "a", self.any_column(is_hidden=True).name)

    def move_hidden(self):
        name = self.any_column(is_hidden=True).name
        self.emit("rename", "a", name, self.new_name())

    def change_strategy(self):
        self.emit("capture", "a", draw_strategy(self.dice, self.table.engine))

    def lose_many(self):
        expect(self.table.capture != "reload" or self.table.load == "upsert")
        self.emit("insert_many", "a")
        self.sync()
        if self.chance(0.5):
            self.emit("where", "a", "{} < 1000", KEY)
        else:
            self.emit("delete_many", "a")

    def kill_run(self):
        self.emit("kill_run", self.share())

    def daemon(self):
        if self.model.has_daemon:
            self.emit("kill_daemon", self.share() / 2)
        else:
            self.emit("start_daemon")

    def pause(self):
        self.emit("pause", self.any_sink(), self.dice.choice([None, "a"]))
        self.some_writes()
        self.emit("run")

    def resync(self):
        self.emit("resync", self.dice.choice([None, "a"]))

    def replay(self):
        self.emit("replay", self.any_sink())

    def repair(self):
        self.emit("repair", "dw")

    def purge(self):
        self.emit("purge", "a", self.any_column(is_hidden=True).name)

    def add_sink(self):
        self.emit("add_sink", "late", weighted(self.dice, ENGINES | {"jsonl": 4}))

    def drop_target(self):
        self.emit("drop_target", "dw", self.chance(0.3))

    def act(self, actions):
        """Draws until one applies."""
        before = len(self.scenario.steps)
        for _ in range(20):
            with contextlib.suppress(Inapplicable):
                weighted(self.dice, actions)(self)
            if len(self.scenario.steps) > before:
                return

    def compose(self):
        for source in [*self.scenario.sources] * 3:
            self.write(source)
        for _ in range(self.dice.choice([0, 1, 1, 2])):
            self.act(OPTIONS)
        if self.chance(0.2):
            self.kill_run()
        self.sync()
        while self.model.round < 4:
            if self.chance(0.2):
                self.act({Author.daemon: 1})
            for _ in range(self.dice.randint(1, 4)):
                self.some_writes()
                self.act(self.dice.choices([MIGRATIONS, OPTIONS, OPERATIONS], [4, 2.5, 3])[0])
            self.some_writes()
            if self.model.has_daemon and self.chance(0.7):
                self.daemon()
            self.sync()
        return self.scenario


MIGRATIONS = {
    Author.truncate: 1.5,
    Author.add_column: 3,
    Author.drop_column: 2,
    Author.rename_column: 3,
    Author.widen: 3,
    Author.retype: 3,
    Author.reuse_name: 3,
    Author.swap_column: 3,
    Author.swap_key: 2,
    Author.rename_table: 1,
    Author.move_hidden: 2,
    Author.lose_many: 0.3,
}
OPTIONS = {
    Author.filter_rows: 2,
    Author.check_rows: 1.5,
    Author.derive: 3,
    Author.hide: 5,
    Author.reveal: 3,
    Author.change_strategy: 0.5,
}
OPERATIONS = {
    Author.kill_run: 4,
    Author.daemon: 1,
    Author.pause: 1.5,
    Author.resync: 1.5,
    Author.replay: 2,
    Author.repair: 2,
    Author.purge: 3,
    Author.add_sink: 2,
    Author.drop_target: 2,
}


def draw(seed):
    return Author(seed).compose()
