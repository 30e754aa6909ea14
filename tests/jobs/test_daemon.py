"""Jobs beside capture: their entries for tables, their schedules, and alerts."""

import contextlib
import shutil
import subprocess
import time

import pytest

from tests.harness import ROOT, Database, get, series, shell_blocks
from tests.jobs.job import Job, entry, gate, say
from tools.process import binary, free_port, wait_until

TABLE = ("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 1), (2, 2)")
T = {"name": "t", "capture": "trigger"}


@contextlib.contextmanager
def following(tailrace, is_wanted=True):
    with tailrace.daemon() if is_wanted else contextlib.nullcontext():
        if is_wanted:
            tailrace.await_status("sinks", state="running")
            tailrace.await_status("tables", state="running")
        yield


def appoint(tailrace, options, more=""):
    return tailrace.configure(T, more=f'[jobs.job]\nfile = "job.toml"\n{options}\n{more}')


@pytest.mark.parametrize("has_daemon", [False, True], ids=["alone", "daemon"])
@pytest.mark.parametrize(
    ("capture", "engine"),
    [
        ("wal", "postgres"),
        ("binlog", "mariadb"),
        ("trigger", "sqlite"),
        ("timestamp", "postgres"),
        ("compare", "sqlite"),
        ("reload", "sqlite"),
    ],
)
def test_sync_brings_tables_up_to_now(pipeline, job, capture, engine, has_daemon):
    options = {} if capture in ("wal", "binlog") else {"every": "1h"}
    options |= {"timestamp_column": "v"} if capture == "timestamp" else {}
    tailrace = pipeline(capture, *TABLE, source=engine, **options)
    job.write(
        entry("sync", tables="t"),
        entry("query", after="sync", connection="dst", sql="SELECT count(*) AS n, sum(v) AS s FROM t"),
        say("s", "${n}", "${s}", after="query", per_row=True),
    )
    with following(tailrace, has_daemon):
        for last in (500, 900):
            tailrace.source(f"INSERT INTO t SELECT n, n FROM {series(last - 99, last)}")
            job.run()
            assert job.trace()[-1] == "{}|{}".format(*tailrace.source("SELECT count(*), sum(v) FROM t")[0])
    assert not has_daemon or tailrace.log.read_text().count("capturing 1 table") == 1


def test_a_long_sync_holds_up_no_other_table(pipeline, job):
    tailrace = pipeline("trigger", *TABLE, "CREATE TABLE big (id int PRIMARY KEY)")
    tailrace.configure(
        T, {"name": "big", "capture": "compare", "every": "1h"}, source="scan_rows_per_second = 100"
    )
    with following(tailrace):
        job.run(entry("sync"))
        tailrace.source(f"INSERT INTO big SELECT n FROM {series(1, 50_000)}")
        with job.write(entry("sync", tables="big")).started() as process:
            tailrace.await_status("tables", table="big", state="scanning")
            tailrace.source("UPDATE t SET v = 9")
            tailrace.await_equal()
            job.call("cancel")
            assert process.wait(30) == 1


@pytest.mark.parametrize("has_daemon", [False, True], ids=["alone", "daemon"])
def test_sync_fails_if_the_target_cannot_be_brought_up_to_date(pipeline, job, has_daemon):
    tailrace = pipeline("trigger", *TABLE, "CREATE TABLE u (id int PRIMARY KEY)")
    tailrace.target("CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v < 9))")
    tailrace.configure(T, T | {"name": "u"}).sync()
    with following(tailrace, has_daemon):
        job.run(
            entry("sync", "one", tables="t"),
            entry("sync", "two", tables="u"),
            entry("sync", "slip", tables=["t", "v"]),
            status=1,
        )
        assert [name for name, each in job.entries.items() if each["error"]] == ["slip"]
        assert 'has no table "v"' in job.said
        tailrace.run("pause", "--table", "u")
        job.run(entry("sync"), status=1)
        assert "table u is paused" in job.said
        tailrace.source("UPDATE t SET v = 9")
        job.run(entry("sync", tables="t"), status=1)
        assert "CHECK constraint" in job.said


