"""What docs/limits.md allows works, and past it comes a quick refusal. tests/slow has the large rows."""

import json
import resource

import pytest

from tests.harness import ENGINES
from tests.limits import capped

TABLE = "CREATE TABLE t (id int PRIMARY KEY)"
MOST_COLUMNS = {"postgres": 1600, "mariadb": 1017, "mysql": 1017, "sqlite": 2000}


def entries(count):
    return "".join(f'[[tables]]\nname = "t{number}"\ncapture = "compare"\n' for number in range(count))


def endpoints(role, count):
    return "".join(f'[{role}.n{number}]\nurl = "sqlite:{number}.db"\n' for number in range(count))


PAST_A_LIMIT = {
    "larger than 1048576 bytes": "#" * 2**20,
    "nested more than 8 levels": "x = " + "[" * 9 + "]" * 9,
    "nested value depth": "x = " + "[" * 500_000,
    "more than 200 dots": "x." * 400_000 + "x = 1",
    "more than 100 options": "".join(f"x{number} = 1\n" for number in range(80_000)),
    "more than 10000 entries": entries(10_000),
    "more than 1000 sources": endpoints("sources", 1000),
    "more than 1000 sinks": endpoints("sinks", 1000),
    "cannot be used as a name": f'[sinks.{"n" * 41}]\nurl = "jsonl:out"',
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_a_configuration_past_a_limit_is_refused(pipeline, message):
    run = pipeline("compare", TABLE).configure({"name": "t", "capture": "compare"}, top=PAST_A_LIMIT[message])
    said = capped(run, "run", status=2)
    assert message in said
    assert "hint: " in said


def test_a_configuration_at_the_limits_is_read(pipeline):
    run = pipeline("compare").configure(top=entries(10_000) + endpoints("sinks", 999))
    capped(run, "status", status=0)


def test_a_file_without_an_end_is_refused(pipeline):
    run = pipeline("compare", TABLE)
    run.target.url = 'postgresql://nobody@127.0.0.1/none"\npassword_file = "/dev/zero'
    assert "larger than 4096 bytes" in capped(
        run.configure({"name": "t", "capture": "compare"}), "run", status=2
    )


def test_too_many_tables_are_refused_before_any_is_touched(pipeline):
    run = pipeline("trigger", TABLE).configure({"name": "*", "capture": "trigger"})
    # CREATE TABLE would take minutes for so many. These share the pages of t.
    run.source(
        "PRAGMA writable_schema = ON",
        "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 50000) "
        "INSERT INTO sqlite_master SELECT 'table', 't' || n, 't' || n, rootpage, "
        "'CREATE TABLE t' || n || ' (id integer PRIMARY KEY)' FROM s, sqlite_master WHERE name = 't'",
    )
    said = capped(run, "run", "--once", status=1, megabytes=300)
    assert "50001 tables are selected, and a source may have 50000" in said
    assert run.source.own_objects() == []


def create_wide(source, count):
    names = [f"c{number}".ljust(60, "x") for number in range(1, count)]
    source(
        f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'{name} smallint' for name in names)})",
        f"INSERT INTO t VALUES ({', '.join(map(str, range(count)))})",
    )
    return names


@pytest.mark.parametrize("engine", ENGINES)
def test_the_widest_table_of_an_engine_is_captured_and_loaded(pipeline, engine):
    capture = {"postgres": "wal", "sqlite": "trigger"}.get(engine, "binlog")
    run = pipeline(capture, source=engine)
    if run.source.is_mysql:  # MariaDB has 64 kB for the names of a table's columns.
        names = [f"c{number}" for number in range(1, MOST_COLUMNS[engine])]
        run.source(
            f"CREATE TABLE t (id int PRIMARY KEY, {' int, '.join(names)} int)",
            "INSERT INTO t (id) VALUES (0)",
        )
    else:
        names = create_wide(run.source, MOST_COLUMNS[engine])
    capped(run, "run", "--once", status=0)
    run.source(f"UPDATE t SET {names[-1]} = -1", "INSERT INTO t (id) VALUES (1)")
    capped(run, "run", "--once", status=0)
    run.assert_equal()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_table_that_is_too_wide_for_its_target_is_refused(pipeline, engine):
    run = pipeline("compare", target=engine, load="soft_delete")
    create_wide(run.source, MOST_COLUMNS[engine])
    said = capped(run, "run", "--once", status=1)
    assert "table t:" in said
    assert f"at most {MOST_COLUMNS[engine]} columns" in said
    assert "exclude" in said


def test_json_may_nest_as_deep_as_its_source_allows(pipeline):
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, document json)")
    run.configure({"name": "t", "capture": "wal"}, more='[sinks.files]\nurl = "jsonl:out"').sync()
    deep = '[{"a":' * 2000 + "1" + "}]" * 2000
    run.source(f"INSERT INTO t VALUES (1, '{deep}')")
    capped(run, "run", "--once", status=0)
    assert run.target.one("SELECT document::text FROM t") == deep
    assert [event["after"]["document"] for event in run.events()] == [deep]
    capped(run, "verify", status=0)


@pytest.mark.parametrize("engine", [each for each in ENGINES if each != "sqlite"])
def test_json_that_is_too_deep_for_its_target_is_refused(pipeline, engine):
    run = pipeline("compare", "CREATE TABLE t (id int PRIMARY KEY, document text)", target=engine)
    run.target(f"CREATE TABLE t (id int PRIMARY KEY, document {'jsonb' if engine == 'postgres' else 'json'})")
    run.source(f"INSERT INTO t VALUES (7, '{'[' * 500_000}{']' * 500_000}')")
    said = capped(run, "run", "--once", status=1)
    assert "id = 7" in said
    assert "nothing was skipped" in said


def test_a_key_that_nests_without_end_is_refused(pipeline):
    run = pipeline("compare", TABLE)
    run.sync()
    assert "--key is not a JSON object" in capped(run, "tail", "--key", '{"a":' * 25_000, status=2)


def test_a_low_soft_limit_on_open_files_is_raised(pipeline):
    run = pipeline("compare", TABLE)
    sources = "".join(f'[sources.n{number}]\nurl = "{run.source.url}"\n' for number in range(15))
    run.configure({"source": "*", "name": "t", "capture": "compare", "target": "{source}"}, more=sources)
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    command = ["prlimit", f"--nofile=32:{before[1]}"]
    plain = run.command
    run.command = lambda *words: [*command, *plain(*words)]
    run.sync()
    assert len(json.loads(run.run("status", "--json").stdout)["sources"]) == 16
