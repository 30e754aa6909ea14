"""Loaders, which read topics into SQL sinks."""

import contextlib
import json
import shutil
import signal
import subprocess
from uuid import UUID

import pytest

from tests.harness import ENGINES, repeating, series
from tests.kafka import columns
from tools.postgres import program
from tools.process import freeze, wait_until

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20))"
ROWS = f"INSERT INTO t SELECT n, 'a' FROM {series(1, 30)}"
FORMATS = {"own": "", "debezium": 'format = "debezium"', "bare": 'format = "debezium"\nschemas = false'}


def await_rows(run, target, table="t"):
    wait_until(lambda: target.rows(table) == run.source.rows(table), f"{table} to be equal", 120)


def load_all(run, load, table="t"):
    """A transaction's last records show a moment after its commit."""
    run.sync()
    wait_until(
        lambda: (load.sync(), load.target.rows(table))[1] == run.source.rows(table), f"{table} to be equal"
    )


@pytest.mark.parametrize(
    ("spelling", "engine"),
    [*(("own", each) for each in ENGINES), ("debezium", "mariadb"), ("bare", "postgres")],
)
def test_changes_and_new_columns_arrive(publisher, loader, database, spelling, engine):
    run, load = publisher(TABLE, ROWS, sink=FORMATS[spelling] + "\npartitions = 3"), loader(database(engine))
    load_all(run, load)
    assert "3 partition(s)" in load.run("check").stdout
    run.source("UPDATE t SET id = 0 WHERE id = 1", "DELETE FROM t WHERE id > 20")
    run.sync()
    run.source("ALTER TABLE t ADD n int DEFAULT 7")
    if spelling == "own":
        run.source("ALTER TABLE t RENAME name TO title")
    load_all(run, load)
    assert load.target.columns("t") == run.source.columns("t")
    assert load.sync() == {}
    assert load.status("tables").items() >= {"new": 31, "changed": 20, "deleted": 11}.items()


@pytest.mark.parametrize("source", ["postgres", "mariadb", "sqlite"])
def test_our_own_format_gives_what_a_direct_load_does(publisher, loader, database, source):
    kinds = {"postgres": columns.POSTGRES, "mariadb": columns.MYSQL}.get(
        source, [("", "1.0"), ("int", "'x'"), ("text", "x'00ff'"), ("blob", "'\\x00'"), ("real", "1e300")]
    )
    run = publisher(*columns.statements(source, kinds), columns.insert(1, kinds), source=source)
    direct, load = database("sqlite"), loader(database("sqlite"))
    run.file.write_text(run.file.read_text() + f'[sinks.direct]\nurl = "{direct.url}"')
    run.sync()
    wait_until(load.sync, "the row")
    assert repr(load.target.rows("t")) == repr(direct.rows("t"))


@pytest.mark.parametrize("spelling", ["own", "debezium"])
def test_a_reset_waits_for_every_partition_and_loader(publisher, loader, database, spelling):
    run = publisher(TABLE, ROWS, sink=FORMATS[spelling] + "\npartitions = 4", capture="reload")
    target = database("postgres")
    run.sync()
    with loader(target).daemon(), loader(target).daemon():
        for last in (25, 20, 15):
            run.source(f"DELETE FROM t WHERE id > {last}", f"UPDATE t SET name = '{last}'")
            run.sync()
        await_rows(run, target)
        run.source("DELETE FROM t WHERE id > 1")
        shutil.rmtree(run.folder / "state")
        run.run("resync", "--all")
        await_rows(run, target)


def test_a_history_is_unharmed_by_a_replay_of_the_publisher(publisher, loader, database, topics):
    run = publisher(TABLE, "INSERT INTO t VALUES (1, 'a')")
    load = loader(database("postgres"), load="history", exclude=["none"])
    run.sync()
    run.source("UPDATE t SET name = 'b'", "UPDATE t SET name = 'c'")
    run.sync()
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    topics.read(at_least=6)
    load.sync()
    assert load.target("SELECT name, _seq, _valid_to IS NULL FROM t ORDER BY _seq") == [
        ("a", 1, False),
        ("b", 2, False),
        ("c", 3, True),
    ]


