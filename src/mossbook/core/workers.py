"""Spreading native work over the cores, in a way that lets the process end at any moment."""

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Condition, Thread, current_thread
from typing import TypeVar

T = TypeVar("T")

_MAX_THREADS = 4  # each needs its own working memory
_SECONDS_TO_FINISH = 5
_M_ARENA_MAX = -8


class _Gate:
    """Python aborts if a daemon thread comes back from ONNX Runtime while the interpreter shuts down."""

    def __init__(self) -> None:
        self.closed = False
        self._inside = 0
        self._changed = Condition()

    @contextmanager
    def enter(self) -> Iterator[None]:
        if not current_thread().daemon:
            yield
            return
        with self._changed:
            if self.closed:
                raise SystemExit  # ends this thread, silently
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.wait_for(lambda: not self._inside, _SECONDS_TO_FINISH)


_gate = _Gate()
atexit.register(_gate.close)
native_call = _gate.enter


def for_each(task: Callable[[int], None], count: int, *, threads: int = _MAX_THREADS) -> None:
    """Call `task` with each index, and raise the first failure. An executor's threads would delay exit."""
    waiting = iter(range(count))
    failures: list[BaseException] = []

    def work() -> None:
        try:
            while not failures and (index := next(waiting, None)) is not None:
                task(index)
        except BaseException as error:  # noqa: BLE001 - stops the others, and is raised below
            failures.append(error)

    helpers = _start(work, min(count, threads, _cores(), _MAX_THREADS) - 1)
    work()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]


def begun(task: Callable[[], T]) -> Callable[[], T]:
    """Start a task on another core. What is returned waits for its result, or does it if no core was free."""
    results: list[T] = []
    failures: list[BaseException] = []

    def work() -> None:
        try:
            results.append(task())
        except BaseException as error:  # noqa: BLE001 - raised by whoever waits
            failures.append(error)

    helpers = _start(work, min(_cores() - 1, 1))

    def result() -> T:
        for helper in helpers:
            helper.join()
        if failures:
            raise failures[0]
        return results[0]

    return result if helpers else task


def within(seconds: float, task: Callable[[], T]) -> T:
    """Raises `TimeoutError`, and leaves the task behind. An executor would hold the process open for it."""
    from concurrent.futures import Future

    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(task())
        except Exception as error:  # noqa: BLE001 - raised again in the thread that waits
            outcome.set_exception(error)

    Thread(target=work, daemon=True).start()
    return outcome.result(seconds)


def return_freed_memory() -> None:
    """The GNU C library keeps what is freed: after a model is loaded, two copies of its weights."""
    _tell_allocator("malloc_trim", 0)


class Caches:
    """The room for what a process keeps of a store on another machine."""

    most_bytes = 64 * 2**20

    @classmethod
    def keep_small(cls) -> None:
        """For a server that runs beside each of a person's agents."""
        cls.most_bytes = 18 * 2**20


def share_one_heap() -> None:
    """It also gives each thread a heap, so that a server holds the sum of their peaks."""
    _tell_allocator("mallopt", _M_ARENA_MAX, 1)


def _tell_allocator(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError, OSError):  # another C library
            getattr(ctypes.CDLL(None), function)(*arguments)


def _start(work: Callable[[], None], count: int) -> list[Thread]:
    started = []
    for _ in range(0 if _gate.closed else count):
        thread = Thread(target=work, daemon=True)
        try:
            thread.start()
        except RuntimeError:  # no more threads to be had: the caller does the work
            break
        started.append(thread)
    return started


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
