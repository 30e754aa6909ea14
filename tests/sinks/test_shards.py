"""Several tables in one target, and what `quality` finds in and between them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness import ENGINES, ROOT, Database, Tailrace, shell_blocks
from tools.process import binary

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v varchar(20))"


@pytest.fixture
def shards(database, tmp_path):
    """The sources `src` and `two`, whose tables t go to one target."""

    def make(target="sqlite", first=None, second=None, **options):
        run = Tailrace(tmp_path, database("sqlite"), database(target))
        run.other = database("sqlite")
        run.source(first or TABLE)
        run.other(second or TABLE)
        entry = {"source": "*", "name": "t", "capture": "trigger", "source_column": "origin"} | options
        return run.configure(entry, more=f'[sources.two]\nurl = "{run.other.url}"')

    return make


def problems(run, *words):
    report = json.loads(run.run("quality", "--json", *words).stdout)
    return {
        (group, each["problem"], each["in"]): (each["count"], each["examples"])
        for group, found in report.items()
        if group != "tables"
        for each in found
    }


@pytest.mark.parametrize("target", ENGINES)
@pytest.mark.parametrize("capture", ["trigger", "reload"])
def test_each_shard_touches_only_its_own_rows(shards, target, capture):
    run = shards(target, capture=capture)
    run.source("INSERT INTO t VALUES (1, 'a'), (2, 'a')")
    run.other("INSERT INTO t VALUES (1, 'b'), (2, 'b')")
    run.sync()
    run.source("DELETE FROM t WHERE id = 1")
    run.sync()
    rows = [(1, "b", "two"), (2, "a", "src"), (2, "b", "two")]
    assert run.target.rows("t") == rows
    assert run.verify("--source", "src") == {"identical": 1}
    run.target("INSERT INTO t VALUES (7, 'stray', 'src')", "DELETE FROM t WHERE id = 2 AND origin = 'src'")
    assert run.verify("--source", "two") == {"identical": 2}
    assert run.verify("--source", "src", "--repair") == {"new": 1, "deleted": 1}
    assert run.target.rows("t") == rows


@pytest.mark.parametrize(("load", "current"), [("soft_delete", "_deleted_at"), ("history", "_valid_to")])
def test_a_reload_ends_only_its_own_versions(shards, load, current):
    run = shards("postgres", capture="reload", load=load)
    run.source("INSERT INTO t VALUES (1, 'a')")
    run.other("INSERT INTO t VALUES (1, 'b')")
    run.sync()
    run.source("DELETE FROM t")
    run.run("resync", "--source", "src", "--table", "t")
    assert run.target(f"SELECT v FROM t WHERE {current} IS NULL") == [("b",)]


def test_shards_may_differ_in_their_columns_and_join_later(shards):
    run = shards("postgres", second="CREATE TABLE t (id int PRIMARY KEY, more int)")
    run.source("INSERT INTO t VALUES (1, 'a')")
    run.other("INSERT INTO t VALUES (1, 5)")
    both = run.file.read_text()
    run.configure({"name": "t", "capture": "trigger", "source_column": "origin"}).sync()
    run.file.write_text(both)
    run.sync()
    run.other("ALTER TABLE t RENAME more TO v")
    run.sync()
    assert run.target("SELECT origin, v, more FROM t ORDER BY 1") == [("src", "a", None), ("two", "5", None)]


def test_tables_of_one_source_need_origins_of_their_own(pipeline):
    run = pipeline("wal", TABLE.replace(" t ", " t1 "), TABLE.replace(" t ", " t2 "))
    run.source("INSERT INTO t1 VALUES (1, 'a')", "INSERT INTO t2 VALUES (1, 'b')")
    entry = {"name": "t*", "capture": "wal", "target": "t", "source_column": "origin"}
    assert 'source_value = "{source}.{table}"' in run.configure(entry).run("check", status=2).stderr
    run.configure(entry | {"source_value": "{table}"}).sync()
    run.source("TRUNCATE t1")
    run.sync()
    assert run.target.rows("t") == [(1, "b", "t2")]


def test_a_target_that_had_one_table_takes_a_second_once_it_is_dropped(shards):
    run = shards("postgres")
    both = run.file.read_text()
    run.source("INSERT INTO t VALUES (1, 'a')")
    run.other("INSERT INTO t VALUES (1, 'b')")
    run.configure({"name": "t", "capture": "trigger"}).sync()
    run.file.write_text(both)
    assert "empty or drop it" in run.fails()
    assert run.target.rows("t") == [(1, "a")]
    run.target("DROP TABLE t")
    run.sync()
    assert run.target.rows("t") == [(1, "a", "src"), (1, "b", "two")]


def test_quality_finds_the_problems_of_one_source(pipeline):
    options = {
        "key": "id",
        "unique": "mail",
        "lookups": [{"name": "c", "table": "city", "on": {"id": "city_id"}}],
        "rules": [{"name": "adult", "check": "age between 18 and 120"}],
    }
    table = "CREATE TABLE t (id int, mail text, age int, land text, city_id int)"
    run = pipeline("compare", table, "CREATE TABLE city (id int)", "INSERT INTO city VALUES (1)", **options)
    run.source(
        "INSERT INTO t VALUES (1, 'a', 30, 'France', 1), (2, 'b', 7, 'France', 2),"
        "(3, 'a', 40, 'France', NULL),"
        "(4, 'c', 50, 'Frnace', 1), (4, 'd', 60, 'france ', 1), (NULL, 'e', 70, 'Spain', 1)"
    )
    assert problems(run) == {
        ("single_source_schema", "null_key", "id"): (1, ["id = NULL"]),
        ("single_source_schema", "nulls", "id"): (1, ["id = NULL"]),
        ("single_source_schema", "nulls", "city_id"): (1, ["id = 3"]),
        ("single_source_schema", "duplicate", "id"): (1, ["(id = 4) and (id = 4)"]),
        ("single_source_schema", "duplicate", "mail"): (1, ["(id = 1) and (id = 3)"]),
        ("single_source_schema", "broken_reference", "c"): (1, ["id = 2"]),
        ("single_source_rows", "broken_rule", "adult"): (1, ["id = 2"]),
        ("single_source_rows", "near_miss", "land"): (
            2,
            ["id = 4: 'Frnace' for 'France'", "id = 4: 'france ' for 'France'"],
        ),
    }
    (profile,) = json.loads(run.run("quality", "--json").stdout)["tables"]
    assert profile["columns"][2] == {
        "column": "age",
        "type": "INT",
        "nulls": 0,
        "distinct": 6,
        "least": 7,
        "greatest": 70,
    }
    assert "Rows, across sources: nothing found" in run.run("quality").stdout
    assert not (run.folder / "state").exists()
    run.configure({"name": "city", "capture": "compare"})
    assert problems(run) == {("single_source_schema", "no_key", None): (1, [])}


def test_quality_finds_the_problems_between_sources(shards):
    first = "CREATE TABLE t (id int PRIMARY KEY, name text, zip text, e_mail text, town text)"
    second = "CREATE TABLE t (id int PRIMARY KEY, name text, zip int, Email text, town text, fax text)"
    run = shards(first=first, second=second, entity="name")
    run.source("INSERT INTO t VALUES (1, 'Zoë A', '10', 'x', 'Oslo'), (2, 'B', '20', 'y', 'Rome')")
    run.other("INSERT INTO t VALUES (7, ' zoe  a', 10, 'x', 'Bern', '1'), (8, 'C', 30, 'z', 'Rome', '2')")
    pair = (1, ["src.t (id = 1) and two.t (id = 7)"])
    assert problems(run) == {
        ("multi_source_schema", "type_conflict", "zip"): (1, ["TEXT in src.t, INT in two.t"]),
        ("multi_source_schema", "name_conflict", "e_mail"): (1, ['"Email" in two.t']),
        ("multi_source_schema", "missing_column", "fax"): (1, ["not in src.t"]),
        ("multi_source_rows", "entity_twice", None): pair,
        ("multi_source_rows", "contradiction", "town"): pair,
    }


def test_the_example_of_customers_runs(tmp_path):
    folder = shutil.copytree(ROOT / "examples/customers", tmp_path / "customers")
    (tmp_path / "tailrace").symlink_to(Path(binary()).resolve())
    load, inspect, change = shell_blocks((folder / "README.md").read_text())

    def type_in(commands):
        path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        result = subprocess.run(
            ["bash", "-ec", commands], cwd=folder, env=os.environ | path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert type_in(load).splitlines()[-5:] == [
        "crm|Customer A|Oslo|870301",
        "crm|Customer B|Lisbon|921123",
        "crm|Customer C||",
        "web|Customer D|Quito|010704",
        "web|customer a|Bergen|870301",
    ]
    report = type_in(inspect)
    assert "derive.born: there is no such date" in report
    assert "contradiction  city" in report
    type_in(change)
    warehouse, keys = (
        Database(f"sqlite:{folder}/warehouse.db"),
        "SELECT customer_key FROM customer WHERE city = 'Quito'",
    )
    assert warehouse(
        "SELECT city, born FROM customer WHERE name IN ('Customer B', 'Customer E') ORDER BY name"
    ) == [
        ("Lisboa", "921123"),
        ("Hanoi", "750228"),
    ]
    before = warehouse.one(keys)
    type_in(
        """sqlite3 web.db "UPDATE signup SET email = 'new@example.org' WHERE id = 1"; tailrace run --once"""
    )
    assert warehouse.one(keys) != before


def test_shards_need_one_key(shards):
    run = shards(second="CREATE TABLE t (code int PRIMARY KEY, v text)")
    assert "give them the same key" in run.run("check", status=2).stderr
    assert ("multi_source_schema", "key_conflict", None) in problems(run)


def test_quality_finds_decimals_that_do_not_hold_each_other(pipeline):
    run = pipeline(
        "compare",
        "CREATE TABLE t1 (id int PRIMARY KEY, odd numeric(6,1), fine numeric(6,1))",
        "CREATE TABLE t2 (id int PRIMARY KEY, odd numeric(6,3), fine numeric(9,3))",
        source="postgres",
    )
    run.configure(
        {"name": "t*", "capture": "compare", "target": "t", "source_column": "o", "source_value": "{table}"}
    )
    assert list(problems(run)) == [("multi_source_schema", "type_conflict", "odd")]


def test_a_new_origin_is_logged(shards):
    run = shards()
    entry = {"name": "t", "capture": "trigger", "source_column": "origin"}
    run.configure(entry).sync()
    run.configure(entry | {"source_value": "other"}).sync()
    assert 'its origin is no longer "src"' in run.said
