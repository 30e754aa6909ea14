"""The archive and the Dockerfile in a new Debian 13, which has none of our libraries. It needs root.

The servers run outside it, on the loopback that it shares with this machine.
"""

import functools
import http.server
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.clean_root.image import Image
from tests.clean_root.machine import booted, bootstrap
from tests.harness import ROOT, shell_blocks
from tools.archive import build_archive
from tools.mysql import Server, run_sql
from tools.process import binary, free_port, wait_until

ORDERS = ["CREATE TABLE orders (id int PRIMARY KEY, status text)", "INSERT INTO orders VALUES (1, 'open')"]
# A place where Debian's libraries do not look.
FEDORA_AUTHORITIES = "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"


@pytest.fixture(scope="module")
def folder():
    """It holds the new Debian as `base`, and the archive in `build`."""
    with tempfile.TemporaryDirectory(prefix="tailrace-root-") as name:
        made = Path(name)
        (made / "build").mkdir()
        build_archive(Path(binary()).parent, made / "build")
        bootstrap(made / "base", "trixie")
        yield made


def copy_of_base(folder, name):
    subprocess.run(["cp", "--archive", folder / "base", folder / name], check=True)
    return folder / name


@pytest.fixture(scope="module")
def root(folder, pems):
    made = copy_of_base(folder, "machine")
    assert [
        *made.glob("usr/lib/*/libpq*"),
        *made.glob("usr/lib/*/libmariadb*"),
        *made.glob("etc/ssl/certs/*"),
    ] == []
    shutil.copy(*(folder / "build").iterdir(), made / "home/newcomer")
    (made / FEDORA_AUTHORITIES).parent.mkdir(parents=True)
    shutil.copy(pems / "ca.pem", made / FEDORA_AUTHORITIES)
    return made


@pytest.fixture(scope="module")
def machine(root):
    with booted(root, "--hostname=base") as started:
        started("""
            grep -q '^13' /etc/debian_version
            mkdir 'my programs' && tar -xzf tailrace-*.tar.gz -C 'my programs'
            ln -s "$PWD"/my*/tailrace-*/bin/tailrace link""")
        yield started


@pytest.fixture(scope="module")
def mysql_with_tls(pems):
    with Server("mysql", ssl_cert=str(pems / "server.pem"), ssl_key=str(pems / "server.key")) as started:
        yield started


@pytest.fixture
def https_port(pems, tmp_path):
    (tmp_path / "greeting").write_text("hello over TLS")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pems / "server.pem", pems / "server.key")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def preview(machine, *steps):
    return machine(
        f"cat > flow.toml <<'END'\nsteps = [{', '.join(steps)}]\nEND\n./link flow preview flow.toml"
    )


def test_the_demo_from_a_folder_of_an_ordinary_user(machine):
    assert "The target equals the source" in machine("cd /; ~/link demo")


def test_an_encoding_and_a_plug_in(machine, root):
    (root / "home/newcomer/gbk.csv").write_bytes("city\n北京\n".encode("gbk"))
    assert "北京" in preview(machine, '{ kind = "csv", path = "gbk.csv", encoding = "GBK" }')
    example = shutil.copytree(ROOT / "examples/plug-in", root / "home/newcomer/words")
    build = ["g++", "-std=c++20", "-shared", "-fPIC", f"-I{ROOT}/include", "-o", "libwords.so", "words.cpp"]
    subprocess.run(build, cwd=example, check=True)
    assert machine("./link flow preview words/count.toml").split()[:4] == ["word", "times", "the", "2"]


def test_the_authorities_of_another_distribution(machine, root, pems, https_port):
    step = f'{{ kind = "http", url = "https://127.0.0.1:{https_port}/greeting" }}'
    assert "hello over TLS" in preview(machine, step)
    shutil.copy(pems / "other.pem", root / "home/newcomer")
    assert "certificate" in machine("! SSL_CERT_FILE=other.pem ./link flow preview flow.toml")


def test_time_zones_where_the_system_has_slim_files_or_none(machine, root):
    steps = (
        '{ kind = "rows", fields = { at = "timestamptz" }, rows = [["2026-01-01 12:00Z"]] }',
        """{ kind = "derive", derive = { there = "timezone('America/Resolute', at)" } }""",
    )
    zones = root / "usr/share/zoneinfo"
    assert "06:00:00" in preview(machine, *steps)
    shutil.rmtree(zones)
    assert "06:00:00" in preview(machine, *steps)
    subprocess.run(["zic", "-b", "slim", "-d", zones, "/usr/share/zoneinfo/tzdata.zi"], check=True)
    assert "06:00:00" in preview(machine, *steps)


