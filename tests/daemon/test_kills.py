"""SIGKILL at seeded moments, under writes."""

import collections
import json
import random
import re
from pathlib import Path

import pytest

from tests.harness import repeating, series
from tools.process import wait_until


def kill_repeatedly(run, done, times, most_steps):
    dice = random.Random(7)
    for _ in range(times):
        goal = len(done) + dice.randint(1, most_steps)
        with run.killed_afterwards():
            wait_until(lambda goal=goal: len(done) >= goal, "the writer")


@pytest.mark.parametrize("target", ["postgres", "sqlite"])
def test_each_change_arrives_once_and_transactions_stay_whole(pipeline, database, target):
    run = pipeline(
        "wal",
        "CREATE TABLE t (id int PRIMARY KEY, n int)",
        "CREATE TABLE u (id int PRIMARY KEY)",
        target=target,
    )
    run.source("INSERT INTO t VALUES (0, 0)")
    run.configure({"name": "*", "capture": "wal"}, more='[sinks.files]\nurl = "jsonl:out"').sync()
    writer, reader, seen = database(run.source.url), database(run.target.url), set()

    def write(number):
        writer(f"UPDATE t SET n = {number}; INSERT INTO u VALUES ({number})")

    def read(_):
        seen.update(reader("SELECT n, (SELECT count(*) FROM u) FROM t"))

    with repeating(write) as done, repeating(read):
        for _ in range(3):
            kill_repeatedly(run, done, times=5, most_steps=250)
            known = len(seen)
            with run.killed_afterwards():  # On a slow machine, the others may not live to load anything.
                wait_until(lambda known=known: len(seen) > known, "a load")
    run.sync()
    assert len(seen) > 1
    assert [pair for pair in seen if pair[0] != pair[1]] == []
    events = run.events()
    assert [tuple(event["after"].values()) for event in events[1:]] == [
        row for n in done for row in ((0, n), (n,))
    ]
    assert [
        json.loads(line) for line in next(run.folder.glob("out/*.jsonl")).read_text().splitlines()
    ] == events
    run.assert_equal("t")
    run.assert_equal("u")


@pytest.mark.parametrize(
    ("capture", "engine"), [("wal", "postgres"), ("trigger", "sqlite"), ("compare", "postgres")]
)
def test_a_first_load_under_writes_takes_no_row_back_in_time(pipeline, database, capture, engine):
    rows = 120_000
    run = pipeline(
        capture,
        "CREATE TABLE t (id int PRIMARY KEY, version int)",
        f"INSERT INTO t SELECT n * 2, 0 FROM {series(1, rows)}",
        source=engine,
    )
    writer, dice = database(run.source.url), random.Random(3)

    def write(number):
        key = dice.randint(1, 2 * rows)
        writer(
            f"UPDATE t SET version = {number} WHERE id IN (2, {rows}, {2 * rows}, {key})",
            f"DELETE FROM t WHERE id = {key + 1}",
            f"INSERT INTO t VALUES ({key | 1}, {number}) ON CONFLICT DO NOTHING",
        )

    with repeating(write) as done:
        kill_repeatedly(run, done, times=12, most_steps=120)
    run.sync()
    run.assert_equal()
    versions = collections.defaultdict(list)
    for event in run.events():
        if event["after"]:
            versions[event["key"]["id"]].append(event["after"]["version"])
    assert {key: each for key, each in versions.items() if each != sorted(set(each))} == {}


def test_a_spooled_transaction_survives_kills_and_lands_whole(pipeline):
    rows = 300_000
    run = pipeline("wal", "CREATE TABLE t (id int PRIMARY KEY, v text)")
    run.sync()
    run.source(f"INSERT INTO t SELECT n, md5(n::text) FROM {series(1, rows)}")

    def loaded():
        count = run.target.one("SELECT count(*) FROM t")
        assert count in (0, rows)
        return count

    def has_written(process, megabytes):
        return (
            int(re.search(r"wchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1]) > megabytes * 1e6
        )

    # Each life may write more than the one before, so that kills fall into spooling and into labelling.
    for megabytes in range(2, 40, 5):
        with run.killed_afterwards() as process:
            wait_until(lambda most=megabytes, life=process: has_written(life, most) or loaded(), "progress")
    run.sync()
    assert loaded() == rows
    assert [event["key"]["id"] for event in run.events()] == list(range(1, rows + 1))
