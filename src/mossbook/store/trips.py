"""Fewer round trips to a database on another machine. To a store in a file, none of this makes a difference.

    with one_snapshot():
        counts, found = together(count_them, find_them)

`together` stops each function at the first statement that has no answer yet, sends those statements at once,
and runs the functions again. So a function must change nothing before its last read.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Deferred(BaseException):
    """A read must wait for the next trip. It is no `Exception`, so that only `together` catches it."""


class Shared(Protocol):
    """One store's snapshot."""

    def fetch(self) -> None:
        """Answer the reads that were deferred."""

    def close(self) -> None: ...


class Scope:
    def __init__(self) -> None:
        self.snapshots: dict[object, Shared] = {}  # by store
        self.depth = 0  # of `together`
        self.is_glance = False
        self.left_to_do: list[Callable[[], None]] = []


class _Thread(threading.local):
    scope: Scope | None = None


current = _Thread()


@contextmanager
def one_snapshot() -> Iterator[Scope]:
    """This thread's reads share a snapshot, from the first until a write, and no statement is sent twice."""
    if scope := current.scope:
        yield scope
        return
    scope = current.scope = Scope()
    try:
        yield scope
        for work in scope.left_to_do:
            work()
    finally:
        current.scope = None
        for each in scope.snapshots.values():
            each.close()


def afterwards(write: Callable[[], None]) -> None:
    """At the end of `one_snapshot`, for a write that its reads need not see."""
    if scope := current.scope:
        scope.left_to_do.append(write)
    else:
        write()


def together(*reads: Callable[[], Any]) -> list[Any]:
    """Their results, in as many trips as the longest needs. Outside `one_snapshot` they just take turns."""
    scope = current.scope
    if scope is None:
        return [read() for read in reads]
    results: dict[int, Any] = {}
    while True:
        scope.depth += 1
        try:
            for index, read in enumerate(reads):
                if index not in results:
                    with suppress(Deferred):
                        results[index] = read()
        finally:
            scope.depth -= 1
        if len(results) == len(reads):
            return [results[index] for index in range(len(reads))]
        if scope.depth:
            raise Deferred
        for each in scope.snapshots.values():
            each.fetch()


def ahead(*reads: Callable[[], object]) -> None:
    """What these would ask first goes with the next trip, if the block has met a store that is far away."""
    if (scope := current.scope) and scope.snapshots:
        scope.depth += 1
        try:
            for read in reads:
                with suppress(Deferred):
                    read()
        finally:
            scope.depth -= 1


def glance(read: Callable[[], T]) -> T:
    """A small read that leaves no transaction open, and so needs no trip to end one."""
    with one_snapshot() as scope:
        if scope.depth:  # it is part of something larger
            return read()
        scope.is_glance = True
        try:
            result: T = together(read)[0]
        finally:
            scope.is_glance = False
    return result
