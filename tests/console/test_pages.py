"""Each page and each action, in Chromium, against a real daemon."""

import contextlib
import http.server
import re
import subprocess
import threading

from playwright.sync_api import expect

from tests.console.pages import agree, card, enter, expect_row, press
from tests.console.site import T
from tests.flows.flow import Flow, step
from tests.harness import series
from tests.jobs.job import entry, gate, say
from tools.process import binary, free_port, wait_until

MARKUP = "<img src=x onerror=alert(1)>"
RULED = T | {"rules": [{"name": "has text", "check": "v <> ''", "on_fail": "quarantine"}]}


def test_signing_in_and_out(page, site):
    with site.running():
        page.goto(site.url)
        for token, answer in [("wrong", "does not know that token"), (site.viewer, "guest · viewer")]:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(answer)).to_be_visible()
        page.reload()
        press(page, "Sign out")
        page.reload()
        expect(page.get_by_label("Token")).to_be_visible()
        enter(page, site)
        assert site.operator not in page.url
        site.tailrace.run("token", "remove", "ops")
        expect(page.get_by_role("alert")).to_have_text("The daemon does not know that token.")


def test_the_overview_is_live_and_says_what_is_wrong(page, site):
    site.target("CREATE TABLE t (id bigint PRIMARY KEY, v text CHECK (v <> 'bad'))")
    with site.running():
        enter(page, site)
        expect(page.get_by_text("all is well")).to_be_visible()
        nodes = card(page, "Pipeline").get_by_role("link")
        expect(nodes).to_have_text([re.compile(f"^{name}running") for name in ("src", "t", "dst")])
        site.source(f"INSERT INTO t SELECT n, 'x' FROM {series(3, 1500)}")
        expect(nodes.nth(1)).to_contain_text(re.compile(r"[1-9][\d.]*/s"))
        expect(card(page, "Tables").get_by_role("row").nth(1)).to_contain_text("1,500")
        site.source("UPDATE t SET v = 'bad' WHERE id = 1")
        expect(card(page, "Needs attention")).to_contain_text(
            re.compile("Sink dst table t: key id = 1.*CHECK constraint", re.DOTALL)
        )
        expect(nodes.nth(2)).to_contain_text("error")
        site.post("pause", table="t", sink="dst")
        expect(card(page, "Needs attention")).to_contain_text("It holds table t, which is paused.")
    expect(page.get_by_role("alert")).to_contain_text("The daemon is gone")
    with site.running():
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_table_shows_its_events_its_keys_and_its_schemas(page, site):
    large = 2**62 + 1
    with site.running():
        enter(page, site)
        card(page, "Tables").get_by_role("link", name="t").click()
        events = card(page, "Recent events")
        site.source(f"INSERT INTO t VALUES ({large}, '{MARKUP}')")
        expect_row(events, "v", "–", MARKUP)
        site.source(f"UPDATE t SET v = NULL WHERE id = {large}")
        expect_row(events, "v", MARKUP, "NULL")
        expect_row(events, "id", large, large)
        events.get_by_role("link", name="History of this key").click()
        expect(card(page, "History of").get_by_role("listitem")).to_have_text(
            [re.compile(f"^{label}id = {large}") for label in ("changed", "new")]
        )
        page.get_by_role("link", name="All events").click()
        page.get_by_label("Key: id").fill("2")
        press(page, "Find key")
        expect_row(card(page, "History of"), "v", "–", "b")
        site.source(f'ALTER TABLE t ADD COLUMN "{MARKUP}" int')
        site.tailrace.run("reload")
        expect(card(page, "Schema history").locator("summary").first).to_contain_text(
            re.compile(f"Version 2.*{re.escape(MARKUP)}")
        )
        site.source("DELETE FROM t WHERE id = 1")
        wait_until(
            lambda: any(each["deleted"] == 1 for each in site.get("table", table="t")["activity"]), "a sample"
        )
        expect(card(page, "Rows a second").locator(".u-legend th")).to_have_text(
            ["time", "new", "changed", "deleted", "identical"]
        )
        for action, state in [("Pause", "paused"), ("Resume", "running")]:
            press(page, action)
            site.tailrace.await_status("tables", state=state)
        assert page.locator("main img").count() == 0


def test_a_scan_shows_its_progress_and_older_events_can_be_paged(page, site):
    site.source(f"INSERT INTO t SELECT n, 'x' FROM {series(3, 90_000)}")
    with site.configure(T, source="scan_rows_per_second = 100").running():
        enter(page, site, "table?source=src&table=t")
        expect(card(page, "Scan")).to_contain_text(
            re.compile(r"[1-9][\d,]*( of about 90,000)? rows have been read")
        )
        listed = card(page, "Recent events").get_by_role("listitem")
        listed.first.click()
        last = int(re.search(r"id = (\d+)", listed.last.inner_text())[1])
        press(page, "Older")
        expect(listed.first.get_by_text(f"id = {last - 1}", exact=True)).to_be_visible()


