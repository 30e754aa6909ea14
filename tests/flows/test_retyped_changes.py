"""What a `changes` step gives for events from before a column was retyped."""

import pytest

from tests.flows.flow import step


def changes(flow, run, field="v", **options):
    steps = [step("changes", table="t", cursor="c", **options), step("select", fields=["id", field])]
    return flow.run(*steps, words=["-c", run.file])


def with_backlog(flow, pipeline, capture, value):
    run = pipeline(capture, "CREATE TABLE t (id int PRIMARY KEY, v varchar(9))")
    run.sync()
    assert changes(flow, run) == []
    run.source(f"INSERT INTO t VALUES (1, '{value}')")
    run.sync()
    run.source("UPDATE t SET v = '6'")
    return run


def retype(run):
    run.source(
        "ALTER TABLE t " + ("MODIFY v int" if run.source.is_mysql else "ALTER v TYPE int USING v::int")
    )
    run.sync()


@pytest.mark.parametrize("capture", ["wal", "binlog"])
def test_an_earlier_value_is_converted(flow, pipeline, capture):
    run = with_backlog(flow, pipeline, capture, "5")
    retype(run)
    run.source("ALTER TABLE t RENAME COLUMN v TO w")
    run.sync()
    found = changes(flow, run, "w")
    assert found[0] == (1, 5)
    assert set(found[1:]) == {(1, 6)}


def test_a_twin_has_the_values_of_the_column_that_it_replaces(flow, pipeline):
    run = with_backlog(flow, pipeline, "wal", "5")
    for sql in ["ADD twin int; UPDATE t SET twin = v::int", "DROP v", "RENAME twin TO v"]:
        run.source("ALTER TABLE t " + sql)
        run.sync()
    found = changes(flow, run)
    assert found[0] == (1, 5)
    assert set(found[1:]) == {(1, 6)}


def test_a_value_that_the_new_type_cannot_hold_is_an_error(flow, pipeline):
    run = with_backlog(flow, pipeline, "wal", "five")
    retype(run)
    said = flow.fails(step("changes", table="t", cursor="c"), words=["-c", run.file])
    assert 'field "v" was character varying(9) at that time' in said
    assert "five" not in said
    assert changes(flow, run, types={"v": "text"})[:2] == [(1, "five"), (1, "6")]


def test_an_excluded_column_gives_nothing_to_one_that_takes_its_name(flow, pipeline):
    run = with_backlog(flow, pipeline, "wal", "5")
    retype(run)
    run.source("ALTER TABLE t ADD twin int")
    run.configure({"name": "t", "capture": "wal", "exclude": ["v"]}).sync()
    run.configure({"name": "t", "capture": "wal", "exclude": ["v"], "rename": {"twin": "v"}}).sync()
    assert set(changes(flow, run)) == {(1, None)}


@pytest.mark.parametrize("is_captured", [False, True])
def test_a_mask_withholds_the_values_of_earlier_types(flow, pipeline, is_captured):
    run = with_backlog(flow, pipeline, "wal", "5")
    retype(run)
    run.configure({"name": "t", "capture": "wal", "derive": {"v": "'hidden'"}})
    if is_captured:
        run.sync()
    assert set(changes(flow, run, types={"v": "text"})) == {(1, None), (1, "hidden" if is_captured else None)}