@pytest.mark.parametrize("has_daemon", [False, True], ids=["alone", "daemon"])
def test_verify_and_quality_fail_with_rows_to_show(pipeline, job, has_daemon):
    tailrace = pipeline("trigger", *TABLE, "INSERT INTO t VALUES (3, 2)", unique=["v"])
    tailrace.sync()
    tailrace.target("DELETE FROM t WHERE id = 1")
    with following(tailrace, has_daemon):
        states = job.run(
            entry("verify"),
            say("differences", "${table}", "${sink}", "${new}", after_failure="verify", per_row=True),
            entry("verify", "repair", after="differences", repair=True),
            entry("quality", after="repair", tables="t"),
            say("problems", "${problem}", "${subject}", after_failure="quality", per_row=True),
            entry("quality", "lenient", allow=2),
            entry("quality", "other", problems="null_key"),
            status=1,
        )
    assert sorted(name for name, state in states.items() if state != "succeeded") == ["quality", "verify"]
    assert job.trace() == ["t|dst|1", "duplicate|v"]
    tailrace.assert_equal()


def test_scheduled_runs_do_not_overlap_or_hold_up_capture(pipeline, job):
    tailrace = appoint(pipeline("trigger", *TABLE), 'every = "100ms"\nparameters = { word = "given" }')
    job.write(
        gate("wait"),
        say("end", "${word}", after="wait"),
        entry("fail", after="end"),
        top='[parameters]\nword = "default"',
    )
    with following(tailrace):
        job.await_trace("wait")
        tailrace.source("UPDATE t SET v = 9")
        tailrace.await_equal()
        job.call("run", status=1)
        assert job.trace() == ["wait"]
        job.open("wait")
        wait_until(lambda: len(job.trace()) >= 6, "three runs")
    assert job.trace()[:6] == ["wait", "given"] * 3
    runs = job.runs()
    assert [(each["cause"], each["state"]) for each in runs[:2]] == [("schedule", "failed")] * 2
    assert runs[0]["ended"] < runs[1]["started"]


def test_a_cron_expression_starts_a_run_and_missed_ones_come_once(pipeline, job):
    tailrace = appoint(pipeline("trigger", *TABLE), 'schedule = "0 3 1 1 *"\ntimezone = "Europe/Berlin"')
    job.write(say("a"))
    timetable = job.folder / "state/jobs/job/timetable"
    timetable.parent.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/jobs-1/timetable", timetable)  # It was last served in the year 2000.
    for _ in range(2):
        with following(tailrace):
            wait_until(lambda: [each["state"] for each in job.runs()] == ["succeeded"], "the run")
    assert job.trace() == ["a"]


@pytest.mark.parametrize("ending", ["killed_afterwards", "daemon"])
def test_a_run_that_ends_with_the_daemon_is_resumed(pipeline, job, ending):
    tailrace = appoint(pipeline("trigger", *TABLE), 'on_change = "t"')
    job.write(say("a"), gate("b", after="a"))
    with getattr(tailrace, ending)():
        job.await_trace("b")
    wait_until(lambda: job.runs()[0]["state"] == "interrupted", "the run's end")
    job.open("b")
    with tailrace.daemon():
        wait_until(lambda: [each["state"] for each in job.runs()] == ["succeeded"], "the resumed run")
    assert [each["cause"] for each in job.runs()[0]["starts"]] == ["change", "daemon"]
    assert job.trace() == ["a", "b", "b"]


def test_a_run_that_the_daemon_cannot_resume_fails_and_stays_resumable(pipeline, job):
    tailrace = appoint(pipeline("trigger", *TABLE), 'on_change = "t"')
    job.write(say("a"), gate("b", after="a"))
    with tailrace.daemon():
        job.await_trace("b")
    job.write(say("a", "${nope}"))
    with tailrace.daemon():
        wait_until(lambda: "job job: its last run has failed" in tailrace.run("status").stdout, "the failure")
    job.resume(say("a"), say("c", after="a"))
    assert job.trace() == ["a", "b", "c"]


def test_a_start_that_fails_hides_no_run_from_resume(pipeline, job):
    tailrace = appoint(pipeline("trigger", *TABLE), 'every = "100ms"')
    job.run(say("a"), entry("fail", after="a"), status=1)
    job.write(say("a", "${nope}"))
    with tailrace.daemon():
        wait_until(lambda: tailrace.log.read_text().count("the variable nope is not set") > 1, "two starts")
    job.resume(say("a"), say("b", after="a"))
    assert job.trace() == ["a", "b"]