def test_a_replay_by_keyboard_needs_its_dry_run(page, site):
    site.tailrace.sync()
    site.source("UPDATE t SET v = 'c' WHERE id = 2")
    site.tailrace.sync()
    site.target("UPDATE t SET v = 'spoilt'")
    with site.running():
        enter(page, site)
        page.get_by_role("link", name="Recovery").focus()
        page.keyboard.press("Enter")
        replay = card(page, "Replay")
        expect(replay.get_by_role("slider")).to_be_visible()
        for key in ["Tab"] * 4 + ["Home", "Tab", "Tab", "Tab", "Enter"]:
            page.keyboard.press(key)
        expect(replay.get_by_role("button", name="Replay")).to_be_focused()
        expect(replay).to_contain_text("after event 2")
        expect(replay).to_contain_text("A dry run comes first.")
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        expect_row(replay, "t", 0, 1, 0, 0)
        assert site.target.rows("t") == [(1, "spoilt"), (2, "spoilt")]
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(replay).to_contain_text("the events after 2 were loaded again")
        assert site.target.rows("t") == [(1, "spoilt"), (2, "c")]
        replay.get_by_label("After event or time").fill("yesterday")
        press(replay, "Dry run")
        expect(replay.get_by_role("alert")).to_contain_text("neither an event's number nor a time")
        expect(replay.get_by_role("button", name="Replay")).to_be_disabled()


def test_verify_repair_resync_pause_and_resume(page, site):
    site.configure({"name": "t", "capture": "compare", "every": "1h"}).tailrace.sync()
    site.target("DELETE FROM t WHERE id = 1")
    with site.running():
        enter(page, site, "recovery")
        verify = card(page, "Verify and repair")
        press(verify, "Verify")
        expect_row(verify, "t", "dst", 1, 0, 0, 1)
        press(verify, "Repair")
        page.keyboard.press("Escape")
        assert not site.tailrace.is_equal()
        agree(verify, "Repair")
        expect(verify).to_contain_text("repaired: new (id = 1)")
        site.tailrace.assert_equal()
        site.source("UPDATE t SET v = 'later'")
        page.get_by_label("Table").select_option("t")
        agree(card(page, "Resync"), "Resync")
        expect_row(card(page, "Resync"), "t", 0, 2, 0, 0)
        site.tailrace.assert_equal()
        expect(verify).not_to_contain_text("repaired")
        site.post("pause", table="t")
        press(card(page, "Pause and resume"), "Resume")
        expect(card(page, "Pause and resume")).to_contain_text("table t is resumed")
        page.get_by_label("Table").select_option("")
        for action, state in [("Pause", "paused"), ("Resume", "running")]:
            press(card(page, "Pause and resume"), action)
            expect(card(page, "Pause and resume").get_by_role("cell", name=state)).to_be_visible()


def test_quarantined_rows_can_be_retried_and_dropped(page, site):
    site.configure(RULED, sink='on_error = "quarantine"').tailrace.sync()
    site.source("INSERT INTO t VALUES (3, ''), (4, ''), (6, 'x')")
    site.target("CREATE TRIGGER no BEFORE INSERT ON t BEGIN SELECT raise(ABORT, 'not now'); END")
    with site.running():
        enter(page, site, "quality")
        expect_row(card(page, "Rules"), "has text", "t", "src", 2)
        rows = card(page, "Quarantine").get_by_role("row")
        rejected = rows.filter(has_text="id = 6")
        expect(rejected).to_contain_text("sink dst")
        site.target("DROP TRIGGER no")
        press(rejected, "Retry")
        expect(rejected).to_have_count(0)
        assert (6, "x") in site.target.rows("t")
        agree(rows.filter(has_text="id = 3"), "Drop")
        expect(rows.filter(has_text="a rule")).to_have_text([re.compile("id = 4")])
        expect(page.get_by_role("status")).to_be_focused()
        assert [each["key"] for each in site.get("quarantine")] == [{"id": 4}]
        agree(page, "Drop all")
        expect(card(page, "Quarantine")).to_contain_text("No row is in quarantine.")


def test_a_job_is_started_cancelled_and_resumed(page, site, job):
    job.write(
        say("first", "${day}"),
        gate("second", after="first"),
        entry("fail", "alarm", after_failure="second"),
        top="[parameters]\nday = {}",
    )
    with site.configure(T, more='[jobs.nightly]\nfile = "job.toml"').running():
        enter(page, site, "jobs")
        page.get_by_role("link", name="nightly").click()
        nodes = page.get_by_role("group", name="Entries").locator(".node")
        expect(nodes).to_have_text(["firstprogram", "secondprogram", "alarmfail"])
        press(page, "Start")
        expect(page.get_by_role("alert")).to_contain_text('the parameter "day" has no value')
        page.get_by_label("day").fill(MARKUP)
        press(page, "Start")
        expect(nodes.nth(1)).to_contain_text("running")
        press(page, "Cancel")
        expect(card(page, "Past runs")).to_contain_text("cancelled")
        job.open("second")
        press(page, "Resume")
        expect(nodes).to_contain_text(["succeeded", "succeeded", "skipped"])
        expect(card(page, "Run 1").locator(".track div")).to_have_count(3)
        assert job.trace() == [MARKUP, "second", "second"]
        page.get_by_label("day").fill("tuesday")
        press(page, "Start")
        expect(card(page, "Run 2")).to_contain_text("day = tuesday")
        page.get_by_role("link", name="Run 1").click()
        expect(card(page, "Run 1")).to_contain_text(f"by token ops · day = {MARKUP}")


