"""Times as ratios to a floor or a peer measured alongside, and resident memory."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from benchmarks import chart, startup
from benchmarks.bench import SPACE, STORE, Bench, whole
from benchmarks.errors import BenchmarkError
from benchmarks.peers import mem0
from benchmarks.results import MISSING, NOT_MEASURED, Result, Table, Target, verdict
from benchmarks.suites import Record
from benchmarks.timing import Trial, medians, timed
from mossbook import Mossbook

T = TypeVar("T")
Row = list[str]

SMALL, MEDIUM, LARGE = 10_000, 100_000, 1_000_000
# By measure and store size. A size of None means any.
TARGETS = {
    ("`recall`", SMALL): Target("≤", 1.8, "×"),
    ("`recall`", MEDIUM): Target("≤", 1.5, "×"),
    ("`recall`", LARGE): Target("≤", 1, "×"),
    ("`recall`, speed-up", SMALL): Target("≥", 20, "×"),
    ("`remember`, speed-up", SMALL): Target("≥", 2, "×"),
    ("`remember_many`, throughput", None): Target("≥", 0.7, "×"),
    ("new process, first `recall`", MEDIUM): Target("≤", 1.75, "×"),
    ("`mossbook mcp`, spawn to `tools/list`", None): Target("≤", 1.25, "×"),
    ("`mossbook mcp` after queries", SMALL): Target("<", 220, " MB"),
    ("a process after `recall`", LARGE): Target("<", 1500, " MB"),
}


def run(bench: Bench) -> Result:
    small = _nearest(bench, SMALL)
    for size in bench.sizes:
        bench.filled(size)  # before anything is timed
    with bench.peer() as peer:
        if peer:
            bench.say(f"speed: opening mem0 with {small:,} memories")
            records = [record for batch in bench.corpus.batches(small) for record in batch.records]
            peer.open(bench.folder(copy_of=peer.filled(records)))
        searches, writes = _beside_peer(bench, small, peer)
    recalls = {size: _recall(bench, size) for size in bench.sizes}
    rows = [_row("`recall`", size, times, "floor") for size, times in recalls.items()]
    rows += [
        _row("`recall`, speed-up", small, searches, "mem0", inverse=True),
        _row("`remember`, speed-up", small, writes, "mem0", inverse=True),
        _remember_many(bench),
        _first_recall(bench, _nearest(bench, MEDIUM)),
        _server_start(bench, small),
    ]
    columns = ["measure", "memories", "Mossbook", "compared with", "ratio", "target"]
    series = {name: [times[name] for times in recalls.values()] for name in ("Mossbook", "floor")}
    peers = {"mem0": [searches.get("mem0") if size == small else None for size in recalls]}
    labels = [f"{size:,} memories" for size in recalls]
    return Result(
        [Table("Median times", columns, rows), _memory(bench, small)],
        notes=[] if peer else [mem0.ABSENT],
        panel=chart.lines("Median recall time in ms, lower is better", labels, {**series, **peers}),
    )


def _nearest(bench: Bench, size: int) -> int:
    return max((each for each in bench.sizes if each <= size), default=min(bench.sizes))


def _row(
    measure: str, size: int | None, times: dict[str, float], other: str, *, inverse: bool = False
) -> Row:
    ours, theirs = times["Mossbook"], times.get(other)
    ratio = None if theirs is None else theirs / ours if inverse else ours / theirs
    return [
        measure,
        f"{size:,}" if size else MISSING,
        f"{ours:,.1f} ms",
        f"{other}: {NOT_MEASURED if theirs is None else f'{theirs:,.1f} ms'}",
        MISSING if ratio is None else f"{ratio:.2f}×",
        verdict(TARGETS.get((measure, size)) or TARGETS.get((measure, None)), ratio),
    ]


def _search(book: Mossbook, query: str) -> None:
    if not whole(book.recall(query)):
        raise BenchmarkError(f"`recall` found nothing for {query[:60]!r}, so its time would mean nothing.")


def _recall(bench: Bench, size: int) -> dict[str, float]:
    bench.say(f"speed: recall at {size:,}")
    width = len(bench.model.embed_query("width"))
    matrix = np.random.default_rng(0).random((size, width), dtype=np.float32)
    with Mossbook(bench.filled(size) / STORE, SPACE) as book:
        trials: dict[str, Trial[str]] = {
            "Mossbook": timed(partial(_search, book)),
            "threads": timed(lambda query: matrix @ bench.model.embed_query(query)),
            "one thread": timed(lambda query: np.vecdot(matrix, bench.model.embed_query(query))),
        }
        times = medians(trials, bench.corpus.queries(1 + bench.count(100 if size >= LARGE else 200)), turn=20)
    # On a busy machine BLAS's threads wait for each other, and the slow floor would flatter us.
    return {"Mossbook": times["Mossbook"], "floor": min(times["threads"], times["one thread"])}


def _beside_peer(
    bench: Bench, size: int, peer: mem0.Mem0 | None
) -> tuple[dict[str, float], dict[str, float]]:
    """Searches and single writes, on copies of the two stores."""
    bench.say(f"speed: recall and remember at {size:,}")
    with Mossbook(bench.folder(copy_of=bench.filled(size)) / STORE, SPACE) as book:
        searches: dict[str, Trial[str]] = {"Mossbook": timed(partial(_search, book))}
        writes: dict[str, Trial[Record]] = {"Mossbook": timed(lambda record: book.remember(**record))}
        if peer:
            searches["mem0"] = _in_worker(peer, lambda query: peer.search(query, 10))
            writes["mem0"] = _in_worker(peer, peer.add)
        texts = bench.corpus.sentences[: 1 + bench.count(100)]
        return (
            medians(searches, bench.corpus.queries(1 + bench.count(60)), turn=20),
            medians(writes, [{"content": text, "source": "new"} for text in texts], turn=20),
        )


def _in_worker(peer: mem0.Mem0, work: Callable[[T], object]) -> Trial[T]:
    def trial(item: T) -> float:
        work(item)
        return peer.seconds

    return trial


def _remember_many(bench: Bench) -> Row:
    bench.say("speed: remember_many")
    sentences = bench.corpus.sentences
    each = min(bench.count(500), max(1, len(sentences) // 6))
    batches = [sentences[start : start + each] for start in range(0, 6 * each, each)]
    with Mossbook(bench.folder() / STORE, SPACE) as book:
        trials: dict[str, Trial[list[str]]] = {
            "Mossbook": timed(lambda texts: book.remember_many([{"content": text} for text in texts])),
            "embedding alone": timed(bench.model.embed_documents),
        }
        times = medians(trials, batches)
    return _row("`remember_many`, throughput", each, times, "embedding alone", inverse=True)


def _first_recall(bench: Bench, size: int) -> Row:
    bench.say("speed: new processes")
    commands = {
        "Mossbook": startup.recaller(bench.filled(size) / STORE),
        "model alone": startup.bare_embedder(),
    }
    trials = {name: partial(startup.seconds_to_answer, command) for name, command in commands.items()}
    times = medians(trials, bench.corpus.queries(1 + bench.count(11)))
    return _row("new process, first `recall`", size, times, "model alone")


def _server_start(bench: Bench, size: int) -> Row:
    ours = startup.server(bench.filled(size) / STORE)
    trials: dict[str, Trial[int]] = {
        "Mossbook": lambda _: startup.seconds_to_tools(ours),
        "empty server": lambda _: startup.seconds_to_tools(startup.EMPTY_SERVER),
    }
    times = medians(trials, range(1 + bench.count(9)))
    return _row("`mossbook mcp`, spawn to `tools/list`", size, times, "empty server")


def _memory(bench: Bench, small: int) -> Table:
    bench.say("speed: resident memory")
    queries = bench.corpus.queries(bench.count(30))
    processes = [("`mossbook mcp` after queries", small, startup.server_megabytes)]
    processes += [("a process after `recall`", size, startup.recaller_megabytes) for size in bench.sizes]
    rows = []
    for name, size, measure in processes:
        megabytes = measure(bench.filled(size) / STORE, queries)
        shown = NOT_MEASURED if megabytes is None else f"{megabytes:,.0f} MB"
        rows.append([name, f"{size:,}", shown, verdict(TARGETS.get((name, size)), megabytes)])
    return Table("Resident memory", ["process", "memories", "resident", "target"], rows)
