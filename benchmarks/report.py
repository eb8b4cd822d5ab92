"""The rows that a suite reports, and fair ways to time them."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

clock = time.perf_counter  # `--cpu-time` replaces it


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    target: str = ""
    met: bool | None = None  # None where the figure is only reported


def median_seconds(work: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    return interleaved({"only": work}, inputs)["only"]


def interleaved(
    rivals: Mapping[str, Callable[[Any], object]],
    inputs: Iterable[Any],
    turn: int = 1,
    *,
    waits: bool = False,
) -> dict:
    """Each rival's median seconds. They take turns, so that noise falls on all alike.

    Very short work wants several inputs a `turn`, or it would always meet cold CPU caches.
    Work that `waits`, as for a disk, is always timed by the wall clock.
    """
    times, waiting = {name: [] for name in rivals}, iter(inputs)
    while batch := list(islice(waiting, turn)):
        for name, work in rivals.items():
            times[name] += [
                _seconds(time.perf_counter if waits else clock, work, each) for each in batch
            ]
    return {name: statistics.median(samples) for name, samples in times.items()}


def first_touch(
    rivals: Mapping[str, tuple[Callable, Callable]], inputs: Iterable[Any], turn: int = 1
) -> dict:
    """Like `interleaved`, but each rival opens its database anew, untimed, for each turn."""
    times, waiting = {name: [] for name in rivals}, iter(inputs)
    while batch := list(islice(waiting, turn)):
        for name, (open_database, work) in rivals.items():
            with closing(open_database()) as database:
                times[name] += [_seconds(clock, work, database, each) for each in batch]
    return {name: statistics.median(samples) for name, samples in times.items()}


def _seconds(now, work, *arguments):
    start = now()
    work(*arguments)
    return now() - start


def agreed(rivals: Mapping[str, Callable[[Any], Iterable]], inputs: Iterable[Any]) -> float:
    """Checks that the rivals give the same rows, in any order. Returns their median number."""
    sizes = []
    for each in inputs:
        answers = {name: Counter(map(tuple, work(each))) for name, work in rivals.items()}
        (first, expected), *others = answers.items()
        for name, answer in others:
            if answer != expected:
                raise AssertionError(f"{name} and {first} differ for {each!r}")
        sizes.append(expected.total())
    if not any(sizes):
        raise AssertionError(f"{', '.join(rivals)} found nothing to agree on")
    return statistics.median(sizes)


def compared(work: str, ours: float, peer: str, theirs: float, at_most: float | None = None) -> Row:
    """Two times, and ours as a multiple of theirs."""
    goal = () if at_most is None else (f"at most {at_most:g}", ours <= at_most * theirs)
    return Row(work, duration(ours), f"{peer}: {duration(theirs)}", f"{ours / theirs:.2f}", *goal)


def duration(seconds: float) -> str:
    if seconds < 1e-5:
        return f"{seconds * 1e6:.1f} µs"
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"


def table(rows: Iterable[Row]) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    lines = [("Work", "ooctx", "Peer", "Ratio", "Target", ""), ("---",) * 6]
    lines += [(*row[:5], verdicts[row.met]) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
