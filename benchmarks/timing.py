"""Timing several things side by side."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from statistics import median
from typing import TypeVar

T = TypeVar("T")
Trial = Callable[[T], float]  # does the work once, and says how many seconds it took
warms_up = ContextVar("warms_up", default=True)  # a quick run only shows that each trial works


def timed(work: Callable[[T], object]) -> Trial[T]:
    def trial(item: T) -> float:
        started = time.perf_counter()
        work(item)
        return time.perf_counter() - started

    return trial


def medians(trials: Mapping[str, Trial[T]], items: Sequence[T], *, turn: int = 1) -> dict[str, float]:
    """Median milliseconds for each trial over the same items. The first item only warms up.

    They take turns of `turn` items, so that a slow spell of the machine falls on all alike.
    """
    seconds: dict[str, list[float]] = {name: [] for name in trials}
    for trial in trials.values() if warms_up.get() else ():
        trial(items[0])
    for number, start in enumerate(range(1, len(items), turn)):
        for name in reversed(list(trials)) if number % 2 else trials:
            seconds[name] += [trials[name](item) for item in items[start : start + turn]]
    return {name: 1000 * median(values) for name, values in seconds.items()}
