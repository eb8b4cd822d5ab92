"""The rows that a suite reports, and fair ways to time them."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    target: str = ""
    met: bool | None = None  # None where the figure is only reported


def median_seconds(work: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    return interleaved({"only": work}, inputs)["only"]


def interleaved(rivals: Mapping[str, Callable[[Any], object]], inputs: Iterable[Any]) -> dict:
    """Each rival's median seconds. They take turns, so that noise falls on all alike."""
    times = {name: [] for name in rivals}
    for each in inputs:
        for name, work in rivals.items():
            start = time.perf_counter()
            work(each)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(samples) for name, samples in times.items()}


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"


def table(rows: Iterable[Row]) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    lines = [("Work", "ooctx", "Peer", "Ratio", "Target", ""), ("---",) * 6]
    lines += [(*row[:5], verdicts[row.met]) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
