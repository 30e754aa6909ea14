"""An action does what its button and question say, to the scope that they name, or it is not green."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.pages import agree, card, enter, press
from tests.console.site import TABLE, T
from tools.process import wait_until

RULES = [{"name": "has text", "check": "v <> ''", "on_fail": "quarantine"}]
FIRST = [(1, "a"), (2, "b")]
U = ("CREATE TABLE u (id bigint PRIMARY KEY, v text)", "INSERT INTO u VALUES (1, 'a')")
PICKY = (
    "CREATE TRIGGER no BEFORE INSERT ON t WHEN NEW.v LIKE 'bad%' BEGIN SELECT raise(ABORT, 'not now'); END"
)


def expect_answer(within, tone, text):
    expect(within.get_by_role("status").locator(f".message.{tone}")).to_contain_text(text)


def expect_scope(page, *values):
    for label, value in zip(("Source", "Sink", "Table"), values, strict=True):
        expect(page.get_by_label(label, exact=True)).to_have_value(value)


def choose(page, label, value):
    page.get_by_label(label, exact=True).select_option(value)
    expect(page).to_have_url(re.compile(f"{label.lower()}={value}" if value else f"^(?!.*{label.lower()}=)"))


def pass_by(site, value):
    """Has the sink load a later change of table u, so that it is past the earlier ones of table t."""
    site.source(f"UPDATE u SET v = '{value}'")
    site.tailrace.await_equal("u")


@pytest.fixture
def two_tables(site):
    site.source(*U)
    site.configure(T, T | {"name": "u"}).tailrace.sync()
    return site


@pytest.fixture
def two_sinks(two_tables, database):
    site, other = two_tables, database("sqlite")
    site.configure(T, T | {"name": "u"}, more=f'[sinks.other]\nurl = "{other.url}"').tailrace.sync()
    return site, other


@pytest.fixture
def two_sources(site, database):
    """Both have a table t. That of the source `west` goes to the target `w`."""
    west = database("sqlite")
    west(*TABLE)
    tables = (T | {"source": "src"}, T | {"source": "west", "target": "w"})
    site.configure(*tables, more=f'[sources.west]\nurl = "{west.url}"').tailrace.sync()
    return site, west


def test_a_shared_sink_is_paused_from_its_box_for_every_source(page, two_sources):
    site, west = two_sources
    with site.running():
        enter(page, site)
        box = card(page, "Pipeline").get_by_role("link", name="dst")
        box.click()
        pauses = card(page, "Pause and resume")
        expect(pauses).to_contain_text("For sink dst, for every source.")
        press(pauses, "Pause")
        expect_answer(pauses, "good", 'source "west": sink "dst" is paused')
        for name, source in (("src", site.source), ("west", west)):
            source("UPDATE t SET v = 'new'")
            site.tailrace.await_status("sinks", source=name, state="paused", waiting=2)
        assert site.target.rows("t") == site.target.rows("w") == FIRST

        choose(page, "Source", "west")
        expect(pauses).to_contain_text("This leaves out source src.")
        press(pauses, "Resume")
        site.tailrace.await_rows([(1, "new"), (2, "new")], "w")
        assert site.target.rows("t") == FIRST
        page.get_by_role("link", name="Overview").click()
        expect(box).to_contain_text("partly paused")


def test_a_paused_table_outlasts_the_pause_of_its_sink_and_counts_what_waits(page, two_tables):
    site = two_tables
    with site.running():
        enter(page, site, "recovery?table=t")
        pauses = card(page, "Pause and resume")
        press(pauses, "Pause")
        expect_answer(pauses, "good", 'sink "dst": table t is paused')
        site.source("INSERT INTO t VALUES (3, 'c'), (4, 'd'), (5, 'e'), (6, 'f'), (7, 'g')")
        wait_until(lambda: site.get("status")["sinks"][0]["held"][0]["waiting"] == 5, "five waiting rows")
        choose(page, "Table", "")
        press(pauses, "Pause")
        expect_answer(pauses, "good", 'sink "dst" is paused')
        press(pauses, "Resume")
        expect_answer(pauses, "warn", re.compile('"dst" is resumed.*table t stays paused', re.DOTALL))
        pass_by(site, "later")
        assert site.target.rows("t") == FIRST
        expect(pauses.get_by_role("row").nth(1).get_by_role("cell").nth(5)).to_have_text("5")
        press(pauses, "Resume")
        expect_answer(pauses, "bad", re.compile("nothing was resumed.*table t stays paused", re.DOTALL))
    assert site.tailrace.status("sinks")["waiting"] == 5
    with site.running():
        page.goto(f"{site.url}/#/table?source=src&table=t")
        expect(page.get_by_role("main")).to_contain_text("Sink dst holds it, with 5 events waiting: paused")
        press(page, "Resume")
        expect_answer(page, "good", "table t is resumed")
        site.tailrace.await_equal()
        site.tailrace.await_status("sinks", waiting=0, held=[])


def test_resuming_all_sinks_leaves_a_paused_table(page, two_sinks):
    site, other = two_sinks
    site.tailrace.run("pause", "--table", "t", "--sink", "dst")
    site.tailrace.run("pause")
    site.source("UPDATE t SET v = 'new'")
    with site.running():
        enter(page, site, "recovery")
        press(card(page, "Pause and resume"), "Resume")
        wait_until(lambda: other.rows("t") == [(1, "new"), (2, "new")], "the other sink")
        pass_by(site, "later")
        assert site.target.rows("t") == FIRST


def test_the_overview_leads_to_where_a_paused_table_resumes(page, two_sinks):
    site, other = two_sinks
    with site.running():
        enter(page, site, "table?source=src&table=t")
        press(page, "Pause")
        expect_answer(page, "good", "table t is paused")
        site.source("UPDATE t SET v = 'new'")
        page.get_by_role("link", name="Overview").click()
        card(page, "Needs attention").get_by_role("link", name="Sink dst").click()
        expect_scope(page, "src", "dst", "t")
        pauses = card(page, "Pause and resume")
        press(pauses, "Resume")
        expect_answer(pauses, "good", 'sink "dst": table t is resumed')
        site.tailrace.await_equal()
        site.tailrace.await_status("sinks", sink="other", waiting=2)
        assert other.rows("t") == FIRST
        press(pauses, "Resume")
        expect_answer(pauses, "warn", "nothing is paused there")


def test_one_version_is_dropped_or_retried_and_the_others_of_its_key_stay(page, site):
    site.configure(T | {"load": "append", "rules": RULES}, sink='on_error = "quarantine"').tailrace.sync()
    site.target(PICKY)
    for value in ("bad 1", "bad 2", "bad 3", ""):
        site.source(f"UPDATE t SET v = '{value}' WHERE id = 1")
        site.tailrace.sync()

    def listed():
        return [each["after"]["v"] for each in site.get("quarantine")]

    with site.running():
        enter(page, site, "quality")
        rows = card(page, "Quarantine").get_by_role("row")
        agree(rows.filter(has_text="v = bad 2"), "Drop")
        expect_answer(page, "good", "1 row(s) dropped")
        assert listed() == ["", "bad 1", "bad 3"]
        agree(rows.filter(has_text="the held version"), "Drop")
        expect_answer(page, "good", "1 held row(s) dropped")
        assert listed() == ["bad 1", "bad 3"]
        site.target("DROP TRIGGER no")
        press(rows.filter(has_text="v = bad 3"), "Retry")
        expect_answer(page, "good", "1 row(s) loaded")
        assert listed() == ["bad 1"]
        assert site.post("quarantine/drop", seq=999)["partial"]
    site.tailrace.run("quarantine", "retry")
    assert site.target("SELECT v FROM t WHERE id = 1 ORDER BY _seq") == [("a",), ("bad 1",), ("bad 3",)]


def test_a_drop_says_so_if_the_sink_has_not_committed_past_the_row(site):
    run = site.configure(T, sink='on_error = "quarantine"').tailrace
    run.sync()
    stuck = "BEFORE UPDATE ON _tailrace_marks WHEN NEW.seq > OLD.seq BEGIN SELECT raise(ABORT, 'no'); END"
    site.target(PICKY, f"CREATE TRIGGER stuck {stuck}")
    site.source("INSERT INTO t VALUES (3, 'bad')")
    run.fails()
    assert "may come again" in run.run("quarantine", "drop").stderr
    site.target("DROP TRIGGER stuck")
    run.sync()
    assert run.run("quarantine", "drop").stderr.endswith("1 row(s) dropped, 0 left\n")
    run.sync()
    assert (run.status("sinks")["quarantined"], site.target.rows("t")) == (0, FIRST)


@pytest.mark.parametrize("capture", ["trigger", "compare", "reload"])
def test_a_dropped_row_stays_dropped_until_it_changes(page, site, capture):
    site.source("ALTER TABLE t ADD n int", "INSERT INTO t VALUES (3, '', 0), (4, '', 0)")
    run = site.configure({"name": "t", "capture": capture, "every": "1h", "rules": RULES}).tailrace
    run.sync()

    def listed():
        keys = [each["after"]["id"] for each in site.get("quarantine")]
        assert run.status("tables")["quarantined"] == len(keys)
        return keys

    def change(*statements):
        for statement in statements:
            site.source(statement)
            site.post("resync", table="t")

    with site.running():
        enter(page, site, "quality")
        rows = card(page, "Quarantine").get_by_role("row")
        agree(rows.filter(has_text="id = 3"), "Drop")
        expect_answer(page, "good", "1 held row(s) dropped")
        press(rows.filter(has_text="id = 4"), "Retry")
        expect_answer(page, "bad", "0 held row(s) released, 1 left")
        assert listed() == [4]
    run.sync()
    assert "1 row(s) that break a rule and were dropped" in run.run("verify").stderr
    with site.running():
        assert listed() == [4]
        assert site.target("SELECT id FROM t ORDER BY id") == [(1,), (2,)]
        change("UPDATE t SET n = 1 WHERE id = 3")
        assert listed() == [3, 4]
        site.post("quarantine/drop")
        change("UPDATE t SET v = 'c' WHERE id = 3")
        assert (listed(), site.target("SELECT v FROM t WHERE id > 2")) == ([], [("c",)])
        change("UPDATE t SET v = '' WHERE id = 3")
        assert listed() == [3]


@pytest.mark.parametrize(
    ("load", "advice"), [("history", "use Repair"), ("append", "delete its damaged rows")]
)
def test_a_replay_that_skips_events_says_so_and_what_mends_the_target(page, site, load, advice):
    site.configure(T | {"load": load}).tailrace.sync()
    site.target("UPDATE t SET v = 'spoilt' WHERE id = 1")
    with site.running():
        enter(page, site, "recovery")
        replay, verify = card(page, "Replay"), card(page, "Verify and repair")

        def replay_all():
            replay.get_by_label("After event or time").fill("0")
            press(replay, "Dry run")
            expect_answer(
                replay, "warn", re.compile(f"would be.*these events are skipped.*{advice}", re.DOTALL)
            )
            press(replay, "Replay")
            expect_answer(replay, "warn", re.compile(f"not all were loaded.*{advice}", re.DOTALL))

        replay_all()
        assert site.target("SELECT v FROM t WHERE id = 1") == [("spoilt",)]
        agree(verify, "Repair")
        if load == "history":
            expect_answer(verify, "good", "repaired")
        else:
            expect_answer(verify, "warn", "passed over")
            site.target("DELETE FROM t WHERE id = 1")
            replay_all()
        assert site.target("SELECT v FROM t WHERE id = 1 ORDER BY _seq")[-1] == ("a",)


def test_a_replay_tells_of_what_the_target_has_rejected_or_cannot_take(site):
    site.source("CREATE TABLE keyless (n int)", "INSERT INTO keyless VALUES (1), (2)")
    keyless = {"name": "keyless", "capture": "reload", "every": "1h"}
    run = site.configure(T, keyless, sink='on_error = "quarantine"').tailrace
    site.source("UPDATE t SET v = 'bad' WHERE id = 1")
    run.sync()
    site.target("DELETE FROM t WHERE id = 1", PICKY, "DELETE FROM keyless WHERE n = 2")
    last = max(event["seq"] for event in run.events() if event["table"] == "keyless")
    replay = ("replay", "--sink", "dst", "--wait", "--table")
    assert "1 of the events are in quarantine" in run.run(*replay, "t", "--from", 0).stderr
    assert site.target.rows("t") == [(2, "b")]
    assert "it has no key" in run.run(*replay, "keyless", "--from", last - 1).stderr
    assert site.target.rows("keyless") == [(1,)]
    assert "were loaded again" in run.run(*replay, "keyless", "--from", 0).stderr
    assert site.target.rows("keyless") == [(1,), (2,)]


def test_a_table_tells_of_its_stopped_sink(page, site):
    site.target("CREATE TABLE t (id bigint PRIMARY KEY, v text CHECK (v <> 'bad'))")
    site.tailrace.sync()
    with site.running():
        enter(page, site, "table?source=src&table=t")
        badge, main = page.locator(".heading .badge"), page.get_by_role("main")
        expect(badge).to_have_text("running")
        site.source("UPDATE t SET v = 'bad' WHERE id = 1")
        expect(badge).to_have_text("sink stopped")
        expect(main).to_contain_text(re.compile("Sink dst has stopped.*CHECK constraint", re.DOTALL))
        expect(page.locator("dt:text-is('Lag') + dd")).to_have_text(re.compile(r"^[1-9][\d.]* s$"))
        assert site.target.rows("t") == FIRST
        site.post("pause", sink="dst")
        expect(badge).to_have_text("sink paused")


def test_a_resync_into_a_paused_sink_is_not_green(page, site):
    site.configure({"name": "t", "capture": "compare", "every": "1h"}).tailrace.sync()
    site.tailrace.run("pause", "--sink", "dst")
    site.source("UPDATE t SET v = 'new'")
    with site.running():
        enter(page, site, "recovery")
        agree(card(page, "Resync"), "Resync")
        expect_answer(card(page, "Resync"), "warn", "once it is resumed")
        assert site.target.rows("t") == FIRST


def test_the_address_of_recovery_is_its_scope_and_a_question_names_its_source(page, two_sources):
    site, _ = two_sources
    site.target("UPDATE t SET v = 'spoilt'", "UPDATE w SET v = 'spoilt'")
    with site.running():
        enter(page, site, "recovery?source=src")
        expect_scope(page, "src", "dst", "")
        page.goto(f"{site.url}/#/recovery?source=gone")
        expect(page.get_by_role("alert")).to_contain_text("There is no source gone.")
        expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
        page.goto(f"{site.url}/#/recovery?source=west")
        expect_scope(page, "west", "dst", "")
        page.get_by_label("Table", exact=True).focus()
        choose(page, "Table", "t")
        expect(page.get_by_label("Table", exact=True)).to_be_focused()
        page.reload()
        expect_scope(page, "west", "dst", "t")
        for title, button in (("Resync", "Resync"), ("Verify and repair", "Repair")):
            page.keyboard.press("Escape")
            press(card(page, title), button)
            expect(page.get_by_role("dialog")).to_contain_text("table t of source west")
        press(page.get_by_role("dialog"), "Repair")
        expect_answer(card(page, "Verify and repair"), "good", "repaired")
        assert site.target.rows("w") == FIRST
        assert site.target.rows("t") == [(1, "spoilt"), (2, "spoilt")]
        page.go_back()
        expect_scope(page, "west", "dst", "")
