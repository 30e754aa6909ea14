"""The package of a fresh clone, in a new Debian that runs systemd and has no network. It needs root."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.clean_root.machine import booted, bootstrap
from tests.harness import ROOT, shell_blocks


@pytest.fixture(scope="module")
def machine():
    with tempfile.TemporaryDirectory(prefix="tailrace-root-") as folder:
        clone, root = Path(folder) / "clone", Path(folder) / "root"
        subprocess.run(["git", "clone", "--quiet", f"file://{ROOT}", clone], check=True)
        subprocess.run([clone / "dev", "package"], check=True)
        bootstrap(root, "bookworm", "curl")
        (package,) = clone.glob("build/*.deb")
        shutil.copy(package, root / "home/newcomer")
        shutil.rmtree(clone)
        wanted = ["postgresql", "mariadb-server", "sqlite3", f"/home/newcomer/{package.name}"]
        subprocess.run(["chroot", root, "apt-get", "install", "-qq", "--download-only", *wanted], check=True)
        with booted(root, "--private-network") as started:
            yield started


def start_afresh(machine):
    machine("sudo apt-get purge -y tailrace || true; sudo rm -rf /etc/tailrace /var/lib/tailrace")


@pytest.mark.parametrize("page", ["postgresql", "mysql"])
def test_a_tutorial(machine, page):
    start_afresh(machine)
    *steps, leave = shell_blocks((ROOT / f"docs/tutorial-{page}.md").read_text())
    said = machine("".join(steps))
    print(said)
    assert '"label":"changed"' in said
    assert said.count("paid") == 2
    assert "The target equals the source" in machine("tailrace demo")
    assert "Permission denied" in machine(
        "sudo -u tailrace cat /etc/tailrace/secrets/tailrace-source || true"
    )
    machine.await_output("systemctl status tailrace", 'Status: "1 table(s), lag')
    assert "nothing of Tailrace is left" in machine(leave)


def test_a_pipeline_on_files_through_reloads_a_crash_and_an_upgrade(machine):
    start_afresh(machine)
    machine("""
        sudo apt-get install -y sqlite3 ./tailrace_*.deb
        sudo install -d -o tailrace /srv/shop
        cd /srv/shop
        sudo -u tailrace sqlite3 shop.db 'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)'
        sudo tailrace init -c /etc/tailrace/shop.toml --source sqlite:shop.db --sink jsonl:events
        sudo systemctl start tailrace@shop""")
    machine.await_output("sudo journalctl -u tailrace@shop -p err", "Read-only file system")
    machine("""
        sudo mkdir -p /etc/systemd/system/tailrace@shop.service.d && cd "$_"
        printf '[Service]\\nReadWritePaths=/srv/shop\\n' | sudo tee paths.conf
        sudo systemctl daemon-reload
        sudo systemctl restart tailrace@shop""")
    machine.await_output("sudo sh -c 'cat /srv/shop/events/*'", '"seq":1,')

    machine("echo '[http]' | sudo tee -a /etc/tailrace/shop.toml; sudo systemctl reload tailrace@shop")
    machine.await_output("curl -s 127.0.0.1:9464/health", "healthy")
    assert "failed" in machine(
        "echo x | sudo tee -a /etc/tailrace/shop.toml; ! sudo systemctl reload tailrace@shop"
    )
    machine("sudo sed -i '$d' /etc/tailrace/shop.toml; sudo systemctl kill --signal=KILL tailrace@shop")
    machine.await_output(
        "systemctl show tailrace@shop -p NRestarts -p SubState | sort | xargs", "=1 SubState=running"
    )
    machine("sudo tailrace backup /var/backups/tailrace/first -c /etc/tailrace/shop.toml")

    before = machine("systemctl show tailrace@shop -p MainPID")
    machine("""
        echo '# mine' | sudo tee -a /etc/tailrace/tailrace.toml
        dpkg-deb --raw-extract tailrace_*.deb next
        sed -i 's/^Version: .*/&+1/' next/DEBIAN/control
        dpkg-deb --root-owner-group --build next next.deb
        sudo apt-get install -y ./next.deb
        sudo grep mine /etc/tailrace/tailrace.toml
        sudo -u tailrace sqlite3 -cmd '.timeout 9000' /srv/shop/shop.db 'INSERT INTO t VALUES (2)'""")
    assert machine("systemctl show tailrace@shop -p MainPID") != before
    machine.await_output("sudo sh -c 'cat /srv/shop/events/*'", '"seq":2,')

    machine("! sudo systemctl start tailrace")  # Its configuration has only comments.
    assert "SubState=failed" in machine("systemctl show tailrace -p SubState")
    machine("sudo apt-get purge -y tailrace; sudo test -d /var/lib/tailrace/shop/sources")
    assert "inactive" in machine("systemctl is-active tailrace@shop || true")


def test_a_job_and_the_console_within_the_sandbox(machine):
    start_afresh(machine)
    machine("""
        sudo apt-get install -y sqlite3 ./tailrace_*.deb
        sudo install -d -o tailrace /srv/mart
        cd /srv/mart
        sudo -u tailrace sqlite3 shop.db 'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (20)'
        sudo tailrace init -c /etc/tailrace/tailrace.toml --source sqlite:shop.db --sink sqlite:dw.db
        sudo tee -a /etc/tailrace/tailrace.toml <<'END'
[console]
[jobs.mart]
file = "/srv/mart/job.toml"
on_change = "t"
END
        sudo tee job.toml <<'END'
entries = [
  { kind = "sync" },
  { kind = "flow", file = "flow.toml", after = "sync" },
  { kind = "program", after = "flow", command = ["sh", "-c", "echo >> tries; [ -e go ] || sleep 1h"] },
]
END
        sudo tee flow.toml <<'END'
steps = [
  { kind = "query", connection = "dw", table = "t" },
  { kind = "javascript", script = "row.twice = 2 * row.id", fields = { twice = "int" } },
  { kind = "write_xlsx", path = "out.xlsx" },
  { kind = "write_csv", path = "out.csv" },
]
connections.dw.url = "sqlite:dw.db"
END
        sudo mkdir -p /etc/systemd/system/tailrace.service.d && cd "$_"
        printf '[Service]\\nReadWritePaths=/srv/mart\\n' | sudo tee paths.conf
        sudo systemctl daemon-reload
        sudo systemctl start tailrace""")
    machine.await_output("sudo wc -l /srv/mart/tries", "1 /srv")
    assert "20,40" in machine("sudo cat /srv/mart/out.csv")
    machine("sudo touch /srv/mart/go; sudo systemctl restart tailrace")
    machine.await_output("sudo tailrace job history mart --run 1 --json", '"run": 1, "state": "succeeded"')
    assert "<title>Tailrace" in machine("curl -s 127.0.0.1:9465")
    assert "succeeded" in machine("""
        export TAILRACE_TOKEN=$(sudo tailrace token add ops --role operator)
        tailrace job run mart --remote http://127.0.0.1:9465""")
    machine("sudo apt-get purge -y tailrace; sudo rm -r /etc/systemd/system/tailrace.service.d")
