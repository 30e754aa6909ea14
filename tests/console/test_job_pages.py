"""What the console shows of a run's record and of a failing job, in Chromium."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.console.pages import card, enter, press
from tests.console.site import T
from tests.harness import ROOT
from tests.jobs.job import entry, gate, say, shell
from tools.process import wait_until

JOB = '[jobs.job]\nfile = "job.toml"\n'


def rows(within):
    return within.locator("tbody tr")


def titles(within):
    return within.locator(".node b")


def test_a_resumed_run_shows_all_that_happened(page, site, job):
    script = 'echo try >> trace; n=$(grep -c try trace); [ $n = 3 ] || { sleep 0.3; echo "try $n"; exit 1; }'
    load = shell("load", script, retries=1, retry_after="1ms")
    job.write(load, say("alarm", after_failure="load"), top="[parameters]\ntag = {}")
    with site.configure(T, more=JOB).running():
        job.run(words=["--set", "tag=Bee"], status=1)
        enter(page, site, "jobs?job=job")
        page.get_by_label("tag").fill("Cee")
        press(page, "Resume")
        expect(rows(card(page, "Start and resumes"))).to_have_text(
            [
                re.compile(r'^startfailedcommand of .+tag = Beeentry "load": .*try 2'),
                re.compile("^resume 1succeededtoken opstag = Cee"),
            ]
        )
        expect(rows(card(page, "Attempts"))).to_contain_text(
            [
                "load1startfailedsh ended with status 1, and said: try 1",
                "load2startfailedsh ended with status 1, and said: try 2",
                "alarm1startsucceeded",
                "load3resume 1succeeded",
            ]
        )
        expect(card(page, "Run 1").locator(".node .badge")).to_have_text(["succeeded", "succeeded earlier"])
        expect(card(page, "Run 1").locator(".track div.bad")).to_have_count(2)

        run = site.get("jobs/job/runs/1")
        attempts = run["entries"][0]["history"]
        for cell, seconds in [
            (
                rows(card(page, "Past runs")).locator("td").last,
                sum(each["seconds"] for each in run["starts"]),
            ),
            (rows(card(page, "Run 1")).first.locator("td").nth(3), sum(each["seconds"] for each in attempts)),
            (rows(card(page, "Attempts")).first.locator("td").last, attempts[0]["seconds"]),
        ]:
            expect(card(page, "Past runs")).to_contain_text("succeeded")
            number, unit = cell.text_content().split()
            assert float(number) / {"s": 1, "ms": 1000}[unit] == pytest.approx(seconds, abs=0.051)

        for route in ("jobs", "jobs/job/runs", "jobs/job/runs/1"):
            assert "Bee" in json.dumps(site.get(route))
            assert not re.search(
                "Bee|Cee|try", json.dumps(site.get(route, token=site.viewer)).replace("entry", "")
            )


def test_an_old_run_shows_the_graphs_that_ran(page, site, job):
    with site.configure(T, more=JOB).running():
        job.run(say("first"), entry("fail", "second", after="first"), status=1)
        job.resume(say("first"), say("second", after="first"), say("added", after_one_of="second"))
        job.write(say("renamed"))
        enter(page, site, "jobs?job=job&run=1")
        expect(titles(card(page, "Run 1"))).to_have_text(["first", "second", "added"])
        before = card(page, "The graph before resume 1")
        expect(titles(before)).to_have_text(["first", "second"])
        expect(before.locator(".badge")).to_have_text(["succeeded", "failed"])
        expect(titles(card(page, "as the file has it now"))).to_have_text(["renamed"])


def test_a_run_without_a_recorded_graph_is_not_drawn_with_another(page, site, job):
    shutil.copytree(ROOT / "tests/fixtures/jobs-1/job", job.folder / "state/jobs/job")
    job.write(say("renamed"))
    with site.configure(T, more=JOB).running():
        enter(page, site, "jobs?job=job")
        expect(card(page, "Run 1")).to_contain_text("The graph of this run was not recorded.")
        expect(card(page, "Run 1")).to_contain_text("day = monday · ran for 18 ms")
        expect(rows(card(page, "Run 1"))).to_contain_text(["listsucceeded", "setsucceeded", "eachfailed"])


@pytest.mark.parametrize("keep_runs", [100, 1])
def test_a_failing_job_needs_attention_while_its_next_run_goes_on(page, site, job, keep_runs):
    job.write(
        gate("wait"),
        shell("end", "rm wait.open; [ -e mended ] || { echo no stock; exit 1; }", after="wait"),
        top=f"keep_runs = {keep_runs}",
    ).open("wait")
    with site.configure(T, more=JOB + 'every = "100ms"').running():
        wait_until(lambda: job.trace() == ["wait"] * 2, "the second run")
        assert "its last run has failed" in site.tailrace.run("status").stdout
        assert "no stock" not in json.dumps(site.get("jobs", token=site.viewer))
        enter(page, site, "jobs")
        expect(rows(page).locator(".badge")).to_have_text(["running", "run 1 did not succeed"])
        page.get_by_role("link", name="Overview").click()
        expect(card(page, "Needs attention")).to_contain_text(re.compile("Job job.*no stock"))
        (job.folder / "mended").touch()
        job.open("wait")
        wait_until(lambda: job.trace() == ["wait"] * 3, "the third run")
        assert site.get("jobs")["jobs"][0]["failure"] is None
        page.reload()
        expect(page.get_by_role("main")).to_contain_text("all is well")


def test_a_job_whose_record_is_damaged_needs_attention(page, site, job):
    with site.configure(T, more=JOB).running():
        job.run(say("a"))
        file = job.folder / "state/jobs/job/1.run"
        file.write_bytes(file.read_bytes().replace(b"command", b"commanD"))
        enter(page, site)
        expect(card(page, "Needs attention")).to_contain_text("1.run is damaged in line 2")


def test_a_stale_page_acts_on_no_other_run_than_it_shows(page, site, job):
    with site.configure(T, more=JOB).running():
        job.run(entry("fail"), status=1)
        stale = site.get("jobs")
        page.route("**/api/jobs", lambda route: route.fulfill(json=stale))
        enter(page, site, "jobs?job=job")
        job.run(status=1)
        press(page, "Resume")
        expect(page.get_by_role("alert")).to_contain_text('the last run of "job" is run 2')
        assert [len(each["starts"]) for each in job.runs()] == [1, 1]
        stale["jobs"][0]["last"]["state"] = "running"
        with job.write(gate("a")).started():
            job.await_trace("a")
            press(page, "Cancel")
            expect(page.get_by_role("alert")).to_contain_text('the last run of "job" is run 3')
            assert job.last() == {"a": "running"}
