"""Draws the latest ratios of the cases that have a peer."""

import statistics
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench.race import recorded

CHART = Path(__file__).resolve().parents[1] / "docs/speed.svg"
TITLES = {
    "backlog": "WAL into PostgreSQL\nbeside a binary subscription",
    "first-load": "First load into PostgreSQL\nbeside table sync",
    "first-load-100-tables": "First load of 100 tables\nbeside table sync",
    "binlog": "Binlog into MariaDB\nbeside a replica with 4 workers",
    "wal-to-files": "WAL into JSON Lines\nbeside Debezium",
}


def draw(_rounds: int) -> None:
    results = recorded()
    if missing := [case for case in TITLES if case not in results]:
        sys.exit(f"The chart lacks figures; run: ./dev bench {' '.join(missing)} chart")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tailrace"})
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for place, (case, title) in enumerate(TITLES.items()):
        low, middle, high = min(results[case]), statistics.median(results[case]), max(results[case])
        axes.barh(title, middle, xerr=[[middle - low], [high - middle]], color="#2b7bb9", capsize=4)
        axes.annotate(f"{middle:.2f}×", (high, place), (6, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="gray", linestyle="--")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Tailrace's rate as a multiple of the peer's: median and range")
    figure.savefig(CHART, metadata={"Date": None, "Creator": None})
    print(f"chart: {CHART}")