def test_a_start_that_cannot_read_its_properties_is_a_failed_run(pipeline, job):
    tailrace = pipeline("trigger", *TABLE)
    tailrace.configure(T, more='[jobs.job]\nfile = "own/job.toml"\nevery = "100ms"')
    (job.folder / "own/tailrace.properties").mkdir(parents=True)
    job.write(say("a"), file="own/job.toml")
    with tailrace.daemon():
        wait_until(lambda: "job job: its last run has failed" in tailrace.run("status").stdout, "the failure")


def test_a_change_starts_a_job_once_it_is_loaded(pipeline, job):
    tailrace = pipeline("trigger", *TABLE, "CREATE TABLE u (id int PRIMARY KEY)")
    tailrace.configure(
        T, T | {"name": "u"}, more='[jobs.job]\nfile = "job.toml"\non_change = ["t"]\nrest = "1ms"'
    )
    job.write(
        entry("query", connection="dst", sql="SELECT sum(v) AS s FROM t"),
        say("s", "${s}", after="query", per_row=True),
    )
    with following(tailrace):
        job.await_trace("3")
        tailrace.source("INSERT INTO u VALUES (1)")
        tailrace.await_equal("u")
        tailrace.run("pause")
        tailrace.source("UPDATE t SET v = 5")
        tailrace.await_status("tables", table="t", changed=2)
        tailrace.run("resume")
        job.await_trace("10")
    assert job.trace() == ["3", "10"]
    assert {each["cause"] for each in job.runs()} == {"change"}


def test_a_reload_takes_new_jobs_and_check_reads_them(pipeline, job):
    tailrace = pipeline("trigger", *TABLE)
    job.write(say("a", "${nope}"))
    with following(tailrace):
        assert "hour" in appoint(tailrace, 'schedule = "0 25 * * *"').run("reload", status=2).stderr
        assert (
            "the variable nope is not set"
            in appoint(tailrace, 'every = "100ms"').run("check", status=2).stderr
        )
        job.write(say("a"))
        assert 'has no table "u"' in appoint(tailrace, 'on_change = "u"').run("check", status=2).stderr
        appoint(tailrace, 'every = "100ms"').run("reload")
        job.await_trace("a")


def test_check_gives_no_job_the_properties_of_another(pipeline, job):
    tailrace = pipeline("trigger", *TABLE)
    (job.folder / "a").mkdir()
    (job.folder / "a/tailrace.properties").write_text("day = 1")
    job.write(say("a", "${day}"), file="a/job.toml").write(say("b", "${day}"))
    tailrace.configure(
        T, more='[jobs.a]\nfile = "a/job.toml"\nevery = "1h"\n[jobs.b]\nfile = "job.toml"\nevery = "1h"'
    )
    said = tailrace.run("check", status=2).stderr
    assert ('job "a"' in said, 'job "b"' in said) == (False, True)


def test_status_and_metrics_tell_of_a_job_that_cannot_start(pipeline, job):
    port, began = free_port(), int(time.time())
    tailrace = appoint(pipeline("trigger", *TABLE), 'every = "100ms"', f"[http]\nport = {port}")
    job.write(say("a", "${nope}"))

    def metric(name):
        lines = dict(line.rsplit(" ", 1) for line in get(port, "/metrics")[1].splitlines())
        return float(lines[f'tailrace_job_{name}{{name="job"}}'])

    with following(tailrace):
        wait_until(lambda: tailrace.log.read_text().count("the variable nope is not set") > 2, "three starts")
        assert [(run["state"], run["cause"]) for run in job.runs()] == [("failed", "schedule")]
        assert (metric("failing"), metric("running")) == (1, 0)
        assert began <= metric("end_timestamp_seconds") <= time.time()
        assert "job job: its last run has failed" in tailrace.run("status").stdout
        job.write(gate("a")).await_trace("a")
        assert (metric("failing"), metric("running")) == (1, 1)
        job.open("a")
        wait_until(lambda: metric("failing") == 0, "a run to succeed")
        assert "job job" not in tailrace.run("status").stdout


