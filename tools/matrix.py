"""Runs the suites of log capture and of the sinks on other versions of the servers, from conda-forge.

Each server runs only the cases that use it; tests/matrix_plugin.py finds out which those are.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SERVERS = ["postgresql-14", "postgresql-18", "mysql-8.0", "mysql-9"]
FOLDERS = ["matrix", "capture", "sinks"]
# These are about polling and triggers, or about what happens to a change after it has been read.
OTHER_TOPICS = {
    "delete_guard",
    "hiding",
    "hiding_heirs",
    "hiding_in_polls",
    "log_tables",
    "scans",
    "source_load",
    "sqlite_source",
    "table_options",
    "timestamps",
    "triggers",
    "twins_by_sample",
}
SUITE_SECONDS = 1800


@dataclass(frozen=True)
class Product:
    engine: str  # As the tests name it.
    package: str
    variable: str
    program: str


PRODUCTS = {
    "postgresql": Product("postgres", "postgresql", "POSTGRES_BINDIR", "postgres"),
    "mysql": Product("mysql", "mysql-server", "MYSQL_BINDIR", "mysqld"),
}


@dataclass(frozen=True)
class Server:
    name: str
    product: Product
    programs: Path
    version: str


@dataclass
class Result:
    outcomes: dict[str, str]  # By the id of the case.
    output: str


def server_name(text: str) -> str:
    if not re.fullmatch(rf"({'|'.join(PRODUCTS)})-[\d.]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not like {' or '.join(SERVERS)}")
    return text


def provide(name: str) -> Server:
    """Installs the server, unless that has been done."""
    family, release = name.split("-")
    product = PRODUCTS[family]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tailrace" / name
    if family == "postgresql" and os.geteuid() == 0:
        # The server then runs as the user postgres, who cannot enter root's home.
        home = Path("/var/cache/tailrace") / name
    program = home / "bin" / product.program
    if not program.exists():
        if not shutil.which("micromamba"):
            sys.exit(f"The tests against {name} need micromamba on PATH, or the server in {home}.")
        create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel=conda-forge"]
        subprocess.run([*create, f"--prefix={home}", f"{product.package}={release}"], check=True)
    said = subprocess.check_output([program, "--version"], text=True).removeprefix(str(program))
    return Server(name, product, program.parent, re.findall(r"\d+(?:\.\d+)+", said)[0])


def default_suites() -> list[str]:
    """The longest come first, so that none of them runs alone at the end."""
    files = [file for folder in FOLDERS for file in (ROOT / "tests" / folder).glob("test_*.py")]
    wanted = [file for file in files if file.stem.removeprefix("test_") not in OTHER_TOPICS]
    return [str(file.relative_to(ROOT)) for file in sorted(wanted, key=lambda file: -file.stat().st_size)]


def run_suite(server: Server, suite: str, options: list[str]) -> Result:
    """The other engines are Debian's own, whatever the caller's variables say."""
    variables = [product.variable for product in PRODUCTS.values()]
    environment = {name: value for name, value in os.environ.items() if name not in variables}
    environment[server.product.variable] = str(server.programs)
    with tempfile.TemporaryDirectory(prefix="tailrace-matrix-") as folder:
        report = Path(folder) / "outcomes.json"
        command = ["timeout", "--foreground", "--signal=INT", "--kill-after=60", str(SUITE_SECONDS)]
        command += [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "tests.matrix_plugin"]
        command += [f"--matrix-engine={server.product.engine}", f"--matrix-version={server.version}"]
        command += [f"--matrix-report={report}", *options, suite]
        done = subprocess.run(
            command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        outcomes: dict[str, str] = json.loads(report.read_text()) if report.exists() else {}
    # Status 5 says that no case was selected. A suite that cannot be loaded has no case to blame.
    if done.returncode not in (0, 5) and "failed" not in outcomes.values():
        outcomes[suite] = "failed"
    return Result(outcomes, done.stdout)


def run_all(
    servers: list[Server], suites: list[str], options: list[str], jobs: int
) -> dict[str, dict[str, str]]:
    """Returns each server's outcomes, and prints them as they come."""
    outcomes: dict[str, dict[str, str]] = {server.name: {} for server in servers}
    pool = ThreadPoolExecutor(jobs)
    try:
        runs = {
            pool.submit(run_suite, server, suite, options): (server, suite)
            for suite in suites
            for server in servers
        }
        for run in as_completed(runs):
            (server, suite), result = runs[run], run.result()
            outcomes[server.name] |= result.outcomes
            counts = Counter(result.outcomes.values())
            if counts["failed"]:
                print(result.output)
            if counts["passed"] or counts["failed"]:
                print(
                    f"{server.name}: {suite}: {counts['passed']} passed, {counts['failed']} failed",
                    flush=True,
                )
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes


def print_table(servers: list[Server], outcomes: dict[str, dict[str, str]]) -> None:
    columns = ["passed", "failed", "skipped", "deselected"]
    print(f"\n{'Server':<16}{'Version':<10}" + "".join(f"{column.title():>12}" for column in columns))
    for server in servers:
        counts = Counter(outcomes[server.name].values())
        print(
            f"{server.name:<16}{server.version:<10}" + "".join(f"{counts[column]:>12}" for column in columns)
        )


def problems(outcomes: dict[str, dict[str, str]]) -> list[str]:
    found = []
    for name, cases in outcomes.items():
        found += [f"Failed on {name}: {case}" for case, outcome in cases.items() if outcome == "failed"]
        if not {"passed", "failed"} & set(cases.values()):
            found.append(f"No case ran on {name}.")
    if set(SERVERS) <= set(outcomes):
        # No other command runs the cases of this folder.
        own = [
            each
            for cases in outcomes.values()
            for each in cases.items()
            if each[0].startswith("tests/matrix/")
        ]
        ran = {case for case, outcome in own if outcome != "deselected"}
        found += [f"Ran on no server: {case}" for case in sorted(dict(own).keys() - ran)]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test --matrix", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="a test file, in place of the usual ones")
    parser.add_argument(
        "--server",
        action="append",
        type=server_name,
        help=f"may be repeated; the default is {', '.join(SERVERS)}",
    )
    parser.add_argument("-k", metavar="EXPRESSION", help="only the cases whose names match, as in pytest")
    # The suites spend much of their time waiting for timers.
    parser.add_argument("--jobs", type=int, default=2 * len(os.sched_getaffinity(0)), help="suites at a time")
    arguments = parser.parse_intermixed_args()
    servers = [provide(name) for name in dict.fromkeys(arguments.server or SERVERS)]
    started = time.monotonic()
    options = ["-k", arguments.k] if arguments.k else []
    outcomes = run_all(servers, arguments.suites or default_suites(), options, arguments.jobs)
    print_table(servers, outcomes)
    found = problems(outcomes)
    print(f"\nIt took {time.monotonic() - started:.0f} s.", *found, sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
