import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.soak.mixed.draw import draw
from tests.soak.mixed.player import play
from tests.soak.mixed.scenario import Scenario
from tests.soak.mixed.servers import Servers
from tests.soak.mixed.shrink import shrink


def seeds(text):
    ranges = [part.split("-") for part in text.split(",")]
    return [seed for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)]


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="./dev soak --mixed",
        description="Combines changes, migrations, transforms, masks, load modes, commands and kills on real "
        "servers. Checks the rows, their versions and views against a model, and that no hidden value "
        "is anywhere.",
        epilog="Example: ./dev soak --mixed --seeds 17 --shrink. A seed fixes the steps, not their timing.",
    )
    parser.add_argument("--seeds", type=seeds, default="1-300", help="such as 7 or 1-20,31 (default: 1-300)")
    parser.add_argument(
        "--replay", type=Path, nargs="+", metavar="FILE", help="play steps that a failure printed"
    )
    parser.add_argument(
        "--shrink", action="store_true", help="leave out the steps that a failure does not need"
    )
    return parser.parse_args()


def passes(name, scenario, servers, shrinks):
    def play_and_discard(candidate):
        with tempfile.TemporaryDirectory(prefix="tailrace-mixed-") as scratch:
            return play(candidate, servers, Path(scratch))

    folder = Path(tempfile.mkdtemp(prefix="tailrace-mixed-"))
    complaint = play(scenario, servers, folder)
    if not complaint:
        shutil.rmtree(folder)
        return True
    if shrinks:
        scenario, complaint = shrink(scenario, complaint, play_and_discard)
    (folder / "scenario.jsonl").write_text(scenario.text() + "\n")
    print(f"{name} failed at {complaint}\n{scenario.text()}")
    print(f"See {folder}/output.log, or use --replay {folder}/scenario.jsonl\n", flush=True)
    return False


def main():
    arguments, began = parse_arguments(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if arguments.replay:
        scenarios = {str(file): Scenario.parse(file.read_text()) for file in arguments.replay}
    else:
        scenarios = {f"seed {seed}": draw(seed) for seed in arguments.seeds}
    with Servers() as servers:
        failed = [
            name for name, each in scenarios.items() if not passes(name, each, servers, arguments.shrink)
        ]
    print(f"{len(scenarios) - len(failed)} of {len(scenarios)} passed in {time.monotonic() - began:.0f} s")
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


main()
