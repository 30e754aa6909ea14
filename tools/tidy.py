"""Runs clang-tidy on every compiled file, and remembers the clean ones by their content.

A file's key covers the tool, its settings, the compile command, and the text of the file and of every
project header that it includes. It holds no path of the checkout, so clones share the cache.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOL = "clang-tidy-19"


def with_headers(source: Path) -> list[Path]:
    found = [source]
    for file in found:
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            if ROOT / name not in found:
                found.append(ROOT / name)
    return found


def cache_key(source: Path, command: str, version: bytes) -> str:
    digest = hashlib.sha256(version + command.replace(str(ROOT), "").encode())
    settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    for file in [*filter(Path.exists, settings), *with_headers(source)]:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def main(build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TOOL, "--version"])

    def is_clean(entry: dict[str, str]) -> bool:
        stamp = cache / cache_key(Path(entry["file"]), entry["command"], version)
        if stamp.exists():
            return True
        # The compiler reports warnings itself, and clang does not know all of GCC's flags.
        command = [TOOL, "-p", str(build), "--quiet", "--extra-arg=-w", entry["file"]]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            stamp.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(is_clean, json.loads((build / "compile_commands.json").read_text())))
    print(f"clang-tidy: {results.count(True)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
