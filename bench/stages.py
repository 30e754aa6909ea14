"""The CPU time of Tailrace's stages, from the names of its threads."""

import contextlib
import dataclasses
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import psutil

from tools.process import Usage

LOOK_EVERY_SECONDS = 0.05


def read_threads(threads: dict[int, tuple[str, float]]) -> None:
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess, OSError):
            if not process.name().startswith("tailrace"):
                continue
            for task in Path(f"/proc/{process.pid}/task").iterdir():
                name = (task / "comm").read_text().strip().split(":")[0]
                threads[int(task.name)] = name, int((task / "schedstat").read_text().split()[0]) / 1e9


def with_stages(work: Callable[[], Usage]) -> Usage:
    """What a thread does after the last look at it is missed."""
    threads: dict[int, tuple[str, float]] = {}
    ended = threading.Event()

    def look() -> None:
        while not ended.wait(LOOK_EVERY_SECONDS):
            read_threads(threads)

    looker = threading.Thread(target=look)
    looker.start()
    try:
        usage = work()
    finally:
        ended.set()
        looker.join()
    stages: dict[str, float] = defaultdict(float)
    for name, seconds in threads.values():
        stages[name] += seconds
    return dataclasses.replace(usage, stage_seconds=stages)
