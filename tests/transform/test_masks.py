"""What is masked or filtered out stays so, however the configuration and the source change."""

import pytest

from tests.harness import series

TABLE = ("CREATE TABLE t (id int PRIMARY KEY, v text, w text)", "INSERT INTO t VALUES (1, 'Secret', 'a')")
ENTRY = {"name": "t", "capture": "trigger"}


def test_exclude_wins_over_a_step_of_the_same_name(pipeline):
    run = pipeline("trigger", *TABLE, exclude=["v"], derive={"v": "lower(v)", "n": "length(v)"})
    run.sync()
    assert run.target.rows("t") == [(1, "a", 6)]


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
@pytest.mark.parametrize(
    ("before", "mask"),
    [
        ({"compare": ["w"]}, {"derive": {"v": "redact(v)"}}),
        ({}, {"derive": {"v": "left('***' || cast(now() as text), 3)"}}),
        ({}, {"derive": {"v": "redact(v)"}, "rename": {"v": "masked"}}),
    ],
)
def test_a_later_mask_overwrites_the_target(pipeline, before, mask, remember):
    run = pipeline("trigger", *TABLE, remember=remember, **before)
    run.sync()
    run.configure(ENTRY | {"remember": remember} | before | mask).sync()
    assert run.target.rows("t") == [(1, "***", "a")]
    run.events()
    run.run("resync", "--table", "t")
    assert run.events() == []


@pytest.mark.parametrize("key", [{}, {"target_key": "w"}])
def test_a_held_row_loses_its_version_from_before_the_mask(pipeline, key):
    entry = key | {"rules": [{"name": "r", "check": "v <> 'bad'", "on_fail": "quarantine"}]}
    run = pipeline("trigger", *TABLE, "INSERT INTO t VALUES (2, '***', 'b')", **entry)
    run.sync()
    run.source("UPDATE t SET v = 'bad' WHERE id = 1")
    run.sync()
    run.configure(ENTRY | entry | {"derive": {"v": "redact(v)"}}).sync()
    run.source("UPDATE t SET v = 'bad' WHERE id = 2")
    run.sync()
    assert run.target.rows("t") == [(2, "***", "b")]


@pytest.mark.parametrize("capture", ["wal", "trigger"])
def test_a_rename_in_the_source_lifts_no_mask(pipeline, capture):
    run = pipeline(capture, *TABLE, derive={"v": "'x'"})
    run.sync()
    run.source("ALTER TABLE t RENAME v TO vv")
    assert 'column "vv" may hold what was hidden as "v"' in run.fails(2)
    assert run.target.rows("t") == [(1, "x", "a")]
    run.configure({"name": "t", "capture": capture, "derive": {"vv": "'y'"}}).sync()
    assert run.target("SELECT vv FROM t") == [("y",)]


def test_a_value_that_is_read_again_is_not_of_a_filtered_version(pipeline):
    large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)"
    run = pipeline("wal", TABLE[0], f"INSERT INTO t VALUES (1, {large}, 'draft')", where="w = 'live'")
    run.sync()
    run.source("UPDATE t SET w = 'live'", "UPDATE t SET w = 'draft', v = 'Secret'")
    run.sync()
    assert run.events() == []
    run.source("UPDATE t SET w = 'live'")
    run.sync()
    run.assert_equal()


def test_max_deletes_guards_against_a_mistaken_filter(pipeline):
    run = pipeline("trigger", TABLE[0], f"INSERT INTO t SELECT n, 'v', 'live' FROM {series(1, 3000)}")
    run.sync()
    assert "--allow-deletes" in run.configure(ENTRY | {"where": "w = 'lvie' or id = 1"}).fails()
    run.assert_equal()
    run.run("resync", "--table", "t", "--allow-deletes")
    assert run.target("SELECT id FROM t") == [(1,)]
