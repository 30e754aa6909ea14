"""`check` names what a polling strategy lacks, with SQL that is enough to make it work."""

import itertools
import re
import subprocess

import pytest

from tests.harness import SERVERS
from tests.tracking import track
from tools.mysql import FLAVOURS

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text, secret text)"
ROW = "INSERT INTO t (id, name) VALUES (1, 'a')"
NUMBERS = itertools.count()


def connect_as_newcomer(run):
    """Configures a user who may connect and no more, and returns how SQL names it."""
    user = f"cdc{next(NUMBERS)}"
    run.file.write_text(re.sub(r"//\w+@", f"//{user}@", run.file.read_text()))
    if not run.source.is_mysql:
        run.source(f"CREATE USER {user}")
        return user
    account = f"{user}@localhost"
    run.source(f"CREATE USER {account}", "CREATE TABLE hall (id int)", f"GRANT SELECT ON hall TO {account}")
    return account


def follow_advice(run):
    """Runs the SQL that `check` prints until it prints none, and returns that SQL without its user."""
    followed = []
    while True:
        result = subprocess.run(run.command("check"), capture_output=True, text=True, timeout=300)
        advice = list(dict.fromkeys(re.findall(r"(?:GRANT|SET GLOBAL) [^;\n]+", result.stderr)))
        if not advice:
            assert result.returncode == 0, result.stderr
            return [re.sub(r"`|test\d+| TO .*", "", each) for each in followed]
        assert not set(advice) & set(followed), result.stderr
        run.source(*advice)
        followed += advice


NEEDED = {
    "postgres": {
        "trigger": ["GRANT CREATE ON SCHEMA public", "GRANT shop"],
        "timestamp": ["GRANT SELECT ON public.t"],
        "log_table": ["GRANT SELECT ON public.t_log", "GRANT SELECT ON public.t"],
        "compare": ["GRANT SELECT ON public.t"],
        "reload": ["GRANT SELECT ON public.t"],
    },
    "mysql": {
        "trigger": [
            "GRANT SELECT ON .t",
            "GRANT CREATE, SELECT, INSERT, UPDATE, DELETE ON .*",
            "GRANT TRIGGER ON .*",
            "GRANT DROP ON .*",
            "SET GLOBAL log_bin_trust_function_creators = ON",
            "GRANT PROCESS ON *.*",
        ],
        "timestamp": ["GRANT SELECT ON .t", "GRANT PROCESS ON *.*"],
        "log_table": ["GRANT SELECT ON .t", "GRANT SELECT ON .t_log", "GRANT PROCESS ON *.*"],
        "compare": ["GRANT SELECT ON .t"],
        "reload": ["GRANT SELECT ON .t"],
    },
}


@pytest.mark.parametrize("engine", SERVERS)
@pytest.mark.parametrize("capture", NEEDED["postgres"])
def test_the_sql_that_check_prints_is_enough(pipeline, capture, engine):
    run = pipeline(capture, TABLE, ROW, source=engine, target="sqlite")
    run.configure(track(run.source, capture))
    if run.source.is_mysql:
        run.source("SET GLOBAL log_bin_trust_function_creators = OFF")
    elif capture == "trigger":
        run.source("CREATE ROLE shop", "ALTER TABLE t OWNER TO shop")
    connect_as_newcomer(run)
    needed = list(NEEDED["mysql" if run.source.is_mysql else engine][capture])
    if (engine, capture) == ("mysql", "trigger"):  # MariaDB never queues for a lock, so it need not see them.
        needed.insert(-1, "GRANT SELECT ON performance_schema.*")
    assert follow_advice(run) == needed
    run.sync()
    run.source("UPDATE t SET name = 'b'")
    run.sync()
    assert run.target.rows("t") == [(1, "b", None)]
    run.file.write_text("tables = []\n" + run.file.read_text().split("[[tables]]")[0])
    run.sync()
    assert run.source.own_objects() == []


@pytest.mark.parametrize("engine", SERVERS)
def test_select_on_the_kept_columns_is_enough(pipeline, engine):
    run = pipeline("compare", TABLE, ROW, source=engine, target="sqlite", columns=["id", "name"])
    user = connect_as_newcomer(run)
    run.source(f"GRANT SELECT (id, name) ON t TO {user}")
    assert follow_advice(run) == []
    assert run.sync() == {"new": 1}


@pytest.mark.parametrize("engine", FLAVOURS)
def test_a_table_that_is_listed_but_may_not_be_read(pipeline, engine):
    run = pipeline("compare", TABLE, ROW, source=engine, target="sqlite")
    run.source(f"GRANT INSERT, SELECT (id) ON t TO {connect_as_newcomer(run)}")
    assert follow_advice(run) == ["GRANT SELECT ON .t"]
    assert run.sync() == {"new": 1}


def test_a_schema_that_may_not_be_used(pipeline):
    create = ["CREATE SCHEMA shop", "CREATE TABLE shop.t (id int PRIMARY KEY)"]
    run = pipeline("compare", *create, source="postgres", target="sqlite", name="shop.t")
    connect_as_newcomer(run)
    assert follow_advice(run) == ["GRANT USAGE ON SCHEMA shop", "GRANT SELECT ON shop.t"]


def test_the_marks_of_another_role(pipeline):
    run = pipeline("trigger", TABLE, ROW, source="postgres", target="sqlite")
    other = 'name = "other"\nstate_dir = "other"'
    run.configure({"name": "t", "capture": "trigger", "target": "copy"}, top=other).sync()
    user = connect_as_newcomer(run.configure({"name": "t", "capture": "trigger"}))
    run.source(f"ALTER TABLE t OWNER TO {user}", f"GRANT CREATE ON SCHEMA public TO {user}")
    assert follow_advice(run) == ['GRANT SELECT, INSERT, UPDATE, DELETE ON "_tailrace_marks"']
    assert run.sync() == {"new": 1}