def test_the_service_with_real_servers_through_an_upgrade(machine, root, database, mysql_with_tls, pems):
    (install,) = [
        block
        for block in shell_blocks((ROOT / "docs/service.md").read_text())
        if "/install-service\n" in block
    ]
    machine(install)
    run_sql(
        mysql_with_tls.url(),
        "CREATE USER plain IDENTIFIED WITH caching_sha2_password BY 'secret'",
        "CREATE USER guarded IDENTIFIED WITH caching_sha2_password BY 'secret' REQUIRE SSL",
        "GRANT ALL ON *.* TO plain, guarded",
    )
    units = {"tailrace": ("postgres", "wal"), "tailrace@plain": ("disabled", "binlog")}
    units["tailrace@guarded"] = ("verify_identity", "binlog")
    pairs = []
    for unit, (kind, capture) in units.items():
        name, target = unit.split("@")[-1], database("postgres")
        source = database(kind if capture == "wal" else mysql_with_tls.create_database())
        source(*ORDERS)
        url = source.url if capture == "wal" else f"{source.url.replace('root@', name + '@')}?ssl-mode={kind}"
        said = machine(f"""
            file=/etc/tailrace/{name}.toml
            printf 'secret\\nsecret\\n' | sudo tailrace init -c $file --ask-passwords \\
              --source '{url}' --sink {target.url}
            sudo cat $file
            sudo systemctl enable --now {unit}""")
        assert f'capture = "{capture}"' in said
        pairs.append((source, target))

    def change_and_await(status):
        for source, target in pairs:
            source(f"UPDATE orders SET status = '{status}'")
            wait_until(lambda: target.rows("orders") == [(1, status)], f"{status} from {source.url}")  # noqa: B023

    change_and_await("loaded")
    change_and_await("paid")
    assert "MainPID=0" not in (before := machine("systemctl show tailrace@plain -p MainPID"))
    maps = machine(f"sudo cat /proc/{before.strip().split('=')[1]}/maps")
    assert "/opt/tailrace/lib/tailrace/plugins/mariadb/caching_sha2_password.so" in maps
    of_system = set(re.findall(r" /usr/lib/\S*/(lib[\w+]+)\.so", maps))
    assert of_system <= {"libc", "libgcc_s", "libm", "libnss_systemd", "libpthread", "libresolv", "libstdc++"}

    # The daemon starts itself for a job, and serves its console through another library for TLS.
    for file in ("server.pem", "server.key"):
        shutil.copyfile(pems / file, root / "etc/tailrace" / file)
    machine(
        """
        sudo tee /etc/tailrace/job.toml <<'END'
entries = [{ kind = "program", command = ["sh", "-c", "env > $STATE_DIRECTORY/seen"] }]
END
        sudo tee -a /etc/tailrace/tailrace.toml <<END
[jobs.look]
file = "job.toml"
every = "1h"
[console]
port = PORT
tls_cert = "server.pem"
tls_key = "server.key"
END
        sudo systemctl reload tailrace""".replace("PORT", str(port := free_port()))
    )
    assert "succeeded" in machine(f"""
        export TAILRACE_TOKEN=$(sudo tailrace token add ops --role operator)
        tailrace job run look --remote https://127.0.0.1:{port}""")
    seen = machine("sudo cat /var/lib/tailrace/tailrace/seen")
    assert "STATE_DIRECTORY=" in seen
    assert not re.search("/opt/tailrace|SSL", seen)

    machine(install)
    assert machine("systemctl show tailrace@plain -p MainPID") != before
    change_and_await("sent")
    machine("sudo tailrace verify -c /etc/tailrace/guarded.toml; sudo grep look /etc/tailrace/tailrace.toml")

    machine("sudo /opt/tailrace/install-service --remove; sudo test -d /var/lib/tailrace/plain/sources")
    assert machine("systemctl is-active tailrace tailrace@plain || true").split() == ["inactive"] * 2
    assert machine("find /opt /usr/local /etc/systemd -name '*tailrace*'") == ""


def test_the_steps_of_the_dockerfile(folder, database):
    image = Image(ROOT / "Dockerfile", folder, copy_of_base(folder, "image"), folder / "volume")
    assert image.settings["FROM"] == "debian:13-slim"
    source, target = database("postgres"), database("postgres")
    source(*ORDERS)
    init = image.command("init", "--ask-passwords", "--source", source.url, "--sink", target.url)
    subprocess.run(init, input=b"secret\nsecret\n", check=True)
    with image.running() as first:
        assert os.stat(f"/proc/{first}").st_uid == 10001
        wait_until(lambda: target.rows("orders") == [(1, "open")], "the first load")
        wait_until(lambda: image.health(first) == 0, "good health")
        target("ALTER TABLE orders ADD CONSTRAINT unpaid CHECK (status <> 'paid')")
        source("UPDATE orders SET status = 'paid'")
        wait_until(lambda: image.health(first) == 1, "bad health")
    target("ALTER TABLE orders DROP CONSTRAINT unpaid")
    with image.running() as first:
        wait_until(lambda: target.rows("orders") == [(1, "paid")], "the change that the volume has kept")
        wait_until(lambda: image.health(first) == 0, "good health")
