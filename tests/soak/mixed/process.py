"""Runs the binary. All that it prints goes into one log, after the command line."""

import contextlib
import signal
import socket
import subprocess
import time
from dataclasses import dataclass

from tests.soak import Broken, require
from tools.process import await_signal_handling, binary, wait_until

PATIENCE_SECONDS = 90


@dataclass
class Outcome:
    command: str
    status: int
    said: str

    def require_success(self):
        require(self.status == 0, f"`{self.command}` ended with status {self.status}\n{self.said}")


class Process:
    def __init__(self, folder):
        self.folder, self.log, self.daemon = folder, folder / "output.log", None
        self.log.touch()
        self.run_seconds = 0.15  # How long the last whole run took. Kills are timed by it.

    def start(self, *words):
        with self.log.open("a") as log:
            print("$ tailrace", *words, file=log, flush=True)
            return subprocess.Popen([binary(), *words], cwd=self.folder, stdout=log, stderr=log)

    def call(self, *words):
        command, began = " ".join(words), time.monotonic()
        try:
            result = subprocess.run(
                [binary(), *words],
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise Broken(f"`{command}` hangs\n{error.output}") from None
        outcome = Outcome(command, result.returncode, result.stdout.decode(errors="replace"))
        with self.log.open("a") as log:
            print(f"$ tailrace {command}\n{outcome.said}", end="", file=log)
        require(0 <= outcome.status <= 3, f"`{command}` crashed with {outcome.status}\n{outcome.said}")
        if words == ("run", "--once"):
            self.run_seconds = time.monotonic() - began
        return outcome

    def kill(self, process, share):
        """After that share of the time that a run takes."""
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(share * min(self.run_seconds, 2))
        finally:
            process.kill()
        status = process.wait()
        require(status >= 0 or status == -signal.SIGKILL, f"it crashed with {status}")
        return status

    def run_until(self, message):
        before = self.log.stat().st_size
        self.daemon = self.start("run")
        wait_until(lambda: message.encode() in self.log.read_bytes()[before:], f"the daemon to say {message}")
        self.stop_daemon()

    def start_daemon(self):
        """Returns once it takes commands."""
        self.daemon = self.start("run")
        wait_until(lambda: self.daemon.poll() is not None or self.is_listening(), "the daemon to listen")

    def is_listening(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.folder / "state/control.sock")) == 0

    def kill_daemon(self, share):
        daemon, self.daemon = self.daemon, None
        status = self.kill(daemon, share)
        require(status == -signal.SIGKILL, f"the daemon ended by itself, with {status}")

    def stop_daemon(self):
        await_signal_handling(self.daemon)
        self.daemon.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.daemon.wait(PATIENCE_SECONDS)
        require(
            self.daemon.returncode == 0, f"SIGTERM left the daemon with the status {self.daemon.returncode}"
        )
        self.daemon = None

    def close(self):
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()
