"""What a sync costs beside a search, and how joining grows. The syncs leave embedding out."""

import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from benchmarks.bench import SPACE, STORE, Bench, whole
from benchmarks.errors import BenchmarkError
from benchmarks.results import Result, Table, Target, verdict
from benchmarks.timing import Trial, medians
from mossbook import Mossbook

LARGEST = 100_000
CHANGES = 10
BESIDE_RECALL = Target("≤", 5, "×")
GROWTH = Target("≤", 1.5, "×")  # of the time for each memory, from the smallest store

Row = list[str]


def run(bench: Bench) -> Result:
    sizes = sorted(each for each in bench.sizes if each <= LARGEST) or [min(bench.sizes)]
    rounds: list[Row] = []
    joins: list[Row] = []
    first = None
    for size in sizes:
        bench.say(f"syncing: {size:,} memories")
        ours, theirs, folder = bench.folder(copy_of=bench.filled(size)), bench.folder(), bench.folder()
        with _unembedded(ours) as one, _unembedded(theirs) as other:
            written = _seconds(lambda: one.sync(folder))  # noqa: B023
            megabytes = sum(each.stat().st_size for each in folder.rglob("*.mbs")) / 1e6
            joined = _seconds(lambda: other.sync(folder))  # noqa: B023
            if other.count() != size:
                raise BenchmarkError(f"The machine that joined has {other.count():,} of {size:,} memories.")
            one.sync()
            first = first or joined / size
            growth = joined / size / first
            times = (f"{written:,.1f} s", f"{megabytes:,.1f} MB", f"{joined:,.1f} s", f"{growth:.2f}×")
            joins.append([f"{size:,}", *times, verdict(GROWTH if size > sizes[0] else None, growth)])
            rounds += _rounds(bench, size, ours, one, other)
    return Result(
        [
            Table("Median times", ["sync", "memories", "time", "`recall`", "ratio", "target"], rounds),
            Table(
                "The first sync",
                ["memories", "writing", "folder", "joining", "for each memory", "target"],
                joins,
            ),
        ]
    )


def _unembedded(folder: Path) -> Mossbook:
    return Mossbook(folder / STORE, SPACE, settings={"model": "none", "state_folder": str(folder / "state")})


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _rounds(bench: Bench, size: int, store: Path, one: Mossbook, other: Mossbook) -> list[Row]:
    """Half of the changes are new memories, and half are edits to old ones."""
    old = cycle([hit.memory.id for hit in one.recall("", 250)])

    def settle() -> None:
        for each in (one, other, one, other):
            each.sync()

    def change(query: str) -> None:
        settle()
        for memory_id in islice(old, CHANGES // 2):
            one.update(memory_id, context_notes=f"{query} {time.monotonic()}")
            one.remember(f"{query} {time.monotonic()}")

    def idle(_: str) -> float:
        settle()
        return _seconds(one.sync)

    def sending(query: str) -> float:
        change(query)
        return _seconds(one.sync)

    def receiving(query: str) -> float:
        change(query)
        one.sync()
        started, report = time.perf_counter(), other.sync()
        if report.added + report.updated != CHANGES:
            raise BenchmarkError(f"A sync brought {report.added + report.updated} of {CHANGES} changes.")
        return time.perf_counter() - started

    with Mossbook(store / STORE, SPACE) as book:

        def searching(query: str) -> float:
            """After another search, which has caught up with what the syncs wrote."""
            book.recall(next(others))
            return _seconds(lambda: whole(book.recall(query)))

        queries = bench.corpus.queries(2 * (1 + bench.count(20)))
        others = iter(queries[1::2])
        trials: dict[str, Trial[str]] = {
            "recall": searching,
            "nothing new": idle,
            "sending ten changes": sending,
            "receiving ten changes": receiving,
        }
        times = medians(trials, queries[::2], turn=5)
    recall = times.pop("recall")
    return [
        [
            *(name, f"{size:,}", f"{each:,.1f} ms", f"{recall:,.1f} ms", f"{each / recall:.2f}×"),
            verdict(BESIDE_RECALL if size == LARGEST else None, each / recall),
        ]
        for name, each in times.items()
    ]
