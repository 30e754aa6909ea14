"""A new Debian in a folder, which runs systemd. It needs root."""

import contextlib
import signal
import subprocess
from pathlib import Path

from tools.process import wait_until

NSPAWN = ["systemd-nspawn", "--quiet", "--register=no", "--keep-unit"]


class Machine:
    def __init__(self, container):
        children = Path(f"/proc/{container.pid}/task/{container.pid}/children")

        def find_init():
            return [pid for pid in children.read_text().split() if self.name_of(pid) == "systemd\n"]

        wait_until(find_init, "systemd to start")
        (self.init,) = find_init()
        wait_until(lambda: "running" in self("systemctl is-system-running || true"), "the boot")

    @staticmethod
    def name_of(pid):
        try:
            return Path(f"/proc/{pid}/comm").read_text()
        except OSError:
            return None

    def __call__(self, script):
        """Runs it as the ordinary user `newcomer`, and returns all that it prints."""
        enter = ["nsenter", "--all", f"--target={self.init}", "su", "--login", "newcomer", "-c", "bash -e"]
        done = subprocess.run(
            enter,
            input=f"export DEBIAN_FRONTEND=noninteractive\n{{\n{script}\n}} </dev/null",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    def await_output(self, script, text):
        wait_until(lambda: text in self(f"{script} || true"), f"{text!r} from {script}")


def bootstrap(root, release, *more):
    """With the user `newcomer`, who may use sudo."""
    packages = ",".join(["systemd", "systemd-sysv", "dbus", "sudo", *more])
    command = ["nice", "debootstrap", "--variant=minbase", f"--include={packages}", release, root]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["chroot", root, "useradd", "--create-home", "--shell=/bin/bash", "newcomer"], check=True)
    (root / "etc/sudoers.d/newcomer").write_text("newcomer ALL=(ALL) NOPASSWD:SETENV: ALL\n")
    (root / "etc/apt/apt.conf.d/lean").write_text("APT::Install-Recommends false;\n")
    (root / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
    (root / "etc/hosts").write_text(f"127.0.0.1 localhost {root.name}\n")


@contextlib.contextmanager
def booted(root, *options):
    with subprocess.Popen([*NSPAWN, "--boot", "--console=passive", *options, "-D", root]) as container:
        try:
            yield Machine(container)
        finally:
            container.send_signal(signal.SIGTERM)
