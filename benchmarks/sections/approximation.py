"""What the two shortcuts cost: ranking a pool of candidates, and keeping vectors as int8."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.bench import SPACE, STORE, VECTORS_KEPT_UP_TO, Bench, sources
from benchmarks.corpus import SPAN, START, Floats
from benchmarks.errors import BenchmarkError
from benchmarks.results import Result, Scores, Table
from benchmarks.suites import Record, in_one_store, spread
from mossbook import Mossbook
from mossbook.store.index import quantise, restore

K = 10
EXACT_BUDGET = 1_000_000  # memories ranked for one row, which sets its number of queries
RECENT = START + 0.98 * SPAN
# The arguments of `recall`, and the same test on a record.
FILTERS: dict[str, tuple[dict[str, Any], Callable[[Record], bool]]] = {
    "none": ({}, lambda _: True),
    "type": ({"type": "decision"}, lambda record: record["type"] == "decision"),
    "since": ({"since": RECENT}, lambda record: datetime.fromisoformat(record["occurred_at"]) >= RECENT),
    "tag": ({"tags": ["topic9"]}, lambda record: "topic9" in record.get("tags", ())),
    "author": ({"author": "agent39"}, lambda record: record["author"] == "agent39"),
}


def run(bench: Bench) -> Result:
    rows = [row for size in bench.sizes if size <= VECTORS_KEPT_UP_TO for row in _rows(bench, size)]
    columns = [
        "memories",
        "filter",
        "passing",
        "queries",
        "default in exact",
        "same first",
        "int8 in float32",
    ]
    return Result([Table(f"Share of the exact top {K} that is found", columns, rows), _on_labels(bench)])


def _rows(bench: Bench, size: int) -> Iterator[list[str]]:
    records = [record for batch in bench.corpus.batches(size) for record in batch.records]
    vectors, embedder = bench.vectors(size), bench.embedder()
    query_vectors = np.stack(
        [embedder.embed_query(query) for query in bench.corpus.queries(bench.count(200))]
    )
    with Mossbook(bench.folder(copy_of=bench.filled(size)) / STORE, SPACE, embedder=embedder) as book:
        for name, (arguments, passes) in FILTERS.items():
            bench.say(f"approximation: {size:,}, filter {name}")
            passing = [index for index, record in enumerate(records) if passes(record)]
            if passing:
                queries = bench.corpus.queries(bench.count(min(40, max(10, EXACT_BUDGET // len(passing)))))
                pairs = [_both_answers(book, query, arguments, passing) for query in queries]
                yield [
                    f"{size:,}",
                    name,
                    f"{len(passing):,}",
                    str(len(queries)),
                    f"{fmean(_overlap(default, exact) for default, exact in pairs):.3f}",
                    f"{fmean(default[:1] == exact[:1] for default, exact in pairs):.3f}",
                    f"{_int8_overlap(vectors[passing], query_vectors):.3f}",
                ]


def _both_answers(
    book: Mossbook, query: str, arguments: dict[str, Any], passing: Sequence[int]
) -> tuple[list[Any], list[Any]]:
    default, exact = sources(book, query, K, **arguments), sources(book, query, K, exact=True, **arguments)
    if not {int(source or -1) for source in default + exact} <= set(passing):
        raise BenchmarkError(f"`recall` returned a memory that does not pass {arguments}.")
    return default, exact


def _overlap(found: Sequence[Any], exact: Sequence[Any]) -> float:
    return len(set(found) & set(exact)) / len(exact) if exact else float(not found)


def _int8_overlap(vectors: Floats, queries: Floats) -> float:
    """By cosine alone, with both sides rounded as the store rounds them."""

    def nearest(cosines: Floats) -> list[list[int]]:
        count = min(K, cosines.shape[1])
        return [np.argpartition(row, -count)[-count:].tolist() for row in cosines]

    rounded = nearest(restore(quantise(queries)) @ restore(quantise(vectors)).T)
    return fmean(map(_overlap, rounded, nearest(queries @ vectors.T)))


def _on_labels(bench: Bench) -> Table:
    """The largest real store that the suites can make."""
    suite = in_one_store(max(bench.suites, key=lambda each: len(each.memories)))
    bench.say(f"approximation: {suite.name} in one store")
    questions, k = spread(suite.questions, 200), bench.k_for(suite)
    default, exact = Scores(), Scores()
    with bench.book(suite.memories) as book:
        for question in questions:
            default.append(question.recall(sources(book, question.query, k)))
            exact.append(question.recall(sources(book, question.query, k, exact=True)))
    sizes = [f"{len(suite.memories):,}", str(len(questions))]
    return Table(
        "Recall@k on real text, in one store",
        ["suite", "memories", "questions", "default", "exact"],
        [[f"{suite.name} @{k}", *sizes, str(default), str(exact)]],
    )
