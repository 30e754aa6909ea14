"""Names and values stay text in every statement, for each engine, strategy and load mode."""

import itertools
import json

import pytest

from tests.harness import ENGINES, Tailrace

# They end in a backslash or a quote, which would swallow the mark that closes them.
AWKWARD = [
    "'\"`;--/*{0}%s$$ a.b\né\\",
    "$1 ?:x%{}#[é]\\n*/;\n//`\"'",
    '${HOME} \\\'\\"\t@a,(ß)=%"',
]
# Keywords, and the names that our own statements use.
PLAIN = ["select", "t", "k0", "id", "excluded", "OLD_0", "rowid", "1e3"]
VALUES = [*AWKWARD, "NULL", "\\N", "\\.", "');DROP TABLE t;--", "%", "_", "𝄞", "\r\x1a\b"]
POLLING = ["trigger", "timestamp", "log_table", "compare", "reload"]
LOGS = {"postgres": ["wal"], "mariadb": ["binlog"], "mysql": ["binlog"], "sqlite": []}
LOADS = ["upsert", "soft_delete", "history", "append"]
PRESENT = {"soft_delete": "WHERE _deleted_at IS NULL", "history": "WHERE _valid_to IS NULL"}


def literal(database, text):
    return "'" + (text.replace("\\", "\\\\") if database.is_mysql else text).replace("'", "''") + "'"


def in_config(name):
    return name.replace("${", "$${")


class Table:
    """Its key is the first two of `columns`. It keeps its own stamps and log, as an application would."""

    def __init__(self, source, number, capture, load):
        self.source, self.capture, self.load = source, capture, load
        first, second, third = (AWKWARD[(number + shift) % 3] for shift in range(3))
        self.name, self.log, self.stamp = f"{number}{first}", f"{number}log{second}", f"at{third}"
        self.columns = [first, PLAIN[number % len(PLAIN)], second]
        self.table = source.quote(self.name)
        key, other, value, stamp = map(source.quote, [*self.columns, self.stamp])
        keys = f"{key} varchar(60) NOT NULL, {other} int NOT NULL"
        source(
            f"CREATE TABLE {self.table} ({keys}, {value} varchar(60), {stamp} timestamp NULL, "
            f"PRIMARY KEY ({key}, {other}), UNIQUE ({value}))"
        )
        self.entry = {"name": in_config(self.name), "capture": capture, "load": load}
        self.entry["exclude"] = [in_config(self.stamp)]
        if capture == "timestamp":
            self.entry |= {"timestamp_column": in_config(self.stamp), "sweep_every": "0s"}
        if capture == "log_table":
            serial = {"postgres": "bigserial", "sqlite": "INTEGER"}.get(
                source.engine, "bigint AUTO_INCREMENT"
            )
            source(f"CREATE TABLE {source.quote(self.log)} ({stamp} {serial} PRIMARY KEY, {keys})")
            self.entry["log_table"] = {"name": in_config(self.log), "id_column": in_config(self.stamp)}

    def put(self, rows):
        """Replaces the rows with the given pairs of a key and a value."""
        source, keys = self.source, ", ".join(map(self.source.quote, self.columns[:2]))
        names = ", ".join(map(source.quote, [*self.columns, self.stamp]))
        values = [
            f"({literal(source, key)}, 1, {literal(source, value)}, CURRENT_TIMESTAMP)" for key, value in rows
        ]
        note = [f"INSERT INTO {source.quote(self.log)} ({keys}) SELECT {keys} FROM {self.table}"]
        note *= self.capture == "log_table"
        insert = f"INSERT INTO {self.table} ({names}) VALUES {', '.join(values)}"
        source("BEGIN", *note, f"DELETE FROM {self.table}", insert, *note, "COMMIT")

    def rows(self, database, clause=""):
        return sorted(
            database(
                f"SELECT {', '.join(map(database.quote, self.columns))} "
                f"FROM {database.quote(self.name)} {clause}"
            )
        )

    def rows_in(self, target):
        if self.load != "append":
            return self.rows(target, PRESENT.get(self.load, ""))
        names = ", ".join(map(target.quote, self.columns))
        events = target(f"SELECT _label, {names} FROM {target.quote(self.name)} ORDER BY _seq")
        return replayed((label, tuple(row)) for label, *row in events)


def replayed(events):
    rows = {}
    for label, row in events:
        if label == "reset":
            rows.clear()
        elif label == "deleted":
            del rows[row[0]]
        else:
            rows[row[0]] = row
    return sorted(rows.values())


