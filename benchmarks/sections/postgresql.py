"""A PostgreSQL store beside a SQLite one that holds the same memories."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean
from typing import Any

from benchmarks import postgres
from benchmarks.bench import SPACE, STORE, VECTORS_KEPT_UP_TO, Bench, sources
from benchmarks.embedders import Memoised
from benchmarks.errors import BenchmarkError
from benchmarks.results import MISSING, Result, Scores, Table, Target, verdict
from benchmarks.sections.approximation import FILTERS, K
from benchmarks.suites import Suite, in_one_store
from benchmarks.timing import medians, timed
from mossbook import Mossbook

TIMED_SIZE = 100_000
SLOWER = Target("≤", 3, "×")
DIFFERENCE = Target("≤", 0.01)

_BYTES = """SELECT relname::text, pg_table_size(oid), pg_indexes_size(oid) FROM pg_class
WHERE relnamespace = 'mossbook'::regnamespace AND relkind = 'r'"""


def run(bench: Bench) -> Result:
    if not postgres.SERVER:
        return Result([], notes=[f"Not measured. {postgres.ABSENT}"])
    size = max((each for each in bench.sizes if each <= VECTORS_KEPT_UP_TO), default=None)
    with postgres.new_database() as url:
        tables = [_quality(bench, url)]
        if size:
            fill(bench, url, size)
            tables += [_sizes(url, size), _speed(bench, url, size)]
        [(server, extension)] = postgres.run(
            url,
            "SELECT current_setting('server_version'), extversion FROM pg_extension WHERE extname = 'vector'",
        )
    return Result(tables, notes=[f"PostgreSQL {server} with pgvector {extension}."])


def _quality(bench: Bench, url: str) -> Table:
    largest = max(bench.suites, key=lambda each: len(each.memories))
    suites = {suite.name: suite for suite in bench.suites} | {
        f"{largest.name} in one store": in_one_store(largest)
    }
    rows = []
    for name, suite in suites.items():
        bench.say(f"postgresql: {name}")
        embedded, shared = _scores(bench, url, suite)
        gap = abs(fmean(embedded) - fmean(shared))
        label = f"{name} @{bench.k_for(suite)}"
        rows.append([label, str(embedded), str(shared), f"{gap:.4f}", verdict(DIFFERENCE, gap)])
    return Table("Recall@k", ["suite", "SQLite", "PostgreSQL", "difference", "target"], rows)


def _scores(bench: Bench, url: str, suite: Suite) -> tuple[Scores, Scores]:
    both, k = (Scores(), Scores()), bench.k_for(suite)
    for store in suite.stores:
        postgres.empty(url)
        with (
            bench.book(store.memories) as embedded,
            Mossbook(url, SPACE, embedder=bench.embedder()) as shared,
        ):
            shared.remember_many(store.memories)
            for scores, book in zip(both, (embedded, shared), strict=True):
                for question in store.questions:
                    scores.append(question.recall(sources(book, question.query, k)))
    return both


def fill(bench: Bench, url: str, size: int) -> None:
    """With the memories and vectors of `bench.filled(size)`. The graph is built last, which is quicker."""
    postgres.empty(url)
    vectors, embedder, graphs = bench.vectors(size), Memoised(bench.model), []
    with Mossbook(url, SPACE, embedder=embedder) as book:
        for batch in bench.corpus.batches(size):
            bench.say(f"filling PostgreSQL: {batch.start:,} of {size:,}")
            embedder.documents = dict(zip(batch.texts, vectors[batch.start :], strict=False))
            for records in (batch.records[:1], batch.records[1:]):
                book.remember_many(records)
                graphs += postgres.drop_graphs(url)
        if book.count() != size:
            raise BenchmarkError(f"PostgreSQL holds {book.count():,} of the {size:,} memories given.")
    for statement in (*graphs, "VACUUM ANALYZE", "CHECKPOINT"):
        postgres.run(url, statement)


def _sizes(url: str, size: int) -> Table:
    tables = {name: (rows, indexes) for name, rows, indexes in postgres.run(url, _BYTES)}
    vectors, graph = tables.pop("vectors")
    words = sum(tables.pop("frequencies")) + sum(tables.pop("postings"))
    parts = {
        "text, fields and journal": sum(map(sum, tables.values())),
        "word index": words,
        "vectors": vectors,
        "their indexes": graph,
    }
    parts["in all"] = sum(parts.values())
    return Table(
        f"Bytes a memory, at {size:,}", list(parts), [[f"{each / size:,.0f}" for each in parts.values()]]
    )


def _speed(bench: Bench, url: str, size: int) -> Table:
    copy = bench.folder(copy_of=bench.filled(size)) / STORE
    with Mossbook(copy, SPACE) as embedded, Mossbook(url, SPACE) as shared:
        rows = list(_filter_rows(bench, {"SQLite": embedded, "PostgreSQL": shared}, size))
    columns = ["filter", "passing", "SQLite", "PostgreSQL", "ratio", "target"]
    agreement = [f"{name}: of the exact top {K}" for name in ("SQLite", "PostgreSQL")]
    return Table(f"Median `recall` time at {size:,} memories", [*columns, *agreement], rows)


def _filter_rows(bench: Bench, books: dict[str, Mossbook], size: int) -> Iterator[list[str]]:
    for name, (arguments, _) in FILTERS.items():
        bench.say(f"postgresql: recall at {size:,}, filter {name}")
        trials = {each: timed(partial(sources, book, limit=K, **arguments)) for each, book in books.items()}
        times = medians(trials, bench.corpus.queries(1 + bench.count(60 if arguments else 200)), turn=20)
        ratio = times["PostgreSQL"] / times["SQLite"]
        passing = books["PostgreSQL"].count(**arguments)
        yield [
            *(name, f"{passing:,}", *(f"{each:.1f} ms" for each in times.values()), f"{ratio:.2f}×"),
            verdict(SLOWER if size == TIMED_SIZE and not arguments else None, ratio),
            *(_agreement(bench, books, arguments) if passing else [MISSING] * len(books)),
        ]


def _agreement(bench: Bench, books: dict[str, Mossbook], arguments: dict[str, Any]) -> list[str]:
    queries = bench.corpus.queries(bench.count(20))
    exact = {query: set(sources(books["SQLite"], query, K, exact=True, **arguments)) for query in queries}
    found = [
        sum(len(wanted.intersection(sources(book, query, K, **arguments))) for query, wanted in exact.items())
        for book in books.values()
    ]
    return [f"{each / max(1, sum(map(len, exact.values()))):.3f}" for each in found]