@pytest.mark.parametrize("on_error", ["stop", "quarantine"])
def test_an_unreadable_record_stops_its_partition_or_goes_into_quarantine(
    publisher, loader, database, topics, on_error
):
    run = publisher(TABLE, sink="partitions = 2")
    run.sync()
    topics.write(topics.name(), b"not json \xff")
    run.source(ROWS)
    run.sync()
    others = [each.key["id"] for each in topics.read(at_least=31) if each.partition == 1]
    load = loader(database("sqlite"), sink=f'on_error = "{on_error}"')
    said = load.run("run", "--once", status=int(on_error == "stop")).stderr
    assert f"topic {topics.name()}, partition 0, offset 0" in said
    if on_error == "stop":
        assert load.target("SELECT id FROM t ORDER BY 1") == [(each,) for each in others]
        return
    assert load.target.rows("t") == run.source.rows("t")
    assert [each["value"] for each in json.loads(load.run("quarantine", "--json").stdout)] == [
        {"hex": b"not json \xff".hex()}
    ]
    assert "1 row(s) dropped" in load.run("quarantine", "drop").stderr


def batch_around(segment, place):
    """Where it starts. Bytes 8 to 11 of a batch tell the length of the rest, and byte 16 its version."""
    start = 0
    while (end := start + 12 + int.from_bytes(segment[start + 8 : start + 12], "big")) <= place:
        start = end
    return start


@pytest.mark.parametrize("part", ["value", "version"])
def test_a_record_that_was_damaged_on_the_broker_s_disk_stops_its_partition(
    publisher, loader, database, topics, part
):
    run = publisher(TABLE, TABLE.replace(" t ", " u "), sink='compression = "none"')
    for statement in (
        "t VALUES (1, 'before')",
        "t VALUES (2, 'intact')",
        "t VALUES (3, 'after')",
        "u VALUES (1)",
    ):
        run.source("INSERT INTO " + statement)
        run.sync()
    topics.read(topics.name("public.u"), at_least=1)
    (segment,) = (topics.broker.folder / "data" / f"{topics.name()}-0").glob("*.log")
    with open(segment, "r+b") as file:
        stored = file.read()
        at = stored.index(b"intact")
        file.seek(at if part == "value" else batch_around(stored, at) + 16)
        file.write(b"\7")
    load = loader(database("sqlite"))
    assert "does not match its checksum" in load.fails()
    assert (load.target.rows("t"), load.target.rows("u")) == ([(1, "before")], [(1, None)])


def test_a_group_that_refuses_the_loader_is_named(loader, database, topics):
    topics.create(topics.name())
    load = loader(database("sqlite"))
    load.file.write_text(load.file.read_text().replace("= 3000", "= 900"))
    assert "group.min.session.timeout.ms" in load.fails()


def test_damaged_records_are_refused_and_reach_no_sql(publisher, loader, database, topics):
    run = publisher(TABLE, "INSERT INTO t VALUES (1, 'a')", sink='target = "elsewhere"')
    run.sync()
    (good,) = topics.read("elsewhere", at_least=1)
    schema = good.headers["tailrace.schema"]
    topics.create(topics.name())
    damaged = [
        (good.raw_value, schema[:9]),
        (good.raw_value, b"\7" + schema[1:]),
        (good.raw_value.replace(b'"id":1', b'"id":"x"'), schema),
        (good.raw_value.replace(b'"id":1', b'"id":null'), schema),
        (good.raw_value.replace(b'"name"', b'"other"'), schema),
        (b"[" * 5000, None),
        (b'{"op":"c","source":{"table":"t","ts_ms":1},"after":{"id":1}}', None),
        (b'{"schema":{"fields":[]},"payload":{"op":"?"}}', None),
    ]
    hostile = schema.replace(b"character varying(20)", b"text); DROP TABLE x--")
    reset = good.raw_value.replace(b'"new"', b'"reset"')
    bad_headers = [(good.raw_value, {"tailrace.id": b"\xff:1"}), (reset, {"tailrace.barrier": b"\xff/1"})]
    for value, headers in bad_headers:
        topics.write(topics.name(), value, headers=good.headers | headers)
    for value, header in [*damaged, (good.raw_value, hostile)]:
        topics.write(
            topics.name(), value, headers={"tailrace.schema": header, "tailrace.id": "s:1"} if header else {}
        )
    load = loader(database("postgres"), sink='on_error = "quarantine"')
    load.target("CREATE TABLE x ()")
    assert load.sync() == {"new": 1}
    assert (load.status("sinks")["quarantined"], load.target.rows("x")) == (len(damaged + bad_headers), [])


@pytest.mark.parametrize("on_error", ["stop", "hold_table", "quarantine"])
def test_a_rejected_row_follows_on_error(publisher, loader, database, topics, on_error):
    run, load = publisher(TABLE, ROWS), loader(database("postgres"), sink=f'on_error = "{on_error}"')
    load.target("CREATE TABLE t (id int PRIMARY KEY CONSTRAINT picky CHECK (id <> 10), name text)")
    run.sync()
    topics.read(at_least=30)
    assert "key id = 10" in load.run("run", "--once", status=int(on_error != "quarantine")).stderr
    assert (
        load.target.one("SELECT count(*) FROM t") == {"stop": 0, "hold_table": 9, "quarantine": 29}[on_error]
    )
    load.target("ALTER TABLE t DROP CONSTRAINT picky")
    assert load.sync().get("new", 0) == {"stop": 30, "hold_table": 21, "quarantine": 0}[on_error]


