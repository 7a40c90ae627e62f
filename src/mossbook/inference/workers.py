"""Spreading model runs over the cores, in a way that lets the process end at any moment."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from threading import Thread

_MAX_THREADS = 8
native_call = nullcontext


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_each(task: Callable[[int], None], count: int) -> None:
    """Call `task` with each index, and raise the first failure. An executor's threads would delay exit."""
    waiting = iter(range(count))
    failures: list[BaseException] = []

    def work() -> None:
        try:
            while not failures and (index := next(waiting, None)) is not None:
                task(index)
        except BaseException as error:  # noqa: BLE001 - stops the others, and is raised below
            failures.append(error)

    helpers = [Thread(target=work, daemon=True) for _ in range(min(count, cores(), _MAX_THREADS) - 1)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
