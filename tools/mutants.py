"""Breaks a copy of the code in one way at a time, and checks that the simulation fails for each."""

import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    right: str
    wrong: str


MUTANTS = (
    Mutant(
        "The source is acknowledged before the checkpoint",
        "capture/source.cpp",
        "strategy->catch_up();",
        "{ strategy->catch_up(); strategy->acknowledge(); }",
    ),
    Mutant(
        "A checkpoint is not synced",
        "stream/rocksdb/rocks.cpp",
        "options.sync = true;",
        "options.sync = false;",
    ),
    Mutant(
        "A chunk keeps the keys that the log has touched",
        "capture/scan/chunk.cpp",
        "left_out = true;",
        "left_out = false;",
    ),
    Mutant(
        "Readers see part of a spooled transaction",
        "merge/merger.cpp",
        "checkpoint.commit(progress.part == progress.parts);",
        "checkpoint.commit(true);",
    ),
    Mutant(
        "A start does not recover the index entries that were in memory",
        "stream/stream.cpp",
        "write_back_.recover();",
        "",
    ),
    Mutant(
        "A sink that is behind the retained log is not filled",
        "sinks/delivery/rewind.cpp",
        "state.apply(TargetTransition::kMissedEvents);",
        "return;",
    ),
)


def broken_promise(copy: Path) -> str:
    """Empty if the simulation passes."""
    build = ["cmake", "--build", "--preset", "default", "--target", "tailrace_simulation"]
    subprocess.run(build, cwd=copy, check=True, stdout=subprocess.DEVNULL)
    command = [str(copy / "build/tests/tailrace_simulation"), "--gtest_fail_fast"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.search(r"^seed \d+.*", result.stdout, re.MULTILINE)
    if result.returncode != 0 and not found:
        sys.exit(f"The simulation ended with status {result.returncode}:\n{result.stderr}")
    return found[0] if found else ""


def main() -> int:
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "tailrace"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", "build", "build-*"))
        subprocess.run(["cmake", "--preset", "default"], cwd=copy, check=True, stdout=subprocess.DEVNULL)
        if failure := broken_promise(copy):
            sys.exit(f"The simulation fails as the code is: {failure}")
        for mutant in MUTANTS:
            file = copy / mutant.file
            text = file.read_text()
            if text.count(mutant.right) != 1:
                sys.exit(f"{mutant.file} no longer has exactly one {mutant.right!r}; update {__file__}")
            file.write_text(text.replace(mutant.right, mutant.wrong))
            failure = broken_promise(copy)
            file.write_text(text)
            survivors += not failure
            print(f"{mutant.name}\n  {failure[:160] or 'NOT CAUGHT'}", flush=True)
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