def test_a_topic_that_is_deleted_is_filled_anew_and_stops_its_loader(publisher, loader, database, topics):
    run, load = publisher(TABLE, ROWS), loader(database("postgres"))
    load_all(run, load)
    topics.delete(topics.name())
    run.source("DELETE FROM t WHERE id = 1", f"INSERT INTO t SELECT n, 'b' FROM {series(31, 40)}")
    run.sync()
    topics.read(at_least=40)
    load.target(load.fails().split("to load it from its start: ")[1].split("\n")[0])
    load_all(run, load)


def test_a_reset_whose_copy_has_expired_is_reported_until_the_next(publisher, loader, database, topics):
    run = publisher(TABLE, ROWS, sink='partitions = 2\ntarget = "whole"', capture="reload")
    load = loader(database("postgres"))
    topics.create(topics.name(), 2)
    run.sync()
    for each in topics.read("whole", at_least=32)[1:]:
        topics.write(topics.name(), each.raw_value, each.raw_key, each.partition, each.headers)
    assert "partition 1, offset 0: it is a reset, and partition 0 no longer has its copy" in load.fails()
    run.file.write_text(run.file.read_text().replace('"whole"', f'"{topics.name()}"'))
    run.sync()
    topics.read(at_least=63)
    load.sync()
    assert load.target.rows("t") == run.source.rows("t")


def test_rows_that_are_kept_outlast_a_fill_and_refuse_a_reload(publisher, loader, database, topics):
    run, load = publisher(TABLE, ROWS), loader(database("postgres"), sink='on_existing = "keep"')
    load.target(TABLE, "INSERT INTO t VALUES (999, 'mine')")
    run.sync()
    shutil.rmtree(run.folder / "state")
    run.run("resync", "--all")
    topics.read(at_least=61)
    assert load.sync() == {"new": 60}
    run.file.write_text(run.file.read_text().replace('"wal"', '"reload"'))
    run.sync()
    topics.read(at_least=92)
    assert "cannot tell its rows from the others" in load.fails()
    assert len(load.target.rows("t")) == 31


def test_a_backlog_may_change_its_format(publisher, loader, database, topics):
    run, load = publisher(TABLE, ROWS, sink=FORMATS["debezium"]), loader(database("postgres"))
    run.sync()
    run.file.write_text(run.file.read_text().replace(FORMATS["debezium"], ""))
    run.source("UPDATE t SET name = 'b'")
    run.sync()
    topics.read(at_least=60)
    assert load.sync() == {"new": 30, "changed": 30}