@pytest.mark.parametrize("engine", ENGINES)
def test_awkward_names_and_values_stay_text(database, tmp_path, engine):
    targets = [database(each) for each in ENGINES]
    run = Tailrace(tmp_path, database(engine), targets[0])
    kinds = zip(POLLING + LOGS[engine], itertools.cycle(LOADS))
    tables = [Table(run.source, number, *kind) for number, kind in enumerate(kinds)]
    sinks = "".join(f'[sinks.{each.engine}]\nurl = "{each.url}"\n' for each in targets[1:])
    run.configure(*(table.entry for table in tables), more=sinks + '[sinks.files]\nurl = "jsonl:out"')

    def sync_and_compare():
        assert run.heal() == 0
        lines = (tmp_path / "out/src.000000000001.jsonl").read_text().split("\n")[:-1]
        for table in tables:
            wanted = table.rows(run.source)
            for target in targets:
                assert table.rows_in(target) == wanted, (table.capture, target.engine)
            events = [event for event in map(json.loads, lines) if event["table"].endswith(table.name)]
            images = [(each["label"], each["after"] or each["before"] or {}) for each in events]
            assert replayed((label, tuple(row.values())) for label, row in images) == wanted

    for table in tables:
        table.put(zip(VALUES, VALUES, strict=True))
    run.run("check")
    sync_and_compare()

    # Rows trade the values of a unique index, one goes, and enough come for the bulk statements.
    for target in targets:
        prefix = "(60)" * (target.is_mysql and engine == "sqlite")  # SQLite's text has no limit.
        target(
            f"CREATE UNIQUE INDEX mine ON {target.quote(tables[0].name)} "
            f"({target.quote(tables[0].columns[2])}{prefix})"
        )
    many = [(f"{number}{value}",) * 2 for number in range(30) for value in VALUES]
    for table in tables:
        table.put([*zip(VALUES[1:], VALUES, strict=False), *many])
    sync_and_compare()

    for target in targets:
        target(
            f"DELETE FROM {target.quote(tables[0].name)} WHERE {target.quote(tables[0].columns[0])} LIKE '1%'"
        )
    run.run("verify", status=3)
    run.run("verify", "--repair")
    sync_and_compare()

    for table in tables:
        old, new, added = table.columns[2], "new" + table.columns[0], "more" + table.columns[2]
        run.source(
            f"ALTER TABLE {table.table} RENAME COLUMN {run.source.quote(old)} TO {run.source.quote(new)}",
            f"ALTER TABLE {table.table} ADD {run.source.quote(added)} varchar(60) "
            f"DEFAULT {literal(run.source, old)}",
        )
        table.columns[2:] = [new, added]
    sync_and_compare()
    run.run("verify")
    run.run("teardown", "--yes")
    assert run.source.own_objects() == []


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_schema_and_its_types_stay_text(pipeline, name):
    run = pipeline("wal")
    space = run.source.quote(name)
    labels = ", ".join(literal(run.source, each) for each in AWKWARD)
    for each in (run.source, run.target):
        each(f"CREATE SCHEMA {space}", f"CREATE TYPE {space}.{space} AS ENUM ({labels})")
    captures = ["wal", "trigger"]
    for capture in captures:
        run.source(
            f"CREATE TABLE {space}.{capture} ({space} {space}.{space} PRIMARY KEY, many {space}.{space}[])"
        )
    run.configure(*({"name": in_config(f"{name}.{each}"), "capture": each} for each in captures)).sync()
    for change in (
        f"INSERT INTO TABLE SELECT unnest(e), e FROM enum_range(NULL::{space}.{space}) e",
        f"UPDATE TABLE SET many = many[2:] WHERE {space} <> {literal(run.source, name)}",
        f"DELETE FROM TABLE WHERE {space} = {literal(run.source, name)}",
    ):
        run.source(*(change.replace("TABLE", f"{space}.{capture}") for capture in captures))
        run.sync()
        for capture in captures:
            run.assert_equal(f"{space}.{capture}")
    run.run("teardown", "--yes")
    assert run.source.own_objects() == []


@pytest.mark.parametrize("engine", [each for each in ENGINES if LOGS[each] == ["binlog"]])
def test_an_awkward_database_and_its_labels_stay_text(pipeline, engine):
    run = pipeline("binlog", source=engine)
    labels = [literal(run.source, each) for each in AWKWARD]
    captures = ["binlog", "trigger"]
    for name in AWKWARD:
        space, copy = run.source.quote(name), run.source.quote("copy" + name)
        run.source(f"CREATE DATABASE {space}", f"CREATE DATABASE {copy}")
        for capture in captures:
            run.source(
                f"CREATE TABLE {space}.`{capture}` ({space} enum({', '.join(labels)}) PRIMARY KEY, n int)"
            )
    tables = list(itertools.product(AWKWARD, captures))
    entries = [{"name": in_config(f"{name}.{capture}"), "capture": capture} for name, capture in tables]
    run.configure(*entries, sink='target = "copy{schema}.{table}"').sync()
    for change in (
        f"INSERT INTO TABLE VALUES {', '.join(f'({label}, 1)' for label in labels)}",
        f"UPDATE TABLE SET n = 2 WHERE COLUMN <> {labels[0]}",
        f"DELETE FROM TABLE WHERE COLUMN = {labels[1]}",
    ):
        for name, capture in tables:
            space = run.source.quote(name)
            run.source(change.replace("TABLE", f"{space}.`{capture}`").replace("COLUMN", space))
        run.sync()
        for name, capture in tables:
            source, copy = (f"{run.source.quote(start + name)}.`{capture}`" for start in ("", "copy"))
            assert run.source.rows(copy) == run.source.rows(source) != []
