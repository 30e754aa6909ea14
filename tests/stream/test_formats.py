"""What an earlier version has stored is read whole, and what a later one has stored is refused."""

import json
import shutil

import pytest

from tests.harness import ENGINES, ROOT, Tailrace

FIXTURES = [ROOT / f"tests/fixtures/format-{version}" for version in (1,)]
TABLE = "CREATE TABLE t (id int PRIMARY KEY)"


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def restored(request, database, tmp_path, monkeypatch):
    """The pipeline of tests/fixtures/make.py, with its servers in `servers`."""
    folder = shutil.copytree(request.param, tmp_path / "pipeline")
    run = Tailrace(folder, *(database(f"sqlite:{folder}/{name}.db") for name in ("source", "target")))
    run.servers = [database("postgres"), database("mariadb")]
    for server, engine in zip(run.servers, ("postgres", "mariadb"), strict=True):
        server(*(folder / f"{engine}.sql").read_text().split(";\n")[:-1])
        monkeypatch.setenv(f"{engine.upper()}_URL", server.url)
    return run


def test_a_stored_pipeline_opens_whole_and_goes_on(restored):
    run = restored
    expected = json.loads((run.folder / "expected.json").read_text())
    events = run.events()
    assert [event for event in events if event["table"] != "numbers"] == expected["events"]
    assert [event["after"]["n"] for event in events if event["table"] == "numbers"] == [*range(1, 7001)]
    assert json.loads(run.run("quarantine", "--json").stdout) == expected["quarantine"]
    sinks = {sink["sink"]: (sink["seq"], sink["quarantined"]) for sink in run.status()["sinks"]}
    assert sinks == {"dst": (7009, 1), "files": (8, 0), "postgres": (7009, 0), "mariadb": (7009, 0)}
    assert 'sink "files" is resumed' in run.run("resume").stderr

    # The triggers, the index and the marks are taken as they are: nothing is healed, filled or sent twice.
    # Whether the daily sweep is due depends on today's date.
    trigger = 'capture = "trigger"\n'
    run.file.write_text(run.file.read_text().replace(trigger, trigger + 'sweep_every = "never"\n'))
    run.source("UPDATE items SET title = 'screw' WHERE id = 1")
    assert run.sync() == {"identical": 7000, "changed": 2}
    assert "missed" not in run.said
    assert "brought up to date" not in run.said
    later = run.events()
    assert [(event["before"], event["after"]) for event in later] == [
        (
            {"id": 1, "title": "bolt", "code": "a", "weight": 2, "photo": "\\x00ff"},
            {"id": 1, "title": "screw", "code": "a", "weight": 2, "photo": "\\x00ff"},
        ),
        (None, {"item": "nut", "cents": 6}),
    ]
    (file,) = run.folder.glob("events/*.jsonl")
    assert list(map(json.loads, file.read_text().splitlines())) == expected["events"] + later
    for target in (run.target, *run.servers):
        history = target("SELECT item, cents, _valid_to IS NULL FROM prices ORDER BY item, _seq")
        assert history == [("bolt", 10, False), ("bolt", 11, True), ("nut", 5, False), ("nut", 6, True)]

    # The quarantined row is whole, and the columns are still known by their ids.
    run.target("ALTER TABLE items RENAME code TO old", "ALTER TABLE items ADD code text")
    run.target("UPDATE items SET code = old", "ALTER TABLE items DROP old")
    run.run("quarantine", "retry")
    assert run.target("SELECT title, code FROM items WHERE id = 4") == [("washer", "007")]
    run.source("ALTER TABLE items RENAME title TO label")
    run.sync()
    for target in (run.target, *run.servers):
        assert sorted(target.columns("items")) == ["code", "id", "label", "photo", "weight"]
    run.run("verify")
    run.events()
    run.run("resync", "--all")
    assert run.events() == []


def test_reading_migrates_nothing_and_running_migrates_all(restored):
    run = restored
    store = run.folder / "state/sources/src"
    before = {file: file.read_bytes() for file in store.iterdir()}
    run.run("status")
    run.run("check")
    assert {file: file.read_bytes() for file in store.iterdir()} == before

    run.run("resume")
    run.sync()
    assert (store / "WITNESS").read_bytes().startswith(b"format 2\n")
    for target in (run.target, *run.servers):
        entries = dict(target("SELECT name, hex FROM _tailrace_notes"))
        assert entries["format"] == "32"
        records = [value for name, value in entries.items() if name.startswith(("target/", "shape/"))]
        assert len(records) >= 4
        assert all(value.startswith("8000") for value in records)


def test_a_state_folder_of_a_later_format_is_refused_and_left_alone(pipeline):
    run = pipeline("trigger", TABLE)
    run.sync()
    store = run.folder / "state/sources/src"
    (store / "WITNESS").write_text("format 3\n")
    before = {file: file.read_bytes() for file in store.iterdir()}
    for command in ("run", "status", "resync --all"):
        assert "has format 3, but this version knows format 2" in run.run(*command.split(), status=1).stderr
    assert {file: file.read_bytes() for file in store.iterdir()} == before


@pytest.mark.parametrize("engine", ENGINES)
def test_targets_of_a_later_format_are_refused_and_left_alone(pipeline, engine):
    run = pipeline("compare", TABLE, target=engine)
    run.configure({"name": "t", "capture": "compare"}, more='[sinks.files]\nurl = "jsonl:out"').sync()
    run.target("UPDATE _tailrace_notes SET hex = '33' WHERE name = 'format'")
    mark = run.folder / "out/.src.mark"
    mark.write_text(mark.read_text().replace("format 32\n", "format 33\n"))
    run.source("INSERT INTO t VALUES (1)")

    def stored():
        return [mark.read_text(), *map(run.target.rows, ("t", "_tailrace_marks", "_tailrace_notes"))]

    before = stored()
    for command in ("run --once", "check"):
        said = run.run(*command.split(), status=1).stderr
        assert "_tailrace_notes has format 3, but this version knows format 2" in said
        assert ".src.mark has format 3, but this version knows format 2" in said
    assert "has format 3" in run.run("resync", "--all", status=1).stderr
    assert stored() == before
