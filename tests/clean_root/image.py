"""Carries out the Dockerfile with chroot and systemd-nspawn, for machines that have no container engine.

It knows only the instructions that our file uses, and a new Debian stands in for the base image.
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from tests.clean_root.machine import NSPAWN, Machine
from tools.process import wait_until


def instructions(text):
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return [line.split(maxsplit=1) for line in "\n".join(lines).replace("\\\n", "").splitlines()]


class Image:
    def __init__(self, dockerfile, context, root, volume):
        self.root, self.volume = root, volume
        self.environment = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        self.settings = {}
        for word, rest in instructions(dockerfile.read_text()):
            if word == "RUN":
                assert "USER" not in self.settings
                subprocess.run(
                    ["chroot", root, "sh", "-c", rest], env=os.environ | self.environment, check=True
                )
            elif word == "ADD":
                pattern, folder = rest.split()
                (archive,) = context.glob(pattern)
                subprocess.run(["tar", "--extract", "--file", archive, "-C", root / folder[1:]], check=True)
            elif word == "ENV":
                self.environment |= dict([rest.split("=", 1)])
            else:
                assert word in ("FROM", "USER", "VOLUME", "WORKDIR", "HEALTHCHECK", "ENTRYPOINT", "CMD")
                self.settings[word] = rest
        self.user, self.group = self.settings["USER"].split(":")
        # An engine fills a new volume from the image, with the owner and the mode.
        subprocess.run(["cp", "--archive", root / self.settings["VOLUME"][1:], volume], check=True)

    def command(self, *words):
        """As `docker run --read-only --network host` with the volume."""
        options = ["--read-only", "--console=pipe", f"--bind={self.volume}:{self.settings['VOLUME']}"]
        options += [f"--user={self.user}", f"--chdir={self.settings['WORKDIR']}"]
        options += [f"--setenv={name}={value}" for name, value in self.environment.items()]
        words = words or json.loads(self.settings["CMD"])
        return [*NSPAWN, *options, "-D", self.root, "--", *json.loads(self.settings["ENTRYPOINT"]), *words]

    @contextlib.contextmanager
    def running(self):
        """Yields the id of its first process. It must end well on SIGTERM, within Docker's 10 seconds."""
        with subprocess.Popen(self.command(), stdin=subprocess.DEVNULL) as container:
            children = Path(f"/proc/{container.pid}/task/{container.pid}/children")
            entry = json.loads(self.settings["ENTRYPOINT"])[0] + "\n"

            def find_first():
                return [int(pid) for pid in children.read_text().split() if Machine.name_of(pid) == entry]

            wait_until(find_first, "the container to start")
            (first,) = find_first()
            try:
                yield first
            finally:
                os.kill(first, signal.SIGTERM)
            assert container.wait(10) == 0

    def health(self, first):
        """The exit status of the health check."""
        enter = ["nsenter", "--all", "--root", "--wd", f"--target={first}", "-S", self.user, "-G", self.group]
        check = self.settings["HEALTHCHECK"].split(" CMD ", 1)[1]
        return subprocess.run([*enter, "sh", "-c", check], env=self.environment, check=False).returncode
