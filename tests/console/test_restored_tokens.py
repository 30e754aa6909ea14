"""A copy of the state folder does not bring back a token that was removed."""

import subprocess

import pytest


@pytest.fixture
def run(pipeline):
    run = pipeline("trigger", "CREATE TABLE t (id int PRIMARY KEY)")
    run.sync()
    run.run("token", "add", "revoked", "--role", "operator")
    return run


def names(run):
    return [line.split()[0] for line in run.run("token", "list").stdout.splitlines()[1:]]


def shell(run, command):
    subprocess.run(command, shell=True, cwd=run.folder, check=True)


def test_a_backup_holds_no_token(run):
    run.run("backup", run.folder / "copy")
    shell(run, "rm -r state && mv copy state")
    assert names(run) == []


@pytest.mark.parametrize(
    "restore",
    [
        "rm -r state && mv copy state",
        "rm -r state && cp -r copy state",
        "cp -a copy/tokens state/tokens",
        "cat copy/tokens > state/tokens",
    ],
)
def test_a_plain_copy_revives_no_token(run, restore):
    shell(run, "cp -a state copy")
    run.run("token", "remove", "revoked")
    shell(run, restore)
    assert names(run) == []
    assert "1 token(s) came with a copy" in run.said
    run.run("token", "add", "fresh")
    assert names(run) == ["fresh"]
    assert run.said == ""


def test_a_folder_that_is_renamed_keeps_its_tokens(run):
    shell(run, "mv state elsewhere")
    run.configure({"name": "t", "capture": "trigger"}, top='state_dir = "elsewhere"')
    assert names(run) == ["revoked"]
