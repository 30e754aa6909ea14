"""Checks two rules of the source's structure.

A folder includes only those that CMakeLists.txt lets it use, directly or through others.

Generic code knows no engine: it names none, includes nothing from an engine's folder, and leaves LIMIT to the
dialect. Comments, and the help of options and commands, may name one.
"""

import re
import sys
from fnmatch import fnmatch
from pathlib import Path

from tools.tidy import ROOT, includes

# A folder of db/ with a database.h is an engine's, and gives its name. These also belong to one engine.
LOG_READERS = {
    "capture/wal/": "reads PostgreSQL's log",
    "capture/binlog/": "reads MySQL's log",
}
OTHER_NAMES = ["maria", r"(?<![a-z_])pg_"]

# The other files that may know an engine, and why.
EXCEPTIONS = {
    "db/registry.cpp": "lists the engines",
    "upgrade/*": "earlier formats stored types only as each engine spells them",
    "kafka/formats/*": "Debezium's format is defined for each engine",
    "cli/commands/demo.cpp": "plays an application that uses SQLite",
    "cli/commands/console_demo.cpp": "plays an application that uses SQLite",
    "cli/manual.cpp": "the man page says which engines there are",
}

# Literals and numbers are matched too, so that // in a url starts no comment, and the ' in 1'000 no literal.
STRING = r"""(?:R"\(.*?\)"|R"\w+\(.*?\)\w+"|"(?:\\.|[^"\\])*")"""
PROSE = rf"//[^\n]*|/\*.*?\*/|\.(?:\w*help|purpose|examples) =(?:\s*{STRING})+"
TOKEN = re.compile(rf"(?P<prose>{PROSE})|{STRING}|\b\d[\w']*|'(?:\\.|[^'\\])*'", re.DOTALL)


def without_prose(text: str) -> str:
    return TOKEN.sub(lambda token: "\n" * token[0].count("\n") if token["prose"] else token[0], text)


def usable_folders(root: Path) -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    libraries = re.findall(
        r"^tailrace_library\((\w+)(?: USES ([a-z ]+))?", (root / "CMakeLists.txt").read_text(), re.MULTILINE
    )
    for name, uses in libraries:
        allowed[name] = {name}.union(*(allowed[each] for each in uses.split()))
    return allowed


def sources(root: Path, *folders: str) -> list[Path]:
    return sorted(
        file.relative_to(root)
        for name in folders
        for pattern in ("*.h", "*.cpp")
        for file in (root / name).rglob(pattern)
    )


def wrong_includes(root: Path) -> list[str]:
    return [
        f"{file} includes {header}, but {name}/ may use only {', '.join(sorted(folders))}"
        for name, folders in usable_folders(root).items()
        for file in sources(root, name)
        for header in includes(root / file)
        if header.split("/")[0] not in folders
    ]


def engine_leaks(root: Path) -> list[str]:
    engines = sorted(header.parent.name for header in root.glob("db/*/database.h"))
    folders = (*(f"db/{engine}/" for engine in engines), *LOG_READERS)
    rules = {
        f'^#include "({"|".join(folders)})': "includes an engine's folder; go through a registry",
        f"(?i){'|'.join(engines + OTHER_NAMES)}": "names an engine; ask its Dialect or Engine instead",
        r"\bLIMIT\b": "writes LIMIT; use query_first(), read_first() or Dialect::limited()",
    }
    leaks = []
    for file in sources(root, *usable_folders(root)):
        if str(file).startswith(folders) or any(fnmatch(str(file), pattern) for pattern in EXCEPTIONS):
            continue
        for number, line in enumerate(without_prose((root / file).read_text()).split("\n"), 1):
            broken = [problem for pattern, problem in rules.items() if re.search(pattern, line)]
            if broken:
                leaks.append(f"{file}:{number}: generic code {broken[0]}")
    return leaks


def main(root: Path = ROOT) -> int:
    wrong = wrong_includes(root) + engine_leaks(root)
    print("\n".join(wrong) or "layers: all includes point one way, and generic code knows no engine")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
