"""What the package and `cmake --install` hold."""

import os
import subprocess
from pathlib import Path

from tools.process import binary

BUILD = Path(binary()).parent
FILES = [
    "bin/tailrace",
    "lib/systemd/system/tailrace.service",
    "lib/systemd/system/tailrace@.service",
    "lib/sysusers.d/tailrace.conf",
    "lib/tmpfiles.d/tailrace.conf",
    "share/bash-completion/completions/tailrace",
    "share/doc/tailrace/CHANGELOG.md",
    "share/doc/tailrace/configuration.md",
    "share/doc/tailrace/examples/alerts.yml",
    "share/man/man1/tailrace.1.gz",
]


def assert_installed(prefix):
    assert [name for name in FILES if not (prefix / name).is_file()] == []
    assert "The target equals the source" in subprocess.check_output(
        [prefix / "bin/tailrace", "demo"], cwd="/", text=True
    )


def test_the_package(tmp_path):
    subprocess.run(["cpack", "-B", tmp_path], cwd=BUILD, check=True)
    (package,) = tmp_path.glob("*.deb")
    subprocess.run(["dpkg-deb", "--raw-extract", package, tmp_path / "root"], check=True)
    assert_installed(tmp_path / "root/usr")
    control = (tmp_path / "root/DEBIAN/control").read_text()
    assert all(name in control for name in ("librocksdb", "libpq5", "libmariadb3", "libsystemd0", "tzdata"))
    assert "-dev" not in control
    (kept,) = (tmp_path / "root/DEBIAN/conffiles").read_text().split()
    assert "tailrace init" in (tmp_path / "root" / kept[1:]).read_text()


def test_installing_again_keeps_the_configuration(tmp_path):
    def install():
        command = ["cmake", "--install", BUILD, "--prefix", "/usr/local"]
        subprocess.run(command, env=os.environ | {"DESTDIR": str(tmp_path)}, check=True)

    install()
    assert_installed(tmp_path / "usr/local")
    (tmp_path / "etc/tailrace/tailrace.toml").write_text("mine")
    install()
    assert (tmp_path / "etc/tailrace/tailrace.toml").read_text() == "mine"