def test_a_flow_shows_its_counts_while_it_runs(page, site):
    slow = step("javascript", script="for (var end = Date.now() + 1; Date.now() < end; );")
    Flow(site.folder).write(step("generate", count=4_000_000_000), step("filter", where="n < 0"), slow)
    with site.configure(T, more='[flows.endless]\nfile = "flow.toml"').running():
        enter(page, site, "jobs?job=endless")
        press(page, "Start")
        first = page.get_by_role("group", name="Steps").locator(".node").first
        expect(first).to_contain_text(re.compile(r"[1-9][\d,]+ rows"))
        expect(first).not_to_have_text(first.text_content())
        press(page, "Cancel")
        expect(card(page, "Run 1")).to_contain_text("cancelled")


def test_a_viewer_sees_counts_and_cannot_act(page, site, job):
    site.source("INSERT INTO t VALUES (3, '')")
    job.write(say("a"))
    with site.configure(RULED, more='[jobs.nightly]\nfile = "job.toml"').running():
        enter(page, site, token=site.viewer)
        for place, sign, buttons in [
            ("table?source=src&table=t", "need an operator's token", ["Pause"]),
            (
                "recovery",
                "Verify and repair",
                ["Dry run", "Replay", "Verify", "Repair", "Resync", "Pause", "Resume"],
            ),
            ("quality", "has text", ["Retry all", "Drop all"]),
            ("jobs?job=nightly", "Plan", ["Start", "Resume", "Cancel"]),
        ]:
            page.goto(f"{site.url}/#/{place}")
            expect(page.get_by_role("main")).to_contain_text(sign)
            expect(page.get_by_role("main").get_by_role("button", disabled=True)).to_have_text(buttons)
            expect(page.get_by_role("main").get_by_role("button", disabled=False)).to_have_count(0)


def test_another_site_can_neither_read_nor_act_nor_frame(page, site):
    class Other(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f'<!doctype html><iframe src="{site.url}/"></iframe>'.encode())

    attempts = """async ([url, token]) => {
        const signed = {headers: {Authorization: `Bearer ${token}`}};
        const tries = [fetch(`${url}/api/status`, signed),
                       fetch(`${url}/api/pause`, {...signed, method: "POST"}),
                       fetch(`${url}/api/pause`, {method: "POST", mode: "no-cors", credentials: "include"})];
        return (await Promise.allSettled(tries)).map((each) => each.status);
    }"""
    with site.running(), http.server.ThreadingHTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        enter(page, site)
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(attempts, [site.url, site.operator]) == ["rejected"] * 3
        assert page.frames[1].url.startswith("chrome-error:")
        assert site.tailrace.status("sinks")["state"] == "running"
        other.shutdown()


def test_a_thousand_tables_are_drawn_a_page_at_a_time(page, site):
    site.source(
        "BEGIN", *(f"CREATE TABLE t{number:03} (id int PRIMARY KEY)" for number in range(999)), "COMMIT"
    )
    with site.configure({"name": "*", "capture": "compare", "every": "1h", "sinks": []}).running():
        enter(page, site)
        expect(card(page, "Pipeline")).to_contain_text("995 more tables")
        press(page, "Next")
        expect(card(page, "Tables")).to_contain_text("26–50 of 1,000")
        assert page.locator("*").count() < 700
        page.get_by_label("Search tables").fill("T998")
        expect(card(page, "Tables").get_by_role("link")).to_have_text(["t998"])


@contextlib.contextmanager
def demo():
    with subprocess.Popen(
        [binary(), "demo", "--console", "--port", str(free_port())], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield next(line.strip() for line in process.stdout if "#token=" in line)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_demo_fits_a_narrow_window_in_both_themes(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    with demo() as link:
        page.goto(link)
        expect(card(page, "Pipeline")).to_contain_text(re.compile(r"[1-9][\d.]*/s"))
        for place, sign in [
            ("", "2 rows in quarantine"),
            ("table?source=shop&table=orders", "History of this key"),
            ("recovery", "Choose a checkpoint"),
            ("quality", "cents = -450"),
            ("jobs", "on request"),
            ("jobs?job=sales", "It has not run yet"),
        ]:
            page.goto(link.split("#")[0] + f"#/{place}")
            expect(page.get_by_role("main")).to_contain_text(sign)
            assert page.evaluate("document.documentElement.scrollWidth") == 360, place
        press(page, "Start")
        expect(card(page, "Run 1")).to_contain_text("succeeded")
        expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 26)")
        press(page, "Light theme")
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 248)")
