"""A run's record only ever grows."""

import getpass
import json
import shutil
from datetime import datetime

import pytest

from tests.harness import ROOT
from tests.jobs.job import entry, gate, say, shell
from tools.process import wait_until


@pytest.fixture(autouse=True)
def without_sudo(monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)


def fields(objects, *names):
    return [tuple(each[name] for name in names) for each in objects]


def between(first, second):
    return (datetime.fromisoformat(second) - datetime.fromisoformat(first)).total_seconds()


def shown(job):
    return [line.split() for line in job.call("history", "--run", "last").splitlines()]


def test_each_start_keeps_its_parameters_and_who_made_it(job):
    job.write(
        say("a", "${tag}"),
        gate("b", after="a"),
        say("c", "${tag}", after="b"),
        top="[parameters]\ntag = {}\nday = {}",
    )
    with job.started("--set", "tag=B", "--set", "day=1"):
        job.await_trace("b")
        job.call("cancel")
    job.open("b")
    job.resume(words=["--set", "tag=C", "--mode", "serial"], SUDO_USER="ada")
    me = getpass.getuser()
    assert job.trace() == ["B", "b", "b", "C"]
    for run in (job.record, job.runs()[0]):
        assert fields(run["starts"], "start", "state", "cause", "user", "mode", "parameters") == [
            (1, "cancelled", "command", me, None, {"tag": "B", "day": "1"}),
            (2, "succeeded", "command", f"ada as {me}", "serial", {"tag": "C", "day": "1"}),
        ]
    assert {name: fields(each["history"], "start", "state") for name, each in job.entries.items()} == {
        "a": [(1, "succeeded")],
        "b": [(1, "interrupted"), (2, "succeeded")],
        "c": [(2, "succeeded")],
    }
    start, resume = (line for line in shown(job) if line[:1] in (["start"], ["resume"]))
    assert start[4:] == ["command", "of", me, 'day="1"', 'tag="B"', "-"]
    assert resume[5:] == ["command", "of", "ada", "as", me, 'day="1"', 'tag="C"', "-"]


def test_a_parameter_that_becomes_a_secret_is_shown_for_no_start(job):
    job.run(entry("fail", "a"), top="[parameters]\npin = {}", words=["--set", "pin=hunter2"], status=1)
    job.resume(say("a"), top='secrets = ["pin"]\n[parameters]\npin = {}')
    assert fields(job.record["starts"], "parameters") == [({"pin": None},)] * 2
    assert "hunter2" not in job.call("history", "--run", "1")


def test_a_failure_and_its_alarms_outlast_the_resume(job):
    job.write(say("page"), file="sub.toml")
    alarms = [say("alarm", after_failure="load"), entry("job", "sub", file="sub.toml", after="alarm")]
    job.run(entry("fail", "load", message="no stock"), *alarms, status=1)
    before = job.record
    job.resume(say("load"), *alarms)
    assert job.record["starts"][0] == before["starts"][0]
    assert fields(job.record["starts"], "state", "error") == [
        ("failed", 'entry "load": no stock'),
        ("succeeded", None),
    ]
    for each in before["entries"]:
        assert job.entries[each["entry"]]["history"][:1] == each["history"]
    assert {
        name: fields(each["history"], "start", "state", "error") for name, each in job.entries.items()
    } == {
        "load": [(1, "failed", "no stock"), (2, "succeeded", None)],
        "alarm": [(1, "succeeded", None)],
        "sub": [(1, "succeeded", None)],
        "sub/page": [(1, "succeeded", None)],
    }
    lines = shown(job)
    assert lines[2][:4] == ["alarm", "succeeded,", "then", "skipped"]
    assert ["load,", "attempt", "1:", "no", "stock"] in lines


def test_every_attempt_has_its_time_and_its_error(job):
    script = 'echo try >> trace; n=$(grep -c try trace); [ $n = 3 ] || { sleep 0.3; echo "try $n"; exit $n; }'
    job.run(shell("flaky", script, retries=2, retry_after="1ms"))
    flaky = job.entries["flaky"]
    assert fields(flaky["history"], "state", "error") == [
        ("failed", "sh ended with status 1, and said: try 1"),
        ("failed", "sh ended with status 2, and said: try 2"),
        ("succeeded", None),
    ]
    seconds = [each["seconds"] for each in flaky["history"]]
    assert seconds == pytest.approx([between(each["started"], each["ended"]) for each in flaky["history"]])
    assert min(seconds[:2]) >= 0.3
    assert flaky["seconds"] == pytest.approx(sum(seconds))
    rows = [line for line in shown(job) if line[:1] == ["flaky"]]
    assert [float(line[-2]) for line in rows[1:]] == pytest.approx(seconds, abs=0.006)
    assert float(rows[0][3]) == pytest.approx(sum(seconds), abs=0.006)


def test_a_killed_run_has_its_time_but_not_the_wait_before_the_resume(job):
    def recorded_seconds():
        lines = (job.folder / "state/jobs/job/1.run").read_text().splitlines()
        return sum("\talive\t" in line for line in lines)

    with job.write(gate("a")).started():
        job.await_trace("a")
        wait_until(recorded_seconds, "a sign of life")
    job.open("a")
    job.resume()
    killed, resumed = job.record["starts"]
    assert (killed["state"], killed["ended"]) == ("interrupted", None)
    assert 1 <= killed["seconds"] < between(killed["started"], resumed["started"])
    assert job.entries["a"]["history"][0]["seconds"] >= 1
    assert job.record["seconds"] == pytest.approx(
        killed["seconds"] + between(resumed["started"], resumed["ended"])
    )


def test_a_run_keeps_the_graphs_that_it_ran(job):
    def plan():
        return json.loads(job.call("plan", "--json"))["entries"]

    job.run(say("old"), entry("fail", "b", after="old"), status=1)
    first = plan()
    job.resume(say("old"), say("extra"), say("b", after_one_of=["old", "extra"]))
    second = plan()
    job.write(say("renamed")).last()
    assert [each["graph"] for each in job.record["starts"]] == [first, second]
    assert [line for line in shown(job) if line[:2] == ["2", "b"]] == [
        ["2", "b", "fail", "old"],
        ["2", "b", "program", "old", "(one_of),", "extra", "(one_of)"],
    ]


def test_a_run_that_has_no_record_of_its_starter_or_graph_grows_too(job):
    fixture = ROOT / "tests/fixtures/jobs-1"
    shutil.copy(fixture / "job.toml", job.file)
    shutil.copytree(fixture / "job", job.folder / "state/jobs/job")
    (job.folder / "mended").touch()
    job.resume(words=["--set", "day=friday"])
    old, new = job.record["starts"]
    assert fields([old, new], "state", "user", "parameters") == [
        ("failed", None, {"day": "monday"}),
        ("succeeded", getpass.getuser(), {"day": "friday"}),
    ]
    assert (old["graph"], len(new["graph"])) == (None, 3)
    assert job.record["seconds"] == pytest.approx(0.018258 + new["seconds"])
    assert fields(job.entries["each"]["history"], "state", "error") == [
        ("failed", "row 2: sh ended with status 1"),
        ("succeeded", None),
    ]
    assert (job.folder / "state/jobs/job/1.run").read_bytes().startswith((fixture / "job/1.run").read_bytes())
