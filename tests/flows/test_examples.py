"""The examples run as their pages say, and the plug-in builds against the installed header."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.flows.flow import rows, step
from tests.harness import ROOT, shell_blocks
from tools.process import binary


def type_in(name, folder, **environment):
    """The commands in an example's README. Returns what they print."""
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True)
    (folder / "tailrace").symlink_to(Path(binary()).resolve())
    commands = "".join(shell_blocks((folder / "README.md").read_text()))
    environment |= {"PATH": f"{folder}:{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-ec", commands], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_sales(tmp_path):
    type_in("sales", tmp_path)
    assert (
        tmp_path / "out/totals.csv"
    ).read_text() == "region,orders,revenue\nNorth,2,1253.00\nSouth,1,40.00\n"
    assert ",5,ordered," in (tmp_path / "out/rejected.csv").read_text()


def test_mirror(tmp_path):
    assert type_in("mirror", tmp_path).splitlines()[-3:] == ["1|Bolt|0.12", "2|Nut|0.05", "4|Rivet|0.20"]


@pytest.fixture(scope="module")
def plug_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plug-in")
    install = [
        "cmake",
        "--install",
        Path(binary()).parent,
        "--prefix",
        folder / "usr",
        "--component",
        "headers",
    ]
    subprocess.run(install, check=True, capture_output=True)
    return folder / "libwords.so", type_in("plug-in", folder, CPATH=str(folder / "usr/include"))


def test_the_plug_in_builds_and_runs(plug_in):
    assert plug_in[1].split() == ["word", "times", "the", "2", "cat", "1", "hat", "1"]


def test_a_plug_in_is_a_step_like_any_other(flow, plug_in):
    top, source = (
        f'plugins = ["{plug_in[0]}"]',
        rows("day date; v text; n int", ("2026-03-01", "a bc", 1), (None, None, 2)),
    )
    assert flow.run(source, step("words", field="v", shortest=2), top=top) == [
        ("2026-03-01", "a bc", 1, "bc")
    ]
    assert 'did you mean "field"' in flow.fails(source, step("words", feld="v"), top=top, status=2)
    assert "field must name a field of the input" in flow.fails(
        source, step("words", field="w"), top=top, status=2
    )
    errors = flow.run(
        source, step("words", field="n"), step("select", "words.errors", fields="error"), top=top
    )
    assert errors == [("the field holds no text",)] * 2
    assert 'step "abort": row 1' in flow.fails(source, step("words", field="v"), step("abort"), top=top)
    assert "cannot open shared object" in flow.fails(source, top='plugins = ["none.so"]', status=2)


def test_the_header_is_plain_c():
    subprocess.run(
        [
            "cc",
            "-std=c99",
            "-Wall",
            "-Wpedantic",
            "-Werror",
            "-fsyntax-only",
            ROOT / "include/tailrace/step.h",
        ],
        check=True,
    )
