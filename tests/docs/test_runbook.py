"""Causes each failure of docs/runbook.md, looks for its message, and types its commands."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness import series, shell_blocks
from tools.process import binary, wait_until

PREFACE, *PARTS = (Path(__file__).parents[2] / "docs/runbook.md").read_text().split("\n## ")
SECTIONS = dict(part.split("\n", 1) for part in PARTS)
EDITS = ("UPDATE t SET name = 'b' WHERE id = 1", "DELETE FROM t WHERE id = 2")


def type_in(tailrace, block):
    script = block.replace("orders", "t").replace("warehouse", "dst").replace("shop", "src")
    path = f"{Path(binary()).parent}:{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-e", "-c", script], cwd=tailrace.folder, env=os.environ | {"PATH": path}, check=True
    )


def server_down(tailrace, cluster, database):
    tailrace.source(*EDITS)
    cluster.crash()
    said = tailrace.fails()
    cluster.start()
    tailrace.source, tailrace.target = database(tailrace.source.url), database(tailrace.target.url)
    return said


def gap(tailrace, **_):
    slots = "FROM pg_replication_slots WHERE database = current_database()"
    wait_until(lambda: not tailrace.source.one(f"SELECT active {slots}"), "the slot to be free")
    tailrace.source(f"SELECT pg_drop_replication_slot(slot_name) {slots}", *EDITS)
    return tailrace.run("run", "--once").stderr


def mass_delete(tailrace, **_):
    tailrace.source("DELETE FROM t WHERE id > 1")
    return tailrace.configure({"name": "t", "capture": "compare"}).fails()


def key_dropped(tailrace, **_):
    tailrace.source("ALTER TABLE t DROP CONSTRAINT t_pkey", "INSERT INTO t VALUES (0, 'meanwhile')")
    said = tailrace.fails()
    tailrace.source("ALTER TABLE t ADD PRIMARY KEY (id)")
    return said


def rejected(tailrace, **_):
    tailrace.target("ALTER TABLE t ADD CONSTRAINT picky CHECK (name <> 'b')")
    tailrace.source(*EDITS)
    said = tailrace.fails()
    tailrace.target("ALTER TABLE t DROP CONSTRAINT picky")
    return said


def new_key(tailrace, **_):
    tailrace.target("ALTER TABLE t ADD mine int")
    tailrace.source("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD code serial PRIMARY KEY")
    said = tailrace.fails()
    tailrace.target("ALTER TABLE t RENAME TO old")
    return said


def restored_table(tailrace, **_):
    tailrace.target("DROP TABLE t")
    said = tailrace.run("run", "--once").stderr
    tailrace.target("CREATE TABLE dump AS TABLE t")
    tailrace.source(*EDITS)
    tailrace.sync()
    tailrace.target("TRUNCATE t", "INSERT INTO t TABLE dump")
    return said


def edited(tailrace, **_):
    tailrace.target(*EDITS)
    return tailrace.run("verify", status=3).stderr


def lost(tailrace, **_):
    shutil.rmtree(tailrace.folder / "state")
    tailrace.source(*EDITS)
    return tailrace.fails()


def damaged(tailrace, **_):
    (tailrace.folder / "state/sources/src/CURRENT").unlink()
    tailrace.source(*EDITS)
    return tailrace.fails()


def restored_state(tailrace, **_):
    type_in(tailrace, shell_blocks(SECTIONS["The state folder was restored"])[0])
    tailrace.source(*EDITS)
    tailrace.sync()
    shutil.copytree(tailrace.folder / "copies/monday", tailrace.folder / "trial")
    said = (
        tailrace.configure({"name": "t", "capture": "wal"}, top='state_dir = "trial"')
        .run("check", status=1)
        .stderr
    )
    tailrace.configure({"name": "t", "capture": "wal"})
    return said


FAILURES = {
    "A server is down or silent": server_down,
    "The source's log has a gap": gap,
    "A scan finds most rows gone": mass_delete,
    "A table cannot be captured any more": key_dropped,
    "A target rejects a row": rejected,
    "A target cannot follow a new key": new_key,
    "A target was restored from a backup, or dropped": restored_table,
    "A target was edited": edited,
    "The state folder is lost": lost,
    "The state folder is damaged": damaged,
    "The state folder was restored": restored_state,
}


@pytest.mark.parametrize("heading", SECTIONS)
def test_a_failure_shows_its_message_and_its_commands_mend_it(pipeline, cluster, database, heading):
    tailrace = pipeline(
        "wal",
        "CREATE TABLE t (id int PRIMARY KEY, name text)",
        f"INSERT INTO t SELECT n, 'a' FROM {series(1, 1500)}",
    )
    tailrace.sync()
    text = SECTIONS[heading]
    message = re.search(r"[Yy]ou\s+see [^`]*`([^`]+)`", text)[1]
    assert message in FAILURES[heading](tailrace, cluster=cluster, database=database)
    type_in(tailrace, shell_blocks(text)[-1])
    if "tailrace check" not in shell_blocks(text)[-1]:
        tailrace.assert_equal()
    type_in(tailrace, shell_blocks(PREFACE)[0])
    tailrace.assert_equal()
