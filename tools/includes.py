"""Finds the missing includes that the unity build hides, without compiling. `--fix` adds them.

The build compiles several files as one, so a file can lean on its neighbours' includes, using-declarations
and private names, and break when the groups change. A name that a file uses must come from the file itself or
from a header that it includes, directly or through other headers of the project.

It reads text, and relies on clang-format to start namespace members in the first column. It knows the
project's names and those in LIBRARY_NAMES. It does not see a missing overload, or a class that is only
forward-declared.
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Headers that nearly every other one brings along, such as <string> and <utility>, are left out.
LIBRARY_NAMES = {
    "algorithm": r"std::ranges::(?:(?:all|any|none)_of|count(?:_if)?|(?:stable_)?sort|(?:min|max)_element"
    r"|transform|replace|reverse|binary_search|(?:lower|upper)_bound|for_each|includes)",
    "atomic": r"std::atomic",
    "bit": r"std::(?:bit_cast|bit_ceil|bit_width|popcount|count[lr]_zero)",
    "charconv": r"std::(?:from|to)_chars",
    "cmath": r"std::(?:isnan|isinf|isfinite|pow|sqrt|floor|ceil|trunc|l?l?round|fmod)",
    "condition_variable": r"std::condition_variable(?:_any)?",
    "cstring": r"std::(?:memcpy|memcmp|memset|strlen)",
    "deque": r"std::deque",
    "filesystem": r"std::filesystem",
    "fstream": r"std::[io]?fstream",
    "future": r"std::(?:future|promise|async)",
    "list": r"std::list",
    "map": r"std::(?:multi)?map",
    "mutex": r"std::(?:mutex|scoped_lock|call_once)",
    "numeric": r"std::(?:accumulate|iota|reduce)",
    "random": r"std::(?:mt19937(?:_64)?|random_device|uniform_\w+_distribution)",
    "ranges": r"std::(?:ranges::)?views",
    "regex": r"std::regex",
    "set": r"std::(?:multi)?set",
    "shared_mutex": r"std::shared_(?:mutex|lock)",
    "span": r"std::span",
    "sstream": r"std::[io]?stringstream",
    "thread": r"std::(?:j?thread|this_thread)",
    "unordered_map": r"std::unordered_map",
    "unordered_set": r"std::unordered_set",
    "variant": r"std::(?:variant|visit)",
    "fmt/core.h": r"fmt::(?:format|print)",
}
LIBRARY_NAME = re.compile(r"\b(?:" + "|".join(f"({each})" for each in LIBRARY_NAMES.values()) + r")\b")

NOT_CODE = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|^\#include.*|R"(\w*)\([\s\S]*?\)\1"|"(?:[^"\\\n]|\\.)*"|(?<!\w)'(?:[^'\\\n]|\\.)+'""",
    re.MULTILINE,
)
TYPE = r"(?:class|struct|enum class|enum|concept|using|typename) (?:\w+::)*(\w+)\b(?!::)"
NAMESPACE_MEMBER = re.compile(rf"{TYPE}|(?![ }}#]|template|namespace)[^(={{]*[ &*](\w+)(?:\(| =|\{{|;)")
# After a type, as a function, variable or parameter stands.
DECLARED = re.compile(r"(?:\b(?!return|throw|else|case)\w+[&*]*|[^ -]>[&*]*)\s+(\w+)(?=[(){;,]| [=:])")
ENUM_BODY = re.compile(r"\benum\b[^{;]*\{([^}]*)\}")
FUNCTION_LIST = re.compile(r"^\w+ (\w+\(\)(?:,\s+\w+\(\))+);", re.MULTILINE)
# A type, a constant or a call, with its qualifiers.
USE = re.compile(r"(?<![\w.:])(?<!->)((?:[a-z_0-9]+::)*)([A-Z]\w*|k[A-Z]\w*|[a-z_]\w*(?=\())")

Name = tuple[str, ...]


@dataclass
class File:
    includes: list[str]
    members: set[Name] = field(default_factory=set)  # What it declares in namespaces.
    others: set[str] = field(default_factory=set)  # What it declares in classes, functions and enums.
    uses: dict[tuple[Name, Name], int] = field(default_factory=dict)  # By namespace and name, the first line.
    library_uses: dict[str, tuple[str, int]] = field(default_factory=dict)  # By header.


