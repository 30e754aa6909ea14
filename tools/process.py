"""Waiting for conditions, and measuring a run of the binary."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


def binary() -> str:
    return os.environ.get("TAILRACE") or str(Path(__file__).resolve().parents[1] / "build/tailrace")


def free_port() -> int:
    """A port that stays free until its server listens, and while that restarts.

    It lies below those that Linux hands out by default. A named socket, held until this process ends, keeps
    the suites that run beside it from choosing the same one.
    """
    for port in range(20_000, 32_768):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0tailrace-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            claim.detach()
            return port
    raise OSError("every port from 20000 to 32767 is taken")


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)


def freeze(process: "subprocess.Popen[bytes]") -> None:
    """The other threads run on until one of them has taken the signal."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def await_signal_handling(process: "subprocess.Popen[bytes]") -> None:
    """While the binary is still being loaded, SIGTERM kills it."""

    def is_ready() -> bool:
        status = Path(f"/proc/{process.pid}/status").read_text()
        return bool(int(status.split("SigBlk:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1)

    wait_until(lambda: process.poll() is not None or is_ready(), "the process to handle signals")


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float = 0
    peak_megabytes: float = 0
    server_seconds: dict[str, float] = field(default_factory=dict)
    stage_seconds: dict[str, float] = field(default_factory=dict)  # Parts of cpu_seconds.


def measure_run_once(config: Path) -> Usage:
    return measure(config, "run", "--once")


def measure(config: Path, *words: str) -> Usage:
    return measure_command([binary(), *words, "-c", str(config)], config.with_suffix(".log"))


def measure_command(command: list[str], log: Path) -> Usage:
    started = time.monotonic()
    return finish(start(command, log), started, log)


def start(command: list[str], log: Path) -> "subprocess.Popen[bytes]":
    """A child of our own would inherit our peak of memory, so `time` stands in between."""
    with log.open("w") as out:
        return subprocess.Popen(["/usr/bin/time", "--format=%U %S %M", *command], stdout=out, stderr=out)


def finish(process: "subprocess.Popen[bytes]", started: float, log: Path) -> Usage:
    if process.wait() != 0:
        raise RuntimeError(log.read_text())
    seconds = time.monotonic() - started
    user, system, kibibytes = map(float, log.read_text().splitlines()[-1].split())
    return Usage(seconds, user + system, kibibytes * 1024 / 1e6)
