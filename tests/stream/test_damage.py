"""A damaged state folder is reported with the way back. tests/stream/damage_test.cpp has more kinds."""

import shutil

import pytest

from tests.harness import series

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text)"


def flip(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0xFF
    file.write_bytes(data)


def halve(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def remove(file):
    file.unlink()


@pytest.fixture
def run(pipeline):
    """Its first rows are in sorted files, and a change is in the journal. One more is yet to be captured."""
    run = pipeline("compare", TABLE, f"INSERT INTO t SELECT n, hex(n * n) FROM {series(1, 3000)}")
    run.sync()
    run.run("backup", run.folder / "copy")
    for number in (1, 2):
        run.sync()
        run.source(f"DELETE FROM t WHERE id = {number}")
    run.store = run.folder / "state/sources/src"
    return run


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        *((files, damage) for files in ("*.sst", "*.log", "MANIFEST-*") for damage in (flip, halve, remove)),
        ("CURRENT", remove),
        ("WITNESS", remove),
    ],
)
def test_damage_is_reported_and_its_hint_leads_back(run, files, damage):
    loaded = run.target.rows("t")
    for file in run.store.glob(files):
        damage(file)
    said = run.fails()
    assert f"state folder {run.store} is damaged" in said
    assert "move that folder out of the state folder" in said
    assert run.target.rows("t") == loaded
    run.store.rename(run.folder / "damaged")
    run.run("resync", "--all")
    run.assert_equal()


def test_every_command_reports_damage_and_a_backup_can_take_its_place(run):
    flip(*run.store.glob("*.log"))
    before = {file: file.read_bytes() for file in run.store.iterdir()}
    for command in ("run", "check", "status", "tail", "verify", "resync --all", "pause"):
        assert "is damaged" in run.run(*command.split(), status=1).stderr
    assert {file: file.read_bytes() for file in run.store.iterdir()} == before
    shutil.rmtree(run.store)
    shutil.copytree(run.folder / "copy/sources/src", run.store)
    run.run("resync", "--all")
    run.assert_equal()


def test_the_folder_of_one_source_may_be_lost(run, database):
    other = database("sqlite")
    other(TABLE.replace(" t ", " u "), "INSERT INTO u VALUES (1, 'a')")
    entries = [{"source": source, "name": "*", "capture": "compare"} for source in ("src", "other")]
    run.configure(*entries, more=f'[sources.other]\nurl = "{other.url}"').sync()
    shutil.rmtree(run.store)
    run.source("DELETE FROM t WHERE id = 3")
    other("INSERT INTO u VALUES (2, 'b')")
    assert "if that folder is lost, run `tailrace resync --all`" in run.fails()
    assert len(run.target.rows("t")) == 2998
    assert run.target.rows("u") == other.rows("u")
    run.run("resync", "--all", "--source", "src")
    run.assert_equal()


def test_a_torn_end_of_the_journal_is_no_damage(run):
    (journal,) = run.store.glob("*.log")
    journal.write_bytes(journal.read_bytes() + journal.read_bytes()[:20] + bytes(5000) + b"?" * 5000)
    assert len(run.events()) == 3001
    assert run.sync() == {"identical": 2998, "deleted": 1}
    run.assert_equal()


def test_damaged_notes_in_targets_are_reported_and_their_hints_lead_back(run):
    run.configure({"name": "t", "capture": "compare"}, more='[sinks.files]\nurl = "jsonl:out"').sync()
    run.target("UPDATE _tailrace_notes SET hex = 'x' || hex WHERE name LIKE 'shape/%'")
    mark = run.folder / "out/.src.mark"
    mark.write_text(mark.read_text()[:-2])
    said = run.fails()
    assert "in _tailrace_notes is damaged" in said
    assert ".src.mark is damaged" in said
    run.target("DROP TABLE t", said.split("and run: ")[1].splitlines()[0])
    shutil.rmtree(run.folder / "out")
    run.sync()
    run.assert_equal()
