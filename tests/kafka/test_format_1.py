"""A target that a loader of format 1 has left."""

from tests.kafka.test_loading import FORMATS, load_all


def text(value):
    return bytes([len(value)]) + value


def format_1_version():
    """What a loader stored for public.t (id integer PRIMARY KEY), whose columns it knows by their names."""
    column = b"\1" + text(b"id") + b"\3" + text(b"integer") * 2 + b"\0\0"
    table = b"\0\0" + text(b"postgresql") + text(b"public") + text(b"t") + b"\0"
    key, compared, flags, source_id, last_column_id = b"\1\0", b"\0", b"\0\0", b"\0", b"\1"
    return text(b"names") + text(table + b"\1" + column + key + compared + flags + source_id + last_column_id)


def test_it_is_checked_before_any_loader_has_migrated_it(publisher, loader, database):
    run = publisher(
        "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)", sink=FORMATS["debezium"]
    )
    load = loader(database("sqlite"))
    load_all(run, load)
    load.target(
        "DELETE FROM _tailrace_notes WHERE name NOT LIKE 'schema/%' AND name NOT LIKE 'shape/%'",
        f"UPDATE _tailrace_notes SET hex = '{format_1_version().hex()}' WHERE name LIKE 'schema/%'",
    )
    stored = load.target.rows("_tailrace_notes")
    load.run("check")
    assert load.target.rows("_tailrace_notes") == stored
    run.source("INSERT INTO t VALUES (2)")
    load_all(run, load)
