"""Which cases the matrix runs, and how it counts them. Debian's PostgreSQL stands in for another version."""

from pathlib import Path

from tools import matrix, postgres

CASES = """
import pytest

from tests.conftest import cluster, database, pipeline

TABLE = "CREATE TABLE t (id int PRIMARY KEY)"


@pytest.fixture(scope="module")
def shared_url(cluster):
    return cluster.create_database()


def test_as_source(pipeline):
    pipeline("wal", TABLE, target="sqlite").sync()


def test_named_for_postgres(pipeline):
    run = pipeline("compare", TABLE)
    run.sync()
    raise AssertionError("it should have been ended before it started the program")


def test_without_the_program():
    pass


def test_late(pipeline, database):
    pipeline("compare", TABLE).sync()
    assert database("postgres").one("SELECT 1") == 1


@pytest.mark.parametrize("turn", ["first", "cached"])
def test_through_a_fixture(shared_url, turn):
    pass


def test_wrong(database):
    assert database("postgres").one("SELECT 1") == 2


@pytest.mark.since(postgres=100)
def test_too_new(database):
    database("postgres")


@pytest.mark.since(mysql=9)
def test_for_another_engine(database):
    database("postgres")


@pytest.mark.since(postgres=15)
def test_new_enough(database):
    database("postgres")


def test_last():
    pass
"""


def run(suite):
    programs = Path(postgres.program("initdb")).parent
    server = matrix.Server("postgresql-15", matrix.PRODUCTS["postgresql"], programs, "15.1")
    return matrix.run_suite(server, str(suite), ["-c", "pyproject.toml"]).outcomes


def test_only_the_cases_that_use_the_server_count(tmp_path):
    (tmp_path / "test_cases.py").write_text(CASES)
    outcomes = run(tmp_path / "test_cases.py")
    assert {case.split("::")[1]: outcome for case, outcome in outcomes.items()} == {
        "test_as_source": "passed",
        "test_named_for_postgres": "deselected",
        "test_without_the_program": "deselected",
        "test_late": "passed",
        "test_through_a_fixture[first]": "passed",
        "test_through_a_fixture[cached]": "passed",
        "test_wrong": "failed",
        "test_too_new": "deselected",
        "test_for_another_engine": "deselected",
        "test_new_enough": "passed",
        "test_last": "deselected",
    }


def test_a_suite_that_cannot_be_loaded_fails(tmp_path):
    suite = tmp_path / "test_broken.py"
    suite.write_text("import absent\n")
    assert run(suite) == {str(suite): "failed"}


def test_running_nothing_is_no_success():
    assert matrix.problems({"mysql-9": {"tests/sinks/a": "deselected"}}) == ["No case ran on mysql-9."]
    outcomes = {name: {"tests/sinks/a": "passed", "tests/matrix/b": "deselected"} for name in matrix.SERVERS}
    assert matrix.problems(outcomes) == ["Ran on no server: tests/matrix/b"]
    outcomes["mysql-9"]["tests/matrix/b"] = "passed"
    assert matrix.problems(outcomes) == []