def test_the_daemon_mails_when_a_table_stops_or_lags_and_when_it_is_well_again(pipeline, job, post):
    server = post("starttls")
    tailrace = pipeline("trigger", *TABLE)
    tailrace.configure(
        T, more=server.section + '[alerts]\nto = "ops@example.com"\nafter = "1ms"\nmax_lag = "5s"'
    )
    with following(tailrace):
        tailrace.source("ALTER TABLE t RENAME TO gone")
        server.await_letters(1)
        tailrace.source("ALTER TABLE gone RENAME TO t")
        server.await_letters(2)
        tailrace.run("pause")
        tailrace.source("UPDATE t SET v = 5")
        server.await_letters(3)
    stopped, well, lagging = server.subjects()
    assert stopped.startswith('tailrace: table t of source "src" ')
    assert well == "tailrace: all is well again"
    assert lagging.startswith('tailrace: sink "dst" of source "src" lags by')


def test_the_daemon_mails_when_a_job_fails(pipeline, job, post):
    server = post()
    tailrace = appoint(
        pipeline("trigger", *TABLE),
        'on_change = "t"',
        server.section + '[alerts]\nto = "ops@example.com"\nafter = "1ms"',
    )
    job.write(entry("fail"))
    with following(tailrace):
        server.await_letters(1)
    assert server.subjects() == ['tailrace: job "job" has failed']


def test_the_nightly_example_survives_a_kill(tmp_path, post):
    server = post()
    folder = shutil.copytree(ROOT / "examples/nightly", tmp_path / "nightly")
    settings = folder / "tailrace.toml"
    settings.write_text(settings.read_text().replace("smtp://localhost:8025", server.section.split('"')[1]))
    prepare, _, deliver, _ = shell_blocks((folder / "README.md").read_text())
    subprocess.run(prepare, shell=True, cwd=folder, check=True)
    job = Job(folder)
    job.file = folder / "nightly.toml"
    with job.started():
        wait_until(
            lambda: job.runs() and job.last().get("quality") == job.last().get("verify") == "succeeded",
            "the checks",
        )
    before = job.entries
    subprocess.run(deliver, shell=True, cwd=folder, check=True)
    subprocess.run([binary(), "job", "resume", "nightly"], cwd=folder, check=True)
    assert job.last() == dict.fromkeys(
        ["sync", "rates", "quality", "verify", "mart", "report"], "succeeded"
    ) | {"alarm": "skipped"}
    assert all(job.entries[name] == before[name] for name in ("sync", "quality", "verify"))
    assert Database(f"sqlite:{folder}/warehouse.db").rows("sales_by_country") == [
        ("DE", 2, "130.50"),
        ("NO", 1, "85.00"),
    ]
    assert server.subjects() == ["Sales by country: 2 rows"]
    (attachment,) = server.letters[0].iter_attachments()
    assert (
        attachment.get_payload(decode=True).decode("utf-8-sig")
        == "country,orders,euros\nDE,2,130.50\nNO,1,85.00\n"
    )


@pytest.mark.parametrize(
    "options", [{"capture": "trigger"}, {"capture": "timestamp", "timestamp_column": "v"}]
)
def test_a_sync_of_a_locked_table_holds_up_no_other(pipeline, database, job, options):
    tailrace = pipeline("trigger", *TABLE, "CREATE TABLE u (id int PRIMARY KEY, v int)", source="postgres")
    tailrace.configure(T, {"name": "u", "every": "1h"} | options)
    with following(tailrace):
        job.run(entry("sync"))
        migration = database(tailrace.source.url)
        migration("INSERT INTO u VALUES (1, 1)", "BEGIN", "LOCK TABLE u")
        with job.write(say("begun"), entry("sync", after="begun", tables="u")).started() as process:
            job.await_trace("begun")
            for value in range(3):
                tailrace.source(f"UPDATE t SET v = {value}")
                tailrace.await_equal()
            assert process.poll() is None
            migration("COMMIT")
            assert process.wait(30) == 0
        tailrace.assert_equal("u")


def test_files_of_one_name_have_histories_of_their_own(pipeline, tmp_path):
    tailrace = pipeline("trigger", *TABLE)
    for name in "xy":
        (tmp_path / name).mkdir()
        Job(tmp_path / name).write(say("a")).call("run", "-c", tailrace.file)
    assert len(list((tmp_path / "state/jobs").glob("job-*/1.run"))) == 2