def write_debezium(topics, operation, row, types=None):
    source = {"connector": "postgresql", "schema": "public", "table": "t", "ts_ms": 1}
    value = {"op": operation, "after": row, "source": source}
    if types:
        fields = [{"field": name} | each for name, each in zip(row, types, strict=True)]
        value = {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": value}
    topics.write(topics.name(), json.dumps(value), json.dumps({"id": row["id"]}))


@pytest.mark.parametrize("engine", ["postgres", "mariadb", "sqlite"])
def test_a_placeholder_needs_its_row(loader, database, topics, engine):
    load, ids = loader(database(engine), sink='on_error = "quarantine"'), [str(UUID(int=n)) for n in range(3)]
    types = [{"type": "string", "name": "io.debezium.data.Uuid"}, {"type": "int32"}, {"type": "string"}]
    topics.create(topics.name())
    write_debezium(topics, "c", {"id": ids[0], "n": 1, "big": "old"}, types)
    load.sync()
    write_debezium(topics, "c", {"id": ids[1], "n": 1, "big": "recent"}, types)
    for each in (*ids, ids[2]):
        write_debezium(topics, "u", {"id": each, "n": 2, "big": "__debezium_unavailable_value"}, types)
    assert "the target lacks the row" in load.run("run", "--once").stderr
    assert load.target("SELECT n, big FROM t ORDER BY big") == [(2, "old"), (2, "recent")]
    assert load.status("sinks")["quarantined"] == 2


def test_a_record_without_a_schema_is_read_by_its_target_as_that_is_now(loader, database, topics):
    load = loader(database("postgres"), source='decimal_handling_mode = "precise"')
    load.target("CREATE TABLE t (id int PRIMARY KEY, v numeric(10, 2))")
    topics.create(topics.name())
    with load.daemon():
        for key in (1, 2):
            write_debezium(topics, "c", {"id": key, "v": "MDk="})
            wait_until(lambda key=key: len(load.target.rows("t")) == key, "the row")
            load.target("ALTER TABLE t ALTER v TYPE numeric(12, 4)")
    assert load.target("SELECT v::text FROM t ORDER BY id") == [("123.4500",), ("1.2345",)]


def test_what_would_leave_a_hole_stops_until_it_is_confirmed(publisher, loader, database):
    run, load = publisher(TABLE, ROWS), loader(database("postgres"))
    load_all(run, load)
    load.target("DROP TABLE t")
    run.source("DELETE FROM t WHERE id = 1")
    run.sync()
    wait_until(lambda: load.run("run", "--once", status=None).returncode, "the record")
    load.target(load.said.split("what the topic retains: ")[1].split("\n")[0])
    load_all(run, load)
    load.target("UPDATE _tailrace_offsets SET next_offset = 999")
    assert "no longer has offset 999" in load.fails()
    assert "reads topics" in load.run("verify", status=2).stderr
    assert "does not apply to a table that comes from topics" in loader(load.target, capture="wal").fails(2)
    assert "already holds rows" in loader(load.target, group="other").fails()


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_a_loader_that_freezes_in_a_transaction_is_fenced(publisher, loader, database, engine):
    run, target = publisher(TABLE, "INSERT INTO t VALUES (1, '0')"), database(engine)
    blocker, frozen, heir = database(target.url), loader(target, load="append"), loader(target, load="append")
    waiting = (
        "SELECT count(*) FROM pg_locks WHERE NOT granted"
        if engine == "postgres"
        else "SELECT count(*) FROM information_schema.processlist WHERE state LIKE '%metadata lock'"
    )
    run.sync()
    with frozen.daemon() as process:
        wait_until(lambda: target.rows("t"), "the first row")
        blocker("BEGIN", "LOCK TABLE t" + " WRITE" * target.is_mysql)
        run.source("UPDATE t SET name = '1'")
        run.sync()
        wait_until(lambda: target.one(waiting), "the loader to wait")
        freeze(process)
        blocker("UNLOCK TABLES" if target.is_mysql else "COMMIT")
        with heir.daemon():
            wait_until(lambda: len(target.rows("t")) == 2, "the heir")
            process.send_signal(signal.SIGCONT)
        run.source("UPDATE t SET name = '2'")
        run.sync()
        wait_until(lambda: len(target.rows("t")) >= 3, "the thawed loader")
    assert target("SELECT name FROM t ORDER BY _seq") == [("0",), ("1",), ("2",)]


def test_live_pgbench_through_three_loaders_and_kills(publisher, loader, database, broker):
    run, target = publisher("SELECT", sink="partitions = 6"), database("postgres")
    subprocess.run(
        [program("pgbench"), "--initialize", "--quiet", run.source.url], check=True, capture_output=True
    )
    run.source("ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY")
    loaders = [loader(target) for _ in range(3)]
    for each in loaders:  # Each row of the history is inserted once, so an event that is repeated would show.
        each.file.write_text(each.file.read_text() + '[[tables]]\nname = "pgbench_history"\nload = "append"')
    bench = [
        program("pgbench"),
        "--no-vacuum",
        "--client=2",
        "--rate=200",
        "--transactions=100",
        run.source.url,
    ]

    def loaded():
        return (
            target.one("SELECT count(*) FROM pgbench_history")
            if target.one("SELECT to_regclass('pgbench_history')")
            else 0
        )

    def await_progress():
        goal = loaded() + 200
        wait_until(lambda: loaded() > goal, "more rows", 180)

    run.sync()
    with contextlib.ExitStack() as running:
        daemons = [running.enter_context(contextlib.ExitStack()) for _ in range(4)]
        for stack, each in zip(daemons, [run, *loaders], strict=True):
            stack.enter_context(each.killed_afterwards())
        with repeating(lambda _: subprocess.run(bench, check=True, capture_output=True)):
            for stack, each in zip(daemons, [run, *loaders], strict=True):
                await_progress()
                stack.close()
                stack.enter_context(each.killed_afterwards())
            await_progress()
            broker.crash()
            broker.start()
            await_progress()
        history = "SELECT id, aid, delta FROM pgbench_history ORDER BY id"
        wait_until(lambda: loaded() >= len(run.source(history)), "the history", 180)
        for table in ("accounts", "tellers", "branches"):
            await_rows(run, target, f"pgbench_{table}")
    assert target(history) == run.source(history)
    assert all(each.status("sinks")["changed"] > 0 for each in loaders)
