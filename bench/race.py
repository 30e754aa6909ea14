"""Tailrace and a peer take turns at the same work."""

import json
import statistics
from collections.abc import Callable
from pathlib import Path

from tools.process import Usage

RESULTS = Path(__file__).resolve().parents[1] / "build/bench.json"


def describe(usage: Usage) -> str:
    stages = " + ".join(f"{name} {time:.1f}" for name, time in usage.stage_seconds.items() if time >= 0.05)
    parts = [f"{usage.cpu_seconds:.1f} CPU-s" + (stages and f" = {stages}")] if usage.cpu_seconds else []
    parts += [f"{name} {seconds:.1f}" for name, seconds in usage.server_seconds.items()]
    parts += [f"peak {usage.peak_megabytes:.0f} MB"] if usage.peak_megabytes else []
    return f"{usage.seconds:.2f} s" + (f" ({', '.join(parts)})" if parts else "")


def race(rounds: int, peer: Callable[[int], Usage], ours: Callable[[int], Usage]) -> list[float]:
    """Each side is given the round's number. Returns our rate as a multiple of the peer's, for each round."""
    ratios = []
    for number in range(rounds):
        usage = {side: side(number) for side in ((peer, ours) if number % 2 == 0 else (ours, peer))}
        ratios.append(usage[peer].seconds / usage[ours].seconds)
        print(f"  peer {describe(usage[peer])}; Tailrace {describe(usage[ours])}", flush=True)
    low, middle, high = min(ratios), statistics.median(ratios), max(ratios)
    print(f"  median {middle:.2f}x the peer's rate ({low:.2f} to {high:.2f})", flush=True)
    return ratios


def recorded() -> dict[str, list[float]]:
    return dict(json.loads(RESULTS.read_text())) if RESULTS.exists() else {}


def record(case: str, ratios: list[float]) -> None:
    """For the chart."""
    RESULTS.write_text(json.dumps(recorded() | {case: ratios}))
