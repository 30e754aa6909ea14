"""The relocatable archive, on this machine. tests/clean_root runs it on another."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.harness import Tailrace
from tests.packaging.test_package import BUILD, FILES
from tools.archive import build_archive
from tools.mysql import FLAVOURS

OF_THE_SYSTEM = r"ld-linux.*|lib(c|dl|gcc_s|m|nss_\w+|pthread|resolv|rt|stdc\+\+)\.so\.\d+"


@pytest.fixture(scope="module")
def top():
    """It is unpacked where every user can reach it."""
    with tempfile.TemporaryDirectory(prefix="tailrace with space ") as name:
        folder = Path(name)
        folder.chmod(0o755)
        subprocess.run(["tar", "--extract", "--file", build_archive(BUILD, folder)], cwd=folder, check=True)
        (unpacked,) = folder.glob("*/bin")
        yield unpacked.parent


def test_the_demo_runs_through_a_link_for_an_ordinary_user(top):
    link = top.parent / "link"
    link.symlink_to(top / "bin/tailrace")
    user = "nobody" if os.geteuid() == 0 else None
    said = subprocess.check_output([link, "demo"], cwd="/", env={}, user=user, text=True)
    assert "The target equals the source" in said


def test_it_has_the_units_the_manual_and_every_licence(top):
    assert [name for name in [*FILES, "install-service"] if not (top / name).is_file()] == []
    licences = top / "share/doc/tailrace/licenses"
    packages = dict(line.split("\t")[:2] for line in (licences / "packages.tsv").read_text().splitlines())
    assert packages["libpq.so.5"] == "libpq5"
    for library in (top / "lib/tailrace").rglob("*.so*"):
        assert (licences / f"{packages[library.name]}.txt").stat().st_size > 0
    assert (licences / "common-licenses/GPL-2").is_file()


def test_it_needs_no_newer_system_than_the_manual_says(top):
    files = [top / "bin/tailrace", *(top / "lib/tailrace").rglob("*.so*")]
    headers = subprocess.check_output(["objdump", "--private-headers", *files], text=True)
    assert max(map(int, re.findall(r" GLIBC_2\.(\d+)", headers))) <= 36
    assert max(map(int, re.findall(r" GLIBCXX_3\.4\.(\d+)", headers))) <= 30


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_login_loads_nothing_of_the_system_but_its_c_libraries(
    top, flavour, database, tmp_path, monkeypatch
):
    run = Tailrace(tmp_path, database(flavour), database("postgres"))
    if flavour == "mariadb":
        run.source("INSTALL SONAME 'auth_ed25519'", "DROP USER IF EXISTS ''@localhost")
        method, plugin = "VIA ed25519 USING PASSWORD('secret')", "client_ed25519.so"
    else:
        method, plugin = "WITH caching_sha2_password BY 'secret'", "caching_sha2_password.so"
    run.source(f"CREATE USER cdc IDENTIFIED {method}", "GRANT ALL ON *.* TO cdc")
    run.source("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    run.source.url = run.source.url.replace("root@", "cdc:secret@")
    run.configure({"name": "t", "capture": "binlog"})
    monkeypatch.setenv("TAILRACE", str(top / "bin/tailrace"))
    said = run.run("run", "--once", LD_DEBUG="libs").stderr
    run.assert_equal()
    loaded = {Path(path).resolve() for path in re.findall(r"calling init: (.*)", said)}
    assert top / "lib/tailrace/plugins/mariadb" / plugin in loaded
    outside = {Path(path).name for path in re.findall(r"calling init: (.*)", said) if str(top) not in path}
    assert [name for name in outside if not re.fullmatch(OF_THE_SYSTEM, name)] == []


def test_a_program_of_a_job_gets_the_environment_as_it_was(top, tmp_path):
    command = ["sh", "-c", "cat /proc/$$/environ > environment"]
    (tmp_path / "job.toml").write_text(f'entries = [{{ kind = "program", command = {json.dumps(command)} }}]')
    given = {"PATH": "/usr/bin:/bin", "SASL_PATH": "/mine"}
    subprocess.run([top / "bin/tailrace", "job", "run", "job.toml"], cwd=tmp_path, env=given, check=True)
    assert (
        dict(each.split("=", 1) for each in (tmp_path / "environment").read_text().split("\0")[:-1]) == given
    )


def test_tzdir_names_the_folder_of_the_zones(top, tmp_path):
    shutil.copy(top / "share/tailrace/zoneinfo/Asia/Tokyo", tmp_path / "Mine")
    (tmp_path / "flow.toml").write_text("""
        [[steps]]
        kind = "rows"
        fields = { at = "timestamptz" }
        rows = [["2026-07-01 12:00Z"]]
        [[steps]]
        kind = "derive"
        derive = { there = "timezone('Mine', at)" }""")
    command = [top / "bin/tailrace", "flow", "preview", "flow.toml"]
    assert "21:00:00" in subprocess.check_output(
        command, cwd=tmp_path, env={"TZDIR": str(tmp_path)}, text=True
    )
