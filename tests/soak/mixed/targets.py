"""Reads the targets, and compares them with the model."""

import contextlib
import json
from collections import defaultdict

from tests.soak import Broken, require
from tests.soak.mixed.options import ORIGIN
from tests.soak.mixed.table import KEY
from tests.soak.mixed.transform import HELD
from tests.soak.mixed.values import brief, plain
from tests.soak.mixed.versions import Story, Version

BOOKKEEPING = {ORIGIN, "_seq", "_label", "_valid_from", "_valid_to", "_deleted_at"}


@contextlib.contextmanager
def about(subject):
    try:
        yield
    except Broken as error:
        raise Broken(f"{subject}: {error}") from None


def table_names(database):
    if database.is_sqlite:
        return [name for (name,) in database("SELECT name FROM sqlite_master WHERE type = 'table'")]
    schema = "database()" if database.is_mysql else "'public'"
    query = f"SELECT table_name FROM information_schema.tables WHERE table_schema = {schema}"
    return [name for (name,) in database(f"{query} AND table_type = 'BASE TABLE'")]


def records(database, name):
    with contextlib.closing(database.connection.cursor()) as cursor:
        cursor.execute(f"SELECT * FROM {name}")
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def lines_of(folder):
    return [line for file in sorted(folder.glob("*.jsonl")) for line in file.read_text().splitlines()]


def values_of(record):
    return {name: value for name, value in record.items() if name not in BOOKKEEPING}


def own_records(model, table, database):
    require(table.name in table_names(database), "there is no target")
    rows = records(database, table.name)
    if not model.is_shared(table):
        return rows
    require(all(row[ORIGIN] in model.scenario.sources for row in rows), "a row has an unknown origin")
    return [row for row in rows if row[ORIGIN] == table.source]


def versions_of_events(events):
    """Each event is a label, a key and a row."""
    versions = defaultdict(list)
    for label, key, row in events:
        if label == "reset":
            for each in versions.values():
                each[-1].end = each[-1].end or "reset"
        elif label == "deleted":
            if versions.get(key):  # A target that began later may lack the row.
                versions[key][-1].end = "deleted"
        else:
            versions[key].append(Version(values_of(row)))
    return versions


def appended_events(rows):
    """A fill's reset and new rows have the `_seq` of the event before them, which may be a new row too."""
    order = {"changed": 0, "deleted": 0, "reset": 1, "new": 2}
    fills, filled = {row["_seq"] for row in rows if row["_label"] == "reset"}, set()
    for row in sorted(rows, key=lambda row: (row["_seq"], order[row["_label"]])):
        event = row["_seq"], row["_label"], row[KEY]
        if event not in filled:
            yield row["_label"], plain(row[KEY]), row
        if row["_seq"] in fills:
            filled.add(event)


def versions_of_records(load, rows):
    if load == "append":
        return versions_of_events(appended_events(rows))
    if load == "history":
        rows = sorted(rows, key=lambda row: row["_seq"])
    versions = defaultdict(list)
    for row in rows:
        earlier = versions[plain(row[KEY])]
        require(not earlier or earlier[-1].end, f"the key {row[KEY]} has two present rows")
        earlier.append(
            Version(values_of(row), "closed" if row.get("_valid_to") or row.get("_deleted_at") else None)
        )
    return versions


def check_present_row(result, row):
    if result is None:
        require(row is None, f"the row should be gone, and is {row and brief(row)}")
    elif result is not HELD:
        expected = {output.name: value for output, value in result.items()}
        require(row is not None, f"the row is missing: {brief(expected)}")
        for name, value in expected.items():
            is_equal = name in row and (row[name] if isinstance(value, str) else plain(row[name])) == value
            require(
                is_equal, f"{name} differs\nThe target has {brief(row)}\nThe source has {brief(expected)}"
            )


def check_table(model, sink, table, database):
    versions, results = versions_of_records(table.load, own_records(model, table, database)), table.results()
    fixed = {each for each in table.outputs() if not each.may_have_moved}
    for key in sorted(versions.keys() | table.states.keys()):
        story, found = (
            Story(table.states.get(key, []), model.since[sink, table], fixed),
            versions.get(key, []),
        )
        present = found[-1].row if found and not found[-1].end else None
        with about(f"key {key}"):
            check_present_row(results.get(key), present)
            if table.load in ("history", "append"):
                story.check(found, repeats=table.capture == "reload")
            elif present:
                story.check_leftovers(present)
                if table.capture != "reload" and not model.may_rewrite_rows:
                    story.check_kept(present, model.dropped_outputs)
            elif table.load == "soft_delete":
                story.check_deleted(found[0].row if found else None)


def check_files(model, sink, table, folder):
    """A replay writes events again, so the versions are those of each event's first line."""
    events = [each for each in map(json.loads, lines_of(folder)) if each["source"] == table.source]
    events = [each for each in events if each["table"].split(".")[-1] == table.name]
    firsts = {}
    for event in events:
        key = event["key"] and event["key"][KEY]
        firsts.setdefault((event["seq"], event["label"], key), (event["label"], key, event["after"]))
    versions = versions_of_events(firsts.values())
    for key in sorted(versions.keys() | table.states.keys()):
        with about(f"key {key}"):
            story = Story(table.states.get(key, []), model.since[sink, table], fixed=set())
            story.check(versions.get(key, []), repeats=table.capture == "reload")


def check_sink(model, sink, place, tables):
    """`place` is a database, or the folder of JSON Lines."""
    check = check_files if model.sinks[sink] == "jsonl" else check_table
    for table in tables:
        with about(f"sink {sink}, table {table.source}.{table.name}"):
            check(model, sink, table, place)