def parse(text: str) -> File:
    file = File(re.findall(r'^#include [<"](.+?)[>"]', text, re.MULTILINE))
    code = NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), text)
    lists = " ".join(ENUM_BODY.findall(code) + FUNCTION_LIST.findall(code))
    file.others = {*DECLARED.findall(code), *re.findall(r"\w+", lists)}
    opened: list[Name] = []
    for number, (line, original) in enumerate(zip(code.split("\n"), text.split("\n"), strict=True), 1):
        if found := re.fullmatch(r"namespace ?([\w:]*) \{ *", line):
            opened.append(tuple(filter(None, found[1].split("::"))))
        elif original.startswith("}  // namespace") and line and opened:
            opened.pop()
        space: Name = sum(opened, ())
        if found := NAMESPACE_MEMBER.match(line):
            file.members.add((*space, found[1] or found[2]))
        else:
            file.others.update(re.findall(TYPE, line))
        for qualifiers, name in USE.findall(line):
            file.uses.setdefault((space, (*qualifiers.split("::")[:-1], name)), number)
        for found in LIBRARY_NAME.finditer(line):
            file.library_uses.setdefault(list(LIBRARY_NAMES)[(found.lastindex or 1) - 1], (found[0], number))
    return file


@dataclass(frozen=True)
class Finding:
    path: str
    line: int
    name: str
    origin: str  # A header as an include spells it, or the .cpp file to which the name is private.

    def is_private(self) -> bool:
        return self.origin.endswith('.cpp"')

    def __str__(self) -> str:
        remedy = (
            f"is declared only in {self.origin}" if self.is_private() else f"needs #include {self.origin}"
        )
        return f"{self.path}:{self.line}: {self.name} {remedy}"


def reached_from(path: str, files: dict[str, File]) -> list[str]:
    reached = [path]
    for each in reached:
        if each in files:
            reached += [header for header in files[each].includes if header not in reached]
    return reached


def find_missing(texts: dict[str, str]) -> Iterator[Finding]:
    files = {path: parse(text) for path, text in texts.items()}
    declarers: dict[Name, list[str]] = defaultdict(list)
    for path in sorted(files, key=lambda each: (not each.endswith(".h"), each)):
        for name in files[path].members:
            declarers[name].append(path)
    for path, file in files.items():
        reached = reached_from(path, files)
        ours = [files[each] for each in reached if each in files]
        if "fmt/format.h" in reached or "fmt/ranges.h" in reached or "spdlog/spdlog.h" in reached:
            reached.append("fmt/core.h")
        for header, (spelling, line) in file.library_uses.items():
            if header not in reached:
                yield Finding(path, line, spelling, f"<{header}>")
        for (space, name), line in file.uses.items():
            meanings = [(*space[:depth], *name) for depth in range(len(space), -1, -1)]
            origins = [origin for meaning in meanings for origin in declarers.get(meaning, [])]
            if not origins or any(origin in reached for origin in origins):
                continue
            if len(name) == 1 and any(name[0] in each.others for each in ours):
                continue
            # Only a file of the same program or library can be in its group.
            origins = [
                each for each in origins if each.endswith(".h") or Path(each).parts[0] == Path(path).parts[0]
            ]
            if origins:
                yield Finding(path, line, "::".join(name), f'"{origins[0]}"')


def with_include(text: str, header: str) -> str:
    """clang-format then moves it to its place."""
    if f"#include {header}" in text:
        return text
    end = list(re.finditer(r"^#(?:include .*|pragma once)\n", text, re.MULTILINE))[-1].end()
    return f"{text[:end]}#include {header}\n{text[end:]}"


def main(fixes: bool) -> int:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp", "*.h"]
    paths = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    texts = {path: (ROOT / path).read_text() for path in paths if (ROOT / path).exists()}
    left = []
    for finding in find_missing(texts):
        if fixes and not finding.is_private():
            (ROOT / finding.path).write_text(with_include((ROOT / finding.path).read_text(), finding.origin))
        else:
            left.append(str(finding))
    print("\n".join(left) or f"includes: none is missing in {len(texts)} files")
    return 1 if left else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] == ["--fix"]))
