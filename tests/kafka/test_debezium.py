"""Real Debezium and Tailrace on the same changes. docs/kafka.md lists the differences that are meant."""

import json
import subprocess

import pytest

from tests.kafka import columns
from tools.kafka import debezium, peer

KINDS = {"postgres": columns.POSTGRES, "mysql": columns.MYSQL}
# Facts of the log or of the moment, which differ between any two readers or which we do not keep.
UNLIKE_IN_SOURCE = {"version", "sequence", "lsn", "server_id", "pos", "thread", "ts_us", "ts_ns", "ts_ms"}


def as_compared(record, kinds, prefix):
    """The record without what is meant to differ."""
    value = record.raw_value and json.loads(record.raw_value.replace(prefix.encode(), b"PREFIX"))
    moves = {name: json.loads(text) for name, text in record.headers.items() if name.endswith("key")}
    moves = {name: each.get("payload", each) for name, each in moves.items()}
    if value:
        payload = value["payload"]
        assert payload.pop("ts_ms") == payload.pop("ts_us") // 1000 == payload.pop("ts_ns") // 10**6
        if payload["op"] == "r":
            payload["source"] |= {
                "snapshot": payload["source"]["snapshot"] != "false",
                "txId": None,
                "file": None,
            }
        payload["source"] = {
            name: each for name, each in payload["source"].items() if name not in UNLIKE_IN_SOURCE
        }
        for image, schema in zip(("before", "after"), value["schema"]["fields"], strict=False):
            for field, column in zip(schema["fields"][1:], kinds, strict=True):
                level(field, column, payload[image] or {}, kinds is columns.MYSQL)
    return record.raw_key.replace(prefix.encode(), b"PREFIX"), moves, value


def level(field, column, row, is_mysql):
    name, (kind, _) = field["field"], column
    field["optional"] = True
    if kind == "mood":
        for part in ("name", "version", "parameters"):
            field.pop(part, None)
    if name not in row:
        return
    if kind == "json" and is_mysql:
        row[name] = json.loads(row[name])
    if kind == "timestamp(3) NULL":
        row[name] = row[name].replace("00Z", "Z")


@pytest.mark.parametrize("engine", KINDS)
def test_every_type_is_published_as_debezium_does_and_loaded_from_either(
    publisher, loader, database, topics, tmp_path, engine
):
    kinds, theirs = KINDS[engine], topics.prefix + "x"
    run = publisher(
        *columns.statements(engine, kinds),
        columns.insert(1, kinds),
        source=engine,
        sink='format = "debezium"',
    )
    if engine == "postgres":
        run.source("ALTER TABLE t REPLICA IDENTITY FULL")
        # Debezium garbles the other spelling.
        run.source(f"ALTER DATABASE {run.source.one('SELECT current_database()')} SET bytea_output = hex")
    table = "public.t" if engine == "postgres" else run.source.url.rsplit("/", 1)[1] + ".t"
    run.sync()
    with debezium(topics.broker, run.source.url, theirs, tmp_path, {}):
        topics.read(f"{theirs}.{table}", at_least=1)
        run.source(
            columns.insert(2, kinds),
            "UPDATE t SET c1 = 0 WHERE id = 2",
            "UPDATE t SET id = 3 WHERE id = 2",
            "DELETE FROM t WHERE id = 1",
        )
        expected = topics.read(f"{theirs}.{table}", at_least=8)
    run.sync()
    ours = topics.read(topics.name(table), at_least=8)
    assert len(ours) == len(expected) == 8
    for one, other in zip(ours, expected, strict=True):
        assert as_compared(one, kinds, topics.prefix) == as_compared(other, kinds, theirs)
    assert (
        abs(ours[1].value["payload"]["source"]["ts_ms"] - expected[1].value["payload"]["source"]["ts_ms"])
        < 1000
    )

    messages = [text for each in ours for text in (each.raw_key, each.raw_value) if text]
    converted = subprocess.run(
        peer("convert"), input=b"\n".join(messages), capture_output=True, check=True
    ).stdout
    for ours_text, their_text in zip(messages, converted.splitlines(), strict=True):
        assert json.loads(ours_text)["schema"] == json.loads(their_text)["schema"]

    loaded = []
    for prefix in (topics.prefix, theirs):
        load = loader(database("postgres"), group=prefix, prefix=prefix)
        load.sync()
        loaded.append(text_of(load.target))
    if engine == "postgres":
        loaded.append(text_of(run.source))
    changed = {kinds[int(name[1:])] for each in loaded[1:] for name in each if each[name] != loaded[0][name]}
    assert changed == CHANGED_ON_THE_WAY[engine]


def text_of(database):
    return database.one("SELECT jsonb_object_agg(key, value) FROM t, json_each_text(to_json(t))")


# What the format itself, or Debezium's spelling, does not carry.
CHANGED_ON_THE_WAY = {
    "postgres": {
        ("bit(1)", "'1'"),
        ("numeric", "-1.500"),
        ("interval", "'1 year 2 mons -3 days 04:05:06.7'"),
        ("timetz", "'01:02:03.5+02'"),
        ("money", "1234.56"),
        ("money", "-0.05"),
        ("varbit(9)", "'101'"),
        ("hstore", "'a=>b, c=>NULL'"),
    },
    "mysql": {("json", """'{"b":1,  "a": [true]}'""")},
}


def test_partitions_placeholders_and_messages_without_schemas(publisher, loader, database, topics, tmp_path):
    table = "CREATE TABLE t (id text PRIMARY KEY, n numeric(5, 2), at timestamp(3), "
    table += "big text, bin bytea, list int[])"
    keys = ["a", "b", "c", "d", 'ü "\n', "𝄞", "e𝄞", "f𝄞"]
    run = publisher(
        table,
        "ALTER TABLE t ALTER big SET STORAGE external, ALTER bin SET STORAGE external, "
        "ALTER list SET STORAGE external",
        sink='format = "debezium"\nschemas = false\npartitions = 7',
    )
    large = "repeat('x', 9000), repeat('y', 9000)::bytea, array_fill(1, '{3000}')"
    run.source(*(f"INSERT INTO t VALUES ('{key}', 1.5, '2026-03-01 09:30:00.5', {large})" for key in keys))
    run.sync()
    theirs = topics.prefix + "x"
    topics.create(f"{theirs}.public.t", 7)
    bare = {"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false"}
    with debezium(topics.broker, run.source.url, theirs, tmp_path, bare):
        expected = topics.read(f"{theirs}.public.t", at_least=len(keys))
        run.source("UPDATE t SET n = -2.25 WHERE id < 'c'", "DELETE FROM t WHERE id = 'c'")
        records = topics.read(f"{theirs}.public.t", at_least=len(keys) + 4)
    assert {each.raw_key: each.partition for each in topics.read(at_least=len(keys))} == {
        each.raw_key: each.partition for each in expected
    }
    assert sum(b"__debezium_unavailable_value" in (each.raw_value or b"") for each in records) >= 2

    modes = (
        'decimal_handling_mode = "precise"\ntime_precision_mode = "adaptive"\nbinary_handling_mode = "bytes"'
    )
    load = loader(database("postgres"), prefix=theirs, source=modes)
    assert "create the target as the source has the table" in load.fails()
    load.target(table)
    load.sync()
    everything = "SELECT t::text FROM t ORDER BY id"
    assert load.target(everything) == run.source(everything)
